//! Criterion benchmarks that measure an event.
