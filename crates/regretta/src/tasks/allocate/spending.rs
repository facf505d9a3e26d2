//! The costs of the actions, the sure budget on them, and the paced limit on the gap between groups.

use std::iter::zip;

use libm::exp;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::Error;
use crate::limits::{Budget, Kind, Standing};

/// The most of a budget, beyond the cheapest action's cost, that exploration takes unless the user sets it.
const EXPLORED: f64 = 0.3;
/// The most of the budget so far that is saved for a cycle.
const MOST_SAVED: f64 = 0.25;
/// The dearest actions that the holdout can pay for in a row.
const MARGIN: f64 = 3.0;
/// A gap answers to its price about as a budget for one round in four does.
const GAP_USES: f64 = 0.25;

/// The reward that is asked for the dearest action's extra cost. It is a proportional-integral controller of the
/// price's logarithm, so that it finds a price of any size.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Price {
    pub(super) integral: f64,
}

impl Price {
    /// The price before anything is known, as a share of the size of a reward.
    const FIRST: f64 = 0.1;
    /// The integral's speed. Much above this the loop swings.
    const SPEED: f64 = 0.2;
    /// From a price that no reward notices to one that no reward pays.
    const INTEGRALS: [f64; 2] = [-9.0, 4.0];
    /// The integral moves no faster under more pressure than this, of either sign.
    const SATURATION: f64 = 2.0;

    /// The shortfall, in extra costs, that multiplies the price by e. It grows like chance does, so the price settles.
    fn tolerance(uses: f64) -> f64 {
        1.0 + uses.sqrt() / 2.0
    }

    /// What is kept unspent, so that chance seldom reaches the limit: about 1% after a thousand uses.
    fn reserve(uses: f64) -> f64 {
        1.0 + Self::tolerance(uses) / 2.0
    }

    /// `pressure` is the shortfall from the reserve, over the tolerance.
    pub(super) fn at(self, pressure: f64) -> f64 {
        Self::FIRST * exp((self.integral + pressure).min(10.0))
    }

    /// `step` is the round's growth of the uses, over the tolerance.
    pub(super) fn adjust(&mut self, pressure: f64, step: f64) {
        let change = Self::SPEED * step * pressure.clamp(-Self::SATURATION, Self::SATURATION);
        self.integral = (self.integral + change).clamp(Self::INTEGRALS[0], Self::INTEGRALS[1]);
    }
}

