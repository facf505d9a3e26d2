//! A portfolio that is rebalanced each period, with a certain bound on its regret in log-wealth.

mod investor;
mod scorecard;

use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use investor::Investor;
pub use scorecard::{Report, Scorecard};

use super::{Scorecard as _, Stretch, Task};
use crate::Error;
use crate::limits::Standing;
use crate::portfolio::{Account, Limit, Listing, Rules, Strategy, check_relatives, check_weights};

/// The cost of the cap takes a second learner, which in a wider market would double the time and the state.
const MAX_ASSETS_FOR_COST_OF_CAP: usize = 200;

/// The weights held during a period.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// Each asset's share of wealth. What they leave of 1 is cash.
    pub weights: Vec<f64>,
    /// Its place among the fund's decisions, from 1.
    pub number: u64,
}

/// How a period ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Period {
    /// Each asset's price over its last price before; 1 for an asset that has none.
    pub relatives: Vec<f64>,
    /// Which assets can be traded from now on, if that has changed. A longer list than before adds assets.
    pub listings: Option<Vec<Listing>>,
}

impl Period {
    /// A period after which the same assets can be traded.
    pub fn new(relatives: impl Into<Vec<f64>>) -> Self {
        Self { relatives: relatives.into(), listings: None }
    }

    /// The same period, after which these are the listings.
    #[must_use]
    pub fn then(self, listings: impl Into<Vec<Listing>>) -> Self {
        Self { listings: Some(listings.into()), ..self }
    }
}

/// What a period brought.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The weights held.
    pub weights: Vec<f64>,
    /// Each asset's relative.
    pub relatives: Vec<f64>,
    /// The listings at the period's start.
    pub listings: Vec<Listing>,
    /// The books of this period alone.
    account: Account,
    periods_before: u64,
    uniform_gain: f64,
    lead: f64,
}

/// Rebalances a portfolio, keeps its books beside those of other strategies, and certifies its regret.
///
/// ```
/// use regretta::portfolio::{Rules, Strategy};
/// use regretta::tasks::Task;
/// use regretta::tasks::portfolio::{Fund, Period};
/// let mut fund = Fund::new(Rules::new(2), Strategy::Uniform)?;
/// for relatives in [[1.0, 2.0], [1.0, 0.5]] {
///     let ticket = fund.decide(())?;
///     fund.observe(&ticket, &Period::new(relatives))?;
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
    rivals: Vec<Investor>,
    /// The same strategy without the cap, and without each other limit.
    uncapped: Option<Investor>,
    relaxed: Vec<(Limit, Investor)>,
    decisions: u64,
    scorecard: Scorecard,
}

impl Fund {
    /// A fund of 1 in cash.
    pub fn new(rules: Rules, strategy: Strategy) -> Result<Self, Error> {
        rules.check()?;
        Self::holding(rules, strategy, &vec![0.0; rules.assets])
    }

    /// A fund of 1 that holds these weights already.
    pub fn holding(rules: Rules, strategy: Strategy, holdings: &[f64]) -> Result<Self, Error> {
        let free = Rules { cost_per_side: rules.cost_per_side, ..Rules::new(rules.assets) };
        let mut fund = Self {
            investor: Investor::new(rules, strategy, holdings)?,
            uniform: Investor::new(free, Strategy::Uniform, holdings)?,
            rivals: Vec::new(),
            uncapped: None,
            relaxed: Vec::new(),
            decisions: 0,
            scorecard: Scorecard::new(rules),
        };
        for (limit, _) in rules.limits() {
            let shadow = |strategy| Investor::shadow(rules.without(limit), strategy, holdings);
            match limit {
                Limit::Weight if rules.assets > MAX_ASSETS_FOR_COST_OF_CAP => {}
                Limit::Weight => fund.uncapped = Some(shadow(strategy)?),
                _ => fund.relaxed.push((limit, shadow(Strategy::Uniform)?)),
            }
        }
        fund.relist(&fund.listings())?;
        Ok(fund)
    }

    /// Adds another strategy under the same rules, to compare with. It must come before the first period.
    pub fn with_rival(mut self, strategy: Strategy) -> Result<Self, Error> {
        if self.rounds() > 0 {
            return Err(Error::invalid("a rival", "must be added before the first period"));
        }
        let mut rival = Investor::new(*self.rules(), strategy, self.account().holdings())?;
        rival.relist(&self.listings())?;
        self.rivals.push(rival);
        Ok(self)
    }

    /// The rules that it keeps.
    pub fn rules(&self) -> &Rules {
        self.investor.allocator.rules()
    }

    /// The weights to hold next.
    pub fn weights(&self) -> &[f64] {
        self.investor.weights()
    }

    /// Makes these the weights to hold next, as when a journal recorded them.
    #[doc(hidden)]
    pub fn repeat(&mut self, weights: &[f64]) -> Result<(), Error> {
        self.investor.allocator.impose(weights)
    }

    /// Whether it has sold an asset for lack of a price, or is about to.
    #[doc(hidden)]
    pub fn has_sold(&self, asset: usize) -> bool {
        self.investor.sales.iter().any(|&(sold, _)| sold == asset) || self.account().holdings()[asset] > 0.0
    }

