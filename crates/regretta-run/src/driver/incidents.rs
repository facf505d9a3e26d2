//! The unusual things that a command finds in a row, on their way to the row's window.

use std::cell::RefCell;

use regretta::tasks::{Task, Windows};

use crate::Monitor;

#[derive(Default)]
pub(crate) struct Incidents(RefCell<Vec<String>>);

impl Incidents {
    /// The monitor for a command that is reading a row.
    #[inline]
    pub(crate) fn watching<'a>(&'a self, monitor: &'a dyn Monitor) -> impl Monitor + 'a {
        Watching { incidents: self, monitor }
    }

    /// Moves them to the latest window.
    #[inline]
    pub(crate) fn file<T: Task>(&mut self, windows: &mut Windows<T>) {
        self.0.get_mut().drain(..).for_each(|matter| windows.note(matter));
    }
}

struct Watching<'a> {
    incidents: &'a Incidents,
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
        self.monitor.warn(message);
    }

    fn incident(&self, matter: &str) {
        self.incidents.0.borrow_mut().push(matter.to_owned());
    }
}
