//! Chooses whole replicas two hours ahead, so that at most 1% of the hours are short.

use regretta::Error;
use regretta::provision::{Policy, Terms};
use regretta::tasks::Task;
use regretta::tasks::provision::{Planner, Request, Rule};

fn requests(hour: u32) -> f64 {
    let usual = if (9..17).contains(&(hour % 24)) { 900.0 } else { 200.0 };
    usual + f64::from(hour * hour % 1009 % 101)
}

fn main() -> Result<(), Error> {
    // A share of 1 puts no limit on the shortfall.
    let mut terms = Terms::new(1.0, 24);
    terms.max_short_rounds = Some(0.01);
    terms.lead = 2;
    terms.replica_size = Some(50.0);

    let mut planner = Planner::new(terms, Policy::Paced)?;
    for hour in 0..3000 {
        let ticket = planner.decide(Request::default())?;
        // `ticket.capacity` serves this hour.
        planner.observe(&ticket, &requests(hour))?;
    }
    let report = planner.report();
    let service = &planner.services()[0];
    let kubernetes = service.rival(Rule::Kubernetes);
    println!("cost {:.3}, short in {:.2}% of the hours", report.cost, 100.0 * report.short_rounds);
    println!("Kubernetes' rule: {:.3} and {:.2}%", kubernetes.cost(), 100.0 * kubernetes.short_rounds());
    println!("planned for the coming hours: {:?}", service.provisioner().planned().collect::<Vec<_>>());
    assert!(service.standings().iter().all(|limit| limit.met));
    Ok(())
}
