//! The best fixed linear model.

mod cells;
mod conjugate;
mod frame;
mod newton;
mod summary;

use regretta::models::{Feature, Objective, Slots};
use regretta::numerics::Penalty;

use frame::Frame;
pub use summary::Summary;

/// Rows that can be read again and again.
pub trait Rows {
    /// Why a pass failed.
    type Error;
    /// Passes every row and its target to `visit`, in order.
    fn scan(&mut self, visit: &mut dyn FnMut(&[Feature], f64)) -> Result<(), Self::Error>;
}

/// The best model found, with bounds on the least total loss.
#[derive(Clone, Debug, Default)]
pub struct Fit {
    /// The model's intercept.
    pub intercept: f64,
    /// Its weights, by rising index.
    pub weights: Vec<Feature>,
    /// No model does better.
    pub lower: f64,
    /// The model's own total, or 0 if the rows are separable.
    pub upper: f64,
    /// Whether the model puts every label on its right side, so that scaling it up takes the loss to 0.
    pub separable: bool,
}

/// Newton's method takes this many features at most, and only while a pass stays below `DIRECT_WORK`.
const DIRECT_FEATURES: usize = 1500;
const DIRECT_WORK: f64 = 4e9;

/// Minimises the total of the objective, in memory that does not grow with the rows.
pub fn fit<R: Rows>(objective: &Objective, rows: &mut R) -> Result<Fit, R::Error> {
    let (mut frame, mut dense) = (Frame::new(!objective.is_regularised()), Vec::new());
    let (mut size, mut fits) = (conjugate::Size::default(), true);
    rows.scan(&mut |row, _| {
        fits = fits && frame.admit(row, DIRECT_FEATURES, &mut dense);
        size.add(row);
    })?;
    let columns = frame.columns() as f64;
    if !fits || (frame.columns() > Slots::NARROW + 1 && size.rows as f64 * columns * columns > DIRECT_WORK) {
        return conjugate::fit(objective, rows, size);
    }
    newton::fit(objective.loss, objective.penalty(size.rows), &frame, |visit| {
        rows.scan(&mut |row, target| {
            frame.spread(row, &mut dense);
            visit(&dense, target, 1.0);
        })
    })
}

/// The least of `<slope, u>` plus the penalty, given the slope's length.
fn linear_floor(length: f64, penalty: Penalty) -> f64 {
    if length == 0.0 {
        return 0.0;
    }
    let distance = (length / (2.0 * penalty.ridge)).min(penalty.radius.unwrap_or(f64::INFINITY));
    if distance.is_finite() { distance * (penalty.ridge * distance - length) } else { f64::NEG_INFINITY }
}
