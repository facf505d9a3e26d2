//! Rebalances a portfolio under costs and limits, and solves for the best constant mix.

use regretta::Error;
use regretta::hindsight::portfolio::best_mix;
use regretta::portfolio::{Rules, Strategy};
use regretta::tasks::Task;
use regretta::tasks::portfolio::{Fund, Period};

/// Three assets' prices, each over its price the day before.
fn relatives(day: u32) -> [f64; 3] {
    let swing = |prime: u32| f64::from(day * day % 1009 * prime % 101) / 50.0 - 1.0;
    [1.001 + 0.03 * swing(37), 1.0002 + 0.01 * swing(59), 1.0005 + 0.02 * swing(83)]
}

fn main() -> Result<(), Error> {
    let mut rules = Rules::new(3);
    rules.cost_per_side = 0.0005;
    rules.max_weight = 0.6;
    rules.max_turnover = Some(0.02);

    let mut fund = Fund::new(rules, Strategy::Blend)?;
    for day in 0..1000 {
        let ticket = fund.decide(())?;
        // `ticket.weights` are held until the day's prices come.
        fund.observe(&ticket, &Period::new(relatives(day)))?;
    }
    println!("wealth {:.3}; hold {:.3?} next", fund.account().wealth(), fund.weights());
    for limit in fund.standings() {
        println!("{}: {:.4} of {} ({:?})", limit.name, limit.used, limit.allowed, limit.kind);
    }

    let best = best_mix(&rules, &(0..1000).flat_map(relatives).collect::<Vec<_>>());
    let regret = -best.upper - fund.account().log_wealth();
    let certified = fund.report().certificate.value.unwrap_or(f64::INFINITY);
    println!(
        "the best mix is {:.3?}; the regret is {regret:.3}, and its certificate {certified:.3}",
        best.weights
    );
    assert!(regret <= certified);
    Ok(())
}
