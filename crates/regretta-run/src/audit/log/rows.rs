//! The cells of a log's row: its probabilities, its count and its reward.

use regretta::tasks::audit::log::{LAST_DIGITS, Logged, MAX_COUNT, Split, check_split};
use regretta_data::{Cell, Error, Table};

use super::design::fraction;
use super::{LogAudit, LogSettings, WHY_PROBABILITY};
use crate::allocate::roster::reward;

/// The least probability whose reciprocal is within the limit on all numbers.
const SMALLEST: f64 = 1.0 / regretta::check::MAX_MAGNITUDE;

/// The probability that `--probability` gives in the place of a column.
pub(super) fn constant(name: &str) -> Option<f64> {
    fraction(name).filter(|probability| (SMALLEST..1.0).contains(probability))
}

#[derive(Clone, Copy)]
pub(super) enum Share {
    Column(usize),
    Constant(f64),
}

pub(super) enum Probability {
    /// That of the drawn action.
    Drawn(Share),
    /// The same in a column, where just two actions could be drawn.
    OfTwo(usize),
    Fixed(Vec<f64>),
    /// By action.
    Each(Vec<Share>),
}

impl Probability {
    pub(super) fn new(table: &Table<'_>, audit: &LogAudit) -> Result<Self, Error> {
        let name = audit.settings.probability.as_deref().unwrap_or_default();
        let share = |name: &String| {
            fraction(name)
                .map_or_else(|| table.find(name).map(Share::Column), |share| Ok(Share::Constant(share)))
        };
        Ok(match &audit.auditor.settings().design.split {
            &Split::Even(count) => Self::Drawn(Share::Constant(1.0 / count as f64)),
            Split::Fixed(shares) => Self::Fixed(shares.clone()),
            Split::Logged if audit.split.is_empty() => Self::OfTwo(table.find(name)?),
            Split::Logged => Self::Each(audit.split.iter().map(share).collect::<Result<_, _>>()?),
            _ => match constant(name).filter(|_| !table.names().iter().any(|column| column == name)) {
                Some(probability) => Self::Drawn(Share::Constant(probability)),
                None => Self::Drawn(Share::Column(table.find(name)?)),
            },
        })
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        let column = |share: &Share| if let &Share::Column(column) = share { Some(column) } else { None };
        match self {
            Self::Drawn(share) => column(share).into_iter().collect(),
            &Self::OfTwo(column) => vec![column],
            Self::Fixed(_) => Vec::new(),
            Self::Each(shares) => shares.iter().filter_map(column).collect(),
        }
    }

    /// A round with its probabilities. `drawn` has the action and its column, without which there is no split.
    #[inline]
    pub(super) fn read(&self, table: &Table<'_>, drawn: Option<(usize, usize)>) -> Result<Logged, Error> {
        let (action, place) = drawn.unwrap_or_default();
        let (probability, distribution) = match self {
            &Self::Drawn(Share::Constant(probability)) => (probability, Vec::new()),
            &Self::Drawn(Share::Column(column)) => (of_drawn(table, column)?, Vec::new()),
            &Self::OfTwo(column) => {
                let own = of_drawn(table, column)?;
                (own, if action == 0 { vec![own, 1.0 - own] } else { vec![1.0 - own, own] })
            }
            Self::Fixed(shares) => (shares.get(action).copied().unwrap_or_default(), Vec::new()),
            Self::Each(shares) => {
                let read = |share: &Share| match *share {
                    Share::Constant(share) => Ok(share),
                    Share::Column(column) => table
                        .number(column)
                        .map(|share| if share <= 1.0 + LAST_DIGITS { share.min(1.0) } else { share }),
                };
                let all = shares.iter().map(read).collect::<Result<Vec<f64>, _>>()?;
                check_split(&all).map_err(|error| {
                    table.error(self.columns().first().copied().unwrap_or(place), error.to_string())
                })?;
                (all.get(action).copied().unwrap_or_default(), all)
            }
        };
        if probability < SMALLEST {
            return Err(table.error(place, "this action was drawn, though the split gives it no probability"));
        }
        let mut logged = Logged::new(probability);
        logged.distribution = distribution;
        Ok(logged)
    }
}

