//! The regret bounds that hold on every path, for exact gradients. docs/proofs/bounds.md proves them.

use proptest::prelude::*;
use regretta::Learner;
use regretta::learners::*;
use regretta::numerics::vector::{advance, difference, dot, norm, squared_distance};
use regretta::sets::{AnySet, Ball, BoxSet, Set};

use crate::{all_sets, assert_near, draw, point_of, random, seeded};

/// A run on linear losses.
struct Run {
    decisions: Vec<Vec<f64>>,
    gradients: Vec<Vec<f64>>,
}

impl Run {
    /// Each gradient is a fixed one, plus noise, plus `chase` times the learner's last move.
    fn new(name: &str, set: &AnySet, seed: u64, [drift, noise, chase]: [f64; 3]) -> Option<Self> {
        let mut setup = Setup::new(set.clone());
        setup.horizon = Some(200);
        let mut learner = AnyLearner::named(name, &setup).ok()?;
        let mut random = random(seed);
        let fixed = draw(&mut random, 3, drift);
        let mut run = Self { decisions: Vec::new(), gradients: Vec::new() };
        for _ in 0..200 {
            let decision = learner.decide().to_vec();
            let moved = difference(&decision, run.decisions.last().unwrap_or(&decision));
            let error = draw(&mut random, 3, noise);
            let gradient: Vec<f64> = (0..3).map(|at| fixed[at] + error[at] + chase * moved[at]).collect();
            learner.observe(&gradient).unwrap();
            run.decisions.push(decision);
            run.gradients.push(gradient);
        }
        Some(run)
    }

    /// The best point of the rounds, and the regret against it.
    fn regret(&self, set: &AnySet, rounds: std::ops::Range<usize>) -> (Vec<f64>, f64) {
        let sum: Vec<f64> =
            (0..3).map(|at| self.gradients[rounds.clone()].iter().map(|g| g[at]).sum()).collect();
        let mut best = vec![0.0; 3];
        set.minimise_linear(&sum, &mut best);
        let regret = rounds.map(|round| advance(&self.gradients[round], &best, &self.decisions[round])).sum();
        (best, regret)
    }

    fn energy(&self) -> f64 {
        self.gradients.iter().map(|gradient| dot(gradient, gradient)).sum()
    }

