//! Where benchmarks keep what they measured.

use std::env;
use std::path::PathBuf;

/// `perfscope` in cargo's target directory, which cargo does not name to the programs it runs.
pub(crate) fn results_directory() -> PathBuf {
    let around_program = || {
        let program = env::current_exe().ok()?;
        let mut folders = program.ancestors();
        let target = folders.find(|folder| folder.join("CACHEDIR.TAG").is_file())?;
        Some(target.to_owned())
    };
    let target = env::var_os("CARGO_TARGET_DIR").map(PathBuf::from);
    let target = around_program().or(target);
    target.unwrap_or_else(|| "target".into()).join("perfscope")
}

/// `name` as one harmless part of a path. No two names give the same.
pub(crate) fn file_name(name: &str) -> String {
    let spell = |(at, byte): (usize, u8)| match byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'_' => char::from(byte).to_string(),
        b'.' if at > 0 => ".".to_owned(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().enumerate().map(spell).collect()
}
