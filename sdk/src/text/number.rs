//! Numbers to three significant digits.

/// `0`, `9999`, `12.3k`, `4.56M`. A fraction keeps three digits.
pub(crate) fn count(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 10_000.0 {
        return format!("{value}");
    }
    scaled(value, &["", "k", "M", "G", "T", "P", "E"])
}

/// `41ns`, `1.23µs`, `45.6ms`, `7.89s`, `1234s`.
pub(crate) fn duration(nanos: f64) -> String {
    match nanos {
        0.0 => "0".to_owned(),
        _ if nanos.fract() == 0.0 && nanos.abs() < 1000.0 => format!("{nanos}ns"),
        _ => scaled(nanos, &["ns", "µs", "ms", "s"]),
    }
}

/// A share of 1 as `12.3%`.
pub(crate) fn percent(share: f64) -> String {
    format!("{}%", ratio(share * 100.0))
}

/// `0.0123`, `1.23`, `12.3`, `123`.
pub(crate) fn ratio(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        0.09995.. => 2,
        0.009995.. => 3,
        _ => 4,
    };
    format!("{value:.decimals$}")
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    ratio(value) + units[unit]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let durations = [0.0, 999.0, 1000.0, 9996.0, 999_600.0, 4.2e12].map(duration);
        assert_eq!(
            durations,
            ["0", "999ns", "1.00µs", "10.0µs", "1.00ms", "4200s"]
        );
        let counts = [0.0, 0.5, 9999.0, 10_000.0, 99_960.0, 1.5e9].map(count);
        assert_eq!(counts, ["0", "0.50", "9999", "10.0k", "100k", "1.50G"]);
    }
}
