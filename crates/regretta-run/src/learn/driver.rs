//! The loop of `learn`: rows, checkpoints, and the hindsight solve.

use std::time::Instant;

use regretta::check;
use regretta::hindsight::regression::{self, Fit, Rows};
use regretta::models::{Loss, Slots};
use regretta_data::ErrorKind;

use super::feed::{Feed, Purpose, Row};
use super::outcome::Outcome;
use super::page::{Moment, Trace};
use super::spool::Spool;
use super::{Job, OnBadRow, Stream};
use crate::files::Sheet;
use crate::{Error, Monitor, state};

/// The bad rows that are named when they are skipped.
const NAMED_BAD_ROWS: u64 = 5;

/// The next row that has a target; the others are counted.
#[inline]
pub(super) fn next_target(
    job: &Job,
    feed: &mut Feed<'_>,
    stream: &mut Stream,
    bad_rows: &mut u64,
    monitor: &dyn Monitor,
) -> Result<Option<f64>, Error> {
    loop {
        crate::monitor::pulse(monitor, feed.rows)?;
        match feed.next(stream) {
            Ok(Row::End) => return Ok(None),
            Ok(Row::Features { target: Some(target) }) => return Ok(Some(target)),
            Ok(Row::Features { target: None }) => {}
            Err(error) if error.kind == ErrorKind::Row && job.on_bad_row == OnBadRow::Skip => {
                *bad_rows += 1;
                if *bad_rows <= NAMED_BAD_ROWS {
                    monitor.warn(&format!("skipped {error}"));
                }
            }
            Err(error) => return Err(error.into()),
        }
        stream.skipped_rows += 1;
    }
}

struct Run<'a> {
    job: &'a Job,
    monitor: &'a dyn Monitor,
    stream: Stream,
    feed: Feed<'a>,
    sheet: Option<Sheet>,
    spool: Option<Spool<'a>>,
    trace: Option<Trace>,
    bad_rows: u64,
    /// The rows of this input that the state file holds.
    saved_rows: u64,
}

impl Run<'_> {
    fn save(&mut self) -> Result<(), Error> {
        if let Some(path) = &self.job.state {
            state::save(&self.stream, path)?;
            self.saved_rows = self.feed.rows;
        }
        Ok(())
    }

    fn learn_all(&mut self) -> Result<(), Error> {
        let (mut last_save, first_round) = (Instant::now(), self.stream.rounds + 1);
        while self.feed.rows < self.job.skip_rows {
            match self.feed.advance() {
                Ok(false) => break,
                Err(error) if error.kind != ErrorKind::Row => return Err(error.into()),
                _ => {}
            }
        }
        while let Some(target) =
            next_target(self.job, &mut self.feed, &mut self.stream, &mut self.bad_rows, self.monitor)?
        {
            let prediction = self.stream.score(target);
            let (round, loss) = (self.stream.rounds, self.stream.loss());
            if let Some(sheet) = &mut self.sheet {
                sheet.row(
                    &[&round.to_string(), &self.feed.line().to_string()],
                    [target, loss.expectation(prediction), loss.value(prediction, target)],
                )?;
            }
            if round == first_round
                && loss == Loss::Squared
                && self.stream.schema.is_numeric()
                && self.stream.width() <= Slots::NARROW
            {
                // The summary will hold the exact solution.
                self.spool = None;
            }
            if let Some(spool) = &mut self.spool {
                spool.push(&self.stream.row, target)?;
            }
            if let Some(trace) = &mut self.trace {
                trace.consider(&self.stream);
            }
            if self.job.state.is_some() && last_save.elapsed().as_secs_f64() >= self.job.checkpoint_every {
                self.save()?;
                last_save = Instant::now();
            }
        }
        Ok(())
    }

    /// Keeps what an interrupted run has learnt. After bad input the state stays at its last checkpoint.
    fn salvage(mut self, error: Error) -> Error {
        if matches!(error, Error::Interrupted)
            && let Err(failure) = self.save().and_then(|()| self.sheet.take().map(Sheet::finish).transpose())
        {
            return failure;
        }
        if self.saved_rows > 0 {
            let rows = self.saved_rows;
            self.monitor.warn(&format!("the state holds the first {rows} rows of this input; to go on from there, pass --skip-rows {rows}"));
        }
        error
    }

    fn hindsight(&mut self) -> Result<Result<Fit, &'static str>, Error> {
        if self.job.no_hindsight {
            return Ok(Err("--no-hindsight was given"));
        } else if let Some(fit) = self.stream.summary.exact_fit() {
            return Ok(Ok(fit));
        }
        let Some(spool) = &mut self.spool else {
            return Ok(Err("it needs the rows of earlier runs, which are gone; the certificate covers them"));
        };
        let objective = *self.stream.model.objective();
        let mut fit = regression::fit(&objective, spool)?;
        fit.lower = fit.lower.max(self.stream.summary.least_loss()).min(fit.upper);
        if let Some(trace) = &mut self.trace {
            let (mut total, mut round, mut moments) = (0.0, 0, trace.moments.iter_mut().peekable());
            let square = fit
                .weights
                .iter()
                .fold(fit.intercept * fit.intercept, |sum, (_, weight)| sum + weight * weight);
            let weight = |index| {
                fit.weights
                    .binary_search_by_key(&index, |&(index, _)| index)
                    .map_or(0.0, |found| fit.weights[found].1)
            };
            spool.scan(&mut |row, target| {
                let prediction =
                    row.iter().fold(fit.intercept, |sum, &(index, value)| sum + weight(index) * value);
                total += if fit.separable {
                    0.0
                } else {
                    objective.loss.value(prediction, target) + objective.ridge * square / 2.0
                };
                round += 1;
                if let Some(moment) = moments.next_if(|moment: &&mut Moment| moment.round == round) {
                    moment.regret = Some(moment.paid - total);
                }
            })?;
        }
        Ok(Ok(fit))
    }
}

