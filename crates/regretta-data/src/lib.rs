//! Files and frames to rows of cells, by one set of rules: CSV and its kin, svmlight, JSON Lines, Parquet, Arrow and
//! workbooks, plain or compressed. Every source fills blocks of rows, and a [`Table`] moves through them.

mod block;
mod cell;
mod columns;
mod conventions;
mod date;
mod delimited;
mod digest;
mod duration;
mod error;
mod feed;
mod input;
mod json;
mod layout;
mod lines;
mod names;
mod number;
mod prometheus;
mod scan;
mod source;
mod svmlight;
mod table;
mod text;
mod time;
mod workbook;
mod yfinance;

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

pub use cell::Cell;
pub use columns::{Column, Frame, ParquetWriter, declared_by_pandas};
pub use conventions::Conventions;
pub use date::DateOrder;
pub use digest::{chain_digests, sum_of_digests};
pub use duration::Duration;
pub use error::{Error, ErrorKind};
pub use input::Input;
pub use json::{object_keys, strict_json};
pub use names::{Names, find_name};
pub use number::Decimal;
pub use scan::byte_mask;
pub use source::{STOPPED, standard_input};
pub use svmlight::Svmlight;
pub use table::{Batch, Table};
pub use text::{composed, fold, folded, is_formula};
pub use time::{Stamp, date_text, days_of_count, days_of_number};

/// The longest row, in bytes.
pub const MAX_ROW_BYTES: usize = 32 << 20;
/// The most columns of a table.
pub const MAX_COLUMNS: usize = 100_000;
/// Every svmlight index is below this.
const MAX_INDEX: u32 = 1 << 22;
/// The largest size of a number.
pub(crate) const MAX_MAGNITUDE: f64 = 1e60;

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
    /// Apache Parquet: a file, or a folder of parts.
    Parquet,
    /// Arrow's own file or stream, which Feather is.
    #[serde(alias = "feather", alias = "ipc")]
    Arrow,
    /// One JSON object on each line.
    #[serde(alias = "ndjson")]
    Jsonl,
    /// A workbook of Excel or OpenDocument.
    #[serde(alias = "xlsx", alias = "xls", alias = "ods")]
    Excel,
    /// The answer to a range query of Prometheus.
    Prometheus,
}

/// How to read a file. What is left out is worked out from its first lines.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The format.
    pub format: Option<Format>,
    /// The label of a text file's encoding, such as `windows-1252`.
    pub encoding: Option<String>,
    /// A workbook's sheet, by name or by position from 1.
    pub sheet: Option<String>,
    /// Whether the first row is data; columns are then named by position, from 1.
    pub no_header: bool,
    /// A column that the header is known to have, which helps to find it.
    pub known_column: Option<String>,
    /// The conventions that the user stated.
    pub stated: Conventions,
    /// The conventions of earlier files, for a file that does not show its own.
    pub remembered: Conventions,
    /// More spellings of a missing cell. A number stands for its value, however that is written.
    pub missing: Vec<String>,
    /// Usual spellings of a missing cell, such as `NA`, that are ordinary text here.
    pub not_missing: Vec<String>,
    /// Whether to hash the file's bytes.
    pub hash: bool,
    /// The most rows of a block. No result depends on it.
    pub block_rows: Option<NonZeroUsize>,
}

impl Options {
    fn most_rows(&self) -> usize {
        self.block_rows.map_or(usize::MAX, NonZeroUsize::get)
    }
}
