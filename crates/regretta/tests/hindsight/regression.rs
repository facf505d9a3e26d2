use std::convert::Infallible;

use rand::Rng;
use regretta::Status;
use regretta::hindsight::regression::{self, Fit, Rows, Summary};
use regretta::models::{Example, Feature, Loss, Method, Model, Objective};

use crate::{assert_only_the_right_one_holds, random};

struct Held(Vec<(Vec<Feature>, f64)>);

impl Rows for Held {
    type Error = Infallible;

    fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Infallible> {
        self.0
            .iter()
            .for_each(|(row, target)| visit(Example { features: row, target: *target, weight: 1.0 }));
        Ok(())
    }
}

impl Held {
    /// Noisy labels on three features of very different sizes, each one of `choices`.
    fn drawn(seed: u64, choices: u32) -> Self {
        let mut random = random(seed);
        let row = |_| {
            let values = [(); 3].map(|()| random.random_range(-1.0..1.0));
            let target = f64::from(values[0] - values[1] > random.random_range(-1.5..1.0));
            let place = |part: u32| {
                (
                    part * choices + random.random_range(0..choices),
                    values[part as usize] * 30.0_f64.powi(part as i32 - 1),
                )
            };
            ((0..3).map(place).collect(), target)
        };
        Self((0..100 + 20 * seed).map(row).collect())
    }

    /// What the fitted model really pays, summed here and not by the solver.
    fn total(&self, objective: &Objective, fit: &Fit) -> f64 {
        let weight = |index| {
            fit.weights
                .binary_search_by_key(&index, |&(index, _)| index)
                .map_or(0.0, |found| fit.weights[found].1)
        };
        let square = fit.weights.iter().fold(fit.intercept.powi(2), |sum, (_, weight)| sum + weight * weight);
        assert!(objective.radius.is_none_or(|radius| square.sqrt() <= radius * (1.0 + 1e-9)));
        let loss = |(row, target): &(Vec<Feature>, f64)| {
            objective.loss.value(
                row.iter().fold(fit.intercept, |sum, &(index, value)| sum + weight(index) * value),
                *target,
            )
        };
        self.0.iter().map(|row| loss(row) + objective.ridge * square / 2.0).sum()
    }

    fn least_loss(&self, summarised: Objective) -> f64 {
        let (mut model, mut summary) =
            (Model::new(summarised, Method::Auto).unwrap(), Summary::new(summarised));
        for (row, target) in &self.0 {
            let assessment = model.learn(row, *target).unwrap().into();
            summary.record(
                Example { features: row, target: *target, weight: 1.0 },
                assessment,
                &mut Vec::new(),
            );
        }
        summary.least_loss()
    }
}

#[test]
fn no_model_pays_less_than_the_summary_says_but_one_of_a_larger_class_does() {
    for loss in [Loss::Squared, Loss::Logistic] {
        for (ridge, radius, choices) in
            [(0.0, None, 1), (0.01, None, 1), (0.0, Some(1.0), 1), (0.5, Some(0.5), 300)]
        {
            let objective = Objective::new(loss, ridge, radius).unwrap();
            let smaller = Objective::new(loss, ridge + 5.0, Some(1e-3)).unwrap();
            let run = |seed| {
                let mut rows = Held::drawn(seed, choices);
                let Ok(fit) = regression::fit(&objective, &mut rows);
                let best = rows.total(&objective, &fit);
                assert!(
                    (fit.upper - best).abs() <= 1e-9 * best && best - fit.lower <= 1e-6 * best,
                    "{objective:?}: {fit:?}"
                );
                [-best, -rows.least_loss(objective), -rows.least_loss(smaller)]
            };
            let runs: Vec<_> = (0..if choices > 1 { 3 } else { 40 }).map(run).collect();
            assert_only_the_right_one_holds(|seed| runs[seed as usize % runs.len()]);
        }
    }
}

#[test]
fn a_fill_value_never_lifts_a_lower_bound_above_a_real_model() {
    for loss in [Loss::Squared, Loss::Logistic] {
        let (objective, clean) = (loss.into(), || Held::drawn(20, 1));
        let Ok(mut ordinary) = regression::fit(&objective, &mut clean());
        ordinary.weights.truncate(2);
        let (first, second) = (ordinary.weights[0].1, ordinary.weights[1].1);
        for (exponent, place) in
            (4..40).step_by(2).flat_map(|exponent| [0, 1, 250, 499].map(|place| (exponent, place)))
        {
            // A huge row that the ordinary model still predicts well.
            let (mut rows, size) = (clean(), 10.0_f64.powi(exponent));
            let unit = f64::from_bits(size.to_bits() >> 52 << 52);
            let huge = if loss == Loss::Squared {
                vec![(0, unit * second), (1, -unit * first)]
            } else {
                vec![(0, size)]
            };
            rows.0[place] = (huge, 1.0);
            let (Ok(fit), paid) = (regression::fit(&objective, &mut rows), rows.total(&objective, &ordinary));
            assert!(
                fit.lower.max(rows.least_loss(objective)) <= paid,
                "{loss:?}, 1e{exponent} in row {place}: {fit:?}, {paid}"
            );
        }
    }
}

#[test]
fn the_pooled_bound_is_tight_on_narrow_rows() {
    let mut rows = Held::drawn(500, 1);
    let Ok(fit) = regression::fit(&Loss::Logistic.into(), &mut rows);
    assert!(rows.least_loss(Loss::Logistic.into()) > 0.99 * fit.upper);
}

