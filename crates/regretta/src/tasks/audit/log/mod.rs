//! A certificate for actions that some other system drew, from their probabilities and their rewards.

mod design;
mod guesses;
mod ledger;
mod lifts;
mod queue;
mod scorecard;
mod totals;

use serde::{Deserialize, Serialize};

use crate::certificates::{ActionCertifier, Draw, DrawTest, Outlook, Refutation, RewardRange};
use crate::models::{Feature, check_row};
use crate::numerics::vector::check_length;
use crate::tasks::allocate::MAX_ACTIONS;
use crate::tasks::{Scorecard as _, Stretch, Task};
use crate::{Error, check};
pub use design::{Baseline, Design, Split, check_split};
pub use lifts::{Lift, Lifts, Ranking, Verdict};
use queue::Queue;
pub use scorecard::{Report, Scorecard};

/// A probability in single precision, or with six digits, is off by less than this share.
pub const LAST_DIGITS: f64 = 1e-5;
/// With more than this share of the rewards unknown, those that are known need not be typical.
pub const MOST_UNKNOWN: f64 = 0.1;
/// The most draws in one total. Up to this, a share of them gives back their number exactly.
pub const MAX_COUNT: u64 = 1_000_000_000_000;
/// After its first draws, an action's guess is renewed once in this many, as each renewal takes time.
const RENEWAL: u64 = 32;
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
    /// How the actions were drawn, and what is compared.
    #[serde(default)]
    pub design: Design,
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
            design: Design::default(),
        }
    }
}

impl Settings {
    fn first_action(&self) -> usize {
        self.named + self.randomised
    }

    /// Why a logged probability withdraws the certificate once there are this many policies, if it does.
    #[inline]
    fn breach(&self, probability: f64, policies: usize) -> Option<String> {
        if let Split::Even(count) = self.design.split
            && policies > self.first_action() + count
        {
            return Some(format!("an even split of {count} has drawn more than {count} actions"));
        }
        let least = self.least_probability;
        if probability < least {
            return Some(ActionCertifier::below_the_least(probability, least));
        }
        let others = policies.saturating_sub(self.first_action() + 1);
        (probability + others as f64 * least > 1.0 + LOGGED_ROUNDING).then(|| {
            format!("a probability of {probability} leaves the other actions less than the least that was stated, {least}")
        })
    }

