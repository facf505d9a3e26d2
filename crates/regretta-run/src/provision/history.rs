//! What a run keeps of its rounds, for the best fixed policy and for the report.

use regretta::hindsight::Solution;
use regretta::hindsight::capacity::{Round, best_policy};
use regretta::tasks::provision::{Planner, Ticket, Workload};

use crate::Monitor;
use crate::session::Setup;

/// The most rounds of several services that are kept for their best policies, at 48 bytes each.
const MAX_KEPT: usize = 2_000_000;

/// This run's scored rounds, in their order.
#[derive(Clone, Debug, Default)]
pub(super) struct Rounds {
    pub(super) service: Vec<f64>,
    pub(super) demand: Vec<f64>,
    pub(super) capacity: Vec<f64>,
    /// The service's budget after each.
    pub(super) budget: Vec<f64>,
}

/// Each service's best policy, or why there is none.
pub(super) type Best = Result<Vec<Solution>, &'static str>;

pub(super) struct History {
    /// By service.
    seen: Result<Vec<Vec<Round>>, &'static str>,
    kept: usize,
    pub(super) rounds: Option<Rounds>,
}

impl History {
    pub(super) fn new(planner: &Planner, setup: &Setup<'_>) -> Self {
        let seen = if setup.is_live {
            Err("it needs all the rows, and a service keeps none; the certificate covers them")
        } else if planner.totals().rounds > 0 {
            Err("it needs the rows of earlier runs, which are gone; the certificate covers them")
        } else {
            Ok(Vec::new())
        };
        Self { seen, kept: 0, rounds: (setup.caller.wants_page() && !setup.is_live).then(Rounds::default) }
    }

    pub(super) fn record(&mut self, planner: &Planner, ticket: &Ticket, demand: f64) {
        if let Ok(seen) = &mut self.seen {
            seen.resize_with(planner.services().len(), Vec::new);
            seen[ticket.service].push(ticket.round(demand));
            self.kept += 1;
            if self.kept > MAX_KEPT && seen.len() > 1 {
                self.seen = Err("there are too many rounds to keep; the certificate covers them");
            }
        }
        if let Some(rounds) = &mut self.rounds {
            rounds.service.push(ticket.service as f64);
            rounds.demand.push(demand);
            rounds.capacity.push(ticket.capacity);
            rounds.budget.push(planner.services()[ticket.service].provisioner().budget());
        }
    }

    pub(super) fn best(&self, planner: &Planner, monitor: &dyn Monitor) -> Best {
        let seen = self.seen.as_ref().map_err(|reason| *reason)?;
        let solve = |(service, workload): (usize, &Workload)| {
            let rounds = seen.get(service).map_or(&[][..], Vec::as_slice);
            monitor
                .keep_waiting()
                .then(|| best_policy(rounds, workload.comparator()))
                .ok_or("the run was interrupted")
        };
        planner.services().iter().enumerate().map(solve).collect()
    }
}
