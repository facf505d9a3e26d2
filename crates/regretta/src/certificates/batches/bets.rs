//! The weight, or bet, of each sample in certificate C8. Any bet from the past is valid if its stake is below 1,
//! so the constants here decide only how tight the certificate is.

use libm::{log, log1p};
use serde::{Deserialize, Serialize};

/// The most that a bet times the largest gradient times the distance to the minimiser may be. The penalty for a
/// stake grows without limit towards 1.
const MAX_STAKE: f64 = 0.5;
/// The share of the strong convexity that small stakes spend on their penalty. At the largest stake it is 93%.
const CURVATURE_SPENT: f64 = 0.6;
/// The most that the total weight grows in a round, as a share. Faster, and the first steps' regret dominates.
const MAX_GROWTH: f64 = 0.25;

/// The least `psi` with `exp(y - psi y^2) <= 1 + y` for every `y >= -stake`, or a little more.
pub(super) fn psi(stake: f64) -> f64 {
    // Below 1e-3 the quotient cancels. From there on it keeps 12 digits.
    if stake < 1e-3 { 0.5 + stake / 2.0 } else { (1.0 + 1e-11) * (-log1p(-stake) - stake) / (stake * stake) }
}

/// What is known of a batch before its gradients are read.
pub(super) struct NextBatch {
    /// Counted from 1.
    pub(super) round: f64,
    pub(super) size: f64,
    pub(super) earlier_samples: f64,
    pub(super) earlier_weight: f64,
    /// A bound on the distance from the decision to the minimiser.
    pub(super) distance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bets {
    strong_convexity: f64,
    gradient_bound: f64,
    /// `ln(1 / delta)`.
    price_of_confidence: f64,
    /// A mean of the gradients' squared norms that favours the later ones.
    recent_square: f64,
    /// The share by which the total weight may grow in a round.
    growth: f64,
}

impl Bets {
    pub(super) fn new(strong_convexity: f64, gradient_bound: f64, delta: f64) -> Self {
        let recent_square = gradient_bound * gradient_bound;
        Self {
            strong_convexity,
            gradient_bound,
            price_of_confidence: -log(delta),
            recent_square,
            growth: 0.0,
        }
    }

    /// The bet on each sample of the coming batch, and its stake.
    pub(super) fn place(&self, batch: &NextBatch) -> (f64, f64) {
        let range = self.gradient_bound * batch.distance;
        let most = MAX_STAKE / range;
        let square = self.recent_square.max(f64::MIN_POSITIVE);
        let paid_by_curvature = CURVATURE_SPENT * self.strong_convexity / square;
        // Without curvature the penalties add up, and this keeps their sum near the price of confidence.
        let variance = square * (batch.earlier_samples + batch.size) * (1.0 + log(batch.round));
        let falling = 2.0 * (self.price_of_confidence / variance).sqrt() / batch.distance;
        // A large batch at a poor decision would weigh on the certificate for long, so weights rise gradually.
        let rising = (most + batch.earlier_weight * self.growth.max(2.0 / batch.round)) / batch.size;
        let bet = paid_by_curvature.max(falling).min(rising).min(most);
        (bet, bet * range)
    }

    /// Learns the sum of the batch's squared norms.
    pub(super) fn observe(&mut self, batch: &NextBatch, squares: f64) {
        let share = 2.0 * batch.size / (batch.earlier_samples + 2.0 * batch.size + 1.0);
        self.recent_square += share * (squares / batch.size - self.recent_square);
    }

    /// Learns the certificate times the total weight. While that is mostly the price of confidence, and not
    /// regret, weights may rise quickly.
    pub(super) fn review(&mut self, weighted_risk: f64) {
        let share = (self.price_of_confidence / weighted_risk).clamp(0.0, 1.0);
        self.growth = MAX_GROWTH * share * share;
    }
}
