//! Benchmarks that count, comparisons, a regression gate and budgets.
//!
//! | To learn | Use |
//! |---|---|
//! | what each call costs, in every event | [`Suite`] |
//! | whether a commit made it worse | [`Suite`] with `--save-baseline` and `--baseline` |
//! | which of two functions is cheaper | [`compare`] |
//! | that a closure stays within limits, in a test | [`assert_budget!`](crate::assert_budget) |
//!
//! ```
//! use std::hint::black_box;
//!
//! let numbers: Vec<u64> = (0..10_000).collect();
//! let comparison = perfscope::bench::compare(
//!     || black_box(&numbers).contains(&9_999),
//!     || black_box(&numbers).binary_search(&9_999).is_ok(),
//! );
//! println!("{comparison}");
//! ```

mod budget;
mod compare;
mod comparison;
mod gate;
mod interval;
mod measure;
mod outcome;
mod simulate;
mod suite;

pub use budget::{Budget, IntoEvent};
pub use compare::{Compare, compare};
pub use comparison::{Change, Comparison, Verdict};
pub use suite::{Bencher, Suite};

/// The event that verdicts rest on: neither the machine's load nor the code's layout moves it.
const INSTRUCTIONS: &str = "instructions:u";

fn instructions() -> crate::Events {
    INSTRUCTIONS.parse().expect("a generic name")
}
