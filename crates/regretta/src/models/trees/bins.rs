//! Cuts a row's features into the few bins that the trees ask about.

use std::cmp::Reverse;
use std::iter::zip;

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

/// The columns of numbers come first, and then the groups: features of which a row has at most one, such as the
/// categories of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Binning {
    /// A number's bin is how many of its cuts are below it.
    numbers: Vec<(Source, Vec<f64>)>,
    /// For each group, the bin of a row with none of its features.
    blanks: Vec<u8>,
    /// By rising index: a feature, its group and its bin.
    levels: Vec<(u32, usize, u8)>,
}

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
    fn cut(self, rows: &[Held]) -> Option<(Self, Vec<f64>)> {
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
        (!cuts.is_empty()).then_some((self, cuts))
    }
}

/// How much of the pulls in these bins the best single cut explains.
fn gain(sums: &[[f32; 2]; BINS]) -> f32 {
    let (all, explained) = (total(sums.iter()), |[pull, mass]: [f32; 2]| pull * pull / (mass + 1.0));
    let lefts = (1..BINS).map(|cut| total(sums[..cut].iter()));
    lefts.map(|left| explained(left) + explained([all[0] - left[0], all[1] - left[1]])).fold(0.0, f32::max)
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
        let numbers =
            [Source::Linear].into_iter().chain(numbers).filter_map(|source| source.cut(rows)).collect();
        let mut binning = Self { numbers, blanks: Vec::new(), levels: Vec::new() };
        exclusive_groups(of_kind(false), rows.len()).iter().for_each(|group| binning.add_group(group, pulls));
        binning.levels.sort_unstable();
        if binning.columns() > MAX_COLUMNS {
            binning.keep_the_best(rows, pulls);
        }
        (binning.columns() > 0).then_some(binning)
    }

    /// Orders the first few of these features, and the rows with none of them, by their mean pull.
    fn add_group(&mut self, features: &[(u32, &[u32])], pulls: &[[f32; 2]]) {
        let mut rest = total(pulls.iter());
        let mut means = Vec::new();
        for &(feature, rows) in features.iter().take(BINS - 1) {
            let own = total(rows.iter().map(|&row| &pulls[row as usize]));
            rest = [rest[0] - own[0], rest[1] - own[1]];
            means.push((own[0] / (own[1] + 1.0), Some(feature)));
        }
        means.push((rest[0] / (rest[1] + 1.0), None));
        means.sort_by(|left, right| left.0.total_cmp(&right.0));
        let group = self.blanks.len();
        for ((_, feature), bin) in zip(means, 0..) {
            match feature {
                Some(feature) => self.levels.push((feature, group, bin)),
                None => self.blanks.push(bin),
            }
        }
    }

    /// Keeps the columns in which one cut explains most.
    fn keep_the_best(&mut self, rows: &[Held], pulls: &[[f32; 2]]) {
        let (mut bins, mut sums) = (vec![0; self.columns()], vec![[[0.0; 2]; BINS]; self.columns()]);
        for (row, pull) in zip(rows, pulls) {
            self.write(&row.features, row.linear, &mut bins);
            for (sums, &bin) in zip(&mut sums, &bins) {
                sums[usize::from(bin)] = total([&sums[usize::from(bin)], pull].into_iter());
            }
        }
        let mut kept: Vec<usize> = (0..self.columns()).collect();
        kept.sort_by_cached_key(|&column| Reverse(gain(&sums[column]).to_bits()));
        kept.truncate(MAX_COLUMNS);
        let (numbers, groups): (Vec<usize>, Vec<usize>) =
            kept.iter().partition(|&&column| column < self.numbers.len());
        let first = self.numbers.len();
        self.numbers = numbers.iter().map(|&column| self.numbers[column].clone()).collect();
        self.blanks = groups.iter().map(|&column| self.blanks[column - first]).collect();
        self.levels.retain_mut(|(_, group, _)| {
            groups.iter().position(|&column| column == first + *group).map(|place| *group = place).is_some()
        });
    }

    pub(super) fn columns(&self) -> usize {
        self.numbers.len() + self.blanks.len()
    }

    /// Writes the row's bin in each column.
    pub(super) fn write(&self, row: &[Feature], linear: f64, bins: &mut [u8]) {
        let (numbers, groups) = bins[..self.columns()].split_at_mut(self.numbers.len());
        for (bin, (source, cuts)) in zip(numbers, &self.numbers) {
            let value = source.value(row, linear);
            *bin = cuts.partition_point(|&cut| cut < value) as u8;
        }
        groups.copy_from_slice(&self.blanks);
        for &(index, _) in row.iter().rev().filter(|&&(_, value)| value != 0.0) {
            if let Ok(place) = self.levels.binary_search_by_key(&index, |&(feature, ..)| feature) {
                let (_, group, bin) = self.levels[place];
                groups[group] = bin;
            }
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.columns() <= MAX_COLUMNS && self.levels.iter().all(|&(_, group, _)| group < self.blanks.len())
    }
}
