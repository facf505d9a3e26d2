//! The lift of the rewards earned over a baseline's. The proof is in `docs/proofs/allocate.md`.
//!
//! The total earned is known. C6 bounds a fixed baseline's total from both sides, and C9 the random one's.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Baseline, Settings};
use crate::certificates::{ActionCertifier, Draw, Entry, Joint, Outlook, Play, RewardRange};
use crate::numerics::rounding::{Sum, rounding};
use crate::tasks::audit::log::{Lift, Lifts, MOST_UNKNOWN, is_overdue, verdict};
use crate::{Error, check};

/// The share of delta that the lower end gets, as that is the one that users act on.
const LOWER_SHARE: f64 = 0.8;
/// The most rounds that are held back.
const MOST_HELD: usize = 1_000_000;

/// Each action's probability under the baseline. It is empty if the baseline's one action is not available.
pub(super) fn shares(settings: &Settings, baseline: Baseline, absent: &[usize]) -> Vec<f64> {
    let is_there = |action: &usize| absent.binary_search(action).is_err();
    let (available, mut shares) = (|| (0..settings.actions).filter(is_there), vec![0.0; settings.actions]);
    let mut spread = |actions: &[usize], share: f64| {
        actions.iter().for_each(|&action| shares[action] = share / actions.len() as f64);
    };
    match (baseline, settings.costs.as_ref().zip(settings.budget)) {
        (Baseline::Action(action), _) if is_there(&action) => spread(&[action], 1.0),
        (Baseline::Action(_), _) => return Vec::new(),
        (Baseline::Random, None) => spread(&available().collect::<Vec<_>>(), 1.0),
        (Baseline::Random, Some((costs, budget))) => {
            let least = available().map(|action| costs[action]).fold(f64::INFINITY, f64::min);
            let (cheap, dear): (Vec<_>, Vec<_>) = available().partition(|&action| costs[action] == least);
            let extra = dear.iter().map(|&action| costs[action] - least).sum::<f64>() / dear.len() as f64;
            let share = if dear.is_empty() { 0.0 } else { ((budget - least) / extra).clamp(0.0, 1.0) };
            spread(&dear, share);
            spread(&cheap, 1.0 - share);
        }
    }
    shares
}

/// The baseline in one round.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Trial {
    /// The least, over its actions, of the draw's probability over its own.
    pub(super) least: f64,
    /// Of its reward.
    pub(super) guess: f64,
    /// Its probability of the drawn action over the draw's.
    pub(super) weight: f64,
}

impl Trial {
    /// For a baseline of one action, whose probability is then `least`.
    fn draw(self) -> Draw {
        let (outlook, mut draw) = (Outlook::new(self.least, self.guess), Draw::default());
        if self.weight > 0.0 {
            draw.drawn(0, outlook, self.least)
        } else {
            draw.passed(0, outlook)
        }
        draw
    }

    pub(super) fn validate(self) -> Result<(), Error> {
        check::non_negative("a weight", self.weight)?;
        Outlook::new(self.least, self.guess).validate()
    }
}

/// The random baseline's total, as its guesses plus the lift over them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Mix {
    errors: Joint,
    guesses: Sum,
}

impl Mix {
    fn enter(&mut self, Trial { least, guess, weight }: Trial, range: RewardRange, entry: Entry) {
        let guess = range.place(guess);
        self.errors.enter(Play { least, guess, weight }, Play { least: 1.0, guess, weight: 0.0 }, entry);
        if !matches!(entry, Entry::Late(_)) {
            self.guesses.add(guess);
        }
    }

    /// Lower bounds on its mean loss and its mean gain, as shares of the range.
    fn means(&self, rounds: f64, deltas: [f64; 2]) -> [f64; 2] {
        let guesses = [rounds - self.guesses.value(), self.guesses.value()];
        let total = |side: usize| guesses[side] + self.errors.credits(1 - side, rounds).bound(deltas[side]);
        [0, 1].map(|side| (total(side) / rounds.max(1.0) - rounding(8.0)).max(0.0))
    }
}

/// A round's trial if it has one, whether it has ended, and its reward.
type Held = (Option<Trial>, bool, Option<f64>);

/// An unknown reward counts at its worst, which swamps a small lift. So rounds wait until the earlier ones have ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Holdout {
    /// With a `mix` it only counts the rounds.
    certifier: ActionCertifier,
    mix: Option<Mix>,
    range: RewardRange,
    /// The draws before its first round, and before the first that it holds back.
    earlier: u64,
    entered: u64,
    held: VecDeque<Held>,
    waiting: usize,
    /// The rewards earned, and the doubly robust estimate of the baseline's.
    earned: Sum,
    estimate: f64,
}

impl Holdout {
    pub(super) fn new(settings: &Settings, earlier: u64) -> Result<Option<Self>, Error> {
        let certifier = settings.baseline.map(|_| ActionCertifier::new(1, settings.range, settings.delta));
        let (held, earned) = Default::default();
        let holdout = |certifier| Self {
            certifier,
            mix: (settings.baseline == Some(Baseline::Random)).then(Mix::default),
            range: settings.range,
            earlier,
            entered: earlier,
            held,
            waiting: 0,
            earned,
            estimate: 0.0,
        };
        Ok(certifier.transpose()?.map(holdout))
    }

