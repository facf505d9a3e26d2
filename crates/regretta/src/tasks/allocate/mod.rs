//! One of several actions for each context, learnt from the drawn action's reward alone.

mod exploration;
mod scorecard;
mod settings;
mod spending;
mod terms;

use std::iter::zip;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{Scorecard as _, Stretch, Task};
use crate::certificates::{Draw, Outlook};
use crate::limits::Standing;
use crate::linalg::kernels::dispatch;
use crate::models::arms::{Arms, Belief, Terms};
use crate::models::{Feature, check_row};
use crate::numerics::Real;
use crate::numerics::logistic::sigmoid;
use crate::{Error, check};
use exploration::Exploration;
pub use scorecard::{Report, Scorecard};
pub(super) use scorecard::{mean_reward, unsolved};
pub use settings::{MAX_ACTIONS, MAX_GROUPS, Settings};
use spending::Spending;
use terms::Scales;

/// The draw has 53 random bits, so it cannot give a much smaller probability than this.
const LEAST_PROBABILITY: f64 = 1e-15;
/// The standard deviations that optimism adds to the log-odds. From 0.6 to 1 it matters little.
const OPTIMISM: f64 = 0.8;

/// What is known before a draw.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Context {
    /// The features, by rising index.
    pub features: Vec<Feature>,
    /// The group, below [`MAX_GROUPS`], for a limit on the gap.
    pub group: usize,
    /// The action that a journal says was drawn in this round, with its probability.
    pub answered: Option<(usize, f64)>,
}

impl From<Vec<Feature>> for Context {
    fn from(features: Vec<Feature>) -> Self {
        Self { features, group: 0, answered: None }
    }
}

/// A drawn action that awaits its reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The action.
    pub action: usize,
    /// The probability with which it was drawn.
    pub probability: f64,
    cost: f64,
    /// The reward that was expected of it, as a place in the range.
    expected: f64,
    terms: Terms,
    draw: Draw,
}

/// What a round showed. The allocator learns from the drawn action's reward alone; the others give the true regret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rewards {
    /// The drawn action's reward.
    Drawn(f64),
    /// Every action's reward.
    All(Vec<f64>),
    /// The one action whose reward is 1. The others have 0.
    Label(usize),
}

impl Rewards {
    /// The reward of the action that a ticket drew.
    pub fn of(&self, ticket: &Ticket) -> f64 {
        match self {
            &Self::Drawn(reward) => reward,
            Self::All(rewards) => rewards.get(ticket.action).copied().unwrap_or(f64::NAN),
            &Self::Label(action) => f64::from(action == ticket.action),
        }
    }
}

/// What a round earned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The drawn action's reward.
    pub reward: f64,
    rewards: Rewards,
    /// The number of actions after this round.
    actions: usize,
    /// How a reward that it showed left the range.
    breach: Option<String>,
}

/// How one action stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// How often it was drawn.
    pub draws: u64,
    /// An interval for the mean reward of taking it in every round, unless the certificate is withdrawn.
    pub interval: Option<[f64; 2]>,
    /// That mean itself, if every round scored has shown every action's reward.
    pub mean_reward: Option<f64>,
}

/// Draws one of several actions for each context, and certifies the result from the drawn actions' rewards alone.
///
/// - **Setting:** rewards in a known range, which may come late or never. Features of any scale. Nothing to tune.
/// - **Update:** a Bayesian logistic regression for each action. Most of the probability goes to the best optimistic
///   reward less the price of its cost. The rest is spread evenly, or by inverse-gap weights.
/// - **Guarantee:** C6, whatever the rewards are: see [`ActionCertifier`]. The budget holds after every round.
/// - **Source:** inverse-gap weights are those of Abe and Long (1999).
/// - **Cost:** a step for each term of each action, and the square of up to 64 terms for each of the few best.
///
/// ```
/// use regretta::tasks::Task;
/// use regretta::tasks::allocate::{Allocator, Rewards, Settings};
/// let mut allocator = Allocator::new(Settings::new(2))?;
/// for round in 0..2000 {
///     let age = f64::from(round * 37 % 80);
///     let ticket = allocator.decide(vec![(0, age)].into())?;
///     let is_right = (ticket.action == 1) == (age >= 40.0);
///     allocator.observe(&ticket, &Rewards::Drawn(f64::from(is_right)))?;
/// }
/// // With probability 95% it is ahead of both fixed actions.
/// assert!(allocator.report().certificate.value.unwrap() < 0.0);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocator {
    settings: Settings,
    random: ChaCha8Rng,
    scales: Scales,
    model: Arms,
    exploration: Exploration,
    spending: Option<Spending>,
    draws: Vec<u64>,
    scored: u64,
    breach: Option<String>,
    /// Whether another learner made its latest decisions, and so perhaps the answers that a journal holds.
    is_converted: bool,
    #[serde(skip)]
    latest: Vec<f64>,
    scorecard: Scorecard,
}

