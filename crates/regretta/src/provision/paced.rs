//! The default policy. The multiplier of the shortfall limit is not climbed to but read off: it is the
//! price at which the past errors would have spent exactly this round's allowance.

use std::sync::LazyLock;

use libm::{log, sinh};
use serde::{Deserialize, Serialize};

use super::forecast::{Forecast, SCALES, SETTLING};
use super::{History, Service};
use crate::numerics::vector::check_length;
use crate::{Error, check};

const LEVELS: usize = 160;
/// Headrooms in units of the error's size: fine near 0, and reaching to 450.
static HEADROOMS: LazyLock<[f64; LEVELS]> = LazyLock::new(|| {
    std::array::from_fn(|level| sinh(-3.0 + 10.5 * level as f64 / (LEVELS - 1) as f64) / 2.0)
});
/// Headroom that only the single worst past round needed is not bought: one freak would set the cost for long.
const FREAKS: f64 = 1.2;
const TOWERING: f64 = 5.0;

/// What each headroom would have done in the past rounds, for one guess at the error's size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Record {
    unserved: Vec<f64>,
    short_rounds: Vec<f64>,
    scale: f64,
}

impl Record {
    fn add(&mut self, decay: f64, error: f64, scale: f64) {
        for ((unserved, short), headroom) in
            self.unserved.iter_mut().zip(&mut self.short_rounds).zip(&*HEADROOMS)
        {
            let missed = error - headroom * scale;
            *unserved = decay * *unserved + missed.max(0.0);
            *short = decay * *short + f64::from(missed > 0.0);
        }
        self.scale = decay * self.scale + scale;
    }

    /// The least headroom that leaves `allowed` unserved, and what it leaves beyond that.
    fn headroom(&self, allowed: f64) -> (f64, f64) {
        let fits = |&level: &usize| self.unserved[level] <= allowed || self.short_rounds[level] <= FREAKS;
        let level = (1..LEVELS).find(fits).unwrap_or(LEVELS - 1);
        let spare = allowed - self.unserved[level];
        let back = if spare > 0.0 {
            (spare / (self.unserved[level - 1] - self.unserved[level])).min(1.0)
        } else {
            0.0
        };
        (HEADROOMS[level] - back * (HEADROOMS[level] - HEADROOMS[level - 1]), (-spare).max(0.0))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Paced {
    /// The demands as it has learnt them.
    history: History,
    forecast: Forecast,
    records: [Record; SCALES],
    /// The sum of the demands, with the records' weights.
    demand: f64,
    peak: f64,
    doubt: Option<Box<Doubt>>,
}

/// A spike of the warm-up that is taken for a freak, unless it comes again a period later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Doubt {
    spike: f64,
    rounds_until: usize,
    /// The policy that learnt the spike as it was.
    believer: Paced,
}

impl Paced {
    pub(super) fn new(period: usize) -> Self {
        let record = Record { unserved: vec![0.0; LEVELS], short_rounds: vec![0.0; LEVELS], scale: 0.0 };
        Self {
            history: History::new(period),
            forecast: Forecast::new(),
            records: std::array::from_fn(|_| record.clone()),
            demand: 0.0,
            peak: 0.0,
            doubt: None,
        }
    }

    pub(super) fn validate(&self, period: usize) -> Result<(), Error> {
        self.history.validate(period)?;
        self.forecast.validate()?;
        for record in &self.records {
            check_length("the unserved demands", record.unserved.len(), LEVELS)?;
            check_length("the short rounds", record.short_rounds.len(), LEVELS)?;
        }
        let Some(doubt) = &self.doubt else { return Ok(()) };
        check::count("the rounds until a spike may return", doubt.rounds_until as u64)?;
        doubt.believer.validate(period)
    }

    /// Learns the newest demand, and returns the next capacity.
    pub(super) fn observe(&mut self, demand: f64, ends_warm_up: bool, service: &Service) -> f64 {
        let mut capacity = self.learn(demand, service);
        if ends_warm_up {
            capacity = self.forget_freak(service).unwrap_or(capacity);
        } else if let Some(mut doubt) = self.doubt.take() {
            let believed = doubt.believer.learn(demand, service);
            doubt.rounds_until -= 1;
            if doubt.rounds_until > 0 {
                self.doubt = Some(doubt);
            } else if TOWERING * demand > doubt.spike {
                (*self, capacity) = (doubt.believer, believed);
            }
        }
        self.doubt.as_ref().filter(|doubt| doubt.rounds_until == 1).map_or(capacity, |doubt| doubt.spike)
    }

    /// Learns the warm-up again if one round of it towers over all the others, with that round cut down to them.
    /// Among so few rounds it would set the scale of the errors for long.
    fn forget_freak(&mut self, service: &Service) -> Option<f64> {
        let mut sorted = Vec::from(self.history.demands.clone());
        sorted.sort_by(|a, b| b.total_cmp(a));
        let second = *sorted.get(1).filter(|&&second| second > 0.0 && sorted[0] > TOWERING * second)?;
        let believer = std::mem::replace(self, Self::new(self.history.period));
        let warm_up = believer.history.demands.iter().rev();
        let rounds_until = 1 + warm_up.clone().position(|&demand| demand > second)?;
        let capacity = warm_up.fold(0.0, |_, demand| self.learn(demand.min(second), service));
        self.doubt = Some(Box::new(Doubt { spike: sorted[0], rounds_until, believer }));
        Some(capacity)
    }

    fn learn(&mut self, demand: f64, service: &Service) -> f64 {
        self.history.push(demand);
        self.peak = self.peak.max(demand);
        if self.peak < 1e-80 {
            return 0.0;
        }
        if self.forecast.rounds > 4.0 {
            let decay = 1.0 - 1.0 / (self.forecast.rounds + 2.0);
            for (record, scale) in self.records.iter_mut().zip(self.forecast.scales()) {
                record.add(decay, demand - self.forecast.value, scale);
            }
            self.demand = decay * self.demand + demand;
        }
        self.forecast.observe(&self.history);
        if self.forecast.rounds <= SETTLING {
            return 1.5 * self.peak;
        }
        let allowed = self.allowance(service) * self.demand;
        let offer = |(record, scale): (&Record, f64)| {
            let (headroom, beyond) = record.headroom(allowed);
            // A tight limit outruns a short record, so add one imagined round with an exponential error.
            let caution = 1.5 * log(2.0 * record.scale / (self.forecast.rounds * allowed)).min(20.0);
            let headroom = if caution > 0.0 { headroom.max(caution) } else { headroom };
            (headroom * record.scale + 2.0 * beyond / service.max_shortfall(), headroom * scale)
        };
        let offers = self.records.iter().zip(self.forecast.scales()).map(offer);
        self.forecast.value + offers.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, headroom)| headroom)
    }

    /// The share of demand that may go unserved now: most of the limit, plus what is saved or owed beyond a
    /// reserve of two standard deviations, spread over as many rounds as have passed.
    fn allowance(&self, service: &Service) -> f64 {
        let limit = service.max_shortfall();
        let reserve = (2.0 * service.shortfall.deviation()).min(0.4 * limit * service.demand());
        let rounds = (service.rounds() as f64).max(self.history.period as f64);
        let to_come = rounds * self.forecast.mean_demand.max(self.forecast.recent_error);
        (service.shortfall.allowance(reserve, to_come) - 0.1 * limit).clamp(0.2 * limit, 2.0 * limit)
    }
}
