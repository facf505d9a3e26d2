//! A certificate for actions that some other system drew, from their probabilities and their rewards.

use serde::{Deserialize, Serialize};

use crate::Status::{Assumed, Checked};
use crate::certificates::{ActionCertifier, Draw, Outlook, RewardRange};
use crate::numerics::rounding::Sum;
use crate::tasks::allocate::MAX_ACTIONS;
use crate::tasks::{Scorecard as _, Stretch, Task};
use crate::{Error, Guarantee, check};

/// A log may give its probabilities to two decimals, so theirs can sum to this much over 1.
const LOGGED_ROUNDING: f64 = 0.01;

/// What is known of a logged run. All of it must have been known before the run.
///
/// The policies are those that name an action in each round, then the randomised ones, and then the fixed actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The number of policies that name an action.
    pub named: usize,
    /// The number of randomised policies.
    pub randomised: usize,
    /// The number of fixed actions; `None` if each joins when the log first draws it.
    pub actions: Option<usize>,
    /// The range of every action's reward.
    pub range: RewardRange,
    /// A probability that every action had at least, in every round; 0 if none is known.
    pub least_probability: f64,
    /// The probability with which the certificate may fail.
    pub delta: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            named: 0,
            randomised: 0,
            actions: None,
            range: RewardRange::UNIT,
            least_probability: 0.0,
            delta: 0.05,
        }
    }
}

impl Settings {
    fn first_action(&self) -> usize {
        self.named + self.randomised
    }

    fn certifier(&self, share: f64) -> Result<ActionCertifier, Error> {
        if self.least_probability != 0.0 {
            check::fraction("the least probability", self.least_probability)?;
        }
        if self.named.saturating_add(self.randomised).max(self.actions.unwrap_or(0)) > MAX_ACTIONS {
            return Err(Error::invalid(
                "the actions, and the policies,",
                format!("must be at most {MAX_ACTIONS}"),
            ));
        }
        let Some(actions) = self.actions else {
            let mut certifier = ActionCertifier::open(self.range, self.delta * share)?;
            return certifier.extend_to(self.first_action()).and(Ok(certifier));
        };
        ActionCertifier::new(self.first_action() + actions, self.range, self.delta * share)
    }
}

/// One round of a log, before its reward.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Logged {
    /// The probability with which the logged action was drawn.
    pub probability: f64,
    /// Which of the fixed actions it is. Those that join are numbered in the order of their first draws.
    pub action: Option<usize>,
    /// For each policy that names an action, which one; `None` for one that is not among the fixed actions.
    pub choices: Vec<Option<usize>>,
    /// For each randomised policy, its probability of this action.
    pub targets: Vec<f64>,
}

impl Logged {
    /// A round whose action was drawn with this probability; set the other fields as the settings call for.
    pub fn new(probability: f64) -> Self {
        Self { probability, action: None, choices: Vec::new(), targets: Vec::new() }
    }
}

/// A logged round that awaits its reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    draw: Draw,
    probability: f64,
    /// The policies that the reward says something of, each with its weight in their estimates.
    weights: Vec<(usize, f64)>,
}

/// How a stretch of the log stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The mean of the rewards that have come.
    pub mean_reward: Option<f64>,
    /// The rounds that ended without a reward. They count at their worst.
    pub missing_rewards: u64,
    /// A bound on how much more reward the best of the policies would have had.
    pub certificate: Guarantee,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    settings: Settings,
    certifier: Option<ActionCertifier>,
    scored: u64,
    missing: u64,
    reward: Sum,
}

impl Scorecard {
    fn new(settings: &Settings, certifier: Option<ActionCertifier>) -> Self {
        Self { settings: settings.clone(), certifier, scored: 0, missing: 0, reward: Sum::default() }
    }

    fn try_issue(&mut self, ticket: &Ticket) -> Result<(), Error> {
        let Some(certifier) = &mut self.certifier else { return Ok(()) };
        certifier.issue(&ticket.draw)?;
        let (probability, least) = (ticket.probability, self.settings.least_probability);
        certifier.vet_probability(probability, least);
        let others = certifier.policies().saturating_sub(self.settings.first_action() + 1);
        if probability + others as f64 * least > 1.0 + LOGGED_ROUNDING {
            certifier.withdraw(format!(
                "a probability of {probability} leaves the other actions less than the least that was stated, {least}"
            ));
        }
        Ok(())
    }

    fn try_record(&mut self, ticket: &Ticket, reward: Option<f64>) -> Result<(), Error> {
        let Some(reward) = reward else {
            // The certifier goes on counting the round as pending.
            self.missing += 1;
            return Ok(());
        };
        self.certifier.iter_mut().try_for_each(|certifier| certifier.record(&ticket.draw, reward))?;
        self.scored += 1;
        self.reward.add(reward);
        Ok(())
    }

