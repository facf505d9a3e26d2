//! A wild target among the first rows has nothing to be compared with, and would bend the fit for good. So those
//! rows are kept, and learnt again with the extreme targets last, where the usual rule judges them.

use serde::{Deserialize, Serialize};

use super::drift::Scratch;
use super::engine::Engine;
use super::{Example, Feature, Method, Objective, check_row, wild};

/// The rows are reviewed when they number these.
const REVIEWS: [usize; 3] = [8, 16, 32];
/// The targets at each end that may be wild. More are a level of their own.
const EXTREMES: usize = 2;

/// Each row's features, target and weight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct FirstRows(Vec<(Vec<Feature>, f64, f64)>);

impl FirstRows {
    pub(super) fn is_valid(&self) -> bool {
        self.0.iter().all(|(row, _, weight)| check_row(row).is_ok() && *weight >= 0.0)
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= REVIEWS[REVIEWS.len() - 1]
    }

    /// Keeps a row that `engine` has learnt. Returns a better engine, if one leaves out more outliers.
    #[cold]
    pub(super) fn review(
        &mut self,
        objective: &Objective,
        engine: &Engine,
        example: Example<'_>,
    ) -> Option<Engine> {
        self.0.push((example.features.to_vec(), example.target, example.weight));
        if !REVIEWS.contains(&self.0.len()) {
            return None;
        }
        let mut targets: Vec<f64> = self.0.iter().map(|&(_, target, _)| target).collect();
        targets.sort_by(f64::total_cmp);
        let middle = &targets[EXTREMES..targets.len() - EXTREMES];
        let range = [middle[0], middle[middle.len() - 1]];
        let (extreme, ordinary): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|(_, target, _)| wild::is_wild(*target, range, middle.len() as f64));
        if extreme.len() as u64 <= engine.outliers() {
            return None;
        }
        let method = if engine.follows() { Method::Auto } else { Method::Newton };
        let mut other = Engine::new(objective, method).ok()?;
        let mut scratch = Scratch::default();
        for &(ref features, target, weight) in ordinary.into_iter().chain(extreme) {
            other.predict(objective.loss, features, &mut scratch);
            let served = scratch.candidates;
            other.learn(
                objective.loss,
                objective,
                Example { features, target, weight },
                &served,
                &mut scratch,
            );
        }
        (other.outliers() > engine.outliers()).then_some(other)
    }
}
