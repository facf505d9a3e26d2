//! The options for reading input, as flags and as JSON.

use std::path::Path;

use regretta_data::{Conventions, DateOrder, Decimal, Format, Frame, Input, Options, Table};
use serde::{Deserialize, Serialize};

use crate::{Error, Monitor, named};

/// How to read the input. A state remembers what the cells mean, but not how a file was saved: a later one may
/// be saved another way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Input options")]
#[serde(default, deny_unknown_fields)]
pub struct Reading {
    /// The first row is data; columns are named by position, from 1
    #[arg(long, hide_short_help = true)]
    no_header: bool,
    /// csv, svmlight, parquet, arrow, jsonl, excel or prometheus [default: by content; gzip and zstd are always
    /// recognised]
    #[arg(long, value_parser = named::<Format>, hide_short_help = true)]
    #[serde(skip_serializing)]
    format: Option<Format>,
    /// The text's encoding, such as windows-1252 or shift_jis [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "LABEL", hide_short_help = true)]
    #[serde(skip_serializing)]
    encoding: Option<String>,
    /// A workbook's sheet, by name or by position from 1 [default: the first with cells]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    #[serde(skip_serializing)]
    sheet: Option<String>,
    /// point or comma, where the file does not show it
    #[arg(long, value_parser = named::<Decimal>, value_name = "MARK", hide_short_help = true)]
    #[serde(skip_serializing)]
    decimal: Option<Decimal>,
    /// dmy, mdy or ymd, for dates such as 01/02/24, where the file does not show it
    #[arg(long, value_parser = named::<DateOrder>, value_name = "ORDER", hide_short_help = true)]
    #[serde(skip_serializing)]
    date_order: Option<DateOrder>,
    /// More spellings of a missing cell, such as NaN or -999
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "TEXT,..",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    missing: Vec<String>,
    /// Usual spellings of a missing cell that are values here, such as NA for Namibia
    #[arg(long, value_delimiter = ',', value_name = "TEXT,..", hide_short_help = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_missing: Vec<String>,
    #[arg(skip)]
    date_order_seen: Option<DateOrder>,
    /// Whether to hash the data, for a report.
    #[arg(skip)]
    #[serde(skip)]
    pub hash: bool,
}

impl Reading {
    /// These options, with those of an earlier run where they say nothing.
    #[must_use]
    pub(crate) fn continuing(mut self, earlier: &Self) -> Self {
        self.no_header |= earlier.no_header;
        self.date_order_seen = earlier.date_order_seen;
        if self.missing.is_empty() {
            self.missing.clone_from(&earlier.missing);
        }
        if self.not_missing.is_empty() {
            self.not_missing.clone_from(&earlier.not_missing);
        }
        self
    }

    /// The user's own spellings of a missing cell.
    pub(crate) fn missing(&self) -> &[String] {
        &self.missing
    }

    /// The options for the reader. `known_column` is one that the table should have.
    pub(crate) fn options(&self, known_column: Option<&str>) -> Options {
        Options {
            format: self.format,
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            no_header: self.no_header,
            known_column: known_column.map(str::to_owned),
            stated: Conventions { decimal: self.decimal, date_order: self.date_order },
            remembered: Conventions { decimal: None, date_order: self.date_order_seen },
            missing: self.missing.clone(),
            not_missing: self.not_missing.clone(),
            hash: self.hash,
            block_rows: None,
        }
    }

    /// Opens a file, a folder of Parquet parts, or standard input for `-`.
    pub(crate) fn open<'a>(
        &mut self,
        path: &Path,
        known_column: Option<&str>,
        monitor: &dyn Monitor,
        keep_waiting: &'a dyn Fn() -> bool,
    ) -> Result<Input<'a>, Error> {
        let input = Input::open(path, &self.options(known_column), keep_waiting)?;
        self.take_note(&input, monitor);
        Ok(input)
    }

    /// Opens a frame.
    pub(crate) fn open_frame<'a>(
        &mut self,
        frame: &'a Frame,
        monitor: &dyn Monitor,
    ) -> Result<Input<'a>, Error> {
        let input = Input::from_frame(frame, &self.options(None))?;
        self.take_note(&input, monitor);
        Ok(input)
    }

    /// A table with these columns, whose rows will be given as JSON objects.
    pub(crate) fn objects(&self, name: &str, columns: Vec<String>) -> Result<Table<'static>, Error> {
        Ok(Table::of_objects(name, columns, &self.options(None))?)
    }

    /// Remembers what a table showed of its dates, and tells the user what was left out of it.
    fn take_note(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        let Input::Table(table) = input else { return };
        self.date_order_seen = table.conventions().date_order;
        if table.preamble() > 0 {
            monitor.note(&format!(
                "{}: passed over {} row(s) above the table",
                table.name(),
                table.preamble()
            ));
        }
        for warning in table.warnings() {
            monitor.warn(&format!("{}: {warning}", table.name()));
        }
        for note in table.notes() {
            monitor.note(&format!("{}: {note}", table.name()));
        }
    }
}
