//! The report at exit.

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::append_only::AppendOnly;
use crate::sys::{self, Generation};
use crate::{Format, Result, config, report};

/// Ends a recording, and leaves it in the file that it is given.
type Finish = Box<dyn FnOnce(&Path) -> Result<()> + Send>;

struct Destination {
    /// What `path` is relative to: the program may change its directory before it ends.
    folder: PathBuf,
    path: PathBuf,
    generation: Generation,
    /// Where the file is for a profile or a timeline, and not for the report.
    recording: Option<Mutex<Option<Finish>>>,
}

static DESTINATIONS: AppendOnly<Destination> = AppendOnly::new();

/// Writes the report when `main` returns or `exit` is called, as `PERFSCOPE_OUT` does.
///
/// `destination` is `stderr` or a path, whose ending picks the format. `%p` in it stands for the
/// process's id; without that, a forked child leaves the file to its parent. A process that was
/// forked before its parent's first region cannot tell that it is a child, and needs `%p`.
///
/// Besides each [`Format`], the ending may be one of a sampled profile (`.data`, `.pb.gz`,
/// `.folded`) or of a timeline (`.pftrace`), with that feature. Recording then starts at once.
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
    let folder = std::env::current_dir().unwrap_or_default();
    let is_same = |known: &Destination| match is_stderr(path) {
        true => is_stderr(&known.path),
        false => known.folder.join(&known.path) == folder.join(path),
    };
    if DESTINATIONS.iter().any(is_same) {
        return;
    }
    let destination = Destination {
        recording: start_recording(path).map(|finish| Some(finish).into()),
        folder,
        path: path.to_owned(),
        generation: Generation::current(),
    };
    if DESTINATIONS.push(destination) == 0 {
        sys::at_exit(write_all);
    }
}

fn start_recording(path: &Path) -> Option<Finish> {
    #[cfg(all(feature = "sampling", perf_events))]
    if crate::export::profile::is_profile_path(path) {
        let sampler = crate::Sampler::start();
        return Some(Box::new(|path| sampler?.stop().save(path)));
    }
    let ending = path.extension()?.to_ascii_lowercase();
    (ending == "pftrace" || ending == "perfetto-trace").then(|| start_timeline(path))
}

#[cfg(feature = "timeline")]
fn start_timeline(path: &Path) -> Finish {
    let timeline = crate::Timeline::start(with_process_id(path).as_deref().unwrap_or(path));
    Box::new(|path| {
        if let dropped @ 1.. = timeline?.stop()?.dropped {
            config::complain(format_args!("{} lacks {dropped} calls", path.display()));
        }
        Ok(())
    })
}

#[cfg(not(feature = "timeline"))]
fn start_timeline(_: &Path) -> Finish {
    let error = crate::Error::new(
        crate::ErrorKind::Unsupported,
        "this program has no timeline",
    );
    Box::new(|path| {
        Err(error
            .about(path.display())
            .with_cure("build it with perfscope's feature `timeline`"))
    })
}

/// None if `path` has no `%p`.
fn with_process_id(path: &Path) -> Option<PathBuf> {
    let path = path.to_str().filter(|path| path.contains("%p"))?;
    Some(path.replace("%p", &std::process::id().to_string()).into())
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
        let own = with_process_id(&self.path);
        let path = &self.folder.join(own.as_ref().unwrap_or(&self.path));
        let is_child = !self.generation.is_current();
        if let Some(recording) = &self.recording {
            // A forked child has no recording of its own.
            let finish = (!is_child).then(|| recording.lock().take()).flatten();
            return finish.map_or(Ok(()), |finish| finish(path));
        }
        let report = report();
        if is_child && report.roots().next().is_none() {
            return Ok(());
        }
        if is_stderr(&self.path) {
            sys::write_stderr(&report.to_string());
        } else if own.is_some() || !is_child {
            // The run cannot be had again, so a mistyped ending must not lose it.
            let format = Format::of(path).unwrap_or_else(|error| {
                config::complain(format_args!("{error}; written as text"));
                Format::Text
            });
            report.save_as(format, path)?;
        }
        Ok(())
    }
}
