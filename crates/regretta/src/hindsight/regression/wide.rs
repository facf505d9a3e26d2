//! Preconditioned conjugate gradients for wide rows: four numbers a feature, and two passes a step.

use crate::models::{Example, Feature, Objective};
use crate::numerics::Penalty;
use crate::numerics::vector::{add_scaled, dot, norm};

use super::dual::{Line, Tangents};
use super::surrogate::Surrogate;
use super::{Fit, Rows};

/// The entries that all steps together may read, unless that leaves fewer than `LEAST_STEPS`.
const WORK: u64 = 500_000_000;
const LEAST_STEPS: u64 = 20;
const MOST_STEPS: u64 = 5000;
/// With no ridge and no radius the search can only show that the least loss is 0, which it does early or never.
const FREE_STEPS: u64 = 40;
/// It is not on its way to 0 once this many steps in a row have each gained less than this share.
const SLOW_STEPS: u32 = 2;
const SLOW_GAIN: f64 = 0.01;
/// Under a penalty, plain conjugate gradients need about a step for each row, however many columns there are. A
/// diagonal preconditioner spoils that, so it is left out for this few rows.
const FEW_ROWS: u64 = 250;
/// The steps allowed for each of those rows, for rounding and for a loss that is not quadratic.
const STEPS_PER_ROW: u64 = 10;
/// A loss that has fallen to this share of the empty model's is 0 but for rounding.
const EXACT_FIT: f64 = 1e-24;
/// The stand-ins for a loss with kinks. Conjugate gradients make little headway on narrower ones.
const WIDTHS: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) rows: u64,
    entries: u64,
    /// The features, and the intercept after them.
    pub(super) columns: usize,
    /// The sum of the targets' magnitudes.
    targets: f64,
}

impl Size {
    pub(super) fn add(&mut self, row: &[Feature], target: f64) {
        self.rows += 1;
        self.targets += target.abs();
        self.entries += row.len() as u64 + 1;
        self.columns = self.columns.max(row.last().map_or(1, |&(index, _)| index as usize + 2));
    }
}

fn apply(weights: &[f64], row: &[Feature]) -> f64 {
    row.iter().fold(weights[weights.len() - 1], |sum, &(index, value)| sum + weights[index as usize] * value)
}

fn spread(sums: &mut [f64], row: &[Feature], term: impl Fn(f64) -> f64) {
    sums[sums.len() - 1] += term(1.0);
    row.iter().for_each(|&(index, value)| sums[index as usize] += term(value));
}

struct Search<'a, R> {
    surrogate: Surrogate,
    rows: &'a mut R,
    weights: Vec<f64>,
    /// Of the loss alone, as is `value`.
    gradient: Vec<f64>,
    value: f64,
    separated: bool,
    /// Whether there is no ridge and no radius.
    is_free: bool,
}

