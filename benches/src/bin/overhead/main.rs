//! What an empty region costs, beside its peers and the floor that the hardware sets.
//!
//! `cargo run --release -p perfscope-benches --features regions --bin overhead [WORD...]`
//!
//! Words choose the contenders to run, by a part of their names.

#[cfg(feature = "regions")]
mod floor;
#[cfg(feature = "regions")]
mod peers;
#[cfg(feature = "regions")]
mod regions;

#[cfg(feature = "regions")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    regions::run()
}

#[cfg(not(feature = "regions"))]
fn main() -> Result<(), &'static str> {
    Err("this benchmark needs `--features regions`")
}
