//! Notices a backtest in which a row's forecasts were made before the targets above it were known.

use std::collections::VecDeque;

use regretta_data::{Table, fold};
use serde::{Deserialize, Serialize};

/// A column of dates with one of these words in its name says when the forecasts were made, or what they are for.
const WORDS: [&str; 13] = [
    "cutoff",
    "issue",
    "issued",
    "origin",
    "asof",
    "of",
    "made",
    "created",
    "reference",
    "init",
    "run",
    "vintage",
    "forecast",
];

fn day(table: &Table<'_>, column: usize) -> Option<f64> {
    let stamp = table.stamp(column).ok()??;
    (stamp.is_calendar && stamp.days[0] == stamp.days[1]).then_some(stamp.days[0])
}

/// The earliest and the latest of a table's columns of dates, if it has several.
#[derive(Clone, Copy)]
pub(super) struct Dates {
    pub(super) issued: usize,
    pub(super) target: usize,
    /// Whether a name shows that they mean that.
    pub(super) is_certain: bool,
}

impl Dates {
    /// Judges these `columns` by the current row.
    pub(super) fn find(table: &Table<'_>, columns: impl Iterator<Item = usize>) -> Option<Self> {
        let is_named = |column: usize| {
            fold(&table.names()[column])
                .split(|character: char| !character.is_alphabetic())
                .any(|word| WORDS.contains(&word))
        };
        let mut dated: Vec<(f64, usize)> =
            columns.filter_map(|column| Some((day(table, column)?, column))).collect();
        dated.sort_by(|a, b| a.0.total_cmp(&b.0).then(is_named(b.1).cmp(&is_named(a.1))));
        let [(first, issued), .., (last, target)] = dated[..] else { return None };
        let is_certain = is_named(issued) || is_named(target);
        (is_certain || first < last).then_some(Self { issued, target, is_certain })
    }

    /// The current row's two days.
    pub(super) fn read(self, table: &Table<'_>) -> Option<[f64; 2]> {
        Some([day(table, self.issued)?, day(table, self.target)?])
    }

    pub(super) fn problem(self, table: &Table<'_>) -> regretta_data::Error {
        let [made, name] = [table.text(self.issued), &table.names()[self.issued]];
        let problem = format!(
            "if these forecasts were made at {made}, some targets above were not yet known, and to learn from them flatters the result; pass --batch N if N rows are made at a time, --delay N if each target comes N rows late, or --drop {name:?} if the column means something else"
        );
        table.error(self.issued, problem)
    }
}

/// How far in time the targets reach that the combiner has learnt from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Horizon {
    /// The times of the targets that are held back, oldest first.
    waiting: VecDeque<Option<f64>>,
    learnt: Option<f64>,
    last_issued: Option<f64>,
}

impl Horizon {
    /// Whether forecasts that were made on this day could not have known a target that was learnt from.
    pub(super) fn is_after(&self, issued: f64) -> bool {
        self.last_issued <= Some(issued) && self.learnt > Some(issued)
    }

    /// Notes a round, with its days if it has any.
    pub(super) fn issue(&mut self, days: Option<[f64; 2]>) {
        if let Some([issued, _]) = days
            && self.last_issued.replace(issued) > Some(issued)
        {
            // Another series begins, which the driver reports.
            self.learnt = None;
            self.waiting.iter_mut().for_each(|time| *time = None);
        }
        self.waiting.push_back(days.map(|[_, target]| target));
    }

    /// Notes that the oldest waiting target was learnt from.
    pub(super) fn learn(&mut self) {
        if let Some(time) = self.waiting.pop_front().filter(|&time| time > self.learnt) {
            self.learnt = time;
        }
    }
}
