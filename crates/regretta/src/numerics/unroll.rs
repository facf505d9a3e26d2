//! Loops over a few columns, where looping would cost more than the arithmetic.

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
