use std::collections::HashSet;
use std::fmt::Display;

use crate::delimited::Delimited;
use crate::layout::Layout;
use crate::lines::Lines;
use crate::parquet_file::ParquetFile;
use crate::record::Record;
use crate::source::{Fingerprint, Source};
use crate::text::{quoted, trim};
use crate::{Cell, Conventions, Decimal, Error, MAX_COLUMNS, Options, find_name, number};

enum Rows<'a> {
    Delimited(Box<Delimited<'a>>),
    Parquet(ParquetFile),
}

/// A table with named columns, read one row at a time.
pub struct Table<'a> {
    name: String,
    rows: Rows<'a>,
    fingerprint: Fingerprint,
    names: Vec<String>,
    /// The numbers of cells that a row may have; those past the names must be empty.
    widths: [usize; 2],
    conventions: Conventions,
    missing: Vec<String>,
    /// Whether a plain number is always what it seems: no decimal comma, and none that marks a missing cell.
    numbers_are_plain: bool,
    preamble: usize,
    record: Record,
    /// The next row, if it has been read already.
    ahead: Option<Result<Record, Error>>,
}

impl<'a> Table<'a> {
    pub(crate) fn parquet(mut source: Source<'a>, options: &Options) -> Result<Self, Error> {
        let (file, names) = ParquetFile::open(&mut source)?;
        let conventions =
            Conventions { decimal: Some(Decimal::Point), ..options.stated.or(options.remembered) };
        Self::new(source.name, Rows::Parquet(file), source.fingerprint, names, conventions, options)
    }

    pub(crate) fn delimited(lines: Lines<'a>, options: &Options) -> Result<Self, Error> {
        let (layout, name, fingerprint) =
            (Layout::of(lines.head()), lines.name.clone(), lines.fingerprint.clone());
        let preamble = layout.first_row(options);
        let (mut reader, mut first) =
            (Delimited::new(lines, layout.delimiter, layout.spaced), Record::default());
        for _ in 0..=preamble {
            if !reader.read(&mut first)? {
                return Err(Error::file(&name, "the file is empty"));
            }
        }
        let data = layout.records.get(preamble + usize::from(!options.no_header)..).unwrap_or_default();
        let mut names: Vec<String> = if options.no_header {
            vec![String::new(); layout.width]
        } else {
            first.cells().map(str::to_owned).collect()
        };
        if !options.no_header {
            let is_unused = |column: usize| {
                data.iter().all(|record| record.cells().nth(column).is_none_or(str::is_empty))
            };
            while names.last().is_some_and(String::is_empty) && is_unused(names.len() - 1) {
                names.pop();
            }
            if Self::is_data(&names) {
                return Err(Error::row(
                    reader.lines.place(first.line),
                    "the first row holds data, not column names; pass --no-header",
                )
                .fatal());
            }
        }
        let shown = Conventions::shown_by(data.iter().flat_map(Record::cells));
        let conventions = options.stated.or(shown).or(options.remembered);
        let mut table =
            Self::new(name, Rows::Delimited(Box::new(reader)), fingerprint, names, conventions, options)?;
        table.preamble = preamble;
        if options.no_header {
            table.ahead = Some(Ok(first));
        } else {
            table.widths =
                [first.len(), if layout.width >= table.names.len() { layout.width } else { first.len() }];
        }
        Ok(table)
    }

    /// Whether a header is all numbers and dates, and not just the columns' positions.
    fn is_data(names: &[String]) -> bool {
        let counts_from = |start: usize| {
            names.len() > 1
                && names
                    .iter()
                    .filter(|name| !name.is_empty())
                    .zip(start..)
                    .all(|(name, position)| name.parse() == Ok(position))
        };
        !names.iter().any(|name| matches!(Conventions::default().read(name, &[]), Ok(Cell::Text(_))))
            && !counts_from(0)
            && !counts_from(1)
    }

