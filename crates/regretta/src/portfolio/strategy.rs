use serde::{Deserialize, Serialize};

/// How an [`Allocator`](super::Allocator) mixes the assets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Strategy {
    /// Gives half the wealth to `Uniform` and a quarter each to `Leader` and `Ons`, and lets each part ride after
    /// its own costs. Without costs it ends with the sum of the parts: at least half the wealth of equal weights.
    #[default]
    Blend,
    /// Rebalances to equal weights.
    Uniform,
    /// Buys equal weights, or keeps those that it starts from. It then trades only to keep the cap, and when
    /// assets are listed or delisted.
    BuyAndHold,
    /// Exponentiated gradient (Helmbold, Schapire, Singer and Warmuth, 1998).
    Eg {
        /// The learning rate; 0.05 is usual.
        step: f64,
    },
    /// Online Newton step (Agarwal, Hazan, Kale and Schapire, 2006) with the usual delta = 1/8, beta = 1 and
    /// no mixing. At that delta it leans **against** past winners, so it trails a lasting trend.
    Ons,
    /// Follows the best mix for the second-order models of the past losses, so it leans towards past winners.
    Leader,
    /// The paper's gradient descent, with the step `1 / ((risk + turnover) t)`, on the log-loss plus
    /// `risk |x|^2 / 2 + turnover |x - holdings|^2 / 2`.
    Ogd {
        /// The penalty on concentration.
        risk: f64,
        /// The penalty on trading.
        turnover: f64,
    },
    /// On-line moving average reversion (Li and Hoi, 2012): bets that each price returns to its moving average.
    Olmar {
        /// The prices in the average; 5 is usual.
        window: usize,
        /// The growth that it asks of a period; 10 is usual.
        epsilon: f64,
    },
    /// Passive aggressive mean reversion (Li, Zhao, Hoi and Gopalkrishnan, 2012): bets against the last period.
    Pamr {
        /// The growth of the last period above which it trades; 0.5 is usual.
        epsilon: f64,
    },
}
