//! The stored format: JSON that holds all of a report, so that files merge exactly.

mod format;
mod read;
mod write;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use self::format::{NAME, Preamble, VERSION};
pub(super) use self::write::write;
use crate::{Error, ErrorKind, Report, Result};

const LARGEST_FILE: u64 = 1 << 30;

impl Report {
    /// Reads a report that was [saved](Self::save) as JSON, by this or any earlier version.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is over 1 GiB, is no report, is damaged or is of a later version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let json = read_file(path)
            .map_err(|error| Error::io(format_args!("cannot read {}", path.display()), &error))?;
        Self::from_json(json).map_err(|error| error.about(path.display()))
    }

    /// Reads what [`write`](Self::write) wrote as [`Format::Json`](crate::Format::Json).
    ///
    /// # Errors
    ///
    /// If it is no report, is damaged or is of a later version.
    ///
    /// ```
    /// let mut json = Vec::new();
    /// perfscope::report().write(perfscope::Format::Json, &mut json)?;
    /// println!("{}", perfscope::Report::from_json(json)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let text = str::from_utf8(json.as_ref()).map_err(|_| {
            Error::invalid("it is not UTF-8 text")
                .with_cure("give a report that was saved as .json")
        })?;
        let text = text.trim_start_matches('\u{feff}');
        let damaged = |error: Error| error.about("the report is damaged");
        match serde_json::from_str::<read::Loaded>(text) {
            Ok(document) => {
                check_kind(&document.format, document.version)?;
                read::report(document).map_err(damaged)
            }
            Err(error) => {
                let preamble = serde_json::from_str::<Preamble>(text);
                match preamble {
                    Ok(preamble) => check_kind(&preamble.format, preamble.version)?,
                    Err(_) if !text.contains(NAME) => return Err(not_a_report()),
                    Err(_) => {}
                }
                let cause = crate::text::escape(&error.to_string()).into_owned();
                Err(damaged(Error::invalid(cause)))
            }
        }
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
    if size <= LARGEST_FILE {
        bytes.try_reserve(size as usize)?;
        // A pipe tells no size.
        if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 <= LARGEST_FILE {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("it is over the limit of 1 GiB"))
}

fn check_kind(format: &str, version: u64) -> Result<()> {
    match (format, version) {
        (NAME, VERSION) => Ok(()),
        (NAME, _) => {
            let cause =
                format!("its format is version {version}, and this reads version {VERSION}");
            Err(Error::new(ErrorKind::Unsupported, cause).with_cure("use a newer perfscope"))
        }
        _ => Err(not_a_report()),
    }
}

fn not_a_report() -> Error {
    Error::invalid("it is not a stored report").with_cure("give a report that was saved as .json")
}
