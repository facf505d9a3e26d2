//! Tables that are stored by column, as arrays of Arrow. A column's part of a block is decoded when a cell of it is
//! first asked for, so one that is not used costs nothing and may be of any type.

mod decode;
pub(crate) mod feather;
pub(crate) mod folder;
mod frame;
pub(crate) mod parquet;
mod write;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;

use self::decode::{Decoded, Decoder};
pub use self::frame::{Column, Frame};
pub use self::write::ParquetWriter;
use crate::Error;
use crate::block::{Block, Cursor, Row, Span};
use crate::cell::{Rules, Value};
use crate::error::guarded;
use crate::text::{listed, quoted, trim};

/// A column's arrays, from its first row on.
type Arrays = Box<dyn Iterator<Item = Result<ArrayRef, String>> + Send>;
type Parts = Box<dyn Iterator<Item = Result<Part, Error>> + Send>;

pub(crate) struct Field {
    name: String,
    kind: DataType,
    pub(crate) is_index: bool,
    pub(crate) is_category: bool,
    /// Whether its times are written with their time of day.
    has_clock: bool,
    open: Box<dyn Fn() -> Result<Arrays, String> + Send>,
}

impl Field {
    fn new(name: &str, kind: &DataType, open: impl Fn() -> Result<Arrays, String> + Send + 'static) -> Self {
        let (kind, is_category) = match kind {
            DataType::Dictionary(_, values) => (&**values, true),
            kind => (kind, false),
        };
        Self {
            name: name.to_owned(),
            kind: kind.clone(),
            is_index: false,
            is_category,
            has_clock: true,
            open: Box::new(open),
        }
    }

    fn held(name: &str, arrays: Vec<ArrayRef>) -> Self {
        let kind = arrays.first().map_or(DataType::Null, |array| array.data_type().clone());
        Self::new(name, &kind, move || Ok(Box::new(arrays.clone().into_iter().map(Ok))))
    }

    fn constant(name: &str, text: Option<&str>) -> Self {
        let array: ArrayRef = Arc::new(StringArray::from(vec![text; 256]));
        Self::new(name, &DataType::Utf8, move || Ok(Box::new(std::iter::repeat(Ok(array.clone())))))
    }

    fn holds_text(&self) -> bool {
        use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
        matches!(self.kind, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
    }
}

/// The names of the columns that pandas noted as an index, and of those that it noted as categories.
pub fn declared_by_pandas(note: Option<&String>) -> [Vec<String>; 2] {
    let note: serde_json::Value = note.and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default();
    let list = |key: &str| note[key].as_array().into_iter().flatten();
    let text = |name: &serde_json::Value| name.as_str().map(str::to_owned);
    let categories = list("columns").filter(|column| column["pandas_type"] == "categorical");
    [
        list("index_columns").filter_map(text).collect(),
        categories.filter_map(|column| text(&column["field_name"])).collect(),
    ]
}

/// Rows whose columns can be read apart: a frame, a file of Parquet, or a batch of an Arrow file.
pub(crate) struct Part {
    name: String,
    /// The file's format, in words; `None` for a frame.
    format: Option<&'static str>,
    rows: usize,
    fields: Vec<Field>,
    /// See [`Frame::places`].
    places: Vec<u64>,
}

impl Part {
    pub(crate) fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    fn noted_by_pandas(mut self, note: Option<&String>) -> Self {
        let [index, categories] = declared_by_pandas(note);
        for field in &mut self.fields {
            field.is_index = index.contains(&field.name);
            field.is_category |= categories.contains(&field.name);
        }
        self
    }

    /// The part with its columns in the order of the first part's.
    fn arranged_as(mut self, names: &[String]) -> Result<Self, Error> {
        let own = self.names();
        let mut by_name: HashMap<_, _> =
            self.fields.drain(..).map(|field| (trim(&field.name).to_owned(), field)).collect();
        let arranged: Option<Vec<_>> = names.iter().map(|name| by_name.remove(trim(name))).collect();
        self.fields = arranged.filter(|_| by_name.is_empty()).ok_or_else(|| {
            let message =
                format!("this part has the columns {}, and the first has {}", listed(&own), listed(names));
            Error::file(&self.name, message)
        })?;
        Ok(self)
    }

