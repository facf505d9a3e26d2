//! From cells to features.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use hashbrown::HashMap;
use regretta::check;
use regretta::models::{Clock, Feature, MAX_FEATURES, sort_row};
use regretta_data::Cell;
use serde::{Deserialize, Serialize};

use super::column::{Column, Kind, Mean, UNSEEN, level};
use super::derived::Derived;
use super::terms::Novelties;
use super::{Alert, Recipe, Refusal, Watch};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    pub(super) columns: Vec<Column>,
    positions: BTreeMap<String, usize>,
    pub(super) features: u32,
    /// Under a ridge or a radius the origin matters, so it stays at 0.
    pub(crate) keeps_origin: bool,
    /// The positions of the columns whose feature is measured from a value other than 0.
    #[serde(skip)]
    shifted: OnceLock<Vec<usize>>,
    pub(super) derived: Derived,
}

fn too_many_features(position: usize) -> Refusal {
    let message = format!("the data have more than {MAX_FEATURES} features");
    Refusal { whole_column: true, ..Refusal::new(position, message) }
}

impl Schema {
    /// A schema with no columns yet. The default one has no calendars, words or products.
    pub(crate) fn new(recipe: &Recipe) -> Result<Self, crate::Error> {
        Ok(Self { derived: Derived::new(recipe)?, ..Self::default() })
    }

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
        // A column is large, and thousands of narrow models may be kept.
        self.columns.reserve_exact(usize::from(self.columns.len() < 32));
        self.columns.push(Column {
            name: name.to_owned(),
            categorical,
            values: 0,
            kind: if self.derived.named.texts.iter().any(|text| text == name) { Kind::Words } else { UNSEEN },
            watch: Watch::default(),
        });
    }

    /// Notes that the last column had no value in the rows so far.
    pub(super) fn mark_late(&mut self) {
        if let Some(Column { kind: Kind::Unseen { was_missing }, .. }) = self.columns.last_mut() {
            *was_missing = true;
        }
    }

    /// The number of features so far.
    #[inline]
    pub(crate) fn features(&self) -> u32 {
        self.features
    }

    /// The first feature of each cycle of a calendar that has joined, and its name.
    pub(crate) fn cycles(&self) -> impl Iterator<Item = (u32, String)> {
        self.derived.cycles(&self.columns)
    }

    /// The features that are times.
    pub(crate) fn clocks(&self) -> impl Iterator<Item = Clock> {
        self.derived.clocks(&self.columns)
    }

    /// Whether the features can never be more than the columns.
    pub(crate) fn is_numeric(&self) -> bool {
        !self.columns.is_empty()
            && !self.derived.may_be_active()
            && self.columns.iter().all(|column| matches!(column.kind, Kind::Scalar { .. }))
    }

    pub(crate) fn takes_calendars(&self) -> bool {
        self.derived.takes_calendars()
    }

    pub(crate) fn holds_categories(&self, position: usize) -> bool {
        self.columns.get(position).is_some_and(|column| matches!(column.kind, Kind::Text { .. }))
    }

    /// A file writes True and False where an array has 1 and 0. Gives either as the column has held them so far.
    #[inline]
    pub(crate) fn conform<'a>(&self, position: usize, cell: Cell<'a>) -> Cell<'a> {
        const TRUTHS: [&str; 2] = ["false", "true"];
        match (self.columns.get(position).map(|column| &column.kind), cell) {
            (Some(Kind::Scalar { is_date: false, .. }), Cell::Text(text)) => {
                let truth = TRUTHS.iter().position(|truth| truth.eq_ignore_ascii_case(text));
                truth.map_or(cell, |truth| Cell::Number(truth as f64))
            }
            (Some(Kind::Text { levels, .. }), Cell::Number(value @ (0.0 | 1.0)))
                if levels.keys().all(|level| TRUTHS.contains(&&**level)) =>
            {
                Cell::Text(TRUTHS[value as usize])
            }
            _ => cell,
        }
    }

    pub(crate) fn holds_numbers(&self, position: usize) -> bool {
        matches!(self.columns[position].kind, Kind::Scalar { is_date: false, .. })
    }

    pub(super) fn column(&self, position: usize) -> &Column {
        &self.columns[position]
    }

    /// Refuses a recipe that names something other than a column. Ask once all the columns have been added.
    pub(crate) fn check_recipe(&self) -> Result<(), crate::Error> {
        match self.derived.named.names().find(|name| self.position(name).is_none()) {
            Some(name) => Err(crate::Error::input(format!(
                "--cross or --text names {name:?}, which is not one of the columns that give features"
            ))),
            None => Ok(()),
        }
    }

    /// Hears of a row that has been absorbed and scored, with its target less what was expected. That decides which
    /// cycles of a calendar become features. Where there is no such `error`, the number of rows does.
    #[inline]
    pub(crate) fn scored(&mut self, row: &[Feature], error: Option<f64>) {
        // A calendar has fewer features than this, and must find room for all.
        if self.features < MAX_FEATURES - 100 {
            self.derived.scored(&self.columns, row, error, &mut self.features);
        }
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
                Kind::Unseen { .. } | Kind::Words => true,
                Kind::Scalar { feature, .. } => *feature < self.features && column.values > 0,
                Kind::Text { levels, .. } => levels.values().all(|&feature| feature < self.features),
            };
            has_features && self.position(&column.name) == Some(position)
        };
        let is_whole = self.positions.len() == self.len()
            && self.features <= MAX_FEATURES
            && self.derived.fits(self.len(), self.features);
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
        self.encode_with_terms(cells, row).map(drop)
    }

    /// The same, and returns the words and products that are new.
    #[inline]
    pub(super) fn encode_with_terms(
        &self,
        cells: &[(usize, Cell<'_>)],
        row: &mut Vec<Feature>,
    ) -> Result<Novelties, Refusal> {
        row.clear();
        let derives = self.derived.is_active();
        let mut own = Vec::with_capacity(if derives { cells.len() } else { 0 });
        let mut room = String::new();
        let mut next = self.features;
        for &(position, cell) in cells {
            let refuse = |message: String| Refusal::new(position, message);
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
                    let value = mean.first - origin + mean.excess / self.columns[position].values as f64;
                    // Keys that have come once would otherwise lengthen every later row.
                    if value == 0.0 && !derives {
                        continue;
                    }
                    (feature, value)
                }
                (_, Cell::Missing) | (Kind::Words, _) => continue,
                (Kind::Text { levels, .. }, _) => {
                    levels.get(level(cell, &mut room)).map_or_else(|| fresh(1.0), |&feature| (feature, 1.0))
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
                return Err(too_many_features(position));
            }
            row.push(feature);
            if derives {
                own.push((position, feature));
            }
        }
        let mut new = Novelties { has_levels: next > self.features, first: next, terms: Vec::new() };
        if derives {
            self.derived.encode(&self.columns, cells, &own, row, &mut new)?;
            if next + new.terms.len() as u32 > MAX_FEATURES {
                return Err(too_many_features(cells[0].0));
            }
        }
        sort_row(row, 0);
        Ok(new)
    }

    /// Whether each column is the feature of its own position, with its numbers as they stand.
    pub(crate) fn is_plain(&self) -> bool {
        !self.derived.is_active() && (0..).zip(&self.columns).all(|(position, column)| {
            matches!(column.kind, Kind::Scalar { is_date: false, feature, origin: 0.0, .. } if feature == position)
        })
    }

    /// Takes in a row that has a value in every column, and nothing new. For a category any number will do.
    #[inline]
    pub(crate) fn absorb_plain(&mut self, numbers: &[f64], mut notice: impl FnMut(usize, Alert)) {
        for (position, (column, &value)) in self.columns.iter_mut().zip(numbers).enumerate() {
            if let Some(alert) = column.count(value) {
                notice(position, alert);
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
        notice: impl FnMut(usize, Alert),
    ) {
        let new = self.derived.is_active().then(|| self.encode_with_terms(cells, &mut Vec::new()));
        let new = new.and_then(Result::ok).unwrap_or(Novelties { has_levels: true, ..Novelties::default() });
        self.absorb_with_terms(cells, new, line, notice);
    }

    /// The same, given what [`encode_with_terms`](Self::encode_with_terms) returned.
    #[inline]
    pub(super) fn absorb_with_terms(
        &mut self,
        cells: &[(usize, Cell<'_>)],
        new: Novelties,
        line: u64,
        mut notice: impl FnMut(usize, Alert),
    ) {
        let mut room = String::new();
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
                        if matches!(cell, Cell::Date(_)) {
                            self.derived.add_calendar(position);
                        }
                        Kind::Scalar {
                            is_date: matches!(cell, Cell::Date(_)),
                            feature: self.features - 1,
                            origin,
                            mean: Mean { first: value, excess: 0.0 },
                        }
                    }
                    _ => Kind::Text {
                        levels: HashMap::new(),
                        numbers: 0,
                        first: if let Cell::Text(text) = cell {
                            text.chars().take(60).collect()
                        } else {
                            level(cell, &mut room).to_owned()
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
                    if new.has_levels
                        && let key = level(cell, &mut room)
                        && !levels.contains_key(key)
                    {
                        levels.insert(key.into(), self.features);
                        self.features += 1;
                    }
                }
                _ => *values += 1,
            }
        }
        self.features += new.terms.len() as u32;
        self.derived.terms.admit(new);
    }
}
