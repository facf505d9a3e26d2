use serde::{Deserialize, Serialize};

use super::{Fund, Score, Ticket};
use crate::hindsight::portfolio::Summary;
use crate::portfolio::{Account, Rules};
use crate::tasks::uncertified;
use crate::{Error, Guarantee};

/// How a stretch of periods did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The logarithm of what it multiplied wealth by, after costs.
    pub log_wealth: f64,
    /// The same for the uniform mix.
    pub uniform_log_wealth: f64,
    /// Its log-wealth above that of a uniform mix with the same share in cash, and the root of the sum of that lead's
    /// squared steps, which is how far chance alone moves it. `None` if they were not kept from the start.
    pub lead: Option<[f64; 2]>,
    /// The root mean square of the return per period.
    pub volatility: f64,
    /// The largest fall from a peak within the stretch.
    pub max_drawdown: f64,
    /// The mean share of wealth traded in a period.
    pub turnover: f64,
    /// A certain bound on how much more log-wealth the best constant mix made.
    pub certificate: Guarantee,
}

/// The sums behind a [`Report`] on a stretch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    /// With the assets that there were in its latest period.
    rules: Rules,
    /// The books of each run of consecutive periods, after the number of periods before it. Stretches may be merged in
    /// any order, and a drawdown depends on it.
    spans: Vec<(u64, Account)>,
    uniform_log_wealth: f64,
    /// The sum of the periods' leads, and of their squares.
    leads: Option<[f64; 2]>,
    summary: Summary,
}

impl Scorecard {
    pub(super) fn new(rules: Rules) -> Self {
        let summary = Summary::new(&rules);
        Self { rules, spans: Vec::new(), uniform_log_wealth: 0.0, leads: Some([0.0; 2]), summary }
    }

    fn add_span(&mut self, start: u64, account: &Account) {
        self.spans.insert(self.spans.partition_point(|span| span.0 < start), (start, account.clone()));
        self.spans.dedup_by(|later, earlier| {
            (earlier.0 + earlier.1.periods() == later.0).then(|| earlier.1.append(&later.1)).is_some()
        });
    }

    fn account(&self) -> Account {
        let mut account = Account::default();
        self.spans.iter().for_each(|(_, span)| account.append(span));
        account
    }
}

impl crate::tasks::Scorecard<Fund> for Scorecard {
    fn record(&mut self, _: &Ticket, score: &Score) {
        self.rules.assets = self.rules.assets.max(score.weights.len());
        self.add_span(score.periods_before, &score.account);
        self.uniform_log_wealth += score.uniform_gain;
        self.leads = self.leads.map(|[sum, squares]| [sum + score.lead, squares + score.lead * score.lead]);
        self.summary.list(&self.rules, &score.listings);
        self.summary.record(&score.weights, &score.relatives);
    }

    fn merge(&mut self, later: &Self) {
        self.rules.assets = self.rules.assets.max(later.rules.assets);
        later.spans.iter().for_each(|(start, account)| self.add_span(*start, account));
        self.uniform_log_wealth += later.uniform_log_wealth;
        self.leads = self.leads.zip(later.leads).map(|(own, later)| [own[0] + later[0], own[1] + later[1]]);
        self.summary.merge(&self.rules, &later.summary);
    }

    fn report(&self) -> Report {
        Report { certificate: self.summary.guarantee(&self.rules, &self.account()), ..self.figures() }
    }

    fn figures(&self) -> Report {
        let account = self.account();
        Report {
            log_wealth: account.log_wealth(),
            uniform_log_wealth: self.uniform_log_wealth,
            lead: self.leads.map(|[sum, squares]| [sum, squares.sqrt()]),
            volatility: account.volatility(),
            max_drawdown: account.max_drawdown(),
            turnover: account.turnover(),
            certificate: uncertified(),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + size_of::<f64>() * self.summary.size()
    }

    fn validate(&self, fund: &Fund) -> Result<(), Error> {
        let mut rules = *fund.rules();
        rules.assets = rules.assets.min(self.rules.assets);
        if rules != self.rules {
            return Err(Error::invalid("a window", "was made for other rules"));
        }
        self.summary.validate(&rules)
    }
}
