//! The decision: each policy's lift over the baseline, and the actions that are ruled out.

use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, PAIRED, Pair};
use super::{Baseline, LogAuditor, MOST_UNKNOWN, Settings};
use crate::certificates::Credits;
use crate::tasks::Task;
use crate::{Error, check};

/// The probability with which some policy is wrongly found to agree with the draws too seldom.
const SUPPORT_DELTA: f64 = 0.001;

/// What a lift's interval shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is above 0.
    Better,
    /// It is below 0.
    Worse,
    /// It is within the margin, on whichever side of 0.
    Equivalent,
    /// None of those yet.
    Undecided,
}

/// How much more one policy earned than the baseline, as a mean for each round.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lift {
    /// The policy's number.
    pub policy: usize,
    /// There is none once it is withdrawn.
    pub interval: Option<[f64; 2]>,
    /// The same as a share of the size of the baseline's mean, once that is shown not to be 0. These spend a second
    /// `delta`, on the baseline.
    pub relative: Option<[f64; 2]>,
    /// There is none once it is withdrawn.
    pub verdict: Option<Verdict>,
    /// It guarantees nothing.
    pub estimate: Option<f64>,
    /// An estimate of the further rounds that a verdict needs, if the lift is its estimate. It guarantees nothing.
    pub rounds_needed: Option<f64>,
}

/// The lifts of a log. Their intervals and verdicts, and the [`Ranking`], hold together after every round, with
/// probability `1 - delta` (C9).
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lifts {
    /// One for each policy but the baseline. If that is no fixed action, only the first 32 actions have one.
    pub lifts: Vec<Lift>,
    /// The first of the rounds that they cover, from 1.
    pub first_round: u64,
    /// The number of those rounds.
    pub rounds: u64,
    /// The rounds among them that count at their worst, as their reward is blank, given up or long overdue.
    pub unknown: u64,
    /// The later rounds, which wait for their own reward or for an earlier one.
    pub waiting: u64,
    /// The rounds among the first that they leave out, as the baseline was not available.
    pub left_out: u64,
}

/// What is shown of the fixed actions, by their numbers among the actions.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ranking {
    /// The one that earned more than each of the others.
    pub best: Option<usize>,
    /// Those that earned less than some other.
    pub ruled_out: Vec<usize>,
}

/// Reads a ledger, and gives each one-sided bound its share of delta.
struct Reader<'a> {
    settings: &'a Settings,
    ledger: &'a Ledger,
}

