use perfscope::profile;

#[profile(cache-misses)]
fn unquoted() {}

#[profile(cycles:u)]
fn unquoted_modifier() {}

#[profile(cycles instructions)]
fn no_comma() {}

#[profile(label = "x")]
fn unknown_key() {}

#[profile(name = "x", name = "y")]
fn twice() {}

#[profile(name = " ")]
fn blank() {}

#[profile(crate = "perfscope")]
fn quoted_path() {}

fn main() {}
