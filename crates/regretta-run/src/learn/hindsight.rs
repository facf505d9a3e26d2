//! The best fixed model for a run of `learn`, and the rows that are kept to find it.

use regretta::hindsight::regression::{self, Fit, Rows};
use regretta::models::{Example, Objective, Slots};
use regretta::tasks::Task;

use super::Stream;
use super::page::{Moment, Trace};
use super::spool::{Passes, Spool};
use crate::driver::Setup;
use crate::{Error, Monitor};

/// The best model, or why there is none.
pub(super) type Best = Result<Fit, &'static str>;

enum Source {
    /// Nothing is to be solved.
    Declined,
    /// Only the summary can give the best model; this is the reason if it cannot.
    Summary(&'static str),
    /// The first row will show whether the summary is enough.
    Undecided,
    Rows(Spool),
}

pub(super) struct Hindsight {
    source: Source,
    trace: Option<Trace>,
}

impl Hindsight {
    pub(super) fn new(stream: &Stream, is_declined: bool, setup: &Setup<'_>) -> Self {
        let source = if is_declined {
            Source::Declined
        } else if setup.is_live {
            Source::Summary("it needs all the rows, and a service keeps none; the certificate covers them")
        } else if stream.predictor.rounds() > 0 {
            Source::Summary("it needs the rows of earlier runs, which are gone; the certificate covers them")
        } else {
            Source::Undecided
        };
        Self { source, trace: setup.caller.wants_page().then(Trace::default) }
    }

    /// Takes in a row that the stream has just scored.
    #[inline]
    pub(super) fn record(&mut self, stream: &Stream, example: Example<'_>) -> Result<(), Error> {
        if matches!(self.source, Source::Undecided) {
            let is_pooled = stream.predictor.lifetime().summary().is_pooled();
            let is_summed_exactly = !is_pooled && stream.is_numeric() && stream.width() <= Slots::NARROW;
            self.source = if is_summed_exactly {
                Source::Summary("no row was scored")
            } else {
                Source::Rows(Spool::new()?)
            };
        }
        if let Source::Rows(spool) = &mut self.source {
            spool.push(example)?;
        }
        if let Some(trace) = &mut self.trace {
            trace.consider(stream);
        }
        Ok(())
    }

    pub(super) fn solve(
        &mut self,
        stream: &Stream,
        monitor: &dyn Monitor,
    ) -> Result<(Best, Option<Trace>), Error> {
        let mut trace = self.trace.clone();
        trace.iter_mut().for_each(|trace| trace.close(&stream.predictor));
        let summary = stream.predictor.lifetime().summary();
        let best = match (&mut self.source, summary.exact_fit()) {
            (Source::Declined, _) => Err("--no-hindsight was given"),
            (_, Some(fit)) => Ok(fit),
            (Source::Summary(reason), None) => Err(*reason),
            (Source::Undecided, None) => Err("no row was scored"),
            (Source::Rows(spool), None) => {
                let objective = stream.predictor.model().objective();
                let mut rows = Passes(spool, monitor);
                let mut fit = regression::fit(objective, &mut rows)?;
                fit.lower = fit.lower.max(summary.least_loss()).min(fit.upper);
                if let Some(trace) = trace.as_mut().filter(|_| !stream.has_classes()) {
                    fill_regrets(&mut trace.moments, &fit, objective, &mut rows)?;
                }
                Ok(fit)
            }
        };
        Ok((best.and_then(|fit| fit.informative(stream.predictor.lifetime().paid())), trace))
    }
}

/// Gives each moment its regret against the model that is best at the end.
fn fill_regrets(
    moments: &mut [Moment],
    fit: &Fit,
    objective: &Objective,
    rows: &mut Passes<'_>,
) -> Result<(), Error> {
    let square =
        fit.weights.iter().fold(fit.intercept * fit.intercept, |sum, (_, weight)| sum + weight * weight);
    let weight = |index| {
        fit.weights
            .binary_search_by_key(&index, |&(index, _)| index)
            .map_or(0.0, |found| fit.weights[found].1)
    };
    let mut moments = moments.iter_mut().peekable();
    let mut total = 0.0;
    let mut round = 0;
    rows.scan(&mut |Example { features, target, weight: factor }| {
        if !fit.separable {
            let prediction =
                features.iter().fold(fit.intercept, |sum, &(index, value)| sum + weight(index) * value);
            total += factor * objective.loss.value(prediction, target) + objective.ridge * square / 2.0;
        }
        round += 1;
        if let Some(moment) = moments.next_if(|moment| moment.round == round) {
            moment.regret = Some(moment.paid - total);
        }
    })
}
