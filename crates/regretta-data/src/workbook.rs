//! A workbook's sheet as records.

use std::io::{Cursor, Read};

use calamine::{Data, ExcelDateTime, Range, Reader, SheetType, SheetVisible};

use crate::error::guarded;
use crate::record::Record;
use crate::source::{Fingerprint, Source};
use crate::text::{listed, quoted};
use crate::{Error, find_name};

const FORMAT: &str = "a workbook";

pub(crate) struct Sheet {
    pub(crate) file: String,
    pub(crate) fingerprint: Fingerprint,
    /// What to tell the user about the choice of the sheet.
    pub(crate) note: Option<String>,
    /// Whether an empty row between rows is a row, as it is when there is one column.
    pub(crate) keeps_blank_rows: bool,
    /// How many rows of empty cells were passed over.
    pub(crate) blank_rows: u64,
    cells: Range<Data>,
    /// The next row, and the one after the last that has a cell.
    next: usize,
    end: usize,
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

fn fill(record: &mut Record, cells: &[Data]) {
    record.reset(0);
    for cell in cells {
        match cell {
            Data::Int(value) => record.push(&value.to_string(), Some(*value as f64)),
            Data::Float(value) => record.push(&value.to_string(), Some(*value)),
            Data::DateTime(time) if time.is_duration() => {
                record.push(&time.as_f64().to_string(), Some(time.as_f64()));
            }
            Data::DateTime(time) => record.push(&time_text(time), None),
            Data::String(text) => record.push(text, None),
            other => record.push(&other.to_string(), None),
        }
    }
}

impl Sheet {
    /// Reads the sheet that is `wanted`, or else the first that is shown and has cells.
    pub(crate) fn open(mut source: Source<'_>, wanted: Option<&str>) -> Result<Self, Error> {
        let file = source.name;
        let mut bytes = Vec::new();
        source.bytes.read_to_end(&mut bytes).map_err(|error| Error::io(&file, &error))?;
        let mut book = guarded(&file, FORMAT, || {
            calamine::open_workbook_auto_from_rs(Cursor::new(bytes.as_slice()))
                .map_err(|_| "it is damaged, has a password, or is a zip archive that must be unpacked first")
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
            let cells = guarded(&file, FORMAT, || book.worksheet_range(name))?;
            let has_text = |row: &[Data]| row.iter().any(|cell| !cell.to_string().trim().is_empty());
            let Some(last) = cells.rows().rposition(has_text) else { continue };
            let others = &candidates[index + 1..];
            let note = (!others.is_empty()).then(|| {
                format!(
                    "read the sheet {}, and not {}; choose one with --sheet",
                    quoted(name),
                    listed(others)
                )
            });
            let fingerprint = source.fingerprint;
            return Ok(Self {
                file,
                fingerprint,
                note,
                keeps_blank_rows: false,
                blank_rows: 0,
                cells,
                next: 0,
                end: last + 1,
            });
        }
        Err(Error::file(&file, "the sheet is empty"))
    }

    /// The number of empty columns left of the first cell.
    pub(crate) fn margin(&self) -> usize {
        self.cells.start().map_or(0, |(_, column)| column as usize)
    }

    fn load(&self, row: usize, record: &mut Record) {
        fill(record, &self.cells[row]);
        record.line = self.cells.start().map_or(0, |(first, _)| u64::from(first)) + row as u64 + 1;
    }

    /// The first rows that are not blank, with about so many cells in all.
    pub(crate) fn head(&self, cells: usize) -> Vec<Record> {
        /// Enough to find a header under its titles.
        const LEAST_ROWS: usize = 40;
        let record = |row| {
            let mut record = Record::default();
            self.load(row, &mut record);
            record
        };
        let rows = (cells / self.cells.width()).max(LEAST_ROWS);
        (0..self.end).map(record).filter(|record| !record.is_blank()).take(rows).collect()
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.next == self.end
    }

    /// Reads the next row. Returns whether there was one.
    pub(crate) fn read(&mut self, record: &mut Record) -> bool {
        while !self.is_at_end() {
            self.load(self.next, record);
            self.next += 1;
            if self.keeps_blank_rows || !record.is_blank() {
                return true;
            }
            self.blank_rows += 1;
        }
        false
    }
}
