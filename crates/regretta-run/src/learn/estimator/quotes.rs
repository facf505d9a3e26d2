//! Predictions that were made with no id, so that a target can be scored against the one that was served.
//!
//! Neither library gives an id, so rows are known by a hash of their cells. Most quotes never get a target, so they
//! are no waiting decisions, and no part of the state.

use std::collections::BTreeMap;

use regretta::tasks::learn::Ticket;

/// The most that are kept, at about 400 bytes each.
pub(super) const MAX_QUOTES: usize = 100_000;

#[derive(Default)]
pub(super) struct Quotes {
    /// The latest prediction, if nothing has been learnt since. Usually its target comes next.
    latest: Option<(u64, Ticket)>,
    /// The others by row and age, and their rows by age.
    earlier: BTreeMap<(u64, u64), Ticket>,
    rows: BTreeMap<u64, u64>,
    count: u64,
    /// Whether the last target that was matched came late.
    is_late: bool,
}

impl Quotes {
    pub(super) fn is_empty(&self) -> bool {
        self.latest.is_none() && self.rows.is_empty()
    }

    /// Forgets all the predictions for a row.
    pub(super) fn withdraw(&mut self, row: u64) {
        self.file_latest();
        while self.take_oldest(row).is_some() {}
    }

    fn file_latest(&mut self) {
        if let Some((row, ticket)) = self.latest.take() {
            self.count += 1;
            self.earlier.insert((row, self.count), ticket);
            self.rows.insert(self.count, row);
        }
    }

    /// Keeps a prediction, and forgets the oldest of too many.
    pub(super) fn keep(&mut self, row: u64, ticket: Ticket) {
        self.file_latest();
        self.latest = Some((row, ticket));
        while self.rows.len() >= MAX_QUOTES
            && let Some((age, row)) = self.rows.pop_first()
        {
            self.earlier.remove(&(row, age));
        }
    }

    fn oldest(&self, row: u64) -> Option<(u64, u64)> {
        self.earlier.range((row, 0)..=(row, u64::MAX)).next().map(|(&key, _)| key)
    }

    fn take_oldest(&mut self, row: u64) -> Option<Ticket> {
        let key = self.oldest(row)?;
        self.rows.remove(&key.1);
        self.earlier.remove(&key)
    }

    /// Takes the prediction that a target for this row is about; `None` if it is the one that would be made now.
    ///
    /// Equal rows get their targets in order. But while targets come on time, earlier predictions for the row were
    /// only looked at, and are dropped.
    pub(super) fn take(&mut self, row: u64) -> Option<Ticket> {
        let is_latest = self.latest.as_ref().is_some_and(|(latest, _)| *latest == row);
        if is_latest && !(self.is_late && self.oldest(row).is_some()) {
            self.latest = None;
            self.is_late = false;
            while self.take_oldest(row).is_some() {}
            return None;
        }
        self.file_latest();
        let ticket = self.take_oldest(row);
        self.is_late |= ticket.is_some();
        ticket
    }
}
