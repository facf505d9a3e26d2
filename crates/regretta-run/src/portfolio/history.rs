//! What happened in each period of one run, and the best constant mix for it.

use regretta::hindsight::Solution;
use regretta::hindsight::portfolio::best_mix;
use regretta::portfolio::{Account, Listing, Returns};
use regretta::tasks::portfolio::{Fund, Score};

use super::Portfolio;
use crate::Error;

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// The weights held and the relatives, one period after another.
    pub(super) weights: Vec<f64>,
    pub(super) relatives: Vec<f64>,
    /// Whether each asset was listed in some period.
    was_listed: Vec<bool>,
    /// The day on which each period ended, if it has one.
    pub(super) days: Vec<Option<f64>>,
    /// The log of wealth at each period's end: of each learner, of equal weights and of the best mix.
    pub(super) log_wealths: Vec<Vec<f64>>,
    pub(super) uniform: Vec<f64>,
    pub(super) best_fixed: Vec<f64>,
    /// How much of each limit had been used by then; kept only for a report.
    pub(super) uses: Vec<Vec<f64>>,
}

/// The best constant mix, and its books when it pays the costs.
pub(super) struct Best {
    pub(super) mix: Solution,
    pub(super) account: Account,
    pub(super) returns: Returns,
}

impl History {
    pub(super) fn new(fund: &Fund, wants_page: bool) -> Self {
        Self {
            was_listed: vec![false; fund.rules().assets],
            log_wealths: vec![Vec::new(); fund.investors().count()],
            uses: vec![Vec::new(); if wants_page { fund.rules().limits().count() } else { 0 }],
            ..Self::default()
        }
    }

    pub(super) fn record(&mut self, fund: &Fund, score: Score) {
        self.weights.extend(score.weights);
        self.relatives.extend(score.relatives);
        for (was_listed, listing) in self.was_listed.iter_mut().zip(score.listings) {
            *was_listed |= listing != Listing::Unlisted;
        }
        for (curve, investor) in self.log_wealths.iter_mut().zip(fund.investors()) {
            curve.push(investor.account().log_wealth());
        }
        self.uniform.push(fund.uniform().account().log_wealth());
        if !self.uses.is_empty() {
            self.uses
                .iter_mut()
                .zip(fund.standings())
                .for_each(|(curve, standing)| curve.push(standing.used));
        }
    }

    /// Solves for the best mix of the assets that were ever listed, if these are all the fund's periods.
    pub(super) fn best(&mut self, portfolio: &Portfolio) -> Result<Best, Error> {
        let mut rules = *portfolio.fund.rules();
        let assets = rules.assets;
        let is_listed = |asset: usize| self.was_listed[asset] || self.relatives.is_empty();
        let listed: Vec<usize> = (0..assets).filter(|&asset| is_listed(asset)).collect();
        rules.assets = listed.len();
        let narrowed: Option<Vec<f64>> = (listed.len() < assets).then(|| {
            self.relatives
                .chunks(assets)
                .flat_map(|period| listed.iter().map(|&asset| period[asset]))
                .collect()
        });
        let relatives = narrowed.as_ref().unwrap_or(&self.relatives);
        let mut mix = best_mix(&rules, relatives);
        let found = std::mem::replace(&mut mix.weights, vec![0.0; assets]);
        listed.into_iter().zip(found).for_each(|(asset, weight)| mix.weights[asset] = weight);

        let mut account =
            Account::holding(&portfolio.settings.holdings(&portfolio.assets)?, rules.cost_per_side)?;
        let mut returns = Returns::default();
        for period in self.relatives.chunks(assets) {
            returns.record(account.hold(&mix.weights, period)?);
            self.best_fixed.push(account.log_wealth() + account.log_costs());
        }
        Ok(Best { mix, account, returns })
    }
}
