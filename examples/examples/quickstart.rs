//! Parses and indexes JSON on two threads.

fn main() {}
