//! The learner that a scenario calls for, with its constraints.

use std::sync::OnceLock;

use regretta::learners::{DualSteps, DualUpdate, Ogd, PrimalDual, Prober, Step};
use regretta::numerics::saddle::Quadratic;
use regretta::numerics::{Solution, vector};
use regretta::sets::{AnySet, Set};
use regretta::{Error, check};
use regretta_solve::feasible::{self, NoRoom, Slater};

use crate::Scenario;
use crate::geometry::Geometry;
use crate::limits::{MAX_SIZE, moderate, padded, within};
use crate::random::{CONSTRAINT_STREAM, Stream};
use crate::scenario::{Constraint, Constraints, LearnerName};

pub(crate) struct Limited {
    pub(crate) learner: PrimalDual<AnySet>,
    pub(crate) steps: DualSteps,
    pub(crate) update: DualUpdate,
    pub(crate) constraints: Vec<Quadratic>,
    pub(crate) slater: Slater,
    pub(crate) clip: f64,
    /// The comparator, when all trials have the same costs.
    pub(crate) shared_best: OnceLock<Solution>,
}

pub(crate) enum Player {
    Gradient(Ogd<AnySet>, Step),
    Bandit { prober: Prober<AnySet>, radius: f64, two_points: bool },
    Limited(Box<Limited>),
}

impl Geometry<'_> {
    pub(crate) fn player(&self) -> Result<Player, Error> {
        let Scenario { learner, losses, horizon, constraints, .. } = self.scenario;
        if let Some(constraints) = constraints {
            return self.limited(constraints).map(|limited| Player::Limited(Box::new(limited)));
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
            LearnerName::OnePoint | LearnerName::TwoPoint => {
                let two_points = learner.name == LearnerName::TwoPoint;
                let best = || self.bandit_problem(two_points).map(|problem| problem.best_radius());
                let radius = learner.probe_radius.map_or_else(best, Ok)?;
                return Ok(Player::Bandit {
                    prober: Prober::new(self.set.clone(), strong_convexity, radius)?,
                    radius,
                    two_points,
                });
            }
            LearnerName::PrimalDual | LearnerName::DriftPlusPenalty => {
                return Err(Error::invalid(
                    "this learner",
                    "needs constraints: try the scenario `constrained`",
                ));
            }
        };
        Ok(Player::Gradient(Ogd::new(self.set.clone(), step)?, step))
    }

    /// The given constraints, or random ones that lean against the first axis. The first few are the same
    /// whatever their number.
    fn constraint_functions(&self, settings: &Constraints) -> Result<Vec<Quadratic>, Error> {
        let dimension = self.scenario.dimension;
        let count = if settings.given.is_empty() { settings.count } else { settings.given.len() };
        within("the number of constraints", count as u64, (MAX_SIZE / dimension).min(1000) as u64)?;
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
        let Scenario { learner, horizon, .. } = *self.scenario;
        let (constraints, clip) =
            (self.constraint_functions(settings)?, check::positive("clip", settings.clip)?);
        let slater = feasible::slater(self.set, &constraints).map_err(|no_room| match no_room {
            NoRoom::Infeasible(least) => Error::invalid(
                "the constraints",
                format!("are infeasible: every decision exceeds one of them by at least {least:.4}"),
            ),
            NoRoom::Tight => {
                Error::invalid("the constraints", "leave no room: no decision meets them all strictly")
            }
        })?;
        let (diameter, slope) = (self.set.diameter(), self.gradient_bound());
        let balanced = DualSteps::balanced(diameter, slope, horizon)?;
        let (steps, update) = match learner.name {
            LearnerName::Paper => (
                DualSteps::as_printed(diameter, slope, clip, self.lipschitz(&constraints), horizon)?,
                DualUpdate::Observed,
            ),
            LearnerName::PrimalDual => (balanced, DualUpdate::Observed),
            LearnerName::DriftPlusPenalty => (balanced, DualUpdate::DriftPlusPenalty),
            _ => {
                return Err(Error::invalid(
                    "the learner",
                    "must be paper, primal-dual or drift-plus-penalty under constraints",
                ));
            }
        };
        let steps =
            DualSteps::new(learner.step.unwrap_or(steps.primal), learner.dual_step.unwrap_or(steps.dual))?;
        let learner = PrimalDual::new(self.set.clone(), constraints.len(), steps, update)?;
        Ok(Limited { learner, steps, update, constraints, slater, clip, shared_best: OnceLock::new() })
    }
}
