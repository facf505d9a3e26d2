//! Opens a file, a folder, a pipe or a frame, and tells its format.

use std::path::Path;

use crate::layout::Layout;
use crate::lines::Lines;
use crate::source::{Fingerprint, Source};
use crate::workbook::Sheet;
use crate::{Error, Format, Frame, Options, Svmlight, Table, columns, json, prometheus, svmlight};

/// An open file or frame.
pub enum Input<'a> {
    /// Named columns.
    Table(Box<Table<'a>>),
    /// Sparse rows.
    Svmlight(Box<Svmlight<'a>>),
}

fn text_format(head: &[u8], options: &Options) -> Format {
    let by_content = || {
        if prometheus::recognises(head) {
            Format::Prometheus
        } else if json::recognises(head) {
            Format::Jsonl
        } else if svmlight::recognises(head) {
            Format::Svmlight
        } else {
            Format::Csv
        }
    };
    options.format.unwrap_or_else(by_content)
}

/// Whether these whole lines reach a row of data, so that a pipe need not be waited for.
fn has_first_row(head: &[u8], options: &Options) -> bool {
    match text_format(head, options) {
        Format::Csv => Layout::of_text(head).has_first_row(options),
        _ => !head.trim_ascii().is_empty(),
    }
}

impl<'a> Input<'a> {
    /// Opens a file, a folder of Parquet parts, or standard input for `-`. While a pipe is silent,
    /// `keep_waiting` is asked now and then.
    pub fn open(path: &Path, options: &Options, keep_waiting: &'a dyn Fn() -> bool) -> Result<Self, Error> {
        if path != Path::new("-") && path.is_dir() {
            return columns::folder::open(path, options).map(Self::of_table);
        }
        let mut input = Self::from_source(Source::open(path, options.hash, keep_waiting)?, options)?;
        if let Self::Table(table) = &mut input
            && table.holds_objects()
            && path != Path::new("-")
            && path.is_file()
        {
            // Writers leave out keys whose value is null, so a column may first appear on any line.
            let source = Source::open(path, false, keep_waiting)?;
            let lines = Lines::new(source, options.encoding.as_deref(), |_| true)?;
            table.allow_keys(json::all_keys(lines, keep_waiting)?);
        }
        Ok(input)
    }

    /// Reads bytes that are already in memory.
    pub fn from_bytes(name: &str, bytes: &'a [u8], options: &Options) -> Result<Self, Error> {
        Self::from_source(
            Source::new(name.to_owned(), Box::new(bytes), Fingerprint::new(options.hash))?,
            options,
        )
    }

    /// Reads a frame, whose cells mean what they would in a file.
    pub fn from_frame(frame: &Frame, options: &Options) -> Result<Self, Error> {
        Table::of_parts(
            frame.name.clone(),
            frame.part()?,
            std::iter::empty(),
            Fingerprint::default(),
            options,
        )
        .map(Self::of_table)
    }

    fn of_table(table: Table<'a>) -> Self {
        Self::Table(Box::new(table))
    }

    fn from_source(mut source: Source<'a>, options: &Options) -> Result<Self, Error> {
        let (name, fingerprint) = (source.name.clone(), source.fingerprint.clone());
        let table = match options.format.map_or_else(|| source.binary_format(), |format| Ok(Some(format)))? {
            Some(Format::Excel) => Table::sheet(Sheet::open(source, options.sheet.as_deref())?, options),
            _ if options.sheet.is_some() => Err(Error::file(
                &source.name,
                "this is not a workbook, so it has no sheets; leave out --sheet",
            )),
            Some(Format::Parquet) => {
                let part = columns::parquet::open(&name, source.seekable()?)?;
                Table::of_parts(name, part, std::iter::empty(), fingerprint, options)
            }
            Some(Format::Arrow) => {
                let (first, later) =
                    columns::feather::open(&name, source.seekable()?, source.magic.starts_with(b"ARROW1"))?;
                Table::of_parts(name, first, later, fingerprint, options)
            }
            _ => return Self::from_text(source, options),
        };
        table.map(Self::of_table)
    }

    fn from_text(source: Source<'a>, options: &Options) -> Result<Self, Error> {
        let lines = Lines::new(source, options.encoding.as_deref(), |head| has_first_row(head, options))?;
        let table = match text_format(lines.head(), options) {
            Format::Svmlight => return Ok(Self::Svmlight(Box::new(Svmlight::new(lines, options)))),
            Format::Jsonl => Table::json_lines(lines, options),
            Format::Prometheus => Table::prometheus(lines, options),
            _ => Table::delimited(lines, options),
        };
        table.map(Self::of_table)
    }

    /// The table, or an error for sparse rows.
    pub fn into_table(self) -> Result<Table<'a>, Error> {
        match self {
            Self::Table(table) => Ok(*table),
            Self::Svmlight(rows) => {
                Err(Error::file(rows.name(), "this command needs a table, and the file is svmlight"))
            }
        }
    }

    /// Moves to the next row. Returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        match self {
            Self::Table(table) => table.advance(),
            Self::Svmlight(rows) => rows.advance(),
        }
    }

    /// The name of the file or frame.
    pub fn name(&self) -> &str {
        match self {
            Self::Table(table) => table.name(),
            Self::Svmlight(rows) => rows.name(),
        }
    }

    /// The line of the current row; see [`Table::line`].
    pub fn line(&self) -> u64 {
        match self {
            Self::Table(table) => table.line(),
            Self::Svmlight(rows) => rows.line(),
        }
    }

    /// The SHA-256 of the bytes read, if it was asked for.
    pub fn hash(&self) -> Option<String> {
        match self {
            Self::Table(table) => table.hash(),
            Self::Svmlight(rows) => rows.hash(),
        }
    }

    /// Whether the current row is the last and has no line ending, so that it may be half written.
    pub fn ends_mid_line(&self) -> bool {
        match self {
            Self::Table(table) => table.ends_mid_line(),
            Self::Svmlight(rows) => rows.ends_mid_line(),
        }
    }

    /// Gives the current row's content in pieces; see [`Table::digest_row`].
    #[inline]
    pub fn digest_row(&self, take: &mut dyn FnMut(&[u8])) {
        match self {
            Self::Table(table) => table.digest_row(take),
            Self::Svmlight(rows) => take(rows.row_bytes()),
        }
    }
}

const _: () = {
    const fn can_change_threads<T: Send>() {}
    can_change_threads::<Input<'static>>();
};
