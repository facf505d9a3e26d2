//! From a column's pages to values.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
    Int96Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::date::Moment;
use crate::time::{DAY_SECONDS, days_of_count};
use crate::value::Value;

/// What a column's stored values mean.
#[derive(Clone)]
pub(super) enum Kind {
    /// What they are stored as: a signed integer, a float or a truth value.
    Plain,
    Unsigned,
    Float16,
    Decimal {
        scale: i32,
    },
    Date,
    TimeOfDay {
        per_second: u32,
    },
    Timestamp {
        per_second: u32,
        zone: Option<TimeZone>,
    },
    Text,
    Uuid,
}

fn per_second(unit: &TimeUnit) -> u32 {
    match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    }
}

impl Kind {
    /// `None` for a type that is no cell. Old writers give only the converted type.
    pub(super) fn of(column: &ColumnDescriptor, zone: Option<TimeZone>) -> Option<Self> {
        use ConvertedType as Old;
        Some(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(time)), ..) => {
                let utc = time.is_adjusted_to_u_t_c.then_some(TimeZone::UTC);
                Self::Timestamp { per_second: per_second(&time.unit), zone: zone.or(utc) }
            }
            (Some(LogicalType::Time(time)), ..) => Self::TimeOfDay { per_second: per_second(&time.unit) },
            (Some(LogicalType::Float16), ..) => Self::Float16,
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), ..)
            | (_, Old::INTERVAL | Old::BSON, _) => return None,
            (_, Old::TIMESTAMP_MILLIS, _) => Self::Timestamp { per_second: 1_000, zone },
            (_, Old::TIMESTAMP_MICROS, _) | (.., Type::INT96) => {
                Self::Timestamp { per_second: 1_000_000, zone }
            }
            (_, Old::TIME_MILLIS, _) => Self::TimeOfDay { per_second: 1_000 },
            (_, Old::TIME_MICROS, _) => Self::TimeOfDay { per_second: 1_000_000 },
            (_, Old::DATE, _) => Self::Date,
            (_, Old::DECIMAL, _) => Self::Decimal { scale: column.type_scale() },
            (_, Old::UINT_32 | Old::UINT_64, _) => Self::Unsigned,
            (.., Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Self::Text,
            _ => Self::Plain,
        })
    }
}

/// A value that borrows nothing: a text is a place in its batch.
#[derive(Clone, Copy)]
enum Stored {
    Value(Value<'static>),
    Text { start: usize, end: usize },
}

/// Some rows of one column.
#[derive(Default)]
pub(super) struct Batch {
    cells: Vec<Stored>,
    text: String,
}

impl Batch {
    #[inline]
    pub(super) fn value(&self, row: usize) -> Value<'_> {
        match self.cells[row] {
            Stored::Value(value) => value,
            Stored::Text { start, end } => Value::Text(&self.text[start..end]),
        }
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.cells.len()).filter_map(|row| match self.value(row) {
            Value::Text(text) => Some(text),
            _ => None,
        })
    }

    #[inline]
    fn push(&mut self, value: Value<'static>) -> Result<()> {
        self.cells.push(Stored::Value(value));
        Ok(())
    }

    fn push_text(&mut self, text: &str) -> Result<()> {
        let start = self.text.len();
        self.text.push_str(text);
        self.cells.push(Stored::Text { start, end: self.text.len() });
        Ok(())
    }

    #[inline]
    fn push_integer(&mut self, kind: &Kind, value: i64) -> Result<()> {
        match kind {
            Kind::Unsigned if value < 0 => self.push(Value::Float(value as u64 as f64)),
            Kind::Decimal { scale } => self.push(decimal(value.into(), *scale)),
            Kind::Date => self
                .push(Value::Time { moment: Moment { days: value as f64, offset: None }, has_clock: false }),
            Kind::TimeOfDay { per_second } => {
                let nanoseconds = value.saturating_mul((1_000_000_000 / per_second).into());
                let since_midnight =
                    jiff::SignedDuration::from_nanos(nanoseconds % (DAY_SECONDS * 1_000_000_000));
                self.push_text(&jiff::civil::Time::MIN.wrapping_add(since_midnight).to_string())
            }
            Kind::Timestamp { per_second, zone } => {
                let time = Timestamp::from_second(value.div_euclid((*per_second).into())).ok();
                let offset = zone.as_ref().zip(time).map(|(zone, time)| zone.to_offset(time).seconds());
                let moment = Moment { days: days_of_count(value, *per_second), offset };
                self.push(Value::Time { moment, has_clock: true })
            }
            _ => self.push(Value::Integer(value)),
        }
    }

    fn push_bytes(&mut self, kind: &Kind, bytes: &[u8]) -> Result<()> {
        match (kind, bytes) {
            (Kind::Float16, &[low, high]) => {
                self.push(Value::Float(half::f16::from_le_bytes([low, high]).to_f64()))
            }
            (Kind::Decimal { scale }, [first, rest @ ..]) => {
                let append = |sum: i128, &byte: &u8| sum.checked_mul(256)?.checked_add(byte.into());
                let digits = rest.iter().try_fold(i128::from(*first as i8), append);
                self.push(decimal(
                    digits.ok_or_else(|| problem("a decimal has more than 38 digits"))?,
                    *scale,
                ))
            }
            (Kind::Uuid, _) => {
                let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                let groups =
                    [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| hex.get(group).unwrap_or_default());
                self.push_text(&groups.join("-"))
            }
            _ => self.push_text(str::from_utf8(bytes).map_err(|_| problem("its bytes are not UTF-8 text"))?),
        }
    }
}

