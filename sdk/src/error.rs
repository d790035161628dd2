//! The one error type.

use std::{fmt, io};

/// The result of a call that can fail.
///
/// ```
/// fn events() -> perfscope::Result<perfscope::Events> {
///     "cycles,page-faults".parse()
/// }
/// assert_eq!(events()?.len(), 2);
/// # Ok::<(), perfscope::Error>(())
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
///
/// ```
/// use perfscope::ErrorKind;
///
/// match perfscope::require(&"cycles".parse()?).map_err(|why| why.kind()) {
///     Ok(()) => println!("counting cycles"),
///     Err(ErrorKind::PermissionDenied) => println!("another user could count cycles"),
///     Err(_) => println!("no cycles here"),
/// }
/// # Ok::<(), perfscope::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An event name, option or file that makes no sense.
    InvalidInput,
    /// This CPU, kernel or operating system cannot do it.
    Unsupported,
    /// The kernel could do it, but not for this process.
    PermissionDenied,
    /// Descriptors, locked memory, counters or one of perfscope's own limits ran out.
    Exhausted,
    /// Nothing was wrong with the event, but it was not being counted at the time.
    NotCounted,
    /// A file could not be read or written.
    Io,
}

/// Why something failed or was not counted, and what would cure it.
///
/// ```
/// let error = "cycels".parse::<perfscope::Event>().unwrap_err();
/// assert_eq!(error.kind(), perfscope::ErrorKind::InvalidInput);
/// println!("{error}");
/// ```
#[derive(Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Error {
    kind: ErrorKind,
    cause: Box<str>,
    cure: Option<Box<str>>,
}

impl Error {
    /// `cause` is a lower-case clause with no full stop.
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<Box<str>>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            cure: None,
        }
    }

    pub(crate) fn invalid(cause: impl Into<Box<str>>) -> Self {
        Self::new(ErrorKind::InvalidInput, cause)
    }

    /// `action` reads like "cannot write report.txt".
    pub(crate) fn io(action: impl fmt::Display, error: &io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("{action}: {error}"))
    }

    /// `cure` is a lower-case imperative clause.
    pub(crate) fn with_cure(self, cure: impl Into<Box<str>>) -> Self {
        Self {
            cure: Some(cure.into()),
            ..self
        }
    }

    /// The same kind and cure, for a cause in other words.
    pub(crate) fn with_cause(&self, cause: impl Into<Box<str>>) -> Self {
        Self {
            kind: self.kind,
            cause: cause.into(),
            cure: self.cure.clone(),
        }
    }

    /// Puts the event or file that failed in front of the cause.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        self.with_cause(format!("{subject}: {}", self.cause))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What would make it work, where something would.
    pub fn cure(&self) -> Option<&str> {
        self.cure.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.cure().map_or(Ok(()), |cure| write!(f, "; {cure}"))
    }
}

// `unwrap` and `main` print this form, so it is the readable one too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
