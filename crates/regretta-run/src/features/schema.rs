//! From cells to features. A column's first value decides its kind, so nothing depends on later rows.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regretta::check;
use regretta::models::{Feature, MAX_FEATURES};
use regretta_data::{Cell, fold};
use serde::{Deserialize, Serialize};

use super::Watch;
use super::watch::Alert;

/// Why a row cannot be used.
#[derive(Debug)]
pub struct Refusal {
    /// The column at fault.
    pub column: usize,
    /// What is wrong, and the remedy.
    pub message: String,
    /// Whether the fault is in the column as a whole, so that skipping rows would only hide it.
    pub whole_column: bool,
    /// The line at fault, if it is an earlier one.
    pub(crate) line: Option<u64>,
}

/// The first value, and the sum of the others' distances from it: a constant column has exactly its own mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Mean {
    first: f64,
    excess: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    /// No value yet; whether a cell has been missing.
    Unseen { was_missing: bool },
    /// Numbers, or dates as days. A missing cell takes the mean so far. Cells that were missing before the
    /// first value had no entry, so the feature is measured from that value.
    Scalar { is_date: bool, feature: u32, origin: f64, mean: Mean },
    /// One feature for each value; a missing cell sets none. The first value is kept in case
    /// it turns out to be a slip in a column of numbers.
    Text {
        levels: BTreeMap<String, u32>,
        numbers: u64,
        first: String,
        #[serde(skip)]
        line: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Column {
    name: String,
    /// Whether the user said that it holds categories.
    categorical: bool,
    values: u64,
    kind: Kind,
    #[serde(default)]
    watch: Watch,
}

const UNSEEN: Kind = Kind::Unseen { was_missing: false };

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    columns: Vec<Column>,
    positions: BTreeMap<String, usize>,
    features: u32,
    /// Under a ridge or a radius the origin matters, so it stays at 0.
    pub(crate) keeps_origin: bool,
    /// The positions of the columns whose feature is measured from a value other than 0.
    #[serde(skip)]
    shifted: OnceLock<Vec<usize>>,
}

/// A category's key. The number 12 is one category however it is written, and a last full stop does not count.
fn level(cell: Cell<'_>) -> String {
    match cell {
        Cell::Text(text) => fold(text.strip_suffix('.').unwrap_or(text)),
        Cell::Number(value) => (value + 0.0).to_string(),
        Cell::Date(day) | Cell::EitherDate(day, _) => format!("day {day}"),
        Cell::Missing => String::new(),
    }
}

impl Column {
    fn refuse(column: usize, message: String) -> Refusal {
        Refusal { column, message, whole_column: false, line: None }
    }

    /// Adds a value to a column of numbers or dates.
    #[inline]
    fn count(&mut self, value: f64) -> Option<Alert> {
        self.values += 1;
        let Kind::Scalar { mean, is_date, .. } = &mut self.kind else { return None };
        mean.excess += value - mean.first;
        if *is_date { None } else { self.watch.value(value, self.values - 1) }
    }

    fn looks_like_id(&self, least_values: u64) -> Option<String> {
        let Kind::Text { levels, .. } = &self.kind else { return None };
        (!self.categorical && self.values >= least_values && levels.len() as f64 >= 0.95 * self.values as f64).then(|| {
            let (name, new, values) = (&self.name, levels.len(), self.values);
            format!("column {name:?} has a new value in {new} of {values} rows, like an id; pass --drop {name:?}, or --categorical {name:?} to keep it")
        })
    }

    /// Refuses a text column that the evidence says is something else.
    fn check_text(&self, column: usize, cell: Cell<'_>) -> Result<(), Refusal> {
        let Kind::Text { numbers, first: text, line, .. } = &self.kind else { return Ok(()) };
        if !self.categorical
            && *numbers == 1
            && self.values == 2
            && matches!(cell, Cell::Number(_) | Cell::Date(_))
        {
            let message = format!(
                "{text:?} is text, and the values after it are not; mend it, name it in --missing, or pass --categorical {:?}",
                self.name
            );
            return Err(Refusal { column, message, whole_column: true, line: *line });
        }
        Ok(())
    }
}

impl Schema {
    pub(crate) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn add_column(&mut self, name: &str, categorical: bool) {
        self.positions.insert(name.to_owned(), self.columns.len());
        self.columns.push(Column {
            name: name.to_owned(),
            categorical,
            values: 0,
            kind: UNSEEN,
            watch: Watch::default(),
        });
    }

    /// Whether the features can never be more than the columns.
    pub(crate) fn is_numeric(&self) -> bool {
        !self.columns.is_empty()
            && self.columns.iter().all(|column| matches!(column.kind, Kind::Scalar { .. }))
    }

