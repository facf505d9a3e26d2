//! Newton's method for a loss of one prediction, and the bounds that follow from where it ends.

use std::array::from_fn;
use std::iter::zip;

use crate::linalg::kernels::{add_scaled, dispatch};
use crate::linalg::{Cholesky, Newton, Triangle, Work, minimise};
use crate::models::Family;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::{difference, dot};
use crate::numerics::{LeastSquares, Penalty, Real};

use super::balance::{Balance, Shares};
use super::block::{Batch, Block, ROWS, sum};
use super::design::{Design, LEAST_PIVOT};
use super::dual::{Line, Tangents};
use super::surrogate::{Surrogate, Terms};
use super::{Solution, Source};

/// A row that can be separated gains 1 in log-odds a step, and a fill value of 1e60 needs 280 before it lets go.
pub(super) const MOST_STEPS: usize = 320;
/// The roundings allowed for in an entry or an offset, which need half as many.
const ENTRY_ROUNDINGS: f64 = 16.0;
/// Under a ridge, a pivot below this share of its diagonal calls for rotations, which do not square the condition.
const LEAST_RIDGE_PIVOT: f64 = 1e-10;
/// The rotations of a row take as long as this many rows of a Gram matrix.
const ROTATION_COST: f64 = 20.0;
/// Slopes that are linearised along a move this long stay well inside their domain.
const LONGEST_LAST_MOVE: f64 = 0.5;

/// The most blocks whose [`Duals`] are kept. With more rows a stand-in is nearly quadratic anyway.
const MOST_DUAL_BLOCKS: usize = 2048;

/// When a descent ends.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// At a step that moves no prediction by more than `last_move`, or whose gain is below `stalled_gain` and falls
    /// slowly, as it does while rows are being separated. A longer step ends it too if it is likely to leave less
    /// than the share `gap` of the loss open.
    Minimum { last_move: f64, stalled_gain: f64, gap: f64 },
    /// For a stand-in: near its minimum, and very near if that leaves no more than this share of the loss open.
    Path { gap: f64 },
}

/// A block's slopes as linear functions of its margins, as the last step took them to be.
///
/// Near a kink a stand-in's own curvature misleads Newton's method. Taking the slopes as variables of their own, as
/// primal-dual methods do, saves most of its steps.
#[derive(Clone)]
struct Duals {
    margin: Batch,
    slope: Batch,
    curvature: Batch,
}

impl Duals {
    /// Corrects the curvatures for the difference between these slopes and the stand-in's own.
    fn correct(&self, surrogate: Surrogate, margins: &Batch, terms: &mut Terms) {
        let (width, (least, greatest)) = (surrogate.width.unwrap_or(0.0), surrogate.loss.slopes(0.0));
        dispatch(
            #[inline(always)]
            || {
                for (row, &margin) in margins.iter().enumerate() {
                    let own = terms.curvature[row];
                    let dual = self.slope[row] + self.curvature[row] * (margin - self.margin[row]);
                    let excess = terms.slope[row] - dual.at_least(least).at_most(greatest);
                    terms.curvature[row] =
                        (own + excess * margin / (margin * margin + width * width)).at_least(own);
                }
            },
        );
    }
}

/// The loss and its derivatives at a point.
struct Pass {
    value: f64,
    /// What the tangents of a stand-in leave open of the loss itself.
    gap: f64,
    separated: bool,
    gradient: Vec<f64>,
    hessian: Option<Triangle>,
    /// Each position's largest magnitude among the rows that count.
    largest: Vec<f64>,
    duals: Vec<Duals>,
}

pub(super) struct Search<'a> {
    pub(super) design: Design<'a>,
    pub(super) surrogate: Surrogate,
    penalty: Option<Penalty>,
    pub(super) weights: Vec<f64>,
    /// The step from `weights` that ended the descent, if it is small. The slopes are linearised along it, which makes
    /// them cancel.
    last_step: Option<Vec<f64>>,
    /// The share of the loss that the last stand-in's tangents leave open.
    pub(super) gap: f64,
    pub(super) separated: bool,
    goal: Goal,
    last_gain: f64,
    /// That of the point last valued, until a step is taken from it.
    pass: Option<Pass>,
    /// For each block, if there is a stand-in and they are few enough. They are those of the sample or of all rows.
    duals: Vec<Duals>,
}

