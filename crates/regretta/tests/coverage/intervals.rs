//! I1, against an adversary that sees each interval before it picks the target.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::intervals::{Interval, Intervals, Ticket};
use serde_json::{Value, json};

const ROUNDS: u64 = 300;

#[derive(Clone, Copy, Debug)]
enum Arrival {
    /// Oldest first, after this many more rounds.
    Delayed(usize),
    /// All at once, after this many rounds.
    Batched(usize),
    /// One in three rounds, with the misses first. Most never come.
    Spiteful,
}

/// A target just outside the interval, if there is one.
fn outside(interval: Interval, random: &mut ChaCha8Rng) -> f64 {
    let ends = [interval.lower.next_down(), interval.upper.next_up()];
    Some(ends[random.random_range(0..2)]).filter(|target| target.abs() < 1e60).unwrap_or(0.0)
}

fn is_miss(ticket: &Ticket, target: f64) -> bool {
    target < ticket.interval().lower || target > ticket.interval().upper
}

/// The most by which the share of misses ever exceeded `limit`. `tamper` may spoil the intervals after each target.
fn worst_excess(
    level: f64,
    arrival: Arrival,
    limit: impl Fn(&Intervals) -> f64,
    tamper: impl Fn(&mut Intervals),
) -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(level.to_bits());
    let mut intervals = Intervals::new(level).unwrap();
    let mut pending = Vec::new();
    let (mut known, mut misses, mut worst) = (0.0, 0.0, f64::MIN);
    for _ in 0..ROUNDS {
        let ticket = intervals.issue(random.random_range(-1.0..1.0)).unwrap();
        let target = outside(ticket.interval(), &mut random);
        pending.push((ticket, target));
        let due = match arrival {
            Arrival::Delayed(rounds) => pending.len().saturating_sub(rounds),
            Arrival::Batched(rounds) => pending.len() / rounds * rounds,
            Arrival::Spiteful => {
                pending.sort_by_key(|(ticket, target)| !is_miss(ticket, *target));
                usize::from(random.random_ratio(1, 3))
            }
        };
        for (ticket, target) in pending.drain(..due) {
            intervals.observe(&ticket, target).unwrap();
            tamper(&mut intervals);
            known += 1.0;
            misses += f64::from(is_miss(&ticket, target));
            worst = worst.max(misses / known - limit(&intervals));
        }
    }
    worst
}

fn stated(intervals: &Intervals) -> f64 {
    intervals.report().miss_limit.value.unwrap()
}

#[test]
fn the_misses_never_pass_the_limit() {
    let arrivals =
        [0, 1, 7, 40].map(Arrival::Delayed).into_iter().chain([Arrival::Batched(25), Arrival::Spiteful]);
    for arrival in arrivals {
        for level in [0.01, 0.5, 0.9, 0.999] {
            let excess = worst_excess(level, arrival, stated, |intervals| intervals.validate().unwrap());
            assert!(excess <= 0.0, "{arrival:?} at {level}: {excess}");
        }
    }
}

#[test]
fn a_limit_that_leaves_out_the_delay_fails() {
    let without_delay = |intervals: &Intervals| 0.1 + 21.0 / intervals.report().rounds as f64;
    assert!(worst_excess(0.9, Arrival::Delayed(0), without_delay, |_| ()) <= 0.0);
    assert!(worst_excess(0.9, Arrival::Delayed(40), without_delay, |_| ()) > 0.1);
}

#[test]
fn intervals_that_are_never_forced_fail() {
    let forgive = |intervals: &mut Intervals| {
        let mut stored: Value = serde_json::to_value(&*intervals).unwrap();
        stored["misses"]["left"] = json!([]);
        *intervals = serde_json::from_value(stored).unwrap();
    };
    assert!(worst_excess(0.9, Arrival::Delayed(0), stated, forgive) > 0.1);
}
