//! Gradient descent on rows drawn from a table, with a certificate of its excess risk.
//!
//! Two descents take the same draws, each with half of the failure probability. C8 is far tighter where the loss has
//! curvature. Without any, C3 can be.

mod standardised;

use rand::Rng;

use crate::certificates::{Certifier, Gradients};
use crate::learners::{Ogd, Step};
use crate::models::{Feature, Objective};
use crate::numerics::rounding::sum_error;
use crate::numerics::vector::{dot, norm};
use crate::sets::Ball;
use crate::sgd::Sgd;
use crate::{Error, Guarantee, Learner, Status, check};

use standardised::{Standardised, is_quadratic};

/// Larger batches save time, and smaller ones leave the poor first steps sooner.
const BATCH: u64 = 16;
/// The least default radius: for a quadratic loss, whose target is standardised, and for log-odds.
const LEAST_RADII: [f64; 2] = [2.0, 5.0];
/// A default radius is at least this many times the norm of the best weights.
const MARGIN: f64 = 1.25;

/// Descends on a table's mean loss within a ball.
pub struct Resampler {
    data: Standardised,
    objective: Objective,
    delta: f64,
    radius: f64,
    /// A proved bound on how far the least risk in the ball is above that of any linear model, if it is small.
    ball_gap: Option<f64>,
    single: Ogd<Ball>,
    certifier: Certifier<Ball>,
    batched: Sgd<Ball>,
    gradients: Vec<f64>,
}

/// Standardises the data. Returns a radius that holds a model close to the best, and how close, unless that is not
/// within half the level.
fn fit_ball(data: &mut Standardised, objective: &Objective, level: f64) -> (f64, Option<f64>) {
    let least_radius = LEAST_RADII[usize::from(!is_quadratic(objective))];
    // With no ridge the least loss is that of the raw columns, whose dependencies are still exact.
    let raw_lower = (objective.ridge == 0.0).then(|| data.best(objective).0.lower);
    data.standardise(objective);
    if raw_lower.is_some() {
        data.whiten();
    }
    let (level, rows) = (level / data.loss_unit(), data.rows.len() as u64);
    let (fit, mut weights) = data.best(objective);
    let risk =
        |weights: &[f64]| data.mean_loss(objective, weights) + objective.ridge * dot(weights, weights) / 2.0;
    if fit.separable {
        // There is no best model, so take about the smallest multiple of this one that is good enough.
        let unit = least_radius / MARGIN / norm(&weights).max(1e-100);
        let scaled =
            |step: i32| weights.iter().map(|weight| weight * unit * 1.5_f64.powi(step)).collect::<Vec<_>>();
        weights = (0..60).map(scaled).find(|weights| risk(weights) <= level / 4.0).unwrap_or(weights);
    }
    let least = raw_lower.map_or(fit.lower, |lower| lower / data.loss_unit()) / rows as f64;
    let gap = (risk(&weights) * (1.0 + sum_error(rows)) - least).max(0.0);
    if gap <= level / 2.0 {
        (least_radius.max(MARGIN * norm(&weights)), Some(gap))
    } else {
        (least_radius, None)
    }
}

impl Resampler {
    /// For dense rows, which may leave out their last zeros. The objective's ridge and radius apply to standardised
    /// columns. With no radius it chooses one that costs at most half of `level`, the excess risk that is aimed at.
    pub fn new(
        rows: Vec<Vec<f64>>,
        targets: Vec<f64>,
        objective: Objective,
        level: f64,
        delta: f64,
    ) -> Result<Self, Error> {
        check::count("the number of rows", rows.len() as u64)?;
        crate::numerics::vector::check_length("the targets", targets.len(), rows.len())?;
        let mut data = Standardised::raw(rows, targets);
        let (radius, ball_gap) = match objective.radius {
            Some(radius) => {
                data.standardise(&objective);
                (radius, None)
            }
            None => fit_ball(&mut data, &objective, level),
        };
        let ball = Ball::new(data.width(), radius)?;
        let gradient_bound = data.gradient_bound(&objective, radius);
        let curvature = data.strong_convexity(&objective);
        Ok(Self {
            single: Ogd::new(ball.clone(), Step::Adaptive)?,
            certifier: Certifier::new(
                ball.clone(),
                curvature,
                Gradients::Bounded { gradient_bound },
                delta / 2.0,
            )?,
            batched: Sgd::new(ball, curvature, gradient_bound, delta / 2.0)?,
            gradients: Vec::new(),
            data,
            objective,
            delta,
            radius,
            ball_gap,
        })
    }

    /// The rows drawn so far.
    pub fn draws(&self) -> u64 {
        self.batched.samples()
    }

    /// The norm that the comparator's weights may have, unless the certificate covers every linear model.
    pub fn limiting_radius(&self) -> Option<f64> {
        self.ball_gap.is_none().then_some(self.radius)
    }

    /// The ridge, in the unit of the loss on the raw target.
    pub fn ridge(&self) -> f64 {
        self.objective.ridge * self.data.loss_unit()
    }

    /// Learns from a batch of at most this many draws.
    pub fn step(&mut self, most: u64, random: &mut impl Rng) -> Result<(), Error> {
        let width = self.data.width();
        self.gradients.resize(most.min(BATCH) as usize * width, 0.0);
        for gradient in self.gradients.chunks_mut(width) {
            let row = random.random_range(0..self.data.rows.len() as u64) as usize;
            self.data.gradient(&self.objective, row, self.single.decide(), gradient);
            self.certifier.record(self.single.decide(), gradient)?;
            self.single.observe(gradient)?;
            self.data.gradient(&self.objective, row, self.batched.ask(), gradient);
        }
        self.batched.tell(&self.gradients)
    }

    /// The tighter certificate, with the weights that it is about.
    fn leader(&self) -> (Guarantee, &[f64]) {
        let single = (self.certifier.excess_risk(), self.certifier.average());
        let batched = (self.batched.excess_risk(), self.batched.solution());
        let value = |guarantee: &Guarantee| guarantee.value.unwrap_or(f64::INFINITY);
        if value(&batched.0) <= value(&single.0) { batched } else { single }
    }

    /// The [`model`](Self::model)'s mean loss on the table, without the ridge.
    pub fn mean_loss(&self) -> f64 {
        self.data.loss_unit() * self.data.mean_loss(&self.objective, self.leader().1)
    }

    /// The intercept and the weights on the raw columns.
    pub fn model(&self) -> (f64, Vec<Feature>) {
        self.data.raw_weights(self.leader().1)
    }

    /// A bound on that model's excess risk, in the target's unit.
    pub fn excess_risk(&self) -> Guarantee {
        let (mut risk, unit) = (self.leader().0, self.data.loss_unit());
        if let Some(gap) = self.ball_gap {
            risk.value.iter_mut().chain(&mut risk.trivial).for_each(|value| *value += gap);
            risk = risk.with_term("radius", gap);
        }
        risk.value
            .iter_mut()
            .chain(&mut risk.trivial)
            .chain(risk.terms.values_mut())
            .for_each(|value| *value *= unit);
        // The choice between the descents is covered only by both together.
        risk.confidence = Guarantee::new(&risk.name, 0.0, self.delta, "").confidence;
        risk.assumptions.iter_mut().for_each(|assumption| assumption.status = Status::Enforced);
        let ridge = if self.objective.ridge > 0.0 { ", with the same ridge" } else { "" };
        let limit = |radius| format!(" whose weights on the standardised data have norm at most {radius}");
        risk.comparator = format!(
            "the best linear model for this file{}{ridge}",
            self.limiting_radius().map_or(String::new(), limit)
        );
        risk
    }
}
