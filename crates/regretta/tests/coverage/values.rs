//! C7.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Cauchy, StandardNormal};
use regretta::certificates::{Probing, ValueCertifier};
use regretta::numerics::vector::{add_scaled, dot, norm, set_length};
use regretta::sets::{AnySet, Ball, Set, Simplex};

use super::{DELTA, assert_covers, assert_fails, is_look, quantile, trials};

const RADIUS: f64 = 0.05;

fn normal(random: &mut ChaCha8Rng) -> f64 {
    random.sample(StandardNormal)
}

fn direction(random: &mut ChaCha8Rng, set: &dyn Set) -> Vec<f64> {
    let mut direction: Vec<f64> = (0..set.dimension()).map(|_| normal(random)).collect();
    if set.has_fixed_sum() {
        let mean = direction.iter().sum::<f64>() / direction.len() as f64;
        direction.iter_mut().for_each(|entry| *entry -= mean);
    }
    set_length(&mut direction, 1.0);
    direction
}

/// Linear losses along the first axis, against a learner that stays in the middle of the set.
#[derive(Clone)]
struct Game {
    set: AnySet,
    probing: Probing,
    rounds: u64,
    /// The round's slope, from how far the estimates of the earlier slopes are above them in all.
    slope: fn(f64) -> f64,
    /// What is seen, from the loss at a probe minus that at the centre.
    seen: fn(&mut ChaCha8Rng, f64) -> f64,
    /// Whether the directions avoid the first axis.
    is_blind: bool,
    /// Whether the estimated regret plus the bias stands in for the certificate.
    is_naive: bool,
}

impl Game {
    fn new(set: impl Into<AnySet>, points: usize) -> Self {
        Self {
            set: set.into(),
            probing: Probing::new(points, RADIUS, 1.0),
            rounds: 512,
            slope: |_| 0.5,
            seen: |random, loss| loss + 0.2 * normal(random),
            is_blind: false,
            is_naive: false,
        }
    }

    fn on_a_line() -> Self {
        Self::new(Ball::new(1, 1.0).unwrap(), 1)
    }

    /// Whether the regret against the point with the least first coordinate was ever above the certificate.
    fn misses(&self, mut random: ChaCha8Rng) -> bool {
        let mut certifier = ValueCertifier::new(self.set.clone(), self.probing, DELTA).unwrap();
        let centre = self.set.enclosing_ball().centre().to_vec();
        let room = if self.set.has_fixed_sum() { centre[0] } else { 1.0 };
        let freedom = (centre.len() - usize::from(self.set.has_fixed_sum())) as f64;
        let mut estimate = vec![0.0; centre.len()];
        let mut slopes = 0.0;
        let mut regret = 0.0;
        (1..=self.rounds).any(|round| {
            let slope = (self.slope)(estimate[0] - slopes);
            let mut direction = direction(&mut random, &self.set);
            if self.is_blind {
                direction[0] = 0.0;
                set_length(&mut direction, 1.0);
            }
            let loss = slope * RADIUS * direction[0];
            let mut signal = (self.seen)(&mut random, loss);
            if self.probing.points == 2 {
                signal = (signal - (self.seen)(&mut random, -loss)) / 2.0;
            }
            certifier.record(&centre, &direction, signal).unwrap();
            add_scaled(&mut estimate, freedom / RADIUS * signal, &direction);
            slopes += slope;
            regret += slope * room + if self.probing.points == 1 { loss } else { 0.0 };
            let naive = || norm(&estimate) + RADIUS * round as f64;
            is_look(round)
                && regret > if self.is_naive { naive() } else { certifier.certificate().value.unwrap() }
        })
    }
}

/// An adversary who charges the learner while the estimates are behind the truth.
fn against_the_estimates(overestimate: f64) -> f64 {
    if overestimate <= 0.0 { 1.0 } else { 0.0 }
}

