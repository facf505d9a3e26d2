//! A table's columns as assets, with the checks that catch the usual mix-ups.

use regretta_data::{Cell, Table, fold};

use super::Settings;
use crate::{Error, Monitor};

/// Beside a closing price, any of these shows that the columns are of one asset.
const OTHER_QUOTES: [&str; 4] = ["open", "high", "low", "volume"];
/// The usual names of a column of prices, the best first.
pub(super) const PRICE_NAMES: [&str; 3] = ["adj close", "close", "price"];

/// Which of a table's columns hold the assets.
#[derive(Default)]
pub(super) struct Market {
    /// Each asset's column, if the table has it.
    pub(super) columns: Vec<Option<usize>>,
    /// Whether each asset is known to have had a quote.
    pub(super) was_quoted: Vec<bool>,
    /// The columns that began with text, each with the error that it is if a number follows.
    texts: Vec<(usize, regretta_data::Error)>,
}

fn is_by_position<'a>(names: impl IntoIterator<Item = &'a String>) -> bool {
    (1..).zip(names).all(|(position, name)| name.parse() == Ok(position))
}

/// The columns that may be assets, judged by the current row.
fn candidates(table: &Table<'_>, settings: &Settings, is_long: bool) -> Vec<usize> {
    let dropped: Vec<usize> = settings.drop.iter().filter_map(|name| table.position(name)).collect();
    let is_data =
        |column| if is_long { column > 0 } else { !table.is_time(column) && !table.is_unnamed(column) };
    (0..table.names().len()).filter(|&column| is_data(column) && !dropped.contains(&column)).collect()
}

fn not_a_number(table: &Table<'_>, column: usize) -> regretta_data::Error {
    let text = table.text(column);
    table.error(
        column,
        format!("{text:.60?} is not a number; if it marks a missing price, pass it to --missing"),
    )
}

/// A cell of the current row as a price or a relative; `None` if it is missing.
pub(super) fn quote(table: &Table<'_>, column: usize) -> Result<Option<f64>, regretta_data::Error> {
    match table.cell(column)? {
        Cell::Number(value) => check_quote(value).map(Some).map_err(|problem| table.error(column, problem)),
        Cell::Missing => Ok(None),
        _ => Err(not_a_number(table, column)),
    }
}

fn check_quote(value: f64) -> Result<f64, String> {
    let hint = match value {
        1e-60..=1e60 => return Ok(value),
        0.0 => "; if it marks a missing price, pass --missing 0",
        -1.0..0.0 => "; if these are returns, add 1 to each and pass --input relatives",
        _ => "",
    };
    Err(format!("a price or a relative must be positive, got {value}{hint}"))
}

impl Market {
    /// Finds the columns of the `known` assets: by name, or by position where either side has no names.
    /// `is_long` says that the table was made from a long one, and has its time first.
    pub(super) fn of_assets(table: &Table<'_>, known: &[String], settings: &Settings, is_long: bool) -> Self {
        let others = candidates(table, settings, is_long);
        let names = others.iter().map(|&column| &table.names()[column]);
        let columns =
            if !is_long && others.len() == known.len() && (is_by_position(names) || is_by_position(known)) {
                others.into_iter().map(Some).collect()
            } else {
                // A loose match must not take the column of another asset.
                let is_free = |name: &String, column: &usize| {
                    let found = &table.names()[*column];
                    found == name || !known.contains(found)
                };
                known.iter().map(|name| table.position(name).filter(|column| is_free(name, column))).collect()
            };
        Self { columns, was_quoted: vec![false; known.len()], texts: Vec::new() }
    }

    /// The columns that are no asset yet, and may be one.
    pub(super) fn others(&self, table: &Table<'_>, settings: &Settings, is_long: bool) -> Vec<usize> {
        let mut others = candidates(table, settings, is_long);
        others.retain(|&column| !self.columns.contains(&Some(column)));
        others
    }

