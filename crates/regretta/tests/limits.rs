//! The shared budget, against an adversary that takes all that it is allowed.

use regretta::limits::{Budget, Kind};

fn draws(seed: u64) -> impl FnMut(u64) -> u64 {
    let mut state = seed;
    move |below| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % below
    }
}

/// The misses in the order in which they became known, with outcomes late and out of order.
fn misses(mut budget: Budget, seed: u64, holds: bool) -> Vec<u64> {
    let mut draw = draws(seed);
    let mut pending = Vec::new();
    let mut known = Vec::new();
    for _ in 0..2000 {
        let worst = u64::from(budget.affords(1.0, 1.0));
        if holds {
            budget.hold(1.0, worst as f64);
        }
        pending.push(worst);
        while !pending.is_empty() && draw(2) == 0 {
            let worst = pending.swap_remove(draw(pending.len() as u64) as usize);
            let miss = worst * u64::from(draw(4) > 0);
            budget.release(1.0, worst as f64);
            budget.spend(1.0, miss as f64);
            known.push(miss);
        }
        budget.validate().unwrap();
    }
    known
}

fn keeps_an_eighth(known: &[u64], window: usize) -> bool {
    (1..=known.len()).all(|end| {
        let rounds = &known[end.saturating_sub(window)..end];
        8 * rounds.iter().sum::<u64>() <= rounds.len() as u64
    })
}

#[test]
fn a_sure_budget_is_never_overdrawn_and_needs_its_holds() {
    for seed in 0..5 {
        for (budget, window) in [(Budget::new(0.125), usize::MAX), (Budget::rolling(0.125, 200), 200)] {
            let budget = budget.unwrap();
            let known = misses(budget.clone(), seed, true);
            assert!(keeps_an_eighth(&known, window));
            assert!(known.iter().sum::<u64>() > 150, "it should be used");
            assert!(!keeps_an_eighth(&misses(budget, seed, false), window));
        }
    }
}

#[test]
fn a_fallback_that_costs_the_limit_itself_keeps_it() {
    let mut budget = Budget::new(0.1).unwrap();
    for _ in 0..1000 {
        assert!(budget.affords(1.0, 0.1) && !budget.affords(1.0, 0.1_f64.next_up()));
        budget.spend(1.0, 0.1);
        assert!(budget.is_met() && budget.left() == 0.0);
    }
}

#[test]
fn a_window_forgets_a_huge_round_exactly() {
    let mut budget = Budget::rolling(0.25, 3).unwrap();
    for (base, used) in [(1e50, 9e49), (4.0, 0.0), (3.0, 1.0)] {
        budget.spend(base, used);
    }
    assert!(!budget.is_met());
    budget.spend(1.0, 0.0);
    let standing = budget.standing("shortfall", Kind::Paced);
    assert_eq!((standing.used, standing.met, standing.window), (0.125, true, Some(3)));
    assert_eq!((budget.left(), budget.deviation(), budget.allowance(0.5, 2.0)), (1.0, 1.0, 0.5));
}
