//! The steps of OLMAR and PAMR, with the conventions of the package universal-portfolios.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::account::check_relatives;
use super::universe::Universe;
use crate::Error;
use crate::numerics::vector::{add_scaled, dot};

/// A year of trading days. The window's relatives are all kept in the state.
const MAX_WINDOW: usize = 260;
/// universal-portfolios cuts PAMR's step here, which matters only when all assets move alike.
const LONGEST_PAMR_STEP: f64 = 1e5;
/// A forecast stays below this, so that its square is finite.
const LARGEST_FORECAST: f64 = 1e100;

/// The latest relatives, from which a moving average of the prices follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MovingAverage {
    window: usize,
    /// Up to `window` periods, newest first.
    recent: VecDeque<Vec<f64>>,
}

impl MovingAverage {
    pub(super) fn new(window: usize) -> Result<Self, Error> {
        if !(2..=MAX_WINDOW).contains(&window) {
            return Err(Error::invalid(
                "olmar_window",
                format!("must be between 2 and {MAX_WINDOW}, got {window}"),
            ));
        }
        Ok(Self { window, recent: VecDeque::new() })
    }

    pub(super) fn validate(&self, assets: usize) -> Result<(), Error> {
        Self::new(self.window)?;
        self.recent.iter().try_for_each(|relatives| check_relatives(relatives, assets))
    }

    pub(super) fn widen(&mut self, assets: usize) {
        self.recent.iter_mut().for_each(|relatives| relatives.resize(assets, 1.0));
    }

    pub(super) fn record(&mut self, relatives: &[f64]) {
        self.recent.push_front(relatives.to_vec());
        self.recent.truncate(self.window);
    }

    /// The mean price over the last price. Until the window is full, the last price over the first.
    pub(super) fn forecast(&self, asset: usize) -> f64 {
        let relatives = self.recent.iter().map(|relatives| relatives[asset]);
        if self.recent.len() < self.window {
            return relatives.product::<f64>().min(LARGEST_FORECAST);
        }
        let mut price = 1.0;
        let mut total = 1.0;
        for relative in relatives.take(self.window - 1) {
            price /= relative;
            total += price;
        }
        (total / self.window as f64).min(LARGEST_FORECAST)
    }
}

/// Moves the mix until its growth under `relatives`, one for each member, is `goal`, and projects it.
/// `allowed` cuts the step.
fn step_towards(
    universe: &Universe,
    mix: &[f64],
    relatives: &[f64],
    goal: f64,
    allowed: impl Fn(f64) -> f64,
) -> Vec<f64> {
    let mut point = universe.gather(mix);
    let mean = relatives.iter().sum::<f64>() / relatives.len() as f64;
    let direction: Vec<f64> = relatives.iter().map(|relative| relative - mean).collect();
    let step = allowed((goal - dot(&point, relatives)) / dot(&direction, &direction));
    if step.is_finite() {
        add_scaled(&mut point, step, &direction);
    }
    universe.nearest(point)
}

/// The nearest mix that is forecast to grow by at least `epsilon`.
pub(super) fn olmar(universe: &Universe, mix: &[f64], average: &MovingAverage, epsilon: f64) -> Vec<f64> {
    let forecasts: Vec<f64> = universe.members.iter().map(|&asset| average.forecast(asset)).collect();
    step_towards(universe, mix, &forecasts, epsilon, |step| step.max(0.0))
}

/// The nearest mix that would have grown by at most `epsilon` in the last period.
pub(super) fn pamr(universe: &Universe, mix: &[f64], relatives: &[f64], epsilon: f64) -> Vec<f64> {
    step_towards(universe, mix, &universe.gather(relatives), epsilon, |step| {
        step.clamp(-LONGEST_PAMR_STEP, 0.0)
    })
}
