//! Loops over a few columns, where looping would cost more than the arithmetic.

/// The longest loop that gets code of its own.
pub(crate) const LONGEST_UNROLLED: usize = 16;

/// Calls `step(index, count)` for each index below `count`. A small count gets code of its own, in which both
/// are constants; for that, `step` must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn unrolled(count: usize, mut step: impl FnMut(usize, usize)) {
    #[inline(always)]
    fn fixed<const COUNT: usize>(mut step: impl FnMut(usize, usize)) {
        macro_rules! steps {
            ($($index:literal)*) => { $(if $index < COUNT { step($index, COUNT) })* };
        }
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
    macro_rules! counts {
        ($($count:literal)*) => {
            match count {
                $($count => fixed::<$count>(step),)*
                _ => (0..count).for_each(|index| step(index, count)),
            }
        };
    }
    counts!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
}

/// Calls `work(length)`. A small length gets code of its own, in which it is a constant; for that, `work` must be
/// `#[inline(always)]`, and should cut its slices to that length.
#[inline(always)]
pub(crate) fn with_length<T>(length: usize, work: impl FnOnce(usize) -> T) -> T {
    macro_rules! lengths {
        ($($length:literal)*) => {
            match length {
                $($length => work($length),)*
                _ => work(length),
            }
        };
    }
    lengths!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
}
