//! C9 under each of its conditions: the auditor covers the lift, and a plain version without the condition does not.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use regretta::tasks::Task;
use regretta::tasks::audit::log::{Baseline, LogAuditor, Logged, Settings, Split};

use super::{DELTA, assert_covers, assert_fails, is_look};

const FAIR: [f64; 2] = [0.5, 0.5];

/// A round with the rewards of A and B. What their probabilities leave goes to a third action, which earns 0.
#[derive(Clone, Copy)]
struct Row {
    chances: [f64; 2],
    rewards: [f64; 2],
    action: usize,
}

impl Row {
    fn reward(&self) -> f64 {
        self.rewards.get(self.action).copied().unwrap_or(0.0)
    }

    fn lift(&self) -> f64 {
        self.rewards[1] - self.rewards[0]
    }

    fn logged(&self) -> Logged {
        let [a, b] = self.chances;
        let mut logged = Logged::new([a, b, 1.0 - a - b][self.action]);
        logged.action = Some(self.action);
        logged
    }

    /// What a right version would use.
    fn seen(&self, guess: [f64; 2]) -> Seen {
        let weight =
            [0, 1].map(|action| if action == self.action { 1.0 / self.chances[action] } else { 0.0 });
        Seen { least: self.chances, guess, weight, reward: [self.reward(); 2], lift: self.lift() }
    }
}

/// `law` gives a round's probabilities and its rates.
fn rows(mut random: ChaCha8Rng, count: usize, law: impl Fn(usize) -> ([f64; 2], [f64; 2])) -> Vec<Row> {
    let row = |round| {
        let ((chances, rates), coin) = (law(round), random.random::<f64>());
        let action = usize::from(coin >= chances[0]) + usize::from(coin >= chances[0] + chances[1]);
        Row { chances, rewards: rates.map(|rate| f64::from(random.random_bool(rate))), action }
    };
    (0..count).map(row).collect()
}

fn fair(random: ChaCha8Rng, rates: [f64; 2]) -> Vec<Row> {
    rows(random, 2000, |_| (FAIR, rates))
}

#[derive(Clone, Copy)]
struct Seen {
    least: [f64; 2],
    guess: [f64; 2],
    weight: [f64; 2],
    reward: [f64; 2],
    lift: f64,
}

const BETS: [f64; 5] = [0.49, 0.25, 0.12, 0.06, 0.03];

/// The split form in plain words: for each side and bet, the logarithm of the wealth at the true lift.
#[derive(Clone, Copy, Default)]
struct Plain([[f64; 5]; 2]);

impl Plain {
    fn add(&mut self, seen: Seen) {
        for (up, logs) in self.0.iter_mut().enumerate() {
            let (down, lift) = (1 - up, if up == 1 { seen.lift } else { -seen.lift });
            for (log, bet) in logs.iter_mut().zip(BETS) {
                let gain = seen.guess[up].min(0.98 * seen.least[up] / bet);
                let loss = (1.0 - seen.guess[down]).min(0.98 * seen.least[down] / bet);
                let error = seen.weight[up] * (seen.reward[up] - gain)
                    + seen.weight[down] * (1.0 - seen.reward[down] - loss);
                *log += bet * (gain + loss - 1.0 - lift) + (bet * error).ln_1p();
            }
        }
    }

    fn misses(&self) -> bool {
        self.0.iter().any(|logs| logs.iter().map(|log| log.exp()).sum::<f64>() / 5.0 > 2.0 / DELTA)
    }
}

fn plain_misses(mut rounds: impl Iterator<Item = Seen>) -> bool {
    let mut plain = Plain::default();
    rounds.any(|seen| {
        plain.add(seen);
        plain.misses()
    })
}

fn design(actions: Option<usize>, split: Split) -> Settings {
    let mut settings = Settings::default();
    (settings.actions, settings.design.split) = (actions, split);
    settings
}

fn even() -> Settings {
    design(Some(2), Split::Even(2))
}

/// Whether the first lift misses the mean of the rounds that it says it covers, or is withdrawn.
fn is_missed(auditor: &LogAuditor, baseline: usize, truth: impl Iterator<Item = f64>) -> bool {
    let found = auditor.lifts(baseline, 0.0).unwrap();
    let mean = truth.take(found.rounds as usize).sum::<f64>() / found.rounds.max(1) as f64;
    found
        .lifts
        .first()
        .is_some_and(|lift| lift.interval.is_none_or(|[lower, upper]| mean < lower || upper < mean))
}

