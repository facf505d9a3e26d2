mod baselines;
mod late;
mod seasons;
mod shortcuts;
mod sparse;
mod stored;
mod trees;
mod wild;

use rand::Rng;
use regretta::Learner;
use regretta::learners::{Ogd, Step};
use regretta::models::{Feature, Forecast, Loss, Method, Model, Objective};
use regretta::numerics::vector::dot;
use regretta::sets::Ball;

use crate::{assert_near, draw, random};

fn indexed(values: &[f64]) -> Vec<Feature> {
    (0..).zip(values.iter().copied()).collect()
}

fn auto(loss: Loss) -> Model {
    Model::new(loss.into(), Method::Auto).unwrap()
}

type Stream = Vec<(Vec<Feature>, f64)>;

const LOSSES: [Loss; 2] = [Loss::Squared, Loss::Logistic];

/// A target whose expectation is that of this margin.
fn noisy(loss: Loss, margin: f64, random: &mut impl Rng) -> f64 {
    if loss == Loss::Logistic {
        f64::from(random.random_bool(loss.expectation(margin)))
    } else {
        margin + random.random_range(-0.5..0.5)
    }
}

/// Rows of three columns, of which the first matters most.
fn linear_stream(loss: Loss, rows: usize) -> Stream {
    let mut random = random(20);
    let row = |_| {
        let values = draw(&mut random, 3, 1.0);
        (indexed(&values), noisy(loss, 3.0 * values[0] + values[1] - values[2], &mut random))
    };
    (0..rows).map(row).collect()
}

/// What a model serves if each target is known after `delay` more rows.
fn serve(model: &mut Model, stream: &Stream, delay: usize, weight: impl Fn(usize) -> f64) -> Vec<Forecast> {
    let mut forecasts = Vec::new();
    for round in 0..stream.len() + delay {
        if let Some((row, _)) = stream.get(round) {
            forecasts.push(model.forecast(row).unwrap());
        }
        if let Some(due) = round.checked_sub(delay) {
            model.learn_late(&stream[due].0, stream[due].1, weight(due), &forecasts[due]).unwrap();
        }
    }
    forecasts
}

/// The mean loss of the default model from one row on.
fn loss_from(first: usize, loss: Loss, stream: &Stream) -> f64 {
    let mut model = auto(loss);
    let losses: Vec<f64> =
        stream.iter().map(|(row, target)| loss.value(model.learn(row, *target).unwrap(), *target)).collect();
    losses[first..].iter().sum::<f64>() / (losses.len() - first) as f64
}

#[test]
fn unscaled_features_do_not_diverge() {
    let mut model = auto(Loss::Squared);
    let predictions: Vec<f64> = (0..50).map(|_| model.learn(&[(0, 1e9)], 1.0).unwrap()).collect();
    predictions[1..].iter().for_each(|&prediction| assert_near(prediction, 1.0, 1e-9));
}

#[test]
fn the_units_of_a_column_do_not_matter() {
    for loss in [Loss::Squared, Loss::Logistic] {
        let (mut plain, mut scaled, mut random) = (auto(loss), auto(loss), random(1));
        for _ in 0..500 {
            let row = draw(&mut random, 3, 1.0);
            let target = f64::from(row[0] - row[1] + 0.3 * row[2] > random.random_range(-0.5..0.5));
            let other = [1e12 * row[0], 1e-12 * row[1], 1e6 + row[2]];
            assert_near(
                scaled.learn(&indexed(&other), target).unwrap(),
                plain.learn(&indexed(&row), target).unwrap(),
                1e-6,
            );
        }
    }
}

#[test]
fn learning_returns_the_prediction_made_before_it() {
    for (loss, width) in
        [(Loss::Squared, 4), (Loss::Logistic, 4), (Loss::Squared, 2000), (Loss::Logistic, 2000)]
    {
        let (mut model, mut random) = (auto(loss), random(4));
        for _ in 0..400 {
            let row: Vec<Feature> =
                (0..3).map(|part| (part * width + random.random_range(0..width), random.random())).collect();
            let before = model.predict(&row).unwrap();
            assert_eq!(model.learn(&row, f64::from(row[0].1 > 0.5)).unwrap().to_bits(), before.to_bits());
        }
    }
}

#[test]
fn one_outlier_does_not_silence_a_column() {
    let late_loss = |outlier: f64| {
        let (mut model, mut random) = (auto(Loss::Logistic), random(8));
        let losses = (0..2000).map(|round| {
            let value = if round == 100 { outlier } else { random.random_range(-1.0..1.0) };
            let target = f64::from(value > random.random_range(-0.3..0.3));
            Loss::Logistic.value(model.learn(&[(0, value)], target).unwrap(), target)
        });
        losses.collect::<Vec<_>>()[1000..].iter().sum::<f64>()
    };
    assert!(late_loss(1e6) < 1.2 * late_loss(1.0));
}

