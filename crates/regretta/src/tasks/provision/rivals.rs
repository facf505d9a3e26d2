//! Two common rules, run on the same demands under the same lead time, replicas, range and cooldown.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::provision::{Sizing, Terms, Totals};

/// Kubernetes' autoscaler aims at a utilisation, and by default leaves a miss of a tenth alone.
const UTILISATION: f64 = 0.7;
const TOLERANCE: f64 = 0.1;
/// It scales down only as far as its highest recommendation of this many seconds.
const STABILISATION: f64 = 300.0;
/// The percentile looks back over the longest cycle, within these bounds: enough rounds to have a 99th, and few
/// enough to store.
const SHORTEST_LOOK: usize = 100;
const LONGEST_LOOK: usize = 10_080;
/// One in this many demands is kept sorted beyond the percentile, so that the window is seldom sorted afresh.
const SPARE_SHARE: usize = 8;

/// A rule that capacity is often set by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// The last known demand over 70%, unless the capacity is within a tenth of that. If the length of a round is
    /// known, it does not fall below the highest such figure of the last five minutes.
    Kubernetes,
    /// The 99th percentile of the latest known demands.
    Percentile,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Rival {
    sizing: Sizing,
    capacity: f64,
    totals: Totals,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rivals {
    rounds: u64,
    /// The demands that the lead time still hides, oldest first.
    hidden: VecDeque<f64>,
    /// The latest known demands, oldest first.
    known: VecDeque<f64>,
    /// The highest few of them, rising. Most rounds leave it untouched, which matters with many services.
    #[serde(skip)]
    highest: Vec<f64>,
    /// The length of a round in seconds.
    pub(super) step: Option<f64>,
    /// Kubernetes' recent recommendations with their rounds, but for those that a later one has reached.
    recommended: VecDeque<(u64, f64)>,
    kubernetes: Rival,
    percentile: Rival,
}

impl Rivals {
    pub(super) fn totals(&self, rule: Rule) -> Totals {
        match rule {
            Rule::Kubernetes => self.kubernetes.totals,
            Rule::Percentile => self.percentile.totals,
        }
    }

    pub(super) fn observe(&mut self, terms: &Terms, demand: f64, is_scored: bool) {
        if is_scored && !self.known.is_empty() {
            for rival in [&mut self.kubernetes, &mut self.percentile] {
                rival.totals.add(rival.capacity, demand);
            }
        }
        self.rounds += 1;
        self.hidden.push_back(demand);
        if self.hidden.len() > terms.lead
            && let Some(known) = self.hidden.pop_front()
        {
            let percentile = self.slide(terms, known);
            let scaled = self.stabilise(known / UTILISATION);
            for (rival, wanted) in [(&mut self.kubernetes, scaled), (&mut self.percentile, Some(percentile))]
            {
                if let Some(wanted) = wanted {
                    rival.capacity = rival.sizing.fit(terms, self.rounds, wanted).capacity;
                }
            }
        }
    }

    /// The capacity that Kubernetes moves to when it wants `aim`, if it moves.
    fn stabilise(&mut self, aim: f64) -> Option<f64> {
        let current = self.kubernetes.capacity;
        let aim = if (aim - current).abs() <= TOLERANCE * current { current } else { aim };
        let is_recent = |round: u64| {
            self.step.is_some_and(|step| self.rounds.saturating_sub(round) as f64 * step < STABILISATION)
        };
        self.recommended.drain(..self.recommended.partition_point(|&(round, _)| !is_recent(round)));
        self.recommended.truncate(self.recommended.partition_point(|&(_, earlier)| earlier > aim));
        self.recommended.push_back((self.rounds, aim));
        Some(aim.max(current.min(self.recommended[0].1))).filter(|&wanted| wanted != current)
    }

    /// Adds a known demand, and returns the 99th percentile by nearest rank.
    fn slide(&mut self, terms: &Terms, demand: f64) -> f64 {
        let look = terms.periods().fold(SHORTEST_LOOK, usize::max).min(LONGEST_LOOK);
        let place = |highest: &[f64], demand: f64| {
            (highest.first().is_some_and(|&least| demand >= least))
                .then(|| highest.partition_point(|&held| held < demand))
        };
        while self.known.len() >= look
            && let Some(oldest) = self.known.pop_front()
        {
            place(&self.highest, oldest).map(|index| self.highest.remove(index));
        }
        self.known.push_back(demand);
        place(&self.highest, demand).into_iter().for_each(|index| self.highest.insert(index, demand));
        let rank = self.known.len() + 1 - (99 * self.known.len()).div_ceil(100);
        if self.highest.len() < rank {
            self.highest = self.known.iter().copied().collect();
            self.highest.sort_by(f64::total_cmp);
        }
        let spare = self.highest.len().saturating_sub(rank + look / SPARE_SHARE);
        self.highest.drain(..spare);
        self.highest[self.highest.len() - rank]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_is_that_of_the_sorted_window() {
        let terms = Terms::new(0.01, 24);
        let shapes: [fn(usize) -> usize; 4] =
            [|round| round * round % 251, |round| round % 3, |round| 999 - round, |round| round];
        for shape in shapes {
            let mut rivals = Rivals::default();
            for round in 0..1000 {
                let found = rivals.slide(&terms, shape(round) as f64);
                let mut window: Vec<usize> =
                    ((round + 1).saturating_sub(SHORTEST_LOOK)..=round).map(shape).collect();
                window.sort_unstable();
                assert_eq!(found, window[(99 * window.len()).div_ceil(100) - 1] as f64);
            }
        }
    }
}
