//! Benchmarks that count.
