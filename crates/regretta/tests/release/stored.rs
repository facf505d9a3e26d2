//! What the release serialised still opens, and goes on as it did then.

use regretta::Learner;
use regretta::learners::{Averaged, Constrained, Ogd, OnePoint, PrimalDual, TwoPoint};
use regretta::sets::{AnySet, Ball};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Opens each stored value of a kind, and compares what `step` gives with what it gave in the release.
fn check<T: DeserializeOwned>(kind: &str, step: impl Fn(&mut T) -> f64) {
    let stored: Value = serde_json::from_str(include_str!("0.1.0.json")).unwrap();
    let entries = stored[kind].as_array().unwrap();
    assert!(!entries.is_empty());
    for entry in entries {
        let found = step(&mut serde_json::from_value(entry["value"].clone()).unwrap());
        let released = entry["next"].as_f64().unwrap();
        assert!((found - released).abs() <= 1e-6 * released.abs(), "{kind}: {found}, not {released}");
    }
}

fn next_decision<L: Learner>(learner: &mut L, feedback: L::Feedback<'_>) -> f64 {
    learner.observe(feedback).unwrap();
    learner.decide()[0]
}

const GRADIENT: &[f64] = &[0.3, -0.1];

#[test]
fn learners_go_on() {
    check("ogd", |learner: &mut Ogd<AnySet>| next_decision(learner, GRADIENT));
    check("averaged", |learner: &mut Averaged<Ogd<Ball>>| next_decision(learner, GRADIENT));
    check("one-point", |learner: &mut OnePoint<Ball>| next_decision(learner, [0.2]));
    check("two-point", |learner: &mut TwoPoint<Ball>| next_decision(learner, [0.2, 0.1]));
    check("primal-dual", |learner: &mut PrimalDual<Ball>| {
        next_decision(learner, Constrained::new(GRADIENT, &[0.5], &[1.0, 0.0]))
    });
}
