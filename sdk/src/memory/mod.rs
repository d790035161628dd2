//! Who touches a value, and which cache lines threads fight over.

mod contention;
mod location;
mod watch;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

pub use contention::{
    AccessCounts, CacheLine, Contention, ContentionReport, Evidence, LineAccess, Sharing, Snoops,
};
pub use watch::{HitSource, Hits, Watch, WatchBuilder};

const IS_X86: bool = cfg!(any(target_arch = "x86", target_arch = "x86_64"));

/// Whether a watchpoint's sample has the address of the instruction after the access.
const TRAPS_AFTER_ACCESS: bool = IS_X86;

/// Keeps a [`Watch`] from starting in the moments for which [`Contention`] has taken every
/// breakpoint slot.
fn take_turn_at_slots() -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    static LAST_PROCESS: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    // In a forked child, the holder may be a thread that does not exist.
    let patience = match LAST_PROCESS.load(Relaxed) == process {
        true => Duration::from_secs(5),
        false => Duration::from_millis(100),
    };
    TURN.try_lock_for(patience)
        .inspect(|_| LAST_PROCESS.store(process, Relaxed))
}

fn forked() -> crate::Error {
    let cause = "the measurement belongs to the parent process";
    crate::Error::new(crate::ErrorKind::NotCounted, cause).with_cure("start another after the fork")
}
