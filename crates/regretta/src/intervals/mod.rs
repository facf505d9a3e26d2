//! Prediction intervals around any forecast, whose long-run miss rate has a certain limit.
//!
//! Each side has its own bound: quantiles of the past errors in several units, mixed by their pinball loss, at a
//! level that follows that side's misses. Should the misses still run too far ahead, the interval is unbounded
//! until they no longer do. `docs/proofs/intervals.md` has the proof.

mod history;
mod horizons;
mod spread;

use serde::{Deserialize, Serialize};

use crate::Status::Enforced;
use crate::aggregation::{Criterion, Polynomial};
use crate::limits::Budget;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::largest_magnitude;
use crate::{Error, Guarantee, check};
use history::History;
use horizons::{Horizon, Horizons};
use spread::{Spread, VIEWS};

/// Below the prediction, and above it.
const SIGNS: [f64; 2] = [-1.0, 1.0];
/// One target places the centre, one gives a unit, and one is an error in that unit.
const WARM_UP: u64 = 3;
/// Late errors are much alike, so this many are awaited before their quantiles are trusted.
const FIRST_RATIOS: usize = 20;
/// After one delay's worth of errors, each end moves out by this share of the width, or of a normal one.
const MARGIN: f64 = 0.35;
/// The misses that may be owed before an interval is unbounded. Ordinary streams seldom owe half as many.
const GRACE: f64 = 20.0;
/// This many misses too many make a side aim at e times fewer.
const PATIENCE: f64 = 4.0;
/// A side aims at twice its share of the misses at most, and at least at what is as good as none.
const PRESSURES: [f64; 2] = [-std::f64::consts::LN_2, 40.0];
/// The choice between the views looks back about 200 rounds.
const FORGETTING: f64 = 0.005;
/// The past errors that are kept are enough for this many misses, within these lengths.
const KEPT_MISSES: f64 = 50.0;
const KEPT_ERRORS: [f64; 2] = [500.0, 5000.0];
/// After this many targets, none of them negative, no bound is negative.
const SIGN_EVIDENCE: u64 = 30;

/// A closed interval. The ends of an unbounded one are infinite, which JSON writes as `null`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Interval {
    /// Its lower end.
    pub lower: f64,
    /// Its upper end.
    pub upper: f64,
}

/// An interval that awaits its target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    ends: Option<[f64; 2]>,
    is_forced: bool,
    /// The targets that were known.
    known: u64,
    prediction: f64,
    centre: f64,
    units: [f64; VIEWS],
    /// For each side, each view's distance from the centre, and their mix.
    reaches: [([f64; VIEWS], f64); 2],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    horizon: Option<Horizon>,
}

impl Ticket {
    /// The interval.
    pub fn interval(&self) -> Interval {
        let [lower, upper] = self.ends.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        Interval { lower, upper }
    }

    /// Makes it the interval that was served, as a journal recorded it. `None` is the unbounded one.
    pub(crate) fn set_ends(&mut self, ends: Option<[f64; 2]>) {
        self.ends = ends;
    }
}

/// How the intervals with a target have done.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The coverage that they aim at.
    pub level: f64,
    /// Their number.
    pub rounds: u64,
    /// The share that held their target; `None` before the first.
    pub coverage: Option<f64>,
    /// The mean width of the bounded ones.
    pub mean_width: Option<f64>,
    /// How many were unbounded: the first few, and the forced ones.
    pub unbounded_rounds: u64,
    /// How many were unbounded in order to keep the limit.
    pub forced_rounds: u64,
    /// I1: a certain limit on the share of misses.
    pub miss_limit: Guarantee,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Side {
    views: Polynomial,
    /// The logarithm of its share of the misses, over the share that it now aims at.
    pressure: f64,
}

/// Puts intervals around a stream of predictions.
///
/// ```
/// let mut intervals = regretta::intervals::Intervals::new(0.9)?;
/// for round in 0..2000 {
///     let ticket = intervals.issue(50.0)?;
///     intervals.observe(&ticket, f64::from(round * 7919 % 101))?;
/// }
/// assert!((intervals.report().coverage.unwrap() - 0.9).abs() < 0.01);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intervals {
    level: f64,
    spread: Spread,
    /// The sizes of the errors, until the spread is known. Late targets make that take three delays.
    #[serde(default, skip_serializing_if = "History::is_empty")]
    first_errors: History,
    #[serde(default, skip_serializing_if = "Horizons::is_empty")]
    horizons: Horizons,
    sides: [Side; 2],
    misses: Budget,
    /// The most targets that came in while one interval waited for its own.
    longest_delay: u64,
    has_been_negative: bool,
    bounded_rounds: u64,
    total_width: f64,
}

