//! Each documented item, with the type that it had. The compiler does most of the checking.
#![allow(clippy::type_complexity, reason = "the types are what is tested")]

use std::collections::BTreeMap;

use regretta::bounds::{
    BanditProblem, ConstrainedProblem, ConstraintConstants, IndependentBounds, JointBound, Probes, Problem,
    lemmas, lower, rounds_until,
};
use regretta::certificates::{Certifier, ConstraintLaw, Gradients, Limits};
use regretta::learners::{
    Averaged, Bandit, Constrained, DualSteps, DualUpdate, Ogd, OnePoint, PrimalDual, Step, TwoPoint,
};
use regretta::models::{Feature, Loss, MAX_FEATURES, Method, Model, Objective};
use regretta::portfolio::{Account, Allocator, Rules, Strategy};
use regretta::provision::{Policy, Provisioner, Service, Terms};
use regretta::sets::{AnySet, Ball, BoxSet, CappedSimplex, L1Ball, Polytope, Set, Simplex};
use regretta::{Assumption, Error, Guarantee, Learner, Status};

type Checked<T> = Result<T, Error>;

/// A set with only the methods that were required.
struct Origin;

impl Set for Origin {
    fn dimension(&self) -> usize {
        1
    }
    fn project(&self, point: &mut [f64]) {
        point.fill(0.0);
    }
    fn minimise_linear(&self, _: &[f64], minimiser: &mut [f64]) -> f64 {
        minimiser.fill(0.0);
        0.0
    }
    fn diameter(&self) -> f64 {
        1.0
    }
    fn enclosing_ball(&self) -> Ball {
        Ball::new(1, 1.0).unwrap()
    }
}

/// A learner with only the methods that were required.
struct Still;

impl Learner for Still {
    type Feedback<'a> = ();
    fn decide(&self) -> &[f64] {
        &[2.0]
    }
    fn observe(&mut self, (): ()) -> Checked<()> {
        Ok(())
    }
}

#[test]
fn sets() {
    let _: fn(usize, f64) -> Checked<Ball> = Ball::new;
    let _: fn(Vec<f64>, f64) -> Checked<Ball> = Ball::centred;
    let _: (fn(&Ball) -> &[f64], fn(&Ball) -> f64) = (Ball::centre, Ball::radius);
    let _: fn(Vec<f64>, Vec<f64>) -> Checked<BoxSet> = BoxSet::new;
    let _: fn(usize, f64, f64) -> Checked<BoxSet> = BoxSet::cube;
    let _: fn(usize) -> Checked<Simplex> = Simplex::new;
    let _: fn(usize, f64) -> Checked<CappedSimplex> = CappedSimplex::new;
    let _: fn(&CappedSimplex) -> f64 = CappedSimplex::cap;
    let _: fn(usize, f64) -> Checked<L1Ball> = L1Ball::new;
    let _: fn(BoxSet, &[(Vec<f64>, f64)]) -> Checked<Polytope> = Polytope::new;
    assert_eq!(AnySet::parse("simplex", 2).unwrap(), Simplex::new(2).unwrap().into());
    let own: &dyn Set = &Origin;
    assert!(own.contains(&[0.0]) && own.inner_ball().is_none() && !own.has_fixed_sum());
    assert_eq!(Ogd::new(Origin, Step::Adaptive).unwrap().decide(), [0.0]);
}

#[test]
fn learners() {
    let _: fn(Ball, Step) -> Checked<Ogd<Ball>> = Ogd::new;
    let _: fn(Ogd<Ball>, &[f64]) -> Checked<Ogd<Ball>> = Ogd::starting_at;
    let _: fn(&Ogd<Ball>) -> &Ball = Ogd::set;
    let _: fn(Ball, f64, f64, u64) -> Checked<OnePoint<Ball>> = Bandit::<Ball, 1>::new;
    let _: fn(&TwoPoint<Ball>) -> [&[f64]; 2] = TwoPoint::probes;
    let _: fn(Ball, usize, DualSteps, DualUpdate) -> Checked<PrimalDual<Ball>> = PrimalDual::new;
    let _: fn(&PrimalDual<Ball>) -> &[f64] = PrimalDual::multipliers;
    let _: fn(f64, f64, u64) -> Checked<DualSteps> = DualSteps::balanced;
    let _: fn(f64, f64, f64, f64, u64) -> Checked<DualSteps> = DualSteps::as_printed;
    let _ = [DualUpdate::Observed, DualUpdate::DriftPlusPenalty];
    let _ = [Step::Paper { strong_convexity: 1.0 }, Step::Damped { strong_convexity: 1.0, damping: 0.5 }];
    let _ = Step::Constant { size: 1.0 };
    let DualSteps { primal, dual, .. } = DualSteps::new(1.0, 2.0).unwrap();
    let Constrained { gradient, values, gradients, .. } = Constrained::new(&[1.0], &[2.0], &[3.0]);
    assert_eq!([primal, dual, gradient[0], values[0], gradients[0]], [1.0, 2.0, 1.0, 2.0, 3.0]);
    assert_eq!(Averaged::new(Still).average(), [2.0]);
}

