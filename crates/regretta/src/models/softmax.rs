//! A linear model for each class, joined by a softmax.
//!
//! A class's probability is the logistic function of its score less the log-sum-exp of the others'. So each class
//! has a logistic filter that sees the others as an uncertain offset, and the covariance is block-diagonal.

use std::iter::zip;

use libm::{exp, log};
use serde::{Deserialize, Serialize};

use super::baseline_mixture::{BaselineMixture, Mixed};
use super::filter::{Estimate, Filter};
use super::losses::{Family, Logistic, MAX_CLASSES};
use super::{Feature, Loss};
use crate::Error;
use crate::numerics::vector::argmin;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Softmax {
    /// One for each class. If `is_open`, a last one stands for every class yet to come, and has learnt each row
    /// as not its own. A new class starts as a copy of it.
    filters: Vec<Filter>,
    is_open: bool,
    /// The weight of each filter's class, in all and after each class.
    counts: Vec<f64>,
    transitions: Vec<Vec<f64>>,
    previous: usize,
    /// Whether the baselines are to be mixed in.
    pub(super) follows: bool,
}

/// For each class, what the model and the baselines gave it and what was served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Distribution {
    classes: Vec<Mixed>,
    is_open: bool,
    /// Whether the row has weight 1, and every earlier class was known when it was predicted.
    pub(super) is_in_turn: bool,
}

impl Distribution {
    /// What a class that was not yet known pays for being only one of those that the rest was kept for.
    ///
    /// The comparator knows all `K` classes. Sharing the rest among those still to come costs `ln K!` over a stream,
    /// and so does charging the `k`-th class `ln k`. Out of turn, it is shared among all that there is room for.
    pub(super) fn surcharge(&self, class: f64) -> f64 {
        let known = self.classes.len() - usize::from(self.is_open);
        match class as usize {
            class if class < known => 0.0,
            class if class == known && self.is_in_turn => log((known + 1) as f64),
            _ => log(MAX_CLASSES.saturating_sub(known).max(1) as f64),
        }
    }

    /// Serves these probabilities for the known classes.
    pub(super) fn replace(&mut self, probabilities: &[f64]) {
        let rest = 1.0 - probabilities.iter().sum::<f64>();
        for (mixed, &probability) in zip(&mut self.classes, probabilities.iter().chain([&rest])) {
            mixed.expected = Logistic.interior(probability);
        }
    }

    /// A class that was not yet known has the probability that was kept for new ones.
    pub(super) fn of(&self, class: f64) -> &Mixed {
        &self.classes[(class as usize).min(self.classes.len() - 1)]
    }

    /// What was served for the known classes.
    pub(super) fn probabilities(&self) -> impl Iterator<Item = f64> {
        self.classes[..self.classes.len() - usize::from(self.is_open)].iter().map(|mixed| mixed.expected)
    }

    pub(super) fn likeliest(&self) -> usize {
        argmin(self.probabilities().map(|probability| -probability))
    }

    /// The linear model's likeliest class apart from this one.
    pub(super) fn rival(&self, class: usize) -> usize {
        let key = |(other, mixed): (usize, &Mixed)| if other == class { 1.0 } else { -mixed.experts[0] };
        argmin(self.classes.iter().enumerate().map(key))
    }

    pub(super) fn len(&self) -> usize {
        self.classes.len()
    }

    pub(super) fn is_valid(&self) -> bool {
        !self.classes.is_empty() && self.classes.iter().all(|mixed| mixed.is_valid(Logistic))
    }
}

/// Laplace's rule of succession.
fn smoothed_rates(counts: &[f64]) -> impl Iterator<Item = f64> {
    let total = counts.iter().sum::<f64>() + counts.len() as f64;
    counts.iter().map(move |count| (count + 1.0) / total)
}

/// For each class, the log-sum-exp of the other scores and its variance.
fn rivals(scores: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let best = argmin(scores.iter().map(|(mean, _)| -mean));
    let others = || scores.iter().enumerate().filter(|&(class, _)| class != best).map(|(_, score)| score);
    // The sums are taken without the best class, beside which the others could be rounded away.
    let second = others().map(|&(mean, _)| mean).fold(f64::MIN, f64::max);
    let mut total = 0.0;
    let mut spread = 0.0;
    for &(mean, variance) in others() {
        let odds = exp(mean - second);
        total += odds;
        spread += odds * variance;
    }
    let (top, top_variance) = scores[best];
    let share = exp(second - top);
    let rival = |(class, &(mean, variance)): (usize, &(f64, f64))| {
        if class == best {
            return (second + log(total), spread / total);
        }
        let own = exp(mean - top);
        let sum = 1.0 + (share * total - own).max(0.0);
        (top + log(sum), (top_variance + (share * spread - own * variance).max(0.0)) / sum)
    };
    scores.iter().enumerate().map(rival).collect()
}

