//! The result of `provision` as JSON and as text.

use std::fmt;

use regretta::tasks::provision::{Planner, Shortage};
use serde::Serialize;

use super::history::{Best, Rounds};
use super::service::{Figures, Part};
use super::{Provision, Settings};
use crate::attention::Concern;
use crate::session::Recap;
use crate::text::{self, Fact, fact, number, percent};
use crate::{accuracy, limits};

/// The services that a summary lists.
const LISTED: usize = 10;

#[derive(Debug, Serialize)]
pub(super) struct Service {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) figures: Figures,
}

/// What `provision` found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    #[serde(flatten)]
    pub(super) all: Figures,
    /// Empty without `--by`.
    pub(super) services: Vec<Service>,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) recap: Recap<Planner>,
    #[serde(skip)]
    pub(super) history: Rounds,
}

fn cells(name: &str, cost: f64, shortfall: f64, short_rounds: f64) -> Vec<String> {
    let share = |share: f64| format!("{:.2}%", 100.0 * share);
    vec![name.to_owned(), format!("{cost:.4}"), share(shortfall), share(short_rounds)]
}

impl Outcome {
    pub(super) fn new(
        provision: &Provision,
        best: &Best,
        history: Rounds,
        mut recap: Recap<Planner>,
    ) -> Self {
        let Provision { planner, settings, feeds } = provision;
        let part = |(service, (workload, feed))| Part {
            workload,
            feed,
            best: best.as_ref().map(|best: &Vec<_>| &best[service]).map_err(|reason| *reason),
        };
        let parts: Vec<Part<'_>> = planner.services().iter().zip(feeds).enumerate().map(part).collect();
        let named = parts.iter().zip(&recap.lifetime.certificates).filter_map(|(part, certificate)| {
            let name = part.feed.name.clone()?;
            Some(Service { name, figures: Figures::new(&[*part], settings, certificate.clone()) })
        });
        let services: Vec<Service> = named.collect();
        let all = Figures::new(&parts, settings, recap.lifetime.certificate.clone());

        let attention = &mut recap.attention;
        attention.limits(&all.limits);
        let mut missing = services.iter().filter(|service| !service.figures.limit_met);
        if let Some(Service { name, .. }) = missing.next().filter(|_| services.len() > 1) {
            let finding = format!(
                "{} of {} services miss a limit, first {name:.60?}",
                1 + missing.count(),
                services.len()
            );
            attention.add(Concern::LimitMissed, finding);
        }
        if settings.max_demand.is_some()
            && (settings.max_shortfall.is_some() || feeds.iter().any(|feed| feed.breach.is_some()))
        {
            attention.guarantee("the guarantee that the limits hold", &all.shortfall_guarantee);
        }
        let overdue: u64 =
            planner.services().iter().filter_map(|workload| workload.provisioner().costly_overdue()).sum();
        if overdue >= 3 {
            let finding = format!(
                "{overdue} demands are overdue, and each is counted at --max-demand, which raises the capacity; tell null for one that will never come, or lower --max-pending"
            );
            attention.add(Concern::Performance, finding);
        }
        Self { all, services, settings: settings.clone(), history, recap }
    }

    /// How the capacities did lately.
    pub(super) fn headline(&self) -> String {
        let Some(lately) = self.recap.lately() else { return "No round has been scored yet.".to_owned() };
        format!(
            "In {} the capacity was {:.1}% of the demand. It was short in {:.1}% of them, and {:.2}% of the demand went unserved.{}",
            accuracy::stretch(lately),
            100.0 * lately.report.cost,
            100.0 * lately.report.short_rounds,
            100.0 * lately.report.shortfall,
            limits::conclusion(&self.all.limits),
        )
    }

    pub(super) const COMPARISON: [&str; 4] = ["", "cost", "unserved", "short rounds"];

    /// These capacities beside those of the common rules.
    pub(super) fn comparison(&self) -> Vec<Vec<String>> {
        let Figures { cost, shortfall, short_rounds, rivals, .. } = &self.all;
        let own =
            cells(self.settings.capacity.as_deref().unwrap_or("regretta"), *cost, *shortfall, *short_rounds);
        let titles = ["Kubernetes' rule at 70%", "rolling 99th percentile"];
        let others = titles.into_iter().zip(rivals);
        let others =
            others.map(|(title, rival)| cells(title, rival.cost, rival.shortfall, rival.short_rounds));
        [own].into_iter().chain(others).collect()
    }

