//! The result of `allocate` as JSON and as text.

use std::fmt;

use regretta::Guarantee;
use regretta::limits::Standing;
use regretta::tasks::allocate::{Action, Allocator, Baseline, Report};
use regretta::tasks::audit::log::Verdict;
use regretta::tasks::{Task, Window};
use serde::Serialize;

use super::Settings;
use super::lifts::{Lifts, counting};
use super::page::{Rounds, Snapshot};
use super::policies::{self, POLICIES, Policy};
use super::state::Allocation;
use crate::attention::Concern;
use crate::audit::log::{LogAudit, RANDOM};
use crate::session::{Recap, rounds_of};
use crate::text::{self, Fact, fact, number};
use crate::{DEFAULT_DELTA, limits};

/// The name of its own draws among the lifts.
const OWN: &str = "allocate";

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
    /// Of its own draws over its baseline, and then of the policy that it has learnt from a log.
    #[serde(flatten)]
    pub(super) lifts: Lifts,
    /// Whether all its rounds are a log's, which the figures are then about.
    #[serde(skip)]
    pub(super) is_of_log: bool,
    #[serde(skip)]
    lift_words: String,
    #[serde(skip)]
    had_absences: bool,
    /// The first this many of the policies are no actions.
    #[serde(skip)]
    pub(super) named: usize,
    /// The log's rounds that have no reward.
    #[serde(skip)]
    missing: u64,
    pub(super) rounds: u64,
    /// The rounds that it has learnt from logs.
    logged_rounds: u64,
    pub(super) mean_reward: Option<f64>,
    /// Known only where every round showed every action's reward.
    pub(super) regret: Option<f64>,
    pub(super) certificate: Guarantee,
    /// The mean cost of a decision.
    pub(super) spend: Option<f64>,
    pub(super) limit_met: Option<bool>,
    pub(super) limits: Vec<Standing>,
    pub(super) groups: Vec<Group>,
    /// Every action that it has had, in the order of their numbers.
    actions: Vec<String>,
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

impl Allocation {
    pub(super) fn is_of_log(&self) -> bool {
        self.trial.is_some() && self.allocator.decisions() == 0
    }

