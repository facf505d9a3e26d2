//! The latest stretches of a task's decisions, each with books of its own.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::Error;
use serde::{Deserialize, Serialize};

use super::{Scorecard, Stretch, Task};

/// As many as a line of a table can show.
const MAX_INCIDENTS: usize = 5;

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

/// A window that can still change keeps its books. Afterwards its report is enough, and far smaller.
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
}

impl<T: Task> Entry<T> {
    fn window(&self) -> Window<T::Report> {
        let report = match &self.books {
            Books::Open(scorecard) => scorecard.report(),
            Books::Closed(report) => report.clone(),
        };
        let decisions = self.first_round..=self.first_round + self.issued.saturating_sub(1);
        Window {
            time: self.time,
            incidents: self.incidents.clone(),
            ..Window::new(decisions, self.scored, report)
        }
    }

    #[inline]
    fn close_if_complete(&mut self) -> bool {
        let is_complete = self.scored >= self.length;
        if is_complete && let Books::Open(scorecard) = &self.books {
            self.books = Books::Closed(scorecard.report());
        }
        is_complete
    }

    /// Whether `round` is the next decision that belongs here.
    fn takes(&self, round: u64) -> bool {
        self.issued < self.length && round == self.first_round + self.issued
    }
}

/// A task's latest windows. A round belongs to the window in which it was decided, however late its outcome.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Windows<T: Task> {
    /// How many were ever opened.
    opened: u64,
    entries: VecDeque<Entry<T>>,
}

impl<T: Task> Default for Windows<T> {
    fn default() -> Self {
        Self { opened: 0, entries: VecDeque::new() }
    }
}

impl<T: Task> Windows<T> {
    /// The most windows that are kept; older ones are forgotten.
    pub const KEPT: usize = 200;

    /// Whether the decision `round` needs a new window.
    #[inline]
    pub fn is_full(&self, round: u64) -> bool {
        !self.entries.back().is_some_and(|entry| entry.takes(round))
    }

    /// Ends the latest window with the decisions that it has, unless it has this length.
    pub fn change_length(&mut self, length: u64) {
        if let Some(entry) = self.entries.back_mut().filter(|entry| entry.length != length) {
            entry.length = entry.issued;
            entry.close_if_complete();
        }
    }

    /// Opens a window of `length` decisions from `first_round` on.
    pub fn open(&mut self, task: &T, first_round: u64, length: u64, certified: bool, time: Option<f64>) {
        self.opened += 1;
        if self.entries.len() == Self::KEPT {
            self.entries.pop_front();
        }
        let books = Books::Open(task.scorecard(Stretch::window(self.opened, certified)));
        self.entries.push_back(Entry {
            first_round,
            length,
            issued: 0,
            scored: 0,
            time,
            incidents: Vec::new(),
            books,
        });
    }

    /// Adds a decision to the latest window.
    #[inline]
    pub fn issue(&mut self, ticket: &T::Ticket) {
        if let Some(Entry { issued, books: Books::Open(scorecard), .. }) = self.entries.back_mut() {
            *issued += 1;
            scorecard.issue(ticket);
        }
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

    /// Scores the decision `round`. Returns its window if that is now complete.
    #[inline]
    pub fn record(&mut self, round: u64, ticket: &T::Ticket, score: &T::Score) -> Option<Window<T::Report>> {
        let entry = self.entries.iter_mut().rev().find(|entry| entry.first_round <= round)?;
        let Books::Open(scorecard) = &mut entry.books else { return None };
        scorecard.record(ticket, score);
        entry.scored += 1;
        entry.close_if_complete().then(|| entry.window())
    }

    /// The windows that have a scored round, oldest first.
    pub fn reports(&self) -> Vec<Window<T::Report>> {
        self.entries.iter().filter(|entry| entry.scored > 0).map(Entry::window).collect()
    }

    /// Refuses stored windows that do not fit the task.
    pub fn validate(&self, task: &T) -> Result<(), Error> {
        self.entries.iter().try_for_each(|entry| match &entry.books {
            Books::Open(scorecard) => scorecard.validate(task),
            Books::Closed(_) => Ok(()),
        })
    }
}
