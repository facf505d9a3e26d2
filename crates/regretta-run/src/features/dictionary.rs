//! A flat hash table from texts to numbers, such as features. A short text lies in the table itself, so a look-up follows no pointer.

use hashbrown::HashMap;
use regretta_data::Table;

/// The longest text that fits beside its length.
const SHORT: usize = 15;

/// The most spellings of a column that are remembered, and the most bytes of each.
const MAX_SPELLINGS: usize = 1 << 16;
const MAX_SPELLING_BYTES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Dictionary<T = u32> {
    short: HashMap<Short, T>,
    long: HashMap<Box<str>, T>,
}

/// A short text as the table holds it.
pub(super) type Short = (u64, u64);
type Packed = Option<Short>;

/// The bytes in order, then zeros, then the length. Loads that overlap spare a copy of variable length.
#[inline]
pub(crate) fn pack(text: &str) -> Packed {
    let bytes = text.as_bytes();
    let length = bytes.len();
    let (low, high) = if length > SHORT {
        return None;
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from_le_bytes(first), u64::from_le_bytes(last) >> 8 >> (8 * (SHORT - length)))
    } else if length > 0 {
        // Seven loads and no branch on the length, which would be mispredicted.
        let byte = |place: usize| u64::from(bytes[place.min(length - 1)]) << (8 * place.min(length - 1));
        ((0..7).map(byte).fold(0, |all, byte| all | byte), 0)
    } else {
        (0, 0)
    };
    Some((low, high | (length as u64) << 56))
}

/// The same for the text that has the first `length` of these bytes.
#[inline(always)]
pub(super) fn pack_start(bytes: u128, length: usize) -> Packed {
    (length <= SHORT).then(|| {
        let kept = bytes & ((1 << (8 * length)) - 1);
        (kept as u64, (kept >> 64) as u64 | (length as u64) << 56)
    })
}

pub(super) fn unpack((low, high): Short) -> String {
    let bytes = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
    String::from_utf8_lossy(&bytes[..usize::from(bytes[SHORT])]).into_owned()
}

impl<T: Copy> Dictionary<T> {
    pub(super) fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    #[inline(always)]
    pub(super) fn get_short(&self, text: Short) -> Option<T> {
        self.short.get(&text).copied()
    }

    #[inline(always)]
    pub(crate) fn get(&self, text: &str, packed: Packed) -> Option<T> {
        match packed {
            Some(key) => self.get_short(key),
            None => self.long.get(text).copied(),
        }
    }

    pub(crate) fn insert(&mut self, text: &str, feature: T) {
        match pack(text) {
            Some(key) => self.short.insert(key, feature),
            None => self.long.insert(text.into(), feature),
        };
    }

    /// What `read` makes of a column's current cell. It is asked once for each spelling, as to find what a text means
    /// takes several times as long as to look it up.
    #[inline(always)]
    pub(crate) fn remembered(
        &mut self,
        table: &Table<'_>,
        column: usize,
        read: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let key = table.head(column).and_then(|(bytes, length)| pack_start(bytes, length));
        match key.and_then(|key| self.short.get(&key)) {
            Some(&meaning) => Some(meaning),
            None => self.remember(table.text(column), key, read),
        }
    }

    #[inline(never)]
    fn remember(&mut self, text: &str, key: Packed, read: impl FnOnce() -> Option<T>) -> Option<T> {
        if text.len() > MAX_SPELLING_BYTES {
            return read();
        }
        let key = key.or_else(|| pack(text));
        self.get(text, key).or_else(|| {
            let meaning = read()?;
            match key {
                _ if self.len() >= MAX_SPELLINGS => None,
                Some(key) => self.short.insert(key, meaning),
                None => self.long.insert(text.into(), meaning),
            };
            Some(meaning)
        })
    }

    /// Each text with its feature, in no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (String, T)> {
        let short = self.short.iter().map(|(&text, &feature)| (unpack(text), feature));
        short.chain(self.long.iter().map(|(text, &feature)| (text.to_string(), feature)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_every_length_are_told_apart_and_come_back() {
        let prefixes = |text: &'static str| (0..=text.len()).filter_map(move |end| text.get(..end));
        let texts: Vec<&str> =
            prefixes("abcdéfghijklmnopqr").chain(prefixes("\0\0\0\0\0\0\0\0\0").skip(1)).collect();
        let mut dictionary = Dictionary::<u32>::default();
        texts.iter().zip(0..).for_each(|(text, feature)| dictionary.insert(text, feature));
        assert_eq!(dictionary.len(), texts.len());
        for (text, feature) in dictionary.iter() {
            assert_eq!(
                (dictionary.get(&text, pack(&text)), texts[feature as usize]),
                (Some(feature), &*text)
            );
        }
    }
}
