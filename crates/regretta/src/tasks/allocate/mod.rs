//! One of several actions for each context, learnt from the drawn action's reward alone.

mod exploration;
mod holdout;
mod learner;
mod limit;
mod model;
mod round;
mod scorecard;
mod settings;
mod spending;
mod task;

use std::collections::{BTreeMap, VecDeque};
use std::iter::zip;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::Scorecard as _;
use super::audit::log::Lifts;
use crate::Error;
use crate::limits::{Kind, Standing};
use crate::models::{Feature, check_row};
use holdout::Holdout;
use learner::{Learner, Lesson};
pub use round::{Context, Rewards, Score, Ticket};
use scorecard::Tariff;
pub use scorecard::{Report, Scorecard};
pub(super) use scorecard::{mean_reward, unsolved};
pub use settings::{Baseline, MAX_ACTIONS, MAX_GROUPS, Settings};
use spending::Spending;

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
/// - **Update:** a Bayesian regression for each action, around weights that they share. Most of the probability goes to
///   the best optimistic reward less the limits' prices. The rest is spread evenly, or by inverse-gap weights.
/// - **Guarantee:** C6, whatever the rewards are. The budget holds after every round.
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
    learner: Learner,
    holdout: Option<Holdout>,
    draws: Vec<u64>,
    decisions: u64,
    scored: u64,
    /// By number, the rounds that have ended before an earlier one: each with its reward and its other outcomes, if
    /// those came. `next_lesson` is that earlier one.
    lessons: BTreeMap<u64, Option<(Lesson, f64, Vec<f64>)>>,
    next_lesson: u64,
    /// The rewards that have been learnt in order, and that no score has shown yet.
    settled: VecDeque<f64>,
    breach: Option<String>,
    /// Whether another learner made its latest decisions, and so perhaps the answers that a journal holds.
    is_converted: bool,
    /// Whether the accounts of the spending are those of a policy on another system's log.
    has_rehearsed: bool,
    /// Whether the books of the coming round may not know the tariff.
    has_new_tariff: bool,
    #[serde(skip)]
    latest: Vec<f64>,
    scorecard: Scorecard,
}

