//! The keys' names, in the order in which they joined, and each one's share of delta.

use std::borrow::Cow;

use hashbrown::HashMap;
use regretta_data::{Cell, Table, composed, date_text, fold};
use serde::{Deserialize, Serialize};

use crate::features::dictionary::{Dictionary, pack};

/// Room for any address or path. Names are kept, so their size must be bounded.
const MAX_NAME_BYTES: usize = 1024;
/// Between the cells of a key.
const SEPARATOR: &str = "\u{1f}";

/// A key's cell, spelled one way whatever has saved it.
pub(crate) fn spelling<'t>(table: &'t Table<'_>, column: usize) -> Cow<'t, str> {
    let text = table.text(column);
    match table.label(column) {
        Ok(Cell::Date(days)) => date_text(days).into(),
        // A column of floats gives a whole number a zero decimal.
        Ok(Cell::Number(_)) => text.strip_suffix(".0").or(text.strip_suffix(",0")).unwrap_or(text).into(),
        _ => composed(
            ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text)).unwrap_or(text),
        ),
    }
}

/// What is left of a name if its case and its zeros mean nothing.
fn likeness(cells: &[String]) -> String {
    let loose = |cell: &String| match cell.parse::<f64>() {
        Ok(number) if cell.len() < 16 && !cell.contains(char::is_alphabetic) => number.to_string(),
        _ => fold(cell),
    };
    cells.iter().map(loose).collect::<Vec<_>>().join(SEPARATOR)
}

pub(crate) enum Found {
    Known(usize),
    /// The cells of a key that has not joined.
    New(Vec<String>),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    pub(crate) by: Vec<String>,
    /// For all keys together.
    pub(super) delta: f64,
    names: Vec<Vec<String>>,
    /// Each key's number by its cells as they were written, and by their [`likeness`].
    #[serde(skip)]
    written: Dictionary,
    #[serde(skip)]
    alike: HashMap<String, usize>,
    #[serde(skip)]
    text: String,
}

impl Roster {
    pub(crate) fn new(by: Vec<String>, delta: f64) -> Self {
        Self { by, delta, ..Self::default() }
    }

    /// Builds the look-up, which is not stored. Returns whether the names are whole and distinct.
    pub(super) fn index(&mut self) -> bool {
        self.alike = self.names.iter().enumerate().map(|(key, cells)| (likeness(cells), key)).collect();
        self.alike.len() == self.len() && self.names.iter().all(|cells| cells.len() == self.by.len())
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn cells(&self, key: usize) -> &[String] {
        &self.names[key]
    }

    /// Where a table has the keys.
    pub(crate) fn columns(&self, table: &mut Table<'_>) -> Result<Vec<usize>, regretta_data::Error> {
        table.allow_keys(&self.by);
        self.by.iter().map(|name| table.find(name)).collect()
    }

    /// The current row's key, if it has joined.
    pub(crate) fn peek(&self, table: &Table<'_>, columns: &[usize]) -> Option<usize> {
        let cells: Vec<String> = columns.iter().map(|&column| spelling(table, column).into_owned()).collect();
        self.alike.get(&likeness(&cells)).copied().filter(|&key| self.names[key] == cells)
    }

    /// The current row's key. Ids may differ by case alone, so a name that is much like another is taken neither for
    /// that one nor for a new one.
    #[inline]
    pub(crate) fn find(
        &mut self,
        table: &Table<'_>,
        columns: &[usize],
    ) -> Result<Found, regretta_data::Error> {
        self.text.clear();
        columns.iter().for_each(|&column| self.text.extend([table.text(column), SEPARATOR]));
        match self.written.get(&self.text, pack(&self.text)) {
            Some(key) => Ok(Found::Known(key as usize)),
            None => self.find_by_spelling(table, columns),
        }
    }

    #[cold]
    fn find_by_spelling(
        &mut self,
        table: &Table<'_>,
        columns: &[usize],
    ) -> Result<Found, regretta_data::Error> {
        let cell = |&column: &usize| match spelling(table, column) {
            text if text.is_empty() => {
                Err(table.cell(column).err().unwrap_or(table.error(column, "the key is missing")))
            }
            text if text.len() > MAX_NAME_BYTES || text.contains(SEPARATOR) => {
                Err(table.error(column, format!("a key is plain text of up to {MAX_NAME_BYTES} bytes")))
            }
            text => Ok(text.into_owned()),
        };
        let cells = columns.iter().map(cell).collect::<Result<Vec<_>, _>>()?;
        let Some(&key) = self.alike.get(&likeness(&cells)) else { return Ok(Found::New(cells)) };
        if let Some(place) = (0..cells.len()).find(|&place| cells[place] != self.names[key][place]) {
            let problem = format!(
                "{:.60?} differs from the key {:.60?} only in how it is written; spell them alike if they are one, or rename one",
                cells[place], self.names[key][place]
            );
            return Err(table.error(columns[place], problem));
        }
        self.written.insert(&self.text, key as u32);
        Ok(Found::Known(key))
    }

    /// Adds a key that was found to be new, and returns its number.
    pub(crate) fn join(&mut self, cells: Vec<String>) -> usize {
        self.written.insert(&(cells.join(SEPARATOR) + SEPARATOR), self.len() as u32);
        self.alike.insert(likeness(&cells), self.len());
        self.names.push(cells);
        self.len() - 1
    }

    /// The delta of the key with this number. However many keys join, theirs add up to less than the whole.
    pub(super) fn delta_of(&self, key: usize) -> f64 {
        let [own, next] = [1.0, 2.0].map(|step| (key as f64 + step).sqrt());
        // This is 1/own - 1/next, without the cancellation. Two digits are kept, so that a user can type it.
        let share = format!("{:.12e}", self.delta / (own * next * (own + next)));
        let (digits, exponent) = share.split_once('e').unwrap_or_default();
        format!("{digits:.3}e{exponent}").parse().unwrap_or(0.0)
    }
}

/// A key's name, for people and for seeds.
pub(crate) fn name(cells: &[String]) -> String {
    cells.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deltas_of_any_number_of_keys_add_up_to_less_than_the_whole() {
        for delta in [0.05, 0.5, 1e-9] {
            let roster = Roster::new(Vec::new(), delta);
            let spent: f64 = (0..20_000).map(|key| roster.delta_of(key)).sum();
            assert!(0.9 * delta < spent && spent < delta * (1.0 - 1.0 / 20_001f64.sqrt()), "{spent}");
        }
        assert_eq!(
            [0, 1, 9].map(|key| Roster::new(Vec::new(), 0.05).delta_of(key)),
            [0.014, 0.0064, 0.00073]
        );
    }
}