impl Reader<'_> {
    /// The share of one action in a list of them.
    fn share(&self, action: usize, most: usize) -> f64 {
        1.0 / self.settings.arms().map_or((action + 1) * (action + 2), |arms| arms.min(most)) as f64
    }

    /// The delta of each side of a pair.
    fn delta(&self, first: usize, second: usize) -> f64 {
        let (policies, arms) = (self.settings.first_action(), self.settings.arms());
        let is_against_policy = self.ledger.baseline.is_some_and(|baseline| baseline < policies);
        let rivals = policies - usize::from(is_against_policy);
        // The policies against the baseline come first. The actions against a policy, and against each other, follow.
        let of_actions = if arms == Some(0) {
            0.0
        } else if rivals > 0 {
            0.5
        } else {
            1.0
        };
        let of_family = if is_against_policy { of_actions / 2.0 } else { of_actions };
        let share = if first < policies {
            let candidates = if self.settings.design.baseline == Baseline::Joining { 2 } else { 1 };
            (1.0 - of_actions) / (rivals * candidates) as f64
        } else if second < policies {
            of_family * self.share(first - policies, PAIRED)
        } else {
            let later = (first.max(second) - policies) as f64;
            of_family
                * match arms {
                    Some(arms) => 2.0 / (arms * (arms - 1)) as f64,
                    None if later == 1.0 => 2.0 / 3.0,
                    None => 2.0 / (3.0 * later * later * (later + 1.0)),
                }
        };
        self.settings.delta * share / 2.0
    }

    /// A pair's own sums, and the side on which `first` is ahead.
    fn pair(&self, first: usize, second: Option<usize>) -> Option<(&Pair, usize)> {
        let find = |policies| self.ledger.pairs.iter().find(|pair| pair.policies == policies);
        find((first, second)).map(|pair| (pair, 0)).or_else(|| Some((find((second?, Some(first)))?, 1)))
    }

    fn part(&self, policy: usize, side: usize) -> Option<Credits> {
        let arm = self.ledger.arms.get(policy.checked_sub(self.settings.first_action())?)?;
        Some(arm.part.credits(side, self.ledger.rounds, self.ledger.scale))
    }

    /// An interval for the mean of `first` less `second`, or less nothing, as a share of the range.
    fn interval(&self, first: usize, second: Option<usize>, delta: f64) -> [f64; 2] {
        let rounds = self.ledger.rounds as f64;
        let total = |side: usize| match (self.pair(first, second), second) {
            (Some((pair, own)), _) => {
                Some(pair.sums.credits(side ^ own, rounds).bound(delta) - pair.missed as f64)
            }
            (None, Some(second)) => {
                Some(self.part(first, side)?.and(&self.part(second, 1 - side)?).bound(delta))
            }
            (None, None) => Some(self.part(first, side)?.bound(delta)),
        };
        let mean =
            |side| total(side).filter(|_| rounds > 0.0).map_or(-1.0, |total| (total / rounds).max(-1.0));
        [mean(0), -mean(1)]
    }

    fn estimate(&self, first: usize, second: usize) -> Option<f64> {
        let Ledger { rounds, unknown, arms, .. } = self.ledger;
        if let Some((pair, side)) = self.pair(first, Some(second)) {
            let known = rounds.checked_sub(pair.missed + unknown).filter(|&known| known > 0)?;
            return Some([1.0, -1.0][side] * pair.sums.estimate / known as f64);
        }
        let mean = |policy: usize| {
            let [weight, reward] = arms.get(policy.checked_sub(self.settings.first_action())?)?.weights;
            (weight > 0.0).then(|| reward / weight)
        };
        Some(mean(first)? - mean(second)?)
    }

    /// The least and the largest size of the baseline's mean reward, counted from 0, if it is shown not to be 0.
    fn size(&self, baseline: usize) -> Option<[f64; 2]> {
        let action = baseline.checked_sub(self.settings.first_action());
        let share = action.map_or(1.0, |action| self.share(action, usize::MAX));
        let [low, high] = self.interval(baseline, None, self.settings.delta * share / 2.0);
        let [low, high] = self.settings.range.narrowed(low.max(0.0), 1.0 - high.min(1.0));
        if low > 0.0 { Some([low, high]) } else { (high < 0.0).then_some([-high, -low]) }
    }

    fn is_unsupported(&self, policy: usize) -> bool {
        let supports = &self.ledger.supports;
        supports.get(policy).is_some_and(|test| test.is_refuted(SUPPORT_DELTA / supports.len() as f64))
    }
}

pub(in crate::tasks) fn verdict([lower, upper]: [f64; 2], margin: f64) -> Verdict {
    if -margin < lower && upper < margin {
        Verdict::Equivalent
    } else if lower > 0.0 {
        Verdict::Better
    } else if upper < 0.0 {
        Verdict::Worse
    } else {
        Verdict::Undecided
    }
}

/// By how many times the rounds must grow for a verdict, if the interval shrinks like their square root.
fn growth([lower, upper]: [f64; 2], estimate: f64, margin: f64) -> f64 {
    let [inner, outer] = if estimate > 0.0 {
        [estimate - lower, upper - estimate]
    } else {
        [upper - estimate, estimate - lower]
    };
    let to_equivalence =
        if margin > estimate.abs() { outer.max(inner) / (margin - estimate.abs()) } else { f64::INFINITY };
    (inner / estimate.abs()).min(to_equivalence).powi(2)
}

