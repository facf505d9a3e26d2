//! Where an input has the target, the weight, the served prediction and the features.

use regretta::check;
use regretta::tasks::learn::{Row, When};
use regretta_data::{Cell, Conventions, Input, Svmlight, Table};

use super::{Settings, Stream};
use crate::features::{Binding, Choice};
use crate::session::{Clock, Setup};
use crate::{Error, Monitor};

/// Why rows are read.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Learning {
        served: Option<&'a str>,
    },
    /// The target may be absent, and the schema does not change.
    Predicting {
        kept: &'a [usize],
    },
}

#[derive(Default)]
pub(super) struct Columns {
    pub(super) target: Option<usize>,
    served: Option<usize>,
    weight: Option<usize>,
    /// Whether a row may go without its weight, which is then 1.
    is_weight_optional: bool,
    /// `None` for sparse rows.
    pub(super) binding: Option<Binding>,
    /// For the labels of sparse rows, which no table reads.
    missing: Vec<String>,
    pub(super) clock: Option<Box<Clock>>,
}

impl Columns {
    pub(super) fn new(
        input: &mut Input<'_>,
        stream: &mut Stream,
        purpose: Purpose<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let Stream { settings, calendar, .. } = stream;
        let unbound = Self {
            clock: Clock::stated(&settings.horizon, settings.period, calendar, input, setup)?.map(Box::new),
            target: None,
            served: None,
            weight: None,
            is_weight_optional: true,
            binding: None,
            missing: setup.reading.missing().to_vec(),
        };
        let Settings { drop, categorical, recipe, weight, .. } = &stream.settings;
        let names_columns =
            [drop, categorical, &recipe.cross, &recipe.text].iter().any(|names| !names.is_empty())
                || weight.is_some()
                || matches!(purpose, Purpose::Learning { served: Some(_) });
        let problem = match input {
            Input::Table(_) if stream.has_unnamed_features() => {
                "the state was learnt from sparse rows, and this is a table"
            }
            Input::Table(table) => return unbound.bind(table, stream, purpose, setup),
            Input::Svmlight(_) if stream.width() > 0 => {
                "the state was learnt from a table, and this is svmlight"
            }
            Input::Svmlight(_) if names_columns => {
                "svmlight has no columns for --drop, --categorical, --cross, --text, --weight or --served"
            }
            Input::Svmlight(_) => return Ok(unbound),
        };
        Err(Error::input(format!("{}: {problem}", input.name())))
    }

    fn bind(
        mut self,
        table: &mut Table<'_>,
        stream: &mut Stream,
        purpose: Purpose<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let is_new = stream.width() == 0 && stream.predictor().decided() == 0;
        table.allow_keys(stream.columns());
        let Stream { settings, schema, .. } = stream;
        let mut reserved = Vec::new();
        let mut grows = false;
        self.target = settings.target.as_ref().and_then(|name| table.position(name));
        self.weight = settings.weight.as_ref().and_then(|name| table.position(name));
        match purpose {
            Purpose::Predicting { kept } => {
                reserved
                    .extend(kept.iter().filter(|&&column| schema.position(&table.names()[column]).is_none()));
            }
            Purpose::Learning { served } => {
                grows = is_new || setup.is_live;
                self.served = served.map(|name| table.find(name)).transpose()?;
                if !setup.is_live {
                    self.target =
                        Some(table.find(settings.target.as_ref().ok_or_else(|| no_target(table))?)?);
                    self.weight = settings.weight.as_ref().map(|name| table.find(name)).transpose()?;
                    self.is_weight_optional = false;
                }
                if self.served.is_some() && self.served == self.target {
                    return Err(Error::input("--served names the target itself"));
                }
            }
        }
        if self.weight.is_some() && self.weight == self.target {
            return Err(Error::input("--weight names the target itself"));
        }
        if self.target.is_some_and(|target| self.clock.as_ref().is_some_and(|clock| clock.reads(target))) {
            return Err(Error::input("the target is the column of times"));
        }
        reserved.extend(self.reserved());
        let is_strict = is_new && !setup.is_live;
        let choice = Choice {
            reserved: &reserved,
            drop: &settings.drop,
            categorical: &settings.categorical,
            grows,
            is_strict,
        };
        self.binding = Some(Binding::new(table, schema, &choice, setup.caller.monitor)?);
        Ok(self)
    }

    /// The columns that are no features.
    fn reserved(&self) -> impl Iterator<Item = usize> {
        [self.target, self.served, self.weight, self.clock.as_ref().and_then(|clock| clock.issued)]
            .into_iter()
            .flatten()
    }