fn weighted(block: &Block, terms: &Batch) -> Batch {
    from_fn(|row| block.weight[row] * terms[row])
}

fn total(block: &Block, terms: &Batch) -> f64 {
    sum(&weighted(block, terms))
}

fn margins(block: &Block, weights: &[f64]) -> Batch {
    let predictions = block.predict(weights);
    from_fn(|row| predictions[row] + block.offset[row])
}

impl<'a> Search<'a> {
    /// A penalty needs a design in the raw columns.
    pub(super) fn new(design: Design<'a>, surrogate: Surrogate, penalty: Option<Penalty>) -> Self {
        Self {
            weights: design.start.clone(),
            design,
            surrogate,
            penalty,
            last_step: None,
            gap: f64::INFINITY,
            separated: false,
            goal: Goal::Path { gap: 0.0 },
            last_gain: f64::INFINITY,
            pass: None,
            duals: Vec::new(),
        }
    }

    fn ridge(&self) -> f64 {
        self.penalty.map_or(0.0, |penalty| penalty.ridge)
    }

    /// The mean magnitude of the rows' predictions with their offsets.
    pub(super) fn error_size(&self, work: &mut Work) -> f64 {
        let (mut errors, mut weight) = (0.0, 0.0);
        self.design.pass(0.2, work, &mut |block| {
            errors += total(block, &margins(block, &self.weights).map(f64::abs));
            weight += total(block, &[1.0; ROWS]);
        });
        errors / weight
    }

    fn duals(&self) -> &[Duals] {
        if self.surrogate.width.is_some() && self.duals.len() == self.design.blocks() {
            &self.duals
        } else {
            &[]
        }
    }

    fn terms(&self, block: &Block, margins: &Batch, duals: Option<&Duals>) -> Terms {
        let mut terms = self.surrogate.terms(margins, &block.target);
        duals.into_iter().for_each(|duals| duals.correct(self.surrogate, margins, &mut terms));
        terms
    }

    fn pass(&self, point: &[f64], has_derivatives: bool, work: &mut Work) -> Option<Pass> {
        let size = self.design.coordinates.len();
        let mut pass = Pass {
            value: self.ridge() * dot(point, point),
            gap: 0.0,
            separated: self.penalty.is_none(),
            gradient: point.iter().map(|weight| 2.0 * self.ridge() * weight).collect(),
            hessian: has_derivatives.then(|| Triangle::zeros(size)),
            largest: vec![0.0; point.len()],
            duals: Vec::new(),
        };
        let keeps_duals = self.surrogate.width.is_some() && self.design.blocks() <= MOST_DUAL_BLOCKS;
        let mut duals = self.duals().iter();
        let is_whole = self.design.pass(if has_derivatives { 1.0 } else { 0.2 }, work, &mut |block| {
            let margins = margins(block, point);
            let Terms { value, slope, curvature, gap } = &self.terms(block, &margins, duals.next());
            pass.value += total(block, value);
            pass.gap += total(block, gap);
            pass.separated = pass.separated && {
                let sizes = block.sizes(point);
                let is_separated = |row: usize| {
                    self.surrogate.is_separated(
                        margins[row] - block.offset[row],
                        sizes[row],
                        block.target[row],
                    )
                };
                (0..block.len()).all(is_separated)
            };
            if let Some(hessian) = &mut pass.hessian {
                let curvatures = weighted(block, curvature);
                if keeps_duals {
                    pass.duals.push(Duals { margin: margins, slope: *slope, curvature: *curvature });
                }
                block.add_products(&curvatures, hessian);
                block.add_rows(&weighted(block, slope), &mut pass.gradient);
                if matches!(self.goal, Goal::Minimum { .. }) {
                    block.widen(&curvatures, &mut pass.largest);
                }
            }
        });
        is_whole.then_some(pass)
    }

