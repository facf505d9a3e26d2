//! A scenario, checked and made ready to run.

use std::sync::OnceLock;

use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::sets::{AnySet, Set};
use regretta::{Error, check};

use crate::geometry::Geometry;
use crate::kernel::SharedCosts;
use crate::limits::{MAX_HORIZON, MAX_SIZE, MAX_TRIALS, moderate, padded, within};
use crate::player::Player;
use crate::scenario::{Costs, LearnerName};
use crate::{Metric, Scenario};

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

impl Geometry<'_> {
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
