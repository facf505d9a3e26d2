//! Work on many keys, shared among the cores.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use crate::Monitor;

/// How often the front end is asked whether to go on.
const POLL: Duration = Duration::from_millis(50);
/// Every key may have the same remark, and more than these would bury the rest.
const MAX_REMARKS: usize = 10;

/// The monitor of some keys. It keeps each different remark, for the front end's thread.
#[derive(Default)]
pub(crate) struct Remarks {
    is_stopped: Arc<AtomicBool>,
    /// Each with whether it is a warning.
    heard: RefCell<Vec<(bool, String)>>,
    shown: usize,
}

impl Remarks {
    fn hear(&self, is_warning: bool, message: &str) {
        let mut heard = self.heard.borrow_mut();
        let count = heard.iter().filter(|(known, _)| *known == is_warning).count();
        if count < MAX_REMARKS && heard.iter().all(|(_, known)| known != message) {
            heard.push((is_warning, message.to_owned()));
        }
    }

    /// Shows those that it has not shown yet.
    pub(crate) fn show(&mut self, monitor: &dyn Monitor) {
        for (is_warning, message) in &self.heard.get_mut()[self.shown..] {
            if *is_warning { monitor.warn(message) } else { monitor.note(message) }
        }
        self.shown = self.heard.get_mut().len();
    }
}

impl Monitor for Remarks {
    fn proceed(&self, _: u64, _: Option<u64>) -> bool {
        self.keep_waiting()
    }

    fn keep_waiting(&self) -> bool {
        !self.is_stopped.load(Relaxed)
    }

    fn warn(&self, message: &str) {
        self.hear(true, message);
    }

    fn note(&self, message: &str) {
        self.hear(false, message);
    }
}

/// Runs `work` on this many threads. Once `monitor` wants to stop, the work's own monitor and its solvers do too.
fn on_threads(
    threads: usize,
    work: &(dyn Fn(&dyn Monitor) + Sync),
    remarks: &mut Remarks,
    monitor: &dyn Monitor,
) {
    let (is_stopped, (done, all_done)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let mut heard = Vec::new();
    thread::scope(|scope| {
        for done in std::iter::repeat_n(done, threads) {
            let (own, flag) =
                (Remarks { is_stopped: is_stopped.clone(), ..Remarks::default() }, is_stopped.clone());
            scope.spawn(move || {
                regretta::listening(move || !flag.load(Relaxed), || work(&own));
                done.send(own.heard.take())
            });
        }
        loop {
            match all_done.recv_timeout(POLL) {
                Ok(own) => heard.extend(own),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    _ = is_stopped.fetch_or(!monitor.keep_waiting(), Relaxed)
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    heard.sort();
    heard.iter().for_each(|(is_warning, message)| remarks.hear(*is_warning, message));
    remarks.show(monitor);
}

/// Does `work` on each item, and returns each thread's `room`.
pub(super) fn share<T: Send, R: Send>(
    items: Vec<T>,
    room: impl Fn() -> R,
    work: impl Fn(T, &mut R, &dyn Monitor) + Sync,
    remarks: &mut Remarks,
    monitor: &dyn Monitor,
) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let free = Mutex::new(Vec::from_iter((0..threads).map(|_| room())));
    let (items, used) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let job = |monitor: &dyn Monitor| {
        let Some(mut room) = locked(&free).pop() else { return };
        std::iter::from_fn(|| locked(&items).next()).for_each(|item| work(item, &mut room, monitor));
        locked(&used).push(room);
    };
    on_threads(threads, &job, remarks, monitor);
    std::mem::take(&mut locked(&used))
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The result of `work` on each item, in their order.
pub(super) fn map<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T, &dyn Monitor) -> U + Sync,
    remarks: &mut Remarks,
    monitor: &dyn Monitor,
) -> Vec<U> {
    let mut slots: Vec<_> = items.map(|item| (Some(item), None)).collect();
    let fill = |(item, result): &mut (Option<T>, Option<U>), _: &mut (), monitor: &dyn Monitor| {
        *result = item.take().map(|item| work(item, monitor));
    };
    share(slots.iter_mut().collect(), || (), fill, remarks, monitor);
    slots.into_iter().filter_map(|(_, result)| result).collect()
}
