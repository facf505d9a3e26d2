//! A certificate for decisions that some other system made, from the gradients of their losses. For actions that
//! were drawn at random, see [`log`].

pub mod log;

use crate::Status::Assumed;
use crate::certificates::{Certifier, ConstraintLaw, Gradients, Limits, Measures};
use crate::learners::Constrained;
use crate::numerics::vector;
use crate::sets::{AnySet, Set};
use crate::{Error, Guarantee, check};
use serde::{Deserialize, Serialize};

use super::{Scorecard as _, Stretch, Task};

/// What is known of a logged run. All of it must have been known before the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The decision set.
    pub set: AnySet,
    /// The losses' strong convexity; 0 for merely convex ones.
    pub strong_convexity: f64,
    /// What is known of the gradients, which decides the certificate.
    pub gradients: Gradients,
    /// A bound on the norm of every gradient.
    pub gradient_bound: Option<f64>,
    /// The number of long-run constraints, and what the comparator must meet of them.
    pub constraints: Option<(usize, ConstraintLaw)>,
    /// How far outside the set rounding may have put a logged decision.
    pub tolerance: Option<f64>,
    /// The probability with which the certificate may fail.
    pub delta: f64,
}

impl Settings {
    /// Convex losses with exact gradients and no constraints; set the other fields as needed.
    pub fn new(set: AnySet) -> Self {
        Self {
            set,
            strong_convexity: 0.0,
            gradients: Gradients::Exact,
            gradient_bound: None,
            constraints: None,
            tolerance: None,
            delta: 0.05,
        }
    }

    /// The certifier that they call for.
    pub fn certifier(&self) -> Result<Certifier<AnySet>, Error> {
        let mut certifier =
            Certifier::new(self.set.clone(), self.strong_convexity, self.gradients, self.delta)?;
        if let Some(bound) = self.gradient_bound {
            certifier = certifier.with_gradient_bound(bound)?;
        }
        if let Some((count, law)) = self.constraints {
            certifier = certifier.with_constraints(count, law)?;
        }
        self.tolerance.into_iter().try_fold(certifier, Certifier::with_tolerance)
    }
}

/// A logged decision that awaits its gradients.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The decision.
    pub decision: Vec<f64>,
    /// The decisions before it.
    position: u64,
}

/// What a round showed at its decision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Feedback {
    /// The loss's gradient.
    pub gradient: Vec<f64>,
    /// The value of each constraint.
    pub constraint_values: Vec<f64>,
    /// The gradient of each constraint, one after another.
    pub constraint_gradients: Vec<f64>,
}

impl Feedback {
    /// A round's feedback; without constraints the last two are empty.
    pub fn new(gradient: Vec<f64>, constraint_values: Vec<f64>, constraint_gradients: Vec<f64>) -> Self {
        Self { gradient, constraint_values, constraint_gradients }
    }

    fn borrowed(&self) -> Constrained<'_> {
        Constrained::new(&self.gradient, &self.constraint_values, &self.constraint_gradients)
    }
}

/// How a stretch of the log stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// A bound on its regret.
    pub certificate: Guarantee,
    /// How its constraints stand, if there are any.
    pub limits: Option<Limits>,
}

/// A round that was checked and measured.
#[derive(Clone, Debug)]
pub struct Score {
    feedback: Feedback,
    measures: Measures,
    /// Whether the feedback of a later decision came before it.
    is_late: bool,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    certifier: Certifier<AnySet>,
    issued: u64,
    is_out_of_order: bool,
}

impl Scorecard {
    fn new(certifier: Certifier<AnySet>) -> Self {
        Self { certifier, issued: 0, is_out_of_order: false }
    }
}

impl super::Scorecard<Auditor> for Scorecard {
    fn issue(&mut self, _: &Ticket) {
        self.issued += 1;
    }

    fn record(&mut self, ticket: &Ticket, score: &Score) {
        self.certifier.add(&ticket.decision, score.feedback.borrowed(), &score.measures);
        self.is_out_of_order |= score.is_late;
    }

