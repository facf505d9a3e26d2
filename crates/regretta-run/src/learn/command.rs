//! `learn` for the session.

use std::path::Path;

use regretta::check;
use regretta::models::{Feature, TargetKind};
use regretta::tasks::learn::{Predictor, Report, Row, Score, Ticket};
use regretta::tasks::{Task, Window};
use regretta_data::{Input, Table};
use serde::Serialize;
use serde_json::Value;

use super::columns::{Columns, Purpose, target_in};
use super::hindsight::Hindsight;
use super::output::Served;
use super::review::{self, LossLimit};
use super::{Flags, Outcome, Settings, Stream};
use crate::interval::Latest;
use crate::session::{Cells, Clock, Command, Recap, Round, Setup, Timing, Watched, backtest, nixtla, table};
use crate::{Error, Monitor, state};

pub(crate) struct Learn {
    pub(super) stream: Stream,
    columns: Columns,
    hindsight: Hindsight,
    limit: Option<LossLimit>,
    /// The rows that had been skipped before this run.
    skipped_before: u64,
    /// Whether more than the summary will be shown.
    wants_details: bool,
    /// This run's predictions, if the caller wants them.
    served: Option<Served>,
    latest: Option<Latest>,
    /// The memory of the last row that was scored.
    pub(super) spare: Vec<Feature>,
}

impl Learn {
    /// For a caller that makes its own rows, and wants no result.
    pub(super) fn unbound(stream: Stream) -> Self {
        Self {
            columns: Columns::default(),
            hindsight: Hindsight::DECLINED,
            limit: None,
            wants_details: false,
            skipped_before: stream.skipped_rows,
            served: None,
            latest: None,
            spare: Vec::new(),
            stream,
        }
    }

    /// Counts a row that makes no round, as it has its place in a cycle of rows all the same.
    fn pass_row(&mut self) {
        self.stream.calendar.rows += u64::from(self.columns.clock.is_some());
    }

    fn time(&self) -> Option<usize> {
        self.clock()?.time
    }

    #[inline(always)]
    fn row(
        &mut self,
        input: &Input<'_>,
        target: Option<f64>,
        monitor: &dyn Monitor,
    ) -> Result<Row, regretta_data::Error> {
        self.columns.timed(
            input,
            &mut self.stream,
            #[inline(always)]
            |columns, stream| {
                let mut row = columns.bare_row(input, stream, target)?;
                row.features = std::mem::take(&mut self.spare);
                match (input, &mut columns.binding) {
                    (Input::Table(table), Some(binding)) => {
                        binding.read(table, &mut stream.schema, &mut row.features, monitor)?
                    }
                    (Input::Svmlight(rows), _) => {
                        rows.features().clone_into(&mut row.features);
                        stream.predictor.model().prefetch(rows.next_features());
                    }
                    (Input::Table(_), None) => row.features.clear(),
                }
                Ok(row)
            },
        )
    }
}

/// Takes note of a target that is written as `text`, and will be learnt. `locate` puts its place before a message.
#[inline(always)]
fn note_target<'t>(
    stream: &mut Stream,
    target: f64,
    text: impl Fn() -> &'t str,
    locate: impl Fn(String) -> String,
    monitor: &dyn Monitor,
) {
    let kind = stream.loss().target_kind();
    let Stream { labels, targets, settings, .. } = stream;
    match kind {
        TargetKind::Label => labels.note(target, text),
        TargetKind::Class => labels.note_class(target, text),
        TargetKind::Number | TargetKind::Count => {
            if let Some(alert) = targets.watch.value(target, targets.count) {
                alert.report(settings.target.as_deref().unwrap_or("target"), locate, monitor);
            }
            targets.zeros_and_ones[0] += u64::from(target == 0.0);
            targets.zeros_and_ones[1] += u64::from(target == 1.0);
        }
    }
    targets.count += 1;
}

/// The settings of a new state. A backtest of Nixtla's says by itself when each row was predicted.
fn with_cutoff(flags: &Flags, input: &Input<'_>, setup: &Setup<'_>) -> Settings {
    let mut settings = flags.settings.clone();
    if let Ok(table) = table(input)
        && setup.has_row
        && settings.horizon == Default::default()
    {
        // A dropped column is no feature, and still tells the time.
        let target = settings.target.as_ref().and_then(|name| table.position(name));
        let issued = nixtla(table, &|column| Some(column) != target);
        settings.horizon.issued = issued.map(|[issued, _]| table.names()[issued].clone());
        if let Some([made, time]) =
            backtest(table).filter(|_| issued.is_none() && flags.timing.is_immediate())
        {
            setup.caller.monitor.warn(&format!(
                "column {made:?} seems to say when each row of {time:?} was predicted, and each target was learnt at once, which flatters the result; if so, pass --issued {made:?}"
            ));
        }
    }
    settings
}

