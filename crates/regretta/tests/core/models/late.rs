//! Late targets and weighted rows.

use rand::Rng;
use rand::seq::SliceRandom;
use regretta::models::{Forecast, Loss, Method, Model, Objective};

use super::{LOSSES, Stream, auto, indexed, linear_stream, noisy, serve};
use crate::{assert_near, draw, random};

fn every_learner(loss: Loss) -> [Model; 4] {
    [(0.0, Method::Auto), (0.0, Method::Newton), (0.1, Method::Auto), (0.1, Method::Ogd)]
        .map(|(ridge, method)| Model::new(Objective::new(loss, ridge, None).unwrap(), method).unwrap())
}

fn total_loss(forecasts: &[Forecast], stream: &Stream) -> f64 {
    forecasts.iter().zip(stream).map(|(forecast, (_, target))| forecast.loss(*target)).sum()
}

#[test]
fn two_calls_give_the_bits_of_one() {
    for loss in LOSSES {
        let stream = linear_stream(loss, 300);
        let weight = |round: usize| [1.0, 0.3, 0.0, 7.0][round % 4];
        for mut at_once in every_learner(loss) {
            let mut apart = at_once.clone();
            for (round, forecast) in serve(&mut apart, &stream, 0, weight).into_iter().enumerate() {
                let (row, target) = &stream[round];
                assert_eq!(at_once.learn_weighted(row, *target, weight(round)).unwrap(), forecast);
                assert_near(forecast.loss(*target), loss.value(forecast.prediction(), *target), 1e-12);
                assert_near(forecast.expectation(), loss.expectation(forecast.prediction()), 1e-12);
            }
            assert_eq!(at_once, apart);
        }
    }
}

#[test]
fn a_weight_of_zero_and_a_refusal_change_nothing() {
    let foreign = auto(Loss::Squared).forecast(&[]).unwrap();
    for mut model in every_learner(Loss::Logistic) {
        serve(&mut model, &linear_stream(Loss::Logistic, 20), 0, |_| 1.0);
        let before = model.clone();
        model.learn_weighted(&[(9, 1.0)], 1.0, 0.0).unwrap();
        for weight in [-1.0, f64::NAN, f64::INFINITY] {
            assert!(model.learn_weighted(&[], 1.0, weight).is_err());
        }
        assert!(model.learn_late(&[], 1.0, 1.0, &foreign).is_err());
        assert_eq!(model, before);
    }
}

#[test]
fn a_weight_counts_as_that_many_rows() {
    for loss in LOSSES {
        let stream: Stream = (0..4000).map(|round| (Vec::new(), f64::from(round % 2))).collect();
        for (ridge, method) in [(0.0, Method::Newton), (1e-3, Method::Newton), (0.02, Method::Ogd)] {
            let mut model = Model::new(Objective::new(loss, ridge, None).unwrap(), method).unwrap();
            serve(&mut model, &stream, 0, |round| [0.5, 1.5][round % 2]);
            let expected = model.forecast(&[]).unwrap().expectation();
            assert!((expected - 0.75).abs() < 0.03, "{loss:?} {method:?} {expected}");
        }
    }
}

#[test]
fn targets_may_come_out_of_order_or_never() {
    for loss in LOSSES {
        let mut model = auto(loss);
        let mut random = random(1);
        for batch in linear_stream(loss, 4000).chunks(100) {
            let mut pending: Vec<_> =
                batch.iter().map(|(row, target)| (row, *target, model.forecast(row).unwrap())).collect();
            pending.shuffle(&mut random);
            for (row, target, forecast) in &pending[..70] {
                let stored: Forecast =
                    serde_json::from_str(&serde_json::to_string(forecast).unwrap()).unwrap();
                assert_eq!(&stored, forecast);
                model.learn_late(row, *target, 1.0, &stored).unwrap();
            }
        }
        assert!((model.weights().1[0].1 - 3.0).abs() < 0.3);
    }
}

/// The errors last for about ten rows, so a fast correction is very good on time and harmful 40 rows late.
#[test]
fn corrections_are_judged_by_what_they_would_have_served() {
    for loss in LOSSES {
        let mut random = random(2);
        let mut error = 0.0;
        let row = |_| {
            error = 0.9 * error + random.random_range(-1.0..1.0);
            let values = draw(&mut random, 2, 1.0);
            (indexed(&values), noisy(loss, 3.0 * values[0] + 2.0 * error, &mut random))
        };
        let stream: Stream = (0..6000).map(row).collect();
        let total = |method, delay| {
            let mut model = Model::new(loss.into(), method).unwrap();
            total_loss(&serve(&mut model, &stream, delay, |_| 1.0), &stream)
        };
        assert!(total(Method::Auto, 0) < 0.98 * total(Method::Newton, 0));
        assert!(total(Method::Auto, 40) < 1.03 * total(Method::Newton, 40));
    }
}

#[test]
fn a_slow_drift_is_followed_under_delay() {
    for loss in LOSSES {
        let mut random = random(3);
        let row = |round: i32| {
            let values = draw(&mut random, 2, 1.0);
            (indexed(&values), noisy(loss, 4.0 * (f64::from(round) / 700.0).sin() * values[0], &mut random))
        };
        let stream: Stream = (0..8000).map(row).collect();
        let total = |method| {
            let mut model = Model::new(loss.into(), method).unwrap();
            total_loss(&serve(&mut model, &stream, 40, |_| 1.0), &stream)
        };
        assert!(total(Method::Auto) < 0.85 * total(Method::Newton));
    }
}
