//! Tables whose columns have names of their own: frames, Parquet and JSON.

use super::{Rows, Table};
use crate::block::Block;
use crate::cell::Rules;
use crate::columns::{Columns, Part};
use crate::feed::{Feed, Parser};
use crate::lines::Lines;
use crate::source::Fingerprint;
use crate::text::trim;
use crate::{Decimal, Error, MAX_COLUMNS, Options, find_name, json, prometheus, yfinance};

impl Table<'static> {
    /// A table whose rows are JSON objects, which are given one at a time to [`load_object`](Self::load_object).
    pub fn of_objects(name: &str, names: Vec<String>, options: &Options) -> Result<Self, Error> {
        let columns = names.into_iter().enumerate().collect();
        Self::new(name.to_owned(), Rows::Objects, columns, options)
    }
}

impl<'a> Table<'a> {
    /// How many of the first cells may show the conventions: about as many as in the head of a text file.
    pub(super) const SAMPLE_CELLS: usize = 10_000;

    /// A table that is stored by column, in parts that follow each other.
    pub(crate) fn of_parts(
        name: String,
        first: Part,
        later: impl Iterator<Item = Result<Part, Error>> + Send + 'static,
        fingerprint: Fingerprint,
        options: &Options,
    ) -> Result<Self, Error> {
        let names = first.names();
        Ok(Self {
            fingerprint,
            ..Self::of_columns(name, Columns::new(first, Box::new(later))?, &names, options)?
        })
    }

    /// `names` are those of the first columns, which are shown.
    fn of_columns(name: String, source: Columns, names: &[String], options: &Options) -> Result<Self, Error> {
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
        let texts = source.first_texts(Self::SAMPLE_CELLS.div_ceil(names.len()));
        let declared: Vec<_> =
            source.fields().iter().map(|field| (field.is_index, field.is_category)).collect();
        let mut table = Self::new(name, Rows::Columns(Box::new(source)), columns, options)?;
        table.rules = Rules::new(options, texts.iter().map(|text| trim(text)));
        for column in &mut table.columns {
            (column.is_index, column.is_category) = declared[column.position];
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

    pub(crate) fn prometheus(lines: Lines<'a>, options: &Options) -> Result<Self, Error> {
        let fingerprint = lines.fingerprint.clone();
        let prometheus::Samples { frame, shown, warnings } =
            prometheus::read(lines, options.known_column.as_deref())?;
        let mut options = options.clone();
        options.stated.decimal = Some(Decimal::Point);
        let part = frame.part()?;
        let names = part.names();
        let source = Columns::new(part, Box::new(std::iter::empty()))?;
        let table = Self::of_columns(frame.name, source, &names[..shown], &options)?;
        Ok(Self {
            fingerprint,
            warnings,
            hidden: names.into_iter().enumerate().skip(shown).collect(),
            ..table
        })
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
        let feed = Feed::new(lines, Parser::Json(Box::default()), options);
        let mut table = Self::new(name, Rows::JsonLines(Box::new(feed)), Vec::new(), options)?;
        table.allow_keys(keys);
        let mut sample = Block::default();
        for object in objects().take(Self::SAMPLE_CELLS.div_ceil(table.columns.len().max(1))) {
            match json::load(object, &table.names, &mut sample) {
                Ok(()) => sample.end_row(0, false),
                Err(_) => sample.discard(),
            }
        }
        let rules = Rules::new(options, sample.records().iter().flat_map(|record| record.texts()));
        Ok(Self { fingerprint, rules, ..table })
    }

    /// Whether the rows are JSON objects.
    pub(crate) fn holds_objects(&self) -> bool {
        match &self.rows {
            Rows::Picked(picked) => picked.holds_objects,
            rows => matches!(rows, Rows::JsonLines(_) | Rows::Objects),
        }
    }

    /// Adds the columns that the table lacks and can have, each in constant time: any key of JSON objects, which may
    /// have been left out so far, and any label of Prometheus.
    pub fn allow_keys(&mut self, keys: impl IntoIterator<Item = impl AsRef<str>>) {
        let is_new = |key: &String| self.position(key).is_none() && !self.is_key(key);
        let new: Vec<String> = keys.into_iter().map(|key| key.as_ref().to_owned()).filter(is_new).collect();
        for key in new {
            let labels: Vec<&String> = self.hidden.iter().map(|(_, name)| name).collect();
            if let Some(label) = find_name(&labels, &key) {
                let (position, name) = self.hidden.remove(label);
                self.add_column(position, name);
            } else if self.holds_objects()
                && self.columns.len() < MAX_COLUMNS
                && self.names.find_exact(key.as_bytes()).is_none()
            {
                if let Rows::JsonLines(feed) = &mut self.rows
                    && let Parser::Json(names) = &mut feed.parser
                {
                    names.push(key.clone());
                }
                self.add_column(self.columns.len(), key);
            }
        }
    }
}
