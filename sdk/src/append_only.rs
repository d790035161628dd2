//! A list for process-wide settings.

use once_cell::race::OnceBox;

/// A list that only grows and has no lock, so that it is whole in a forked child.
pub(crate) struct AppendOnly<T>(OnceBox<(T, AppendOnly<T>)>);

impl<T> AppendOnly<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// Gives how many items are before it.
    pub fn push(&self, item: T) -> usize {
        let (mut end, mut link, mut before) = (self, Box::new((item, Self::new())), 0);
        while let Err(refused) = end.0.set(link) {
            (end, link, before) = (
                end.0.get().map_or(end, |taken| &taken.1),
                refused,
                before + 1,
            );
        }
        before
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.get(), |link| link.1.0.get()).map(|link| &link.0)
    }
}
