//! A table's columns as forecasters.

use regretta::aggregation::MAX_FORECASTERS;
use regretta_data::{Cell, Names, Table};

use super::Panel;
use crate::Error;
use crate::driver::Setup;

type Fault = regretta_data::Error;

/// Where a table has the target and the forecasts.
pub(super) struct Columns {
    /// A service has none.
    pub(super) target: Option<usize>,
    pub(super) time: Option<usize>,
    /// Each forecaster's column, if this table has it.
    pub(super) forecasters: Vec<Option<usize>>,
    /// The columns that were left out for the text in their first cell, each with the error that it is if a number
    /// follows.
    texts: Vec<(usize, Fault)>,
}

fn no_forecast(table: &Table<'_>, column: usize) -> Fault {
    let [text, name] = [table.text(column), &table.names()[column]];
    let problem = format!(
        "{text:.60?} is not a number; pass --missing {text:.60?} if it marks an absent forecaster, or --drop {name:?} if the column is no forecast"
    );
    table.error(column, problem)
}

fn number_if_any(table: &Table<'_>, column: usize, fault: impl Fn() -> Fault) -> Result<Option<f64>, Fault> {
    match table.cell(column)? {
        Cell::Number(number) => Ok(Some(number)),
        Cell::Missing => Ok(None),
        _ => Err(fault()),
    }
}

impl Columns {
    /// Finds the panel's forecasters by name. Every other column of numbers joins them, judged by the current row.
    pub(super) fn new(
        table: &Table<'_>,
        panel: &mut Panel,
        given_drop: &[String],
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let target = match &panel.settings.target {
            _ if setup.is_live => None,
            Some(name) => Some(table.find(name)?),
            None => return Err(Error::input("name the column that the others forecast with --target")),
        };
        let mut is_taken = vec![false; table.names().len()];
        if !setup.is_live && panel.forecasters.is_empty() {
            given_drop.iter().try_for_each(|name| table.find(name).map(drop))?;
        }
        let left_out = panel.settings.target.iter().chain(&panel.settings.drop);
        left_out.filter_map(|name| table.position(name)).for_each(|column| is_taken[column] = true);
        let time = setup.has_row.then(|| table.time_column()).flatten();
        let mut columns =
            Self { target, time, forecasters: vec![None; panel.forecasters.len()], texts: Vec::new() };
        columns.find_known(table, panel, &mut is_taken);
        let is_other = |column: &usize| !is_taken[*column] && setup.has_row && !table.is_unnamed(*column);
        for column in (0..is_taken.len()).filter(is_other) {
            columns.admit(table, column, panel, setup)?;
        }
        columns.time = time.filter(|_| time != target && !columns.forecasters.contains(&time));
        let problem = match panel.forecasters.len() {
            0 => "there is no column of forecasts beside the target".to_owned(),
            1..=MAX_FORECASTERS => return Ok(columns),
            count => format!(
                "{count} forecasters are more than the limit of {MAX_FORECASTERS}; leave some out with --drop"
            ),
        };
        Err(Error::input(format!("{}: {problem}", table.name())))
    }

    /// A name as it is written comes before a looser spelling.
    fn find_known(&mut self, table: &Table<'_>, panel: &Panel, is_taken: &mut [bool]) {
        let known = Names::new(panel.forecasters.iter().cloned());
        for must_be_exact in [true, false] {
            for (column, name) in table.names().iter().enumerate() {
                if let Some(index) = known.find(name)
                    && !is_taken[column]
                    && self.forecasters[index].is_none()
                    && (!must_be_exact || panel.forecasters[index] == *name)
                {
                    self.forecasters[index] = Some(column);
                    is_taken[column] = true;
                }
            }
        }
    }

    fn admit(
        &mut self,
        table: &Table<'_>,
        column: usize,
        panel: &mut Panel,
        setup: &Setup<'_>,
    ) -> Result<(), Error> {
        let name = &table.names()[column];
        let warn =
            |news: &str| setup.caller.monitor.warn(&format!("{}: column {name:?} {news}", table.name()));
        if panel.times.contains(name) {
            return Ok(());
        } else if table.is_time(column) {
            if self.time != Some(column) {
                warn("is taken for a time, and is left out");
            }
            panel.times.push(name.clone());
        } else if !setup.is_live && matches!(table.cell(column), Ok(Cell::Text(_))) {
            warn("begins with a text, and is left out");
            self.texts.push((column, no_forecast(table, column).fatal()));
        } else {
            if panel.combiner.forecasters() > 0 && !setup.is_live {
                warn("is new to the state, and joins the forecasters");
            }
            panel.forecasters.push(name.clone());
            self.forecasters.push(Some(column));
        }
        Ok(())
    }

    /// The current row's target.
    pub(super) fn target(&self, table: &Table<'_>) -> Result<Option<f64>, Fault> {
        let Some(column) = self.target else { return Ok(None) };
        number_if_any(table, column, || {
            table.error(column, format!("{:.60?} is not a number", table.text(column)))
        })
    }

    /// The current row's forecasts.
    pub(super) fn forecasts(&self, table: &Table<'_>) -> Result<Vec<Option<f64>>, Fault> {
        if let Some((_, fault)) =
            self.texts.iter().find(|(column, _)| matches!(table.cell(*column), Ok(Cell::Number(_))))
        {
            return Err(fault.clone());
        }
        let mut forecasts = vec![None; self.forecasters.len()];
        for (forecast, &column) in forecasts.iter_mut().zip(&self.forecasters) {
            if let Some(column) = column {
                *forecast = number_if_any(table, column, || no_forecast(table, column))?;
            }
        }
        Ok(forecasts)
    }
}
