//! `learn --stop-at`: gradient descent on rows drawn with replacement, until its excess risk is certified.

use std::fmt;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use regretta::{Guarantee, Resampler, Status, check};
use regretta_data::Input;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use serde::Serialize;

use super::page::weights_section;
use super::{Flags, Learn, Settings, Stream};
use crate::attention::{Attention, Concern};
use crate::monitor::pulse;
use crate::outcome::as_object;
use crate::session::{BadRows, Caller, Command, Job, Round, Setup};
use crate::text::{self, Fact, fact, number};
use crate::{DEFAULT_DELTA, Error, Monitor, keep_apart};

/// The most cells, as the rows are held in memory.
const MAX_CELLS: usize = 100_000_000;

/// When to stop resampling.
#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct Stopping {
    /// Resample the file, and stop once the excess risk is certified below this; --ridge and --radius then apply to standardised data
    #[arg(long, value_name = "EPSILON", conflicts_with_all = ["state", "predictions", "learner", "served", "delay", "batch", "max_loss", "window", "interval"], hide_short_help = true)]
    pub(super) stop_at: Option<f64>,
    /// With --stop-at: give up after this many rounds
    #[arg(
        long,
        value_name = "N",
        default_value_t = 100_000_000,
        requires = "stop_at",
        hide_short_help = true
    )]
    max_rounds: u64,
    /// With --stop-at: the seed of the resampling
    #[arg(long, default_value_t = 0, requires = "stop_at", hide_short_help = true)]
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
    attention: Attention,
    intercept: f64,
    #[serde(serialize_with = "as_object")]
    weights: Vec<(String, f64)>,
    settings: Settings,
    #[serde(skip)]
    trace: Vec<(f64, f64)>,
    #[serde(skip)]
    source: (String, Option<String>),
}

/// The dense rows, and their targets.
fn read(
    learn: &mut Learn,
    input: &mut Input<'_>,
    mut bad_rows: BadRows,
    monitor: &dyn Monitor,
) -> Result<(Vec<Vec<f64>>, Vec<f64>), Error> {
    let (mut rows, mut targets, mut width) = (Vec::new(), Vec::new(), 0);
    while let Some(read) = input.advance().map(|has_row| has_row.then_some(())).transpose() {
        pulse(monitor, rows.len() as u64)?;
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
            return Err(Error::input(format!("{}: --stop-at takes at most {MAX_CELLS} cells", input.name())));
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
    Ok((rows, targets))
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
    let setup = Setup { caller, reading: &job.reading, is_live: false, has_row: false, key: None };
    let mut learn = Learn::begin(&job.flags, Some(stream), &mut input, &setup)?;
    let (rows, targets) = read(&mut learn, &mut input, BadRows::new(job.on_bad_row), monitor)?;
    let stream = learn.state();
    let (count, objective) = (rows.len(), *stream.predictor.model().objective());
    let mut resampler = Resampler::new(rows, targets, objective, level, delta)?;
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut trace = Vec::new();
    let mut risk = f64::INFINITY;
    let mut next_look = 1;
    while risk > level && resampler.draws() < max_rounds {
        pulse(monitor, resampler.draws())?;
        resampler.step(max_rounds - resampler.draws(), &mut random)?;
        if resampler.draws() >= next_look {
            risk = resampler.excess_risk().value.unwrap_or(f64::INFINITY);
            trace.push((resampler.draws() as f64, risk));
            next_look = (resampler.draws() + resampler.draws() / 20 + 1).min(max_rounds);
        }
    }
    let mut attention = Attention::default();
    if risk > level {
        let finding = format!(
            "the excess risk is NOT CERTIFIED below {level} after {max_rounds} rounds; raise --max-rounds"
        );
        attention.add(Concern::LimitMissed, finding);
    }
    if let Some(radius) = resampler.limiting_radius().filter(|_| objective.radius.is_none()) {
        attention.add(Concern::Input, format!(
            "no model within a norm of {radius} could be proved close to the best of all, so larger weights may do far better; pass --radius or --ridge, or leave out columns that nearly repeat others"
        ));
    }
    if stream.skipped_rows > 0 {
        attention.add(
            Concern::LeftOut,
            format!("{} rows were bad or had no target, and are left out", stream.skipped_rows),
        );
    }
    let penalty = match resampler.ridge() {
        0.0 => String::new(),
        ridge => format!(" plus the ridge {} on the standardised weights", number(ridge)),
    };
    let (intercept, weights) = stream.schema.name_weights(resampler.model());
    Ok(Outcome {
        rounds: resampler.draws(),
        rows: count,
        skipped_rows: stream.skipped_rows,
        limit_met: risk <= level,
        mean_loss: resampler.mean_loss(),
        certificate: resampler
            .excess_risk()
            .assuming(
                Status::Enforced,
                format!("the risk is the mean loss on this file{penalty}, and says nothing of other rows"),
            )
            .assuming(Status::Enforced, "a missing number counts as the mean of those above it"),
        attention,
        intercept,
        weights,
        settings: Settings { learner: None, radius: resampler.limiting_radius(), ..stream.settings.clone() },
        trace,
        source: (input.name().to_owned(), input.hash()),
    })
}

impl Outcome {
    fn facts(&self) -> Vec<Fact> {
        let ending = if self.limit_met { "certified" } else { "NOT CERTIFIED at the level asked for" };
        vec![
            fact("rounds", format!("{}, drawn from {} rows; {ending}", self.rounds, self.rows)),
            fact("mean loss", format!("{} for the averaged model", number(self.mean_loss))),
            fact("excess risk", text::claim(&self.certificate)),
        ]
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.attention.findings().next().is_some() {
            writeln!(f, "{}\n", text::wrapped(&self.attention.sentence()))?;
        }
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

    fn attention(&self) -> Option<&Attention> {
        Some(&self.attention)
    }
}
