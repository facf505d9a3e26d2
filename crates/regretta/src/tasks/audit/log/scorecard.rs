//! The books of a stretch of a log.

use serde::{Deserialize, Serialize};

use super::{LogAuditor, Settings, Split, Ticket};
use crate::Status::{Assumed, Checked};
use crate::certificates::ActionCertifier;
use crate::numerics::rounding::Sum;
use crate::tasks::allocate::{mean_reward, unsolved};
use crate::{Error, Guarantee};

/// How a stretch of the log stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The mean of the rewards that have come, if at least half have.
    pub mean_reward: Option<f64>,
    /// The rounds that ended without a reward. They count at their worst.
    pub missing_rewards: u64,
    /// A bound on how much more reward the best of the policies would have had.
    pub certificate: Guarantee,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    pub(super) settings: Settings,
    pub(super) certifier: ActionCertifier,
    scored: u64,
    missing: u64,
    reward: Sum,
}

impl Scorecard {
    pub(super) fn new(settings: &Settings, certifier: ActionCertifier) -> Self {
        Self { settings: settings.clone(), certifier, scored: 0, missing: 0, reward: Sum::default() }
    }

    fn comparator(&self) -> &'static str {
        match (self.settings.first_action(), self.settings.actions) {
            (0, None) => "the best fixed action of those drawn by the end of these rounds",
            (0, Some(_)) => "the best fixed action",
            (1, Some(0)) => "the policy",
            (_, Some(0)) => "the best of the policies",
            (_, None) => "the best of the policies and of the actions drawn by the end of these rounds",
            (_, Some(_)) => "the best of the policies and of the fixed actions",
        }
    }

    pub(super) fn certificate_of(&self, certifier: &ActionCertifier) -> Guarantee {
        let mut guarantee = Guarantee { comparator: self.comparator().to_owned(), ..certifier.certificate() }
            .assuming(Assumed, "each action was drawn at random, with the probability in the log")
            .assuming(Assumed, "the log has every round, in the order of the draws")
            .assuming(Checked, "a test of the draws has not refuted those two");
        if self.settings.first_action() > 0 {
            guarantee =
                guarantee.assuming(Assumed, "the policies were fixed before the run, not fitted to this log");
        }
        let design = &self.settings.design;
        let split = match design.split {
            Split::Even(count) => {
                Some(format!("the same {count} actions were equally likely in every round"))
            }
            Split::Fixed(_) => Some("the split was the stated one in every round".to_owned()),
            Split::Logged => {
                Some("the actions that were not drawn had the probabilities that the log implies".to_owned())
            }
            Split::Unknown => None,
        };
        let covariates =
            design.has_covariates.then(|| "the covariates were known before the draw".to_owned());
        let totals = "each period has all its totals, and a reward counts in the period of its draw";
        for condition in
            [split, covariates, design.has_totals.then(|| totals.to_owned())].into_iter().flatten()
        {
            guarantee = guarantee.assuming(Assumed, condition);
        }
        let least = self.settings.least_probability;
        if least > 0.0 && self.settings.actions != Some(0) {
            guarantee = guarantee
                .assuming(
                    Assumed,
                    format!("every action had a probability of at least {least} in every round"),
                )
                .assuming(Checked, "no probability in the log is below that, or leaves the others less");
        }
        guarantee
    }

    fn with(&self, certificate: Guarantee) -> Report {
        let mean_reward = mean_reward(self.reward, self.scored, self.certifier.rounds());
        if self.settings.design.has_totals {
            let certificate = unsolved(self.comparator());
            let certificate =
                Guarantee { reason: Some("totals are certified only as a whole".to_owned()), ..certificate };
            return Report { mean_reward: None, missing_rewards: self.missing, certificate };
        }
        Report { mean_reward, missing_rewards: self.missing, certificate }
    }
}

impl crate::tasks::Scorecard<LogAuditor> for Scorecard {
    #[inline]
    fn issue(&mut self, ticket: &Ticket) {
        self.certifier.issue(&ticket.draw);
        if let Some(reason) = self.settings.breach(ticket.probability, self.certifier.policies()) {
            self.certifier.withdraw(reason);
        }
    }

    #[inline]
    fn record(&mut self, ticket: &Ticket, &reward: &Option<f64>) {
        let Some(reward) = reward else {
            // The certifier goes on counting the round as pending.
            self.missing += 1;
            return;
        };
        self.certifier.record(&ticket.draw, reward);
        self.scored += 1;
        self.reward.add(reward);
    }

    fn merge(&mut self, other: &Self) {
        self.certifier.merge(&other.certifier);
        self.scored += other.scored;
        self.missing += other.missing;
        self.reward.merge(other.reward);
    }

    fn report(&self) -> Report {
        self.with(self.certificate_of(&self.certifier))
    }

    fn figures(&self) -> Report {
        self.with(unsolved(self.comparator()))
    }

    fn size(&self) -> usize {
        self.certifier.size()
    }

    fn validate(&self, auditor: &LogAuditor) -> Result<(), Error> {
        self.certifier.validate()?;
        let fits = self.settings == *auditor.settings()
            && self.certifier.capacity() == self.settings.certifier()?.capacity()
            && self.certifier.policies() <= auditor.tallies.len();
        if fits { Ok(()) } else { Err(Error::invalid("the stored books", "must fit the policies")) }
    }
}
