use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Verb {}

pub fn run(verb: Verb, _out: &mut dyn Write) -> Result<ExitCode, Box<dyn Error>> {
    match verb {}
}
