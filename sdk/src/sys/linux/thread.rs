//! What the kernel tells of a thread or process with no descriptor.

use std::ffi::CStr;
use std::{fs, io, mem};

use once_cell::race::OnceBox;

use crate::Scope;
use crate::sys::Usage;

pub(crate) fn clock_nanos(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: zeroes are a valid `timespec`, and the call writes one.
    let (status, time) = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The monotonic clock that NTP does not steer, so that it keeps pace with the scheduler's.
pub(crate) fn raw_nanos() -> u64 {
    clock_nanos(libc::CLOCK_MONOTONIC_RAW).unwrap_or(0)
}

/// `CLOCK_MONOTONIC`.
#[cfg(feature = "sampling")]
pub(crate) fn monotonic_nanos() -> u64 {
    clock_nanos(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

pub(crate) fn cpu_nanos(scope: Scope) -> Option<u64> {
    clock_nanos(match scope {
        Scope::Process => libc::CLOCK_PROCESS_CPUTIME_ID,
        _ => libc::CLOCK_THREAD_CPUTIME_ID,
    })
}

pub(crate) fn usage(scope: Scope) -> Option<Usage> {
    let who = if scope == Scope::Process {
        libc::RUSAGE_SELF
    } else {
        libc::RUSAGE_THREAD
    };
    // SAFETY: zeroes are a valid `rusage`, and the call writes one.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        (libc::getrusage(who, &mut usage), usage)
    };
    let nanos =
        |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    (status == 0).then(|| Usage {
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        switches: usage.ru_nvcsw as u64 + usage.ru_nivcsw as u64,
        user_nanos: nanos(usage.ru_utime),
        system_nanos: nanos(usage.ru_stime),
    })
}

pub(crate) fn thread_id() -> u32 {
    // SAFETY: takes no arguments.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The kernel's name for this thread, since `std::thread::current` must not be called from an
/// allocator.
pub(crate) fn thread_name() -> String {
    let mut name = [0u8; 16];
    // SAFETY: this option writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The threads of this process, in ascending order.
pub(crate) fn thread_ids() -> io::Result<Vec<u32>> {
    let entries = fs::read_dir("/proc/self/task")?.flatten();
    let mut ids: Vec<u32> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    ids.sort_unstable();
    if ids.binary_search(&thread_id()).is_err() {
        return Err(io::Error::other("/proc is that of another PID namespace"));
    }
    Ok(ids)
}

/// Has this thread call `handler`, which must always be the same, when it ends. With glibc that is
/// after Rust's thread-local destructors, and works from within the C library's. False if it cannot.
pub(crate) fn after_destructors(handler: extern "C" fn(*mut libc::c_void)) -> bool {
    static KEY: OnceBox<Option<libc::pthread_key_t>> = OnceBox::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: writes one key. `handler` is a safe function that lives as long as this library.
        Box::new((unsafe { libc::pthread_key_create(&mut key, Some(handler)) } == 0).then_some(key))
    });
    // SAFETY: our own key, with a value that is never read through.
    key.is_some_and(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) } == 0)
}
