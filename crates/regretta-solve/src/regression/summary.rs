use std::convert::Infallible;

use regretta::models::{Feature, Loss, Objective, Slots, Table};
use regretta::numerics::LeastSquares;
use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::{Fit, Frame, linear_floor, newton};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Narrow {
    Squares(LeastSquares),
    Cells(Cells),
}

/// The sum of the losses' tangents at the predictions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tangents {
    constant: f64,
    intercept: f64,
    slopes: Table<f64>,
}

/// What one pass keeps in order to bound the best fixed model's loss from below.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    objective: Objective,
    rounds: u64,
    /// Gone once the rows have more features than second-order methods take.
    narrow: Option<(Frame, Narrow)>,
    /// Kept under a ridge or a radius; without either, tangents bound nothing.
    tangents: Option<Tangents>,
}

impl Summary {
    /// An empty summary.
    pub fn new(objective: Objective) -> Self {
        let narrow = match objective.loss {
            Loss::Squared => Narrow::Squares(LeastSquares::new(1)),
            _ => Narrow::Cells(Cells::new()),
        };
        let regularised = objective.is_regularised();
        Self {
            objective,
            rounds: 0,
            narrow: Some((Frame::new(!regularised), narrow)),
            tangents: regularised.then(Tangents::default),
        }
    }

    /// Adds a row, whatever made its prediction. `dense` is scratch space.
    #[inline]
    pub fn record(&mut self, row: &[Feature], target: f64, prediction: f64, dense: &mut Vec<f64>) {
        self.rounds += 1;
        self.narrow.take_if(|(frame, _)| !frame.admit(row, Slots::NARROW, dense));
        match &mut self.narrow {
            Some((_, Narrow::Squares(squares))) => {
                squares.grow(dense.len());
                squares.include(1.0, dense, target);
            }
            Some((frame, Narrow::Cells(cells))) => cells.record(dense, &frame.steps, target, prediction),
            None => {}
        }
        if let Some(tangents) = &mut self.tangents {
            let slope = self.objective.loss.derivatives(prediction, target).0;
            tangents.constant += self.objective.loss.value(prediction, target) - slope * prediction;
            tangents.intercept += slope;
            row.iter().for_each(|&(index, value)| *tangents.slopes.entry(index) += slope * value);
        }
    }

    /// The best model itself, where the summary holds all that matters: squared loss on narrow rows.
    pub fn exact_fit(&self) -> Option<Fit> {
        let Some((frame, Narrow::Squares(squares))) = &self.narrow else { return None };
        Some(frame.fit(&squares.solve(self.objective.penalty(self.rounds))))
    }

    /// A feature with values so far apart in size that nothing is proved from the narrow rows.
    pub fn unresolved(&self) -> Option<u32> {
        self.narrow.as_ref().and_then(|(frame, _)| frame.unresolved())
    }

    /// Whether the bound comes from pooled rows (certificate C5).
    pub fn is_pooled(&self) -> bool {
        matches!(self.narrow, Some((_, Narrow::Cells(_))))
    }

    /// A lower bound on the total of the objective for every fixed model.
    pub fn least_loss(&self) -> f64 {
        let penalty = self.objective.penalty(self.rounds);
        let narrow = match &self.narrow {
            Some((frame, Narrow::Cells(cells))) => {
                let Ok(fit) = newton::fit::<Infallible>(Loss::Logistic, penalty, frame, |visit| {
                    cells.scan(visit);
                    Ok(())
                });
                fit.lower
            }
            _ => self.exact_fit().map_or(0.0, |fit| fit.lower),
        };
        let tangent = self.tangents.as_ref().map_or(0.0, |Tangents { constant, intercept, slopes }| {
            let square = slopes.iter().fold(intercept * intercept, |sum, (_, slope)| sum + slope * slope);
            constant + linear_floor(square.sqrt(), penalty)
        });
        narrow.max(tangent).max(0.0)
    }
}
