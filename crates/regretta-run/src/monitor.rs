/// The front end's view of a running use case. It is called on the thread that started the run.
pub trait Monitor {
    /// Reports `done` units of work, of `total` if that is known. Call it every few milliseconds.
    /// A `false` asks the run to save what it can and end with [`crate::Error::Interrupted`].
    fn proceed(&self, done: u64, total: Option<u64>) -> bool;

    /// Whether to go on, asked while there is no progress to report.
    fn keep_waiting(&self) -> bool;

    /// Shows a warning that does not stop the run. In a task it also needs attention for the rest of the run.
    fn warn(&self, message: &str);

    /// Shows a remark that needs no attention, such as how a file was read.
    fn note(&self, _message: &str) {}

    /// Hears of something unusual in the current row, each time that it happens. It marks the row's window with
    /// `matter`, a few words, and needs attention until it is long over. `details` gives the place and the values.
    fn unusual(&self, _matter: &str, _details: &dyn Fn() -> String) {}
}

/// A [`Monitor`] that shows nothing and never interrupts.
pub struct Unwatched;

impl Monitor for Unwatched {
    fn proceed(&self, _done: u64, _total: Option<u64>) -> bool {
        true
    }

    fn keep_waiting(&self) -> bool {
        true
    }

    fn warn(&self, _message: &str) {}
}

/// Reports progress on every thousandth row. It looks for an interrupt more often, as a wide row takes long.
#[inline]
pub(crate) fn pulse(monitor: &dyn Monitor, rows: u64) -> Result<(), crate::Error> {
    let goes_on = match rows {
        _ if !rows.is_multiple_of(16) => true,
        _ if rows.is_multiple_of(1024) => monitor.proceed(rows, None),
        _ => monitor.keep_waiting(),
    };
    if goes_on { Ok(()) } else { Err(crate::Error::Interrupted) }
}
