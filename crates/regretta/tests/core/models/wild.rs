//! Wild values, and columns and targets that change their scale.

use rand::Rng;
use regretta::models::{Forecast, Loss, Method, Model};

use super::{LOSSES, Stream, auto, linear_stream, loss_from, noisy, serve};
use crate::{assert_near, random};

/// The stream with its first column changed.
fn changed(stream: &Stream, change: impl Fn(usize, f64) -> f64) -> Stream {
    let mut stream = stream.clone();
    for (round, (row, _)) in stream.iter_mut().enumerate() {
        row[0].1 = change(round, row[0].1);
    }
    stream
}

#[test]
fn a_column_that_is_constant_but_for_rounding_is_as_good_as_a_constant() {
    for loss in LOSSES {
        let mut random = random(1);
        let mut exact = linear_stream(loss, 2000);
        for (row, target) in &mut exact[..500] {
            row[0].1 = 0.0;
            *target = noisy(loss, row[1].1 - row[2].1, &mut random);
        }
        for (level, rounding) in [(0.3, f64::EPSILON), (0.3, f64::from(f32::EPSILON)), (0.0, 1e-17)] {
            let rounded =
                changed(&exact, |round, value| level + value + rounding * (round * round % 3) as f64);
            let ratio = loss_from(0, loss, &rounded) / loss_from(0, loss, &exact);
            assert!(ratio < 1.2, "{loss:?} {rounding}: {ratio}");
        }
    }
}

#[test]
fn a_wild_value_in_any_row_does_not_silence_its_column() {
    for loss in LOSSES {
        let clean = linear_stream(loss, 2000);
        for wild in [1e4, -999_999_999.0, 1e20] {
            for place in [0, 1, 2, 7, 8, 20, 31, 400] {
                let stream = changed(&clean, |round, value| if round == place { wild } else { value });
                let ratio = loss_from(500, loss, &stream) / loss_from(500, loss, &clean);
                assert!(ratio < 1.05, "{loss:?}, {wild} in row {place}: {ratio}");
            }
        }
    }
}

#[test]
fn a_column_that_changes_its_scale_is_learnt_again() {
    for loss in LOSSES {
        let clean = linear_stream(loss, 4000);
        for factor in [1e3, 1e-3] {
            let stream =
                changed(&clean, |round, value| (value + 2.0) * if round < 2000 { 1.0 } else { factor });
            let ratio = loss_from(2300, loss, &stream) / loss_from(2300, loss, &clean);
            assert!(ratio < 1.1, "{loss:?} {factor}: {ratio}");
        }
    }
}

#[test]
fn a_huge_value_that_its_target_bears_out_is_learnt() {
    let mut model = auto(Loss::Squared);
    serve(&mut model, &linear_stream(Loss::Squared, 500), 0, |_| 1.0);
    model.learn(&[(0, 1e4)], 3e4).unwrap();
    assert_eq!(model.outliers(), 0);
    assert!((model.predict(&[(0, 5e3)]).unwrap() / 1.5e4 - 1.0).abs() < 0.01);
}

#[test]
fn a_wild_target_is_counted_and_left_out() {
    let clean = linear_stream(Loss::Squared, 2000);
    for places in [&[5][..], &[900], &[900, 901], &[100, 500, 900]] {
        let mut stream = clean.clone();
        places.iter().for_each(|&place| stream[place].1 = 999_999.0);
        let next = places[places.len() - 1] + 1;
        assert!(loss_from(next, Loss::Squared, &stream) < 1.05 * loss_from(next, Loss::Squared, &clean));
        let mut model = auto(Loss::Squared);
        serve(&mut model, &stream, 0, |_| 1.0);
        assert_eq!(model.outliers(), places.len() as u64);
    }
}

/// A stream for any loss of a number or a count.
fn positive_stream(rows: usize) -> Stream {
    linear_stream(Loss::Squared, rows)
        .into_iter()
        .map(|(row, target)| (row, (target + 6.0).round()))
        .collect()
}

