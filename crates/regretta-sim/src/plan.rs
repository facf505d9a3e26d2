//! A scenario, checked and made ready to run.

use std::sync::OnceLock;

use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::learners::{DualSteps, DualUpdate, Ogd, PrimalDual, Prober, Step};
use regretta::numerics::saddle::Quadratic;
use regretta::numerics::{Solution, vector};
use regretta::sets::{AnySet, Set};
use regretta::{Error, check};
use regretta_solve::feasible::{self, NoRoom, Slater};

use crate::kernel::SharedCosts;
use crate::random::Stream;
use crate::scenario::{Constraint, Constraints, Costs, LearnerName};
use crate::{Metric, Scenario};

const MAX_TRIALS: u64 = 1_000_000_000;
const MAX_HORIZON: u64 = 1_000_000_000_000;
/// The most coordinates, times constraints if there are any. Each lane of each thread holds a few such arrays.
const MAX_SIZE: usize = 100_000;
/// Constants stay far enough from overflow that no sum over a run can reach it.
const MAX_CONSTANT: f64 = 1e15;
/// The streams that all trials share; no trial has an index this high.
pub(crate) const COST_STREAM: u64 = u64::MAX;
const CONSTRAINT_STREAM: u64 = u64::MAX - 1;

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

/// A scenario that has been checked, with its learner and its certificates' constants fixed.
pub struct Plan {
    pub(crate) scenario: Scenario,
    pub(crate) set: AnySet,
    pub(crate) mean: Vec<f64>,
    /// `G D T`.
    pub(crate) trivial_regret: f64,
    pub(crate) player: Player,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) certifiers: Vec<(Metric, Certifier<AnySet>)>,
    pub(crate) shared_costs: OnceLock<SharedCosts>,
}

fn within(name: &'static str, value: u64, most: u64) -> Result<(), Error> {
    if (1..=most).contains(&value) {
        Ok(())
    } else {
        Err(Error::invalid(name, format!("must be between 1 and {most}, got {value}")))
    }
}

fn moderate(name: &'static str, value: f64) -> Result<f64, Error> {
    if value.abs() <= MAX_CONSTANT {
        Ok(value)
    } else {
        Err(Error::invalid(name, format!("must be at most 1e15 in size, got {value:?}")))
    }
}

fn padded(name: &'static str, leading: &[f64], dimension: usize) -> Result<Vec<f64>, Error> {
    if leading.len() > dimension {
        return Err(Error::Shape { name, expected: dimension, found: leading.len() });
    }
    (0..dimension).map(|index| moderate(name, leading.get(index).copied().unwrap_or(0.0))).collect()
}

/// The constants that bounds and default settings are made from.
pub(crate) struct Geometry<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) set: &'a AnySet,
}

