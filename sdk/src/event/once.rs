//! A value that is worked out at its first use.

use once_cell::race::OnceBox;

/// Threads may race to fill it, so that none ever waits: not even a child that was forked while
/// another thread was reading sysfs.
#[derive(Clone, Debug)]
pub(super) struct Once<T>(OnceBox<T>);

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make()))
    }

    /// Stays empty if `make` gives nothing.
    pub fn get_or_try_init(&self, make: impl FnOnce() -> Option<T>) -> Option<&T> {
        self.0
            .get_or_try_init(|| make().map(Box::new).ok_or(()))
            .ok()
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for Once<T> {
    fn from(value: T) -> Self {
        Self(OnceBox::with_value(Box::new(value)))
    }
}
