//! An open event, and the budget that all of them share.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::config::debug;
use crate::sys::Generation;

/// The flags of every open.
pub(crate) const OPEN_FLAGS: u32 = PERF_FLAG_FD_CLOEXEC;

static OPEN: AtomicUsize = AtomicUsize::new(0);
/// A bit for each descriptor that a forked child should close. Higher ones wait for `exec`.
static CLOSE_IN_CHILD: [AtomicU32; 2048] = [const { AtomicU32::new(0) }; 2048];

/// Why an event did not open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpenFailure {
    Errno(i32),
    /// We hold [`descriptor_budget`] descriptors already.
    OverBudget,
}

/// An event's descriptor. It is closed on `exec`.
#[derive(Debug)]
pub(crate) struct Descriptor {
    fd: ManuallyDrop<OwnedFd>,
    generation: Generation,
    closes_in_child: AtomicBool,
}

/// How many descriptors we may hold: a quarter of the process's limit.
pub(crate) fn descriptor_budget() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: writes one `rlimit`. If it fails, the budget is 0.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    usize::try_from(limit.rlim_cur / 4).unwrap_or(usize::MAX)
}

/// How much of the budget is left.
#[cfg(feature = "sampling")]
pub(crate) fn descriptors_left() -> usize {
    descriptor_budget().saturating_sub(OPEN.load(Relaxed))
}

/// Closes the descriptors marked by [`Descriptor::close_in_forked_child`].
///
/// Only for the `fork` handler that makes their owners unreachable.
pub(crate) fn close_inherited_descriptors() {
    for (word, bits) in CLOSE_IN_CHILD.iter().enumerate() {
        // Loading first keeps the child from copying pages of zeroes.
        if bits.load(Relaxed) == 0 {
            continue;
        }
        let bits = bits.swap(0, Relaxed);
        for bit in (0..32).filter(|bit| bits >> bit & 1 == 1) {
            // SAFETY: the bit is set only while we own the descriptor, and its owner, being of an
            // older generation, will not use or close it.
            unsafe { libc::close((word * 32 + bit) as RawFd) };
            OPEN.fetch_sub(1, Relaxed);
        }
    }
}

/// For a child that ran no `fork` handler, and may have closed or reused them since.
pub(crate) fn forget_inherited_descriptors() {
    CLOSE_IN_CHILD
        .iter()
        .filter(|bits| bits.load(Relaxed) != 0)
        .for_each(|bits| bits.store(0, Relaxed));
}

impl Descriptor {
    /// `perf_event_open`, within the budget. Call it through `counter::open`, which logs it.
    pub fn open(
        attr: &perf_event_attr,
        pid: i32,
        cpu: i32,
        group_fd: RawFd,
    ) -> Result<Self, OpenFailure> {
        let generation = Generation::current();
        let budget = descriptor_budget();
        OPEN.fetch_update(Relaxed, Relaxed, |open| (open < budget).then_some(open + 1))
            .map_err(|_| OpenFailure::OverBudget)?;
        let mut attr = perf_event_attr {
            size: size_of::<perf_event_attr>() as u32,
            ..*attr
        };
        // SAFETY: the kernel reads `attr.size` bytes of `attr`, and may write that one field.
        let fd = unsafe { perf_event_open(&mut attr, pid, cpu, group_fd, OPEN_FLAGS.into()) };
        if fd < 0 {
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
            OPEN.fetch_sub(1, Relaxed);
            return Err(OpenFailure::Errno(errno));
        }
        // SAFETY: a new descriptor that nothing else owns.
        let fd = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(fd) });
        Ok(Self {
            fd,
            generation,
            closes_in_child: AtomicBool::new(false),
        })
    }

    /// For a descriptor that only a thread's own state holds, which a forked child cannot reach.
    pub fn close_in_forked_child(&self) {
        if let Some((bits, bit)) = self.child_bit() {
            self.closes_in_child.store(true, Relaxed);
            bits.fetch_or(bit, Relaxed);
        }
    }

    fn child_bit(&self) -> Option<(&'static AtomicU32, u32)> {
        let fd = self.fd.as_raw_fd() as usize;
        Some((CLOSE_IN_CHILD.get(fd / 32)?, 1 << (fd % 32)))
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: this request takes no pointer.
        self.control(|fd| unsafe { ioctls::ENABLE(fd, 0) })
    }

    pub fn disable(&self) -> io::Result<()> {
        // SAFETY: this request takes no pointer.
        self.control(|fd| unsafe { ioctls::DISABLE(fd, 0) })
    }

    /// Makes an `ioctl`, unless that would act on the parent process's counter.
    pub fn control(&self, ioctl: impl FnOnce(RawFd) -> i32) -> io::Result<()> {
        if !self.generation.is_current() {
            return Err(io::Error::other(
                "the counter belongs to the parent process",
            ));
        }
        if ioctl(self.fd.as_raw_fd()) < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }

    /// Maps the event's first page and the ring after it. The caller unmaps them.
    pub fn map(&self, bytes: usize, protection: i32) -> io::Result<NonNull<u8>> {
        let fd = self.fd.as_raw_fd();
        // SAFETY: a new mapping at an address of the kernel's choice.
        let start = unsafe { libc::mmap(null_mut(), bytes, protection, libc::MAP_SHARED, fd, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        start.ok_or_else(io::Error::last_os_error)
    }

    /// Fills `words`, which must be as long as the event's `read_format` says.
    pub fn read(&self, words: &mut [u64]) -> io::Result<()> {
        let bytes = size_of_val(words);
        // SAFETY: `words` has room for `bytes`. Not `libc::read`: that runs more instructions once
        // a process has threads, and we subtract ours as a constant.
        let got = unsafe {
            libc::syscall(
                libc::SYS_read,
                self.fd.as_raw_fd(),
                words.as_mut_ptr(),
                bytes,
            )
        };
        match usize::try_from(got) {
            Ok(got) if got == bytes => Ok(()),
            Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(_) => Err(io::Error::last_os_error()),
        }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Some((bits, bit)) = self
            .child_bit()
            .filter(|_| self.closes_in_child.load(Relaxed))
        {
            if !self.generation.is_current() {
                return;
            }
            bits.fetch_and(!bit, Relaxed);
        }
        debug!("close: fd {}", self.fd.as_raw_fd());
        // SAFETY: dropped once, here, and not closed by the `fork` handler.
        unsafe { ManuallyDrop::drop(&mut self.fd) };
        OPEN.fetch_sub(1, Relaxed);
    }
}