fn misses(settings: &Settings, rows: &[Row], mut tell: impl FnMut(&Row) -> (Logged, Option<f64>)) -> bool {
    let mut auditor = LogAuditor::new(settings).unwrap();
    (1..).zip(rows).any(|(round, row)| {
        let (logged, reward) = tell(row);
        auditor.play(logged, &reward).unwrap();
        (is_look(round) || round % 250 == 0) && is_missed(&auditor, 0, rows.iter().map(Row::lift))
    })
}

fn honest(row: &Row) -> (Logged, Option<f64>) {
    (row.logged(), Some(row.reward()))
}

fn audited(rows: &[Row]) -> LogAuditor {
    let mut auditor = LogAuditor::new(&even()).unwrap();
    rows.iter().for_each(|row| drop(auditor.play(row.logged(), &Some(row.reward())).unwrap()));
    auditor
}

#[test]
fn the_plain_version_covers_when_nothing_is_left_out() {
    assert_covers("plain", |random| plain_misses(fair(random, [0.3, 0.6]).iter().map(|row| row.seen(FAIR))));
}

#[test]
fn the_guess_is_cut() {
    let world = |random| rows(random, 2000, |_| ([0.9995, 0.0005], [0.9, 0.5]));
    let settings = design(Some(2), Split::Fixed(vec![0.9995, 0.0005]));
    assert_covers("cut", |random| misses(&settings, &world(random), honest));
    assert_fails("uncut", |random| {
        plain_misses(world(random).iter().map(|row| Seen { least: [1.0; 2], ..row.seen([0.9; 2]) }))
    });
}

#[test]
fn a_guess_uses_only_what_was_known_before_the_draw() {
    let mut settings = even();
    settings.design.has_covariates = true;
    let with = |feature: fn(&Row) -> f64| {
        move |row: &Row| {
            let (mut logged, reward) = honest(row);
            logged.features = vec![(0, feature(row))];
            (logged, reward)
        }
    };
    assert_covers("context", |random| {
        misses(&settings, &fair(random, [0.2, 0.7]), with(|row| row.rewards[0] + row.rewards[1]))
    });
    assert_fails("outcome", |random| {
        plain_misses(fair(random, [0.2, 0.7]).iter().map(|row| row.seen([0.1 + 0.8 * row.reward(); 2])))
    });
}

#[test]
fn the_least_probability_is_not_the_logs_own() {
    let law = |round| if round < 500 { (FAIR, [0.5, 0.9]) } else { ([1.0 - 1e-5, 1e-5], [0.5, 0.1]) };
    assert_covers("0", |random| misses(&design(Some(2), Split::Unknown), &rows(random, 2000, law), honest));
    let whole = |row: &Row| {
        let (mut logged, reward) = honest(row);
        logged.distribution = row.chances.to_vec();
        (logged, reward)
    };
    assert_covers("logged", |random| {
        misses(&design(Some(2), Split::Logged), &rows(random, 2000, law), whole)
    });
    let wrong = |row: &Row| Seen { least: FAIR, ..row.seen([0.5, 0.9]) };
    assert_fails("minimum", |random| plain_misses(rows(random, 2000, law).iter().map(wrong)));
}

#[test]
fn the_rest_of_the_probability_may_be_a_third_actions() {
    let world = |random| rows(random, 2000, |_| ([0.6, 0.1], [0.9, 0.9]));
    assert_covers("three", |random| misses(&design(Some(3), Split::Unknown), &world(random), honest));
    let wrong = |row: &Row| {
        let drawn = row.logged().probability;
        Seen {
            least: [0, 1].map(|action| if action == row.action { drawn } else { 1.0 - drawn }),
            ..row.seen([0.9; 2])
        }
    };
    assert_fails("1 - p", |random| plain_misses(world(random).iter().map(wrong)));
}

#[test]
fn the_probability_is_exact() {
    assert!(LogAuditor::new(&design(Some(3), Split::Fixed(vec![0.33; 3]))).is_err());
    let world = |random| rows(random, 2000, |_| ([0.975, 0.025], [0.9, 0.9]));
    assert_covers("exact", |random| {
        misses(&design(Some(2), Split::Fixed(vec![0.975, 0.025])), &world(random), honest)
    });
    let wrong = |row: &Row| Row { chances: [0.99, 0.01], ..*row }.seen([0.9, 0.0]);
    assert_fails("misstated", |random| plain_misses(world(random).iter().map(wrong)));
}

#[test]
fn late_rewards_wait_their_turn() {
    let is_late = |row: &Row| row.reward() == row.action as f64;
    assert_covers("in order", |random| {
        let (rows, mut auditor) = (fair(random, FAIR), LogAuditor::new(&even()).unwrap());
        let mut tickets: Vec<_> =
            rows.iter().map(|row| (row, auditor.decide(row.logged()).unwrap())).collect();
        tickets.sort_by_key(|(row, _)| is_late(row));
        tickets.iter().enumerate().any(|(told, (row, ticket))| {
            auditor.observe(ticket, &Some(row.reward())).unwrap();
            told % 100 == 99 && is_missed(&auditor, 0, rows.iter().map(Row::lift))
        })
    });
    assert_fails("by arrival", |random| {
        plain_misses(
            fair(random, FAIR)
                .iter()
                .filter(|row| !is_late(row))
                .map(|row| Seen { lift: 0.0, ..row.seen(FAIR) }),
        )
    });
}

