//! Categories.

use rand::Rng;
use regretta::models::{Loss, Method, Model};

use super::{LOSSES, Stream, auto, loss_from, noisy, serve};
use crate::random;

#[test]
fn rare_categories_that_mean_nothing_are_shrunk() {
    for loss in LOSSES {
        let mut random = random(1);
        let row = |_| {
            let row = (0..4).map(|column| (2000 * column + random.random_range(0..2000), 1.0)).collect();
            (row, noisy(loss, -1.0, &mut random))
        };
        let stream: Stream = (0..10_000).map(row).collect();
        // This learner has no running mean to fall back on.
        let forecasts = serve(&mut Model::new(loss.into(), Method::Newton).unwrap(), &stream, 0, |_| 1.0);
        let late = || forecasts.iter().zip(&stream).skip(5000);
        let paid: f64 = late().map(|(forecast, (_, target))| forecast.loss(*target)).sum();
        let mean: f64 = late().map(|(forecast, (_, target))| forecast.baseline_losses(*target)[0]).sum();
        assert!(paid < 1.03 * mean, "{loss:?}: {}", paid / mean);
    }
}

#[test]
fn one_column_of_many_categories_leaves_the_block_and_is_still_learnt() {
    let mut random = random(2);
    let row = |_| {
        let category = random.random_range(0..250);
        (vec![(category, 1.0)], noisy(Loss::Squared, f64::from(category % 3), &mut random))
    };
    let stream: Stream = (0..6000).map(row).collect();
    assert!(loss_from(4000, Loss::Squared, &stream) < 1.2 / 12.0);
    let mut model = auto(Loss::Squared);
    serve(&mut model, &stream[..1024].to_vec(), 0, |_| 1.0);
    // The work of a row is in proportion to the covariances held, and 250 columns would have over 30,000.
    assert!(serde_json::to_string(&model).unwrap().matches(',').count() < 2000);
}
