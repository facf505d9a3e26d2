use proptest::prelude::*;
use regretta::certificates::{Certifier, ConstraintLaw, ConstraintLedger, Dispersion, Gradients, Ledger};
use regretta::learners::Constrained;
use regretta::numerics::vector::{add_scaled, difference, squared_distance};
use regretta::sets::{Ball, BoxSet, Set};

use crate::{all_sets, assert_near, draw, point_of, random, seeded};

fn on_the_line(strong_convexity: f64, gradients: Gradients, rounds: &[(f64, f64)]) -> Certifier<Ball> {
    let mut certifier =
        Certifier::new(Ball::new(1, 1.0).unwrap(), strong_convexity, gradients, 0.05).unwrap();
    rounds.iter().for_each(|&(decision, gradient)| certifier.record(&[decision], &[gradient]).unwrap());
    certifier
}

#[test]
fn the_regret_keeps_its_sign() {
    for (strong_convexity, rounds, regret) in [
        (1.0, [(0.0, -1.0), (0.0, -1.0)], 1.0),
        (0.0, [(0.0, 1.0), (0.0, -1.0)], 0.0),
        (0.0, [(-1.0, 1.0), (1.0, -1.0)], -2.0),
    ] {
        let value = on_the_line(strong_convexity, Gradients::Exact, &rounds).certificate().value.unwrap();
        assert!((regret..regret + 1e-12).contains(&value), "{value}");
    }
}

#[test]
fn a_broken_assumption_withdraws_the_certificate_for_good() {
    let bounded = Gradients::Bounded { gradient_bound: 1.0 };
    for (round, cause) in [((1.5, 0.0), "round 2 is outside the set"), ((0.0, 1.5), "round 2 has norm 1.5")] {
        let certificate = on_the_line(0.0, bounded, &[(0.0, 0.0), round, (0.0, 0.0)]).certificate();
        assert!(certificate.value.is_none() && certificate.reason.unwrap().contains(cause));
    }
    assert_eq!(on_the_line(1.0, Gradients::Exact, &[(0.0, 0.5)]).excess_risk().value, None);
}

#[test]
fn an_impossible_limit_is_infeasible() {
    let certifier = Certifier::new(BoxSet::cube(1, 0.0, 1.0).unwrap(), 0.0, Gradients::Exact, 0.05).unwrap();
    let mut certifier = certifier.with_constraints(1, ConstraintLaw::Recorded).unwrap();
    certifier.record_constrained(&[0.0], Constrained::new(&[-1.0], &[1.0], &[1.0])).unwrap();
    assert!(certifier.limits().unwrap().infeasible);
    assert!(certifier.certificate().reason.unwrap().contains("infeasible"));
}

#[test]
fn the_sums_do_not_cancel_far_from_the_origin() {
    let value = |centre: f64| {
        let set = Ball::centred(vec![centre], 1.0).unwrap();
        let mut certifier = Certifier::new(set, 1.0, Gradients::Noisy { noise: 0.1 }, 0.05).unwrap();
        for offset in (0..100_000).map(|round| f64::from(round % 5) / 8.0) {
            certifier.record(&[centre + offset], &[offset - 0.25]).unwrap();
        }
        certifier.certificate().value.unwrap()
    };
    assert_near(value(1e6), value(0.0), 1e-3);
}

