//! C6.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use regretta::certificates::{ActionCertifier, Draw, Outlook, RewardRange};

use super::{DELTA, assert_covers, assert_fails, is_look, quantile, trials};

/// How a round is shown to the certifier.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    /// With both actions' probabilities.
    Whole,
    /// With the drawn action's probability alone.
    Blind,
    /// As evidence on two randomised policies, each of which happens to keep to one action.
    Weighted,
    /// Wrong: the guess is cut by the drawn action's probability, so it depends on the draw.
    CutByTheDraw,
    /// Wrong: with the probabilities that the system meant to use, before a limit changed them.
    BeforeTheLimit,
}

/// Two actions, of which the first is the better.
#[derive(Clone, Copy)]
struct Game {
    /// Both rewards, from the first action's luck: how much less often than expected it has been drawn.
    rewards: fn(&mut ChaCha8Rng, f64) -> [f64; 2],
    /// The first action's probability, from the same.
    probability: fn(f64) -> f64,
    guess: f64,
    /// After how many rounds a reward comes, if ever.
    delay: fn(f64) -> Option<u64>,
    entry: Entry,
    /// Wrong if true: a round is left out until its reward comes.
    drops_pending: bool,
}

fn coins(random: &mut ChaCha8Rng, chances: [f64; 2]) -> [f64; 2] {
    chances.map(|chance| f64::from(random.random_bool(chance)))
}

const FAIR: Game = Game {
    rewards: |random, _| coins(random, [0.7, 0.5]),
    probability: |_| 0.5,
    guess: 0.5,
    delay: |_| Some(0),
    entry: Entry::Whole,
    drops_pending: false,
};

/// The first action is perfect and almost never tried, and the guess of it is as wrong as can be.
const RARE: Game = Game { rewards: |_, _| [1.0, 0.0], probability: |_| 1e-4, guess: 0.0, ..FAIR };

/// The first action's rewards, and its probability, answer to how the draws have gone.
const ADAPTIVE: Game = Game {
    rewards: |random, luck| if luck > 0.0 { [1.0, 0.0] } else { coins(random, [0.1, 0.1]) },
    probability: |luck| if luck > 0.0 { 0.02 } else { 0.6 },
    guess: 0.1,
    ..FAIR
};

/// Good news is quick, and bad news slow.
const SLOW: Game = Game { delay: |reward| Some(if reward > 0.0 { 0 } else { 200 }), ..FAIR };

/// Only a click is ever told.
const SILENT: Game = Game { delay: |reward| (reward > 0.0).then_some(3), ..FAIR };

impl Game {
    fn draw(&self, probabilities: [f64; 2], action: usize) -> Draw {
        let probability = probabilities[action];
        let mut draw = Draw::default();
        match self.entry {
            Entry::Whole => return Draw::of_actions(&probabilities, &[self.guess; 2], action),
            Entry::BeforeTheLimit => return Draw::of_actions(&[0.5; 2], &[self.guess; 2], action),
            Entry::Blind => draw.drawn(action, Outlook::BLIND, probability),
            Entry::Weighted => {
                draw.weighted(action, self.guess, 1.0 / probability);
                draw.weighted(1 - action, self.guess, 0.0);
            }
            Entry::CutByTheDraw => {
                draw.drawn(action, Outlook::new(probability, self.guess), probability);
                draw.passed(1 - action, Outlook::new(probability, self.guess));
            }
        }
        draw
    }

    /// Whether the certificate, or an interval, is ever false.
    fn misses(&self, mut random: ChaCha8Rng) -> bool {
        let mut certifier = ActionCertifier::new(2, RewardRange::UNIT, DELTA).unwrap();
        let mut pending: Vec<(u64, Draw, f64)> = Vec::new();
        let mut luck = 0.0;
        let mut totals = [0.0; 2];
        let mut earned = 0.0;
        (1..=512).any(|round| {
            let rewards = (self.rewards)(&mut random, luck);
            let probability = (self.probability)(luck);
            let action = usize::from(!random.random_bool(probability));
            luck += probability - f64::from(action == 0);
            totals = [totals[0] + rewards[0], totals[1] + rewards[1]];
            earned += rewards[action];
            let draw = self.draw([probability, 1.0 - probability], action);
            if !self.drops_pending {
                certifier.issue(&draw);
            }
            pending.extend((self.delay)(rewards[action]).map(|delay| (round + delay, draw, rewards[action])));
            for (_, draw, reward) in pending.extract_if(.., |&mut (due, ..)| due == round) {
                if self.drops_pending {
                    certifier.issue(&draw);
                }
                certifier.record(&draw, reward);
            }
            is_look(round) && is_false(&certifier, &totals, earned, round)
        })
    }
}

