//! `learn --stop-at`: gradient descent on rows drawn with replacement, until C3 certifies the excess risk.
//!
//! The columns are standardised before the first round and never again, as the certificate requires.

use std::fmt;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::certificates::{Certifier, Gradients};
use regretta::learners::{Ogd, Step};
use regretta::models::{Feature, Loss, Objective};
use regretta::numerics::vector::{dot, norm};
use regretta::sets::Ball;
use regretta::{Guarantee, Learner, Status, check};
use regretta_data::Input;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use serde::Serialize;

use super::page::weights_section;
use super::{Flags, Learn, Settings, Stream};
use crate::driver::{BadRows, Caller, Command, Job, Round, Setup};
use crate::outcome::as_object;
use crate::text::{self, Fact, fact, number};
use crate::{DEFAULT_DELTA, Error, Monitor, keep_apart};

/// The most cells, as the rows are held in memory.
const MAX_CELLS: usize = 100_000_000;

/// When to stop resampling.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Stopping {
    /// Resample the file, and stop once the excess risk is certified below this; --ridge and --radius then apply to standardised data
    #[arg(long, value_name = "EPSILON", conflicts_with_all = ["state", "predictions", "learner", "served", "delay", "batch", "max_loss", "window"])]
    pub(super) stop_at: Option<f64>,
    /// With --stop-at: give up after this many rounds
    #[arg(long, value_name = "N", default_value_t = 100_000_000, requires = "stop_at")]
    max_rounds: u64,
    /// With --stop-at: the seed of the resampling
    #[arg(long, default_value_t = 0, requires = "stop_at")]
    seed: u64,
}

/// Dense rows of mean 0 and variance 1, each with a 1 at its end.
struct Standardised {
    rows: Vec<Vec<f64>>,
    targets: Vec<f64>,
    /// The mean and the standard deviation of each feature.
    moments: Vec<(f64, f64)>,
    /// Those of the target; (0, 1) for labels.
    target_moments: (f64, f64),
}

fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, first) = (values.len() as f64, values.clone().next().unwrap_or(0.0));
    let mean = first + values.clone().map(|value| value - first).sum::<f64>() / count;
    let deviation = (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt();
    (mean, if deviation > 1e-100 { deviation } else { 1.0 })
}

impl Standardised {
    fn read(
        learn: &mut Learn,
        input: &mut Input<'_>,
        mut bad_rows: BadRows,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let mut rows = Vec::new();
        let mut targets = Vec::new();
        let mut width = 0;
        while let Some(read) = input.advance().map(|has_row| has_row.then_some(())).transpose() {
            crate::monitor::pulse(monitor, rows.len() as u64)?;
            let Round { context, outcome: target } = match read.and_then(|()| learn.read(input, monitor)) {
                Ok(Some(round)) => round,
                Ok(None) => continue,
                Err(error) => {
                    bad_rows.skip(error, monitor)?;
                    learn.skipped();
                    continue;
                }
            };
            width = context.features.last().map_or(width, |&(index, _)| width.max(index as usize + 1));
            if (rows.len() + 1) * (width + 1) > MAX_CELLS {
                return Err(Error::input(format!(
                    "{}: --stop-at takes at most {MAX_CELLS} cells",
                    input.name()
                )));
            }
            let mut row = vec![0.0; width];
            context.features.iter().for_each(|&(index, value)| row[index as usize] = value);
            rows.push(row);
            targets.push(target);
        }
        if rows.is_empty() {
            return Err(Error::input(format!("{}: there is no usable row with a target", input.name())));
        }
        learn.state().schema.refuse_ids(true)?;
        let stream = learn.state();
        rows.iter_mut().for_each(|row| row.resize(width, 0.0));
        let target_moments =
            if stream.loss() == Loss::Squared { moments(targets.iter().copied()) } else { (0.0, 1.0) };
        let moments: Vec<_> = (0..width).map(|column| moments(rows.iter().map(|row| row[column]))).collect();
        targets.iter_mut().for_each(|target| *target = (*target - target_moments.0) / target_moments.1);
        for row in &mut rows {
            row.iter_mut()
                .zip(&moments)
                .for_each(|(value, (mean, deviation))| *value = (*value - mean) / deviation);
            row.push(1.0);
        }
        Ok(Self { rows, targets, moments, target_moments })
    }