fn problem(message: &str) -> ParquetError {
    ParquetError::General(message.to_owned())
}

/// The float nearest to `digits` over 10 to the `scale`.
fn decimal(digits: i128, scale: i32) -> Value<'static> {
    let power = u32::try_from(scale).ok().filter(|&scale| scale <= 22).map(|scale| 10_i128.pow(scale));
    Value::Float(match power {
        // Both are exact, so their quotient is correctly rounded.
        Some(power) if digits.unsigned_abs() < 1 << 53 => digits as f64 / power as f64,
        _ => format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN),
    })
}

/// Reads one column of one row group, forwards.
pub(super) struct Decoder(Box<dyn FnMut(Range<usize>) -> Result<Batch> + Send>);

impl Decoder {
    pub(super) fn constant(text: Option<String>) -> Self {
        Self(Box::new(move |rows| {
            let text = text.clone().unwrap_or_default();
            Ok(Batch { cells: vec![Stored::Text { start: 0, end: text.len() }; rows.len()], text })
        }))
    }

    pub(super) fn of_pages(column: ColumnDescPtr, pages: Box<dyn PageReader>, kind: Kind) -> Self {
        match column.physical_type() {
            Type::BOOLEAN => Self::typed::<BoolType>(column, pages, |batch, &truth| {
                batch.push(Value::Text(if truth { "true" } else { "false" }))
            }),
            Type::INT32 => Self::typed::<Int32Type>(column, pages, move |batch, &value| {
                let is_unsigned = matches!(kind, Kind::Unsigned);
                batch.push_integer(&kind, if is_unsigned { (value as u32).into() } else { value.into() })
            }),
            Type::INT64 => {
                Self::typed::<Int64Type>(column, pages, move |batch, &value| batch.push_integer(&kind, value))
            }
            Type::INT96 => Self::typed::<Int96Type>(column, pages, move |batch, value| {
                batch.push_integer(&kind, value.to_micros())
            }),
            Type::FLOAT => Self::typed::<FloatType>(column, pages, |batch, &value| {
                batch.push(Value::Float(value.into()))
            }),
            Type::DOUBLE => {
                Self::typed::<DoubleType>(column, pages, |batch, &value| batch.push(Value::Float(value)))
            }
            Type::BYTE_ARRAY => Self::typed::<ByteArrayType>(column, pages, move |batch, bytes| {
                batch.push_bytes(&kind, bytes.data())
            }),
            Type::FIXED_LEN_BYTE_ARRAY => {
                Self::typed::<FixedLenByteArrayType>(column, pages, move |batch, bytes| {
                    batch.push_bytes(&kind, bytes.data())
                })
            }
        }
    }

    fn typed<T: DataType>(
        column: ColumnDescPtr,
        pages: Box<dyn PageReader>,
        push: impl Fn(&mut Batch, &T::T) -> Result<()> + Send + 'static,
    ) -> Self {
        let mut reader = ColumnReaderImpl::<T>::new(column, pages);
        let mut position = 0;
        let mut levels = Vec::new();
        let mut values = Vec::new();
        Self(Box::new(move |rows| {
            let too_few = || problem("it has fewer cells than rows");
            if rows.start > position {
                reader.skip_records(rows.start - position)?;
            }
            position = rows.end;
            levels.clear();
            values.clear();
            if reader.read_records(rows.len(), Some(&mut levels), None, &mut values)?.0 != rows.len() {
                return Err(too_few());
            }
            let mut batch = Batch { cells: Vec::with_capacity(rows.len()), ..Batch::default() };
            let mut values = values.iter();
            for row in 0..rows.len() {
                // A column that cannot have nulls has no levels.
                match levels.get(row) {
                    Some(0) => batch.push(Value::Missing)?,
                    _ => push(&mut batch, values.next().ok_or_else(too_few)?)?,
                }
            }
            Ok(batch)
        }))
    }

    /// Reads these rows of the group, which must lie after those read before.
    pub(super) fn read(&mut self, rows: Range<usize>) -> Result<Batch> {
        (self.0)(rows)
    }
}
