//! Sleeping until a ring fills or another thread calls.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::time::Duration;

/// Readable from the moment that it is rung.
#[derive(Debug)]
pub(crate) struct Bell(File);

impl Bell {
    pub fn new() -> io::Result<Self> {
        // SAFETY: takes no pointer.
        let fd = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: a new descriptor that nothing else owns.
        Ok(Self(unsafe { File::from_raw_fd(fd) }))
    }

    pub fn ring(&self) {
        // The waiter also has a timeout.
        let _ = (&self.0).write(&1u64.to_ne_bytes());
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Descriptors to wait for, each with a tag.
#[derive(Default)]
pub(crate) struct Poll {
    fds: Vec<libc::pollfd>,
    tags: Vec<Option<u32>>,
}

impl Poll {
    pub fn clear(&mut self) {
        self.fds.clear();
        self.tags.clear();
    }

    pub fn add(&mut self, fd: BorrowedFd<'_>, tag: Option<u32>) {
        self.fds.push(libc::pollfd {
            fd: fd.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        });
        self.tags.push(tag);
    }

    pub fn wait(&mut self, timeout: Duration) {
        let millis = timeout.as_millis().clamp(1, i32::MAX as u128) as i32;
        // SAFETY: the pointer and the length are those of `fds`.
        let ready = unsafe {
            libc::poll(
                self.fds.as_mut_ptr(),
                self.fds.len() as libc::nfds_t,
                millis,
            )
        };
        // If the call is refused, or the host has closed a descriptor of ours, do not spin.
        if ready < 0 || self.fds.iter().any(|fd| fd.revents & libc::POLLNVAL != 0) {
            std::thread::sleep(timeout);
        }
    }

    /// The tags of the events that had ended at the last wait, with their thread or for want of a counter.
    pub fn hung_up(&self) -> impl Iterator<Item = u32> {
        let ended = self
            .fds
            .iter()
            .zip(&self.tags)
            .filter(|(fd, _)| fd.revents & (libc::POLLHUP | libc::POLLERR) != 0);
        ended.filter_map(|(_, tag)| *tag)
    }
}
