//! Polynomial weights with a learning rate for each expert: ML-Poly, of Gaillard, Stoltz and van Erven.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::Fading;

/// It works on the loss's tangents, so it competes with every convex mix. An absent expert has no regret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Polynomial {
    /// For each expert, the sum of the mix's regrets against it, and of their squares.
    experts: Vec<[f64; 2]>,
    /// The squared regret of a round against a perfect expert. It keeps a newcomer's rate from being infinite.
    typical_square: Fading,
}

impl Polynomial {
    pub(crate) fn new() -> Self {
        Self { experts: Vec::new(), typical_square: Fading::default() }
    }

    /// Writes a weight for each forecast, of which one at least must be present. Returns their mix.
    pub(crate) fn mix(&self, forecasts: &[Option<f64>], weights: &mut [f64]) -> f64 {
        weights.fill(0.0);
        for ((weight, forecast), [regret, squares]) in zip(zip(&mut *weights, forecasts), &self.experts) {
            if forecast.is_some() && *regret > 0.0 {
                *weight = regret / (squares + self.typical_square.mean());
            }
        }
        if !weights.iter().sum::<f64>().is_normal() {
            // Any mix will do now. The regret against a leader that has all the weight fades to 0, so follow that one.
            let regret = |expert: usize| {
                forecasts[expert].map(|_| self.experts.get(expert).map_or(0.0, |sums| sums[0]))
            };
            let greatest = (0..forecasts.len()).filter_map(regret).reduce(f64::max);
            zip(0..forecasts.len(), &mut *weights)
                .for_each(|(expert, weight)| *weight = f64::from(regret(expert) == greatest));
        }
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        super::weighted(forecasts, weights)
    }

    /// Learns from a `mix` of these forecasts, at which the loss had this `slope`. The past first loses the share
    /// `forgetting` of its weight.
    pub(crate) fn learn(
        &mut self,
        forecasts: &[Option<f64>],
        mix: f64,
        target: f64,
        slope: f64,
        forgetting: f64,
    ) {
        if self.experts.len() < forecasts.len() {
            self.experts.resize(forecasts.len(), [0.0; 2]);
        }
        for sum in self.experts.as_flattened_mut() {
            // Subnormal numbers are slow, and those of an expert that has left would get there.
            *sum = if sum.is_normal() { *sum * (1.0 - forgetting) } else { 0.0 };
        }
        for ([regrets, squares], forecast) in zip(&mut self.experts, forecasts) {
            let regret = forecast.map_or(0.0, |forecast| slope * (mix - forecast));
            *regrets += regret;
            *squares += regret * regret;
        }
        let perfect = slope * (mix - target);
        self.typical_square.add(perfect * perfect, forgetting);
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.typical_square.is_size() && self.experts.iter().all(|[_, squares]| *squares >= 0.0)
    }
}
