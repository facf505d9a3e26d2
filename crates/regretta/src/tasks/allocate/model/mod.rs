//! What each action is expected to bring in a context. `docs/methods/allocate.md` describes it.

mod catalogue;
mod drift;
mod matrix;
mod prior;
mod regression;
mod terms;

use std::f64::consts::FRAC_PI_8;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::dispatch;
use crate::models::{Feature, wild};
use crate::numerics::logistic::sigmoid;
use catalogue::Catalogue;
use regression::{Belief, OPTIMISM, Regression};
use terms::Scales;
pub(super) use terms::Terms;

/// The outcomes after which a value that has never come is taken not to be a common one.
const PATIENCE: u64 = 64;

/// Amounts are few and skewed, so more optimism than this chases their noise.
const AMOUNT_OPTIMISM: f64 = 0.4;
/// A wide posterior has some weight on a fair chance, even far from its mean. The hope follows a part of that.
const TAIL_WEIGHT: f64 = 0.1;

/// A context with one action, as the models learn from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Row {
    context: Terms,
    /// Its products with the action's features, if actions have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crossed: Option<Terms>,
}

/// From features to terms, once for all the models.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Encoder {
    scales: Scales,
    catalogue: Catalogue,
}

impl Encoder {
    pub(super) fn is_valid(&self, actions: usize) -> bool {
        self.scales.is_valid() && self.catalogue.is_valid(actions)
    }

    pub(super) fn accepts(&self, Row { context, crossed }: &Row) -> bool {
        context.fits(self.scales.kinds()) && crossed.iter().all(|terms| terms.fits(&self.catalogue.kinds))
    }

    pub(super) fn has_catalogue(&self) -> bool {
        !self.catalogue.is_empty()
    }

    /// Gives an action these features from now on.
    pub(super) fn describe(&mut self, action: usize, features: Vec<Feature>) {
        self.catalogue.describe(action, features);
    }

    /// The terms of a context. Its scales learn from it if it is a round's.
    pub(super) fn terms(&mut self, features: &[Feature], actions: usize, is_round: bool) -> Terms {
        self.catalogue.prepare(actions);
        if is_round { self.scales.absorb(features) } else { self.scales.terms(features) }
    }

    /// The row of the latest context's terms with an action.
    pub(super) fn row(&mut self, context: Terms, action: usize) -> Row {
        let crossed =
            (!self.catalogue.is_empty()).then(|| self.catalogue.cross(&context, self.scales.kinds(), action));
        Row { context, crossed }
    }
}

/// One regression on the actions' features, and on top of it one for each action.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stack {
    shared: Regression,
    own: Regression,
    #[serde(skip)]
    beliefs: Vec<Belief>,
}

impl Stack {
    fn believe(
        &mut self,
        Encoder { scales, catalogue }: &Encoder,
        terms: &Terms,
        absent: &[usize],
        actions: usize,
    ) -> &[Belief] {
        self.beliefs.clear();
        self.beliefs.resize(actions, Belief::default());
        if !catalogue.is_empty() {
            self.own.prior.take_residuals();
            catalogue.predict(&self.shared, terms, scales.kinds(), &mut self.beliefs);
        }
        absent.iter().for_each(|&action| self.beliefs[action].mean = f64::NEG_INFINITY);
        self.own.believe(terms, scales.kinds(), &mut self.beliefs);
        absent.iter().for_each(|&action| self.beliefs[action].mean = 0.0);
        &self.beliefs
    }

    fn learn(&mut self, encoder: &Encoder, row: &Row, action: usize, target: f64) -> Belief {
        let shared = |terms| self.shared.learn(terms, &encoder.catalogue.kinds, 0, 0.0, target).mean;
        let offset = row.crossed.as_ref().map_or(0.0, shared);
        self.own.learn(&row.context, encoder.scales.kinds(), action, offset, target)
    }

    fn is_valid(&self, Encoder { scales, catalogue }: &Encoder, actions: usize) -> bool {
        self.shared.is_valid(1, catalogue.kinds.len()) && self.own.is_valid(actions, scales.kinds().len())
    }
}

/// Each action's outcome: the one to hope for, and the one to expect.
#[derive(Clone, Debug, Default)]
pub(super) struct Forecast {
    pub(super) hopes: Vec<f64>,
    pub(super) guesses: Vec<f64>,
}

/// A hurdle model: the chance that an outcome is other than the usual nothing, times its amount if it is. Conversions
/// need only the first part and a smooth outcome only the second. Neither needs a scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Model {
    /// The outcome that is nothing. With `None`, every outcome is an amount.
    nothing: Option<f64>,
    /// The outcomes that were nothing, and the others.
    counts: [u64; 2],
    /// The first amount, from which the others are measured, and the least and the largest.
    first: f64,
    ends: [f64; 2],
    /// A recent mean of the amounts' squares.
    square: f64,
    chance: Stack,
    amount: Stack,
}