    fn merge(&mut self, other: &Self) {
        self.certifier.merge(&other.certifier);
        self.issued += other.issued;
        self.is_out_of_order |= other.is_out_of_order;
    }

    fn report(&self) -> Report {
        let mut certificate = self.certifier.certificate();
        if certificate.confidence < 1.0 && (self.is_out_of_order || self.issued > self.certifier.rounds()) {
            let condition = "whether and when a round's feedback arrives does not depend on its noise, and no decision depends on feedback that is still to arrive";
            certificate = certificate.assuming(Assumed, condition);
        }
        Report { certificate, limits: self.certifier.limits() }
    }

    fn figures(&self) -> Report {
        Report { certificate: super::uncertified(), limits: self.certifier.violations() }
    }

    fn size(&self) -> usize {
        let constraints = self.certifier.violations().map_or(0, |limits| limits.totals.len());
        (8 + 2 * constraints) * size_of_val(self.certifier.average())
    }

    fn validate(&self, auditor: &Auditor) -> Result<(), Error> {
        self.certifier.validate()?;
        vector::check_length(
            "the books' decisions",
            self.certifier.average().len(),
            auditor.gradients.len(),
        )?;
        let count = self.certifier.violations().map_or(0, |limits| limits.totals.len());
        vector::check_length(
            "the books' constraints",
            count,
            auditor.settings.constraints.map_or(0, |held| held.0),
        )
    }
}

/// Certifies a log of decisions and gradients, whatever made them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Auditor {
    settings: Settings,
    issued: u64,
    /// The rounds that had their feedback, the latest decision among them, and the sum of their gradients.
    rounds: u64,
    latest: Option<u64>,
    gradients: Vec<f64>,
    breach: Option<String>,
    scorecard: Scorecard,
}

impl Auditor {
    /// An auditor that has seen no round.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self {
            issued: 0,
            rounds: 0,
            latest: None,
            gradients: vec![0.0; settings.set.dimension()],
            breach: None,
            scorecard: Scorecard::new(settings.certifier()?),
            settings,
        })
    }

    /// What it was told of the run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Why the certificate is withdrawn, if a round broke a checked assumption.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }

    /// Refuses a stored auditor whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.settings.set.validate()?;
        vector::check_length(
            "the sum of the gradients",
            self.gradients.len(),
            self.settings.set.dimension(),
        )?;
        self.scorecard.validate(self)
    }
}

impl Task for Auditor {
    /// The decision that was made.
    type Context = Vec<f64>;
    type Ticket = Ticket;
    type Outcome = Feedback;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn decide_step(&mut self, decision: Vec<f64>) -> Result<Ticket, Error> {
        let ticket = Ticket { decision, position: self.issued };
        self.validate_ticket(&ticket)?;
        self.issued += 1;
        Ok(ticket)
    }

    fn step(&mut self, ticket: &Ticket, feedback: &Feedback) -> Result<Score, Error> {
        let earlier = (self.rounds, self.gradients.iter().copied());
        let measures = self.scorecard.certifier.measure(&ticket.decision, feedback.borrowed(), earlier)?;
        self.rounds += 1;
        vector::add_scaled(&mut self.gradients, 1.0, &feedback.gradient);
        self.breach = self.breach.take().or_else(|| measures.breach.clone());
        let is_late = self.latest.replace(ticket.position).is_some_and(|latest| latest > ticket.position);
        Ok(Score { feedback: feedback.clone(), measures, is_late })
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check::vector("decision", &ticket.decision, self.settings.set.dimension())
    }

    fn rounds(&self) -> u64 {
        self.rounds
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let mut certifier = self.scorecard.certifier.fresh(stretch.share);
        // A gradient above its bound shows that later ones could be, and C3 rests on that bound.
        if let Some(breach) =
            self.breach().filter(|_| matches!(self.settings.gradients, Gradients::Bounded { .. }))
        {
            certifier.withdraw(breach);
        }
        Scorecard::new(certifier)
    }
}
