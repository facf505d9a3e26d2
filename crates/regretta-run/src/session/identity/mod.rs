//! Which rows of an input a state already holds: by their ids, else by their times, else by the input as a whole.

mod content;
mod index;
mod shingles;
mod values;

use hashbrown::{HashMap, HashSet};
use regretta_data::{DateOrder, Input, Table, chain_digests, date_text, fold};
use serde::{Deserialize, Serialize};

use content::{Inputs, Likeness, Recogniser};
use index::{DAY, Index, Lookup, Matcher, Row};
use values::Values;

use super::replay::{Player, Roles};
use crate::Error;
use crate::state::digest;

/// What a state knows of the rows that it holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Known {
    /// The columns of `--id` and of `--time`.
    id: Vec<String>,
    pub(super) stated_time: Option<String>,
    /// The columns of the first input, which alone are compared: the time, and those with the values.
    time: Option<String>,
    columns: Option<Vec<String>>,
    index: Index,
    inputs: Inputs,
}

impl Known {
    /// Takes the user's `--id` and `--time`, and shows the table which columns they are.
    pub(super) fn declare(
        &mut self,
        id: &[String],
        time: Option<&str>,
        input: &mut Input<'_>,
    ) -> Result<(), Error> {
        let differ = |old: &[String], new: &[String]| {
            !old.iter().map(|name| fold(name)).eq(new.iter().map(|name| fold(name)))
        };
        let time: Vec<String> = time.map(str::to_owned).into_iter().collect();
        let has_new_time = !time.is_empty() && self.id.is_empty() && differ(self.time.as_slice(), &time);
        if has_new_time || (!id.is_empty() && differ(&self.id, id)) {
            // The rows so far were not indexed this way, so only their inputs are known from now on.
            self.index = Index::default();
            self.inputs.lose_index();
            self.id = id.to_vec();
        }
        self.stated_time = time.into_iter().next().or(self.stated_time.take());
        if self.id.is_empty() && self.stated_time.is_none() {
            return Ok(());
        }
        let Input::Table(table) = input else {
            return Err(Error::input(
                "svmlight has no columns for --id or --time; name the input with --input-id",
            ));
        };
        if let Some(name) = &self.stated_time {
            table.set_time_column(table.find(name)?);
        }
        if let [only] = &self.id[..] {
            table.set_index(table.find(only)?);
        }
        Ok(())
    }
}

/// How a row stands to those that the state holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    New,
    /// It is new, but its time is before the state's latest.
    Late,
    /// The same, for a task that cannot go back in time.
    TooLate,
    Held,
    /// The state has come past its time, and does not remember the rows of that time.
    Passed,
    /// The state holds its time or id with other values.
    Changed,
    /// A row above has the same id.
    Duplicate {
        is_changed: bool,
    },
    /// So far the input begins as a held one does.
    Alike,
    /// Up to here it is a held input, unless that is by chance.
    Repeat,
    /// The rows above were alike, and the input is not the same after all.
    Parted,
    /// Its latest rows stand inside a held input.
    Overlap,
}

enum Basis {
    Ids(Vec<usize>),
    Times,
    Content,
}

/// Follows one input, row by row.
pub(super) struct Identity {
    basis: Basis,
    time: Option<usize>,
    series: Vec<usize>,
    needs_order: bool,
    values: Values,
    matcher: Matcher,
    recogniser: Recogniser,
    /// This input's ids, and the series of which it has had a new row.
    ids: HashMap<i64, u32>,
    begun: HashSet<u64>,
    last_time: Option<i64>,
    /// What the index is yet to get.
    fresh: Vec<(u64, Row)>,
    unclear: Vec<(u64, Row)>,
    too_late: Vec<(u64, Row)>,
    other_days: Vec<(i64, i64)>,
    /// The time that a row came too late for.
    reached: String,
    is_indexed: bool,
    takes_all: bool,
    /// A digest of the current row.
    pub(super) row: u64,
}

fn microseconds(days: f64, is_calendar: bool) -> i64 {
    (days * if is_calendar { DAY as f64 } else { 1e6 }).round() as i64
}

