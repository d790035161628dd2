//! A profile as a file.

mod csv;
mod flame;
mod folded;
mod perf_data;
mod pprof;

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

pub(super) use self::flame::Flame;
use super::write_atomically;
use crate::{Error, Profile, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    PerfData,
    Pprof,
    PlainPprof,
    Folded,
    Csv,
    Text,
}

const ENDINGS: [(&str, Format); 9] = [
    (".data", Format::PerfData),
    (".pprof", Format::Pprof),
    (".pprof.gz", Format::Pprof),
    (".pb.gz", Format::Pprof),
    (".pb", Format::PlainPprof),
    (".folded", Format::Folded),
    (".collapsed", Format::Folded),
    (".csv", Format::Csv),
    (".txt", Format::Text),
];

fn format_of(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let by_ending = ENDINGS
        .iter()
        .find(|(ending, _)| name.ends_with(ending))
        .map(|&(_, format)| format);
    // As in `perf.data.1234`.
    let numbered = name
        .strip_prefix("perf.data.")
        .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    by_ending.or(numbered.then_some(Format::PerfData))
}

/// Whether `path` names a format that only a profile has.
pub(crate) fn is_profile_path(path: &Path) -> bool {
    format_of(path).is_some_and(|format| !matches!(format, Format::Csv | Format::Text))
}

impl Profile {
    /// Writes the profile in the format that the name ends in. An old file is replaced whole, or
    /// not at all.
    ///
    /// | Ending | Format |
    /// |---|---|
    /// | `.data` | `perf.data`, for `perf report`, `perf script` and [`Profile::load`] |
    /// | `.pprof`, `.pprof.gz`, `.pb.gz`, `.pb` | pprof; the last is not compressed |
    /// | `.folded`, `.collapsed` | folded stacks, for flame graphs |
    /// | `.txt`, `.csv` | the table of `comm,dso,symbol` |
    ///
    /// # Errors
    ///
    /// If the ending is none of these, or the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let format = format_of(path).ok_or_else(|| {
            let endings = ENDINGS.map(|(ending, _)| ending).join(", ");
            let error =
                Error::invalid("its ending names no format of a profile").about(path.display());
            error.with_cure(format!("use one of {endings}"))
        })?;
        write_atomically(path, |out| match format {
            Format::PerfData => perf_data::write(self, out),
            Format::Pprof => {
                let mut out = GzEncoder::new(out, Compression::fast());
                out.write_all(&pprof::encode(self))?;
                out.try_finish()
            }
            Format::PlainPprof => out.write_all(&pprof::encode(self)),
            Format::Folded => folded::write(self, out),
            Format::Csv => self
                .table(Self::DEFAULT_KEYS)
                .map_err(std::io::Error::other)?
                .write_csv(out),
            Format::Text => write!(out, "{self}"),
        })
    }
}