impl Softmax {
    /// With no number of classes, new ones may come at any time.
    pub(super) fn new(classes: Option<usize>, follows: bool) -> Self {
        let size = classes.unwrap_or(1);
        Self {
            filters: vec![Filter::new(Loss::Logistic, true); size],
            is_open: classes.is_none(),
            counts: vec![0.0; size],
            transitions: vec![vec![0.0; size]; size],
            previous: 0,
            follows,
        }
    }

    pub(super) fn classes(&self) -> usize {
        self.filters.len() - usize::from(self.is_open)
    }

    pub(super) fn is_valid(&self) -> bool {
        let size = self.filters.len();
        let is_whole = |counts: &Vec<f64>| counts.len() == size && counts.iter().all(|&count| count >= 0.0);
        (2 - usize::from(self.is_open)..=MAX_CLASSES + 1).contains(&size)
            && self.filters.iter().all(|filter| filter.is_valid(Loss::Logistic))
            && self.transitions.len() == size
            && self.transitions.iter().chain([&self.counts]).all(is_whole)
            && self.previous < size
    }

    pub(super) fn check(&self, class: f64) -> Result<(), Error> {
        if self.is_open || class < self.classes() as f64 {
            Ok(())
        } else {
            Err(Error::invalid("the class", format!("must be below {}, got {class}", self.classes())))
        }
    }

    /// The work that [`serve`](Self::serve) and [`learn`](Self::learn) need is left in `estimates`.
    pub(super) fn estimate(&self, row: &[Feature], estimates: &mut Vec<Estimate>) {
        estimates.resize_with(self.filters.len(), Estimate::default);
        let score = |(filter, estimate): (&Filter, &mut Estimate)| {
            estimate.rival = (0.0, 0.0);
            filter.estimate(Logistic, row, estimate);
            (estimate.margin.mean, estimate.margin.variance)
        };
        let scores: Vec<(f64, f64)> = zip(&self.filters, estimates.iter_mut()).map(score).collect();
        if scores.len() > 1 {
            zip(estimates, rivals(&scores)).for_each(|(estimate, rival)| estimate.oppose(rival));
        }
    }

    /// The probabilities for the row just estimated.
    pub(super) fn serve(&self, mixture: Option<&BaselineMixture>, estimates: &[Estimate]) -> Distribution {
        let total: f64 = estimates.iter().map(|estimate| estimate.margin.expected).sum();
        let baselines = zip(smoothed_rates(&self.counts), smoothed_rates(&self.transitions[self.previous]));
        let serve = |(estimate, (overall, after_previous)): (&Estimate, (f64, f64))| {
            let experts = [estimate.margin.expected / total, overall, after_previous];
            let experts = experts.map(|probability| Logistic.interior(probability));
            mixture.map_or(Mixed { experts, expected: experts[0] }, |mixture| mixture.mix(Logistic, experts))
        };
        Distribution {
            classes: zip(estimates, baselines).map(serve).collect(),
            is_open: self.is_open,
            is_in_turn: true,
        }
    }

    fn add_class(&mut self) {
        self.filters.extend(self.filters.last().cloned());
        self.transitions.push(vec![0.0; self.counts.len()]);
        self.transitions.iter_mut().chain([&mut self.counts]).for_each(|counts| counts.push(0.0));
    }

    /// Learns the class of the row just estimated.
    pub(super) fn learn(
        &mut self,
        row: &[Feature],
        class: usize,
        weight: f64,
        estimates: &mut Vec<Estimate>,
    ) {
        if class >= self.classes() {
            (self.classes()..=class).for_each(|_| self.add_class());
            self.estimate(row, estimates);
        }
        for (index, (filter, estimate)) in zip(&mut self.filters, estimates).enumerate() {
            filter.learn(Logistic, row, estimate, f64::from(index == class), weight);
            filter.evict_sparse_columns();
        }
        self.counts[class] += weight;
        self.transitions[self.previous][class] += weight;
        self.previous = class;
    }

    /// The intercept and the weights of each class.
    pub(super) fn weights(&self) -> impl Iterator<Item = (f64, Vec<Feature>)> {
        self.filters[..self.classes()].iter().map(|filter| filter.weights(filter.block.weights()))
    }
}
