//! Certificate C6, from the rewards of the actions that were drawn. The proof is in
//! `docs/proofs/partial-feedback-actions.md`.

mod bounds;
mod draw;
mod draw_test;
mod lift;
mod policy;
mod range;
mod total;
mod wealth;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::dispatch;
use crate::numerics::rounding::rounding;
use crate::{Error, check};
use draw::Evidence;
pub(crate) use draw::{Draw, Outlook};
pub(crate) use draw_test::DrawTest;
pub use draw_test::Refutation;
pub(crate) use lift::{Credits, Entry, Joint, Part, Play, SupportTest};
use policy::Policy;
pub use range::RewardRange;
use range::Side;
use total::{Drawn, Total};

const SIDES: [Side; 2] = [Side::Loss, Side::Gain];

/// Certifies any system that draws one of several actions with known probabilities, and sees only that one's reward.
///
/// It bounds the regret against each of some policies, and gives each an interval for its mean reward. Nothing is
/// assumed of the rewards but their range. A reward may come late or never, and counts at its worst until it does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ActionCertifier {
    range: RewardRange,
    delta: f64,
    is_open: bool,
    /// The length that a list with room had at first; 0 for any other.
    founders: usize,
    policies: Vec<Policy>,
    rounds: u64,
    /// The rounds whose reward has come.
    told: u64,
    /// The sum of the losses that were seen.
    paid: f64,
    breach: Option<String>,
}

impl ActionCertifier {
    /// The most policies.
    const MAX_POLICIES: usize = 2000;

    /// A certifier for this many policies, which are fixed before the run and share `delta` evenly.
    pub(crate) fn new(policies: usize, range: RewardRange, delta: f64) -> Result<Self, Error> {
        check::count("the number of policies", policies as u64)?;
        let mut certifier = Self::open(range, delta)?;
        certifier.extend_to(policies)?;
        Ok(Self { is_open: false, ..certifier })
    }

    /// A certifier whose policies join as the run goes on, with ever smaller shares of `delta`. Which policy comes
    /// next may depend on earlier rounds. If it depends on the current draw, list it there as drawn with probability 1.
    pub(crate) fn open(range: RewardRange, delta: f64) -> Result<Self, Error> {
        let certifier = Self {
            range,
            delta,
            is_open: true,
            founders: 0,
            policies: Vec::new(),
            rounds: 0,
            told: 0,
            paid: 0.0,
            breach: None,
        };
        certifier.validate().and(Ok(certifier))
    }

    /// A certifier for actions that others may join. Where one is not available, as before it joins, its policy takes
    /// the action that is drawn.
    pub(crate) fn with_room(actions: usize, range: RewardRange, delta: f64) -> Result<Self, Error> {
        Ok(Self { founders: actions, ..Self::new(actions, range, delta)? })
    }

    /// One for the same policies with no rounds, for a stretch that may begin after a breach.
    pub(crate) fn fresh(&self, delta: f64, breach: Option<&str>) -> Self {
        let (policies, breach) = (vec![Policy::default(); self.policies()], breach.map(str::to_owned));
        Self { delta, policies, rounds: 0, told: 0, paid: 0.0, breach, ..*self }
    }