fn is_false(certifier: &ActionCertifier, totals: &[f64], earned: f64, rounds: u64) -> bool {
    // An empty interval withdraws both, and is itself a miss.
    let Some(bound) = certifier.certificate().value else { return true };
    let is_outside =
        |(total, [lower, upper]): (&f64, [f64; 2])| !(lower..=upper).contains(&(total / rounds as f64));
    totals.iter().any(|total| total - earned > bound)
        || totals.iter().zip(certifier.intervals().unwrap()).any(is_outside)
}

#[test]
fn c6_covers_adversaries_tiny_probabilities_and_rewards_that_are_late_or_never_come() {
    let games = [("fair", FAIR), ("rare", RARE), ("adaptive", ADAPTIVE), ("slow", SLOW), ("silent", SILENT)];
    for (case, game) in games {
        for entry in [Entry::Whole, Entry::Blind, Entry::Weighted] {
            assert_covers(case, |random| Game { entry, ..game }.misses(random));
        }
    }
    assert_covers("never tried", |random| Game { probability: |_| 0.0, ..RARE }.misses(random));
}

#[test]
fn c6_fails_when_a_condition_is_broken() {
    for (case, game) in [
        ("a guess that depends on the draw", Game { entry: Entry::CutByTheDraw, ..RARE }),
        ("the same against an adversary", Game { entry: Entry::CutByTheDraw, ..ADAPTIVE }),
        (
            "probabilities from before a limit",
            Game { entry: Entry::BeforeTheLimit, probability: |_| 0.1, ..FAIR },
        ),
        ("slow rounds left out", Game { drops_pending: true, ..SLOW }),
        ("silent rounds left out", Game { drops_pending: true, ..SILENT }),
        ("the same, weighted", Game { drops_pending: true, entry: Entry::Weighted, ..SILENT }),
        ("an unseen reward beyond the range", Game { rewards: |_, _| [3.0, 0.0], ..RARE }),
    ] {
        assert_fails(case, |random| game.misses(random));
    }
}

/// Sixteen draws among so many actions that each is new. `first` is the probability listed for an action's first draw.
fn misses_among_many(mut random: ChaCha8Rng, first: f64) -> bool {
    const ACTIONS: u32 = 1_000_000_000;
    let mut certifier = ActionCertifier::open(RewardRange::UNIT, DELTA).unwrap();
    // Each round a tenth of the actions have no reward, so each has a mean near 0.9.
    let rewards: Vec<f64> = (0..16).map(|_| f64::from(random.random_bool(0.9))).collect();
    for (policy, &reward) in rewards.iter().enumerate() {
        let mut draw = Draw::default();
        draw.drawn(policy, Outlook::BLIND, first.max(1.0 / f64::from(ACTIONS)));
        certifier.issue(&draw);
        certifier.record(&draw, reward);
    }
    let mut mean = |own: f64| (own + (1..16).map(|_| f64::from(random.random_bool(0.9))).sum::<f64>()) / 16.0;
    certifier.intervals().is_none_or(|intervals| {
        rewards.iter().zip(intervals).any(|(&own, [lower, upper])| !(lower..=upper).contains(&mean(own)))
    })
}

#[test]
fn a_policy_that_the_draw_names_gets_no_credit_for_that_draw() {
    assert_covers("listed as sure", |random| misses_among_many(random, 1.0));
    assert_fails("listed with its probability", |random| misses_among_many(random, 0.0));
}

#[test]
fn c6_fails_for_a_policy_fitted_to_the_log() {
    assert_fails("fitted", |mut random| {
        let mut certifier = ActionCertifier::new(1, RewardRange::UNIT, DELTA).unwrap();
        let mut total = 0.0;
        for _ in 0..512 {
            let rewards = coins(&mut random, [0.5; 2]);
            let action = random.random_range(0..2);
            // It agrees with the log wherever that did well.
            let named = if rewards[action] > 0.0 { action } else { 1 - action };
            let mut draw = Draw::default();
            if named == action {
                draw.drawn(0, Outlook::BLIND, 0.5);
            }
            certifier.issue(&draw);
            certifier.record(&draw, rewards[action]);
            total += rewards[named];
        }
        certifier.intervals().unwrap()[0][0] > total / 512.0
    });
}

