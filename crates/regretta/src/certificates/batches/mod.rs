//! Certificate C8, from batches of sampled gradients. The proof is in
//! `docs/proofs/partial-feedback-gradients.md`.

mod bets;

use libm::log;
use serde::{Deserialize, Serialize};

use super::estimate::{Place, QuadraticSum, reach};
use super::knowledge::{check_gradient_bound, convexity};
use crate::Status::{Assumed, Checked};
use crate::numerics::rounding::{Sum, rounding};
use crate::numerics::vector::{self, check_length};
use crate::sets::Set;
use crate::{Error, Guarantee, check};
use bets::{Bets, NextBatch, psi};

/// A gradient may exceed its bound by this share, which is more than rounding.
const BOUND_TOLERANCE: f64 = 1e-12;
/// The minimiser is located anew whenever the rounds have grown by one part in this many.
const LOOKS_PER_GROWTH: u64 = 16;

/// A ball that holds the minimiser, unless the certificate has already failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Region {
    centre: Vec<f64>,
    radius: f64,
}

/// A batch as it entered the certificate.
pub(crate) struct Weighted {
    /// The sum of the gradients, times the bet.
    pub(crate) gradient: Vec<f64>,
    /// The strong convexity, times the bet and the size of the batch.
    pub(crate) curvature: f64,
}

/// Certifies the excess risk of a weighted mean of any learner's decisions, from batches of sampled gradients.
///
/// It needs no noise level, and its memory does not grow. [`Sgd`](crate::sgd::Sgd) is a learner with one inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BatchCertifier<S> {
    set: S,
    strong_convexity: f64,
    gradient_bound: f64,
    delta: f64,
    rounds: u64,
    samples: u64,
    /// The first decision, about which the sums are kept.
    anchor: Vec<f64>,
    /// How much more than the decisions a comparator must lose, with each sample weighted by its bet.
    advantage: QuadraticSum,
    weight: Sum,
    weighted_offsets: Vec<Sum>,
    solution: Vec<f64>,
    bets: Bets,
    region: Option<Region>,
    next_look: u64,
    breach: Option<String>,
}

impl<S: Set> BatchCertifier<S> {
    /// A certifier for an expected loss of the given strong convexity (0 for a merely convex one).
    /// `gradient_bound` bounds the norm of every gradient that could be drawn, with any ridge term.
    pub(crate) fn new(set: S, strong_convexity: f64, gradient_bound: f64, delta: f64) -> Result<Self, Error> {
        let mut centre = set.enclosing_ball().centre().to_vec();
        set.project(&mut centre);
        let certifier = Self {
            strong_convexity,
            gradient_bound,
            delta,
            rounds: 0,
            samples: 0,
            advantage: QuadraticSum::new(centre.len()),
            weight: Sum::default(),
            weighted_offsets: vec![Sum::default(); centre.len()],
            solution: centre.clone(),
            anchor: centre,
            bets: Bets::new(strong_convexity, gradient_bound, delta),
            region: None,
            next_look: 1,
            breach: None,
            set,
        };
        certifier.validate().and(Ok(certifier))
    }

