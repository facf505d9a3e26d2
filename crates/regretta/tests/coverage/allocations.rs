//! An allocator's lift over its holdout, its regret while actions and budgets change, a policy that is learnt from a
//! log, and a log that is audited in parts.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use regretta::certificates::{ActionCertifier, Draw, Outlook, RewardRange};
use regretta::tasks::Task;
use regretta::tasks::allocate::{Allocator, Baseline, Context, Rewards, Settings};
use regretta::tasks::audit::log::{self, LogAuditor, Logged, Split};

use super::{DELTA, assert_covers, assert_fails, is_look};

fn allocator(random: &mut ChaCha8Rng, actions: usize, change: impl FnOnce(&mut Settings)) -> Allocator {
    let mut settings = Settings::new(actions);
    settings.seed = random.random();
    change(&mut settings);
    Allocator::new(settings).unwrap()
}

fn coins<const N: usize>(random: &mut ChaCha8Rng, rates: [f64; N]) -> [f64; N] {
    rates.map(|rate| f64::from(random.random_bool(rate)))
}

fn misses(interval: Option<[f64; 2]>, truth: f64) -> bool {
    interval.is_none_or(|[lower, upper]| truth < lower || upper < truth)
}

/// The baseline's zeros come 200 rounds late, and the rates swap halfway. Returns whether the lift missed, and whether
/// one that takes rounds as their rewards come did, and one that takes the holdout for the baseline's probability.
fn holdout_misses(mut random: ChaCha8Rng) -> [bool; 3] {
    let mut allocator = allocator(&mut random, 2, |settings| {
        (settings.baseline, settings.holdout) = (Some(Baseline::Action(0)), 0.3);
    });
    let mut wrong = [(); 2].map(|()| ActionCertifier::new(1, RewardRange::UNIT, DELTA).unwrap());
    let (mut late, mut lifts, mut baseline, mut missed) = (Vec::new(), vec![0.0], 0.0, [false; 3]);
    for round in 1..=512 {
        let rewards = coins(&mut random, if round < 256 { [0.5, 0.3] } else { [0.3, 0.5] });
        let ticket = allocator.decide(Context::default()).unwrap();
        let (action, own) = (ticket.action, allocator.latest_probabilities()[0]);
        lifts.push(lifts[lifts.len() - 1] + rewards[action] - rewards[0]);
        baseline += rewards[0];
        let is_late = action == 0 && rewards[0] == 0.0;
        for (certifier, probability) in wrong.iter_mut().zip([own, 0.3]).skip(usize::from(is_late)) {
            let (mut draw, outlook) = (Draw::default(), Outlook::new(probability, 0.4));
            if action == 0 {
                draw.drawn(0, outlook, probability)
            } else {
                draw.passed(0, outlook)
            }
            certifier.issue(&draw);
            certifier.record(&draw, rewards[action]);
        }
        late.push((round + if is_late { 200 } else { 0 }, ticket, rewards[action]));
        for (_, ticket, reward) in late.extract_if(.., |entry| entry.0 <= round) {
            allocator.observe(&ticket, &Rewards::Drawn(reward)).unwrap();
        }
        if is_look(round) {
            let found = allocator.lifts().unwrap();
            missed[0] |=
                misses(found.lifts[0].interval, lifts[found.rounds as usize] / found.rounds.max(1) as f64);
            for (missed, certifier) in missed[1..].iter_mut().zip(&wrong) {
                *missed |=
                    misses(certifier.intervals().map(|intervals| intervals[0]), baseline / round as f64);
            }
        }
    }
    missed
}

#[test]
fn the_lift_over_a_holdout_holds_with_late_rewards_and_a_drift() {
    assert_covers("the lift", |random| holdout_misses(random)[0]);
    assert_fails("in the order of arrival", |random| holdout_misses(random)[1]);
    assert_fails("with the holdout for the probability", |random| holdout_misses(random)[2]);
}