/// Runs `learn`. `traced` records what a report needs.
pub fn run(job: &Job, traced: bool, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    check::non_negative("--checkpoint-every", job.checkpoint_every)?;
    let mut stream = match state::resume::<Stream>(job.state.as_deref())? {
        Some(mut stream) => {
            stream.settings.target = stream.settings.target.or(job.settings.target.clone());
            state::agree(&stream.settings, &job.settings).and(Ok(stream))?
        }
        None => Stream::new(job.settings.clone())?,
    };
    stream.reading = job.reading.clone().continuing(&stream.reading);
    let keep_waiting = || monitor.keep_waiting();
    let mut run = Run {
        feed: Feed::open(&job.file, &mut stream, Purpose::Learning, monitor, &keep_waiting)?,
        sheet: job
            .predictions
            .as_deref()
            .map(|path| Sheet::new(path, &["round", "line", "target", "prediction", "loss"]))
            .transpose()?,
        spool: (!job.no_hindsight && stream.rounds == 0).then(|| Spool::new(monitor)).transpose()?,
        trace: traced.then(Trace::default),
        bad_rows: 0,
        saved_rows: 0,
        job,
        monitor,
        stream,
    };
    if let Err(error) = run.learn_all() {
        return Err(run.salvage(error));
    } else if run.stream.rounds == 0 && (job.state.is_none() || run.feed.rows == 0) {
        return Err(Error::input(format!("{}: there is no usable row with a target", run.feed.name())));
    }
    run.sheet.take().map(Sheet::finish).transpose()?;
    run.save()?;
    run.stream.doubts().iter().for_each(|doubt| monitor.warn(doubt));
    if let Some(positive) =
        run.stream.settings.positive.as_ref().filter(|_| run.stream.labels.seen[1].is_none())
    {
        monitor.warn(&format!("no row has the label {positive:?} of --positive"));
    }
    if let Some(trace) = &mut run.trace {
        trace.close(&run.stream);
    }
    let best = run.hindsight()?;
    Ok(Outcome::new(&run.stream, best, run.bad_rows, run.trace, run.feed.name(), run.feed.hash()))
}
