//! Names and globs, matched as people type them.

use std::path::{Path, PathBuf};

use super::files::entries;
use super::spelling::{fold, same_name};
use crate::Result;
use crate::sys::pattern::{matches_glob, require_patterns};

/// A name, or a glob with `*`, `?` and `[..]`.
pub(super) enum Pattern<'a> {
    Name(&'a str),
    Glob(String),
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if !text.contains(['*', '?', '[']) {
            return Ok(Self::Name(text));
        }
        require_patterns()?;
        Ok(Self::Glob(fold(text)))
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(wanted) => same_name(wanted, name),
            Self::Glob(glob) => matches_glob(glob, &fold(name)),
        }
    }

    /// The entries of `folder` that match.
    pub fn select(&self, folder: &Path) -> Vec<(String, PathBuf)> {
        let mut entries = entries(folder);
        match self {
            // Two tracepoints may differ in letter case alone.
            Self::Name(wanted) if entries.iter().any(|(name, _)| name == wanted) => {
                entries.retain(|(name, _)| name == wanted)
            }
            _ => entries.retain(|(name, _)| self.matches(name)),
        }
        entries
    }
}
