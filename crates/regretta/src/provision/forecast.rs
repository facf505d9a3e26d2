//! Robust forecasts of a coming demand, each with a guess at how wrong it will be.

use serde::{Deserialize, Serialize};

use super::Terms;
use super::risk::{SIGNS, Spread};
use super::season::{Place, Season};
use crate::Error;
use crate::numerics::LeastSquares;

/// The regression has a constant, three demands and their recent level, and three columns for each cycle.
const PLAIN_COLUMNS: usize = 5;
const MAX_COLUMNS: usize = PLAIN_COLUMNS + 3 * 3;
/// There are four guesses around the regression, one around the mean, and one around what is usual in the cycles.
pub(super) const GUESSES: usize = 6;
/// Until this many rounds the regression has too few rows, and the forecast is a moving average.
const SETTLING: f64 = 16.0;
/// A demand of this many times the peak is taken for a glitch, unless one like it came lately.
const TOWERING: f64 = 5.0;
/// "Lately", in rounds, unless a cycle is longer. Providing for anything rarer costs more than it can save.
const GLITCH_MEMORY: usize = 1000;
/// The most capacity that a forecast asks for, in peaks: room for growth, and none for a runaway.
pub(super) const CEILING: f64 = 1.5;
/// A demand this many typical errors above what was expected is a surge.
const SURGE: f64 = 6.0;
/// Demands below this count as none, so that no square underflows.
const NEGLIGIBLE: f64 = 1e-80;

/// A forecast, and the unit in which headroom is added to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Guess {
    pub(super) centre: f64,
    pub(super) scale: f64,
}

/// All that was forecast for one round, kept until its demand is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outlook {
    row: [f64; MAX_COLUMNS],
    /// The regression's forecast.
    pub(super) value: f64,
    signs: [f64; SIGNS],
    /// The first has the learnt scale.
    pub(super) guesses: [Guess; GUESSES],
    /// The highest surge at about this place in the last two cycles.
    pub(super) surge: f64,
    /// The highest demand that there is reason to expect.
    pub(super) peak: f64,
    pub(super) is_first_cycle: bool,
    /// The usual demand at this place in the cycle, if there is a cycle and the place has been seen.
    pub(super) usual: Option<f64>,
}

impl Outlook {
    /// What the regression or the cycle expects, whichever is more. The regression takes some cycles to trust the cycle.
    fn expected(&self) -> f64 {
        self.value.max(self.usual.unwrap_or(0.0))
    }

