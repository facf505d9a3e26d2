//! States of `combine`.

use serde_json::{Value, json};

use super::{Parts, fill, items, rename};

fn books(books: &mut Value) {
    if let Some(squares) = books.pointer_mut("/summary/squares") {
        rename(squares, "squared_doubts", "squared_roundings");
    }
    if let Some(rows) = books.pointer_mut("/summary/rows") {
        rename(rows, "doubts", "roundings");
        rename(rows, "rows", "errors");
        if let Some(errors) = rows.get_mut("errors") {
            *errors = items(Some(errors)).flat_map(|row| items(Some(row))).map(Value::take).collect();
        }
    }
}

pub(super) fn from_version_2(parts: Parts<'_>) {
    parts.scorecards.into_iter().for_each(books);
    for ticket in parts.tickets {
        // Its delay was not kept, so it counts as one that no target has passed.
        fill(ticket.get_mut("combination"), json!({"known": 1_u64 << 53}));
    }
    let Some(combiner) = parts.state.get_mut("combiner").filter(|combiner| combiner.is_object()) else {
        return;
    };
    combiner["rounds"] = combiner["scorecard"]["rounds"].clone();
    books(&mut combiner["scorecard"]);
    rename(parts.state, "times", "left_out");
}
