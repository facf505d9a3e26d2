//! Tables whose columns have names of their own: frames, Parquet and JSON.

use std::borrow::Cow;

use super::{Rows, Table};
use crate::cell::Rules;
use crate::frame::FrameRows;
use crate::json::{self, Objects};
use crate::lines::Lines;
use crate::parquet::ParquetRows;
use crate::record::Record;
use crate::text::trim;
use crate::{Decimal, Error, Frame, MAX_COLUMNS, Options, prometheus, yfinance};

impl Table<'static> {
    /// A table whose rows are JSON objects, which are given one at a time to [`load_object`](Self::load_object).
    pub fn of_objects(name: &str, names: Vec<String>, options: &Options) -> Result<Self, Error> {
        let columns = names.into_iter().enumerate().collect();
        Self::new(name.to_owned(), Rows::Objects(Objects::default()), columns, options)
    }
}

impl<'a> Table<'a> {
    /// How many of the first cells may show the conventions: about as many as in the head of a text file.
    pub(super) const SAMPLE_CELLS: usize = 10_000;

    /// A table that is stored by column. `index` has the positions of those that were a pandas index.
    fn of_columns(
        name: String,
        rows: Rows<'a>,
        names: &[String],
        index: &[usize],
        options: &Options,
    ) -> Result<Self, Error> {
        if names.is_empty() {
            return Err(Error::file(&name, "there are no columns"));
        }
        let all = names.iter().map(|name| trim(name).to_owned()).enumerate();
        let columns = match yfinance::closings_by_name(names) {
            // After `reset_index()`, the time is a column with no ticker.
            Some(closings) => {
                let time = |(position, name): (usize, String)| match name.strip_suffix("', '')") {
                    Some(name) => Some((position, name.trim_start_matches("('").to_owned())),
                    None => (!name.starts_with("('")).then_some((position, name)),
                };
                all.filter_map(time).chain(closings).collect()
            }
            None => all.collect(),
        };
        let mut table = Self::new(name, rows, columns, options)?;
        for column in &mut table.columns {
            column.is_index = index.contains(&column.position);
        }
        table.note_closings(names.len());
        Ok(table)
    }

    /// Tells the user if only the closing prices were taken from so many columns.
    pub(super) fn note_closings(&mut self, width: usize) {
        let left_out = width - self.columns.len();
        self.notes.extend(
            (left_out > 0)
                .then(|| format!("read the closing prices, and left out {left_out} other column(s)")),
        );
    }

    pub(crate) fn frame(frame: Cow<'a, Frame>, options: &Options) -> Result<Self, Error> {
        let name = frame.name.clone();
        let names: Vec<String> = frame.columns.iter().map(|(name, _)| name.clone()).collect();
        let index = frame.index.clone();
        let rows = FrameRows::new(frame)?;
        let rules =
            Rules::new(options, rows.first_texts(Self::SAMPLE_CELLS.div_ceil(names.len().max(1))).map(trim));
        Ok(Self { rules, ..Self::of_columns(name, Rows::Frame(rows), &names, &index, options)? })
    }

    pub(crate) fn parquet(rows: ParquetRows, options: &Options) -> Result<Self, Error> {
        let name = rows.name.clone();
        let names = rows.names.clone();
        let index = rows.index();
        let fingerprint = rows.fingerprint.clone();
        Ok(Self {
            fingerprint,
            ..Self::of_columns(name, Rows::Parquet(Box::new(rows)), &names, &index, options)?
        })
    }

    pub(crate) fn prometheus(lines: Lines<'a>, options: &Options) -> Result<Self, Error> {
        let fingerprint = lines.fingerprint.clone();
        let frame = prometheus::frame(lines, options.known_column.as_deref())?;
        let mut options = options.clone();
        options.stated.decimal = Some(Decimal::Point);
        Ok(Self { fingerprint, ..Self::frame(Cow::Owned(frame), &options)? })
    }

    pub(crate) fn json_lines(lines: Lines<'a>, options: &Options) -> Result<Self, Error> {
        let head = String::from_utf8_lossy(lines.head()).into_owned();
        let objects =
            || head.split(['\n', '\r']).map(str::trim).filter(|line| !json::is_filler(line.as_bytes()));
        match objects().next() {
            None => return Err(Error::file(&lines.name, "the file is empty")),
            Some(first) if first == "{" || first.starts_with('[') => {
                let advice = if first == "{" { "jq -c ." } else { "jq -c '.[]'" };
                let message = format!("JSON needs one object on each line; `{advice}` writes it so");
                return Err(Error::file(&lines.name, message));
            }
            Some(_) => {}
        }
        let mut head_lines = Lines::of(head.as_bytes());
        head_lines.name.clone_from(&lines.name);
        let keys = json::all_keys(head_lines, &|| true)?;
        if keys.is_empty()
            && let Some(Err(message)) = objects().next().map(json::object_keys)
        {
            let line = head.lines().position(|line| !json::is_filler(line.as_bytes())).unwrap_or(0) + 1;
            return Err(Error::row(lines.place(line as u64), message).fatal());
        }
        let name = lines.name.clone();
        let fingerprint = lines.fingerprint.clone();
        let mut table =
            Self::new(name, Rows::JsonLines(Box::new(lines), Objects::default()), Vec::new(), options)?;
        table.allow_keys(keys);
        let mut texts = Vec::new();
        let mut record = Record::default();
        for object in objects().take(Self::SAMPLE_CELLS.div_ceil(table.columns.len().max(1))) {
            if Objects::default().load(object, &table.names, &mut record).is_ok() {
                texts.extend(record.texts().map(str::to_owned));
            }
        }
        Ok(Self { fingerprint, rules: Rules::new(options, texts.iter().map(String::as_str)), ..table })
    }

    /// Whether the rows are JSON objects.
    pub(crate) fn holds_objects(&self) -> bool {
        matches!(self.rows, Rows::JsonLines(..) | Rows::Objects(_))
    }

    /// Adds to a table of JSON objects the columns that it lacks, as their keys may have been left out so far.
    /// Other tables stay as they are. The current row gets empty cells for them.
    pub fn allow_keys(&mut self, keys: impl IntoIterator<Item = impl AsRef<str>>) {
        if !self.holds_objects() {
            return;
        }
        let is_new = |key: &String| self.position(key).is_none();
        let new: Vec<String> = keys.into_iter().map(|key| key.as_ref().to_owned()).filter(is_new).collect();
        for key in new {
            if self.columns.len() < MAX_COLUMNS && self.names.find_exact(&key).is_none() {
                self.add_column(self.columns.len(), key);
            }
        }
        while self.record.len() < self.columns.len() {
            self.record.push("", None);
        }
    }
}