    /// Takes in the keys that a table of requests has gained.
    pub(super) fn widen(&mut self, table: &Table<'_>, stream: &mut Stream, monitor: &dyn Monitor) {
        let Stream { settings, schema, .. } = stream;
        self.target = settings.target.as_ref().and_then(|name| table.position(name));
        let reserved: Vec<usize> = self.reserved().collect();
        let Settings { drop, categorical, .. } = settings;
        let choice = Choice { reserved: &reserved, drop, categorical, grows: true, is_strict: false };
        if let Some(binding) = &mut self.binding {
            binding.widen(table, schema, &choice, monitor);
        }
    }

    pub(super) fn reads(&self, column: usize) -> bool {
        self.reserved().any(|reserved| reserved == column)
            || self.clock.as_ref().is_some_and(|clock| clock.reads(column))
            || self.binding.as_ref().is_none_or(|binding| binding.reads(column))
    }

    /// The current row's target as it is written.
    #[inline]
    pub(super) fn label<'t>(&self, input: &'t Input<'_>) -> &'t str {
        match input {
            Input::Table(table) => self.target.map_or("", |column| table.text(column)),
            Input::Svmlight(rows) => rows.label(),
        }
    }

    /// The current row's target; `None` if it has none.
    #[inline(always)]
    pub(super) fn target(
        &self,
        input: &Input<'_>,
        stream: &Stream,
    ) -> Result<Option<f64>, regretta_data::Error> {
        match (input, self.target) {
            (Input::Svmlight(rows), _) => self.sparse_target(rows, stream),
            (Input::Table(table), Some(column)) => target_in(table, column, stream),
            (Input::Table(_), None) => Ok(None),
        }
    }

    fn sparse_target(
        &self,
        rows: &Svmlight<'_>,
        stream: &Stream,
    ) -> Result<Option<f64>, regretta_data::Error> {
        let cell = Conventions::default().read(rows.label(), &self.missing);
        cell.and_then(|cell| stream.target(cell, || rows.label())).map_err(|message| rows.error(0, message))
    }

    /// The current row's weight.
    #[inline]
    pub(super) fn weight(&self, input: &Input<'_>) -> Result<f64, regretta_data::Error> {
        let (Input::Table(table), Some(column)) = (input, self.weight) else { return Ok(1.0) };
        if self.is_weight_optional && table.cell(column)? == Cell::Missing {
            return Ok(1.0);
        }
        check::non_negative("a weight", table.number(column)?).map_err(|error| table.error(column, error))
    }

    /// The current row with its weight and its served prediction, and as yet no features.
    #[inline(always)]
    pub(super) fn bare_row(
        &self,
        input: &Input<'_>,
        stream: &Stream,
        target: Option<f64>,
    ) -> Result<Row, regretta_data::Error> {
        let mut row = Row::from(Vec::new());
        row.weight = self.weight(input)?;
        if let (Input::Table(table), Some(column)) = (input, self.served) {
            row.served = Some(table.number(column)?);
            stream.predictor.check_served(&row, target).map_err(|error| table.error(column, error))?;
        }
        Ok(row)
    }

    /// Gives a row its place in time, and moves the clock on to it once `encode` has accepted it.
    #[inline(always)]
    pub(super) fn timed(
        &mut self,
        input: &Input<'_>,
        stream: &mut Stream,
        encode: impl FnOnce(&mut Self, &mut Stream) -> Result<Row, regretta_data::Error>,
    ) -> Result<Row, regretta_data::Error> {
        let when = self.clock.as_ref().map(|clock| clock.read(input, &stream.calendar)).transpose()?;
        let mut row = encode(self, stream)?;
        if let Some((clock, when)) = self.clock.as_mut().zip(when) {
            clock.take(when, &mut stream.calendar);
            row.when =
                when.cycles.or(when.lead).map(|_| Box::new(When { cycles: when.cycles, lead: when.lead }));
        }
        Ok(row)
    }

    /// A problem with the current row's target.
    pub(super) fn target_error(
        &self,
        input: &Input<'_>,
        message: impl std::fmt::Display,
    ) -> regretta_data::Error {
        match input {
            Input::Table(table) => table.error(self.target.unwrap_or(0), message),
            Input::Svmlight(rows) => rows.error(0, message.to_string()),
        }
    }
}

/// The target in a cell of a file or of a told outcome; `None` if it is missing.
#[inline(always)]
pub(super) fn target_in(
    table: &Table<'_>,
    column: usize,
    stream: &Stream,
) -> Result<Option<f64>, regretta_data::Error> {
    let cell = if stream.has_classes() { table.label(column)? } else { table.cell(column)? };
    stream.target(cell, || table.text(column)).map_err(|message| table.error(column, message))
}

fn no_target(table: &Table<'_>) -> Error {
    let last = table.names().last().map_or("", String::as_str);
    Error::input(format!("{}: name the column to predict with --target; the last is {last:?}", table.name()))
}
