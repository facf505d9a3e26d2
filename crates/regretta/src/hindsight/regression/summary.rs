//! What one pass keeps of the rows, and the certificate that follows from it.

use std::sync::OnceLock;

use crate::Status::{Assumed, Checked, Enforced};
use crate::models::{Assessment, Example, Family, Loss, Objective, Slots, Sums};
use crate::{Error, Guarantee};
use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::dual::{Line, Tangents};
use super::gram::Gram;
use super::rounding::most_paid;
use super::stored::Stored;
use super::surrogate::Surrogate;
use super::{Fit, squares};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Narrow {
    Squares(Gram),
    Cells(Cells),
}

impl Narrow {
    pub(super) fn new(loss: Loss) -> Self {
        match loss.sums() {
            Sums::Products => Self::Squares(Gram::default()),
            Sums::Pooled | Sums::PooledByClass => Self::Cells(Cells::default()),
        }
    }
}

/// The first rounds, if version 0.1.0 summed them: it kept no account of its rounding.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Inherited {
    pub(super) rounds: u64,
    /// Whether its sums could not be trusted, so that every model counts as paying 0 on those rounds.
    pub(super) is_left_out: bool,
}

/// What one pass keeps in order to bound the best fixed model's loss from below.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Summary {
    pub(super) objective: Objective,
    pub(super) rounds: u64,
    /// Gone once the rows have more features than second-order methods take.
    pub(super) exact: Option<(Slots, Narrow)>,
    /// Kept under a ridge or a radius; without either, tangents bound nothing.
    pub(super) tangents: Option<Tangents>,
    pub(super) inherited: Inherited,
    /// The solution of `exact`, until the next row.
    #[serde(skip)]
    pub(super) solved: OnceLock<Fit>,
}

impl Summary {
    /// An empty summary.
    pub fn new(objective: Objective) -> Self {
        Self {
            objective,
            rounds: 0,
            exact: Some((Slots::new(false), Narrow::new(objective.loss))),
            tangents: objective.is_regularised().then(Tangents::default),
            inherited: Inherited::default(),
            solved: OnceLock::new(),
        }
    }

