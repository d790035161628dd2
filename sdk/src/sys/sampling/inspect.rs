//! Looking at this process's memory and threads without disturbing them.

use std::{fs, io, ptr};

use perf_event_open_sys::bindings::perf_event_attr;
use perf_event_open_sys::ioctls;

use crate::sys::{Descriptor, host, thread_id};

/// Copies the bytes at `address`. One that is not readable gives an error, and no signal.
pub(crate) fn read_memory(address: u64, bytes: &mut [u8]) -> io::Result<()> {
    let span = |iov_base| libc::iovec {
        iov_base,
        iov_len: bytes.len(),
    };
    let from = span(ptr::without_provenance_mut(address as usize));
    let to = libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        ..from
    };
    // SAFETY: the kernel checks `from`, and writes no more than `bytes`.
    let copied = unsafe { libc::process_vm_readv(thread_id() as i32, &to, 1, &from, 1, 0) };
    match usize::try_from(copied) {
        Ok(copied) if copied == bytes.len() => Ok(()),
        Ok(_) => Err(io::Error::from_raw_os_error(libc::EFAULT)),
        Err(_) => Err(io::Error::last_os_error()),
    }
}

/// Whether one of this process's threads is on a CPU or waiting for one.
pub(crate) fn is_runnable(tid: u32) -> bool {
    state(tid) == Some(b'R')
}

/// Whether it is that, or held up within a system call that will go on by itself.
pub(crate) fn is_at_work(tid: u32) -> bool {
    matches!(state(tid), Some(b'R' | b'D'))
}

fn state(tid: u32) -> Option<u8> {
    let status = fs::read(format!("/proc/self/task/{tid}/stat")).ok()?;
    // The state follows the name, which is in brackets and may hold more.
    status.rsplit(|&byte| byte == b')').next()?.get(1).copied()
}

/// Moves a breakpoint. `attr` is the one that opened it, with another address.
pub(crate) fn move_breakpoint(event: &Descriptor, attr: &perf_event_attr) -> io::Result<()> {
    let mut attr = perf_event_attr {
        size: size_of::<perf_event_attr>() as u32,
        ..*attr
    };
    // SAFETY: the kernel reads `attr.size` bytes of `attr`, and may write that one field.
    event.control(|fd| unsafe { ioctls::MODIFY_ATTRIBUTES(fd, &mut attr) })
}

/// Asks that the calling thread run soon after it wakes, and for no larger share of a CPU. Since
/// Linux 6.12 a short time slice does that; without it, a busy CPU keeps it waiting for a tick.
pub(crate) fn prefer_short_turns() {
    const KEEP_POLICY: u64 = 0x8;
    // A sandbox may kill for this call, and we can do without it.
    if host::is_filtered() {
        return;
    }
    // SAFETY: zeroes are a valid `sched_attr`, and the kernel reads only that, for this thread.
    unsafe {
        let attr = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_flags: KEEP_POLICY,
            sched_nice: libc::getpriority(libc::PRIO_PROCESS, 0),
            sched_runtime: 100_000,
            ..std::mem::zeroed()
        };
        libc::syscall(libc::SYS_sched_setattr, 0, &attr, 0);
    }
}
