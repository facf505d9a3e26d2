//! What certificate C6 keeps of one policy.

use serde::{Deserialize, Serialize};

use super::total::{self, Total};
use super::{Outlook, RewardRange, SIDES};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Policy {
    /// Of its losses, and of its rewards.
    pub(super) totals: [Total; 2],
    /// Its outlook in a round that does not list it.
    pub(super) standing: Outlook,
    /// The rounds that its totals hold. It was passed over in the others, with its standing outlook.
    pub(super) credited: u64,
    /// The rounds in which its action was drawn, and those of them whose reward has come.
    pub(super) drawn: u64,
    pub(super) told: u64,
}

impl Policy {
    /// Credits it for the rounds up to this one that did not list it.
    pub(super) fn catch_up(&mut self, rounds: u64, range: RewardRange) {
        let Outlook { least_probability, guess } = self.standing;
        if self.credited < rounds && least_probability > 0.0 {
            let (passed, cut) = ((rounds - self.credited) as f64, total::cut(least_probability));
            for (total, side) in self.totals.iter_mut().zip(SIDES) {
                total.pass(passed, cut, range.share(side, guess));
            }
        }
        self.credited = rounds;
    }
}