impl Intervals {
    /// Intervals that hold this share of the targets, such as 0.9.
    pub fn new(level: f64) -> Result<Self, Error> {
        Ok(Self {
            level: check::probability("the interval's level", level)?,
            spread: Spread::default(),
            first_errors: History::default(),
            horizons: Horizons::default(),
            sides: SIGNS.map(|_| Side { views: Polynomial::new(), pressure: 0.0 }),
            misses: Budget::new(1.0 - level)?,
            longest_delay: 0,
            has_been_negative: false,
            bounded_rounds: 0,
            total_width: 0.0,
        })
    }

    /// The coverage that they aim at.
    pub fn level(&self) -> f64 {
        self.level
    }

    /// The misses that may be owed. Late targets bring theirs in bursts, before the interval can answer.
    fn grace(&self) -> f64 {
        GRACE + 2.0 * self.longest_delay as f64
    }

    /// The interval around a prediction. It changes nothing, and its target need never come.
    pub fn issue(&self, prediction: f64) -> Result<Ticket, Error> {
        self.issue_ahead(prediction, None)
    }

    /// The same for a prediction that is made a `lead` before its time, where that differs between predictions.
    pub(crate) fn issue_ahead(&self, prediction: f64, lead: Option<f64>) -> Result<Ticket, Error> {
        let horizon = lead.map(|lead| self.horizons.of(lead));
        let scale = horizon.map_or(1.0, |(_, scale)| scale);
        let centre = check::number("the prediction", prediction)? + scale * self.spread.centre();
        let units = self.spread.units(prediction).map(|unit| scale * unit);
        let reaches = [0, 1].map(|side| {
            let Side { views, pressure } = &self.sides[side];
            let reaches =
                self.spread.reaches(&units, SIGNS[side], self.misses.rate() / 2.0 * libm::exp(-pressure));
            (reaches, views.mix(&reaches.map(Some), &mut [0.0; VIEWS]))
        });
        let known = self.misses.rounds();
        let is_forced = self.misses.left() < -self.grace();
        let least = if known >= SIGN_EVIDENCE && !self.has_been_negative { 0.0 } else { f64::MIN };
        // The errors within one delay are much alike, so few delays' worth of them understate the spread.
        let delays = (self.spread.ratios() as f64 + 1.0) / self.longest_delay as f64;
        let margin = MARGIN * (reaches[0].1 + reaches[1].1).max(3.0 * units[0]) / delays;
        let [lower, upper] = match self.first_errors.quantile(self.level) {
            Some(reach) => SIGNS.map(|sign| prediction + sign * reach),
            None => [centre - reaches[0].1 - margin, centre + reaches[1].1 + margin],
        };
        // At a low level the two sides can cross.
        let middle = lower.midpoint(upper);
        let ends = [lower.min(middle).max(least), upper.max(middle).max(least)];
        let ends = (known >= WARM_UP && !is_forced).then_some(ends);
        Ok(Ticket { ends, is_forced, known, prediction, centre, units, reaches, horizon })
    }

    /// Scores an interval and learns from its target. Show each ticket once at most, in any order.
    pub fn observe(&mut self, ticket: &Ticket, target: f64) -> Result<(), Error> {
        check::number("the target", target)?;
        self.validate_ticket(ticket)?;
        let known = self.misses.rounds();
        let delay = known - ticket.known;
        self.longest_delay = self.longest_delay.max(delay);
        let Interval { lower, upper } = ticket.interval();
        self.misses.spend(1.0, f64::from(!(lower..=upper).contains(&target)));
        if ticket.is_forced {
            self.misses.force();
        }
        if ticket.ends.is_some() {
            self.bounded_rounds += 1;
            self.total_width += upper - lower;
        }
        let off = target - ticket.centre;
        if ticket.known >= WARM_UP && self.first_errors.is_empty() {
            self.steer(ticket, off, [target < lower, target > upper], delay);
        }
        let length = (KEPT_MISSES / self.misses.rate()).clamp(KEPT_ERRORS[0], KEPT_ERRORS[1]);
        if ticket.known == 0 && delay > 0 && self.spread.ratios() == 0 {
            // A model that has seen no target errs unlike its later self, and a delay brings many such errors.
            self.spread = Spread::default();
        } else {
            let (mut errors, mut units) = ([target - ticket.prediction, off], ticket.units);
            if let Some((class, scale)) = ticket.horizon {
                self.horizons.learn(class, off);
                errors =
                    errors.map(|error| (error / scale).clamp(-check::MAX_MAGNITUDE, check::MAX_MAGNITUDE));
                units = units.map(|unit| unit / scale);
            }
            self.spread.learn(ticket.prediction, errors[0], errors[1], &units, length as usize);
        }
        if self.spread.ratios() > (self.longest_delay as usize).min(FIRST_RATIOS)
            || known > 4 * self.longest_delay + 1
        {
            self.first_errors = History::default();
        } else if known == 0 || !self.first_errors.is_empty() {
            self.first_errors.push((target - ticket.prediction).abs(), length as usize);
        }
        self.has_been_negative |= target < 0.0;
        Ok(())
    }

