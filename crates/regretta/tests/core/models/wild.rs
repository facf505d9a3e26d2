//! Wild values, and columns and targets that change their scale.

use rand::Rng;
use regretta::models::{Loss, Method, Model};

use super::{LOSSES, Stream, auto, linear_stream, loss_from, noisy, serve};
use crate::random;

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
