//! `bound`: every bound that applies to some constants, and the rounds that each needs to reach a level.

mod outcome;

pub(crate) use outcome::lower_claim;
use regretta::bounds::catalogue::{self, Entry, Quantity};
use regretta::bounds::{
    BanditProblem, Constants, ConstrainedProblem, ConstraintConstants, Probes, Problem, lemmas, rounds_until,
};
use regretta::learners::{DualSteps, DualUpdate};
use regretta::{Guarantee, check};
use regretta_report::{Series, Stroke};
use serde::{Deserialize, Serialize};

use crate::outcome::as_object;
use crate::{DEFAULT_DELTA, Error};

/// The constants. The defaults are those of the paper's Experiment 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The losses' strong convexity; with --constraints it may be 0 [default: 1]
    #[arg(long, value_name = "ALPHA")]
    strong_convexity: Option<f64>,
    /// A bound on the norm of the true gradients [default: 3]
    #[arg(long, value_name = "G")]
    gradient_bound: Option<f64>,
    /// The sub-Gaussian scale of the gradient noise [default: 0.15]
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f64>,
    /// The decision set's diameter [default: 2]
    #[arg(long, value_name = "D")]
    diameter: Option<f64>,
    /// The number of coordinates [default: 5]
    #[arg(long)]
    dimension: Option<usize>,
    /// The number of rounds [default: 1000]
    #[arg(long, value_name = "T")]
    horizon: Option<u64>,
    /// Also find the rounds until the average regret is at most this
    #[arg(long, value_name = "LEVEL")]
    average_regret: Option<f64>,
    /// A certain bound on the noisy gradients, which makes Azuma's curve a guarantee
    #[arg(long, hide_short_help = true, value_name = "G")]
    sure_gradient_bound: Option<f64>,
    /// For independent, identically distributed losses: sigma_V (the gradient bound always serves)
    #[arg(long, hide_short_help = true, value_name = "SIGMA_V")]
    loss_noise: Option<f64>,
    /// For bandit feedback: the sub-Gaussian scale of the noise on the values
    #[arg(long, hide_short_help = true, help_heading = "Bandit feedback", value_name = "SIGMA")]
    value_noise: Option<f64>,
    /// A bound on the size of the losses, for the one-point learner
    #[arg(long, hide_short_help = true, help_heading = "Bandit feedback", value_name = "C")]
    value_bound: Option<f64>,
    /// The radius of a ball inside the set [default: the set is taken to be a ball]
    #[arg(long, hide_short_help = true, help_heading = "Bandit feedback", value_name = "R")]
    inner_radius: Option<f64>,
    /// The number of stochastic long-run constraints; needs the four flags below
    #[arg(long, hide_short_help = true, help_heading = "Long-run constraints", value_name = "M")]
    constraints: Option<usize>,
    /// Their Lipschitz constant
    #[arg(long, hide_short_help = true, help_heading = "Long-run constraints", value_name = "L")]
    constraint_lipschitz: Option<f64>,
    /// A bound on their size, with the noise
    #[arg(long, hide_short_help = true, help_heading = "Long-run constraints", value_name = "B")]
    constraint_bound: Option<f64>,
    /// The sub-Gaussian scale of their noise
    #[arg(long, hide_short_help = true, help_heading = "Long-run constraints", value_name = "SIGMA")]
    constraint_noise: Option<f64>,
    /// The room with which some decision meets them all
    #[arg(long, hide_short_help = true, help_heading = "Long-run constraints", value_name = "ZETA")]
    slater_margin: Option<f64>,
    /// The probability with which a bound may fail.
    #[arg(skip)]
    pub delta: Option<f64>,
}

type Keyed<T> = Vec<(&'static str, T)>;

struct Request<'a> {
    settings: &'a Settings,
    constants: Constants,
}