#[test]
fn c7_covers_any_noise_and_an_adaptive_adversary_where_the_plain_estimate_does_not() {
    let heavy: fn(&mut ChaCha8Rng, f64) -> f64 =
        |random, loss| loss + random.sample(Cauchy::new(0.0, 0.02).unwrap());
    let skewed: fn(&mut ChaCha8Rng, f64) -> f64 =
        |random, loss| loss + 3.0 * f64::from(random.random_bool(0.01));
    for (case, game) in [
        ("normal noise", Game::on_a_line()),
        ("an adversary", Game { slope: against_the_estimates, ..Game::on_a_line() }),
        ("Cauchy noise", Game { seen: heavy, ..Game::on_a_line() }),
        ("rare, large noise with a mean", Game { seen: skewed, ..Game::on_a_line() }),
        ("two points", Game { slope: against_the_estimates, ..Game::new(Ball::new(1, 1.0).unwrap(), 2) }),
        ("no noise in a plane", Game { seen: |_, loss| loss, ..Game::new(Ball::new(2, 1.0).unwrap(), 2) }),
    ] {
        assert_covers(case, |random| game.misses(random));
        assert_fails(case, |random| Game { is_naive: true, ..game.clone() }.misses(random));
    }
    for set in [AnySet::from(Simplex::new(3).unwrap()), Ball::new(33, 1.0).unwrap().into()] {
        let game = Game { seen: |_, loss| loss, rounds: 128, ..Game::new(set, 2) };
        assert_covers("a simplex, or many dimensions", |random| game.misses(random));
    }
}

#[test]
fn c7_fails_when_a_condition_on_the_noise_or_the_directions_is_broken() {
    let rounded = Game { seen: |_, loss| loss.round(), ..Game::on_a_line() };
    assert_fails("rounded values, whose noise depends on the point", |random| rounded.misses(random));
    let late = Game { seen: |_, loss| loss - 0.9 * loss, ..Game::on_a_line() };
    assert_fails("a baseline that includes the round's own value", |random| late.misses(random));
    let mut blind = Game { is_blind: true, seen: |_, loss| loss, ..Game::new(Ball::new(2, 1.0).unwrap(), 2) };
    blind.slope = |_| 1.0;
    blind.rounds = 2048;
    assert_fails("directions that are not uniform", |random| blind.misses(random));
}

/// Whether two exact probes at +-1/2 of an even loss, which is 0 at 0, pay more than the certificate.
fn misses_at_the_minimum(paid: f64, probing: Probing) -> bool {
    let mut certifier = ValueCertifier::new(Ball::new(1, 0.5).unwrap(), probing, DELTA).unwrap();
    (0..10_000).for_each(|_| certifier.record(&[0.0], &[1.0], 0.0).unwrap());
    10_000.0 * paid > certifier.certificate().value.unwrap()
}

#[test]
fn c7_fails_when_a_constant_is_misstated() {
    let probing = |gradient_bound, strong_convexity, smoothness| {
        let mut probing = Probing::new(2, 0.5, gradient_bound);
        probing.strong_convexity = strong_convexity;
        probing.smoothness = smoothness;
        probing
    };
    // The loss |x| is 1-Lipschitz, and neither smooth nor strongly convex.
    assert!(!misses_at_the_minimum(0.5, probing(1.0, 0.0, None)));
    for wrong in [probing(0.8, 0.0, None), probing(1.0, 1.0, None), probing(1.0, 0.0, Some(1.0))] {
        assert!(misses_at_the_minimum(0.5, wrong), "{wrong:?}");
    }
    // For x^2 / 2 the bias is exact.
    assert!(!misses_at_the_minimum(0.125, probing(0.5, 1.0, Some(1.0))));
    assert!(misses_at_the_minimum(0.127, probing(0.5, 1.0, Some(1.0))));
}

#[test]
fn c7_refuses_or_withdraws_what_it_can_check() {
    let fresh = || ValueCertifier::new(Simplex::new(2).unwrap(), Probing::new(1, 0.1, 1.0), DELTA).unwrap();
    let along = [0.5_f64.sqrt(), -(0.5_f64.sqrt())];
    let mut certifier = fresh();
    for (direction, signal) in [([1.0, -1.0], 0.0), ([1.0, 0.0], 0.0), (along, f64::NAN)] {
        assert!(certifier.record(&[0.5, 0.5], &direction, signal).is_err());
    }
    assert_eq!(certifier, fresh());
    assert!(certifier.certificate().assumptions[0].statement.contains("does not depend on the point probed"));
    // The probe itself is inside, and the point opposite is not.
    certifier.record(&[0.0, 1.0], &along, 0.0).unwrap();
    certifier.record(&[0.5, 0.5], &along, 0.0).unwrap();
    assert!(certifier.certificate().reason.unwrap().contains("round 1"));
    for probing in [Probing::new(3, 0.1, 1.0), Probing::new(1, 1.1, 1.0), Probing::new(1, 0.1, 0.0)] {
        assert!(ValueCertifier::new(Ball::new(1, 1.0).unwrap(), probing, DELTA).is_err());
    }
}

