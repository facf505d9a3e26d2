//! The rows that a state holds, each by its time or id and a digest of its values.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

/// Past this many rows, the older half is forgotten.
pub(super) const MAX_ROWS: usize = 1_000_000;
pub(super) const DAY: i64 = 86_400_000_000;

/// A time in microseconds or the digest of an id, and a digest of the values.
pub(super) type Row = (i64, u32);

/// The rows of one series, in the order in which they were taken.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Packed")]
struct Series {
    rows: Vec<Row>,
    /// The latest time that has been forgotten.
    horizon: Option<i64>,
}

/// Times as runs of equal steps, and digests as hexadecimal digits.
#[derive(Serialize, Deserialize)]
struct Packed {
    steps: Vec<(i64, u32)>,
    digests: String,
    horizon: Option<i64>,
}

impl Serialize for Series {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut steps: Vec<(i64, u32)> = Vec::new();
        let mut digests = String::with_capacity(8 * self.rows.len());
        let mut last = 0;
        for &(time, digest) in &self.rows {
            let step = time.wrapping_sub(std::mem::replace(&mut last, time));
            match steps.last_mut() {
                Some((known, count)) if *known == step => *count += 1,
                _ => steps.push((step, 1)),
            }
            digests.extend(
                (0..8)
                    .rev()
                    .map(|place| char::from(b"0123456789abcdef"[(digest >> (4 * place) & 15) as usize])),
            );
        }
        Packed { steps, digests, horizon: self.horizon }.serialize(serializer)
    }
}

impl TryFrom<Packed> for Series {
    type Error = &'static str;

    fn try_from(Packed { steps, digests, horizon }: Packed) -> Result<Self, Self::Error> {
        let steps = steps.into_iter().flat_map(|(step, count)| std::iter::repeat_n(step, count as usize));
        let mut time = 0i64;
        let row = |(row, step): (usize, i64)| {
            time = time.wrapping_add(step);
            Some((time, u32::from_str_radix(digests.get(8 * row..8 * row + 8)?, 16).ok()?))
        };
        let rows = steps.enumerate().map(row).collect::<Option<_>>().ok_or("each row needs a digest")?;
        Ok(Self { rows, horizon })
    }
}

/// Each series' rows, by a digest of its key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Index {
    series: BTreeMap<u64, Series>,
    /// While no file has shown whether the day or the month comes first: each day as it was taken, and the other.
    pub(super) other_days: BTreeMap<i64, i64>,
}

impl Index {
    /// Adds rows. Returns whether older ones had to be forgotten.
    pub(super) fn extend(&mut self, rows: impl Iterator<Item = (u64, Row)>) -> bool {
        rows.for_each(|(key, row)| self.series.entry(key).or_default().rows.push(row));
        let total: usize = self.series.values().map(|series| series.rows.len()).sum();
        let is_full = total > MAX_ROWS;
        if is_full {
            for Series { rows, horizon } in self.series.values_mut() {
                let kept = (rows.len() as u64 * MAX_ROWS as u64 / 2).div_ceil(total as u64) as usize;
                *horizon = rows.drain(..rows.len() - kept).map(|(time, _)| time).max().max(*horizon);
            }
        }
        is_full
    }

    /// Gives rows the values that they have now, and adds rows that were left out, so that each is named only once.
    pub(super) fn acknowledge(&mut self, mut changes: HashMap<(u64, Row), u32>, late: &[(u64, Row)]) {
        for (&key, series) in &mut self.series {
            if changes.is_empty() {
                break;
            }
            series.rows.iter_mut().for_each(|row| row.1 = changes.remove(&(key, *row)).unwrap_or(row.1));
        }
        for &(key, row) in late {
            // The last row stays the last, as it says how far the series has come.
            let rows = &mut self.series.entry(key).or_default().rows;
            rows.insert(rows.len().saturating_sub(1), row);
        }
    }

    /// Learns how the dates so far were meant.
    pub(super) fn settle_dates(&mut self, is_month_first: bool) {
        let days = std::mem::take(&mut self.other_days);
        if is_month_first && !days.is_empty() {
            for (time, _) in self.series.values_mut().flat_map(|series| &mut series.rows) {
                *time = days.get(&time.div_euclid(DAY)).map_or(*time, |day| day * DAY + time.rem_euclid(DAY));
            }
        }
    }
}

/// What the index says of a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lookup {
    New,
    Held,
    /// The state holds this time or id with other values.
    Changed,
    /// It is new, but before the latest row of its series.
    Late,
    /// It is not after the rows that have been forgotten.
    Forgotten,
    /// The input begins among rows of the latest time, and some of those are equal.
    Unclear,
}

