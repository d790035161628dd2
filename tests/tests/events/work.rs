//! Work with known counts, for the tests that open events.

use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use perfscope::{Events, Group};

/// Until it calls `exec`, a new process shares our descriptors, and so keeps the slot of a
/// breakpoint that we close. Tests that start one, and tests that need slots back, hold this.
pub fn no_other_spawn() -> MutexGuard<'static, ()> {
    static SPAWNING: Mutex<()> = Mutex::new(());
    SPAWNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Opens `list`, or says why the test is skipped.
pub fn open_or_skip(list: &str) -> Option<Group> {
    let group = list
        .parse::<Events>()
        .and_then(|events| Group::open(&events));
    group.inspect_err(|why| eprintln!("skipped: {why}")).ok()
}

/// Takes exactly one fault for each page.
pub fn touch_new_pages(pages: usize) {
    const STRIDE: usize = 64 << 10;
    let (length, flags) = (pages * STRIDE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, is written only within its length, and nothing else refers to it.
    unsafe {
        let block = libc::mmap(
            ptr::null_mut(),
            length,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        );
        assert_ne!(block, libc::MAP_FAILED);
        libc::madvise(block, length, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|page| block.cast::<u8>().add(page * STRIDE).write_volatile(1));
        libc::munmap(block, length);
    }
}

/// The CPUs that this thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, and the calls stay within its size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        (0..8 * size_of_val(&set))
            .filter(|&cpu| libc::CPU_ISSET(cpu, &set))
            .collect()
    }
}

pub fn move_to(cpu: usize) {
    // SAFETY: as in `allowed_cpus`.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}
