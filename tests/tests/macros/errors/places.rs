use perfscope::profile;

#[profile]
struct Type;

#[profile(name = "all")]
impl Type {}

trait Trait {
    #[profile]
    fn without_a_body();
}

fn main() {}
