//! The costs of the actions, the sure budget on them, and the paced limit on the gap between groups.

use std::iter::zip;

use libm::exp;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::Error;
use crate::limits::{Budget, Kind, Standing};

/// The most of a budget, beyond the cheapest action's cost, that exploration takes unless the user sets it.
const EXPLORED: f64 = 0.3;
/// A gap answers to its price about as a budget for one round in four does.
const GAP_USES: f64 = 0.25;

/// The reward that is asked for the dearest action's extra cost. It is a proportional-integral controller of the
/// price's logarithm, so that it finds a price of any size.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Price {
    integral: f64,
}

impl Price {
    /// The price before anything is known, as a share of the range of rewards.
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
    fn at(self, pressure: f64) -> f64 {
        Self::FIRST * exp((self.integral + pressure).min(10.0))
    }

    /// `step` is the round's growth of the uses, over the tolerance.
    fn adjust(&mut self, pressure: f64, step: f64) {
        let change = Self::SPEED * step * pressure.clamp(-Self::SATURATION, Self::SATURATION);
        self.integral = (self.integral + change).clamp(Self::INTEGRALS[0], Self::INTEGRALS[1]);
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Spending {
    costs: Vec<f64>,
    cheapest: f64,
    dearest: f64,
    budget: Option<(Budget, Price)>,
    max_gap: Option<f64>,
    groups: Vec<Group>,
}

impl Spending {
    pub(super) fn new(costs: &[f64], settings: &Settings) -> Result<Self, Error> {
        let cheapest = costs.iter().copied().fold(f64::INFINITY, f64::min);
        if let Some(budget) = settings.budget.filter(|&budget| budget < cheapest) {
            let problem = format!("must be at least the cheapest action's cost, {cheapest}, got {budget}");
            return Err(Error::invalid("the budget", problem));
        }
        Ok(Self {
            costs: costs.to_vec(),
            cheapest,
            dearest: costs.iter().copied().fold(cheapest, f64::max),
            budget: settings.budget.map(Budget::new).transpose()?.map(|budget| (budget, Price::default())),
            max_gap: settings.max_gap,
            groups: Vec::new(),
        })
    }

    pub(super) fn is_valid(&self, costs: &[f64]) -> bool {
        let is_kept = |budget: &Budget| budget.validate().is_ok() && budget.affords(1.0, self.cheapest);
        self.costs == costs
            && costs.contains(&self.cheapest)
            && self.budget.iter().all(|(budget, _)| is_kept(budget))
            && self.groups.iter().all(|group| group.prices.len() == self.groups.len())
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

    /// Takes the prices off the scores. An action that could overdraw the budget gets minus infinity.
    pub(super) fn charge(&mut self, group: usize, scores: &mut [f64]) {
        let price = self.group_price(group);
        self.take_off(price, scores);
        let Some((mut budget, mut price)) = self.budget.take() else { return };
        let rate = self.extra(budget.rate());
        let uses = rate * budget.base();
        let shortfall = Price::reserve(uses) - self.extra(self.cheapest + budget.left());
        let pressure = shortfall / Price::tolerance(uses);
        let favourite = |scores: &[f64]| crate::numerics::vector::argmin(scores.iter().map(|score| -score));
        self.take_off(price.at(pressure), scores);
        price.adjust(pressure, rate / Price::tolerance(uses));
        if !budget.affords(1.0, self.dearest) {
            if !budget.affords(1.0, self.costs[favourite(scores)]) {
                budget.force();
            }
            for (score, _) in zip(scores, &self.costs).filter(|&(_, &cost)| !budget.affords(1.0, cost)) {
                *score = f64::NEG_INFINITY;
            }
        }
        self.budget = Some((budget, price));
    }

    fn take_off(&self, price: f64, scores: &mut [f64]) {
        zip(scores, &self.costs).for_each(|(score, &cost)| *score -= price * self.extra(cost));
    }

    /// Lowers the least probabilities of actions that cost more than the budget, so that exploring does not eat it.
    pub(super) fn ration(&self, least: &mut [f64]) {
        let Some((budget, _)) = &self.budget else { return };
        let extra = |cost: f64| if cost > budget.rate() { cost - self.cheapest } else { 0.0 };
        let wanted: f64 = zip(&*least, &self.costs).map(|(least, &cost)| least * extra(cost)).sum();
        let allowed = EXPLORED * (budget.rate() - self.cheapest);
        for (least, _) in zip(least, &self.costs).filter(|&(_, &cost)| wanted > allowed && extra(cost) > 0.0)
        {
            *least *= allowed / wanted;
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
        let budget = self.budget.iter().map(|(budget, _)| budget.standing("mean spend", Kind::Sure));
        let gap = self.max_gap.map(|limit| Standing::new("the gap between groups", Kind::Paced, limit, gap));
        budget.chain(gap).map(Standing::into_amount).collect()
    }
}
