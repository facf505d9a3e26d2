//! The sums of C9 over a log's first rounds, which are entered in the order of their draws.

use serde::{Deserialize, Serialize};

use super::{Baseline, Settings};
use crate::Error;
use crate::certificates::{Entry, Joint, Part, Play, SupportTest};
use crate::models::Feature;

/// A pair with sums of its own costs time in every round, so only this many actions have any.
pub(super) const PAIRED: usize = 32;

/// An action's least probability, and the guess of its reward.
pub(super) type Prospect = (f64, f64);

/// What a round knows beyond its action, if the log has policies, covariates or changing probabilities.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Detail {
    /// Each named policy's action, if that was known before the draw.
    pub(super) choices: Vec<Option<usize>>,
    pub(super) targets: Vec<f64>,
    /// Those of the first actions, and then that of each named policy.
    pub(super) prospects: Vec<Prospect>,
    /// That of any mix of the actions.
    pub(super) mixed: Prospect,
    /// The baseline's number among the policies, with its prospect if it is an action.
    pub(super) baseline: Option<(usize, Prospect)>,
    pub(super) features: Vec<Feature>,
}

/// One round, as it stood at its draw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Round {
    pub(super) action: Option<usize>,
    pub(super) probability: f64,
    /// The draws that it stands for.
    pub(super) count: u64,
    /// What stood for its action in the split form; `None` if this very draw named the action.
    pub(super) standing: Option<Prospect>,
    /// What stands for each action from this round on, if that changes.
    pub(super) renewal: Vec<Prospect>,
    pub(super) detail: Option<Box<Detail>>,
}

impl Round {
    /// A policy's part in the round, and the action that it takes if that is known.
    #[inline]
    fn play(&self, detail: &Detail, policy: usize) -> (Play, Option<usize>) {
        let (named, first_action) = (detail.choices.len(), detail.choices.len() + detail.targets.len());
        let (action, prospect) = if policy < named {
            (detail.choices[policy], detail.prospects.get(detail.prospects.len() - named + policy).copied())
        } else if policy < first_action {
            let ((least, guess), weight) = (detail.mixed, detail.targets[policy - named] / self.probability);
            return (Play { least, guess, weight }, None);
        } else {
            let listed = detail.prospects[..detail.prospects.len() - named].get(policy - first_action);
            let own = detail.baseline.filter(|baseline| baseline.0 == policy).map(|baseline| baseline.1);
            (Some(policy - first_action), own.or(listed.copied()))
        };
        let (least, guess) = prospect.unwrap_or_default();
        let weight = if action.is_some() && action == self.action { 1.0 / self.probability } else { 0.0 };
        (Play { least, guess, weight }, action)
    }

    pub(super) fn is_valid(&self, settings: &Settings, actions: usize) -> bool {
        let is_share = |share: &f64| (0.0..=1.0).contains(share);
        let is_sound = |(least, guess): &Prospect| is_share(least) && is_share(guess);
        let fits = |detail: &Detail| {
            (detail.choices.len(), detail.targets.len()) == (settings.named, settings.randomised)
                && detail.prospects.len() >= settings.named
                && detail.prospects.iter().chain([&detail.mixed]).all(is_sound)
                && detail.targets.iter().all(is_share)
                && detail
                    .baseline
                    .is_none_or(|(policy, own)| policy < settings.first_action() + actions && is_sound(&own))
        };
        crate::check::fraction("", self.probability).is_ok()
            && self.action.is_none_or(|action| action < actions)
            && self.standing.iter().chain(&self.renewal).all(is_sound)
            && self.detail.as_deref().is_none_or(fits)
    }
}

