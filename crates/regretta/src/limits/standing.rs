use serde::{Deserialize, Serialize};

/// How a limit is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// It holds after every round, as a fallback is forced whenever it could be broken.
    Sure,
    /// Each round aims at an allowance. The limit can be missed.
    Paced,
    /// It is only measured, on decisions that were made elsewhere.
    Watched,
}

/// What keeping a limit cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// How much.
    pub value: f64,
    /// Of what, in words that follow the number, such as "units of capacity".
    pub unit: String,
}

/// How a limit stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// What is limited, such as "turnover".
    pub name: String,
    /// How it is kept.
    pub kind: Kind,
    /// The limit.
    pub allowed: f64,
    /// The figure that is held against it.
    pub used: f64,
    /// Whether the limit holds.
    pub met: bool,
    /// The rounds that were given the fallback.
    pub forced_rounds: u64,
    /// The length of its rolling window; `None` if it runs over all rounds.
    pub window: Option<u64>,
    /// What keeping it cost, where that is known.
    pub cost: Option<Cost>,
    /// Whether `allowed` and `used` read as percentages.
    pub is_share: bool,
}

impl Standing {
    /// The standing of a share over all rounds, with none forced. Set the other fields as needed.
    pub(crate) fn new(name: &str, kind: Kind, allowed: f64, used: f64) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            allowed,
            used,
            met: used <= allowed,
            forced_rounds: 0,
            window: None,
            cost: None,
            is_share: true,
        }
    }

    /// The same, read as an amount and not as a percentage.
    #[must_use]
    pub(crate) fn into_amount(self) -> Self {
        Self { is_share: false, ..self }
    }

    /// The same, with what it cost.
    #[must_use]
    pub(crate) fn costing(self, value: f64, unit: &str) -> Self {
        Self { cost: Some(Cost { value, unit: unit.to_owned() }), ..self }
    }
}
