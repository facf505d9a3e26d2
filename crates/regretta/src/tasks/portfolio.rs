//! A portfolio that is rebalanced each period, with a certain bound on its regret in log-wealth.

use crate::portfolio::{Account, Allocator, Rules, Strategy};
use crate::{Error, Guarantee, Learner, check};
use serde::{Deserialize, Serialize};

use super::{Stretch, Task};
use crate::hindsight::portfolio::Summary;

/// The weights held during a period.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// Each asset's share of wealth. What they leave of 1 is cash.
    pub weights: Vec<f64>,
}

/// What a period brought.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Score {
    /// Each asset's price over its price a period earlier.
    pub relatives: Vec<f64>,
    /// Empty books, with the holdings from before the period's trade.
    opening: Account,
    uniform_gain: f64,
}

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
    /// A certain bound on how much more log-wealth the best constant mix made.
    pub certificate: Guarantee,
}

impl Report {
    fn new(account: &Account, uniform_log_wealth: f64, certificate: Guarantee) -> Self {
        Self {
            log_wealth: account.log_wealth(),
            uniform_log_wealth,
            volatility: account.volatility(),
            certificate,
        }
    }
}

/// An allocator and its books.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Investor {
    allocator: Allocator,
    account: Account,
}

impl Investor {
    fn new(rules: Rules, strategy: Strategy) -> Result<Self, Error> {
        Ok(Self {
            allocator: Allocator::new(rules, strategy)?,
            account: Account::new(rules.assets, rules.cost_per_side)?,
        })
    }

    fn hold(&mut self, relatives: &[f64]) -> Result<(), Error> {
        self.account.trade(self.allocator.decide(), relatives)?;
        self.allocator.observe(relatives)
    }

    fn validate(&self, assets: usize) -> Result<(), Error> {
        self.allocator.validate()?;
        self.account.validate(assets)?;
        check::vector("the weights", self.allocator.decide(), assets)
    }
}

/// Rebalances a portfolio, keeps its books beside those of the uniform mix, and certifies its regret.
///
/// ```
/// use regretta::portfolio::{Rules, Strategy};
/// use regretta::tasks::{Task, portfolio::Fund};
/// let mut fund = Fund::new(Rules::new(2), Strategy::Uniform)?;
/// for relatives in [[1.0, 2.0], [1.0, 0.5]] {
///     let ticket = fund.decide(())?;
///     fund.observe(&ticket, &relatives.to_vec())?;
/// }
/// assert!((fund.account().wealth() - 1.125).abs() < 1e-12);
/// assert!(fund.report().certificate.value.unwrap() < 1e-9);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fund {
    investor: Investor,
    /// The uniform mix with the same costs and no limits.
    uniform: Investor,
    /// Under a volatility limit, the same strategy without it.
    unlimited: Option<Investor>,
    summary: Summary,
}

impl Fund {
    /// A fund of 1 in cash.
    pub fn new(rules: Rules, strategy: Strategy) -> Result<Self, Error> {
        let investor = Investor::new(rules, strategy)?;
        let mut free = Rules::new(rules.assets);
        free.cost_per_side = rules.cost_per_side;
        let uniform = Investor::new(free, Strategy::Uniform)?;
        free.max_weight = rules.max_weight.max(1.0 / rules.assets as f64);
        let unlimited = rules.max_volatility.map(|_| Investor::new(free, strategy)).transpose()?;
        Ok(Self { investor, uniform, unlimited, summary: Summary::new(&rules) })
    }

    /// The rules that it keeps.
    pub fn rules(&self) -> &Rules {
        self.investor.allocator.rules()
    }

    /// The weights to hold next.
    pub fn weights(&self) -> &[f64] {
        self.investor.allocator.decide()
    }

    /// Its books.
    pub fn account(&self) -> &Account {
        &self.investor.account
    }

    /// The books of the uniform mix, which pays the same costs and keeps no limit.
    pub fn uniform(&self) -> &Account {
        &self.uniform.account
    }

    /// Under a volatility limit, the books of the same strategy without it.
    pub fn unlimited(&self) -> Option<&Account> {
        self.unlimited.as_ref().map(|investor| &investor.account)
    }

    /// Refuses a stored fund whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        let mut investors = [&self.investor, &self.uniform].into_iter().chain(&self.unlimited);
        investors.try_for_each(|investor| investor.validate(self.rules().assets))?;
        self.summary.validate(self.rules())
    }
}

impl Task for Fund {
    type Context = ();
    type Ticket = Ticket;
    /// Each asset's relative.
    type Outcome = Vec<f64>;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide(&mut self, (): ()) -> Result<Ticket, Error> {
        Ok(Ticket { weights: self.weights().to_vec() })
    }

    fn observe(&mut self, ticket: &Ticket, relatives: &Vec<f64>) -> Result<Score, Error> {
        let opening = self.account().reopened();
        let uniform_before = self.uniform().log_wealth();
        // The trade makes every check, so the rest cannot fail.
        self.investor.account.trade(&ticket.weights, relatives)?;
        self.investor.allocator.observe(relatives)?;
        [&mut self.uniform]
            .into_iter()
            .chain(&mut self.unlimited)
            .try_for_each(|other| other.hold(relatives))?;
        self.summary.record(&ticket.weights, relatives);
        Ok(Score {
            relatives: relatives.clone(),
            opening,
            uniform_gain: self.uniform().log_wealth() - uniform_before,
        })
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check::vector("the weights", &ticket.weights, self.rules().assets)
    }

    fn rounds(&self) -> u64 {
        self.account().periods()
    }

    fn report(&self) -> Report {
        let certificate = self.summary.guarantee(self.rules(), self.account());
        Report::new(self.account(), self.uniform().log_wealth(), certificate)
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        Scorecard {
            rules: *self.rules(),
            account: self.account().reopened(),
            uniform_log_wealth: 0.0,
            summary: stretch.certified.then(|| Summary::new(self.rules())),
        }
    }
}

/// The sums behind a [`Report`] on a stretch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    rules: Rules,
    account: Account,
    uniform_log_wealth: f64,
    summary: Option<Summary>,
}

impl super::Scorecard<Fund> for Scorecard {
    fn record(&mut self, ticket: &Ticket, score: &Score) {
        if self.account.periods() == 0 {
            self.account.clone_from(&score.opening);
        }
        if self.account.trade(&ticket.weights, &score.relatives).is_ok() {
            self.uniform_log_wealth += score.uniform_gain;
            self.summary.iter_mut().for_each(|summary| summary.record(&ticket.weights, &score.relatives));
        }
    }

    fn report(&self) -> Report {
        let certified = |summary: &Summary| summary.guarantee(&self.rules, &self.account);
        let certificate = self.summary.as_ref().map_or_else(super::uncertified, certified);
        Report::new(&self.account, self.uniform_log_wealth, certificate)
    }

    fn validate(&self, fund: &Fund) -> Result<(), Error> {
        self.account.validate(fund.rules().assets)?;
        self.summary.iter().try_for_each(|summary| summary.validate(fund.rules()))
    }
}
