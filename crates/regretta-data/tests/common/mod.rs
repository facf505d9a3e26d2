//! Tables in words, so that they can be compared.

use regretta_data::{Error, Input, Options, Table};

pub(crate) fn open<'a>(text: &'a str, options: &Options) -> Table<'a> {
    Input::from_bytes("f", text.as_bytes(), options).and_then(Input::into_table).unwrap()
}

/// The current row.
pub(crate) fn cells(table: &Table<'_>) -> Result<Vec<String>, Error> {
    (0..table.names().len()).map(|column| table.cell(column).map(|cell| format!("{cell:?}"))).collect()
}

/// A table's names and its rows, or svmlight's labels and features.
pub(crate) fn rows_of(mut input: Input<'_>) -> Result<Vec<Vec<String>>, Error> {
    let mut rows = Vec::new();
    if let Input::Table(table) = &input {
        rows.push(table.names().iter().map(|name| name.to_lowercase()).collect());
    }
    while input.advance()? {
        rows.push(match &input {
            Input::Table(table) => cells(table)?,
            Input::Svmlight(sparse) => vec![sparse.label().to_owned(), format!("{:?}", sparse.features())],
        });
    }
    Ok(rows)
}

pub(crate) fn rows(bytes: &[u8], options: &Options) -> Result<Vec<Vec<String>>, Error> {
    rows_of(Input::from_bytes("f", bytes, options)?)
}

pub(crate) fn column(text: &str, column: usize, options: &Options) -> Vec<String> {
    rows(text.as_bytes(), options)
        .unwrap()
        .into_iter()
        .skip(1)
        .map(|mut row| row.swap_remove(column))
        .collect()
}
