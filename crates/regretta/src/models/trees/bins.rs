//! Cuts a row's features into the few bins that the trees ask about.

use std::cmp::Reverse;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::Held;
use crate::models::Feature;

/// The most bins of a column.
pub(super) const BINS: usize = 64;
/// The most columns that the trees choose from, and the most of each kind that are tried for those places.
pub(super) const MAX_COLUMNS: usize = 64;
const MAX_TRIED: usize = 256;
/// The quantiles come from about this many rows.
const SAMPLE: usize = 1024;
/// A feature that is set in fewer rows could not fill a leaf.
const LEAST_ROWS: usize = 3;

/// A feature that tells the time, as `origin + value` units since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// Its index.
    pub feature: u32,
    /// What its values are measured from.
    pub origin: f64,
    /// The units in a day.
    pub per_day: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Source {
    Linear,
    Feature(u32),
    /// How far a time is into a cycle of this many days.
    Cycle(Clock, f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Column {
    /// A value's bin is the number of cuts below it.
    Number(Source, Vec<f64>),
    /// Features of which a row has at most one, such as a column's categories: by rising index, with their bins. The
    /// last bin is that of a row with none.
    Levels(Vec<(u32, u8)>, u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Binning(Vec<Column>);

fn value_of(row: &[Feature], feature: u32) -> f64 {
    match row.get(feature as usize) {
        Some(&(index, value)) if index == feature => value,
        _ => row.binary_search_by_key(&feature, |&(index, _)| index).map_or(0.0, |place| row[place].1),
    }
}

impl Source {
    fn value(self, row: &[Feature], linear: f64) -> f64 {
        match self {
            Self::Linear => linear,
            Self::Feature(feature) => value_of(row, feature),
            Self::Cycle(Clock { feature, origin, per_day }, days) => {
                // In whole seconds, so that equal times of day are equal. Weeks begin on Monday, and 1970 on a Thursday.
                let seconds = ((value_of(row, feature) + origin) / per_day * 86_400.0).round() as i64;
                let monday = if days == 7.0 { 3 * 86_400 } else { 0 };
                let phase = seconds.saturating_add(monday).rem_euclid(((days * 86_400.0) as i64).max(1));
                (if days > 1.0 { phase / 86_400 } else { phase }) as f64
            }
        }
    }

    /// Cuts between its different values, which give each bin about as many rows.
    fn column(self, rows: &[Held]) -> Option<Column> {
        // An irregular stride, so that the sample follows no period of the stream.
        let place = |step: usize| if rows.len() > SAMPLE { step * 10_007 % rows.len() } else { step };
        let sample = (0..rows.len().min(SAMPLE)).map(|step| &rows[place(step)]);
        let mut values: Vec<f64> = sample.map(|row| self.value(&row.features, row.linear)).collect();
        values.sort_unstable_by(f64::total_cmp);
        let is_few = values.chunk_by(f64::eq).count() <= BINS;
        let (mut cuts, mut start) = (Vec::new(), 0);
        for end in 1..values.len() {
            let is_full = is_few || (end - start) * (BINS - cuts.len()) >= values.len() - start;
            if is_full && values[end - 1] < values[end] && cuts.len() + 1 < BINS {
                cuts.push(values[end - 1].midpoint(values[end]));
                start = end;
            }
        }
        (!cuts.is_empty()).then_some(Column::Number(self, cuts))
    }
}

impl Column {
    /// Orders the first few of these features, and the rows with none of them, by their mean pull.
    fn of_levels(features: &[(u32, &[u32])], pulls: &[[f32; 2]]) -> Self {
        let mut rest = total(pulls.iter());
        let mut means = Vec::new();
        for &(feature, rows) in features.iter().take(BINS - 1) {
            let own = total(rows.iter().map(|&row| &pulls[row as usize]));
            rest = [rest[0] - own[0], rest[1] - own[1]];
            means.push((own[0] / (own[1] + 1.0), Some(feature)));
        }
        means.push((rest[0] / (rest[1] + 1.0), None));
        means.sort_by(|left, right| left.0.total_cmp(&right.0));
        let mut levels: Vec<(u32, u8)> =
            means.iter().zip(0..).filter_map(|(&(_, feature), bin)| Some((feature?, bin))).collect();
        levels.sort_unstable();
        Self::Levels(levels, means.iter().take_while(|(_, feature)| feature.is_some()).count() as u8)
    }

    fn bin(&self, row: &[Feature], linear: f64) -> u8 {
        match self {
            Self::Number(source, cuts) => {
                let value = source.value(row, linear);
                cuts.partition_point(|&cut| cut < value) as u8
            }
            Self::Levels(levels, rest) => {
                let find = |&(index, value): &Feature| {
                    levels.binary_search_by_key(&index, |&(level, _)| level).ok().filter(|_| value != 0.0)
                };
                row.iter().find_map(find).map_or(*rest, |place| levels[place].1)
            }
        }
    }

    /// How much of the pulls its best single cut explains.
    fn gain(&self, rows: &[Held], pulls: &[[f32; 2]]) -> f32 {
        let mut sums = [[0.0; 2]; BINS];
        for (row, pull) in rows.iter().zip(pulls) {
            let sum = &mut sums[usize::from(self.bin(&row.features, row.linear))];
            *sum = [sum[0] + pull[0], sum[1] + pull[1]];
        }
        let (all, explained) = (total(sums.iter()), |[pull, mass]: [f32; 2]| pull * pull / (mass + 1.0));
        let lefts = (1..BINS).map(|cut| total(sums[..cut].iter()));
        lefts
            .map(|left| explained(left) + explained([all[0] - left[0], all[1] - left[1]]))
            .fold(0.0, f32::max)
    }
}

fn total<'a>(pulls: impl Iterator<Item = &'a [f32; 2]>) -> [f32; 2] {
    pulls.fold([0.0; 2], |sum, pull| [sum[0] + pull[0], sum[1] + pull[1]])
}

/// Puts each feature in the first group with which it shares no row. That finds the categories of each column.
fn exclusive_groups<'a>(
    features: impl Iterator<Item = (u32, &'a [u32])>,
    rows: usize,
) -> Vec<Vec<(u32, &'a [u32])>> {
    let (mut groups, mut taken): (Vec<Vec<_>>, Vec<Vec<bool>>) = Default::default();
    for (feature, own) in features {
        let free = taken.iter().position(|taken| own.iter().all(|&row| !taken[row as usize]));
        let group = free.unwrap_or(groups.len());
        if group < MAX_TRIED {
            groups.resize(groups.len().max(group + 1), Vec::new());
            taken.resize_with(groups.len(), || vec![false; rows]);
            groups[group].push((feature, own));
            own.iter().for_each(|&row| taken[group][row as usize] = true);
        }
    }
    groups
}

impl Binning {
    /// The columns of these rows, if any varies. `pulls` are the rows' own before any tree.
    pub(super) fn new(rows: &[Held], clocks: &[Clock], pulls: &[[f32; 2]]) -> Option<Self> {
        // The rows that have each feature, and whether it is ever other than 1.
        let mut seen: HashMap<u32, (Vec<u32>, bool)> = HashMap::new();
        for (row, place) in rows.iter().zip(0..) {
            for &(index, value) in &row.features {
                let (places, is_number) = seen.entry(index).or_default();
                places.push(place);
                *is_number |= value != 1.0;
            }
        }
        let mut seen: Vec<_> =
            seen.into_iter().filter(|(_, (places, _))| places.len() >= LEAST_ROWS).collect();
        seen.sort_unstable_by_key(|(index, (places, _))| (Reverse(places.len()), *index));
        let of_kind = |is_number: bool| {
            let features = seen.iter().filter(move |(_, (_, kind))| *kind == is_number);
            features.map(|(index, (places, _))| (*index, &places[..]))
        };
        let cycles =
            clocks.iter().flat_map(|&clock| [1.0, 7.0, 365.25].map(|days| Source::Cycle(clock, days)));
        let numbers = cycles.chain(of_kind(true).map(|(index, _)| Source::Feature(index))).take(MAX_TRIED);
        let mut columns: Vec<Column> =
            [Source::Linear].into_iter().chain(numbers).filter_map(|source| source.column(rows)).collect();
        let groups = exclusive_groups(of_kind(false), rows.len());
        columns.extend(groups.iter().map(|group| Column::of_levels(group, pulls)));
        if columns.len() > MAX_COLUMNS {
            columns.sort_by_cached_key(|column| Reverse(column.gain(rows, pulls).to_bits()));
            columns.truncate(MAX_COLUMNS);
        }
        (!columns.is_empty()).then_some(Self(columns))
    }

    pub(super) fn columns(&self) -> usize {
        self.0.len()
    }

    /// The row's bin in each column.
    pub(super) fn bins(&self, row: &[Feature], linear: f64) -> impl Iterator<Item = u8> {
        self.0.iter().map(move |column| column.bin(row, linear))
    }
}
