//! Forecasts from the targets of earlier cycles, mixed with a model's own.
//!
//! An [`Aggregator`] combines them. The rule of [`BaselineMixture`] then mixes the result with the model's forecast and
//! with the target a cycle ago, which bounds the loss above each of those two.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::baseline_mixture::{BaselineMixture, Mixed};
use super::losses::{Family, TargetKind};
use super::sample::Sample;
use super::{Forecast, Loss};
use crate::aggregation::{Aggregator, Combination, Criterion, Fading};
use crate::check::MAX_MAGNITUDE;
use crate::{Error, Guarantee};

/// The cycles whose targets make the usual one.
const CYCLES: usize = 4;
/// They are sought among this many, as rows may be missing.
const KEPT_CYCLES: usize = 8;
/// A target this share of a cycle away is at the same place, however close together the rows are.
const LEAST_REACH: f64 = 0.005;
/// The last mixture starts as if after this many rounds, which gives the combination nearly all of the weight.
const HEAD_START: u64 = 30;
/// The most targets that are kept, at 24 bytes each.
const MAX_PAST: usize = 1 << 20;
/// The share of the latest target in the quicker of two levels. The slower one looks back a cycle.
const QUICK: f64 = 0.5;
/// A level that is this many times the usual one says little of what the cycle will multiply.
const MAX_GROWTH: f64 = 3.0;
/// The place of the target a cycle ago among the forecasts.
const NAIVE: usize = 3;

/// A known target: its time in cycles, its value, and how far that was above what the columns alone gave.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Past(f64, f64, f64);

/// What was foreseen for one row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seasonal {
    time: f64,
    combination: Combination,
    mixed: Mixed,
    /// What the columns alone gave, without the baselines.
    pub(crate) plain: f64,
    /// The seasonal naive forecast, which is the previous target until a cycle is known.
    pub(crate) naive: f64,
    /// The latest known target at this place in the cycle, and the mean of the latest few.
    alike: Option<[f64; 2]>,
}

impl Seasonal {
    pub(crate) fn expected(&self) -> f64 {
        self.mixed.expected
    }

