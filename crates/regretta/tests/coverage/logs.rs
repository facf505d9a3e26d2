//! The audit of a log: the test of its draws, the guesses that stand between draws, and books that merge.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::certificates::Refutation;
use regretta::tasks::audit::log::{LogAuditor, Logged, Settings};
use regretta::tasks::{Scorecard, Stretch, Task};

use super::{assert_covers, assert_fails, is_look};

fn auditor(actions: Option<usize>, least_probability: f64) -> LogAuditor {
    let mut settings = Settings::default();
    (settings.actions, settings.least_probability) = (actions, least_probability);
    LogAuditor::new(&settings).unwrap()
}

fn logged(action: usize, probability: f64) -> Logged {
    let mut logged = Logged::new(probability);
    logged.action = Some(action);
    logged
}

/// Two actions whose probabilities answer to the latest draw, for twenty users who come back. `fault` may replace a
/// draw, given the one before and the user's last.
fn refutation(
    mut random: ChaCha8Rng,
    fault: impl Fn(usize, usize, Option<usize>, &mut ChaCha8Rng) -> usize,
) -> Option<Refutation> {
    let mut auditor = auditor(Some(2), 0.2);
    let (mut previous, mut users) = (0, [None; 20]);
    for _ in 0..1000 {
        let (chance, user) = ([0.8, 0.2][previous], random.random_range(0..20));
        let action = fault(usize::from(random.random_bool(chance)), previous, users[user], &mut random);
        let mut logged = logged(action, [1.0 - chance, chance][action]);
        logged.earlier = vec![users[user].replace(action)];
        auditor.play(logged, &Some(0.0)).unwrap();
        previous = action;
    }
    auditor.refutation()
}

#[test]
fn an_honest_log_is_refuted_once_in_a_thousand_at_most() {
    let refuted =
        (0..1000).filter_map(|seed| refutation(ChaCha8Rng::seed_from_u64(seed), |own, _, _, _| own));
    assert!(refuted.count() <= 1);
}

#[test]
fn each_fault_is_refuted_and_named() {
    for seed in 0..20 {
        let random = || ChaCha8Rng::seed_from_u64(seed);
        let biased = refutation(random(), |own, _, _, random| own.max(usize::from(random.random_bool(0.3))));
        assert!(matches!(biased, Some(Refutation::Frequency { .. })), "{biased:?}");
        assert_eq!(refutation(random(), |own, _, last, _| last.unwrap_or(own)), Some(Refutation::Units(0)));
        let sticky = refutation(random(), |own, previous, _, random| {
            [own, previous][usize::from(random.random_bool(0.8))]
        });
        assert_eq!(sticky, Some(Refutation::Runs));
    }
}

/// A bet on the draw that names an action would win a fortune when there are very many.
#[test]
fn actions_that_are_each_drawn_once_refute_nothing() {
    let mut auditor = auditor(None, 0.0);
    for action in 0..200 {
        auditor.play(logged(action, 1e-9), &Some(0.0)).unwrap();
    }
    assert_eq!(auditor.refutation(), None);
}

/// The first action is good at first and then bad, so the guesses that stand for it are wrong for long.
fn misses(mut random: ChaCha8Rng, chance: f64, stated_chance: f64) -> bool {
    let mut auditor = auditor(Some(2), stated_chance);
    let mut total = 0.0;
    (1..=1024).any(|round| {
        let rewards = [f64::from(random.random_bool(if round < 100 { 0.95 } else { 0.05 })), 0.5];
        let action = usize::from(!random.random_bool(chance));
        total += rewards[0];
        auditor
            .play(logged(action, [stated_chance, 1.0 - stated_chance][action]), &Some(rewards[action]))
            .unwrap();
        let is_outside = |[lower, upper]: [f64; 2]| !(lower..=upper).contains(&(total / round as f64));
        is_look(round) && auditor.standings()[0].interval.is_none_or(is_outside)
    })
}

#[test]
fn standing_guesses_cover_if_the_least_probability_is_true() {
    assert_covers("true", |random| misses(random, 0.1, 0.1));
    assert_fails("overstated", |random| misses(random, 0.02, 0.1));
}

#[test]
fn merged_windows_give_the_intervals_of_one_pass() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let (mut whole, mut merged) = (auditor(None, 0.2), auditor(None, 0.2));
    let mut window = merged.scorecard(Stretch::ALONE);
    let mut late = None;
    for round in 0..2000 {
        let action = random.random_range(0..3).min(merged.policies());
        let reward = (round % 50 > 0).then(|| random.random::<f64>().powi(action as i32 + 1));
        let tickets =
            [whole.decide(logged(action, 1.0 / 3.0)), merged.decide_step(logged(action, 1.0 / 3.0))];
        let tickets = tickets.map(Result::unwrap);
        if round % 300 == 7 {
            merged.books().merge(&window);
            window = merged.scorecard(Stretch::ALONE);
        }
        window.issue(&tickets[1]);
        if let Some(([first, second], reward)) = late.replace((tickets, reward)) {
            whole.observe(&first, &reward).unwrap();
            window.record(&second, &merged.step(&second, &reward).unwrap());
        }
    }
    merged.books().merge(&window);
    let figures = |auditor: &LogAuditor| -> Vec<f64> {
        let intervals = auditor.standings().into_iter().flat_map(|policy| policy.interval.unwrap());
        intervals.chain(auditor.report().certificate.value).collect()
    };
    assert!(figures(&whole).iter().zip(figures(&merged)).all(|(one, other)| (one - other).abs() < 1e-9));
}
