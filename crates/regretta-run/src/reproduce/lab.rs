//! Runs the panels' simulations, over several draws of each problem.

use std::cell::Cell;

use regretta_sim::deep::{Population, Tail};
use regretta_sim::scenario::DeepTail;
use regretta_sim::statistics::trials_to_resolve;
use regretta_sim::{Findings, Machine, Metric, Plan, Samples, Scenario, Tally};

use super::Job;
use crate::simulate::fit::{Estimate, Point};
use crate::text::percent;
use crate::{Error, Monitor};

/// The default of `--trials`, at which all the other sizes are at their full values.
pub(super) const FULL_TRIALS: u64 = 10_000;
/// The calls of [`Lab::over_draws`] that the panels make, for the progress bar.
const CONFIGURATIONS: u64 = 58;
/// The fewest that give an interval.
const LEAST_DRAWS: u64 = 2;

/// One draw of a problem's shared costs and constraints, played.
pub(super) struct Draw {
    pub(super) findings: Findings,
    /// The first batch of its trials.
    pub(super) samples: Samples,
}

pub(super) struct Lab<'a> {
    job: &'a Job,
    pub(super) delta: f64,
    monitor: &'a dyn Monitor,
    done: Cell<u64>,
}

/// The mean over the draws of each one's entry at `index`.
fn mean_at(draws: &[&Vec<f64>], index: usize) -> f64 {
    draws.iter().map(|draw| draw[index]).sum::<f64>() / draws.len() as f64
}

/// A quantity at several settings, for each draw of the problem. The settings share the draws.
pub(super) struct Curves {
    pub(super) xs: Vec<f64>,
    /// For each draw, the quantity at each setting.
    pub(super) draws: Vec<Vec<f64>>,
}

impl Curves {
    /// From the draws' values at each setting.
    pub(super) fn new(columns: impl IntoIterator<Item = (f64, Vec<f64>)>) -> Self {
        let (xs, columns): (Vec<f64>, Vec<Vec<f64>>) = columns.into_iter().unzip();
        let draw = |index: usize| columns.iter().map(|column| column[index]).collect();
        Self { xs, draws: (0..columns[0].len()).map(draw).collect() }
    }

    /// A statistic of the settings and the mean curve.
    pub(super) fn estimate(&self, statistic: impl Fn(&[f64], &[f64]) -> f64) -> Estimate {
        Estimate::over(&self.draws, |kept| {
            statistic(&self.xs, &(0..self.xs.len()).map(|index| mean_at(kept, index)).collect::<Vec<_>>())
        })
    }

    /// The mean curve.
    pub(super) fn points(&self) -> Vec<Point> {
        self.xs.iter().enumerate().map(|(index, &x)| self.estimate(|_, ys| ys[index]).at(x)).collect()
    }
}

/// The mean over the draws.
pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Estimate {
    Curves::new([(0.0, values.into_iter().collect())]).estimate(|_, ys| ys[0])
}

impl<'a> Lab<'a> {
    pub(super) fn new(job: &'a Job, delta: f64, monitor: &'a dyn Monitor) -> Self {
        Self { job, delta, monitor, done: Cell::new(0) }
    }

    /// `share` times the run's trials.
    pub(super) fn trials(&self, share: f64) -> u64 {
        (share * self.job.trials as f64) as u64
    }

    /// As many of the `wanted` draws as these trials allow, each with enough of them to resolve its quantile.
    pub(super) fn draws(&self, wanted: u64, trials: u64) -> u64 {
        (trials / trials_to_resolve(self.delta) as u64).min(wanted).max(LEAST_DRAWS)
    }

    /// The deep tails go down to 1e-9, or less far in a small run.
    fn decades(&self) -> i32 {
        if self.job.trials >= FULL_TRIALS { 9 } else { self.job.trials.ilog10() as i32 + 1 }
    }

    /// The median, and then each factor of ten down to the depth.
    pub(super) fn deep_deltas(&self) -> Vec<f64> {
        [0.5]
            .into_iter()
            .chain((1..=self.decades()).map(|decade| 1.0 / libm::pow(10.0, decade.into())))
            .collect()
    }

