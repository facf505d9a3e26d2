//! The settings that a state was made with.

use serde::Serialize;
use serde_json::Value;

use crate::Error;

/// The settings that have a value, by name.
pub(crate) fn stated(settings: &impl Serialize) -> impl Iterator<Item = (String, Value)> {
    let fields = if let Ok(Value::Object(fields)) = serde_json::to_value(settings) {
        fields
    } else {
        Default::default()
    };
    fields.into_iter().filter(|(_, value)| {
        !(value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty))
    })
}

/// Refuses a setting that differs from the one that the state was made with.
pub(crate) fn agree<T: Serialize>(stored: &T, given: &T) -> Result<(), Error> {
    let stored: serde_json::Map<_, _> = stated(stored).collect();
    let spelling = |value: &Value| regretta_data::fold(&value.to_string());
    match stated(given).find(|(name, value)| stored.get(name).map(spelling) != Some(spelling(value))) {
        None => Ok(()),
        Some((name, value)) => {
            let held = stored.get(&name).map_or("none".to_owned(), Value::to_string);
            let flag = name.replace('_', "-");
            Err(Error::input(format!(
                "--{flag} {value} conflicts with the state, which has {held}; leave it out, or start a new state"
            )))
        }
    }
}