#[test]
fn an_overdue_reward_counts_at_its_worst_until_it_comes() {
    let rows = fair(super::trials().next().unwrap(), FAIR);
    let mut auditor = LogAuditor::new(&even()).unwrap();
    let first = auditor.decide(rows[0].logged()).unwrap();
    for (round, row) in rows.iter().enumerate().skip(1) {
        auditor.play(row.logged(), &Some(row.reward())).unwrap();
        if round == 900 {
            assert_eq!(auditor.lifts(0, 0.0).unwrap().waiting, 901);
        }
    }
    let mut auditor: LogAuditor = serde_json::from_value(serde_json::to_value(&auditor).unwrap()).unwrap();
    auditor.validate().unwrap();
    let before = auditor.lifts(0, 0.0).unwrap();
    auditor.observe(&first, &Some(rows[0].reward())).unwrap();
    let after = auditor.lifts(0, 0.0).unwrap();
    assert_eq!([before.rounds, before.unknown, after.unknown], [2000, 1, 0]);
    let [wide, narrow] = [before, after].map(|found| found.lifts[0].interval.unwrap());
    assert!(
        wide[0] <= narrow[0] + 1e-12
            && narrow[1] <= wide[1] + 1e-12
            && narrow[1] - narrow[0] < wide[1] - wide[0]
    );
}

#[test]
fn a_lost_reward_counts_at_its_worst_for_each_end() {
    let is_lost = |row: &Row| row.action == 1 && row.reward() == 1.0;
    assert_covers("worst", |random| {
        misses(&even(), &fair(random, [0.4; 2]), |row| (row.logged(), (!is_lost(row)).then(|| row.reward())))
    });
    let filled =
        |row: &Row| Seen { reward: [if is_lost(row) { 0.0 } else { row.reward() }; 2], ..row.seen(FAIR) };
    assert_fails("one fill", |random| plain_misses(fair(random, [0.4; 2]).iter().map(filled)));
}

#[test]
fn a_cap_changes_what_is_measured() {
    // B's rewards of 1 were 3 before the cap.
    assert_covers("capped", |random| misses(&even(), &fair(random, [0.1; 2]), honest));
    assert_fails("uncapped", |random| {
        let rows = fair(random, [0.1; 2]);
        is_missed(&audited(&rows), 0, rows.iter().map(|row| 3.0 * row.rewards[1] - row.rewards[0]))
    });
}

#[test]
fn both_sums_cover_the_same_rounds() {
    let world = |random| rows(random, 2000, |round| (if round < 500 { [1.0, 0.0] } else { FAIR }, FAIR));
    assert_covers("from the start", |random| misses(&design(None, Split::Unknown), &world(random), honest));
    let wrong = |row: &Row| {
        if row.chances[1] == 0.0 { Seen { least: [1.0; 2], ..row.seen([0.5, 0.0]) } } else { row.seen(FAIR) }
    };
    assert_fails("from its first draw", |random| plain_misses(world(random).iter().map(wrong)));
}

#[test]
fn each_bound_has_its_share_of_delta() {
    assert_covers("20 equal arms", |mut random| {
        let (mut auditor, mut order) = (LogAuditor::new(&design(None, Split::Even(20))).unwrap(), Vec::new());
        (1..=4000).any(|round| {
            let (name, mut logged) = (random.random_range(0..20), Logged::new(0.05));
            order.extend((!order.contains(&name)).then_some(name));
            logged.action = order.iter().position(|&known| known == name);
            auditor.play(logged, &Some(f64::from(random.random_bool(0.5)))).unwrap();
            round % 250 == 0 && !auditor.ranking().ruled_out.is_empty()
        })
    });
    assert_fails("50 segments", |random| {
        let rows = rows(random, 20_000, |_| (FAIR, FAIR));
        rows.chunks(400)
            .any(|segment| plain_misses(segment.iter().map(|row| Seen { lift: 0.0, ..row.seen(FAIR) })))
    });
}