fn expectations(mut model: Model, stream: &Stream, delay: usize) -> Vec<f64> {
    serve(&mut model, stream, delay, |_| 1.0).iter().map(Forecast::expectation).collect()
}

#[test]
fn one_far_target_changes_no_later_prediction() {
    let clean = positive_stream(700);
    for loss in [Loss::Squared, Loss::Poisson, Loss::quantile(0.9).unwrap(), Loss::huber(0.3).unwrap()] {
        for method in [Method::Auto, Method::Newton] {
            let model = Model::new(loss.into(), method).unwrap();
            let usual = expectations(model.clone(), &clean, 0);
            for (place, target) in [0, 1, 3, 12, 31, 32, 60, 400]
                .into_iter()
                .flat_map(|place| [33.0, 90.0, 1e12].map(|target| (place, target)))
            {
                let mut stream = clean.clone();
                stream.insert(place, (clean[600].0.clone(), target));
                let first = place.max(32);
                let found = expectations(model.clone(), &stream, 0);
                assert!(found[first + 1..] == usual[first..], "{loss:?} {method:?}: {target} in row {place}");
            }
        }
    }
}

#[test]
fn a_late_far_target_is_as_good_as_one_that_never_comes() {
    for loss in [Loss::Squared, Loss::quantile(0.9).unwrap()] {
        let mut stream = positive_stream(500);
        stream[200].1 = 50.0;
        let without = serve(&mut auto(loss), &stream, 7, |round| f64::from(round != 200));
        assert!(without.iter().map(Forecast::expectation).eq(expectations(auto(loss), &stream, 7)));
    }
}

#[test]
fn forecasts_that_a_wild_first_target_has_bent_teach_nothing() {
    let clean = linear_stream(Loss::Squared, 1500);
    let mut stream = clean.clone();
    stream[0].1 = 1e9;
    let [usual, found] = [&clean, &stream].map(|stream| {
        let forecasts = serve(&mut auto(Loss::Squared), stream, 24, |_| 1.0);
        forecasts.iter().zip(stream).skip(100).map(|(forecast, row)| forecast.loss(row.1)).sum::<f64>()
    });
    assert!(found < 1.05 * usual, "{found} against {usual}");
}

#[test]
fn a_held_row_gets_its_whole_weight_when_its_like_recurs() {
    let mut model = Model::new(Loss::Squared.into(), Method::Newton).unwrap();
    for round in 0..1000 {
        if round == 700 {
            model = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
            model.validate().unwrap();
            assert_eq!(model.outliers(), 1);
            assert_near(model.predict(&[]).unwrap(), 350.0 / 699.0, 1e-12);
        }
        model
            .learn(
                &[],
                [(100, 9.0), (800, 7.0)]
                    .iter()
                    .find(|far| far.0 == round)
                    .map_or(f64::from(round % 2), |far| far.1),
            )
            .unwrap();
    }
    assert_eq!(model.outliers(), 0);
    assert_near(model.predict(&[]).unwrap(), 0.516, 1e-12);
}

#[test]
fn the_mean_of_a_heavy_tail_lacks_at_most_its_lone_extremes() {
    let mut whole = 0;
    for seed in 0..20 {
        let (mut model, mut random) =
            (Model::new(Loss::Squared.into(), Method::Newton).unwrap(), random(seed));
        // Pareto's law, with no variance.
        let mut targets: Vec<f64> =
            (0..1000).map(|_| (1.0 - random.random::<f64>()).powf(-1.0 / 1.5)).collect();
        for &target in &targets {
            model.learn(&[], target).unwrap();
        }
        targets.sort_by(f64::total_cmp);
        let learnt = &targets[..targets.len() - model.outliers() as usize];
        assert!(model.outliers() <= 3);
        assert_near(model.predict(&[]).unwrap(), learnt.iter().sum::<f64>() / learnt.len() as f64, 1e-9);
        whole += u32::from(model.outliers() == 0);
    }
    assert!(whole >= 10, "{whole}");
}

