//! The names of the actions, and the cells that hold an action or a reward.

use hashbrown::HashMap;
use regretta::tasks::allocate::MAX_ACTIONS;
use regretta_data::{Cell, Table, composed, fold};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Names that requests bring are kept for good, so their size must be bounded.
const MAX_NAME_BYTES: usize = 1024;

/// A name without the zero decimals that a column of floats gives a whole number. Three may be thousands.
fn plain(name: &str) -> &str {
    let is_whole = |&(whole, decimals): &(&str, &str)| {
        whole.parse::<i64>().is_ok() && decimals.len() != 3 && decimals.bytes().all(|digit| digit == b'0')
    };
    name.split_once(['.', ',']).filter(is_whole).map_or(name, |(whole, _)| whole)
}

/// The actions by number. If the list is open, each new name joins it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Listed")]
pub(crate) struct Roster {
    names: Vec<String>,
    is_open: bool,
    #[serde(skip)]
    positions: HashMap<String, usize>,
    /// By folded name; `None` for one that several have.
    #[serde(skip)]
    folded: HashMap<String, Option<usize>>,
}

#[derive(Deserialize)]
struct Listed {
    names: Vec<String>,
    is_open: bool,
}

impl From<Listed> for Roster {
    fn from(Listed { names, is_open }: Listed) -> Self {
        let mut roster = Self { is_open, ..Self::default() };
        names.iter().for_each(|name| roster.push(name));
        roster
    }
}

impl Roster {
    /// These actions and no others; with none, an open list.
    pub(crate) fn new(names: &[String]) -> Result<Self, Error> {
        if names.len() > MAX_ACTIONS {
            return Err(Error::input(format!(
                "{} actions are more than the limit of {MAX_ACTIONS}",
                names.len()
            )));
        }
        let mut roster = Self::from(Listed { names: Vec::new(), is_open: names.is_empty() });
        for name in names.iter().map(|name| name.trim()) {
            if name.is_empty() || roster.positions.contains_key(plain(name)) {
                return Err(Error::input(format!("the action {name:.60?} is named twice, or has no name")));
            }
            roster.push(name);
        }
        Ok(roster)
    }

    fn push(&mut self, name: &str) {
        self.positions.insert(plain(name).to_owned(), self.names.len());
        self.folded.entry(fold(name)).and_modify(|only| *only = None).or_insert(Some(self.names.len()));
        self.names.push(name.to_owned());
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.positions.len() == self.names.len()
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn is_open(&self) -> bool {
        self.is_open
    }

    /// The action with this name, or else the only one that has it in another case.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.exactly(name).or_else(|| *self.folded.get(&fold(name))?)
    }

    #[inline]
    fn exactly(&self, name: &str) -> Option<usize> {
        self.positions.get(name).or_else(|| self.positions.get(plain(name))).copied()
    }

    pub(crate) fn unknown(&self, name: &str) -> String {
        const SHOWN: usize = 10;
        let shown: Vec<String> = self.names.iter().take(SHOWN).map(|name| format!("{name:.60?}")).collect();
        let more = if self.names.len() > SHOWN { ", .." } else { "" };
        format!("there is no action {name:.60?}; the actions are {}{more}", shown.join(", "))
    }

    /// The entries of a flag in the order of the actions. Each action needs exactly one, but those that `may_lack` it.
    pub(crate) fn arrange<T>(
        &self,
        flag: &str,
        entries: impl IntoIterator<Item = (impl AsRef<str>, T)>,
        may_lack: &[usize],
    ) -> Result<Vec<Option<T>>, Error> {
        let mut values: Vec<Option<T>> = self.names.iter().map(|_| None).collect();
        for (name, value) in entries {
            let name = name.as_ref();
            let unknown = || Error::input(format!("in {flag} {}", self.unknown(name)));
            if values[self.find(name.trim()).ok_or_else(unknown)?].replace(value).is_some() {
                return Err(Error::input(format!("{flag} has the action {name:.60?} twice")));
            }
        }
        match (0..values.len()).find(|action| values[*action].is_none() && !may_lack.contains(action)) {
            Some(action) => Err(Error::input(format!("{flag} lacks the action {:.60?}", self.names[action]))),
            None => Ok(values),
        }
    }

