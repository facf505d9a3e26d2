//! The result of `allocate` as JSON and as text.

use std::fmt;

use regretta::Guarantee;
use regretta::limits::Standing;
use regretta::tasks::allocate::{Action, Allocator, Report};
use regretta::tasks::{Task, Window};
use serde::Serialize;

use super::Settings;
use super::page::{Rounds, Snapshot};
use super::policies::{self, Policy};
use super::state::Allocation;
use crate::attention::Concern;
use crate::driver::{Recap, rounds_of};
use crate::limits;
use crate::text::{self, Fact, fact, number};

#[derive(Debug, Serialize)]
pub(super) struct Group {
    pub(super) name: String,
    rounds: u64,
    /// Its mean cost.
    spend: Option<f64>,
}

/// What `allocate` found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    rounds: u64,
    mean_reward: Option<f64>,
    /// Known only where every round showed every action's reward.
    regret: Option<f64>,
    pub(super) certificate: Guarantee,
    /// The mean cost of a decision.
    pub(super) spend: Option<f64>,
    pub(super) limit_met: Option<bool>,
    pub(super) limits: Vec<Standing>,
    pub(super) groups: Vec<Group>,
    pub(super) policies: Vec<Policy>,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) recap: Recap<Allocator>,
    #[serde(skip)]
    pub(super) trace: Vec<Snapshot>,
    #[serde(skip)]
    pub(super) history: Rounds,
}

fn mean_reward(Window { first_round, last_round, rounds, report, .. }: &Window<Report>) -> String {
    policies::mean_reward(report.mean_reward, *rounds, (last_round + 1).saturating_sub(*first_round))
}

impl Outcome {
    pub(super) fn new(allocation: &Allocation, mut recap: Recap<Allocator>) -> Self {
        let Allocation { allocator, roster, groups, settings, .. } = allocation;
        let limits = allocator.limits();
        let mut certificate = recap.lifetime.certificate.clone();
        certificate.reason = allocation.breach.clone().or(certificate.reason);
        recap.attention.limits(&limits);
        recap.attention.guarantee("the certificate", &certificate);
        allocation.idle_limits().for_each(|finding| recap.attention.add(Concern::Input, finding));
        let policy = |(name, action): (&String, Action)| Policy {
            mean_reward: action.mean_reward,
            ..Policy::new(name, action.draws, action.interval)
        };
        let group = |(name, (rounds, spend)): (&String, _)| Group { name: name.clone(), rounds, spend };
        Self {
            rounds: allocator.rounds(),
            mean_reward: recap.lifetime.mean_reward,
            regret: recap.lifetime.regret,
            certificate,
            spend: recap.lifetime.spend,
            limit_met: (!limits.is_empty()).then(|| limits.iter().all(|limit| limit.met)),
            limits,
            groups: groups.iter().zip(allocator.groups()).map(group).collect(),
            policies: roster.names().iter().zip(allocator.standings()).map(policy).collect(),
            settings: settings.clone(),
            recap,
            trace: Vec::new(),
            history: Rounds::default(),
        }
    }

    /// How the actions did lately and in all, and whether anything needs attention.
    pub(super) fn headline(&self) -> String {
        let conclusion = limits::conclusion(&self.limits, &self.recap.attention);
        let Some(lately) = self.recap.lately() else {
            return format!("No reward has come yet. {conclusion}");
        };
        format!(
            "In rounds {} the mean reward was {}. {} {conclusion}",
            rounds_of(lately),
            mean_reward(lately),
            policies::sentence("the actions drawn", &self.certificate, self.rounds + self.recap.unscored),
        )
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let mean = policies::mean_reward(self.mean_reward, self.rounds, self.rounds + self.recap.unscored);
        let mut facts = vec![fact("rounds", self.rounds), fact("mean reward", mean)];
        if self.recap.unscored > 0 {
            facts.push(fact(
                "without a reward",
                format!("{} more, which count at their worst", self.recap.unscored),
            ));
        }
        facts.extend(
            self.recap.this_run_fact(|_| format!("a mean reward of {}", mean_reward(&self.recap.this_run))),
        );
        facts.extend(
            self.spend
                .filter(|_| self.settings.budget.is_none())
                .map(|spend| fact("mean spend", number(spend))),
        );
        facts.extend(limits::facts(&self.limits));
        let spend = |group: &Group| Some(format!("{} {}", group.name, number(group.spend?)));
        if !self.groups.is_empty() {
            facts.push(fact(
                "spend by group",
                self.groups.iter().filter_map(spend).collect::<Vec<_>>().join(", "),
            ));
        }
        facts.extend(self.regret.map(|regret| fact("true regret", number(regret))));
        facts.push(fact("certificate", format!("the regret is {}", text::claim(&self.certificate))));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actions = policies::listing("action", &self.policies, 0);
        write!(f, "{}\n\n{}\n{actions}", text::wrapped(&self.headline()), text::aligned(&self.facts()))
    }
}
