//! Notices rows that are not one series in the order of its times.

use hashbrown::HashSet;
use regretta_data::Table;

/// The first rows are all looked at. Of the later ones a sample will do, and keeps a long run fast.
const FIRST_ROWS: u64 = 4096;
const LATER_STRIDE: u64 = 61;
const MAX_KEYS: usize = 16;
const EVIDENCE: usize = 12;
/// In days. Logs are a little out of order, and clocks are put back.
const SLACK: f64 = 2.0 / 24.0;

/// A column that may name the series, while none of its values has had a time twice.
struct Key {
    column: usize,
    values: HashSet<u64>,
    pairs: HashSet<(u64, u64)>,
}

pub(crate) struct Order {
    time: usize,
    /// The column of `--issued`. The rows are in its order, and each of its times has its own.
    issued: Option<usize>,
    rows: u64,
    times: HashSet<u64>,
    keys: Vec<Key>,
    /// The latest time so far, if the day comes first and if the month does.
    latest: [f64; 2],
    earliest: f64,
    /// How far a row has been behind the latest, and where the first such row is.
    back: Option<(f64, String)>,
}

impl Order {
    /// For a table that is at its first row.
    pub(crate) fn new(table: &Table<'_>, time: usize, issued: Option<usize>) -> Self {
        let is_name = |&column: &usize| {
            column != time
                && Some(column) != issued
                && table.plain_number(column).is_none_or(|number| number.fract() == 0.0)
        };
        let key = |column| Key { column, values: HashSet::new(), pairs: HashSet::new() };
        let keys = (0..table.names().len()).filter(is_name).take(MAX_KEYS).map(key).collect();
        Self {
            time,
            issued,
            rows: 0,
            times: HashSet::new(),
            keys,
            latest: [f64::MIN; 2],
            earliest: f64::MAX,
            back: None,
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, table: &Table<'_>) {
        self.rows += 1;
        if self.rows <= FIRST_ROWS || self.rows.is_multiple_of(LATER_STRIDE) {
            self.look(table);
        }
    }

    fn look(&mut self, table: &Table<'_>) {
        let Some(stamp) =
            table.stamp(self.issued.unwrap_or(self.time)).ok().flatten().filter(|stamp| stamp.is_calendar)
        else {
            return;
        };
        let now = stamp.days;
        self.earliest = self.earliest.min(now[0]);
        self.latest = [0, 1].map(|reading| self.latest[reading].max(now[reading]));
        let back = (self.latest[0] - now[0]).min(self.latest[1] - now[1]);
        if back > SLACK {
            let (farthest, _) = self.back.get_or_insert_with(|| (back, table.place(table.line())));
            *farthest = farthest.max(back);
        }
        if self.rows <= FIRST_ROWS {
            let time = now[0].to_bits()
                ^ self.issued.and_then(|_| table.digest(self.time)).unwrap_or(0).rotate_left(32);
            self.times.insert(time);
            self.keys.retain_mut(|Key { column, values, pairs }| {
                let value = table.digest(*column).unwrap_or(0);
                values.insert(value);
                pairs.insert((value, time))
            });
        }
    }

    pub(crate) fn finding(&self, table: &Table<'_>) -> Option<String> {
        let name = |column: usize| format!("{:?}", table.names()[column]);
        let (time, rows) = (name(self.time), self.rows.min(FIRST_ROWS) as usize);
        let repeats = rows >= EVIDENCE && 3 * self.times.len() <= 2 * rows;
        // A key's values are about as many as the rows of one time. An amount has far more.
        let is_key = |key: &&Key| {
            (2..=rows / 2).contains(&key.values.len()) && key.values.len() * self.times.len() <= 4 * rows
        };
        if let Some(key) =
            self.keys.iter().filter(is_key).min_by_key(|key| key.values.len()).filter(|_| repeats)
        {
            let key = name(key.column);
            return Some(format!(
                "the times in {time} repeat, once for each value of {key}, so the rows are several series that were taken for one; give each a model of its own with --by {key}"
            ));
        }
        let time = name(self.issued.unwrap_or(self.time));
        let (_, place) =
            self.back.as_ref().filter(|(back, _)| *back > (self.latest[0] - self.earliest) / 40.0)?;
        Some(format!(
            "the times in {time} go back ({place}), so later rows were learnt before earlier ones; sort the rows oldest first"
        ))
    }
}
