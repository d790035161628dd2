//! What the formats that hold JSON share.

use serde::{Serialize, Serializer};

/// A list whose items are made as they are written, so that only one is in memory at a time.
pub(super) struct Lazy<F>(pub F);

impl<F: Fn() -> I, I: IntoIterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}