impl Identity {
    /// `name` is that of `--input-id`. With `takes_all` the rows count whatever their verdict.
    pub(super) fn new(
        known: &mut Known,
        Roles { time: own_time, reads, series, needs_order }: Roles,
        input: &Input<'_>,
        name: Option<&str>,
        takes_all: bool,
    ) -> Result<Self, Error> {
        let (mut basis, mut time, mut columns) = (Basis::Content, None, Vec::new());
        if let Input::Table(table) = input {
            time = own_time.or_else(|| table.position(known.time.as_ref()?));
            // A counter such as `day` or `index` may start anew in each file, so it takes the user's or the task's word.
            let is_calendar =
                |time| table.stamp(time).is_ok_and(|stamp| stamp.is_none_or(|stamp| stamp.is_calendar));
            time = time.filter(|&time| known.stated_time.is_some() || needs_order || is_calendar(time));
            known.time = time.map(|time| table.names()[time].clone()).or(known.time.take());
            let is_value =
                |&column: &usize| Some(column) != time && !table.is_unnamed(column) && reads[column];
            let names = known.columns.get_or_insert_with(|| {
                (0..table.names().len()).filter(is_value).map(|column| fold(&table.names()[column])).collect()
            });
            columns = names.iter().filter_map(|name| Some((table.position(name)?, digest(name)))).collect();
            if let Some(order) = table.conventions().date_order {
                known.index.settle_dates(order == DateOrder::Mdy);
            }
            if !known.id.is_empty() {
                basis = Basis::Ids(known.id.iter().map(|name| table.find(name)).collect::<Result<_, _>>()?);
            } else if time.is_some() {
                basis = Basis::Times;
            }
        }
        let matcher = Matcher::new(&known.index);
        let is_no_clock =
            matcher.is_unordered && matcher.has_ties && known.stated_time.is_none() && !needs_order;
        if is_no_clock && matches!(basis, Basis::Times) {
            // Dates such as birthdays are data, and tell no rows apart.
            basis = Basis::Content;
        }
        Ok(Self {
            is_indexed: !matches!(basis, Basis::Content),
            recogniser: Recogniser::new(&known.inputs, name),
            basis,
            time,
            series,
            needs_order,
            values: Values::new(columns),
            matcher,
            ids: HashMap::new(),
            begun: HashSet::new(),
            last_time: None,
            fresh: Vec::new(),
            unclear: Vec::new(),
            too_late: Vec::new(),
            reached: String::new(),
            other_days: Vec::new(),
            takes_all,
            row: 0,
        })
    }

    /// Judges the row that the input has just moved to. `row` is `None` for one that could not be read.
    #[inline]
    pub(super) fn judge(&mut self, row: Option<&Input<'_>>, player: &dyn Player) -> Result<Verdict, Error> {
        let mut indexed = None;
        self.row = match row {
            None => 0,
            Some(Input::Svmlight(rows)) => rows.digest(),
            Some(Input::Table(table)) => {
                let values = self.values.digest(table);
                let (place, verdict) = self.look_up(table, (values >> 32) as u32, player)?;
                indexed = verdict;
                chain_digests(place, values)
            }
        };
        let likeness = self.recogniser.push(self.row, row, &self.values.columns);
        let is_alike = matches!(likeness, Likeness::Alike | Likeness::Complete | Likeness::Parted);
        // Where the index cannot tell, the rows join it once they are known to be new.
        match likeness {
            Likeness::Complete if !self.takes_all => self.unclear.clear(),
            Likeness::Alike if !self.takes_all => {}
            _ if self.unclear.is_empty() => {}
            _ => self.fresh.append(&mut self.unclear),
        }
        Ok(match (indexed, likeness) {
            (Some(verdict), _) if !(is_alike && self.recogniser.is_unindexed) || self.needs_order => verdict,
            (None, _) if row.is_none() && self.is_indexed && !self.recogniser.is_unindexed => Verdict::New,
            (_, Likeness::New) => Verdict::New,
            (_, Likeness::Alike) => Verdict::Alike,
            (_, Likeness::Complete) => Verdict::Repeat,
            (_, Likeness::Parted) => Verdict::Parted,
            (_, Likeness::Overlaps) => Verdict::Overlap,
        })
    }

    fn series_of(&mut self, table: &Table<'_>) -> u64 {
        let digests = self.series.iter().map(|&column| self.values.name(table, column));
        digests.reduce(chain_digests).unwrap_or(0) >> 16
    }

