//! Arrow's own file, which Feather is, and its stream. Each batch is a part.

use std::fs::File;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};

use super::{Field, Part};
use crate::Error;
use crate::error::guarded;

const FORMAT: &str = "Arrow";

fn part(name: &str, batch: &RecordBatch) -> Part {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let fields = columns.map(|(field, array)| Field::held(field.name(), vec![array.clone()])).collect();
    let part = Part {
        name: name.to_owned(),
        format: Some(FORMAT),
        rows: batch.num_rows(),
        fields,
        places: Vec::new(),
    };
    part.noted_by_pandas(batch.schema_ref().metadata().get("pandas"))
}

/// A part with the columns and no rows, and the parts after it. Only a file `has_index`.
pub(crate) fn open(
    name: &str,
    file: File,
    has_index: bool,
) -> Result<(Part, impl Iterator<Item = Result<Part, Error>> + use<>), Error> {
    let mut batches: Box<dyn RecordBatchReader + Send> = match has_index {
        true => Box::new(guarded(name, FORMAT, || FileReader::try_new_buffered(file, None))?),
        false => Box::new(guarded(name, FORMAT, || StreamReader::try_new_buffered(file, None))?),
    };
    let empty = guarded(name, FORMAT, || Ok::<_, String>(RecordBatch::new_empty(batches.schema())))?;
    let (first, name) = (part(name, &empty), name.to_owned());
    let next = move || {
        guarded(&name, FORMAT, || batches.next().transpose())
            .map(|batch| Some(part(&name, &batch?)))
            .transpose()
    };
    Ok((first, std::iter::from_fn(next)))
}
