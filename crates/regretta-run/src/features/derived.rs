//! The features that are made from other features and from text: calendars, words and products.

use std::ops::Range;

use regretta::check;
use regretta::models::{Clock, Feature, sort_row};
use regretta_data::{Cell, days_of_number};
use serde::{Deserialize, Serialize};

use super::calendar::Calendar;
use super::column::{Column, Kind, level};
use super::dictionary::unpack;
use super::recipe::Named;
use super::terms::{MAX_TERMS, Novelties, Term, Terms};
use super::words::Words;
use super::{Recipe, Refusal};
use crate::Error;

/// The most products of one row. Their number is a square, so a wide row would otherwise take all the memory.
const MAX_PRODUCTS: usize = 100_000;

/// The default derives nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Derived {
    pub(super) named: Named,
    takes_calendars: bool,
    /// By the position of their column.
    calendars: Vec<(usize, Calendar)>,
    pub(super) terms: Terms,
}

/// A row's features with their raw values, and which column each is from.
struct Factors {
    features: Vec<Feature>,
    columns: Vec<(usize, Range<usize>)>,
}

impl Factors {
    fn push(&mut self, position: usize, features: &[Feature]) {
        let start = self.features.len();
        self.features.extend(features);
        self.columns.push((position, start..self.features.len()));
    }
}

impl Derived {
    pub(super) fn new(recipe: &Recipe) -> Result<Self, Error> {
        Ok(Self { named: Named::new(recipe)?, takes_calendars: !recipe.no_calendar, ..Self::default() })
    }

    /// Whether rows now get any of these features.
    #[inline]
    pub(super) fn is_active(&self) -> bool {
        !self.named.is_empty() || self.calendars.iter().any(|(_, calendar)| calendar.has_features())
    }

    /// Whether rows get none of them but products, which need no cells.
    #[inline]
    pub(super) fn has_only_products(&self) -> bool {
        !self.is_active() || (self.named.texts.is_empty() && self.calendars.is_empty())
    }

    /// Adds the products to a row that has the raw feature of each column in turn. Returns whether none is new.
    #[inline]
    pub(super) fn add_known_products(&self, columns: &[Column], row: &mut Vec<Feature>) -> bool {
        if self.named.is_empty() {
            return true;
        }
        let span = |(position, &(_, value)): (usize, &Feature)| {
            (position, position..position + usize::from(value != 0.0))
        };
        let factors = Factors { columns: row.iter().enumerate().map(span).collect(), features: row.clone() };
        let mut new = Novelties::default();
        self.push_products(columns, &factors, row, &mut new).is_ok() && new.terms.is_empty()
    }

    /// Whether they may come to have some.
    pub(super) fn may_be_active(&self) -> bool {
        !self.named.is_empty() || !self.calendars.is_empty()
    }

    pub(super) fn takes_calendars(&self) -> bool {
        self.takes_calendars
    }

    /// Notes that a column of numbers or dates tells the time.
    pub(super) fn add_calendar(&mut self, position: usize) {
        if self.takes_calendars {
            self.calendars.push((position, Calendar::new()));
        }
    }

