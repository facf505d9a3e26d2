//! The cells and the numbers of ordinary rows, many bytes at a time.
//!
//! A row is split first, and the numbers of all the rows are read afterwards. No cell then waits for the one before, and
//! no branch depends on a cell's length.

use std::cell::Cell;
use std::iter::zip;

use crate::block::Span;
use crate::number;

const CHUNK: usize = 64;

/// Runs `work` compiled for this CPU. It and all that it calls must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn dispatch<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// One bit for each byte that passes a test.
#[inline(always)]
pub fn byte_mask(chunk: &[u8; CHUNK], test: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0_u8; CHUNK];
    for (flag, &byte) in zip(&mut flags, chunk) {
        *flag = u8::from(test(byte)).wrapping_neg();
    }
    let mut mask = 0;
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = pulp::core_arch::x86::Sse2::try_new() {
        for (index, &sixteen) in flags.as_chunks::<16>().0.iter().enumerate() {
            mask |= u64::from(sse2._mm_movemask_epi8(pulp::cast(sixteen)) as u16) << (16 * index);
        }
        return mask;
    }
    for (index, &eight) in flags.as_chunks::<8>().0.iter().enumerate() {
        mask |= (u64::from_le_bytes(eight) & number::EACH).wrapping_mul(0x0102_0408_1020_4080) >> 56
            << (8 * index);
    }
    mask
}

/// Writes the cells of the line that begins at `start`. Returns where its ending is, if that comes after just so many
/// cells, and quotes do no more than enclose whole cells.
#[inline(always)]
pub(crate) fn split_row(bytes: &[u8], start: usize, delimiter: u8, spans: &mut [Span]) -> Option<usize> {
    let (mut places, mut cell, mut quotes) = (spans.iter_mut(), start, 0);
    let mut offset = start;
    let end = loop {
        let padded;
        let chunk = match bytes.get(offset..)?.first_chunk() {
            Some(chunk) => chunk,
            None => {
                padded = pad(&bytes[offset..]);
                &padded
            }
        };
        let mut marks = byte_mask(chunk, |byte| byte == delimiter);
        let mut endings = byte_mask(chunk, |byte| (byte == b'\n') | (byte == b'\r') | (byte == b'"'));
        let is_quoted = endings != 0 && chunk[endings.trailing_zeros() as usize] == b'"';
        if is_quoted || quotes % 2 == 1 {
            let own = byte_mask(chunk, |byte| byte == b'"');
            endings ^= own;
            // Each bit becomes the parity of the quotes up to it.
            let inside = [1, 2, 4, 8, 16, 32].into_iter().fold(own, |inside, shift| inside ^ inside << shift);
            marks &= if quotes % 2 == 1 { inside } else { !inside };
            quotes += (own & (endings ^ endings.wrapping_sub(1))).count_ones();
        }
        marks = (marks | endings) & (endings ^ endings.wrapping_sub(1));
        while marks != 0 {
            let at = offset + marks.trailing_zeros() as usize;
            *places.next()? = Span::new(cell, at);
            (cell, marks) = (at + 1, marks & (marks - 1));
        }
        if endings != 0 {
            break cell - 1;
        }
        offset += CHUNK;
    };
    (places.next().is_none() && (quotes == 0 || unquote(bytes, spans) == quotes)).then_some(end)
}

#[cold]
fn pad(bytes: &[u8]) -> [u8; CHUNK] {
    let mut chunk = [0; CHUNK];
    chunk[..bytes.len()].copy_from_slice(bytes);
    chunk
}

/// Takes the quotes off the cells that they enclose, and returns how many that were.
#[inline(always)]
fn unquote(bytes: &[u8], spans: &mut [Span]) -> u32 {
    let mut quotes = 0;
    for span in spans {
        if let [b'"', .., b'"'] = bytes[span.range()] {
            *span = Span::new(span.range().start + 1, span.range().end - 1);
            quotes += 2;
        }
    }
    quotes
}

