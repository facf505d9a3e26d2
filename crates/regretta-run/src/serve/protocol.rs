//! Requests and answers as JSON objects.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use regretta_data::{MAX_ROW_BYTES, Names, strict_json};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Answering, Ask};
use crate::{Code, Error, Monitor};

/// Room for any UUID, address or key. Ids are kept, so their size must be bounded.
const MAX_ID_BYTES: usize = 1024;

/// A null is an outcome too: a blank one.
fn present<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<&'a RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    ask: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    tell: Option<&'a RawValue>,
    served: Option<f64>,
    #[serde(borrow)]
    actions: Option<&'a RawValue>,
    #[serde(default)]
    report: bool,
}

impl Request<'_> {
    /// The row that it asks about, in which the available actions are a cell.
    fn row(&self) -> Option<Cow<'_, str>> {
        let row = self.ask?.get();
        let Some((actions, cells)) = self.actions.zip(row.strip_prefix('{')) else { return Some(row.into()) };
        let separator = if cells.trim_start() == "}" { "" } else { "," };
        Some(format!(r#"{{"actions":{actions}{separator}{cells}"#).into())
    }
}

fn parse(text: &str) -> Result<Request<'_>, String> {
    // Serde would take a list for the fields in their order.
    if text.starts_with('[') {
        return Err("it is a list, and not an object".to_owned());
    }
    serde_json::from_str(text).map_err(|error| error.to_string())
}

pub(super) fn is_report(text: &str) -> bool {
    (text.contains("report") || text.contains('\\'))
        && parse(&strict_json(text)).is_ok_and(|request| request.report)
}

/// How many cells the row of a request has.
pub(super) fn cells(text: &str) -> usize {
    let count = |row: &RawValue| regretta_data::object_keys(row.get()).map_or(0, |keys| keys.len());
    parse(&strict_json(text)).ok().and_then(|request| request.ask).map_or(0, count)
}

/// What became of a request.
pub(super) struct Handled {
    pub(super) has_changed: bool,
    pub(super) is_report: bool,
    pub(super) refusal: Option<Code>,
}

pub(super) fn write_error(code: Code, message: &str, out: &mut Vec<u8>) {
    let _ = write!(out, r#"{{"error":{},"code":"{}"}}"#, Value::from(message), code.name());
}

fn bad_request(problem: impl Into<String>) -> Error {
    Error::Refused(Code::BadRequest, problem.into())
}

/// The one spelling of an id. A whole number keeps all its digits.
pub(super) fn id_of(json: &str) -> Result<String, Error> {
    let digits = json.strip_prefix('-').unwrap_or(json);
    let id = if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        Some(json.to_owned())
    } else {
        serde_json::from_str::<Value>(json)
            .ok()
            .filter(|id| id.is_string() || id.is_number())
            .map(|id| id.to_string())
    };
    id.filter(|id| id.len() <= MAX_ID_BYTES).ok_or_else(|| {
        bad_request(format!("the request needs an id: a number, or a text of up to {MAX_ID_BYTES} bytes"))
    })
}

/// Writes the fields of the answer as an object. Returns whether the request changes the state.
fn respond(
    task: &mut dyn Answering,
    line: u64,
    request: &Request<'_>,
    answered: Option<&Value>,
    out: &mut Vec<u8>,
    monitor: &dyn Monitor,
) -> Result<bool, Error> {
    let id = || id_of(request.id.map_or("", RawValue::get));
    match (request.row(), request.tell, request.report) {
        (Some(row), None, false) => {
            let id = id()?;
            task.ask(Ask { line, id: &id, row: &row, served: request.served, answered }, monitor)?;
            task.answer(&id, out).and(Ok(true))
        }
        _ if request.served.is_some() || request.actions.is_some() => {
            Err(bad_request(r#""served" and "actions" go with "ask" alone"#))
        }
        (None, Some(outcome), false) => {
            task.tell(line, &id()?, outcome.get(), monitor)?;
            out.extend(br#"{"ok":true}"#);
            Ok(true)
        }
        (None, None, true) => {
            // Line breaks and indents lie only between a result's values, as those in its texts are escaped.
            task.result(monitor)?.json.lines().for_each(|part| out.extend(part.trim_start().bytes()));
            Ok(false)
        }
        _ => Err(bad_request(r#"a request has exactly one of "ask", "tell" and "report""#)),
    }
}

/// Writes the answer to one request, which for a wrong one is an error. `answered` is the answer that a journal has.
pub(super) fn handle(
    task: &mut dyn Answering,
    line: u64,
    text: &[u8],
    answered: Option<&Value>,
    out: &mut Vec<u8>,
    monitor: &dyn Monitor,
) -> Result<Handled, Error> {
    let text = match text.len() {
        ..=MAX_ROW_BYTES => str::from_utf8(text).map(strict_json).map_err(|error| error.to_string()),
        _ => Err(format!("it is longer than the limit of {MAX_ROW_BYTES} bytes")),
    };
    let request = text.as_deref().map_err(String::clone).and_then(parse);
    let (start, width) = (out.len(), task.width());
    let result = match &request {
        Ok(request) => respond(task, line, request, answered, out, monitor),
        Err(problem) => Err(bad_request(format!("this is not a request: {problem}"))),
    };
    let id = request.as_ref().ok().and_then(|request| request.id).map(RawValue::get);
    let refusal = result.as_ref().err().and_then(Error::code);
    let has_changed = match result {
        Ok(has_changed) => has_changed,
        Err(error) => {
            let Some(code) = refusal else { return Err(error) };
            out.truncate(start);
            write_error(code, &error.to_string(), out);
            // A client that never got its decision gets it now.
            let mut pending = Vec::new();
            if code == Code::DuplicateId && task.answer(&id_of(id.unwrap_or(""))?, &mut pending).is_ok() {
                out.pop();
                out.extend([br#","pending":"#.as_slice(), &pending, b"}"].concat());
            }
            task.width() != width
        }
    };
    if let Some(id) = id {
        let separator = if out.len() > start + 2 { "," } else { "" };
        out.splice(start + 1..start + 1, [r#""id":"#, id, separator].into_iter().flat_map(str::bytes));
    }
    Ok(Handled { has_changed, is_report: request.is_ok_and(|request| request.report), refusal })
}

/// Where a value that was borrowed from a text lies in it.
pub(super) fn place(value: &RawValue, text: &str) -> Range<usize> {
    let start = value.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + value.get().len()
}

/// The request with these columns of its row blank. Their keys stay, so that the columns join in the same order when
/// the journal is played.
pub(super) fn without(text: &str, columns: &[&str]) -> Option<String> {
    let cells: hashbrown::HashMap<String, &RawValue> =
        serde_json::from_str(parse(text).ok()?.ask?.get()).ok()?;
    let columns = Names::new(columns.iter().map(|&column| column.to_owned()));
    let unread = cells.iter().filter(|(key, _)| columns.find(key.trim()).is_some());
    let mut places: Vec<_> = unread.map(|(_, value)| place(value, text)).collect();
    places.sort_unstable_by_key(|place| place.start);
    let (mut shortened, mut from) = (String::new(), 0);
    for place in places {
        shortened.extend([&text[from..place.start], "null"]);
        from = place.end;
    }
    Some(shortened + &text[from..])
}