impl Allocator {
    /// An allocator that has seen no round.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        let tariff = Tariff { costs: settings.costs.clone(), budget: settings.budget, ..Tariff::default() };
        Ok(Self {
            random: ChaCha8Rng::seed_from_u64(settings.seed),
            learner: Learner::new(&settings)?,
            holdout: Holdout::new(&settings, 0)?,
            draws: vec![0; settings.actions],
            decisions: 0,
            scored: 0,
            lessons: BTreeMap::new(),
            next_lesson: 0,
            settled: VecDeque::new(),
            breach: None,
            is_converted: false,
            has_rehearsed: false,
            has_new_tariff: false,
            latest: Vec::new(),
            scorecard: Scorecard::new(&settings, tariff, settings.certifier()?),
            settings,
        })
    }

    fn extend_to(&mut self, actions: usize) {
        self.learner.extend_to(actions);
        self.draws.resize(actions, 0);
        self.settings.actions = actions;
    }

    /// Goes on with more actions, or with other retired ones, costs, budget, baseline, holdout or order of learning.
    /// The limits on spending start anew if their terms change, and so does the lift if its baseline does.
    pub fn change(&mut self, new: Settings) -> Result<(), Error> {
        new.validate()?;
        let fixed = |settings: &Settings| {
            let Settings { range, explore, seed, max_gap, delta, ref limits, .. } = *settings;
            (range, explore, seed, max_gap, delta, limits.clone())
        };
        let old = &self.settings;
        let closes_late = old.is_open != new.is_open && self.decisions > 0;
        if fixed(old) != fixed(&new)
            || closes_late
            || new.actions < self.actions()
            || (old.costs.is_some() && new.costs.is_none())
        {
            return Err(Error::invalid(
                "the settings",
                "must keep all but the actions, the spending and the baseline",
            ));
        }
        let has_same_costs = zip(&old.costs, &new.costs).all(|(old, new)| new.starts_with(old));
        let restarts =
            old.budget != new.budget || !has_same_costs || old.costs.is_some() != new.costs.is_some();
        if new.costs.is_some() {
            let spending = self.learner.spending.get_or_insert_with(Spending::default);
            if restarts { spending.restart(&new, self.decisions)? } else { spending.follow(&new) }
        }
        if restarts || old.costs != new.costs {
            let Tariff { number, changed_at, .. } = self.scorecard.tariff;
            let changed_at = if restarts { number + 1 } else { changed_at };
            self.scorecard.adopt(&Tariff {
                costs: new.costs.clone(),
                budget: new.budget,
                number: number + 1,
                changed_at,
            });
            self.has_new_tariff = true;
        }
        if old.baseline != new.baseline || (restarts && new.baseline == Some(Baseline::Random)) {
            self.holdout = Holdout::new(&new, self.decisions)?;
        }
        if old.learns_in_order != new.learns_in_order {
            self.next_lesson = self.decisions;
            self.take_lessons();
        }
        self.extend_to(new.actions);
        if self.decisions == 0 {
            self.scorecard = Scorecard::new(&new, self.scorecard.tariff.clone(), new.certifier()?);
        }
        self.scorecard.admit(new.actions);
        self.settings = new;
        Ok(())
    }

    /// Starts the lift anew, as when the rewards are counted differently from now on.
    pub fn restart_lift(&mut self) -> Result<(), Error> {
        self.holdout = Holdout::new(&self.settings, self.decisions)?;
        Ok(())
    }

    /// Gives an action these features from now on. What is learnt of one action then serves those that are like it.
    pub fn describe(&mut self, action: usize, features: Vec<Feature>) -> Result<(), Error> {
        check_row(&features)?;
        if action >= self.actions() {
            return Err(Error::invalid("the action", format!("must be one of the first {}", self.actions())));
        }
        self.learner.encoder.describe(action, features);
        Ok(())
    }

    /// The action that it expects most of, less the limits' prices, with no exploring and no learning. A rehearsal
    /// also pays for it, so a policy that is rehearsed on a log keeps the budget.
    pub fn recommend(&mut self, context: &Context, is_rehearsal: bool) -> Result<usize, Error> {
        let absent = self.absent(context)?;
        if is_rehearsal {
            self.switch_accounts(true)?;
        }
        self.learner.assess(&context.features, &absent, false);
        self.learner.charge(context.group, is_rehearsal);
        let action = crate::numerics::vector::argmin(self.learner.forecast.hopes.iter().map(|score| -score));
        if let Some(spending) = self.learner.spending.as_mut().filter(|_| is_rehearsal) {
            spending.pay(context.group, action);
        }
        Ok(action)
    }

    /// What a rehearsal has saved is not there to spend, and what it has spent was never paid.
    fn switch_accounts(&mut self, is_rehearsal: bool) -> Result<(), Error> {
        match &mut self.learner.spending {
            Some(spending) if self.has_rehearsed != is_rehearsal => {
                spending.restart(&self.settings, self.decisions)?
            }
            _ => {}
        }
        self.has_rehearsed = is_rehearsal;
        Ok(())
    }

    /// Refuses a stored allocator whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.settings.validate()?;
        self.scorecard.validate(self)?;
        self.holdout.iter().try_for_each(|holdout| holdout.validate(self.decisions))?;
        let is_valid = self.actions() == self.settings.actions
            && self.learner.is_valid(&self.settings, self.actions())
            && self.holdout.is_some() == self.settings.baseline.is_some()
            && self.lessons.values().flatten().all(|(lesson, ..)| self.learner.accepts(lesson));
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
        self.decisions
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

    /// How much more it has earned than its baseline, if it has one. The interval holds after every round, with
    /// probability `1 - delta`.
    pub fn lifts(&self) -> Option<Lifts> {
        self.holdout.as_ref().map(|holdout| holdout.lifts(&self.settings, self.breach.is_none()))
    }

    /// How the budget, the gap and the limits on outcomes stand.
    pub fn limits(&self) -> Vec<Standing> {
        let of_outcomes = zip(&self.settings.limits, &self.learner.limits)
            .filter(|(_, limit)| limit.budget.rounds() > 0)
            .map(|((name, _), limit)| {
                limit.budget.standing(&format!("mean {name}"), Kind::Paced).into_amount()
            });
        self.learner.spending.iter().flat_map(Spending::limits).chain(of_outcomes).collect()
    }

    /// Each group's rounds, and its mean cost if it has had any. There are none without costs.
    pub fn groups(&self) -> Vec<(u64, Option<f64>)> {
        self.learner.spending.iter().flat_map(Spending::groups).collect()
    }

    /// Whether some action has not been available in some round. Its mean then counts the drawn action's reward there.
    pub fn had_absences(&self) -> bool {
        self.scorecard.had_absences
    }

    /// Why the certificate is withdrawn, if a reward was outside the range.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }
}
