//! What the sums of C6 show: each policy's share of delta, its interval, and the regret against it.

use super::{ActionCertifier, Policy};
use crate::Guarantee;
use crate::Status::{Assumed, Checked};
use crate::numerics::rounding::rounding;

/// In an open list, policy `k` from 0 has the share `c / ((k + c) (k + c + 1))` of delta. The shares sum to 1, and this
/// `c` keeps them within a factor of 4 of even ones for lists of 2 to 8.
const OPEN_SHARES: f64 = 4.0;

/// The share of delta that a list with room keeps for the policies that join it.
const ROOM: f64 = 0.1;

impl ActionCertifier {
    /// Lower bounds on a policy's mean loss and mean gain, as shares of the range.
    fn means(&self, policy: usize) -> [f64; 2] {
        self.means_at(policy, [self.delta_of(policy) / 2.0; 2])
    }

    /// The same, each with its own failure probability.
    pub(crate) fn means_at(&self, policy: usize, deltas: [f64; 2]) -> [f64; 2] {
        let (rounds, policy) = (self.rounds as f64, self.policy(policy));
        [0, 1].map(|side| policy.totals[side].bound(rounds, deltas[side]) / rounds.max(1.0))
    }

    /// The breach, or else the news that an interval is empty, which the conditions allow only with probability `delta`.
    fn failure(&self) -> Option<String> {
        const EMPTY: &str =
            "no mean reward fits the rounds, so the probabilities are very likely not those of the draws";
        // Bounds that meet exactly, as for an action that is always drawn, must not cross by rounding.
        let is_empty = |index| {
            let price = -libm::log(self.delta_of(index));
            self.policy(index).totals.iter().map(|total| total.ceiling(price)).sum::<f64>()
                >= self.rounds as f64
                && self.means(index).iter().sum::<f64>() > 1.0 + rounding(8.0)
        };
        self.breach.clone().or_else(|| (0..self.policies()).any(is_empty).then(|| EMPTY.to_owned()))
    }

    fn delta_of(&self, policy: usize) -> f64 {
        let open =
            |rank: usize| OPEN_SHARES / ((rank as f64 + OPEN_SHARES) * (rank as f64 + OPEN_SHARES + 1.0));
        self.delta
            * match self.founders {
                _ if self.is_open => open(policy),
                0 => 1.0 / self.policies() as f64,
                founders if policy < founders => (1.0 - ROOM) / founders as f64,
                founders => ROOM * open(policy - founders),
            }
    }

    /// A bound on the regret against each policy, in units of reward, from a lower bound on its losses.
    fn regrets(&self, losses: impl Fn(usize) -> f64) -> Vec<f64> {
        let regret = |(index, policy): (usize, &Policy)| {
            // Where its own action is pending, the policy and the system lose the same.
            let pending = (self.rounds + policy.told).saturating_sub(self.told + policy.drawn);
            let paid = self.paid + pending as f64;
            let lost = losses(index);
            (paid - lost + rounding(self.rounds as f64 + 16.0) * (paid + lost)) * self.range.width()
        };
        self.policies.iter().enumerate().map(regret).collect()
    }

    /// A bound on how much more reward the best policy would have had, over all the rounds issued. It may be read
    /// after every round, and a negative one puts the system ahead of them all, at its confidence.
    pub(crate) fn certificate(&self) -> Guarantee {
        let largest = |regrets: &[f64]| regrets.iter().copied().reduce(f64::max).unwrap_or(0.0);
        self.certificate_against("the best of the policies", largest)
    }

    /// The same against a mix of the policies. `best` gives the largest mean of their regrets that an allowed mix has.
    pub(crate) fn certificate_against(&self, comparator: &str, best: impl Fn(&[f64]) -> f64) -> Guarantee {
        let rounds = self.rounds as f64;
        let value =
            best(&self.regrets(|policy| self.policy(policy).totals[0].bound(rounds, self.delta_of(policy))));
        let guarantee = Guarantee::new("C6", value, self.delta, comparator)
            .capped_at(best(&self.regrets(|policy| self.policies[policy].totals[0].sure_bound(rounds))))
            .assuming(Assumed, format!("every action's reward is in the range {}, drawn or not", self.range))
            .assuming(Assumed, "a round's rewards do not depend on its own draw, or on later ones")
            .assuming(Checked, "every reward seen is in that range");
        self.failure().iter().fold(guarantee, Guarantee::withdraw)
    }

    /// For each policy, an interval for its mean reward over the rounds issued. They all hold together, after every
    /// round, with probability `1 - delta`. There are none once the certificate is withdrawn.
    pub(crate) fn intervals(&self) -> Option<Vec<[f64; 2]>> {
        let interval = |index| {
            let [loss, gain] = self.means(index);
            self.range.narrowed(gain, loss)
        };
        self.failure().is_none().then(|| (0..self.policies()).map(interval).collect())
    }
}
