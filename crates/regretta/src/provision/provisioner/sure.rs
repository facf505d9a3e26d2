//! Limits that hold in every round, given a bound on the demand. The proofs are in `docs/proofs/provision.md`.

use super::{Order, Provisioner};
use crate::Guarantee;
use crate::Status::{Assumed, Checked, Enforced};
use crate::limits::Budget;
use crate::provision::budgets::{Kept, Limit};
use crate::provision::sizing;

/// The share of the bound that covers the rounding of one capacity and of what it can leave unserved.
const MARGIN: f64 = 1e-12;

impl Provisioner {
    /// The bound on the demand, or why no limit is sure.
    fn sure_bound(&self) -> Result<f64, String> {
        match (self.terms.max_demand, self.breach) {
            (None, _) => Err("it needs max_demand".to_owned()),
            (_, Some(round)) => Err(format!("the demand of round {round} is above max_demand")),
            (Some(bound), None) if sizing::range(&self.terms)[1] < bound => {
                Err("the greatest capacity is below the bound on the demand".to_owned())
            }
            (Some(bound), None) => Ok(bound),
        }
    }

    /// A window's demand can vanish while its unserved demand stays, so no rolling shortfall is sure.
    pub(super) fn is_sure(&self, kept: &Kept) -> bool {
        self.sure_bound().is_ok() && (kept.limit == Limit::ShortRounds || kept.budget.window().is_none())
    }

    /// S1: the bound on the shortfall after every round, or why there is none.
    pub(crate) fn shortfall_guarantee(&self) -> Guarantee {
        let guarantee = Guarantee::new(
            "S1",
            self.terms.max_shortfall,
            0.0,
            "all demand that is known so far, after every round",
        );
        match self.sure_bound() {
            _ if self.terms.shortfall_limit().is_none() => guarantee.withdraw("the shortfall has no limit"),
            Err(reason) => guarantee.withdraw(reason),
            Ok(bound) => guarantee
                .assuming(Checked, format!("no demand so far is above {bound}"))
                .assuming(Assumed, "nor will a later one be")
                .assuming(
                    Enforced,
                    "the capacity never falls below (1 - limit) x that bound - the budget left, with every pending round at its worst",
                ),
        }
    }

    /// How many demands are overdue, if the budget that is held for them has raised the latest capacity.
    #[doc(hidden)]
    pub fn costly_overdue(&self) -> Option<u64> {
        let holds =
            self.service.shortfall.held() > 0.0 || self.limits.iter().any(|kept| kept.budget.held() > 0.0);
        Some(self.overdue).filter(|&rounds| {
            rounds > 0 && holds && self.plans.back().is_some_and(|plan| plan.forced.contains(&true))
        })
    }

    /// The least capacity at which no allowed demand can overdraw a budget.
    pub(super) fn sure_floor(&self, kept: &Kept) -> f64 {
        let Some(bound) = self.terms.max_demand else { return 0.0 };
        match kept.limit {
            Limit::Shortfall => {
                let spare = if self.breach.is_none() { self.service.spare() } else { kept.budget.left() };
                ((1.0 - self.terms.max_shortfall) * bound - (spare - MARGIN * bound)).min(bound)
            }
            Limit::ShortRounds if kept.budget.affords(1.0, 1.0) => 0.0,
            Limit::ShortRounds => bound,
        }
    }

    /// Shows `change` each sure budget, with the order's base and its worst use.
    fn change_held(&mut self, order: &Order, change: fn(&mut Budget, f64, f64)) {
        let Some(bound) = self.terms.max_demand.filter(|&bound| order.capacity < bound) else { return };
        for kept in &mut self.limits {
            match kept.limit {
                Limit::Shortfall => {
                    change(&mut self.service.shortfall, bound, bound - order.capacity + 0.5 * MARGIN * bound);
                }
                Limit::ShortRounds => change(&mut kept.budget, 1.0, 1.0),
            }
        }
    }

    pub(super) fn hold(&mut self, order: &Order) {
        self.change_held(order, Budget::hold);
    }

    pub(super) fn release(&mut self, order: &Order) {
        self.change_held(order, Budget::release);
    }
}
