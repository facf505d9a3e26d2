//! A scenario, checked and made ready to run.

use std::sync::OnceLock;

use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::learners::{Setup, Vectorise};
use regretta::numerics::saddle::Quadratic;
use regretta::sets::{AnySet, Set};
use regretta::{Error, check};

use crate::feedback::Feedback;
use crate::geometry::Geometry;
use crate::kernel::SharedCosts;
use crate::learner::Factory;
use crate::limits::{MAX_HORIZON, MAX_SIZE, MAX_TRIALS, moderate, padded, within};
use crate::scenario::{Costs, LearnerName};
use crate::{Metric, Scenario};

/// A scenario that has been checked, with its learner and its certificates' constants fixed.
pub struct Plan {
    pub(crate) scenario: Scenario,
    pub(crate) set: AnySet,
    pub(crate) mean: Vec<f64>,
    /// `G D T`.
    pub(crate) trivial_regret: f64,
    pub(crate) feedback: Feedback,
    /// `None` for a bandit learner, and for a learner that is yet to be supplied.
    pub(crate) learner: Option<Box<dyn Factory>>,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) certifiers: Vec<(Metric, Certifier<AnySet>)>,
    pub(crate) shared_costs: OnceLock<SharedCosts>,
}

impl Geometry<'_> {
    /// The certificates that the feedback allows, told that the noise has this scale.
    fn certifiers(&self, feedback: &Feedback, noise: f64) -> Result<Vec<(Metric, Certifier<AnySet>)>, Error> {
        let Scenario { losses, delta, horizon, certificates, .. } = self.scenario;
        let certifier =
            |gradients| Certifier::new(self.set.clone(), losses.strong_convexity, gradients, *delta);
        let mut kinds = Vec::new();
        match feedback {
            Feedback::Constrained(limited) if *certificates => {
                let law = ConstraintLaw::IndependentAt { noise: noise.min(limited.clip), horizon: *horizon };
                return Ok(vec![(
                    Metric::Certificate,
                    certifier(Gradients::Exact)?.with_constraints(limited.constraints.len(), law)?,
                )]);
            }
            Feedback::Gradients(..) if *certificates => {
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

    fn check(&self, feedback: &Feedback) -> Result<(), Error> {
        let Scenario { losses, noise, stop_at, certificates, dimension, .. } = self.scenario;
        let has_gradients = matches!(feedback, Feedback::Gradients(..));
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
            Costs::Epochs
                if matches!(feedback, Feedback::Constrained(_)) || losses.strong_convexity == 0.0 =>
            {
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
    pub fn new(scenario: Scenario) -> Result<Self, crate::Error> {
        let noise = scenario.noise.scale;
        Ok(Self::misinformed(scenario, noise)?)
    }

    /// Checks a scenario, and plays it with the learner that `make` gives in place of the one that it names.
    ///
    /// The learner sees gradients, and the constraints if there are any. It gets the certificates that a
    /// built-in one does. A decision outside the set ends the run with [`OutsideSet`](crate::Error::OutsideSet).
    pub fn with_learner<V: Vectorise + Send + Sync + 'static>(
        mut scenario: Scenario,
        make: impl FnOnce(&Setup) -> Result<V, Error>,
    ) -> Result<Self, crate::Error> {
        scenario.learner.name = LearnerName::Own;
        let mut plan = Self::new(scenario)?;
        plan.learner = Some(Box::new(make(&plan.geometry().setup())?));
        Ok(plan)
    }

    /// A plan whose certificates are told this noise level, true or not: for tests that must be able to fail.
    pub fn misinformed(mut scenario: Scenario, noise: f64) -> Result<Self, Error> {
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
        if scenario.learner.name == LearnerName::Auto {
            let is_limited = scenario.constraints.is_some();
            scenario.learner.name =
                if is_limited { LearnerName::DriftPlusPenalty } else { LearnerName::Paper };
        }
        let mean = padded("mean", &scenario.losses.mean, scenario.dimension)?;
        let set = AnySet::parse(&scenario.set, scenario.dimension)?;
        let geometry = Geometry { scenario: &scenario, set: &set };
        moderate("the set", geometry.reach())?;
        let feedback = geometry.feedback()?;
        let learner = geometry.learner(&feedback)?;
        geometry.check(&feedback)?;
        let certifiers = geometry.certifiers(&feedback, noise)?;

        let trivial_regret = geometry.gradient_bound() * set.diameter() * scenario.horizon as f64;

        let mut metrics = vec![Metric::Regret];
        match (&feedback, scenario.losses.costs) {
            (Feedback::Constrained(_), _) => metrics.extend([
                Metric::Violation,
                Metric::PerRoundViolation,
                Metric::WorstRound,
                Metric::Multipliers,
                Metric::ComparatorGap,
            ]),
            (_, Costs::Epochs) => metrics.push(Metric::EpochRegret),
            (Feedback::Gradients(..), Costs::Independent) => {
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
            feedback,
            learner,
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

    /// The loss of a fixed decision over some rounds, given the sum of their costs.
    pub(crate) fn loss_over(&self, rounds: u64, cost_sum: Vec<f64>) -> Quadratic {
        let curvature = self.scenario.losses.strong_convexity * rounds as f64;
        Quadratic { anchor: vec![0.0; cost_sum.len()], constant: 0.0, slope: cost_sum, curvature }
    }

    pub(crate) fn geometry(&self) -> Geometry<'_> {
        Geometry { scenario: &self.scenario, set: &self.set }
    }

    pub(crate) fn certifier(&self, metric: Metric) -> Option<&Certifier<AnySet>> {
        self.certifiers.iter().find(|(held, _)| *held == metric).map(|(_, certifier)| certifier)
    }
}