    /// A sure bound on the gradient of any row at any point of the ball.
    fn gradient_bound(&self, objective: &Objective, radius: f64) -> f64 {
        let of_row = |(row, target): (&Vec<f64>, &f64)| {
            norm(row)
                * if objective.loss == Loss::Squared {
                    2.0 * (radius * norm(row) + target.abs())
                } else {
                    1.0
                }
        };
        self.rows.iter().zip(&self.targets).map(of_row).fold(0.0, f64::max) + objective.ridge * radius
    }

    fn raw_weights(&self, weights: &[f64]) -> (f64, Vec<Feature>) {
        let (centre, unit) = self.target_moments;
        let raw: Vec<Feature> = (0..)
            .zip(weights.iter().zip(&self.moments).map(|(weight, (_, deviation))| unit * weight / deviation))
            .collect();
        let shift: f64 = raw.iter().zip(&self.moments).map(|((_, weight), (mean, _))| weight * mean).sum();
        (centre + unit * weights[self.moments.len()] - shift, raw)
    }
}

/// What the resampling found.
#[derive(Debug, Serialize)]
pub(super) struct Outcome {
    rounds: u64,
    rows: usize,
    skipped_rows: u64,
    /// Whether the certificate reached the level.
    limit_met: bool,
    /// The averaged model's mean loss on the file.
    mean_loss: f64,
    /// A bound on that model's excess risk.
    certificate: Guarantee,
    intercept: f64,
    #[serde(serialize_with = "as_object")]
    weights: Vec<(String, f64)>,
    settings: Settings,
    #[serde(skip)]
    trace: Vec<(f64, f64)>,
    #[serde(skip)]
    source: (String, Option<String>),
}