#[test]
fn certificates() {
    type Held = Certifier<Ball>;
    let _: fn(Ball, f64, Gradients, f64) -> Checked<Held> = Held::new;
    let _: fn(Held, f64) -> Checked<Held> = Held::with_gradient_bound;
    let _: fn(Held, usize, ConstraintLaw) -> Checked<Held> = Held::with_constraints;
    let _: fn(&mut Held, &[f64], &[f64]) -> Checked<()> = Held::record;
    let _: fn(&mut Held, &[f64], Constrained<'_>) -> Checked<()> = Held::record_constrained;
    let _: (fn(&Held) -> u64, fn(&Held) -> &[f64]) = (Held::rounds, Held::average);
    let _: (fn(&Held) -> Option<&str>, fn(&Held) -> Option<Limits>) = (Held::breach, Held::limits);
    let _: [fn(&Held) -> Guarantee; 2] = [Held::certificate, Held::excess_risk];
    let _ = [Gradients::Noisy { noise: 1.0 }, Gradients::NoisyOneComparator { noise: 1.0 }];
    let _ = [Gradients::Exact, Gradients::Bounded { gradient_bound: 1.0 }];
    let _ = [ConstraintLaw::Recorded, ConstraintLaw::Independent { noise: 1.0 }];
    let _ = ConstraintLaw::IndependentAt { noise: 1.0, horizon: 1 };
    let _: fn(Limits) -> (Vec<f64>, [f64; 3], bool) = |limits| {
        let violations = [limits.long_run_violation, limits.per_round_violation, limits.worst_round];
        (limits.totals, violations, limits.infeasible)
    };
    let _: fn(Guarantee) -> ([Option<f64>; 3], f64, bool) =
        |held| ([held.value, held.reference, held.trivial], held.confidence, held.capped);
    let _: fn(Guarantee) -> ([String; 2], Option<String>, Vec<Assumption>, BTreeMap<String, f64>) =
        |held| ([held.name, held.comparator], held.reason, held.assumptions, held.terms);
    let _: fn(Assumption) -> (String, Status) = |held| (held.statement, held.status);
    let statuses = [Status::Enforced, Status::Checked, Status::Assumed];
    assert_eq!(statuses.map(|status| status.to_string()), ["enforced", "checked", "assumed"]);
    assert_eq!(Error::invalid("a", "b"), Error::Invalid { name: "a", problem: "b".to_owned() });
    let mut certifier = Held::new(Ball::new(1, 1.0).unwrap(), 0.0, Gradients::Exact, 0.05).unwrap();
    assert_eq!(certifier.record(&[], &[]), Err(Error::Shape { name: "decision", expected: 1, found: 0 }));
}

#[test]
fn bounds() {
    let _: [fn(&Problem) -> Guarantee; 7] = [
        Problem::theorem_1,
        Problem::theorem_1_plus,
        Problem::corollary_3_as_printed,
        lower::epochs,
        lower::gradients,
        lower::values,
        lower::theorem_2_as_printed,
    ];
    let _: [fn(&Problem) -> f64; 4] =
        [Problem::best_damping, lower::epoch_cost, lemmas::iterate_error, lemmas::iterate_error_as_printed];
    let _: [fn(&Problem, f64) -> Checked<Guarantee>; 2] = [Problem::damped, Problem::corollary_1_as_printed];
    let _: fn(&Problem, Option<f64>) -> Checked<Guarantee> = Problem::azuma;
    let _: fn(&Problem, f64) -> Checked<IndependentBounds> = Problem::independent;
    let _: fn(IndependentBounds) -> [Guarantee; 4] =
        |held| [held.pseudo_regret, held.excess_risk, held.stochastic_regret, held.regret];
    let _: fn(Problem, f64, f64, Probes) -> Checked<BanditProblem> = BanditProblem::new;
    let _: fn(&BanditProblem) -> f64 = BanditProblem::best_radius;
    let _: fn(&BanditProblem, f64) -> Checked<Guarantee> = BanditProblem::bound;
    let _ = [Probes::One { value_bound: 1.0 }, Probes::Two, Probes::TwoIndependent];
    let _: fn(usize, f64, f64, f64, f64) -> Checked<ConstraintConstants> = ConstraintConstants::new;
    let _: fn(ConstraintConstants) -> ConstraintConstants = ConstraintConstants::convex_only_in_expectation;
    let _: fn(f64, f64, ConstraintConstants, u64, f64) -> Checked<ConstrainedProblem> =
        ConstrainedProblem::new;
    let _: fn(&ConstrainedProblem, DualSteps, DualUpdate) -> JointBound = ConstrainedProblem::primal_dual;
    let _: fn(&ConstrainedProblem) -> JointBound = ConstrainedProblem::theorem_3_as_printed;
    let _: fn(JointBound) -> [Guarantee; 2] = |held| [held.regret, held.violation];
    let _: [fn(f64, f64, f64) -> Checked<f64>; 2] = [lemmas::freedman_tail, lemmas::freedman_threshold];
    let _: fn(f64, usize, u64, f64) -> Checked<f64> = lemmas::noise_norm;
    let _: fn(&Problem, f64) -> Checked<f64> = lemmas::bandit_divergence;
    let _: fn() -> f64 = lower::chernoff_exponent;
    let bound = |horizon: u64| Ok(Problem::new(1.0, 3.0, 0.15, 2.0, 5_usize, horizon, 0.05)?.theorem_1());
    assert!(rounds_until(0.2, bound).unwrap().is_some_and(|rounds| rounds < 1000));
}

#[test]
fn models() {
    let _: fn(Objective, Method) -> Checked<Model> = Model::new;
    let _: fn(&Model) -> &Objective = Model::objective;
    let _: fn(&Model, &[(u32, f64)]) -> Checked<f64> = Model::predict;
    let _: fn(&mut Model, &[Feature], f64) -> Checked<f64> = Model::learn;
    let _: (fn(&Model) -> f64, fn(&Model) -> (f64, Vec<Feature>)) = (Model::ridge_cost, Model::weights);
    let _: fn(Loss, f64, f64) -> f64 = Loss::value;
    let _: fn(Loss, f64) -> f64 = Loss::expectation;
    let _: fn(Loss, f64, f64) -> (f64, f64) = Loss::derivatives;
    let _ = [Method::Auto, Method::Newton, Method::Ogd];
    fn is_copy_and_eq<T: Copy + Eq + Default>() {}
    let _ = (is_copy_and_eq::<Loss>, is_copy_and_eq::<Method>);
    let Objective { loss, ridge, radius, .. } = Objective::new(Loss::Logistic, 1.0, Some(2.0)).unwrap();
    assert_eq!((loss, ridge, radius), (Loss::Logistic, 1.0, Some(2.0)));
    assert_eq!(Objective::from(Loss::Squared).loss, Loss::default());
    const { assert!(MAX_FEATURES >= 1 << 22 && regretta::STATE_VERSION >= 1) };
}

#[test]
fn portfolios_and_capacity() {
    fn is_copy<T: Copy + PartialEq>() {}
    let _ = (is_copy::<Rules>, is_copy::<Strategy>, is_copy::<Terms>, is_copy::<Policy>);
    let _: fn(Rules, Strategy) -> Checked<Allocator> = Allocator::new;
    let _: fn(&Allocator) -> &Rules = Allocator::rules;
    let _ = [Strategy::Blend, Strategy::Uniform, Strategy::BuyAndHold, Strategy::Ons, Strategy::Leader];
    let _ = [Strategy::Eg { step: 1.0 }, Strategy::Ogd { risk: 1.0, turnover: 1.0 }];
    let _: fn(usize, f64) -> Checked<Account> = Account::new;
    let _: fn(&mut Account, &[f64], &[f64]) -> Checked<()> = Account::trade;
    let _: fn(&Account) -> u64 = Account::periods;
    let _: [fn(&Account) -> f64; 6] = [
        Account::wealth,
        Account::log_wealth,
        Account::log_costs,
        Account::max_drawdown,
        Account::turnover,
        Account::volatility,
    ];
    let Rules { assets, cost_per_side, max_weight, max_volatility, .. } = Rules::new(2);
    assert_eq!((assets, cost_per_side, max_weight, max_volatility), (2_usize, 0.0, 1.0, None::<f64>));

    let _: fn(Terms, Policy) -> Checked<Provisioner> = Provisioner::new;
    let _: fn(&Provisioner) -> &Terms = Provisioner::terms;
    let _: fn(&Provisioner) -> &Service = Provisioner::service;
    let _: fn(&Provisioner) -> bool = Provisioner::is_scoring;
    let _: fn(&Provisioner) -> Option<u64> = Provisioner::breach;
    let _ = [Policy::Paced, Policy::Paper { horizon: 1 }, Policy::PrimalDual { horizon: 1 }];
    let _: fn(f64) -> Checked<Service> = Service::new;
    let _: fn(&mut Service, f64, f64) -> Checked<()> = Service::record;
    let _: (fn(&Service) -> u64, fn(&Service) -> bool) = (Service::rounds, Service::limit_met);
    let _: [fn(&Service) -> f64; 5] =
        [Service::capacity, Service::demand, Service::cost, Service::shortfall, Service::budget];
    let Terms { max_shortfall, period, max_demand, .. } = Terms::new(0.01, 24);
    assert_eq!((max_shortfall, period, max_demand), (0.01, 24_usize, None::<f64>));
}
