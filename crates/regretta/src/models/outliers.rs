//! The targets that are left out for now. One that lies far outside the range of the others is a mistake, or the
//! first of its kind: a new level, a rare category, a heavy tail. So its row is held until an error like its own recurs.

use serde::{Deserialize, Serialize};

use super::baselines::Baselines;
use super::{Example, Feature, Loss, check_row};

/// Errors are alike within this factor.
const ALIKE: f64 = 2.0;
/// Each outlier of a kind makes one this many times as wild credible, so all that recur are learnt in the end.
const RECURRENCE: f64 = 4.0;
/// This many outliers in a row are a change of level.
const LEVEL_SHIFT: usize = 3;
/// The most rows that are held.
const MAX_HELD: usize = 16;

/// A row with its target and its weight, to be learnt later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeptRow(Vec<Feature>, f64, f64);

impl KeptRow {
    pub(super) fn new(example: Example<'_>) -> Self {
        Self(example.features.to_vec(), example.target, example.weight)
    }

    pub(super) fn example(&self) -> Example<'_> {
        Example { features: &self.0, target: self.1, weight: self.2 }
    }

    pub(super) fn is_valid(&self, loss: Loss) -> bool {
        check_row(&self.0).is_ok() && loss.check(self.1).is_ok() && self.2 > 0.0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outlier {
    pub(super) row: KeptRow,
    error: f64,
    /// The last target that was learnt before it.
    previous: Option<f64>,
    /// Whether none has been learnt since.
    pub(super) is_current: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outliers {
    /// Oldest first.
    held: Vec<Outlier>,
    /// Those, and the ones that there was no more room for.
    pub(super) count: u64,
    /// The forecasts of earlier rounds were made by a fit that an outlier had bent.
    pub(super) bent_until: u64,
    /// The baselines of the other rows.
    pub(super) baselines: Baselines,
}

impl Outliers {
    pub(super) fn new(baselines: Baselines) -> Self {
        Self { held: Vec::new(), count: 0, bent_until: 0, baselines }
    }

    /// Whether the held rows make a far target with this error credible. It is `wildness` times as far as a wild one.
    pub(super) fn bear_out(&self, error: f64, wildness: f64) -> bool {
        let is_alike = |held: &&Outlier| (1.0 / ALIKE..=ALIKE).contains(&(error / held.error));
        let alike = self.held.iter().filter(is_alike).count();
        let run = self.held.iter().filter(|held| held.is_current).count() + 1;
        run >= LEVEL_SHIFT || alike >= MAX_HELD || (alike > 0 && wildness <= RECURRENCE.powi(alike as i32))
    }

    pub(super) fn hold(&mut self, example: Example<'_>, error: f64) {
        if self.held.len() >= MAX_HELD {
            self.held.remove(0);
        }
        let previous = self.baselines.latest();
        self.held.push(Outlier { row: KeptRow::new(example), error, previous, is_current: true });
        self.count += 1;
    }

    /// Gives up the rows that are borne out by a target which is learnt with this error.
    #[inline]
    pub(super) fn release(&mut self, error: f64) -> Vec<Outlier> {
        let released: Vec<_> = self.held.extract_if(.., |held| ALIKE * (error / held.error) >= 1.0).collect();
        self.count -= released.len() as u64;
        self.end_run();
        released
    }

    #[inline]
    pub(super) fn end_run(&mut self) {
        self.held.iter_mut().for_each(|held| held.is_current = false);
    }

    /// Shows the baselines a target that is learnt. `latest` was the latest of all targets when its row was predicted.
    #[inline]
    pub(super) fn learn(&mut self, loss: Loss, example: Example<'_>, latest: Option<f64>) {
        let held = self.held.iter().rfind(|held| Some(held.row.example().target) == latest);
        self.baselines.learn(loss, example.target, example.weight, held.map_or(latest, |held| held.previous));
    }

    pub(super) fn is_valid(&self, loss: Loss) -> bool {
        self.held.len() <= MAX_HELD
            && (self.held.len() as u64..u64::MAX / 2).contains(&self.count)
            && self.held.iter().all(|held| held.row.is_valid(loss))
            && self.baselines.is_valid()
    }
}
