//! What keeps a solve from running on: a budget, and the caller's wish to stop.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The work between two questions to the listener: about a millisecond.
const BETWEEN_QUESTIONS: f64 = 1e6;
/// The questions that [`patiently`] answers itself.
const PATIENCE: u64 = 30;

thread_local! {
    static LISTENER: RefCell<Option<Rc<dyn Fn() -> bool>>> = const { RefCell::new(None) };
}

/// Runs `job`, and has every solve on this thread ask `keep_going` about once a millisecond. After a `false` the
/// solve ends with the bounds that it has, which are true but may be weak.
pub fn listening<T>(keep_going: impl Fn() -> bool + 'static, job: impl FnOnce() -> T) -> T {
    struct Restore(Option<Rc<dyn Fn() -> bool>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            LISTENER.set(self.0.take());
        }
    }
    let _earlier = Restore(LISTENER.replace(Some(Rc::new(keep_going))));
    job()
}

/// Runs `job`, whose solves hear the listener only once they have done some tens of milliseconds of work. So a signal
/// changes no quick result, and still ends a slow one.
pub(crate) fn patiently<T>(job: impl FnOnce() -> T) -> T {
    let (outer, questions) = (LISTENER.with_borrow(Clone::clone), Cell::new(0));
    listening(
        move || {
            questions.replace(questions.get() + 1) < PATIENCE
                || outer.as_ref().is_none_or(|keep_going| keep_going())
        },
        job,
    )
}

/// A solve's budget. A unit is about a nanosecond, but is counted and never timed, so that results repeat.
#[derive(Debug)]
pub(crate) struct Work {
    left: f64,
    since_question: f64,
    is_interrupted: bool,
}

impl Work {
    /// What any solve may spend, besides what grows with its input.
    pub(crate) const BASE: f64 = 1e9;

    pub(crate) fn new(units: f64) -> Self {
        Self { left: units, since_question: 0.0, is_interrupted: false }
    }

    /// Adds to the budget, once the size of the input is known.
    pub(crate) fn grant(&mut self, units: f64) {
        self.left += units;
    }

    /// Raises what is left to at least this much, for a last step that salvages a bound.
    pub(crate) fn extend_to(&mut self, units: f64) {
        self.left = self.left.max(units);
    }

    /// Pays for work that is about to be done, and returns whether to do it.
    pub(crate) fn spend(&mut self, units: f64) -> bool {
        self.left -= units;
        self.since_question += units;
        if self.since_question >= BETWEEN_QUESTIONS {
            self.since_question = 0.0;
            self.is_interrupted |= LISTENER.with_borrow(Clone::clone).is_some_and(|keep_going| !keep_going());
        }
        !self.is_spent()
    }

    /// Whether the budget is used up, or the solve was interrupted.
    pub(crate) fn is_spent(&self) -> bool {
        self.left < 0.0 || self.is_interrupted
    }

    /// Whether the solve was told to stop. Its result then differs from run to run, so do not cache it.
    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    /// Stops the solve.
    pub(crate) fn interrupt(&mut self) {
        self.is_interrupted = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_ends_with_its_budget_or_when_the_listener_says_so() {
        let steps = || {
            let mut work = Work::new(1e8);
            ((0..).take_while(|_| work.spend(1e5)).count(), work.is_interrupted())
        };
        assert_eq!(listening(|| false, steps), (9, true));
        assert_eq!(listening(|| false, || patiently(steps)), (309, true));
        assert_eq!(steps(), (1000, false));
    }
}
