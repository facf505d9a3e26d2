//! The loss of predictions as people say it: over dates, and in the target's units.

use regretta::numerics::rounding::rounding;
use regretta::tasks::Window;
use regretta_data::date_text;

use crate::session::rounds_of;
use crate::text::{lower_bound, number, relative, upper_bound};

/// A stretch of rounds, such as "the 900 rounds from 2023-01-01", or without dates "rounds 1 to 900".
pub(crate) fn stretch<R>(window: &Window<R>) -> String {
    match window.time {
        Some(time) if window.last_round == window.first_round => format!("the round of {}", date_text(time)),
        Some(time) => format!("the {} rounds from {}", window.rounds, date_text(time)),
        None => format!("rounds {}", rounds_of(window)),
    }
}

/// A loss by its title. A mean squared error is told by its root, which is in the target's units.
#[derive(Clone, Copy)]
pub(crate) struct Accuracy(pub(crate) &'static str);

impl Accuracy {
    pub(crate) fn is_squared(self) -> bool {
        self.0 == "squared error"
    }

    fn told(self, mean_loss: f64) -> f64 {
        if self.is_squared() { mean_loss.sqrt() } else { mean_loss }
    }

    /// Such as "In rounds 1 to 900 the RMSE was 4.5, 20% below that of the running mean."
    pub(crate) fn sentence(self, stretch: &str, mean_loss: f64, rival: Option<(&str, f64)>) -> String {
        let own = self.told(mean_loss);
        let against = rival.map_or(String::new(), |(name, loss)| {
            format!(", {} that of {name}", relative(own, self.told(loss)))
        });
        let (name, unit) = if self.is_squared() { ("RMSE", "") } else { (self.0, " a row") };
        format!("In {stretch} the {name} was {}{unit}{against}.", number(own))
    }

    /// How far what is told of a mean loss of `paid` is above that of one of `paid - excess`.
    fn difference(self, paid: f64, excess: f64) -> f64 {
        if self.is_squared() { excess / (paid.sqrt() + (paid - excess).max(0.0).sqrt()) } else { excess }
    }

    fn unit(self) -> &'static str {
        if self.is_squared() { "of RMSE" } else { "a row" }
    }

    /// Such as "by at least 1.2 of RMSE", when the mean loss `paid` is at least `lead` below another.
    pub(crate) fn least_lead(self, paid: f64, lead: f64) -> String {
        format!(
            "by at least {} {}",
            lower_bound(-self.difference(paid, -lead) * (1.0 - rounding(8.0))),
            self.unit()
        )
    }

    /// Such as "at most 1.2 of RMSE, or 5%", when the mean loss `paid` is at most `excess` above another.
    pub(crate) fn greatest_saving(self, paid: f64, excess: f64) -> String {
        let saving = self.difference(paid, excess) * (1.0 + rounding(8.0));
        let share = (100.0 * saving / self.told(paid)).ceil().min(100.0);
        format!("at most {} {}, or {share}%", upper_bound(saving), self.unit())
    }
}
