//! States of `portfolio`.

use serde_json::{Value, json};

use super::{Parts, fields, fill, items};

/// A budget, from the totals of its bases, its uses and their squares.
pub(super) fn budget(rate: f64, rounds: &Value, [base, used, squares]: [f64; 3]) -> Value {
    json!({
        "rate": rate, "rounds": rounds, "forced_rounds": 0, "base": [base], "used": [used], "squared_uses": [squares],
        "left": [rate.mul_add(base, -used)], "held": [], "recent": [],
    })
}

fn length(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

/// Brings every account, quadratic and Newton rule within a value to today's form.
fn convert(value: &mut Value) {
    if let Some(rule) = value.get_mut("Newton").filter(|rule| rule.is_object()) {
        let mut model = rule["model"].take();
        let assets = length(&model["slope"]);
        rule["members"] = (0..assets).collect();
        rule["model"] = if assets > 100 {
            let curvature: Value =
                items(model.get_mut("hessian")).step_by(assets + 1).map(Value::take).collect();
            json!({"Diagonal": {"slope": model["slope"], "curvature": curvature}})
        } else {
            json!({"Full": model})
        };
    }
    if let Some(Value::Array(square)) = value.get("hessian") {
        let rows = square.chunks(length(&value["slope"]).max(1)).zip(1..);
        value["hessian"] = rows.map(|(row, kept)| Value::from_iter(row.iter().take(kept).cloned())).collect();
    } else if value.get("log_peak").is_some() {
        fill(Some(value), json!({"log_trough": 0}));
    } else if value.get("descent").is_some() {
        fill(Some(value), json!({"periods": 0, "restarted_at": 0}));
    }
    items(Some(value)).for_each(convert);
    fields(Some(value)).for_each(|(_, field)| convert(field));
}

/// `uniform` is the account of equal weights, which a blend of version 1 gains as its third part.
fn investor(investor: &mut Value, uniform: &Value) -> Option<()> {
    fill(Some(investor), json!({"largest_weight": 0, "sales": []}));
    let holdings = investor.pointer("/account/holdings")?.clone();
    let allocator = investor.get_mut("allocator")?;
    fill(Some(allocator), json!({"listings": [], "holdings": []}));
    if length(allocator.get("holdings")?) == 0 {
        allocator["holdings"] = holdings;
    }
    if let Some(Value::Array(parts)) =
        allocator.pointer_mut("/mixer/rule/Blend").filter(|parts| length(parts) == 2)
    {
        parts.push(json!([uniform["allocator"]["mixer"], uniform["account"]]));
    }
    let exposure = allocator.get_mut("exposure")?;
    let [rate, periods, left] = ["allowed_variance", "periods", "budget"].map(|key| exposure[key].as_f64());
    exposure["volatility"] =
        budget(rate?, &json!(periods? as u64), [periods?, rate? * periods? - left?, 0.0]);
    Some(())
}

fn summary(summary: &mut Value) -> Option<()> {
    fill(Some(summary), json!({"has_gaps": false}));
    let (periods, coordinates) =
        (summary.pointer("/mixes/periods")?.as_f64()?, length(&summary["mixes"]["caps"]));
    if summary["magnitudes"].is_null() {
        // The worst that relatives between 1e-6 and 1e6 allow.
        let slopes = items(summary.pointer_mut("/model/slope")).filter_map(|slope| slope.as_f64());
        let rises: f64 = slopes.map(|slope| slope.abs() + periods).sum();
        let error = (coordinates as f64 + 24.0) * f64::EPSILON * (periods * 1e6 + rises);
        summary["magnitudes"] = json!({"falls": periods, "error": error});
    }
    if summary["tracks_cash"] != true && summary["mixes"]["risk"].is_null() {
        // Version 1 had no sums for cash unless it could be held.
        summary["first_assets"] = json!(coordinates);
        let cash = [
            ("/mixes/caps", json!(0)),
            ("/model/slope", json!(0)),
            ("/model/hessian", json!(vec![0; coordinates + 1])),
        ];
        for (list, entry) in cash {
            summary.pointer_mut(list)?.as_array_mut()?.push(entry);
        }
    }
    Some(())
}

pub(super) fn from_version_2(mut parts: Parts<'_>) {
    for books in parts.scorecards {
        convert(books);
        let spans = json!({"spans": [[0, books["account"]]]});
        fill(Some(books), spans);
        books.get_mut("summary").and_then(summary);
    }
    parts.tickets.iter_mut().for_each(|ticket| fill(Some(ticket), json!({"number": 0})));
    let state = parts.state;
    convert(state);
    let Some(fund) = state.get_mut("fund").filter(|fund| fund.is_object()) else { return };
    fill(Some(fund), json!({"rivals": [], "relaxed": []}));
    if let (unlimited @ Value::Object(_), Some(relaxed)) =
        (fund["unlimited"].take(), fund["relaxed"].as_array_mut())
    {
        relaxed.insert(0, json!(["volatility", unlimited]));
    }
    let uniform = fund["uniform"].clone();
    for (key, value) in fields(Some(fund)) {
        match key.as_str() {
            "rivals" => items(Some(value)).for_each(|rival| _ = investor(rival, &uniform)),
            "relaxed" => items(Some(value))
                .filter_map(|pair| pair.get_mut(1))
                .for_each(|shadow| _ = investor(shadow, &uniform)),
            _ => _ = investor(value, &uniform),
        }
    }
    summary(&mut fund["summary"]);
    let [growth, costs] =
        ["log_growth", "log_costs"].map(|key| uniform["account"][key].as_f64().unwrap_or_default());
    let (sums, own) = (fund["summary"].take(), &fund["investor"]);
    let Some(mut rules) = own["allocator"]["rules"].as_object().cloned().map(Value::Object) else { return };
    rules["assets"] = json!(length(&sums["mixes"]["caps"]).saturating_sub(1));
    fund["scorecard"] = json!({
        "rules": rules, "spans": [[0, own["account"]]], "uniform_log_wealth": growth - costs, "summary": sums,
    });
    fund["decisions"] = json!(0);
    fill(Some(state), json!({"has_chosen_assets": false, "gaps": [], "ended": 0}));
}
