//! From arrays of Arrow to cells.

use std::cell::Cell;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_schema::{DataType, TimeUnit};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Field;
use crate::cell::{Rules, Value};
use crate::date::{self, Moment};
use crate::number;
use crate::text::head;
use crate::time::{DAY_SECONDS, days_of_count};

/// In place of a row's index: the cell is null.
const NULL: usize = usize::MAX;

/// What some rows of one column hold beside plain numbers. Each list ends with the last row that has anything in it.
#[derive(Default)]
pub(super) struct Decoded {
    text: String,
    /// Where each row's text starts, and then where the last one ends.
    bounds: Vec<usize>,
    others: Vec<Option<Value<'static>>>,
}

impl Decoded {
    #[inline(always)]
    fn text(&self, row: usize) -> &str {
        match self.bounds.get(row..row + 2) {
            Some(&[start, end]) => &self.text[start..end],
            _ => "",
        }
    }

    #[inline(always)]
    pub(super) fn value(&self, row: usize) -> Value<'_> {
        match self.others.get(row) {
            Some(&Some(value)) => value,
            _ => Value::Text(self.text(row)),
        }
    }

    #[inline(always)]
    pub(super) fn head(&self, row: usize) -> Option<(u128, usize)> {
        let &[start, end] = self.bounds.get(row..row + 2)? else { return None };
        head(&self.text, start..end)
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        (1..self.bounds.len()).map(|next| self.text(next - 1))
    }
}

pub(super) fn per_second(unit: TimeUnit) -> u32 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// A zone such as `Europe/Berlin` or `+01:00`.
fn zone_named(name: &str) -> Result<TimeZone, String> {
    let fixed = || {
        let [moment, _] = date::read(&format!("1970-01-01 00:00 {}", name.trim_start_matches("UTC")), None)?;
        Offset::from_seconds(moment.offset?).ok().map(TimeZone::fixed)
    };
    let zone = TimeZone::get(name.trim_start_matches("dateutil/")).ok().or_else(fixed);
    zone.ok_or_else(|| format!("there is no time zone {name:?}"))
}

