//! What one pass keeps of the rows, and the certificate that follows from it.

use std::iter::zip;
use std::sync::OnceLock;

use crate::Status::{Checked, Enforced};
use crate::hindsight::ordered::{in_order, sorted};
use crate::linalg::Work;
use crate::models::{Assessment, Example, Family, Loss, Objective, Slots, Sums};
use crate::{Assumption, Error, Guarantee};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::cells::PooledRows;
use super::dual::{Line, Tangents};
use super::gram::Gram;
use super::held::Mapping;
use super::surrogate::Surrogate;
use super::{Fit, most_paid, squares};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Narrow {
    Squares(Gram),
    Cells(Box<PooledRows>),
}

impl Narrow {
    fn new(loss: Loss) -> Self {
        match loss.sums() {
            Sums::Products => Self::Squares(Gram::default()),
            Sums::Pooled | Sums::PooledByClass => Self::Cells(Box::default()),
        }
    }
}

/// The sum of the rows' tangents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Lines {
    sums: Tangents,
    intercept: f64,
    #[serde(serialize_with = "in_order")]
    slopes: HashMap<u32, f64>,
}

/// What one pass keeps in order to bound the best fixed model's loss from below.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    objective: Objective,
    rounds: u64,
    /// Gone once the rows have more features than second-order methods take.
    exact: Option<(Slots, Narrow)>,
    /// Kept under a ridge or a radius; without either, tangents bound nothing.
    tangents: Option<Lines>,
    /// Whether the sums lack some of the rounds. Every model then counts as paying 0 on those.
    is_partial: bool,
    /// Whether rows that would be pooled are left out, as the caller keeps them.
    #[serde(skip)]
    pub(crate) skips_pooling: bool,
    /// What the sums rest on beyond the usual.
    conditions: Vec<Assumption>,
    /// The solution of `exact`, until the next row.
    #[serde(skip)]
    solved: OnceLock<Fit>,
}

impl Summary {
    /// An empty summary.
    pub(crate) fn new(objective: Objective) -> Self {
        Self {
            objective,
            rounds: 0,
            exact: Some((Slots::new(false), Narrow::new(objective.loss))),
            tangents: objective.is_regularised().then(Lines::default),
            is_partial: false,
            skips_pooling: false,
            conditions: Vec::new(),
            solved: OnceLock::new(),
        }
    }