    /// The most that an ordinary round brings.
    pub(super) fn foreseen(&self) -> f64 {
        self.expected() + 2.0 * self.guesses[0].scale
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Forecast {
    pub(super) rounds: f64,
    /// The most rounds that a long-run average looks back, if they are to forget at a steady rate.
    memory: Option<f64>,
    regression: LeastSquares,
    ridge: f64,
    seasons: Vec<Season>,
    /// The last three demands, with forecasts for missing ones.
    latest: [f64; 3],
    pub(super) mean_demand: f64,
    recent_demand: f64,
    deviation: f64,
    mean_error: f64,
    recent_error: f64,
    latest_error: f64,
    spread: Spread,
    /// The highest of the recent demands, which fades over about 20 rounds.
    crest: f64,
    pub(super) peak: f64,
    /// A towering demand, and the round until which it vouches for another.
    glitch: Option<[f64; 2]>,
}

fn approach(average: &mut f64, value: f64, share: f64) {
    *average += (value - *average) * share;
}

impl Forecast {
    pub(super) fn new(terms: &Terms) -> Self {
        let seasons: Vec<Season> = terms.periods().map(Season::new).collect();
        Self {
            // A shorter memory would hold too few short rounds to place a limit of 1%.
            memory: terms.limit_window.map(|window| (2.0 * window as f64).max(1000.0)),
            regression: LeastSquares::new(PLAIN_COLUMNS + 3 * seasons.len()),
            seasons,
            ..Self::default()
        }
    }

    pub(super) fn validate(&self, terms: &Terms) -> Result<(), Error> {
        let fits = self.regression.is_valid()
            && self.seasons.iter().map(|season| season.period).eq(terms.periods())
            && self.regression.columns() == PLAIN_COLUMNS + 3 * self.seasons.len()
            && self.memory == Self::new(terms).memory
            && self.rounds >= 0.0
            && self.peak >= 0.0;
        if fits { Ok(()) } else { Err(Error::invalid("the forecast", "does not fit the terms")) }
    }

    /// The rounds that long-run averages look back.
    pub(super) fn span(&self) -> f64 {
        self.memory.map_or(self.rounds, |memory| memory.min(self.rounds))
    }

    pub(super) fn typical_error(&self) -> f64 {
        self.mean_error.max(1e-3 * self.mean_demand).max(NEGLIGIBLE)
    }

    /// The peak so far, if `demand` towers over it and over every recent glitch.
    pub(super) fn towers_over(&self, demand: f64) -> Option<f64> {
        let vouched = self.glitch.filter(|&[_, until]| self.rounds <= until).map_or(0.0, |[size, _]| size);
        (self.peak > 0.0 && demand > TOWERING * self.peak.max(vouched)).then_some(self.peak)
    }

    /// Learns a demand, with a glitch cut down to the peak. Returns it as it was learnt.
    pub(super) fn observe(&mut self, position: i64, outlook: Option<&Outlook>, seen: f64) -> f64 {
        let demand = self.towers_over(seen).unwrap_or(seen);
        if demand < seen {
            let longest = self.seasons.iter().map(|season| season.period).fold(GLITCH_MEMORY, usize::max);
            self.glitch = Some([seen, self.rounds + 1.1 * longest as f64]);
        }
        self.peak = self.peak.max(demand);
        let is_false_alarm = self.forget_glitch_at(position);
        let error = outlook.filter(|_| !is_false_alarm).map_or(0.0, |outlook| self.regress(outlook, demand));
        // In the first cycle a glitch cannot be told from a daily job, so it is expected once more.
        let remembered = if self.rounds < self.seasons[0].period as f64 { seen } else { demand };
        let is_surge =
            outlook.is_some_and(|outlook| remembered > outlook.expected() + SURGE * self.typical_error());
        let surge = if is_surge { remembered.min(TOWERING * TOWERING * self.peak) } else { 0.0 };
        if let Some(outlook) = outlook.filter(|_| self.rounds > SETTLING) {
            self.spread.learn(&outlook.signs, demand - outlook.value, self.span());
        }
        self.average(demand, error);
        self.step(position, demand);
        for season in &mut self.seasons {
            let place = season.at_mut(position);
            if place.is_known() {
                approach(place.error.get_or_insert(error), error, 0.3);
            }
            place.push(remembered, surge);
        }
        demand
    }

    /// Passes a round whose demand is missing.
    pub(super) fn pass(&mut self, position: i64, outlook: &Outlook) {
        self.step(position, outlook.value);
    }

    fn step(&mut self, position: i64, demand: f64) {
        self.latest = [demand, self.latest[0], self.latest[1]];
        let mut usual = self.recent_demand;
        for season in &mut self.seasons {
            usual = season.at(position).usual(usual);
            season.expected = usual;
        }
    }

    /// Forgets a towering demand of the first cycle that has not come again. Returns whether there was one.
    fn forget_glitch_at(&mut self, position: i64) -> bool {
        let towers = |place: Place| place.demands[0].is_some_and(|demand| demand > TOWERING * self.peak);
        let is_glitch = towers(self.seasons[0].at(position));
        if is_glitch {
            self.seasons.iter_mut().for_each(|season| *season.at_mut(position) = Place::default());
        }
        is_glitch
    }

    /// Adds a row to the regression. Returns the size of its error, with that of a spike cut short.
    fn regress(&mut self, outlook: &Outlook, demand: f64) -> f64 {
        let error = (demand - outlook.value).abs();
        let is_settled = self.rounds >= SETTLING;
        // Huber's weights keep a spike from bending the regression.
        let limit = 2.0 * self.typical_error();
        let robust = if is_settled && error > limit { limit / error } else { 1.0 };
        // A row of the first cycle says nothing of what the cycle is worth.
        let weight = if outlook.is_first_cycle { 0.1 * robust } else { robust };
        let mut row = outlook.row;
        self.regression.include(weight, &mut row[..self.regression.columns()], demand);
        if is_settled { error.min(10.0 * self.typical_error().max(self.latest_error)) } else { error }
    }

    fn average(&mut self, demand: f64, error: f64) {
        if self.rounds == 0.0 {
            self.latest = [demand; 3];
            self.mean_demand = demand;
        }
        self.rounds += 1.0;
        // Round t weighs in proportion to t, which forgets old regimes without a window to tune.
        let share = 2.0 / (self.span() + 1.0);
        approach(&mut self.deviation, (demand - self.mean_demand).abs(), share);
        approach(&mut self.mean_demand, demand, share);
        approach(&mut self.mean_error, error, share);
        // These look back about 20, 30 and 3 rounds.
        approach(&mut self.recent_demand, demand, share.max(0.05));
        approach(&mut self.recent_error, error, share.max(0.03));
        approach(&mut self.latest_error, error, 0.3);
        self.crest = demand.max(self.crest + 0.05 * (demand - self.crest));
        // A ridge of three rows' errors keeps the first few rows from being fitted exactly.
        let ridge = 3.0 * self.typical_error().powi(2);
        if ridge > 2.0 * self.ridge {
            let columns = 1..self.regression.columns();
            columns.for_each(|column| self.regression.shrink(column, ridge - self.ridge));
            self.ridge = ridge;
        }
    }

    /// The forecasts for the round at `position`; `None` before any demand.
    pub(super) fn outlook(&self, position: i64) -> Option<Outlook> {
        if self.rounds == 0.0 {
            return None;
        }
        let mean = self.mean_demand.max(NEGLIGIBLE);
        let mut row = [0.0; MAX_COLUMNS];
        let [last, second, third] = self.latest;
        row[..PLAIN_COLUMNS].copy_from_slice(&[1.0, last, second, third, self.recent_demand]);
        // A longer cycle that has not come round yet goes by the shorter one.
        let mut usual = self.recent_demand;
        for (index, season) in self.seasons.iter().enumerate() {
            let place = season.at(position);
            usual = place.usual(usual);
            let columns = [usual, season.expected, place.demands[0].unwrap_or(usual)];
            row[PLAIN_COLUMNS + 3 * index..][..3].copy_from_slice(&columns);
        }
        let mut scratch = row;
        let fitted = self.regression.forecast(&mut scratch[..self.regression.columns()]).0;
        let value = if self.rounds > SETTLING { fitted } else { self.recent_demand };
        let value = value.max(0.0).min(CEILING * self.peak);
        let place = self.seasons[0].at(position);
        let typical = self.typical_error();
        let (seasonal, proportional) = (place.error.unwrap_or(typical), typical * value / mean);
        let surge = self.seasons[0].surge_near(position);
        let signs = [
            typical,
            self.latest_error,
            proportional,
            seasonal,
            (self.crest - value).max(0.0),
            (surge.min(self.peak) - value).max(0.0),
        ];
        let around = |scale| Guess { centre: value, scale };
        // The size of the error is learnt, or it comes in bursts, grows with the demand, or has a season.
        let guesses = [
            around(self.spread.scale(&signs)),
            around(0.2 * typical + 0.4 * self.recent_error + 0.4 * self.latest_error),
            around(0.1 * typical + 0.9 * proportional),
            around(0.2 * typical + 0.3 * self.recent_error + 0.5 * seasonal),
            Guess { centre: self.mean_demand, scale: self.deviation.max(1e-3 * mean) },
            if place.is_known() {
                Guess { centre: usual, scale: 0.05 * usual + 1e-3 * mean }
            } else {
                around(typical)
            },
        ];
        let usual = row[PLAIN_COLUMNS];
        let peak = self.peak.max(usual).max(surge);
        let usual = Some(usual).filter(|_| place.is_known() && self.seasons[0].period > 1);
        Some(Outlook { row, value, signs, guesses, surge, peak, is_first_cycle: !place.is_known(), usual })
    }
}