    pub(super) const SERVICES: [&str; 6] =
        ["service", "cost", "unserved", "short rounds", "limits", "next capacity"];

    /// A row for each service, first those that miss a limit.
    pub(super) fn service_rows(&self) -> Vec<Vec<String>> {
        let mut services: Vec<&Service> = self.services.iter().collect();
        services.sort_by_key(|service| service.figures.limit_met);
        let row = |Service { name, figures }: &Service| {
            let mut row = cells(name, figures.cost, figures.shortfall, figures.short_rounds);
            row.push(if figures.limit_met { "met" } else { "NOT MET" }.to_owned());
            row.push(figures.next_capacity.map_or(String::new(), number));
            row
        };
        services.into_iter().map(row).collect()
    }

    fn capacity(&self, capacity: f64) -> String {
        let replicas =
            self.settings.replicas(capacity).map_or(String::new(), |count| format!(" ({count} replicas)"));
        number(capacity) + &replicas
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let all = &self.all;
        let stretch = |Shortage { first_round, demand, unserved, .. }, place| {
            if unserved > 0.0 {
                format!("{} of {} unserved, {place} round {first_round}", number(unserved), number(demand))
            } else {
                "nothing unserved".to_owned()
            }
        };
        let missing = Some(all.missing_rounds).filter(|&count| count > 0);
        let missing = missing.map_or(String::new(), |count| format!(" ({count} more had no known demand)"));
        let mut facts =
            Vec::from_iter(all.next_capacity.map(|capacity| fact("next capacity", self.capacity(capacity))));
        if let [_, .., last] = all.planned[..] {
            let rounds = all.planned.len() - 1;
            facts.push(fact(
                "order now",
                format!("{}, for {rounds} round(s) after that", self.capacity(last)),
            ));
        }
        facts.push(fact("scored rounds", format!("{}{missing}", all.rounds)));
        facts.extend(self.recap.this_run_fact(|report| {
            format!("a cost of {} and a shortfall of {}", number(report.cost), percent(report.shortfall))
        }));
        facts.extend(limits::facts(&all.limits));
        let rounded_up = format!("they cost {} units of capacity", number(all.rounded_up));
        facts.extend(self.settings.replica_size.map(|_| fact("whole replicas", rounded_up)));
        if self.services.len() < 2 {
            facts.push(fact("budget left", number(all.budget_left)));
            facts.push(fact("worst round", stretch(all.worst_round, "in")));
            facts.push(fact("worst period", stretch(all.worst_period, "from")));
        }
        if self.settings.max_demand.is_some() && self.settings.max_shortfall.is_some() {
            facts.push(fact("certain shortfall", text::claim(&all.shortfall_guarantee)));
        }
        let best = match all.best_fixed.cost.zip(all.regret) {
            Some((cost, regret)) => {
                let gap = all.best_fixed.gap.filter(|&gap| gap > 1e-3);
                let gap = gap.map_or(String::new(), |gap| {
                    format!("; a better one may cost {} less", text::upper_bound(gap))
                });
                format!("costs {}; the regret is {} units of capacity{gap}", number(cost), number(regret))
            }
            None => format!("not solved: {}", all.best_fixed.reason.unwrap_or_default()),
        };
        facts.push(fact("best fixed policy", best));
        facts.push(fact("certificate", format!("the regret is {}", text::claim(&all.certificate))));
        facts.push(fact("against", &all.certificate.comparator));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n", text::wrapped(&self.recap.paragraph(self.headline())))?;
        write!(f, "{}\n{}", text::aligned(&self.facts()), text::table(&Self::COMPARISON, self.comparison()))?;
        let mut rows = self.service_rows();
        if rows.len() > LISTED {
            let more = rows.drain(LISTED..).count();
            rows.push(vec![format!("and {more} more in --json")]);
        }
        if rows.is_empty() { Ok(()) } else { write!(f, "\n{}", text::table(&Self::SERVICES, rows)) }
    }
}