impl LogAuditor {
    /// The lifts over the policy `baseline`. A difference below `margin` does not matter. If all the policies are
    /// fixed actions, any of them may be the baseline at any time. Otherwise it is that of the [`Design`](super::Design).
    pub fn lifts(&self, baseline: usize, margin: f64) -> Result<Lifts, Error> {
        let settings = self.settings();
        let fits = match settings.design.baseline {
            _ if settings.first_action() == 0 => true,
            Baseline::Policy(policy) => policy == baseline,
            Baseline::Joining => baseline >= settings.first_action(),
        };
        if check::number("the margin", margin)? < 0.0 {
            return Err(Error::invalid("the margin", format!("must be zero or positive, got {margin}")));
        } else if !fits {
            return Err(Error::invalid(
                "the baseline",
                "must be the one that the policies were compared with",
            ));
        }
        let queue = self.queue.settled(settings);
        let (ledger, width) = (&queue.ledger, settings.range.width());
        let (reader, stands) = (Reader { settings, ledger }, self.report().certificate.value.is_some());
        let size = reader.size(baseline);
        let lift = |policy: usize| {
            let [lower, upper] = reader.interval(policy, Some(baseline), reader.delta(policy, baseline));
            let holds = stands
                && lower <= upper
                && !reader.is_unsupported(policy)
                && !reader.is_unsupported(baseline);
            let interval = holds
                .then(|| [(lower * width).next_down().max(-width), (upper * width).next_up().min(width)]);
            let is_typical = ledger.unknown as f64 <= MOST_UNKNOWN * ledger.rounds as f64;
            let estimate = reader.estimate(policy, baseline).filter(|_| holds && is_typical);
            let estimate = estimate.map(|estimate| estimate.clamp(lower, upper) * width);
            let verdict = interval.map(|interval| verdict(interval, margin));
            let needed =
                interval.zip(estimate).map(|(interval, estimate)| growth(interval, estimate, margin));
            let needed = needed.map(|growth| ((growth - 1.0) * ledger.rounds as f64).ceil().max(1.0));
            // Unknown rewards leave a width that more rounds do not shrink.
            let shrinks = ledger.unknown as f64 <= 0.01 * (upper - lower) * ledger.rounds as f64;
            let relative = interval.zip(size).map(|([lower, upper], [least, most])| {
                [(lower / least).min(lower / most).next_down(), (upper / least).max(upper / most).next_up()]
            });
            let rounds_needed =
                needed.filter(|&needed| verdict == Some(Verdict::Undecided) && shrinks && needed < 1e15);
            Lift { policy, interval, relative, verdict, estimate, rounds_needed }
        };
        let most =
            if baseline < settings.first_action() { settings.first_action() + PAIRED } else { usize::MAX };
        Ok(Lifts {
            lifts: (0..self.policies().min(most)).filter(|&policy| policy != baseline).map(lift).collect(),
            first_round: queue.earlier + 1,
            rounds: ledger.rounds,
            unknown: ledger.unknown,
            waiting: queue.held(),
            left_out: 0,
        })
    }

    /// The policies that agree with the draws too seldom. A randomised one may just take actions that the log cannot
    /// draw, so only its lift is withdrawn.
    pub fn unsupported(&self) -> Vec<usize> {
        let reader = Reader { settings: self.settings(), ledger: &self.queue.ledger };
        (0..self.settings().first_action()).filter(|&policy| reader.is_unsupported(policy)).collect()
    }

    /// Which fixed actions are shown not to be the best, over the rounds of the [`lifts`](Self::lifts).
    pub fn ranking(&self) -> Ranking {
        if self.report().certificate.value.is_none() {
            return Ranking::default();
        }
        let (settings, queue) = (self.settings(), self.queue.settled(self.settings()));
        let (reader, first_action) = (Reader { settings, ledger: &queue.ledger }, settings.first_action());
        let known = self.policies() - first_action;
        // An action that is expected, or whose first round still waits, is a rival too.
        let actions = known.max(queue.ledger.arms.len());
        let parts: Vec<_> =
            (0..actions).map(|action| [0, 1].map(|side| reader.part(first_action + action, side))).collect();
        let beats = |first: usize, second: usize| {
            let delta = || reader.delta(first_action + first, first_action + second);
            match (&parts[first][0], &parts[second][1]) {
                _ if first == second => false,
                _ if settings.varies() && first.max(second) < PAIRED => {
                    reader.interval(first_action + first, Some(first_action + second), delta())[0] > 0.0
                }
                (Some(gains), Some(losses)) => gains.and(losses).is_positive(delta()),
                _ => false,
            }
        };
        let beaten: Vec<usize> =
            (0..actions).filter(|&action| (0..actions).any(|other| beats(other, action))).collect();
        // Were the best action among the beaten, a bound would have failed. So the one that is left is the best.
        let best =
            (0..known).find(|action| actions > 1 && beaten.len() + 1 == actions && !beaten.contains(action));
        Ranking { best, ruled_out: beaten.into_iter().filter(|&action| action < known).collect() }
    }
}
