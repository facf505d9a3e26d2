//! One Parquet file: its columns, and what pandas noted about them.

use std::collections::HashMap;
use std::fs::File;

use jiff::tz::TimeZone;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::SchemaDescriptor;
use serde_json::Value as Json;

use super::FORMAT;
use super::decode::{Decoder, Kind};
use crate::error::guarded;
use crate::text::{listed, quoted, trim};
use crate::{Error, date};

/// Where a column's cells come from.
#[derive(Clone)]
enum Origin {
    /// A column of the file, by its position among the leaves of the schema.
    Leaf(usize, Kind),
    /// A folder above the file, named `column=value`.
    Partition(Option<String>),
    /// A list, a map, a struct, or a type that is no cell.
    Unsupported,
}

pub(super) struct Part {
    name: String,
    reader: SerializedFileReader<File>,
    columns: Vec<(String, Origin)>,
    /// The `pandas` entry of the metadata, or null.
    pandas: Json,
}

/// A zone as pandas names it: `Europe/Berlin`, or `+01:00`.
fn zone_named(name: &str) -> Option<TimeZone> {
    let fixed = || {
        let [moment, _] = date::read(&format!("1970-01-01 00:00 {}", name.trim_start_matches("UTC")), None)?;
        jiff::tz::Offset::from_seconds(moment.offset?).ok().map(TimeZone::fixed)
    };
    TimeZone::get(name).ok().or_else(fixed)
}

fn columns_of(schema: &SchemaDescriptor, pandas: &Json) -> Vec<(String, Origin)> {
    let noted = pandas["columns"].as_array().into_iter().flatten();
    let zones: HashMap<&str, &str> = noted
        .filter_map(|column| Some((column["field_name"].as_str()?, column["metadata"]["timezone"].as_str()?)))
        .collect();
    let fields = schema.root_schema().get_fields();
    let mut columns: Vec<_> =
        fields.iter().map(|field| (trim(field.name()).to_owned(), Origin::Unsupported)).collect();
    for (leaf, column) in schema.columns().iter().enumerate() {
        let root = schema.get_column_root_idx(leaf);
        let zone = zones.get(column.name()).and_then(|name| zone_named(name));
        if fields[root].is_primitive()
            && column.max_rep_level() == 0
            && let Some(kind) = Kind::of(column, zone)
        {
            columns[root].1 = Origin::Leaf(leaf, kind);
        }
    }
    columns
}

impl Part {
    pub(super) fn open(
        name: String,
        file: File,
        partitions: Vec<(String, Option<String>)>,
    ) -> Result<Self, Error> {
        let reader = guarded(&name, FORMAT, || SerializedFileReader::new(file))?;
        let metadata = reader.metadata().file_metadata();
        let entry = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
        let pandas =
            entry.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok()).unwrap_or_default();
        let mut columns = columns_of(metadata.schema_descr(), &pandas);
        for (key, value) in partitions {
            if !columns.iter().any(|(name, _)| *name == key) {
                columns.push((key, Origin::Partition(value)));
            }
        }
        Ok(Self { name, reader, columns, pandas })
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The part with its columns in the order of the first part's.
    pub(super) fn arranged_as(mut self, names: &[String]) -> Result<Self, Error> {
        let own = self.names();
        let mut by_name: HashMap<String, Origin> = self.columns.into_iter().collect();
        let arranged: Option<Vec<_>> = names.iter().map(|name| by_name.remove_entry(name)).collect();
        self.columns = arranged.filter(|_| by_name.is_empty()).ok_or_else(|| {
            let message =
                format!("this part has the columns {}, and the first has {}", listed(&own), listed(names));
            Error::file(&self.name, message)
        })?;
        Ok(self)
    }

    pub(super) fn is_index(&self, name: &str) -> bool {
        self.pandas["index_columns"].as_array().is_some_and(|index| index.iter().any(|column| column == name))
    }

    pub(super) fn holds_text(&self, column: usize) -> bool {
        matches!(self.columns[column].1, Origin::Leaf(_, Kind::Text))
    }

    /// The number of rows in a row group, if there is such a group.
    pub(super) fn group_rows(&self, group: usize) -> Option<usize> {
        self.reader.metadata().row_groups().get(group).map(|group| group.num_rows().try_into().unwrap_or(0))
    }

    /// The file and a column, in words.
    pub(super) fn place(&self, column: usize) -> String {
        format!("{}, column {}", self.name, quoted(&self.columns[column].0))
    }

    pub(super) fn decoder(&self, group: usize, column: usize) -> Result<Decoder, Error> {
        match &self.columns[column] {
            (_, Origin::Leaf(leaf, kind)) => guarded(&self.place(column), FORMAT, || {
                let pages = self.reader.get_row_group(group)?.get_column_page_reader(*leaf)?;
                let column = self.reader.metadata().file_metadata().schema_descr().column(*leaf);
                Ok::<_, ParquetError>(Decoder::of_pages(column, pages, kind.clone()))
            }),
            (_, Origin::Partition(value)) => Ok(Decoder::constant(value.clone())),
            (name, Origin::Unsupported) => Err(Error::file(
                &self.place(column),
                format!("its type is not a number, a time or a text; pass --drop {}", quoted(name)),
            )),
        }
    }
}
