//! A long table, with a row for each date and asset in any order, as a wide one.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use regretta_data::{Column, ErrorKind, Frame, Input, MAX_COLUMNS, Table};

use super::market::{PRICE_NAMES, quote};
use super::{Flags, MAX_KEPT, Rebalancing};
use crate::session::{BadRows, Caller, Job, Reshaped, Stored, table};
use crate::timeline::Instant;
use crate::{Error, Monitor, Reading, keep_apart, pulse};

struct Pivot {
    time_column: usize,
    asset_column: usize,
    price_column: usize,
    /// Each time, with its text.
    times: IndexMap<[u64; 2], (Instant, String)>,
    assets: IndexSet<String>,
    /// The time, the asset and the price of each row that has one.
    prices: Vec<(usize, usize, f64)>,
    seen: HashSet<(usize, usize)>,
}

impl Pivot {
    fn new(table: &Table<'_>, by: &str, price: Option<&str>) -> Result<Self, Error> {
        let refused = |problem: &str| Error::input(format!("{}: {problem}", table.name()));
        let asset_column = table.find(by)?;
        let time_column = table.time_column().filter(|&column| column != asset_column);
        let time_column = time_column.ok_or_else(|| refused("a long table needs a column of dates"))?;
        let is_other =
            |&column: &usize| column != asset_column && !table.is_time(column) && !table.is_unnamed(column);
        let others: Vec<usize> = (0..table.names().len()).filter(is_other).collect();
        let price_column = match (price, &others[..]) {
            (Some(name), _) => table.find(name)?,
            (None, &[only]) => only,
            (None, _) => (PRICE_NAMES.iter().find_map(|name| table.position(name)))
                .ok_or_else(|| refused("name the column of prices with --price"))?,
        };
        Ok(Self {
            time_column,
            asset_column,
            price_column,
            times: IndexMap::new(),
            assets: IndexSet::new(),
            prices: Vec::new(),
            seen: HashSet::new(),
        })
    }

    fn take(&mut self, table: &Table<'_>) -> Result<(), regretta_data::Error> {
        let date = table.text(self.time_column);
        let instant = table.instant(self.time_column)?;
        let instant =
            instant.ok_or_else(|| table.error(self.time_column, format!("{date:.60?} is not a date")))?;
        let name = table.text(self.asset_column);
        if name.is_empty() {
            return Err(table.error(self.asset_column, "the asset's name is missing"));
        }
        let Some(price) = quote(table, self.price_column)? else { return Ok(()) };
        let entry = self.times.entry(instant.map(f64::to_bits));
        let time = entry.index();
        entry.or_insert_with(|| (instant, date.to_owned()));
        let (asset, _) = self.assets.insert_full(name.to_owned());
        if !self.seen.insert((time, asset)) {
            return Err(table.error(self.price_column, format!("{name:.60?} has a price for {date} already")));
        }
        let (times, assets) = (self.times.len(), self.assets.len());
        if assets >= MAX_COLUMNS || times.saturating_mul(assets) > MAX_KEPT {
            let problem =
                format!("{times} dates of {assets} assets are too many; is this the column of assets?");
            return Err(table.error(self.asset_column, problem).fatal());
        }
        self.prices.push((time, asset, price));
        Ok(())
    }

