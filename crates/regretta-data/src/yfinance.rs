//! Quotes as yfinance gives them: a column for each pair of a field, such as `Close`, and a ticker.

use crate::block::Record;

/// The closing prices: their columns, and their tickers.
pub(crate) type Closings = Vec<(usize, String)>;

/// Takes the columns' pairs of names, in either order. Prices adjusted for dividends and splits come first, unless
/// only some tickers have them: yfinance adds an empty `Adj Close` for each one that it failed to fetch.
fn closings(pairs: &[(usize, [&str; 2])]) -> Option<Closings> {
    let [adjusted, plain] = ["Adj Close", "Close"].map(|field| {
        let ticker = |&(column, pair): &(usize, [&str; 2])| {
            let level = pair.iter().position(|name| name.eq_ignore_ascii_case(field))?;
            Some((column, pair[1 - level].to_owned()))
        };
        pairs.iter().filter_map(ticker).collect::<Closings>()
    });
    Some(if adjusted.len() >= plain.len() { adjusted } else { plain }).filter(|found| !found.is_empty())
}

/// A header of two or three rows, as pandas writes it to a CSV file or a workbook.
pub(crate) struct Header {
    pub(crate) rows: usize,
    pub(crate) time_name: String,
    pub(crate) closings: Closings,
}

/// The header that starts at the first of these records, if it is yfinance's.
pub(crate) fn header(records: &[Record<'_>]) -> Option<Header> {
    let [upper, lower, rest @ ..] = records else { return None };
    let mut levels = [upper.text(0), lower.text(0)].map(str::to_ascii_lowercase);
    levels.sort();
    let index_row = rest.first().filter(|record| record.cells().skip(1).all(str::is_empty));
    // Older versions leave the two levels without names.
    let has_levels = levels == ["price", "ticker"] || (levels == ["", ""] && index_row.is_some());
    if !has_levels || upper.len() != lower.len() {
        return None;
    }
    let mut pairs = Vec::new();
    let mut above = "";
    for column in 1..upper.len() {
        // A workbook merges equal cells of the upper row, which leaves all but the first empty.
        above = Some(upper.text(column)).filter(|name| !name.is_empty()).unwrap_or(above);
        pairs.push((column, [above, lower.text(column)]));
    }
    Some(Header {
        rows: 2 + usize::from(index_row.is_some()),
        time_name: index_row.map_or("Date", |record| record.text(0)).to_owned(),
        closings: closings(&pairs)?,
    })
}

/// The closing prices among columns named like `('Close', 'AAA')`, as in Parquet and in a frame.
pub(crate) fn closings_by_name(names: &[String]) -> Option<Closings> {
    let pairs = names.iter().enumerate().filter_map(|(column, name)| {
        let (upper, lower) = name.strip_prefix("('")?.strip_suffix("')")?.split_once("', '")?;
        Some((column, [upper, lower]))
    });
    closings(&pairs.collect::<Vec<_>>())
}
