//! The value of `--period`: up to three cycles, in rows or in time.

use std::str::FromStr;

use regretta_data::Duration;
use serde::{Deserialize, Serialize};

const MAX_CYCLES: usize = 3;

/// One count of rows is a number in JSON, and anything else is the flag's text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Periods {
    Rows(usize),
    Listed(String),
}

impl FromStr for Periods {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase().replace(' ', "");
        if text.split(',').count() > MAX_CYCLES
            || text.split(',').any(|part| part.parse::<Duration>().is_err())
        {
            return Err(format!(
                "give up to {MAX_CYCLES} cycles, each as rows or as a time in s, min, h, d, w or mo, such as 24 or 1d,1w"
            ));
        }
        Ok(text.parse().map_or(Self::Listed(text), Self::Rows))
    }
}

impl Periods {
    fn cycles(&self) -> Vec<Duration> {
        match self {
            &Self::Rows(rows) => vec![Duration::Rows(rows as u64)],
            Self::Listed(text) => text.split(',').filter_map(|part| part.parse().ok()).collect(),
        }
    }

    /// Whether their length in rounds depends on the time between two rounds.
    pub(super) fn are_timed(&self) -> bool {
        self.cycles().iter().any(|cycle| cycle.seconds().is_some())
    }

    /// Their rounds, shortest first, when a round lasts this many seconds.
    pub(super) fn in_rounds(&self, step: f64) -> Vec<usize> {
        let rounds = |cycle: Duration| match cycle {
            Duration::Rows(rows) => rows as usize,
            _ => (cycle.seconds().unwrap_or(step) / step).round().max(1.0) as usize,
        };
        let mut periods: Vec<usize> = self.cycles().into_iter().map(rounds).collect();
        periods.sort_unstable();
        periods.dedup();
        periods
    }
}
