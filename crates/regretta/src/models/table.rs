use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Feature, MAX_FEATURES};
use crate::linalg::kernels::prefetch;

/// A value for every feature: an array in memory, and only the entries in use when stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table<T>(Vec<T>);

impl<T: Copy + Default + PartialEq> Table<T> {
    /// The value of a feature.
    #[inline]
    pub(crate) fn get(&self, index: u32) -> T {
        self.0.get(index as usize).copied().unwrap_or_default()
    }

    /// Starts to fetch the values of a row's features.
    #[inline]
    pub(super) fn prefetch(&self, row: &[Feature]) {
        row.iter().filter_map(|&(index, _)| self.0.get(index as usize)).for_each(prefetch);
    }

    /// The value of a feature, to change.
    #[inline]
    pub(crate) fn entry(&mut self, index: u32) -> &mut T {
        if index as usize >= self.0.len() {
            self.0.resize(index as usize + 1, T::default());
        }
        &mut self.0[index as usize]
    }

    /// The features in use, by rising index.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, T)> {
        (0..).zip(self.0.iter().copied()).filter(|(_, value)| *value != T::default())
    }

    /// The values of all features up to this one, and perhaps more.
    #[inline]
    pub(super) fn through(&mut self, index: u32) -> &mut [T] {
        self.entry(index);
        &mut self.0
    }

    pub(super) fn values_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Copy + Default + PartialEq> PartialEq for Table<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Copy + Default + PartialEq + Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Copy + Default + PartialEq + Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut table = Self::default();
        for (index, value) in Vec::<(u32, T)>::deserialize(deserializer)? {
            if index >= MAX_FEATURES {
                return Err(de::Error::custom("a feature index is out of range"));
            }
            *table.entry(index) = value;
        }
        Ok(table)
    }
}
