//! How the served predictions did against others that were made at the same time.

use serde::{Deserialize, Serialize};

use super::{Score, Ticket};
use crate::models::losses::Family;
use crate::models::{Loss, Seasons};

/// The first predictions say more of where a learner starts than of how good it is.
const WARM_UP: u64 = 30;
/// A rival is clearly better if it saves this share of the loss, and this many standard errors.
const LEAST_SAVING: f64 = 0.05;
const STANDARD_ERRORS: f64 = 3.0;

/// How another predictor did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rival {
    /// What it is.
    pub name: String,
    /// The rounds in which it was scored.
    pub rounds: u64,
    /// Its mean loss in those.
    pub mean_loss: f64,
    /// If it was clearly better than what was served, the share of the loss that it saved after a warm-up.
    pub saving: Option<f64>,
}

/// The part of a report that is about other predictors.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparisons {
    /// The best of the baselines that suit the loss.
    pub best_baseline: Option<Rival>,
    /// The learner's own predictions, where others were served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own: Option<Rival>,
    /// For a quantile, the shares of the targets that were below and above what was served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below_and_above: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sums {
    rounds: u64,
    weight: f64,
    loss: f64,
    /// After the warm-up: the loss served, and the sum of the rival's savings and of their squares.
    served: f64,
    saved: f64,
    squares: f64,
}

impl Sums {
    #[inline]
    fn record(&mut self, ticket: &Ticket, served: f64, loss: f64) {
        let weight = ticket.row.weight;
        self.rounds += 1;
        self.weight += weight;
        self.loss += weight * loss;
        if ticket.scored_before >= WARM_UP {
            let saved = weight * (served - loss);
            self.served += weight * served;
            self.saved += saved;
            self.squares = (self.squares + saved * saved).min(f64::MAX);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.rounds += other.rounds;
        self.weight += other.weight;
        self.loss += other.loss;
        self.served += other.served;
        self.saved += other.saved;
        self.squares = (self.squares + other.squares).min(f64::MAX);
    }

    fn rival(&self, name: &str) -> Option<Rival> {
        let is_better = self.saved > (LEAST_SAVING * self.served).max(STANDARD_ERRORS * self.squares.sqrt());
        (self.weight > 0.0).then(|| Rival {
            name: name.to_owned(),
            rounds: self.rounds,
            mean_loss: self.loss / self.weight,
            saving: is_better.then(|| self.saved / self.served),
        })
    }
}

/// The sums behind [`Comparisons`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rivals {
    baselines: [Sums; 2],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seasonal: Option<Sums>,
    own: Sums,
    /// For a quantile, the weights of the targets below and above what was served.
    sides: Option<[f64; 2]>,
}

impl Rivals {
    #[inline]
    pub(super) fn record(&mut self, ticket: &Ticket, score: &Score) {
        let Score { target, loss, baselines, .. } = *score;
        if ticket.forecast.is_quantile() {
            let [below, above] = self.sides.get_or_insert_default();
            *below += ticket.row.weight * f64::from(target < ticket.expectation());
            *above += ticket.row.weight * f64::from(target > ticket.expectation());
        }
        for (sums, baseline) in self.baselines.iter_mut().zip(baselines) {
            sums.record(ticket, loss, baseline);
        }
        if let Some(seasonal) = &ticket.seasonal {
            self.seasonal.get_or_insert_default().record(
                ticket,
                loss,
                ticket.forecast.loss_of(seasonal.naive, target),
            );
        }
        if ticket.row.served.is_some() {
            self.own.record(ticket, loss, ticket.own_loss(target));
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.baselines.iter_mut().zip(&other.baselines).for_each(|(sums, other)| sums.merge(other));
        self.own.merge(&other.own);
        other.seasonal.iter().for_each(|other| self.seasonal.get_or_insert_default().merge(other));
        if let Some([below, above]) = other.sides {
            let sides = self.sides.get_or_insert_default();
            *sides = [sides[0] + below, sides[1] + above];
        }
    }

    pub(super) fn weight(&self) -> f64 {
        self.baselines[0].weight
    }

    /// The mean loss of the target a cycle ago.
    pub(super) fn seasonal_loss(&self) -> Option<f64> {
        self.seasonal.filter(|sums| sums.weight > 0.0).map(|sums| sums.loss / sums.weight)
    }

    pub(super) fn report(&self, loss: Loss) -> Comparisons {
        let names = loss.baseline_names();
        let better = usize::from(self.baselines[1].loss < self.baselines[0].loss);
        let weight = self.weight();
        let seasonal = self.seasonal.filter(|sums| sums.loss <= self.baselines[better].loss);
        let seasonal =
            seasonal.and_then(|sums| sums.rival(Seasons::baseline_name(loss.quantile_level().is_some())));
        Comparisons {
            best_baseline: seasonal.or_else(|| self.baselines[better].rival(names[better])),
            own: self.own.rival("regretta's own model"),
            below_and_above: self.sides.filter(|_| weight > 0.0).map(|sides| sides.map(|side| side / weight)),
        }
    }
}
