//! Which rows a regression remembers. Nothing is forgotten until the rows show that the world has changed.

use serde::{Deserialize, Serialize};

use super::matrix::Symmetric;
use super::prior::Prior;
use super::regression::{Arm, Regression, product};
use super::terms::INTERCEPT;
use crate::linalg::kernels::add_scaled;

/// The memories: the one in use, one that fades, and one that starts afresh whenever it falls behind.
const USED: usize = 0;
const FADING: usize = 1;
const FRESH: usize = 2;

/// The fading memory holds this share of the rows of the one in use.
const FADING_SHARE: f64 = 0.3;
/// The evidence, in nats, at which a memory replaces the one in use, and at which an arm's level has jumped.
const LEAD: f64 = 7.0;
const ALARM: f64 = 9.0;
/// The rows between two refits. One costs about a row for each weight, and with few rows it explores too little.
const ROWS_PER_WEIGHT: usize = 6;

/// The weighted sums of some rows' outer products, and of the rows times their targets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sums {
    products: Symmetric,
    targets: Vec<f64>,
}

impl Sums {
    fn grow(&mut self, size: usize) {
        self.products.grow(size);
        self.targets.resize(self.products.size(), 0.0);
    }

    fn blend(&mut self, kept: f64, other: &Self) {
        self.grow(other.targets.len());
        self.products.blend(kept, &other.products);
        self.targets.iter_mut().for_each(|sum| *sum *= kept);
        add_scaled(&mut self.targets, 1.0, &other.targets);
    }

    /// The rows' total precision.
    #[inline(always)]
    fn information(&self) -> f64 {
        if self.targets.is_empty() { 0.0 } else { self.products.get(0, 0) / (INTERCEPT * INTERCEPT) }
    }

    /// The rows' log-likelihood under some weights, up to a constant.
    fn likelihood(&self, weights: &[f64], work: &mut Vec<f64>) -> f64 {
        self.products.times(weights, work);
        product(weights, &self.targets) - product(weights, work) / 2.0
    }

    /// Lets the intercept take a random step of this variance after these rows.
    fn loosen_level(&mut self, variance: f64) {
        let (row, sum) = (self.products.row(0), self.targets[0]);
        let factor = -1.0 / (row[0].max(0.0) + 1.0 / variance);
        self.products.add_outer(factor, &row);
        add_scaled(&mut self.targets, factor * sum, &row);
    }
}

/// What one arm remembers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// The rows since the last refit.
    latest: Sums,
    /// The earlier ones in each memory, and the weights that it gave at that refit. They grow as they take in rows.
    sums: [Sums; 3],
    weights: [Vec<f64>; 3],
    /// Page's cumulative sums for a rise and for a fall of its level.
    alarms: [f64; 2],
}

impl Memory {
    pub(super) fn grow(&mut self, size: usize) {
        self.latest.grow(size);
    }

    pub(super) fn fits(&self, size: usize) -> bool {
        let fits = |sums: &Sums| sums.products.size() == sums.targets.len() && sums.targets.len() <= size;
        self.sums.iter().chain([&self.latest]).all(fits) && self.latest.targets.len() == size
    }

    #[inline]
    pub(super) fn add(&mut self, precision: f64, row: &[f64], target: f64) {
        self.latest.products.add_outer(precision, row);
        add_scaled(&mut self.latest.targets, precision * target, row);
    }

    #[inline(always)]
    pub(super) fn information(&self) -> f64 {
        self.sums[USED].information() + self.latest.information()
    }

    pub(super) fn products(&self) -> &Symmetric {
        &self.sums[USED].products
    }

    pub(super) fn sums(&self) -> &[f64] {
        &self.sums[USED].targets
    }
}

impl Arm {
    /// Looks for a jump in this arm alone, as when it breaks, and then learns its level anew. A row brings its
    /// `error` and its `information` in units of the noise, and the `skew` of its target.
    #[inline]
    pub(super) fn watch_level(&mut self, error: f64, information: f64, skew: f64) {
        /// The prior variance of the jump, over the square of the intercept's term.
        const JUMP: f64 = 1.0 / (INTERCEPT * INTERCEPT);
        let Memory { alarms, sums, latest, .. } = &mut self.memory;
        // The log-likelihood ratio of a shift by 1, to the third order. One wild target proves no shift.
        for (alarm, sign) in alarms.iter_mut().zip([1.0, -1.0]) {
            *alarm = (*alarm + (sign * error).min(2.0) - information * (0.5 + sign * skew / 6.0)).max(0.0);
        }
        if alarms[0].max(alarms[1]) > ALARM {
            for sums in &mut *sums {
                sums.blend(1.0, latest);
                sums.loosen_level(JUMP);
            }
            latest.blend(0.0, &Sums::default());
            self.covariance.set(0, 0, self.covariance.get(0, 0) + JUMP);
            *alarms = [0.0; 2];
        }
    }