    /// The row's time or id as a number, and the verdict of the index if it has one.
    #[inline]
    fn look_up(
        &mut self,
        table: &Table<'_>,
        values: u32,
        player: &dyn Player,
    ) -> Result<(u64, Option<Verdict>), Error> {
        // A time that cannot be read is the command's to refuse.
        let stamp = self.time.and_then(|time| table.stamp(time).ok()?);
        let time = stamp.map(|stamp| microseconds(stamp.days[0], stamp.is_calendar));
        let (key, place) = match &self.basis {
            Basis::Ids(columns) => {
                let cell = |&column: &usize| {
                    table.digest(column).ok_or_else(|| table.error(column, "the id is missing"))
                };
                let id = columns
                    .iter()
                    .try_fold(0, |id, column| cell(column).map(|cell| chain_digests(id, cell)))?;
                if let Some(above) = self.ids.insert(id as i64, values) {
                    return Ok((id, Some(Verdict::Duplicate { is_changed: above != values })));
                }
                (0, id as i64)
            }
            Basis::Times => {
                self.last_time = time.or(self.last_time);
                let Some(time) = self.last_time else {
                    self.is_indexed = false;
                    return Ok((0, None));
                };
                (self.series_of(table), time)
            }
            Basis::Content => return Ok((time.unwrap_or(0) as u64, None)),
        };
        if let Some([day, other]) = stamp.map(|stamp| stamp.days).filter(|days| days[0] != days[1]) {
            self.other_days.push((day.floor() as i64, other.floor() as i64));
        }
        let is_timed = matches!(self.basis, Basis::Times);
        let found = self.matcher.find(key, (place, values), is_timed);
        let mut verdict = match found {
            Lookup::New | Lookup::Unclear => Verdict::New,
            Lookup::Held => Verdict::Held,
            Lookup::Changed => Verdict::Changed,
            Lookup::Late if self.matcher.is_unordered => Verdict::New,
            Lookup::Late => Verdict::Late,
            Lookup::Forgotten => Verdict::Passed,
        };
        if self.needs_order && matches!(verdict, Verdict::New | Verdict::Late) && found != Lookup::Unclear {
            let series = self.series_of(table);
            let reached = stamp.zip(player.latest_time(table)).filter(|_| !self.begun.contains(&series));
            let is_remembered = !is_timed || self.matcher.spans(key, place);
            verdict = match reached.map(|(stamp, latest)| (stamp.days, latest)) {
                Some((now, latest))
                    if now == latest && is_timed && is_remembered && self.matcher.has_ties =>
                {
                    Verdict::New
                }
                Some((now, latest)) if now[0] <= latest[0] && now[1] <= latest[1] => {
                    if self.reached.is_empty() {
                        let is_date = stamp.is_some_and(|stamp| stamp.is_calendar);
                        self.reached = if is_date { date_text(latest[0]) } else { latest[0].to_string() };
                    }
                    if is_remembered { Verdict::TooLate } else { Verdict::Passed }
                }
                _ => Verdict::New,
            };
            if verdict == Verdict::New {
                self.begun.insert(series);
            }
        }
        match verdict {
            Verdict::Held => {}
            _ if found == Lookup::Unclear => self.unclear.push((key, (place, values))),
            Verdict::New | Verdict::Late => self.fresh.push((key, (place, values))),
            _ if self.takes_all => self.fresh.push((key, (place, values))),
            Verdict::TooLate => self.too_late.push((key, (place, values))),
            _ => {}
        }
        Ok((place as u64, (found != Lookup::Unclear).then_some(verdict)))
    }

    /// Whether the likeness to a held input is more than chance.
    pub(super) fn is_conclusive(&self) -> bool {
        self.recogniser.is_conclusive
    }

    /// Whether it is a likeness to the latest input.
    pub(super) fn is_like_the_last_input(&self) -> bool {
        self.recogniser.is_of_last_input
    }

    /// Whether a row that seems new may have an id that has been forgotten.
    pub(super) fn has_forgotten_ids(&self) -> bool {
        self.matcher.has_forgotten && matches!(self.basis, Basis::Ids(_))
    }

    /// The time that a row came too late for.
    pub(super) fn latest_time(&self) -> String {
        self.reached.clone()
    }

    /// A digest of all the rows so far.
    pub(super) fn digest(&self) -> u64 {
        self.recogniser.digest()
    }

    /// Notes that the state now holds all the rows so far.
    pub(super) fn commit(&mut self, known: &mut Known) {
        known.index.other_days.extend(self.other_days.drain(..));
        self.recogniser.commit(&mut known.inputs, self.is_indexed);
        if known.index.extend(self.fresh.drain(..)) && matches!(self.basis, Basis::Ids(_)) {
            self.is_indexed = false;
            known.inputs.lose_index();
        }
    }

    /// Notes the changed and the late rows, once they have been named.
    pub(super) fn acknowledge(&mut self, known: &mut Known) {
        if !self.takes_all {
            known.index.acknowledge(self.matcher.changes(), &self.too_late);
        }
    }
}
