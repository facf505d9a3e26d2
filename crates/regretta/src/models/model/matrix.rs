//! Predictions for all the rows of a matrix.

use super::Model;
use crate::Error;
use crate::linalg::kernels::{LANES, dispatch};
use crate::models::Forecast;
use crate::models::drift::{Drift, Scratch};
use crate::models::engine::Engine;
use crate::models::filter::Filter;
use crate::models::kernels::{Tile, tile};
use crate::models::losses::{Family, Logistic, Squared, TargetKind};
use crate::numerics::Real;

impl Model {
    /// Shows `see` the [`forecast`](Self::forecast) of each row of a matrix, whose `width` columns are the features
    /// from 0 on. Its forecasts are only to be read.
    pub fn forecast_dense(
        &self,
        rows: &[f64],
        width: usize,
        mut see: impl FnMut(&Forecast),
    ) -> Result<(), Error> {
        if width == 0 || !rows.len().is_multiple_of(width) {
            return Err(Error::invalid("a matrix", "must have columns, and whole rows"));
        }
        let (mut scratch, mut features) = (Scratch::default(), Vec::new());
        for row in rows.chunks(width) {
            features.clear();
            features.extend((0..).zip(row.iter().copied()));
            see(&self.forecast_in(&features, &mut scratch)?);
        }
        Ok(())
    }

    /// Fills `expected` with the [expectation](Forecast::expectation) of each of those. For a number or a label it is far
    /// quicker.
    pub fn expect_dense(&self, rows: &[f64], width: usize, expected: &mut [f64]) -> Result<(), Error> {
        if width == 0 || rows.len() != width * expected.len() {
            return Err(Error::invalid("a matrix", "must have columns, and a row for each prediction"));
        }
        match (&self.engine, self.objective.loss.target_kind()) {
            (Engine::Filter(filter, drift), kind @ (TargetKind::Number | TargetKind::Label))
                if filter.slots.is_identity(width)
                    && self.trees.is_none()
                    && self.mixture.is_some() == drift.follows() =>
            {
                match kind {
                    TargetKind::Number => self.expect_tiles(Squared, filter, drift, rows, expected),
                    _ => self.expect_tiles(Logistic, filter, drift, rows, expected),
                }
            }
            _ => expected.fill(f64::NAN),
        }
        let mut first = 0;
        for run in expected.chunk_by_mut(|one, next| one.is_nan() == next.is_nan()) {
            let rows = &rows[first * width..][..run.len() * width];
            first += run.len();
            if run[0].is_nan() {
                let mut places = run.iter_mut();
                self.forecast_dense(rows, width, |forecast| {
                    places.next().into_iter().for_each(|place| *place = forecast.expectation());
                })?;
            }
        }
        Ok(())
    }

    /// The same with one row in each lane. Rows that need more care get NaN. Every loss of a number predicts as the
    /// squared one does.
    fn expect_tiles(
        &self,
        loss: impl Family,
        filter: &Filter,
        drift: &Drift,
        rows: &[f64],
        expected: &mut [f64],
    ) {
        let width = filter.slots.columns() - 1;
        let [mean, previous] =
            self.experts(self.objective.loss, drift, self.baselines.expected(self.objective.loss));
        let (bounds, mut room) = (filter.tame_bounds(), vec![0.0; 2 * LANES * (width + 1) + LANES]);
        // No vector is to lie across two lines of the cache.
        let start = room.as_ptr().align_offset(size_of::<[f64; LANES]>()).min(LANES);
        let columns: &mut [Tile] = room[start..].as_chunks_mut().0;
        let (shift, floor) =
            self.level.as_ref().map_or((0.0, f64::MIN), |level| (level.shift, drift.range.floor()));
        dispatch(
            #[inline(always)]
            || {
                for (rows, served) in rows.chunks(2 * LANES * width).zip(expected.chunks_mut(2 * LANES)) {
                    let predictions = filter.predict_tile(loss, rows, &bounds, columns);
                    let mut own = drift.correct_tile(loss, filter, predictions, columns);
                    if let Some(mixture) = &self.mixture {
                        let mixed = tile(|row| {
                            mixture.mix(loss, [loss.interior(own[row]), mean, previous]).expected + shift
                        });
                        own =
                            tile(|row| f64::select(own[row].is_nan(), f64::NAN, mixed[row].at_least(floor)));
                    }
                    served.copy_from_slice(&own[..served.len()]);
                }
            },
        );
    }
}
