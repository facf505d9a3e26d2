use libm::log;

use super::full_information::PAPER_STEP;
use super::{BEST_FIXED, Problem, harmonic, square};
use crate::Status::Assumed;
use crate::{Error, Guarantee, check};

const MINIMISER: &str = "the minimiser of the expected loss";

/// B3: Corollaries 1 and 3 repaired, for independent, identically distributed losses and the paper's step.
///
/// Each holds at the problem's confidence on its own; to hold together, their deltas add.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct IndependentBounds {
    /// (i) The sum of the decisions' excess risks.
    pub pseudo_regret: Guarantee,
    /// (ii) The excess risk of the mean decision.
    pub excess_risk: Guarantee,
    /// (iii) The regret against the minimiser of the expected loss.
    pub stochastic_regret: Guarantee,
    /// (iv) The regret against the best fixed decision in hindsight.
    pub regret: Guarantee,
}

impl Problem {
    /// The proof's `S`, `P`, `U` and bound (iv), with `delta` for each of its events.
    fn chain(&self, loss_noise: f64, delta: f64) -> [f64; 4] {
        let level = -log(delta) / self.strong_convexity;
        let of_losses = square(loss_noise) * level;
        let of_gradients = square(self.noise) * level;
        let descent = self.energy(delta) / (2.0 * self.strong_convexity);
        let solve = |constant: f64, slope: f64| square((constant + slope).sqrt() + slope.sqrt());
        let pseudo = solve(descent, of_losses + of_gradients);
        let stochastic = descent + 2.0 * (pseudo * of_gradients).sqrt();
        [descent, pseudo, stochastic, solve(stochastic + of_losses, of_gradients) - of_losses]
    }

    /// B3. `loss_noise` is the `sigma_V` of the paper's Assumption 7; the gradient bound always serves.
    pub fn independent(&self, loss_noise: f64) -> Result<IndependentBounds, Error> {
        check::non_negative("loss_noise", loss_noise)?;
        let bound = |name, comparator, (link, events): (usize, f64), rounds: f64| {
            let chain = self.chain(loss_noise, self.delta / events).map(|value| value / rounds);
            let mut bound = Guarantee::new(name, chain[link], self.delta, comparator);
            for (term, value) in
                ["descent", "pseudo_regret", "stochastic_regret"].into_iter().zip(chain).take(link)
            {
                bound = bound.with_term(term, value);
            }
            self.assumed(bound, PAPER_STEP)
                .assuming(Assumed, format!("the losses are independent and identically distributed, with sigma_V at most {loss_noise}"))
                .assuming(Assumed, format!("the horizon {} is named in advance", self.horizon))
                .capped_at(self.trivial() / rounds)
        };
        Ok(IndependentBounds {
            pseudo_regret: bound("B3 (i)", MINIMISER, (1, 2.0), 1.0),
            excess_risk: bound("B3 (ii)", MINIMISER, (1, 2.0), self.horizon),
            stochastic_regret: bound("B3 (iii)", MINIMISER, (2, 3.0), 1.0),
            regret: bound("B3 (iv)", BEST_FIXED, (3, 5.0), 1.0),
        })
    }

    /// The paper's Corollary 1 as printed. **No guarantee.**
    pub fn corollary_1_as_printed(&self, loss_noise: f64) -> Result<Guarantee, Error> {
        let third = self.delta / 3.0;
        let error = 2.0 * (square(self.gradient_bound) + self.dimension * square(self.noise))
            / square(self.strong_convexity);
        let deviation = check::non_negative("loss_noise", loss_noise)?
            * harmonic(self.horizon)
            * (-2.0 * error / third * log(third)).sqrt();
        Ok(Guarantee::new(
            "Corollary 1 as printed",
            self.truncated_descent(third) + deviation,
            self.delta,
            BEST_FIXED,
        )
        .demote(
            "unproved: it takes the regret in hindsight to be below the stochastic regret, and it is above",
        ))
    }

    /// The paper's Corollary 3 as printed: Theorem 1 divided by the horizon. **No guarantee.**
    pub fn corollary_3_as_printed(&self) -> Guarantee {
        let total = self.theorem_1().demote("").reference.unwrap_or(f64::NAN);
        Guarantee::new("Corollary 3 as printed", total / self.horizon, self.delta, MINIMISER)
            .demote("false: it leaves out the noise of sampling the losses")
    }
}
