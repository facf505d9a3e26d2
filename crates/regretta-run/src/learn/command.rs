//! `learn` for the driver.

use std::path::Path;

use regretta::check;
use regretta::models::{Feature, TargetKind};
use regretta::tasks::learn::{Predictor, Report, Row, Score, Ticket};
use regretta::tasks::{Task, Window};
use regretta_data::{Conventions, Input};
use serde::Serialize;

use super::columns::{Columns, Purpose};
use super::hindsight::Hindsight;
use super::output::Served;
use super::{Flags, Outcome, Stream};
use crate::driver::{Cells, Command, Recap, Round, Setup, Timing, rounds_of};
use crate::features::Alerts;
use crate::interval::Latest;
use crate::text::{number, percent};
use crate::{Error, Monitor, state};

/// With fewer rounds a baseline often wins by chance, and a 0/1 target may be one by chance too.
const EVIDENCE: u64 = 100;
/// A baseline beats the learner if the learner's loss is this many times its own.
const BEATEN: f64 = 1.05;

pub(crate) struct Learn {
    stream: Stream,
    columns: Columns,
    hindsight: Hindsight,
    alerts: Alerts,
    max_loss: Option<f64>,
    is_within_limit: bool,
    /// This run's predictions, if the caller wants them.
    served: Option<Served>,
    latest: Option<Latest>,
    /// The memory of the last row that was scored.
    spare: Vec<Feature>,
}

impl Learn {
    #[inline]
    fn row(
        &mut self,
        input: &Input<'_>,
        target: Option<f64>,
        monitor: &dyn Monitor,
    ) -> Result<Row, regretta_data::Error> {
        let mut row = self.columns.bare_row(input, &self.stream, target)?;
        row.features = std::mem::take(&mut self.spare);
        match (input, &mut self.columns.binding) {
            (Input::Table(table), Some(binding)) => {
                binding.absorb(
                    table,
                    &mut self.stream.schema,
                    &mut row.features,
                    &mut self.alerts,
                    monitor,
                )?;
            }
            (Input::Svmlight(rows), _) => rows.features().clone_into(&mut row.features),
            (Input::Table(_), None) => row.features.clear(),
        }
        Ok(row)
    }

    /// Takes note of a target that will be learnt.
    #[inline]
    fn meet<'t>(
        stream: &mut Stream,
        target: f64,
        text: impl Fn() -> &'t str,
        mut alert: impl FnMut(&str, crate::features::Alert),
    ) {
        match stream.loss().target_kind() {
            TargetKind::Label => return stream.labels.note(target, text),
            TargetKind::Class => return stream.labels.note_class(target, text),
            TargetKind::Number | TargetKind::Count => {}
        }
        let targets = &mut stream.targets;
        if let Some(found) = targets.watch.value(target, targets.count) {
            alert(stream.settings.target.as_deref().unwrap_or("target"), found);
        }
        targets.count += 1;
        targets.zeros_and_ones[0] += u64::from(target == 0.0);
        targets.zeros_and_ones[1] += u64::from(target == 1.0);
    }

    fn check_limit(&mut self, window: &Window<Report>, monitor: &dyn Monitor) -> bool {
        let Some(limit) = self.max_loss.filter(|&limit| window.report.mean_loss > limit) else { return true };
        let loss = number(window.report.mean_loss);
        let details =
            || format!("the mean loss of rounds {} is {loss}, above --max-loss {limit}", rounds_of(window));
        self.alerts.raise(format!("the mean loss has been above {limit}"), details, monitor);
        false
    }

    fn compare_with_baselines(&mut self, window: &Window<Report>, monitor: &dyn Monitor) {
        let (name, baseline) = window.report.baselines.better();
        let loss = window.report.mean_loss;
        if window.rounds >= EVIDENCE && loss > BEATEN * baseline {
            let [loss, baseline] = [loss, baseline].map(number);
            let details = || {
                format!(
                    "in rounds {} a baseline beat the learner: {name} had a mean loss of {baseline}, against {loss}",
                    rounds_of(window)
                )
            };
            self.alerts.raise(format!("{name} has beaten the learner"), details, monitor);
        }
    }
}

