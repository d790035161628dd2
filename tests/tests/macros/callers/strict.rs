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
