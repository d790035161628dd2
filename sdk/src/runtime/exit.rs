//! The report at exit.

use std::io::Write;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use crate::append_only::AppendOnly;
use crate::sys::{self, Generation};
use crate::{Result, config, export, report};

struct Destination {
    path: PathBuf,
    generation: Generation,
    /// Where the format is a profile's.
    #[cfg(all(feature = "sampling", target_os = "linux"))]
    sampler: Option<parking_lot::Mutex<Option<Result<crate::Sampler>>>>,
}

static DESTINATIONS: AppendOnly<Destination> = AppendOnly::new();

/// Writes the report when `main` returns or `exit` is called, as `PERFSCOPE_OUT` does.
///
/// `destination` is `stderr` or a path, whose ending picks the format. `%p` in it stands for the
/// process's id; without that, a forked child leaves the file to its parent.
///
/// ```
/// perfscope::report_at_exit("stderr");
/// perfscope::scope!("main");
/// ```
pub fn report_at_exit(destination: impl AsRef<Path>) {
    let path = destination.as_ref();
    let path = path.to_str().map_or(path, |text| Path::new(text.trim()));
    if path.as_os_str().is_empty() {
        return;
    }
    // The program may change its directory before it ends.
    let path = if is_stderr(path) {
        path.to_owned()
    } else {
        std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
    };
    if DESTINATIONS.iter().any(|known| known.path == path) {
        return;
    }
    let destination = Destination {
        #[cfg(all(feature = "sampling", target_os = "linux"))]
        sampler: export::profile::is_profile_path(&path)
            .then(|| Some(crate::Sampler::start()).into()),
        path,
        generation: Generation::current(),
    };
    if DESTINATIONS.push(destination) == 0 {
        sys::at_exit(write_all);
    }
}

fn is_stderr(path: &Path) -> bool {
    path.as_os_str().eq_ignore_ascii_case("stderr")
}

extern "C" fn write_all() {
    let _ = catch_unwind(|| {
        for destination in DESTINATIONS.iter() {
            if let Err(error) = destination.write() {
                config::complain(format_args!("{error}"));
            }
        }
    });
}

impl Destination {
    fn write(&self) -> Result<()> {
        let own = self.path.to_str().filter(|path| path.contains("%p"));
        let own =
            own.map(|path| PathBuf::from(path.replace("%p", &std::process::id().to_string())));
        #[cfg(all(feature = "sampling", target_os = "linux"))]
        if let Some(sampler) = &self.sampler {
            // A forked child has no sampler of its own.
            let sampler = self
                .generation
                .is_current()
                .then(|| sampler.lock().take())
                .flatten();
            return sampler.map_or(Ok(()), |sampler| {
                sampler?.stop().save(own.as_ref().unwrap_or(&self.path))
            });
        }
        let report = report();
        let is_idle_child = !self.generation.is_current() && report.roots().next().is_none();
        if is_idle_child {
            Ok(())
        } else if is_stderr(&self.path) {
            sys::write_stderr(&report.to_string());
            Ok(())
        } else if own.is_some() || self.generation.is_current() {
            export::write_atomically(own.as_ref().unwrap_or(&self.path), |file| {
                write!(file, "{report}")
            })
        } else {
            Ok(())
        }
    }
}
