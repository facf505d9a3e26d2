//! Columns that name who was drawn for, such as users. A log with one draw for each user and many rows for each draw
//! overstates its evidence, and the test of the draws finds that out from these.

use regretta_data::{Cell, Table, fold};
use serde::{Deserialize, Serialize};

/// More columns would cost more time than they could tell.
const MAX_COLUMNS: usize = 32;
/// The units that a table remembers.
const SLOTS: usize = 1024;
/// An entry has a unit's fingerprint above this many bits for its action.
const ACTION_BITS: u32 = 10;
const _: () = assert!(regretta::tasks::allocate::MAX_ACTIONS <= 1 << ACTION_BITS);

/// Whether a name such as `user_id` says that the column is known before the draw.
fn names_units(name: &str) -> bool {
    const UNITS: [&str; 16] = [
        "user",
        "uid",
        "customer",
        "client",
        "visitor",
        "member",
        "account",
        "device",
        "cookie",
        "session",
        "patient",
        "subject",
        "participant",
        "player",
        "store",
        "shop",
    ];
    let letters = fold(name).replace(|character: char| !character.is_alphabetic(), "");
    let suffixes = ["", "id", "uuid", "key", "name", "hash", "number"];
    let mut stems = suffixes.iter().filter_map(|suffix| letters.strip_suffix(suffix));
    stems.any(|stem| UNITS.iter().any(|unit| stem.ends_with(unit)) && !stem.ends_with("uuid"))
}

/// The actions that some of a column's values last had, in bounded memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Column {
    name: String,
    is_named: bool,
    /// Each slot has the latest unit that fell in it, and the one with the least fingerprint. The first finds units
    /// that come often, and the second those that come back late. There are none once the column is ruled out.
    slots: Vec<[u32; 2]>,
    filled: usize,
    /// The rows whose value was remembered, and those of them that had another action.
    returns: u64,
    changes: u64,
    /// The range of its numbers under the first action, and under the others.
    ranges: [Option<[f64; 2]>; 2],
}

impl Column {
    /// A column that follows from the draw, such as the action's title or its price, repeats with it and refutes
    /// nothing. So one with no telling name must have many values, and numbers that are mixed across the actions.
    fn holds_units(&self, actions: usize) -> bool {
        let is_mixed = match self.ranges {
            [Some(first), Some(others)] => {
                let shared = first[1].min(others[1]) - first[0].max(others[0]);
                2.0 * shared > first[1].max(others[1]) - first[0].min(others[0])
            }
            ranges => ranges == [None; 2],
        };
        self.is_named || (is_mixed && self.filled >= (20 + 4 * actions).min(SLOTS * 9 / 10))
    }

    /// Remembers a unit's action, and returns the one that it had before.
    fn replace(&mut self, digest: u64, action: usize) -> Option<usize> {
        let hash = digest.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let fingerprint = ((hash >> 24) as u32 >> ACTION_BITS).max(1);
        let entry = fingerprint << ACTION_BITS | action as u32;
        let slot = &mut self.slots[(hash >> (64 - SLOTS.ilog2())) as usize];
        let earlier = slot
            .iter()
            .find(|&held| held >> ACTION_BITS == fingerprint)
            .map(|held| held % (1 << ACTION_BITS));
        self.filled += usize::from(slot[1] == 0);
        let is_least = slot[1] == 0 || fingerprint <= slot[1] >> ACTION_BITS;
        *slot = [entry, if is_least { entry } else { slot[1] }];
        earlier.map(|action| action as usize)
    }

    /// The action that the current row's unit last had, if the column holds units. It does not depend on `action`.
    fn earlier(&mut self, table: &Table<'_>, column: usize, action: usize, actions: usize) -> Option<usize> {
        let holds_units = self.holds_units(actions);
        let earlier = self.replace(table.digest(column)?, action);
        if !self.is_named {
            self.returns += u64::from(earlier.is_some());
            self.changes += u64::from(earlier.is_some_and(|earlier| earlier != action));
            let number = if let Ok(Cell::Number(number)) = table.cell(column) { Some(number) } else { None };
            if let Some(number) = number {
                let [low, high] = self.ranges[usize::from(action > 0)].get_or_insert([number; 2]);
                (*low, *high) = (low.min(number), high.max(number));
            }
            if number.is_some_and(|number| number.fract() != 0.0) || self.changes > 2 + self.returns / 100 {
                self.slots = Vec::new();
            }
        }
        earlier.filter(|_| holds_units)
    }
}

/// The columns of a log that may hold units.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Units(Vec<Column>);

impl Units {
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|column| &column.name)
    }

    /// Whether the name of the column with this number says that it holds units.
    pub(super) fn is_named(&self, index: usize) -> bool {
        self.0[index].is_named
    }

    pub(super) fn is_valid(&self) -> bool {
        self.0.iter().all(|column| [0, SLOTS].contains(&column.slots.len()))
    }

    /// Adds the table's columns that have no other use. Those with a telling name come first, and get more of the bets.
    pub(super) fn admit(&mut self, table: &Table<'_>, used: &[usize]) {
        let known: Vec<usize> = self.positions(table).into_iter().flatten().collect();
        let is_new = |column: &usize| !used.contains(column) && !known.contains(column);
        let mut names: Vec<&String> =
            (0..table.names().len()).filter(is_new).map(|column| &table.names()[column]).collect();
        names.sort_by_cached_key(|name| (!names_units(name), fold(name)));
        let column = |name: &String| Column {
            name: name.clone(),
            is_named: names_units(name),
            slots: vec![[0; 2]; SLOTS],
            filled: 0,
            returns: 0,
            changes: 0,
            ranges: [None; 2],
        };
        let room = MAX_COLUMNS.saturating_sub(self.0.len());
        self.0.extend(names.into_iter().take(room).map(column));
    }

    /// Where a table has each of them.
    pub(super) fn positions(&self, table: &Table<'_>) -> Vec<Option<usize>> {
        self.names().map(|name| table.position(name)).collect()
    }

    /// For each column, the action that the current row's unit last had. `actions` were known before this draw.
    pub(super) fn earlier(
        &mut self,
        table: &Table<'_>,
        positions: &[Option<usize>],
        action: usize,
        actions: usize,
    ) -> Vec<Option<usize>> {
        let mut all = Vec::new();
        for (index, (column, position)) in self.0.iter_mut().zip(positions).enumerate() {
            let position = position.filter(|_| !column.slots.is_empty());
            if let Some(earlier) =
                position.and_then(|position| column.earlier(table, position, action, actions))
            {
                all.resize(index, None);
                all.push(Some(earlier));
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::names_units;

    #[test]
    fn a_name_tells_units_from_what_is_measured_of_them() {
        assert!(
            ["user_id", "UserID", "anonymous user", "uid", "customer_key", "store"]
                .into_iter()
                .all(names_units)
        );
        assert!(
            !["user_rating", "session_length", "variant_id", "ad_uuid", "id"].into_iter().any(names_units)
        );
    }
}
