//! States of `allocate`.

use serde_json::{Value, json};

use super::{Parts, audit, fields, fill, items, number, numbers};
use crate::allocate::Catalogue;

/// The intercept's term.
const INTERCEPT: f64 = 4.0;

pub(super) fn from_version_2(parts: Parts<'_>) {
    let old = &parts.state["allocator"];
    let (low, high) = (number(&old["settings"]["range"][0]), number(&old["settings"]["range"][1]));
    let actions = old["draws"].as_array().map_or(0, Vec::len);
    let founders = if old["settings"]["is_open"] == true { 0 } else { actions };
    parts.state.get_mut("allocator").and_then(|old| allocator(old, [low, high], actions));
    fill(Some(parts.state), json!({"catalogue": Catalogue::default()}));
    let books = parts.scorecards.into_iter().chain(parts.state.pointer_mut("/allocator/scorecard"));
    for scorecard in books.filter(|books| books["certifier"].is_object()) {
        audit::action_certifier(&mut scorecard["certifier"]);
        scorecard["certifier"]["founders"] = json!(founders);
        scorecard["tariff"] =
            json!({"costs": scorecard["costs"], "budget": scorecard["budget"], "number": 0, "changed_at": 0});
        (scorecard["first_tariff"], scorecard["had_absences"]) = (json!(0), json!(false));
    }
    for ticket in parts.tickets.into_iter().filter(|ticket| ticket.is_object()) {
        let expected = low + number(&ticket["expected"]) * (high - low);
        ticket["lesson"] =
            json!({"action": ticket["action"], "row": {"context": ticket["terms"]}, "expected": expected});
        (ticket["expected"], ticket["number"], ticket["actions"]) = (json!([]), json!(0), json!(actions));
    }
}

fn allocator(allocator: &mut Value, range: [f64; 2], actions: usize) -> Option<()> {
    let mut model = allocator.get_mut("model").filter(|model| model["scales"].is_object())?.take();
    let mut kinds = vec!["indicator"; model["scales"]["taken"].as_u64()?.min(64) as usize + 1];
    kinds[0] = "intercept";
    for past in items(model["scales"].get_mut("features"))
        .filter_map(|entry| entry.get_mut(1).filter(|past| past.is_object()))
    {
        let deviation = (number(&past["squares"]) / number(&past["count"])).sqrt();
        let units = [deviation, number(&past["mean"]).abs() + deviation];
        past["factors"] = json!(units.map(|unit| if unit > 1e-200 { 1.0 / unit } else { 0.0 }));
        let slope = if number(&past["squares"]) > 0.0 { "slope" } else { "indicator" };
        for (column, kind) in
            numbers(&past["columns"]).into_iter().zip([slope, "bend"]).filter(|pair| pair.0 > 0.0)
        {
            *kinds.get_mut(column as usize)? = kind;
        }
    }
    model["scales"]["kinds"] = json!(kinds);
    let scales = json!({"rounds": 0, "features": [], "kinds": ["intercept"]});
    let catalogue = json!({"scales": scales, "features": [], "columns": [], "kinds": []});
    fill(
        allocator.get_mut("spending"),
        json!({"savings": 0, "margin": 0, "earlier": 0, "was_cornered": false}),
    );
    allocator["learner"] = json!({
        "reward": reward(&mut model, range, kinds.len())?,
        "encoder": {"scales": model["scales"].take(), "catalogue": catalogue},
        "exploration": allocator["exploration"].take(),
        "spending": allocator["spending"].take(),
        "limits": [],
    });
    let decisions = numbers(&allocator["draws"]).iter().sum::<f64>() as u64;
    let books = &allocator["scorecard"];
    let added = json!({
        "scored": books["scored"], "breach": books["certifier"]["breach"], "decisions": decisions, "lessons": {},
        "next_lesson": 0, "is_converted": true, "has_rehearsed": false, "has_new_tariff": false, "settled": [],
    });
    allocator.as_object_mut()?.extend(added.as_object()?.clone());
    *allocator.pointer_mut("/settings/actions")? = json!(actions);
    fill(
        Some(&mut allocator["settings"]),
        json!({"retired": [], "limits": [], "holdout": 0.1, "learns_in_order": false}),
    );
    Some(())
}

/// The inverse of a covariance or a precision. Both are lower triangles, row by row.
fn inverse(packed: &[f64], size: usize) -> Vec<f64> {
    let at = |row: usize, column: usize| row.max(column) * (row.max(column) + 1) / 2 + row.min(column);
    let mut swept = packed.to_vec();
    for pivot in 0..size {
        let line: Vec<f64> = (0..size).map(|column| swept[at(pivot, column)]).collect();
        let factor = 1.0 / line[pivot].max(1e-14);
        for (row, column) in (0..size).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            swept[at(row, column)] -= line[row] * line[column] * factor;
        }
        (0..size).for_each(|column| swept[at(pivot, column)] = line[column] * factor);
        swept[at(pivot, pivot)] = -factor;
    }
    swept.iter().map(|entry| -entry).collect()
}