fn note_blank(stream: &mut Stream) {
    stream.skipped_rows += 1;
    stream.targets.watch.missing(stream.targets.count);
}

impl Command for Learn {
    type Flags = Flags;
    type State = Stream;
    type Task = Predictor;
    type Outcome = Outcome;

    const ONE_SERIES: bool = true;

    fn output(flags: &Flags) -> Option<&Path> {
        flags.predictions.as_deref()
    }

    fn timing(flags: &Flags) -> Timing {
        flags.timing
    }

    fn watches_windows(flags: &Flags) -> bool {
        flags.max_loss.is_some()
    }

    fn check_flags(flags: &Flags) -> Result<(), Error> {
        flags.max_loss.map(|limit| check::non_negative("--max-loss", limit)).transpose()?;
        Ok(())
    }

    fn joining(flags: &Flags, sibling: &Stream) -> Flags {
        Flags { settings: sibling.settings.clone(), ..flags.clone() }
    }

    fn known_column(flags: &Flags, earlier: Option<&Stream>) -> Option<String> {
        let first = earlier.and_then(|stream| stream.columns().first().map(|&name| name.to_owned()));
        first.or(flags.settings.target.clone()).or_else(|| earlier?.settings.target.clone())
    }

    fn begin(
        flags: &Flags,
        earlier: Option<Stream>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let mut stream = match earlier {
            Some(mut stream) => {
                stream.settings.target = stream.settings.target.or(flags.settings.target.clone());
                stream.settings.weight = stream.settings.weight.or(flags.settings.weight.clone());
                if let Some(level) = flags.settings.interval.filter(|_| stream.settings.interval.is_none()) {
                    stream.predictor.start_intervals(level)?;
                    stream.settings.interval = Some(level);
                }
                state::agree(&stream.settings, &flags.settings).and(Ok(stream))?
            }
            None => Stream::new(with_cutoff(flags, input, setup))?,
        };
        Ok(Self {
            columns: Columns::new(
                input,
                &mut stream,
                Purpose::Learning { served: flags.served.as_deref() },
                setup,
            )?,
            hindsight: Hindsight::new(&stream, flags.no_hindsight, setup),
            wants_details: setup.caller.wants_json || setup.caller.wants_page(),
            limit: flags.max_loss.map(LossLimit::new),
            skipped_before: stream.skipped_rows,
            served: setup.caller.wants_arrays.then(Served::default),
            latest: setup.caller.wants_page().then(Latest::default),
            spare: Vec::new(),
            stream,
        })
    }

    fn state(&self) -> &Stream {
        &self.stream
    }

    fn task(stream: &Stream) -> &Predictor {
        &stream.predictor
    }

    fn task_mut(&mut self) -> &mut Predictor {
        &mut self.stream.predictor
    }

