//! A learner with its certifier, as Python pickles them. `docs/proofs/certificates.md` bounds the rounding of plain sums.

use regretta::numerics::rounding::rounding;
use regretta::numerics::vector::{difference, dot, norm};
use regretta::sets::{AnySet, Set};
use serde_json::{Value, json};

use super::{Parts, number, numbers};
use crate::state::recast;

/// More than all the products of a run can lose by underflow.
const UNDERFLOW: f64 = 1e-290;

pub(super) fn from_version_2(parts: Parts<'_>) {
    parts.state.get_mut("certifier").and_then(certifier);
}

/// A quadratic as today's sums hold one, with the errors of its three coefficients. Each gets room for the next addition.
fn quadratic(constant: f64, slope: &[f64], curvature: f64, errors: [f64; 3]) -> Value {
    let room = rounding(slope.len() as f64 + 10.0);
    json!({
        "terms": 1, "constant": [constant, 0], "curvature": [curvature, 0],
        "slope": Value::from_iter(slope.iter().map(|entry| json!([entry, 0]))),
        "error": errors[0] + room * constant.abs() + UNDERFLOW,
        "slope_error": errors[1] + room * norm(slope) + UNDERFLOW,
        "curvature_error": errors[2] + room * curvature,
    })
}

/// Version 1 kept plain sums alone, and version 2 kept them beside the compensated ones, for C3. One that does not
/// convert is refused as it is read.
pub(super) fn certifier(stored: &mut Value) -> Option<()> {
    let ledger = stored.get("ledger")?.clone();
    let (set, rounds, mean): (AnySet, u64, Vec<f64>) =
        recast(&(&stored["set"], &ledger["rounds"], &ledger["mean"]))?;
    (set.validate().is_ok() && set.dimension() == mean.len()).then_some(())?;
    let (count, spread, diameter) = (rounds as f64, number(&ledger["spread"]), set.diameter());
    // The sum of 1 / t is at most the number of binary digits.
    let precision = rounding(count + (mean.len() as f64 + 10.0) * f64::from(rounds.max(1).ilog2() + 1));
    let excursion = (3.0 * spread.sqrt() + precision * norm(&mean)).min(diameter);
    // `spread + weight |u - centre|^2`.
    let squares = |weight: f64, centre: &[f64], spread: f64, anchor: &[f64]| {
        let (offset, reach) = (difference(anchor, centre), excursion + norm(&difference(anchor, &mean)));
        let slope: Vec<f64> = offset.iter().map(|entry| 2.0 * weight * entry).collect();
        let error = 2.0 * precision * weight * (norm(&mean) + reach);
        let errors = [2.0 * error * reach, error, 2.0 * precision * weight];
        quadratic(spread + weight * dot(&offset, &offset), &slope, 2.0 * weight, errors)
    };
    if stored["sums"].is_null() && rounds > 0 {
        let error = precision * stored["norm_sum"].as_f64()?;
        let errors = [error * (norm(&mean) + 2.0 * excursion), error, 0.0];
        let tangents =
            quadratic(-ledger["alignment"].as_f64()?, &numbers(&ledger["gradient_sum"]), 0.0, errors);
        let ball = set.enclosing_ball();
        let displacement = 1e-9 * diameter + rounding(4.0) * (norm(ball.centre()) + ball.radius());
        stored["sums"] = json!({
            "anchor": mean, "tangents": tangents, "squares": squares(count, &mean, ledger["spread"].as_f64()?, &mean),
            "constraints": [], "totals": [], "displacement": displacement,
        });
        if !stored["constraints"].is_null() {
            constraints(stored, &mean, [count, precision, diameter])?;
        }
    }
    if let Some((first, size)) = recast::<(u64, f64)>(&stored["sums"]["assumed_size"]) {
        let statement = format!(
            "in the first {first} rounds, which were kept as plain sums, no constraint had |value| + diameter x |gradient| above {size}"
        );
        stored["conditions"] = json!([{"statement": statement, "status": "assumed"}]);
    }
    if stored["gradients"].get("bounded").is_some() && stored["sums"].is_object() {
        let plain = &stored["dispersion"];
        let (weight, spread) = (plain["weight"].as_f64()?, plain["spread"].as_f64()?);
        stored["sums"]["surprises"] =
            squares(weight, &numbers(&plain["mean"]), spread, &numbers(&stored["sums"]["anchor"]));
    }
    (stored["rounds"], stored["mean"]) = (json!(rounds), json!(mean));
    Some(())
}

