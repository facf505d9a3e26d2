//! Trees learn what a line cannot, and cost next to nothing where a line is enough.

use proptest::prelude::*;
use rand::Rng;
use regretta::models::{Loss, Method, Model, Objective};

use super::{Stream, auto, indexed, linear_stream, noisy, serve};
use crate::{draw, random, seeded};

fn trees(loss: Loss) -> Model {
    Model::new(loss.into(), Method::Trees).unwrap()
}

fn all_losses() -> [Loss; 5] {
    [Loss::Squared, Loss::Logistic, Loss::Poisson, Loss::quantile(0.9).unwrap(), Loss::huber(0.3).unwrap()]
}

/// A curve and an interaction, of which no line explains anything.
fn curved(loss: Loss, rows: usize, seed: u64) -> Stream {
    let mut random = random(seed);
    let row = |_| {
        let x = draw(&mut random, 3, 1.0);
        let margin = 6.0 * x[0] * x[0] - 2.0 + 4.0 * x[1] * x[2];
        let target = noisy(loss, margin, &mut random);
        (indexed(&x), if loss == Loss::Poisson { (target / 2.0 + 1.0).exp().floor() } else { target })
    };
    (0..rows).map(row).collect()
}

fn loss_from(first: usize, mut model: Model, stream: &Stream, delay: usize) -> f64 {
    let forecasts = serve(&mut model, stream, delay, |_| 1.0);
    forecasts.iter().zip(stream).skip(first).map(|(forecast, row)| forecast.loss(row.1)).sum()
}

#[test]
fn every_loss_gains_on_a_curved_stream_even_when_targets_are_late() {
    for (loss, delay) in all_losses().into_iter().zip([0, 0, 30, 0, 30]) {
        let stream = curved(loss, 1500, 1);
        let ratio = loss_from(700, trees(loss), &stream, delay) / loss_from(700, auto(loss), &stream, delay);
        assert!(ratio < if loss == Loss::Logistic { 0.75 } else { 0.45 }, "{loss:?}: {ratio}");
    }
}

#[test]
fn a_linear_stream_loses_nothing() {
    for loss in all_losses().into_iter().filter(|&loss| loss != Loss::Poisson) {
        let stream = linear_stream(loss, 3000);
        let ratio = loss_from(0, trees(loss), &stream, 0) / loss_from(0, auto(loss), &stream, 0);
        assert!(ratio < 1.005, "{loss:?}: {ratio}");
    }
}

#[test]
fn the_linear_model_takes_over_when_the_curve_ends() {
    let stream = [curved(Loss::Squared, 600, 2), linear_stream(Loss::Squared, 2000)].concat();
    assert!(
        loss_from(1000, trees(Loss::Squared), &stream, 0)
            < 1.005 * loss_from(1000, auto(Loss::Squared), &stream, 0)
    );
}

#[test]
fn a_quantile_that_the_line_is_slow_to_find_gets_no_trees() {
    let loss = Loss::quantile(0.9).unwrap();
    for seed in 0..60 {
        let mut random = random(seed);
        let row = |_| {
            let x = draw(&mut random, 8, 1.0);
            (indexed(&x), noisy(loss, 30.0 * x[0] + 10.0 * (x[1] - x[2] + x[3]), &mut random))
        };
        let stream: Stream = (0..300).map(row).collect();
        let ratio = loss_from(0, trees(loss), &stream, 0) / loss_from(0, auto(loss), &stream, 0);
        assert!(ratio < 1.001, "{seed}: {ratio}");
    }
}

#[test]
fn a_far_target_leaves_no_trace() {
    for loss in [Loss::Squared, Loss::quantile(0.9).unwrap()] {
        let stream = curved(loss, 500, 3);
        let usual = loss_from(400, trees(loss), &stream, 0);
        for (round, far) in [(0, 1e9), (3, 40.0), (63, -30.0), (300, 1e9), (300, 30.0)] {
            let mut spoilt = stream.clone();
            spoilt.insert(round, (stream[499].0.clone(), far));
            assert_eq!(loss_from(401, trees(loss), &spoilt, 0), usual, "{loss:?}: {far} in round {round}");
        }
    }
}

#[test]
fn categories_interact() {
    let mut random = random(4);
    let row = |_| {
        let [shop, day]: [u32; 2] = [random.random_range(0..20), random.random_range(0..7)];
        let target = noisy(Loss::Squared, 4.0 * f64::from(shop % 3 == 0 && day % 2 == 0), &mut random);
        (vec![(shop, 1.0), (100 + day, 1.0)], target)
    };
    let stream: Stream = (0..1500).map(row).collect();
    // The noise alone costs 1/12 a row, and the best line 0.9 more.
    assert!(loss_from(1000, trees(Loss::Squared), &stream, 0) < 0.15 * 500.0);
}

#[test]
fn the_useful_columns_of_a_wide_row_are_found() {
    let mut random = random(6);
    let row = |_| {
        let mut row = indexed(&draw(&mut random, 50, 1.0));
        row.extend(
            (50..100)
                .filter(|&word| random.random_ratio(if word == 99 { 3 } else { 4 }, 10))
                .map(|word| (word, 1.0)),
        );
        let margin = 9.0 * row[49].1.abs() * f64::from(row.last() == Some(&(99, 1.0)));
        (row, noisy(Loss::Squared, margin, &mut random))
    };
    let stream: Stream = (0..1200).map(row).collect();
    let ratio =
        loss_from(800, trees(Loss::Squared), &stream, 0) / loss_from(800, auto(Loss::Squared), &stream, 0);
    assert!(ratio < 0.4, "{ratio}");
}

#[test]
fn a_stored_model_keeps_its_bits_and_its_size_is_bounded() {
    let stream = curved(Loss::Squared, 11_000, 5);
    let [mut whole, mut split] = [trees(Loss::Squared), trees(Loss::Squared)];
    let mut sizes = Vec::new();
    for part in [&stream[..70], &stream[70..900], &stream[900..9000], &stream[9000..]] {
        let direct: Vec<_> =
            part.iter().map(|(row, y)| whole.learn_weighted(row, *y, 1.0).unwrap()).collect();
        assert_eq!(serve(&mut split, &part.to_vec(), 0, |_| 1.0), direct);
        let stored = serde_json::to_string(&split).unwrap();
        split = serde_json::from_str(&stored).unwrap();
        split.validate().unwrap();
        sizes.push(stored.len() as f64);
    }
    assert!(sizes[3] < 1.02 * sizes[2]);
}

#[test]
fn what_trees_cannot_do_is_refused() {
    assert!(Model::with_classes(3, Method::Trees).is_err());
    assert!(Model::new(Objective::new(Loss::Squared, 0.1, None).unwrap(), Method::Trees).is_err());
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_scale_and_any_weights_give_valid_forecasts(
        loss in 0..5_usize, size in -90..55, column in -90..55, spread in 0..40_i32, seed in 0..1000_u64,
    ) {
        let (loss, mut random) = (all_losses()[loss], random(seed));
        let mut model = trees(loss);
        for (mut row, target) in curved(loss, 260, seed) {
            row[0].1 *= 10_f64.powi(column);
            let target = if loss == Loss::Logistic { target } else { target * 10_f64.powi(size) };
            let weight = 2_f64.powi(random.random_range(-spread..=spread));
            let forecast = model.forecast(&row).unwrap();
            prop_assert!(forecast.loss(target).is_finite());
            model.learn_late(&row, target, weight, &forecast).unwrap();
        }
        model.validate().unwrap();
    }
}
