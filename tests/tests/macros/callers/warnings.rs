//! Code with faults that lints find, and clean code near the ones that they could be led to see.

#![warn(clippy::pedantic)]

use std::cmp::Ordering;
use std::future::{pending, Future};

#[renamed::profile]
fn never_called() {}

#[renamed::profile]
pub fn NotSnakeCase(unused: u8, mut never_changed: u8) -> u8 {
    let idle = 1;
    "1".parse::<u8>();
    return never_changed;
}

#[renamed::profile]
pub fn unreachable() {
    panic!();
    println!();
}

#[renamed::profile]
pub fn endless_recursion() {
    endless_recursion();
}

#[renamed::profile]
pub fn clumsy(items: &Vec<u8>, text: String) -> Option<bool> {
    let empty = items.len() == 0 && text.is_empty();
    Some(empty)
}

#[renamed::profile]
pub fn items_first() -> u8 {
    use std::convert::identity;
    const ONE: u8 = 1;
    identity(ONE)
}

#[renamed::profile]
pub fn one_line() -> u8 { 1 }

#[renamed::profile]
pub async fn polled(mut never_changed: u8, unused: String, _quiet: String, (a, b): (u8, u8)) -> u8 {
    let idle = 1;
    pending::<()>();
    pending::<()>().await;
    return never_changed + a;
}

#[renamed::profile]
pub async fn polled_one_line(_: String) -> u8 { pending().await }

#[renamed::profile]
pub async fn polled_unit(text: String, unused: &str) {
    const ONE: u8 = 1;
    pending::<()>().await;
    println!("{text}{ONE}");
}

#[renamed::profile]
pub async fn yields_a_future() -> impl Future<Output = u8> {
    pending::<()>().await;
    pending()
}

#[renamed::profile]
pub async fn never_ends() -> ! {
    loop {
        pending::<()>().await;
    }
}

#[derive(Copy, PartialEq, Eq)]
pub struct Id(u8);

#[renamed::profile]
impl Id {
    pub fn new() -> Self {
        Self(0)
    }

    pub async fn into_number(self) -> u8 {
        pending::<()>().await;
        self.0
    }
}

#[renamed::profile]
#[allow(clippy::expl_impl_clone_on_copy)]
impl Clone for Id {
    fn clone(&self) -> Self {
        *self
    }
}

#[renamed::profile]
impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[renamed::profile]
impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Copy, PartialEq, Eq, Ord)]
#[allow(clippy::derive_ord_xor_partial_ord)]
pub struct Odd(u8);

#[renamed::profile]
impl Clone for Odd {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

#[renamed::profile]
impl PartialOrd for Odd {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }
}

#[renamed::profile]
pub async fn never_awaits(text: &str) {
    println!("{text}");
}

#[renamed::profile]
pub async fn yields_a_closure() -> impl Fn(&str) -> usize {
    pending::<()>().await;
    |text| text.len() + 1
}

#[renamed::profile]
pub fn one_of_two(go_on: bool) -> impl Future<Output = u8> {
    if go_on { pending() } else { std::process::exit(1) }
}

#[renamed::profile]
pub fn after_a_macro(mut never_changed: u8, unused: String) -> impl Future<Output = u8> {
    println!("{never_changed}");
    return pending();
}
