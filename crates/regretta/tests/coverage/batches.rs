//! C8.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use regretta::certificates::BatchCertifier;
use regretta::numerics::vector::{difference, squared_distance};
use regretta::sets::{AnySet, Ball, BoxSet, Set};
use regretta::sgd::Sgd;

use super::{DELTA, assert_covers, assert_fails, is_look, trials};

/// The expected loss `curvature x^2 / 2 + slope x` on [0, 1], which is least at 0.
#[derive(Clone, Copy)]
struct Game {
    curvature: f64,
    slope: f64,
    stated_curvature: f64,
    stated_bound: f64,
    /// A batch of the noise on the gradient, from the sum of the earlier noise.
    noise: fn(&mut ChaCha8Rng, f64) -> Vec<f64>,
    /// The decision, from the round and the same sum.
    decision: fn(u64, f64) -> f64,
    /// Whether the certificate is read as one of the last decision.
    is_of_last: bool,
    /// The share of the price of confidence that is paid: `delta` is raised to this power.
    paid: f64,
}

fn coins(random: &mut ChaCha8Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| if random.random() { 0.9 } else { -0.9 }).collect()
}

const FAIR: Game = Game {
    curvature: 0.0,
    slope: 0.1,
    stated_curvature: 0.0,
    stated_bound: 1.0,
    noise: |random, _| coins(random, 8),
    decision: |_, _| 1.0,
    is_of_last: false,
    paid: 1.0,
};

/// A gradient that is 0 but for a rare 1.
const RARE: Game =
    Game { slope: 0.01, noise: |random, _| vec![f64::from(random.random_bool(0.01)) - 0.01], ..FAIR };

impl Game {
    fn misses(&self, mut random: ChaCha8Rng) -> bool {
        let set = BoxSet::cube(1, 0.0, 1.0).unwrap();
        let mut certifier =
            BatchCertifier::new(set, self.stated_curvature, self.stated_bound, DELTA.powf(self.paid))
                .unwrap();
        let mut luck = 0.0;
        (1..=256).any(|round| {
            let decision = (self.decision)(round, luck);
            let noise = (self.noise)(&mut random, luck);
            luck += noise.iter().sum::<f64>();
            let gradients: Vec<f64> =
                noise.iter().map(|error| self.curvature * decision + self.slope + error).collect();
            certifier.record(&[decision], &gradients).unwrap();
            let point = if self.is_of_last { decision } else { certifier.solution()[0] };
            let excess = self.curvature * point * point / 2.0 + self.slope * point;
            is_look(round) && certifier.excess_risk().value.is_some_and(|bound| bound < excess)
        })
    }
}

#[test]
fn c8_covers_rare_gradients_and_an_adaptive_learner_but_not_with_a_tenth_of_its_price() {
    let adaptive = Game {
        // Large batches at a poor decision while the noise has flattered it.
        noise: |random, luck| coins(random, if luck < 0.0 { 16 } else { 1 }),
        decision: |_, luck| if luck < 0.0 { 1.0 } else { 0.5 },
        ..FAIR
    };
    let curved = Game { curvature: 0.05, slope: 0.05, stated_curvature: 0.05, ..FAIR };
    for (case, game) in
        [("coins", FAIR), ("rare gradients", RARE), ("adaptive", adaptive), ("curved", curved)]
    {
        assert_covers(case, |random| game.misses(random));
        assert_fails(case, |random| Game { paid: 0.1, ..game }.misses(random));
    }
}

#[test]
fn c8_fails_when_a_condition_is_broken() {
    let trimmed: fn(&mut ChaCha8Rng, f64) -> Vec<f64> = |random, _| {
        let mut batch = coins(random, 8);
        batch.sort_by(f64::total_cmp);
        batch[..7].to_vec()
    };
    let jumps = |round, _| if round < 256 { 0.0 } else { 1.0 };
    for (case, game) in [
        ("a bound that only the gradients seen keep", Game { stated_bound: 0.01, ..RARE }),
        ("one sample many times", Game { noise: |random, _| coins(random, 1).repeat(64), ..FAIR }),
        ("a batch without its largest sample", Game { noise: trimmed, ..FAIR }),
        ("too much strong convexity", Game { stated_curvature: 0.15, noise: |_, _| vec![0.0; 8], ..FAIR }),
        ("the last decision", Game { is_of_last: true, decision: jumps, ..FAIR }),
    ] {
        assert_fails(case, |random| game.misses(random));
    }
}

