//! The feedback and the learner that a scenario calls for.

use std::sync::OnceLock;

use regretta::certificates::ValueCertifier;
use regretta::learners::{
    AnyLearner, DualSteps, DualUpdate, ExponentialPenalty, Ogd, PrimalDual, Prober, Setup, Step,
};
use regretta::numerics::feasible::{self, NoRoom, Slater};
use regretta::numerics::saddle::Quadratic;
use regretta::numerics::{Solution, vector};
use regretta::sets::{AnySet, Set};
use regretta::{Error, check};

use crate::Scenario;
use crate::geometry::Geometry;
use crate::learner::Factory;
use crate::limits::{MAX_SIZE, moderate, padded};
use crate::random::{CONSTRAINT_STREAM, Stream};
use crate::scenario::{Constraint, Constraints, LearnerName};

/// What the learner is shown, with what its bounds need to know of it.
#[expect(clippy::large_enum_variant, reason = "a simulation has only one")]
pub(crate) enum Feedback {
    /// Noisy gradients. There is a step if the learner is plain gradient descent.
    Gradients(Option<Step>),
    Values(Probing),
    Constrained(Box<Limited>),
}

pub(crate) struct Probing {
    pub(crate) prober: Prober<AnySet>,
    pub(crate) radius: f64,
    pub(crate) two_points: bool,
    pub(crate) has_baseline: bool,
    /// C7, if certificates are on.
    pub(crate) certifier: Option<ValueCertifier<AnySet>>,
}

pub(crate) struct Limited {
    /// The rule, if the learner is primal-dual descent.
    pub(crate) rule: Option<(DualSteps, DualUpdate)>,
    pub(crate) constraints: Vec<Quadratic>,
    pub(crate) slater: Slater,
    pub(crate) clip: f64,
    /// The comparator, when all trials have the same costs.
    pub(crate) shared_best: OnceLock<Solution>,
}

