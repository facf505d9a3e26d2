//! The latest stretches of a task's decisions, each with books of its own.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::Error;
use serde::{Deserialize, Serialize};

use super::{Scorecard, Stretch, Task};

/// As many as a line of a table can show.
const MAX_INCIDENTS: usize = 5;
/// Complete books up to this many bytes wait until someone asks for their certificate.
const MAX_UNSOLVED_SIZE: usize = 1 << 18;

/// The figures of a stretch of consecutive decisions.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window<R> {
    /// Its first decision, counted from 1.
    pub first_round: u64,
    /// Its last decision so far.
    pub last_round: u64,
    /// How many of its decisions have been scored.
    pub rounds: u64,
    /// When it began, in days since 1970, if that is known.
    pub time: Option<f64>,
    /// What was unusual in its rows, such as a column that left its range.
    #[serde(default)]
    pub incidents: Vec<String>,
    /// The task's measures and certificate.
    #[serde(flatten)]
    pub report: R,
}

impl<R> Window<R> {
    /// The stretch of these decisions, of which `rounds` have been scored.
    pub fn new(decisions: RangeInclusive<u64>, rounds: u64, report: R) -> Self {
        let (first_round, last_round) = decisions.into_inner();
        Self { first_round, last_round, rounds, time: None, incidents: Vec::new(), report }
    }
}

/// A window keeps its books until it is complete and solved. Afterwards its report is enough, and far smaller.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "", rename_all = "lowercase")]
enum Books<T: Task> {
    Open(T::Scorecard),
    Closed(T::Report),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
struct Entry<T: Task> {
    first_round: u64,
    length: u64,
    issued: u64,
    scored: u64,
    time: Option<f64>,
    incidents: Vec<String>,
    books: Books<T>,
    /// Whether its rounds are in no other books yet.
    #[serde(default)]
    is_unmerged: bool,
}

impl<T: Task> Entry<T> {
    fn window(&self, certifies: bool) -> Window<T::Report> {
        let report = match &self.books {
            Books::Open(scorecard) if certifies => scorecard.report(),
            Books::Open(scorecard) => scorecard.figures(),
            Books::Closed(report) => report.clone(),
        };
        let decisions = self.first_round..=self.first_round + self.issued.saturating_sub(1);
        Window {
            time: self.time,
            incidents: self.incidents.clone(),
            ..Window::new(decisions, self.scored, report)
        }
    }

    /// Hands over its books, if they are still to be merged.
    fn release(&mut self, merge: &mut dyn FnMut(u64, &T::Scorecard)) {
        if let (true, Books::Open(scorecard)) = (std::mem::take(&mut self.is_unmerged), &self.books) {
            merge(self.first_round, scorecard);
        }
    }

    fn solve_if_complete(&mut self) {
        if let (true, Books::Open(scorecard)) = (self.scored >= self.length, &self.books) {
            // A signal must not leave a weaker certificate in the state, unless waiting would take long.
            self.books = Books::Closed(crate::linalg::patiently(|| scorecard.report()));
        }
    }
}

/// A task's latest windows. A round belongs to the window in which it was decided, however late its outcome.
///
/// Each round is summed once, in its window's books. When a window is complete or forgotten, its first round and its
/// books go to the caller's `merge`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Windows<T: Task> {
    /// How many were ever opened.
    opened: u64,
    entries: VecDeque<Entry<T>>,
    /// Whether each gets a certificate.
    #[serde(skip)]
    pub certifies: bool,
}

impl<T: Task> Default for Windows<T> {
    fn default() -> Self {
        Self { opened: 0, entries: VecDeque::new(), certifies: false }
    }
}

impl<T: Task> Windows<T> {
    /// The most windows that are kept; older ones are forgotten.
    pub(crate) const KEPT: usize = 200;

    /// Whether the decision `round` needs a new window.
    #[inline]
    pub fn is_full(&self, round: u64) -> bool {
        let takes =
            |entry: &Entry<T>| entry.issued < entry.length && round == entry.first_round + entry.issued;
        !self.entries.back().is_some_and(takes)
    }

    /// Ends the latest window with the decisions that it has, unless it has this length.
    pub fn change_length(&mut self, length: u64, merge: &mut dyn FnMut(u64, &T::Scorecard)) {
        if let Some(entry) = self.entries.back_mut().filter(|entry| entry.length != length) {
            entry.length = entry.issued;
            if entry.scored >= entry.length {
                entry.release(merge);
            }
        }
    }