    /// The tickets that it has given.
    #[doc(hidden)]
    pub fn decisions(&self) -> u64 {
        self.decisions
    }

    /// Its books.
    pub fn account(&self) -> &Account {
        self.investor.account()
    }

    /// Its own strategy, and then the rivals.
    #[doc(hidden)]
    pub fn investors(&self) -> impl Iterator<Item = &Investor> {
        [&self.investor].into_iter().chain(&self.rivals)
    }

    /// The uniform mix of the listed assets, which pays the same costs and keeps no limit.
    #[doc(hidden)]
    pub fn uniform(&self) -> &Investor {
        &self.uniform
    }

    /// The books of the same strategy without one of its limits.
    pub fn without(&self, limit: Limit) -> Option<&Account> {
        let shadow = match limit {
            Limit::Weight => self.uncapped.as_ref(),
            _ => self.relaxed.iter().find_map(|(dropped, shadow)| (*dropped == limit).then_some(shadow)),
        };
        shadow.map(Investor::account)
    }

    /// How each limit stands. Its cost is the log-wealth that the same strategy gained by doing without it.
    pub fn standings(&self) -> Vec<Standing> {
        let costed = |(limit, standing): (Limit, Standing)| match self.without(limit) {
            Some(free) => standing.costing(free.log_wealth() - self.account().log_wealth(), "in log-wealth"),
            None => standing,
        };
        self.investor.standings().map(costed).collect()
    }

    /// Which assets can be traded for the coming period. At first all can.
    #[doc(hidden)]
    pub fn listings(&self) -> Vec<Listing> {
        self.investor.allocator.listings()
    }

    /// Says which assets can be traded from now on. A longer list than before adds assets.
    #[doc(hidden)]
    pub fn relist(&mut self, listings: &[Listing]) -> Result<(), Error> {
        self.investor.relist(listings)?;
        let mut others = [&mut self.uniform].into_iter().chain(&mut self.rivals).chain(&mut self.uncapped);
        others.try_for_each(|other| other.relist(listings))?;
        let mut shadows = self.relaxed.iter_mut().map(|(_, shadow)| shadow);
        shadows.try_for_each(|shadow| shadow.follow(&self.investor))
    }

    /// Refuses a stored fund whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        let shadows = self.relaxed.iter().map(|(_, shadow)| shadow).chain(&self.uncapped);
        let mut investors = self.investors().chain([&self.uniform]).chain(shadows);
        investors.try_for_each(|investor| investor.validate(self.rules().assets))?;
        self.scorecard.validate(self)
    }
}

impl Task for Fund {
    type Context = ();
    type Ticket = Ticket;
    type Outcome = Period;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide_step(&mut self, (): ()) -> Result<Ticket, Error> {
        self.decisions += 1;
        Ok(Ticket { weights: self.weights().to_vec(), number: self.decisions })
    }

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn step(&mut self, ticket: &Ticket, period: &Period) -> Result<Score, Error> {
        let relatives = &period.relatives;
        self.validate_ticket(ticket)?;
        check_relatives(relatives, self.rules().assets)?;
        period.listings.iter().try_for_each(|listings| self.investor.allocator.check_listings(listings))?;
        let mut weights = ticket.weights.clone();
        weights.resize(relatives.len(), 0.0);
        let mut listings = self.listings();
        for (listing, &relative) in listings.iter_mut().zip(relatives) {
            if *listing == Listing::Unlisted && relative != 1.0 {
                *listing = Listing::Halted;
            }
        }

        let account = self.investor.hold(&mut weights, relatives)?;
        let uniform_gain = self.uniform.play(relatives)?.log_wealth();
        for other in self.rivals.iter_mut().chain(&mut self.uncapped) {
            other.play(relatives)?;
        }
        for (_, shadow) in &mut self.relaxed {
            shadow.play_behind(&self.investor, relatives)?;
        }
        period.listings.iter().try_for_each(|listings| self.relist(listings))?;

        let invested = weights.iter().sum::<f64>().min(1.0);
        let lead = account.log_wealth() - libm::log1p(invested * libm::expm1(uniform_gain));
        Ok(Score {
            weights,
            relatives: relatives.clone(),
            listings,
            account,
            periods_before: self.rounds() - 1,
            uniform_gain,
            lead,
        })
    }

    /// The ticket has the weights that were held, which differ from those decided if a sale was undone.
    fn play_step<'a>(
        &mut self,
        (): (),
        period: &Period,
        place: &'a mut Option<Ticket>,
    ) -> Result<(&'a mut Ticket, Score), Error> {
        let ticket = place.insert(Ticket { weights: self.weights().to_vec(), number: self.decisions + 1 });
        let score = self.step(ticket, period)?;
        self.decisions += 1;
        ticket.weights.clone_from(&score.weights);
        Ok((ticket, score))
    }

    /// A ticket may be older than the latest assets.
    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check_weights("the weights", &ticket.weights, ticket.weights.len().clamp(1, self.rules().assets))
    }

    fn rounds(&self) -> u64 {
        self.account().periods()
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, _: Stretch) -> Scorecard {
        Scorecard::new(*self.rules())
    }
}