    /// Adds the derived features of a row's `cells`, given the `own` feature of each column that has one.
    pub(super) fn encode(
        &self,
        columns: &[Column],
        cells: &[(usize, Cell<'_>)],
        own: &[(usize, Feature)],
        row: &mut Vec<Feature>,
        new: &mut Novelties,
    ) -> Result<(), Refusal> {
        let mut own = own.iter().peekable();
        let is_crossed = self.named.all_pairs || !self.named.pairs.is_empty();
        let size = if is_crossed { cells.len() } else { 0 };
        let mut factors = Factors { features: Vec::with_capacity(size), columns: Vec::with_capacity(size) };
        for &(position, cell) in cells {
            let feature = own.next_if(|(column, _)| *column == position).map(|&(_, feature)| feature);
            let Some(column) = columns.get(position) else { continue };
            let start = row.len();
            let calendar = self.calendars.iter().find(|(column, _)| *column == position);
            match (&column.kind, calendar, cell) {
                (Kind::Words, _, Cell::Text(text)) => self.push_words(position, text, row, new),
                (Kind::Words, _, Cell::Number(_)) => {
                    self.push_words(position, level(cell, &mut String::new()), row, new)
                }
                (_, Some((_, calendar)), Cell::Date(days)) => calendar.encode(days, row),
                (_, Some((_, calendar)), Cell::Number(time)) => calendar.encode(days_of_number(time), row),
                (_, Some(_), _) => {}
                _ if !is_crossed => {}
                _ => {
                    let raw = feature.map(|(index, value)| (index, column.raw_value(value, cell)));
                    factors.push(position, raw.filter(|&(_, value)| value != 0.0).as_slice());
                    continue;
                }
            }
            if is_crossed {
                factors.push(position, &row[start..]);
            }
        }
        if is_crossed { self.push_products(columns, &factors, row, new) } else { Ok(()) }
    }

    /// Adds each different word once.
    fn push_words(&self, position: usize, text: &str, row: &mut Vec<Feature>, new: &mut Novelties) {
        let (start, mut unknown) = (row.len(), Vec::new());
        // All are found before any is looked up, so that the look-ups' cache misses overlap.
        let (Words { short, long }, known) = (Words::of(text), self.terms.words_of(position));
        for word in short {
            match known.and_then(|known| known.get_short(word)) {
                Some(feature) => row.push((feature, 1.0)),
                None => unknown.push(unpack(word).into()),
            }
        }
        for word in long {
            match known.and_then(|known| known.get(&word, None)) {
                Some(feature) => row.push((feature, 1.0)),
                None => unknown.push(word),
            }
        }
        sort_row(row, start);
        unknown.sort_unstable();
        unknown.dedup();
        let reserved =
            unknown.into_iter().filter_map(|word| self.terms.reserve(Term::Word(position, word), new));
        row.extend(reserved.map(|feature| (feature, 1.0)));
    }

    /// The pairs of the row's columns that are crossed, each once, by their places among the factors.
    fn crossed(&self, columns: &[Column], factors: &Factors) -> Vec<(usize, usize)> {
        let has_words = |place: usize| matches!(columns[factors.columns[place].0].kind, Kind::Words);
        let mut pairs = Vec::new();
        for names in &self.named.pairs {
            let find = |name: &String| {
                factors.columns.iter().position(|(position, _)| columns[*position].name == *name)
            };
            if let (Some(left), Some(right)) = (find(&names[0]), find(&names[1]))
                && (!self.named.all_pairs || left == right || has_words(left) || has_words(right))
            {
                pairs.push((left.min(right), left.max(right)));
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        if self.named.all_pairs {
            let is_set = |&place: &usize| !factors.columns[place].1.is_empty() && !has_words(place);
            let set: Vec<usize> = (0..factors.columns.len()).filter(is_set).collect();
            // One more than the limit is enough to refuse the row.
            pairs.reserve((set.len() * set.len() / 2).min(MAX_PRODUCTS));
            for (count, &right) in set.iter().enumerate() {
                if pairs.len() <= MAX_PRODUCTS {
                    pairs.extend(set[..count].iter().map(|&left| (left, right)));
                }
            }
        }
        pairs
    }

    fn push_products(
        &self,
        columns: &[Column],
        factors: &Factors,
        row: &mut Vec<Feature>,
        new: &mut Novelties,
    ) -> Result<(), Refusal> {
        let mut count = 0;
        let mut unknown = Vec::new();
        for (left, right) in self.crossed(columns, factors) {
            let ((position, firsts), (_, seconds)) = (&factors.columns[left], &factors.columns[right]);
            count += firsts.len() * seconds.len();
            if count > MAX_PRODUCTS {
                let message =
                    format!("the row has more than {MAX_PRODUCTS} products; name fewer pairs in --cross");
                return Err(Refusal { whole_column: true, ..Refusal::new(*position, message) });
            }
            for place in firsts.clone() {
                let (first, factor) = factors.features[place];
                // A column that is crossed with itself would give each product twice.
                for &(second, other) in &factors.features[seconds.start.max(place)..seconds.end] {
                    let value = check::number("a product for --cross", factor * other)
                        .map_err(|error| Refusal::new(*position, error.to_string()))?;
                    let (low, high) = (first.min(second), first.max(second));
                    match self.terms.pair(low, high) {
                        Some(feature) => row.push((feature, value)),
                        None => unknown.push((low, high, value)),
                    }
                }
            }
        }
        unknown.sort_unstable_by_key(|&(low, high, _)| (low, high));
        for (low, high, value) in unknown {
            row.extend(self.terms.reserve(Term::Pair(low, high), new).map(|feature| (feature, value)));
        }
        Ok(())
    }

    /// The features that tell the time in even units. Digits such as 20240131 do not.
    pub(super) fn clocks<'a>(&'a self, columns: &'a [Column]) -> impl Iterator<Item = Clock> {
        self.calendars.iter().filter_map(|&(position, _)| {
            let Kind::Scalar { is_date, feature, origin, mean } = columns[position].kind else { return None };
            let units = if is_date { 1.0 } else { mean.first / days_of_number(mean.first) };
            let known = [1.0, 864e2, 864e5, 864e8, 864e11]
                .into_iter()
                .find(|known| (units / known - 1.0).abs() < 1e-6);
            known.map(|per_day| Clock { feature, origin, per_day })
        })
    }

    /// Shows the calendars a scored row. Cycles that join take their indices from `features`.
    #[inline]
    pub(super) fn scored(
        &mut self,
        columns: &[Column],
        row: &[Feature],
        error: Option<f64>,
        features: &mut u32,
    ) {
        for (position, calendar) in &mut self.calendars {
            let Column { name, kind: Kind::Scalar { is_date, feature, origin, .. }, .. } =
                &columns[*position]
            else {
                continue;
            };
            if let Ok(entry) = row.binary_search_by_key(feature, |&(index, _)| index) {
                let time = row[entry].1 + origin;
                let days = if *is_date { time } else { days_of_number(time) };
                calendar.scored(
                    days,
                    error,
                    self.named.pairs.iter().any(|pair| pair.contains(name)),
                    features,
                );
            }
        }
    }

    /// Adds the names of its features to those of the columns' own. There is a place for each feature.
    pub(super) fn add_names(&self, columns: &[Column], names: &mut [String]) {
        for (position, calendar) in &self.calendars {
            for (feature, name) in calendar.names() {
                names[feature as usize] = format!("{}: {name}", columns[*position].name);
            }
        }
        for (position, word, feature) in self.terms.words() {
            names[feature as usize] = [&columns[position].name, " has ", &word].concat();
        }
        for ([left, right], feature) in self.terms.pairs() {
            names[feature as usize] = [&names[left as usize], " * ", &names[right as usize]].concat();
        }
    }

    /// The first feature of each cycle that has joined, and what it is, such as `the season of "date"`.
    pub(super) fn cycles<'a>(&'a self, columns: &'a [Column]) -> impl Iterator<Item = (u32, String)> {
        self.calendars.iter().flat_map(move |(position, calendar)| {
            calendar
                .cycles()
                .map(move |(first, cycle)| (first, format!("the {cycle} of {:?}", columns[*position].name)))
        })
    }

    /// A warning, if words or products are being left out.
    pub(super) fn overflow(&self) -> Option<String> {
        self.terms.is_full().then(|| {
            format!("there are {MAX_TERMS} words and products, which is the limit; later ones are left out")
        })
    }

    /// Whether stored features belong to these columns, and are all below `features`.
    pub(super) fn fits(&self, columns: usize, features: u32) -> bool {
        self.terms.words().all(|(position, _, feature)| position < columns && feature < features)
            && self.terms.pairs().all(|([left, right], feature)| left.max(right).max(feature) < features)
            && self
                .calendars
                .iter()
                .all(|(position, calendar)| *position < columns && calendar.fits(features))
    }
}