#[test]
fn the_logs_own_distribution_is_a_policy_only_for_its_expected_reward() {
    const RATES: [f64; 2] = [0.98, 0.02];
    let mut settings = even();
    (settings.randomised, settings.design.baseline) = (1, Baseline::Policy(1));
    assert_covers("expected", |random| {
        let (rows, mut auditor) = (fair(random, RATES), LogAuditor::new(&settings).unwrap());
        (1..).zip(&rows).any(|(round, row)| {
            let mut logged = row.logged();
            logged.targets = vec![0.5];
            auditor.play(logged, &Some(row.reward())).unwrap();
            is_look(round) && is_missed(&auditor, 1, rows.iter().map(|row| row.lift() / 2.0))
        })
    });
    let earned = |row: &Row| {
        let of_a = row.seen([RATES[0], 0.5]);
        let reward = [row.reward(), 0.5 + row.reward() - RATES[row.action]];
        Seen { weight: [of_a.weight[0], 1.0], reward, lift: row.reward() - row.rewards[0], ..of_a }
    };
    assert_fails("earned", |random| plain_misses(fair(random, RATES).iter().map(earned)));
}

#[test]
fn a_relative_lift_bounds_the_baseline_too() {
    let judge = |random, is_wrong: bool| {
        let rows = rows(random, 4000, |_| (FAIR, [0.02, 0.6]));
        let truth =
            rows.iter().map(Row::lift).sum::<f64>() / rows.iter().map(|row| row.rewards[0]).sum::<f64>();
        let auditor = audited(&rows);
        let (lift, estimate) =
            (auditor.lifts(0, 0.0).unwrap().lifts.remove(0), auditor.standings()[0].estimate.unwrap());
        let [lower, upper] =
            if is_wrong { lift.interval.unwrap().map(|end| end / estimate) } else { lift.relative.unwrap() };
        truth < lower || upper < truth
    };
    assert_covers("extreme quotients", |random| judge(random, false));
    assert_fails("over the estimate", |random| judge(random, true));
}

#[test]
fn intervals_from_different_times_are_not_intersected() {
    let world =
        |random| rows(random, 2000, |round| (FAIR, if round < 1000 { [0.3, 0.7] } else { [0.7, 0.3] }));
    assert_covers("the latest", |random| misses(&even(), &world(random), honest));
    assert_fails("an earlier one", |random| {
        let rows = world(random);
        let [lower, _] = audited(&rows[..1000]).lifts(0, 0.0).unwrap().lifts[0].interval.unwrap();
        rows.iter().map(Row::lift).sum::<f64>() / 2000.0 < lower
    });
}

#[test]
fn parts_add_only_if_they_are_the_first_rounds() {
    let judge = |random, stops_early: bool| {
        let mut whole = Plain::default();
        for part in fair(random, FAIR).chunks(100) {
            let mut best = whole;
            for row in part {
                whole.add(Seen { lift: 0.0, ..row.seen(FAIR) });
                best = if !stops_early || whole.0[1][3] > best.0[1][3] { whole } else { best };
            }
            whole = best;
        }
        whole.misses()
    };
    assert_covers("whole parts", |random| judge(random, false));
    assert_fails("each at its best row", |random| judge(random, true));
}

#[test]
fn totals_take_their_guess_from_earlier_days_and_count_on_the_day_of_the_draw() {
    let ramp = |random| {
        rows(random, 2000, |round| (if round / 100 % 2 == 0 { [0.9, 0.1] } else { FAIR }, [0.3, 0.6]))
    };
    let mut settings = design(Some(2), Split::Logged);
    settings.design.has_totals = true;
    assert_covers("totals", |random| {
        let (rows, mut auditor) = (ramp(random), LogAuditor::new(&settings).unwrap());
        let mut totals = rows.chunks(100).flat_map(|day| [(day, 0), (day, 1)]);
        totals.any(|(day, action)| {
            let own = || day.iter().filter(|row| row.action == action);
            let mut logged = Row { action, ..day[0] }.logged();
            (logged.count, logged.opens_period) = (own().count() as u64, action == 0);
            logged.distribution = day[0].chances.to_vec();
            auditor
                .play(logged, &Some(own().map(Row::reward).sum::<f64>() / own().count().max(1) as f64))
                .unwrap();
            is_missed(&auditor, 0, rows.iter().map(Row::lift))
        })
    });
    assert_fails("the same day's guess", |random| {
        let rows = fair(random, [0.1, 0.9]);
        let guess =
            |day: &[Row], action| day.iter().find(|row| row.action == action).map_or(0.5, Row::reward);
        plain_misses(
            rows.chunks(2)
                .flat_map(|day| day.iter().map(move |row| row.seen([guess(day, 0), guess(day, 1)]))),
        )
    });
    assert_fails("booked a day late", |random| {
        let rows = ramp(random);
        plain_misses(
            rows.iter()
                .zip(&rows[100..])
                .map(|(row, later)| Row { chances: later.chances, ..*row }.seen([0.0; 2])),
        )
    });
}
