use libm::exp;
use serde::{Deserialize, Serialize};

use super::{Account, excess_relatives};
use crate::learners::{Ogd, Step};
use crate::numerics::{SimplexQp, vector};
use crate::sets::{CappedSimplex, Set};
use crate::{Error, Learner, check};

/// How an [`Allocator`](super::Allocator) mixes the assets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Strategy {
    /// Splits wealth between `Leader` and `Ons`, and lets each half ride after its own costs. It ends with at
    /// least about half the wealth of the better one.
    #[default]
    Blend,
    /// Rebalances to equal weights.
    Uniform,
    /// Buys equal weights, and then trades only to keep the cap.
    BuyAndHold,
    /// Exponentiated gradient (Helmbold, Schapire, Singer and Warmuth, 1998).
    Eg {
        /// The learning rate; 0.05 is usual.
        step: f64,
    },
    /// Online Newton step (Agarwal, Hazan, Kale and Schapire, 2006) with the usual delta = 1/8, beta = 1 and
    /// no mixing. At that delta it leans **against** past winners, so it trails a lasting trend.
    Ons,
    /// Follows the best mix for the second-order models of the past losses, so it leans towards past winners.
    Leader,
    /// The paper's gradient descent, with the step `1 / ((risk + turnover) t)`, on the log-loss plus
    /// `risk |x|^2 / 2 + turnover |x - holdings|^2 / 2`.
    Ogd {
        /// The penalty on concentration.
        risk: f64,
        /// The penalty on trading.
        turnover: f64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Rule {
    Uniform,
    BuyAndHold,
    Eg { step: f64, scores: Vec<f64> },
    Newton { pull: f64, model: SimplexQp },
    Ogd { risk: f64, turnover: f64, holdings: Vec<f64>, descent: Box<Ogd<CappedSimplex>> },
    Blend(Vec<(Mixer, Account)>),
}

/// A strategy with its state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mixer {
    rule: Rule,
    mix: Vec<f64>,
}

impl Mixer {
    pub(super) fn new(strategy: Strategy, set: &CappedSimplex, books: &Account) -> Result<Self, Error> {
        let assets = set.dimension();
        let mix = vec![1.0 / assets as f64; assets];
        let newton = |pull| Rule::Newton { pull, model: SimplexQp::new(assets, 1.0) };
        let rule = match strategy {
            Strategy::Uniform => Rule::Uniform,
            Strategy::BuyAndHold => Rule::BuyAndHold,
            Strategy::Eg { step } => {
                Rule::Eg { step: check::positive("step", step)?, scores: vec![0.0; assets] }
            }
            // On the simplex, projecting delta A^-1 b in the norm of A leaves delta (1 + 1/beta) - 1 as the pull.
            Strategy::Ons => newton(0.125 * 2.0 - 1.0),
            Strategy::Leader => newton(1.0),
            Strategy::Ogd { risk, turnover } => {
                let penalty = check::non_negative("risk penalty", risk)?
                    + check::non_negative("turnover penalty", turnover)?;
                let step = Step::Paper {
                    strong_convexity: check::positive("the sum of the two penalties", penalty)?,
                };
                Rule::Ogd {
                    risk,
                    turnover,
                    holdings: mix.clone(),
                    descent: Box::new(Ogd::new(set.clone(), step)?),
                }
            }
            Strategy::Blend => {
                let part = |strategy| Ok::<_, Error>((Self::new(strategy, set, books)?, books.clone()));
                Rule::Blend(vec![part(Strategy::Leader)?, part(Strategy::Ons)?])
            }
        };
        Ok(Self { rule, mix })
    }

    pub(super) fn validate(&self, set: &CappedSimplex) -> Result<(), Error> {
        let assets = set.dimension();
        check::vector("the mix", &self.mix, assets)?;
        match &self.rule {
            Rule::Uniform | Rule::BuyAndHold => Ok(()),
            Rule::Eg { scores, .. } => vector::check_length("the scores", scores.len(), assets),
            Rule::Newton { model, .. } => model.validate(assets),
            Rule::Ogd { holdings, descent, .. } => {
                vector::check_length("the holdings", holdings.len(), assets)?;
                vector::check_length("the descent's set", descent.set().dimension(), assets)?;
                vector::check_length("the descent's point", descent.decide().len(), assets)
            }
            Rule::Blend(parts) => {
                vector::check_length("the blend", parts.len(), 2)?;
                parts.iter().try_for_each(|(part, books)| part.validate(set).and(books.validate(assets)))
            }
        }
    }

    pub(super) fn mix(&self) -> &[f64] {
        &self.mix
    }

    pub(super) fn observe(&mut self, set: &CappedSimplex, relatives: &[f64]) -> Result<(), Error> {
        let excess = excess_relatives(&self.mix, relatives);
        let drifted =
            |mix: &[f64]| mix.iter().zip(&excess).map(|(weight, gain)| weight * (1.0 + gain)).collect();
        match &mut self.rule {
            Rule::Uniform => {}
            Rule::BuyAndHold => {
                self.mix = drifted(&self.mix);
                set.project(&mut self.mix);
            }
            Rule::Eg { step, scores } => {
                vector::add_scaled(scores, *step, &excess);
                capped_softmax(scores, set.cap(), &mut self.mix);
            }
            Rule::Newton { pull, model } => {
                model.add(&excess, -*pull, 1.0);
                model.minimise(&vec![set.cap(); excess.len()], &mut self.mix);
            }
            Rule::Ogd { risk, turnover, holdings, descent } => {
                let slope = |asset: usize| {
                    *risk * self.mix[asset] + *turnover * (self.mix[asset] - holdings[asset]) - excess[asset]
                };
                descent.advance(&(0..excess.len()).map(slope).collect::<Vec<_>>());
                *holdings = drifted(&self.mix);
                self.mix.copy_from_slice(descent.decide());
            }
            Rule::Blend(parts) => {
                for (part, books) in parts.iter_mut() {
                    books.trade(&part.mix, relatives)?;
                    part.observe(set, relatives)?;
                }
                let log_wealths: Vec<f64> = parts.iter().map(|(_, books)| books.log_wealth()).collect();
                let mut shares = log_wealths.clone();
                capped_softmax(&log_wealths, 1.0, &mut shares);
                self.mix.fill(0.0);
                for ((part, _), share) in parts.iter().zip(shares) {
                    vector::add_scaled(&mut self.mix, share, &part.mix);
                }
            }
        }
        Ok(())
    }
}

/// The point of the capped simplex nearest, in relative entropy, to weights proportional to `exp(scores)`.
fn capped_softmax(scores: &[f64], cap: f64, weights: &mut [f64]) {
    let (mut free, mut left): (Vec<usize>, f64) = ((0..scores.len()).collect(), 1.0);
    loop {
        let top = free.iter().map(|&index| scores[index]).fold(f64::MIN, f64::max);
        free.iter().for_each(|&index| weights[index] = exp(scores[index] - top));
        let factor = left / free.iter().map(|&index| weights[index]).sum::<f64>();
        free.iter().for_each(|&index| weights[index] = (weights[index] * factor).min(cap));
        let before = free.len();
        free.retain(|&index| weights[index] < cap);
        if free.len() == before {
            return;
        }
        left = (left - cap * (before - free.len()) as f64).max(0.0);
    }
}