impl Model {
    /// `direction` is 1 if outcomes other than nothing are likely to be larger, and else -1.
    pub(super) fn new(nothing: f64, direction: f64) -> Self {
        let amount = Stack { shared: Regression::linear(), own: Regression::linear(), beliefs: Vec::new() };
        let (first, ends) = (direction, [direction; 2]);
        Self {
            nothing: Some(nothing),
            counts: [0; 2],
            first,
            ends,
            square: 1.0,
            chance: Stack::default(),
            amount,
        }
    }

    pub(super) fn is_valid(&self, encoder: &Encoder, actions: usize) -> bool {
        self.ends[0] <= self.ends[1]
            && [&self.chance, &self.amount].iter().all(|stack| stack.is_valid(encoder, actions))
    }

    pub(super) fn outcomes(&self) -> u64 {
        self.counts[0] + self.counts[1]
    }

    fn has_hurdle(&self) -> bool {
        self.nothing.is_some() && (self.counts[0] > 0 || self.counts[1] == 0)
    }

    /// The size of a telling difference between two outcomes: 1 for those of 0 and 1.
    pub(super) fn unit(&self) -> f64 {
        let of_amounts = if self.has_hurdle() { 0.0 } else { 4.0 * self.amount.own.noise.unwrap_or(0.0) };
        let square = if of_amounts > 0.0 { of_amounts } else { self.square };
        square.sqrt().max(1e-100)
    }

    pub(super) fn forecast(
        &mut self,
        encoder: &Encoder,
        terms: &Terms,
        absent: &[usize],
        actions: usize,
        out: &mut Forecast,
    ) {
        let (Forecast { hopes, guesses }, [least, most], has_hurdle) = (out, self.ends, self.has_hurdle());
        for list in [&mut *hopes, &mut *guesses] {
            list.clear();
            list.resize(actions, self.first);
        }
        if least < most {
            for (belief, (hope, guess)) in
                zip(self.amount.believe(encoder, terms, absent, actions), zip(&mut *hopes, &mut *guesses))
            {
                // Beyond the amounts seen, the sign could be wrong, and with it the wish for a higher chance.
                let mean = self.first + belief.mean;
                *guess = if has_hurdle { mean.clamp(least, most) } else { mean };
                *hope = *guess + AMOUNT_OPTIMISM * belief.variance.sqrt();
            }
        }
        let nothing = self.nothing.unwrap_or(0.0);
        if !has_hurdle {
            return hopes.iter_mut().chain(guesses).for_each(|value| *value += nothing);
        }
        let beliefs = self.chance.believe(encoder, terms, absent, actions);
        dispatch(
            #[inline(always)]
            || {
                for (belief, (hope, guess)) in zip(beliefs, zip(hopes, guesses)) {
                    *hope = nothing
                        + *hope
                            * sigmoid(
                                belief.above(OPTIMISM.copysign(*hope))
                                    / (1.0 + TAIL_WEIGHT * belief.variance).sqrt(),
                            );
                    // MacKay's approximation.
                    *guess =
                        nothing + *guess * sigmoid(belief.mean / (1.0 + FRAC_PI_8 * belief.variance).sqrt());
                }
            },
        );
    }

    pub(super) fn learn(&mut self, encoder: &Encoder, row: &Row, action: usize, outcome: f64) {
        let is_amount = self.nothing != Some(outcome);
        self.counts[usize::from(is_amount)] += 1;
        if self.nothing.is_some() && (self.counts[0] > 0 || self.counts[1] <= PATIENCE) {
            self.chance.learn(encoder, row, action, f64::from(is_amount));
        }
        if !is_amount {
            self.amount.own.drift.pass();
            self.amount.shared.drift.pass();
            return;
        }
        let (mut amount, count) = (outcome - self.nothing.unwrap_or(0.0), self.counts[1] as f64);
        if self.counts[1] == 1 {
            (self.first, self.ends) = (amount, [amount; 2]);
        } else if self.ends != [0.0; 2] {
            // One wild amount must not decide all that follows.
            let reach = wild::least_distance([self.ends[0].min(0.0), self.ends[1].max(0.0)], count);
            amount = amount.clamp(self.ends[0] - reach, self.ends[1] + reach);
        }
        let share = 2.0 / (count + 1.0);
        self.ends = [self.ends[0].min(amount), self.ends[1].max(amount)];
        self.square += share * (amount * amount - self.square);
        if self.ends[0] < self.ends[1] {
            let Belief { mean, variance } = self.amount.learn(encoder, row, action, amount - self.first);
            let square = (amount - self.first - mean).powi(2) / (1.0 + variance).min(count.max(2.0));
            let noise = self.amount.own.noise.map(|noise| noise + share * (square - noise));
            (self.amount.own.noise, self.amount.shared.noise) = (noise, noise);
        }
    }
}
