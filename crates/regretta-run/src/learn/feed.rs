//! Rows from a file, as features and a target for a stream.

use std::path::Path;

use regretta::models::{Feature, Loss};
use regretta_data::{Cell, Conventions, Input, Svmlight, Table, find_name};

use super::Stream;
use super::schema::Refusal;
use crate::{Error, Monitor};

/// Why rows are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Learning,
    /// The target may be absent, and the schema does not change.
    Predicting,
}

pub(super) enum Row {
    /// The features are in the stream.
    Features {
        target: Option<f64>,
    },
    End,
}

pub(super) struct Feed<'a> {
    input: Input<'a>,
    purpose: Purpose,
    target: Option<usize>,
    /// Pairs of a column of the file and a column of the schema.
    columns: Vec<(usize, usize)>,
    /// Whether it is learning, and a row of numbers needs no encoding.
    is_plain: std::cell::Cell<bool>,
    /// The rows read, good or bad.
    pub(super) rows: u64,
}

impl<'a> Feed<'a> {
    pub(super) fn open(
        path: &Path,
        stream: &mut Stream,
        purpose: Purpose,
        monitor: &dyn Monitor,
        keep_waiting: &'a dyn Fn() -> bool,
    ) -> Result<Self, Error> {
        let known = stream.columns().first().map(|&name| name.to_owned()).or(stream.settings.target.clone());
        let input = stream.reading.open(path, known.as_deref(), monitor, keep_waiting)?;
        let (target, columns) = match &input {
            Input::Table(table) if stream.has_unnamed_features() => {
                return Err(Error::input(format!(
                    "{}: the state was learnt from sparse rows, and this is a table",
                    table.name()
                )));
            }
            Input::Table(table) => Self::align(table, stream, purpose, monitor)?,
            Input::Svmlight(rows) if stream.width() > 0 => {
                return Err(Error::input(format!(
                    "{}: the state was learnt from a table, and this is svmlight",
                    rows.name()
                )));
            }
            Input::Svmlight(rows)
                if !(stream.settings.drop.is_empty() && stream.settings.categorical.is_empty()) =>
            {
                return Err(Error::input(format!(
                    "{}: svmlight has no columns for --drop or --categorical",
                    rows.name()
                )));
            }
            Input::Svmlight(_) => (None, Vec::new()),
        };
        Ok(Self { input, purpose, target, columns, is_plain: false.into(), rows: 0 })
    }

    /// Finds the target, and matches the file's columns with the schema's by name.
    #[expect(clippy::type_complexity, reason = "the two fields that it fills")]
    fn align(
        table: &Table<'_>,
        stream: &mut Stream,
        purpose: Purpose,
        monitor: &dyn Monitor,
    ) -> Result<(Option<usize>, Vec<(usize, usize)>), Error> {
        let (settings, is_new) = (stream.settings.clone(), stream.rounds == 0 && stream.width() == 0);
        let target = match (&settings.target, purpose) {
            (name, Purpose::Predicting) => name.as_ref().and_then(|name| find_name(table.names(), name)),
            (Some(name), _) => Some(table.find(name)?),
            (None, _) => {
                return Err(Error::input(format!(
                    "{}: name the column to predict with --target; the last is {:?}",
                    table.name(),
                    table.names().last().map_or("", String::as_str)
                )));
            }
        };
        let named = |names: &[String]| -> Result<Vec<usize>, Error> {
            let found = names.iter().map(|name| table.find(name));
            Ok(if is_new { found.collect::<Result<_, _>>()? } else { found.flatten().collect() })
        };
        let (dropped, categorical) = (named(&settings.drop)?, named(&settings.categorical)?);
        let mut place = vec![None; table.names().len()];
        let positions: std::collections::HashMap<&str, usize> =
            table.names().iter().map(String::as_str).zip(0..).collect();
        for (position, name) in stream.columns().into_iter().enumerate() {
            place[positions.get(name).map_or_else(|| table.find(name), |&column| Ok(column))?] =
                Some(position);
        }
        for (column, name) in table.names().iter().enumerate() {
            if place[column].is_some() || target == Some(column) || dropped.contains(&column) {
                continue;
            } else if is_new && !table.is_unnamed(column) {
                place[column] = Some(stream.width());
                stream.schema.add_column(name, categorical.contains(&column));
            } else {
                monitor.warn(&format!(
                    "{}: column {name:?} is left out, as {}",
                    table.name(),
                    if is_new { "it has no name" } else { "the state does not have it" }
                ));
            }
        }
        // In the schema's order, so that new features get the same indices however the file is arranged.
        let mut columns: Vec<(usize, usize)> = place
            .into_iter()
            .enumerate()
            .filter_map(|(column, position)| Some((column, position?)))
            .collect();
        columns.sort_by_key(|&(_, position)| position);
        Ok((target, columns))
    }