    #[inline]
    fn read(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<Predictor>>, regretta_data::Error> {
        let Some(target) = self.columns.target(input, &self.stream)? else {
            note_blank(&mut self.stream);
            self.pass_row();
            return Ok(None);
        };
        let context = self.row(input, Some(target), monitor)?;
        let locate = |details| self.columns.target_error(input, details).to_string();
        note_target(&mut self.stream, target, || self.columns.label(input), locate, monitor);
        Ok(Some(Round { context, outcome: target }))
    }

    fn reads(&self, column: usize) -> bool {
        self.columns.reads(column)
    }

    fn widen(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<bool, Error> {
        let Input::Table(table) = input else { return Ok(false) };
        self.columns.widen(table, &mut self.stream, monitor);
        Ok(true)
    }

    fn skipped(&mut self) {
        self.stream.skipped_rows += 1;
        self.pass_row();
    }

    #[inline]
    fn clock(&self) -> Option<&Clock> {
        self.columns.clock.as_deref()
    }

    fn key_column(&self) -> Option<usize> {
        self.clock()?.key
    }

    fn header(&self) -> Vec<String> {
        let time = self.time().map(|_| "time".to_owned());
        ["line".to_owned()].into_iter().chain(time).chain(self.stream.header()).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, &target: &f64, cells: &mut Cells) {
        cells.texts.push(input.line().to_string());
        cells.texts.extend(self.time().and_then(|time| Some(table(input).ok()?.text(time).to_owned())));
        self.stream.write(ticket, target, cells);
    }

    #[inline]
    fn scored(&mut self, ticket: &mut Ticket, score: Score, _: &dyn Fn() -> String) -> Result<(), Error> {
        self.hindsight.record(&mut self.stream, ticket.example(score.target))?;
        self.stream.scored(ticket, score.target);
        self.served.iter_mut().for_each(|served| served.push(ticket));
        if let Some((latest, interval)) = self.latest.as_mut().zip(ticket.interval()) {
            latest.push(score.target, ticket.expectation(), interval);
        }
        self.spare = ticket.take_features();
        Ok(())
    }

    #[inline]
    fn watched(&self, score: &Score) -> Option<Watched> {
        (score.weight > 0.0).then_some(Watched::Loss(score.loss))
    }

    fn completed(&mut self, window: &Window<Report>, _: &dyn Monitor) {
        if let Some(limit) = &mut self.limit {
            limit.completed(window);
        }
    }

    #[inline]
    fn is_trace_due(&mut self) -> bool {
        self.hindsight.trace.as_ref().is_some_and(|trace| trace.is_due(self.stream.predictor.rounds()))
    }

    fn trace(&mut self) {
        self.hindsight.trace.iter_mut().for_each(|trace| trace.record(&self.stream));
    }

    fn unwatched(&mut self) {
        self.hindsight.unwatched(&mut self.stream);
    }

    fn check_input(&self, input_has_ended: bool) -> Result<(), Error> {
        self.stream.schema.refuse_ids(input_has_ended)
    }

    fn review(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        let Stream { schema, .. } = &self.stream;
        if let (Input::Table(table), Some(binding)) = (input, &self.columns.binding) {
            binding.hint(table, schema, monitor);
        }
        review::hint(&self.stream, monitor);
    }

    fn finish(&mut self, mut recap: Recap<Predictor>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        if self.stream.predictor.rounds() == 0 && recap.is_stateless {
            return Err(Error::input(format!("{}: there is no usable row with a target", recap.origin.name)));
        }
        let unscored = self.stream.skipped_rows - self.skipped_before;
        let limit_met = self.limit.as_ref().and_then(|limit| limit.review(&mut recap, unscored));
        review::review(&self.stream, &mut recap);
        let (best, trace) = self.hindsight.solve(&self.stream, &mut recap, monitor)?;
        // A state keeps the result for a retry, which may ask for more.
        let lists_weights = self.wants_details || !recap.is_stateless;
        let mut outcome = Outcome::new(&self.stream, best, recap, lists_weights);
        outcome.limit_met = limit_met;
        outcome.trace = trace;
        outcome.served = self.served.take().unwrap_or_default();
        outcome.latest = self.latest.clone().unwrap_or_default();
        Ok(outcome)
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        Stream::new(flags.settings.clone()).map(drop)
    }

    fn ask_columns(flags: &Flags, stream: &Stream) -> Vec<String> {
        let others = flags
            .served
            .iter()
            .chain(&stream.settings.weight)
            .chain(&stream.settings.drop)
            .map(String::as_str);
        let mut names: Vec<String> = stream.columns().into_iter().chain(others).map(str::to_owned).collect();
        stream.calendar.add_columns(&stream.settings.horizon, &mut names);
        names
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Row, Error> {
        Ok(self.row(input, None, monitor)?)
    }

    fn ask_served(&mut self, input: &Input<'_>, served: f64, monitor: &dyn Monitor) -> Result<Row, Error> {
        let mut bare = Row::from(Vec::new());
        bare.served = Some(served);
        self.stream.predictor.check_served(&bare, None)?;
        let mut row = self.ask(input, monitor)?;
        row.served = bare.served;
        Ok(row)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        self.stream.answer(ticket)
    }

    fn as_answered(&mut self, _: &mut Row, answer: &Value) {
        let served = match &answer["probabilities"] {
            Value::Object(classes) => classes.values().filter_map(Value::as_f64).collect(),
            _ => Vec::from_iter(answer["prediction"].as_f64()),
        };
        let ends = answer["lower"].as_f64().zip(answer["upper"].as_f64());
        self.stream.predictor.repeat(served, ends.map(Into::into));
    }

    fn outcome_columns(&self) -> Vec<String> {
        vec![self.stream.settings.target.as_deref().unwrap_or("target").to_owned()]
    }

    fn outcome(
        &mut self,
        ticket: &Ticket,
        told: &Table<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<f64>, Error> {
        let Some(target) = target_in(told, 0, &self.stream)? else {
            note_blank(&mut self.stream);
            return Ok(None);
        };
        self.stream.predictor.check_served(ticket.row(), Some(target))?;
        let locate = |details| told.error(0, details).to_string();
        note_target(&mut self.stream, target, || told.text(0), locate, monitor);
        Ok(Some(target))
    }
}