impl<R: Rows> Search<'_, R> {
    fn evaluate(&mut self) -> Result<(), R::Error> {
        self.gradient.fill(0.0);
        self.value = 0.0;
        self.separated = true;
        self.rows.scan(&mut |Example { features: row, target, weight }| {
            let margin = apply(&self.weights, row);
            let at = self.surrogate.at(margin, target);
            let slope = weight * at.slope;
            self.value += weight * at.value;
            let size =
                || row.iter().map(|&(index, value)| (self.weights[index as usize] * value).abs()).sum();
            self.separated = self.separated && self.surrogate.is_separated(margin, size(), target);
            spread(&mut self.gradient, row, |value| slope * value);
        })
    }

    fn total(&self, ridge: f64) -> f64 {
        self.value + ridge * dot(&self.weights, &self.weights)
    }

    fn descend(&mut self, ridge: f64, diagonal: &[f64], steps: u64) -> Result<(), R::Error> {
        let mut direction = vec![0.0; diagonal.len()];
        let mut earlier = f64::INFINITY;
        let negligible = EXACT_FIT * self.total(ridge);
        let mut slow_steps = 0;
        for _ in 0..steps {
            let slope = |index: usize| self.gradient[index] + 2.0 * ridge * self.weights[index];
            let scaled = |index: usize| slope(index) / (diagonal[index] + 2.0 * ridge).max(1e-200);
            let steepness: f64 = (0..diagonal.len()).map(|index| slope(index) * scaled(index)).sum();
            let before = self.total(ridge);
            // With a ridge, the gradient's length bounds what is left to gain.
            let is_solved = if ridge > 0.0 {
                (0..diagonal.len()).map(|index| slope(index).powi(2)).sum::<f64>() <= 1e-14 * ridge * before
            } else {
                steepness <= 1e-20 * before
            };
            if is_solved
                || steepness <= 1e-26 * before
                || before <= negligible
                || (self.separated && ridge == 0.0)
            {
                break;
            }
            let mut fall = 0.0;
            for (index, entry) in direction.iter_mut().enumerate() {
                *entry = *entry * (steepness / earlier) - scaled(index);
                fall -= *entry * slope(index);
            }
            earlier = steepness;
            let mut bend = 2.0 * ridge * dot(&direction, &direction);
            self.rows.scan(&mut |Example { features: row, target, weight }| {
                let change = apply(&direction, row);
                bend +=
                    weight * self.surrogate.at(apply(&self.weights, row), target).curvature * change * change;
            })?;
            let mut length = (fall / bend.max(1e-200)).clamp(-1e6, 1e6);
            add_scaled(&mut self.weights, length, &direction);
            self.evaluate()?;
            for _ in 0..12 {
                if self.total(ridge) <= before * (1.0 + 1e-13) {
                    break;
                }
                add_scaled(&mut self.weights, -0.75 * length, &direction);
                length /= 4.0;
                earlier = f64::INFINITY;
                self.evaluate()?;
            }
            slow_steps = if self.value > (1.0 - SLOW_GAIN) * before { slow_steps + 1 } else { 0 };
            if self.is_free && slow_steps == SLOW_STEPS {
                break;
            }
        }
        Ok(())
    }

    /// Minimises the stand-in within the ball.
    fn minimise(&mut self, objective: &Objective, size: Size) -> Result<(), R::Error> {
        let penalty = objective.penalty(size.rows);
        let mut diagonal = vec![0.0; size.columns];
        let mut descent_limit = u64::MAX;
        if objective.is_regularised() && size.rows <= FEW_ROWS {
            diagonal.fill(1.0);
            descent_limit = LEAST_STEPS + STEPS_PER_ROW * size.rows;
        } else {
            let curvature = self.surrogate.at(0.0, 0.0).curvature;
            self.rows.scan(&mut |Example { features, weight, .. }| {
                spread(&mut diagonal, features, |value| weight * curvature * value * value);
            })?;
        }
        self.evaluate()?;
        let most_steps = if objective.is_regularised() { MOST_STEPS } else { FREE_STEPS };
        let steps = (WORK / (size.entries + size.columns as u64)).clamp(LEAST_STEPS, most_steps);
        let steps = self.surrogate.width.map_or(steps, |_| steps / WIDTHS as u64);
        let Some(radius) = penalty.radius else {
            return self.descend(penalty.ridge, &diagonal, steps.min(descent_limit));
        };
        // On the ball's edge the loss's gradient is balanced by the ridge, which gives the next ridge to try.
        // A change of ridge below this changes no loss in the ball by more than rounding.
        let negligible = 1e-12 * self.value / (radius * radius);
        let mut earlier = f64::INFINITY;
        for _ in 0..20 {
            let ridge = (norm(&self.gradient) / (2.0 * radius)).max(penalty.ridge);
            if (ridge - earlier).abs() <= negligible {
                break;
            }
            earlier = ridge;
            self.descend(ridge, &diagonal, steps.div_ceil(20).min(descent_limit))?;
        }
        let factor = (radius / norm(&self.weights)).min(1.0);
        self.weights.iter_mut().for_each(|weight| *weight *= factor);
        Ok(())
    }

    fn lower_bound(&mut self, penalty: Penalty) -> Result<f64, R::Error> {
        let mut tangents = Tangents::default();
        self.gradient.fill(0.0);
        self.rows.scan(&mut |example| {
            let line = Line::tangent(self.surrogate, example, apply(&self.weights, example.features));
            let size = example.features.iter().fold(1.0, |size, (_, value)| size + value.abs());
            let pull = tangents.add(self.surrogate.loss, line, size);
            spread(&mut self.gradient, example.features, |value| pull * value);
        })?;
        Ok(tangents.lower_bound(&self.gradient, penalty))
    }
}

/// With no ridge and no radius the lower bound is 0: nothing better can be proved in this memory.
pub(super) fn fit<R: Rows>(objective: &Objective, rows: &mut R, size: Size) -> Result<Fit, R::Error> {
    let exact = Surrogate::exact(objective.loss);
    let penalty = objective.penalty(size.rows);
    let zeros = vec![0.0; size.columns];
    let mut search = Search {
        surrogate: exact,
        rows,
        weights: zeros.clone(),
        gradient: zeros,
        value: 0.0,
        separated: false,
        is_free: !objective.is_regularised(),
    };
    let mut lower = 0.0_f64;
    for surrogate in Surrogate::narrowing(objective.loss, size.targets / size.rows as f64).take(WIDTHS) {
        search.surrogate = surrogate;
        search.minimise(objective, size)?;
        if objective.is_regularised() {
            lower = lower.max(search.lower_bound(penalty)?);
        }
    }
    search.surrogate = exact;
    search.evaluate()?;
    let separable = search.separated && !objective.is_regularised();
    let upper = if separable { 0.0 } else { search.total(penalty.ridge) };
    let Search { mut weights, .. } = search;
    let intercept = weights.pop().unwrap_or(0.0);
    let weights = (0..).zip(weights).filter(|&(_, weight)| weight != 0.0).collect();
    Ok(Fit { intercept, weights, lower: lower.min(upper), upper, separable, unresolved: None })
}
