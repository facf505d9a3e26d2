//! The baselines, and the bound of `docs/proofs/baselines.md`.

use rand::Rng;
use regretta::models::{ExponentialWeights, Forecast, Loss, Method, Model};

use super::{LOSSES, Stream, auto, indexed, noisy, serve};
use crate::{assert_near, draw, random};

const ROWS: usize = 400;

/// Many useless columns, and a target that is noise, a random walk, blocks, or noise with wild values.
fn hostile_stream(loss: Loss, seed: u64) -> Stream {
    let mut random = random(seed);
    let unit = if loss == Loss::Squared { 10_f64.powi(random.random_range(-20..20)) } else { 1.0 };
    let block = random.random_range(2..40);
    let mut walk = 0.0;
    let row = |round: usize| {
        walk += random.random_range(-1.0..1.0);
        let margin = match seed % 4 {
            0 => 0.0,
            1 => walk,
            2 => [-6.0, 6.0][round / block % 2],
            _ => 1e4 * f64::from(random.random_bool(0.01)),
        };
        (indexed(&draw(&mut random, 12, 1.0)), unit * noisy(loss, margin, &mut random))
    };
    (0..ROWS).map(row).collect()
}

/// The regret against the better baseline, from the predictions alone.
fn regret(loss: Loss, forecasts: &[Forecast], stream: &Stream, weight: impl Fn(usize) -> f64) -> f64 {
    let mut regrets = [0.0; 2];
    for (round, (forecast, (_, target))) in forecasts.iter().zip(stream).enumerate() {
        for (regret, baseline) in regrets.iter_mut().zip(forecast.baselines()) {
            *regret +=
                weight(round) * (loss.value(forecast.prediction(), *target) - loss.value(baseline, *target));
        }
    }
    regrets[0].max(regrets[1])
}

#[test]
fn the_bound_holds_and_needs_each_of_its_terms() {
    let mut failures = [("mixing", 0), ("gap", 0), ("outliers", 0)];
    for (loss, seed) in LOSSES.into_iter().flat_map(|loss| (0..72).map(move |seed| (loss, seed))) {
        let stream = hostile_stream(loss, seed);
        let delay = [0, 3, 60][seed as usize / 4 % 3];
        let weight =
            |round: usize| if seed / 12 % 2 == 0 { 1.0 } else { [0.01, 1.0, 0.0, 30.0, 2.0][round % 5] };
        let mut model = auto(loss);
        let regret = regret(loss, &serve(&mut model, &stream, delay, weight), &stream, weight);
        let guarantee = model.baseline_guarantee();
        let bound = guarantee.value.unwrap();
        assert!(regret <= bound, "{loss:?} {seed}: {regret} > {bound}");
        for (term, count) in &mut failures {
            *count += u32::from(regret > bound - guarantee.terms[*term]);
        }
    }
    assert!(failures[0].1 > 0 && failures[2].1 > 0, "{failures:?}");
}

#[test]
fn the_bound_holds_when_targets_are_held_back_or_the_first_rows_are_learnt_again() {
    let mut failures = 0;
    for loss in [Loss::Squared, Loss::Poisson, Loss::quantile(0.9).unwrap(), Loss::huber(1.0).unwrap()] {
        for seed in 0..96 {
            let mut stream = hostile_stream(Loss::Poisson, seed % 3 + 4 * seed);
            let (place, size) = ([0, 5, 30, 200][seed as usize % 4], [60.0, 1e3, 1e7][seed as usize / 4 % 3]);
            let length = [1, 2, ROWS / 4][seed as usize / 12 % 3];
            for (round, (_, target)) in stream.iter_mut().enumerate() {
                *target = target.abs() + size * f64::from((place..place + length).contains(&round));
            }
            let mut model = auto(loss);
            let forecasts = serve(&mut model, &stream, [0, 9][seed as usize / 48], |_| 1.0);
            let (regret, guarantee) =
                (regret(loss, &forecasts, &stream, |_| 1.0), model.baseline_guarantee());
            let bound = guarantee.value.unwrap();
            assert!(regret <= bound, "{loss:?} {seed}: {regret} > {bound}");
            failures += u32::from(regret > bound - guarantee.terms["outliers"]);
        }
    }
    assert!(failures > 0);
}

#[test]
fn labels_on_time_cost_a_logarithm_and_an_unmixed_learner_costs_more() {
    let promised = 2.0 * (ROWS as f64 + 1.0).ln() + 2.52;
    let mut unmixed_failures = 0;
    for seed in 0..12 {
        let stream = hostile_stream(Loss::Logistic, seed);
        let mut model = auto(Loss::Logistic);
        assert!(
            regret(Loss::Logistic, &serve(&mut model, &stream, 0, |_| 1.0), &stream, |_| 1.0) <= promised
        );
        assert!(model.baseline_guarantee().value.unwrap() <= promised);
        let mut unmixed = Model::new(Loss::Logistic.into(), Method::Newton).unwrap();
        let forecasts = serve(&mut unmixed, &stream, 0, |_| 1.0);
        unmixed_failures += u32::from(regret(Loss::Logistic, &forecasts, &stream, |_| 1.0) > promised);
        assert_eq!(unmixed.baseline_guarantee().value, None);
    }
    assert!(unmixed_failures >= 6);
}

#[test]
fn a_random_walk_costs_little_more_than_the_previous_target() {
    let mut random = random(5);
    let mut walk = 0.0;
    let row = |_| {
        walk += random.random_range(-1.0..1.0);
        (indexed(&draw(&mut random, 12, 1.0)), walk)
    };
    let stream: Stream = (0..5000).map(row).collect();
    let forecasts = serve(&mut auto(Loss::Squared), &stream, 0, |_| 1.0);
    assert!(regret(Loss::Squared, &forecasts, &stream, |_| 1.0) < 0.01 * 5000.0 / 3.0);
}

#[test]
fn the_baselines_are_the_mean_and_the_previous_target() {
    let mut numbers = auto(Loss::Squared);
    numbers.learn(&[], 1.0).unwrap();
    numbers.learn(&[], 5.0).unwrap();
    assert_eq!(numbers.learn_weighted(&[], 9.0, 2.0).unwrap().baselines(), [3.0, 5.0]);
    assert_eq!(numbers.forecast(&[]).unwrap().baseline_losses(10.0), [16.0, 1.0]);

    let mut labels = auto(Loss::Logistic);
    for label in [1.0, 1.0, 1.0, 0.0, 1.0] {
        labels.learn(&[], label).unwrap();
    }
    assert_eq!(labels.forecast(&[]).unwrap().baseline_expectations(), [5.0 / 7.0, 3.0 / 5.0]);
}

#[test]
fn exponential_weights_keep_their_floor_and_survive_an_impossible_outcome() {
    let mut weights = [0.5, 0.5];
    assert_near(ExponentialWeights::with_floor(0.1).update(&mut weights, &[0.0, 0.8]), 0.4, 1e-15);
    assert_near(weights[0], 0.1, 1e-15);
    assert_near(weights[1], 0.9, 1e-15);
    let before = weights;
    ExponentialWeights::BAYES.update(&mut weights, &[0.0, 0.0]);
    assert_eq!(weights, before);
}
