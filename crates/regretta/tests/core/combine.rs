//! What holds of a combiner on any rows.

use proptest::prelude::*;
use regretta::aggregation::Criterion;
use regretta::tasks::Task;
use regretta::tasks::combine::Combiner;
use serde_json::Value;

use super::seeded;

const CRITERIA: [Criterion; 3] = [Criterion::Squared, Criterion::Absolute, Criterion::Quantile(0.99)];

fn number() -> impl Strategy<Value = f64> {
    let extreme = proptest::sample::select(vec![0.0, 1.0, 5e-324, -1e-170, 1e-30, 1e9, 1e60, -1e60]);
    prop_oneof![-3.0..3.0, extreme]
}

/// Rows of any length up to 5, some of them with no forecast.
fn rounds() -> impl Strategy<Value = Vec<(Vec<Option<f64>>, f64)>> {
    let forecasts = proptest::collection::vec(proptest::option::weighted(0.8, number()), 0..=5);
    proptest::collection::vec((forecasts, number()), 1..40)
}

fn stored(combiner: &Combiner) -> String {
    serde_json::to_string(combiner).unwrap()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_convex_prediction_lies_among_the_forecasts(rounds in rounds(), criterion in 0..3_usize) {
        let mut combiner = Combiner::new(CRITERIA[criterion], false, None).unwrap();
        for (forecasts, target) in rounds.into_iter().filter(|round| round.0.iter().any(Option::is_some)) {
            let combination = combiner.play(forecasts, &target).unwrap().0.combination;
            let present = || combination.forecasts.iter().flatten();
            prop_assert!(present().any(|&forecast| forecast <= combination.prediction));
            prop_assert!(present().any(|&forecast| forecast >= combination.prediction));
            prop_assert!((combination.weights.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            for (forecast, &weight) in combination.forecasts.iter().zip(&combination.weights) {
                prop_assert!(weight == 0.0 || (weight > 0.0 && forecast.is_some()));
            }
        }
    }

    #[test]
    fn a_stored_combiner_goes_on_with_the_same_bits(rounds in rounds(), criterion in 0..3_usize) {
        let mut kept = Combiner::new(CRITERIA[criterion], true, Some(0.8)).unwrap();
        for (forecasts, target) in rounds {
            let mut loaded: Combiner = serde_json::from_str(&stored(&kept)).unwrap();
            prop_assert_eq!(loaded.validate(), Ok(()));
            // A refused round leaves `loaded` as it was.
            prop_assert!(loaded.play(forecasts.clone(), &f64::NAN).is_err());
            if let Ok(ticket) = kept.decide(forecasts.clone()) {
                let ticket = serde_json::from_str(&serde_json::to_string(&ticket).unwrap()).unwrap();
                kept.observe(&ticket, &target).unwrap();
                loaded.play(forecasts, &target).unwrap();
            }
            prop_assert_eq!(stored(&loaded), stored(&kept));
        }
        let report = kept.report();
        prop_assert!(report.best_fixed.weights.iter().all(|weight| (0.0..=1.0).contains(weight)));
        prop_assert!(report.regret.unwrap_or(0.0) <= report.certificate.value.unwrap());
    }
}

/// The JSON pointer of every list within a value.
fn lists(value: &Value, pointer: &str) -> Vec<String> {
    let within = |key: &dyn std::fmt::Display, part| lists(part, &format!("{pointer}/{key}"));
    match value {
        Value::Array(parts) => parts
            .iter()
            .enumerate()
            .flat_map(|(key, part)| within(&key, part))
            .chain([pointer.to_owned()])
            .collect(),
        Value::Object(parts) => parts.iter().flat_map(|(key, part)| within(key, part)).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn a_stored_combiner_with_a_short_list_is_refused_or_works() {
    for criterion in CRITERIA {
        let mut combiner = Combiner::new(criterion, true, Some(0.9)).unwrap();
        for target in [1.0, 4.0, 2.0, 3.0, 5.0] {
            combiner.play(vec![Some(2.0), Some(target + 1.0)], &target).unwrap();
        }
        let whole = serde_json::to_value(&combiner).unwrap();
        let mut refused = 0;
        for pointer in lists(&whole, "") {
            let mut damaged = whole.clone();
            damaged.pointer_mut(&pointer).and_then(Value::as_array_mut).unwrap().pop();
            match serde_json::from_value::<Combiner>(damaged).ok().filter(|loaded| loaded.validate().is_ok())
            {
                Some(mut loaded) => {
                    loaded.play(vec![Some(2.0), Some(3.0), Some(1.0)], &2.0).unwrap();
                    assert!(loaded.report().mean_loss.is_finite(), "{pointer}");
                }
                None => refused += 1,
            }
        }
        assert!(refused > 10);
    }
}
