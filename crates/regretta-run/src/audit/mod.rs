//! `audit`: a certificate for a log of decisions and gradients, or of drawn actions and rewards, whatever made them.

mod columns;
mod command;
pub(crate) mod log;
mod outcome;

use std::path::Path;

use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::sets::AnySet;
use regretta::tasks::audit;
use serde::{Deserialize, Serialize};

use command::Auditing;
use log::LogAuditing;
pub use log::merge_audits;
use outcome::Outcome;

use crate::session::{self, Caller, Job};
use crate::{DEFAULT_DELTA, Error, Finished, Service};

/// What is known of the logged run. All of it must have been known before the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// For a log of gradients, the set of decisions: ball:R, box:LO:HI, simplex, capped-simplex:CAP, l1:R or polytope:LO:HI:A1,A2<=B;...
    #[arg(long)]
    set: Option<String>,
    /// The losses' strong convexity [default: 0]
    #[arg(long, value_name = "ALPHA", hide_short_help = true)]
    strong_convexity: Option<f64>,
    /// The sub-Gaussian scale of the gradients' noise (C1); 0 says that they are exact (C0)
    #[arg(long, value_name = "SIGMA", hide_short_help = true)]
    noise: Option<f64>,
    /// A certain bound on every logged gradient's norm; without --noise, the noise is unknown (C3)
    #[arg(long, value_name = "G", hide_short_help = true)]
    gradient_bound: Option<f64>,
    /// With --noise: the tighter C2, against one decision fixed before the run
    #[arg(long, hide_short_help = true)]
    one_comparator: bool,
    /// The constraints are independent draws with this noise, and the comparator meets their expectation
    #[arg(long, value_name = "SIGMA", hide_short_help = true)]
    constraint_noise: Option<f64>,
    /// How far outside the set rounding may have put a logged decision [default: 1e-6 of the diameter, times sqrt d]
    #[arg(long, value_name = "DISTANCE", hide_short_help = true)]
    tolerance: Option<f64>,
    /// The probability with which the certificate may fail.
    #[arg(skip)]
    pub delta: Option<f64>,
}

impl Settings {
    fn described_set(&self) -> Result<&str, Error> {
        self.set
            .as_deref()
            .ok_or_else(|| Error::input("name the set of decisions with --set, such as --set ball:1"))
    }

    fn knowledge(&self, set: AnySet, constraints: usize) -> audit::Settings {
        let mut known = audit::Settings::new(set);
        known.gradients = match (self.noise, self.gradient_bound) {
            (Some(noise), _) if self.one_comparator => Gradients::NoisyOneComparator { noise },
            (Some(noise), _) => Gradients::Noisy { noise },
            (None, Some(gradient_bound)) => Gradients::Bounded { gradient_bound },
            (None, None) => Gradients::Exact,
        };
        known.strong_convexity = self.strong_convexity.unwrap_or(0.0);
        known.gradient_bound = self.gradient_bound;
        known.delta = self.delta.unwrap_or(DEFAULT_DELTA);
        let law = self
            .constraint_noise
            .map_or(ConstraintLaw::Recorded, |noise| ConstraintLaw::Independent { noise });
        known.constraints =
            (constraints > 0 || self.constraint_noise.is_some()).then_some((constraints, law));
        known
    }

    /// The certifier that these settings call for.
    pub fn certifier(&self, set: AnySet, constraints: usize) -> Result<Certifier<AnySet>, Error> {
        Ok(self.knowledge(set, constraints).certifier()?)
    }
}

/// The flags of `audit`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    columns: columns::Named,
    #[command(flatten)]
    log: log::LogSettings,
    /// The set itself, from a caller that has more than its description.
    #[arg(skip)]
    #[serde(skip)]
    pub set: Option<AnySet>,
}

impl Flags {
    /// Whether the log is one of drawn actions, by the flags or by the state.
    fn is_of_actions(&self, state: Option<&Path>) -> bool {
        self.log.is_stated() || state.is_some_and(log::is_state)
    }
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    if job.flags.is_of_actions(job.keeping.state.as_deref()) {
        return session::replay::<LogAuditing>(job, caller);
    }
    session::replay::<Auditing>(job, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::LiveSession, Error> {
    if service.flags.is_of_actions(None) || service.kind().as_deref() == Some("audit-log") {
        return crate::serve::serve::<LogAuditing>(service, caller);
    }
    crate::serve::serve::<Auditing>(service, caller)
}
