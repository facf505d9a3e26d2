//! A state of `learn`, for `predict`.

use regretta::models::Feature;
use regretta::tasks::learn::{Predictor, Row};
use regretta_data::Input;
use regretta_report::Section;

use super::columns::{Columns, Purpose};
use super::page::weights_section;
use super::{Learn, Stream};
use crate::predict::{Job, Predicted, Prediction, Predicts};
use crate::session::{Horizon, Session, Setup, Stored, place};
use crate::{Error, Monitor, Unwatched};

/// Beyond this share of the previous target, a prediction says more of the last row learnt than of its own.
const STALE_SHARE: f64 = 0.5;

pub(crate) struct Frozen {
    stream: Stream,
    columns: Columns,
    row: Vec<Feature>,
}

fn check_level(wanted: Option<f64>, stream: &Stream) -> Result<(), Error> {
    match (wanted, stream.settings.interval) {
        (Some(level), None) => Err(Error::input(format!(
            "the state keeps no intervals, which are learnt from its errors; first continue it with `learn --interval {level}`"
        ))),
        (Some(level), Some(kept)) if level != kept => {
            Err(Error::input(format!("--interval {level} conflicts with the state, which has {kept}")))
        }
        _ => Ok(()),
    }
}

fn warn_of_stale_target(stream: &Stream, monitor: &dyn Monitor) {
    let [.., previous] = stream.predictor.model().shares();
    if previous > STALE_SHARE
        && stream.settings.horizon == Horizon::default()
        && stream.settings.period.is_none()
    {
        monitor.warn(&format!(
            "{:.0}% of each prediction comes from the last target learnt, and predict sees no newer one; learn a new state with --batch N for N rows between updates, or with --learner newton",
            100.0 * previous
        ));
    }
}

impl Predicts for Frozen {
    type Command = Learn;

    fn known_column(stream: &Stream) -> Option<String> {
        stream.columns().first().copied().or(stream.settings.target.as_deref()).map(str::to_owned)
    }

    /// The targets that wait for their time are known by now.
    fn ready(Stored { state, progress, .. }: Stored<Stream, Predictor>) -> Result<Stream, Error> {
        if state.settings.horizon == Horizon::default() {
            return Ok(state);
        }
        let mut session = Session::new(Learn::unbound(state), progress, None, false);
        session.release(0, &Unwatched).and(Ok(session.command.stream))
    }

    fn bind(
        mut stream: Stream,
        job: &Job,
        input: &mut Input<'_>,
        kept: &[usize],
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        check_level(job.interval, &stream)?;
        let columns = Columns::new(input, &mut stream, Purpose::Predicting { kept }, setup)?;
        warn_of_stale_target(&stream, setup.caller.monitor);
        Ok(Self { stream, columns, row: Vec::new() })
    }

    fn classes(&self) -> &[String] {
        self.stream.classes()
    }

    fn has_intervals(&self) -> bool {
        self.stream.settings.interval.is_some()
    }

    fn predict(&mut self, input: &Input<'_>) -> Result<Predicted, regretta_data::Error> {
        let Self { stream, columns, row: spare } = self;
        let target = columns.target(input, stream)?;
        let row = columns.timed(input, stream, |columns, stream| {
            let mut row = Row::from(std::mem::take(spare));
            match (input, &columns.binding) {
                (Input::Table(table), Some(binding)) => {
                    binding.encode(table, &stream.schema, &mut row.features)?
                }
                (Input::Svmlight(rows), _) => rows.features().clone_into(&mut row.features),
                (Input::Table(_), None) => row.features.clear(),
            }
            row.weight = columns.weight(input)?;
            Ok(row)
        })?;
        let mut ticket =
            stream.predictor.quote(row).map_err(|error| regretta_data::Error::row(place(input), error))?;
        *spare = ticket.take_features();
        let forecast = ticket.forecast();
        let (prediction, beside) = if stream.has_classes() {
            // A class that has had only rows of weight 0 has no model.
            let probabilities =
                forecast.probabilities().chain(std::iter::repeat(0.0)).take(stream.classes().len());
            (
                Prediction::Name(stream.likeliest(forecast).unwrap_or_default().to_owned()),
                probabilities.collect(),
            )
        } else {
            (
                Prediction::Number(ticket.expectation()),
                ticket.interval().map_or(Vec::new(), |ends| vec![ends.lower, ends.upper]),
            )
        };
        Ok(Predicted {
            prediction,
            beside,
            scored: target.map(|target| (ticket.loss(target), ticket.row().weight)),
        })
    }

    fn section(&self) -> Option<Section> {
        let (intercept, weights) = self.stream.weights();
        Some(weights_section("Weights", intercept, &weights))
    }
}