#[test]
fn the_lift_over_spending_at_random_holds() {
    // The wrong version takes the baseline for one that ignores the budget.
    let lift_misses = |mut random: ChaCha8Rng, treated: f64| {
        let mut allocator = allocator(&mut random, 2, |settings| {
            (settings.baseline, settings.holdout) = (Some(Baseline::Random), 0.5);
            (settings.costs, settings.budget) = (Some(vec![1.0, 0.0]), Some(0.2));
        });
        let mut lift = 0.0;
        for _ in 0..500 {
            let rewards = coins(&mut random, [0.95, 0.05]);
            let (_, score) = allocator.play(Context::default(), &Rewards::All(rewards.into())).unwrap();
            lift += score.reward - treated * rewards[0] - (1.0 - treated) * rewards[1];
        }
        misses(allocator.lifts().unwrap().lifts[0].interval, lift / 500.0)
    };
    assert_covers("within the budget", |random| lift_misses(random, 0.2));
    assert_fails("beyond it", |random| lift_misses(random, 0.5));
}

/// The best action joins late and is often not available, and the budget rises. The regret is read against what the
/// comparator says, or else as if every action had always been there.
fn changing_regret_misses(mut random: ChaCha8Rng, as_stated: bool) -> bool {
    let mut allocator = allocator(&mut random, 2, |settings| {
        (settings.costs, settings.budget, settings.explore) = (Some(vec![0.0, 1.0]), Some(0.3), Some(0.5));
    });
    let (mut regrets, mut missed, mut waiting) = ([0.0; 3], false, None);
    for round in 1..=512 {
        if round == 200 {
            let mut settings = allocator.settings().clone();
            (settings.actions, settings.costs, settings.budget) = (3, Some(vec![0.0, 1.0, 1.0]), Some(0.8));
            allocator.change(settings).unwrap();
        }
        let (rewards, mut context) = (coins(&mut random, [0.2, 0.3, 0.9]), Context::default());
        context.absent = (round >= 200 && round % 2 == 0).then(|| vec![2]);
        let ticket = allocator.decide(context).unwrap();
        for (action, regret) in
            regrets.iter_mut().enumerate().filter(|(action, _)| ticket.had(*action) || !as_stated)
        {
            *regret += rewards[action] - rewards[ticket.action];
        }
        if let Some((ticket, reward)) = waiting.replace((ticket.clone(), rewards[ticket.action])) {
            allocator.observe(&ticket, &Rewards::Drawn(reward)).unwrap();
        }
        let budget = allocator.settings().budget.unwrap();
        let dear = regrets[1..allocator.actions()].iter().copied().fold(regrets[0], f64::max);
        missed |= is_look(round)
            && allocator.report().certificate.value.unwrap() < regrets[0] + budget * (dear - regrets[0]);
    }
    missed
}

#[test]
fn the_regret_holds_as_actions_and_budgets_change() {
    assert_covers("as stated", |random| changing_regret_misses(random, true));
    assert_fails("against actions that were not there", |random| changing_regret_misses(random, false));
}

fn auditor(named: usize, actions: Option<usize>) -> LogAuditor {
    let mut settings = log::Settings::default();
    (settings.named, settings.actions, settings.design.split) = (named, actions, Split::Even(2));
    if actions.is_some() {
        settings.design.baseline = log::Baseline::Policy(named);
    }
    LogAuditor::new(&settings).unwrap()
}

fn logged(action: usize, choices: Vec<Option<usize>>) -> Logged {
    let mut logged = Logged::new(0.5);
    (logged.action, logged.choices) = (Some(action), choices);
    logged
}

