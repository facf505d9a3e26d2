//! All that is known of old formats. A migration works on JSON, so it outlives the old types.

mod allocate;
mod audit;
mod combine;
mod learn;
mod learner;
mod portfolio;
mod progress;
mod provision;
mod regression;
mod version_1;

use serde_json::Value;

pub(crate) use progress::TextDigest;

/// The values of a state file whose types belong to its task.
struct Parts<'a> {
    state: &'a mut Value,
    /// The books of the windows that are still open.
    scorecards: Vec<&'a mut Value>,
    /// The figures of the windows that are closed.
    reports: Vec<&'a mut Value>,
    /// The decisions that await an outcome.
    tickets: Vec<&'a mut Value>,
    /// The outcomes that a replay is holding back.
    outcomes: Vec<&'a mut Value>,
}

fn items(value: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    value.and_then(Value::as_array_mut).into_iter().flatten()
}

fn fields(value: Option<&mut Value>) -> impl Iterator<Item = (&String, &mut Value)> {
    value.and_then(Value::as_object_mut).into_iter().flatten()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().into_iter().flatten().map(number).collect()
}

/// Gives an object those of the `defaults` that it lacks.
fn fill(object: Option<&mut Value>, mut defaults: Value) {
    if let Some(Value::Object(object)) = object {
        fields(Some(&mut defaults)).for_each(|(key, value)| _ = object.entry(key).or_insert(value.take()));
    }
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Some(value) = object.as_object_mut().and_then(|fields| fields.remove(old)) {
        object[new] = value;
    }
}

impl<'a> Parts<'a> {
    fn of(state: &'a mut Value, progress: Option<&'a mut Value>) -> Self {
        let mut parts =
            Self { state, scorecards: vec![], reports: vec![], tickets: vec![], outcomes: vec![] };
        for (key, value) in fields(progress) {
            match key.as_str() {
                "windows" => {
                    for (kind, books) in
                        items(value.get_mut("entries")).flat_map(|entry| fields(entry.get_mut("books")))
                    {
                        if kind == "open" { parts.scorecards.push(books) } else { parts.reports.push(books) }
                    }
                }
                "late" => {
                    for pair in items(Some(value)) {
                        let mut pair = items(Some(pair));
                        parts.tickets.extend(pair.next().and_then(|issued| issued.get_mut("ticket")));
                        parts.outcomes.extend(pair.next());
                    }
                }
                "requests" => {
                    let pending = fields(value.get_mut("pending"));
                    parts.tickets.extend(pending.filter_map(|(_, entry)| entry.pointer_mut("/1/ticket")));
                }
                _ => {}
            }
        }
        parts
    }
}

/// Brings a state and its progress from `version` to the current one.
pub(super) fn upgrade(
    kind: &str,
    version: u64,
    mut state: Value,
    mut progress: Option<Value>,
) -> (Value, Option<Value>) {
    if version == 1 {
        (state, progress) = version_1::upgrade(kind, state);
    }
    progress.iter_mut().for_each(progress::from_version_2);
    match kind {
        "allocate" => progress::adopt_tickets(&mut state, "/pending/tickets", true, &mut progress),
        "learn" => progress::adopt_tickets(&mut state, "/tickets/pending", false, &mut progress),
        _ => {}
    }
    let parts = Parts::of(&mut state, progress.as_mut());
    match kind {
        "allocate" => allocate::from_version_2(parts),
        "audit" | "audit-log" => audit::from_version_2(kind, parts),
        "combine" => combine::from_version_2(parts),
        "learn" => learn::from_version_2(parts),
        "learner" => learner::from_version_2(parts),
        "portfolio" => portfolio::from_version_2(parts),
        "provision" => provision::from_version_2(parts),
        _ => {}
    }
    (state, progress)
}
