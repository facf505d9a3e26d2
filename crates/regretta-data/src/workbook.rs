//! A workbook's sheet as rows. Only the cells that are filled are held, wherever they lie.

use std::collections::BTreeSet;
use std::io::{Cursor, Read};

use calamine::{Data, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets};

use crate::block::{Block, is_total};
use crate::error::guarded;
use crate::source::{Fingerprint, Source};
use crate::text::{listed, quoted};
use crate::time::DAY_SECONDS;
use crate::{Error, find_name};

const FORMAT: &str = "a workbook";
/// Cells to the right of so many empty columns are no part of the table.
const WIDEST_GAP: u32 = 100;

/// A cell with its row and column, from 0.
type Placed = ((u32, u32), Data);

pub(crate) struct Sheet {
    pub(crate) file: String,
    pub(crate) fingerprint: Fingerprint,
    /// What to tell the user about the choice of the sheet.
    pub(crate) note: Option<String>,
    /// What to tell the user about cells that were left out.
    pub(crate) warning: Option<String>,
    /// Whether an empty row between rows is a row, as it is when there is one column.
    pub(crate) keeps_blank_rows: bool,
    /// The number of empty columns left of the first cell.
    pub(crate) margin: usize,
    width: usize,
    cells: Vec<Placed>,
    /// The next cell, and the next row.
    next: (usize, u32),
}

fn time_text(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if millisecond > 0 { format!(".{millisecond:03}") } else { String::new() };
    let clock = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match time.as_f64() {
        days if days < 1.0 => clock,
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}

fn set(block: &mut Block, index: usize, cell: &Data) {
    let number = match cell {
        Data::Int(value) => *value as f64,
        Data::Float(value) => *value,
        // A sheet keeps milliseconds, as a fraction of a day.
        Data::DateTime(time) if time.is_duration() => {
            (time.as_f64() * DAY_SECONDS as f64 * 1e3).round() / 1e3
        }
        Data::DateTime(time) => return block.set(index, &time_text(time), None),
        Data::String(text) => return block.set(index, text, None),
        other => return block.set(index, &other.to_string(), None),
    };
    block.set(index, &number.to_string(), Some(number));
}

/// The library's own range would hold every cell up to the farthest, which can take gigabytes.
fn filled_cells(book: &mut Sheets<Cursor<&[u8]>>, name: &str) -> Result<Vec<Placed>, calamine::Error> {
    let placed = |cell: calamine::Cell<DataRef<'_>>| (cell.get_position(), cell.get_value().clone().into());
    let mut cells = Vec::new();
    let mut keep = |cell: Placed| match &cell.1 {
        Data::Empty => {}
        Data::String(text) if text.trim().is_empty() => {}
        _ => cells.push(cell),
    };
    match book {
        Sheets::Xlsx(book) => {
            let mut reader = book.worksheet_cells_reader(name)?;
            while let Some(cell) = reader.next_cell()? {
                keep(placed(cell));
            }
        }
        Sheets::Xlsb(book) => {
            let mut reader = book.worksheet_cells_reader(name)?;
            while let Some(cell) = reader.next_cell()? {
                keep(placed(cell));
            }
        }
        _ => {
            let range = book.worksheet_range(name)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                keep(((top + row as u32, left + column as u32), cell.clone()));
            }
        }
    }
    cells.sort_by_key(|&(place, _)| place);
    Ok(cells)
}

/// Whether a zip archive is a workbook's, by the names in it.
fn is_other_archive(bytes: &[u8]) -> bool {
    let has = |name: &str| memchr::memmem::find(bytes, name.as_bytes()).is_some();
    bytes.starts_with(b"PK") && !["xl/", "[Content_Types]", "mimetype"].into_iter().any(has)
}

impl Sheet {
    /// Reads the sheet that is `wanted`, or else the first that is shown and has cells.
    pub(crate) fn open(mut source: Source<'_>, wanted: Option<&str>) -> Result<Self, Error> {
        let file = source.name;
        let mut bytes = Vec::new();
        source.bytes.read_to_end(&mut bytes).map_err(|error| Error::io(&file, &error))?;
        if is_other_archive(&bytes) {
            return Err(Error::file(
                &file,
                "this is a zip archive; unpack it, or pipe `unzip -p FILE` into -",
            ));
        }
        let mut book = guarded(&file, FORMAT, || {
            calamine::open_workbook_auto_from_rs(Cursor::new(bytes.as_slice()))
                .map_err(|_| "it is damaged, or has a password")
        })?;
        let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let all: Vec<String> = sheets.clone().map(|sheet| sheet.name.clone()).collect();
        let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
        let mut candidates: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
        if let Some(wanted) = wanted {
            let by_position =
                || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < all.len());
            let index = find_name(&all, wanted).or_else(by_position).ok_or_else(|| {
                Error::file(
                    &file,
                    format!("there is no sheet {}; the sheets are {}", quoted(wanted), listed(&all)),
                )
            })?;
            candidates = vec![all[index].clone()];
        }
        for (index, name) in candidates.iter().enumerate() {
            let mut cells = guarded(&file, FORMAT, || filled_cells(&mut book, name))?;
            let used: BTreeSet<u32> = cells.iter().map(|&((_, column), _)| column).collect();
            let Some(&left) = used.first() else { continue };
            let right =
                used.iter().fold(left, |right, &next| if next - right > WIDEST_GAP { right } else { next });
            let strays: Vec<Placed> = cells.extract_if(.., |((_, column), _)| *column > right).collect();
            let warning = strays.first().map(|&((row, column), _)| {
                let (count, row, column) = (strays.len(), u64::from(row) + 1, u64::from(column) + 1);
                format!("left out {count} cell(s) far to the right of the table, the first in row {row}, column {column}")
            });
            let others = &candidates[index + 1..];
            let note = (!others.is_empty()).then(|| {
                format!(
                    "read the sheet {}, and not {}; choose one with --sheet",
                    quoted(name),
                    listed(others)
                )
            });
            return Ok(Self {
                file,
                fingerprint: source.fingerprint,
                note,
                warning,
                keeps_blank_rows: false,
                margin: left as usize,
                width: (right - left) as usize + 1,
                cells,
                next: (0, 0),
            });
        }
        Err(Error::file(&file, "the sheet is empty"))
    }

    /// The first rows that are not blank, with about so many cells in all.
    pub(crate) fn head(&mut self, cells: usize) -> Block {
        /// Enough to find a header under its titles.
        const LEAST_ROWS: usize = 40;
        let mut block = Block::default();
        self.fill(&mut block, (cells / self.width).max(LEAST_ROWS));
        self.next = (0, 0);
        block
    }

    /// Fills an empty block with up to so many rows.
    pub(crate) fn fill(&mut self, block: &mut Block, rows: usize) {
        while let Some(&((filled_row, _), _)) =
            self.cells.get(self.next.0).filter(|_| block.rows.len() < rows)
        {
            let row = if self.keeps_blank_rows { self.next.1 } else { filled_row };
            let first = block.add_cells(self.width);
            for ((_, column), cell) in
                self.cells[self.next.0..].iter().take_while(|((own, _), _)| *own == row)
            {
                set(block, first + *column as usize - self.margin, cell);
                self.next.0 += 1;
            }
            block.end_row(u64::from(row) + 1, false);
            block.blank_rows += u64::from(row - self.next.1);
            self.next.1 = row.saturating_add(1);
        }
        block.ends_with_total = self.next.0 == self.cells.len() && is_total(block.last().written(0));
    }
}
