//! What the tests share: work with a known cost, child processes, and hostile surroundings.

#![cfg(target_os = "linux")]

mod child;
mod surroundings;
mod work;

pub use child::*;
pub use surroundings::*;
pub use work::*;

/// Ends the test early unless `condition` holds, and says so past the harness's capture.
#[macro_export]
macro_rules! skip_unless {
    ($condition:expr, $reason:literal) => {
        if !$condition {
            return $crate::say_skipped($reason);
        }
    };
}

/// Says why the calling test is skipped, past the harness's capture.
#[track_caller]
pub fn say_skipped(why: impl std::fmt::Display) {
    say(&format!(
        "skipped: {} {why}",
        std::panic::Location::caller()
    ));
}

fn say(line: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Parses a list of events that is known to be good.
pub fn events(list: &str) -> perfscope::Events {
    list.parse().unwrap()
}

/// The call tree below the root named `root`, as `root(a(b) c)`, with children in name order.
pub fn shape(report: &perfscope::Report, root: &str) -> String {
    fn draw(node: perfscope::Node) -> String {
        let name = node.name().rsplit("::").next().unwrap();
        let name = if name.contains(".rs:") { "guard" } else { name };
        let mut children: Vec<_> = node.children().map(draw).collect();
        children.sort();
        if children.is_empty() {
            name.to_owned()
        } else {
            format!("{name}({})", children.join(" "))
        }
    }
    draw(
        report
            .roots()
            .find(|node| node.name().ends_with(root))
            .expect("a root of that name"),
    )
}

/// The examples of the README and of the manual's first page.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/regions.md")]
struct Manual;
