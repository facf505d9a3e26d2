//! Rows of texts and numbers to Parquet.

use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

/// The cells of a row group, which is held in memory.
const GROUP_CELLS: usize = 1 << 20;

/// Makes the bytes of a Parquet file. Every row must have as many texts and numbers as the first.
#[derive(Default)]
pub struct ParquetWriter {
    header: Vec<String>,
    /// How many of the first columns have whole numbers for their texts.
    counters: usize,
    texts: Vec<Vec<String>>,
    numbers: Vec<Vec<f64>>,
    rows: usize,
    writer: Option<ArrowWriter<Vec<u8>>>,
}

impl ParquetWriter {
    /// A writer of these columns. The texts of the first `counters` are stored as integers.
    pub fn new(header: Vec<String>, counters: usize) -> Self {
        Self { header, counters, ..Self::default() }
    }

    /// Takes a row, in which an empty text and NaN are nulls. Bytes that are ready are added to `out`.
    pub fn row(
        &mut self,
        texts: &[&str],
        numbers: impl Iterator<Item = f64>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        if self.rows == 0 {
            self.texts.resize(texts.len(), Vec::new());
            self.numbers.resize(self.header.len().saturating_sub(texts.len()), Vec::new());
        }
        self.texts.iter_mut().zip(texts).for_each(|(column, &text)| column.push(text.to_owned()));
        self.numbers.iter_mut().zip(numbers).for_each(|(column, number)| column.push(number));
        self.rows += 1;
        if self.rows * self.header.len() >= GROUP_CELLS {
            out.append(self.write_group()?.inner_mut());
        }
        Ok(())
    }

    fn write_group(&mut self) -> io::Result<&mut ArrowWriter<Vec<u8>>> {
        let mut columns: Vec<ArrayRef> = Vec::new();
        for texts in self.texts.drain(..) {
            columns.push(match columns.len() < self.counters {
                true => Arc::new(texts.iter().map(|text| text.parse().ok()).collect::<Int64Array>()),
                false => Arc::new(
                    texts
                        .iter()
                        .map(|text| Some(text).filter(|text| !text.is_empty()))
                        .collect::<StringArray>(),
                ),
            });
        }
        self.numbers.resize(self.header.len().saturating_sub(columns.len()), Vec::new());
        for numbers in self.numbers.drain(..) {
            columns.push(Arc::new(
                numbers
                    .into_iter()
                    .map(|number| (!number.is_nan()).then_some(number))
                    .collect::<Float64Array>(),
            ));
        }
        self.rows = 0;
        let named = self.header.iter().zip(columns).map(|(name, column)| (name, column, true));
        let batch = RecordBatch::try_from_iter_with_nullable(named).map_err(io::Error::other)?;
        let properties = || WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = self
            .writer
            .take()
            .map_or_else(|| ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties())), Ok)?;
        let writer = self.writer.insert(writer);
        writer.write(&batch).and_then(|()| writer.flush())?;
        Ok(writer)
    }

    /// Adds the file's last bytes to `out`.
    pub fn finish(mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.rows > 0 || self.writer.is_none() {
            self.write_group()?;
        }
        out.extend(self.writer.map(ArrowWriter::into_inner).transpose()?.unwrap_or_default());
        Ok(())
    }
}
