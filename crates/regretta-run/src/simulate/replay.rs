use std::fmt;

use regretta_report::{Page, Section};
use regretta_sim::{Metric, Samples};

use super::single::words;
use crate::outcome::as_object;
use crate::text::{self, Fact, fact};

/// The numbers of one trial.
#[derive(Debug, serde::Serialize)]
pub struct Replay {
    trial: u64,
    #[serde(flatten, serialize_with = "as_object")]
    values: Vec<(Metric, f64)>,
}

impl Replay {
    pub(super) fn new(samples: &Samples) -> Self {
        Self {
            trial: samples.first_trial,
            values: samples.metrics.iter().copied().zip(samples.values.iter().copied()).collect(),
        }
    }

    fn facts(&self) -> Vec<Fact> {
        [fact("trial", self.trial)]
            .into_iter()
            .chain(self.values.iter().map(|&(metric, value)| fact(&words(metric), value)))
            .collect()
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", text::aligned(&self.facts()))
    }
}

impl crate::Outcome for Replay {
    fn page(&self) -> Page {
        Page::new("regretta simulate", [Section::new("One trial").facts(self.facts())])
    }
}