/// Each row has a feature of its own, so a policy that has learnt the row knows its reward.
fn learnt_lift_misses(mut random: ChaCha8Rng, peeks: bool) -> bool {
    let (mut allocator, mut auditor, mut lift) =
        (allocator(&mut random, 2, |_| {}), auditor(1, Some(2)), 0.0);
    for round in 0..300 {
        let (rewards, action) = (coins(&mut random, [0.5, 0.5]), random.random_range(0..2));
        let mut context = Context::from(vec![(round, 1.0)]);
        let before = allocator.recommend(&context, true).unwrap();
        context.logged = Some((action, 0.5));
        allocator.play(context.clone(), &Rewards::Drawn(rewards[action])).unwrap();
        let choice = if peeks { allocator.recommend(&context, true).unwrap() } else { before };
        auditor.play(logged(action, vec![Some(choice)]), &Some(rewards[action])).unwrap();
        lift += rewards[choice] - rewards[0];
    }
    misses(auditor.lifts(1, 0.0).unwrap().lifts[0].interval, lift / 300.0)
}

#[test]
fn a_policy_is_certified_as_it_stood_before_each_row() {
    assert_covers("before the row", |random| learnt_lift_misses(random, false));
    assert_fails("after it", |random| learnt_lift_misses(random, true));
}

/// Forty parts of a log of two actions with the same rewards, which each part numbers as it meets them.
fn merged_lift_misses(mut random: ChaCha8Rng, stops_at_its_best: bool) -> bool {
    let (mut whole, mut lift, mut rounds) = (auditor(0, None), 0.0, 0);
    let mut first = None;
    for _ in 0..40 {
        let mut rows: Vec<_> =
            (0..60).map(|_| (random.random_range(0..2_usize), [coins(&mut random, [0.5])[0]; 2])).collect();
        let lead = |rows: &[(usize, [f64; 2])]| {
            rows.iter().map(|(action, rewards)| (rewards[*action] - 0.5) * [-1.0, 1.0][*action]).sum::<f64>()
        };
        if stops_at_its_best {
            rows.truncate((4..=60).max_by(|&a, &b| lead(&rows[..a]).total_cmp(&lead(&rows[..b]))).unwrap());
        }
        let (mut part, own, first) = (auditor(0, None), rows[0].0, *first.get_or_insert(rows[0].0));
        for &(action, rewards) in &rows {
            part.play(logged(action ^ own, Vec::new()), &Some(rewards[action])).unwrap();
            (lift, rounds) = (lift + rewards[1 - first] - rewards[first], rounds + 1);
        }
        whole.merge(&part, &[own ^ first, 1 ^ own ^ first][..part.policies()]).unwrap();
    }
    misses(whole.lifts(0, 0.0).unwrap().lifts[0].interval, lift / f64::from(rounds))
}

#[test]
fn parts_add_up_if_together_they_are_the_first_rounds() {
    assert_covers("every row", |random| merged_lift_misses(random, false));
    assert_fails("each part to its best row", |random| merged_lift_misses(random, true));
}

#[test]
fn merged_parts_say_about_what_the_whole_log_does() {
    let mut random = super::trials().next().unwrap();
    let [mut whole, mut merged] = [(); 2].map(|()| auditor(1, Some(2)));
    for _ in 0..4 {
        let mut part = auditor(1, Some(2));
        for _ in 0..1000 {
            let [action, choice] = [(); 2].map(|()| random.random_range(0..2));
            let reward = Some(coins(&mut random, [0.3, 0.5])[action]);
            for auditor in [&mut whole, &mut part] {
                auditor.play(logged(action, vec![Some(choice)]), &reward).unwrap();
            }
        }
        merged.merge(&part, &[0, 1]).unwrap();
    }
    let ends = |auditor: &LogAuditor| {
        let lifts = auditor.lifts(1, 0.0).unwrap().lifts.into_iter().map(|lift| lift.interval);
        lifts
            .chain(auditor.standings().into_iter().map(|policy| policy.interval))
            .flat_map(Option::unwrap)
            .collect::<Vec<_>>()
    };
    assert!(
        ends(&whole).into_iter().zip(ends(&merged)).all(|(whole, merged)| (whole - merged).abs() < 0.005)
    );
    assert_eq!((merged.rounds(), merged.ranking().best), (4000, Some(1)));
}
