//! Which of two ways to count lines is cheaper?
//!
//! `cargo run --release --example compare --features bench`

use std::hint::black_box;

fn main() {
    let text = "a line of about the usual length, give or take\n".repeat(1000);
    let comparison = perfscope::bench::compare(
        || black_box(&text).lines().count(),
        || {
            black_box(&text)
                .bytes()
                .filter(|&byte| byte == b'\n')
                .count()
        },
    );
    print!("{comparison}");
}
