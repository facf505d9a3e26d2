//! Certificate C6, from the rewards of the actions that were drawn. The proof is in
//! `docs/proofs/partial-feedback-actions.md`.

mod draw;
mod range;
mod total;

use serde::{Deserialize, Serialize};

use crate::Status::{Assumed, Checked};
use crate::numerics::rounding::rounding;
use crate::{Error, Guarantee, check};
use draw::Evidence;
pub use draw::{Draw, Outlook};
pub use range::RewardRange;
use range::Side;
use total::{Credits, Total};

/// In an open list, policy `k` from 0 has the share `c / ((k + c) (k + c + 1))` of delta. The shares sum to 1, and this
/// `c` keeps them within a factor of 4 of even ones for lists of 2 to 8.
const OPEN_SHARES: f64 = 4.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Policy {
    losses: Total,
    /// The same of its rewards, which only an interval needs.
    gains: Option<Total>,
    /// The rounds in which its action was drawn, and the reward has not come.
    pending: u64,
}

impl Policy {
    fn sides(&mut self) -> impl Iterator<Item = (Side, &mut Total)> {
        let gains = self.gains.iter_mut().map(|total| (Side::Gain, total));
        [(Side::Loss, &mut self.losses)].into_iter().chain(gains)
    }
}

/// Certifies any system that draws one of several actions with known probabilities, and sees only that one's reward.
///
/// It bounds the regret against each of some policies, and gives each an interval for its mean reward. Nothing is
/// assumed of the rewards but their range. A reward may come late or never, and counts at its worst until it does.
///
/// ```
/// use rand::{Rng, SeedableRng};
/// use regretta::certificates::{ActionCertifier, Draw, RewardRange};
/// let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
/// let mut certifier = ActionCertifier::new(2, RewardRange::UNIT, 0.05)?;
/// for _ in 0..5000 {
///     let action = random.random_range(0..2);
///     let draw = Draw::of_actions(&[0.5, 0.5], &[0.6, 0.6], action);
///     certifier.issue(&draw)?;
///     certifier.record(&draw, f64::from(random.random_bool([0.5, 0.7][action])))?;
/// }
/// let intervals = certifier.intervals().unwrap();
/// assert!(intervals[0][1] < intervals[1][0]);
/// assert!(certifier.certificate().value.unwrap() < 700.0);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionCertifier {
    range: RewardRange,
    delta: f64,
    is_open: bool,
    has_intervals: bool,
    policies: Vec<Policy>,
    rounds: u64,
    pending: u64,
    /// The sum of the losses that were seen.
    paid: f64,
    breach: Option<String>,
}

impl ActionCertifier {
    /// The most policies.
    pub const MAX_POLICIES: usize = 2000;

    /// A certifier for this many policies, which are fixed before the run and share `delta` evenly.
    pub fn new(policies: usize, range: RewardRange, delta: f64) -> Result<Self, Error> {
        check::count("the number of policies", policies as u64)?;
        let mut certifier = Self::open(range, delta)?;
        certifier.extend_to(policies)?;
        Ok(Self { is_open: false, ..certifier })
    }

    /// A certifier whose policies join as the run goes on, with ever smaller shares of `delta`. Which policy comes
    /// next may depend on earlier rounds. If it depends on the current draw, list it there as drawn with probability 1.
    pub fn open(range: RewardRange, delta: f64) -> Result<Self, Error> {
        let certifier = Self {
            range,
            delta,
            is_open: true,
            has_intervals: true,
            policies: Vec::new(),
            rounds: 0,
            pending: 0,
            paid: 0.0,
            breach: None,
        };
        certifier.validate().and(Ok(certifier))
    }

    /// Keeps only what bounds the regret, in half the time and memory.
    pub fn without_intervals(mut self) -> Self {
        self.has_intervals = false;
        self.policies.iter_mut().for_each(|policy| policy.gains = None);
        self
    }

    /// The same for a stretch of the run that `whole` certifies. What has withdrawn that one withdraws this one too.
    pub(crate) fn for_stretch_of(self, whole: Option<&Self>) -> Self {
        Self { breach: whole.and_then(Self::failure), ..self.without_intervals() }
    }