    fn new(
        name: String,
        rows: Rows<'a>,
        fingerprint: Fingerprint,
        mut names: Vec<String>,
        conventions: Conventions,
        options: &Options,
    ) -> Result<Self, Error> {
        if names.len() > MAX_COLUMNS {
            return Err(Error::file(
                &name,
                format!(
                    "{} columns are more than the limit of {MAX_COLUMNS}; use svmlight for wide data",
                    names.len()
                ),
            ));
        }
        for (position, name) in (1..).zip(&mut names).filter(|(_, name)| name.is_empty()) {
            *name = if options.no_header { position.to_string() } else { format!("(unnamed {position})") };
        }
        let mut seen = HashSet::new();
        if let Some(twice) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::file(
                &name,
                format!(
                    "two columns are named {}; rename one, or pass --no-header if the first row is data",
                    quoted(twice)
                ),
            ));
        }
        let (widths, missing) = ([names.len(); 2], options.missing.clone());
        Ok(Self {
            name,
            rows,
            fingerprint,
            names,
            widths,
            conventions,
            numbers_are_plain: conventions.decimal != Some(Decimal::Comma)
                && !missing.iter().any(|word| number::plain(word).is_some_and(f64::is_finite)),
            missing,
            preamble: 0,
            record: Record::default(),
            ahead: None,
        })
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether a column had no name, as the index that pandas writes has none.
    pub fn is_unnamed(&self, column: usize) -> bool {
        self.names[column].starts_with("(unnamed ") || self.names[column] == "Unnamed: 0"
    }

    /// How the file writes numbers and dates.
    pub fn conventions(&self) -> Conventions {
        self.conventions
    }

    /// The number of rows above the header that were passed over.
    pub fn preamble(&self) -> usize {
        self.preamble
    }

    /// The SHA-256 of the bytes read, if it was asked for.
    pub fn hash(&self) -> Option<String> {
        self.fingerprint.hex()
    }

    /// The position of a column.
    pub fn find(&self, wanted: &str) -> Result<usize, Error> {
        find_name(&self.names, wanted).ok_or_else(|| {
            let mut listed: Vec<String> = self.names.iter().take(20).map(|name| quoted(name)).collect();
            listed.extend((self.names.len() > 20).then(|| "...".to_owned()));
            let hint = if wanted.parse::<u32>().is_ok() && self.names[0] != "1" {
                "; to name columns by position, pass --no-header"
            } else {
                ""
            };
            Error::file(
                &self.name,
                format!("there is no column {}; the columns are {}{hint}", quoted(wanted), listed.join(", ")),
            )
        })
    }

    #[inline]
    fn read(rows: &mut Rows<'_>, name: &str, record: &mut Record) -> Result<bool, Error> {
        match rows {
            Rows::Delimited(reader) => reader.read(record),
            Rows::Parquet(file) => file.read(name, record),
        }
    }

    /// Moves to the next row. Returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        if let Some(record) = self.ahead.take() {
            self.record = record?;
        } else if !Self::read(&mut self.rows, &self.name, &mut self.record)? {
            return Ok(false);
        }
        let (found, expected) = (self.record.len(), self.names.len());
        if !self.widths.contains(&found)
            || (found > expected && self.record.cells().skip(expected).any(|cell| !cell.is_empty()))
        {
            let place = format!("{}, column {}", self.place(self.line()), found.min(expected) + 1);
            return Err(Error::row(
                place,
                format!("the row has {found} cells, and the table has {} columns", self.widths[0]),
            ));
        }
        if matches!(self.record.bytes.first().map(u8::to_ascii_lowercase), Some(b't' | b'g' | b's')) {
            self.refuse_totals()?;
        }
        Ok(true)
    }

    fn refuse_totals(&mut self) -> Result<(), Error> {
        let label = trim(self.record.raw(0)).trim_end_matches(':');
        if ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(label)) {
            let mut next = Record::default();
            self.ahead = Self::read(&mut self.rows, &self.name, &mut next)
                .map(|found| found.then_some(next))
                .transpose();
            if self.ahead.is_none() {
                return Err(self.error(0, "the last row is a total, not data; remove it"));
            }
        }
        Ok(())
    }

    /// The line of the current row; in a Parquet file, its number.
    pub fn line(&self) -> u64 {
        self.record.line
    }

    /// The file and a line, in words.
    pub fn place(&self, line: u64) -> String {
        format!(
            "{}, {} {line}",
            self.name,
            if matches!(self.rows, Rows::Parquet(_)) { "row" } else { "line" }
        )
    }

    /// A problem with a cell of any line.
    pub fn error_at(&self, line: u64, column: usize, message: impl Display) -> Error {
        let (position, name) = ((column + 1).to_string(), &self.names[column]);
        let named = if *name == position { String::new() } else { format!(" ({})", quoted(name)) };
        Error::row(format!("{}, column {position}{named}", self.place(line)), message)
    }

    /// A problem with a cell of the current row.
    pub fn error(&self, column: usize, message: impl Display) -> Error {
        self.error_at(self.line(), column, message)
    }

    /// A cell of the current row as it is written.
    #[inline]
    pub fn text(&self, column: usize) -> &str {
        trim(self.record.raw(column))
    }

    /// A cell of the current row.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> Result<Cell<'_>, Error> {
        self.plain_number(column).map_or_else(|| self.read_cell(column), |number| Ok(Cell::Number(number)))
    }

    /// A cell of the current row, if it is a number that needs no closer look.
    #[inline(always)]
    pub fn plain_number(&self, column: usize) -> Option<f64> {
        self.record.number(column).filter(|_| self.numbers_are_plain)
    }

    fn read_cell(&self, column: usize) -> Result<Cell<'_>, Error> {
        self.conventions
            .read(self.record.raw(column), &self.missing)
            .map_err(|message| self.error(column, message))
    }

    /// A cell of the current row that must be a number.
    pub fn number(&self, column: usize) -> Result<f64, Error> {
        match self.cell(column)? {
            Cell::Number(value) => Ok(value),
            Cell::Missing => Err(self.error(column, "the number is missing")),
            _ => Err(self.error(column, format!("{} is not a number", quoted(self.text(column))))),
        }
    }
}