    fn certifier(&self) -> Result<ActionCertifier, Error> {
        if self.least_probability != 0.0 {
            check::fraction("the least probability", self.least_probability)?;
        }
        if self.named.saturating_add(self.randomised).max(self.actions.unwrap_or(0)) > MAX_ACTIONS {
            return Err(Error::invalid(
                "the actions, and the policies,",
                format!("must be at most {MAX_ACTIONS}"),
            ));
        }
        self.check_design()?;
        let Some(actions) = self.actions else {
            let mut certifier = ActionCertifier::open(self.range, self.delta)?;
            return certifier.extend_to(self.first_action()).and(Ok(certifier));
        };
        ActionCertifier::new(self.first_action() + actions, self.range, self.delta)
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
    /// For each column of units, such as users, the action that this round's unit last had. A column keeps its place.
    pub earlier: Vec<Option<usize>>,
    /// Under [`Split::Logged`], every action's probability.
    pub distribution: Vec<f64>,
    /// The covariates by rising index, which must have been known before the draw.
    pub features: Vec<Feature>,
    /// Under [`Baseline::Joining`], the action that is the baseline, if an earlier round has drawn it.
    pub baseline: Option<usize>,
    /// For totals, the draws of its action. Its reward is then the share of them whose reward was 1.
    pub count: u64,
    /// For totals, whether all of its draws, and those of later rounds, came after those of the earlier rounds.
    pub opens_period: bool,
}

impl Logged {
    /// A round whose action was drawn with this probability; set the other fields as the settings call for.
    pub fn new(probability: f64) -> Self {
        Self {
            probability,
            action: None,
            choices: Vec::new(),
            targets: Vec::new(),
            earlier: Vec::new(),
            distribution: Vec::new(),
            features: Vec::new(),
            baseline: None,
            count: 1,
            opens_period: false,
        }
    }
}

/// A logged round that awaits its reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    draw: Draw,
    probability: f64,
    /// Its number among the rounds of the lifts, if it is one of them.
    number: Option<u64>,
    /// The draws of a total.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

/// How one policy stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Policy {
    /// The rounds in which the log did as it would, or might.
    pub draws: u64,
    /// An interval for its mean reward, unless the certificate is withdrawn.
    pub interval: Option<[f64; 2]>,
    /// Its mean reward by self-normalised importance weights. It guarantees nothing, and there is none once the
    /// certificate is withdrawn, or while many rewards are unknown.
    pub estimate: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tally {
    draws: u64,
    weight: f64,
    weighted_reward: f64,
    /// A fixed action's outlook. It changes only when the action is drawn, so the others cost a round no time.
    standing: Outlook,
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
///
/// It also tests the draws against their probabilities. A log that fails has no certificate, for any of its rounds.
///
/// ```
/// use rand::{Rng, SeedableRng};
/// use regretta::tasks::Task;
/// use regretta::tasks::audit::log::{LogAuditor, Logged, Settings, Split, Verdict};
/// let mut settings = Settings::default();
/// (settings.actions, settings.design.split) = (Some(2), Split::Even(2));
/// let (mut auditor, mut random) = (LogAuditor::new(&settings)?, rand_chacha::ChaCha8Rng::seed_from_u64(1));
/// for _ in 0..5000 {
///     let (mut logged, action) = (Logged::new(0.5), random.random_range(0..2));
///     logged.action = Some(action);
///     auditor.play(logged, &Some(f64::from(random.random_bool([0.1, 0.17][action]))))?;
/// }
/// assert_eq!(auditor.lifts(0, 0.0)?.lifts[0].verdict, Some(Verdict::Better));
/// assert_eq!(auditor.ranking().best, Some(1));
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogAuditor {
    tallies: Vec<Tally>,
    test: DrawTest,
    breach: Option<String>,
    /// The rounds that have ended, those of them that had a reward, and the sum of these.
    ended: u64,
    rewarded: u64,
    reward: f64,
    scorecard: Scorecard,
    queue: Queue,
}

impl LogAuditor {
    /// An auditor that has seen no round.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let certifier = settings.certifier()?;
        Ok(Self {
            tallies: vec![Tally::default(); certifier.policies()],
            test: DrawTest::new(settings.actions, settings.first_action(), settings.floor()),
            breach: None,
            ended: 0,
            rewarded: 0,
            reward: 0.0,
            scorecard: Scorecard::new(settings, certifier),
            queue: Queue::new(settings)?,
        })
    }

    /// What it was told of the run.
    pub fn settings(&self) -> &Settings {
        &self.scorecard.settings
    }

    /// The number of policies so far, with the fixed actions.
    pub fn policies(&self) -> usize {
        self.tallies.len()
    }

    /// The rounds in which the log did as a policy would, or might.
    pub fn draws(&self, policy: usize) -> u64 {
        self.tallies.get(policy).map_or(0, |tally| tally.draws)
    }

    /// Refuses a stored auditor whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.scorecard.validate(self)?;
        self.tallies.iter().try_for_each(|tally| tally.standing.validate())?;
        let first_action = self.settings().first_action();
        let fits = |actions: usize| {
            self.settings().actions.is_none_or(|fixed| fixed == actions)
                && self.test.is_valid(actions, first_action)
                && self.queue.is_valid(self.settings(), actions)
        };
        if self.policies().checked_sub(first_action).is_some_and(fits) {
            return Ok(());
        }
        Err(Error::invalid("the stored auditor", "must have parts that fit together"))
    }

    /// Why the certificate is withdrawn from some round on, if that round broke the range or the least probability.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }

    /// How the draws contradict their probabilities, if they do. It withdraws the certificates of all stretches.
    pub fn refutation(&self) -> Option<Refutation> {
        self.queue
            .settled(self.settings())
            .totals
            .as_ref()
            .map_or(&self.test, |totals| &totals.test)
            .refutation()
    }