    pub(crate) fn holds_numbers(&self, position: usize) -> bool {
        matches!(self.columns[position].kind, Kind::Scalar { is_date: false, .. })
    }

    /// A message for each text column that has had at least this many values, nearly all of them new.
    pub(crate) fn id_columns(&self, least_values: u64) -> impl Iterator<Item = String> {
        self.columns.iter().filter_map(move |column| column.looks_like_id(least_values))
    }

    /// Refuses a column of ids. While more rows may come it takes far more evidence, as a column with thousands of
    /// categories begins just like one.
    pub(crate) fn refuse_ids(&self, input_has_ended: bool) -> Result<(), crate::Error> {
        let least_values = if input_has_ended { 100 } else { 100_000 };
        self.id_columns(least_values).next().map_or(Ok(()), |message| Err(crate::Error::input(message)))
    }

    /// The columns whose feature is measured from a value other than 0, so that a 0 needs an entry.
    pub(crate) fn shifted_columns(&self) -> impl Iterator<Item = usize> {
        let is_shifted = |column: &Column| matches!(column.kind, Kind::Scalar { is_date: false, origin, .. } if origin != 0.0);
        let find = || (0..self.len()).filter(|&position| is_shifted(&self.columns[position])).collect();
        self.shifted.get_or_init(find).iter().copied()
    }

    /// Refuses a stored schema whose parts do not fit together.
    pub(crate) fn validate(&self) -> Result<(), regretta::Error> {
        let fits = |(position, column): (usize, &Column)| {
            let has_features = match &column.kind {
                Kind::Unseen { .. } => true,
                Kind::Scalar { feature, .. } => *feature < self.features && column.values > 0,
                Kind::Text { levels, .. } => levels.values().all(|&feature| feature < self.features),
            };
            has_features && self.position(&column.name) == Some(position)
        };
        let is_whole = self.positions.len() == self.len() && self.features <= MAX_FEATURES;
        if is_whole && self.columns.iter().enumerate().all(fits) {
            Ok(())
        } else {
            Err(regretta::Error::invalid("the columns", "must match their positions and features"))
        }
    }

