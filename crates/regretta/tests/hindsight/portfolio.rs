use rand::Rng;
use regretta::Learner;
use regretta::hindsight::portfolio::{Summary, best_mix};
use regretta::portfolio::{Account, Allocator, Rules, Strategy};

use super::{assert_only_the_right_one_holds, random};

#[test]
fn the_best_constant_mix_of_the_textbook_market() {
    let best = best_mix(&Rules::new(2), &[1.0, 2.0, 1.0, 0.5]);
    assert!((best.weights[0] - 0.5).abs() < 1e-6 && ((-best.upper).exp() - 1.125).abs() < 1e-9);
}

#[test]
fn no_allowed_mix_beats_the_certificate_but_one_beats_that_of_a_tighter_limit() {
    let limits = [(1.0, None, None), (0.6, None, None), (0.6, Some(0.08), None), (1.0, None, Some(0.05))];
    for (max_weight, max_volatility, max_cvar) in limits {
        let mut rules = Rules::new(3);
        rules.max_cvar = max_cvar;
        (rules.max_weight, rules.max_volatility) = (max_weight, max_volatility);
        let mut tighter = rules;
        tighter.max_weight = 0.34;
        tighter.max_volatility = max_volatility.map(|limit| limit / 4.0);
        tighter.max_cvar = max_cvar.map(|limit| limit / 20.0);
        assert_only_the_right_one_holds(|seed| {
            let mut random = random(seed);
            let swing = if seed % 2 == 0 { 0.1 } else { 0.7 };
            let relatives: Vec<f64> = (0..600)
                .map(|cell| f64::exp(0.02 * f64::from(cell % 3) + random.random_range(-swing..swing)))
                .collect();
            let (best, mut allocator) =
                (best_mix(&rules, &relatives), Allocator::new(rules, Strategy::Blend).unwrap());
            let (mut summaries, mut books) = (
                [rules, tighter].map(|rules| Summary::new(&rules)),
                [(); 2].map(|()| Account::new(3, 0.0).unwrap()),
            );
            for period in relatives.chunks(3) {
                summaries.iter_mut().for_each(|summary| summary.record(allocator.decide(), period));
                books[0]
                    .trade(allocator.decide(), period)
                    .and(books[1].trade(&best.weights, period))
                    .and(allocator.observe(period))
                    .unwrap();
            }
            assert!(best.upper - best.lower < 1e-3, "{best:?} {rules:?}");
            assert!(best.weights.iter().all(|&weight| weight <= max_weight + 1e-12));
            assert!(max_volatility.is_none_or(|limit| books[1].volatility() <= limit * (1.0 + 1e-9)));
            [
                books[1].log_wealth() - books[0].log_wealth(),
                summaries[0].certificate(),
                summaries[1].certificate(),
            ]
        });
    }
}

#[test]
fn the_search_for_the_best_mix_stops_when_it_is_told_to() {
    let mut random = random(0);
    let relatives: Vec<f64> = (0..100 * 2000).map(|_| random.random_range(0.9..1.1)).collect();
    let stopped = regretta::listening(|| false, || best_mix(&Rules::new(100), &relatives));
    let best = best_mix(&Rules::new(100), &relatives);
    assert!(
        stopped.lower <= best.upper && best.lower <= stopped.upper && stopped.upper - stopped.lower > 1e-3
    );
    assert!(best.upper - best.lower < 1e-6, "{best:?}");
}

#[test]
fn a_stored_summary_or_allocator_that_does_not_fit_is_refused() {
    for assets in [3, 600] {
        let mut rules = Rules::new(assets);
        rules.max_volatility = Some(0.1);
        let summary = Summary::new(&rules);
        assert!(summary.validate(&rules).is_ok() && summary.validate(&Rules::new(assets)).is_err());
    }
    let allocator = Allocator::new(Rules::new(3), Strategy::Blend).unwrap();
    let mut stored = serde_json::to_value(&allocator).unwrap();
    stored["mixer"]["rule"]["Blend"][1][0]["rule"]["Newton"]["model"]["Full"]["slope"]
        .as_array_mut()
        .unwrap()
        .pop();
    assert!(allocator.validate().is_ok());
    assert!(serde_json::from_value::<Allocator>(stored).unwrap().validate().is_err());
}