    /// Says that a round's reward will never come, so that the lifts of the later rounds need not wait for it.
    pub fn give_up(&mut self, ticket: &Ticket) {
        ticket.number.into_iter().for_each(|number| self.queue.end(&self.scorecard.settings, number, None));
    }

    /// How each policy stands. The intervals all hold together, after every round, with probability `1 - delta`.
    pub fn standings(&self) -> Vec<Policy> {
        let queue = self.queue.settled(self.settings());
        let certifier = queue.totals.as_ref().map_or(&self.scorecard.certifier, |totals| &totals.certifier);
        let intervals =
            certifier.intervals().filter(|_| self.refutation().is_none() && self.breach.is_none());
        let is_typical = certifier.told() as f64 >= (1.0 - MOST_UNKNOWN) * certifier.rounds() as f64;
        let estimate = |policy: usize, tally: &Tally| match (&queue.totals, queue.ledger.arms.get(policy)) {
            (Some(_), Some(arm)) => (arm.weights[0] > 0.0).then(|| arm.weights[1] / arm.weights[0]),
            _ => tally.estimate(),
        };
        let standing = |(policy, tally): (usize, &Tally)| Policy {
            draws: tally.draws,
            interval: intervals.as_ref().and_then(|intervals| intervals.get(policy).copied()),
            estimate: estimate(policy, tally).filter(|_| intervals.is_some() && is_typical),
        };
        self.tallies.iter().enumerate().map(standing).collect()
    }

    fn check(&self, logged: &Logged) -> Result<(), Error> {
        let settings = self.settings();
        check::fraction("the logged probability", logged.probability)?;
        check_length("the list of choices", logged.choices.len(), settings.named)?;
        check::vector("the list of target probabilities", &logged.targets, settings.randomised)?;
        if let Some(target) = logged.targets.iter().find(|target| !(0.0..=1.0).contains(*target)) {
            return Err(Error::invalid("a target probability", format!("must be from 0 to 1, got {target}")));
        }
        let known = self.tallies.len() - settings.first_action();
        settings.check_round(logged)?;
        check_row(&logged.features)?;
        if logged.baseline.is_some_and(|action| action >= known || !self.queue.allows(settings, action)) {
            return Err(Error::invalid("the baseline", "must be an action that is known, and stay the same"));
        }
        let most = settings.arms().filter(|_| settings.design.has_totals).unwrap_or(MAX_ACTIONS);
        let allowed = if settings.actions.is_some() { known } else { most.min(known + 1) };
        match logged.action {
            Some(action) if action < allowed => Ok(()),
            None if settings.actions == Some(0) => Ok(()),
            _ => Err(Error::invalid("the logged action", format!("must be one of the first {allowed}"))),
        }
    }

    /// A guess from the rewards that were told before this draw.
    fn guess(&self, policy: usize) -> f64 {
        let overall = match self.rewarded {
            0 => self.settings().range.at(0.5),
            count => self.reward / count as f64,
        };
        self.tallies.get(policy).map_or(overall, |tally| tally.guess(overall))
    }

