//! The quotes that a request tells.

use regretta_data::Names;
use serde_json::Value;

use super::market::check_quote;
use crate::Error;

/// A quote for each asset: as a list in their order, or as an object with their names. An asset that is null or
/// left out has none.
pub(super) fn quotes(json: &str, assets: &[String]) -> Result<Vec<Option<f64>>, Error> {
    let told = serde_json::from_str(json)
        .map_err(|error| Error::input(format!("the outcome cannot be read: {error}")))?;
    let values = match told {
        Value::Array(list) => list,
        Value::Object(object) => {
            let names = Names::new(assets.iter().cloned());
            let mut values = vec![Value::Null; assets.len()];
            for (key, value) in object {
                let unknown =
                    || Error::input(format!("the key {key:.60?} is unknown; a new asset comes with an ask"));
                values[names.find(&key).ok_or_else(unknown)?] = value;
            }
            values
        }
        alone => vec![alone],
    };
    if values.len() != assets.len() {
        return Err(Error::input(format!(
            "the outcome has {} numbers, and needs {}",
            values.len(),
            assets.len()
        )));
    } else if values.iter().all(Value::is_null) {
        return Err(Error::input("the outcome has no number"));
    }
    let quote = |(value, name): (&Value, &String)| {
        let number = || check_quote(crate::serve::number(&value.to_string())?).map_err(Error::input);
        (!value.is_null())
            .then(number)
            .transpose()
            .map_err(|error| Error::input(format!("{name:?}: {error}")))
    };
    values.iter().zip(assets).map(quote).collect()
}
