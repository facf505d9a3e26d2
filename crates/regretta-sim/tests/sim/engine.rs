use std::num::NonZeroUsize;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use regretta::learners::AnyLearner;
use regretta_sim::scenario::{Constraint, Constraints, Costs, Law, LearnerName};
use regretta_sim::{Error, Level, Machine, Metric, Plan, Samples, Scenario};

use crate::{findings, play, scenario};

/// Every kind of feedback, set, cost, noise and step at least once.
fn variety() -> Vec<Scenario> {
    let sets = ["ball:1", "box:-0.2:1", "simplex", "capped-simplex:0.5", "l1:1", "polytope:-1:1:1,1,1<=1"];
    let costs = [Costs::Sphere, Costs::Fixed, Costs::Switching, Costs::Independent, Costs::Adaptive];
    let laws = [Law::Gaussian, Law::Uniform, Law::Rademacher, Law::Student];
    let learners = [LearnerName::Paper, LearnerName::Damped, LearnerName::Constant, LearnerName::Adaptive];
    let mut all: Vec<Scenario> = Scenario::NAMES.iter().flat_map(|name| Scenario::named(name)).collect();
    for index in 0..20 {
        let mut mixed = Scenario {
            dimension: 3,
            set: sets[index % 6].into(),
            ..scenario(costs[index % 5], 1.0, 0.5, learners[index / 5])
        };
        mixed.noise.law = laws[index % 4];
        mixed.stop_at = (mixed.losses.costs == Costs::Independent).then_some(0.5);
        all.push(mixed);
    }
    for (set, learner) in
        sets.into_iter().zip([LearnerName::OnePoint, LearnerName::TwoPoint].into_iter().cycle())
    {
        all.push(Scenario {
            dimension: 3,
            set: set.into(),
            ..scenario(Costs::Independent, 0.5, 0.3, learner)
        });
    }
    let given = vec![Constraint { normal: vec![1.0], limit: 0.3, curvature: 1.0 }];
    let constraints = Some(Constraints { given, ..Constraints::default() });
    all.push(Scenario { constraints, ..scenario(Costs::Independent, 1.0, 0.5, LearnerName::PrimalDual) });
    for &name in AnyLearner::NAMES {
        for set in ["simplex", "capped-simplex:0.3"] {
            let learner = LearnerName::Registered(name);
            all.push(Scenario { set: set.into(), ..scenario(Costs::Independent, 1.0, 0.5, learner) });
        }
    }
    for learner in [LearnerName::DampedPrimalDual, LearnerName::ExponentialPenalty] {
        all.push(Scenario { learner: learner.into(), ..Scenario::constrained() });
    }
    for (costs, learner) in
        [(Costs::Drifting, LearnerName::TwoPoint), (Costs::Independent, LearnerName::Paper)]
    {
        all.push(Scenario { window: Some(40), dynamic: true, ..scenario(costs, 1.0, 0.5, learner) });
    }
    let mut with_baseline = Scenario::bandit();
    with_baseline.learner.baseline = true;
    all.push(with_baseline);
    all.extend([1, 2, 7, 9, 40].map(|dimension| Scenario { dimension, ..Scenario::default() }));
    all.into_iter().map(|scenario| Scenario { horizon: 150, trials: 70, ..scenario }).collect()
}

fn bits(samples: &Samples) -> Vec<u64> {
    samples.values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn every_level_and_thread_count_gives_the_same_bits() {
    for scenario in variety() {
        let plan = Plan::new(scenario.clone()).unwrap();
        let plain = play(&plan, Machine { threads: NonZeroUsize::MIN, level: Level::Scalar });
        assert!(plain.values.iter().all(|value| value.is_finite()), "{scenario:?}");
        for (level, threads) in Level::available().into_iter().zip([3, 2, 1, 5]) {
            let machine = Machine { threads: NonZeroUsize::new(threads).unwrap(), level };
            assert!(bits(&play(&plan, machine)) == bits(&plain), "{machine:?}: {scenario:?}");
        }
        let alone = plan.run(37..38, Machine::default(), &|_| true).unwrap();
        assert_eq!(alone.values, plain.rows().nth(37).unwrap());
    }
}

#[test]
fn neighbouring_seeds_share_no_trial() {
    let regrets = |seed| {
        play(&Plan::new(Scenario { seed, trials: 200, ..Scenario::bandit() }).unwrap(), Machine::default())
            .values
    };
    let other = regrets(1);
    assert!(regrets(0).iter().all(|regret| !other.contains(regret)));
}

#[test]
fn a_run_stops_when_it_is_asked_to() {
    let endless = Plan::new(Scenario { horizon: 1_000_000_000_000, ..Scenario::default() }).unwrap();
    assert_eq!(endless.run(0..100, Machine::default(), &|rounds| rounds == 0), Err(Error::Interrupted));
}

/// Gradient descent on the unit ball with costs that switch, sharing no code with the library.
fn plain_regret(random: &mut ChaCha8Rng, horizon: u32, noise: f64) -> f64 {
    let (mut x, mut paid) = ([0.0_f64; 5], 0.0);
    for round in 1..=horizon {
        let cost = [if 2 * round <= horizon { 2.0 } else { -2.0 }, 0.0, 0.0, 0.0, 0.0];
        for (entry, cost) in x.iter_mut().zip(cost) {
            paid += *entry * *entry / 2.0 + cost * *entry;
            *entry -= (*entry + cost + noise * random.sample::<f64, _>(StandardNormal)) / f64::from(round);
        }
        let length = x.iter().map(|entry| entry * entry).sum::<f64>().sqrt().max(1.0);
        x = x.map(|entry| entry / length);
    }
    // The costs sum to 0, so the best fixed point is the origin, which pays nothing.
    paid
}

#[test]
fn the_regret_has_the_distribution_of_a_plain_implementation() {
    let simulated = findings(&scenario(Costs::Switching, 2.0, 0.8, LearnerName::Paper));
    let ours = simulated.distributions[&Metric::Regret].sorted();
    let kolmogorov_smirnov = |noise| {
        let mut random = ChaCha8Rng::seed_from_u64(9);
        let mut theirs: Vec<f64> = ours.iter().map(|_| plain_regret(&mut random, 400, noise)).collect();
        theirs.sort_by(f64::total_cmp);
        let distances = theirs
            .iter()
            .enumerate()
            .map(|(rank, &value)| rank.abs_diff(ours.partition_point(|&own| own < value)));
        distances.max().unwrap() as f64 / (2.0 * ours.len() as f64).sqrt()
    };
    // 1.63 is the critical value at 1%.
    assert!(kolmogorov_smirnov(0.8) < 1.63);
    assert!(kolmogorov_smirnov(0.9) > 1.63);
}

#[test]
fn a_set_of_one_point_has_no_regret() {
    for set in ["box:1:1", "capped-simplex:0.2"] {
        let scenario = Scenario { set: set.to_owned(), trials: 100, horizon: 50, ..Scenario::default() };
        assert!(crate::quantile(&crate::findings(&scenario), Metric::Regret).abs() < 1e-9);
    }
}