    /// Forgets the oldest window, if there is no room for another.
    pub fn make_room(&mut self, merge: &mut dyn FnMut(u64, &T::Scorecard)) {
        if self.entries.len() >= Self::KEPT
            && let Some(mut oldest) = self.entries.pop_front()
        {
            oldest.release(merge);
        }
    }

    /// Forgets the oldest windows that are closed, for a caller who never shows them.
    #[inline]
    pub fn forget_closed(&mut self) {
        while self.entries.front().is_some_and(|entry| matches!(entry.books, Books::Closed(_))) {
            self.entries.pop_front();
        }
    }

    /// Whether any window is closed.
    pub fn has_closed(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry.books, Books::Closed(_)))
    }

    /// Opens a window of `length` decisions from `first_round` on.
    pub fn open(&mut self, task: &T, first_round: u64, length: u64, time: Option<f64>) {
        self.opened += 1;
        // An entry is large, and many tasks never have two.
        self.entries.reserve_exact(usize::from(self.entries.is_empty()));
        let books = Books::Open(task.scorecard(Stretch::window(self.opened)));
        let (incidents, is_unmerged) = (Vec::new(), true);
        self.entries.push_back(Entry {
            first_round,
            length,
            issued: 0,
            scored: 0,
            time,
            incidents,
            books,
            is_unmerged,
        });
    }

    /// Adds a decision to the latest window. Returns that window's first round, if its books are yet to be merged.
    #[inline]
    pub fn issue(&mut self, ticket: &T::Ticket) -> Option<u64> {
        let entry = self.entries.back_mut()?;
        let Books::Open(scorecard) = &mut entry.books else { return None };
        entry.issued += 1;
        scorecard.issue(ticket);
        entry.is_unmerged.then_some(entry.first_round)
    }

    /// Notes something unusual in the latest window, which keeps the first few different things.
    pub fn note(&mut self, matter: String) {
        if let Some(Entry { incidents, .. }) = self.entries.back_mut()
            && incidents.len() < MAX_INCIDENTS
            && !incidents.contains(&matter)
        {
            incidents.push(matter);
        }
    }

    #[inline]
    fn entry(&mut self, round: u64) -> Option<&mut Entry<T>> {
        self.entries.iter_mut().rev().find(|entry| entry.first_round <= round)
    }

    /// Scores the decision `round`. Returns what [`issue`](Self::issue) does, and whether the window is now complete.
    #[inline]
    pub fn record(&mut self, round: u64, ticket: &T::Ticket, score: &T::Score) -> (Option<u64>, bool) {
        let Some(entry) = self.entry(round) else { return (None, false) };
        let Books::Open(scorecard) = &mut entry.books else { return (None, false) };
        scorecard.record(ticket, score);
        entry.scored += 1;
        (entry.is_unmerged.then_some(entry.first_round), entry.scored == entry.length)
    }

    /// Ends the complete window of the decision `round`, and returns its figures.
    pub fn close(
        &mut self,
        round: u64,
        merge: &mut dyn FnMut(u64, &T::Scorecard),
    ) -> Option<Window<T::Report>> {
        let certifies = self.certifies;
        let entry = self.entry(round)?;
        entry.release(merge);
        match &entry.books {
            Books::Open(scorecard) if !certifies => entry.books = Books::Closed(scorecard.figures()),
            Books::Open(scorecard) if scorecard.size() > MAX_UNSOLVED_SIZE => entry.solve_if_complete(),
            _ => {}
        }
        Some(entry.window(false))
    }

    /// The first round and the books of each window that has not been merged.
    pub fn unmerged(&self) -> impl Iterator<Item = (u64, &T::Scorecard)> {
        self.entries.iter().filter_map(|entry| match &entry.books {
            Books::Open(scorecard) if entry.is_unmerged => Some((entry.first_round, scorecard)),
            _ => None,
        })
    }

    /// Certifies the complete windows, and drops their books.
    pub fn solve(&mut self) {
        self.entries.iter_mut().for_each(Entry::solve_if_complete);
    }

    /// The windows that have a scored round, oldest first.
    pub fn reports(&mut self) -> Vec<Window<T::Report>> {
        self.solve();
        self.entries
            .iter()
            .filter(|entry| entry.scored > 0)
            .map(|entry| entry.window(self.certifies))
            .collect()
    }

    /// Refuses stored windows that do not fit the task.
    pub fn validate(&self, task: &T) -> Result<(), Error> {
        self.entries.iter().try_for_each(|entry| match &entry.books {
            Books::Open(scorecard) => scorecard.validate(task),
            Books::Closed(_) => Ok(()),
        })
    }
}