    /// Refuses a stored certifier whose parts do not fit together.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.range.validate()?;
        check::probability("delta", self.delta)?;
        self.policies.iter().try_for_each(|policy| policy.standing.validate())?;
        let fits =
            |policy: &Policy| policy.credited <= self.rounds && policy.totals.iter().all(Total::is_valid);
        if self.policies.len() <= Self::MAX_POLICIES && self.policies.iter().all(fits) {
            return Ok(());
        }
        Err(Error::invalid("the stored certifier", "must have parts that fit together"))
    }

    /// The rounds issued.
    pub(crate) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The rounds whose reward has come.
    pub(crate) fn told(&self) -> u64 {
        self.told
    }

    /// The mean of their rewards, if they are at least half of the rounds.
    pub(crate) fn mean_reward(&self) -> Option<f64> {
        (self.told > 0 && 2 * self.told >= self.rounds)
            .then(|| self.range.at(1.0 - self.paid / self.told as f64))
    }

    /// The number of policies.
    pub(crate) fn policies(&self) -> usize {
        self.policies.len()
    }

    /// The most policies that it can come to have.
    pub(crate) fn capacity(&self) -> usize {
        if self.is_open { Self::MAX_POLICIES } else { self.policies.len() }
    }

    /// Lets policies join an [open](Self::open) certifier until it has this many.
    pub(crate) fn extend_to(&mut self, policies: usize) -> Result<(), Error> {
        if policies > self.capacity() {
            let problem = format!("must be at most {}, got {policies}", self.capacity());
            return Err(Error::invalid("the number of policies", problem));
        }
        self.grow(policies);
        Ok(())
    }

    #[inline]
    pub(crate) fn grow(&mut self, policies: usize) {
        if policies > self.policies.len() {
            self.policies.resize(policies, self.newcomer());
        }
    }

    /// The sums of a policy that is not in the list yet.
    fn newcomer(&self) -> Policy {
        if self.founders == 0 {
            return Policy::default();
        }
        // Only the sums of the rewards seen have any rounding, and the second is allowed for here.
        let gained = self.told as f64 * (1.0 - rounding(self.told as f64 + 2.0)) - self.paid;
        let totals = [self.paid, gained.max(0.0)].map(Total::having_seen);
        Policy { totals, drawn: self.rounds, told: self.told, ..Policy::default() }
    }

    /// Has these policies take the drawn action in a round that was issued without them, and with its reward.
    pub(crate) fn follow(&mut self, policies: impl Iterator<Item = usize>, reward: Option<f64>) {
        for policy in policies {
            let Some(policy) = self.policies.get_mut(policy) else { continue };
            let Some(reward) = reward else {
                policy.drawn += 1;
                continue;
            };
            policy.told += 1;
            policy
                .totals
                .iter_mut()
                .zip(SIDES)
                .for_each(|(total, side)| total.see(self.range.share(side, reward)));
        }
    }

    /// Adds a draw, when it is made. Every draw must be added, whether or not its reward ever comes.
    pub(crate) fn issue(&mut self, draw: &Draw) {
        self.grow(draw.policies());
        self.rounds += 1;
        dispatch(
            #[inline(always)]
            || self.credit(draw),
        );
        if let Some((policy, outlook)) = draw.standing {
            self.stand(policy, outlook);
        }
    }

    #[inline(always)]
    fn credit(&mut self, draw: &Draw) {
        let range = self.range;
        // Most actions of a round share one probability, and so one logarithm.
        let (mut least, mut cut) = (0.0, 0.0);
        for &(policy, outlook) in &draw.passed {
            if outlook.least_probability != least {
                (least, cut) = (outlook.least_probability, total::cut(outlook.least_probability));
            }
            let policy = &mut self.policies[policy];
            policy.credited += 1;
            for (total, side) in policy.totals.iter_mut().zip(SIDES) {
                total.pass(1.0, cut, range.share(side, outlook.guess));
            }
        }
        for &(policy, evidence) in &draw.evidence {
            let policy = &mut self.policies[policy];
            policy.credited += 1;
            for (total, side) in policy.totals.iter_mut().zip(SIDES) {
                match evidence {
                    Evidence::Drawn { outlook: Outlook { least_probability, guess }, probability } => total
                        .issue_drawn(Drawn {
                            guess: range.share(side, guess),
                            least_probability,
                            probability,
                        }),
                    Evidence::Weighted { guess, .. } => total.issue_weighted(range.share(side, guess)),
                }
            }
            if let Evidence::Drawn { outlook: Outlook { least_probability, .. }, probability } = evidence {
                policy.drawn += 1;
                if probability < least_probability {
                    self.withdraw(Self::below_the_least(probability, least_probability));
                }
            }
        }
    }

    #[cold]
    pub(crate) fn below_the_least(probability: f64, least: f64) -> String {
        format!("a probability of {probability} is below the least that was stated, {least}")
    }

    /// Gives a policy its outlook for the coming rounds that do not list it.
    pub(crate) fn stand(&mut self, policy: usize, outlook: Outlook) {
        self.grow(policy + 1);
        self.policies[policy].catch_up(self.rounds, self.range);
        self.policies[policy].standing = outlook;
    }

    /// A policy with all its rounds credited.
    fn policy(&self, index: usize) -> Cow<'_, Policy> {
        let mut policy = Cow::Borrowed(&self.policies[index]);
        if policy.standing.least_probability > 0.0 {
            policy.to_mut().catch_up(self.rounds, self.range);
        }
        policy
    }

    /// Adds the reward of a draw that was issued, once. A reward outside the range withdraws the certificate.
    pub(crate) fn record(&mut self, draw: &Draw, reward: f64) {
        self.range.breach(reward).into_iter().for_each(|reason| self.withdraw(reason));
        self.told += 1;
        let range = self.range;
        let losses = SIDES.map(|side| range.share(side, reward));
        self.paid += losses[0];
        for &(policy, evidence) in &draw.evidence {
            self.grow(policy + 1);
            let policy = &mut self.policies[policy];
            policy.told += u64::from(matches!(evidence, Evidence::Drawn { .. }));
            // At a loss of 0 the round stands as it was issued.
            for side in (0..2).filter(|&side| losses[side] > 0.0) {
                let (total, loss, side) = (&mut policy.totals[side], losses[side], SIDES[side]);
                dispatch(
                    #[inline(always)]
                    || match evidence {
                        Evidence::Drawn { outlook: Outlook { least_probability, guess }, probability } => {
                            let guess = range.share(side, guess);
                            total.record_drawn(Drawn { guess, least_probability, probability }, loss);
                        }
                        Evidence::Weighted { guess, weight } => {
                            total.record_weighted(range.share(side, guess), weight * loss);
                        }
                    },
                );
            }
        }
    }

    /// Adds the rounds of another certifier. The standing outlooks may be out of date then, so they become blind,
    /// which is valid beside any.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.grow(other.policies());
        for (index, own) in self.policies.iter_mut().enumerate() {
            own.catch_up(self.rounds, self.range);
            (own.standing, own.credited) = (Outlook::BLIND, self.rounds + other.rounds);
            let other =
                if index < other.policies() { other.policy(index) } else { Cow::Owned(other.newcomer()) };
            own.drawn += other.drawn;
            own.told += other.told;
            own.totals.iter_mut().zip(&other.totals).for_each(|(own, other)| own.merge(other));
        }
        self.rounds += other.rounds;
        self.told += other.told;
        self.paid += other.paid;
        self.breach = self.breach.take().or_else(|| other.breach.clone());
    }

    /// Puts its policies in another order. `sources` has each one's present number, if it has one.
    pub(crate) fn renumber(&mut self, sources: &[Option<usize>]) {
        let policy = |source: &Option<usize>| source.and_then(|policy| self.policies.get(policy)).cloned();
        self.policies = sources.iter().map(|source| policy(source).unwrap_or_default()).collect();
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        size_of_val(&self.policies[..])
    }

    pub(crate) fn withdraw(&mut self, reason: String) {
        self.breach.get_or_insert(reason);
    }
}
