//! A certificate for actions that some other system drew, from their probabilities and their rewards.

mod design;
mod guesses;
mod ledger;
mod lifts;
mod merge;
mod queue;
mod scorecard;
mod settings;
mod task;
mod totals;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::certificates::{DrawTest, Outlook, Refutation};
use crate::tasks::Scorecard as _;
pub use design::{Baseline, Design, Split, check_split};
pub(in crate::tasks) use lifts::verdict;
pub use lifts::{Lift, Lifts, Ranking, Verdict};
use queue::Queue;
pub(in crate::tasks) use queue::is_overdue;
pub use scorecard::{Report, Scorecard};
pub use settings::{Logged, Settings, Ticket};

/// A probability in single precision, or with six digits, is off by less than this share.
pub const LAST_DIGITS: f64 = 1e-5;
/// With more than this share of the rewards unknown, those that are known need not be typical.
pub const MOST_UNKNOWN: f64 = 0.1;
/// The most draws in one total. Up to this, a share of them gives back their number exactly.
pub const MAX_COUNT: u64 = 1_000_000_000_000;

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
    /// The rounds that have ended.
    ended: u64,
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
        let queue = self.queue.settled(self.settings());
        let test = queue.totals.as_ref().map_or(&self.test, |totals| &totals.test);
        // An action that a policy names can be drawn, so only a fault explains why it is drawn too seldom.
        let seldom = || self.unsupported().into_iter().find(|&policy| policy < self.settings().named);
        test.refutation().or_else(|| seldom().map(Refutation::Disagreement))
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
}
