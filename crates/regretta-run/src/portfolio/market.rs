//! From quotes to relatives, with the checks that catch the usual mix-ups.

use libm::log;
use regretta_data::find_name;

use super::{Fund, Quotes, Settings};
use crate::series::goes_back;
use crate::{Error, Monitor, Series};

/// With fewer rows than this, how the numbers move says too little.
const EVIDENCE: usize = 8;

pub(super) fn check_cells(series: &Series) -> Result<(), Error> {
    let Some(index) = series.values.iter().position(|value| !(1e-60..=1e60).contains(value)) else {
        return Ok(());
    };
    let (width, value) = (series.names.len(), series.values[index]);
    let hint = if value < 0.0 && value > -1.0 {
        "; if these are returns, add 1 to each and pass --input relatives"
    } else {
        ""
    };
    Err(series.error(
        index / width,
        Some(index % width),
        format!("a price or a relative must be positive, got {value}{hint}"),
    ))
}

/// For one column of logarithms: its mean, its mean square, and the mean square of its steps.
fn movement(series: &Series, column: usize) -> (f64, f64, f64) {
    let logs: Vec<f64> = series.rows().map(|row| log(row[column])).collect();
    let mean = |sum: f64| sum / logs.len() as f64;
    let steps = logs.windows(2).map(|pair| (pair[1] - pair[0]) * (pair[1] - pair[0]));
    (
        mean(logs.iter().sum()),
        mean(logs.iter().map(|value| value * value).sum()),
        steps.sum::<f64>() / (logs.len() - 1).max(1) as f64,
    )
}

/// Relatives scatter afresh about 1 in every row, so their steps are larger than their distance from 1.
/// Prices wander, so their steps are far smaller.
pub(super) fn check_kind(series: &Series, settings: &Settings, monitor: &dyn Monitor) -> Result<(), Error> {
    let rows = series.rows().len();
    if settings.trust_input || rows < 2 {
        return Ok(());
    }
    let columns: Vec<_> = (0..series.names.len()).map(|column| movement(series, column)).collect();
    let refuse = |problem: &str| {
        Err(Error::input(format!("{}: {problem}, or --trust-input if that is wrong", series.source)))
    };
    if settings.input == Some(Quotes::Relatives) {
        let is_price = |&(mean, square, steps): &(f64, f64, f64)| {
            mean.abs() > 1.5 || (rows >= EVIDENCE && square > 0.01 && steps > 0.0 && steps < 0.05 * square)
        };
        let is_rebased = rows >= EVIDENCE
            && columns.iter().all(|&(_, square, steps)| steps > 0.0 && steps < 0.05 * square);
        return match columns.iter().position(is_price).or(is_rebased.then_some(0)) {
            Some(column) => refuse(&format!(
                "column {:?} looks like prices, not relatives; pass --input prices",
                series.names[column]
            )),
            None => Ok(()),
        };
    }
    let near_one = columns.iter().all(|&(mean, ..)| mean.abs() < 0.1);
    let (square, steps) =
        columns.iter().fold((0.0, 0.0), |sums, column| (sums.0 + column.1, sums.1 + column.2));
    let starts_at_one = series.rows().next().is_some_and(|row| row.iter().all(|&value| value == 1.0));
    if near_one && steps > square && !(starts_at_one && rows < 4 * EVIDENCE) {
        let problem = "the numbers scatter about 1, like relatives and unlike prices; pass --input relatives";
        if rows >= EVIDENCE || settings.input.is_none() {
            return refuse(problem);
        }
        monitor.warn(&format!("{}: {problem} if they are", series.source));
    }
    Ok(())
}

fn check_order(series: &Series, fund: &Fund) -> Result<(), Error> {
    series.refuse_newest_first()?;
    let earlier = fund.last_instant.into_iter().chain(series.instants.iter().copied());
    let first = usize::from(fund.last_instant.is_none());
    let stalls = earlier
        .zip(series.instants.iter().skip(first))
        .position(|(earlier, &later)| earlier == later || goes_back(earlier, later));
    match stalls.map(|position| position + first) {
        Some(0) => Err(series.error(0, None, "this date is not after the last one in the state")),
        Some(row) => Err(series.error(
            row,
            None,
            "this date is not after the one above; sort the rows oldest first, one for each date",
        )),
        None => Ok(()),
    }
}

/// The relatives of each period that the series completes. The fund remembers where it ends.
pub(super) fn relatives(series: &Series, fund: &mut Fund) -> Result<Vec<f64>, Error> {
    if series.names.len() != fund.assets.len() {
        return Err(Error::input(format!(
            "the state has {} assets, and the data have {}",
            fund.assets.len(),
            series.names.len()
        )));
    }
    // An array's columns have no names but their positions.
    let is_named = |names: &[String]| (1..).zip(names).any(|(position, name)| name.parse() != Ok(position));
    let differs =
        series.names.iter().zip(&fund.assets).find(|(given, held)| find_name(&[given], held).is_none());
    if let Some((given, held)) = differs.filter(|_| is_named(&series.names) && is_named(&fund.assets)) {
        return Err(Error::input(format!("the data have the asset {given:?} where the state has {held:?}")));
    }
    check_order(series, fund)?;
    fund.last_instant = series.instants.last().copied();
    if fund.settings.input == Some(Quotes::Relatives) {
        return Ok(series.values.clone());
    }
    let mut relatives = Vec::with_capacity(series.values.len());
    for prices in series.rows() {
        let before = fund.last_prices.replace(prices.to_vec()).unwrap_or_default();
        relatives.extend(prices.iter().zip(before).map(|(price, before)| price / before));
    }
    Ok(relatives)
}