#[test]
fn c8_refuses_or_withdraws_what_it_can_check() {
    let fresh = |alpha| BatchCertifier::new(Ball::new(2, 1.0).unwrap(), alpha, 1.0, DELTA).unwrap();
    let mut certifier = fresh(0.0);
    for gradients in [&[][..], &[0.0, 0.0, 0.0], &[0.0, f64::NAN]] {
        assert!(certifier.record(&[0.0, 0.0], gradients).is_err());
    }
    assert!(certifier == fresh(0.0) && certifier.excess_risk().value.is_none());
    // The mean of the second batch is within the bound, and one of its samples is not.
    for (decision, gradients, cause) in [(2.0, [0.0; 4], "outside"), (0.0, [1.5, 0.0, -1.0, 0.0], "norm 1.5")]
    {
        let mut certifier = fresh(0.0);
        certifier.record(&[decision, 0.0], &gradients).unwrap();
        certifier.record(&[0.0, 0.0], &[0.0, 0.0]).unwrap();
        assert!(certifier.excess_risk().reason.unwrap().contains(cause));
    }
    // No strongly convex loss is flat at two points.
    let mut certifier = fresh(1.0);
    (0..200).for_each(|round| _ = certifier.record(&[f64::from(round % 2), 0.0], &[0.0, 0.0]).unwrap());
    assert!(certifier.excess_risk().reason.unwrap().contains("strong convexity"));
    assert!(BatchCertifier::new(Ball::new(2, 1.0).unwrap(), 2.0, 1.0, DELTA).is_err());
}

/// Trains on `|x - sample|^2 / 2` for samples around `mean`. Returns the certificate and the excess risk.
fn train(
    sgd: &mut Sgd<AnySet>,
    set: &AnySet,
    mean: &[f64],
    random: &mut ChaCha8Rng,
    batches: [usize; 2],
) -> (f64, f64) {
    let [rounds, size] = batches;
    for _ in 0..rounds {
        let mut gradients = difference(sgd.ask(), mean).repeat(size);
        gradients.iter_mut().for_each(|entry| *entry += random.random_range(-0.5..0.5));
        sgd.tell(&gradients).unwrap();
    }
    let mut best = mean.to_vec();
    set.project(&mut best);
    let excess = (squared_distance(sgd.solution(), mean) - squared_distance(&best, mean)) / 2.0;
    (sgd.excess_risk().value.unwrap(), excess)
}

#[test]
fn sgd_converges_on_every_set_with_or_without_strong_convexity_and_batches_tighten_it() {
    let mean = [0.9, -0.2, 0.4];
    let sets = ["ball:2", "ball:0.5", "ball:100", "box:0.6:1", "simplex", "l1:1", "polytope:-1:1:1,1,0<=0.5"];
    for (set, mut random) in sets.map(|text| AnySet::parse(text, 3).unwrap()).into_iter().zip(trials()) {
        let mut run = |alpha: f64, size: usize| {
            let mut sgd = Sgd::new(set.clone(), alpha, set.diameter() + 3.0, DELTA).unwrap();
            let (bound, excess) = train(&mut sgd, &set, &mean, &mut random, [500, size]);
            assert!(excess <= bound && excess < 0.02, "{set:?} {alpha} {size}: {excess} and {bound}");
            bound
        };
        assert!(run(1.0, 32) < run(1.0, 1) / 8.0, "{set:?}");
        assert!(run(0.0, 32) < run(0.0, 1) / 2.0, "{set:?}");
    }
}

#[test]
fn stopping_sgd_once_it_is_certified_is_valid() {
    let set = AnySet::parse("ball:1", 2).unwrap();
    assert_covers("stopping", |mut random| {
        let mut sgd = Sgd::new(set.clone(), 1.0, 2.5, DELTA).unwrap();
        let mut steps = (0..500).map(|_| train(&mut sgd, &set, &[0.5, 0.0], &mut random, [1, 16]));
        steps.find(|&(bound, _)| bound <= 0.005).expect("it never stops").1 > 0.005
    });
}

#[test]
fn a_stored_sgd_continues_with_the_same_bits() {
    let set = AnySet::parse("ball:1", 2).unwrap();
    let mut random = trials().next().unwrap();
    let mut sgd = Sgd::new(set.clone(), 1.0, 3.0, DELTA).unwrap().starting_at(&[3.0, 0.0]).unwrap();
    assert_eq!(sgd.ask(), [1.0, 0.0]);
    train(&mut sgd, &set, &[0.5, 0.0], &mut random, [20, 4]);
    let mut stored = serde_json::to_value(&sgd).unwrap();
    let mut resumed: Sgd<AnySet> = serde_json::from_str(&stored.to_string()).unwrap();
    train(&mut resumed, &set, &[0.5, 0.0], &mut random.clone(), [20, 4]);
    train(&mut sgd, &set, &[0.5, 0.0], &mut random, [20, 4]);
    assert!(resumed == sgd && resumed.validate().is_ok());
    stored["certifier"]["solution"].as_array_mut().unwrap().pop();
    assert!(serde_json::from_value::<Sgd<AnySet>>(stored).unwrap().validate().is_err());
}