    /// The action in a cell; `None` if it is new to an open list.
    pub(crate) fn read(
        &self,
        table: &Table<'_>,
        column: usize,
    ) -> Result<Option<usize>, regretta_data::Error> {
        let name = table.text(column);
        if let Some(action) = self.exactly(name) {
            return Ok(Some(action));
        }
        let problem = match self.find(name) {
            _ if table.cell(column)? == Cell::Missing => "the action is missing".to_owned(),
            // Ids may differ by case alone, and to take two actions for one would make an interval false.
            Some(action) if self.is_open && composed(name) != composed(&self.names[action]) => format!(
                "{name:.60?} differs from the action {:.60?} only in how it is written; name the actions with --actions",
                self.names[action]
            ),
            None if !self.is_open => self.unknown(name),
            found => return Ok(found),
        };
        Err(table.error(column, problem))
    }

    /// The number of the action in a cell. A new one has the number that [`admit`](Self::admit) will give it.
    pub(crate) fn number(&self, table: &Table<'_>, column: usize) -> Result<usize, regretta_data::Error> {
        match self.read(table, column)?.unwrap_or(self.names.len()) {
            MAX_ACTIONS => Err(table
                .error(column, format!("there are more actions than the limit of {MAX_ACTIONS}"))
                .fatal()),
            action => Ok(action),
        }
    }

    /// The actions with these names, of which the new ones join.
    pub(super) fn join<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Result<Vec<usize>, Error> {
        let mut number = |name: &str| match self.find(name) {
            Some(action) => Ok(action),
            None if name.is_empty() || name.len() > MAX_NAME_BYTES => {
                Err(Error::input(format!("a new action needs a name of up to {MAX_NAME_BYTES} bytes")))
            }
            None if self.names.len() == MAX_ACTIONS => Err(Error::input(format!(
                "there are more actions than the limit of {MAX_ACTIONS}, counting those that have retired"
            ))),
            None => {
                self.push(name);
                Ok(self.names.len() - 1)
            }
        };
        names.map(|name| number(name.trim())).collect()
    }

    /// The action of another part's list with this name. As in a cell, ids that differ only by case are refused.
    pub(crate) fn take(&mut self, name: &str) -> Result<usize, Error> {
        match self.exactly(name) {
            None if !self.is_open || self.find(name).is_some() => Err(Error::input(self.unknown(name))),
            found => {
                let action = found.unwrap_or(self.names.len());
                self.admit(action, name);
                Ok(action)
            }
        }
    }

    /// Lets no new name in a cell join from now on, unless it is empty.
    pub(super) fn close(&mut self) {
        self.is_open &= self.names.is_empty();
    }

    /// Lets the action with this number and name join, if it is new.
    pub(crate) fn admit(&mut self, action: usize, name: &str) {
        if action == self.names.len() {
            self.push(plain(name));
        }
    }
}

/// The reward that a word such as `true` stands for.
fn truth(text: &str) -> Option<f64> {
    match fold(text).as_str() {
        "true" | "yes" => Some(1.0),
        "false" | "no" => Some(0.0),
        _ => None,
    }
}

/// The reward in a cell as it is counted: a number or a word for 0 or 1, up to a `cap`, or the `default` of a blank.
#[inline]
pub(crate) fn reward(
    table: &Table<'_>,
    column: usize,
    cap: Option<f64>,
    default: Option<f64>,
) -> Result<Option<f64>, regretta_data::Error> {
    let value = match table.cell(column) {
        Ok(Cell::Missing) => default,
        Ok(Cell::Number(value)) => Some(value),
        _ => Some(table.number(column).or_else(|error| truth(table.text(column)).ok_or(error))?),
    };
    Ok(value.map(|value| cap.map_or(value, |cap| value.min(cap))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_however_a_whole_number_is_written_but_ids_stay_apart() {
        let names = ["1", "1.5", "007", "7", "aB", "Ab", "Treat", "1,000"].map(String::from);
        let roster = Roster::new(&names).unwrap();
        let found =
            ["1.0", "1,00", "1.5", "007", "7.0", "Ab", "TREAT", "1,000"].map(|name| roster.find(name));
        assert_eq!(found, [0, 0, 1, 2, 3, 5, 6, 7].map(Some));
        assert_eq!([roster.find("ab"), roster.find("1.50")], [None; 2]);
        assert!(Roster::new(&["2", "2.0"].map(String::from)).is_err());
    }
}
