//! Spreads trials over threads.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::kernel::{self, Block, Progress};
use crate::lanes::WIDEST;
use crate::{Level, Plan, Samples};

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

impl Plan {
    /// Plays a range of trials. `proceed` is called on this thread, every few milliseconds, with the rounds
    /// played so far; if it returns false the run ends with `None`.
    ///
    /// The threads live only for the call, so a process may fork between calls.
    pub fn run(
        &self,
        trials: Range<u64>,
        machine: Machine,
        proceed: &dyn Fn(u64) -> bool,
    ) -> Option<Samples> {
        let (width, count) = (self.metrics.len(), trials.end.saturating_sub(trials.start) as usize);
        let mut values = vec![0.0; width * count];
        // Short trials go in larger blocks, so that taking a block costs little beside playing it.
        let block_trials = WIDEST * (4096 / self.scenario.horizon).clamp(1, 32) as usize;
        let blocks =
            Mutex::new(values.chunks_mut(width * block_trials).zip((trials.start..).step_by(block_trials)));
        let progress = Progress::default();
        std::thread::scope(|scope| {
            // The channel closes when the last worker ends.
            let (alive, ended) = mpsc::channel::<()>();
            for _ in 0..machine.threads.get().min(count.div_ceil(block_trials)).min(1024) {
                let (alive, blocks, progress) = (alive.clone(), &blocks, &progress);
                scope.spawn(move || {
                    let _alive = alive;
                    let take = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
                    while let Some((rows, first_trial)) = take().filter(|_| !progress.cancelled.load(Relaxed))
                    {
                        kernel::play(machine.level, Block { plan: self, progress, first_trial, rows });
                    }
                });
            }
            drop(alive);
            while proceed(progress.rounds.load(Relaxed)) {
                if ended.recv_timeout(Duration::from_millis(25)) == Err(RecvTimeoutError::Disconnected) {
                    return;
                }
            }
            progress.cancelled.store(true, Relaxed);
        });
        let samples = Samples { first_trial: trials.start, metrics: self.metrics.clone(), values };
        (!progress.cancelled.into_inner()).then_some(samples)
    }
}
