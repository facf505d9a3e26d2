use std::collections::VecDeque;

use rand::Rng;
use regretta::Learner;
use regretta::hindsight::capacity::{Comparator, Round, Summary, best_policy};
use regretta::numerics::vector::dot;
use regretta::provision::{Policy, Provisioner, Service, Terms};

use super::{assert_only_the_right_one_holds, random};

/// Demands up to 100: a daily wave, bursts, a level that shifts, or long zeros.
fn trace(seed: u64, rounds: u32) -> Vec<f64> {
    let mut random = random(seed);
    let demand = |round: u32| {
        let noise: f64 = random.random_range(0.0..5.0);
        match seed % 4 {
            0 => 30.0 + 20.0 * (f64::from(round % 24) / 3.82).sin() + noise,
            1 if random.random_bool(0.02) => 60.0 + 8.0 * noise,
            2 => 10.0 + 25.0 * f64::from(round / 700 % 3) + noise,
            3 if (round / 500).is_multiple_of(2) => 0.0,
            _ => 10.0 + noise,
        }
    };
    (0..rounds).map(demand).collect()
}

#[test]
fn no_policy_that_keeps_the_limit_costs_less_than_c10_says_but_one_with_a_looser_limit_does() {
    assert_only_the_right_one_holds(|seed| {
        let (mut provisioner, mut summary, mut rounds) =
            (Provisioner::new(Terms::new(0.01, 24), Policy::Paced).unwrap(), Summary::default(), Vec::new());
        for demand in trace(seed, 1500) {
            rounds.push(Round(provisioner.features(), demand));
            summary.record(Round(provisioner.features(), demand), provisioner.decide()[0]);
            provisioner.observe(demand).unwrap();
        }
        let (best, mut service) = (best_policy(&rounds, shortfall_alone(0.01)), Service::new(0.01).unwrap());
        rounds.iter().for_each(|Round(features, demand)| {
            service.record(dot(features, &best.weights).max(0.0), *demand).unwrap()
        });
        assert!(
            service.shortfall() <= 0.01 + 1e-9 && best.upper - best.lower <= 1e-5 * best.upper,
            "seed {seed}: {best:?}"
        );
        [
            -best.upper,
            -summary.least_capacity(shortfall_alone(0.01)),
            -summary.least_capacity(shortfall_alone(0.001)),
        ]
    });
}

#[test]
fn s1_holds_in_every_round_unless_its_bound_is_too_low() {
    assert_only_the_right_one_holds(|seed| {
        let worst_debt = |bound: f64| {
            let mut terms = Terms::new(0.01, 24);
            terms.max_demand = Some(bound);
            let policy = if seed % 3 == 0 { Policy::Paper { horizon: 1000 } } else { Policy::Paced };
            let (mut provisioner, mut random, mut debt) =
                (Provisioner::new(terms, policy).unwrap(), random(seed), f64::MIN);
            for usual in trace(seed, 1000) {
                // An adversary who now and then demands the most, just when the capacity is below it.
                let strikes = provisioner.decide()[0] < 100.0 && random.random_bool(0.05);
                provisioner.observe(if strikes { 100.0 } else { usual }).unwrap();
                debt = debt.max(-provisioner.service().budget());
            }
            assert_eq!(provisioner.breach().is_some(), bound < 100.0);
            debt
        };
        assert!(worst_debt(100.0) <= 0.0);
        // The debt is the truth, and 0 what the rule promises.
        [0.0, -worst_debt(100.0), -worst_debt(50.0)]
    });
}

#[test]
fn sure_limits_hold_under_a_lead_time_but_not_if_capacities_are_merely_applied_late() {
    const LEAD: usize = 3;
    for (max_shortfall, max_short_rounds) in [(0.01, None), (1.0, Some(0.02))] {
        assert_only_the_right_one_holds(|seed| {
            let worst_debt = |lead: usize| {
                let mut terms = Terms::new(max_shortfall, 24);
                terms.max_short_rounds = max_short_rounds;
                terms.max_demand = Some(100.0);
                terms.lead = lead;
                let mut provisioner = Provisioner::new(terms, Policy::Paced).unwrap();
                let mut on_order = VecDeque::from(vec![100.0; LEAD - lead]);
                let mut debt = 0.0;
                let mut worst = f64::MIN;
                for (round, usual) in trace(seed, 1000).into_iter().enumerate() {
                    on_order.push_back(provisioner.decide()[0]);
                    let capacity = on_order.pop_front().unwrap();
                    // After a calm spell, an adversary demands the most whenever the capacity is below it.
                    let demand = if round % 200 > 150 && capacity < 100.0 { 100.0 } else { usual };
                    if provisioner.is_scoring() {
                        debt += match max_short_rounds {
                            Some(share) => f64::from(demand > capacity) - share,
                            None => (demand - capacity).max(0.0) - max_shortfall * demand,
                        };
                        worst = worst.max(debt);
                    }
                    provisioner.observe(demand).unwrap();
                }
                worst
            };
            [0.0, -worst_debt(LEAD), -worst_debt(0)]
        });
    }
}

#[test]
fn the_default_keeps_the_limit_on_traces_of_other_shapes_in_any_units() {
    for seed in 0..12 {
        let run = |unit: f64| {
            let mut provisioner = Provisioner::new(Terms::new(0.01, 24), Policy::Paced).unwrap();
            trace(seed, 6000).into_iter().for_each(|demand| provisioner.observe(unit * demand).unwrap());
            provisioner.service().clone()
        };
        let (plain, scaled) = (run(1.0), run(1e9));
        assert!(plain.limit_met(), "seed {seed}: {}", plain.shortfall());
        assert!((plain.cost() - scaled.cost()).abs() < 1e-4 * plain.cost(), "seed {seed}");
    }
}

#[test]
fn a_spike_in_the_warm_up_is_forgotten_unless_it_comes_every_period() {
    for (size, every, most_cost) in [(300.0, usize::MAX, 1.3), (15.0, 24, 1.7)] {
        let mut provisioner = Provisioner::new(Terms::new(0.01, 24), Policy::Paced).unwrap();
        for (round, demand) in trace(0, 3000).into_iter().enumerate() {
            provisioner.observe(if round % every == 5 { size * demand } else { demand }).unwrap();
        }
        let service = provisioner.service();
        assert!(service.limit_met() && service.cost() < most_cost, "{service:?}");
    }
}

#[test]
fn a_demand_that_a_policy_can_follow_almost_exactly_gets_a_tight_solution() {
    for (seed, length) in (0..200).flat_map(|seed| [6, 300].map(|length| (seed, length))) {
        let mut random = random(seed);
        let demand = |round: u32| {
            let wave = 100.0 * (1.5 + (f64::from(round) * 0.2618).sin());
            wave * random.random_range(1.0..1.000_001) + f64::from(round * (seed % 3) as u32)
        };
        let demands: Vec<f64> = (0..length + 24).map(demand).collect();
        let round = |past: &[f64]| Round([1.0, past[23], past[22], past[21], past[0]], past[24]);
        let best = best_policy(&demands.windows(25).map(round).collect::<Vec<_>>(), shortfall_alone(0.0005));
        assert!(best.upper - best.lower <= 1e-6 * best.upper, "seed {seed}, {length} rounds: {best:?}");
    }
}

fn shortfall_alone(max_shortfall: f64) -> Comparator {
    Comparator { max_shortfall, min_capacity: None, max_capacity: None }
}