    /// How the round bears on each policy.
    fn draw(&mut self, logged: &Logged, common: f64) -> Draw {
        let settings = &self.scorecard.settings;
        let (named, first_action, varies) = (settings.named, settings.first_action(), settings.varies());
        let outlook = |action: usize| {
            let (least, guess) = self.queue.prospect(settings, logged, common, action);
            Outlook::new(least, settings.range.at(guess))
        };
        let mut draw = Draw::default();
        for (policy, target) in (named..).zip(&logged.targets) {
            draw.weighted(policy, self.guess(policy), target / logged.probability);
        }
        let known = self.tallies.len() - first_action;
        for (policy, &choice) in logged.choices.iter().enumerate() {
            // The least probability says nothing of an action that the log may be unable to draw.
            let own = match choice.filter(|&action| action < known) {
                Some(action) if varies => outlook(action),
                Some(action) if settings.least(action) > 0.0 => {
                    Outlook::new(settings.least(action), self.guess(policy))
                }
                _ => Outlook::BLIND,
            };
            if choice.is_some() && choice == logged.action {
                draw.drawn(policy, own, logged.probability);
            } else if own != Outlook::BLIND {
                draw.passed(policy, own);
            }
        }
        let Some(action) = logged.action else { return draw };
        let policy = first_action + action;
        for other in (0..if varies { known } else { 0 }).filter(|&other| other != action) {
            draw.passed(first_action + other, outlook(other));
        }
        let least_probability = if varies { 0.0 } else { settings.least(action) };
        match self.tallies.get(policy) {
            Some(_) if varies => draw.drawn(policy, outlook(action), logged.probability),
            Some(tally) => draw.drawn(policy, tally.standing, logged.probability),
            None => {
                // This very draw named the action, so no bet is placed on it.
                draw.drawn(policy, Outlook::BLIND, 1.0);
                self.tallies.push(Tally::default());
            }
        }
        let Tally { draws, standing, .. } = self.tallies[policy];
        if least_probability > 0.0
            && (draws < RENEWAL || draws.is_multiple_of(RENEWAL) || standing == Outlook::BLIND)
        {
            self.tallies[policy].standing = Outlook::new(least_probability, self.guess(policy));
            draw.stand(policy, self.tallies[policy].standing);
        }
        draw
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

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn decide_step(&mut self, mut logged: Logged) -> Result<Ticket, Error> {
        self.check(&logged)?;
        let least = self.settings().least_probability.max(self.settings().stated(&logged).unwrap_or(0.0));
        if logged.probability >= least * (1.0 - LAST_DIGITS) {
            logged.probability = logged.probability.max(least);
        }
        let (known, common) =
            (self.tallies.len() - self.settings().first_action(), self.queue.common(&logged));
        let (draw, probability) = (self.draw(&logged, common), logged.probability);
        draw.weights(probability).for_each(|(policy, _)| self.tallies[policy].draws += logged.count);
        // For totals this test is not read, but it keeps the list of the actions.
        self.test.record((logged.action, probability), &logged.earlier, draw.weights(probability));
        let count = self.settings().design.has_totals.then_some(logged.count);
        let number = Some(self.queue.issue(&self.scorecard.settings, logged, known, common));
        if self.breach.is_none() {
            self.breach = self.settings().breach(probability, self.tallies.len());
        }
        Ok(Ticket { draw, probability, number, count })
    }

    fn step(&mut self, ticket: &Ticket, &reward: &Option<f64>) -> Result<Option<f64>, Error> {
        self.validate_ticket(ticket)?;
        reward.map(|reward| check::number("the reward", reward)).transpose()?;
        self.ended += 1;
        if let Some(number) = ticket.number {
            let settings = &self.scorecard.settings;
            self.queue.end(settings, number, reward.map(|reward| settings.range.place(reward)));
        }
        let Some(reward) = reward else { return Ok(None) };
        if self.breach.is_none() {
            self.breach = self.settings().range.breach(reward);
        }
        self.rewarded += 1;
        self.reward += reward;
        for (policy, weight) in ticket.draw.weights(ticket.probability) {
            self.tallies[policy].weight += weight;
            self.tallies[policy].weighted_reward += weight * reward;
        }
        Ok(Some(reward))
    }

    fn trim(ticket: &mut Ticket) {
        ticket.draw.trim();
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check::fraction("the logged probability", ticket.probability)?;
        ticket.draw.validate_evidence(self.tallies.len())
    }

    fn rounds(&self) -> u64 {
        self.ended
    }

    fn report(&self) -> Report {
        let mut report = self.scorecard.report();
        let queue = self.queue.settled(self.settings());
        if let Some(totals) = &queue.totals {
            let certificate = self.scorecard.certificate_of(&totals.certifier);
            report.certificate = self.breach.iter().fold(certificate, crate::Guarantee::withdraw);
            report.mean_reward = totals.certifier.mean_reward();
            report.missing_rewards = queue.ledger.unknown;
        }
        if self.refutation().is_some() {
            report.certificate =
                report.certificate.withdraw("the draws contradict their logged probabilities");
        }
        report
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let mut certifier =
            self.scorecard.certifier.fresh(self.settings().delta * stretch.share, self.breach());
        for (policy, tally) in self.tallies.iter().enumerate() {
            certifier.stand(policy, tally.standing);
        }
        Scorecard::new(self.settings(), certifier)
    }
}
