//! The second-order model of the past losses that `ons` and `leader` minimise.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::Quadratic;
use super::universe::Universe;
use crate::Error;
use crate::linalg::{Work, listening};
use crate::numerics::vector::{add_scaled, check_length};

/// Past this many assets only the Hessian's diagonal is kept. The model is of gains on the mix, from which the
/// market's common move is gone, so the rest of it is small.
const MAX_FULL_ASSETS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Model {
    Full(Quadratic),
    Diagonal { slope: Vec<f64>, curvature: Vec<f64> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Newton {
    pull: f64,
    /// The model's assets: those that were ever listed, so that it does not matter when their columns came.
    members: Vec<usize>,
    model: Model,
}

impl Newton {
    pub(super) fn new(pull: f64, universe: &Universe) -> Self {
        let mut newton = Self { pull, members: Vec::new(), model: Model::Full(Quadratic::zero(0)) };
        newton.admit(universe);
        newton
    }

    pub(super) fn validate(&self, universe: &Universe) -> Result<(), Error> {
        let fits = self.members.is_sorted_by(|a, b| a < b)
            && self.members.last() < Some(&universe.assets)
            && universe.members.iter().all(|asset| self.members.binary_search(asset).is_ok());
        match &self.model {
            _ if !fits => Err(Error::invalid("the model's assets", "must include the listed ones")),
            Model::Full(model) => model.validate(self.members.len()),
            Model::Diagonal { slope, curvature } => [slope, curvature]
                .iter()
                .try_for_each(|sums| check_length("the model", sums.len(), self.members.len())),
        }
    }

    /// Makes room for the listed assets that are new to it.
    pub(super) fn admit(&mut self, universe: &Universe) {
        let mut members = [&self.members[..], &universe.members].concat();
        members.sort_unstable();
        members.dedup();
        let sources: Vec<_> = members.iter().map(|asset| self.members.binary_search(asset).ok()).collect();
        let moved = |sums: &[f64], blank: f64| {
            sources.iter().map(|source| source.map_or(blank, |source| sums[source])).collect()
        };
        let diagonal = |slope: &[f64], curvature: &[f64]| Model::Diagonal {
            slope: moved(slope, 0.0),
            curvature: moved(curvature, 1.0),
        };
        self.model = match &self.model {
            Model::Full(model) if members.len() <= MAX_FULL_ASSETS => {
                Model::Full(model.rearranged(&sources, 1.0))
            }
            Model::Full(model) => diagonal(&model.slope, &model.hessian.diagonal().collect::<Vec<_>>()),
            Model::Diagonal { slope, curvature } => diagonal(slope, curvature),
        };
        self.members = members;
    }

    fn gather(&self, values: &[f64]) -> Vec<f64> {
        self.members.iter().map(|&asset| values[asset]).collect()
    }

    /// Adds a period, from each asset's gain on the mix.
    pub(super) fn record(&mut self, excess: &[f64]) {
        let excess = self.gather(excess);
        match &mut self.model {
            Model::Full(model) => model.add(&excess, -self.pull, 1.0),
            Model::Diagonal { slope, curvature } => {
                add_scaled(slope, -self.pull, &excess);
                zip(curvature, excess).for_each(|(sum, gain)| *sum += gain * gain);
            }
        }
    }

    /// Moves a `mix` of the listed assets to the model's minimiser.
    pub(super) fn minimise(&self, universe: &Universe, mix: &mut [f64]) {
        let (caps, mut point) = (self.gather(&universe.filled(universe.set.cap())), self.gather(mix));
        match &self.model {
            // No signal cuts this solve short, since that would change the decision.
            Model::Full(model) => {
                listening(|| true, || model.minimise(&caps, &mut point, &mut Work::new(Work::BASE / 20.0)))
            }
            Model::Diagonal { slope, curvature } => minimise_diagonal(slope, curvature, &caps, &mut point),
        }
        zip(&self.members, point).for_each(|(&asset, weight)| mix[asset] = weight);
    }
}

/// The minimiser of a diagonal model, at which every free coordinate has the same derivative. Their sum is piecewise
/// linear in that level, so Newton's method within a bracket finds it in a few steps.
fn minimise_diagonal(slope: &[f64], curvature: &[f64], caps: &[f64], point: &mut [f64]) {
    let terms = || zip(zip(slope, curvature), caps);
    let mut low = slope.iter().copied().fold(f64::MAX, f64::min);
    let mut high = terms().map(|((slope, curvature), cap)| slope + curvature * cap).fold(f64::MIN, f64::max);
    let mut level: f64 = zip(terms(), &*point)
        .map(|(((slope, curvature), _), weight)| weight * (slope + curvature * weight))
        .sum();
    for _ in 0..100 {
        let (mut total, mut rate) = (0.0, 0.0);
        for (((slope, curvature), &cap), weight) in zip(terms(), &mut *point) {
            let inverse = 1.0 / curvature;
            *weight = ((level - slope) * inverse).min(cap).max(0.0);
            total += *weight;
            rate += if 0.0 < *weight && *weight < cap { inverse } else { 0.0 };
        }
        if (total - 1.0).abs() < 1e-13 {
            return;
        }
        *(if total < 1.0 { &mut low } else { &mut high }) = level;
        let next = level + (1.0 - total) / rate;
        level = if low < next && next < high { next } else { low.midpoint(high) };
    }
    let total = point.iter().sum::<f64>().max(1.0);
    point.iter_mut().for_each(|weight| *weight /= total);
}
