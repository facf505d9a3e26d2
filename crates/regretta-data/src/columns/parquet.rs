//! One Parquet file, with a reader for each column.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use arrow_schema::{DataType, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::Type;
use parquet::errors::Result as Outcome;
use parquet::file::reader::{ChunkReader, Length};

use super::{Arrays, Field, Part};
use crate::Error;
use crate::error::guarded;

const FORMAT: &str = "Parquet";
/// The cells that are decoded at a time, over all columns.
const CELLS: usize = 1 << 16;

/// One open file for all its columns, however many they are.
#[derive(Clone)]
struct Shared(Arc<File>);

impl Length for Shared {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Shared {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> Outcome<Self::T> {
        self.0.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Outcome<bytes::Bytes> {
        self.0.get_bytes(start, length)
    }
}

/// Spark's times are read in microseconds, as nanoseconds reach only from 1677 to 2262.
fn load(file: &Shared) -> Outcome<ArrowReaderMetadata> {
    let facts = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let stored = facts.parquet_schema().root_schema().get_fields();
    let is_spark =
        |root: usize| stored[root].is_primitive() && stored[root].get_physical_type() == Type::INT96;
    if !(0..stored.len()).any(is_spark) {
        return Ok(facts);
    }
    let fields = facts.schema().fields().iter().enumerate().map(|(root, field)| match field.data_type() {
        DataType::Timestamp(_, zone) if is_spark(root) => {
            (**field).clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
        }
        _ => (**field).clone(),
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(facts.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))
}

/// The zone that a writer noted for a column. The library drops it if the writer changed the unit.
fn noted_zone(name: &str, written: Option<&Schema>, pandas: Option<&String>) -> Option<Arc<str>> {
    if let Some(written) = written {
        let DataType::Timestamp(_, zone) = written.field_with_name(name).ok()?.data_type() else {
            return None;
        };
        return zone.clone();
    }
    let note: serde_json::Value = serde_json::from_str(pandas?).ok()?;
    let column = note["columns"].as_array()?.iter().find(|column| column["field_name"] == name)?;
    column["metadata"]["timezone"].as_str().map(Into::into)
}

pub(crate) fn open(name: &str, file: File) -> Result<Part, Error> {
    let file = Shared(Arc::new(file));
    let facts = guarded(name, FORMAT, || load(&file))?;
    let notes = facts.metadata().file_metadata().key_value_metadata();
    let note = |key: &str| notes?.iter().find(|entry| entry.key == key)?.value.as_ref();
    let written = note(ARROW_SCHEMA_META_KEY).and_then(|text| {
        arrow_ipc::convert::try_schema_from_ipc_buffer(&BASE64_STANDARD.decode(text).ok()?).ok()
    });
    let batch_rows = (CELLS / facts.schema().fields().len().max(1)).max(256);
    let field = |(root, stored): (usize, &Arc<arrow_schema::Field>)| {
        let (file, facts) = (file.clone(), facts.clone());
        let open = move || {
            let column = ProjectionMask::roots(facts.parquet_schema(), [root]);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), facts.clone());
            let batches = builder
                .with_projection(column)
                .with_batch_size(batch_rows)
                .build()
                .map_err(|error| error.to_string())?;
            let arrays = batches
                .map(|batch| batch.map(|batch| batch.column(0).clone()).map_err(|error| error.to_string()));
            Ok(Box::new(arrays) as Arrays)
        };
        let mut field = Field::new(stored.name(), stored.data_type(), open);
        if let DataType::Timestamp(_, zone) = &mut field.kind {
            *zone = noted_zone(stored.name(), written.as_ref(), note("pandas")).or(zone.take());
        }
        field
    };
    let fields = facts.schema().fields().iter().enumerate().map(field).collect();
    let counts = facts.metadata().row_groups().iter().map(|group| group.num_rows().try_into().unwrap_or(0));
    let rows = counts.fold(0, usize::saturating_add);
    Ok(Part { name: name.to_owned(), format: Some(FORMAT), rows, fields, places: Vec::new() }
        .noted_by_pandas(note("pandas")))
}
