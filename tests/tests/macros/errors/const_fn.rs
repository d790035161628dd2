#[perfscope::profile]
const fn answer() -> u8 {
    42
}

fn main() {
    answer();
}