    /// The slopes and the curvatures of the last step, if it was taken from these margins.
    fn linearised(&self, block: &Block, margins: &Batch, duals: Option<&Duals>) -> (Batch, Batch) {
        let Terms { slope, curvature, .. } = self.surrogate.terms(margins, &block.target);
        (slope, duals.map_or(curvature, |duals| duals.curvature))
    }

    /// The step to the minimum of the quadratic model within the ball, by Givens rotations.
    fn rotated_step(&self, point: &[f64], penalty: Penalty, work: &mut Work) -> Option<Vec<f64>> {
        let mut dense = vec![0.0; self.design.coordinates.len()];
        let (mut model, mut duals) = (LeastSquares::new(dense.len()), self.duals().iter());
        let is_whole = self.design.pass(ROTATION_COST, work, &mut |block| {
            let predictions = block.predict(point);
            let (slope, curvature) = self.linearised(block, &margins(block, point), duals.next());
            for row in (0..block.len()).filter(|&row| curvature[row] > 0.0) {
                dense.fill(0.0);
                block.copy_row(row, &mut dense);
                let aim = predictions[row] - slope[row] / curvature[row];
                model.include(block.weight[row] * curvature[row] / 2.0, &mut dense, aim);
            }
        });
        work.spend(ROTATION_COST * Cholesky::cost(dense.len()));
        is_whole.then(|| difference(&model.solve(penalty).weights, point))
    }

    fn newton_step(&self, point: &[f64], pass: &mut Pass, work: &mut Work) -> Option<Vec<f64>> {
        let mut hessian = pass.hessian.take()?;
        let size = hessian.size();
        work.spend(Cholesky::cost(size));
        (0..size).for_each(|index| hessian[(index, index)] += 2.0 * self.ridge());
        let factor = Cholesky::of(&hessian, self.penalty.map_or(LEAST_PIVOT, |_| LEAST_RIDGE_PIVOT));
        let mut step = match self.penalty {
            Some(penalty) if penalty.radius.is_some() || !factor.is_whole() => {
                self.rotated_step(point, penalty, work)?
            }
            _ => factor.solve(&pass.gradient[..size]).into_iter().map(|entry| -entry).collect(),
        };
        step.resize(point.len(), 0.0);
        Some(step)
    }

    pub(super) fn descend(&mut self, goal: Goal, most_steps: usize, work: &mut Work) {
        (self.goal, self.last_gain, self.last_step, self.pass) = (goal, f64::INFINITY, None, None);
        self.separated = false;
        let mut weights = std::mem::take(&mut self.weights);
        minimise(self, &mut weights, most_steps, work);
        self.weights = weights;
    }

    /// The weights after the last step.
    pub(super) fn model(&self) -> Vec<f64> {
        let mut weights = self.weights.clone();
        self.last_step.iter().for_each(|step| add_scaled(&mut weights, 1.0, step));
        weights
    }

    pub(super) fn accept_step(&mut self) {
        self.weights = self.model();
        self.last_step = None;
    }

    /// Offers the model with its loss on other rows than those that it was fitted to.
    pub(super) fn offer_on(&self, source: Source<'_>, best: &mut Solution) {
        let (coordinates, model, mut value) = (&self.design.coordinates, self.model(), 0.0);
        let is_read = source.scan(&mut |row| {
            value += row.weight
                * self.surrogate.loss.value(coordinates.predict(row, &model) + row.offset, row.target);
        });
        if is_read {
            best.offer(coordinates.column_weights(&model), value);
        }
    }