    /// Decodes rows of a column. They must lie after those that `reader` has read.
    fn decode(
        &self,
        position: usize,
        reader: &mut Reader,
        rows: Range<usize>,
        mut decoder: Decoder<'_>,
    ) -> Result<Decoded, Error> {
        let field = &self.fields[position];
        let mut read = || {
            let mut next = rows.start;
            while next < rows.end {
                match &reader.array {
                    Some(array) if next < reader.end => {
                        let (start, end) = (reader.end - array.len(), rows.end.min(reader.end));
                        if !decoder.append(array, next - start..end - start)? {
                            return Ok(false);
                        }
                        next = end;
                    }
                    _ => {
                        let mut arrays = reader.arrays.take().map_or_else(&field.open, Ok)?;
                        let array = arrays.next().ok_or("it has fewer cells than rows")??;
                        *reader = Reader {
                            arrays: Some(arrays),
                            end: reader.end + array.len(),
                            array: Some(array),
                        };
                    }
                }
            }
            Ok::<_, String>(true)
        };
        let place = || format!("{}, column {}", self.name, quoted(&field.name));
        match guarded("", self.format.unwrap_or("a column"), &mut read) {
            Ok(true) => Ok(decoder.finish()),
            Ok(false) => {
                let problem = "its type is not a number, a time or a text";
                Err(Error::file(&place(), format!("{problem}; pass --drop {}", quoted(&field.name))))
            }
            Err(error) => {
                *reader = Reader::default();
                Err(error.at(place()))
            }
        }
    }
}

/// How far a column has been read.
#[derive(Default)]
struct Reader {
    arrays: Option<Arrays>,
    /// The latest array, and the row after its last.
    array: Option<ArrayRef>,
    end: usize,
}

#[derive(Default)]
struct Lazy {
    reader: RefCell<Reader>,
    decoded: OnceCell<Result<Decoded, Error>>,
}

pub(crate) struct Columns {
    part: Part,
    later: Peekable<Parts>,
    columns: Vec<Lazy>,
    /// The block, as rows of its part.
    rows: Range<usize>,
    /// The rows of the parts before.
    passed: usize,
}

impl Columns {
    pub(crate) fn new(first: Part, later: Parts) -> Result<Self, Error> {
        let mut columns =
            Self { part: first, later: later.peekable(), columns: Vec::new(), rows: 0..0, passed: 0 };
        columns.columns.resize_with(columns.part.fields.len(), Lazy::default);
        columns.leave_spent_parts().and(Ok(columns))
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.part.fields
    }

    pub(crate) fn is_frame(&self) -> bool {
        self.part.format.is_none()
    }

    /// The texts of the first rows. A column that cannot be read is reported when it is asked for.
    pub(crate) fn first_texts(&self, rows: usize) -> Vec<String> {
        let (rows, rules) = (rows.min(self.part.rows), Rules::default());
        let numbers = vec![Cell::new(0.0); rows];
        let mut texts = Vec::new();
        for (position, field) in self.part.fields.iter().enumerate().filter(|(_, field)| field.holds_text()) {
            let decoder = Decoder::new(field, self.is_frame(), &numbers, 1, &rules);
            if let Ok(decoded) = self.part.decode(position, &mut Reader::default(), 0..rows, decoder) {
                texts.extend(decoded.texts().map(str::to_owned));
            }
        }
        texts
    }

    fn leave_spent_parts(&mut self) -> Result<(), Error> {
        while self.rows.end == self.part.rows {
            let Some(next) = self.later.next() else { break };
            let next = next?.arranged_as(&self.part.names())?;
            self.passed += std::mem::replace(&mut self.part, next).rows;
            self.rows = 0..0;
            self.columns.fill_with(Lazy::default);
        }
        Ok(())
    }

    /// Fills an empty block with up to so many rows, none of whose cells is decoded yet.
    pub(crate) fn fill(&mut self, block: &mut Block, rows: usize, width: usize) -> Result<(), Error> {
        self.leave_spent_parts()?;
        self.rows = self.rows.end..self.part.rows.min(self.rows.end + rows);
        self.columns.iter_mut().for_each(|column| _ = column.decoded.take());
        block.numbers.resize(self.rows.len() * width, Cell::new(f64::NAN));
        let first = self.passed + self.rows.start + usize::from(!self.is_frame());
        block.rows.extend((0..self.rows.len()).map(|row| Row {
            line: self.part.places.get(first + row).copied().unwrap_or((first + row) as u64),
            cells: Span::new(row * width, (row + 1) * width),
            ..Row::default()
        }));
        Ok(())
    }

    /// Whether the block ends a table of several rows, in which this column holds text.
    pub(crate) fn has_ended_in_text(&mut self, position: usize) -> bool {
        self.rows.end == self.part.rows
            && self.passed + self.rows.end > 1
            && self.part.fields[position].holds_text()
            && self.later.peek().is_none()
    }

    /// What is held for a cell of the cursor's row. Its number is in the block afterwards.
    #[inline]
    pub(crate) fn value(
        &self,
        cursor: &Cursor,
        column: usize,
        position: usize,
        rules: &Rules,
    ) -> Result<Value<'_>, &Error> {
        let Some(row) = cursor.count.checked_sub(1) else { return Ok(Value::Text("")) };
        let decoded = self.columns[position].decoded.get();
        let decoded = decoded.unwrap_or_else(|| self.decoded(cursor, column, position, rules));
        decoded.as_ref().map(|decoded| decoded.value(row))
    }

    /// See [`Table::head`](crate::Table::head).
    #[inline(always)]
    pub(crate) fn head(&self, cursor: &Cursor, position: usize) -> Option<(u128, usize)> {
        self.columns[position].decoded.get()?.as_ref().ok()?.head(cursor.count.checked_sub(1)?)
    }

    #[cold]
    fn decoded(
        &self,
        cursor: &Cursor,
        column: usize,
        position: usize,
        rules: &Rules,
    ) -> &Result<Decoded, Error> {
        let Lazy { reader, decoded } = &self.columns[position];
        let (numbers, width) = (&cursor.block.numbers[column..], cursor.record().len());
        let decoder = Decoder::new(&self.part.fields[position], self.is_frame(), numbers, width, rules);
        decoded
            .get_or_init(|| self.part.decode(position, &mut reader.borrow_mut(), self.rows.clone(), decoder))
    }
}
