//! A rolling digest of the latest rows: just so many that two inputs do not share them by chance.

use std::collections::VecDeque;

/// The information in a shingle, in bits.
const BITS: u64 = 64;
/// An odd number, and its inverse modulo 2^64.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
const INVERSE: u64 = 0xf1de_83e1_9937_733d;
const _: () = assert!(BASE.wrapping_mul(INVERSE) == 1);
/// A log of draws has only a few kinds of row, so the first ones say little by being new.
const FEW_KINDS: u64 = 4;

pub(super) struct Shingles {
    /// Recent digests, by their last byte.
    recent: Box<[u64; 256]>,
    kinds: u64,
    previous: u64,
    repeats: u64,
    /// The rows that differ from the one above, each with its information.
    window: VecDeque<(u64, u64)>,
    bits: u64,
    digest: u64,
    power: u64,
    /// Whether the latest row is unlike all recent ones.
    pub(super) is_novel: bool,
}

impl Default for Shingles {
    fn default() -> Self {
        let (recent, window) = (Box::new([0; 256]), VecDeque::new());
        Self {
            recent,
            kinds: 0,
            previous: 0,
            repeats: 0,
            window,
            bits: 0,
            digest: 0,
            power: 1,
            is_novel: false,
        }
    }
}

impl Shingles {
    /// Takes in a row's digest, and returns about how many bits it tells.
    #[inline]
    pub(super) fn push(&mut self, row: u64) -> u64 {
        if std::mem::replace(&mut self.previous, row) == row {
            self.repeats += 1;
            return 0;
        }
        self.is_novel = std::mem::replace(&mut self.recent[row as u8 as usize], row) != row;
        self.kinds += u64::from(self.is_novel);
        let bits = if self.is_novel && self.kinds > FEW_KINDS { 8 } else { 1 };
        let term = row.wrapping_add(std::mem::take(&mut self.repeats) << 16);
        self.window.push_back((term, bits));
        self.bits += bits;
        self.digest = self.digest.wrapping_mul(BASE).wrapping_add(term);
        self.power = self.power.wrapping_mul(BASE);
        while let Some(&(term, bits)) = self.window.front().filter(|(_, bits)| self.bits - bits >= BITS) {
            self.window.pop_front();
            self.bits -= bits;
            self.power = self.power.wrapping_mul(INVERSE);
            self.digest = self.digest.wrapping_sub(term.wrapping_mul(self.power));
        }
        bits
    }

    /// The shingle that ends at the latest row, once there have been rows enough.
    #[inline]
    pub(super) fn latest(&self) -> Option<u64> {
        (self.bits >= BITS).then_some(self.digest >> 16)
    }
}
