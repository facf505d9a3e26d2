//! Named columns, read one row at a time, whatever holds them.

mod batch;
mod cells;
mod header;
mod identity;
mod open;
mod rows;
mod times;

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;

pub use self::batch::Batch;
use self::cells::Seen;
use self::rows::Rows;
use crate::block::Cursor;
use crate::cell::Rules;
use crate::source::Fingerprint;
use crate::text::{listed, quoted};
use crate::time::Numbering;
use crate::{Conventions, Error, MAX_COLUMNS, Names, Options};

/// What is known of a column beside its name.
#[derive(Clone, Default)]
struct Column {
    /// Its place among the columns of the file or frame, from 0.
    position: usize,
    /// Whether pandas says that it was an index.
    is_index: bool,
    is_category: bool,
    /// Whether its name speaks of a time.
    suggests_time: OnceCell<bool>,
    seen: std::cell::Cell<Seen>,
    /// How its numbers tell the time, from the first that was asked.
    numbering: OnceCell<Numbering>,
    /// The current cell as text, if it is stored otherwise and its text was asked for.
    text: OnceCell<String>,
}

/// How messages name a place.
#[derive(Clone, Copy)]
struct Wording {
    has_lines: bool,
    /// The columns to the left of the first; `None` where columns go by their names alone.
    margin: Option<usize>,
}

/// A table with named columns, read one row at a time.
pub struct Table<'a> {
    name: String,
    rows: Rows<'a>,
    fingerprint: Fingerprint,
    options: Options,
    names: Names,
    columns: Vec<Column>,
    rules: Rules,
    /// The numbers of cells that a row may have, and how many of them may be filled.
    widths: [usize; 2],
    filled_width: usize,
    /// The cells of each record to keep, if not all.
    selection: Option<Vec<usize>>,
    preamble: usize,
    /// The column that the user named as the time.
    time: Option<usize>,
    notes: Vec<String>,
    warnings: Vec<String>,
    /// Columns of the source that join the table once they are asked for, with their positions.
    hidden: Vec<(usize, String)>,
    cursor: Cursor,
    blank_rows: u64,
    /// The columns that hold the text of their current cell.
    with_text: RefCell<Vec<usize>>,
}

impl<'a> Table<'a> {
    fn bare(name: String, rows: Rows<'a>, options: &Options) -> Self {
        Self {
            name,
            rows,
            fingerprint: Fingerprint::default(),
            options: options.clone(),
            names: Names::default(),
            columns: Vec::new(),
            rules: Rules::new(options, std::iter::empty()),
            widths: [0; 2],
            filled_width: 0,
            selection: None,
            preamble: 0,
            time: None,
            notes: Vec::new(),
            warnings: Vec::new(),
            hidden: Vec::new(),
            cursor: Cursor::default(),
            blank_rows: 0,
            with_text: RefCell::default(),
        }
    }

    /// Takes each column's position in the file and its name.
    fn new(
        name: String,
        rows: Rows<'a>,
        columns: Vec<(usize, String)>,
        options: &Options,
    ) -> Result<Self, Error> {
        if columns.len() > MAX_COLUMNS {
            let count = columns.len();
            let message = format!(
                "{count} columns are more than the limit of {MAX_COLUMNS}; use svmlight for wide data"
            );
            return Err(Error::file(&name, message));
        }
        let width = columns.len();
        let mut table = Self { widths: [width; 2], filled_width: width, ..Self::bare(name, rows, options) };
        for (position, name) in columns {
            table.add_column(position, name);
        }
        if let Some(twice) = table.names.repeated() {
            let has_header = matches!(table.rows, Rows::Delimited(_) | Rows::Sheet(_));
            let otherwise = if has_header { ", or pass --no-header if the first row is data" } else { "" };
            let message = format!("two columns are named {}; rename one{otherwise}", quoted(twice));
            return Err(Error::file(&table.name, message));
        }
        Ok(table)
    }

