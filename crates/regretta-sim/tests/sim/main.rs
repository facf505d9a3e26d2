//! The simulator's tests, in one binary to keep linking short.

mod bandit;
mod coverage;
mod deep;
mod engine;
mod moving;
mod own;
mod paper;

use regretta_sim::scenario::{Costs, LearnerName, Losses, Noise};
use regretta_sim::{Findings, Machine, Metric, Plan, Samples, Scenario};

fn play(plan: &Plan, machine: Machine) -> Samples {
    plan.run(0..plan.scenario().trials, machine, &|_| true).unwrap()
}

fn findings_of(plan: &Plan) -> Findings {
    plan.simulate(Machine::default()).unwrap()
}

fn findings(scenario: &Scenario) -> Findings {
    findings_of(&Plan::new(scenario.clone()).unwrap())
}

/// The 95% quantile.
fn quantile(findings: &Findings, metric: Metric) -> f64 {
    findings.distributions[&metric].quantile(0.05).unwrap().value
}

fn scenario(costs: Costs, size: f64, noise: f64, learner: LearnerName) -> Scenario {
    let losses = Losses { costs, size, ..Losses::default() };
    Scenario {
        horizon: 400,
        trials: 4000,
        losses,
        noise: Noise::gaussian(noise),
        learner: learner.into(),
        ..Scenario::default()
    }
}