impl Geometry<'_> {
    pub(crate) fn setup(&self) -> Setup {
        let mut setup = Setup::new(self.set.clone());
        setup.strong_convexity = self.scenario.losses.strong_convexity;
        setup.horizon = Some(self.scenario.horizon);
        setup.step = self.scenario.learner.step;
        setup
    }

    pub(crate) fn feedback(&self) -> Result<Feedback, Error> {
        let Scenario { learner, losses, horizon, constraints, .. } = self.scenario;
        if let Some(constraints) = constraints {
            return self.limited(constraints).map(|limited| Feedback::Constrained(Box::new(limited)));
        }
        let strong_convexity = losses.strong_convexity;
        let step = match learner.name {
            LearnerName::Auto | LearnerName::Paper => Step::Paper { strong_convexity },
            LearnerName::Damped => {
                let damping = learner
                    .damping
                    .map_or_else(|| self.problem().map(|problem| problem.best_damping()), Ok)?;
                Step::Damped { strong_convexity, damping }
            }
            LearnerName::Constant => {
                let balanced = self.set.diameter() / (self.gradient_bound() * (*horizon as f64).sqrt());
                Step::Constant { size: learner.step.unwrap_or(balanced) }
            }
            LearnerName::Adaptive => Step::Adaptive,
            LearnerName::Registered("ogd") => self.setup().step_rule(),
            LearnerName::Registered(_) | LearnerName::Own => return Ok(Feedback::Gradients(None)),
            LearnerName::OnePoint => return self.probing(false).map(Feedback::Values),
            LearnerName::TwoPoint => return self.probing(true).map(Feedback::Values),
            LearnerName::PrimalDual
            | LearnerName::DriftPlusPenalty
            | LearnerName::DampedPrimalDual
            | LearnerName::ExponentialPenalty => {
                return Err(Error::invalid(
                    "this learner",
                    "needs constraints: try the scenario `constrained`",
                ));
            }
        };
        Ok(Feedback::Gradients(Some(step)))
    }

    /// The first-order learner, if it is a built-in one.
    pub(crate) fn learner(&self, feedback: &Feedback) -> Result<Option<Box<dyn Factory>>, Error> {
        let set = self.set.clone();
        Ok(Some(match (feedback, self.scenario.learner.name) {
            (Feedback::Gradients(Some(step)), _) => Box::new(Ogd::new(set, *step)?),
            (_, LearnerName::Registered(name)) => Box::new(AnyLearner::named(name, &self.setup())?),
            (Feedback::Constrained(limited), LearnerName::ExponentialPenalty) => {
                let slope = self.gradient_bound().max(self.lipschitz(&limited.constraints));
                Box::new(ExponentialPenalty::new(
                    set,
                    limited.constraints.len(),
                    slope,
                    self.scenario.horizon,
                )?)
            }
            (Feedback::Constrained(limited), _) => match limited.rule {
                Some((steps, update)) => {
                    Box::new(PrimalDual::new(set, limited.constraints.len(), steps, update)?)
                }
                None => return Ok(None),
            },
            _ => return Ok(None),
        }))
    }

    fn probing(&self, two_points: bool) -> Result<Probing, Error> {
        let Scenario { learner, losses, certificates, delta, .. } = self.scenario;
        let best = || self.bandit_problem(two_points).map(|problem| problem.best_radius());
        let radius = learner.probe_radius.map_or_else(best, Ok)?;
        let prober = Prober::new(self.set.clone(), losses.strong_convexity, radius)?;
        let has_baseline = learner.baseline && !two_points;
        let prober = if has_baseline { prober.with_baseline() } else { prober };
        let mut known = prober.probing(1 + usize::from(two_points), self.gradient_bound());
        // The losses are quadratics.
        known.smoothness = Some(losses.strong_convexity);
        let certifier =
            certificates.then(|| ValueCertifier::new(self.set.clone(), known, *delta)).transpose()?;
        Ok(Probing { prober, radius, two_points, has_baseline, certifier })
    }

    /// The given constraints, or random ones that lean against the first axis. The first few are the same
    /// whatever their number.
    fn constraint_functions(&self, settings: &Constraints) -> Result<Vec<Quadratic>, Error> {
        let dimension = self.scenario.dimension;
        let count = if settings.given.is_empty() { settings.count } else { settings.given.len() };
        check::within("the number of constraints", count as u64, (MAX_SIZE / dimension).min(1000) as u64)?;
        let [mut stream] = Stream::<f64>::for_trials(self.scenario.seed, CONSTRAINT_STREAM);
        let mut draw = || {
            let mut normal = vec![0.0; dimension];
            stream.sphere(1.0, &mut normal);
            normal[0] += 0.5;
            vector::set_length(&mut normal, settings.lipschitz);
            Constraint { normal, limit: settings.margin, curvature: 0.0 }
        };
        let function = |Constraint { normal, limit, curvature }| {
            Ok(Quadratic {
                anchor: vec![0.0; dimension],
                constant: -moderate("a constraint's limit", limit)?,
                slope: padded("a constraint's normal", &normal, dimension)?,
                curvature: moderate(
                    "curvature",
                    check::non_negative("a constraint's curvature", curvature)?,
                )?,
            })
        };
        (0..count)
            .map(|index| function(settings.given.get(index).cloned().unwrap_or_else(&mut draw)))
            .collect()
    }

    fn limited(&self, settings: &Constraints) -> Result<Limited, Error> {
        let constraints = self.constraint_functions(settings)?;
        let clip = check::positive("clip", settings.clip)?;
        let slater = feasible::slater(self.set, &constraints).map_err(|no_room| match no_room {
            NoRoom::Infeasible(least) => Error::invalid(
                "the constraints",
                format!("are infeasible: every decision exceeds one of them by at least {least:.4}"),
            ),
            NoRoom::Tight => {
                Error::invalid("the constraints", "leave no room: no decision meets them all strictly")
            }
        })?;
        let rule = self.dual_rule(&constraints, clip)?;
        Ok(Limited { rule, constraints, slater, clip, shared_best: OnceLock::new() })
    }

    fn dual_rule(
        &self,
        constraints: &[Quadratic],
        clip: f64,
    ) -> Result<Option<(DualSteps, DualUpdate)>, Error> {
        let Scenario { learner, horizon, .. } = *self.scenario;
        let diameter = self.set.diameter();
        let slope = self.gradient_bound();
        let balanced = DualSteps::balanced(diameter, slope, horizon)?;
        let (steps, update) = match learner.name {
            LearnerName::Paper => (
                DualSteps::as_printed(diameter, slope, clip, self.lipschitz(constraints), horizon)?,
                DualUpdate::Observed,
            ),
            LearnerName::PrimalDual => (balanced, DualUpdate::Observed),
            LearnerName::DriftPlusPenalty => (balanced, DualUpdate::DriftPlusPenalty),
            LearnerName::DampedPrimalDual => (balanced, DualUpdate::Damped),
            LearnerName::ExponentialPenalty | LearnerName::Own => return Ok(None),
            _ => {
                return Err(Error::invalid(
                    "the learner",
                    "must be paper, primal-dual, drift-plus-penalty, damped-primal-dual or exponential-penalty \
                     under constraints",
                ));
            }
        };
        let steps =
            DualSteps::new(learner.step.unwrap_or(steps.primal), learner.dual_step.unwrap_or(steps.dual))?;
        Ok(Some((steps, update)))
    }
}
