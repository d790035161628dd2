//! The runner, the gate, comparisons, budgets and the criterion plug-in.
#![cfg(all(feature = "bench", target_os = "linux"))]
#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

mod budgets;
mod comparisons;
#[cfg(feature = "criterion")]
mod criterion;
mod gate;
mod program;
mod runner;
