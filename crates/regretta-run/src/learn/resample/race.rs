//! Two descents on the same draws, each with a certificate and half of the failure probability.
//!
//! C8 is far tighter where the loss has curvature. Without any, C3 can be.

use regretta::certificates::{Certifier, Gradients};
use regretta::learners::{Ogd, Step};
use regretta::models::Objective;
use regretta::sets::Ball;
use regretta::sgd::Sgd;
use regretta::{Error, Guarantee, Learner};

use super::standardised::Standardised;

/// Larger batches save time, and smaller ones leave the poor first steps sooner.
pub(super) const BATCH: u64 = 16;

pub(super) struct Race<'a> {
    data: &'a Standardised,
    objective: Objective,
    delta: f64,
    single: Ogd<Ball>,
    certifier: Certifier<Ball>,
    batched: Sgd<Ball>,
    gradients: Vec<f64>,
}

impl<'a> Race<'a> {
    pub(super) fn new(
        data: &'a Standardised,
        objective: Objective,
        radius: f64,
        delta: f64,
    ) -> Result<Self, Error> {
        let ball = Ball::new(data.moments.len() + 1, radius)?;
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
        })
    }

    pub(super) fn draws(&self) -> u64 {
        self.batched.samples()
    }

    /// Learns from the rows with these numbers.
    pub(super) fn step(&mut self, rows: &[usize]) -> Result<(), Error> {
        let width = self.batched.ask().len();
        self.gradients.resize(rows.len() * width, 0.0);
        for (&row, gradient) in rows.iter().zip(self.gradients.chunks_mut(width)) {
            self.data.gradient(&self.objective, row, self.single.decide(), gradient);
            self.certifier.record(self.single.decide(), gradient)?;
            self.single.observe(gradient)?;
            self.data.gradient(&self.objective, row, self.batched.ask(), gradient);
        }
        self.batched.tell(&self.gradients)
    }

    /// The tighter certificate, with the weights that it is about.
    pub(super) fn leader(&self) -> (Guarantee, &[f64]) {
        let single = (self.certifier.excess_risk(), self.certifier.average());
        let batched = (self.batched.excess_risk(), self.batched.solution());
        let value = |guarantee: &Guarantee| guarantee.value.unwrap_or(f64::INFINITY);
        let (mut risk, weights) = if value(&batched.0) <= value(&single.0) { batched } else { single };
        // The choice between them is covered only by both together.
        risk.confidence = Guarantee::new(&risk.name, 0.0, self.delta, "").confidence;
        (risk, weights)
    }
}
