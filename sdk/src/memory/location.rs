//! Which line of code answers for an access.

use crate::StackFrame;

/// The innermost of `frames`, which are innermost first, that is not in Rust's standard library:
/// every atomic and every lock would otherwise have the same location.
pub(super) fn responsible<'a>(
    frames: impl Iterator<Item = &'a StackFrame> + Clone,
) -> Option<&'a StackFrame> {
    let caller = frames.clone().position(|frame| !is_runtime(frame));
    let mut frames = frames.skip(caller.unwrap_or(0));
    let innermost = frames.clone().next()?;
    // With no debug information, the user's code may be all inlined in the library's. What lies
    // beyond, in another binary, only started the thread.
    let own = frames.find(|frame| frame.dso != innermost.dso || !is_standard(frame));
    own.filter(|frame| frame.dso == innermost.dso)
        .or(Some(innermost))
}

/// Whether it is a routine such as `memcpy`, or one of arm64's out-of-line atomics.
fn is_runtime(frame: &StackFrame) -> bool {
    const LIBRARIES: [&str; 5] = ["libc.so", "libc-2", "libpthread", "libstd-", "ld-musl"];
    LIBRARIES.iter().any(|name| frame.dso.starts_with(name))
        || (frame.function.as_ref()).is_some_and(|name| name.starts_with("__aarch64_"))
}

fn is_standard(frame: &StackFrame) -> bool {
    const FOLDERS: [&str; 3] = [
        "library/core/src/",
        "library/std/src/",
        "library/alloc/src/",
    ];
    const CRATES: [&str; 3] = ["core::", "std::", "alloc::"];
    match (&frame.file, &frame.function) {
        (Some(file), _) => FOLDERS.iter().any(|folder| file.contains(folder)),
        (None, Some(function)) => {
            let path = function.trim_start_matches('<');
            CRATES.iter().any(|name| path.starts_with(name))
        }
        (None, None) => false,
    }
}

/// `main.rs:12 app::work`, or as much of it as is known.
pub(super) fn describe(frame: &StackFrame) -> String {
    match (&frame.file, frame.line, &frame.function) {
        (Some(file), Some(line), _) => {
            let name = file.rsplit('/').next().unwrap_or(file);
            format!("{name}:{line} {}", frame.label())
        }
        (.., Some(function)) => function.to_string(),
        (.., None) => format!("{:#x} {}", frame.address, frame.label()),
    }
}
