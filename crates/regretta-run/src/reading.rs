use std::path::Path;

use regretta_data::{Conventions, DateOrder, Decimal, Format, Input, Options};
use serde::{Deserialize, Serialize};

use crate::{Error, Monitor, named};

/// How to read the input. A state remembers it, but a later file may be written another way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Input options", about = None, long_about = None)]
pub struct Reading {
    /// The first row is data; columns are named by position, from 1
    #[arg(long)]
    no_header: bool,
    /// csv, svmlight or parquet [default: by content; gzip and zstd are always recognised]
    #[arg(long, value_parser = named::<Format>)]
    #[serde(skip)]
    format: Option<Format>,
    /// point or comma, where the file does not show it
    #[arg(long, value_parser = named::<Decimal>, value_name = "MARK")]
    #[serde(skip)]
    decimal: Option<Decimal>,
    /// dmy, mdy or ymd, for dates such as 01/02/24, where the file does not show it
    #[arg(long, value_parser = named::<DateOrder>, value_name = "ORDER")]
    #[serde(skip)]
    date_order: Option<DateOrder>,
    /// More spellings of a missing cell, such as NaN or -999
    #[arg(long, value_delimiter = ',', value_name = "TEXT,..", allow_hyphen_values = true)]
    missing: Vec<String>,
    #[arg(skip)]
    date_order_seen: Option<DateOrder>,
    /// Whether to hash the data, for a report.
    #[arg(skip)]
    #[serde(skip)]
    pub hash: bool,
}

impl Reading {
    /// These options, with those of an earlier run where they say nothing.
    pub(crate) fn continuing(mut self, earlier: &Self) -> Self {
        self.no_header |= earlier.no_header;
        self.date_order_seen = earlier.date_order_seen;
        if self.missing.is_empty() {
            self.missing.clone_from(&earlier.missing);
        }
        self
    }

    pub(crate) fn missing(&self) -> &[String] {
        &self.missing
    }

    /// Opens the input, and remembers what it showed of its dates.
    pub(crate) fn open<'a>(
        &mut self,
        path: &Path,
        known_column: Option<&str>,
        monitor: &dyn Monitor,
        keep_waiting: &'a dyn Fn() -> bool,
    ) -> Result<Input<'a>, Error> {
        let options = Options {
            format: self.format,
            no_header: self.no_header,
            known_column: known_column.map(str::to_owned),
            stated: Conventions { decimal: self.decimal, date_order: self.date_order },
            remembered: Conventions { decimal: None, date_order: self.date_order_seen },
            missing: self.missing.clone(),
            hash: self.hash,
        };
        let input = Input::open(path, &options, keep_waiting)?;
        if let Input::Table(table) = &input {
            self.date_order_seen = table.conventions().date_order;
            if table.preamble() > 0 {
                monitor.warn(&format!(
                    "{}: passed over {} row(s) above the table",
                    table.name(),
                    table.preamble()
                ));
            }
        }
        Ok(input)
    }
}
