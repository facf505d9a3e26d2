//! Fitted exponents, each with a 95% interval.

use std::fmt;

use libm::{log, pow};
use regretta::numerics::vector::{argmin, dot};
use regretta_sim::statistics::jackknife;

/// A place, a measurement and its interval.
pub(crate) type Point = (f64, f64, [f64; 2]);

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    pub(crate) interval: [f64; 2],
}

impl Estimate {
    /// A statistic of independent replicates. Its interval covers whatever differs between them.
    pub(crate) fn over<T>(replicates: &[T], statistic: impl Fn(&[&T]) -> f64) -> Self {
        let (value, interval) = jackknife(replicates, statistic);
        Self { value, interval }
    }

    /// A statistic of points that share their random draws, so their errors are added as if they all pulled the
    /// same way.
    pub(crate) fn propagated(points: &[Point], statistic: impl Fn(&[f64], &[f64]) -> f64) -> Self {
        let (xs, ys): (Vec<f64>, Vec<f64>) = points.iter().map(|point| (point.0, point.1)).unzip();
        let swing = |(index, point): (usize, &Point)| {
            let [low, high] = point.2.map(|end| {
                let mut moved = ys.clone();
                moved[index] = end;
                statistic(&xs, &moved)
            });
            (high - low).abs() / 2.0
        };
        let value = statistic(&xs, &ys);
        let margin: f64 = points.iter().enumerate().map(swing).sum();
        Self { value, interval: [value - margin, value + margin] }
    }

    pub(crate) fn at(self, x: f64) -> Point {
        (x, self.value, self.interval)
    }

    /// Whether the true value is in the range; `None` if the interval reaches both inside and outside.
    pub(crate) fn within(self, low: f64, high: f64) -> Option<bool> {
        let [from, to] = self.interval;
        if from >= low && to <= high { Some(true) } else { (to < low || from > high).then_some(false) }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.value.is_nan() || self.interval[0].is_nan() {
            return f.write_str("not measurable");
        }
        write!(f, "{:.2} [{:.2}, {:.2}]", self.value, self.interval[0], self.interval[1])
    }
}

/// The least-squares slope, as a weight for each `y`.
fn slope_weights(xs: &[f64]) -> Vec<f64> {
    let mean = xs.iter().sum::<f64>() / xs.len() as f64;
    let scatter: f64 = xs.iter().map(|x| (x - mean) * (x - mean)).sum();
    xs.iter().map(|x| (x - mean) / scatter).collect()
}

/// The exponent `p` of `y = c x^p`; NaN unless there are two points or more, and all are positive.
pub(crate) fn power(xs: &[f64], ys: &[f64]) -> f64 {
    if xs.len() < 2 || xs.iter().chain(ys).any(|&value| value <= 0.0) {
        return f64::NAN;
    }
    let logs = |values: &[f64]| values.iter().map(|&value| log(value)).collect::<Vec<_>>();
    dot(&slope_weights(&logs(xs)), &logs(ys))
}

/// The `p` in (0, 3] for which `a + b x^p` fits best; NaN unless there are three points or more, which differ.
pub(crate) fn shape(xs: &[f64], ys: &[f64]) -> f64 {
    if xs.len() < 3 || ys.iter().any(|y| y.is_nan()) || ys.iter().all(|&y| y == ys[0]) {
        return f64::NAN;
    }
    let unexplained = |exponent: f64| {
        let weights = slope_weights(&xs.iter().map(|&x| pow(x, exponent)).collect::<Vec<_>>());
        let slope = dot(&weights, ys);
        -slope * slope / dot(&weights, &weights)
    };
    // Each pass searches around the last one's best on a grid ten times as fine. The jackknife needs the digits.
    let mut best = 1.5;
    for spacing in [1e-1, 1e-2, 1e-3, 1e-4, 1e-5] {
        let grid: Vec<f64> =
            (-15..=15).map(|step| (best + spacing * f64::from(step)).clamp(1e-3, 3.0)).collect();
        best = grid[argmin(grid.iter().map(|&exponent| unexplained(exponent)))];
    }
    best
}

/// Pearson's correlation; 0 if either side is constant.
pub(crate) fn correlation(xs: &[f64], ys: &[f64]) -> f64 {
    let slope = dot(&slope_weights(xs), ys);
    let value = (slope * dot(&slope_weights(ys), xs)).sqrt().copysign(slope);
    if value.is_nan() { 0.0 } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fits_recover_known_exponents() {
        let points = [1.0, 10.0, 100.0].map(|x: f64| (x, 3.0 * x.sqrt(), [2.9 * x.sqrt(), 3.1 * x.sqrt()]));
        let exponent = Estimate::propagated(&points, power);
        assert!((exponent.value - 0.5).abs() < 1e-12);
        assert_eq!(exponent.within(0.4, 0.6), Some(true));
        assert_eq!(exponent.within(0.6, 1.0), Some(false));
        assert_eq!(exponent.within(0.5, 1.0), None);
        let xs = [1.0, 2.0, 4.0, 7.0];
        assert!((shape(&xs, &xs.map(|x: f64| 500.0 + 2.0 * x.powf(0.537))) - 0.537).abs() < 1e-4);
        assert!((correlation(&[0.0, 1.0, 2.0, 3.0], &[0.0, 2.0, 1.0, 3.0]) - 0.8).abs() < 1e-12);
    }

    #[test]
    fn what_cannot_be_fitted_decides_nothing() {
        let negative = Estimate::propagated(&[(1.0, -1.0, [-2.0, 0.5]), (2.0, 1.0, [0.5, 2.0])], power);
        assert_eq!(negative.within(f64::MIN, f64::MAX), None);
        assert_eq!(negative.to_string(), "not measurable");
        assert!(shape(&[1.0, 2.0, 3.0], &[4.0; 3]).is_nan());
    }
}
