//! A user's own learner.

use regretta::learners::{Constrained, DualSteps, DualUpdate, Ogd, PrimalDual, Real, Update, Vectorise};
use regretta_sim::scenario::LearnerName;
use regretta_sim::{Error, Level, Machine, Metric, Plan, Scenario};

use crate::{findings_of, play};

#[test]
fn a_built_in_learner_supplied_as_ones_own_gives_its_results_on_every_level() {
    let free = Scenario { horizon: 100, trials: 70, ..Scenario::default() };
    let limited = Scenario { horizon: 100, trials: 70, ..Scenario::constrained() };
    let steps = DualSteps::balanced(2.0, 1.5, 100).unwrap();
    let plans = [
        Plan::with_learner(free.clone(), |setup| Ogd::new(setup.set.clone(), setup.step_rule())),
        Plan::with_learner(limited.clone(), |setup| {
            PrimalDual::new(setup.set.clone(), 5, steps, DualUpdate::DriftPlusPenalty)
        }),
    ];
    for (scenario, own) in [free, limited].into_iter().zip(plans.map(Result::unwrap)) {
        let expected = play(&Plan::new(scenario).unwrap(), Machine::default());
        let plain = play(&own, Machine { level: Level::Scalar, ..Machine::default() });
        for &metric in own.metrics() {
            // Its decisions are projected once more, which can move them by rounding.
            let mut pairs = plain.column(metric).zip(expected.column(metric));
            assert!(pairs.all(|(own, built_in)| (own - built_in).abs() < 1e-3), "{metric}");
        }
        for level in Level::available() {
            assert_eq!(play(&own, Machine { level, ..Machine::default() }), plain);
        }
        let found = findings_of(&own);
        assert!(found.certificates[&Metric::Certificate].guarantee.value.is_some());
        assert!(found.bounds.iter().all(|(_, bound)| bound.guarantee.value.is_none()));
    }
}

/// Adds a constant to its one coordinate in each round.
struct Walker<R = f64>([R; 1], f64);

impl<R: Real> Update<R> for Walker<R> {
    fn decision(&self) -> &[R] {
        &self.0
    }

    fn update(&mut self, _: Constrained<'_, R>) {
        self.0[0] += R::splat(self.1);
    }
}

impl Vectorise for Walker {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        Walker(self.0.map(R::splat), self.1)
    }
}

#[test]
fn a_decision_outside_the_set_ends_the_run() {
    let run = |dimension, horizon, stride| {
        let scenario = Scenario { dimension, horizon, trials: 3, ..Scenario::default() };
        Plan::with_learner(scenario, |_| Ok(Walker([0.0], stride)))?.simulate(Machine::default()).map(drop)
    };
    assert_eq!(run(1, 5, 0.25), Ok(()));
    assert_eq!(run(1, 6, 0.25), Err(Error::OutsideSet { trial: 0, round: 6 }));
    assert_eq!(run(1, 6, f64::NAN), Err(Error::OutsideSet { trial: 0, round: 2 }));
    assert_eq!(run(2, 6, 0.0), Err(Error::OutsideSet { trial: 0, round: 1 }));
    let unsupplied = Plan::new(Scenario { learner: LearnerName::Own.into(), ..Scenario::default() }).unwrap();
    assert!(matches!(unsupplied.simulate(Machine::default()), Err(Error::Setting(_))));
}
