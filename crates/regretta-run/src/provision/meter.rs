//! One service's readings: the demand in a cumulative counter, and the signs that a demand is one.

use serde::{Deserialize, Serialize};

/// With fewer rises in a row, demand that merely grows would pass for a counter.
const EVIDENCE: u64 = 20;
/// A counter is reset seldom: once in this many rises at most.
const RISES_FOR_A_RESET: u64 = 10;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Meter {
    /// The latest reading, and its round.
    last: Option<(u64, f64)>,
    rises: u64,
    /// The falls to under a half, and the others.
    resets: u64,
    dips: u64,
}

impl Meter {
    /// Takes the reading of a round. Returns the increase for each round since the last reading, if there was one.
    pub(super) fn read(&mut self, round: u64, reading: f64) -> Option<f64> {
        if self.last.is_some_and(|(last_round, _)| last_round >= round) {
            return None;
        }
        let (last_round, last) = self.last.replace((round, reading))?;
        self.rises += u64::from(reading > last);
        self.resets += u64::from(reading < last / 2.0);
        self.dips += u64::from((last / 2.0..last).contains(&reading));
        // A counter that has fallen was started again from 0.
        let increase = if reading < last { reading } else { reading - last };
        Some(increase / (round - last_round) as f64)
    }

    pub(super) fn looks_like_a_counter(&self) -> bool {
        self.rises >= EVIDENCE && self.dips == 0 && self.resets <= self.rises / RISES_FOR_A_RESET
    }

    /// Whether it falls far too often to be one.
    pub(super) fn looks_like_a_demand(&self) -> bool {
        self.dips >= EVIDENCE.max(self.rises / RISES_FOR_A_RESET)
    }
}
