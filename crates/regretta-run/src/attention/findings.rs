//! What a command says while it reads rows, on its way to the rows' windows and to the result.

use std::cell::{Cell, RefCell};

use regretta::tasks::{Task, Windows};

use super::{Attention, Concern, MAX_FINDINGS};
use crate::Monitor;

#[derive(Clone)]
struct Finding {
    matter: String,
    text: String,
    last_round: u64,
    /// Whether it is about some rows, and so can be over.
    is_incident: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Findings {
    /// Whether the run may never end, so that a finding is shown at once.
    pub(crate) is_live: bool,
    /// The round that is being read.
    pub(crate) round: Cell<u64>,
    unfiled: RefCell<Vec<String>>,
    found: RefCell<Vec<Finding>>,
}

impl Findings {
    pub(crate) fn new(is_live: bool) -> Self {
        Self { is_live, ..Self::default() }
    }

    /// Goes on from what was found before the first round.
    pub(crate) fn continue_from(&mut self, earlier: &Self) {
        let round = self.round.get();
        *self = Self { round: round.into(), ..earlier.clone() };
        self.found.get_mut().iter_mut().for_each(|known| known.last_round = round);
    }

    /// The monitor for a command.
    #[inline]
    pub(crate) fn watching<'a>(&'a self, monitor: &'a dyn Monitor) -> impl Monitor + 'a {
        Watching { findings: self, monitor }
    }

    /// Marks the latest window with the incidents since the last call.
    #[inline]
    pub(crate) fn file<T: Task>(&mut self, windows: &mut Windows<T>) {
        if !self.unfiled.get_mut().is_empty() {
            self.unfiled.get_mut().drain(..).for_each(|matter| windows.note(matter));
        }
    }

    fn raise(&self, matter: &str, text: &dyn Fn() -> String, is_incident: bool, monitor: &dyn Monitor) {
        let (mut found, last_round) = (self.found.borrow_mut(), self.round.get());
        if let Some(known) = found.iter_mut().find(|known| known.matter == matter) {
            known.last_round = last_round;
            return;
        }
        let is_shown = self.is_live && found.len() < MAX_FINDINGS;
        if found.len() >= MAX_FINDINGS {
            // The stalest incident makes room, or a long run would go deaf.
            let incidents = found.iter().enumerate().filter(|(_, known)| known.is_incident);
            let Some((stalest, _)) = incidents.min_by_key(|(_, known)| known.last_round) else { return };
            found.remove(stalest);
        }
        let text = text();
        if is_shown {
            monitor.warn(&text);
        }
        found.push(Finding { matter: matter.to_owned(), text, last_round, is_incident });
    }

    /// Adds all but the incidents that last happened before the round `since`.
    pub(crate) fn review(&self, since: u64, attention: &mut Attention) {
        let found = self.found.borrow();
        let is_current = |known: &&Finding| !known.is_incident || known.last_round >= since;
        found.iter().filter(is_current).for_each(|known| attention.add(Concern::Input, &known.text));
    }

    /// Warns of each of a result's findings that has not been shown yet. Incidents that are over get a note.
    pub(crate) fn show(&self, current: &[String], monitor: &dyn Monitor) {
        let found = self.found.borrow();
        let is_shown = |text: &String| self.is_live && found.iter().any(|known| known.text == *text);
        for known in found.iter().filter(|known| !self.is_live && !current.contains(&known.text)) {
            monitor.note(&known.text);
        }
        current.iter().filter(|text| !is_shown(text)).for_each(|text| monitor.warn(text));
    }
}

struct Watching<'a> {
    findings: &'a Findings,
    monitor: &'a dyn Monitor,
}

impl Monitor for Watching<'_> {
    fn proceed(&self, done: u64, total: Option<u64>) -> bool {
        self.monitor.proceed(done, total)
    }

    fn keep_waiting(&self) -> bool {
        self.monitor.keep_waiting()
    }

    fn warn(&self, message: &str) {
        self.findings.raise(message, &|| message.to_owned(), self.findings.is_live, self.monitor);
    }

    fn note(&self, message: &str) {
        self.monitor.note(message);
    }

    fn unusual(&self, matter: &str, details: &dyn Fn() -> String) {
        self.findings.unfiled.borrow_mut().push(matter.to_owned());
        self.findings.raise(matter, &|| format!("{matter} ({})", details()), true, self.monitor);
    }
}