/// The formulas as the documentation writes them, with the maximum taken over a fine grid.
fn by_the_book(alpha: f64, gradients: Gradients, rounds: &[(f64, f64)]) -> f64 {
    let phi = |kappa: &dyn Fn(usize) -> f64| {
        let at = |u: f64| {
            rounds
                .iter()
                .enumerate()
                .map(|(s, (x, g))| g * (x - u) - (alpha - kappa(s)) / 2.0 * (x - u).powi(2))
                .sum()
        };
        (-500..=500).map(|step| at(f64::from(step) / 500.0)).fold(f64::MIN, f64::max)
    };
    let (count, union) = (rounds.len() as f64, (32.0_f64 / 0.05).ln());
    let mut sum = 0.0_f64;
    let surprise = |(s, &(_, g)): (usize, &(f64, f64))| {
        sum += g;
        (g - (sum - g) / s.max(1) as f64).powi(2)
    };
    let surprises: Vec<f64> = rounds.iter().enumerate().map(surprise).collect();
    let at = |point: f64| match gradients {
        Gradients::Noisy { noise } | Gradients::NoisyOneComparator { noise } => {
            let kappa = 4.0 * point * noise;
            let mixture = (1.0 + (1.0 + (kappa / noise).powi(2) * count).ln()) / 2.0;
            phi(&|_| kappa)
                + noise * noise / kappa
                    * (union + if gradients == (Gradients::Noisy { noise }) { mixture } else { 0.0 })
        }
        Gradients::Bounded { gradient_bound } => {
            let (z, b) = (0.9 * point, 4.0 * gradient_bound);
            (phi(&|s| 2.0 * (-(1.0 - z).ln() - z) * surprises[s] / (z * b)) + b * union / z)
                .min(2.0 * gradient_bound * count)
        }
        _ => phi(&|_| 0.0),
    };
    (0..32).map(|index| at(2.0_f64.powf(-f64::from(index) / 2.0))).fold(f64::MAX, f64::min)
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_certificates_are_their_formulas(seed: u64, alpha in prop_oneof![Just(0.0), 0.0..1.0], noise in 0.01..2.0, count in 1..150_usize) {
        let mut random = random(seed);
        let rounds: Vec<(f64, f64)> = draw(&mut random, count, 1.0).into_iter().zip(draw(&mut random, count, 1.0)).collect();
        for gradients in [Gradients::Exact, Gradients::Noisy { noise }, Gradients::NoisyOneComparator { noise }, Gradients::Bounded { gradient_bound: 1.0 }] {
            let excess = on_the_line(alpha, gradients, &rounds).certificate().value.unwrap() - by_the_book(alpha, gradients, &rounds);
            prop_assert!((-1e-9..1e-3).contains(&excess), "{gradients:?}: {excess}");
        }
    }

    #[test]
    fn c0_is_the_regret_of_quadratic_losses_on_every_set(seed: u64) {
        let mut random = random(seed);
        for set in all_sets() {
            let (mut certifier, mut paid, mut best) = (Certifier::new(set.clone(), 1.0, Gradients::Exact, 0.05).unwrap(), 0.0, vec![0.0; 3]);
            let targets: Vec<Vec<f64>> = (0..20).map(|_| difference(&point_of(&set, &mut random), &[1.0, 0.0, -0.5])).collect();
            for target in &targets {
                let decision = point_of(&set, &mut random);
                certifier.record(&decision, &difference(&decision, target)).unwrap();
                paid += squared_distance(&decision, target) / 2.0;
                add_scaled(&mut best, 1.0 / 20.0, target);
            }
            set.project(&mut best);
            let least: f64 = targets.iter().map(|target| squared_distance(&best, target) / 2.0).sum();
            assert_near(certifier.certificate().value, paid - least, 1e-7);
        }
    }
}

#[test]
fn constraints_that_cancel_bind_nothing_in_plain_sums() {
    let set = BoxSet::cube(1, 0.0, 1.0).unwrap();
    let certifier = Certifier::new(set.clone(), 0.0, Gradients::Exact, 0.05).unwrap();
    let mut certifier = certifier.with_constraints(1, ConstraintLaw::Recorded).unwrap();
    let mut ledger = Ledger::new(1);
    let mut tangents = ConstraintLedger::new(&set, 1);
    for slope in [0.1, 0.1, 0.1, -0.1, -0.1, -0.1] {
        certifier.record_constrained(&[0.0], Constrained::new(&[-1.0], &[0.0], &[slope])).unwrap();
        ledger.record(&[0.0], &[-1.0]);
        tangents.record(&[0.0], &[0.0], &[slope]);
    }
    let plain = certifier.value_of(&ledger, &Dispersion::new(1), Some((&tangents, 0)), [1.0, 0.1]).unwrap();
    assert!((6.0..6.0 + 1e-11).contains(&plain), "{plain}");
}

#[test]
fn the_allowance_for_rounding_grows_only_in_proportion_to_the_rounds() {
    let rounds = [(0.5, 0.1), (-0.25, 0.3)].repeat(100_000);
    let value = on_the_line(0.0, Gradients::Exact, &rounds).certificate().value.unwrap();
    assert!((37_500.0..37_500.0 + 1e-8).contains(&value), "{value}");
}
