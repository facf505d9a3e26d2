//! The best fixed model for a run of `learn`, and the rows that are kept to find it.

use regretta::hindsight::regression::{self, Fit, Rows};
use regretta::models::{Example, Method, Objective, Slots};
use regretta::tasks::Task;
use regretta::tasks::learn::{Predictor, Row};

use super::Stream;
use super::page::{Moment, Trace};
use super::spool::{Passes, Spool};
use crate::attention::Concern;
use crate::session::{Recap, Setup};
use crate::{Error, Monitor};

/// If the solve on the rows leaves more than this share of the loss open, the one-pass bound is tried too.
const LOOSE: f64 = 1e-4;

/// The best model, or why there is none.
pub(super) type Best = Result<Fit, &'static str>;

enum Source {
    /// Nothing is to be solved.
    Declined,
    /// Only the summary can give the best model; this is the reason if it cannot.
    Summary(&'static str),
    /// The first row will show whether the summary is enough.
    Undecided(Spool),
    Rows(Spool),
}

pub(super) struct Hindsight {
    source: Source,
    /// Whether the books pool no rows.
    skips_pooling: bool,
    pub(super) trace: Option<Trace>,
}

impl Hindsight {
    pub(super) const DECLINED: Self = Self { source: Source::Declined, skips_pooling: false, trace: None };

    pub(super) fn new(stream: &Stream, is_declined: bool, setup: &Setup<'_>) -> Self {
        let source = if is_declined {
            Source::Declined
        } else if setup.is_live {
            Source::Summary("it needs all the rows, and a service keeps none; the certificate covers them")
        } else if stream.predictor.rounds() > 0 {
            Source::Summary("it needs the rows of earlier runs, which are gone; the certificate covers them")
        } else {
            Source::Undecided(Spool::default())
        };
        Self { source, skips_pooling: false, trace: setup.caller.wants_page().then(Trace::default) }
    }

    /// Spares the books what the rows themselves will tell.
    pub(super) fn unwatched(&mut self, stream: &mut Stream) {
        self.skips_pooling = matches!(self.source, Source::Undecided(_));
        if self.skips_pooling {
            stream.predictor.books().skip_pooling();
        }
    }

    /// Takes in a row that the stream has just scored.
    #[inline]
    pub(super) fn record(&mut self, stream: &mut Stream, example: Example<'_>) -> Result<(), Error> {
        if let Source::Undecided(spool) = &mut self.source {
            let is_pooled = stream.predictor.lifetime().summary().is_pooled();
            self.source = if !is_pooled && stream.is_numeric() && stream.width() <= Slots::NARROW {
                Source::Summary("no row was scored")
            } else {
                stream.predictor.books().defer_certificate();
                Source::Rows(spool.sibling())
            };
        }
        if let Source::Rows(spool) = &mut self.source { spool.push(example) } else { Ok(()) }
    }

    /// Solves for the best model, and gives the recap the certificate that follows.
    pub(super) fn solve(
        &mut self,
        stream: &Stream,
        recap: &mut Recap<Predictor>,
        monitor: &dyn Monitor,
    ) -> Result<(Best, Option<Trace>), Error> {
        let books = stream.predictor.lifetime();
        let (summary, objective) = (books.summary(), stream.predictor.model().objective());
        let mut best = summary.exact_fit().ok_or("no row was scored");
        let mut trace = self.trace.clone();
        if let Source::Rows(spool) = &mut self.source {
            let mut rows = Passes(spool, monitor);
            let is_summed = best.is_ok();
            let mut fit = best.or_else(|_| regression::fit(objective, &mut rows))?;
            if fit.lower < (1.0 - LOOSE) * fit.upper {
                // Classes that are too many for the rows' solver are too many for the pooled rows'.
                let is_too_large = stream.has_classes() && fit.upper.is_infinite();
                let pools_now = self.skips_pooling && summary.is_pooled() && !is_too_large;
                let pooled = if pools_now { pooled_bound(stream, &mut rows)? } else { 0.0 };
                fit.lower = fit.lower.max(summary.least_loss()).max(pooled).min(fit.upper);
            }
            recap.lifetime.certificate = books.certify(fit.lower);
            if recap.this_run.rounds == books.rounds() {
                recap.this_run.report.certificate = recap.lifetime.certificate.clone();
            }
            if let Some(trace) = &mut trace {
                trace.close(&stream.predictor, &recap.lifetime);
                if !is_summed && !stream.has_classes() {
                    fill_regrets(&mut trace.moments, &fit, objective, &mut rows)?;
                }
            }
            best = Ok(fit);
        } else if let Some(trace) = &mut trace {
            trace.close(&stream.predictor, &recap.lifetime);
        }
        if !monitor.keep_waiting() {
            return Err(Error::Interrupted);
        }
        let unresolved = best.as_ref().map_or_else(|_| summary.unresolved(), |fit| fit.unresolved);
        if let Some(feature) = unresolved.filter(|_| recap.lifetime.certificate.capped) {
            let name = stream.schema.name_weights((0.0, vec![(feature, 1.0)])).1.remove(0).0;
            recap.attention.add(Concern::Input, format!(
                "column {name:?} is too close to a combination of the others, or has values too far apart, to certify more than the trivial bound; leave it out with --drop, or if a value there marks a missing cell, pass that to --missing"
            ));
        }
        let best = match self.source {
            Source::Declined => Err("--no-hindsight was given"),
            Source::Summary(reason) => best.map_err(|_| reason),
            Source::Undecided(_) | Source::Rows(_) => best,
        };
        Ok((best.and_then(|fit| fit.informative(books.paid())), trace))
    }
}

/// The one-pass bound on the least total of the rows.
fn pooled_bound(stream: &Stream, rows: &mut Passes<'_>) -> Result<f64, Error> {
    let objective = *stream.predictor.model().objective();
    let mut predictor = match stream.classes().len() {
        classes @ 2.. => Predictor::with_classes(classes, Method::Auto)?,
        _ => Predictor::new(objective, Method::Auto)?,
    };
    let mut played = Ok(());
    rows.scan(&mut |Example { features, target, weight }| {
        let mut row = Row::from(features.to_vec());
        row.weight = weight;
        if played.is_ok() {
            played = predictor.play(row, &target).map(drop);
        }
    })?;
    Ok(played.map(|()| predictor.lifetime().summary().least_loss())?)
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
    let mut weights = vec![0.0; fit.weights.last().map_or(0, |&(index, _)| index as usize + 1)];
    fit.weights.iter().for_each(|&(index, weight)| weights[index as usize] = weight);
    let weight = |index: u32| weights.get(index as usize).unwrap_or(&0.0);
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