#[test]
fn separable_labels_have_a_best_loss_of_zero() {
    let mut rows = Held((0..50).map(|row| (vec![(0, f64::from(row))], f64::from(row > 20))).collect());
    let Ok(fit) = regression::fit(&Loss::Logistic.into(), &mut rows);
    assert_eq!((fit.separable, fit.upper, rows.least_loss(Loss::Logistic.into())), (true, 0.0, 0.0));
}

#[test]
fn wide_rows_are_solved_by_conjugate_gradients() {
    let (objective, mut rows) = (Objective::new(Loss::Logistic, 0.01, None).unwrap(), Held::drawn(300, 1000));
    let Ok(fit) = regression::fit(&objective, &mut rows);
    assert!(fit.weights.len() > 1500 && fit.upper - fit.lower <= 1e-6 * fit.upper);
    assert!((rows.total(&objective, &fit) - fit.upper).abs() <= 1e-9 * fit.upper);
}

#[test]
fn categories_keep_both_bounds_tight_even_when_some_are_seen_once() {
    for singles in [0, 1, 7] {
        let mut random = random(singles.into());
        let row = |round: u32| {
            let (value, common) = (random.random_range(-1.0..1.0), random.random_range(0..30));
            let level =
                if round % 1000 == 999 && round / 1000 < singles { 30 + round / 1000 } else { common };
            let margin = value + f64::from(common % 3) / 2.0;
            (vec![(0, value), (1 + level, 1.0)], f64::from(margin > random.random_range(-2.0..3.0)))
        };
        let (objective, mut rows) = (Loss::Logistic.into(), Held((0..10_000).map(row).collect()));
        let Ok(fit) = regression::fit(&objective, &mut rows);
        let (best, least) = (rows.total(&objective, &fit), rows.least_loss(objective));
        assert!((best - fit.upper).abs() < 1e-9 * best && best - fit.lower < 1e-6 * best, "{fit:?}");
        assert!(0.95 * best < least && least <= best, "{least}, {best}");
    }
}

#[test]
fn a_stored_summary_goes_on_as_if_it_had_never_stopped() {
    for objective in
        [Loss::Squared.into(), Loss::Logistic.into(), Objective::new(Loss::Logistic, 0.1, None).unwrap()]
    {
        let mut rows = Held::drawn(120, 2).0;
        rows[7].0[0].1 = 1e40;
        let mut whole = Summary::new(objective);
        let mut resumed = whole.clone();
        for (round, (row, target)) in rows.iter().enumerate() {
            let example = Example { features: row, target: *target, weight: 1.0 };
            whole.record(example, row[1].1.into(), &mut Vec::new());
            resumed.record(example, row[1].1.into(), &mut Vec::new());
            if round % 700 == 0 {
                resumed = serde_json::from_str(&serde_json::to_string(&resumed).unwrap()).unwrap();
                resumed.validate().unwrap();
                assert!(resumed.least_loss() >= 0.0);
            }
        }
        assert_eq!(serde_json::to_string(&whole).unwrap(), serde_json::to_string(&resumed).unwrap());
        assert_eq!(whole.least_loss(), resumed.least_loss());
    }
}

#[test]
fn a_stored_summary_with_a_shortened_sum_is_refused() {
    let mut summary = Summary::new(Loss::Logistic.into());
    summary.record(Example { features: &[(0, 2.0)], target: 1.0, weight: 1.0 }, 0.0.into(), &mut Vec::new());
    let stored = serde_json::to_string(&summary).unwrap();
    assert!(stored.len() < 500, "{stored}");
    let damaged: Summary =
        serde_json::from_str(&stored.replace(r#""parts":[1.0,2.0,0.0,0.0]"#, r#""parts":[1.0,2.0,0.0]"#))
            .unwrap();
    assert!(damaged.validate().is_err());
}

#[test]
fn rounded_sums_of_the_first_release_are_assumed_exact_or_left_out() {
    // The rows (x, y) = (0, 0), (1, 2), (2, 1), or with a pivot that says that x was taken for a constant.
    let stored = |pivot: f64| {
        let frame = serde_json::json!({
            "slots": {"lookup": [[0, 1]], "blank": [1, 0], "sets_origin": false},
            "origins": [0, 0], "reaches": [1, 2], "latest": [1, 2], "steps": [1, 2], "fine_steps": [0, 0],
        });
        let squares = serde_json::json!({"Squares": {
            "pivots": [3, pivot], "upper": [[1], []], "targets": [1, 0.5], "energies": [3, 5], "residual": 1.5,
        }});
        let objective = Objective::from(Loss::Squared);
        let summary = serde_json::json!({"objective": objective, "rounds": 3, "narrow": [frame, squares]});
        serde_json::from_value::<Summary>(summary).unwrap()
    };
    let trusted = stored(2.0).certificate(5.0, "");
    assert!((trusted.value.unwrap() - 3.5).abs() < 1e-9);
    assert_eq!(trusted.assumptions.last().unwrap().status, Status::Assumed);
    let doubted = stored(0.0);
    assert!(doubted.certificate(5.0, "").capped && doubted.exact_fit().is_none());
}

#[test]
fn wide_rows_with_no_penalty_take_few_passes_and_show_no_empty_figure() {
    struct Counted(Held, usize);
    impl Rows for Counted {
        type Error = Infallible;
        fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Infallible> {
            self.1 += 1;
            self.0.scan(visit)
        }
    }
    let mut rows = Counted(Held::drawn(600, 700), 0);
    let Ok(fit) = regression::fit(&Loss::Logistic.into(), &mut rows);
    assert!(rows.1 < 120, "{}", rows.1);
    assert!(fit.informative(1e4).is_err());
}