/// Their sizes were not kept. No round's is taken to be over 1,000 times the mean round's, or 1,000 if that is more.
fn constraints(stored: &mut Value, mean: &[f64], [rounds, precision, diameter]: [f64; 3]) -> Option<()> {
    let (plain, totals) =
        (&stored["constraints"]["ledger"], numbers(&stored["constraints"]["violations"]["totals"]));
    let (anchor, offsets, slopes): (Vec<f64>, Vec<f64>, Vec<f64>) =
        recast(&(&plain["anchor"], &plain["offsets"], &plain["slopes"]))?;
    (anchor.len() == mean.len()).then_some(())?;
    let tangents = || offsets.iter().zip(slopes.chunks(mean.len()));
    let largest = tangents().map(|(offset, slope)| offset.abs() + diameter * norm(slope)).fold(0.0, f64::max);
    let size = (1000.0 * (largest / rounds).max(1.0)).ceil();
    let (shift, errors) = (difference(mean, &anchor), [2.0 * precision * rounds * size, 0.0, 0.0]);
    let sums = &mut stored["sums"];
    sums["constraints"] = tangents()
        .map(|(offset, slope)| quadratic(offset + dot(slope, &shift), slope, 0.0, errors))
        .collect();
    sums["totals"] = totals.iter().map(|total| json!({"sum": [total], "reading_error": 0})).collect();
    sums["assumed_size"] = json!([rounds as u64, size]);
    Some(())
}

#[cfg(test)]
mod tests {
    use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
    use regretta::learners::Constrained;

    use super::*;

    /// A stored certifier of some rounds at 0 or 1, with both today's sums and the plain ones.
    fn with_plain_sums(gradients: Gradients, slopes: &[f64], decisions: [f64; 6]) -> Value {
        let mut fresh = Certifier::new(AnySet::parse("box:0:1", 1).unwrap(), 0.0, gradients, 0.05).unwrap();
        if !slopes.is_empty() {
            fresh = fresh.with_constraints(1, ConstraintLaw::Recorded).unwrap();
        }
        for (round, decision) in decisions.into_iter().enumerate() {
            let slope = Vec::from_iter(slopes.get(round).copied());
            fresh
                .record_constrained(&[decision], Constrained::new(&[-1.0], &vec![0.0; slope.len()], &slope))
                .unwrap();
        }
        let (mut stored, mean) = (recast::<Value>(&fresh).unwrap(), fresh.average()[0]);
        let spread = 6.0 * mean * (1.0 - mean);
        stored["ledger"] =
            json!({"rounds": 6, "mean": [mean], "gradient_sum": [-6], "spread": spread, "alignment": 0});
        // Only the first gradient was a surprise.
        stored["dispersion"] = json!({"weight": 1, "mean": [decisions[0]], "spread": 0});
        stored
    }

    #[test]
    fn constraints_that_cancel_bind_nothing_in_a_state_that_goes_on_from_plain_sums() {
        let slopes = [0.1, 0.1, 0.1, -0.1, -0.1, -0.1];
        let mut stored = with_plain_sums(Gradients::Exact, &slopes, [0.0; 6]);
        stored["sums"].take();
        assert!(certifier(&mut stored.clone()).is_none());
        stored["constraints"]["ledger"] =
            json!({"anchor": [0.5], "offsets": [2.8e-17], "slopes": [slopes.iter().sum::<f64>()]});
        certifier(&mut stored).unwrap();
        let mut resumed: Certifier<AnySet> = recast(&stored).unwrap();
        for regret in [6.0, 7.0] {
            let certificate = resumed.certificate();
            assert!(
                resumed.validate().is_ok() && (regret..regret + 1e-11).contains(&certificate.value.unwrap())
            );
            assert!(certificate.assumptions.iter().any(|held| held.statement.contains("the first 6 rounds")));
            resumed.record_constrained(&[0.0], Constrained::new(&[-1.0], &[0.0], &[0.0])).unwrap();
        }
    }

    #[test]
    fn plain_sums_give_the_weighted_squares_of_the_rounds_about_any_anchor() {
        let stored =
            with_plain_sums(Gradients::Bounded { gradient_bound: 1.0 }, &[], [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
        for sums in ["/sums/surprises", "/sums"] {
            let mut converted = stored.clone();
            converted.pointer_mut(sums).unwrap().take();
            certifier(&mut converted).unwrap();
            let at_one = |stored: &Value, key: &str| {
                let (sum, offset) = (&stored["sums"][key], 1.0 - number(&stored["sums"]["anchor"][0]));
                number(&sum["constant"][0])
                    + offset * (number(&sum["slope"][0][0]) + offset * number(&sum["curvature"][0]) / 2.0)
            };
            for key in ["tangents", "squares", "surprises"] {
                assert!((at_one(&converted, key) - at_one(&stored, key)).abs() < 1e-12, "{key}");
            }
        }
    }
}