    /// Refuses a stored summary whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        let Objective { loss, ridge, radius, .. } = self.objective;
        let is_regularised = Objective::new(loss, ridge, radius)?.is_regularised();
        let sums_fit = self.exact.as_ref().is_none_or(|(slots, narrow)| {
            slots.is_valid()
                && slots.columns() <= Slots::NARROW + 1
                && match (narrow, loss.sums()) {
                    (Narrow::Squares(gram), Sums::Products) => gram.fits(slots.columns()),
                    (Narrow::Squares(_), Sums::Pooled | Sums::PooledByClass) => false,
                    (Narrow::Cells(cells), _) => cells.fits(loss, slots.columns()),
                }
        });
        if sums_fit && (is_regularised || self.tangents.is_none()) {
            Ok(())
        } else {
            Err(Error::invalid("the summary", "has sums that do not match its columns or its objective"))
        }
    }

    /// A summary that keeps nothing of the rows, and so gives only the trivial certificate.
    pub(crate) fn without_sums(objective: Objective) -> Self {
        Self { exact: None, tangents: None, ..Self::new(objective) }
    }

    /// Whether it has this many rounds of this objective.
    pub(crate) fn is_of(&self, objective: &Objective, rounds: u64) -> bool {
        self.objective == *objective && self.rounds == rounds
    }

    /// Adds a row, whose weight is 0 or from 1e-60 to 1e60. Any assessment gives a true bound, and a good model's a
    /// tight one. `dense` is scratch space.
    #[inline]
    pub fn record(&mut self, example: Example<'_>, assessment: Assessment, dense: &mut Vec<f64>) {
        let Example { features: row, target, weight } = example;
        let loss = self.objective.loss;
        self.rounds += 1;
        if self.solved.get().is_some() {
            self.solved.take();
        }
        if weight == 0.0 {
            return;
        }
        if self.exact.as_mut().is_some_and(|(slots, _)| !slots.admit(row, Slots::NARROW, dense)) {
            self.exact = None;
        }
        match &mut self.exact {
            Some((_, Narrow::Squares(gram))) => {
                gram.add_weighted(dense.iter().copied().enumerate(), target, weight)
            }
            Some((_, Narrow::Cells(cells))) => cells.record(loss, dense, target, weight, assessment),
            None => {}
        }
        if let Some(tangents) = &mut self.tangents {
            let line = Line::tangent(Surrogate::exact(loss), example, assessment.prediction);
            tangents.add(loss, row.iter().copied(), line);
        }
    }

    fn solve(&self) -> Option<&Fit> {
        let (slots, narrow) = self.exact.as_ref()?;
        Some(self.solved.get_or_init(|| {
            let penalty = self.objective.penalty(self.rounds);
            let solution = match narrow {
                Narrow::Squares(gram) => squares::solve(&gram.clone().finish(slots.columns()), penalty),
                Narrow::Cells(cells) => cells.solve(self.objective.loss, slots.columns(), penalty),
            };
            // Each feature's weight under this model is the number of its column.
            let numbers: Vec<f64> = (0..slots.columns()).map(|column| column as f64).collect();
            let features = slots.raw_weights(&numbers).1;
            solution.into_fit(features.into_iter().map(|(feature, column)| (feature, column as usize)))
        }))
    }

    /// The best model itself, where the summary holds all that matters: squared loss on narrow rows.
    pub fn exact_fit(&self) -> Option<Fit> {
        if self.is_pooled() || self.inherited.is_left_out { None } else { self.solve().cloned() }
    }

    /// A feature that keeps the narrow rows from proving anything.
    pub fn unresolved(&self) -> Option<u32> {
        self.solve()?.unresolved
    }

    /// Whether the bound comes from pooled rows (certificate C5).
    pub fn is_pooled(&self) -> bool {
        matches!(self.exact, Some((_, Narrow::Cells(_))))
    }

    /// A lower bound on the total of the objective for every fixed model.
    pub fn least_loss(&self) -> f64 {
        let penalty = self.objective.penalty(self.rounds);
        let tangent =
            self.tangents.as_ref().map_or(0.0, |tangents| tangents.lower_bound(self.rounds, penalty));
        self.solve().map_or(0.0, |fit| fit.lower).max(tangent)
    }

    /// A certain bound on the regret against `comparator`, where `paid` is the running sum of these rounds' losses,
    /// or two such sums added. The trivial bound is all that was paid, as no loss is negative.
    pub fn certificate(&self, paid: f64, comparator: impl Into<String>) -> Guarantee {
        let name = if self.is_pooled() { "C5" } else { "C0" };
        let paid = most_paid(paid, self.rounds);
        let least = self.least_loss();
        let regret = if least > 0.0 { (paid - least).next_up() } else { paid };
        let guarantee = Guarantee::new(name, regret, 0.0, comparator)
            .assuming(Enforced, "the loss is convex, and each prediction is made before its target is used")
            .assuming(Checked, "every number is finite and at most 1e60 in magnitude")
            .assuming(Enforced, "both sides see the same features: one for each category, the mean so far for a missing number, and each number as the 64 bits that the learner was given")
            .capped_at(paid);
        match self.inherited {
            Inherited { rounds: 0, .. } => guarantee,
            Inherited { rounds, is_left_out: true } => guarantee.assuming(
                Enforced,
                format!("the comparator is charged nothing for the first {rounds} rounds, whose sums version 0.1.0 rounded too coarsely; learn them afresh for a tighter bound"),
            ),
            Inherited { rounds, .. } => guarantee.assuming(
                Assumed,
                format!("the sums that version 0.1.0 stored for the first {rounds} rounds are exact; learn them afresh to do without this"),
            ),
        }
    }
}