    pub(super) fn lifts(&self) -> Lifts {
        let logged = self.trial.as_ref().map(LogAudit::lifts).unwrap_or_default();
        let Some(own) = self.allocator.lifts().filter(|_| !self.is_of_log()) else { return logged };
        let baseline = match self.allocator.settings().baseline {
            Some(Baseline::Action(action)) => self.roster.names().get(action).map(String::as_str),
            _ => Some(RANDOM),
        };
        let mut lifts = Lifts::new(&own, &[OWN], baseline, 1);
        lifts.lifts.extend(logged.lifts.into_iter().take(1));
        lifts
    }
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
        let standings = allocator.standings();
        if let Some(Baseline::Action(action)) = allocator.settings().baseline
            && roster.is_open()
            && allocator.rounds() >= 100
            && standings.get(action).is_some_and(|standing| standing.mean_reward == Some(0.0))
        {
            let finding = format!(
                "the baseline {:.60?} is no row's label, so any action beats it",
                roster.names()[action]
            );
            recap.attention.add(Concern::Input, finding);
        }
        let trial = allocation.trial.as_ref().map(|audit| (audit, audit.report(&mut recap.attention)));
        let mut outcome = Self {
            lifts: allocation.lifts(),
            is_of_log: allocation.is_of_log(),
            lift_words: String::new(),
            had_absences: allocator.had_absences(),
            named: 0,
            actions: roster.names().to_vec(),
            missing: 0,
            logged_rounds: trial.as_ref().map_or(0, |(audit, _)| audit.rounds()),
            rounds: allocator.rounds(),
            mean_reward: recap.lifetime.mean_reward,
            regret: recap.lifetime.regret,
            certificate,
            spend: recap.lifetime.spend,
            limit_met: (!limits.is_empty()).then(|| limits.iter().all(|limit| limit.met)),
            limits,
            groups: groups.iter().zip(allocator.groups()).map(group).collect(),
            policies: roster.names().iter().zip(standings).map(policy).collect(),
            settings: settings.clone(),
            recap,
            trace: Vec::new(),
            history: Rounds::default(),
        };
        if let Some((audit, report)) = trial.filter(|_| outcome.is_of_log) {
            (outcome.rounds, outcome.policies) = (audit.rounds(), audit.policies());
            (outcome.mean_reward, outcome.certificate, outcome.spend) =
                (report.mean_reward, report.certificate, None);
            (outcome.missing, outcome.named) = (report.missing_rewards, audit.named());
        }
        outcome.lift_words = outcome.lift_sentence().unwrap_or_default();
        outcome
    }

    /// The first lift as a sentence, followed by a space.
    fn lift_sentence(&self) -> Option<String> {
        let Settings { baseline, cap, default_reward, wait, .. } = &self.settings;
        let lift = self
            .lifts
            .lifts
            .first()
            .filter(|lift| self.is_of_log || (baseline.is_some() && lift.name == OWN))?;
        let [lower, upper] = lift.ends()?;
        if self.lifts.lift_rounds.rounds == 0 {
            return Some("The lift covers no round yet. ".to_owned());
        }
        let baseline = match self.policies[self.named..].iter().any(|policy| policy.name == lift.baseline) {
            true => format!("always {:?}", lift.baseline),
            false if self.settings.budget.is_some() => "spending the budget at random".to_owned(),
            false => "acting at random".to_owned(),
        };
        let (subject, verb) = match self.is_of_log {
            true => ("The policy as it was learnt row by row", "would have earned"),
            false => ("Allocating", "earned"),
        };
        let (verdict, [low, high], direction) = match lift.verdict {
            Some(Verdict::Better) => ("beats", [lower, upper], "more"),
            Some(Verdict::Worse) => ("loses to", [-upper, -lower], "less"),
            _ => ("is undecided against", [lower, upper], "more"),
        };
        let late = wait.map(|wait| format!(", also after a wait of {wait}")).filter(|_| !self.is_of_log);
        Some(format!(
            "{subject} {verdict} {baseline}: {} it {verb} {} to {} a round {direction}{}{}, {}. ",
            self.lifts.rounds(),
            text::lower_bound(low),
            text::upper_bound(high),
            counting(*cap, *default_reward),
            late.unwrap_or_default(),
            self.confidence(),
        ))
    }

    fn confidence(&self) -> String {
        format!(
            "with probability {}",
            text::percent_at_least(1.0 - self.settings.delta.unwrap_or(DEFAULT_DELTA))
        )
    }

    /// On what the table of the lifts rests.
    pub(super) fn lift_terms(&self) -> String {
        let (confidence, has_own) =
            (self.confidence(), self.lifts.lifts.first().is_some_and(|lift| lift.name == OWN));
        let holdout =
            if self.settings.holdout.is_some_and(|share| share > 0.0) { ", the holdout's too" } else { "" };
        let own = format!(
            "The lift of {OWN} is of all its draws{holdout}, and holds however often you look, {confidence}."
        );
        let logged = format!(
            "The lifts on the log's {} rounds hold together, however often you look, {confidence}; the relative ones take that risk twice. They assume that the context was known before each draw.",
            self.logged_rounds
        );
        let parts = [(has_own && !self.is_of_log).then_some(own), (self.logged_rounds > 0).then_some(logged)];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn subject(&self) -> [&'static str; 2] {
        match self.had_absences {
            _ if self.is_of_log => POLICIES,
            true => ["action", "mean reward of all rounds if taken when available"],
            false => ["action", POLICIES[1]],
        }
    }

    /// How the actions did lately and in all.
    pub(super) fn headline(&self) -> String {
        let conclusion = limits::conclusion(&self.limits);
        let lift = &self.lift_words;
        let Some(lately) = self.recap.lately() else {
            let rounds = if self.is_of_log {
                format!("It has learnt from {} rounds of a log.", self.rounds)
            } else {
                "No reward has come yet.".to_owned()
            };
            return format!("{lift}{rounds}{conclusion}");
        };
        format!(
            "{lift}In rounds {} the mean reward was {}. {}{conclusion}",
            rounds_of(lately),
            mean_reward(lately),
            policies::sentence("the actions drawn", &self.certificate, self.rounds + self.recap.unscored),
        )
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let mean = policies::mean_reward(
            self.mean_reward,
            self.rounds - self.missing,
            self.rounds + self.recap.unscored,
        );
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
        let Settings { cap, default_reward, wait, limit, .. } = &self.settings;
        if self.is_of_log && !self.limits.is_empty() {
            facts.push(fact("spending", "is what the policy would have spent on these rows"));
        }
        facts.extend(cap.map(|cap| fact("cap", format!("every figure counts a larger reward as {cap}"))));
        facts.extend(default_reward.map(|value| {
            let late = wait.map(|wait| format!(", also after a wait of {wait}")).unwrap_or_default();
            let others = if limit.is_empty() { "" } else { "; an outcome that has a limit then counts as 0" };
            fact("blanks", format!("count as {value}{late}{others}"))
        }));
        let waiting = self.lifts.lift_rounds.waiting;
        if waiting > 0 {
            facts.push(fact(
                "not in the lift",
                format!("the last {waiting} rounds, which wait for their reward or an earlier one"),
            ));
        }
        let spend = |group: &Group| Some(format!("{} {}", group.name, number(group.spend?)));
        if !self.groups.is_empty() {
            facts.push(fact(
                "spend by group",
                self.groups.iter().filter_map(spend).collect::<Vec<_>>().join(", "),
            ));
        }
        facts.extend(self.regret.map(|regret| fact("true regret", number(regret))));
        let subject = if self.is_of_log { "the log's own regret" } else { "the regret" };
        facts.push(fact("certificate", format!("{subject} is {}", text::claim(&self.certificate))));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actions = policies::listing(self.subject(), &self.policies, self.named);
        let lifts = self.lifts.listing(&self.lift_terms());
        write!(
            f,
            "{}\n\n{lifts}{}\n{actions}",
            text::wrapped(&self.recap.paragraph(self.headline())),
            text::aligned(&self.facts())
        )
    }
}