#[test]
fn wide_sparse_rows_are_learnt() {
    let (mut model, mut random, mut late_loss) = (auto(Loss::Logistic), random(5), 0.0);
    for round in 0..20_000 {
        let row: Vec<Feature> =
            (0..5).map(|part| (200_000 * part + 997 * random.random_range(0..200), 1.0)).collect();
        let target = f64::from(row.iter().filter(|(index, _)| index % 2 == 0).count() > 2);
        let loss = Loss::Logistic.value(model.learn(&row, target).unwrap(), target);
        late_loss += if round >= 15_000 { loss / 5000.0 } else { 0.0 };
    }
    assert!(late_loss < 0.2, "{late_loss}");
}

#[test]
fn the_default_follows_a_drift_that_newton_lags() {
    let total = |method| {
        let (mut model, mut random) = (Model::new(Loss::Squared.into(), method).unwrap(), random(6));
        let loss = |round: i32| {
            let row = draw(&mut random, 2, 1.0);
            let target = row[0] + 3.0 * (f64::from(round) / 200.0).sin() + 0.1 * row[1];
            Loss::Squared.value(model.learn(&indexed(&row[..1]), target).unwrap(), target)
        };
        (0..3000).map(loss).sum::<f64>()
    };
    assert!(total(Method::Auto) < 0.05 * total(Method::Newton));
}

#[test]
fn sparse_descent_is_projected_gradient_descent() {
    for (ridge, step) in [(0.0, Step::Adaptive), (0.3, Step::Paper { strong_convexity: 0.3 })] {
        let mut sparse =
            Model::new(Objective::new(Loss::Logistic, ridge, Some(0.8)).unwrap(), Method::Ogd).unwrap();
        let (mut dense, mut random) = (Ogd::new(Ball::new(4, 0.8).unwrap(), step).unwrap(), random(7));
        for _ in 0..300 {
            let row = [draw(&mut random, 3, 2.0), vec![1.0]].concat();
            let (target, prediction) = (f64::from(row[0] > 0.3), dot(dense.decide(), &row));
            assert_near(sparse.learn(&indexed(&row[..3]), target).unwrap(), prediction, 1e-9);
            let slope = Loss::Logistic.derivatives(prediction, target).0;
            let gradient: Vec<f64> = row
                .iter()
                .zip(dense.decide())
                .map(|(value, weight)| slope * value + ridge * weight)
                .collect();
            dense.observe(&gradient).unwrap();
        }
    }
}

#[test]
fn rare_events_do_not_pass_for_drift() {
    let total = |method| {
        let (mut model, mut random) = (Model::new(Loss::Squared.into(), method).unwrap(), random(9));
        let loss = |_| {
            let target = f64::from(random.random_bool(0.002));
            Loss::Squared.value(model.learn(&indexed(&draw(&mut random, 2, 1.0)), target).unwrap(), target)
        };
        (0..20_000).map(loss).sum::<f64>()
    };
    assert!(total(Method::Auto) < 1.1 * total(Method::Newton));
}

#[test]
fn a_slight_ridge_or_a_wide_ball_does_little_harm_on_wide_rows() {
    let total = |ridge, radius| {
        let objective = Objective::new(Loss::Squared, ridge, radius).unwrap();
        let (mut model, mut random) = (Model::new(objective, Method::Auto).unwrap(), random(10));
        let loss = |_| {
            let row = draw(&mut random, 301, 1.0);
            let target = row[0] - 2.0 * row[299] + row[300];
            Loss::Squared.value(model.learn(&indexed(&row[..300]), target).unwrap(), target)
        };
        (0..2000).map(loss).sum::<f64>()
    };
    assert!(total(1e-4, None).max(total(0.0, Some(1e3))) < 1.5 * total(0.0, None));
}

#[test]
fn a_row_far_outside_keeps_its_side() {
    let (mut model, mut random) = (auto(Loss::Squared), random(11));
    for _ in 0..500 {
        let row = draw(&mut random, 4, 1.0);
        model.learn(&indexed(&row[..3]), row[0] + row[1] + row[2] + row[3]).unwrap();
    }
    for (column, side) in (0..3).flat_map(|column| [(column, 1.0), (column, -1.0)]) {
        assert!(side * model.predict(&[(column, side * 1e9)]).unwrap() > 3.0);
    }
}

/// The second stream has a difference between two columns that only appears once rows are learnt in batches.
#[test]
fn a_long_stream_of_labels_ends_at_the_true_weights() {
    for first_difference in [0, 40_000] {
        let mut model = Model::new(Loss::Logistic.into(), Method::Newton).unwrap();
        let mut random = random(12);
        for round in 0..70_000 {
            let mut row = draw(&mut random, 2, 1.0);
            if round < first_difference {
                row[1] = row[0];
            }
            model.learn(&indexed(&row), noisy(Loss::Logistic, 2.0 * row[0] - row[1], &mut random)).unwrap();
        }
        let (intercept, weights) = model.weights();
        assert_near(intercept, 0.0, 0.04);
        assert_near(weights[0].1, 2.0, 0.08);
        assert_near(weights[1].1, -1.0, 0.08);
    }
}
