//! Hash maps by rising key, so that equal sums have equal bits and equal states equal bytes.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Serialize, Serializer};

pub(super) fn sorted<T: Copy>(map: &HashMap<u32, T>) -> BTreeMap<u32, T> {
    map.iter().map(|(&key, &value)| (key, value)).collect()
}

pub(super) fn in_order<T: Copy + Serialize, S: Serializer>(
    map: &HashMap<u32, T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    sorted(map).serialize(serializer)
}