impl Allocator {
    /// An allocator that has seen no round.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        let actions = settings.actions;
        let mut allocator = Self {
            random: ChaCha8Rng::seed_from_u64(settings.seed),
            scales: Scales::default(),
            model: Arms::default(),
            exploration: Exploration::default(),
            spending: settings.costs.as_ref().map(|costs| Spending::new(costs, &settings)).transpose()?,
            draws: Vec::new(),
            scored: 0,
            breach: None,
            is_converted: false,
            latest: Vec::new(),
            scorecard: Scorecard::new(&settings, settings.certifier()?),
            settings,
        };
        allocator.extend_to(actions);
        Ok(allocator)
    }

    fn extend_to(&mut self, actions: usize) {
        self.model.extend_to(actions);
        self.exploration.extend_to(actions);
        self.draws.resize(actions, 0);
    }

    /// Refuses a stored allocator whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.settings.validate()?;
        self.scorecard.validate(self)?;
        let actions = self.actions();
        let is_valid = (actions == self.settings.actions || self.settings.is_open)
            && (1..=MAX_ACTIONS).contains(&actions)
            && self.scales.is_valid()
            && self.model.is_valid(actions, self.scales.columns())
            && self.exploration.actions() == actions
            && self.spending.is_some() == self.settings.costs.is_some()
            && zip(&self.spending, &self.settings.costs).all(|(spending, costs)| spending.is_valid(costs));
        if is_valid {
            Ok(())
        } else {
            Err(Error::invalid("the stored allocator", "must have parts that fit together"))
        }
    }

    /// What it was told.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of actions so far.
    pub fn actions(&self) -> usize {
        self.draws.len()
    }

    /// The number of draws, whether or not their rewards have come.
    pub fn decisions(&self) -> u64 {
        self.draws.iter().sum()
    }

    /// Every action's probability in the draw that it has just made.
    pub fn latest_probabilities(&self) -> &[f64] {
        &self.latest
    }

    /// How each action stands. The intervals all hold together, after every round, with probability `1 - delta`.
    pub fn standings(&self) -> Vec<Action> {
        let Scorecard { certifier, totals, scored, .. } = &self.scorecard;
        let intervals = certifier.intervals();
        let standing = |(action, &draws): (usize, &u64)| Action {
            draws,
            interval: intervals.as_ref().and_then(|intervals| intervals.get(action).copied()),
            mean_reward: totals
                .iter()
                .filter(|_| *scored > 0)
                .find_map(|totals| Some(totals.get(action)?.value() / *scored as f64)),
        };
        self.draws.iter().enumerate().map(standing).collect()
    }

    /// How the budget and the gap stand.
    pub fn limits(&self) -> Vec<Standing> {
        self.spending.iter().flat_map(Spending::limits).collect()
    }

    /// Each group's rounds, and its mean cost if it has had any. There are none without costs.
    pub fn groups(&self) -> Vec<(u64, Option<f64>)> {
        self.spending.iter().flat_map(Spending::groups).collect()
    }

    /// Why the certificate is withdrawn, if a reward was outside the range.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }

    /// Each action that the budget allows gets its least probability, and the best ones share the rest.
    fn probabilities(&mut self, group: usize, mut scores: Vec<f64>) -> Vec<f64> {
        self.spending.iter_mut().for_each(|spending| spending.charge(group, &mut scores));
        let mut probabilities = match self.settings.explore {
            Some(share) => vec![share / scores.len() as f64; scores.len()],
            None => {
                let mut least = self.exploration.least_probabilities(&scores);
                self.spending.iter().for_each(|spending| spending.ration(&mut least));
                least
            }
        };
        for (probability, &score) in zip(&mut probabilities, &scores) {
            if score == f64::NEG_INFINITY || *probability < LEAST_PROBABILITY {
                *probability = 0.0;
            }
        }
        let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::at_least);
        let ties = scores.iter().filter(|&&score| score == best).count();
        let rest = Some(1.0 - probabilities.iter().sum::<f64>()).filter(|&rest| rest > 1e-12).unwrap_or(0.0);
        for (probability, _) in zip(&mut probabilities, &scores).filter(|&(_, &score)| score == best) {
            *probability = (*probability + rest / ties as f64).min(1.0);
        }
        probabilities
    }

    fn sample(&mut self, probabilities: &[f64]) -> usize {
        let mut left: f64 = self.random.random();
        let reaches = |probability: &f64| {
            left -= probability;
            left < 0.0
        };
        // Rounding can leave the sum just under 1.
        let last = || probabilities.iter().rposition(|&probability| probability > 0.0);
        probabilities.iter().position(reaches).or_else(last).unwrap_or(0)
    }
}

