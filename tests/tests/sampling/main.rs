//! The sampler, its tables and its files.
#![cfg(all(feature = "sampling", target_os = "linux"))]

#[macro_use]
mod support;

mod corrupt;
mod data;
mod files;
mod host;
mod kernels;
mod pmu;
mod reading;
mod recording;
mod stacks;
mod synthetic;
mod tools;