/// The sums of one policy against another, or against earning nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pair {
    pub(super) policies: (usize, Option<usize>),
    /// The rounds before it was known, which count at their worst.
    pub(super) missed: u64,
    pub(super) sums: Joint,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Arm {
    pub(super) part: Part,
    /// The sums of its importance weights, and of those times the rewards.
    pub(super) weights: [f64; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The draws entered, and those of them whose reward is unknown.
    pub(super) rounds: u64,
    pub(super) unknown: u64,
    pub(super) scale: f64,
    pub(super) arms: Vec<Arm>,
    pub(super) pairs: Vec<Pair>,
    /// For each policy that is no fixed action.
    pub(super) supports: Vec<SupportTest>,
    pub(super) baseline: Option<usize>,
    /// The actions that have their pairs.
    paired: usize,
}

impl Ledger {
    pub(super) fn new(settings: &Settings, actions: usize) -> Self {
        let mut ledger = Self {
            rounds: 0,
            unknown: 0,
            scale: settings.scale(),
            arms: vec![Arm::default(); actions],
            pairs: Vec::new(),
            supports: vec![SupportTest::default(); settings.first_action()],
            baseline: None,
            paired: 0,
        };
        if let Baseline::Policy(policy) = settings.design.baseline {
            ledger.compare_with(settings, policy);
        }
        ledger.pair_actions(settings);
        ledger
    }

    pub(super) fn is_valid(&self, settings: &Settings, actions: usize) -> bool {
        let policies = settings.first_action() + self.arms.len();
        let fits = |Pair { policies: (first, second), missed, sums }: &Pair| {
            *first.max(&second.unwrap_or(0)) < policies && *missed <= self.rounds && sums.is_valid()
        };
        (settings.arms().unwrap_or(0)..=actions).contains(&self.arms.len())
            && self.scale == settings.scale()
            && self.unknown <= self.rounds
            && self.supports.len() == settings.first_action()
            && self.arms.iter().all(|arm| arm.part.is_valid())
            && self.pairs.iter().all(fits)
    }

    fn open(&mut self, first: usize, second: Option<usize>) {
        self.pairs.push(Pair { policies: (first, second), missed: self.rounds, sums: Joint::default() });
    }

    fn compare_with(&mut self, settings: &Settings, baseline: usize) {
        let first_action = settings.first_action();
        self.baseline = Some(baseline);
        self.pairs.retain(|pair| pair.policies.0 >= first_action);
        for policy in 0..first_action {
            self.open(policy, (policy != baseline).then_some(baseline));
        }
    }

    fn pair_actions(&mut self, settings: &Settings) {
        let first_action = settings.first_action();
        for action in (self.paired..self.arms.len().min(PAIRED)).map(|action| first_action + action) {
            if let Some(baseline) = self.baseline.filter(|&baseline| baseline < first_action) {
                self.open(action, Some(baseline));
            }
            if settings.varies() {
                (first_action..action).map(Some).chain([None]).for_each(|other| self.open(action, other));
            }
            self.paired += 1;
        }
    }

    /// Enters the next round, with its mean reward as a place in the range if that is known.
    #[inline]
    pub(super) fn enter(&mut self, settings: &Settings, round: &Round, reward: Option<f64>) {
        for (arm, &standing) in self.arms.iter_mut().zip(&round.renewal) {
            arm.part.stand(standing, self.rounds, self.scale);
        }
        if let Some(detail) = &round.detail {
            if let Some((baseline, _)) = detail.baseline.filter(|baseline| Some(baseline.0) != self.baseline)
            {
                self.compare_with(settings, baseline);
            }
            for (policy, test) in self.supports.iter_mut().enumerate() {
                test.enter(round.play(detail, policy).0);
            }
        }
        let position = self.rounds;
        match reward {
            Some(share) if settings.design.has_totals => {
                let ones = (share * round.count as f64).round() as u64;
                self.credit(round, position, Entry::Known(1.0, ones));
                self.credit(round, position, Entry::Known(0.0, round.count.saturating_sub(ones)));
            }
            Some(reward) => self.credit(round, position, Entry::Known(reward, 1)),
            None => {
                self.credit(round, position, Entry::Unknown(round.count));
                self.unknown += round.count;
            }
        }
        self.rounds += round.count;
        // This very draw named the action, so its sums count this round and the earlier ones at their worst.
        if round.action == Some(self.arms.len()) {
            self.arms.push(Arm::default());
            self.pair_actions(settings);
        }
    }

    /// Adds the next part's sums. `sources` has each action's number there, where `named` of them had been drawn. What
    /// either part has no sums for counts at its worst.
    pub(super) fn merge(
        &mut self,
        settings: &Settings,
        other: &Self,
        sources: &[Option<usize>],
        named: usize,
    ) -> Result<(), Error> {
        let first_action = settings.first_action();
        // Under an even split, the actions that a part has not drawn all have the same sums.
        let source = |action: usize| sources.get(action)?.or(Some(named));
        let there = |policy: usize| {
            policy
                .checked_sub(first_action)
                .map_or(Some(policy), |action| Some(first_action + source(action)?))
        };
        let is_baseline = |policy: &usize| there(*policy) == other.baseline;
        let baseline =
            (0..first_action + sources.len()).find(is_baseline).filter(|_| other.baseline.is_some());
        if self.baseline.zip(baseline).is_some_and(|(own, other)| own != other) {
            return Err(Error::invalid(
                "the parts of a log",
                "must have one baseline, so name it or the actions",
            ));
        }
        self.arms.resize_with(sources.len().max(self.arms.len()), Arm::default);
        if let Some(baseline) = baseline.filter(|_| self.baseline.is_none()) {
            self.compare_with(settings, baseline);
        }
        self.pair_actions(settings);
        let none = Arm::default();
        for (action, own) in self.arms.iter_mut().enumerate() {
            let theirs = source(action).and_then(|action| other.arms.get(action)).unwrap_or(&none);
            own.part.merge(&theirs.part, [self.rounds, other.rounds], self.scale);
            own.weights = [0, 1].map(|index| own.weights[index] + theirs.weights[index]);
        }
        for pair in &mut self.pairs {
            let find = |first: Option<usize>, second: Option<Option<usize>>| {
                other
                    .pairs
                    .iter()
                    .find(|pair| (Some(pair.policies.0), pair.policies.1.map(Some)) == (first, second))
            };
            let (first, second) = (there(pair.policies.0), pair.policies.1.map(there));
            let swapped = || Some((find(second?, Some(first))?, true));
            match find(first, second).map(|theirs| (theirs, false)).or_else(swapped) {
                Some((theirs, is_swapped)) => {
                    pair.missed += theirs.missed;
                    pair.sums.merge(&theirs.sums, is_swapped);
                }
                None => pair.missed += other.rounds,
            }
        }
        self.supports.iter_mut().zip(&other.supports).for_each(|(own, other)| own.merge(other));
        self.rounds += other.rounds;
        self.unknown += other.unknown;
        Ok(())
    }

    /// Takes the reward of a round that was entered without it, after `position` others.
    pub(super) fn amend(&mut self, round: &Round, position: u64, reward: f64) {
        self.unknown = self.unknown.saturating_sub(1);
        self.credit(round, position, Entry::Late(reward));
    }

    #[inline]
    fn credit(&mut self, round: &Round, position: u64, entry: Entry) {
        let arm = round.action.and_then(|action| self.arms.get_mut(action));
        if let Some((arm, (least, guess))) = arm.zip(round.standing) {
            let (weight, (reward, times)) = (1.0 / round.probability, entry.seen());
            arm.part.enter(Play { least, guess, weight }, entry, self.scale);
            arm.weights = [arm.weights[0] + times * weight, arm.weights[1] + times * weight * reward];
        }
        let Some(detail) = &round.detail else { return };
        for pair in self.pairs.iter_mut().filter(|pair| pair.missed <= position) {
            let (first, action) = round.play(detail, pair.policies.0);
            let Some(other) = pair.policies.1 else {
                pair.sums.enter(first, Play::NOTHING, entry);
                continue;
            };
            let (second, other_action) = round.play(detail, other);
            if action.is_none() || action != other_action {
                pair.sums.enter(first, second, entry);
            }
        }
    }
}
