//! What to call the data at an address.

use super::machine::Mapping;

/// The bytes in a cache line of every x86 and nearly every arm64 CPU.
pub(crate) const LINE_SIZE: u64 = 64;

/// `STATS+8`, if `address` is in a static of the binary whose code is `owner`.
pub(crate) fn static_name(owner: &Mapping, address: u64) -> Option<String> {
    let (binary, address) = owner.locate(address)?;
    let symbol = binary.symbol(address)?;
    let offset = address.wrapping_sub(symbol.start);
    Some(format!("{}+{offset}", symbol.name()))
}
