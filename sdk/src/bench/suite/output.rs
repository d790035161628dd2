//! Where `--json` and `--markdown` go.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::say;
use crate::Result;
use crate::export::write_atomically;
use crate::target_directory::file_name;

pub(super) enum Output {
    Unwanted,
    Stdout,
    File(PathBuf),
}

impl Output {
    /// Empties an earlier run's file, which must not pass for this run's if this one fails.
    pub fn new(typed: Option<&Path>, suite: &str, ending: &str) -> Self {
        let path = match typed {
            None => return Self::Unwanted,
            Some(path) if path == Path::new("-") => return Self::Stdout,
            Some(path) if path.is_dir() || path.to_string_lossy().ends_with('/') => {
                path.join(format!("{}.{ending}", file_name(suite)))
            }
            Some(path) => path.to_owned(),
        };
        // If either fails, so does the write, which says why.
        let _ = path.parent().map(fs::create_dir_all);
        let _ = path.is_file().then(|| write_atomically(&path, |_| Ok(())));
        Self::File(path)
    }

    pub fn write(self, text: impl FnOnce() -> String) -> Result<()> {
        match self {
            Self::Unwanted => {}
            Self::Stdout => say(text()),
            Self::File(path) => write_atomically(&path, |file| file.write_all(text().as_bytes()))?,
        }
        Ok(())
    }
}
