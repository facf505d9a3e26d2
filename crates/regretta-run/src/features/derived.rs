//! The features that are made from other features and from text: calendars, words and products.

use std::collections::BTreeMap;
use std::ops::Range;

use regretta::check;
use regretta::models::Feature;
use regretta_data::{Cell, days_of_number};
use serde::{Deserialize, Serialize};

use super::calendar::Calendar;
use super::column::{Column, Kind, level};
use super::recipe::Named;
use super::terms::{MAX_TERMS, NewTerms, Term, Terms};
use super::words::words;
use super::{Recipe, Refusal};
use crate::Error;

/// The most products of one row. Their number is a square, so a wide row would otherwise take all the memory.
const MAX_PRODUCTS: usize = 100_000;

/// The default derives nothing, as a state from before there were such features must.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Derived {
    pub(super) named: Named,
    takes_calendars: bool,
    /// By the position of their column.
    calendars: Vec<(usize, Calendar)>,
    pub(super) terms: Terms,
}

/// A row's features with their raw values, and which column each is from.
#[derive(Default)]
pub(super) struct Factors {
    features: Vec<Feature>,
    columns: Vec<(usize, Range<usize>)>,
}

impl Factors {
    pub(super) fn push(&mut self, position: usize, features: &[Feature]) {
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

    /// Whether they may come to.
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
        new: &mut NewTerms,
    ) -> Result<(), Refusal> {
        let mut own = own.iter().peekable();
        let mut factors = Factors::default();
        for &(position, cell) in cells {
            let feature = own.next_if(|(column, _)| *column == position).map(|&(_, feature)| feature);
            let Some(column) = columns.get(position) else { continue };
            let start = row.len();
            let calendar = self.calendars.iter().find(|(column, _)| *column == position);
            match (&column.kind, calendar, cell) {
                (Kind::Words, _, Cell::Text(text)) => self.push_words(position, text, row, new),
                (Kind::Words, _, Cell::Number(_)) => self.push_words(position, &level(cell), row, new),
                (_, Some((_, calendar)), Cell::Date(days)) => calendar.encode(days, row),
                (_, Some((_, calendar)), Cell::Number(time)) => calendar.encode(days_of_number(time), row),
                (_, Some(_), _) => {}
                _ => {
                    let raw = feature.map(|(index, value)| (index, column.raw_value(value, cell)));
                    factors.push(position, raw.filter(|&(_, value)| value != 0.0).as_slice());
                    continue;
                }
            }
            factors.push(position, &row[start..]);
        }
        for (left, right, value) in self.products(columns, &factors)? {
            row.extend(self.terms.feature(Term::Pair(left, right), new).map(|feature| (feature, value)));
        }
        Ok(())
    }

    fn push_words(&self, position: usize, text: &str, row: &mut Vec<Feature>, new: &mut NewTerms) {
        let features =
            words(text).into_iter().filter_map(|word| self.terms.feature(Term::Word(position, word), new));
        row.extend(features.map(|feature| (feature, 1.0)));
    }

    /// Each product once, as its two features and its value.
    fn products(&self, columns: &[Column], factors: &Factors) -> Result<Vec<(u32, u32, f64)>, Refusal> {
        let mut products = Vec::new();
        let mut multiply = |(position, left): &(usize, Range<usize>), (_, right): &(usize, Range<usize>)| {
            if products.len() + left.len() * right.len() > MAX_PRODUCTS {
                let message =
                    format!("the row has more than {MAX_PRODUCTS} products; name fewer pairs in --cross");
                return Err(Refusal { whole_column: true, ..Refusal::new(*position, message) });
            }
            for &(first, factor) in &factors.features[left.clone()] {
                for &(second, other) in &factors.features[right.clone()] {
                    let value = check::number("a product for --cross", factor * other)
                        .map_err(|error| Refusal::new(*position, error.to_string()))?;
                    products.push((first.min(second), first.max(second), value));
                }
            }
            Ok(())
        };
        for names in &self.named.pairs {
            let find = |name| factors.columns.iter().find(|(position, _)| columns[*position].name == name);
            if let (Some(left), Some(right)) = (find(names[0].as_str()), find(names[1].as_str())) {
                multiply(left, right)?;
            }
        }
        if self.named.all_pairs {
            let is_crossed = |(position, features): &&(usize, Range<usize>)| {
                !features.is_empty() && columns[*position].kind != Kind::Words
            };
            let crossed: Vec<_> = factors.columns.iter().filter(is_crossed).collect();
            for (count, right) in crossed.iter().enumerate() {
                crossed[..count].iter().try_for_each(|left| multiply(left, right))?;
            }
        }
        products.sort_unstable_by_key(|&(left, right, _)| (left, right));
        products.dedup_by_key(|&mut (left, right, _)| (left, right));
        Ok(products)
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

    /// Adds the names of its features to those of the columns' own.
    pub(super) fn add_names(&self, columns: &[Column], names: &mut BTreeMap<u32, String>) {
        for (position, calendar) in &self.calendars {
            let column = &columns[*position].name;
            names.extend(calendar.names().map(|(feature, name)| (feature, format!("{column}: {name}"))));
        }
        for (term, feature) in self.terms.iter() {
            if let Term::Word(position, word) = term {
                names.insert(feature, format!("{} has {word}", columns[*position].name));
            }
        }
        for (term, feature) in self.terms.iter() {
            if let Term::Pair(left, right) = term
                && let (Some(left), Some(right)) = (names.get(left), names.get(right))
            {
                names.insert(feature, format!("{left} * {right}"));
            }
        }
    }

    /// A warning, if words or products are being left out.
    pub(super) fn overflow(&self) -> Option<String> {
        self.terms.is_full().then(|| {
            format!("there are {MAX_TERMS} words and products, which is the limit; later ones are left out")
        })
    }

    /// Whether stored features belong to these columns, and are all below `features`.
    pub(super) fn fits(&self, columns: usize, features: u32) -> bool {
        let is_placed = |term: &Term| !matches!(term, Term::Word(position, _) if *position >= columns);
        self.terms.iter().all(|(term, feature)| feature < features && is_placed(term))
            && self
                .calendars
                .iter()
                .all(|(position, calendar)| *position < columns && calendar.fits(features))
    }
}
