//! The scenarios that are refused.

use regretta::sets::Set;
use regretta::{Error, check};

use crate::Scenario;
use crate::feedback::Feedback;
use crate::geometry::Geometry;
use crate::limits::{MAX_HORIZON, MAX_SIZE, MAX_TRIALS, moderate};
use crate::scenario::Costs;

/// Each window adds two numbers to every trial, and a row to the output.
const MAX_WINDOWS: u64 = 1000;

impl Scenario {
    /// The number of windows; 0 if none are asked for.
    pub fn windows(&self) -> u64 {
        self.window.map_or(0, |window| self.horizon.div_ceil(window.max(1)))
    }

    /// The rounds in one of them. The last may be short.
    pub fn rounds_of_window(&self, index: u16) -> u64 {
        self.window.map_or(0, |window| window.min(self.horizon.saturating_sub(u64::from(index) * window)))
    }

    pub(crate) fn check_numbers(&self) -> Result<(), Error> {
        if self.version != 1 {
            return Err(Error::invalid(
                "version",
                format!("{} of the scenario format is unknown; this release reads 1", self.version),
            ));
        }
        check::within("trials", self.trials, MAX_TRIALS)?;
        check::within("horizon", self.horizon, MAX_HORIZON)?;
        check::within("dimension", self.dimension as u64, MAX_SIZE as u64)?;
        check::probability("delta", self.delta)?;
        moderate("noise", check::non_negative("noise", self.noise.scale)?)?;
        moderate("strong_convexity", check::non_negative("strong_convexity", self.losses.strong_convexity)?)?;
        moderate("size", self.losses.size)?;
        moderate("turns", self.losses.turns.unwrap_or(0.0))?;
        check::within("window", self.window.unwrap_or(1), MAX_HORIZON)?;
        if self.windows() > MAX_WINDOWS {
            let least = self.horizon.div_ceil(MAX_WINDOWS);
            return Err(Error::invalid(
                "window",
                format!("must be at least {least}, for {MAX_WINDOWS} windows at most"),
            ));
        }
        if (self.losses.costs == Costs::Given) == self.losses.given.is_empty() {
            let problem = "need both `costs = \"given\"` and the rows `given` under [losses]";
            return Err(Error::invalid("given costs", problem));
        }
        for row in &self.losses.given {
            if row.len() != self.dimension {
                return Err(Error::Shape {
                    name: "a row of the given costs",
                    expected: self.dimension,
                    found: row.len(),
                });
            }
            row.iter().try_for_each(|&cost| moderate("a given cost", cost).map(drop))?;
        }
        Ok(())
    }
}

impl Geometry<'_> {
    /// Refuses settings that do not go together.
    pub(crate) fn check(&self, feedback: &Feedback) -> Result<(), Error> {
        let Scenario { losses, noise, stop_at, certificates, dimension, window, dynamic, .. } = self.scenario;
        let has_gradients = matches!(feedback, Feedback::Gradients(..));
        let ball = self.set.enclosing_ball();
        let diameter = self.set.diameter();
        let (name, problem) = match losses.costs {
            Costs::Adaptive if !has_gradients => {
                ("adaptive costs", "follow the gradient noise, so they need a gradient learner")
            }
            Costs::Epochs
                if *dimension != 1 || ball.centre()[0] != ball.radius() || !losses.mean.is_empty() =>
            {
                ("epoch costs", "need dimension 1, a set box:0:D and no mean")
            }
            Costs::Epochs
                if noise.scale * (2.0 * std::f64::consts::LN_2).sqrt()
                    > losses.strong_convexity * diameter * diameter =>
            {
                ("epoch costs", "need noise of at most strong_convexity D^2 / sqrt(2 ln 2)")
            }
            Costs::Epochs
                if matches!(feedback, Feedback::Constrained(_)) || losses.strong_convexity == 0.0 =>
            {
                ("epoch costs", "need strongly convex losses and no constraints")
            }
            _ if (window.is_some() || *dynamic) && matches!(feedback, Feedback::Constrained(_)) => {
                ("windows and dynamic regret", "are measured only without constraints")
            }
            costs
                if stop_at.is_some() && !(costs == Costs::Independent && has_gradients && *certificates) =>
            {
                ("stop_at", "needs independent costs, a gradient learner and certificates")
            }
            _ => return stop_at.map_or(Ok(()), |level| check::positive("stop_at", level).map(drop)),
        };
        Err(Error::invalid(name, problem))
    }
}
