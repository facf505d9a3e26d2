//! States of `provision`.

use regretta::Learner;
use regretta::provision::{Policy, Provisioner, Terms};
use serde_json::{Map, Value, json};

use super::portfolio::budget;
use super::{Parts, fill, items};
use crate::state::recast;

/// Version 1 had one service, and another paced policy. The books and the coming capacity are kept, and today's
/// policy learns the last cycle again.
fn from_version_1(planner: &mut Value) -> Option<()> {
    let (mut old, books) = (planner.get_mut("provisioner")?.take(), planner["scorecard"].take());
    fill(Some(&mut old["terms"]), json!({"longer_periods": [null, null], "lead": 0, "cooldown": 0}));
    let terms: Terms = recast(&old["terms"])?;
    let (rounds, demands): (u64, Vec<f64>) = recast(&json!([old["rounds"], old["history"]["demands"]]))?;
    let mut blank: Value = recast(&Provisioner::new(terms, Policy::Paced).ok()?)?;
    blank["first_scored"] = json!(rounds.max(terms.warm_up()));
    let mut learner: Provisioner = recast(&blank)?;
    learner.skip(rounds.saturating_sub(demands.len() as u64));
    demands.into_iter().rev().try_for_each(|demand| learner.observe(demand)).ok()?;

    let mut new: Value = recast(&learner)?;
    let mut totals = books.get("service").filter(|service| service.is_object())?.clone();
    let sum = |key: &str| totals[key].as_f64();
    let shortfall = budget(
        terms.max_shortfall,
        &totals["rounds"],
        [sum("demand")?, sum("unserved")?, sum("squared_unserved")?],
    );
    totals["short"] = json!(0);
    totals["uncounted"] = totals["rounds"].clone();
    new["service"] = json!({"totals": totals, "shortfall": shortfall});
    new["limits"][0]["budget"] = shortfall;
    new["breach"] = old["breach"].take();
    let capacity = old["capacity"][0].as_f64()?;
    new["plans"][0]["order"]["capacity"] = json!(capacity);
    if let Some(bound) = terms.max_demand.filter(|_| learner.is_scoring()) {
        new["service"]["shortfall"]["held"] =
            json!([((1.0 - terms.max_shortfall) * bound - capacity).max(0.0)]);
    }
    if old["chooser"].get("Textbook").is_some() {
        new["chooser"] = old["chooser"].take();
    }
    let none = json!({"rounds": 0, "capacity": 0, "demand": 0, "unserved": 0, "short": 0, "uncounted": 0});
    let rival = json!({"sizing": {"capacity": 0, "changed_in": 0}, "capacity": 0, "totals": none});
    let rivals = json!({"rounds": 0, "hidden": [], "known": [], "kubernetes": rival, "percentile": rival});
    let mut service = planner.take();
    fill(Some(&mut service), json!({"summary": books["summary"], "rivals": rivals, "is_watched": false}));
    service["provisioner"] = new;
    *planner = json!({"terms": terms, "policy": "paced", "services": [service]});
    Some(())
}

/// Version 2 had a guess for each cycle, and knew nothing of surges and surprises.
fn renew_policy(provisioner: &mut Value) -> Option<()> {
    let paced = provisioner.pointer_mut("/chooser/Paced").filter(|paced| paced.get("surprises").is_none())?;
    fill(Some(paced), json!({"surprises": [[0, 0], [0, 0]]}));
    paced.get_mut("records")?.as_array_mut()?.truncate(6);
    (paced["choices"], paced["is_stale"]) = (json!([null, null]), json!(true));
    fill(Some(&mut paced["forecast"]), json!({"spread": {"weights": vec![0.5; 6]}, "crest": 0}));
    for season in items(paced["forecast"].get_mut("seasons")) {
        items(season.get_mut("places")).for_each(|place| fill(Some(place), json!({"surges": [0, 0]})));
    }
    for outlook in items(provisioner.get_mut("plans")).filter_map(|plan| plan.pointer_mut("/draft/outlook")) {
        let (peak, is_first_cycle) = (outlook["ceiling"].as_f64()? / 1.5, outlook["guesses"][5].is_null());
        fill(
            Some(outlook),
            json!({"signs": vec![0; 6], "surge": 0, "peak": peak, "is_first_cycle": is_first_cycle}),
        );
        let guesses = outlook["guesses"].as_array_mut()?;
        guesses.truncate(6);
        if is_first_cycle {
            *guesses.get_mut(5)? = guesses.first()?.clone();
        }
    }
    Some(())
}

pub(super) fn from_version_2(mut parts: Parts<'_>) {
    parts.scorecards.iter_mut().for_each(|books| fill(Some(books), json!({"unpooled": []})));
    for feed in items(parts.state.get_mut("feeds")).filter(|feed| feed["clock"].is_object()) {
        fill(Some(feed), json!({"meter": {"rises": 0, "resets": 0, "dips": 0}, "missing_rounds": 0}));
        fill(
            Some(&mut feed["clock"]),
            json!({"other_step": [0, 0], "advances": 0, "repeats": 0, "last_gap": 0, "rows_since_gap": 0}),
        );
    }
    let Some(planner) = parts.state.get_mut("planner").filter(|planner| planner.is_object()) else { return };
    from_version_1(planner);

    // The certificate's sums move from each service into one scorecard.
    let (mut summaries, mut all) = (Map::new(), Map::new());
    for (index, service) in
        items(planner.get_mut("services")).filter(|service| service["provisioner"].is_object()).enumerate()
    {
        let provisioner = &mut service["provisioner"];
        renew_policy(provisioner);
        let is_overdue = |ticket: &&&mut Value| {
            ticket["service"] == index
                && ticket["order"]["is_scored"] == true
                && ticket["order"]["round"].as_u64() < provisioner["rounds"].as_u64()
        };
        provisioner["overdue"] = json!(parts.tickets.iter().filter(is_overdue).count());
        let totals = provisioner["service"]["totals"].clone();
        for (key, value) in totals.as_object().into_iter().flatten() {
            let sum = all.entry(key).or_insert(json!(0));
            *sum = match value.as_u64().zip(sum.as_u64()) {
                Some((value, sum)) => json!(value.saturating_add(sum)),
                None => json!(value.as_f64().zip(sum.as_f64()).map(|(value, sum)| value + sum)),
            };
        }
        summaries.insert(index.to_string(), json!([totals, service["summary"].take()]));
        fill(Some(&mut service["rivals"]), json!({"recommended": []}));
    }
    planner["rounds"] = json!(all.get("rounds"));
    planner["scorecard"] =
        json!({"terms": planner["terms"], "totals": all, "summaries": summaries, "unpooled": []});
}