    /// Refuses a stored certifier whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.range.validate()?;
        check::probability("delta", self.delta)?;
        let fits =
            |policy: &Policy| policy.pending <= self.pending && policy.gains.is_some() == self.has_intervals;
        if self.pending <= self.rounds && self.policies.iter().all(fits) {
            return Ok(());
        }
        Err(Error::invalid("the stored certifier", "must have parts that fit together"))
    }

    /// The number of policies.
    pub fn policies(&self) -> usize {
        self.policies.len()
    }

    /// The most policies that it can come to have.
    pub fn capacity(&self) -> usize {
        if self.is_open { Self::MAX_POLICIES } else { self.policies.len() }
    }

    /// Lets policies join an [open](Self::open) certifier until it has this many.
    pub fn extend_to(&mut self, policies: usize) -> Result<(), Error> {
        if policies > self.capacity() {
            let problem = format!("must be at most {}, got {policies}", self.capacity());
            return Err(Error::invalid("the number of policies", problem));
        }
        let fresh = || Policy { gains: self.has_intervals.then(Total::default), ..Policy::default() };
        self.policies.resize_with(policies.max(self.policies.len()), fresh);
        Ok(())
    }

    /// The credits of a policy whose loss on this side, or in a pending round its least loss, is `loss`.
    fn credits(range: RewardRange, side: Side, evidence: Evidence, loss: f64) -> Credits {
        match evidence {
            Evidence::Drawn { outlook, probability } => {
                // The lesser of the two only matters once the certificate is withdrawn. It keeps the sums finite.
                let cut = total::cut(outlook.least_probability.min(probability));
                total::drawn(cut, range.share(side, outlook.guess), probability, loss)
            }
            Evidence::Weighted { guess, weight } => total::weighted(range.share(side, guess), weight, loss),
        }
    }

    /// Adds a draw, when it is made. Every draw must be added, whether or not its reward ever comes.
    pub fn issue(&mut self, draw: &Draw) -> Result<(), Error> {
        draw.validate(self.capacity())?;
        self.extend_to(draw.policies())?;
        self.rounds += 1;
        self.pending += 1;
        let range = self.range;
        for &(policy, outlook) in &draw.passed {
            let cut = total::cut(outlook.least_probability);
            for (side, total) in self.policies[policy].sides() {
                total.add_guesses(&total::passed(cut, range.share(side, outlook.guess)));
            }
        }
        for &(policy, evidence) in &draw.evidence {
            for (side, total) in self.policies[policy].sides() {
                total.add(1.0, &Self::credits(range, side, evidence, 0.0));
            }
            let Evidence::Drawn { outlook: Outlook { least_probability, .. }, probability } = evidence else {
                continue;
            };
            self.policies[policy].pending += 1;
            self.vet_probability(probability, least_probability);
        }
        Ok(())
    }

    /// Adds the reward of a draw that was issued, once. A reward outside the range withdraws the certificate.
    pub fn record(&mut self, draw: &Draw, reward: f64) -> Result<(), Error> {
        check::number("the reward", reward)?;
        draw.validate(self.policies.len())?;
        let is_awaited = |&(policy, evidence): &(usize, Evidence)| {
            matches!(evidence, Evidence::Weighted { .. }) || self.policies[policy].pending > 0
        };
        if self.pending == 0 || !draw.evidence.iter().all(is_awaited) {
            return Err(Error::invalid("the draw", "must be one that was issued and awaits its reward"));
        }
        self.vet(reward);
        self.pending -= 1;
        let range = self.range;
        self.paid += range.share(Side::Loss, reward);
        for &(policy, evidence) in &draw.evidence {
            let policy = &mut self.policies[policy];
            let is_drawn = matches!(evidence, Evidence::Drawn { .. });
            policy.pending = policy.pending.saturating_sub(u64::from(is_drawn));
            for (side, total) in policy.sides() {
                let loss = range.share(side, reward);
                // At a loss of 0 the round stands as it was issued.
                if loss > 0.0 {
                    total.add(-1.0, &Self::credits(range, side, evidence, 0.0));
                    total.add(1.0, &Self::credits(range, side, evidence, loss));
                    total.see(if is_drawn { loss } else { 0.0 });
                }
            }
        }
        Ok(())
    }

    /// Withdraws the certificate if a reward is outside the range, be it of an action that was not drawn.
    pub fn vet(&mut self, reward: f64) {
        if !self.range.contains(reward) {
            self.withdraw(format!("a reward of {reward} is outside the range {}", self.range));
        }
    }

    pub(crate) fn vet_probability(&mut self, probability: f64, least: f64) {
        if probability < least {
            self.withdraw(format!(
                "a probability of {probability} is below the least that was stated, {least}"
            ));
        }
    }

    pub(crate) fn withdraw(&mut self, reason: String) {
        self.breach.get_or_insert(reason);
    }

    /// Why the certificate is withdrawn, if a round broke a checked assumption.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }

    /// Lower bounds on a policy's mean gain and mean loss, as shares of the range.
    fn means(&self, index: usize) -> [f64; 2] {
        let (rounds, policy) = (self.rounds as f64, &self.policies[index]);
        let mean = |total: &Total| total.bound(rounds, self.delta_of(index) / 2.0) / rounds.max(1.0);
        [policy.gains.as_ref().map_or(0.0, mean), mean(&policy.losses)]
    }

    /// The breach, or else the news that an interval is empty, which the conditions allow only with probability `delta`.
    fn failure(&self) -> Option<String> {
        const EMPTY: &str =
            "no mean reward fits the rounds, so the probabilities are very likely not those of the draws";
        // Bounds that meet exactly, as for an action that is always drawn, must not cross by rounding.
        let is_empty = |index| self.means(index).iter().sum::<f64>() > 1.0 + rounding(8.0);
        self.breach.clone().or_else(|| (0..self.policies()).any(is_empty).then(|| EMPTY.to_owned()))
    }

    fn delta_of(&self, policy: usize) -> f64 {
        let rank = policy as f64 + OPEN_SHARES;
        self.delta
            * if self.is_open { OPEN_SHARES / (rank * (rank + 1.0)) } else { 1.0 / self.policies() as f64 }
    }

    /// A bound on the regret against each policy, in units of reward, from a lower bound on its losses.
    fn regrets(&self, losses: impl Fn(usize, &Total) -> f64) -> Vec<f64> {
        let regret = |(index, policy): (usize, &Policy)| {
            // Where its own action is pending, the policy and the system lose the same.
            let paid = self.paid + self.pending.saturating_sub(policy.pending) as f64;
            let lost = losses(index, &policy.losses);
            (paid - lost + rounding(self.rounds as f64 + 16.0) * (paid + lost)) * self.range.width()
        };
        self.policies.iter().enumerate().map(regret).collect()
    }

    /// A bound on how much more reward the best policy would have had, over all the rounds issued. It may be read
    /// after every round, and a negative one puts the system ahead of them all, at its confidence.
    pub fn certificate(&self) -> Guarantee {
        let largest = |regrets: &[f64]| regrets.iter().copied().reduce(f64::max).unwrap_or(0.0);
        self.certificate_against("the best of the policies", largest)
    }

    /// The same against a mix of the policies. `best` gives the largest mean of their regrets that an allowed mix has.
    pub fn certificate_against(&self, comparator: &str, best: impl Fn(&[f64]) -> f64) -> Guarantee {
        let rounds = self.rounds as f64;
        let value = best(&self.regrets(|policy, total| total.bound(rounds, self.delta_of(policy))));
        let guarantee = Guarantee::new("C6", value, self.delta, comparator)
            .capped_at(best(&self.regrets(|_, total| total.sure_bound(rounds))))
            .assuming(Assumed, format!("every action's reward is in the range {}, drawn or not", self.range))
            .assuming(Assumed, "a round's rewards do not depend on its own draw, or on later ones")
            .assuming(Checked, "every reward seen is in that range");
        self.failure().iter().fold(guarantee, Guarantee::withdraw)
    }

    /// For each policy, an interval for its mean reward over the rounds issued. They all hold together, after every
    /// round, with probability `1 - delta`. There are none once the certificate is withdrawn.
    pub fn intervals(&self) -> Option<Vec<[f64; 2]>> {
        let interval = |index| {
            let [gain, loss] = self.means(index);
            self.range.narrowed(gain, loss)
        };
        (self.has_intervals && self.failure().is_none()).then(|| (0..self.policies()).map(interval).collect())
    }
}