    /// Serves this instead.
    pub(crate) fn replace(&mut self, loss: Loss, expected: f64) {
        self.mixed.expected = loss.interior(expected);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seasons {
    /// By rising time.
    past: VecDeque<Past>,
    /// The mean of about the last cycle.
    mean: Fading,
    /// A slow and a quick mean of the targets, and of the two that were alike.
    levels: [[Fading; 3]; 2],
    has_been_negative: bool,
    /// For a quantile, the errors of the target a cycle ago.
    errors: Sample,
    aggregator: Aggregator,
    mixture: BaselineMixture,
}

impl Seasons {
    pub(crate) fn new(loss: Loss) -> Result<Self, Error> {
        let criterion = match loss {
            Loss::Squared | Loss::Poisson => Criterion::Squared,
            Loss::Huber(_) => Criterion::Absolute,
            Loss::Quantile(quantile) => Criterion::Quantile(quantile.level()),
            Loss::Logistic | Loss::Multiclass => {
                return Err(Error::invalid("a period", "needs a target that is a number, and not a label"));
            }
        };
        Ok(Self {
            past: VecDeque::new(),
            mean: Fading::default(),
            levels: Default::default(),
            has_been_negative: false,
            errors: Sample::default(),
            // The forecasts are of the centre, which only a correction moves to a quantile.
            aggregator: Aggregator::new(criterion, loss.quantile_level().is_some())?,
            mixture: BaselineMixture::new(loss, HEAD_START),
        })
    }

    /// What its baseline is called.
    pub(crate) fn baseline_name(is_quantile: bool) -> &'static str {
        if is_quantile {
            "the target a cycle ago plus the quantile of its errors"
        } else {
            "the target a cycle ago"
        }
    }

    fn rank(&self, time: f64) -> usize {
        self.past.partition_point(|past| past.0 < time)
    }

    /// About how many rows a cycle has.
    fn rows(&self) -> f64 {
        match (self.past.front(), self.past.back()) {
            (Some(first), Some(last)) if first.0 < last.0 => {
                (self.past.len() - 1) as f64 / (last.0 - first.0)
            }
            _ => f64::INFINITY,
        }
    }

    /// The known targets at this place in the earlier cycles, latest first. Months differ in length and weeks do not
    /// divide a year, so the nearest within about half a step counts.
    fn alike(&self, time: f64) -> impl Iterator<Item = Past> {
        let latest = || self.past.iter().rev().take(16).map(|past| past.0);
        let step = latest().zip(latest().skip(1)).map(|(later, earlier)| later - earlier).reduce(f64::min);
        let reach = (0.6 * step.unwrap_or(0.0)).clamp(LEAST_REACH, 0.5);
        let first = self.past.back().map_or(1.0, |last| (time - last.0 - reach).ceil().max(1.0));
        (0..KEPT_CYCLES)
            .filter_map(move |back| {
                let then = time - first - back as f64;
                let (rank, distance) = (self.rank(then), |past: &Past| (past.0 - then).abs());
                let neighbours =
                    [rank.wrapping_sub(1), rank].into_iter().filter_map(|index| self.past.get(index));
                neighbours
                    .min_by(|a, b| distance(a).total_cmp(&distance(b)))
                    .filter(|past| distance(past) <= reach)
                    .copied()
            })
            .take(CYCLES)
    }

    /// The forecast for a `time` in cycles, given the model's.
    pub(crate) fn forecast(&self, time: f64, model: &Forecast) -> Result<Seasonal, Error> {
        let (loss, own) = (model.loss, model.loss.interior(model.expectation()));
        let plain = model.mixed.map_or(own, |mixed| mixed.experts[0]);
        let (mut latest, [mut count, mut total, mut error]) = (None, [0.0; 3]);
        for Past(_, target, above) in self.alike(time) {
            latest.get_or_insert(target);
            [count, total, error] = [count + 1.0, total + target, error + above];
        }
        let alike = latest.map(|latest| [latest, total / count]);
        let [slow, quick] = self.levels.map(|level| {
            alike.filter(|_| level[0].count() > 0).map(|alike| (alike, level.map(Fading::mean)))
        });
        let grown = |([_, usual], [level, _, then]): ([f64; 2], [f64; 3])| {
            if self.has_been_negative || then <= 0.0 {
                usual + level - then
            } else {
                usual * (level / then).min(MAX_GROWTH)
            }
        };
        let last = self.past.back().map(|last| last.1);
        let forecasts = [
            Some(own),
            last,
            last.map(|_| self.mean.mean()),
            latest,
            alike.map(|[_, usual]| usual),
            alike.map(|_| plain + error / count),
            quick.map(|([latest, _], [level, then, _])| latest + level - then),
            slow.map(grown),
            quick.map(grown),
        ];
        let least = if self.has_been_negative { -MAX_MAGNITUDE } else { 0.0 };
        let forecasts =
            forecasts.map(|forecast| forecast.map(|forecast| forecast.clamp(least, MAX_MAGNITUDE)));
        let combination = self.aggregator.combine(forecasts.into())?;
        let naive = latest.map_or(model.baselines[1], |latest| {
            latest + loss.quantile_level().map_or(0.0, |level| self.errors.quantile(level))
        });
        let (combined, naive) = match loss.target_kind() {
            // A mean of 0 would pay without limit for any count.
            TargetKind::Count => (
                combination.prediction.max(0.1 * own),
                if naive > 0.0 { naive } else { model.baselines[0].min(0.5) },
            ),
            _ => (combination.prediction, naive),
        };
        // Even the least weight on a wild target would show.
        let expert = if combination.set_aside.contains(&NAIVE) { combined } else { naive };
        let mixed = self.mixture.mix(loss, [combined, own, expert].map(|expected| loss.interior(expected)));
        Ok(Seasonal { time, combination, mixed, plain, naive: loss.interior(naive), alike })
    }

    /// Learns the target of an earlier forecast, whose loss counts `weight` times.
    pub(crate) fn learn(
        &mut self,
        loss: Loss,
        seasonal: &Seasonal,
        target: f64,
        weight: f64,
    ) -> Result<(), Error> {
        if weight == 0.0 {
            return Ok(());
        }
        let Seasonal { time, combination, mixed, plain, naive, alike } = seasonal;
        let own = mixed.experts[1];
        self.aggregator.learn(combination, target)?;
        // This mixture is slow to take weight back, so it must not leave the combination for a few bad rounds.
        self.mixture
            .heat(weight * loss.of_expectation(mixed.expected, target).min(loss.of_expectation(own, target)));
        self.mixture.learn(loss, mixed, [own, *naive], target, weight);
        self.has_been_negative |= target < 0.0;
        if let Some([latest, _]) = alike.filter(|_| loss.quantile_level().is_some()) {
            self.errors.add(target - latest);
        }
        // A backtest whose horizons overlap brings each target several times.
        let rank = self.rank(*time);
        if self.past.get(rank).is_some_and(|past| past.0 == *time) {
            self.past[rank] = Past(*time, target, target - plain);
            return Ok(());
        }
        self.past.insert(rank, Past(*time, target, target - plain));
        let slow = (2.0 / (self.rows() + 1.0)).min(1.0);
        self.mean.add(target, slow);
        if let Some([latest, usual]) = *alike {
            for (level, rate) in self.levels.iter_mut().zip([slow, QUICK]) {
                level.iter_mut().zip([target, latest, usual]).for_each(|(mean, value)| mean.add(value, rate));
            }
        }
        let old = self.rank(time - KEPT_CYCLES as f64 - 0.5);
        self.past.drain(..old.max(self.past.len().saturating_sub(MAX_PAST)));
        Ok(())
    }

    /// Extends the model's bound against its two baselines to what was served, and to the third.
    pub(crate) fn guarantee(&self, loss: Loss, model: Guarantee) -> Guarantee {
        let [first, second] = loss.baseline_names();
        let third = Self::baseline_name(loss.quantile_level().is_some());
        let added = self.mixture.guarantee("").value.unwrap_or(f64::MAX);
        let mut guarantee = model.with_term("seasons", added);
        guarantee.value = guarantee.value.map(|value| (value + added).next_up().min(f64::MAX));
        guarantee.comparator = format!("the best of {first}, {second} and {third}");
        guarantee
    }

    pub(crate) fn validate(&self, loss: Loss) -> Result<(), Error> {
        self.aggregator.validate()?;
        let fits = self.aggregator.criterion() == Self::new(loss)?.aggregator.criterion()
            && self.mixture.is_valid()
            && self.past.iter().is_sorted_by(|earlier, later| earlier.0 < later.0)
            && self.past.iter().all(|past| past.1.abs() <= MAX_MAGNITUDE);
        if fits { Ok(()) } else { Err(Error::invalid("the seasons", "have parts that do not fit together")) }
    }

    pub(crate) fn validate_forecast(&self, loss: Loss, seasonal: &Seasonal) -> Result<(), Error> {
        self.aggregator.validate_combination(&seasonal.combination)?;
        let fits = seasonal.mixed.is_valid(loss) && loss.interior(seasonal.naive) == seasonal.naive;
        if fits {
            Ok(())
        } else {
            Err(Error::invalid("a seasonal forecast", "must be one that this model made"))
        }
    }
}
