//! From samples to distributions and miss rates.

use std::collections::BTreeMap;

use regretta::Guarantee;
use regretta::bounds::catalogue::Entry;
use serde::Serialize;

use crate::deep::Tail;
use crate::statistics::{Distribution, Rate};
use crate::{Error, Metric, Plan, Samples};

/// Only the metrics whose tails are the point are kept for every trial, which holds 1e8 trials in 2 GB.
const KEPT_OF_OTHERS: u64 = 1 << 20;
/// With two metrics for each of the most windows, this many trials take 260 MB.
const KEPT_OF_WINDOWS: u64 = 1 << 14;

/// A guarantee, and how often the trials broke it.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The guarantee; a certificate's value is its median over the trials.
    #[serde(flatten)]
    pub guarantee: Guarantee,
    /// The metric that it speaks of.
    pub on: Metric,
    /// A valid certificate's median.
    pub median: Option<f64>,
    /// The share of trials on the wrong side of it, or of its reference if it is withdrawn.
    pub miss_rate: Option<f64>,
    /// The exact 95% interval of that share.
    pub miss_interval: Option<[f64; 2]>,
}

impl Finding {
    fn new(guarantee: Guarantee, on: Metric, misses: Option<Rate>) -> Self {
        let miss_rate = misses.map(|rate| rate.value);
        let miss_interval = misses.map(|rate| rate.interval);
        Self { guarantee, on, median: None, miss_rate, miss_interval }
    }

    /// The guarantee's value, or else its reference.
    pub fn number(&self) -> Option<f64> {
        self.guarantee.value.or(self.guarantee.reference)
    }
}

/// All that a simulation found.
#[derive(Clone, Debug)]
pub struct Findings {
    /// The distribution of each metric.
    pub distributions: BTreeMap<Metric, Distribution>,
    /// The certificates; [`Metric::Certificate`] is always there.
    pub certificates: BTreeMap<Metric, Finding>,
    /// The upper bounds, by key.
    pub bounds: Vec<(&'static str, Finding)>,
    /// The lower bounds, by key.
    pub lower_bounds: Vec<(&'static str, Finding)>,
    /// The deep tails. A [`Tally`] leaves them empty.
    pub deep_tails: BTreeMap<Metric, Tail>,
}

/// Collects the samples of a plan's trials, in order.
pub struct Tally<'a> {
    plan: &'a Plan,
    trials: u64,
    columns: Vec<Vec<f64>>,
    misses: Vec<u64>,
}

impl<'a> Tally<'a> {
    /// An empty tally, with its memory reserved.
    pub fn new(plan: &'a Plan) -> Result<Self, Error> {
        Error::unless_memory(Self::bytes(plan), "these trials", "ask for fewer")?;
        let column = |&metric| Vec::with_capacity(plan.scenario.trials.min(Self::kept(metric)) as usize);
        let columns: Vec<Vec<f64>> = plan.metrics.iter().map(column).collect();
        Ok(Self { plan, trials: 0, misses: vec![0; columns.len()], columns })
    }

    /// The memory that a tally of the plan takes.
    pub fn bytes(plan: &Plan) -> f64 {
        plan.metrics.iter().map(|&metric| 8.0 * plan.scenario.trials.min(Self::kept(metric)) as f64).sum()
    }

    fn kept(metric: Metric) -> u64 {
        if metric <= Metric::ExcessRisk {
            u64::MAX
        } else if metric.is_of_a_window() {
            KEPT_OF_WINDOWS
        } else {
            KEPT_OF_OTHERS
        }
    }

    /// Adds the next trials.
    pub fn absorb(&mut self, samples: &Samples) {
        let rounding = self.plan.rounding();
        for ((column, misses), &metric) in
            self.columns.iter_mut().zip(&mut self.misses).zip(&self.plan.metrics)
        {
            let room = Self::kept(metric).saturating_sub(self.trials);
            column.extend(samples.column(metric).take(usize::try_from(room).unwrap_or(usize::MAX)));
            if let Some(truth) = metric.certifies() {
                let pairs = samples.column(truth).zip(samples.column(metric));
                *misses += pairs.filter(|(truth, claim)| *truth > claim + rounding).count() as u64;
            }
        }
        self.trials += samples.rows().len() as u64;
    }

    /// The findings, after at least one trial.
    pub fn finish(self) -> Findings {
        let Self { plan, trials, columns, misses } = self;
        let distributions: BTreeMap<_, _> =
            plan.metrics.iter().copied().zip(columns.into_iter().map(Distribution::new)).collect();
        let none = || Finding::new(plan.certificate(Metric::Certificate, 0.0), Metric::Regret, None);
        let mut certificates = BTreeMap::from([(Metric::Certificate, none())]);
        for (&metric, misses) in plan.metrics.iter().zip(misses) {
            if let Some(on) = metric.certifies() {
                let guarantee = plan.certificate(metric, distributions[&metric].median());
                certificates.insert(
                    metric,
                    Finding {
                        median: guarantee.value,
                        ..Finding::new(guarantee, on, Some(Rate::new(misses, trials)))
                    },
                );
            }
        }
        let test = |is_upper: bool, Entry { key, on, guarantee, .. }| {
            let on = Metric::from(on);
            let number = guarantee.value.or(guarantee.reference);
            let above = number.map(|number| distributions[&on].rate_above(number + plan.rounding()));
            let below = |Rate { value, interval: [low, high] }| Rate {
                value: 1.0 - value,
                interval: [1.0 - high, 1.0 - low],
            };
            (key, Finding::new(guarantee, on, if is_upper { above } else { above.map(below) }))
        };
        let bounds = plan.bounds().into_iter().map(|claim| test(true, claim)).collect();
        let lower_bounds = plan.lower_bounds().into_iter().map(|claim| test(false, claim)).collect();
        Findings { distributions, certificates, bounds, lower_bounds, deep_tails: BTreeMap::new() }
    }
}
