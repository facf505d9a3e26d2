//! What every learner must do. The registered ones all take part; any other gets an [`Entrant`] here.

use std::fmt::Debug;

use regretta::learners::{
    AnyLearner, Averaged, Constrained, DualSteps, DualUpdate, ExponentialPenalty, Ogd, OnePoint, PrimalDual,
    Setup, Step, TwoPoint,
};
use regretta::models::{Loss, Method, Model, Objective};
use regretta::numerics::vector::{difference, dot, squared_distance};
use regretta::portfolio::{Allocator, Rules, Strategy};
use regretta::provision::{Policy, Provisioner, Terms};
use regretta::sets::{AnySet, Set};
use regretta::{Error, Learner};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{all_sets, draw, point_of, random};

trait Entrant: Clone + Debug + PartialEq + Serialize + DeserializeOwned {
    /// How many numbers its feedback is made from.
    const SLOTS: usize;
    /// Every point that the coming round would play.
    fn decisions(&self) -> Vec<Vec<f64>>;
    /// Plays a round whose feedback is made from `data`.
    fn play(&mut self, data: &[f64]) -> Result<(), Error>;
}

macro_rules! entrant {
    ($learner:ty, $slots:literal, |$data:ident| $feedback:expr) => {
        impl Entrant for $learner {
            const SLOTS: usize = $slots;
            fn decisions(&self) -> Vec<Vec<f64>> {
                vec![self.decide().to_vec()]
            }
            fn play(&mut self, $data: &[f64]) -> Result<(), Error> {
                self.observe($feedback)
            }
        }
    };
}

entrant!(Ogd<AnySet>, 3, |data| data);
entrant!(AnyLearner, 3, |data| data);
entrant!(Averaged<Ogd<AnySet>>, 3, |data| data);
entrant!(OnePoint<AnySet>, 1, |data| [data[0]]);
entrant!(PrimalDual<AnySet>, 7, |data| Constrained::new(&data[..3], &data[3..4], &data[4..]));
entrant!(ExponentialPenalty<AnySet>, 7, |data| Constrained::new(&data[..3], &data[3..4], &data[4..]));
entrant!(Provisioner, 1, |data| data[0].abs());
entrant!(Allocator, 3, |data| &data
    .iter()
    .map(|x| if x.abs() < 1e99 { (3.0 * x.tanh()).exp() } else { *x })
    .collect::<Vec<_>>());

impl Entrant for TwoPoint<AnySet> {
    const SLOTS: usize = 2;
    fn decisions(&self) -> Vec<Vec<f64>> {
        self.probes().map(<[f64]>::to_vec).to_vec()
    }
    fn play(&mut self, data: &[f64]) -> Result<(), Error> {
        self.observe([data[0], data[1]])
    }
}

impl Entrant for Model {
    const SLOTS: usize = 3;
    fn decisions(&self) -> Vec<Vec<f64>> {
        vec![vec![self.predict(&[(0, 1.0), (5, -2.0)]).unwrap()]]
    }
    fn play(&mut self, data: &[f64]) -> Result<(), Error> {
        let is_passed_on = self.objective().loss == Loss::Squared || data[2].is_nan() || data[2].abs() > 1e99;
        let target = if is_passed_on { data[2] } else { f64::from(data[2] > 0.0) };
        self.learn(&[(0, data[0]), (1, data[1])], target).map(drop)
    }
}

/// Through ordinary, tiny, zero and huge feedback, the decisions stay allowed, bad feedback changes nothing,
/// and a copy that is stored and loaded in every round gives the same bits.
fn conforms<E: Entrant>(fresh: E, allows: impl Fn(&[f64]) -> bool) {
    for sizes in [[1.0; 4], [1e-200, 0.0, 1.0, 1e-200], [0.0, 1e50, 1e-50, 1.0]] {
        let (mut learner, mut stored, mut random) = (fresh.clone(), fresh.clone(), random(2));
        for round in 0..60 {
            for decision in learner.decisions() {
                assert!(
                    decision.iter().all(|entry| entry.is_finite()) && allows(&decision),
                    "round {round}: {decision:?} of {fresh:?}"
                );
            }
            for slot in 0..E::SLOTS {
                for poison in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e200] {
                    let mut data = vec![0.5; E::SLOTS];
                    data[slot] = poison;
                    assert!(learner.play(&data).is_err(), "{poison} in slot {slot} of {fresh:?}");
                }
            }
            stored = serde_json::from_str(&serde_json::to_string(&stored).unwrap()).unwrap();
            assert_eq!(learner, stored);
            let data = draw(&mut random, E::SLOTS, sizes[round / 5 % 4]);
            learner.play(&data).and(stored.play(&data)).unwrap();
        }
    }
}

const STEPS: [Step; 4] = [
    Step::Paper { strong_convexity: 1.0 },
    Step::Damped { strong_convexity: 1.0, damping: 0.5 },
    Step::Constant { size: 0.1 },
    Step::Adaptive,
];

fn bandits(set: &AnySet) -> (OnePoint<AnySet>, TwoPoint<AnySet>) {
    let radius = set.inner_ball().unwrap().radius();
    (
        OnePoint::new(set.clone(), 1.0, radius / 4.0, 1).unwrap(),
        TwoPoint::new(set.clone(), 1.0, radius / 50.0, 1).unwrap(),
    )
}

