//! Quantiles far beyond the reach of plain trials, by subset simulation (Au and Beck, 2001).
//!
//! A trial is a function of standard normal draws. A population keeps its worst tenth, and refills itself by
//! Markov chains that stay above that tenth's edge, so each level goes ten times deeper. Independent
//! populations give the interval, which is approximate.
//!
//! ```
//! use regretta_sim::{Machine, Metric, Plan, Scenario, scenario::DeepTail};
//!
//! let deep_tail = Some(DeepTail { populations: 4, ..DeepTail::default() });
//! let scenario = Scenario { horizon: 20, trials: 100, delta: 1e-6, deep_tail, ..Scenario::default() };
//! let findings = Plan::new(scenario)?.simulate(Machine::default())?;
//! let deep = findings.deep_tails[&Metric::Regret].quantile(1e-6).expect("the chains mix");
//! assert!(deep.value > findings.distributions[&Metric::Regret].describe(0.05).max);
//! # Ok::<(), regretta_sim::Error>(())
//! ```

mod chains;
mod tail;
mod tape;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;

use regretta::check;
pub use tail::{Obstacle, Population, Tail};
pub(crate) use tape::Tape;

use crate::engine::share;
use crate::feedback::Feedback;
use crate::kernel::{Bandit, FirstOrder};
use crate::lanes::WIDEST;
use crate::scenario::{Costs, DeepTail};
use crate::{Error, Machine, Metric, Plan, Scenario};
use chains::{CHAIN_LENGTH, MOVES_PER_SAMPLE, Subset, Task};

/// The least failure probability, and the deepest at which the method is tested against exact quantiles.
const DEEPEST: f64 = 1e-12;
/// The depth when the scenario asks for none and has the default delta, which plain trials already resolve.
const DEFAULT_DEPTH: f64 = 1e-9;
/// The memory that all threads together may take. Fewer threads run if they would take more.
const MAX_BYTES: f64 = 4e9;

impl DeepTail {
    /// Checks the settings, and fills in the depth.
    pub(crate) fn checked(self, delta: f64) -> Result<Self, regretta::Error> {
        let refuse = |name, problem: String| Err(regretta::Error::invalid(name, problem));
        let unasked = if delta == Scenario::default().delta { DEFAULT_DEPTH } else { delta };
        let depth = check::probability("depth", self.depth.unwrap_or(unasked))?.min(delta);
        if depth < DEEPEST {
            refuse("a deep tail", format!("goes down to a delta of {DEEPEST:e} at least, got {depth:e}"))
        } else if !(2..=4096).contains(&self.populations) {
            refuse("populations", format!("must be between 2 and 4096, got {}", self.populations))
        } else if !(32..=65_536).contains(&self.chains) {
            refuse("chains", format!("must be between 32 and 65536, got {}", self.chains))
        } else {
            Ok(Self { depth: Some(depth), ..self })
        }
    }

    /// The levels after the first, plain one.
    fn levels(self) -> usize {
        // The last level's own samples reach one more factor of ten.
        (-libm::log10(self.depth.unwrap_or(DEFAULT_DEPTH)) - 1e-9) as usize
    }

    /// The trials that one population plays.
    pub fn trials_per_population(self) -> u64 {
        (self.chains * (CHAIN_LENGTH + self.levels() * (CHAIN_LENGTH - 1) * MOVES_PER_SAMPLE)) as u64
    }
}

#[doc(hidden)]
impl Plan {
    /// The metrics that get a deep tail; none unless the scenario asks for it.
    pub fn deep_metrics(&self) -> Vec<Metric> {
        let wanted = |metric: &Metric| self.scenario.deep_tail.is_some() && self.metrics.contains(metric);
        [Metric::Regret, Metric::Violation].into_iter().filter(wanted).collect()
    }

    /// The memory of one thread: two levels' survivors, and two trials in each lane.
    pub fn deep_tail_bytes(&self) -> f64 {
        let Scenario { horizon, dimension, noise, losses, deep_tail, .. } = &self.scenario;
        let normals = Tape::<f64>::normals_per_draw(noise.law);
        let per_round = match &self.feedback {
            Feedback::Gradients(_) => normals * dimension,
            Feedback::Values(probing) => normals * (1 + usize::from(probing.two_points)) + dimension,
            Feedback::Constrained(limited) => normals * limited.constraints.len(),
        } + if losses.costs == Costs::Independent { *dimension } else { 0 };
        let copies = 2 * (deep_tail.unwrap_or_default().chains + WIDEST);
        8.0 * copies as f64 * per_round as f64 * *horizon as f64
    }

    /// The threads that fit in memory, of those wanted.
    pub(crate) fn deep_threads(&self, wanted: usize) -> Result<usize, Error> {
        let bytes = self.deep_tail_bytes();
        let work = "a deep tail";
        let advice = "shorten the horizon, or use fewer chains or dimensions";
        if bytes > MAX_BYTES {
            let problem =
                format!("may take 4 GB of memory, and this one needs {:.1} GB; {advice}", bytes / 1e9);
            return Err(regretta::Error::invalid(work, problem).into());
        }
        let threads = wanted.min((MAX_BYTES / bytes) as usize);
        Error::unless_memory(bytes * threads as f64, work, advice).and(Ok(threads))
    }

    /// All the deep tails that the scenario asks for. `proceed` is as for [`run`](Self::run).
    pub fn deep_tails(
        &self,
        machine: Machine,
        proceed: &dyn Fn(u64) -> bool,
    ) -> Result<BTreeMap<Metric, Tail>, Error> {
        let count = self.scenario.deep_tail.unwrap_or_default().populations;
        let tail = |metric| Ok((metric, Tail::new(self.populations(metric, 0..count, machine, proceed)?)));
        self.deep_metrics().into_iter().map(tail).collect()
    }

    /// Runs a range of the populations for one of [`deep_metrics`](Self::deep_metrics), each on one thread. A
    /// population depends on the seed and its own index alone. `proceed` is as for [`run`](Self::run).
    pub fn populations(
        &self,
        metric: Metric,
        indices: Range<u64>,
        machine: Machine,
        proceed: &dyn Fn(u64) -> bool,
    ) -> Result<Vec<Population>, Error> {
        self.require_learner()?;
        let column = self.column(metric).filter(|_| self.deep_metrics().contains(&metric));
        let (Some(settings), Some(column)) = (self.scenario.deep_tail, column) else {
            return Err(
                regretta::Error::invalid("the scenario", format!("has no deep tail of {metric}")).into()
            );
        };
        let mut populations = vec![Population::default(); indices.clone().count()];
        let threads = self.deep_threads(machine.threads.get().min(populations.len()))?;
        share(populations.iter_mut().enumerate(), threads, proceed, |(offset, population), progress| {
            let index = indices.start + offset as u64;
            let task = Task { plan: self, progress, level: machine.level, settings, column, index };
            *population = match self.feedback {
                Feedback::Values(_) => machine.level.dispatch(Subset::<Bandit>(task, PhantomData)),
                _ => machine.level.dispatch(Subset::<FirstOrder>(task, PhantomData)),
            };
            if metric == Metric::Violation {
                // The chains also climb through the slack, which counts as no violation.
                population.quantiles.iter_mut().for_each(|value| *value = value.max(0.0));
            }
        })?;
        Ok(populations)
    }
}
