//! The value of `--period`: up to three cycles, in rows or in time.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

const UNITS: [(&str, f64); 6] =
    [("s", 1.0), ("min", 60.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0), ("w", 604_800.0)];
const MAX_CYCLES: usize = 3;

/// One count of rows is a number in JSON, and anything else is the flag's text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Periods {
    Rows(usize),
    Listed(String),
}

enum Cycle {
    Rows(usize),
    Seconds(f64),
}

impl Cycle {
    fn parse(text: &str) -> Option<Self> {
        let in_unit =
            |&(unit, seconds): &(&str, f64)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * seconds);
        let seconds =
            || UNITS.iter().find_map(in_unit).filter(|seconds| *seconds > 0.0 && seconds.is_finite());
        text.parse().ok().map(Self::Rows).or_else(|| seconds().map(Self::Seconds))
    }
}

impl FromStr for Periods {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase().replace(' ', "");
        if text.split(',').count() > MAX_CYCLES || text.split(',').any(|part| Cycle::parse(part).is_none()) {
            return Err(format!(
                "give up to {MAX_CYCLES} cycles, each as rows or as a time in s, min, h, d or w, such as 24 or 1d,1w"
            ));
        }
        Ok(text.parse().map_or(Self::Listed(text), Self::Rows))
    }
}

impl Periods {
    fn cycles(&self) -> Vec<Cycle> {
        match self {
            &Self::Rows(rows) => vec![Cycle::Rows(rows)],
            Self::Listed(text) => text.split(',').filter_map(Cycle::parse).collect(),
        }
    }

    /// Whether their length in rounds depends on the time between two rounds.
    pub(super) fn are_timed(&self) -> bool {
        self.cycles().iter().any(|cycle| matches!(cycle, Cycle::Seconds(_)))
    }

    /// Their rounds, shortest first, when a round lasts this many seconds.
    pub(super) fn in_rounds(&self, step: f64) -> Vec<usize> {
        let rounds = |cycle: Cycle| match cycle {
            Cycle::Rows(rows) => rows,
            Cycle::Seconds(seconds) => (seconds / step).round().max(1.0) as usize,
        };
        let mut periods: Vec<usize> = self.cycles().into_iter().map(rounds).collect();
        periods.sort_unstable();
        periods.dedup();
        periods
    }
}