/// Takes one column's cells, row after row.
pub(super) struct Decoder<'a> {
    field: &'a Field,
    /// In a frame NaN is a missing cell, and truth values are spelled as Python spells them.
    is_frame: bool,
    /// The column's number in each row is so many places after that in the row before.
    numbers: &'a [Cell<f64>],
    stride: usize,
    rules: &'a Rules,
    row: usize,
    decoded: Decoded,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(
        field: &'a Field,
        is_frame: bool,
        numbers: &'a [Cell<f64>],
        stride: usize,
        rules: &'a Rules,
    ) -> Self {
        Self { field, is_frame, numbers, stride, rules, row: 0, decoded: Decoded::default() }
    }

    pub(super) fn finish(self) -> Decoded {
        self.decoded
    }

    #[inline]
    fn store(&mut self, value: Value<'static>) {
        self.decoded.others.resize(self.row, None);
        self.decoded.others.push(Some(value));
    }

    fn text(&mut self, cell: &str) {
        let Decoded { text, bounds, .. } = &mut self.decoded;
        bounds.resize(self.row + 1, text.len());
        text.push_str(cell);
        bounds.push(text.len());
    }

    /// Texts that lie one after another are copied at once.
    fn strings<O: OffsetSizeTrait>(&mut self, array: &GenericStringArray<O>, rows: &[usize]) {
        let is_run = |&first: &usize| first != NULL && rows.iter().copied().eq(first..first + rows.len());
        let run = rows.first().copied().filter(is_run).and_then(|first| {
            let offsets = &array.value_offsets()[first..=first + rows.len()];
            let bytes = &array.value_data()[offsets[0].as_usize()..offsets[rows.len()].as_usize()];
            Some((offsets, str::from_utf8(bytes).ok()?))
        });
        let Some((offsets, cells)) = run else {
            return self.each(rows, |this, row| this.text(array.value(row)));
        };
        let (start, Decoded { text, bounds, .. }) = (offsets[0].as_usize(), &mut self.decoded);
        bounds.resize(self.row + 1, text.len());
        bounds.extend(offsets[1..].iter().map(|offset| text.len() + offset.as_usize() - start));
        text.push_str(cells);
        self.row += rows.len();
    }

    /// Returns whether it is a plain number.
    #[inline(always)]
    fn number(&mut self, value: f64) -> bool {
        let is_missing = self.rules.has_missing_numbers() && self.rules.marks_missing(value);
        let is_plain = !is_missing && number::is_allowed(value);
        if is_plain {
            self.numbers[self.row * self.stride].set(value);
        } else if !(is_missing || (self.is_frame && value.is_nan())) {
            self.store(Value::Number(value));
        }
        is_plain
    }

    /// One that no float holds keeps its digits too.
    #[inline(always)]
    fn integer(&mut self, value: impl ToString, float: f64) {
        if self.number(float) && float.abs() >= number::EXACT {
            self.text(&value.to_string());
        }
    }

    fn decimal(&mut self, digits: i256, scale: i8) {
        let power = u32::try_from(scale).ok().filter(|&scale| scale <= 22).map(|scale| 10_i128.pow(scale));
        let float = match (digits.to_i128(), power) {
            // Both are exact, so their quotient is correctly rounded.
            (Some(digits), Some(power)) if digits.unsigned_abs() < 1 << 53 => digits as f64 / power as f64,
            _ => format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN),
        };
        if scale == 0 { self.integer(digits, float) } else { _ = self.number(float) }
    }

    fn time(&mut self, days: f64, offset: Option<i32>, has_clock: bool) {
        self.store(Value::Time { moment: Moment { days, offset }, has_clock });
    }

    fn time_of_day(&mut self, count: i64, unit: TimeUnit) {
        let nanoseconds = count.saturating_mul((1_000_000_000 / per_second(unit)).into());
        let since_midnight = SignedDuration::from_nanos(nanoseconds % (DAY_SECONDS * 1_000_000_000));
        self.text(&jiff::civil::Time::MIN.wrapping_add(since_midnight).to_string());
    }

    #[inline(always)]
    fn each(&mut self, rows: &[usize], mut take: impl FnMut(&mut Self, usize)) {
        for &row in rows {
            if row != NULL {
                take(self, row);
            }
            self.row += 1;
        }
    }

    #[inline(always)]
    fn each_value<T: ArrowNativeType>(
        &mut self,
        array: &dyn Array,
        rows: &[usize],
        take: impl Fn(&mut Self, T),
    ) {
        let data = array.to_data();
        let values = data.buffer::<T>(0);
        self.each(rows, |decoder, row| take(decoder, values[row]));
    }

    fn each_bytes<'b>(&mut self, rows: &[usize], bytes: &dyn Fn(usize) -> &'b [u8]) -> Result<(), String> {
        let mut outcome = Ok(());
        self.each(rows, |decoder, row| match str::from_utf8(bytes(row)) {
            Ok(text) => decoder.text(text),
            Err(_) => outcome = Err("its bytes are not UTF-8 text".to_owned()),
        });
        outcome
    }

    /// Takes these rows of an array. Returns whether its type is one that a cell can have.
    pub(super) fn append(&mut self, array: &dyn Array, range: Range<usize>) -> Result<bool, String> {
        let mut rows: Vec<usize> = range.clone().collect();
        let drop_nulls = |array: &dyn Array, rows: &mut [usize]| {
            if let Some(nulls) = array.nulls() {
                rows.iter_mut()
                    .filter(|row| **row != NULL && nulls.is_null(**row))
                    .for_each(|row| *row = NULL);
            }
        };
        drop_nulls(array, &mut rows);
        if !matches!(array.data_type(), DataType::Dictionary(..)) {
            return self.take(array, &rows);
        }
        let slice = array.slice(range.start, range.len());
        let (dictionary, values) = (slice.as_any_dictionary(), slice.as_any_dictionary().values());
        let keys = if values.is_empty() { vec![NULL; rows.len()] } else { dictionary.normalized_keys() };
        rows.iter_mut().zip(keys).filter(|(row, _)| **row != NULL).for_each(|(row, key)| *row = key);
        drop_nulls(values, &mut rows);
        self.take(values, &rows)
    }

    fn take(&mut self, array: &dyn Array, rows: &[usize]) -> Result<bool, String> {
        macro_rules! each {
            ($kind:ty, $take:expr) => {
                self.each_value::<$kind>(array, rows, $take)
            };
            ($kind:ty) => {
                each!($kind, |this, value| this.integer(value, value as f64))
            };
        }
        match *array.data_type() {
            DataType::Null => self.row += rows.len(),
            DataType::Float64 => each!(f64, |this, value| _ = this.number(value)),
            DataType::Float32 => each!(f32, |this, value| _ = this.number(value.into())),
            DataType::Float16 => each!(half::f16, |this, value| _ = this.number(value.into())),
            DataType::Int64 => each!(i64),
            DataType::Int32 => each!(i32),
            DataType::Int16 => each!(i16),
            DataType::Int8 => each!(i8),
            DataType::UInt64 => each!(u64),
            DataType::UInt32 => each!(u32),
            DataType::UInt16 => each!(u16),
            DataType::UInt8 => each!(u8),
            DataType::Decimal32(_, scale) => each!(i32, |this, digits| this.decimal(digits.into(), scale)),
            DataType::Decimal64(_, scale) => each!(i64, |this, digits| this.decimal(digits.into(), scale)),
            DataType::Decimal128(_, scale) => {
                each!(i128, |this, digits| this.decimal(i256::from_i128(digits), scale))
            }
            DataType::Decimal256(_, scale) => each!(i256, |this, digits| this.decimal(digits, scale)),
            DataType::Duration(unit) => {
                each!(i64, |this, count| _ = this.number(count as f64 / f64::from(per_second(unit))))
            }
            DataType::Date32 => each!(i32, |this, days| this.time(days.into(), None, false)),
            DataType::Date64 => each!(i64, |this, count| this.time(days_of_count(count, 1_000), None, false)),
            DataType::Time32(unit) => each!(i32, |this, count| this.time_of_day(count.into(), unit)),
            DataType::Time64(unit) => each!(i64, |this, count| this.time_of_day(count, unit)),
            DataType::Timestamp(unit, _) => {
                let DataType::Timestamp(_, zone) = &self.field.kind else { return Ok(false) };
                let (zone, per_second) = (zone.as_deref().map(zone_named).transpose()?, per_second(unit));
                each!(i64, |this, count| {
                    let time = Timestamp::from_second(count.div_euclid(per_second.into())).ok();
                    let offset = zone.as_ref().zip(time).map(|(zone, time)| zone.to_offset(time).seconds());
                    this.time(days_of_count(count, per_second), offset, this.field.has_clock);
                });
            }
            DataType::Boolean => {
                let (truths, words) =
                    (array.as_boolean(), if self.is_frame { ["False", "True"] } else { ["false", "true"] });
                self.each(rows, |this, row| this.text(words[usize::from(truths.value(row))]));
            }
            DataType::Utf8 => self.strings(array.as_string::<i32>(), rows),
            DataType::LargeUtf8 => self.strings(array.as_string::<i64>(), rows),
            DataType::Utf8View => {
                let texts = array.as_string_view();
                self.each(rows, |this, row| this.text(texts.value(row)));
            }
            DataType::FixedSizeBinary(16) => {
                self.each(rows, |this, row| this.text(&uuid(array.as_fixed_size_binary().value(row))))
            }
            DataType::FixedSizeBinary(_) => {
                self.each_bytes(rows, &|row| array.as_fixed_size_binary().value(row))?
            }
            DataType::Binary => self.each_bytes(rows, &|row| array.as_binary::<i32>().value(row))?,
            DataType::LargeBinary => self.each_bytes(rows, &|row| array.as_binary::<i64>().value(row))?,
            DataType::BinaryView => self.each_bytes(rows, &|row| array.as_binary_view().value(row))?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn uuid(bytes: &[u8]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().unwrap_or_default()));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &hex[group]).join("-")
}