    pub(super) fn name(&self) -> &str {
        match &self.input {
            Input::Table(table) => table.name(),
            Input::Svmlight(rows) => rows.name(),
        }
    }

    pub(super) fn hash(&self) -> Option<String> {
        match &self.input {
            Input::Table(table) => table.hash(),
            Input::Svmlight(rows) => rows.hash(),
        }
    }

    pub(super) fn line(&self) -> u64 {
        match &self.input {
            Input::Table(table) => table.line(),
            Input::Svmlight(rows) => rows.line(),
        }
    }

    /// Moves to the next row without looking at its cells. Returns whether there is one.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool, regretta_data::Error> {
        let advanced = match &mut self.input {
            Input::Table(table) => table.advance(),
            Input::Svmlight(rows) => rows.advance(),
        };
        self.rows += u64::from(
            advanced
                .as_ref()
                .map_or_else(|error| error.kind == regretta_data::ErrorKind::Row, |&found| found),
        );
        advanced
    }

    /// Reads a row into the stream. When learning, a row with a target also enters the schema.
    #[inline]
    pub(super) fn next(&mut self, stream: &mut Stream) -> Result<Row, regretta_data::Error> {
        if !self.advance()? {
            return Ok(Row::End);
        }
        let target = match &self.input {
            Input::Svmlight(rows) => Self::sparse(rows, stream, self.purpose)?,
            Input::Table(table) => self.tabular(table, stream)?,
        };
        Ok(Row::Features { target })
    }

    fn sparse(
        rows: &Svmlight<'_>,
        stream: &mut Stream,
        purpose: Purpose,
    ) -> Result<Option<f64>, regretta_data::Error> {
        let cell = Conventions::default().read(rows.label(), stream.reading.missing());
        let target = cell
            .and_then(|cell| stream.target(cell, || rows.label()))
            .map_err(|message| rows.error(0, message))?;
        stream.set_row(rows.features());
        if purpose == Purpose::Learning {
            stream.note_label(target, || rows.label());
        }
        Ok(target)
    }

    #[inline]
    fn tabular(&self, table: &Table<'_>, stream: &mut Stream) -> Result<Option<f64>, regretta_data::Error> {
        let label = || self.target.map_or("", |column| table.text(column));
        let target = match self.target {
            Some(column) => {
                stream.target(table.cell(column)?, label).map_err(|message| table.error(column, message))?
            }
            None => None,
        };
        if self.purpose == Purpose::Learning && target.is_none() {
            return Ok(None);
        } else if self.is_plain.get() && self.read_numbers(table, &mut stream.row) {
            stream.schema.absorb_plain(&stream.row);
            stream.note_label(target, label);
            return Ok(target);
        }
        let mut cells = Vec::with_capacity(self.columns.len());
        for &(column, position) in &self.columns {
            cells.push((position, table.cell(column)?));
        }
        let locate = |refusal: Refusal| {
            let error = table.error_at(
                refusal.line.unwrap_or(table.line()),
                self.columns[refusal.column].0,
                refusal.message,
            );
            if refusal.whole_column { error.fatal() } else { error }
        };
        stream.encode(&cells).map_err(locate)?;
        if self.purpose == Purpose::Learning {
            stream.schema.vet(&cells).map_err(locate)?;
            stream.schema.absorb(&cells, table.line());
            stream.note_label(target, label);
            self.is_plain.set(stream.schema.is_plain());
        }
        Ok(target)
    }

    /// Writes one feature for each column. Returns whether every cell was a plain number.
    #[inline]
    fn read_numbers(&self, table: &Table<'_>, row: &mut Vec<Feature>) -> bool {
        row.resize(self.columns.len(), (0, 0.0));
        row.iter_mut().zip(&self.columns).all(|(entry, &(column, position))| {
            table.plain_number(column).map(|value| *entry = (position as u32, value)).is_some()
        })
    }
}

impl Stream {
    #[inline]
    fn target<'t>(&self, cell: Cell<'_>, text: impl Fn() -> &'t str) -> Result<Option<f64>, String> {
        self.labels.read(self.loss(), self.settings.positive.as_deref(), cell, text)
    }

    #[inline]
    fn note_label<'t>(&mut self, target: Option<f64>, text: impl Fn() -> &'t str) {
        if let Some(target) = target.filter(|_| self.loss() == Loss::Logistic) {
            self.labels.note(target, text);
        }
    }
}
