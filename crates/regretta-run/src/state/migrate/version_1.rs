//! From format version 1 to 2.

use libm::lgamma;
use regretta_data::days_of_number;
use serde_json::{Map, Value, json};

/// Takes these keys out of an object, as an object of their own.
fn split_off(state: &mut Value, keys: &[&str]) -> Value {
    let mut taken = Map::new();
    for &key in keys {
        taken.extend(state.as_object_mut().and_then(|fields| fields.remove_entry(key)));
    }
    taken.into()
}

/// Version 1 kept a command's state in one flat object, with the way that its input was read. Returns the state,
/// and the session's progress.
pub(super) fn upgrade(kind: &str, mut state: Value) -> (Value, Option<Value>) {
    if !state.is_object() {
        return (state, None);
    }
    match kind {
        "learn" => state["predictor"] = predictor(&mut state),
        "portfolio" => {
            state["fund"] = split_off(&mut state, &["investor", "uniform", "unlimited", "summary"])
        }
        "provision" => {
            let mut planner =
                split_off(&mut state, &["provisioner", "worst_round", "worst_period", "this_period"]);
            planner["scorecard"] = split_off(&mut state, &["service", "summary"]);
            state["planner"] = planner;
        }
        _ => return (state, None),
    }
    // A time that was a number was kept as it was written, and is now in days.
    for time in state.get_mut("last_instant").and_then(Value::as_array_mut).into_iter().flatten() {
        *time = json!(time.as_f64().map(days_of_number));
    }
    if kind == "provision" {
        let feed = json!({"clock": {"last": state["last_instant"].take()}, "breach": state["breach"].take()});
        state["feeds"] = json!([feed]);
    }
    let progress = split_off(&mut state, &["reading"]);
    (state, Some(progress))
}

/// The log-loss of Laplace's rule on a sequence, which depends only on the counts.
fn laplace([zeros, ones]: [f64; 2]) -> f64 {
    lgamma(zeros + ones + 2.0) - lgamma(zeros + 1.0) - lgamma(ones + 1.0)
}

/// The baselines now live in the model, and their totals in the scorecard.
fn predictor(state: &mut Value) -> Value {
    let mut model = state["model"].take();
    let baselines = state["baselines"].take();
    let mut scorecard = split_off(state, &["rounds", "total_loss", "total_ridge", "summary"]);
    let is_logistic = model["objective"]["loss"] == "logistic";
    scorecard["objective"] = model["objective"].clone();
    scorecard["baseline_totals"] =
        match serde_json::from_value::<[[f64; 2]; 2]>(baselines["transitions"].clone()) {
            Ok([after_zero, after_one]) if is_logistic => {
                let overall = [after_zero[0] + after_one[0], after_zero[1] + after_one[1]];
                json!([laplace(overall), laplace(after_zero) + laplace(after_one)])
            }
            _ => baselines["totals"].clone(),
        };
    if model.is_object() {
        model["baselines"] = json!({
            "weight": if is_logistic { json!(0) } else { scorecard["rounds"].clone() },
            "mean": baselines["mean"],
            "previous": baselines["previous"],
            "transitions": baselines["transitions"],
        });
    }
    json!({"model": model, "scorecard": scorecard})
}