    /// A deep tail with this many populations and chains at full size.
    pub(super) fn deep_tail(&self, populations: u64, chains: usize) -> Option<DeepTail> {
        let scale = self.job.trials as f64 / FULL_TRIALS as f64;
        Some(DeepTail {
            populations: ((populations as f64 * scale) as u64).clamp(LEAST_DRAWS, 4096),
            chains: if self.job.trials >= FULL_TRIALS { chains } else { 32 },
            depth: self.deep_deltas().last().copied(),
        })
    }

    /// The draws of a problem with a deep tail.
    pub(super) fn deep_draws(&self, wanted: u64) -> u64 {
        if self.job.trials >= FULL_TRIALS { self.draws(wanted, self.job.trials) } else { LEAST_DRAWS }
    }

    /// Shares `trials` among [`draws`](Self::draws) of the scenario, and keeps what `measure` makes of each. The
    /// same index gives the same draw in every call.
    pub(super) fn over_draws<T>(
        &self,
        scenario: &Scenario,
        draws: u64,
        trials: u64,
        measure: impl Fn(Draw) -> T,
    ) -> Result<Vec<T>, Error> {
        let threads = self.job.threads.unwrap_or(Machine::default().threads);
        let machine = Machine { threads, ..Machine::default() };
        let trials = (trials / draws).max(trials_to_resolve(self.delta) as u64);
        let draw = |index: u64| {
            // Neighbouring seeds of the run share no draw.
            let seed = self.job.seed.rotate_left(16) ^ index;
            let plan = Plan::new(Scenario { trials, seed, delta: self.delta, ..scenario.clone() })?;
            let done = 1000 * self.done.get() + 1000 * index / draws;
            play(&plan, machine, &|_| self.monitor.proceed(done, Some(1000 * CONFIGURATIONS))).map(&measure)
        };
        let measured = (0..draws).map(draw).collect::<Result<_, _>>()?;
        self.done.set(self.done.get() + 1);
        Ok(measured)
    }

    /// The quantile at the run's delta, which every draw has trials enough to resolve.
    pub(super) fn quantile(&self, findings: &Findings, metric: Metric) -> f64 {
        findings.distributions[&metric].quantile(self.delta).map_or(f64::NAN, |quantile| quantile.value)
    }

    /// The deep quantile at each of [`deep_deltas`](Self::deep_deltas); NaN where the chains did not mix.
    pub(super) fn deep_quantiles(&self, populations: &[&Population]) -> Vec<f64> {
        self.deep_deltas()
            .into_iter()
            .map(|delta| Tail::pooled(populations, delta).unwrap_or(f64::NAN))
            .collect()
    }

    /// The deep tails of the draws, against delta.
    pub(super) fn deep_curves<'f>(
        &self,
        draws: impl IntoIterator<Item = &'f Findings>,
        metric: Metric,
    ) -> Curves {
        let curve = |findings: &Findings| {
            self.deep_quantiles(&Vec::from_iter(findings.deep_tails[&metric].populations()))
        };
        Curves { xs: self.deep_deltas(), draws: draws.into_iter().map(curve).collect() }
    }

    pub(super) fn quantile_label(&self, of: &str) -> String {
        format!("{} quantile of the {of}", percent(1.0 - self.delta))
    }
}

fn play(plan: &Plan, machine: Machine, proceed: &dyn Fn(u64) -> bool) -> Result<Draw, regretta_sim::Error> {
    let mut tally = Tally::new(plan)?;
    let mut first = None;
    for trials in plan.batches() {
        let samples = plan.run(trials, machine, proceed)?;
        tally.absorb(&samples);
        first.get_or_insert(samples);
    }
    let mut findings = tally.finish();
    findings.deep_tails = plan.deep_tails(machine, proceed)?;
    Ok(Draw { findings, samples: first.expect("a plan has a trial") })
}
