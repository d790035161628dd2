//! Estimates with 99.9% confidence intervals.

/// The two-sided 99.9% point of the normal distribution.
const Z: f64 = 3.291;

/// An estimate, and the bounds that the true value lies between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub low: f64,
    pub estimate: f64,
    pub high: f64,
}

impl Interval {
    pub fn around(estimate: f64, margin: f64) -> Self {
        Self {
            low: estimate - margin,
            estimate,
            high: estimate + margin,
        }
    }

    pub fn of_mean(values: &[f64]) -> Self {
        Self::around(mean(values), margin(values))
    }

    /// The sign test's interval, which holds whatever the noise is like. None for too few values.
    pub fn of_median(values: &[f64]) -> Option<Self> {
        let sorted = sorted(values);
        let count = sorted.len() as f64;
        let rank = ((count + 1.0 - Z * count.sqrt()) / 2.0) as usize;
        Some(Self {
            low: sorted[rank.checked_sub(1)?],
            estimate: middle(&sorted),
            high: sorted[sorted.len() - rank],
        })
    }

    /// `function` must never fall.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self {
            low: function(self.low),
            estimate: function(self.estimate),
            high: function(self.high),
        }
    }

    /// A difference as a share of `base`. No difference is no share, even of zero.
    pub fn relative_to(self, base: f64) -> Self {
        self.map(|difference| match difference {
            0.0 => 0.0,
            _ => (difference / base).max(-1.0),
        })
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(super) fn median(values: &[f64]) -> f64 {
    middle(&sorted(values))
}

/// The standard deviation, which is 0 for one value.
pub(super) fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (squares / (values.len().max(2) - 1) as f64).sqrt()
}

/// Like [`deviation`] for normal noise, but blind to outliers.
pub(super) fn robust_deviation(values: &[f64]) -> f64 {
    let centre = median(values);
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    1.4826 * median(&distances)
}

/// How far the mean may be from the true one.
pub(super) fn margin(values: &[f64]) -> f64 {
    /// Student's t for 1 to 9 degrees of freedom. The formula for more errs on the wide side.
    const FEW: [f64; 9] = [636.6, 31.6, 12.92, 8.61, 6.87, 5.96, 5.41, 5.04, 4.78];
    let freedom = values.len().max(2) - 1;
    let t = FEW.get(freedom - 1).copied();
    t.unwrap_or(Z + 13.0 / freedom as f64) * deviation(values) / (values.len() as f64).sqrt()
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

fn middle(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_median_is_that_of_the_sign_test() {
        let ranks = |count: u8| {
            let values: Vec<f64> = (1..=count).map(f64::from).collect();
            Interval::of_median(&values).map(|interval| (interval.low, interval.high))
        };
        assert_eq!(ranks(10), None);
        assert_eq!(ranks(13), Some((1.0, 13.0)));
        // In 100 tosses, 33 heads or fewer have a chance of 0.044%.
        assert_eq!(ranks(100), Some((34.0, 67.0)));
    }

    #[test]
    fn the_interval_of_a_mean_is_students() {
        let interval = Interval::of_mean(&[1.0, 2.0, 3.0, 4.0, 5.0]);
        assert!((interval.high - 3.0 - 8.61 * 0.5_f64.sqrt()).abs() < 1e-9);
    }
}
