use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

fn joint(first: Play, second: Play, entries: &[Entry]) -> Grid {
    let mut joint = Joint::default();
    entries.iter().for_each(|&entry| joint.enter(first, second, entry));
    joint.credits(0, 1.0).logs
}

fn split(first: Play, second: Play, entries: &[Entry], scale: f64) -> Grid {
    let part = |play: Play, side| {
        let mut part = Part::default();
        part.stand((play.least, play.guess), 0, scale);
        entries.iter().filter(|_| play.weight > 0.0).for_each(|&entry| part.enter(play, entry, scale));
        part.credits(side, 1, scale)
    };
    part(first, 0).and(&part(second, 1)).logs
}

#[test]
fn the_worked_examples() {
    let play = |least, weight| Play { least, guess: 0.4, weight };
    let rounds = [
        (play(0.5, 2.0), play(0.5, 0.0), 1.0, 0.8798630, 0.9438273),
        (play(0.1, 0.0), play(0.2, 5.0), 0.0, 1.9633237, 1.4453432),
        (play(0.5, 0.0), play(0.0, 0.0), 0.3, -0.7104899, -0.6),
        // The first is an even mix of two actions, whose probabilities are 0.25 and 0.5.
        (play(0.5, 0.0), play(0.25, 4.0), 0.5, 0.5642750, -0.1),
    ];
    for (first, second, reward, of_joint, of_split) in rounds {
        let entry = [Entry::Known(reward, 1)];
        assert!((joint(first, second, &entry)[0] / 0.49 - of_joint).abs() < 1e-7);
        assert!((split(first, second, &entry, 1.0)[0] / 0.49 - of_split).abs() < 1e-7);
    }
    let logs = BETS.map(|bet| bet * (500.0 - 2000.0 * bet) + log(0.025 / 24.0));
    assert!((root(&BETS, &logs) - 280.75389).abs() < 1e-5);
    assert!(((0..COUNT).map(weight).sum::<f64>() - 1.0).abs() < 1e-15);
}

/// The step on which the proof rests, by enumerating the draws of random rounds.
#[test]
fn a_factor_has_the_mean_one_plus_the_bet_times_the_lift() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for round in 0..400 {
        let mut share = || random.random::<f64>().powi(3);
        let mut distribution = || {
            let masses: [f64; 4] = from_fn(|_| share());
            masses.map(|mass| mass / masses.iter().sum::<f64>())
        };
        let (chances, mixes) = (distribution(), [distribution(), distribution()]);
        let rewards: [f64; 4] = from_fn(|_| (1.4 * random.random::<f64>() - 0.2).clamp(0.0, 1.0));
        let guesses: [f64; 2] = from_fn(|_| (1.4 * random.random::<f64>() - 0.2).clamp(0.0, 1.0));
        let (known, scale) = ([0.0, 0.3, 1.0][round % 3], [1.0, 0.2][round % 2]);
        let fixed = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]];
        for (policies, is_split) in [(mixes, false), (fixed, false), (fixed, true)] {
            let lift: f64 = (0..4).map(|a| (policies[0][a] - policies[1][a]) * rewards[a]).sum();
            let mut means = [0.0; COUNT];
            for drawn in 0..4 {
                let [first, second] = [0, 1].map(|side| Play {
                    least: known * (0..4).map(|a| chances[a] / policies[side][a]).fold(1.0, f64::min),
                    guess: guesses[side],
                    weight: policies[side][drawn] / chances[drawn],
                });
                let logs = |entries: &[Entry]| match is_split {
                    true => split(first, second, entries, scale),
                    false => joint(first, second, entries),
                };
                let (seen, worst) = (logs(&[Entry::Known(rewards[drawn], 1)]), logs(&[Entry::Unknown(1)]));
                let late = logs(&[Entry::Unknown(1), Entry::Late(rewards[drawn])]);
                for bet in 0..COUNT {
                    means[bet] += chances[drawn] * exp(seen[bet]);
                    assert!(worst[bet] <= seen[bet] + 1e-10 && (late[bet] - seen[bet]).abs() < 1e-9);
                    assert!(worst[bet] > log(0.0199) - if is_split { BETS[bet] } else { 0.0 });
                }
            }
            for (mean, bet) in means.into_iter().zip(BETS) {
                match is_split {
                    true => assert!(mean <= exp(scale * bet * lift)),
                    false => assert!((mean - (1.0 + bet * lift)).abs() < 1e-9, "{mean} {bet} {lift}"),
                }
            }
        }
    }
}

#[test]
fn totals_are_their_rounds_and_the_quick_test_is_the_bound() {
    let [first, second] = [2.0, 0.0].map(|weight| Play { least: 0.5, guess: 0.3, weight });
    let (each, all) =
        (joint(first, second, &[Entry::Known(1.0, 1); 37]), joint(first, second, &[Entry::Known(1.0, 37)]));
    assert!((0..COUNT).all(|bet| (each[bet] - all[bet]).abs() < 1e-10));
    for times in 0..20 {
        let credits = Credits { logs: joint(first, second, &[Entry::Known(1.0, times)]), scale: 1.0 };
        assert_eq!(credits.is_positive(0.025), credits.bound(0.025) > 0.0);
    }
}
