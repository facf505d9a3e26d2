//! The dates of a run's rounds, for the axes of its report.

/// Some rounds with their times in days since 1970: each of the first, and then one in every sixteenth more.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dates {
    known: Vec<(u64, f64)>,
    next: u64,
}

impl Dates {
    #[inline]
    pub(super) fn note(&mut self, round: u64, time: impl FnOnce() -> Option<f64>) {
        if round < self.next {
            return;
        }
        self.next = match time() {
            Some(time) => {
                self.known.push((round, time));
                round + 1 + (round - self.known[0].0) / 16
            }
            None if self.known.is_empty() => u64::MAX,
            None => round + 1,
        };
    }

    /// When the run began.
    pub(super) fn first(&self) -> Option<f64> {
        self.known.first().map(|&(_, time)| time)
    }

    /// The days from one round to the next, in the stretch that ends at the known round `index`.
    fn step(&self, index: usize) -> Option<f64> {
        let (earlier, later) = (self.known.get(index.checked_sub(1)?)?, self.known.get(index)?);
        Some((later.1 - earlier.1) / (later.0 - earlier.0) as f64)
    }

    /// About when a round was, which is near enough for a figure of the whole run.
    pub(crate) fn of(&self, round: u64) -> Option<f64> {
        let index =
            self.known.partition_point(|known| known.0 < round).min(self.known.len().checked_sub(1)?).max(1);
        let step = self.step(index)?;
        Some(self.known[index].1 + step * (round as f64 - self.known[index].0 as f64))
    }

    /// The same for a close-up of the latest rounds, if they have come at even steps.
    pub(crate) fn of_latest(&self, round: u64) -> Option<f64> {
        let step = |back: usize| self.step(self.known.len().checked_sub(back)?);
        let last = step(1)?;
        let is_even = (2..=4).all(|back| step(back).is_some_and(|step| (step - last).abs() <= 0.02 * last));
        self.of(round).filter(|_| is_even)
    }
}
