//! Steps aside for the lints that no measured function could keep.

use std::path::Path;
use std::sync::LazyLock;

use quote::ToTokens;
use syn::{Block, Signature};

use crate::fragments::mentions;

/// Whether the compiler is clippy, so that the code is checked and never run.
pub(crate) fn is_running() -> bool {
    static IS_CLIPPY: LazyLock<bool> = LazyLock::new(|| {
        let compiler = std::env::args_os().next().unwrap_or_default();
        Path::new(&compiler).file_stem() == Some("clippy-driver".as_ref())
    });
    *IS_CLIPPY
}

/// Clippy wants `clone` and `partial_cmp` written in one way, and an `async fn` to await something.
pub(crate) fn must_see_unchanged(signature: &Signature, body: &Block) -> bool {
    is_running()
        && match signature.asyncness {
            Some(_) => !mentions(body.to_token_stream(), "await"),
            None => signature.ident == "clone" || signature.ident == "partial_cmp",
        }
}
