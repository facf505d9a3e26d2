//! A digest of a row's values, whatever the order of its columns.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;
use regretta_data::{Table, chain_digests, fold};

use crate::state::digest;

const REMEMBERED: usize = 1 << 15;

pub(super) struct Values {
    /// The columns that are compared, each with a digest of its name.
    pub(super) columns: Vec<(usize, u64)>,
    /// Recent texts by a quick hash, each with its digest. To find what a text means takes several times as long.
    texts: Vec<[u64; 2]>,
    hasher: DefaultHashBuilder,
}

impl Values {
    pub(super) fn new(columns: Vec<(usize, u64)>) -> Self {
        Self { columns, texts: vec![[0; 2]; REMEMBERED], hasher: DefaultHashBuilder::default() }
    }

    /// A digest of a cell that names a series, whatever its case.
    pub(super) fn name(&mut self, table: &Table<'_>, column: usize) -> u64 {
        let hash = self.hasher.hash_one(table.text(column));
        let known = &mut self.texts[hash as usize % REMEMBERED];
        if known[0] != hash {
            *known = [hash, digest(fold(&crate::keys::spelling(table, column)))];
        }
        known[1]
    }

    /// A blank cell adds nothing.
    #[inline]
    pub(super) fn digest(&mut self, table: &Table<'_>) -> u64 {
        let cell = |&(column, name): &(usize, u64)| {
            let digest = || table.digest(column).map_or(0, |value| chain_digests(name, value));
            if table.plain_number(column).is_some() {
                return digest();
            }
            let hash = self.hasher.hash_one(table.text(column)) ^ name;
            let known = &mut self.texts[hash as usize % REMEMBERED];
            if known[0] != hash {
                *known = [hash, digest()];
            }
            known[1]
        };
        self.columns.iter().map(cell).fold(0, u64::wrapping_add)
    }
}