    /// The dates come oldest first, and the assets as they were listed, which is their order in a daily run too.
    fn into_frame(mut self, name: &str) -> Result<Frame, Error> {
        let times = &self.times;
        let mut order: Vec<usize> = (0..times.len()).collect();
        order.sort_by(|&a, &b| times[a].0[0].total_cmp(&times[b].0[0]));
        if !order.is_sorted_by(|&a, &b| times[a].0[1] < times[b].0[1]) {
            let problem = "the order of the dates depends on whether the day or the month comes first";
            return Err(Error::input(format!("{name}: {problem}; pass --date-order dmy or mdy")));
        }
        let mut rows = vec![0; times.len()];
        order.iter().enumerate().for_each(|(row, &time)| rows[time] = row);
        self.prices.sort_by_key(|&(time, ..)| rows[time]);

        let mut listed = IndexMap::new();
        for (time, asset, price) in self.prices {
            listed.entry(asset).or_insert_with(|| vec![f64::NAN; times.len()])[rows[time]] = price;
        }
        let dates = Column::Texts(order.iter().map(|&time| Some(times[time].1.clone())).collect());
        let prices =
            listed.into_iter().map(|(asset, prices)| (self.assets[asset].clone(), Column::Numbers(prices)));
        let columns = [("date".to_owned(), dates)].into_iter().chain(prices).collect();
        Ok(Frame { name: name.to_owned(), columns, ..Frame::default() })
    }
}

fn read(
    input: &mut Input<'_>,
    job: &Job<Flags>,
    by: &str,
    price: Option<&str>,
    monitor: &dyn Monitor,
) -> Result<(Frame, Reshaped), Error> {
    let mut bad_rows = BadRows::new(job.on_bad_row);
    let mut pivot = None;
    if let Input::Table(table) = input {
        table.allow_keys([by]);
    }
    let mut rows = 0;
    loop {
        let taken = match input.advance() {
            Ok(false) => break,
            Ok(true) if job.keeping.state.is_some() && input.ends_mid_line() && job.resume => {
                let problem = "the last line has no line ending, so its date may be half written";
                return Err(Error::input(format!(
                    "{}: {problem}; end the line, and run again",
                    input.name()
                )));
            }
            Ok(true) => match (table(input)?, &mut pivot) {
                (table, Some(pivot)) => Pivot::take(pivot, table),
                (table, None) => pivot.insert(Pivot::new(table, by, price)?).take(table),
            },
            Err(error) if error.kind == ErrorKind::Row => Err(error),
            Err(error) => return Err(error.into()),
        };
        taken.or_else(|error| bad_rows.skip(error, monitor))?;
        if job.keeping.state.is_some() && input.ends_mid_line() {
            monitor.warn(&format!(
                "{}, line {}: the last line has no line ending, so it may be half written; it is taken as it is",
                input.name(),
                input.line()
            ));
        }
        rows += 1;
        pulse(monitor, rows)?;
    }
    let empty = Frame {
        name: input.name().to_owned(),
        columns: vec![("date".to_owned(), Column::Texts(Vec::new()))],
        ..Frame::default()
    };
    let frame = pivot.map_or(Ok(empty), |pivot| pivot.into_frame(input.name()))?;
    Ok((frame, Reshaped { bad_rows: bad_rows.count, finding: bad_rows.finding(rows), hash: input.hash() }))
}

/// The job's input as a wide table, if its flags or its state say that it is a long one.
pub(super) fn widened(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Option<(Frame, Reshaped)>, Error> {
    let state = job.keeping.state.as_deref();
    // The session says what is wrong with a state that does not open.
    let stored = state.filter(|path| path.is_file()).and_then(|path| Stored::load::<Rebalancing>(path).ok());
    let (mut settings, earlier) = stored.map_or_else(
        || (job.flags.settings.clone(), Reading::default()),
        |stored| (stored.state.settings, stored.progress.reading),
    );
    settings.continued(&job.flags.settings)?;
    let Some(by) = &settings.by else { return Ok(None) };
    let file = caller.frame.is_none().then_some(job.file.as_path());
    keep_apart(file, &[job.flags.decisions.as_deref(), state, caller.report])?;
    let keep_waiting = || caller.monitor.keep_waiting();
    let mut reading = job.reading.clone().continuing(&earlier);
    let mut input = caller.open(&job.file, &mut reading, Some(by), &keep_waiting)?;
    read(&mut input, job, by, settings.price.as_deref(), caller.monitor).map(Some)
}
