//! The session's part of a state of format version 2.

use regretta_data::Input;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{fields, items};

/// Version 2 knew an input by a digest of its rows' text. Only the input itself can turn that into today's.
#[derive(Default)]
pub(crate) struct TextDigest(Sha256);

impl TextDigest {
    /// Takes in the current row, or `None` for one that could not be read.
    pub(crate) fn push(&mut self, row: Option<&Input<'_>>) {
        if let Some(input) = row {
            input.digest_row(&mut |bytes| self.0.update(bytes));
        }
        self.0.update(b"\n");
    }

    pub(crate) fn digest(&self) -> u64 {
        self.0.clone().finalize()[..6].iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte))
    }
}

pub(super) fn from_version_2(progress: &mut Value) {
    if !progress.is_object() {
        return;
    }
    let mut inputs = progress["inputs"].take();
    items(Some(&mut inputs))
        .filter(|input| input.is_object())
        .for_each(|input| input["is_text"] = json!(true));
    if inputs.is_array() {
        progress["known"] = json!({"inputs": inputs});
    }
    progress["service"] = progress.pointer_mut("/requests/flags").map_or(Value::Null, Value::take);
}

/// Python's objects kept their waiting decisions in the task's own state, by number. `pointer` leads to them.
pub(super) fn adopt_tickets(
    state: &mut Value,
    pointer: &str,
    is_counted: bool,
    progress: &mut Option<Value>,
) {
    let mut tickets =
        state.pointer_mut(pointer).map_or(Value::Null, |tickets| std::mem::replace(tickets, json!({})));
    for (id, ticket) in fields(Some(&mut tickets)) {
        let progress = progress.get_or_insert_with(|| json!({}));
        let asked = progress["requests"]["asked"].as_u64().unwrap_or(0) + 1;
        // A decision that no window has seen gets a round before the first, and so goes to the task's books alone.
        let round = if is_counted { id.parse().unwrap_or(0) } else { 0u64 };
        if !is_counted {
            progress["decided"] = json!(progress["decided"].as_u64().unwrap_or(0) + 1);
        }
        progress["requests"]["asked"] = json!(asked);
        progress["requests"]["pending"][asked.to_string()] =
            json!([id, {"round": round, "ticket": ticket.take()}]);
    }
}
