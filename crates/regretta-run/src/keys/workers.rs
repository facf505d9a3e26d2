//! Work on many keys, shared among the cores.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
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

/// Does `work` on each item, and returns each thread's `room`. Once `monitor` wants to stop, the work's own monitor
/// and its solvers do too.
pub(super) fn share<T: Send, R: Send>(
    items: Vec<T>,
    room: impl Fn() -> R,
    work: impl Fn(T, &mut R, &dyn Monitor) + Sync,
    remarks: &mut Remarks,
    monitor: &dyn Monitor,
) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let (queue, is_stopped) = (Mutex::new(items.into_iter()), Arc::new(AtomicBool::new(false)));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let (is_working, all_done) = mpsc::channel::<()>();
    let done: Vec<(R, Remarks)> = thread::scope(|scope| {
        let spawn = |_| {
            let (mut room, is_working, (next, work)) = (room(), is_working.clone(), (&next, &work));
            let (own, flag) =
                (Remarks { is_stopped: is_stopped.clone(), ..Remarks::default() }, is_stopped.clone());
            scope.spawn(move || {
                let _until_done = is_working;
                let job = || std::iter::from_fn(next).for_each(|item| work(item, &mut room, &own));
                regretta::listening(move || !flag.load(Relaxed), job);
                (room, own)
            })
        };
        let workers: Vec<_> = (0..threads).map(spawn).collect();
        drop(is_working);
        while all_done.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
            is_stopped.fetch_or(!monitor.keep_waiting(), Relaxed);
        }
        let joined = workers.into_iter().map(|worker| worker.join());
        joined.map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    let mut heard: Vec<_> = done.iter().flat_map(|(_, own)| own.heard.take()).collect();
    heard.sort();
    heard.iter().for_each(|(is_warning, message)| remarks.hear(*is_warning, message));
    remarks.show(monitor);
    done.into_iter().map(|(room, _)| room).collect()
}

/// The result of `work` on each item, in their order.
pub(super) fn map<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T, &dyn Monitor) -> U + Sync,
    remarks: &mut Remarks,
    monitor: &dyn Monitor,
) -> Vec<U> {
    let keep =
        |(index, item), done: &mut Vec<_>, monitor: &dyn Monitor| done.push((index, work(item, monitor)));
    let done = share(items.enumerate().collect(), Vec::new, keep, remarks, monitor);
    let mut done: Vec<(usize, U)> = done.into_iter().flatten().collect();
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