    fn add_column(&mut self, position: usize, name: String) {
        let is_nameless = name.is_empty() && !self.holds_objects();
        self.names.push(if is_nameless { format!("(unnamed {})", position + 1) } else { name });
        self.columns.push(Column { position, ..Column::default() });
    }

    /// The name of the file or frame.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns' names.
    pub fn names(&self) -> &[String] {
        self.names.list()
    }

    /// Whether a column had no name, or was a pandas index. It is not data, but it can be the time.
    pub fn is_unnamed(&self, column: usize) -> bool {
        let name = self.names()[column].as_str();
        let is_placeholder = name.starts_with("(unnamed ") || name.starts_with("__index_level_");
        self.columns[column].is_index || is_placeholder || ["", "Unnamed: 0"].contains(&name)
    }

    /// Says that a column only names the rows, as an index does.
    pub fn set_index(&mut self, column: usize) {
        self.columns[column].is_index = true;
    }

    /// How the file writes numbers and dates.
    pub fn conventions(&self) -> Conventions {
        self.rules.conventions
    }

    /// The number of rows above the header that were passed over.
    pub fn preamble(&self) -> usize {
        self.preamble
    }

    /// Choices that were made in opening the table, of which the user should hear.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What the table lacks of its source, or what the source itself warned of.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The SHA-256 of the bytes read, if it was asked for.
    pub fn hash(&self) -> Option<String> {
        self.fingerprint.hex()
    }

    /// The position of a column, if there is one of that name; see [`Names`].
    pub fn position(&self, wanted: &str) -> Option<usize> {
        self.names.find(wanted)
    }

    /// The position of a column.
    pub fn find(&self, wanted: &str) -> Result<usize, Error> {
        self.position(wanted).ok_or_else(|| {
            if self.is_key(wanted) {
                let message =
                    format!("column {} names the keys of --by, so it has no other use", quoted(wanted));
                return Error::file(&self.name, message);
            }
            let has_header =
                matches!(self.rows, Rows::Delimited(_) | Rows::Sheet(_)) && !self.options.no_header;
            let is_position = has_header && wanted.parse::<u32>().is_ok();
            let hint = if is_position { "; to name columns by position, pass --no-header" } else { "" };
            let columns = listed(self.names());
            Error::file(
                &self.name,
                format!("there is no column {}; the columns are {columns}{hint}", quoted(wanted)),
            )
        })
    }

    /// The line of the current row. Rows of Parquet and of a sheet count from 1, and those of a frame from 0.
    pub fn line(&self) -> u64 {
        self.cursor.row.line
    }

    fn wording(&self) -> Wording {
        let margin = match &self.rows {
            Rows::Picked(picked) => return picked.wording,
            // Keys have no order, and a frame's index shifts the positions.
            Rows::JsonLines(_) | Rows::Objects => None,
            Rows::Columns(columns) if columns.is_frame() => None,
            Rows::Sheet(sheet) => Some(sheet.margin),
            Rows::Delimited(_) | Rows::Columns(_) => Some(0),
        };
        Wording { has_lines: matches!(self.rows, Rows::Delimited(_) | Rows::JsonLines(_)), margin }
    }

    /// The file and a line, in words.
    pub fn place(&self, line: u64) -> String {
        format!("{}, {} {line}", self.name, if self.wording().has_lines { "line" } else { "row" })
    }

    /// A problem with a cell of any line.
    pub fn error_at(&self, line: u64, column: usize, message: impl Display) -> Error {
        let name = &self.names()[column];
        let column = match self.wording().margin.map(|margin| margin + self.columns[column].position + 1) {
            None => quoted(name),
            Some(position) if *name == position.to_string() => position.to_string(),
            Some(position) => format!("{position} ({})", quoted(name)),
        };
        Error::row(format!("{}, column {column}", self.place(line)), message)
    }

    /// A problem with a cell of the current row.
    pub fn error(&self, column: usize, message: impl Display) -> Error {
        self.error_at(self.line(), column, message)
    }
}
