//! A table's columns as forecasters.

use regretta::aggregation::MAX_FORECASTERS;
use regretta_data::{Cell, Input, Names, Table, fold};

use super::Panel;
use crate::Error;
use crate::session::{Clock, Setup, table};

type Fault = regretta_data::Error;

/// A name that ends in one of these words is a key's.
const KEY_WORDS: [&str; 4] = ["id", "key", "uid", "sku"];
/// So is one that ends in one of these, unless its first value is near the target: a store can forecast too.
const SERIES_WORDS: [&str; 22] = [
    "series", "store", "shop", "item", "product", "dept", "branch", "site", "station", "location", "region",
    "zone", "meter", "customer", "group", "code", "no", "number", "horizon", "h", "step", "fold",
];

/// Where a table has the target and the forecasts.
pub(super) struct Columns {
    /// A service has none.
    pub(super) target: Option<usize>,
    pub(super) time: Option<usize>,
    pub(super) clock: Option<Clock>,
    pub(super) dropped: Vec<usize>,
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

pub(super) fn target(table: &Table<'_>, column: usize) -> Result<Option<f64>, Fault> {
    number_if_any(table, column, || {
        table.error(column, format!("{:.60?} is not a number", table.text(column)))
    })
}

/// Whether a column names each row's series, judged by its name and the current row.
fn is_key(table: &Table<'_>, column: usize, target: Option<f64>) -> bool {
    let name = &table.names()[column];
    let folded = fold(name);
    let last_word = folded.rsplit(|character: char| !character.is_alphanumeric()).next().unwrap_or_default();
    let is_id = KEY_WORDS.contains(&last_word)
        || ["Id", "ID"]
            .iter()
            .any(|end| name.strip_suffix(end).is_some_and(|rest| rest.ends_with(char::is_lowercase)));
    let is_far = |value: f64| {
        target.is_some_and(|target| (value - target).abs() > 0.5 * value.abs().max(target.abs()))
    };
    table.is_category(column)
        || match table.cell(column) {
            Ok(Cell::Number(value)) => {
                value.fract() == 0.0 && (is_id || (SERIES_WORDS.contains(&last_word) && is_far(value)))
            }
            Ok(Cell::Text(_)) => is_id,
            _ => false,
        }
}

/// Whether a name is one of Nixtla's for an end of an interval, such as `AutoETS-lo-90`.
fn is_bound(name: &str) -> bool {
    ["-lo-", "-hi-"]
        .iter()
        .any(|end| name.rsplit_once(end).is_some_and(|(_, level)| level.parse::<f64>().is_ok()))
}

impl Columns {
    /// Finds the panel's forecasters by name. Every other column of numbers joins them, judged by the current row.
    pub(super) fn new(
        input: &mut Input<'_>,
        panel: &mut Panel,
        given_drop: &[String],
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let mut clock = Clock::stated(&panel.settings.horizon, None, &mut panel.calendar, input, setup)?;
        table(input)?;
        let Input::Table(table) = input else { unreachable!("sparse rows were refused above") };
        table.allow_keys(panel.settings.target.iter().chain(&panel.forecasters));
        let target = match &panel.settings.target {
            _ if setup.is_live => None,
            Some(name) => Some(table.find(name)?),
            None => return Err(Error::input("name the column that the others forecast with --target")),
        };
        let mut is_taken = vec![false; table.names().len()];
        if !setup.is_live && panel.forecasters.is_empty() {
            given_drop
                .iter()
                .filter(|name| !table.is_key(name))
                .try_for_each(|name| table.find(name).map(drop))?;
        }
        let dropped: Vec<usize> =
            panel.settings.drop.iter().filter_map(|name| table.position(name)).collect();
        let named = panel.settings.target.as_ref().and_then(|name| table.position(name));
        dropped.iter().chain(&named).for_each(|&column| is_taken[column] = true);
        if panel.settings.horizon == Default::default() {
            let is_free = |column: usize| !is_taken[column];
            let is_new = panel.forecasters.is_empty();
            clock = Clock::found(&mut panel.calendar, table, setup.has_row, is_new, &is_free);
        }
        let time = setup.has_row.then(|| table.time_column()).flatten();
        let forecasters = vec![None; panel.forecasters.len()];
        let mut columns = Self { target, time, clock, dropped, forecasters, texts: Vec::new() };
        columns.find_known(table, panel, &mut is_taken);
        let is_other = |column: &usize| !is_taken[*column] && setup.has_row && !table.is_unnamed(*column);
        for column in (0..is_taken.len()).filter(is_other) {
            columns.admit(table, column, panel, setup);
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

    fn admit(&mut self, table: &Table<'_>, column: usize, panel: &mut Panel, setup: &Setup<'_>) {
        let name = &table.names()[column];
        let note =
            |news: &str| setup.caller.monitor.note(&format!("{}: column {name:?} {news}", table.name()));
        if panel.left_out.contains(name) {
            return;
        }
        let is_read = self.clock.as_ref().is_some_and(|clock| clock.reads(column));
        if is_read || table.is_time(column) {
            if self.time != Some(column) && !is_read {
                note("is taken for a time, and is left out");
            }
            panel.left_out.push(name.clone());
        } else if is_bound(name) && panel.settings.quantile.is_none() {
            note("is taken for an end of an interval, and is left out");
            panel.left_out.push(name.clone());
        } else if is_key(table, column, self.target(table).ok().flatten()) {
            note("is taken for a key, and is left out");
            panel.left_out.push(name.clone());
        } else if !setup.is_live && matches!(table.cell(column), Ok(Cell::Text(_))) {
            note("begins with a text, and is left out");
            self.texts.push((column, no_forecast(table, column).fatal()));
        } else {
            if panel.combiner.forecasters() > 0 && !setup.is_live {
                setup.caller.monitor.warn(&format!(
                    "{}: column {name:?} is new to the state, and joins the forecasters",
                    table.name()
                ));
            }
            panel.forecasters.push(name.clone());
            self.forecasters.push(Some(column));
        }
    }

    /// The current row's target.
    pub(super) fn target(&self, table: &Table<'_>) -> Result<Option<f64>, Fault> {
        self.target.map_or(Ok(None), |column| target(table, column))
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