/// Lowers the least probabilities of the actions that use more than `rate`, so that exploring does not eat a budget.
pub(super) fn ration(least: &mut [f64], uses: &[f64], least_use: f64, rate: f64) {
    let extra = |used: f64| if used > rate { used - least_use } else { 0.0 };
    let wanted: f64 = zip(&*least, uses).map(|(least, &used)| least * extra(used)).sum();
    let allowed = EXPLORED * (rate - least_use);
    for (least, _) in zip(least, uses).filter(|&(_, &used)| wanted > allowed && extra(used) > 0.0) {
        *least *= allowed / wanted;
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Group {
    rounds: u64,
    spend: f64,
    /// For each group, the price of spending more than it does.
    prices: Vec<Price>,
}

impl Group {
    fn mean(&self) -> f64 {
        self.spend / self.rounds as f64
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Spending {
    costs: Vec<f64>,
    cheapest: f64,
    dearest: f64,
    budget: Option<(Budget, Price)>,
    /// What is kept beyond the usual reserve, in extra costs. It grows whenever the best action is out of reach, so it
    /// comes to cover the good hours of a cycle.
    savings: f64,
    /// What the learner's own choices must leave, so that the holdout can always be drawn.
    margin: f64,
    /// The rounds before this budget began, and whether one since then had no action within it.
    earlier: u64,
    was_cornered: bool,
    max_gap: Option<f64>,
    groups: Vec<Group>,
}

impl Spending {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let mut spending = Self::default();
        spending.restart(settings, 0).and(Ok(spending))
    }

    /// Starts the accounts anew under these settings, after this many rounds. The prices stay.
    pub(super) fn restart(&mut self, settings: &Settings, earlier: u64) -> Result<(), Error> {
        let price = self.budget.as_ref().map_or_else(Price::default, |&(_, price)| price);
        self.budget = settings.budget.map(Budget::new).transpose()?.map(|budget| (budget, price));
        self.costs = settings.costs.clone().unwrap_or_default();
        (self.earlier, self.was_cornered, self.max_gap) = (earlier, false, settings.max_gap);
        self.groups.iter_mut().for_each(|group| (group.rounds, group.spend) = (0, 0.0));
        self.follow(settings);
        Ok(())
    }

    /// Takes the actions that have joined or retired, and the holdout.
    pub(super) fn follow(&mut self, settings: &Settings) {
        self.costs = settings.costs.clone().unwrap_or_default();
        [self.cheapest, self.dearest] = settings.cost_range();
        let spends = settings.baseline.is_some_and(|baseline| settings.cost_of(baseline) > self.cheapest);
        self.margin = if spends { MARGIN * (self.dearest - self.cheapest) } else { 0.0 };
    }

    pub(super) fn costs(&self) -> &[f64] {
        &self.costs
    }

    pub(super) fn is_valid(&self) -> bool {
        self.budget.iter().all(|(budget, _)| budget.validate().is_ok())
            && self.savings >= 0.0
            && self.groups.iter().all(|group| group.prices.len() == self.groups.len())
    }

    pub(super) fn affords(&self, action: usize) -> bool {
        self.budget.iter().all(|(budget, _)| budget.affords(1.0, self.costs[action]))
    }

    /// A cost beyond the cheapest, as a share of the dearest action's.
    fn extra(&self, cost: f64) -> f64 {
        (cost - self.cheapest) / (self.dearest - self.cheapest).max(1e-60)
    }

    /// The price that keeps the group `high` from spending too much more than `low`, in a round of one of them.
    /// `weight` is how much that round moves their gap.
    fn gap_price(&mut self, [high, low]: [usize; 2], weight: f64, max_gap: f64) -> f64 {
        let [first, second] = [high, low].map(|group| &self.groups[group]);
        // The gap is as steady as a mean over this many rounds.
        let rounds = 1.0 / (1.0 / first.rounds as f64 + 1.0 / second.rounds as f64);
        let in_uses = |gap: f64| rounds * self.extra(self.cheapest + gap);
        let uses = GAP_USES * rounds;
        // No fallback stands behind this limit, so it has twice the reserve, while that leaves half of it to use.
        let reserve = (2.0 * Price::reserve(uses)).min(in_uses(max_gap) / 2.0);
        let pressure = (in_uses(first.mean() - second.mean() - max_gap) + reserve) / Price::tolerance(uses);
        let price = &mut self.groups[high].prices[low];
        price.adjust(pressure, GAP_USES * weight * weight / Price::tolerance(uses));
        weight * price.at(pressure)
    }

    /// What the gaps add to the price of a round in this group. It is negative for a group that gets too little.
    fn group_price(&mut self, group: usize) -> f64 {
        let rounds = self.groups.get(group).map_or(0, |group| group.rounds);
        let Some(max_gap) = self.max_gap.filter(|_| rounds > 0) else { return 0.0 };
        let mut price = 0.0;
        for other in (0..self.groups.len()).filter(|&other| other != group) {
            let others = self.groups[other].rounds;
            if others > 0 {
                let weight = others as f64 / (rounds + others) as f64;
                price += self.gap_price([group, other], weight, max_gap)
                    - self.gap_price([other, group], weight, max_gap);
            }
        }
        price
    }

    /// Moves the prices, and takes them off the scores.
    pub(super) fn take_prices(&mut self, group: usize, scores: &mut [f64]) {
        let price = self.group_price(group);
        self.take_off(price, scores);
        let Some((budget, mut price)) = self.budget.as_ref().map(|(budget, price)| (budget, *price)) else {
            return;
        };
        let rate = self.extra(budget.rate());
        let uses = rate * budget.base();
        let shortfall =
            Price::reserve(uses) + self.savings - self.extra(self.cheapest + budget.left() - self.margin);
        let tolerance = Price::tolerance(uses) + 2.0 * self.savings;
        self.take_off(price.at(shortfall / tolerance), scores);
        price.adjust(shortfall / tolerance, rate / tolerance);
        self.savings = self.savings.min(MOST_SAVED * uses);
        self.budget.iter_mut().for_each(|(_, own)| *own = price);
    }

    /// The same, and an action that could overdraw the budget gets minus infinity. If all that are available could,
    /// the cheapest of them stay.
    pub(super) fn charge(&mut self, group: usize, scores: &mut [f64]) {
        self.take_prices(group, scores);
        let Some((budget, price)) = &mut self.budget else { return };
        if budget.affords(1.0, self.dearest + self.margin) {
            return;
        }
        let available = zip(&self.costs, &*scores).filter(|pair| *pair.1 > f64::NEG_INFINITY);
        let least = available.fold(f64::INFINITY, |least, (&cost, _)| least.min(cost));
        let allows = |cost: f64| cost <= least || budget.affords(1.0, cost + self.margin);
        let favourite = crate::numerics::vector::argmin(scores.iter().map(|score| -score));
        zip(scores, &self.costs)
            .filter(|pair| !allows(*pair.1))
            .for_each(|(score, _)| *score = f64::NEG_INFINITY);
        self.was_cornered |= !budget.affords(1.0, least);
        if !allows(self.costs[favourite]) {
            budget.force();
            // The price was too low, and savings must not slow its rise.
            let rate = (budget.rate() - self.cheapest) / (self.dearest - self.cheapest);
            price.adjust(Price::SATURATION, 1.5 * rate / Price::tolerance(rate * budget.base()));
            self.savings += (self.costs[favourite] - least) / (self.dearest - self.cheapest);
        }
    }

    fn take_off(&self, price: f64, scores: &mut [f64]) {
        zip(scores, &self.costs).for_each(|(score, &cost)| *score -= price * self.extra(cost));
    }

    pub(super) fn ration(&self, least: &mut [f64]) {
        if let Some((budget, _)) = &self.budget {
            ration(least, &self.costs, self.cheapest, budget.rate());
        }
    }

    /// Pays for an action, and returns its cost.
    pub(super) fn pay(&mut self, group: usize, action: usize) -> f64 {
        let cost = self.costs[action];
        self.budget.iter_mut().for_each(|(budget, _)| budget.spend(1.0, cost));
        if group >= self.groups.len() {
            self.groups.resize_with(group + 1, Group::default);
            self.groups.iter_mut().for_each(|known| known.prices.resize(group + 1, Price::default()));
        }
        self.groups[group].rounds += 1;
        self.groups[group].spend += cost;
        cost
    }

    /// Each group's rounds, and its mean spend if it has any.
    pub(super) fn groups(&self) -> impl Iterator<Item = (u64, Option<f64>)> {
        self.groups.iter().map(|group| (group.rounds, (group.rounds > 0).then(|| group.mean())))
    }

    pub(super) fn limits(&self) -> Vec<Standing> {
        let means = || self.groups().filter_map(|(_, mean)| mean);
        let gap =
            means().reduce(f64::max).zip(means().reduce(f64::min)).map_or(0.0, |(most, least)| most - least);
        let name = |name: &str| match self.earlier {
            0 => name.to_owned(),
            earlier => format!("{name} since round {}", earlier + 1),
        };
        let kind = if self.was_cornered { Kind::Paced } else { Kind::Sure };
        let budget = self.budget.iter().map(|(budget, _)| budget.standing(&name("mean spend"), kind));
        let gap =
            self.max_gap.map(|limit| Standing::new(&name("the gap between groups"), Kind::Paced, limit, gap));
        budget.chain(gap).map(Standing::into_amount).collect()
    }
}
