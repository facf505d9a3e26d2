//! Tail statistics. Every interval is a 95% one, and exact but for those of a mean and of the jackknife.

use libm::{exp, lgamma, log, log1p};
use serde::Serialize;

/// What each end of an interval may miss by.
const SIDE: f64 = 0.025;

/// `P(Binomial(trials, chance) <= count)`, summed outwards from the largest term of the smaller tail.
fn binomial_cdf(count: u64, trials: u64, chance: f64) -> f64 {
    if count >= trials || chance <= 0.0 {
        return 1.0;
    } else if chance >= 1.0 {
        return 0.0;
    }
    let total = trials as f64;
    let tail = |mut successes: f64, log_hit: f64, log_miss: f64| {
        let choices = lgamma(total + 1.0) - lgamma(successes + 1.0) - lgamma(total - successes + 1.0);
        let (mut term, mut sum) = (exp(choices + successes * log_hit + (total - successes) * log_miss), 0.0);
        let odds = exp(log_miss - log_hit);
        while term > 1e-17 * sum {
            sum += term;
            term *= successes / (total - successes + 1.0) * odds;
            successes -= 1.0;
        }
        sum
    };
    if count as f64 <= total * chance {
        tail(count as f64, log(chance), log1p(-chance))
    } else {
        1.0 - tail(total - count as f64 - 1.0, log1p(-chance), log(chance))
    }
}

/// How often something happened, with its Clopper-Pearson interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// The share of the trials.
    pub value: f64,
    /// The interval.
    pub interval: [f64; 2],
}

impl Rate {
    /// The rate of `count` events in `trials`.
    pub fn new(count: u64, trials: u64) -> Self {
        let chance_at = |count, level| {
            let (mut low, mut high) = (0.0, 1.0);
            for _ in 0..70 {
                let middle = (low + high) / 2.0;
                if binomial_cdf(count, trials, middle) > level { low = middle } else { high = middle }
            }
            high
        };
        let low = count.checked_sub(1).map_or(0.0, |fewer| chance_at(fewer, 1.0 - SIDE));
        Self { value: count as f64 / trials as f64, interval: [low, chance_at(count, SIDE)] }
    }
}

/// A quantile that the trials resolve, or a deep tail's estimate of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantile {
    /// The least sample with at least this share of the samples at or below it.
    pub value: f64,
    /// Two order statistics around the true quantile, whatever the distribution. A deep tail's is approximate.
    pub interval: [f64; 2],
}

/// What the output says of one metric.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Description {
    /// The mean.
    pub mean: f64,
    /// The mean's interval, by the normal approximation; `None` for one trial.
    pub mean_interval: Option<[f64; 2]>,
    /// The median.
    pub median: f64,
    /// The quantile at `1 - delta`; `None` if the trials are too few to bound it from both sides.
    pub quantile: Option<f64>,
    /// The quantile's interval.
    pub quantile_interval: Option<[f64; 2]>,
    /// Whether there is a quantile.
    pub resolved: bool,
    /// The largest sample.
    pub max: f64,
    /// The number of trials behind these figures.
    pub trials: u64,
}

/// The samples of one metric, of which there is at least one.
#[derive(Clone, Debug)]
pub struct Distribution(Vec<f64>);

impl Distribution {
    /// Sorts the samples.
    pub fn new(mut samples: Vec<f64>) -> Self {
        samples.sort_unstable_by(f64::total_cmp);
        Self(samples)
    }

    /// The samples, in rising order.
    pub fn sorted(&self) -> &[f64] {
        &self.0
    }

    /// The median.
    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }

    /// The value that a share `delta` of trials exceeds, unless the trials are too few to tell.
    pub fn quantile(&self, delta: f64) -> Option<Quantile> {
        let trials = self.0.len() as u64;
        // The least count of samples above the true quantile whose cumulative probability passes `level`.
        let count_at = |level| {
            let (mut low, mut high) = (0, trials);
            while low < high {
                let middle = low.midpoint(high);
                if binomial_cdf(middle, trials, delta) > level { high = middle } else { low = middle + 1 }
            }
            low as usize
        };
        let from_top = |skipped: usize| self.0.iter().rev().nth(skipped).copied();
        let interval = [from_top(count_at(1.0 - SIDE))?, from_top(count_at(SIDE).checked_sub(1)?)?];
        Some(Quantile { value: from_top((delta * trials as f64 * (1.0 + 1e-12)) as usize)?, interval })
    }

    /// How often a sample is above `level`.
    pub fn rate_above(&self, level: f64) -> Rate {
        Rate::new(
            (self.0.len() - self.0.partition_point(|&sample| sample <= level)) as u64,
            self.0.len() as u64,
        )
    }

    /// The figures for the output.
    pub fn describe(&self, delta: f64) -> Description {
        let count = self.0.len() as f64;
        let mean = self.0.iter().sum::<f64>() / count;
        let scatter: f64 = self.0.iter().map(|sample| (sample - mean) * (sample - mean)).sum();
        let margin = 1.96 * (scatter / (count * (count - 1.0))).sqrt();
        let quantile = self.quantile(delta);
        Description {
            mean,
            mean_interval: (count > 1.0).then_some([mean - margin, mean + margin]),
            median: self.median(),
            quantile: quantile.map(|quantile| quantile.value),
            quantile_interval: quantile.map(|quantile| quantile.interval),
            resolved: quantile.is_some(),
            max: self.0[self.0.len() - 1],
            trials: self.0.len() as u64,
        }
    }
}

