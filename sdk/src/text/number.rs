//! Numbers to three significant digits.

use smallvec::SmallVec;

/// `0`, `9999`, `12.3k`, `4.56M`. A fraction keeps three digits.
pub(crate) fn count(value: f64) -> String {
    if is_whole_below(value, 10_000) {
        return fixed(value, 0, "");
    }
    scaled(value, &["", "k", "M", "G", "T", "P", "E"])
}

/// `41ns`, `1.23µs`, `45.6ms`, `7.89s`, `1234s`.
pub(crate) fn duration(nanos: f64) -> String {
    match nanos {
        0.0 => "0".to_owned(),
        _ if is_whole_below(nanos, 1000) => fixed(nanos, 0, "ns"),
        _ => scaled(nanos, &["ns", "µs", "ms", "s"]),
    }
}

/// A share of 1 as `12.3%`.
pub(crate) fn percent(share: f64) -> String {
    significant(share * 100.0, "%")
}

/// `1.2e-5`, `0.012`, `1.23`, `12.3`, `123`.
pub(crate) fn ratio(value: f64) -> String {
    significant(value, "")
}

fn is_whole_below(value: f64, limit: u32) -> bool {
    let whole = value.abs() as u32;
    whole < limit && f64::from(whole) == value.abs()
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    significant(value, units[unit])
}

fn significant(value: f64, unit: &str) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        0.09995.. => 2,
        0.009995.. => 3,
        0.00009995.. => 4,
        // What is not zero must not look like it.
        _ => return format!("{value:.1e}{unit}"),
    };
    fixed(value, decimals, unit)
}

/// `value` to at most 4 `decimals`, with halves rounded up. A report is mostly numbers, and
/// `format!` is slow with floats.
fn fixed(value: f64, decimals: usize, unit: &str) -> String {
    let digits = value.abs() * [1.0, 1e1, 1e2, 1e3, 1e4][decimals] + 0.5;
    if !(0.0..1e9).contains(&digits) {
        return format!("{value:.decimals$}{unit}");
    }
    let (mut rest, mut backwards) = (digits as u32, SmallVec::<[u8; 16]>::new());
    while rest > 0 || backwards.len() <= decimals {
        backwards.push((rest % 10) as u8);
        rest /= 10;
    }
    let mut text = String::with_capacity(16);
    if value < 0.0 {
        text.push('-');
    }
    for (place, digit) in backwards.iter().enumerate().rev() {
        if place + 1 == decimals {
            text.push('.');
        }
        text.push(char::from(b'0' + digit % 10));
    }
    text + unit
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

    #[test]
    fn only_zero_looks_like_zero() {
        let counts = [0.0, 6.3e-6, -0.00004, 0.0001].map(count);
        assert_eq!(counts, ["0", "6.3e-6", "-4.0e-5", "0.0001"]);
    }

    #[test]
    fn digits_are_those_of_the_standard_library() {
        let plain = (0..2000).map(|step| 1.0173_f64.powi(step) * 1.1e-5);
        for value in plain.chain([f64::INFINITY, f64::NAN, f64::MAX]) {
            for (value, decimals) in (0..5).flat_map(|it| [(value, it), (-value, it)]) {
                assert_eq!(fixed(value, decimals, "x"), format!("{value:.decimals$}x"));
            }
        }
    }
}
