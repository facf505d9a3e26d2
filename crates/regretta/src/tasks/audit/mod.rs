//! A certificate for decisions that some other system made, from the gradients of their losses. For actions that
//! were drawn at random, see [`log`].

pub mod log;

use crate::Status::Assumed;
use crate::certificates::{Certifier, ConstraintLaw, Gradients, Limits};
use crate::learners::Constrained;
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

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    certifier: Option<Certifier<AnySet>>,
    issued: u64,
    /// The position of the latest decision that had its feedback.
    latest: Option<u64>,
    is_out_of_order: bool,
}

impl Scorecard {
    fn new(certifier: Option<Certifier<AnySet>>) -> Self {
        Self { certifier, issued: 0, latest: None, is_out_of_order: false }
    }

    fn try_record(&mut self, ticket: &Ticket, feedback: &Feedback) -> Result<(), Error> {
        if let Some(certifier) = &mut self.certifier {
            certifier.record_constrained(&ticket.decision, feedback.borrowed())?;
        }
        self.is_out_of_order |=
            self.latest.replace(ticket.position).is_some_and(|latest| latest > ticket.position);
        Ok(())
    }
}

impl super::Scorecard<Auditor> for Scorecard {
    fn issue(&mut self, _: &Ticket) {
        self.issued += 1;
    }

    fn record(&mut self, ticket: &Ticket, feedback: &Feedback) {
        // The auditor has accepted this very round.
        let _ = self.try_record(ticket, feedback);
    }

    fn report(&self) -> Report {
        let Some(certifier) = &self.certifier else {
            return Report { certificate: super::uncertified(), limits: None };
        };
        let mut certificate = certifier.certificate();
        if certificate.confidence < 1.0 && (self.is_out_of_order || self.issued > certifier.rounds()) {
            let condition = "whether and when a round's feedback arrives does not depend on its noise, and no decision depends on feedback that is still to arrive";
            certificate = certificate.assuming(Assumed, condition);
        }
        Report { certificate, limits: certifier.limits() }
    }

    fn validate(&self, _: &Auditor) -> Result<(), Error> {
        self.certifier.iter().try_for_each(Certifier::validate)
    }
}

/// Certifies a log of decisions and gradients, whatever made them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Auditor {
    settings: Settings,
    scorecard: Scorecard,
}

impl Auditor {
    /// An auditor that has seen no round.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self { scorecard: Scorecard::new(Some(settings.certifier()?)), settings })
    }

    /// What it was told of the run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Why the certificate is withdrawn, if a round broke a checked assumption.
    pub fn breach(&self) -> Option<&str> {
        self.scorecard.certifier.as_ref()?.breach()
    }

    /// Refuses a stored auditor whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.settings.set.validate().and(self.scorecard.validate(self))
    }
}

impl Task for Auditor {
    /// The decision that was made.
    type Context = Vec<f64>;
    type Ticket = Ticket;
    type Outcome = Feedback;
    type Score = Feedback;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide(&mut self, decision: Vec<f64>) -> Result<Ticket, Error> {
        let ticket = Ticket { decision, position: self.scorecard.issued };
        self.validate_ticket(&ticket)?;
        self.scorecard.issue(&ticket);
        Ok(ticket)
    }

    fn observe(&mut self, ticket: &Ticket, feedback: &Feedback) -> Result<Feedback, Error> {
        self.scorecard.try_record(ticket, feedback).map(|()| feedback.clone())
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check::vector("decision", &ticket.decision, self.settings.set.dimension())
    }

    fn rounds(&self) -> u64 {
        self.scorecard.certifier.as_ref().map_or(0, Certifier::rounds)
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        let settings = || Settings { delta: self.settings.delta * stretch.share, ..self.settings.clone() };
        Scorecard::new(stretch.certified.then(|| settings().certifier().ok()).flatten())
    }
}
