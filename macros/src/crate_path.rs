//! The name under which the crate being compiled knows `perfscope`.

use std::path::Path;
use std::sync::LazyLock;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

const CRATE: &str = "perfscope";

/// `::perfscope`, or the name that the manifest gave to that dependency.
///
/// A procedural macro has no `$crate`. But it runs inside the compiler, whose command line has an
/// `--extern NAME=FILE` for each dependency, however the manifest or its workspace spelt it.
pub(crate) fn of_dependency() -> TokenStream {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
        name_among(&arguments.collect::<Vec<_>>()).to_owned()
    });
    let name = format_ident!("{}", *NAME);
    quote!(::#name)
}

fn name_among(arguments: &[impl AsRef<str>]) -> &str {
    arguments
        .windows(2)
        .filter(|pair| pair[0].as_ref() == "--extern")
        .filter_map(|pair| pair[1].as_ref().split_once('='))
        .filter(|(_, file)| crate_in(Path::new(file)) == Some(CRATE))
        // Options such as `priv:` come before the name.
        .filter_map(|(name, _)| name.rsplit(':').next())
        .min_by_key(|&name| name != CRATE)
        .unwrap_or(CRATE)
}

/// The crate in a file named `libCRATE-HASH.rlib`.
fn crate_in(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str()?;
    stem.strip_prefix("lib")?.split('-').next()
}

#[cfg(test)]
mod tests {
    use super::name_among;

    #[test]
    fn finds_the_name_of_the_dependency() {
        let renamed = "prof=/t/libperfscope-1f.rmeta";
        let plain = "perfscope=/t/libperfscope-2e.rlib";
        let other = "extra=/t/libperfscope_extra-3d.rlib";
        for (arguments, name) in [
            (&["--extern", other, "--extern", renamed][..], "prof"),
            (&["--extern", "priv:p=libperfscope.rlib"], "p"),
            (&["--extern", renamed, "--extern", plain], "perfscope"),
            (&["--extern", other, "--cfg", renamed], "perfscope"),
            (&[], "perfscope"),
        ] {
            assert_eq!(name_among(arguments), name, "{arguments:?}");
        }
    }
}