/// The formula as the proof writes it, with the maximum taken over points of the set's edge and inside.
#[test]
fn c7_is_never_below_its_formula() {
    for (dimension, mut random) in [1, 2, 3, 33].into_iter().zip(trials()) {
        let set = Ball::new(dimension, 1.0).unwrap();
        let mut probing = Probing::new(1, 0.2, 2.0);
        probing.strong_convexity = 1.0;
        let mut certifier = ValueCertifier::new(set.clone(), probing, DELTA).unwrap();
        let mut draw = |length: f64| {
            let mut point = direction(&mut random, &set);
            set_length(&mut point, length);
            point
        };
        let rounds: Vec<_> = (0..200).map(|_| (draw(0.6), draw(1.0), 0.1 * draw(1.0)[0])).collect();
        rounds.iter().for_each(|(y, v, z)| certifier.record(y, v, *z).unwrap());
        let points: Vec<_> = (0..110).map(|index| draw(f64::from(index % 11) / 10.0)).collect();
        let d = dimension as f64;
        let at = |bet: f64, u: &[f64]| {
            let k = if dimension == 1 { 0.0 } else { 16.0 * bet * d };
            let term = |(y, v, z): &(Vec<f64>, Vec<f64>, f64)| {
                let along = 5.0 * d * (dot(v, y) - dot(v, u));
                let square = dot(y, y) - 2.0 * dot(y, u) + dot(u, u);
                z * along - (1.0 - k) / 2.0 * square + bet / 2.0 * ((z.abs() + 0.4) * along).powi(2)
            };
            rounds.iter().map(term).sum::<f64>() + (64.0 / DELTA).ln() / bet
        };
        let bets = (0..32).map(|index| 0.5 * 2.0_f64.powf(-f64::from(index) / 2.0));
        let least = bets
            .map(|bet| points.iter().map(|u| at(bet, u)).fold(f64::MIN, f64::max))
            .fold(f64::MAX, f64::min);
        let bias = 200.0 * (0.4 - 0.02 * d / (d + 2.0));
        let formula = least + bias + 0.4 * (300.0 * (12.0 / DELTA / DELTA).ln()).sqrt();
        let certificate = certifier.certificate();
        let value = certificate.terms.get("uncapped").copied().or(certificate.value).unwrap();
        let slack = [1.01, 1.2, 1.2, 8.0][dimension.min(4) - 1];
        assert!((formula..slack * formula).contains(&value), "{dimension}: {value} and {formula}");
    }
}

/// The paper's Experiment 2: the median certificate over the 95% quantile of the regret.
fn tightness(radius: f64, has_baseline: bool) -> f64 {
    let mut probing = Probing::new(1, radius, 1.3);
    probing.strong_convexity = 1.0;
    probing.smoothness = has_baseline.then_some(1.0);
    let certifier = ValueCertifier::new(Ball::new(1, 1.0).unwrap(), probing, DELTA).unwrap();
    let run = |mut random: ChaCha8Rng| {
        let mut sums = certifier.ledger::<f64>();
        let [mut centre, mut baseline, mut regret] = [0.0_f64; 3];
        for round in (1..=2000).map(f64::from) {
            let side = if random.random() { 1.0 } else { -1.0 };
            let loss = (centre + radius * side - 0.3).powi(2) / 2.0;
            let signal = loss + 0.3 * normal(&mut random) - baseline;
            sums.record(&[centre], &[side], signal);
            regret += loss;
            centre = (centre - 2.0 / round * signal * side / radius).clamp(radius - 1.0, 1.0 - radius);
            baseline += if has_baseline { signal / round } else { 0.0 };
        }
        (certifier.value_of(&sums), regret)
    };
    let (certificates, regrets) = trials().map(run).unzip();
    quantile(certificates, 0.5) / quantile(regrets, 0.95)
}

#[test]
fn c7_is_within_a_few_times_the_regret_on_experiment_2() {
    let plain = tightness(0.05, false);
    let fitted = tightness(0.25, true);
    assert!(plain <= 6.0 && fitted <= 2.5, "{plain} and {fitted}");
}
