//! Models that are read back from storage.

use regretta::models::{Method, Model, Objective};
use serde_json::Value;

use super::{LOSSES, linear_stream, serve};

/// The JSON pointers of all arrays that are not empty.
fn arrays(value: &Value, path: &str, found: &mut Vec<String>) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            found.push(path.to_owned());
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| arrays(item, &format!("{path}/{index}"), found));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, item)| arrays(item, &format!("{path}/{key}"), found))
        }
        _ => {}
    }
}

#[test]
fn a_stored_model_continues_and_one_with_a_short_array_is_refused_or_harmless() {
    for (loss, ridge) in LOSSES.into_iter().flat_map(|loss| [(loss, 0.0), (loss, 0.1)]) {
        let stream = linear_stream(loss, if ridge == 0.0 { 40_000 } else { 100 });
        let rest = stream[..70].to_vec();
        let mut model = Model::new(Objective::new(loss, ridge, None).unwrap(), Method::Auto).unwrap();
        serve(&mut model, &stream, 2, |_| 1.0);
        let stored = serde_json::to_value(&model).unwrap();
        let mut whole: Model = serde_json::from_value(stored.clone()).unwrap();
        whole.validate().unwrap();
        assert_eq!(serve(&mut whole, &rest, 0, |_| 1.0), serve(&mut model, &rest, 0, |_| 1.0));

        let mut paths = Vec::new();
        arrays(&stored, "", &mut paths);
        let mut refusals = 0;
        for path in paths {
            let mut damaged = stored.clone();
            damaged.pointer_mut(&path).unwrap().as_array_mut().unwrap().pop();
            let Ok(mut damaged) = serde_json::from_value::<Model>(damaged) else { continue };
            if damaged.validate().is_ok() {
                assert!(
                    serve(&mut damaged, &rest, 0, |_| 1.0)
                        .iter()
                        .all(|forecast| forecast.prediction().is_finite())
                );
            } else {
                refusals += 1;
            }
        }
        assert!(refusals >= 10);
    }
}
