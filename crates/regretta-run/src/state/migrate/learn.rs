//! States of `learn`.

use serde_json::{Value, json};

use super::{Parts, fill, items, numbers, rename};

pub(super) fn from_version_2(parts: Parts<'_>) {
    let Parts { state, scorecards, tickets, .. } = parts;
    let waiting = tickets.len() as u64;
    tickets.into_iter().for_each(ticket);
    scorecards.into_iter().chain(state.pointer_mut("/predictor/scorecard")).for_each(scorecard);
    let rounds = state["predictor"]["scorecard"]["rounds"].as_u64().unwrap_or(0);
    let counts = json!({"rounds": rounds, "decided": rounds.saturating_add(waiting)});
    fill(state.get_mut("predictor"), counts);
    state.pointer_mut("/predictor/model").into_iter().for_each(model);

    let streak = json!({"length": 0, "continues_at": 0});
    let watch = json!({"varied_at": 0, "far": streak, "blank": streak, "longest_blank": 0});
    for column in items(state.pointer_mut("/schema/columns")) {
        fill(Some(column), json!({"watch": watch}));
    }
    let named = json!({"texts": [], "pairs": [], "all_pairs": false});
    let derived = json!({"named": named, "takes_calendars": false, "calendars": [], "terms": []});
    fill(state.get_mut("schema"), json!({"derived": derived}));
    fill(state.get_mut("labels"), json!({"classes": []}));
    let targets = json!({"count": 0, "zeros_and_ones": [0, 0], "watch": watch});
    fill(Some(state), json!({"targets": targets, "joined": []}));
}

fn ticket(ticket: &mut Value) {
    fill(ticket.pointer_mut("/forecast/classes"), json!({"is_in_turn": false}));
}

fn scorecard(scorecard: &mut Value) {
    super::regression::scorecard(scorecard);
    let sums = json!({"rounds": 0, "weight": 0, "loss": 0, "served": 0, "saved": 0, "squares": 0});
    fill(Some(scorecard), json!({"rivals": {"baselines": [sums, sums], "own": sums}}));
}

fn model(model: &mut Value) {
    fill(Some(model), json!({"row_weights": [0, 0]}));
    fill(model.get_mut("mixture"), json!({"stand_in_regrets": [0, 0]}));
    // A quantile has other baselines now, so its bound against them begins anew.
    if model["objective"]["loss"].get("quantile").is_some()
        && let Some(mixture) = model.get_mut("mixture").filter(|mixture| mixture.is_object())
    {
        let rounds = ["earlier_rounds", "rounds"].map(|key| mixture[key].as_u64().unwrap_or(0));
        mixture["earlier_rounds"] = json!(rounds[0].saturating_add(rounds[1]));
        for key in ["rounds", "gap", "unmixed_regret", "magnitude"] {
            mixture[key] = json!(0);
        }
    }
    for path in ["/engine/Filter/0", "/engine/Leader/filter"] {
        model.pointer_mut(path).into_iter().for_each(filter);
    }
    items(model.pointer_mut("/engine/Softmax/filters")).for_each(filter);
    let Some(drift) = model.pointer_mut("/engine/Filter/1") else { return };
    rename(drift, "fence", "range");
    for tracker in items(drift.get_mut("trackers")) {
        rename(tracker, "trust", "share");
        fill(Some(tracker), json!({"offset": 0, "scale": {"size": 0, "rounds": 0}}));
    }
    fill(
        Some(drift),
        json!({"delay": 0, "rest": {"calm": 0, "awake": 0, "nap": 0, "bias": 0, "squares": [0, 0]}}),
    );
}

fn filter(filter: &mut Value) {
    // Version 1 kept no ranges, so each column gets the widest that its moments allow.
    let [means, scatters] = ["means", "scatters"].map(|key| numbers(&filter["moments"][key]));
    let end = |side: f64| -> Vec<f64> {
        let mut ends: Vec<f64> =
            means.iter().zip(&scatters).map(|(mean, sum)| mean + side * sum.sqrt()).collect();
        ends.iter_mut().take(1).for_each(|intercept| *intercept = 1.0);
        ends
    };
    let history = json!({"windows": 0, "narrowest": 0, "jumps": 0, "last_jump": 0});
    let ranges = json!({
        "lifetime": {"lowest": end(-1.0), "highest": end(1.0)},
        "window": {"lowest": end(0.0), "highest": end(0.0)},
        "histories": vec![history; means.len()],
    });
    let residuals =
        json!({"scale": {"size": 0, "rounds": 0}, "mean_error": 0, "variance": 0, "mean_product": 0});
    let prior = json!({"extra_precision": 0, "squared_gradients": 0});
    if let Some(block) = filter.get_mut("block") {
        *block = json!({"squares": block.take(), "waiting": [], "errors": [0, 0], "exact_until": 0});
    }
    fill(filter.get_mut("moments"), json!({"is_steady": false}));
    fill(Some(filter), json!({"ranges": ranges, "residuals": residuals, "rest_prior": prior}));
}
