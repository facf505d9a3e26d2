//! The flags that every command has, and the printing of a result.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use regretta_run::{Error, Finished};

use crate::LIMIT_MISSED;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// The probability with which a guarantee may fail [default: 0.05]
    #[arg(global = true, long, value_parser = probability, allow_negative_numbers = true)]
    pub(crate) delta: Option<f64>,
    /// Print one JSON object instead of the summary
    #[arg(global = true, long)]
    pub(crate) json: bool,
    /// Add each guarantee's conditions and the name of its proof
    #[arg(global = true, long)]
    details: bool,
    /// Write a self-contained HTML report
    #[arg(global = true, long, value_name = "FILE.html")]
    pub(crate) report: Option<PathBuf>,
}

fn probability(text: &str) -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    Ok(regretta::check::probability("delta", text.parse()?)?)
}

impl Common {
    /// Prints the outcome, then writes its report, and returns the exit code.
    pub(crate) fn show(&self, finished: &Finished) -> Result<u8, Error> {
        let text = match (self.json, self.details) {
            (true, _) => finished.json.as_str(),
            (false, true) => &format!("{}\n{}", finished.summary, finished.details),
            (false, false) => &finished.summary,
        };
        if !text.is_empty()
            && let Err(error) = writeln!(std::io::stdout(), "{}", text.trim_end())
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(Error::io(Path::new("standard output"))(error));
        }
        if let Some(path) = &self.report {
            finished.write_report(path)?;
        }
        Ok(if finished.has_failed { LIMIT_MISSED } else { 0 })
    }
}
