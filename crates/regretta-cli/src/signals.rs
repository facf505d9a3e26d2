//! Ctrl-C, SIGTERM and SIGHUP each ask the run to save its state and end.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// A run that has not noticed a signal by then is blocked, as on a client that does not read.
const PATIENCE: Duration = Duration::from_secs(2);

static IS_ASKED: AtomicBool = AtomicBool::new(false);
static HAS_NOTICED: AtomicBool = AtomicBool::new(false);

pub(crate) fn goes_on() -> bool {
    let is_asked = IS_ASKED.load(Relaxed);
    if is_asked {
        HAS_NOTICED.store(true, Relaxed);
    }
    !is_asked
}

/// A state file is always whole, so a run may end at any moment.
fn end_at_once() {
    std::process::exit(crate::INTERRUPTED.into());
}

fn on_signal() {
    if IS_ASKED.swap(true, Relaxed) {
        end_at_once();
    }
    std::thread::spawn(|| {
        std::thread::sleep(PATIENCE);
        if !HAS_NOTICED.load(Relaxed) {
            end_at_once();
        }
    });
}

/// Ignores a signal, and returns whether it was ignored already.
#[cfg(unix)]
#[allow(unsafe_code)]
fn ignore(signal: libc::c_int) -> bool {
    // SAFETY: no handler of ours is installed by this call, and the signal's number is valid.
    unsafe { libc::signal(signal, libc::SIG_IGN) == libc::SIG_IGN }
}

pub(crate) fn listen() {
    // A process can have only one handler, and Python may run the command again and again.
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install);
}

/// A signal that the caller ignores, as `nohup` does, stays ignored.
fn install() {
    #[cfg(unix)]
    let ignored = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| ignore(signal).then_some(signal));
    let _ = ctrlc::set_handler(on_signal);
    #[cfg(unix)]
    ignored.into_iter().flatten().for_each(|signal| _ = ignore(signal));
}
