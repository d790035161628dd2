//! A caller that has no `std`, no prelude and no patience.

#![no_std]
#![no_implicit_prelude]
#![forbid(unsafe_code, missing_docs, unused, unused_qualifications, unused_results)]
#![forbid(let_underscore_drop, non_local_definitions)]

use ::core::cell::RefCell;
use ::core::future::Future;
use ::renamed::profile;

/// A plain function.
#[profile(cycles, "instructions:u")]
pub fn plain(x: u8) -> u8 {
    x
}

/// Its last temporary borrows from a parameter.
#[profile(name = "polled")]
pub async fn polled(_: u8, cell: RefCell<u8>) -> u8 {
    *cell.borrow()
}

/// It has no output to return.
#[profile]
pub async fn endless() -> ::core::convert::Infallible {
    loop {
        ::core::future::pending::<()>().await;
    }
}

/// It returns a future.
#[profile]
pub fn deferred() -> impl Future<Output = u8> {
    async { 1 }
}

/// Its future borrows through a parameter, and a macro may hide a `return`.
#[profile]
pub fn borrowing<'a>(pair: &'a mut (u8, u8)) -> impl Future<Output = &'a mut u8> {
    ::core::assert!(pair.1 > 0);
    ::core::future::ready(&mut pair.0)
}

/// Its closure has no signature of its own.
#[profile]
pub async fn measuring() -> impl ::core::ops::Fn(&str) -> usize {
    |text| text.len()
}
