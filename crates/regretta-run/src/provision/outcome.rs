//! The result of `provision` as JSON and as text.

use std::fmt;

use regretta::hindsight::Solution;
use regretta::hindsight::capacity::Round;
use regretta::limits::{Kind, Standing};
use regretta::tasks::provision::{Planner, Shortage};
use regretta::{Guarantee, Learner};
use serde::Serialize;

use super::{Provision, Settings};
use crate::driver::{Recap, rounds_of};
use crate::limits;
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

/// The scored rounds of one run.
#[derive(Clone, Debug, Default)]
pub(super) struct Rounds {
    /// As the best fixed policy sees them.
    pub(super) seen: Vec<Round>,
    pub(super) demand: Vec<f64>,
    pub(super) capacity: Vec<f64>,
    /// The budget left after each.
    pub(super) budget: Vec<f64>,
}

/// What `provision` found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub(super) rounds: u64,
    cost: f64,
    shortfall: f64,
    pub(super) limit_met: bool,
    pub(super) limits: Vec<Standing>,
    budget_left: f64,
    worst_round: Shortage,
    worst_period: Shortage,
    best_fixed: BestFixed,
    /// In units of capacity, as is the certificate.
    regret: Option<f64>,
    pub(super) certificate: Guarantee,
    pub(super) shortfall_guarantee: Guarantee,
    next_capacity: Option<f64>,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) recap: Recap<Planner>,
    #[serde(skip)]
    pub(super) history: Rounds,
}

impl Provision {
    /// The core's reasons, in the command's words.
    fn shortfall_guarantee(&self) -> Guarantee {
        let mut guarantee = self.planner.shortfall_guarantee();
        let unbounded = self.settings.max_demand.is_none().then(|| "it needs --max-demand".to_owned());
        guarantee.reason = unbounded.or(self.breach.clone()).or(guarantee.reason);
        guarantee
    }
}

impl Outcome {
    pub(super) fn new(
        provision: &Provision,
        best: Option<Solution>,
        history: Rounds,
        recap: Recap<Planner>,
    ) -> Self {
        let Provision { planner, settings, .. } = provision;
        let service = planner.service();
        let share = |total: f64| if service.demand() > 0.0 { total / service.demand() } else { 0.0 };
        let kind = if provision.shortfall_guarantee().value.is_some() { Kind::Sure } else { Kind::Paced };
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
            limits: vec![Standing::new("shortfall", kind, service.max_shortfall(), service.shortfall())],
            budget_left: service.budget(),
            worst_round: planner.worst_round(),
            worst_period: planner.worst_period(),
            best_fixed: best.map_or(gone, solved),
            regret,
            certificate: recap.lifetime.certificate.clone(),
            shortfall_guarantee: provision.shortfall_guarantee(),
            next_capacity: settings.capacity.is_none().then(|| planner.provisioner().decide()[0]),
            settings: settings.clone(),
            history,
            recap,
        }
    }

    /// How the capacities did lately, and whether anything needs attention.
    pub(super) fn headline(&self) -> String {
        let Some(lately) = self.recap.lately() else { return "No round has been scored yet.".to_owned() };
        let verdict = limits::sentence(&self.limits);
        format!(
            "In rounds {} the capacity was {:.1}% of the demand, and {:.2}% of the demand went unserved. {verdict}",
            rounds_of(lately),
            100.0 * lately.report.cost,
            100.0 * lately.report.shortfall,
        )
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let stretch = |Shortage { first_round, demand, unserved, .. }, place| {
            if unserved > 0.0 {
                format!("{} of {} unserved, {place} round {first_round}", number(unserved), number(demand))
            } else {
                "nothing unserved".to_owned()
            }
        };
        let mut facts = vec![
            fact("scored rounds", self.rounds),
            fact("cost", format!("{} units of capacity for each unit of demand", number(self.cost))),
        ];
        facts.extend(limits::facts(&self.limits));
        facts.extend([
            fact("budget left", number(self.budget_left)),
            fact("worst round", stretch(self.worst_round, "in")),
            fact("worst period", stretch(self.worst_period, "from")),
            fact("sure shortfall", text::claim(&self.shortfall_guarantee)),
        ]);
        facts.extend(self.recap.this_run_fact(|report| {
            format!("a cost of {} and a shortfall of {}", number(report.cost), percent(report.shortfall))
        }));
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
        write!(f, "{}\n\n{}", text::wrapped(&self.headline()), text::aligned(&self.facts()))
    }
}