/// One series as a run found it, sorted.
struct Sorted {
    rows: Vec<Row>,
    /// At the first of equal rows, how many the input has had; at the first of a time, how many of that time.
    matched: Vec<[u32; 2]>,
    latest: i64,
    horizon: Option<i64>,
    has_ties: bool,
    /// Whether some rows of the latest time are equal.
    ends_in_copies: bool,
    /// Whether the input has had a row before the latest time.
    began_earlier: bool,
}

/// The index as a run found it, for looking up the rows of one input.
pub(super) struct Matcher {
    series: HashMap<u64, Sorted>,
    changed: Vec<(u64, Row)>,
    /// Whether the times often go back.
    pub(super) is_unordered: bool,
    pub(super) has_ties: bool,
    pub(super) has_forgotten: bool,
}

impl Matcher {
    pub(super) fn new(index: &Index) -> Self {
        let (mut steps, mut back_steps) = (0, 0);
        let sorted = |(&key, Series { rows, horizon }): (&u64, &Series)| {
            let latest = rows.last()?.0;
            steps += rows.len();
            back_steps += rows.windows(2).filter(|pair| pair[1].0 < pair[0].0).count();
            let mut rows = rows.clone();
            rows.sort_unstable();
            let has_ties = rows.windows(2).any(|pair| pair[0].0 == pair[1].0);
            let ends_in_copies = rows.windows(2).any(|pair| pair[0] == pair[1] && pair[0].0 == latest);
            let matched = vec![[0; 2]; rows.len()];
            Some((
                key,
                Sorted {
                    rows,
                    matched,
                    latest,
                    horizon: *horizon,
                    has_ties,
                    ends_in_copies,
                    began_earlier: false,
                },
            ))
        };
        let series: HashMap<u64, Sorted> = index.series.iter().filter_map(sorted).collect();
        Self {
            is_unordered: back_steps >= 3 && 20 * back_steps > steps,
            has_ties: series.values().any(|series| series.has_ties),
            has_forgotten: series.values().any(|series| series.horizon.is_some()),
            changed: Vec::new(),
            series,
        }
    }

    /// Whether the series' remembered rows lie on both sides of this time.
    pub(super) fn spans(&self, key: u64, time: i64) -> bool {
        self.series
            .get(&key)
            .is_some_and(|Sorted { rows, .. }| (rows[0].0..=rows[rows.len() - 1].0).contains(&time))
    }

    /// Looks up the input's next row. Times have an order, and ids have none.
    pub(super) fn find(&mut self, key: u64, row @ (time, _): Row, is_timed: bool) -> Lookup {
        let Some(series) = self.series.get_mut(&key) else { return Lookup::New };
        let rows = &series.rows;
        if is_timed && time > series.latest && time > rows[rows.len() - 1].0 {
            return Lookup::New;
        }
        let start = rows.partition_point(|known| known.0 < time);
        let peers = &rows[start..start + rows[start..].partition_point(|known| known.0 == time)];
        series.began_earlier |= time < series.latest;
        let begins_here = is_timed && time == series.latest && !series.began_earlier;
        if begins_here && series.ends_in_copies {
            return Lookup::Unclear;
        }
        let first = start + peers.partition_point(|known| *known < row);
        let used = series.matched.get(first).map_or(0, |matched| matched[0] as usize);
        if rows.get(first + if is_timed { used } else { 0 }) == Some(&row) {
            series.matched[first][0] += 1;
            series.matched[start][1] += 1;
            return Lookup::Held;
        }
        let lacks_one = !peers.is_empty() && (!is_timed || (series.matched[start][1] as usize) < peers.len());
        if is_timed && series.horizon >= Some(time) {
            Lookup::Forgotten
        } else if lacks_one && !(begins_here && series.has_ties) {
            series.matched[start][1] += 1;
            self.changed.push((key, row));
            Lookup::Changed
        } else if is_timed && time < series.latest {
            Lookup::Late
        } else {
            Lookup::New
        }
    }

    /// For each changed row, the held row of its time that the input did not have, and the new digest.
    pub(super) fn changes(&mut self) -> HashMap<(u64, Row), u32> {
        let pair = |(key, (time, digest)): (u64, Row)| {
            let Sorted { rows, matched, .. } = self.series.get_mut(&key)?;
            let mut at = rows.partition_point(|known| known.0 < time);
            while rows.get(at)?.0 == time {
                let copies = rows[at..].partition_point(|known| *known == rows[at]);
                if (matched[at][0] as usize) < copies {
                    matched[at][0] += 1;
                    return Some(((key, rows[at]), digest));
                }
                at += copies;
            }
            None
        };
        std::mem::take(&mut self.changed).into_iter().filter_map(pair).collect()
    }
}
