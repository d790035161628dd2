//! Errors that point at a spot in the text.

use super::spelling::excerpt;
use crate::Error;

/// An error, and the slice of the parsed text that caused it.
pub(super) struct Fault<'a> {
    pub at: &'a str,
    pub error: Error,
}

pub(super) type Parsed<'a, T> = Result<T, Fault<'a>>;

impl Error {
    pub(super) fn at(self, at: &str) -> Fault<'_> {
        Fault { at, error: self }
    }
}

impl Fault<'_> {
    /// Adds the column, and what stands around it in `text`.
    pub fn locate(self, text: &str) -> Error {
        const CHARACTERS_BEFORE: usize = 40;
        let Self { at, error } = self;
        if at == text {
            return error;
        }
        let offset = at.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        let before = text.get(..offset).unwrap_or_default();
        let column = before.chars().count() + 1;
        let context = match before.char_indices().nth_back(CHARACTERS_BEFORE) {
            Some((start, _)) => format!("…{}", excerpt(&text[start..])),
            None => excerpt(text),
        };
        let cause = format!("{} at column {column} of `{context}`", error.cause());
        error.with_cause(cause)
    }
}