impl Geometry<'_> {
    /// The largest norm of a decision.
    pub(crate) fn reach(&self) -> f64 {
        let ball = self.set.enclosing_ball();
        vector::norm(ball.centre()) + ball.radius()
    }

    pub(crate) fn gradient_bound(&self) -> f64 {
        let losses = &self.scenario.losses;
        // The epochs' minimisers are in the set.
        let cost =
            if losses.costs == Costs::Epochs { 0.0 } else { vector::norm(&losses.mean) + losses.size.abs() };
        (losses.strong_convexity * self.reach() + cost).max(1e-30)
    }

    /// A sure bound on the noisy gradients, if there is one.
    pub(crate) fn sure_bound(&self) -> Option<f64> {
        Some(self.gradient_bound() + self.scenario.noise.bound()? * (self.scenario.dimension as f64).sqrt())
    }

    /// The sub-Gaussian scale of an independent cost about its mean.
    pub(crate) fn cost_noise(&self) -> f64 {
        self.scenario.losses.size.abs() / (self.scenario.dimension as f64).sqrt()
    }

    pub(crate) fn lipschitz(&self, constraints: &[Quadratic]) -> f64 {
        constraints
            .iter()
            .map(|constraint| vector::norm(&constraint.slope) + constraint.curvature * self.reach())
            .fold(0.0, f64::max)
    }

    fn player(&self) -> Result<Player, Error> {
        let Scenario { learner, losses, horizon, constraints, .. } = self.scenario;
        if let Some(constraints) = constraints {
            return self.limited(constraints).map(|limited| Player::Limited(Box::new(limited)));
        }
        let strong_convexity = losses.strong_convexity;
        let step = match learner.name {
            LearnerName::Paper => Step::Paper { strong_convexity },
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

    /// The certificates that `player`'s feedback allows, told that the noise has this scale.
    fn certifiers(&self, player: &Player, noise: f64) -> Result<Vec<(Metric, Certifier<AnySet>)>, Error> {
        let Scenario { losses, delta, horizon, certificates, .. } = self.scenario;
        let certifier =
            |gradients| Certifier::new(self.set.clone(), losses.strong_convexity, gradients, *delta);
        let mut kinds = Vec::new();
        match player {
            Player::Limited(limited) if *certificates => {
                let law = ConstraintLaw::IndependentAt { noise: noise.min(limited.clip), horizon: *horizon };
                return Ok(vec![(
                    Metric::Certificate,
                    certifier(Gradients::Exact)?.with_constraints(limited.constraints.len(), law)?,
                )]);
            }
            Player::Gradient(..) if *certificates => {
                let bounded = self.sure_bound().map(|gradient_bound| Gradients::Bounded { gradient_bound });
                kinds.push((Metric::Certificate, Gradients::Noisy { noise }));
                if noise > 0.0 {
                    kinds.push((Metric::OneComparatorCertificate, Gradients::NoisyOneComparator { noise }));
                    kinds.extend(bounded.map(|bounded| (Metric::BoundedCertificate, bounded)));
                }
                if losses.costs == Costs::Independent {
                    let noise = libm::hypot(noise, self.cost_noise());
                    kinds.push((
                        Metric::RiskCertificate,
                        bounded.unwrap_or(Gradients::NoisyOneComparator { noise }),
                    ));
                }
            }
            _ => {}
        }
        kinds.into_iter().map(|(metric, gradients)| Ok((metric, certifier(gradients)?))).collect()
    }

    fn check(&self, player: &Player) -> Result<(), Error> {
        let Scenario { losses, noise, stop_at, certificates, dimension, .. } = self.scenario;
        let has_gradients = matches!(player, Player::Gradient(..));
        let ball = self.set.enclosing_ball();
        let diameter = self.set.diameter();
        let (name, problem) = match losses.costs {
            Costs::Adaptive if !has_gradients => {
                ("adaptive costs", "follow the gradient noise, so they need a gradient learner")
            }
            Costs::Epochs
                if *dimension != 1 || ball.centre()[0] != ball.radius() || !losses.mean.is_empty() =>
            {
                ("epoch costs", "need dimension 1, a set box:0:D and no mean")
            }
            Costs::Epochs
                if noise.scale * (2.0 * std::f64::consts::LN_2).sqrt()
                    > losses.strong_convexity * diameter * diameter =>
            {
                ("epoch costs", "need noise of at most strong_convexity D^2 / sqrt(2 ln 2)")
            }
            Costs::Epochs if matches!(player, Player::Limited(_)) || losses.strong_convexity == 0.0 => {
                ("epoch costs", "need strongly convex losses and no constraints")
            }
            costs
                if stop_at.is_some() && !(costs == Costs::Independent && has_gradients && *certificates) =>
            {
                ("stop_at", "needs independent costs, a gradient learner and certificates")
            }
            _ => return stop_at.map_or(Ok(()), |level| check::positive("stop_at", level).map(drop)),
        };
        Err(Error::invalid(name, problem))
    }
}

impl Plan {
    /// Checks a scenario.
    pub fn new(scenario: Scenario) -> Result<Self, Error> {
        let noise = scenario.noise.scale;
        Self::misinformed(scenario, noise)
    }

    /// A plan whose certificates are told this noise level, true or not: for tests that must be able to fail.
    pub fn misinformed(scenario: Scenario, noise: f64) -> Result<Self, Error> {
        if scenario.version != 1 {
            return Err(Error::invalid(
                "version",
                format!("{} of the scenario format is unknown; this release reads 1", scenario.version),
            ));
        }
        within("trials", scenario.trials, MAX_TRIALS)?;
        within("horizon", scenario.horizon, MAX_HORIZON)?;
        within("dimension", scenario.dimension as u64, MAX_SIZE as u64)?;
        check::probability("delta", scenario.delta)?;
        moderate("noise", check::non_negative("noise", scenario.noise.scale)?)?;
        moderate(
            "strong_convexity",
            check::non_negative("strong_convexity", scenario.losses.strong_convexity)?,
        )?;
        moderate("size", scenario.losses.size)?;
        let mean = padded("mean", &scenario.losses.mean, scenario.dimension)?;
        let set = AnySet::parse(&scenario.set, scenario.dimension)?;
        let geometry = Geometry { scenario: &scenario, set: &set };
        moderate("the set", geometry.reach())?;
        let player = geometry.player()?;
        geometry.check(&player)?;
        let certifiers = geometry.certifiers(&player, noise)?;

        let trivial_regret = geometry.gradient_bound() * set.diameter() * scenario.horizon as f64;

        let mut metrics = vec![Metric::Regret];
        match (&player, scenario.losses.costs) {
            (Player::Limited(_), _) => metrics.extend([
                Metric::Violation,
                Metric::PerRoundViolation,
                Metric::WorstRound,
                Metric::Multipliers,
                Metric::ComparatorGap,
            ]),
            (_, Costs::Epochs) => metrics.push(Metric::EpochRegret),
            (Player::Gradient(..), Costs::Independent) => {
                metrics.extend([Metric::ExcessRisk, Metric::PseudoRegret, Metric::StochasticRegret]);
            }
            _ => {}
        }
        metrics.extend(certifiers.iter().map(|&(metric, _)| metric));
        if scenario.stop_at.is_some() {
            metrics.extend([Metric::StoppingRound, Metric::RiskAtStop]);
        }
        Ok(Self {
            scenario,
            set,
            mean,
            trivial_regret,
            player,
            metrics,
            certifiers,
            shared_costs: OnceLock::new(),
        })
    }

    /// The scenario.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// What each trial yields.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    pub(crate) fn geometry(&self) -> Geometry<'_> {
        Geometry { scenario: &self.scenario, set: &self.set }
    }

    pub(crate) fn certifier(&self, metric: Metric) -> Option<&Certifier<AnySet>> {
        self.certifiers.iter().find(|(held, _)| *held == metric).map(|(_, certifier)| certifier)
    }
}
