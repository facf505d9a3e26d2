//! What a state keeps of its last run on a table, for a run that comes with the same input or a longer one.

use regretta_data::Input;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Finished;
use crate::state::digest;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Retry {
    pub(super) receipt: Option<Receipt>,
    pub(super) open_line: Option<OpenLine>,
}

/// A run's result, which a retry gives again.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    /// Digests of the input and of the flags.
    pub(super) run: [u64; 2],
    json: String,
    summary: String,
    details: String,
    attention: Vec<String>,
    has_failed: bool,
}

impl Receipt {
    pub(super) fn new(run: [u64; 2], finished: &Finished) -> Self {
        let Finished { json, summary, details, attention, has_failed, .. } = finished;
        let [json, summary, details] = [json, summary, details].map(String::clone);
        Self { run, json, summary, details, attention: attention.clone(), has_failed: *has_failed }
    }

    /// Puts its words in place of those of a run that found nothing new.
    pub(super) fn restore(&self, finished: Finished) -> Finished {
        let [json, summary, details] = [&self.json, &self.summary, &self.details].map(String::clone);
        Finished {
            json,
            summary,
            details,
            attention: self.attention.clone(),
            has_failed: self.has_failed,
            ..finished
        }
    }
}

/// A last line that had no ending. It counts, but if it turns out to have been half written, the state goes back.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenLine {
    /// The digest of the row above.
    above: u64,
    length: usize,
    text: u64,
    /// The state file as it was before that line.
    pub(super) before: Box<RawValue>,
}

/// The cells of the current row, without those that are empty at its end.
fn text(input: &Input<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    match input {
        Input::Table(table) => {
            (0..table.names().len())
                .for_each(|column| bytes.extend(table.text(column).bytes().chain([b' '])));
        }
        Input::Svmlight(_) => input.digest_row(&mut |piece| bytes.extend(piece)),
    }
    bytes.trim_ascii_end().to_vec()
}

impl OpenLine {
    pub(super) fn new(above: u64, input: &Input<'_>, before: Vec<u8>) -> Option<Self> {
        let (text, before) = (text(input), RawValue::from_string(String::from_utf8(before).ok()?).ok()?);
        Some(Self { above, length: text.len(), text: digest(&text), before })
    }

    /// Whether the current row is that line, grown longer.
    pub(super) fn has_grown(&self, above: u64, input: &Input<'_>) -> bool {
        above == self.above && {
            let text = text(input);
            text.len() > self.length && digest(&text[..self.length]) == self.text
        }
    }
}