    /// Moves each side's level and its mix of the views.
    fn steer(&mut self, ticket: &Ticket, off: f64, missed: [bool; 2], delay: u64) {
        let share = self.misses.rate() / 2.0;
        // Feedback that comes late must be gentler, or it overshoots.
        let patience = PATIENCE + 3.0 * self.misses.rate() * delay as f64;
        for (index, side) in self.sides.iter_mut().enumerate() {
            let (reaches, reach) = ticket.reaches[index];
            let distance = SIGNS[index] * off;
            let is_miss = if ticket.is_forced { distance > reach } else { missed[index] };
            side.pressure += (f64::from(is_miss) - share) / patience;
            side.pressure = side.pressure.clamp(PRESSURES[0], PRESSURES[1]);
            // In units of the bounds, so that a stormy spell does not outweigh all the calm ones.
            let unit = largest_magnitude(&reaches).max(distance.abs()).max(f64::MIN_POSITIVE);
            let slope = Criterion::Quantile(1.0 - share).slope(reach - distance) / unit;
            side.views.learn(&reaches.map(Some), reach, distance, slope, FORGETTING);
        }
    }

    /// How the intervals have done, and the limit on their misses.
    pub fn report(&self) -> Report {
        let rounds = self.misses.rounds();
        let allowance = self.grace() + self.longest_delay as f64 + 1.0;
        let excess = allowance / rounds.max(1) as f64;
        let limit = (self.misses.rate() + excess) * (1.0 + rounding(8.0));
        let miss_limit = Guarantee::new("I1", limit, 0.0, "the share of the targets outside their intervals")
            .with_term("aim", self.misses.rate())
            .with_term("allowance", excess)
            .assuming(Enforced, "an interval is unbounded while too many misses are owed")
            .assuming(Enforced, "only intervals whose target has come are counted")
            .capped_at(1.0);
        Report {
            level: self.level,
            rounds,
            coverage: (rounds > 0).then(|| 1.0 - self.misses.used() / rounds as f64),
            mean_width: (self.bounded_rounds > 0).then(|| self.total_width / self.bounded_rounds as f64),
            unbounded_rounds: rounds - self.bounded_rounds,
            forced_rounds: self.misses.forced_rounds(),
            miss_limit,
        }
    }

    /// Refuses a stored ticket that these intervals cannot have given.
    pub(crate) fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        let Interval { lower, upper } = ticket.interval();
        let fits = ticket.known <= self.misses.rounds()
            && lower <= upper
            && ticket.horizon.is_none_or(|(_, scale)| Horizons::is_scale(scale))
            && ticket.units.iter().all(|&unit| unit >= 0.0);
        if fits { Ok(()) } else { Err(Error::invalid("an interval's ticket", "must be one that was issued")) }
    }

    /// Refuses stored intervals whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        check::probability("the interval's level", self.level)?;
        self.misses.validate()?;
        let is_valid =
            |side: &Side| side.views.is_valid() && (PRESSURES[0]..=PRESSURES[1]).contains(&side.pressure);
        let fits = self.misses.rate() == 1.0 - self.level
            && self.misses.window().is_none()
            && self.misses.left() >= -(self.grace() + self.longest_delay as f64 + 1.0)
            && self.bounded_rounds <= self.misses.rounds()
            && self.spread.is_valid()
            && self.horizons.is_valid()
            && self.first_errors.is_within(2.0 * check::MAX_MAGNITUDE)
            && self.sides.iter().all(is_valid);
        if fits {
            Ok(())
        } else {
            Err(Error::invalid("the intervals", "have parts that do not fit together"))
        }
    }
}