    /// Offers the model with its loss, and the lower bound from its slopes. It takes one pass, even if the work is spent.
    pub(super) fn report(&self, best: &mut Solution, work: &mut Work) {
        let (Design { coordinates, .. }, loss) = (&self.design, self.surrogate.loss);
        let model = self.model();
        if self.separated {
            best.separable = true;
            return best.offer(coordinates.column_weights(&model), 0.0);
        }
        let mut value = self.ridge() * dot(&model, &model);
        let (mut balance, mut room) =
            (Balance::new(coordinates.len(), 1), Triangle::zeros(coordinates.len()));
        let (mut tangents, mut slopes, ones) =
            (Tangents::default(), vec![0.0; model.len()], vec![1.0; model.len()]);
        let mut duals = self.duals().iter();
        let is_whole = self.design.pass(3.0, work, &mut |block| {
            let margins = margins(block, &self.weights);
            let moves = self.last_step.as_ref().map_or([0.0; ROWS], |step| block.predict(step));
            let moved = from_fn(|row| margins[row] + moves[row]);
            value += total(block, &Surrogate::exact(loss).terms(&moved, &block.target).value);
            let (slope, curvature) = self.linearised(block, &margins, duals.next());
            let mut pulls = from_fn(|row| slope[row] + curvature[row] * moves[row]);
            if self.penalty.is_some() {
                let (sizes, Block { target, weight, offset, offset_error, .. }) = (block.sizes(&ones), block);
                for (row, pull) in pulls.iter_mut().enumerate() {
                    let (target, weight, offset, offset_error) =
                        (target[row], weight[row], offset[row], offset_error[row]);
                    *pull = tangents.add(
                        loss,
                        Line { target, weight, offset, offset_error, slope: *pull },
                        sizes[row],
                    );
                }
                return block.add_rows(&pulls, &mut slopes);
            }
            // Models are measured from this one, so that large targets cost the bound no precision.
            let (sizes, share) = (block.sizes(&self.weights), rounding(model.len() as f64 + ENTRY_ROUNDINGS));
            // An entry that underflowed is off by far less than the last term, even times its weight.
            let errors = from_fn(|row| {
                block.offset_error[row] + share * (block.offset[row].abs() + sizes[row]) + 1e-200
            });
            let (shares, pulls) = Shares::of_lines(loss, block, [&pulls, &margins, &errors]);
            balance.add(block, &shares, &[pulls]);
            block.add_products(&shares.room, &mut room);
        });
        if is_whole {
            best.offer(coordinates.column_weights(&model), value);
            best.raise(match (self.penalty, coordinates.unresolved) {
                (Some(penalty), _) => Ok(tangents.lower_bound(&slopes, penalty)),
                (None, Some(column)) => Err(column),
                (None, None) => balance.lower_bound(&room).map_err(|position| coordinates.columns[position]),
            });
        }
    }
}

impl Newton for Search<'_> {
    // The dual point still needs the last gains.
    const TOLERATED_RISE: f64 = 1e-11;

    fn value(&mut self, point: &[f64], work: &mut Work) -> Option<f64> {
        // After one step has failed, the next may well fail too.
        self.pass = Some(self.pass(point, self.pass.is_none(), work).filter(|_| !work.is_spent())?);
        self.pass.as_ref().map(|pass| pass.value)
    }

    fn step(&mut self, point: &[f64], value: f64, work: &mut Work) -> Option<Vec<f64>> {
        let known = self.pass.take().filter(|pass| pass.hessian.is_some());
        let mut pass = known.or_else(|| self.pass(point, true, work))?;
        self.separated = pass.separated && !self.design.is_sampling;
        if pass.separated {
            return None;
        }
        self.duals = std::mem::take(&mut pass.duals);
        let step = self.newton_step(point, &mut pass, work)?;
        let gain = -dot(&pass.gradient, &step);
        let is_slow = gain > std::mem::replace(&mut self.last_gain, gain) / 20.0;
        let (is_last, is_stalled) = match self.goal {
            Goal::Minimum { last_move, stalled_gain, gap } => {
                let largest_move: f64 =
                    zip(&step, &pass.largest).map(|(step, entry)| (step * entry).abs()).sum();
                // What a step leaves open is below its gain times the square of its largest move.
                let is_close = largest_move <= LONGEST_LAST_MOVE && largest_move.powi(2) * gain < gap * value;
                (largest_move <= last_move || is_close, is_slow && gain < stalled_gain)
            }
            Goal::Path { gap } => {
                self.gap = pass.gap / value;
                let share = if self.gap <= gap { 1e-2 / step.len() as f64 } else { 0.3 };
                (gain <= share * pass.gap, is_slow && gain < 1e-14 * value)
            }
        };
        if is_last {
            self.last_step = Some(step);
            return None;
        }
        (!is_stalled).then_some(step)
    }
}