/// The policy is perfect and guessed to be useless, so a run of draws that pass it over makes the bound false.
#[test]
fn each_window_needs_its_share_of_delta() {
    let misses = |random: &mut ChaCha8Rng, delta: f64| {
        let mut certifier = ActionCertifier::new(1, RewardRange::UNIT, delta).unwrap();
        let mut regret = 0.0;
        (0..24).any(|_| {
            let mut draw = Draw::default();
            let is_drawn = random.random_bool(0.5);
            match is_drawn {
                true => draw.drawn(0, Outlook::new(0.5, 0.0), 0.5),
                false => draw.passed(0, Outlook::new(0.5, 0.0)),
            }
            certifier.issue(&draw);
            certifier.record(&draw, f64::from(is_drawn));
            regret += f64::from(!is_drawn);
            certifier.certificate().value.is_none_or(|bound| regret > bound)
        })
    };
    let share = |window: u64| regretta::tasks::Stretch::window(window).share;
    assert_covers("shared", |mut random| (1..=20).any(|window| misses(&mut random, DELTA * share(window))));
    assert_fails("not shared", |mut random| (1..=1000).any(|_| misses(&mut random, DELTA)));
}

#[test]
fn c6_is_near_the_regret_of_a_uniform_log() {
    for chances in [&[0.7, 0.5][..], &[0.7, 0.6, 0.5, 0.5, 0.4]] {
        let run = |mut random: ChaCha8Rng| {
            let count = chances.len();
            let mut certifier = ActionCertifier::new(count, RewardRange::UNIT, DELTA).unwrap();
            let mut regret = 0.0;
            for _ in 0..10_000 {
                let action = random.random_range(0..count);
                let rewards = coins(&mut random, [chances[0], chances[action]]);
                let draw = Draw::of_actions(&vec![1.0 / count as f64; count], chances, action);
                certifier.issue(&draw);
                certifier.record(&draw, rewards[1]);
                regret += if action == 0 { 0.0 } else { rewards[0] - rewards[1] };
            }
            (certifier.certificate().value.unwrap(), regret)
        };
        let (bounds, regrets): (Vec<f64>, Vec<f64>) = trials().take(10).map(run).unzip();
        assert!(quantile(bounds, 0.5) < 1.3 * quantile(regrets, 0.95));
    }
}

#[test]
fn a_pending_round_counts_at_its_worst_and_the_order_of_rewards_does_not_matter() {
    let range = RewardRange::new(-2.0, 6.0).unwrap();
    let draws: Vec<Draw> =
        (0..400).map(|round| Draw::of_actions(&[0.7, 0.3], &[1.0, 5.0], round % 3 % 2)).collect();
    let reward = |round: usize| (round % 9) as f64 - 2.0;
    let mut pending = ActionCertifier::new(2, range, DELTA).unwrap();
    draws.iter().for_each(|draw| pending.issue(draw));
    assert_eq!(pending.intervals().unwrap()[0], [-2.0, 6.0]);
    let mut backwards = pending.clone();
    for (round, draw) in draws.iter().enumerate() {
        let before = pending.clone();
        pending.record(draw, reward(round));
        backwards.record(&draws[399 - round], reward(399 - round));
        assert!(pending.certificate().value.unwrap() <= before.certificate().value.unwrap() + 1e-6);
    }
    assert!((pending.certificate().value.unwrap() - backwards.certificate().value.unwrap()).abs() < 1e-6);
}

#[test]
fn c6_refuses_or_withdraws_what_it_can_check() {
    let fresh = || ActionCertifier::new(2, RewardRange::UNIT, DELTA).unwrap();
    let mut certifier = fresh();
    for (probabilities, guess) in
        [([0.0, 1.0], 0.5), ([1.5, 0.0], 0.5), ([f64::NAN, 0.5], 0.5), ([0.5; 2], f64::NAN)]
    {
        assert!(Draw::of_actions(&probabilities, &[guess; 2], 0).validate(2).is_err());
    }
    assert!(Draw::of_actions(&[0.25; 3], &[0.5; 3], 2).validate(2).is_err());
    let draw = Draw::of_actions(&[0.5; 2], &[0.5; 2], 0);
    certifier.issue(&draw);
    certifier.record(&draw, 1.5);
    assert!(certifier.certificate().reason.unwrap().contains("1.5") && certifier.intervals().is_none());

    let mut certifier = fresh();
    let mut draw = Draw::default();
    draw.drawn(0, Outlook::new(0.1, 0.0), 0.01);
    certifier.issue(&draw);
    assert!(certifier.certificate().reason.unwrap().contains("below the least"));
    assert!(["1:1", "1:0", "0", "0:inf", "a:b"].iter().all(|text| text.parse::<RewardRange>().is_err()));
}
