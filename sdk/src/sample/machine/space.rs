//! One address space.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Mapping;

/// What is still visible of a mapping.
#[derive(Clone, Debug)]
struct Piece {
    end: u64,
    mapping: Arc<Mapping>,
}

/// Mappings that do not overlap, by start address.
#[derive(Clone, Debug, Default)]
pub(crate) struct Space(BTreeMap<u64, Piece>);

impl Space {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds `mapping` over whatever was at its addresses.
    pub fn insert(&mut self, mapping: Arc<Mapping>) {
        let (start, end) = (mapping.addresses.start, mapping.addresses.end);
        if start >= end {
            return;
        }
        self.split(start);
        self.split(end);
        while let Some((&covered, _)) = self.0.range(start..end).next() {
            self.0.remove(&covered);
        }
        self.0.insert(start, Piece { end, mapping });
    }

    /// Makes sure that no piece lies across `address`.
    fn split(&mut self, address: u64) {
        if let Some((_, below)) = self.0.range_mut(..address).next_back()
            && below.end > address
        {
            let above = below.clone();
            below.end = address;
            self.0.insert(address, above);
        }
    }

    pub fn find(&self, address: u64) -> Option<&Arc<Mapping>> {
        let (_, piece) = self.0.range(..=address).next_back()?;
        (address < piece.end).then_some(&piece.mapping)
    }

    /// Up to `count` mappings on each side of `address`.
    pub fn around(&self, address: u64, count: usize) -> impl Iterator<Item = &Arc<Mapping>> {
        let below = self.0.range(..address).rev().take(count);
        below
            .chain(self.0.range(address..).take(count))
            .map(|(_, piece)| &piece.mapping)
    }
}