#[inline]
fn of_drawn(table: &Table<'_>, column: usize) -> Result<f64, Error> {
    let found = match table.cell(column)? {
        Cell::Number(probability) if (SMALLEST..=1.0 + LAST_DIGITS).contains(&probability) => {
            return Ok(probability.min(1.0));
        }
        Cell::Missing => "it is missing".to_owned(),
        _ => format!("got {:.60}", table.text(column)),
    };
    let problem = format!(
        "the drawn action's probability must be above 0 and at most 1, and {found}: {WHY_PROBABILITY}"
    );
    Err(table.error(column, problem))
}

/// A number of draws, or of those among them that had the reward 1.
pub(super) fn count(table: &Table<'_>, column: usize, most: u64) -> Result<u64, Error> {
    let count = table.number(column)?;
    if (0.0..=most as f64).contains(&count) && count.fract() == 0.0 {
        return Ok(count as u64);
    }
    let limit = if most == MAX_COUNT { "" } else { ", the row's --count" };
    Err(table.error(column, format!("a total must be a whole number from 0 to {most}{limit}, got {count}")))
}

impl LogSettings {
    /// The reward in a cell, which for a total is the mean of its `draws`. A blank one counts at its worst.
    #[inline]
    pub(super) fn read_reward(
        &self,
        table: &Table<'_>,
        column: usize,
        draws: u64,
    ) -> Result<Option<f64>, Error> {
        let capped = match self.count.is_some() && !matches!(table.cell(column), Ok(Cell::Missing)) {
            true => {
                Some((count(table, column, draws)? as f64 / draws.max(1) as f64).min(self.cap.unwrap_or(1.0)))
            }
            false => reward(table, column, self.cap, self.default_reward)?,
        };
        Ok(if self.cost.is_some() { capped.map(|cost| 0.0 - cost) } else { capped })
    }
}

/// The period that a log of totals has reached.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Period {
    /// In days, if the day comes first and if the month does.
    time: Option<[f64; 2]>,
    actions: Vec<usize>,
}

impl Period {
    pub(super) fn has_times(&self) -> bool {
        self.time.is_some()
    }

    /// The current row's time, which must not have passed.
    pub(super) fn time(&self, table: &Table<'_>, column: Option<usize>) -> Result<Option<[f64; 2]>, Error> {
        let Some(column) = column else { return Ok(None) };
        let time = table.stamp(column)?.map(|stamp| stamp.days);
        if time.zip(self.time).is_some_and(|(time, latest)| time[0] < latest[0] && time[1] < latest[1]) {
            return Err(table
                .error(column, "totals must be in the order of their times, and this one goes back")
                .fatal());
        }
        Ok(time)
    }

    /// Takes a row, and returns whether it opens a period: by its time, or with none by an action's second total.
    pub(super) fn take(&mut self, time: Option<[f64; 2]>, action: usize) -> bool {
        let is_known = self.actions.contains(&action);
        let opens = if time.is_some() { time != self.time } else { is_known };
        if opens {
            self.actions.clear();
        }
        self.actions.extend((opens || !is_known).then_some(action));
        self.time = time.or(self.time);
        opens
    }
}

/// How the dates of a log's rows run. A log in another order than that of its draws can name a false winner.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Order {
    first: [f64; 2],
    latest: [f64; 2],
    /// The rows that went back, if the day comes first and if the month does.
    back: [u64; 2],
}

impl Order {
    /// Several servers may log a little out of turn.
    const JITTER_DAYS: f64 = 1.0 / 24.0;

    pub(super) fn take(&mut self, table: &Table<'_>, column: usize) {
        let Some(stamp) = table.stamp(column).ok().flatten().filter(|stamp| stamp.is_calendar) else {
            return;
        };
        if self.latest == [0.0; 2] {
            self.first = stamp.days;
        }
        for (reading, time) in stamp.days.into_iter().enumerate() {
            self.back[reading] +=
                u64::from(self.latest[reading] > 0.0 && time < self.latest[reading] - Self::JITTER_DAYS);
            self.latest[reading] = self.latest[reading].max(time);
        }
    }

    /// Takes the next part of the log. If that starts before this one ends, its first row has gone back.
    pub(super) fn merge(&mut self, other: &Self) {
        for reading in 0..2 {
            let goes_back =
                other.first[reading] > 0.0 && other.first[reading] < self.latest[reading] - Self::JITTER_DAYS;
            self.back[reading] += other.back[reading] + u64::from(goes_back);
            self.latest[reading] = self.latest[reading].max(other.latest[reading]);
        }
    }

    pub(super) fn rows_back(&self) -> u64 {
        self.back[0].min(self.back[1])
    }
}