    /// Refuses a stored certifier whose lengths or settings do not fit together.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.set.validate()?;
        check::non_negative("strong_convexity", self.strong_convexity)?;
        check_gradient_bound(&self.set, self.strong_convexity, self.gradient_bound)?;
        check::probability("delta", self.delta)?;
        let dimension = self.set.dimension();
        self.advantage.validate(dimension)?;
        check_length("the sum of the decisions", self.weighted_offsets.len(), dimension)?;
        let centre = self.region.as_ref().map(|region| &region.centre);
        let mut points = [&self.anchor, &self.solution].into_iter().chain(centre);
        points.try_for_each(|point| check_length("a stored decision", point.len(), dimension))
    }

    /// The decision set.
    pub(crate) fn set(&self) -> &S {
        &self.set
    }

    /// The number of batches recorded.
    pub(crate) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The number of gradients recorded.
    pub(crate) fn samples(&self) -> u64 {
        self.samples
    }

    /// The weighted mean of the decisions, which is the point that [`excess_risk`](Self::excess_risk) is about.
    pub(crate) fn solution(&self) -> &[f64] {
        &self.solution
    }

    /// Adds a batch: the gradients at `decision` of fresh, independent samples, one after another. The size of
    /// the batch must have been chosen before any of them was seen.
    pub(crate) fn record(&mut self, decision: &[f64], gradients: &[f64]) -> Result<Weighted, Error> {
        let dimension = self.set.dimension();
        check::vector("decision", decision, dimension)?;
        let count = gradients.len().div_ceil(dimension).max(1);
        check::vector("gradients", gradients, count * dimension)?;
        if self.rounds == 0 {
            self.anchor.copy_from_slice(decision);
        }
        // The bet is settled before the gradients are read.
        let batch = NextBatch {
            round: self.rounds as f64 + 1.0,
            size: count as f64,
            earlier_samples: self.samples as f64,
            earlier_weight: self.weight.value(),
            distance: self.distance_to_minimiser(decision),
        };
        let (bet, stake) = self.bets.place(&batch);
        self.rounds += 1;
        self.samples += count as u64;

        let mut gradient = vec![0.0; dimension];
        let mut squares = 0.0;
        let mut longest = 0.0_f64;
        for sample in gradients.chunks(dimension) {
            vector::add_scaled(&mut gradient, bet, sample);
            let square = vector::dot(sample, sample);
            squares += square;
            longest = longest.max(square);
        }
        if self.breach.is_none() {
            self.breach = self.find_breach(decision, longest.sqrt());
        }
        self.bets.observe(&batch, squares);

        let weight = bet * batch.size;
        let curvature = weight * self.strong_convexity;
        let penalty = psi(stake) * (bet * squares) * bet;
        let place = Place::new(&self.anchor, decision, 0.0);
        // The constant covers the rounding of the batch's own sums.
        let error = rounding((count + dimension + 4) as f64) * 2.0 * batch.size * stake;
        self.advantage.add_tangent(&place, -error, &gradient);
        self.advantage.add_square(&place, curvature / 2.0 - penalty);
        self.add_to_solution(decision, weight);
        if self.rounds >= self.next_look {
            self.locate_minimiser();
        }
        Ok(Weighted { gradient, curvature })
    }

    fn find_breach(&self, decision: &[f64], longest: f64) -> Option<String> {
        let Self { rounds, gradient_bound, .. } = *self;
        if !self.set.contains(decision) {
            return Some(format!("the decision of round {rounds} is outside the set"));
        }
        (longest > gradient_bound * (1.0 + BOUND_TOLERANCE)).then(|| {
            format!("a gradient of round {rounds} has norm {longest}, above the bound {gradient_bound}")
        })
    }

    fn add_to_solution(&mut self, decision: &[f64], weight: f64) {
        self.weight.add(weight);
        for (index, sum) in self.weighted_offsets.iter_mut().enumerate() {
            sum.add(weight * (decision[index] - self.anchor[index]));
            self.solution[index] = self.anchor[index] + sum.value() / self.weight.value();
        }
    }

    /// An upper bound, with room for the tolerances on the set and on the gradients.
    fn distance_to_minimiser(&self, decision: &[f64]) -> f64 {
        let mut distance = reach(&self.set, decision);
        distance = distance.min(self.set.diameter() + rounding(4.0) * vector::norm(decision));
        if let Some(Region { centre, radius }) = &self.region {
            distance = distance.min(vector::distance(decision, centre) + radius);
        }
        (distance * (1.0 + 1e-8)).max(1e-60)
    }

    fn locate_minimiser(&mut self) {
        self.next_look = self.rounds + self.rounds / LOOKS_PER_GROWTH + 1;
        let risk = self.value();
        self.bets.review(risk * self.weight.value());
        if risk < 0.0 {
            self.breach.get_or_insert_with(|| contradiction(self.rounds));
        } else if self.strong_convexity > 0.0 && risk.is_finite() {
            let radius = (2.0 * risk / self.strong_convexity).sqrt();
            self.region = Some(Region { centre: self.solution.clone(), radius });
        }
    }

    fn value(&self) -> f64 {
        let advantage = self.advantage.estimate(&self.anchor).lowered(reach(&self.set, &self.anchor));
        let regret = -advantage.convex_on(&self.set).minimise(&self.set).0;
        let misplacement = rounding(8.0) * (vector::norm(&self.solution) + self.set.diameter());
        (regret + log(1.0 / self.delta)) / self.weight.value() + self.gradient_bound * misplacement
    }

    /// A bound on how far the expected loss of [`solution`](Self::solution) is above its least value on the set.
    /// It may be read after every batch, and stopping once it is small enough is valid.
    pub(crate) fn excess_risk(&self) -> Guarantee {
        let bound = self.gradient_bound;
        let value = if self.rounds == 0 { 0.0 } else { self.value() };
        let risk = Guarantee::new("C8", value, self.delta, "the minimiser of the expected loss over the set")
            .assuming(
                Assumed,
                "each gradient comes from a fresh, independent sample of one fixed expected loss",
            )
            .assuming(Assumed, convexity(self.strong_convexity))
            .assuming(
                Assumed,
                format!("the gradients are unbiased, and none could have a norm above {bound}"),
            )
            .assuming(Assumed, "a batch's size and decision are chosen before its samples are seen")
            .assuming(Checked, "every decision is in the set")
            .assuming(Checked, format!("no gradient seen has a norm above {bound}"));
        match &self.breach {
            Some(breach) => risk.withdraw(breach),
            None if self.rounds == 0 => risk.withdraw("no round has been played"),
            None if value < 0.0 => risk.withdraw(contradiction(self.rounds)),
            None => risk.capped_at(bound * self.set.diameter()),
        }
    }
}

fn contradiction(round: u64) -> String {
    format!(
        "in round {round} the bound fell below 0, so the samples are probably not independent draws of one loss with that strong convexity"
    )
}