/// Adds the value of each cell that is a plain number, and NaN for the others.
#[inline(always)]
pub(crate) fn read_numbers(bytes: &[u8], spans: &[Span], numbers: &mut Vec<Cell<f64>>) {
    // The first bytes after each cell's sign, and twice their number plus the sign.
    let (mut words, mut shapes) = ([0; CHUNK], [0; CHUNK]);
    let (mut values, mut are_long) = ([0.0; CHUNK], [0; CHUNK]);
    for spans in spans.chunks(CHUNK) {
        for (span, (word, shape)) in zip(spans, zip(&mut words, &mut shapes)) {
            let range = span.range();
            (*word, *shape) = match bytes.get(range.start..).and_then(<[u8]>::first_chunk::<9>) {
                Some(window) => {
                    let sign = usize::from(window[0] == b'-');
                    (
                        number::word(&window[sign..]),
                        (range.end.wrapping_sub(range.start + sign) << 1 | sign) as u64,
                    )
                }
                None => (b'0'.into(), 0),
            };
        }
        for cell in 0..spans.len().next_multiple_of(8).min(CHUNK) {
            values[cell] = number::of_word(words[cell], shapes[cell] >> 1, shapes[cell] << 63);
            // Most texts are known by their first letter.
            are_long[cell] = u8::from(values[cell].is_nan() & (b'+'..=b'9').contains(&(words[cell] as u8)));
        }
        let mut long = byte_mask(&are_long, |flag| flag != 0) & u64::MAX >> (CHUNK - spans.len());
        while long != 0 {
            let cell = long.trailing_zeros() as usize;
            long &= long - 1;
            let range = spans[cell].range();
            let number = number::leading(&bytes[range.start..]).filter(|&(_, length)| length == range.len());
            values[cell] = number.map_or(f64::NAN, |(value, _)| value);
        }
        numbers.extend(values[..spans.len()].iter().copied().map(Cell::new));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A cell as it is written, and its text.
    fn cell() -> impl Strategy<Value = (String, String)> {
        prop_oneof![
            4 => "-?[0-9]{0,9}(\\.[0-9]{0,9})?".prop_map(|text| (text.clone(), text)),
            2 => "[-+./0-9eE:a ]{0,10}".prop_map(|text| (text.clone(), text)),
            1 => "[0-9.,é]{0,70}".prop_map(|text| (format!("\"{text}\""), text)),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn a_row_has_the_cells_that_were_written_and_their_exact_numbers(
            cells in prop::collection::vec(cell(), 1..80),
            after in "[\n\r][,\"0-9\n]{0,70}",
        ) {
            let (written, texts): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
            let line = written.join(",");
            let file = format!("a\n{line}{after}");
            let (mut spans, mut numbers) = (vec![Span::default(); texts.len() + 1], Vec::new());
            prop_assert_eq!(split_row(file.as_bytes(), 2, b',', &mut spans), None);
            prop_assert_eq!(split_row(file.as_bytes(), 2, b',', &mut spans[2..]), None);
            spans.pop();
            prop_assert_eq!(split_row(&file.as_bytes()[..2 + line.len()], 2, b',', &mut spans), None);
            prop_assert_eq!(split_row(file.as_bytes(), 2, b',', &mut spans), Some(2 + line.len()));
            dispatch(#[inline(always)] || read_numbers(file.as_bytes(), &spans, &mut numbers));
            for ((span, number), text) in zip(zip(spans, numbers), texts) {
                let expected = text.parse().ok().filter(|&value| number::is_allowed(value));
                prop_assert_eq!(&file[span.range()], &text);
                prop_assert_eq!(number.get().to_bits(), expected.unwrap_or(f64::NAN).to_bits(), "{}", text);
            }
        }
    }

    #[test]
    fn a_row_whose_quotes_need_the_full_parser_is_left_to_it() {
        for row in [
            "\"a\"\"b\",c\n",
            "\"a\nb\",c\n",
            "a\"b,c\n",
            "a, \"b\"\n",
            "\"a\"b,c\n",
            "a\",\"b,c\n",
            "\",a\n",
        ] {
            assert_eq!(split_row(row.as_bytes(), 0, b',', &mut [Span::default(); 2]), None, "{row}");
        }
    }
}
