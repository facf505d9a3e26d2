/// The front end's view of a running use case. It is called on the thread that started the run.
pub trait Monitor {
    /// Reports `done` units of work, of `total` if that is known. Call it every few milliseconds.
    /// A `false` asks the run to save what it can and end with [`crate::Error::Interrupted`].
    fn proceed(&self, done: u64, total: Option<u64>) -> bool;

    /// Shows a warning that does not stop the run.
    fn warn(&self, message: &str);
}

/// A [`Monitor`] that shows nothing and never interrupts.
pub struct Unwatched;

impl Monitor for Unwatched {
    fn proceed(&self, _done: u64, _total: Option<u64>) -> bool {
        true
    }

    fn warn(&self, _message: &str) {}
}
