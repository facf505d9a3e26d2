//! Simulates a learner of your own on the SIMD path: gradient descent with momentum.
//!
//! `cargo run --release -p regretta-sim --example own_learner`

use regretta::learners::{Constrained, Real, Update, Vectorise, project};
use regretta::sets::{AnySet, Set};
use regretta_sim::{Error, Machine, Metric, Plan, Scenario};

/// The share of the old velocity that a round keeps.
const MOMENTUM: f64 = 0.5;

/// `R` is one number, or a vector of them with one trial in each lane.
struct Momentum<R = f64> {
    set: AnySet,
    rounds: f64,
    velocity: Vec<R>,
    point: Vec<R>,
}

impl<R: Real> Momentum<R> {
    fn new(set: AnySet) -> Self {
        let velocity = vec![R::zero(); set.dimension()];
        let mut point = velocity.clone();
        project(&set, &mut point);
        Self { set, rounds: 0.0, velocity, point }
    }
}

impl<R: Real> Update<R> for Momentum<R> {
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        self.rounds += 1.0;
        for ((entry, speed), slope) in self.point.iter_mut().zip(&mut self.velocity).zip(feedback.gradient) {
            *speed = speed.times(MOMENTUM) + slope.times(1.0 - MOMENTUM);
            *entry -= speed.times(1.0 / self.rounds);
        }
        project(&self.set, &mut self.point);
    }
}

impl Vectorise for Momentum {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        Momentum::<R>::new(self.set.clone())
    }
}

fn main() -> Result<(), Error> {
    let scenario = Scenario { trials: 2000, ..Scenario::default() };
    let paper = Plan::new(scenario.clone())?;
    let own = Plan::with_learner(scenario, |setup| Ok(Momentum::<f64>::new(setup.set.clone())))?;
    for (name, plan) in [("the paper's step", paper), ("with momentum", own)] {
        let findings = plan.simulate(Machine::default())?;
        let regret = findings.distributions[&Metric::Regret].median();
        let certificate = findings.distributions[&Metric::Certificate].median();
        println!("{name}: median regret {regret:.2}, median certificate {certificate:.2}");
    }
    Ok(())
}
