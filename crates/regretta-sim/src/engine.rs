//! Spreads trials over threads.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::feedback::Feedback;
use crate::kernel::{self, Block, Progress};
use crate::lanes::WIDEST;
use crate::{Error, Findings, Level, Plan, Samples, Tally};

/// Threads beyond this only cost memory.
const MAX_THREADS: usize = 1024;
/// Often enough for a progress bar and for Ctrl-C.
const LOOK_INTERVAL: Duration = Duration::from_millis(25);
/// The most samples, over trials and metrics, that are in memory at once: 16 MB.
const BATCH_VALUES: usize = 1 << 21;
/// With few metrics, a batch of this many trials is long enough that starting its threads costs nothing.
const BATCH_TRIALS: usize = 1 << 18;

/// Where trials run. It changes how long they take, never what they give.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The number of worker threads.
    pub threads: NonZeroUsize,
    /// The instruction set.
    pub level: Level,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            level: Level::best(),
        }
    }
}

/// Gives each task to `work` on one of up to `threads` threads, while this thread asks `proceed`.
///
/// The threads live only for the call, so a process may fork between calls.
pub(crate) fn share<T: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    threads: usize,
    proceed: &dyn Fn(u64) -> bool,
    work: impl Fn(T, &Progress) + Sync,
) -> Result<(), Error> {
    let threads = threads.min(tasks.len()).min(MAX_THREADS);
    let tasks = Mutex::new(tasks);
    let take = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let progress = Progress::default();
    std::thread::scope(|scope| {
        // The channel closes when the last worker ends.
        let (alive, ended) = mpsc::channel::<()>();
        for _ in 0..threads {
            let alive = alive.clone();
            scope.spawn(|| {
                let _alive = alive;
                while let Some(task) = take().filter(|_| !progress.has_failed()) {
                    work(task, &progress);
                }
            });
        }
        drop(alive);
        while proceed(progress.rounds()) {
            if ended.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
        progress.fail(Error::Interrupted);
    });
    progress.finish()
}

impl Plan {
    /// Plays all the trials, and the deep tails if the scenario asks for them.
    pub fn simulate(&self, machine: Machine) -> Result<Findings, Error> {
        let mut tally = Tally::new(self)?;
        for trials in self.batches() {
            tally.absorb(&self.run(trials, machine, &|_| true)?);
        }
        let mut findings = tally.finish();
        findings.deep_tails = self.deep_tails(machine, &|_| true)?;
        Ok(findings)
    }

    /// All the trials, as ranges whose samples take little memory.
    #[doc(hidden)]
    pub fn batches(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let trials = self.scenario.trials;
        let size = self.batch_trials();
        (0..trials).step_by(size).map(move |first| first..trials.min(first + size as u64))
    }

    /// The most trials in one of the [`batches`](Self::batches).
    #[doc(hidden)]
    pub fn batch_trials(&self) -> usize {
        (BATCH_VALUES / self.metrics.len()).next_multiple_of(WIDEST).min(BATCH_TRIALS)
    }

    /// Plays a range of trials. `proceed` is called on this thread, every few milliseconds, with the rounds
    /// played so far; if it returns false the run ends with [`Error::Interrupted`].
    #[doc(hidden)]
    pub fn run(
        &self,
        trials: Range<u64>,
        machine: Machine,
        proceed: &dyn Fn(u64) -> bool,
    ) -> Result<Samples, Error> {
        self.require_learner()?;
        let mut samples = Samples::zeros(self, &trials);
        // Short trials go in larger blocks, so that taking a block costs little beside playing it.
        let block_trials = WIDEST * (4096 / self.scenario.horizon).clamp(1, 32) as usize;
        let blocks = samples.values.chunks_mut(self.metrics.len() * block_trials).enumerate();
        share(blocks, machine.threads.get(), proceed, |(index, rows), progress| {
            let first_trial = trials.start + (index * block_trials) as u64;
            kernel::play(Block {
                plan: self,
                progress,
                level: machine.level,
                first_trial,
                rows,
                is_deep: false,
            });
        })?;
        Ok(samples)
    }

    pub(crate) fn require_learner(&self) -> Result<(), Error> {
        if self.learner.is_some() || matches!(self.feedback, Feedback::Values(_)) {
            return Ok(());
        }
        let problem = "`own` must be given as a class in Python, or to `Plan::with_learner` in Rust";
        Err(regretta::Error::invalid("the learner", problem).into())
    }
}
