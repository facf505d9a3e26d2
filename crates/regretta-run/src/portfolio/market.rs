//! A table's columns as assets, with the checks that catch the usual mix-ups.

use libm::log;
use regretta_data::{Cell, Table, fold};

use super::Quotes;
use crate::{Error, Monitor};

/// With fewer rows than this, how the numbers move says too little.
const EVIDENCE: u64 = 8;

/// Which of a table's columns hold the assets.
pub(super) struct Market {
    pub(super) columns: Vec<usize>,
    /// The columns that were left out for their first cell, each with the error that it is if a number follows.
    doubted: Vec<(usize, regretta_data::Error)>,
}

fn is_by_position(names: &[String]) -> bool {
    (1..).zip(names).all(|(position, name)| name.parse() == Ok(position))
}

fn candidates(table: &Table<'_>, dropped: &[usize]) -> Vec<usize> {
    let is_data =
        |column: &usize| !table.is_time(*column) && !table.is_unnamed(*column) && !dropped.contains(column);
    (0..table.names().len()).filter(is_data).collect()
}

impl Market {
    /// The assets of a new fund, judged by the current row.
    pub(super) fn new(table: &Table<'_>, drop: &[String]) -> Result<Self, Error> {
        let dropped = drop.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()?;
        let mut columns = candidates(table, &dropped);
        let doubted = columns
            .extract_if(.., |column| matches!(table.cell(*column), Ok(Cell::Text(_) | Cell::Missing)))
            .filter_map(|column| Some((column, table.number(column).err()?.fatal())))
            .collect();
        let has = |name: &str| columns.iter().any(|&column| fold(&table.names()[column]) == name);
        let problem = if columns.is_empty() {
            "there is no column of numbers"
        } else if ["open", "high", "low", "close"].into_iter().all(has) {
            "Open, High, Low and Close are quotes of one asset, not four assets; give one column of closing prices for each asset"
        } else {
            return Ok(Self { columns, doubted });
        };
        Err(Error::input(format!("{}: {problem}", table.name())))
    }

    /// The columns of a fund's assets: by name, or by position where either side has no names.
    pub(super) fn of_assets(
        table: &Table<'_>,
        assets: &[String],
        drop: &[String],
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let dropped: Vec<usize> = drop.iter().filter_map(|name| table.position(name)).collect();
        let others = candidates(table, &dropped);
        let names: Vec<String> = others.iter().map(|&column| table.names()[column].clone()).collect();
        if names.len() == assets.len() && (is_by_position(&names) || is_by_position(assets)) {
            return Ok(Self { columns: others, doubted: Vec::new() });
        }
        let columns = assets.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()?;
        for (_, name) in others.iter().zip(names).filter(|(column, _)| !columns.contains(column)) {
            monitor.warn(&format!(
                "{}: column {name:?} is left out, as the state does not have it",
                table.name()
            ));
        }
        Ok(Self { columns, doubted: Vec::new() })
    }

    /// The current row's prices or relatives.
    pub(super) fn quotes(&self, table: &Table<'_>) -> Result<Vec<f64>, regretta_data::Error> {
        if let Some((_, error)) = self.doubted.iter().find(|(column, _)| table.number(*column).is_ok()) {
            return Err(error.clone());
        }
        let quote = |&column: &usize| {
            check_quote(table.number(column)?).map_err(|problem| table.error(column, problem))
        };
        self.columns.iter().map(quote).collect()
    }

    pub(super) fn warn_of_text(&self, table: &Table<'_>, monitor: &dyn Monitor) {
        for &(column, _) in &self.doubted {
            monitor.warn(&format!(
                "{}: column {:?} holds no numbers, and is left out",
                table.name(),
                table.names()[column]
            ));
        }
    }
}

pub(super) fn check_quote(value: f64) -> Result<f64, String> {
    let hint = if value < 0.0 && value > -1.0 {
        "; if these are returns, add 1 to each and pass --input relatives"
    } else {
        ""
    };
    if (1e-60..=1e60).contains(&value) {
        Ok(value)
    } else {
        Err(format!("a price or a relative must be positive, got {value}{hint}"))
    }
}

/// Sums over one column's logarithms.
#[derive(Clone, Copy, Default)]
struct Sums {
    values: f64,
    squares: f64,
    squared_steps: f64,
    last: f64,
}

/// Tells prices from relatives. Relatives scatter afresh about 1 in every row, so their steps are larger than their
/// distance from 1. Prices wander, so their steps are far smaller.
pub(super) struct Movement {
    rows: u64,
    starts_at_one: bool,
    columns: Vec<Sums>,
}

/// Why the numbers seem to be of the other kind, and whether there are enough rows to be sure.
pub(super) struct Doubt {
    pub(super) problem: String,
    pub(super) is_firm: bool,
}

impl Movement {
    pub(super) fn new(assets: usize) -> Self {
        Self { rows: 0, starts_at_one: false, columns: vec![Sums::default(); assets] }
    }

    pub(super) fn record(&mut self, quotes: &[f64]) {
        self.starts_at_one |= self.rows == 0 && quotes.iter().all(|&quote| quote == 1.0);
        for (sums, &quote) in self.columns.iter_mut().zip(quotes) {
            let value = log(quote);
            let step = if self.rows == 0 { 0.0 } else { value - sums.last };
            sums.values += value;
            sums.squares += value * value;
            sums.squared_steps += step * step;
            sums.last = value;
        }
        self.rows += 1;
    }

    /// `stated` is what the user said that the numbers are.
    pub(super) fn doubt(&self, stated: Option<Quotes>, assets: &[String]) -> Option<Doubt> {
        if self.rows < 2 {
            return None;
        }
        let has_evidence = self.rows >= EVIDENCE;
        let mean = |sums: &Sums| sums.values / self.rows as f64;
        let square = |sums: &Sums| sums.squares / self.rows as f64;
        let steps = |sums: &Sums| sums.squared_steps / (self.rows - 1) as f64;
        if stated == Some(Quotes::Relatives) {
            let wanders =
                |sums: &Sums| has_evidence && steps(sums) > 0.0 && steps(sums) < 0.05 * square(sums);
            let is_price = |sums: &Sums| mean(sums).abs() > 1.5 || (square(sums) > 0.01 && wanders(sums));
            let column =
                self.columns.iter().position(is_price).or(self.columns.iter().all(wanders).then_some(0))?;
            let problem =
                format!("column {:?} looks like prices, not relatives; pass --input prices", assets[column]);
            return Some(Doubt { problem, is_firm: true });
        }
        let scatters = self.columns.iter().map(steps).sum::<f64>() > self.columns.iter().map(square).sum();
        let is_near_one = self.columns.iter().all(|sums| mean(sums).abs() < 0.1);
        // Prices that were rebased to 1 look like relatives at first.
        let may_be_rebased = self.starts_at_one && self.rows < 4 * EVIDENCE;
        (is_near_one && scatters && !may_be_rebased).then(|| Doubt {
            problem: "the numbers scatter about 1, like relatives and unlike prices; pass --input relatives"
                .to_owned(),
            is_firm: has_evidence || stated.is_none(),
        })
    }
}
