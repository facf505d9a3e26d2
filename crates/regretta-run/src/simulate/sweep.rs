//! One setting, and the values to give it.

use std::str::FromStr;

use regretta_sim::Scenario;
use serde::{Deserialize, Serialize};

use super::fit::{self, Estimate, Point};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Key {
    Horizon,
    Noise,
    Delta,
    Dimension,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Sweep {
    key: Key,
    pub(super) values: Vec<f64>,
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, values) = text.split_once('=').ok_or("write it as KEY=A,B,.., such as horizon=100,1000")?;
        let key = crate::named(key.trim())?;
        let value = |text: &str| match text.trim().parse::<f64>() {
            Ok(value) if matches!(key, Key::Noise | Key::Delta) || (value >= 1.0 && value.fract() == 0.0) => {
                Ok(value)
            }
            Ok(_) => Err(format!("{text:?} is not a whole number above 0")),
            Err(_) => Err(format!("{text:?} is not a number")),
        };
        let mut values = values.split(',').map(value).collect::<Result<Vec<_>, _>>()?;
        values.sort_by(f64::total_cmp);
        values.dedup();
        Ok(Self { key, values })
    }
}

impl TryFrom<String> for Sweep {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Sweep {
    pub(super) fn name(&self) -> &'static str {
        match self.key {
            Key::Horizon => "horizon",
            Key::Noise => "noise",
            Key::Delta => "delta",
            Key::Dimension => "dimension",
        }
    }

    /// The scenario at each value.
    pub(super) fn apply(&self, scenario: &Scenario) -> Vec<Scenario> {
        let at = |&value: &f64| {
            let mut changed = scenario.clone();
            match self.key {
                Key::Horizon => changed.horizon = value as u64,
                Key::Noise => changed.noise.scale = value,
                Key::Delta => changed.delta = value,
                Key::Dimension => changed.dimension = value as usize,
            }
            changed
        };
        self.values.iter().map(at).collect()
    }

    /// The curve whose exponent `p` is fitted.
    pub(super) fn model(&self) -> String {
        match self.key {
            Key::Delta => "a + b ln(1/delta)^p".to_owned(),
            Key::Noise => "a + b noise^p".to_owned(),
            Key::Horizon | Key::Dimension => format!("c {}^p", self.name()),
        }
    }

    /// A run with no noise, and one at the median, still have regret, so those two fits have an offset.
    pub(super) fn exponent(&self, points: &[Point]) -> Estimate {
        match self.key {
            Key::Delta => {
                let levels: Vec<Point> =
                    points.iter().map(|&(delta, y, ends)| (-libm::log(delta), y, ends)).collect();
                Estimate::propagated(&levels, fit::shape)
            }
            Key::Noise => Estimate::propagated(points, fit::shape),
            Key::Horizon | Key::Dimension => Estimate::propagated(points, fit::power),
        }
    }
}
