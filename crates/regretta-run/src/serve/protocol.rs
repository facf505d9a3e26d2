//! Requests and answers as JSON objects.

use std::io::Write;

use regretta_data::{MAX_ROW_BYTES, strict_json};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Answering;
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
    #[serde(default)]
    report: bool,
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
    match (request.ask, request.tell, request.report) {
        (Some(row), None, false) => {
            let id = id()?;
            task.ask(line, &id, row.get(), answered, monitor)?;
            task.answer(&id, out).and(Ok(true))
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

/// Writes the answer to one request, and returns whether it has changed the state. A wrong request gets an error for
/// its answer. `answered` is the answer that a journal has for it.
pub(super) fn handle(
    task: &mut dyn Answering,
    line: u64,
    text: &[u8],
    answered: Option<&Value>,
    out: &mut Vec<u8>,
    monitor: &dyn Monitor,
) -> Result<bool, Error> {
    let text = match text.len() {
        ..=MAX_ROW_BYTES => str::from_utf8(text).map(strict_json).map_err(|error| error.to_string()),
        _ => Err(format!("it is longer than the limit of {MAX_ROW_BYTES} bytes")),
    };
    let parse = |text| serde_json::from_str::<Request<'_>>(text).map_err(|error| error.to_string());
    let request = text.as_deref().map_err(String::clone).and_then(parse);
    let (start, width) = (out.len(), task.width());
    let result = match &request {
        Ok(request) => respond(task, line, request, answered, out, monitor),
        Err(problem) => Err(bad_request(format!("this is not a request: {problem}"))),
    };
    let id = request.as_ref().ok().and_then(|request| request.id).map(RawValue::get);
    let has_changed = match result {
        Ok(has_changed) => has_changed,
        Err(error) => {
            let Some(code) = error.code() else { return Err(error) };
            out.truncate(start);
            let _ = write!(out, r#"{{"error":{},"code":"{}""#, Value::from(error.to_string()), code.name());
            // A client that never got its decision gets it now.
            let mut pending = Vec::new();
            if code == Code::DuplicateId && task.answer(&id_of(id.unwrap_or(""))?, &mut pending).is_ok() {
                out.extend([br#","pending":"#.as_slice(), &pending].concat());
            }
            out.push(b'}');
            task.width() != width
        }
    };
    if let Some(id) = id {
        let separator = if out.len() > start + 2 { "," } else { "" };
        out.splice(start + 1..start + 1, [r#""id":"#, id, separator].into_iter().flat_map(str::bytes));
    }
    Ok(has_changed)
}

/// The request without these columns of its row.
pub(super) fn without(text: &str, columns: &[&str]) -> Option<String> {
    let request: Request<'_> = serde_json::from_str(text).ok()?;
    let row = request.ask?.get();
    let keys = regretta_data::object_keys(row).ok()?;
    let cells: hashbrown::HashMap<String, &RawValue> = serde_json::from_str(row).ok()?;
    let field = |key: &String| {
        // The key stays, so that the columns join in the same order when the journal is played.
        let is_unread = regretta_data::find_name(columns, key).is_some();
        format!("{}:{}", Value::from(key.as_str()), if is_unread { "null" } else { cells[key].get() })
    };
    Some(format!(
        r#"{{"id":{},"ask":{{{}}}}}"#,
        request.id?.get(),
        keys.iter().map(field).collect::<Vec<_>>().join(",")
    ))
}
