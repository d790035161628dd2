//! The machine's CPUs, whose numbers may have gaps.

use std::fs;

pub(crate) fn online_cpus() -> Option<Vec<u32>> {
    read("online")
}

/// Those that are online, and those that could be switched on.
pub(crate) fn present_cpus() -> Option<Vec<u32>> {
    read("present")
}

fn read(list: &str) -> Option<Vec<u32>> {
    parse(&fs::read_to_string(format!("/sys/devices/system/cpu/{list}")).ok()?)
}

fn parse(list: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u32>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_have_gaps_and_pass_1024() {
        assert_eq!(parse("0,2-3,4095\n").unwrap(), [0, 2, 3, 4095]);
        assert_eq!(parse(""), None);
    }
}
