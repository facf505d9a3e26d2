//! The features that a user asks for, beyond one for each number and each category.

use regretta_data::Table;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The entry of `--cross` that stands for every pair of columns.
const ALL_PAIRS: &str = "all";

/// Which features are made from the columns. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[non_exhaustive]
pub struct Recipe {
    /// Pairs of columns whose features are multiplied, or `all` for every pair
    #[arg(long, value_delimiter = ',', value_name = "A:B,..", hide_short_help = true)]
    pub cross: Vec<String>,
    /// Columns of free text, in which each word is a feature
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
    pub text: Vec<String>,
    /// Take no hour, weekday or season from a column of times
    #[arg(long, hide_short_help = true)]
    pub no_calendar: bool,
}

/// The columns that a [`Recipe`] names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Named {
    pub(super) texts: Vec<String>,
    pub(super) pairs: Vec<[String; 2]>,
    pub(super) all_pairs: bool,
}

impl Named {
    pub(super) fn new(recipe: &Recipe) -> Result<Self, Error> {
        let mut named = Self { texts: recipe.text.clone(), ..Self::default() };
        for entry in &recipe.cross {
            match entry.split(':').collect::<Vec<_>>()[..] {
                [ALL_PAIRS] => named.all_pairs = true,
                [left, right] if !left.is_empty() && !right.is_empty() => {
                    named.pairs.push([left, right].map(str::to_owned));
                }
                _ => {
                    return Err(Error::input(format!(
                        "--cross takes pairs of columns such as A:B, or {ALL_PAIRS}; got {entry:?}"
                    )));
                }
            }
        }
        Ok(named)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.pairs.is_empty() && !self.all_pairs
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.texts.iter().chain(self.pairs.iter().flatten())
    }

    /// Spells each name that is not yet `known` as the table does.
    pub(super) fn respell(&mut self, table: &Table<'_>, known: impl Fn(&str) -> bool) {
        for name in self.texts.iter_mut().chain(self.pairs.iter_mut().flatten()) {
            if let Some(column) = table.position(name).filter(|_| !known(name)) {
                name.clone_from(&table.names()[column]);
            }
        }
    }
}