#[test]
fn learners_on_sets_conform() {
    for set in all_sets() {
        let inside = |decision: &[f64]| set.contains(decision);
        for step in STEPS {
            let descent = Ogd::new(set.clone(), step).unwrap();
            conforms(descent.clone(), inside);
            conforms(Averaged::new(descent), inside);
        }
        conforms(bandits(&set).0, inside);
        conforms(bandits(&set).1, inside);
        conforms(bandits(&set).0.with_baseline().certified(10.0, Some(1.0), 0.05).unwrap(), inside);
        conforms(ExponentialPenalty::new(set.clone(), 1, 1.0, 60).unwrap(), inside);
        for update in [DualUpdate::Observed, DualUpdate::DriftPlusPenalty, DualUpdate::Damped] {
            conforms(
                PrimalDual::new(set.clone(), 1, DualSteps::new(0.1, 0.1).unwrap(), update).unwrap(),
                inside,
            );
        }
    }
}

#[test]
fn learners_on_sets_find_the_minimiser() {
    for set in all_sets() {
        let target = point_of(&set, &mut random(3));
        let near = |decision: &[f64], share: f64| {
            squared_distance(decision, &target).sqrt() < share * set.diameter()
        };
        let loss = |point: &[f64]| squared_distance(point, &target) / 2.0;
        let mut descents = STEPS.map(|step| Ogd::new(set.clone(), step).unwrap());
        let mut constrained =
            PrimalDual::new(set.clone(), 1, DualSteps::new(0.1, 0.1).unwrap(), DualUpdate::Observed).unwrap();
        let (mut one, mut two) = bandits(&set);
        for _ in 0..20_000 {
            descents
                .iter_mut()
                .for_each(|descent| descent.observe(&difference(descent.decide(), &target)).unwrap());
            let gradient = difference(constrained.decide(), &target);
            constrained
                .observe(Constrained::new(&gradient, &[dot(&gradient, &[1.0; 3]) - 1.0], &[1.0; 3]))
                .unwrap();
            one.observe(one.probes().map(loss)).and(two.observe(two.probes().map(loss))).unwrap();
        }
        assert!(
            descents.iter().all(|descent| near(descent.decide(), 1e-3)) && near(constrained.decide(), 1e-3),
            "{set:?}"
        );
        assert!(near(one.decide(), 0.3) && near(two.decide(), 0.03), "{set:?}");
    }
}

#[test]
fn registered_learners_conform_and_find_the_minimiser() {
    for name in AnyLearner::NAMES {
        let mut accepted = 0;
        for set in all_sets() {
            for strong_convexity in [0.0, 1.0] {
                let mut setup = Setup::new(set.clone());
                setup.strong_convexity = strong_convexity;
                let Ok(learner) = AnyLearner::named(name, &setup) else { continue };
                accepted += 1;
                learner.validate().unwrap();
                conforms(learner.clone(), |decision| set.contains(decision));
                let mut learner = Averaged::new(learner);
                let target = point_of(&set, &mut random(3));
                for _ in 0..5000 {
                    learner.observe(&difference(learner.decide(), &target)).unwrap();
                }
                let distance = squared_distance(learner.average(), &target).sqrt();
                assert!(distance < 0.05 * set.diameter(), "{name} on {set:?}: {distance}");
            }
        }
        assert!(accepted >= 4, "{name}");
    }
}

#[test]
fn allocators_conform() {
    let ogd = Strategy::Ogd { risk: 0.1, turnover: 0.1 };
    for strategy in [
        Strategy::Blend,
        Strategy::Uniform,
        Strategy::BuyAndHold,
        Strategy::Eg { step: 0.5 },
        Strategy::Ons,
        Strategy::Leader,
        ogd,
    ] {
        for max_volatility in [None, Some(0.1)] {
            let mut rules = Rules::new(3);
            (rules.cost_per_side, rules.max_weight, rules.max_volatility) = (0.001, 0.45, max_volatility);
            let invested = if max_volatility.is_some() { 0.0 } else { 1.0 - 1e-9 }..1.0 + 1e-9;
            conforms(Allocator::new(rules, strategy).unwrap(), |weights| {
                weights.iter().all(|weight| (0.0..=0.45).contains(weight))
                    && invested.contains(&weights.iter().sum::<f64>())
            });
        }
    }
}

#[test]
fn provisioners_conform() {
    for policy in [Policy::Paced, Policy::Paper { horizon: 60 }, Policy::PrimalDual { horizon: 60 }] {
        for max_demand in [None, Some(1.0)] {
            let mut terms = Terms::new(0.01, 4);
            terms.max_demand = max_demand;
            conforms(Provisioner::new(terms, policy).unwrap(), |capacity| capacity[0] >= 0.0);
        }
    }
}

#[test]
fn models_conform() {
    for loss in [Loss::Squared, Loss::Logistic] {
        for (ridge, radius) in [(0.0, None), (0.1, None), (0.0, Some(2.0)), (0.1, Some(2.0))] {
            let objective = Objective::new(loss, ridge, radius).unwrap();
            for method in [Method::Auto, Method::Newton]
                .into_iter()
                .chain(objective.is_regularised().then_some(Method::Ogd))
            {
                conforms(Model::new(objective, method).unwrap(), |_| true);
            }
        }
    }
}
