//! The past demands that a fixed policy weighs.

use serde::{Deserialize, Serialize};

/// The place of a position in a cycle.
pub(super) fn phase(position: i64, period: usize) -> usize {
    position.rem_euclid(period as i64) as usize
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    /// The last three known demands, newest first. The first demand stands in for any before it.
    latest: Option<[f64; 3]>,
    /// The last known demand at each place in the cycle. It grows as the places are reached.
    pub(super) by_phase: Vec<Option<f64>>,
}

impl History {
    pub(super) fn push(&mut self, phase: usize, demand: f64) {
        let [last, second, _] = self.latest.unwrap_or([demand; 3]);
        self.latest = Some([demand, last, second]);
        if phase >= self.by_phase.len() {
            self.by_phase.resize(phase + 1, None);
        }
        self.by_phase[phase] = Some(demand);
    }

    /// 1, the last three known demands, and the last known one at this place in the cycle.
    pub(super) fn features(&self, phase: usize) -> [f64; 5] {
        let [last, second, third] = self.latest.unwrap_or_default();
        [1.0, last, second, third, self.by_phase.get(phase).copied().flatten().unwrap_or(last)]
    }

    pub(super) fn demands(&self) -> impl Iterator<Item = f64> {
        self.latest.iter().flatten().chain(self.by_phase.iter().flatten()).copied()
    }
}