#[test]
fn the_first_row_of_a_category_may_be_far_but_not_wild() {
    for (usual, target, held) in [(0.0, 40.0, 0), (1.0, 40.0, 0), (0.0, 1e6, 1)] {
        let mut stream = linear_stream(Loss::Squared, 300);
        stream.iter_mut().for_each(|(row, _)| row.push((3, usual)));
        (stream[200].0[3].1, stream[200].1) = (1.0 - usual, target);
        let mut model = auto(Loss::Squared);
        serve(&mut model, &stream, 0, |_| 1.0);
        assert_eq!(model.outliers(), held);
    }
}

#[test]
fn a_wild_prediction_does_not_bear_out_a_wild_target() {
    let mut stream = linear_stream(Loss::Squared, 600);
    (stream[200].1, stream[400].0[0].1) = (1e6, -1e9);
    let mut model = auto(Loss::Squared);
    serve(&mut model, &stream, 0, |_| 1.0);
    assert_eq!(model.outliers(), 1);
}

#[test]
fn a_new_level_is_learnt_from_its_first_row_on() {
    let mut stream = linear_stream(Loss::Squared, 1100);
    stream[1000..].iter_mut().for_each(|(_, target)| *target += 30.0);
    let mut model = auto(Loss::Squared);
    serve(&mut model, &stream[..1002].to_vec(), 0, |_| 1.0);
    assert_eq!(model.outliers(), 0);
    assert!(100.0 * loss_from(1000, Loss::Squared, &stream) < 6.0 * 30.0 * 30.0);
}

#[test]
fn a_change_of_level_is_followed() {
    let mut stream = linear_stream(Loss::Squared, 2000);
    stream[1000..].iter_mut().for_each(|(_, target)| *target += 1e4);
    assert!(loss_from(1020, Loss::Squared, &stream).sqrt() < 0.02 * 1e4);
}

#[test]
fn rare_large_targets_that_a_column_announces_are_learnt() {
    let mut stream = linear_stream(Loss::Squared, 4000);
    for (row, target) in stream.iter_mut().skip(50).step_by(50) {
        row.push((3, 1.0));
        *target += 1000.0;
    }
    let mut model = auto(Loss::Squared);
    serve(&mut model, &stream, 0, |_| 1.0);
    assert!((model.predict(&[(3, 1.0)]).unwrap() - 1000.0).abs() < 50.0);
}

#[test]
fn a_target_that_has_never_been_negative_is_not_predicted_negative() {
    for method in [Method::Auto, Method::Newton] {
        let mut model = Model::new(Loss::Squared.into(), method).unwrap();
        let mut random = random(2);
        for _ in 0..500 {
            let value: f64 = random.random_range(-1.0..1.0);
            assert!(model.learn(&[(0, value)], value.max(0.0)).unwrap() >= 0.0);
        }
        model.learn(&[(0, -1.0)], -0.1).unwrap();
        assert!(model.predict(&[(0, -1.5)]).unwrap() < 0.0);
    }
}

#[test]
fn a_spike_that_recurs_is_not_repeated_on_the_next_row() {
    let mut random = random(31);
    for period in [20, 30, 52] {
        let target = |round| {
            10.0 + random.random_range(-1.0..1.0) + if round % period == period - 1 { 1e3 } else { 0.0 }
        };
        let stream: Stream = (0..600).map(target).map(|target| (Vec::new(), target)).collect();
        let expected = expectations(auto(Loss::Squared), &stream, 0);
        assert!(expected.iter().all(|&expected| expected < 200.0), "{period}");
    }
}

#[test]
fn a_far_jump_of_a_random_walk_is_followed_at_once() {
    let (mut random, mut level) = (random(32), 0.0);
    let step = |round| {
        level += random.random_range(-1.0..1.0) + if round == 300 { 60.0 } else { 0.0 };
        (Vec::new(), level)
    };
    let stream: Stream = (0..302).map(step).collect();
    assert_near(expectations(auto(Loss::Squared), &stream, 0)[301], stream[300].1, 15.0);
}
