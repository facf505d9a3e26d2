//! Pooled rounds by key. In memory they are two arrays: with many services, a tree's cache misses would cost most.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Round;
use crate::models::Table;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "BTreeMap<u32, Round>", try_from = "BTreeMap<u32, Round>")]
pub(super) struct Cells {
    /// For each key, its position in `rounds` plus 1, or 0.
    positions: Table<u16>,
    pub(super) rounds: Vec<Round>,
}

impl Cells {
    const KEYS: u32 = 3000;

    pub(super) fn entry(&mut self, key: u32) -> &mut Round {
        let position = self.positions.entry(key);
        if *position == 0 {
            self.rounds.push(Round::default());
            *position = self.rounds.len() as u16;
        }
        &mut self.rounds[usize::from(*position) - 1]
    }

    pub(super) fn by_key(&self) -> impl Iterator<Item = (u32, Round)> {
        self.positions.iter().map(|(key, position)| (key, self.rounds[usize::from(position) - 1]))
    }
}

impl PartialEq for Cells {
    fn eq(&self, other: &Self) -> bool {
        self.by_key().eq(other.by_key())
    }
}

impl From<Cells> for BTreeMap<u32, Round> {
    fn from(cells: Cells) -> Self {
        cells.by_key().collect()
    }
}

impl TryFrom<BTreeMap<u32, Round>> for Cells {
    type Error = &'static str;

    fn try_from(stored: BTreeMap<u32, Round>) -> Result<Self, Self::Error> {
        if stored.keys().any(|&key| key >= Self::KEYS) {
            return Err("a cell's key is out of range");
        }
        let mut cells = Self::default();
        stored.into_iter().for_each(|(key, round)| *cells.entry(key) = round);
        Ok(cells)
    }
}
