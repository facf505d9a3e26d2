//! The flags that every command has, and the printing of a result.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use regretta_run::{Error, Outcome, write_report};

use crate::LIMIT_MISSED;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// The probability with which a guarantee may fail [default: 0.05]
    #[arg(global = true, long, value_parser = probability, allow_negative_numbers = true)]
    pub(crate) delta: Option<f64>,
    /// Print one JSON object instead of the summary
    #[arg(global = true, long)]
    json: bool,
    /// Write a self-contained HTML report
    #[arg(global = true, long, value_name = "FILE.html")]
    pub(crate) report: Option<PathBuf>,
}

fn probability(text: &str) -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    Ok(regretta::check::probability("delta", text.parse()?)?)
}

impl Common {
    /// Prints the outcome, then writes its report, and returns the exit code.
    pub(crate) fn finish(&self, outcome: &impl Outcome, terminal: &Terminal) -> Result<u8, Error> {
        terminal.clear();
        let stdout = Path::new("standard output");
        let text = if self.json {
            serde_json::to_string_pretty(outcome).map_err(Error::io(stdout))?
        } else {
            outcome.to_string()
        };
        match writeln!(std::io::stdout(), "{}", text.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(Error::io(stdout)(error)),
            _ => {}
        }
        if let Some(path) = &self.report {
            write_report(outcome, path)?;
        }
        Ok(if outcome.limits_met() { 0 } else { LIMIT_MISSED })
    }
}