    fn mean_reward(&self) -> Option<f64> {
        (self.scored > 0).then(|| self.reward.value() / self.scored as f64)
    }

    fn certificate(&self) -> Guarantee {
        let Settings { actions, least_probability: least, .. } = self.settings;
        let comparator = match (self.settings.first_action(), actions) {
            (0, None) => "the best fixed action of those drawn by the end of these rounds",
            (0, Some(_)) => "the best fixed action",
            (1, Some(0)) => "the policy",
            (_, Some(0)) => "the best of the policies",
            (_, None) => "the best of the policies and of the actions drawn by the end of these rounds",
            (_, Some(_)) => "the best of the policies and of the fixed actions",
        };
        let Some(certifier) = &self.certifier else {
            return Guarantee {
                name: "C6".to_owned(),
                comparator: comparator.to_owned(),
                ..crate::tasks::uncertified()
            };
        };
        let mut guarantee = Guarantee { comparator: comparator.to_owned(), ..certifier.certificate() }
            .assuming(Assumed, "each action was drawn at random, with the probability in the log")
            .assuming(Assumed, "the log has every round, in the order of the draws");
        if self.settings.first_action() > 0 {
            guarantee =
                guarantee.assuming(Assumed, "the policies were fixed before the run, not fitted to this log");
        }
        if least > 0.0 {
            guarantee = guarantee
                .assuming(
                    Assumed,
                    format!("every action had a probability of at least {least} in every round"),
                )
                .assuming(Checked, "no probability in the log is below that, or leaves the others less");
        }
        guarantee
    }
}

impl crate::tasks::Scorecard<LogAuditor> for Scorecard {
    fn issue(&mut self, ticket: &Ticket) {
        // The auditor has accepted this very draw, and below this very round.
        let _ = self.try_issue(ticket);
    }

    fn record(&mut self, ticket: &Ticket, &reward: &Option<f64>) {
        let _ = self.try_record(ticket, reward);
    }

    fn report(&self) -> Report {
        let mean_reward = self.mean_reward();
        Report { mean_reward, missing_rewards: self.missing, certificate: self.certificate() }
    }

    fn validate(&self, auditor: &LogAuditor) -> Result<(), Error> {
        self.certifier.iter().try_for_each(ActionCertifier::validate)?;
        let capacity = auditor.scorecard.settings.certifier(1.0)?.capacity();
        if self.settings == auditor.scorecard.settings
            && self.certifier.iter().all(|own| own.capacity() == capacity)
        {
            return Ok(());
        }
        Err(Error::invalid("the stored books", "must fit the policies"))
    }
}

/// How one policy stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Policy {
    /// The rounds in which the log did as it would, or might.
    pub draws: u64,
    /// An interval for its mean reward, unless the certificate is withdrawn.
    pub interval: Option<[f64; 2]>,
    /// Its mean reward by self-normalised importance weights. It guarantees nothing.
    pub estimate: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tally {
    draws: u64,
    weight: f64,
    weighted_reward: f64,
}

impl Tally {
    fn estimate(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.weighted_reward / self.weight)
    }

    /// The estimate, drawn towards the log's `overall` mean, so that one lucky first reward does not mislead for long.
    fn guess(&self, overall: f64) -> f64 {
        const PRIOR_DRAWS: f64 = 10.0;
        let trust = self.draws as f64 / (self.draws as f64 + PRIOR_DRAWS);
        self.estimate().map_or(overall, |estimate| overall + trust * (estimate - overall))
    }
}

/// Certifies a bandit or A/B log, whatever system made it, and gives each policy an interval for its mean reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogAuditor {
    tallies: Vec<Tally>,
    scorecard: Scorecard,
}