impl Request<'_> {
    fn problem(&self, noise: f64, horizon: u64) -> Result<Problem, regretta::Error> {
        Constants { noise, horizon, ..self.constants }.problem()
    }

    fn strongly_convex(&self, horizon: u64) -> Result<Vec<Entry>, regretta::Error> {
        let settings = self.settings;
        let problem = self.problem(self.constants.noise, horizon)?;
        let mut bounds = catalogue::theorem_1(&problem).to_vec();
        bounds.push(catalogue::damped(&problem, problem.best_damping())?);
        bounds.push(catalogue::azuma(&problem, settings.sure_gradient_bound)?);
        if let Some(loss_noise) = settings.loss_noise {
            bounds.extend(catalogue::independent(&problem, loss_noise)?);
        }
        if let Some(noise) = settings.value_noise {
            // Any point of the set is within a diameter of the inner ball's far side.
            let inner = settings.inner_radius.unwrap_or(self.constants.diameter / 2.0);
            let one = settings.value_bound.map(|value_bound| Probes::One { value_bound });
            for probes in one.into_iter().chain([Probes::Two]) {
                let bandit = BanditProblem::new(
                    self.problem(noise, horizon)?,
                    inner,
                    self.constants.diameter - inner,
                    probes,
                )?;
                let mut entry = catalogue::bandit(&bandit, bandit.best_radius())?;
                let holds_ball = format!("the set holds a ball of radius {inner}");
                entry.guarantee = entry.guarantee.assuming(regretta::Status::Assumed, holds_ball);
                bounds.push(entry);
            }
        }
        Ok(bounds)
    }

    fn constrained(&self, horizon: u64) -> Result<Vec<Entry>, regretta::Error> {
        let Settings {
            constraints,
            constraint_lipschitz,
            constraint_bound,
            constraint_noise,
            slater_margin,
            ..
        } = *self.settings;
        let constants = match (
            constraints,
            [constraint_lipschitz, constraint_bound, constraint_noise, slater_margin],
        ) {
            (Some(count), [Some(lipschitz), Some(bound), Some(noise), Some(margin)]) => {
                ConstraintConstants::new(count, lipschitz, bound, noise, margin)?
            }
            (None, [None, None, None, None]) => return Ok(Vec::new()),
            _ => {
                let problem = "need all of --constraints, --constraint-lipschitz, --constraint-bound, --constraint-noise and --slater-margin";
                return Err(regretta::Error::invalid("long-run constraints", problem));
            }
        };
        let problem = ConstrainedProblem::new(
            self.constants.gradient_bound,
            self.constants.diameter,
            constants,
            horizon,
            self.constants.delta,
        )?;
        let steps = DualSteps::balanced(self.constants.diameter, self.constants.gradient_bound, horizon)?;
        let [observed, drift] = [DualUpdate::Observed, DualUpdate::DriftPlusPenalty]
            .map(|update| catalogue::primal_dual(&problem, steps, update));
        Ok([observed, drift, catalogue::theorem_3(&problem)].concat())
    }

    fn upper(&self, horizon: u64) -> Result<Vec<Entry>, regretta::Error> {
        let constrained = self.constrained(horizon)?;
        let mut bounds = if self.constants.strong_convexity == 0.0 && !constrained.is_empty() {
            Vec::new()
        } else {
            self.strongly_convex(horizon)?
        };
        bounds.extend(constrained);
        Ok(bounds)
    }

    fn lower(&self, horizon: u64) -> Result<Vec<Entry>, regretta::Error> {
        let mut bounds = vec![catalogue::lower_with_gradients(&self.problem(self.constants.noise, horizon)?)];
        if let Some(noise) = self.settings.value_noise {
            let problem = self.problem(noise, horizon)?;
            bounds.push(catalogue::lower_with_values(&problem));
            bounds.extend(catalogue::lower_on_epochs(&problem));
        }
        Ok(bounds)
    }

    fn lemmas(&self, horizon: u64) -> Result<Keyed<f64>, regretta::Error> {
        let mut values = vec![(
            "noise_norm",
            lemmas::noise_norm(
                self.constants.noise,
                self.constants.dimension,
                horizon,
                self.constants.delta,
            )?,
        )];
        if self.settings.loss_noise.is_some() && self.constants.strong_convexity > 0.0 {
            values.push((
                "iterate_error",
                lemmas::iterate_error(&self.problem(self.constants.noise, horizon)?),
            ));
        }
        Ok(values)
    }
}

/// The bounds.
#[derive(Debug, Serialize)]
pub struct Outcome {
    /// The constants used, with the defaults filled in.
    settings: Settings,
    #[serde(serialize_with = "as_object")]
    bounds: Keyed<Guarantee>,
    #[serde(serialize_with = "as_object")]
    lower_bounds: Keyed<Guarantee>,
    /// For each bound on the regret, the least horizon with the average regret asked for.
    #[serde(serialize_with = "as_object")]
    rounds_needed: Keyed<Option<u64>>,
    #[serde(serialize_with = "as_object")]
    lemmas: Keyed<f64>,
    #[serde(skip)]
    curves: Vec<Series>,
}

fn is_on_regret(entry: &Entry) -> bool {
    !(matches!(entry.on, Quantity::Violation | Quantity::ExcessRisk) || entry.key.ends_with("as_printed"))
}

fn keyed(entries: Vec<Entry>) -> Keyed<Guarantee> {
    entries.into_iter().map(|entry| (entry.key, entry.guarantee)).collect()
}

/// Computes the bounds.
pub fn run(mut settings: Settings) -> Result<Outcome, Error> {
    let defaults = Constants::default();
    let horizon = *settings.horizon.get_or_insert(defaults.horizon);
    let constants = Constants {
        strong_convexity: check::non_negative(
            "strong_convexity",
            *settings.strong_convexity.get_or_insert(defaults.strong_convexity),
        )?,
        gradient_bound: *settings.gradient_bound.get_or_insert(defaults.gradient_bound),
        noise: *settings.noise.get_or_insert(defaults.noise),
        diameter: *settings.diameter.get_or_insert(defaults.diameter),
        dimension: *settings.dimension.get_or_insert(defaults.dimension),
        delta: *settings.delta.get_or_insert(DEFAULT_DELTA),
        horizon,
    };
    let request = Request { settings: &settings, constants };
    let bounds = request.upper(horizon)?;
    let lower_bounds = if constants.strong_convexity > 0.0 { request.lower(horizon)? } else { Vec::new() };
    let mut rounds_needed = Vec::new();
    let mut curves = Vec::new();
    for (index, Entry { key, guarantee: bound, .. }) in
        bounds.iter().enumerate().filter(|(_, entry)| is_on_regret(entry))
    {
        let at = |horizon| Ok(request.upper(horizon)?.swap_remove(index).guarantee);
        if let Some(level) = settings.average_regret.filter(|_| bound.reference.is_none()) {
            rounds_needed.push((*key, rounds_until(level, at)?));
        }
        let horizons = (0..=40).map(|step| libm::pow(100.0 * horizon as f64, f64::from(step) / 40.0) as u64);
        let points = horizons.filter_map(|horizon| Some((horizon as f64, at(horizon).ok()?.value?)));
        curves.push(Series::new(key.replace('_', " "), Stroke::Solid, curves.len(), points));
    }
    let lemmas = request.lemmas(horizon)?;
    Ok(Outcome {
        settings,
        bounds: keyed(bounds),
        lower_bounds: keyed(lower_bounds),
        rounds_needed,
        lemmas,
        curves,
    })
}
