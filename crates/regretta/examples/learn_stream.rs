//! Learns from a stream, reads the certificate, and solves for the best fixed weights.

use regretta::Error;
use regretta::hindsight::regression;
use regretta::models::{Example, Feature, Loss, Method};
use regretta::tasks::Task;
use regretta::tasks::learn::Predictor;

/// A parcel's weight and distance, and the hours that it took. One in fifty is held up for two days.
fn delivery(number: u32) -> (Vec<Feature>, f64) {
    let kilograms = f64::from(number * 7 % 23);
    let kilometres = f64::from(number * 131 % 401);
    let noise = f64::from(number * 7919 % 101) / 50.0 - 1.0;
    let hold_up = if number.is_multiple_of(50) { 48.0 } else { 0.0 };
    (vec![(0, kilograms), (1, kilometres)], 3.0 + 0.1 * kilograms + 0.02 * kilometres + noise + hold_up)
}

fn main() -> Result<(), Error> {
    let objective = Loss::huber(1.0)?.into();
    let deliveries: Vec<_> = (1..=5000).map(delivery).collect();

    let mut predictor = Predictor::new(objective, Method::Newton)?;
    for (features, hours) in &deliveries {
        let ticket = predictor.decide(features.clone().into())?;
        // `ticket.expectation()` is the prediction. Its target may come any number of rows later.
        predictor.observe(&ticket, hours)?;
    }
    let report = predictor.report();
    println!("mean loss {:.4}; the running mean's {:.4}", report.mean_loss, report.baselines.running_mean);
    let certified = report.certificate.value.unwrap_or(f64::INFINITY);
    println!("the regret against {} is at most {}", report.certificate.comparator, certified.ceil());

    // The certificate took one pass. The best weights take several, so they need the rows again.
    let mut rows: Vec<Example<'_>> = deliveries
        .iter()
        .map(|(features, hours)| Example { features, target: *hours, weight: 1.0 })
        .collect();
    let Ok(best) = regression::fit(&objective, &mut rows);
    let regret = predictor.lifetime().paid() - best.upper;
    println!(
        "best intercept {:.3} and weights {:.3?}; the regret is {regret:.1}",
        best.intercept, best.weights
    );
    assert!(regret <= certified);
    Ok(())
}
