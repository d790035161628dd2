//! The `perfscope` command.

#[cfg(perf_events)]
mod contention;
mod events;
#[cfg(perf_events)]
mod profiles;
mod reports;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

/// Explain what this machine can count, and read what perfscope and perf have recorded.
#[derive(Parser)]
#[command(name = "perfscope", version)]
enum Command {
    #[command(flatten)]
    Events(events::Verb),
    #[cfg(perf_events)]
    #[command(flatten)]
    Profiles(profiles::Verb),
    #[cfg(perf_events)]
    #[command(flatten)]
    Contention(contention::Verb),
    #[command(flatten)]
    Reports(reports::Verb),
}

fn main() -> ExitCode {
    let mut out = BufWriter::new(UntilClosed(io::stdout().lock()));
    let status =
        run(Command::parse(), &mut out).and_then(|status| Ok(out.flush().map(|()| status)?));
    status.unwrap_or_else(|error| {
        let _ = out.flush();
        let _ = writeln!(io::stderr(), "perfscope: {error}");
        ExitCode::from(2)
    })
}

/// Discards what a reader that has had enough, such as `head`, does not take. The verb's own
/// status then still stands.
struct UntilClosed<W>(W);

impl<W: Write> Write for UntilClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        or_if_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        or_if_closed(self.0.flush(), ())
    }
}

fn or_if_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(instead)
        } else {
            Err(error)
        }
    })
}

fn run(command: Command, out: &mut dyn Write) -> Result<ExitCode, Box<dyn Error>> {
    match command {
        Command::Events(verb) => events::run(verb, out),
        #[cfg(perf_events)]
        Command::Profiles(verb) => profiles::run(verb, out),
        #[cfg(perf_events)]
        Command::Contention(verb) => contention::run(verb, out),
        Command::Reports(verb) => reports::run(verb, out),
    }
}