    /// The bound of the learner `name` against `best`.
    fn bound(&self, name: &str, set: &AnySet, best: &[f64]) -> f64 {
        let diameter = set.diameter();
        match name {
            "optimistic" => {
                let changes: f64 =
                    self.gradients.windows(2).map(|pair| squared_distance(&pair[0], &pair[1])).sum();
                diameter * (2.0 * (changes + dot(&self.gradients[0], &self.gradients[0]))).sqrt()
            }
            "mirror" => {
                let range = |g: &Vec<f64>| g[0].max(g[1]).max(g[2]) - g[0].min(g[1]).min(g[2]);
                (1.5 * 3f64.ln().sqrt() + 2.4)
                    * self.gradients.iter().map(|g| range(g).powi(2)).sum::<f64>().sqrt()
            }
            "coin-betting" => {
                let largest = self.gradients.iter().map(|gradient| norm(gradient)).fold(0.0, f64::max);
                let distance = squared_distance(best, &self.decisions[0]).sqrt();
                let endowment = diameter.min(1.0);
                let level = (1f64.exp() * 4e4 * distance / endowment).ln_1p();
                2.0 * largest * diameter
                    + 4.0 * largest * (endowment + 2.0 * distance * (200.0 * level).sqrt())
            }
            _ => diameter * (2.0 * self.energy()).sqrt(),
        }
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn each_learner_keeps_its_bound(seed: u64, sizes in [0.0..2.0, 0.0..2.0, 0.0..5.0]) {
        for set in all_sets() {
            for name in ["ogd", "ftrl", "optimistic", "mirror", "coin-betting"] {
                let Some(run) = Run::new(name, &set, seed, sizes) else { continue };
                let (best, regret) = run.regret(&set, 0..200);
                prop_assert!(regret <= run.bound(name, &set, &best) + 1e-6, "{name} on {set:?}: {regret}");
            }
        }
    }

    #[test]
    fn the_ensemble_keeps_its_bound_against_a_moving_comparator(seed: u64, sizes in [0.0..2.0, 0.0..2.0, 0.0..5.0], window in 1..200usize) {
        for set in all_sets() {
            let run = Run::new("ensemble", &set, seed, sizes).unwrap();
            let windows: Vec<_> = (0..200).step_by(window).map(|first| run.regret(&set, first..200.min(first + window))).collect();
            let path: f64 = windows.windows(2).map(|pair| squared_distance(&pair[0].0, &pair[1].0).sqrt()).sum();
            let diameter = set.diameter();
            let factor = 1.5 * (diameter * (diameter + 2.0 * path)).sqrt() + (1.5 * 6f64.ln().sqrt() + 2.4) * diameter;
            prop_assert!(windows.iter().map(|window| window.1).sum::<f64>() <= factor * run.energy().sqrt());
        }
    }

    #[test]
    fn capped_exponential_weights_are_the_scaled_exponentials_cut_off(scores in [-800.0..800.0, -5.0..5.0, -5.0..5.0, -5.0..5.0], cap in 0.25..1.0) {
        let mut weights = [0.0; 4];
        exponential_weights(&scores, 1.0, cap, &mut weights);
        let at = |shift: f64| scores.map(|score: f64| (score + shift).exp().min(cap));
        let mut ends = [-2000.0, 2000.0];
        for _ in 0..100 {
            let middle = (ends[0] + ends[1]) / 2.0;
            ends[usize::from(at(middle).iter().sum::<f64>() >= 1.0)] = middle;
        }
        prop_assert!(squared_distance(&weights, &at(ends[1])) < 1e-20, "{weights:?}");
    }
}

#[test]
fn optimism_pays_only_for_change_and_plain_descent_does_not() {
    // The gradient turns slowly, so the optimistic step stays long. The comparator is each round's best.
    let regret = |name| {
        let mut learner = AnyLearner::named(name, &Setup::new(Ball::new(2, 1.0).unwrap())).unwrap();
        let mut regret = 0.0;
        for round in 0..10_000 {
            let angle = f64::from(round) / 1000.0;
            let gradient = [angle.cos(), angle.sin()];
            regret += dot(&gradient, learner.decide()) + 1.0;
            learner.observe(&gradient).unwrap();
        }
        regret
    };
    assert!(regret("optimistic") < 2.0 && regret("ogd") > 5.0, "{} {}", regret("optimistic"), regret("ogd"));
}

#[test]
fn coin_betting_does_not_pay_for_a_set_that_is_too_large() {
    let regret = |name| {
        let mut learner = AnyLearner::named(name, &Setup::new(Ball::new(1, 1e6).unwrap())).unwrap();
        let mut round = |_| {
            let miss = learner.decide()[0] - 3.0;
            learner.observe(&[miss.signum()]).unwrap();
            miss.abs()
        };
        (0..10_000).map(&mut round).sum::<f64>()
    };
    assert!(regret("coin-betting") < 8.0 * 3.0 * 100.0 * 4.6 && regret("ogd") > 1e7);
}

/// The last decision, the regret and the sum of each round's violation, minimising -x on [0, 1] under x <= limit.
fn under_a_limit(
    mut learner: impl for<'a> Learner<Feedback<'a> = Constrained<'a>>,
    rounds: u32,
    limit: impl Fn(f64) -> f64,
) -> [f64; 3] {
    let mut regret = 0.0;
    let mut violation = 0.0;
    for _ in 0..rounds {
        let decision = learner.decide()[0];
        let value = decision - limit(decision);
        regret += 0.5 - decision;
        violation += value.max(0.0);
        learner.observe(Constrained::new(&[-1.0], &[value], &[1.0])).unwrap();
    }
    [learner.decide()[0], regret, violation]
}

fn primal_dual(horizon: u32, update: DualUpdate) -> PrimalDual<BoxSet> {
    let steps = DualSteps::balanced(1.0, 1.0, horizon.into()).unwrap();
    PrimalDual::new(BoxSet::cube(1, 0.0, 1.0).unwrap(), 1, steps, update).unwrap()
}

#[test]
fn the_damped_update_settles_and_the_others_swing() {
    for horizon in [100, 1000, 10_000] {
        assert_near(under_a_limit(primal_dual(horizon, DualUpdate::Damped), horizon, |_| 0.5)[0], 0.5, 0.01);
    }
    let violation = |update| under_a_limit(primal_dual(10_000, update), 10_000, |_| 0.5)[2];
    assert!(violation(DualUpdate::Damped) < 150.0 && violation(DualUpdate::DriftPlusPenalty) > 1000.0);
}

#[test]
fn the_exponential_penalty_keeps_its_bounds_against_an_adversary_and_primal_dual_descent_does_not() {
    let horizon = 400_000;
    let scale = (2.0 * f64::from(horizon)).sqrt();
    let most = 2.0 * scale * (3.0 + scale / 2.0).ln();
    // The adversary leaves slack whenever the learner is careful. 0.5 meets every constraint.
    let limit = |decision| if decision > 0.5 { 0.5 } else { 2.0 };
    let penalty =
        ExponentialPenalty::new(BoxSet::cube(1, 0.0, 1.0).unwrap(), 1, 1.0, horizon.into()).unwrap();
    let [_, regret, violation] = under_a_limit(penalty, horizon, limit);
    assert!(regret <= 2.0 * scale && violation <= most, "{regret}, {violation}");
    assert!(under_a_limit(primal_dual(horizon, DualUpdate::Observed), horizon, limit)[2] > 2.0 * most);
}

#[test]
fn a_stored_learner_with_a_shortened_array_is_refused() {
    let set = &all_sets()[2];
    for name in AnyLearner::NAMES {
        let mut learner = AnyLearner::named(name, &Setup::new(set.clone())).unwrap();
        learner.observe(&point_of(set, &mut random(1))).unwrap();
        let stored = serde_json::to_value(&learner).unwrap();
        for (field, _) in stored[name].as_object().unwrap().iter().filter(|(_, value)| value.is_array()) {
            let mut damaged = stored.clone();
            damaged[name][field].as_array_mut().unwrap().pop();
            assert!(
                serde_json::from_value::<AnyLearner>(damaged).unwrap().validate().is_err(),
                "{name}: {field}"
            );
        }
    }
}
