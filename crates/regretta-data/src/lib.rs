//! Files to numeric rows: CSV and its kin, svmlight and Parquet, plain or compressed, as streams.

mod cell;
mod date;
mod delimited;
mod error;
mod layout;
mod lines;
mod number;
mod parquet_file;
mod record;
mod source;
mod svmlight;
mod table;
mod text;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use cell::{Cell, Conventions};
pub use date::DateOrder;
pub use error::{Error, ErrorKind};
pub use number::Decimal;
pub use svmlight::Svmlight;
pub use table::Table;
pub use text::{find_name, fold};

use lines::Lines;
use source::Source;

/// The longest row, in bytes.
pub const MAX_ROW_BYTES: usize = 32 << 20;
/// The most columns of a table.
pub const MAX_COLUMNS: usize = 100_000;
/// Every svmlight index is below this.
pub const MAX_INDEX: u32 = 1 << 22;
/// The largest size of a number.
pub const MAX_MAGNITUDE: f64 = 1e60;

/// A file's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Cells between commas, semicolons, tabs or bars.
    #[serde(alias = "tsv")]
    Csv,
    /// A label, then `index:value` pairs.
    #[serde(alias = "libsvm")]
    Svmlight,
    /// Apache Parquet.
    Parquet,
}

/// How to read a file. What is left out is worked out from its first lines.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The format.
    pub format: Option<Format>,
    /// Whether the first row is data; columns are then named by position, from 1.
    pub no_header: bool,
    /// A column that the header is known to have, which helps to find it.
    pub known_column: Option<String>,
    /// The conventions that the user stated.
    pub stated: Conventions,
    /// The conventions of earlier files, for a file that does not show its own.
    pub remembered: Conventions,
    /// More spellings of a missing cell.
    pub missing: Vec<String>,
    /// Whether to hash the file's bytes.
    pub hash: bool,
}

/// An open file.
pub enum Input<'a> {
    /// Named columns.
    Table(Box<Table<'a>>),
    /// Sparse rows.
    Svmlight(Box<Svmlight<'a>>),
}

impl<'a> Input<'a> {
    /// Opens a file, or standard input for `-`. While a pipe is silent, `keep_waiting` is asked now and then.
    pub fn open(path: &Path, options: &Options, keep_waiting: &'a dyn Fn() -> bool) -> Result<Self, Error> {
        Self::from_source(Source::open(path, options.hash, keep_waiting)?, options)
    }

    /// Reads bytes that are already in memory.
    pub fn from_bytes(name: &str, bytes: &'a [u8], options: &Options) -> Result<Self, Error> {
        Self::from_source(Source::new(name.to_owned(), Box::new(bytes), options.hash)?, options)
    }

    fn from_source(source: Source<'a>, options: &Options) -> Result<Self, Error> {
        if options.format.map_or(source.is_parquet(), |format| format == Format::Parquet) {
            return Table::parquet(source, options).map(|table| Self::Table(Box::new(table)));
        }
        let lines = Lines::new(source)?;
        if options
            .format
            .map_or_else(|| svmlight::recognises(lines.head()), |format| format == Format::Svmlight)
        {
            Ok(Self::Svmlight(Box::new(Svmlight::new(lines))))
        } else {
            Table::delimited(lines, options).map(|table| Self::Table(Box::new(table)))
        }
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
}
