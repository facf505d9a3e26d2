//! A scenario, checked and made ready to run.

use std::sync::OnceLock;

use regretta::Error;
use regretta::certificates::{Certifier, ConstraintLaw, Gradients};
use regretta::learners::{Setup, Vectorise};
use regretta::numerics::saddle::Quadratic;
use regretta::sets::{AnySet, Set};

use crate::feedback::{Feedback, Probing};
use crate::geometry::Geometry;
use crate::kernel::SharedCosts;
use crate::learner::Factory;
use crate::limits::{moderate, padded};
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
    /// Each window spends an equal share of delta, so that their certificates hold together.
    pub(crate) window_certifier: Option<Certifier<AnySet>>,
    pub(crate) sizes: [f64; 2],
    pub(crate) shared_costs: OnceLock<SharedCosts>,
}

impl Geometry<'_> {
    fn certifier(&self, gradients: Gradients, delta: f64) -> Result<Certifier<AnySet>, Error> {
        Certifier::new(self.set.clone(), self.scenario.losses.strong_convexity, gradients, delta)
    }

    /// See [`Certifier::value_of`].
    fn sizes(&self, feedback: &Feedback) -> [f64; 2] {
        match feedback {
            Feedback::Constrained(limited) => {
                [self.gradient_bound(), self.largest_constraint(&limited.constraints, limited.clip)]
            }
            _ => [self.largest_gradient(), 0.0],
        }
    }

    /// The certificates that the feedback allows, told that the noise has this scale.
    fn certifiers(&self, feedback: &Feedback, noise: f64) -> Result<Vec<(Metric, Certifier<AnySet>)>, Error> {
        let Scenario { losses, delta, horizon, certificates, .. } = self.scenario;
        let certifier = |gradients| self.certifier(gradients, *delta);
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

    fn window_certifier(&self, feedback: &Feedback, noise: f64) -> Result<Option<Certifier<AnySet>>, Error> {
        let Scenario { delta, window, certificates, .. } = self.scenario;
        let share = delta / self.scenario.windows() as f64;
        let is_wanted = *certificates && window.is_some() && matches!(feedback, Feedback::Gradients(_));
        is_wanted.then(|| self.certifier(Gradients::Noisy { noise }, share)).transpose()
    }
}

/// What each trial yields, in the order of [`Metric`].
fn metrics(
    scenario: &Scenario,
    feedback: &Feedback,
    certifiers: &[(Metric, Certifier<AnySet>)],
    certifies_windows: bool,
) -> Vec<Metric> {
    let mut metrics = vec![Metric::Regret];
    match (feedback, scenario.losses.costs) {
        (Feedback::Constrained(limited), _) => {
            metrics.extend([
                Metric::Violation,
                Metric::PerRoundViolation,
                Metric::WorstRound,
                Metric::ComparatorGap,
            ]);
            metrics.extend(limited.rule.map(|_| Metric::Multipliers));
        }
        (_, Costs::Epochs) => metrics.push(Metric::EpochRegret),
        (Feedback::Gradients(_), Costs::Independent) => {
            metrics.extend([Metric::ExcessRisk, Metric::PseudoRegret, Metric::StochasticRegret]);
        }
        _ => {}
    }
    if matches!(feedback, Feedback::Values(Probing { certifier: Some(_), .. })) {
        metrics.push(Metric::Certificate);
    }
    metrics.extend(certifiers.iter().map(|&(metric, _)| metric));
    if scenario.stop_at.is_some() {
        metrics.extend([Metric::StoppingRound, Metric::RiskAtStop]);
    }
    if scenario.dynamic {
        metrics.extend([Metric::DynamicRegret, Metric::PathLength]);
    }
    let windows = 0..scenario.windows() as u16;
    if scenario.window.is_some() {
        metrics.extend(windows.clone().map(Metric::WindowRegret).chain([Metric::SwitchingRegret]));
    }
    if certifies_windows {
        metrics.extend(windows.map(Metric::WindowCertificate).chain([Metric::SwitchingCertificate]));
    }
    metrics.sort_unstable();
    metrics
}

impl Plan {
    /// Checks a scenario.
    pub fn new(scenario: Scenario) -> Result<Self, crate::Error> {
        let noise = scenario.noise.scale;
        let plan = Self::misinformed(scenario, noise)?;
        if plan.scenario.deep_tail.is_some() {
            plan.deep_threads(1)?;
        }
        Ok(plan)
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
    #[doc(hidden)]
    pub fn misinformed(mut scenario: Scenario, noise: f64) -> Result<Self, Error> {
        scenario.check_numbers()?;
        scenario.deep_tail = scenario.deep_tail.map(|deep| deep.checked(scenario.delta)).transpose()?;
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
        let window_certifier = geometry.window_certifier(&feedback, noise)?;
        let trivial_regret = geometry.gradient_bound() * set.diameter() * scenario.horizon as f64;
        let metrics = metrics(&scenario, &feedback, &certifiers, window_certifier.is_some());
        Ok(Self {
            sizes: geometry.sizes(&feedback),
            scenario,
            set,
            mean,
            trivial_regret,
            feedback,
            learner,
            metrics,
            certifiers,
            window_certifier,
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

    /// A metric's place in a trial's row.
    pub(crate) fn column(&self, metric: Metric) -> Option<usize> {
        self.metrics.binary_search(&metric).ok()
    }

    /// What no regret over so many rounds can exceed.
    pub(crate) fn trivial_over(&self, rounds: u64) -> f64 {
        self.trivial_regret * (rounds as f64 / self.scenario.horizon as f64)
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
