//! The C library's globs and regular expressions, the kind that the kernel's mapfiles are written in.

pub(crate) use system::{matches_glob, matches_regex, require_patterns};

#[cfg(any(target_os = "linux", target_os = "android", target_os = "macos"))]
mod system {
    use std::ffi::CString;
    use std::mem::MaybeUninit;

    pub fn require_patterns() -> crate::Result<()> {
        Ok(())
    }

    /// Whether all of `text` matches a shell pattern.
    pub fn matches_glob(glob: &str, text: &str) -> bool {
        let (Ok(glob), Ok(text)) = (CString::new(glob), CString::new(text)) else {
            return false;
        };
        // SAFETY: both are C strings.
        unsafe { libc::fnmatch(glob.as_ptr(), text.as_ptr(), 0) == 0 }
    }

    /// Whether all of `text` matches a POSIX extended regular expression, in either letter case.
    /// One that is malformed or intricate matches nothing.
    pub fn matches_regex(regex: &str, text: &str) -> bool {
        const FLAGS: libc::c_int = libc::REG_EXTENDED | libc::REG_ICASE;
        let (true, Ok(regex), Ok(text)) =
            (is_simple(regex), CString::new(regex), CString::new(text))
        else {
            return false;
        };
        let mut compiled = MaybeUninit::<libc::regex_t>::zeroed();
        let compiled = compiled.as_mut_ptr();
        let mut longest = libc::regmatch_t { rm_so: 0, rm_eo: 0 };
        // SAFETY: both are C strings, `compiled` is used and freed only after `regcomp` has filled
        // it, and `regexec` writes the one match that it is given room for.
        let status = unsafe {
            if libc::regcomp(compiled, regex.as_ptr(), FLAGS) != 0 {
                return false;
            }
            let status = libc::regexec(compiled, text.as_ptr(), 1, &mut longest, 0);
            libc::regfree(compiled);
            status
        };
        status == 0 && longest.rm_so == 0 && longest.rm_eo as usize == text.count_bytes()
    }

    /// glibc recurses on nesting and back-references, and takes exponential time or memory for
    /// repeated groups and inner anchors.
    fn is_simple(regex: &str) -> bool {
        let bytes = regex.as_bytes();
        let is_allowed = |at: usize| match bytes.split_at(at) {
            ([.., b')' | b'*' | b'+' | b'?' | b'}'], [b'*' | b'+' | b'?' | b'{', ..]) => false,
            (_, [b'{', rest @ ..]) => matches!(rest, [b'1'..=b'9', b'}', ..]),
            (_, [b'\\', rest @ ..]) => matches!(rest, [b'.', ..]),
            (before, [b'^', ..]) => matches!(before, [] | [.., b'[']),
            (_, [b'$', rest @ ..]) => rest.is_empty(),
            _ => true,
        };
        bytes.len() <= 256
            && regex.matches(['(', '*', '+', '?', '{']).count() <= 12
            && (0..bytes.len()).all(is_allowed)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_os = "macos")))]
mod system {
    pub use self::matches_glob as matches_regex;

    pub fn require_patterns() -> crate::Result<()> {
        let cause = "globs and vendor tables need Linux or macOS";
        Err(crate::Error::new(crate::ErrorKind::Unsupported, cause))
    }

    pub fn matches_glob(_: &str, _: &str) -> bool {
        false
    }
}
