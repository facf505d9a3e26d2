use std::convert::Infallible;

use rand::Rng;
use regretta::hindsight::regression::{self, Fit, Rows, Summary};
use regretta::models::{Example, Feature, Loss, Method, Model, Objective};

use super::{assert_only_the_right_one_holds, random};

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
fn fewer_rows_than_columns_are_separated_unless_two_of_them_contradict_each_other() {
    let mut random = random(3);
    let mut row = |index: u32| {
        ((0..120).map(|column| (column, random.random_range(-1.0..1.0))).collect(), f64::from(index % 2))
    };
    let (objective, mut rows) = (Loss::Logistic.into(), Held((0..80).map(&mut row).collect()));
    let Ok(fit) = regression::fit(&objective, &mut rows);
    assert!(fit.separable && rows.total(&objective, &fit) < 80.0 * 0.2, "{fit:?}");

    rows.0[1].0 = rows.0[0].0.clone();
    let Ok(fit) = regression::fit(&objective, &mut rows);
    let least = 2.0 * std::f64::consts::LN_2;
    assert!(!fit.separable && fit.lower <= least && fit.upper - least < 1e-4, "{fit:?}");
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
fn a_stored_summary_with_a_shortened_row_is_refused() {
    let mut summary = Summary::new(Loss::Logistic.into());
    summary.record(Example { features: &[(0, 2.0)], target: 1.0, weight: 1.0 }, 0.0.into(), &mut Vec::new());
    let stored = serde_json::to_string(&summary).unwrap();
    assert!(stored.len() < 500, "{stored}");
    let damaged: Summary =
        serde_json::from_str(&stored.replace("[1.0,1.0,2.0,0.0,", "[1.0,1.0,2.0,")).unwrap();
    assert!(summary.validate().is_ok() && damaged.validate().is_err());
}

fn summary_of(objective: Objective, rows: &[(Vec<Feature>, f64)]) -> Summary {
    let mut summary = Summary::new(objective);
    for (row, target) in rows {
        summary.record(
            Example { features: row, target: *target, weight: 1.0 },
            row[1].1.into(),
            &mut Vec::new(),
        );
    }
    summary
}

#[test]
fn merged_summaries_bound_the_loss_as_one_pass_does() {
    let ridged = Objective::new(Loss::Logistic, 0.1, None).unwrap();
    let objectives =
        [Loss::Squared.into(), Loss::Logistic.into(), Loss::quantile(0.3).unwrap().into(), ridged];
    // With several choices each part meets the features in another order, and with 100 they are too many together.
    for (objective, choices) in
        objectives.into_iter().flat_map(|objective| [1, 3, 100].map(|choices| (objective, choices)))
    {
        let mut rows = Held::drawn(250, choices);
        let whole = summary_of(objective, &rows.0).least_loss();
        let Ok(fit) = regression::fit(&objective, &mut rows);
        for length in [7, 1000, 2000] {
            let mut merged = Summary::new(objective);
            rows.0.chunks(length).for_each(|part| merged.merge(&summary_of(objective, part)));
            merged.validate().unwrap();
            let least = merged.least_loss();
            // Long parts have pooled their rows by rules of their own.
            let range = if merged.is_pooled() && length > 1024 {
                0.97 * whole..=fit.upper
            } else {
                (1.0 - 1e-6) * whole..=(1.0 + 1e-6) * whole
            };
            assert!(least <= fit.upper, "{objective:?}, {choices}, {length}: {least}, {fit:?}");
            assert!(range.contains(&least), "{objective:?}, {choices}, {length}: {least}, {whole}");
        }
    }
}

/// Pairs of equal rows whose targets lie `spread` either side of a plane, so that the least loss is known exactly.
fn paired(
    random: &mut impl Rng,
    spread: f64,
    row: impl Fn(usize, [f64; 3]) -> [f64; 3],
) -> Vec<(Vec<Feature>, f64)> {
    let pair = |index| {
        let values = row(index, [(); 3].map(|()| f64::from(random.random_range(-1 << 30..1 << 30)) / 1024.0));
        [spread, -spread].map(|error| ((0..).zip(values).collect(), values[0] - values[1] + error))
    };
    (0..1500).flat_map(pair).collect()
}

#[test]
fn rounded_blocks_never_lift_the_least_squares_bound_and_keep_it_tight() {
    type Change = fn(usize, [f64; 3]) -> [f64; 3];
    let changes: [Change; 4] = [
        |_, row| row,
        // A fill value, once many blocks have been rounded.
        |index, row| if index == 1000 { [1e40, 1e40, row[2]] } else { row },
        |index, [a, b, c]| if index > 700 { [a + 1e12, b + 1e12, c] } else { [a, b, c] },
        |index, [a, b, c]| [a, b, if index < 700 { a + b } else { c }],
    ];
    for (seed, spread) in (0..20).flat_map(|seed| [1.0, 4096.0, 1048576.0].map(|spread| (seed, spread))) {
        let rows = paired(&mut random(seed), spread, changes[seed as usize % 4]);
        let (least, found) = (3000.0 * spread * spread, summary_of(Loss::Squared.into(), &rows).least_loss());
        assert!(found <= least && found >= (1.0 - 1e-7) * least, "{seed}, {spread}: {found}, {least}");
    }
}

#[test]
fn rows_beyond_the_memory_limit_are_solved_as_closely() {
    // Every row comes 64 times, so the best model is that of one copy.
    struct Repeated(Held);
    impl Rows for Repeated {
        type Error = Infallible;
        fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Infallible> {
            (0..64).try_for_each(|_| self.0.scan(visit))
        }
    }
    for loss in [Loss::Logistic, Loss::quantile(0.3).unwrap()] {
        let Ok(once) = regression::fit(&loss.into(), &mut Held::drawn(200, 1));
        let Ok(fit) = regression::fit(&loss.into(), &mut Repeated(Held::drawn(200, 1)));
        assert!(
            fit.lower <= 64.0 * once.upper && fit.lower >= (1.0 - 1e-5) * 64.0 * once.upper,
            "{fit:?}, {once:?}"
        );
    }
}

#[test]
fn an_interrupted_solve_gives_a_true_bound_and_is_not_remembered() {
    let summary = summary_of(Loss::quantile(0.5).unwrap().into(), &Held::drawn(300, 40).0);
    let hurried = regretta::listening(|| false, || summary.least_loss());
    assert!((0.0..0.9 * summary.least_loss()).contains(&hurried));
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
