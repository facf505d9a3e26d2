//! `learn --stop-at`: gradient descent on rows drawn with replacement, until its excess risk is certified.

mod race;
mod standardised;

use std::fmt;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::models::Loss;
use regretta::numerics::vector::dot;
use regretta::{Guarantee, Status, check};
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use serde::Serialize;

use super::page::weights_section;
use super::{Flags, Learn, Settings, Stream};
use crate::driver::{BadRows, Caller, Command, Job, Setup};
use crate::outcome::as_object;
use crate::text::{self, Fact, fact, number};
use crate::{DEFAULT_DELTA, Error, keep_apart};
use race::{BATCH, Race};
use standardised::Standardised;

/// When to stop resampling.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Stopping {
    /// Resample the file, and stop once the excess risk is certified below this; --ridge and --radius then apply to standardised data
    #[arg(long, value_name = "EPSILON", conflicts_with_all = ["state", "predictions", "learner", "served", "delay", "batch", "max_loss", "window", "interval"])]
    pub(super) stop_at: Option<f64>,
    /// With --stop-at: give up after this many rounds
    #[arg(long, value_name = "N", default_value_t = 100_000_000, requires = "stop_at")]
    max_rounds: u64,
    /// With --stop-at: the seed of the resampling
    #[arg(long, default_value_t = 0, requires = "stop_at")]
    seed: u64,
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
    let mut race = Race::new(&data, objective, radius, delta)?;
    // Losses go back to the target's units.
    let unit = data.target_moments.1 * data.target_moments.1;
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut trace = Vec::new();
    let mut risk = f64::INFINITY;
    let mut next_look = 1;
    while risk > level && race.draws() < max_rounds {
        crate::monitor::pulse(monitor, race.draws())?;
        let draw = |_| random.random_range(0..data.rows.len() as u64) as usize;
        race.step(&(0..BATCH.min(max_rounds - race.draws())).map(draw).collect::<Vec<_>>())?;
        if race.draws() >= next_look {
            risk = race.leader().0.value.map_or(f64::INFINITY, |risk| risk * unit);
            trace.push((race.draws() as f64, risk));
            next_look = (race.draws() + race.draws() / 20 + 1).min(max_rounds);
        }
    }
    let (mut certificate, solution) = race.leader();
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
        format!(" plus the ridge {} on those weights", number(objective.ridge * unit))
    } else {
        String::new()
    };
    let losses = data
        .rows
        .iter()
        .zip(&data.targets)
        .map(|(row, &target)| objective.loss.value(dot(solution, row), target));
    let (intercept, weights) = stream.schema.name_weights(data.raw_weights(solution));
    Ok(Outcome {
        rounds: race.draws(),
        rows: data.rows.len(),
        skipped_rows: stream.skipped_rows,
        limit_met: risk <= level,
        mean_loss: unit * losses.sum::<f64>() / data.rows.len() as f64,
        certificate: certificate
            .assuming(
                Status::Enforced,
                format!("the risk is the mean loss on this file{penalty}, and says nothing of other rows"),
            )
            .assuming(Status::Enforced, "a missing number counts as the mean of those above it"),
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
        let series = Series::new("certificate", Stroke::Solid, 0, self.trace.iter().copied());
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
