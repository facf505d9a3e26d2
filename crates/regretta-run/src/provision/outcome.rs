//! The result of `provision` as JSON and as text.

use std::fmt;

use regretta::numerics::Solution;
use regretta::{Guarantee, Learner};
use serde::Serialize;

use super::{Planner, Rounds, Settings, Stretch};
use crate::text::{self, Fact, fact, number, percent};

#[derive(Debug, Default, Serialize)]
struct BestFixed {
    cost: Option<f64>,
    /// On 1, the last three demands, and the demand a period ago.
    weights: Option<Vec<f64>>,
    /// How far the least cost can be below `cost`.
    gap: Option<f64>,
    reason: Option<&'static str>,
}

/// What `provision` found.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub(super) rounds: u64,
    cost: f64,
    shortfall: f64,
    pub(super) limit_met: bool,
    budget_left: f64,
    worst_round: Stretch,
    worst_period: Stretch,
    best_fixed: BestFixed,
    /// In units of capacity, as is the certificate.
    regret: Option<f64>,
    pub(super) certificate: Guarantee,
    pub(super) shortfall_guarantee: Guarantee,
    next_capacity: Option<f64>,
    pub(super) settings: Settings,
    /// The scored rounds of this run.
    #[serde(skip)]
    pub history: Rounds,
    #[serde(skip)]
    pub(super) source: (String, Option<String>),
}

impl Planner {
    fn certificate(&self) -> Guarantee {
        self.summary.guarantee(&self.service)
    }

    /// The core's reasons, in the command's words.
    fn shortfall_guarantee(&self) -> Guarantee {
        let mut guarantee = self.provisioner.shortfall_guarantee();
        guarantee.reason = match self.provisioner.terms().max_demand {
            None => Some("it needs --max-demand".to_owned()),
            Some(_) => self.breach.clone(),
        };
        guarantee
    }
}

impl Outcome {
    pub(super) fn new(
        planner: &Planner,
        best: Option<Solution>,
        history: Rounds,
        series: &crate::Series,
    ) -> Self {
        let service = &planner.service;
        let share = |total: f64| if service.demand() > 0.0 { total / service.demand() } else { 0.0 };
        let regret = best.as_ref().map(|best| service.capacity() - best.upper);
        let gone = BestFixed {
            reason: Some("it needs the rows of earlier runs, which are gone; the certificate covers them"),
            ..BestFixed::default()
        };
        let solved = |best: Solution| BestFixed {
            cost: Some(share(best.upper)),
            gap: Some(share(best.upper - best.lower)),
            weights: Some(best.weights),
            reason: None,
        };
        Self {
            rounds: service.rounds(),
            cost: service.cost(),
            shortfall: service.shortfall(),
            limit_met: service.limit_met(),
            budget_left: service.budget(),
            worst_round: planner.worst_round,
            worst_period: planner.worst_period,
            best_fixed: best.map_or(gone, solved),
            regret,
            certificate: planner.certificate(),
            shortfall_guarantee: planner.shortfall_guarantee(),
            next_capacity: planner.settings.capacity.is_none().then(|| planner.provisioner.decide()[0]),
            settings: planner.settings.clone(),
            history,
            source: (series.source.clone(), series.hash.clone()),
        }
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let (verdict, limit) =
            (if self.limit_met { "met" } else { "NOT MET" }, self.settings.max_shortfall.unwrap_or_default());
        let stretch = |Stretch { first_round, demand, unserved }, place| {
            if unserved > 0.0 {
                format!("{} of {} unserved, {place} round {first_round}", number(unserved), number(demand))
            } else {
                "nothing unserved".to_owned()
            }
        };
        let mut facts = vec![
            fact("scored rounds", self.rounds),
            fact("cost", format!("{} units of capacity for each unit of demand", number(self.cost))),
            fact(
                "shortfall",
                format!(
                    "{} of demand: the limit of {} is {verdict}",
                    percent(self.shortfall),
                    percent(limit)
                ),
            ),
            fact("budget left", number(self.budget_left)),
            fact("worst round", stretch(self.worst_round, "in")),
            fact("worst period", stretch(self.worst_period, "from")),
            fact("sure shortfall", text::claim(&self.shortfall_guarantee)),
        ];
        facts.extend(self.next_capacity.map(|capacity| fact("next capacity", number(capacity))));
        facts.push(match self.best_fixed.cost.zip(self.regret) {
            Some((cost, regret)) => fact(
                "best fixed policy",
                format!("costs {}; the regret is {} units of capacity", number(cost), number(regret)),
            ),
            None => fact(
                "best fixed policy",
                format!("not solved: {}", self.best_fixed.reason.unwrap_or_default()),
            ),
        });
        facts.push(fact("certificate", format!("the regret is {}", text::claim(&self.certificate))));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", text::aligned(&self.facts()), text::conditions(&self.certificate))
    }
}
