//! From the capacity that is wanted to one that can be had: whole replicas, a range and a cooldown.

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::limits::{Kind, Standing};
use crate::{Error, check};

/// So that 0.3 is three replicas of 0.1, though their quotient is not 3 in floating point.
const SLACK: f64 = 1e-9;

/// The least and the greatest capacity that can be had.
pub(super) fn range(terms: &Terms) -> [f64; 2] {
    let least = terms.min_capacity.unwrap_or(0.0);
    let greatest = terms.max_capacity.unwrap_or(check::MAX_MAGNITUDE);
    let Some(size) = terms.replica_size else { return [least, greatest] };
    let fewest = (least / size * (1.0 - SLACK)).ceil();
    let most = (greatest / size * (1.0 + SLACK)).floor();
    [(fewest * size).min(greatest).max(least), (most * size).min(greatest)]
}

/// The fewest whole replicas that are no less than `wanted`.
fn whole(wanted: f64, size: f64) -> f64 {
    let replicas = (wanted / size).ceil();
    if replicas * size < wanted { ((replicas + 1.0) * size).max(wanted) } else { replicas * size }
}

/// The last capacity, and how long it has stood.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sizing {
    capacity: f64,
    changed_in: u64,
}

/// What each rule did to one capacity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fitted {
    pub(crate) capacity: f64,
    rounded_up: f64,
    raised: f64,
    withheld: f64,
    kept: f64,
    /// If it is lower than the last, the rounds for which that was repeated.
    lowered_after: Option<u64>,
}

impl Sizing {
    pub(super) fn validate(terms: &Terms) -> Result<(), Error> {
        terms.replica_size.map(|size| check::positive("replica_size", size)).transpose()?;
        terms.min_capacity.map(|least| check::non_negative("min_capacity", least)).transpose()?;
        terms.max_capacity.map(|greatest| check::positive("max_capacity", greatest)).transpose()?;
        let [least, greatest] = range(terms);
        if terms.min_capacity > terms.max_capacity && terms.max_capacity.is_some() {
            Err(Error::invalid("min_capacity", "must not be above max_capacity"))
        } else if least > greatest * (1.0 + SLACK) || greatest == 0.0 {
            Err(Error::invalid("replica_size", "has no multiple between min_capacity and max_capacity"))
        } else {
            Ok(())
        }
    }

    /// The capacity of `round`. It is no less than `wanted`, unless the greatest capacity is.
    pub(crate) fn fit(&mut self, terms: &Terms, round: u64, wanted: f64) -> Fitted {
        let [least, greatest] = range(terms);
        let rounded = terms.replica_size.map_or(wanted, |size| whole(wanted, size));
        let allowed = rounded.max(least).min(greatest);
        let repeats = round.saturating_sub(self.changed_in).saturating_sub(1);
        let capacity = if repeats < terms.cooldown { allowed.max(self.capacity) } else { allowed };
        let lowered_after = (capacity < self.capacity).then_some(repeats);
        if capacity != self.capacity {
            *self = Self { capacity, changed_in: round };
        }
        Fitted {
            capacity,
            rounded_up: rounded - wanted,
            raised: (allowed - rounded).max(0.0),
            withheld: (rounded - allowed).max(0.0),
            kept: capacity - allowed,
            lowered_after,
        }
    }
}

/// How often a rule changed the capacity, and by how much in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Effect {
    rounds: u64,
    capacity: f64,
}

impl Effect {
    fn add(&mut self, capacity: f64) {
        self.rounds += u64::from(capacity > 0.0);
        self.capacity += capacity;
    }

    fn standing(self, name: &str, allowed: f64, used: f64, unit: &str) -> Standing {
        let standing = Standing::new(name, Kind::Sure, allowed, used).into_amount();
        Standing { met: true, forced_rounds: self.rounds, ..standing.costing(self.capacity, unit) }
    }
}

/// What the rules did in the scored rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Effects {
    pub(super) rounded_up: f64,
    raised: Effect,
    withheld: Effect,
    kept: Effect,
    lowest: Option<f64>,
    highest: f64,
    shortest_hold: Option<u64>,
}

impl Effects {
    pub(super) fn add(&mut self, fitted: &Fitted) {
        self.rounded_up += fitted.rounded_up;
        self.raised.add(fitted.raised);
        self.withheld.add(fitted.withheld);
        self.kept.add(fitted.kept);
        self.lowest = Some(self.lowest.map_or(fitted.capacity, |lowest| lowest.min(fitted.capacity)));
        self.highest = self.highest.max(fitted.capacity);
        self.shortest_hold = self.shortest_hold.into_iter().chain(fitted.lowered_after).min();
    }

    pub(super) fn standings(&self, terms: &Terms) -> impl Iterator<Item = Standing> {
        let added = "units of capacity";
        let least =
            |least| self.raised.standing("least capacity", least, self.lowest.unwrap_or(least), added);
        let greatest = |greatest| {
            self.withheld.standing("greatest capacity", greatest, self.highest, "units of wanted capacity")
        };
        let cooldown = || {
            let shortest = self.shortest_hold.unwrap_or(terms.cooldown);
            self.kept.standing("cooldown", terms.cooldown as f64, shortest as f64, added)
        };
        [terms.min_capacity.map(least), terms.max_capacity.map(greatest), (terms.cooldown > 0).then(cooldown)]
            .into_iter()
            .flatten()
    }
}
