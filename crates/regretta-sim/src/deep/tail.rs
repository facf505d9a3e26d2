//! From populations to quantiles.

use std::fmt;

use libm::{exp10, log10};

use crate::statistics::{Quantile, jackknife};

/// The quantiles that a population keeps for each factor of ten.
const PER_DECADE: usize = 10;
/// If the estimate rests on fewer populations than this, in effect, their spread says too little of its error.
const LEAST_EFFECTIVE: f64 = 1.5;

/// Why there is no estimate at some depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// Many trials have the very same value.
    Atom,
    /// The chains hardly moved.
    Stuck,
    /// One population carries nearly all of the estimate.
    Disagreement,
    /// It is deeper than the populations were asked to go.
    TooDeep,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Atom => "the chains do not mix, because many trials have the very same value (an atom)",
            Self::Stuck => "the chains do not mix, because hardly any move changes the value",
            Self::Disagreement => {
                "the chains do not mix well enough for the populations to agree; use more chains"
            }
            Self::TooDeep => "the populations did not go so deep",
        })
    }
}

/// What one population found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Population {
    /// Entry `j` is the value that is exceeded with probability `10^(-j / PER_DECADE)`.
    pub(super) quantiles: Vec<f64>,
    /// What stopped it early.
    pub(super) obstacle: Option<Obstacle>,
}

impl Population {
    /// Adds a level's scores, in falling order. They give two factors of ten, and the next level replaces the second.
    pub(super) fn add_level(&mut self, level: usize, scores: &[f64]) {
        self.quantiles.truncate(level * PER_DECADE);
        self.quantiles.extend((0..=2 * PER_DECADE).map(|index| {
            let share = exp10(-(index as f64) / PER_DECADE as f64);
            let above = (share * scores.len() as f64).min((scores.len() - 1) as f64);
            let lower = scores[above.ceil() as usize];
            lower + (above.ceil() - above) * (scores[above as usize] - lower)
        }));
    }

    /// Whether its quantiles go a factor of ten beyond `delta`, which pooling needs.
    fn reaches(&self, delta: f64) -> bool {
        (1.0 - log10(delta)) * PER_DECADE as f64 <= self.quantiles.len() as f64 - 1.0 + 1e-6
    }

    /// Its estimate of the probability of exceeding `value`.
    fn exceedance(&self, value: f64) -> f64 {
        let next = self.quantiles.partition_point(|&quantile| quantile <= value);
        match (next.checked_sub(1), self.quantiles.get(next)) {
            (None, _) => 1.0,
            (_, None) => 0.0,
            (Some(last), Some(above)) => {
                let between = (value - self.quantiles[last]) / (above - self.quantiles[last]);
                exp10(-(last as f64 + between) / PER_DECADE as f64)
            }
        }
    }

    /// The population as numbers, to send between processes of one release.
    pub fn to_numbers(&self) -> Vec<f64> {
        let code = OBSTACLES.iter().position(|&obstacle| obstacle == self.obstacle).unwrap_or(0);
        [&[code as f64], self.quantiles.as_slice()].concat()
    }

    /// Reads what [`to_numbers`](Self::to_numbers) gave.
    pub fn from_numbers(numbers: &[f64]) -> Option<Self> {
        let (&code, quantiles) = numbers.split_first()?;
        Some(Self { quantiles: quantiles.to_vec(), obstacle: *OBSTACLES.get(code as usize)? })
    }
}

const OBSTACLES: [Option<Obstacle>; 3] = [None, Some(Obstacle::Atom), Some(Obstacle::Stuck)];

/// The tail of one metric, from independent populations.
#[derive(Clone, Debug, PartialEq)]
pub struct Tail(Vec<Population>);

impl Tail {
    /// Pools at least two populations.
    pub fn new(populations: Vec<Population>) -> Self {
        Self(populations)
    }

    /// The populations.
    pub fn populations(&self) -> &[Population] {
        &self.0
    }

    /// The value at which the populations' mean probability of exceeding it is `delta`. The mean of their own
    /// quantiles would be too low, as each probability is nearly unbiased and its logarithm is not.
    pub fn pooled(populations: &[&Population], delta: f64) -> Result<f64, Obstacle> {
        if let Some(short) = populations.iter().find(|population| !population.reaches(delta)) {
            return Err(short.obstacle.unwrap_or(Obstacle::TooDeep));
        }
        let values = || populations.iter().flat_map(|population| population.quantiles.iter().copied());
        let exceeds = |value| {
            let sum: f64 = populations.iter().map(|population| population.exceedance(value)).sum();
            sum > delta * populations.len() as f64
        };
        let mut low = values().fold(f64::MAX, f64::min);
        let mut high = values().fold(f64::MIN, f64::max);
        if !exceeds(low) {
            return Ok(low);
        }
        for _ in 0..f64::MANTISSA_DIGITS {
            let middle = low.midpoint(high);
            if exceeds(middle) { low = middle } else { high = middle }
        }
        Ok(high)
    }

    /// The value that is exceeded with probability `delta`, with an approximate 95% interval.
    pub fn quantile(&self, delta: f64) -> Result<Quantile, Obstacle> {
        let value = Self::pooled(&self.0.iter().collect::<Vec<_>>(), delta)?;
        let shares = || self.0.iter().map(|population| population.exceedance(value) / delta);
        let sum: f64 = shares().sum();
        if sum * sum < LEAST_EFFECTIVE * shares().map(|share| share * share).sum::<f64>() {
            return Err(Obstacle::Disagreement);
        }
        let (value, interval) = jackknife(&self.0, |kept| Self::pooled(kept, delta).unwrap_or(f64::NAN));
        Ok(Quantile { value, interval })
    }
}
