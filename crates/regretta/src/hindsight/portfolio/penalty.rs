//! The limit on CVaR as a smooth penalty, for the method of multipliers.

use crate::numerics::logistic::{sigmoid, softplus};
use crate::numerics::vector::{add_scaled, dot};
use crate::portfolio::{Quadratic, TAIL};

/// The width over which a period enters the tail, as a share of the limit: at first and at the end.
const FIRST_SOFTNESS: f64 = 0.1;
const LAST_SOFTNESS: f64 = 2e-5;
/// Each stage divides the width by this, which leaves Newton's method a few steps from the next solution.
const SHARPENING: f64 = 3.0;
/// A multiplier that moves by more than this share in a stage needs a stiffer penalty to settle in time.
const SETTLED: f64 = 0.02;
/// This many widths away, a period is in the tail or out of it to the last bit.
const FAR: f64 = 40.0;

/// The mean of the worst 5% of the losses.
pub(super) fn cvar(mut losses: Vec<f64>) -> f64 {
    losses.sort_unstable_by(|a, b| b.total_cmp(a));
    let tail = TAIL * losses.len() as f64;
    (0..).zip(losses).map(|(rank, loss)| (tail - f64::from(rank)).clamp(0.0, 1.0) * loss / tail).sum()
}

/// An augmented Lagrangian of `CVaR / limit <= 1`.
pub(super) struct Penalty {
    pub(super) limit: f64,
    softness: f64,
    multiplier: f64,
    stiffness: f64,
}

/// The penalty's value and derivatives at one mix.
pub(super) struct PenaltyModel {
    pub(super) value: f64,
    /// The penalty's first and second derivatives in the CVaR.
    pub(super) price: f64,
    stiffness: f64,
    /// Each period's share of the tail. Any mix's mean loss under these shares is at most its CVaR.
    pub(super) shares: Vec<f64>,
    /// How fast each share grows with its period's loss.
    curvatures: Vec<f64>,
}

impl Penalty {
    pub(super) fn new(limit: f64, periods: usize) -> Self {
        // Well above both the slope and the curvature of the log-wealth in the mix's scale, at that CVaR.
        let stiffness = periods as f64 * limit * (0.05 + 10.0 * limit);
        Self { limit, softness: FIRST_SOFTNESS, multiplier: 0.0, stiffness }
    }

    /// Starts the next stage from the `penalty_model` at which this one ended. Returns whether there is one.
    pub(super) fn tighten(&mut self, penalty_model: &PenaltyModel) -> bool {
        let multiplier = penalty_model.price * self.limit;
        if (multiplier - self.multiplier).abs() > SETTLED * multiplier {
            self.stiffness *= SHARPENING;
        }
        self.multiplier = multiplier;
        self.softness /= SHARPENING;
        self.softness >= LAST_SOFTNESS
    }

    /// The loss at which periods enter the tail, so that their soft count is just above `tail`.
    fn threshold(losses: &[f64], tail: f64, width: f64) -> f64 {
        let rank = (tail.ceil() as usize).min(losses.len() - 1);
        let mut low = *losses.to_vec().select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1 - FAR * width;
        let near: Vec<f64> = losses.iter().copied().filter(|&loss| loss >= low - FAR * width).collect();
        let mut high = near.iter().copied().fold(low, f64::max) + FAR * width;
        for _ in 0..f64::MANTISSA_DIGITS {
            let middle = (low + high) / 2.0;
            let count: f64 = near.iter().map(|loss| sigmoid((loss - middle) / width)).sum();
            *(if count > tail * (1.0 + 1e-8) { &mut low } else { &mut high }) = middle;
        }
        low
    }

    /// The penalty at a mix with these losses, of which there is at least one.
    pub(super) fn at(&self, losses: &[f64]) -> PenaltyModel {
        let periods = losses.len() as f64;
        let tail = (TAIL * periods).max(1.0);
        let width = self.softness * self.limit;
        let threshold = Self::threshold(losses, tail, width);
        let depths = || losses.iter().map(|loss| ((loss - threshold) / width).max(-FAR));
        let soft_cvar = threshold + width * depths().map(softplus).sum::<f64>() / tail;
        let members: Vec<f64> = depths().map(sigmoid).collect();
        let count: f64 = members.iter().sum();
        // The shares bound the CVaR only if the count is at least the tail's.
        let is_enough = count >= TAIL * periods * (1.0 + 1e-9) + 1e-9;
        let force = (self.multiplier + self.stiffness * (soft_cvar / self.limit - 1.0)).max(0.0);
        PenaltyModel {
            value: force * force / (2.0 * self.stiffness),
            price: force / self.limit,
            stiffness: if force > 0.0 { self.stiffness / (self.limit * self.limit) } else { 0.0 },
            shares: members
                .iter()
                .map(|member| if is_enough { member / count } else { 1.0 / periods })
                .collect(),
            curvatures: members.iter().map(|member| member * (1.0 - member) / (width * tail)).collect(),
        }
    }
}

impl PenaltyModel {
    /// Adds the penalty's second-order model about `mix`. `losses` gives each coordinate's loss in a period.
    pub(super) fn add_to(&self, model: &mut Quadratic, mix: &[f64], losses: impl Fn(usize) -> Vec<f64>) {
        /// A period with less than this share of the slope or of the curvature is left out.
        const NEGLIGIBLE: f64 = 1e-14;
        let mean = |weights: &[f64]| {
            let total: f64 = weights.iter().sum();
            let mut mean = vec![0.0; mix.len()];
            for (period, weight) in
                weights.iter().enumerate().filter(|(_, weight)| **weight > NEGLIGIBLE * total)
            {
                add_scaled(&mut mean, weight / total, &losses(period));
            }
            mean
        };
        // On the simplex, this turns a function of the step from `mix` into one of the point.
        let mut add = |mut direction: Vec<f64>, linear, curvature| {
            let level = dot(&direction, mix);
            direction.iter_mut().for_each(|entry| *entry -= level);
            model.add(&direction, linear, curvature);
        };
        add(mean(&self.shares), self.price, self.stiffness);
        let centre = mean(&self.curvatures);
        let least = NEGLIGIBLE * self.curvatures.iter().sum::<f64>();
        for (period, curvature) in
            self.curvatures.iter().enumerate().filter(|(_, curvature)| **curvature > least)
        {
            let mut direction = losses(period);
            add_scaled(&mut direction, -1.0, &centre);
            add(direction, 0.0, self.price * curvature);
        }
    }
}