    pub(super) fn validate(&self, decisions: u64) -> Result<(), Error> {
        self.certifier.validate()?;
        self.held.iter().filter_map(|held| held.0).try_for_each(Trial::validate)?;
        let is_valid = self.certifier.policies() == 1
            && self.mix.iter().all(|mix| mix.errors.is_valid())
            && self.range.validate().is_ok()
            && self.certifier.told() <= self.certifier.rounds()
            && self.earlier <= self.entered
            && decisions.checked_sub(self.entered) == Some(self.held.len() as u64)
            && self.waiting == self.held.iter().filter(|held| !held.1).count();
        if is_valid { Ok(()) } else { Err(Error::invalid("the stored holdout", "must fit the rounds")) }
    }

    pub(super) fn issue(&mut self, trial: Option<Trial>) {
        self.held.push_back((trial, trial.is_none(), None));
        self.waiting += usize::from(trial.is_some());
        self.advance();
    }

    /// Ends the round with this number, with its reward or with none for good.
    pub(super) fn end(&mut self, number: u64, trial: Trial, reward: Option<f64>) {
        match number.checked_sub(self.entered).map(|place| self.held.get_mut(place as usize)) {
            Some(Some(held)) if !held.1 => {
                (held.1, held.2) = (true, reward);
                self.waiting -= 1;
                self.advance();
            }
            None if number >= self.earlier => {
                reward.into_iter().for_each(|reward| self.record(trial, reward))
            }
            _ => {}
        }
    }

    /// Enters a round at its worst.
    fn enter(&mut self, trial: Trial) {
        self.mix.iter_mut().for_each(|mix| mix.enter(trial, self.range, Entry::Unknown(1)));
        self.certifier.issue(&self.draw(trial));
    }

    fn draw(&self, trial: Trial) -> Draw {
        if self.mix.is_some() { Draw::default() } else { trial.draw() }
    }

    fn record(&mut self, trial: Trial, reward: f64) {
        self.mix
            .iter_mut()
            .for_each(|mix| mix.enter(trial, self.range, Entry::Late(self.range.place(reward))));
        self.certifier.record(&self.draw(trial), reward);
        self.earned.add(reward);
        self.estimate += trial.guess + trial.weight * (reward - trial.guess);
    }

    fn advance(&mut self) {
        while let Some(&(trial, has_ended, reward)) = self.held.front() {
            if !(has_ended || is_overdue(self.held.len(), self.waiting) || self.held.len() > MOST_HELD) {
                return;
            }
            if let Some(trial) = trial {
                self.enter(trial);
                reward.into_iter().for_each(|reward| self.record(trial, reward));
            }
            self.held.pop_front();
            self.waiting -= usize::from(!has_ended);
            self.entered += 1;
        }
    }

    /// Its `rounds` leave out those in which the baseline was not available.
    pub(super) fn lifts(&self, settings: &Settings, is_in_range: bool) -> Lifts {
        let (rounds, told, range) = (self.certifier.rounds(), self.certifier.told(), settings.range);
        let (count, unknown, [low, high]) = (rounds.max(1) as f64, rounds - told, range.ends());
        let deltas = [LOWER_SHARE, 1.0 - LOWER_SHARE].map(|share| share * settings.delta);
        let [loss, gain] = match &self.mix {
            Some(mix) => mix.means(rounds as f64, deltas),
            None => self.certifier.means_at(0, deltas),
        };
        let baseline = range.narrowed(gain, loss);
        let error = rounding(16.0) * low.abs().max(high.abs());
        let [least, most] =
            [low, high].map(|end| (self.earned.value() + (count - told as f64) * end) / count);
        let [least, most] = [least - error, most + error];
        let interval = (is_in_range && loss + gain <= 1.0 + rounding(8.0))
            .then(|| [least - baseline[1], most - baseline[0]]);
        // The quotients of the two means' own ends, which need no further delta.
        let relative = interval.filter(|_| baseline[0] > 0.0 && least >= 0.0).map(|_| {
            [
                least / baseline[1] * (1.0 - rounding(4.0)) - 1.0,
                most / baseline[0] * (1.0 + rounding(4.0)) - 1.0,
            ]
        });
        let estimate =
            interval.filter(|_| told > 0 && unknown as f64 <= MOST_UNKNOWN * count).map(|[lower, upper]| {
                ((self.earned.value() - self.estimate) / told as f64).max(lower).min(upper)
            });
        let verdict = interval.map(|interval| verdict(interval, 0.0));
        Lifts {
            lifts: vec![Lift { policy: 0, interval, relative, verdict, estimate, rounds_needed: None }],
            first_round: self.earlier + 1,
            rounds,
            unknown,
            waiting: self.held.len() as u64,
            left_out: (self.entered - self.earlier).saturating_sub(rounds),
        }
    }
}