    /// Writes the row's features, and changes nothing. What is new gets the index that
    /// [`absorb`](Self::absorb) will give it. A column past the last is a new one.
    #[inline]
    pub(crate) fn encode(&self, cells: &[(usize, Cell<'_>)], row: &mut Vec<Feature>) -> Result<(), Refusal> {
        row.clear();
        let mut next = self.features;
        for &(position, cell) in cells {
            let refuse = |message: String| Column::refuse(position, message);
            let column = self.columns.get(position);
            let is_category =
                column.is_some_and(|column| column.categorical) || matches!(cell, Cell::Text(_));
            let mut fresh = |value| {
                next += 1;
                (next - 1, value)
            };
            let feature = match (column.map_or(&UNSEEN, |column| &column.kind), cell) {
                (&Kind::Scalar { is_date: false, feature, origin, .. }, Cell::Number(value))
                | (&Kind::Scalar { is_date: true, feature, origin, .. }, Cell::Date(value)) => {
                    (feature, value - origin)
                }
                (&Kind::Scalar { feature, origin, mean, .. }, Cell::Missing) => {
                    (feature, mean.first - origin + mean.excess / self.columns[position].values as f64)
                }
                (_, Cell::Missing) => continue,
                (Kind::Text { levels, .. }, _) => {
                    levels.get(&level(cell)).map_or_else(|| fresh(1.0), |&feature| (feature, 1.0))
                }
                (Kind::Unseen { .. }, _) if is_category => fresh(1.0),
                (_, Cell::EitherDate(..)) => {
                    let message =
                        "the date could have its day or its month first; pass --date-order dmy or mdy"
                            .to_owned();
                    return Err(Refusal { whole_column: true, ..refuse(message) });
                }
                (&Kind::Unseen { was_missing }, Cell::Number(value) | Cell::Date(value)) => {
                    fresh(if was_missing && !self.keeps_origin { 0.0 } else { value })
                }
                (kind, _) => {
                    let found = if let Cell::Text(text) = cell {
                        format!("{text:.60?}")
                    } else {
                        "this cell".to_owned()
                    };
                    let held =
                        if matches!(kind, Kind::Scalar { is_date: true, .. }) { "date" } else { "number" };
                    return Err(refuse(format!(
                        "{found} is not a {held}, as the column's earlier cells are; for categories, pass --categorical"
                    )));
                }
            };
            check::number("the value", feature.1).map_err(|error| refuse(error.to_string()))?;
            if feature.0 >= MAX_FEATURES {
                return Err(Refusal {
                    whole_column: true,
                    ..refuse(format!("the data have more than {MAX_FEATURES} features"))
                });
            }
            row.push(feature);
        }
        if !row.is_sorted_by_key(|&(index, _)| index) {
            row.sort_unstable_by_key(|&(index, _)| index);
        }
        Ok(())
    }

    /// Whether each column is the feature of its own position, with its numbers as they stand.
    pub(crate) fn is_plain(&self) -> bool {
        (0..).zip(&self.columns).all(|(position, column)| {
            matches!(column.kind, Kind::Scalar { is_date: false, feature, origin: 0.0, .. } if feature == position)
        })
    }

    /// Takes in a row that has every column of a [plain](Self::is_plain) schema, which needs no encoding.
    #[inline]
    pub(crate) fn absorb_plain(&mut self, row: &[Feature], mut notice: impl FnMut(usize, Alert)) {
        for (column, &(position, value)) in self.columns.iter_mut().zip(row) {
            if let Some(alert) = column.count(value) {
                notice(position as usize, alert);
            }
        }
    }

    /// The checks that matter only when learning.
    #[inline]
    pub(crate) fn vet(&self, cells: &[(usize, Cell<'_>)]) -> Result<(), Refusal> {
        cells.iter().try_for_each(|&(position, cell)| {
            self.columns.get(position).map_or(Ok(()), |column| column.check_text(position, cell))
        })
    }

    /// Takes in a row that was encoded, from this `line`. `notice` hears of each column that is unlike its past.
    #[inline]
    pub(crate) fn absorb(
        &mut self,
        cells: &[(usize, Cell<'_>)],
        line: u64,
        mut notice: impl FnMut(usize, Alert),
    ) {
        for &(position, cell) in cells {
            let Column { categorical, values, kind, watch, .. } = &mut self.columns[position];
            if cell == Cell::Missing {
                if let Kind::Unseen { was_missing } = kind {
                    *was_missing = true;
                }
                watch.missing(*values).into_iter().for_each(|alert| notice(position, alert));
                continue;
            }
            if let Kind::Unseen { was_missing } = *kind {
                *kind = match cell {
                    Cell::Number(value) | Cell::Date(value) if !*categorical => {
                        self.features += 1;
                        let origin = if was_missing && !self.keeps_origin { value } else { 0.0 };
                        if origin != 0.0 {
                            self.shifted.take();
                        }
                        Kind::Scalar {
                            is_date: matches!(cell, Cell::Date(_)),
                            feature: self.features - 1,
                            origin,
                            mean: Mean { first: value, excess: 0.0 },
                        }
                    }
                    _ => Kind::Text {
                        levels: BTreeMap::new(),
                        numbers: 0,
                        first: if let Cell::Text(text) = cell {
                            text.chars().take(60).collect()
                        } else {
                            level(cell)
                        },
                        line: Some(line),
                    },
                };
            }
            match (kind, cell) {
                (Kind::Scalar { .. }, Cell::Number(value) | Cell::Date(value)) => {
                    self.columns[position].count(value).into_iter().for_each(|alert| notice(position, alert));
                }
                (Kind::Text { levels, numbers, .. }, _) => {
                    *values += 1;
                    *numbers += u64::from(!matches!(cell, Cell::Text(_)));
                    levels.entry(level(cell)).or_insert_with(|| {
                        self.features += 1;
                        self.features - 1
                    });
                }
                _ => {}
            }
        }
    }

    /// A model's intercept on the raw columns, and its weights by name. Features that no column has, as in
    /// sparse rows, are named by their index.
    pub(crate) fn name_weights(
        &self,
        (mut intercept, weights): (f64, Vec<Feature>),
    ) -> (f64, Vec<(String, f64)>) {
        let mut names = BTreeMap::new();
        for Column { name, kind, .. } in &self.columns {
            match kind {
                Kind::Scalar { feature, origin, .. } => _ = names.insert(*feature, (name.clone(), *origin)),
                Kind::Text { levels, .. } => names.extend(
                    levels.iter().map(|(level, &feature)| (feature, (format!("{name} = {level}"), 0.0))),
                ),
                Kind::Unseen { .. } => {}
            }
        }
        let name = |(feature, weight): Feature| {
            let (name, origin) = names.remove(&feature).unwrap_or_else(|| (feature.to_string(), 0.0));
            intercept -= weight * origin;
            (name, weight)
        };
        let weights = weights.into_iter().map(name).collect();
        (intercept, weights)
    }
}
