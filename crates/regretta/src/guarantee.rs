use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

const UNCAPPED: &str = "uncapped";

/// How far an assumption behind a [`Guarantee`] is known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// True by construction.
    Enforced,
    /// Tested against the data or the constants.
    Checked,
    /// Taken on the user's word.
    Assumed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Enforced => "enforced",
            Self::Checked => "checked",
            Self::Assumed => "assumed",
        })
    }
}

/// One condition of a [`Guarantee`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assumption {
    /// The condition, in words.
    pub statement: String,
    /// How far it is known to hold.
    pub status: Status,
}

/// A proved statement with its conditions, or the reason why there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Guarantee {
    /// The result's name in the documentation, such as `C1`.
    pub name: String,
    /// The guaranteed number; `None` when the guarantee is withdrawn.
    pub value: Option<f64>,
    /// The probability with which it holds; 1 only when it is certain.
    pub confidence: f64,
    /// What the decisions are compared with.
    pub comparator: String,
    /// The conditions under which it holds.
    pub assumptions: Vec<Assumption>,
    /// Why there is no value.
    pub reason: Option<String>,
    /// The number that a withdrawn formula gives. It guarantees nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<f64>,
    /// The named parts of the formula, before any cap.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub terms: BTreeMap<String, f64>,
    /// What can be said with no analysis at all, where that is known.
    pub trivial: Option<f64>,
    /// Whether `value` is `trivial`, because the formula did no better.
    pub capped: bool,
}

/// `1 - delta`, rounded down. A `delta` of up to 15 decimals gives the exact decimal, as 0.07 gives 0.93.
pub fn confidence(delta: f64) -> f64 {
    const DECIMALS: f64 = 1e15;
    let units = (delta * DECIMALS).round();
    if units / DECIMALS == delta {
        return (DECIMALS - units) / DECIMALS;
    }
    let nearest = 1.0 - delta;
    if 1.0 - nearest < delta { nearest.next_down() } else { nearest }
}

#[doc(hidden)]
impl Guarantee {
    /// A guarantee that fails with probability `delta`. A value that is not finite withdraws it.
    pub fn new(name: &str, value: f64, delta: f64, comparator: impl Into<String>) -> Self {
        let guarantee = Self {
            name: name.to_owned(),
            value: Some(value),
            confidence: confidence(delta),
            comparator: comparator.into(),
            assumptions: Vec::new(),
            reason: None,
            reference: None,
            terms: BTreeMap::new(),
            trivial: None,
            capped: false,
        };
        if value.is_finite() {
            guarantee
        } else {
            guarantee.withdraw("its value is beyond the range of floating point")
        }
    }

    /// Adds a condition.
    pub fn assuming(mut self, status: Status, statement: impl Into<String>) -> Self {
        self.assumptions.push(Assumption { statement: statement.into(), status });
        self
    }

    /// Records one named part of the formula.
    pub fn with_term(mut self, name: &str, value: f64) -> Self {
        if self.value.is_some() && value.is_finite() {
            self.terms.insert(name.to_owned(), value);
        }
        self
    }

    /// Lowers the value to `trivial`, a bound that holds surely, if that is smaller.
    pub fn capped_at(mut self, trivial: f64) -> Self {
        if let Some(value) = self.value.filter(|_| trivial.is_finite()) {
            self.capped = value >= trivial;
            if self.capped {
                self.terms.entry(UNCAPPED.to_owned()).or_insert(value);
            }
            self.value = Some(value.min(trivial));
            self.trivial = Some(trivial);
        }
        self
    }

    /// Withdraws the value, but keeps the formula's number, before any cap, as a `reference`.
    pub fn demote(mut self, reason: impl Into<String>) -> Self {
        let uncapped = if self.capped { self.terms.get(UNCAPPED).copied() } else { self.value };
        self.reference = self.reference.or(uncapped);
        self.withdraw(reason)
    }

    /// Removes the value and says why. The first reason given stays.
    pub fn withdraw(mut self, reason: impl Into<String>) -> Self {
        self.value = None;
        self.terms.clear();
        self.trivial = None;
        self.capped = false;
        self.reason.get_or_insert_with(|| reason.into());
        self
    }
}
