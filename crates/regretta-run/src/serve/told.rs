//! The values that a request tells.

use regretta_data::{Cell, Conventions, Names};
use serde_json::Value;

use crate::Error;

fn parse(json: &str) -> Result<Value, Error> {
    serde_json::from_str(json).map_err(|error| Error::input(format!("the outcome cannot be read: {error}")))
}

fn text(value: Value) -> Result<String, Error> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::input(format!("a number or a text is needed, got {:.60}", value.to_string()))),
    }
}

fn as_number(value: Value) -> Result<f64, Error> {
    let text = text(value)?;
    match Conventions::default().read(&text, &[]).map_err(Error::input)? {
        Cell::Number(number) => Ok(number),
        _ => Err(Error::input(format!("{text:.60?} is not a number"))),
    }
}

/// One value, as a cell of a file would have it.
pub(crate) fn scalar(json: &str) -> Result<String, Error> {
    text(parse(json)?)
}

/// One number.
pub(crate) fn number(json: &str) -> Result<f64, Error> {
    as_number(parse(json)?)
}

/// A number for each of the `listed` names: as an object, as a list in their order, or alone if there is one.
pub(crate) fn numbers(json: &str, names: &Names, listed: &[String]) -> Result<Vec<f64>, Error> {
    let mut values = vec![Value::Null; listed.len()];
    match parse(json)? {
        Value::Array(list) => values = list,
        Value::Object(object) => {
            for (key, value) in object {
                values[names
                    .find(&key)
                    .ok_or_else(|| Error::input(format!("the key {key:.60?} is unknown")))?] = value;
            }
        }
        alone => values = vec![alone],
    }
    if values.len() != listed.len() {
        return Err(Error::input(format!(
            "the outcome has {} numbers, and needs {}",
            values.len(),
            listed.len()
        )));
    }
    let named = |(value, name)| as_number(value).map_err(|error| Error::input(format!("{name:?}: {error}")));
    values.into_iter().zip(listed).map(named).collect()
}