    /// Takes the `wanted` columns as further assets, and returns their names.
    pub(super) fn choose(&mut self, table: &Table<'_>, wanted: &[String]) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        for name in wanted {
            let column = table.find(name)?;
            if !self.columns.contains(&Some(column)) {
                names.extend(self.take(table, vec![column]));
            }
        }
        Ok(names)
    }

    /// Takes those of the `columns` that do not begin with text as further assets, and returns their names.
    pub(super) fn extend(&mut self, table: &Table<'_>, mut columns: Vec<usize>) -> Vec<String> {
        let found = columns.extract_if(.., |column| matches!(table.cell(*column), Ok(Cell::Text(_))));
        self.texts.extend(found.map(|column| (column, not_a_number(table, column).fatal())));
        self.take(table, columns)
    }

    fn take(&mut self, table: &Table<'_>, columns: Vec<usize>) -> Vec<String> {
        self.columns.extend(columns.iter().copied().map(Some));
        self.was_quoted.resize(self.columns.len(), false);
        columns.into_iter().map(|column| table.names()[column].clone()).collect()
    }

    /// Refuses the assets of a new fund if there are none, or if they are the quotes of one.
    pub(super) fn check(&self, table: &Table<'_>, assets: &[String]) -> Result<(), Error> {
        let has = |names: &[&str]| assets.iter().any(|asset| names.contains(&fold(asset).as_str()));
        let problem = if assets.is_empty() {
            "there is no column of numbers".to_owned()
        } else if has(&PRICE_NAMES) && has(&OTHER_QUOTES) {
            let remedy = self.as_long_table(table);
            let remedy = remedy.as_deref().unwrap_or("give one column of closing prices for each asset");
            format!("Open, High, Low, Close and Volume are quotes of one asset, not several assets; {remedy}")
        } else {
            return Ok(());
        };
        Err(Error::input(format!("{}: {problem}", table.name())))
    }

    /// Advice, if a column of text suggests that the table is a long one.
    pub(super) fn as_long_table(&self, table: &Table<'_>) -> Option<String> {
        let name = &table.names()[self.texts.first()?.0];
        Some(format!("if each row is one asset's, pass --by {name:?}"))
    }

    /// The current row's prices or relatives.
    pub(super) fn quotes(&mut self, table: &Table<'_>) -> Result<Vec<Option<f64>>, regretta_data::Error> {
        if let Some((_, error)) = self.texts.iter().find(|(column, _)| table.number(*column).is_ok()) {
            return Err(error.clone());
        }
        let mut quotes = Vec::with_capacity(self.columns.len());
        for (column, was_quoted) in self.columns.iter().zip(&mut self.was_quoted) {
            quotes.push(match *column {
                // A column of notes may begin with empty cells.
                Some(column) if !*was_quoted && matches!(table.cell(column), Ok(Cell::Text(_))) => {
                    if self.texts.iter().all(|(text, _)| *text != column) {
                        self.texts.push((column, not_a_number(table, column).fatal()));
                    }
                    None
                }
                Some(column) => quote(table, column)?.inspect(|_| *was_quoted = true),
                None => None,
            });
        }
        Ok(quotes)
    }

    /// Names each column that has had no number, among those of text and those of the assets `from` on.
    pub(super) fn name_unused(&self, table: &Table<'_>, from: usize, monitor: &dyn Monitor) {
        let empty =
            self.columns.iter().zip(&self.was_quoted).skip(from).filter(|(_, was_quoted)| !**was_quoted);
        let mut unused: Vec<usize> = empty.filter_map(|(column, _)| *column).collect();
        unused.extend(self.texts.iter().map(|&(column, _)| column));
        unused.sort_unstable();
        unused.dedup();
        for column in unused {
            let name = &table.names()[column];
            monitor.note(&format!("{}: column {name:?} holds no numbers, and is left out", table.name()));
        }
    }
}
