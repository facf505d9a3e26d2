//! States of `audit`, and the certifier of drawn actions that `allocate` has too.

use regretta::numerics::rounding::rounding;
use regretta::tasks::audit::log::{Baseline, Design, LogAuditor, Settings};
use serde_json::{Value, json};

use super::{Parts, fill, items, learner, number};
use crate::allocate::roster::Roster;
use crate::audit::log::LogSettings;
use crate::state::recast;

const BETS: usize = 24;

pub(super) fn from_version_2(kind: &str, parts: Parts<'_>) {
    let is_log = kind == "audit-log";
    let mut design = Design::default();
    design.baseline = baseline(parts.state).map_or(Baseline::Joining, Baseline::Policy);
    _ = if is_log { log(parts.state, design.clone()) } else { gradients(parts.state) };
    let books = if is_log { action_certifier } else { |stored: &mut Value| _ = learner::certifier(stored) };
    for scorecard in parts.scorecards.into_iter().chain(parts.state.pointer_mut("/auditor/scorecard")) {
        scorecard.get_mut("certifier").into_iter().for_each(books);
        if let Some(Value::Object(settings)) = scorecard.get_mut("settings").filter(|_| is_log) {
            settings.insert("design".to_owned(), json!(design));
        }
    }
}

/// No split or baseline was stated. This is the default one's number, unless it is one of the actions that join.
fn baseline(state: &Value) -> Option<usize> {
    let (settings, roster): (LogSettings, Roster) = recast(&(&state["settings"], &state["roster"]))?;
    settings
        .find_baseline(&roster)
        .filter(|&policy| !roster.is_open() || policy < settings.policies().count())
}

/// What the next round needs has moved out of the books.
fn gradients(state: &mut Value) -> Option<()> {
    let auditor = state.get_mut("auditor")?.as_object_mut()?;
    let books = auditor.get("scorecard")?.clone();
    let (certifier, ledger) = (&books["certifier"], &books["certifier"]["ledger"]);
    let moved = [
        ("issued", &books["issued"]),
        ("latest", &books["latest"]),
        ("breach", &certifier["breach"]),
        ("rounds", &ledger["rounds"]),
        ("gradients", &ledger["gradient_sum"]),
    ];
    auditor.extend(moved.map(|(key, value)| (key.to_owned(), value.clone())));
    Some(())
}

/// The same for a log of actions, whose lifts and test of the draws begin with the next round.
fn log(state: &mut Value, design: Design) -> Option<()> {
    let auditor = state.get_mut("auditor")?;
    let books = auditor.get("scorecard")?.clone();
    let mut stored = books.get("settings")?.clone();
    fill(Some(&mut stored), json!({"design": design}));
    let mut settings: Settings = recast(&stored)?;
    let actions =
        auditor["tallies"].as_array()?.len().checked_sub(settings.named.checked_add(settings.randomised)?)?;
    let fixed = settings.actions.replace(actions);
    // With no action yet, it could have no policy at all.
    settings.actions = if actions == 0 { fixed } else { settings.actions };
    let mut new: Value = recast(&LogAuditor::new(&settings).ok()?)?;
    (auditor["test"], auditor["queue"]) = (new["test"].take(), new["queue"].take());
    auditor["queue"]["earlier"] = books["certifier"]["rounds"].clone();
    auditor["test"]["fixed_actions"] = json!(fixed);
    auditor["breach"] = books["certifier"]["breach"].clone();
    auditor["ended"] = json!(books["scored"].as_u64()?.checked_add(books["missing"].as_u64()?)?);
    for tally in items(auditor.get_mut("tallies")) {
        tally.as_object_mut()?.insert("standing".to_owned(), blind());
    }
    (state["split"], state["is_trial"]) = (json!([]), json!(false));
    state["undrawn"] = json!(vec![json!({}); settings.named]);
    Some(())
}

fn blind() -> Value {
    json!({"least_probability": 0, "guess": 0})
}

/// The credits were plain sums, with the losses seen among them. They stay so, less their allowance for rounding,
/// beside a wealth of 1.
fn total(old: &Value, rounds: f64) -> Value {
    let (seen, error) =
        (number(&old["seen"]), rounding(3.0 * rounds + 32.0) * (rounds + number(&old["magnitude"])));
    let guesses: Vec<f64> = (0..BETS).map(|bet| number(&old["credits"][bet]) - seen - error).collect();
    json!({"guesses": guesses, "seen": seen, "wealth": {"mantissas": vec![1; BETS], "exponents": vec![0; BETS]}})
}

pub(super) fn action_certifier(certifier: &mut Value) {
    let Some((rounds, pending)) = certifier["rounds"].as_u64().zip(certifier["pending"].as_u64()) else {
        return;
    };
    (certifier["told"], certifier["founders"]) = (json!(rounds.checked_sub(pending)), json!(0));
    for policy in items(certifier.get_mut("policies")) {
        let totals = ["losses", "gains"].map(|side| total(&policy[side], rounds as f64));
        *policy = json!({"totals": totals, "standing": blind(), "credited": rounds, "drawn": policy["pending"], "told": 0});
    }
}