    /// Refuses a stored summary whose parts do not fit together.
    pub(crate) fn validate(&self) -> Result<(), Error> {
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
            Some((_, Narrow::Squares(gram))) => gram.add(dense, target, weight),
            Some((_, Narrow::Cells(_))) if self.skips_pooling => self.is_partial = true,
            Some((_, Narrow::Cells(cells))) => cells.record(loss, dense, target, weight, assessment),
            None => {}
        }
        if let Some(Lines { sums, intercept, slopes }) = &mut self.tangents {
            let line = Line::tangent(Surrogate::exact(loss), example, assessment.prediction);
            let pull = sums.add(loss, line, row.iter().fold(1.0, |size, (_, value)| size + value.abs()));
            *intercept += pull;
            row.iter().for_each(|&(index, value)| *slopes.entry(index).or_default() += pull * value);
        }
    }

    /// Adds the rows of another summary of the same objective.
    pub fn merge(&mut self, other: &Self) {
        if other.rounds == 0 {
            return;
        } else if self.rounds == 0 && self.exact.is_some() {
            return self.clone_from(other);
        }
        self.rounds += other.rounds;
        self.solved.take();
        self.is_partial |= other.is_partial;
        self.conditions.extend_from_slice(&other.conditions);
        self.exact = self.exact.take().zip(other.exact.as_ref()).and_then(
            |((mut slots, mut sums), (its_slots, more))| {
                let mapping = admit(&mut slots, its_slots)?;
                match (&mut sums, more) {
                    (Narrow::Squares(gram), Narrow::Squares(more)) => gram.merge(more, &mapping),
                    (Narrow::Cells(cells), Narrow::Cells(more)) => {
                        cells.merge(self.objective.loss, more, &mapping)
                    }
                    _ => return None,
                }
                Some((slots, sums))
            },
        );
        self.tangents = self.tangents.take().zip(other.tangents.as_ref()).map(|(mut lines, more)| {
            lines.sums.merge(&more.sums);
            lines.intercept += more.intercept;
            more.slopes.iter().for_each(|(&index, slope)| *lines.slopes.entry(index).or_default() += slope);
            lines
        });
    }

    /// About how many bytes it takes.
    pub(crate) fn bytes(&self) -> usize {
        let sums = self.exact.as_ref().map_or(0, |(slots, narrow)| match narrow {
            Narrow::Squares(gram) => gram.bytes(),
            Narrow::Cells(cells) => cells.bytes(slots.columns()),
        });
        size_of::<Self>() + sums + self.tangents.as_ref().map_or(0, |lines| 24 * lines.slopes.len())
    }

    fn solve(&self) -> Option<Fit> {
        let (slots, narrow) = self.exact.as_ref()?;
        if let Some(fit) = self.solved.get() {
            return Some(fit.clone());
        }
        // A run solves many windows, so a short one gets less work.
        let work = &mut Work::new(Work::BASE * (self.rounds as f64 / 5000.0).clamp(0.2, 2.0));
        let penalty = self.objective.penalty(self.rounds);
        let solution = match narrow {
            Narrow::Squares(gram) => squares::solve(&gram.clone().finish(slots.columns()), penalty, work),
            Narrow::Cells(cells) => cells.solve(self.objective.loss, slots.columns(), penalty, work),
        };
        let fit = solution.into_fit(slots.features().iter().copied());
        Some(if work.is_interrupted() { fit } else { self.solved.get_or_init(|| fit).clone() })
    }

    /// The best model itself, where the summary holds all that matters: squared loss on narrow rows.
    pub fn exact_fit(&self) -> Option<Fit> {
        if self.is_pooled() || self.is_partial { None } else { self.solve() }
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
        let tangent = self.tangents.as_ref().map_or(0.0, |Lines { sums, intercept, slopes }| {
            sums.lower_bound(&sorted(slopes).into_values().chain([*intercept]).collect::<Vec<_>>(), penalty)
        });
        self.solve().map_or(0.0, |fit| fit.lower).max(tangent)
    }

    /// A certain bound on the regret against `comparator`, where `paid` is the running sum of these rounds' losses,
    /// or two such sums added. The trivial bound is all that was paid, as no loss is negative.
    pub fn certificate(&self, paid: f64, comparator: impl Into<String>) -> Guarantee {
        self.certificate_from(self.least_loss(), paid, comparator.into())
    }

    /// The same from any lower bound on the least total of these rounds.
    pub(crate) fn certificate_from(&self, least: f64, paid: f64, comparator: String) -> Guarantee {
        let name = if self.is_pooled() { "C5" } else { "C0" };
        let paid = most_paid(paid, self.rounds);
        let regret = if least > 0.0 { (paid - least).next_up() } else { paid };
        let mut guarantee = Guarantee::new(name, regret, 0.0, comparator)
            .assuming(Enforced, "the loss is convex, and each prediction is made before its target is used")
            .assuming(Checked, "every number is finite and at most 1e60 in magnitude")
            .assuming(Enforced, "both sides see the same features: one for each category, the mean so far for a missing number, and each number as the 64 bits that the learner was given")
            .capped_at(paid);
        guarantee.assumptions.extend_from_slice(&self.conditions);
        guarantee
    }
}

/// Gives columns to the other's features, in the order in which it met them, unless there are then too many.
fn admit(slots: &mut Slots, other: &Slots) -> Option<Mapping> {
    let mut features = other.features().to_vec();
    features.sort_unstable_by_key(|&(_, column)| column);
    // The target and the intercept come first.
    let mut places = vec![0, 1];
    for (feature, _) in features {
        let column = match slots.features().binary_search_by_key(&feature, |&(feature, _)| feature) {
            Ok(found) => slots.features()[found].1,
            Err(_) => {
                slots.admit(&[(feature, 1.0)], Slots::NARROW, &mut Vec::new()).then(|| slots.columns() - 1)?
            }
        };
        places.push(column + 1);
    }
    let is_identity = zip(0.., &places).all(|(own, &place)| own == place);
    Some(Mapping { places, entries: slots.columns() + 1, is_identity })
}