    /// Notes what each memory predicts for the rows to come.
    pub(super) fn forecast(&mut self, prior: &Prior) {
        let weights = |sums @ Sums { products, targets }: &Sums| match sums.information() > 0.0 {
            true => prior.weights(&products.posterior(&prior.own), targets),
            false => prior.mean.clone(),
        };
        self.memory.weights =
            [self.mean.clone(), weights(&self.memory.sums[FADING]), weights(&self.memory.sums[FRESH])];
    }
}

/// A passing swing of all the arms together, as over a day. It says nothing of which is best, so nothing need be
/// forgotten for it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Level {
    pub(super) offset: f64,
}

impl Level {
    #[inline]
    pub(super) fn follow(&mut self, error: f64, information: f64, unit: f64) {
        // It follows within 20 units of information, and leaves a part of a lasting change to the weights.
        const GAIN: f64 = 0.05;
        const LEAK: f64 = 0.3;
        const REACH: f64 = 0.7;
        let offset = self.offset + GAIN * (error - LEAK * information * self.offset);
        self.offset = offset.clamp(-REACH * unit, REACH * unit);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Drift {
    /// The rows since the last refit, and those that each memory holds.
    latest: u64,
    rows: [f64; 3],
    /// How much better each memory has predicted than the one in use, since it was last behind, in nats.
    leads: [f64; 3],
}

impl Drift {
    /// Counts a row, and returns whether a refit is due.
    #[inline]
    pub(super) fn is_due(&mut self, arms: usize, columns: usize) -> bool {
        self.latest += 1;
        self.latest >= (ROWS_PER_WEIGHT * arms * columns).max(200) as u64
    }

    /// Counts a round that had no row for it.
    pub(super) fn pass(&mut self) {
        self.latest += 1;
    }

    pub(super) fn has_refitted(&self) -> bool {
        self.rows[USED] > 0.0
    }
}

impl Regression {
    /// Scores each memory on the latest rows, and adds those to it. Returns whether one has replaced the one in use.
    pub(super) fn review(&mut self, noise: f64) -> bool {
        let (Drift { latest, rows, leads }, mut work) = (&mut self.drift, Vec::new());
        for Memory { latest, weights, .. } in self.arms.iter().map(|arm| &arm.memory) {
            let scores = weights.each_ref().map(|weights| latest.likelihood(weights, &mut work) / noise);
            leads.iter_mut().zip(scores).for_each(|(lead, score)| *lead += score - scores[USED]);
        }
        let latest = std::mem::take(latest) as f64;
        let fading =
            (((rows[USED] + latest) * FADING_SHARE - latest) / rows[FADING].max(1.0)).clamp(0.0, 1.0);
        let kept = [1.0, fading, f64::from(leads[FRESH] > 0.0)];
        let best = if leads[FRESH] > leads[FADING] { FRESH } else { FADING };
        let is_beaten = leads[best] > LEAD;
        for memory in [USED, FADING, FRESH] {
            let takes_latest = memory != FRESH || kept[FRESH] > 0.0;
            rows[memory] = kept[memory] * rows[memory] + if takes_latest { latest } else { 0.0 };
            leads[memory] = if is_beaten { 0.0 } else { leads[memory].max(0.0) };
            for Memory { latest, sums, .. } in self.arms.iter_mut().map(|arm| &mut arm.memory) {
                let none = Sums::default();
                sums[memory].blend(kept[memory], if takes_latest { latest } else { &none });
            }
        }
        self.arms.iter_mut().for_each(|arm| arm.memory.latest.blend(0.0, &Sums::default()));
        if is_beaten {
            *rows = [rows[best]; 3];
            for Memory { sums, .. } in self.arms.iter_mut().map(|arm| &mut arm.memory) {
                *sums = std::array::from_fn(|_| sums[best].clone());
            }
            self.prior.drop_anchor();
        }
        is_beaten
    }
}
