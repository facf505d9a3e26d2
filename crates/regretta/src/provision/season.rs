//! What the demand has been at each place in one cycle.

use serde::{Deserialize, Serialize};

use super::history::phase;

/// "About the same place" is within half an hour of a day, and within this many rounds.
const MAX_REACH: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    /// In the last three cycles, newest first.
    pub(super) demands: [Option<f64>; 3],
    /// The size of the forecast's recent errors here.
    pub(super) error: Option<f64>,
    /// The demands of the last two cycles, newest first, if they were far above what was expected. Otherwise 0.
    surges: [f64; 2],
}

impl Place {
    /// The median, so that one odd cycle leaves no echo. `otherwise` settles between two, and stands in for none.
    pub(super) fn usual(&self, otherwise: f64) -> f64 {
        match self.demands {
            [Some(first), Some(second), third] => {
                first.max(second).min(first.min(second).max(third.unwrap_or(otherwise)))
            }
            [latest, ..] => latest.unwrap_or(otherwise),
        }
    }

    pub(super) fn is_known(&self) -> bool {
        self.demands[0].is_some()
    }

    pub(super) fn push(&mut self, demand: f64, surge: f64) {
        self.surges = [surge, self.surges[0]];
        self.demands = [Some(demand), self.demands[0], self.demands[1]];
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Season {
    pub(super) period: usize,
    /// It grows as the places are reached.
    places: Vec<Place>,
    /// What was usual at the place of the latest round, before that round.
    pub(super) expected: f64,
}

impl Season {
    pub(super) fn new(period: usize) -> Self {
        Self { period, places: Vec::new(), expected: 0.0 }
    }

    pub(super) fn at(&self, position: i64) -> Place {
        self.places.get(phase(position, self.period)).copied().unwrap_or_default()
    }

    /// The highest surge at about this place in the last two cycles. A daily job is often a little early or late.
    pub(super) fn surge_near(&self, position: i64) -> f64 {
        let reach = (self.period / 48).min(MAX_REACH);
        let first = phase(position.wrapping_sub(reach as i64), self.period);
        let end = first + 2 * reach + 1;
        let within =
            |from: usize, to: usize| self.places.get(from..to.min(self.places.len())).unwrap_or_default();
        let places = within(first, end).iter().chain(within(0, end.saturating_sub(self.period)));
        places.flat_map(|place| place.surges).fold(0.0, |most, surge| if surge > most { surge } else { most })
    }

    pub(super) fn at_mut(&mut self, position: i64) -> &mut Place {
        let phase = phase(position, self.period);
        if phase >= self.places.len() {
            self.places.resize(phase + 1, Place::default());
        }
        &mut self.places[phase]
    }
}