/// Runs until the excess risk is certified below `level`, or for the job's most rounds.
pub(super) fn run(job: &Job<Flags>, level: f64, caller: &Caller<'_>) -> Result<Outcome, Error> {
    let Stopping { max_rounds, seed, .. } = job.flags.stopping;
    let monitor = caller.monitor;
    let delta = caller.delta.unwrap_or(DEFAULT_DELTA);
    check::positive("--stop-at", level)?;
    check::count("--max-rounds", max_rounds)?;
    keep_apart(caller.frame.is_none().then_some(&job.file), &[caller.report])?;
    let mut stream = Stream::new(job.flags.settings.clone())?;
    stream.schema.keeps_origin = false;
    let keep_waiting = || monitor.keep_waiting();
    let target = job.flags.settings.target.as_deref();
    let mut input = caller.open(&job.file, &mut job.reading.clone(), target, &keep_waiting)?;
    let setup = Setup { caller, reading: &job.reading, is_live: false, has_row: false, resumes: false };
    let mut learn = Learn::begin(&job.flags, Some(stream), &mut input, &setup)?;
    let data = Standardised::read(&mut learn, &mut input, BadRows::new(job.on_bad_row), monitor)?;
    let stream = learn.state();
    let objective = *stream.predictor.model().objective();
    let radius = objective.radius.unwrap_or(if objective.loss == Loss::Squared { 2.0 } else { 5.0 });
    let ball = Ball::new(data.moments.len() + 1, radius)?;
    let bounded = Gradients::Bounded { gradient_bound: data.gradient_bound(&objective, radius) };
    let (mut learner, mut certifier) =
        (Ogd::new(ball.clone(), Step::Adaptive)?, Certifier::new(ball, objective.ridge, bounded, delta)?);
    // Losses go back to the target's units.
    let unit = data.target_moments.1 * data.target_moments.1;
    let (mut random, mut gradient, mut trace) =
        (ChaCha8Rng::seed_from_u64(seed), learner.decide().to_vec(), Vec::new());
    let (mut risk, mut next_look) = (f64::INFINITY, 1);
    while risk > level && certifier.rounds() < max_rounds {
        crate::monitor::pulse(monitor, certifier.rounds())?;
        let (drawn, weights) = (random.random_range(0..data.rows.len() as u64) as usize, learner.decide());
        let slope = objective.loss.derivatives(dot(weights, &data.rows[drawn]), data.targets[drawn]).0;
        for ((entry, value), weight) in gradient.iter_mut().zip(&data.rows[drawn]).zip(weights) {
            *entry = slope * value + objective.ridge * weight;
        }
        certifier.record(weights, &gradient)?;
        learner.observe(&gradient)?;
        if certifier.rounds() == next_look {
            risk = certifier.excess_risk().value.map_or(f64::INFINITY, |risk| risk * unit);
            trace.push((next_look as f64, risk));
            next_look = (next_look + next_look / 20 + 1).min(max_rounds);
        }
    }
    let mut certificate = certifier.excess_risk();
    certificate
        .value
        .iter_mut()
        .chain(&mut certificate.trivial)
        .chain(certificate.terms.values_mut())
        .for_each(|value| *value *= unit);
    certificate.comparator = format!(
        "the best model for this file whose weights on the standardised data have norm at most {radius}"
    );
    certificate.assumptions.iter_mut().for_each(|assumption| assumption.status = Status::Enforced);
    let penalty = if objective.ridge > 0.0 {
        format!(" plus the ridge {} on those weights", objective.ridge)
    } else {
        String::new()
    };
    let losses = data
        .rows
        .iter()
        .zip(&data.targets)
        .map(|(row, &target)| objective.loss.value(dot(certifier.average(), row), target));
    let (intercept, weights) = stream.schema.name_weights(data.raw_weights(certifier.average()));
    Ok(Outcome {
        rounds: certifier.rounds(),
        rows: data.rows.len(),
        skipped_rows: stream.skipped_rows,
        limit_met: risk <= level,
        mean_loss: unit * losses.sum::<f64>() / data.rows.len() as f64,
        certificate: certificate.assuming(
            Status::Enforced,
            format!("the risk is the mean loss on this file{penalty}, and says nothing of other rows"),
        ),
        intercept,
        weights,
        settings: Settings { learner: None, radius: Some(radius), ..stream.settings.clone() },
        trace,
        source: (input.name().to_owned(), input.hash()),
    })
}

impl Outcome {
    fn facts(&self) -> Vec<Fact> {
        let ending = if self.limit_met {
            "certified"
        } else {
            "NOT CERTIFIED at the level asked for: raise --max-rounds, or lower --radius"
        };
        vec![
            fact("rounds", format!("{}, drawn from {} rows; {ending}", self.rounds, self.rows)),
            fact("mean loss", format!("{} for the averaged model", number(self.mean_loss))),
            fact("excess risk", text::claim(&self.certificate)),
        ]
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}--json and --report give the weights.",
            text::aligned(&self.facts()),
            text::conditions(&self.certificate)
        )
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let series = Series::new("certificate (C3)", Stroke::Solid, 0, self.trace.iter().copied());
        let figure =
            Figure::new("Certified excess risk", Axis::log("round"), Axis::log("excess risk"), [series]);
        Page::new(
            "regretta learn --stop-at",
            [
                Section::new("Result").facts(self.facts()).figure(figure),
                weights_section("The averaged model", self.intercept, &self.weights),
                text::guarantee_section("Certificate", &self.certificate),
                text::provenance(&self.settings, &self.source.0, self.source.1.as_deref()),
            ],
        )
    }

    fn limits_met(&self) -> bool {
        self.limit_met
    }
}
