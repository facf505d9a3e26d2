//! How the errors grow with the horizon, where predictions are made for several.

use serde::{Deserialize, Serialize};

use crate::aggregation::Fading;

/// The errors of a class are those of about its last 50 predictions.
const RATE: f64 = 0.02;
/// The size that they are compared with must span many horizons.
const SLOW: f64 = 0.005;
/// The least and the greatest size of a horizon's errors, beside those of all.
const SCALES: [f64; 2] = [0.05, 10.0];

/// A class of horizons, and the scale that its errors were expected to have.
pub(super) type Horizon = (i16, f64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Horizons {
    size: Fading,
    /// The errors over that size: of all, and by rising class.
    ratio: Fading,
    classes: Vec<(i16, Fading)>,
}

impl Horizons {
    pub(super) fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// The horizon of a prediction that is made this long before its time. Each doubling has two classes.
    pub(super) fn of(&self, lead: f64) -> Horizon {
        let class = (2.0 * libm::log2(lead.max(1e-12))).round().min(200.0) as i16;
        let nearest = self.classes.iter().min_by_key(|(other, _)| other.abs_diff(class));
        // The mean of all counts as one more error of the class.
        let scale = nearest.filter(|_| self.ratio.mean() > 0.0).map_or(1.0, |(_, own)| {
            let count = own.count() as f64;
            (count * own.mean() / self.ratio.mean() + 1.0) / (count + 1.0)
        });
        (class, scale.clamp(SCALES[0], SCALES[1]))
    }

    pub(super) fn learn(&mut self, class: i16, error: f64) {
        let limit = SCALES[1] * self.size.mean();
        let size = if limit > 0.0 { error.abs().min(limit) } else { error.abs() };
        self.size.add(size, SLOW);
        let ratio = if self.size.mean() > 0.0 { (size / self.size.mean()).min(SCALES[1]) } else { 1.0 };
        self.ratio.add(ratio, SLOW);
        let index = self.classes.partition_point(|&(other, _)| other < class);
        if self.classes.get(index).is_none_or(|&(other, _)| other != class) {
            self.classes.insert(index, (class, Fading::default()));
        }
        self.classes[index].1.add(ratio, RATE);
    }

    pub(super) fn is_valid(&self) -> bool {
        self.classes.iter().map(|class| class.1).chain([self.size, self.ratio]).all(Fading::is_size)
    }

    pub(super) fn is_scale(scale: f64) -> bool {
        (SCALES[0]..=SCALES[1]).contains(&scale)
    }
}
