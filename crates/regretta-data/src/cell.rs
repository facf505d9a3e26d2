//! What a cell's text means.

use crate::date::{self, Moment};
use crate::text::{cleaned, quoted, trim};
use crate::{Conventions, Decimal, Options, number};

pub(crate) const MISSING_WORDS: [&str; 7] = ["NA", "N/A", "#N/A", "null", "<NA>", "NaT", "?"];

/// A cell's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Empty, or a word for "not available".
    Missing,
    /// A finite number within the limit.
    Number(f64),
    /// A date or a time, in days since 1970.
    Date(f64),
    /// A date such as 01/02/2024 in a file that does not show its order: day first, and month first.
    EitherDate(f64, f64),
    /// Anything else.
    Text(&'a str),
}

/// What a table holds for a cell that is no plain number.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// One that is NaN or too large.
    Number(f64),
    Time {
        moment: Moment,
        has_clock: bool,
    },
    Text(&'a str),
}

/// Why a cell has no value.
pub(crate) enum Fault {
    /// It is NaN, which `--missing` can allow.
    NotANumber(String),
    Other(String),
}

impl Fault {
    /// The message for a reader to whom a missing cell is of use.
    pub(crate) fn advice(self) -> String {
        match self {
            Self::NotANumber(text) => {
                format!("{} is not a number; if it marks a missing cell, pass --missing NaN", quoted(&text))
            }
            Self::Other(message) => message,
        }
    }
}

/// All that decides what a cell means.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    pub(crate) conventions: Conventions,
    /// Whether the file gives reason to think that `1.000` may be a thousand.
    pub(crate) doubts_points: bool,
    missing: Vec<String>,
    /// The values of those spellings that are numbers.
    missing_numbers: Vec<f64>,
    not_missing: Vec<String>,
}

impl Conventions {
    /// Reads a cell; `missing` holds more spellings of a missing one.
    #[inline]
    pub fn read<'a>(self, text: &'a str, missing: &[String]) -> Result<Cell<'a>, String> {
        if missing.is_empty()
            && self.decimal != Some(Decimal::Comma)
            && let Some(value) = number::plain(text).filter(|&value| number::is_allowed(value))
        {
            return Ok(Cell::Number(value));
        }
        Rules::with_missing(self, missing).read(text).map_err(Fault::advice)
    }
}

impl Rules {
    fn with_missing(conventions: Conventions, missing: &[String]) -> Self {
        let missing: Vec<String> = missing.iter().map(|word| trim(word).to_owned()).collect();
        let mut rules = Self { conventions, ..Self::default() };
        let numbers = missing.iter().filter_map(|word| rules.parse_number(word).or(number::plain(word)));
        rules.missing_numbers = numbers.collect();
        Self { missing, ..rules }
    }

    /// The rules for a table whose first cells of text are `sample`.
    pub(crate) fn new<'a>(options: &Options, sample: impl Iterator<Item = &'a str>) -> Self {
        let conventions = options.stated.or(Conventions::shown_by(sample)).or(options.remembered);
        Self { not_missing: options.not_missing.clone(), ..Self::with_missing(conventions, &options.missing) }
    }

    /// Whether a point in a number is certain to be its decimal mark.
    pub(crate) fn trusts_points(&self) -> bool {
        self.conventions.decimal.map_or(!self.doubts_points, |mark| mark == Decimal::Point)
    }

    pub(crate) fn has_missing_numbers(&self) -> bool {
        !self.missing_numbers.is_empty()
    }

    #[inline]
    pub(crate) fn marks_missing(&self, value: f64) -> bool {
        self.missing_numbers.iter().any(|&mark| {
            // A mark such as -999.9 or 1e20 is rounded in a column of 32-bit floats. A whole number of
            // ordinary size must match exactly, or 999999999 would also take in 1e9.
            let may_be_rounded = mark.fract() != 0.0 || mark.abs() > 1e15;
            let rounded = f64::from(mark as f32);
            mark == value
                || (mark.is_nan() && value.is_nan())
                || (may_be_rounded && rounded.is_normal() && rounded == value)
        })
    }

    /// Whether the user has named this as a spelling of a missing cell.
    pub(crate) fn names_missing(&self, text: &str) -> bool {
        self.missing.iter().any(|word| word.eq_ignore_ascii_case(text))
    }

    /// Which of the usual words for a missing cell this is, unless the user has named it.
    pub(crate) fn usual_missing_word(&self, text: &str) -> Option<usize> {
        let is_named = |words: &[String]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let word = MISSING_WORDS.iter().position(|word| word.eq_ignore_ascii_case(text));
        word.filter(|_| !is_named(&self.not_missing) && !is_named(&self.missing))
    }

    /// Reads a cell that is stored as a number.
    #[inline]
    pub(crate) fn number<'a>(&self, value: f64, text: impl Fn() -> &'a str) -> Result<Cell<'a>, Fault> {
        if self.marks_missing(value) {
            Ok(Cell::Missing)
        } else if number::is_allowed(value) {
            Ok(Cell::Number(value))
        } else if value.is_nan() {
            Err(Fault::NotANumber(text().to_owned()))
        } else {
            Err(Fault::Other(number::beyond_limit(text())))
        }
    }

    fn parse_number(&self, text: &str) -> Option<f64> {
        let mark = self.conventions.decimal.unwrap_or(Decimal::Point);
        let plain = number::plain(text).filter(|_| mark == Decimal::Point || !text.contains('.'));
        plain.or_else(|| number::spelled(text, mark))
    }

    /// Refuses a number whose value depends on a decimal mark that is not known.
    fn check_decimal_mark(&self, text: &str) -> Result<(), Fault> {
        let has_comma = text.contains(',');
        let is_doubted = has_comma || (self.doubts_points && text.contains('.'));
        if self.conventions.decimal.is_some()
            || !is_doubted
            || number::spelled(text, Decimal::Comma).is_none()
        {
            return Ok(());
        }
        let doubt = if has_comma {
            format!("the comma in {} could be a decimal mark", quoted(text))
        } else {
            format!("the point in {} could separate thousands", quoted(text))
        };
        Err(Fault::Other(format!("{doubt}; pass --decimal comma or --decimal point")))
    }

    /// Reads a cell that is stored as text.
    pub(crate) fn read<'a>(&self, text: &'a str) -> Result<Cell<'a>, Fault> {
        let text = cleaned(text);
        if text.is_empty() || self.usual_missing_word(text).is_some() || self.names_missing(text) {
            return Ok(Cell::Missing);
        }
        let is_special = |start: &[u8; 3]| matches!(&start.map(|byte| byte | 0x20), b"inf" | b"nan");
        if let Some(moment) = date::iso(text) {
            return Ok(Cell::Date(moment.days));
        } else if date::starts_as_word(text) && !text.as_bytes().first_chunk().is_some_and(is_special) {
            return Ok(Cell::Text(text));
        }
        self.check_decimal_mark(text)?;
        if let Some(value) = self.parse_number(text) {
            return self.number(value, || text);
        }
        Ok(match self.moments(text) {
            Some([first, second]) if first != second => Cell::EitherDate(first.days, second.days),
            Some([moment, _]) => Cell::Date(moment.days),
            None => Cell::Text(text),
        })
    }

    /// A date or a time, read with its day first and with its month first.
    pub(crate) fn moments(&self, text: &str) -> Option<[Moment; 2]> {
        date::iso(text).map(|moment| [moment; 2]).or_else(|| date::read(text, self.conventions.date_order))
    }
}