/// An arm with this mean, whose rows count `weight` times as much as they did.
fn arm(mean: &[f64], covariance: &[f64], weight: f64) -> Option<Value> {
    let size = Some(mean.len()).filter(|size| covariance.len() == size * (size + 1) / 2)?;
    let (mut products, mut targets) = (inverse(covariance, size), mean.to_vec());
    let mut precision = products.clone();
    for (at, (row, column)) in
        (0..size).flat_map(|row| (0..=row).map(move |column| (row, column))).enumerate()
    {
        let prior = f64::from(row == column);
        products[at] = weight * (products[at] - prior);
        precision[at] = products[at] + prior;
        targets[row] += products[at] * mean[column];
        targets[column] += (1.0 - prior) * products[at] * mean[row];
    }
    let sums = json!({"products": products, "targets": targets});
    let latest = json!({"products": vec![0; products.len()], "targets": vec![0; size]});
    let memory =
        json!({"latest": latest, "sums": [sums, sums, sums], "weights": [[], [], []], "alarms": [0, 0]});
    let covariance = inverse(&precision, size);
    let uncertainty =
        (0..size).map(|row| covariance[row * (row + 3) / 2].max(0.0)).sum::<f64>() / size.max(1) as f64;
    Some(
        json!({"mean": mean, "covariance": covariance, "uncertainty": uncertainty, "passed": 0, "memory": memory}),
    )
}

/// The old model had the log-odds of a reward's place in the range. For rewards at its ends that is today's chance.
/// For others each arm's link is made straight at its usual reward, which gives a model of amounts.
fn reward(model: &mut Value, [low, high]: [f64; 2], columns: usize) -> Option<Value> {
    let (outcomes, width, is_smooth) =
        (model["outcomes"].as_u64()?, high - low, number(&model["steadiness"]) > 0.0);
    let noise = number(&model["noise"]).max(1e-12);
    let level =
        |weights: &Value| 1.0 / (1.0 + (-INTERCEPT * number(&weights["mean"][0]).clamp(-8.0, 8.0)).exp());
    let levels: Vec<f64> = model["actions"].as_array()?.iter().map(level).collect();
    let centre = levels.iter().sum::<f64>() / levels.len().max(1) as f64;
    // By arm, what multiplies its weights and the weight of its rows.
    let factors = |level: f64| match level * (1.0 - level) {
        slope if is_smooth => (width * slope, noise / (slope * slope)),
        _ => (1.0, 1.0),
    };
    let mut arms = Vec::new();
    for (weights, &level) in items(model.get_mut("actions")).zip(&levels) {
        let mut mean: Vec<f64> =
            numbers(&weights["mean"]).iter().map(|weight| weight * factors(level).0).collect();
        if let Some(intercept) = mean.first_mut().filter(|_| is_smooth) {
            *intercept = width * (level - centre) / INTERCEPT;
        }
        arms.push(arm(&mean, &numbers(&weights["covariance"]), factors(level).1)?);
    }
    for weight in fields(model.get_mut("tail")).flat_map(|(_, weights)| items(Some(weights))) {
        let (scale, count) = factors(*levels.get(weight[0].as_u64()? as usize)?);
        let precision = count * (1.0 / number(&weight[2]).max(1e-14) - 1.0).max(0.0);
        *weight = json!([weight[0], precision, scale * number(&weight[1]) * (precision + 1.0)]);
    }
    let regression = |noise: Option<f64>, arms: Vec<Value>, tail: Value, columns: usize| {
        let (zeros, ones, rows) =
            (vec![0; columns], vec![1; columns], if arms.is_empty() { 0 } else { outcomes });
        let prior = json!({"mean": zeros, "anchor": zeros, "own": ones,  "kinds": vec![[1, 1]; 5], "tail": [1, 1], "is_residual": false});
        let drift = json!({"latest": 0, "rows": [rows, rows, rows], "leads": [0, 0, 0]});
        json!({"noise": noise, "arms": arms, "prior": prior, "drift": drift, "level": {"offset": 0}, "tail": tail})
    };
    let empty = |noise| regression(noise, Vec::new(), json!({}), 0);
    let learnt = regression(is_smooth.then_some(noise * width * width), arms, model["tail"].take(), columns);
    let (chance, amount) = if is_smooth { (empty(None), learnt) } else { (learnt, empty(Some(0.0))) };
    let mut reward = match is_smooth {
        true => {
            json!({"nothing": null, "counts": [0, outcomes.max(1)], "first": low + width * centre, "ends": [low, high]})
        }
        false => json!({"nothing": low, "counts": [outcomes, 0], "first": width, "ends": [width, width]}),
    };
    reward["square"] = json!(width * width);
    reward["chance"] = json!({"shared": empty(None), "own": chance});
    reward["amount"] = json!({"shared": empty(Some(0.0)), "own": amount});
    Some(reward)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_covariance_becomes_the_sums_of_rows_that_give_it() {
        // The inverse of this covariance is [[2, -1, 0], [-1, 2, -1], [0, -1, 2]].
        let arm = arm(&[1.0, 2.0, 3.0], &[0.75, 0.5, 1.0, 0.25, 0.5, 0.75], 1.0).unwrap();
        let sums = &arm["memory"]["sums"][0];
        let found = [&sums["products"], &sums["targets"]].map(numbers).concat();
        let expected = [1.0, -1.0, 1.0, 0.0, -1.0, 1.0, 0.0, 0.0, 4.0];
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12),
            "{found:?}"
        );
    }
}
