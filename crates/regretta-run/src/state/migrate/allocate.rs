//! States of `allocate`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Parts, audit, items};

pub(super) fn from_version_2(parts: Parts<'_>) {
    parts.state.get_mut("allocator").and_then(allocator);
    for scorecard in parts.scorecards.into_iter().chain(parts.state.pointer_mut("/allocator/scorecard")) {
        scorecard.get_mut("certifier").into_iter().for_each(audit::action_certifier);
    }
}

fn allocator(allocator: &mut Value) -> Option<()> {
    let mut model = allocator.get_mut("model").filter(|model| model.is_object())?.take();
    let records = allocator["exploration"]["actions"].as_array()?;
    let arms: Option<Vec<Value>> = items(model.get_mut("actions"))
        .zip(records)
        .map(|(weights, record)| arm(weights, &record["outcomes"]))
        .collect();
    let exploration = allocator.get_mut("exploration")?.as_object_mut()?;
    exploration.extend(["noise", "steadiness"].map(|key| (key.to_owned(), model[key].take())));
    allocator["scales"] = model["scales"].take();
    allocator["model"] = json!({"arms": arms?, "tail": model["tail"].take()});
    allocator["scored"] = allocator["scorecard"]["scored"].clone();
    allocator["breach"] = allocator["scorecard"]["certifier"]["breach"].clone();
    allocator["is_converted"] = json!(true);
    Some(())
}

/// The same Gaussian, from its mean and covariance to the filter's factor. That has each weight given the later
/// ones: its precision, and its regression on them.
fn arm(weights: &Value, rounds: &Value) -> Option<Value> {
    let mean = Vec::<f64>::deserialize(&weights["mean"]).ok()?;
    let packed = Vec::<f64>::deserialize(&weights["covariance"]).ok()?;
    let size = mean.len();
    if packed.len() != size * (size + 1) / 2 {
        return None;
    }
    let entry =
        |row: usize, column: usize| packed[row.max(column) * (row.max(column) + 1) / 2 + row.min(column)];
    let (mut pivots, mut upper, mut targets) = (vec![0.0; size], vec![Vec::<f64>::new(); size], mean.clone());
    for index in (0..size).rev() {
        let mut slopes = vec![0.0; size - index - 1];
        let mut variance = entry(index, index);
        // The later weights' own residuals are independent, so it regresses on each alone.
        for later in index + 1..size {
            let others = (later + 1..).zip(&upper[later]);
            let covariance =
                entry(index, later) + others.map(|(other, slope)| slope * entry(index, other)).sum::<f64>();
            let share = covariance * pivots[later];
            variance -= share * covariance;
            let residual = [1.0].iter().chain(&upper[later]);
            slopes[later - index - 1..]
                .iter_mut()
                .zip(residual)
                .for_each(|(slope, entry)| *slope -= share * entry);
        }
        pivots[index] = 1.0 / variance.max(1e-14);
        targets[index] +=
            slopes.iter().zip(&mean[index + 1..]).map(|(slope, mean)| slope * mean).sum::<f64>();
        upper[index] = slopes;
    }
    let uncertainty = (0..size).map(|index| entry(index, index).max(0.0)).sum::<f64>() / size.max(1) as f64;
    let squares =
        json!({"pivots": pivots, "upper": upper, "targets": targets, "energies": pivots, "residual": 0});
    let block = json!({"squares": squares, "waiting": [], "errors": [0, 0], "exact_until": 0});
    Some(json!({"block": block, "rounds": rounds, "uncertainty": uncertainty}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_covariance_becomes_the_factor_of_its_inverse() {
        // The inverse of this covariance is [[2, -1, 0], [-1, 2, -1], [0, -1, 2]].
        let old = json!({"mean": [1.0, 2.0, 3.0], "covariance": [0.75, 0.5, 1.0, 0.25, 0.5, 0.75]});
        let block = &arm(&old, &json!(9)).unwrap()["block"]["squares"];
        let numbers = |value: &Value| Vec::<f64>::deserialize(value).unwrap();
        let found = [&block["pivots"], &block["upper"][0], &block["upper"][1], &block["targets"]]
            .map(numbers)
            .concat();
        let expected = [2.0, 1.5, 4.0 / 3.0, -0.5, 0.0, -2.0 / 3.0, 0.0, 0.0, 3.0];
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12),
            "{found:?}"
        );
    }
}
