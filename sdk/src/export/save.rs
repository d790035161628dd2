//! A report as a file.

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use super::markdown::Markdown;
use super::{Page, csv, stored, write_atomically};
use crate::{Error, Report, Result};

/// A form that a [`Report`] can be written in. It parses from its name or ending.
///
/// ```
/// perfscope::report().write("markdown".parse()?, std::io::stdout())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `.txt`, `.log` or no ending: the tables that it displays as.
    Text,
    /// `.json`: all of it, for [`Report::load`] and the `perfscope` command.
    Json,
    /// `.csv`: a row for each region and event.
    Csv,
    /// `.md`: the tables, in Markdown.
    Markdown,
    /// `.html`: a [`Page`].
    Html,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "txt" | "text" | "log" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "md" | "markdown" => Ok(Self::Markdown),
            "html" | "htm" => Ok(Self::Html),
            _ => Err(Error::invalid(format!("{name:?} is no format of a report"))
                .with_cure("use json, html, csv, md or txt")),
        }
    }
}

impl Format {
    /// The format that a file's name ends in. A number after that, as in `report.json.1234`, is
    /// passed over.
    ///
    /// # Errors
    ///
    /// If it has an ending that names none.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut endings = name.split('.').skip(1).collect::<Vec<_>>().into_iter();
        let ending = endings.rfind(|ending| !ending.bytes().all(|byte| byte.is_ascii_digit()));
        (ending.map_or(Ok(Self::Text), str::parse)).map_err(|error| error.about(path.display()))
    }
}

impl Report {
    /// Writes the report in the [`Format`] that the name ends in. An old file is replaced whole, or
    /// not at all.
    ///
    /// # Errors
    ///
    /// If the ending names no format, or the file cannot be written.
    ///
    /// ```
    /// # let path = std::env::temp_dir().join(format!("perfscope-{}.json", std::process::id()));
    /// perfscope::report().save(&path)?;
    /// println!("{}", perfscope::Report::load(&path)?);
    /// # std::fs::remove_file(path).unwrap();
    /// # Ok::<(), perfscope::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_as(Format::of(&path)?, path)
    }

    /// The same in `format`, whatever the name.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save_as(&self, format: Format, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |out| self.write(format, out))
    }

    /// Writes the report to `out`, in many small pieces.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write(&self, format: Format, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => write!(out, "{self}"),
            Format::Json => stored::write(self, out),
            Format::Csv => csv::write(self, out),
            Format::Markdown => write!(out, "{}", Markdown(self)),
            Format::Html => Page::new(self).write(out),
        }
    }
}
