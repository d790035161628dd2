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

    /// Whether a POSIX extended regular expression matches in `text`, in either letter case.
    /// One that is malformed or intricate matches nothing.
    pub fn matches_regex(regex: &str, text: &str) -> bool {
        const FLAGS: libc::c_int = libc::REG_EXTENDED | libc::REG_ICASE | libc::REG_NOSUB;
        let (true, Ok(regex), Ok(text)) =
            (is_simple(regex), CString::new(regex), CString::new(text))
        else {
            return false;
        };
        let mut compiled = MaybeUninit::<libc::regex_t>::zeroed();
        let compiled = compiled.as_mut_ptr();
        // SAFETY: both are C strings, `compiled` is used and freed only after `regcomp` has filled
        // it, and with `REG_NOSUB` no match is written.
        unsafe {
            if libc::regcomp(compiled, regex.as_ptr(), FLAGS) != 0 {
                return false;
            }
            let status = libc::regexec(compiled, text.as_ptr(), 0, std::ptr::null_mut(), 0);
            libc::regfree(compiled);
            status == 0
        }
    }

    /// glibc recurses on nesting and back-references, and copies what is repeated.
    fn is_simple(regex: &str) -> bool {
        regex.len() <= 256
            && !regex.contains(['{', '\\'])
            && regex.matches(['*', '+', '?']).count() <= 8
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
