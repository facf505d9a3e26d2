//! The figures of one service, or of all together.

use regretta::Guarantee;
use regretta::hindsight::Solution;
use regretta::limits::{Kind, Standing};
use regretta::provision::Totals;
use regretta::tasks::provision::{Rule, Shortage, Workload};
use serde::Serialize;

use super::Settings;
use super::state::Feed;

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct BestFixed {
    pub(super) cost: Option<f64>,
    /// On 1, the last three demands, and the demand a period ago.
    weights: Option<Vec<f64>>,
    /// How far the least cost can be below `cost`.
    pub(super) gap: Option<f64>,
    pub(super) reason: Option<&'static str>,
}

/// How a common rule would have served the same rounds.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Rival {
    pub(super) name: &'static str,
    pub(super) cost: f64,
    pub(super) shortfall: f64,
    pub(super) short_rounds: f64,
}

/// A service with all that is known of it.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) workload: &'a Workload,
    pub(super) feed: &'a Feed,
    pub(super) best: Result<&'a Solution, &'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Figures {
    pub(super) rounds: u64,
    pub(super) missing_rounds: u64,
    pub(super) cost: f64,
    pub(super) shortfall: f64,
    pub(super) short_rounds: f64,
    pub(super) limit_met: bool,
    /// Of several services, each limit as it stands for the one that has used most of it.
    pub(super) limits: Vec<Standing>,
    /// Of several services, the least.
    pub(super) budget_left: f64,
    pub(super) worst_round: Shortage,
    pub(super) worst_period: Shortage,
    /// The capacity that was added to make whole replicas.
    pub(super) rounded_up: f64,
    pub(super) rivals: Vec<Rival>,
    pub(super) best_fixed: BestFixed,
    /// In units of capacity, as is the certificate.
    pub(super) regret: Option<f64>,
    pub(super) certificate: Guarantee,
    pub(super) shortfall_guarantee: Guarantee,
    pub(super) next_capacity: Option<f64>,
    /// The capacities that are fixed for the coming rounds. The last is the one to order now.
    pub(super) planned: Vec<f64>,
}

impl Part<'_> {
    /// The core's reasons, in the command's words.
    fn shortfall_guarantee(&self, settings: &Settings) -> Guarantee {
        let mut guarantee = self.workload.shortfall_guarantee();
        let unbounded = settings.max_demand.is_none().then(|| "it needs --max-demand".to_owned());
        guarantee.reason = unbounded.or(self.feed.breach.clone()).or(guarantee.reason);
        guarantee
    }
}

/// One limit over two services.
fn joint(first: Standing, second: Standing) -> Standing {
    let forced_rounds = first.forced_rounds + second.forced_rounds;
    let cost = first.cost.iter().chain(&second.cost).map(|cost| cost.value).sum();
    let kind = if first.kind == second.kind { first.kind } else { Kind::Paced };
    let room = |standing: &Standing| {
        (standing.used - standing.allowed).abs() * if standing.met { 1.0 } else { -1.0 }
    };
    let mut joint = if room(&second) < room(&first) { second } else { first };
    joint.kind = kind;
    joint.forced_rounds = forced_rounds;
    joint.cost.iter_mut().for_each(|joint| joint.value = cost);
    joint
}

fn best_fixed(parts: &[Part<'_>], totals: &Totals) -> (BestFixed, Option<f64>) {
    let solutions: Vec<&Solution> = match parts.iter().map(|part| part.best).collect() {
        Ok(solutions) => solutions,
        Err(reason) => return (BestFixed { reason: Some(reason), ..BestFixed::default() }, None),
    };
    let least = solutions.iter().map(|best| best.upper).sum();
    let best = BestFixed {
        cost: Some(totals.per_demand(least)),
        gap: Some(totals.per_demand(solutions.iter().map(|best| best.upper - best.lower).sum())),
        weights: (parts.len() == 1).then(|| solutions[0].weights.clone()),
        reason: None,
    };
    (best, Some(totals.capacity - least))
}

impl Figures {
    /// There is at least one part.
    pub(super) fn new(parts: &[Part<'_>], settings: &Settings, certificate: Guarantee) -> Self {
        let workloads = || parts.iter().map(|part| part.workload);
        let provisioners = || workloads().map(Workload::provisioner);
        let totals = workloads().map(Workload::totals).fold(Totals::default(), Totals::and);
        let worst = |shortage: fn(&Workload) -> Shortage| {
            workloads().map(shortage).max_by(|a, b| a.unserved.total_cmp(&b.unserved)).unwrap_or_default()
        };
        let rival = |(name, rule)| {
            let totals =
                workloads().map(|workload| workload.rival(rule)).fold(Totals::default(), Totals::and);
            Rival {
                name,
                cost: totals.cost(),
                shortfall: totals.shortfall(),
                short_rounds: totals.short_rounds(),
            }
        };
        let join =
            |first: Vec<_>, second: Vec<_>| first.into_iter().zip(second).map(|(a, b)| joint(a, b)).collect();
        let limits: Vec<Standing> = workloads().map(Workload::standings).reduce(join).unwrap_or_default();
        let weakest = parts.iter().find(|part| part.feed.breach.is_some()).unwrap_or(&parts[0]);
        let only = (parts.len() == 1).then(|| parts[0].workload.provisioner());
        let planned: Vec<f64> =
            only.filter(|_| settings.capacity.is_none()).map_or(Vec::new(), |only| only.planned().collect());
        let (best_fixed, regret) = best_fixed(parts, &totals);
        Self {
            rounds: totals.rounds,
            missing_rounds: parts.iter().map(|part| part.feed.missing_rounds).fold(0, u64::saturating_add),
            cost: totals.cost(),
            shortfall: only.map_or(totals.shortfall(), |only| only.service().shortfall()),
            short_rounds: totals.short_rounds(),
            limit_met: limits.iter().all(|limit| limit.met),
            limits,
            budget_left: provisioners().map(|provisioner| provisioner.budget()).fold(f64::INFINITY, f64::min),
            worst_round: worst(Workload::worst_round),
            worst_period: worst(Workload::worst_period),
            rounded_up: provisioners().map(|provisioner| provisioner.rounded_up()).sum(),
            rivals: [("kubernetes", Rule::Kubernetes), ("percentile", Rule::Percentile)].map(rival).into(),
            best_fixed,
            regret,
            certificate,
            shortfall_guarantee: weakest.shortfall_guarantee(settings),
            next_capacity: planned.first().copied(),
            planned,
        }
    }
}
