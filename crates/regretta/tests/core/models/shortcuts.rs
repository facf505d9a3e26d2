//! Batches of rows, resting trackers and whole matrices save time, and must cost next to nothing.

use rand::Rng;
use regretta::models::{Loss, Method, Model};

use super::{LOSSES, Stream, auto, indexed, linear_stream, loss_from, noisy, serve};
use crate::{draw, random};

#[test]
fn a_matrix_is_predicted_with_the_bits_of_its_rows() {
    let losses = [Loss::Squared, Loss::quantile(0.8).unwrap(), Loss::Logistic];
    for (loss, method) in losses.into_iter().flat_map(|loss| [(loss, Method::Auto), (loss, Method::Newton)]) {
        for (width, rows) in [(3, 0), (3, 6000), (15, 50), (21, 1100), (16, 2500), (43, 2500)] {
            let (mut model, mut random) = (Model::new(loss.into(), method).unwrap(), random(3));
            for round in 0..rows {
                let row = draw(&mut random, width, 1.0);
                let margin = row[0] + f64::from(rows < 2000 && round > 700);
                model.learn(&indexed(&row), noisy(loss, margin, &mut random)).unwrap();
            }
            let mut matrix = draw(&mut random, 70 * width, 1.0);
            matrix[40 * width + 1] = 1e9;
            matrix[50 * width + 2] = 7.0;
            let mut found = vec![0.0; 70];
            model.expect_dense(&matrix, width, &mut found).unwrap();
            let single = |row| model.forecast(&indexed(row)).unwrap().expectation();
            assert_eq!(found, matrix.chunks(width).map(single).collect::<Vec<_>>(), "{loss:?} {width}");
            matrix[5] = f64::NAN;
            assert!(model.expect_dense(&matrix, width, &mut found).is_err());
        }
    }
}

#[test]
fn a_model_that_is_stored_within_a_batch_or_a_rest_keeps_its_bits() {
    for loss in LOSSES {
        let stream = linear_stream(loss, 9000);
        let [mut whole, mut split] = [auto(loss), auto(loss)];
        for part in stream.chunks(997) {
            split = serde_json::from_str(&serde_json::to_string(&split).unwrap()).unwrap();
            split.validate().unwrap();
            let part = part.to_vec();
            assert_eq!(serve(&mut split, &part, 0, |_| 1.0), serve(&mut whole, &part, 0, |_| 1.0));
        }
    }
}

#[test]
fn a_new_category_is_learnt_from_its_first_rows_however_late() {
    let mut stream = linear_stream(Loss::Squared, 4000);
    for (row, target) in &mut stream[3986..] {
        row.push((3, 1.0));
        *target += 5.0;
    }
    let forecasts =
        serve(&mut Model::new(Loss::Squared.into(), Method::Newton).unwrap(), &stream, 0, |_| 1.0);
    assert!((forecasts[3992].prediction() - stream[3992].1).abs() < 1.5);
}

#[test]
fn trackers_wake_when_a_long_calm_ends() {
    for (calm, shift, slope) in
        [(20_000, 0.3, 0.0), (20_200, 0.3, 0.0), (20_400, 0.0, 2.0), (20_600, 0.0, 2.0)]
    {
        let mut random = random(8);
        let row = |round| {
            let x = random.random_range(-1.0..1.0);
            let change = if round >= calm { shift + slope * x } else { 0.0 };
            (indexed(&[x]), noisy(Loss::Squared, x + change, &mut random))
        };
        let stream: Stream = (0..calm + 400).map(row).collect();
        // The noise alone costs 1/12, and a model that slept on would pay twice that or more.
        let loss = loss_from(calm + 200, Loss::Squared, &stream);
        assert!(loss < 0.11, "{calm}: {loss}");
    }
}
