//! `audit`: a certificate for a log of decisions and gradients, whatever made them.

mod log;
mod outcome;

use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::learners::Constrained;
use regretta::numerics::vector::squared_distance;
use regretta::sets::{AnySet, Set};
use serde::{Deserialize, Serialize};

pub use log::{Columns, run};
pub use outcome::Outcome;

use crate::text::number;
use crate::{DEFAULT_DELTA, Error};

/// What is known of the logged run. All of it must have been known before the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// ball:R, box:LO:HI, simplex, capped-simplex:CAP, l1:R or polytope:LO:HI:A1,A2<=B;...
    #[arg(long)]
    set: String,
    /// The losses' strong convexity [default: 0]
    #[arg(long, value_name = "ALPHA")]
    strong_convexity: Option<f64>,
    /// The sub-Gaussian scale of the gradients' noise (C1); 0 says that they are exact (C0)
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f64>,
    /// A sure bound on every logged gradient's norm; without --noise, the noise is unknown (C3)
    #[arg(long, value_name = "G")]
    gradient_bound: Option<f64>,
    /// With --noise: the tighter C2, against one decision fixed before the run
    #[arg(long)]
    one_comparator: bool,
    /// The constraints are independent draws with this noise, and the comparator meets their expectation
    #[arg(long, value_name = "SIGMA")]
    constraint_noise: Option<f64>,
    /// How far outside the set rounding may have put a logged decision [default: 1e-6 of the diameter, times sqrt d]
    #[arg(long, value_name = "DISTANCE")]
    tolerance: Option<f64>,
    /// The probability with which the certificate may fail.
    #[arg(skip)]
    pub delta: Option<f64>,
}

/// An audit in progress.
pub struct Audit {
    settings: Settings,
    set: AnySet,
    tolerance: f64,
    certifier: Certifier<AnySet>,
    breach: Option<String>,
    trace: Option<Vec<(f64, f64)>>,
}

impl Settings {
    /// The certifier that these settings call for.
    pub fn certifier(&self, set: AnySet, constraints: usize) -> Result<Certifier<AnySet>, Error> {
        let gradients = match (self.noise, self.gradient_bound) {
            (Some(noise), _) if self.one_comparator => Gradients::NoisyOneComparator { noise },
            (Some(noise), _) => Gradients::Noisy { noise },
            (None, Some(gradient_bound)) => Gradients::Bounded { gradient_bound },
            (None, None) => Gradients::Exact,
        };
        let mut certifier = Certifier::new(
            set,
            self.strong_convexity.unwrap_or(0.0),
            gradients,
            self.delta.unwrap_or(DEFAULT_DELTA),
        )?;
        if let Some(bound) = self.gradient_bound {
            certifier = certifier.with_gradient_bound(bound)?;
        }
        if constraints > 0 || self.constraint_noise.is_some() {
            let law = self
                .constraint_noise
                .map_or(ConstraintLaw::Recorded, |noise| ConstraintLaw::Independent { noise });
            certifier = certifier.with_constraints(constraints, law)?;
        }
        Ok(certifier)
    }
}

impl Audit {
    /// An audit of decisions in `set`, under this many constraints. `traced` records what a report needs.
    pub fn new(settings: Settings, set: AnySet, constraints: usize, traced: bool) -> Result<Self, Error> {
        // A tolerance is printed in full, so the default has few digits.
        let usual = format!("{:.4e}", 1e-6 * set.diameter() * (set.dimension() as f64).sqrt());
        let tolerance = settings.tolerance.or(usual.parse().ok()).unwrap_or_default();
        let certifier = settings.certifier(set.clone(), constraints)?.with_tolerance(tolerance)?;
        Ok(Self { settings, set, tolerance, certifier, breach: None, trace: traced.then(Vec::new) })
    }

    /// Adds a round. `place` says where it is, should it break an assumption.
    pub fn record(
        &mut self,
        decision: &[f64],
        feedback: Constrained<'_>,
        place: impl Fn() -> String,
    ) -> Result<(), Error> {
        self.certifier.record_constrained(decision, feedback)?;
        if let Some(breach) = self.certifier.breach().filter(|_| self.breach.is_none()) {
            let mut nearest = decision.to_vec();
            self.set.project(&mut nearest);
            let distance = squared_distance(decision, &nearest).sqrt();
            let far =
                if distance > self.tolerance { format!(", by {}", number(distance)) } else { String::new() };
            self.breach = Some(format!("{}: {breach}{far}", place()));
        }
        let round = self.certifier.rounds() as f64;
        if let Some(trace) = self
            .trace
            .as_mut()
            .filter(|trace| self.breach.is_none() && trace.last().is_none_or(|last| round > 1.1 * last.0))
        {
            trace.push((round, self.certifier.certificate().value.unwrap_or(f64::NAN)));
        }
        Ok(())
    }

    /// The result.
    pub fn finish(self, source: &str, hash: Option<String>) -> Outcome {
        let mut certificate = self.certifier.certificate();
        certificate.reason = self.breach.or(certificate.reason);
        let (rounds, limits) = (self.certifier.rounds(), self.certifier.limits());
        let mut trace = self.trace.unwrap_or_default();
        trace.extend(certificate.value.map(|value| (rounds as f64, value)));
        let limit_met = limits.as_ref().map(|limits| limits.long_run_violation == 0.0);
        Outcome {
            rounds,
            dimension: self.set.dimension(),
            certificate,
            limits,
            limit_met,
            settings: self.settings,
            trace,
            source: (source.to_owned(), hash),
        }
    }
}