/// The fewest trials that resolve the quantile at `1 - delta`.
pub fn trials_to_resolve(delta: f64) -> f64 {
    (log(SIDE) / log1p(-delta.min(1.0 - delta))).ceil()
}

/// The 97.5% quantile of Student's law: a table for few degrees of freedom, and its expansion in their inverse.
fn student_quantile(freedom: usize) -> f64 {
    let inverse = 1.0 / freedom as f64;
    let expanded = 1.959_964
        + inverse * (2.372_271 + inverse * (2.822_499 + inverse * (2.555_85 + inverse * 1.589_534)));
    [f64::INFINITY, 12.706_205, 4.302_653, 3.182_446].get(freedom).copied().unwrap_or(expanded)
}

/// A statistic of independent replicates, with an approximate interval from how it changes as each is left out.
/// For a mean this is Student's interval.
pub fn jackknife<T>(replicates: &[T], statistic: impl Fn(&[&T]) -> f64) -> (f64, [f64; 2]) {
    /// More replicates are left out in groups, so that the time stays linear in their number.
    const MAX_GROUPS: usize = 64;
    let groups = replicates.len().min(MAX_GROUPS);
    let without = |group: usize| {
        let kept = replicates.iter().enumerate().filter(|(index, _)| index % groups != group);
        statistic(&kept.map(|(_, replicate)| replicate).collect::<Vec<_>>())
    };
    let value = without(groups);
    let others: Vec<f64> = (0..groups).map(without).collect();
    let mean = others.iter().sum::<f64>() / groups as f64;
    let scatter: f64 = others.iter().map(|other| (other - mean) * (other - mean)).sum();
    let margin = student_quantile(groups.saturating_sub(1)) * (scatter * (1.0 - 1.0 / groups as f64)).sqrt();
    (value, [value - margin, value + margin])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_agree_with_scipy() {
        for (count, trials, expected) in [
            (0, 100, [0.0000000000e+00, 3.6216692645e-02]),
            (5, 100, [1.6431879182e-02, 1.1283491111e-01]),
            (100, 100, [9.6378330735e-01, 1.0000000000e+00]),
            (500, 10000, [4.5809942199e-02, 5.4454527028e-02]),
            (1000000, 2000000, [4.9930679851e-01, 5.0069320149e-01]),
            (3, 100000000, [6.1867212717e-09, 8.7672728229e-08]),
        ] {
            for (found, expected) in Rate::new(count, trials).interval.into_iter().zip::<[f64; 2]>(expected) {
                assert!(
                    (found - expected).abs() <= 1e-6 * expected,
                    "{count} of {trials}: {found}, {expected}"
                );
            }
        }
    }

    #[test]
    fn the_jackknife_of_a_mean_is_students_interval() {
        let mean = |kept: &[&f64]| kept.iter().copied().sum::<f64>() / kept.len() as f64;
        let (value, [low, high]) = jackknife(&[1.0, 2.0, 3.0, 4.0, 5.0, 9.0], mean);
        // The standard error is sqrt(8 / 6), and the quantile 2.570582.
        assert!(
            value == 4.0 && (high - 6.968_252).abs() < 1e-3 && (low + high - 8.0).abs() < 1e-12,
            "{high}"
        );
    }

    #[test]
    fn a_quantile_is_given_only_when_the_trials_resolve_it() {
        let ranks = |count: u32| Distribution::new((1..=count).map(f64::from).collect());
        assert_eq!(trials_to_resolve(0.05), 72.0);
        assert_eq!(ranks(71).quantile(0.05), None);
        assert_eq!(ranks(72).quantile(0.05).unwrap().interval[1], 72.0);
        assert_eq!(ranks(1000).quantile(0.05), Some(Quantile { value: 950.0, interval: [936.0, 964.0] }));
    }
}
