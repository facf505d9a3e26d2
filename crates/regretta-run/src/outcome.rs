use std::fmt::Display;
use std::path::Path;

use regretta::Guarantee;
use regretta_report::Page;
use serde::Serialize;

use crate::attention::Attention;
use crate::{Caller, Error, Figures, files, text};

/// A finished run. `Serialize` gives its `--json` object and `Display` its summary.
pub trait Outcome: Serialize + Display {
    /// Its report.
    fn page(&self) -> Page;

    /// What needs attention, for a task.
    fn attention(&self) -> Option<&Attention> {
        None
    }

    /// The figures that tasks share.
    fn figures(&self) -> Figures {
        Figures::default()
    }

    /// The guarantees whose conditions the summary leaves out, each with what it bounds.
    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        Vec::new()
    }

    /// Lines that only `--details` shows, such as how far a solver got.
    fn details(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Named arrays over the rounds of this run, for Python.
    fn arrays(&self) -> Vec<(&str, &[f64])> {
        Vec::new()
    }
}

/// Any outcome, in the forms that a front end shows.
pub struct Finished {
    /// Its JSON object.
    pub json: String,
    /// Its summary.
    pub summary: String,
    /// What `--details` adds to the summary.
    pub details: String,
    /// What needs attention.
    pub attention: Vec<String>,
    /// Its report, if the caller wants one.
    pub page: Option<Page>,
    /// Whether a limit was missed or a guarantee withdrawn.
    pub has_failed: bool,
    /// Its arrays, if the caller wants them.
    pub arrays: Vec<(String, Vec<f64>)>,
    pub(crate) figures: Figures,
}

impl Finished {
    /// The forms of an outcome that this caller wants.
    pub fn new(outcome: &impl Outcome, caller: &Caller<'_>) -> Result<Self, Error> {
        let detail = |(subject, guarantee): (&str, &Guarantee)| {
            format!("{subject}: {}\n{}", text::full_claim(guarantee), text::conditions(guarantee))
        };
        let arrays = outcome.arrays().into_iter().filter(|_| caller.wants_arrays);
        // Nobody sees a key's summary, and among thousands of keys it would take time.
        let is_shown = !caller.is_for_key;
        let details = || {
            text::aligned(&outcome.details())
                + &outcome.guarantees().into_iter().map(detail).collect::<String>()
        };
        Ok(Self {
            json: match is_shown || caller.wants_json {
                true => serde_json::to_string_pretty(outcome).map_err(Error::io(Path::new("the result")))?,
                false => String::new(),
            },
            summary: if is_shown { outcome.to_string() } else { String::new() },
            details: if is_shown { details() } else { String::new() },
            figures: outcome.figures(),
            attention: outcome
                .attention()
                .into_iter()
                .flat_map(Attention::findings)
                .map(str::to_owned)
                .collect(),
            page: caller
                .wants_page()
                .then(|| outcome.page().beginning_with(outcome.attention().and_then(Attention::section))),
            has_failed: outcome.attention().is_some_and(Attention::is_failure),
            arrays: arrays.map(|(name, values)| (name.to_owned(), values.to_vec())).collect(),
        })
    }

    /// Writes its report to `path`.
    pub fn write_report(&self, path: &Path) -> Result<(), Error> {
        self.page.iter().try_for_each(|page| files::write(path, page.to_string().as_bytes()))
    }
}

/// Serialises pairs of a name and a value as one object.
pub(crate) fn as_object<S: serde::Serializer>(
    pairs: &[(impl Serialize, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
