//! Tables whose first rows name the columns: delimited text, and sheets.

use super::{Rows, Table};
use crate::block::{Cursor, Record};
use crate::cell::Rules;
use crate::conventions::points_may_group;
use crate::delimited::Delimited;
use crate::feed::{Feed, Parser};
use crate::layout::Layout;
use crate::lines::Lines;
use crate::workbook::Sheet;
use crate::{Cell, Conventions, Error, Options, yfinance};

/// Whether a header is all numbers and dates, and not just the columns' positions.
fn is_data(names: &[String]) -> bool {
    let counts_from = |start: usize| {
        let named = names.iter().filter(|name| !name.is_empty());
        names.len() > 1 && named.zip(start..).all(|(name, position)| name.parse() == Ok(position))
    };
    !names.iter().any(|name| matches!(Conventions::default().read(name, &[]), Ok(Cell::Text(_))))
        && !counts_from(0)
        && !counts_from(1)
}

/// A header's cells, without the empty ones at its end that have no data under them.
fn header_names(header: &Record<'_>, data: &[Record<'_>]) -> Vec<String> {
    let mut names: Vec<String> = header.cells().map(str::to_owned).collect();
    let is_unused = |column: usize| data.iter().all(|record| record.get(column).is_none_or(str::is_empty));
    while names.last().is_some_and(String::is_empty) && is_unused(names.len() - 1) {
        names.pop();
    }
    names
}

fn column_of<'d>(data: &'d [Record<'_>], position: usize) -> impl Iterator<Item = &'d str> {
    data.iter().filter_map(move |record| record.get(position))
}

impl<'a> Table<'a> {
    pub(crate) fn delimited(lines: Lines<'a>, options: &Options) -> Result<Self, Error> {
        let layout = Layout::of_text(lines.head());
        let name = lines.name.clone();
        let fingerprint = lines.fingerprint.clone();
        let reader = Parser::Delimited(Box::new(Delimited::new(layout.delimiter, layout.spaced)));
        let (mut table, data) = Self::under_header(
            name,
            Rows::Delimited(Box::new(Feed::new(lines, reader, options))),
            &layout,
            options,
        )?;
        table.fingerprint = fingerprint;
        table.rules = Rules::new(options, data.iter().flat_map(Record::cells));
        // Where cells are separated by semicolons, the comma is usually the decimal mark.
        table.rules.doubts_points = table.rules.conventions.decimal.is_none()
            && (layout.delimiter == b';'
                || (0..layout.width).any(|column| points_may_group(column_of(&data, column))));
        Ok(table)
    }

    pub(crate) fn sheet(mut sheet: Sheet, options: &Options) -> Result<Self, Error> {
        let layout = Layout::of_block(sheet.head(Self::SAMPLE_CELLS));
        let name = sheet.file.clone();
        let fingerprint = sheet.fingerprint.clone();
        let (note, warning) = (sheet.note.take(), sheet.warning.take());
        let (mut table, data) = Self::under_header(name, Rows::Sheet(Box::new(sheet)), &layout, options)?;
        table.fingerprint = fingerprint;
        table.notes.extend(note);
        table.warnings.extend(warning);
        table.rules = Rules::new(options, data.iter().flat_map(Record::texts));
        Ok(table)
    }

    /// Reads up to the first row of data. Returns the table, and the rows of data that the layout holds.
    fn under_header<'l>(
        name: String,
        mut rows: Rows<'a>,
        layout: &'l Layout,
        options: &Options,
    ) -> Result<(Self, Vec<Record<'l>>), Error> {
        let records = layout.head.records();
        let quotes = yfinance::header(&records).filter(|_| !options.no_header);
        let preamble = if quotes.is_some() { 0 } else { layout.first_row(options) };
        let header_rows = quotes.as_ref().map_or(usize::from(!options.no_header), |header| header.rows);
        let mut cursor = Cursor::default();
        for _ in 0..preamble + header_rows.max(1) {
            rows.read_one(cursor.reset());
            if !cursor.step()? {
                return Err(Error::file(&name, "the file is empty"));
            }
        }
        let (first, data) =
            (cursor.record(), records.get(preamble + header_rows..).unwrap_or_default().to_vec());
        let mut table = if let Some(quotes) = quotes {
            let columns: Vec<_> = [(0, quotes.time_name)].into_iter().chain(quotes.closings).collect();
            let selection = columns.iter().map(|&(position, _)| position).collect();
            let mut table = Self::new(name, rows, columns, options)?;
            table.selection = Some(selection);
            table.filled_width = records[0].len();
            table.widths = [table.filled_width; 2];
            table.note_closings(table.filled_width);
            table
        } else if options.no_header {
            let columns = (0..layout.width).map(|position| (position, (position + 1).to_string())).collect();
            Self { cursor: Cursor { count: 0, ..cursor }, ..Self::new(name, rows, columns, options)? }
        } else {
            let names = header_names(&first, &data);
            if is_data(&names) {
                let place = Self::new(name, rows, Vec::new(), options)?.place(first.row.line);
                return Err(Error::row(
                    place,
                    "the first row holds data, not column names; pass --no-header",
                )
                .fatal());
            }
            let usual_width = if layout.width >= names.len() { layout.width } else { first.len() };
            let table = Self::new(name, rows, names.into_iter().enumerate().collect(), options)?;
            Self { widths: [first.len(), usual_width], ..table }
        };
        table.preamble = preamble;
        let keeps_blank_rows = table.columns.len() == 1 && !layout.is_double_spaced(preamble);
        table.rows.start_data(table.widths[1], keeps_blank_rows);
        for column in 0..table.columns.len() {
            column_of(&data, table.columns[column].position)
                .for_each(|cell| table.note_spelling(column, cell));
            table.warn_of_serial_dates(column, column_of(&data, table.columns[column].position));
        }
        Ok((table, data))
    }
}
