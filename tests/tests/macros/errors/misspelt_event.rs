use perfscope::profile;

#[profile(cycles, cache_mises)]
fn function() {}

struct Type;

#[profile(page_fault)]
impl Type {
    fn first() {}
    fn second() {}
}

fn main() {}
