//! C6 and the test of the draws for totals, which may be read only at the end of a period.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::ledger::{Prospect, Round};
use crate::Error;
use crate::certificates::{ActionCertifier, Draw, DrawTest, Outlook};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Totals {
    pub(super) certifier: ActionCertifier,
    pub(super) test: DrawTest,
    standing: Vec<Prospect>,
}

impl Totals {
    pub(super) fn new(settings: &Settings, actions: usize) -> Result<Self, Error> {
        Ok(Self {
            certifier: ActionCertifier::new(actions, settings.range, settings.delta)?,
            test: DrawTest::new(Some(actions), 0, settings.floor()),
            standing: Vec::new(),
        })
    }

    pub(super) fn is_valid(&self, actions: usize) -> bool {
        self.certifier.validate().is_ok()
            && self.certifier.policies() == actions
            && self.test.is_valid(actions, 0)
    }

    /// `share` of the round's draws had the reward 1.
    pub(super) fn enter(&mut self, settings: &Settings, round: &Round, share: Option<f64>) {
        let Some(action) = round.action else { return };
        if !round.renewal.is_empty() {
            self.standing.clone_from(&round.renewal);
        }
        self.test.record_total(action, round.probability, round.count);
        let own = round.detail.iter().flat_map(|detail| &detail.prospects);
        let prospects = own.clone().chain(self.standing.iter().skip(own.count()));
        let mut draw = Draw::default();
        for (policy, &(least, guess)) in prospects.enumerate().take(self.certifier.policies()) {
            match policy == action {
                true => draw.drawn(policy, Outlook::new(least, guess), round.probability),
                false => draw.passed(policy, Outlook::new(least, guess)),
            }
        }
        let ones = share.map(|share| (share * round.count as f64).round() as u64);
        let zeros = round.count.saturating_sub(ones.unwrap_or(0));
        for (reward, mut times) in [(Some(1.0), ones.unwrap_or(0)), (ones.and(Some(0.0)), zeros)] {
            let mut rounds = self.certifier.fresh(settings.delta, None);
            rounds.issue(&draw);
            reward.into_iter().for_each(|reward| rounds.record(&draw, reward));
            while times > 0 {
                if times % 2 == 1 {
                    self.certifier.merge(&rounds);
                }
                rounds.merge(&rounds.clone());
                times /= 2;
            }
        }
    }
}
