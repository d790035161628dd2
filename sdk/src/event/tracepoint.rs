//! Tracepoints, looked up in tracefs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::{entries, read_trimmed};
use super::pattern::Pattern;
use super::spelling::unknown;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug)]
pub(super) struct Tracepoint {
    pub id: u64,
    /// `system:event`.
    pub name: String,
    /// Whether it fires with the user's registers, so that `:u` still counts it.
    pub fires_in_user: bool,
}

impl Tracepoint {
    /// The scheduler's statistics add nanoseconds where all others add 1.
    pub fn is_weighted(&self) -> bool {
        self.name.starts_with("sched:sched_stat_")
    }
}

/// A mounted and readable tracefs.
pub(super) struct Tracefs {
    root: PathBuf,
}

impl Tracefs {
    pub fn open(sysfs: &Path) -> Result<Self> {
        let mut refused = None;
        for root in ["kernel/tracing", "kernel/debug/tracing"].map(|mount| sysfs.join(mount)) {
            match fs::read_dir(root.join("events")) {
                Ok(_) => return Ok(Self { root }),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    _ = refused.get_or_insert(root)
                }
                Err(_) => {}
            }
        }
        Err(refused.map_or_else(
            || {
                Error::new(
                    ErrorKind::Unsupported,
                    "tracepoints are named in tracefs, which is not mounted",
                )
                .with_cure("run `sudo mount -t tracefs nodev /sys/kernel/tracing`")
            },
            |root| unreadable(&root),
        ))
    }

    /// The tracepoints that match, in the order of their ids. Either part may be a glob.
    pub fn find(&self, system: &str, event: &str) -> Result<Vec<Tracepoint>> {
        let (systems, events) = (Pattern::new(system)?, Pattern::new(event)?);
        let uprobes = read_trimmed(&self.root.join("uprobe_events")).unwrap_or_default();
        let mut found = Vec::new();
        for (system, folder) in systems.select(&self.root.join("events")) {
            for (event, folder) in events.select(&folder) {
                let id = match fs::read_to_string(folder.join("id")) {
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                        return Err(unreadable(&self.root));
                    }
                    id => id.ok().and_then(|id| id.trim().parse().ok()),
                };
                found.extend(id.map(|id| Tracepoint {
                    id,
                    name: format!("{system}:{event}"),
                    fires_in_user: system == "syscalls"
                        || uprobes.contains(&format!(":{system}/{event} ")),
                }));
            }
        }
        if found.is_empty() {
            let (name, cure) = (
                format!("{system}:{event}"),
                "see `perfscope list tracepoint`",
            );
            return Err(unknown("tracepoint", &name, self.names(), cure));
        }
        found.sort_by_key(|tracepoint| tracepoint.id);
        Ok(found)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        entries(&self.root.join("events"))
            .into_iter()
            .flat_map(|(system, folder)| {
                let events = entries(&folder).into_iter().map(|(event, _)| event);
                events
                    .filter(|event| event != "enable" && event != "filter")
                    .map(move |event| format!("{system}:{event}"))
            })
    }
}

fn unreadable(root: &Path) -> Error {
    let root = root.display();
    Error::new(
        ErrorKind::PermissionDenied,
        format!("tracepoints are named in {root}, which this user cannot read"),
    )
    .with_cure(format!(
        "run as root, or run `sudo mount -o remount,mode=750,gid=$(id -g) {root}`"
    ))
}
