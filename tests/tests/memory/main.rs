//! Watchpoints, memory samples and cache-line contention.
#![cfg(all(feature = "sampling", target_os = "linux"))]

#[macro_use]
mod support;

#[path = "../../../benches/src/bin/contention/corpus.rs"]
mod corpus;
mod data;
mod dump;
mod hitm;
mod pmu;
#[path = "../../../benches/src/bin/contention/racing.rs"]
mod racing;
mod recording;
mod search;
mod sources;
mod tools;
mod watch;