impl LogAuditor {
    /// An auditor that has seen no round.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let certifier = settings.certifier(1.0)?;
        let tallies = vec![Tally::default(); certifier.policies()];
        Ok(Self { tallies, scorecard: Scorecard::new(settings, Some(certifier)) })
    }

    /// What it was told of the run.
    pub fn settings(&self) -> &Settings {
        &self.scorecard.settings
    }

    /// Refuses a stored auditor whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.scorecard.validate(self)?;
        let policies = self.scorecard.certifier.as_ref().map_or(0, ActionCertifier::policies);
        crate::numerics::vector::check_length(
            "the list of policies",
            self.tallies.len(),
            policies.max(self.settings().first_action()),
        )
    }

    /// Why the certificate is withdrawn, if a round broke a checked assumption.
    pub fn breach(&self) -> Option<&str> {
        self.scorecard.certifier.as_ref()?.breach()
    }

    /// How each policy stands. The intervals all hold together, after every round, with probability `1 - delta`.
    pub fn standings(&self) -> Vec<Policy> {
        let intervals = self.scorecard.certifier.as_ref().and_then(ActionCertifier::intervals);
        let standing = |(policy, tally): (usize, &Tally)| Policy {
            draws: tally.draws,
            interval: intervals.as_ref().and_then(|intervals| intervals.get(policy).copied()),
            estimate: tally.estimate(),
        };
        self.tallies.iter().enumerate().map(standing).collect()
    }

    fn check(&self, logged: &Logged) -> Result<(), Error> {
        let settings = self.settings();
        check::fraction("the logged probability", logged.probability)?;
        crate::numerics::vector::check_length("the list of choices", logged.choices.len(), settings.named)?;
        check::vector("the list of target probabilities", &logged.targets, settings.randomised)?;
        if let Some(target) = logged.targets.iter().find(|target| !(0.0..=1.0).contains(*target)) {
            return Err(Error::invalid("a target probability", format!("must be from 0 to 1, got {target}")));
        }
        let known = self.tallies.len() - settings.first_action();
        let allowed = if settings.actions.is_some() { known } else { MAX_ACTIONS.min(known + 1) };
        match logged.action {
            Some(action) if action < allowed => Ok(()),
            None if settings.actions == Some(0) => Ok(()),
            _ => Err(Error::invalid("the logged action", format!("must be one of the first {allowed}"))),
        }
    }

    /// The guesses come from the rewards that were told before this draw.
    fn ticket(&self, logged: &Logged) -> Ticket {
        let Settings { named, range, least_probability, .. } = *self.settings();
        let first_action = self.settings().first_action();
        let overall = self.scorecard.mean_reward().unwrap_or(range.at(0.5));
        let guess = |policy: usize| self.tallies[policy].guess(overall);
        let mut ticket =
            Ticket { draw: Draw::default(), probability: logged.probability, weights: Vec::new() };
        for (policy, target) in (named..).zip(&logged.targets) {
            ticket.draw.weighted(policy, guess(policy), target / logged.probability);
            ticket.weights.extend((*target > 0.0).then_some((policy, target / logged.probability)));
        }
        let drawn = logged.action.map(|action| first_action + action);
        let known = self.tallies.len() - first_action;
        let actions = (0..known).map(|action| (first_action + action, Some(action)));
        for (policy, choice) in logged.choices.iter().copied().enumerate().chain(actions) {
            // The least probability says nothing of an action that the log may be unable to draw.
            let least = if choice.is_some_and(|action| action < known) { least_probability } else { 0.0 };
            if choice.is_some() && choice == logged.action {
                ticket.draw.drawn(policy, Outlook::new(least, guess(policy)), logged.probability);
                ticket.weights.push((policy, 1.0 / logged.probability));
            } else if least > 0.0 {
                ticket.draw.passed(policy, Outlook::new(least, guess(policy)));
            }
        }
        // This very draw named the action, so no bet is placed on it.
        if let Some(policy) = drawn.filter(|&policy| policy == self.tallies.len()) {
            ticket.draw.drawn(policy, Outlook::BLIND, 1.0);
            ticket.weights.push((policy, 1.0 / logged.probability));
        }
        ticket
    }
}

impl Task for LogAuditor {
    type Context = Logged;
    type Ticket = Ticket;
    /// The reward; `None` if it will never come.
    type Outcome = Option<f64>;
    type Score = Option<f64>;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide(&mut self, logged: Logged) -> Result<Ticket, Error> {
        self.check(&logged)?;
        let ticket = self.ticket(&logged);
        self.scorecard.try_issue(&ticket)?;
        for &(policy, _) in &ticket.weights {
            self.tallies.resize(self.tallies.len().max(policy + 1), Tally::default());
            self.tallies[policy].draws += 1;
        }
        Ok(ticket)
    }

    fn observe(&mut self, ticket: &Ticket, &reward: &Option<f64>) -> Result<Option<f64>, Error> {
        self.validate_ticket(ticket)?;
        self.scorecard.try_record(ticket, reward)?;
        let Some(reward) = reward else { return Ok(None) };
        let range = self.settings().range;
        for &(policy, weight) in &ticket.weights {
            self.tallies[policy].weight += weight;
            self.tallies[policy].weighted_reward += weight * range.at(range.place(reward));
        }
        Ok(Some(reward))
    }

    fn trim(ticket: &mut Ticket) {
        ticket.draw.trim();
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        if ticket.weights.iter().all(|&(policy, _)| policy < self.tallies.len()) {
            return ticket.draw.validate(self.tallies.len());
        }
        Err(Error::invalid("the ticket", "must be one of this auditor's"))
    }

    fn rounds(&self) -> u64 {
        self.scorecard.scored + self.scorecard.missing
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let certifier = || {
            let mut certifier =
                self.settings().certifier(stretch.share)?.for_stretch_of(self.scorecard.certifier.as_ref());
            certifier.extend_to(self.tallies.len()).and(Ok(certifier))
        };
        Scorecard::new(self.settings(), stretch.certified.then(certifier).and_then(Result::<_, Error>::ok))
    }
}
