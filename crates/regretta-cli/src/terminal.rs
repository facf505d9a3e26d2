//! Progress, warnings and signals on the user's terminal.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use regretta_run::Monitor;

/// Runs shorter than this show no bar.
const QUIET: Duration = Duration::from_millis(500);

pub(crate) struct Terminal {
    bar: ProgressBar,
}

impl Terminal {
    pub(crate) fn new() -> Self {
        Self { bar: ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()) }
    }

    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Monitor for Terminal {
    fn proceed(&self, done: u64, total: Option<u64>) -> bool {
        if !self.bar.is_hidden() && self.bar.elapsed() > QUIET {
            let template = match total {
                Some(_) => "{wide_bar} {percent:>3}%  {eta} left",
                None => "{spinner} {human_pos} rows",
            };
            if let Ok(style) = ProgressStyle::with_template(template) {
                self.bar.set_style(style);
            }
            self.bar.set_length(total.unwrap_or(u64::MAX));
            self.bar.set_position(done);
        }
        self.keep_waiting()
    }

    fn keep_waiting(&self) -> bool {
        crate::signals::goes_on()
    }

    fn note(&self, message: &str) {
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "note: {message}"));
    }

    fn warn(&self, message: &str) {
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "warning: {message}"));
    }
}
