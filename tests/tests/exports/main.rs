//! Stored reports, and each form that they are shown in.

#![cfg(target_os = "linux")]

mod diff;
mod files;
mod formats;
mod intervals;
mod made_up;
mod merge;
mod page;
#[cfg(feature = "prometheus")]
mod prometheus;
mod slowest;
mod stored;
#[cfg(feature = "timeline")]
mod timeline;

use perfscope::{Format, Report};

/// Names that would be more than text in some format.
const HOSTILE: [&str; 8] = [
    "</script><img src=x onerror=document.title='run'><!--",
    "=1+1",
    "say \"a,b\"; c",
    "line\nbreak\r",
    "\u{1b}[31mred\u{7}",
    "a|b `c` *d* [e](f) @g",
    "back\\slash\\",
    "\u{202e}right to left",
];

fn written(report: &Report, format: Format) -> String {
    let mut bytes = Vec::new();
    report.write(format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn hostile_report() -> Report {
    let regions = HOSTILE.map(|name| (name, &[(100, 1)][..]));
    let mut json = made_up::json(&regions);
    json["threads"][0]["name"] = HOSTILE[0].into();
    made_up::load(&json)
}
