use perfscope::profile;

#[profile]
fn plain() -> u8 {
    "text"
}

#[profile]
async fn polled() -> u8 {
    "text"
}

fn main() {}