/// Each action's reward as a place in the range: the one to hope for, and the one to expect by MacKay's approximation.
fn rewards(beliefs: &[Belief]) -> [Vec<f64>; 2] {
    // Zeroed memory takes the allocator's slow path.
    let (mut hopes, mut guesses) = (vec![1.0; beliefs.len()], vec![1.0; beliefs.len()]);
    dispatch(
        #[inline(always)]
        || {
            for (belief, (hope, guess)) in zip(beliefs, zip(&mut hopes, &mut guesses)) {
                *hope = sigmoid(belief.above(OPTIMISM));
                *guess = sigmoid(belief.mean / (1.0 + std::f64::consts::FRAC_PI_8 * belief.variance).sqrt());
            }
        },
    );
    [hopes, guesses]
}

impl Task for Allocator {
    type Context = Context;
    type Ticket = Ticket;
    type Outcome = Rewards;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn decide_step(&mut self, Context { features, group, answered }: Context) -> Result<Ticket, Error> {
        check_row(&features)?;
        if group >= MAX_GROUPS {
            return Err(Error::invalid("the number of groups", format!("must be at most {MAX_GROUPS}")));
        }
        let answered = answered.filter(|&(action, probability)| {
            action < self.actions() && (LEAST_PROBABILITY..=1.0).contains(&probability)
        });
        let terms = self.scales.absorb(&features);
        let [hopes, mut guesses] = rewards(&self.model.beliefs(&terms, OPTIMISM));
        // The guesses are settled before the draw, and the probabilities are those that the limits have left.
        let probabilities = self.probabilities(group, hopes);
        let own = self.sample(&probabilities);
        self.is_converted &= answered.is_some();
        let foreign = answered.filter(|&answered| self.is_converted || answered != (own, probabilities[own]));
        let (action, probability) = foreign.unwrap_or((own, probabilities[own]));
        let expected = guesses[action];
        let mut draw = Draw::default();
        if foreign.is_some() {
            // The other actions' probabilities were not recorded.
            draw.drawn(action, Outlook::BLIND, probability);
        } else {
            guesses.iter_mut().for_each(|guess| *guess = self.settings.range.at(*guess));
            draw = Draw::of_actions(&probabilities, &guesses, action);
        }
        self.draws[action] += 1;
        self.latest = probabilities;
        let cost = self.spending.as_mut().map_or(0.0, |spending| spending.pay(group, action));
        Ok(Ticket { action, probability, cost, expected, terms, draw })
    }

    fn step(&mut self, ticket: &Ticket, rewards: &Rewards) -> Result<Score, Error> {
        self.validate_ticket(ticket)?;
        let shown: &[f64] = match rewards {
            Rewards::Drawn(reward) => {
                check::number("the reward", *reward).and(Ok(std::slice::from_ref(reward)))?
            }
            Rewards::All(rewards) => {
                check::vector("the rewards", rewards, self.actions()).and(Ok(rewards))?
            }
            &Rewards::Label(label) if label < self.actions() => &[0.0, 1.0],
            &Rewards::Label(label) if self.settings.is_open && label < MAX_ACTIONS => {
                self.extend_to(label + 1);
                &[0.0, 1.0]
            }
            Rewards::Label(label) => {
                return Err(Error::invalid("the label", format!("names no action, got {label}")));
            }
        };
        let (reward, range) = (rewards.of(ticket), self.settings.range);
        let breach = [reward].iter().chain(shown).find_map(|&reward| range.breach(reward));
        self.breach = self.breach.take().or_else(|| breach.clone());
        self.scored += 1;
        let dispersion = self.exploration.learn(ticket.action, range.place(reward), ticket.expected);
        self.model.learn(&ticket.terms, ticket.action, range.place(reward), 1.0 / dispersion);
        Ok(Score { reward, rewards: rewards.clone(), actions: self.actions(), breach })
    }

    fn trim(ticket: &mut Ticket) {
        ticket.draw.trim();
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        if ticket.action < self.actions()
            && self.scales.accepts(&ticket.terms)
            && ticket.expected.abs() <= 1.0
        {
            return ticket.draw.validate_evidence(self.actions());
        }
        Err(Error::invalid("the ticket", "must be one of this allocator's"))
    }

    fn rounds(&self) -> u64 {
        self.scored
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let mut certifier =
            self.scorecard.certifier.fresh(self.settings.delta * stretch.share, self.breach());
        certifier.grow(self.actions());
        Scorecard::new(&self.settings, certifier)
    }
}
