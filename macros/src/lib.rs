//! The `#[profile]` attribute. Use it through the `perfscope` crate.