impl Command for Learn {
    type Flags = Flags;
    type State = Stream;
    type Task = Predictor;
    type Outcome = Outcome;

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
            None => Stream::new(flags.settings.clone())?,
        };
        Ok(Self {
            columns: Columns::new(
                input,
                &mut stream,
                Purpose::Learning { served: flags.served.as_deref() },
                setup,
            )?,
            hindsight: Hindsight::new(&stream, flags.no_hindsight, setup),
            alerts: Alerts::default(),
            max_loss: flags.max_loss,
            is_within_limit: true,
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
            self.stream.skipped_rows += 1;
            return Ok(None);
        };
        let context = self.row(input, Some(target), monitor)?;
        let Self { stream, columns, alerts, .. } = self;
        let locate = |details| columns.target_error(input, details).to_string();
        Self::meet(
            stream,
            target,
            || columns.label(input),
            |name, alert| alerts.column(name, alert, locate, monitor),
        );
        Ok(Some(Round { context, outcome: target }))
    }

    fn skipped(&mut self) {
        self.stream.skipped_rows += 1;
    }

    fn header(&self) -> Vec<String> {
        self.stream.header()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, &target: &f64, cells: &mut Cells) {
        cells.texts.push(input.line().to_string());
        self.stream.write(ticket, target, cells);
    }

    #[inline]
    fn scored(&mut self, ticket: &mut Ticket, score: Score, _: &dyn Fn() -> String) -> Result<(), Error> {
        self.hindsight.record(&self.stream, ticket.example(score.target))?;
        self.stream.scored(ticket, score.target);
        self.served.iter_mut().for_each(|served| served.push(ticket));
        if let Some((latest, interval)) = self.latest.as_mut().zip(ticket.interval()) {
            latest.push(score.target, ticket.expectation(), interval);
        }
        self.spare = ticket.take_features();
        Ok(())
    }

    fn completed(&mut self, window: &Window<Report>, monitor: &dyn Monitor) {
        self.is_within_limit &= self.check_limit(window, monitor);
        self.compare_with_baselines(window, monitor);
    }

    fn check_input(&self, input_has_ended: bool) -> Result<(), Error> {
        self.stream.schema.refuse_ids(input_has_ended)
    }

    fn review(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        let Stream { schema, settings, labels, targets, predictor, .. } = &self.stream;
        if let (Input::Table(table), Some(binding)) = (input, &self.columns.binding) {
            binding.hint(table, schema, monitor);
        }
        schema.id_columns(10).for_each(|message| monitor.warn(&message));
        if let Some(feature) = predictor.lifetime().summary().unresolved() {
            let name = schema.name_weights((0.0, vec![(feature, 1.0)])).1.remove(0).0;
            monitor.warn(&format!(
                "column {name:?} is too close to a combination of the others, or has values too far apart, to certify more than the trivial bound; leave it out with --drop, or if a value there marks a missing cell, pass that to --missing"
            ));
        }
        if let Some(positive) = settings.positive.as_ref().filter(|_| labels.seen[1].is_none()) {
            monitor.warn(&format!("no row has the label {positive:?} of --positive"));
        }
        let [zeros, ones] = targets.zeros_and_ones;
        let is_number = matches!(self.stream.loss().target_kind(), TargetKind::Number);
        if is_number
            && zeros > 0
            && ones > 0
            && zeros + ones == targets.count
            && targets.count >= EVIDENCE / 10
        {
            let share = percent(ones as f64 / targets.count as f64);
            monitor.warn(&format!("the target is only ever 0 or 1 (1 in {share} of rows); for probabilities, pass --loss logistic"));
        }
    }

    fn finish(&mut self, recap: Recap<Predictor>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        if self.stream.predictor.rounds() == 0 && recap.is_stateless {
            return Err(Error::input(format!("{}: there is no usable row with a target", recap.origin.name)));
        }
        // A window that is still open may yet come back under the limit, so it does not count for good.
        let mut limit_met = self.is_within_limit;
        for window in recap.windows_of_this_run() {
            limit_met &= self.check_limit(window, monitor);
        }
        // A run that is shorter than a window shares it with earlier rounds, which could hide a bad night.
        limit_met &= recap.this_run.rounds == 0 || self.check_limit(&recap.this_run, monitor);
        self.compare_with_baselines(&recap.this_run, monitor);
        let (best, trace) = self.hindsight.solve(&self.stream, monitor)?;
        let mut outcome = Outcome::new(&self.stream, best, recap, self.alerts.clone());
        outcome.limit_met = self.max_loss.map(|_| limit_met);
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
        stream.columns().into_iter().chain(others).map(str::to_owned).collect()
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Row, Error> {
        Ok(self.row(input, None, monitor)?)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        self.stream.answer(ticket)
    }

    fn tell(
        &mut self,
        ticket: &Ticket,
        json: &str,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<Option<f64>, Error> {
        let text = crate::serve::scalar(json)?;
        let cell = Conventions::default().read(&text, &self.columns.missing).map_err(Error::input)?;
        let target = self.stream.target(cell, || &text).map_err(Error::input)?;
        let target = target.ok_or_else(|| Error::input("the target is missing"))?;
        self.stream.predictor.check_served(ticket.row(), Some(target))?;
        let locate = |details| format!("{}: the target {details}", place());
        Self::meet(
            &mut self.stream,
            target,
            || &text,
            |name, alert| self.alerts.column(name, alert, locate, monitor),
        );
        Ok(Some(target))
    }
}
