//! Finds separators 64 bytes at a time. Then no cell has to wait for the one before it to be parsed.

/// The bytes that must follow a text, so that it can be read in whole words.
pub(crate) const PADDING: usize = 64;

/// The positions of some bytes in a text, in order.
pub(crate) struct Marks<'a, const N: usize> {
    padded: &'a [u8],
    length: usize,
    wanted: [u8; N],
    /// Where the next 64 bytes start, and the marks that are left of the 64 before.
    next: usize,
    bits: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    /// The text is the first `length` bytes, and [`PADDING`] more must follow.
    #[inline(always)]
    pub(crate) fn new(padded: &'a [u8], length: usize, wanted: [u8; N]) -> Self {
        Self { padded, length, wanted, next: 0, bits: 0 }
    }
}

/// Written so that the comparisons become vector instructions on every CPU.
#[inline(never)]
fn bits_of<const N: usize>(bytes: &[u8; 64], wanted: [u8; N]) -> u64 {
    let mut flags = [0_u8; 64];
    for (flag, &byte) in flags.iter_mut().zip(bytes) {
        *flag = wanted.iter().fold(0, |flag, &mark| flag | u8::from(byte == mark));
    }
    // The product has the lowest bit of each byte in its top byte.
    let packed = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, word| bits << 8 | packed(word))
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            let left = self.length.checked_sub(self.next).filter(|&left| left > 0)?;
            let inside = u64::MAX >> 64_usize.saturating_sub(left);
            self.bits = bits_of(self.padded[self.next..].first_chunk()?, self.wanted) & inside;
            self.next += 64;
        }
        let position = self.next - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(position)
    }
}
