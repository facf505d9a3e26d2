use serde::{Deserialize, Serialize};

use super::{Fund, Score, Ticket};
use crate::hindsight::portfolio::Summary;
use crate::portfolio::{Account, Listing, Rules};
use crate::tasks::{Stretch, uncertified};
use crate::{Error, Guarantee};

/// How a stretch of periods did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The logarithm of what it multiplied wealth by, after costs.
    pub log_wealth: f64,
    /// The same for the uniform mix.
    pub uniform_log_wealth: f64,
    /// The root mean square of the return per period.
    pub volatility: f64,
    /// The largest fall from a peak within the stretch.
    pub max_drawdown: f64,
    /// The mean share of wealth traded in a period.
    pub turnover: f64,
    /// A certain bound on how much more log-wealth the best constant mix made.
    pub certificate: Guarantee,
}

impl Report {
    pub(super) fn new(account: &Account, uniform_log_wealth: f64, certificate: Guarantee) -> Self {
        Self {
            log_wealth: account.log_wealth(),
            uniform_log_wealth,
            volatility: account.volatility(),
            max_drawdown: account.max_drawdown(),
            turnover: account.turnover(),
            certificate,
        }
    }
}

/// The sums behind a [`Report`] on a stretch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    /// With the assets that there were in its latest period.
    rules: Rules,
    account: Account,
    uniform_log_wealth: f64,
    summary: Option<Summary>,
}

impl Scorecard {
    pub(super) fn new(fund: &Fund, stretch: Stretch) -> Self {
        Self {
            rules: *fund.rules(),
            account: fund.account().reopened(),
            uniform_log_wealth: 0.0,
            summary: stretch.certified.then(|| Summary::new(fund.rules())),
        }
    }
}

impl crate::tasks::Scorecard<Fund> for Scorecard {
    fn record(&mut self, _: &Ticket, score: &Score) {
        let Score { weights, relatives, listings, opening, uniform_gain, .. } = score;
        if self.account.periods() == 0 {
            self.account.clone_from(opening);
        }
        // The window may have been opened after the period's end, which added assets.
        let assets = self.rules.assets.max(weights.len());
        let padded = |values: &[f64], filler| [values, &vec![filler; assets - values.len()]].concat();
        let (weights, relatives) = (padded(weights, 0.0), padded(relatives, 1.0));
        self.rules.assets = assets;
        self.account.widen(assets);
        if self.account.trade(&weights, &relatives).is_ok() {
            self.uniform_log_wealth += uniform_gain;
            if let Some(summary) = &mut self.summary {
                let mut listings = listings.clone();
                listings.resize(assets, Listing::Unlisted);
                summary.list(&self.rules, &listings);
                summary.record(&weights, &relatives);
            }
        }
    }

    fn report(&self) -> Report {
        let certified = |summary: &Summary| summary.guarantee(&self.rules, &self.account);
        Report::new(
            &self.account,
            self.uniform_log_wealth,
            self.summary.as_ref().map_or_else(uncertified, certified),
        )
    }

    fn validate(&self, fund: &Fund) -> Result<(), Error> {
        let mut rules = *fund.rules();
        rules.assets = rules.assets.min(self.rules.assets);
        if rules != self.rules {
            return Err(Error::invalid("a window", "was made for other rules"));
        }
        self.account.validate(rules.assets)?;
        self.summary.iter().try_for_each(|summary| summary.validate(&rules))
    }
}
