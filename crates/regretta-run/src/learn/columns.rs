//! Where an input has the target, the served prediction and the features.

use regretta::models::Loss;
use regretta_data::{Conventions, Input, Svmlight, Table};

use super::Stream;
use crate::Error;
use crate::driver::Setup;
use crate::features::{Binding, Choice};

/// The log-odds that stand for a probability of 0 or 1. The loss of a right one is then 0 to all its digits.
pub(super) const CERTAIN: f64 = 700.0;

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

pub(super) struct Columns {
    pub(super) target: Option<usize>,
    served: Option<usize>,
    /// `None` for sparse rows.
    pub(super) binding: Option<Binding>,
    /// For the labels of sparse rows and of requests, which no table reads.
    pub(super) missing: Vec<String>,
}

impl Columns {
    pub(super) fn new(
        input: &mut Input<'_>,
        stream: &mut Stream,
        purpose: Purpose<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let unbound =
            Self { target: None, served: None, binding: None, missing: setup.reading.missing().to_vec() };
        let names_columns = !(stream.settings.drop.is_empty() && stream.settings.categorical.is_empty())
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
                "svmlight has no columns for --drop, --categorical or --served"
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
        let is_new = stream.width() == 0 && stream.predictor().lifetime().rounds() == 0;
        table.allow_keys(stream.columns());
        let Stream { settings, schema, .. } = stream;
        let mut reserved = Vec::new();
        let mut grows = false;
        self.target = settings.target.as_ref().and_then(|name| table.position(name));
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
                }
                if self.served.is_some() && self.served == self.target {
                    return Err(Error::input("--served names the target itself"));
                }
            }
        }
        reserved.extend(self.target.into_iter().chain(self.served));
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

    /// The current row's target as it is written.
    #[inline]
    pub(super) fn label<'t>(&self, input: &'t Input<'_>) -> &'t str {
        match input {
            Input::Table(table) => self.target.map_or("", |column| table.text(column)),
            Input::Svmlight(rows) => rows.label(),
        }
    }

    /// The current row's target; `None` if it has none.
    #[inline]
    pub(super) fn target(
        &self,
        input: &Input<'_>,
        stream: &Stream,
    ) -> Result<Option<f64>, regretta_data::Error> {
        match (input, self.target) {
            (Input::Svmlight(rows), _) => self.sparse_target(rows, stream),
            (Input::Table(table), Some(column)) => stream
                .target(table.cell(column)?, || table.text(column))
                .map_err(|message| table.error(column, message)),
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

    /// The prediction that was served for the current row, in the model's unit.
    #[inline]
    pub(super) fn served(&self, input: &Input<'_>, loss: Loss) -> Result<Option<f64>, regretta_data::Error> {
        let (Input::Table(table), Some(column)) = (input, self.served) else { return Ok(None) };
        let served = table.number(column)?;
        match loss {
            Loss::Squared => Ok(Some(served)),
            Loss::Logistic if (0.0..=1.0).contains(&served) => {
                Ok(Some((libm::log(served) - libm::log1p(-served)).clamp(-CERTAIN, CERTAIN)))
            }
            _ => Err(table.error(column, format!("a served probability must be from 0 to 1, got {served}"))),
        }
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

fn no_target(table: &Table<'_>) -> Error {
    let last = table.names().last().map_or("", String::as_str);
    Error::input(format!("{}: name the column to predict with --target; the last is {last:?}", table.name()))
}
