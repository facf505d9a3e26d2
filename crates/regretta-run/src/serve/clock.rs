//! The time of a request, for a task whose waits are in time. A journal keeps it, so that its replay reads no clock.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

thread_local! {
    /// During a request, its time once that is known.
    static REQUEST: Cell<Option<Option<u64>>> = const { Cell::new(None) };
}

/// Milliseconds since 1970. They never go back, or a wait that a report has ended could be open in a replay.
pub(super) fn now() -> u64 {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    let now = REQUEST.get().flatten().unwrap_or_else(|| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64);
        LATEST.fetch_max(now, Relaxed).max(now)
    });
    REQUEST.set(REQUEST.get().and(Some(Some(now))));
    now
}

/// Runs a request at one time, which is the `recorded` one if there is any. Returns that time too, if it was needed.
pub(super) fn during<T>(recorded: Option<u64>, request: impl FnOnce() -> T) -> (T, Option<u64>) {
    REQUEST.set(Some(recorded));
    (request(), REQUEST.take().flatten())
}
