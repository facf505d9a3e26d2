//! All that `portfolio` knows, and how a row of quotes becomes a period.

use regretta::check;
use regretta::numerics::vector::check_length;
use regretta::portfolio::Listing;
use regretta::tasks::portfolio::{Fund, Period};
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::Error;
use crate::state::State;
use crate::timeline::Instant;

const DAYS_IN_A_YEAR: f64 = 365.25;

/// Each asset's price or relative in one row, where it has one.
pub(super) type Row = [Option<f64>];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Portfolio {
    pub(super) settings: Settings,
    pub(super) assets: Vec<String>,
    /// Whether `--assets` chose them, so that other columns are not new listings.
    pub(super) has_chosen_assets: bool,
    /// `None` before the first prices, and for relatives. An asset keeps its own when it is delisted.
    last_prices: Option<Vec<Option<f64>>>,
    /// For how many rows each halted asset has had no price. It is empty while none is halted.
    gaps: Vec<u64>,
    pub(super) last_instant: Option<Instant>,
    /// The first and the last row with a date: its day, and the periods that had ended by then.
    dated: Option<[(f64, u64); 2]>,
    /// The latest ticket whose period has ended.
    pub(super) ended: u64,
    pub(super) fund: Fund,
}

impl State for Portfolio {
    const KIND: &'static str = "portfolio";

    fn validate(&self) -> Result<(), regretta::Error> {
        let assets = self.assets.len();
        self.fund.validate()?;
        check::vector("the weights", self.fund.weights(), assets)?;
        check_length("the learners", self.settings.learners().count(), self.fund.investors().count())?;
        check_length("the gaps", self.gaps.len(), self.gaps.len().min(assets))?;
        let Some(prices) = &self.last_prices else { return Ok(()) };
        check_length("the last prices", prices.len(), assets)?;
        prices.iter().flatten().try_for_each(|&price| check::positive("a last price", price).map(drop))
    }
}

impl Portfolio {
    pub(super) fn new(mut settings: Settings, assets: Vec<String>) -> Result<Self, Error> {
        Ok(Self {
            fund: settings.fund(&assets)?,
            settings,
            assets,
            has_chosen_assets: false,
            last_prices: None,
            gaps: Vec::new(),
            last_instant: None,
            dated: None,
            ended: 0,
        })
    }

    /// Adds assets, which are listed once they have a price.
    pub(super) fn add(&mut self, names: &[String]) -> Result<(), Error> {
        let assets = self.assets.len() + names.len();
        let mut listings = self.fund.listings();
        listings.resize(assets, Listing::Unlisted);
        self.fund.relist(&listings)?;
        self.assets.extend_from_slice(names);
        self.last_prices.iter_mut().for_each(|prices| prices.resize(assets, None));
        Ok(())
    }

    /// Whether no prices have been given yet.
    pub(super) fn awaits_prices(&self) -> bool {
        self.settings.has_prices() && self.last_prices.is_none()
    }

    /// Takes the first row, which says what can be bought. It has a quote for some asset.
    pub(super) fn open(&mut self, row: &Row) -> Result<(), regretta::Error> {
        let listing = |(quote, &holding): (&Option<f64>, &f64)| match quote {
            Some(_) => Listing::Open,
            None if holding > 0.0 => Listing::Halted,
            None => Listing::Unlisted,
        };
        let listings: Vec<Listing> = row.iter().zip(self.fund.account().holdings()).map(listing).collect();
        self.last_prices = self.settings.has_prices().then(|| row.to_vec());
        self.fund.relist(&listings)
    }

    /// Takes the prices that a period starts from. An asset that has lacked a price waits for the period's end, so
    /// that its move since its last one is counted.
    pub(super) fn restart(&mut self, row: &Row) -> Result<(), regretta::Error> {
        let before = self.fund.listings();
        let mut listings = before.clone();
        for (asset, quote) in row.iter().enumerate() {
            let is_new = listings[asset] == Listing::Unlisted
                && self.last_prices.as_ref().is_none_or(|prices| prices[asset].is_none());
            if quote.is_some() && (is_new || listings[asset] == Listing::Open) {
                listings[asset] = Listing::Open;
                self.last_prices.iter_mut().for_each(|prices| prices[asset] = *quote);
            }
        }
        if listings == before { Ok(()) } else { self.fund.relist(&listings) }
    }

    /// The relatives of the period that ends at this row: 1 for an asset that has no price in it, or had none before.
    pub(super) fn relatives(&self, row: &Row) -> Vec<f64> {
        let relative = |(asset, quote): (usize, &Option<f64>)| match &self.last_prices {
            Some(prices) => Some((*quote)? / prices[asset]?),
            None => *quote,
        };
        row.iter().enumerate().map(|entry| relative(entry).unwrap_or(1.0)).collect()
    }

    /// Ends a period at this row, which has a quote for some asset.
    pub(super) fn close(&mut self, row: &Row, relatives: Vec<f64>) -> Period {
        let before = self.fund.listings();
        let mut listings = before.clone();
        self.gaps.resize(row.len(), 0);
        for (asset, (quote, gap)) in row.iter().zip(&mut self.gaps).enumerate() {
            let waits =
                before[asset] != Listing::Unlisted && *gap < self.settings.delist_after().saturating_sub(1);
            (listings[asset], *gap) = match quote {
                Some(_) => (Listing::Open, 0),
                None if waits => (Listing::Halted, *gap + 1),
                None => (Listing::Unlisted, 0),
            };
            if let Some(prices) = self.last_prices.as_mut().filter(|_| quote.is_some()) {
                prices[asset] = *quote;
            }
        }
        if !listings.contains(&Listing::Halted) {
            self.gaps.clear();
        }
        if listings == before { Period::new(relatives) } else { Period::new(relatives).then(listings) }
    }

    /// Measures later moves from these prices of the last row. Returns the assets that changed, each with its factor.
    pub(super) fn rebase(&mut self, row: &Row) -> Vec<(usize, f64)> {
        let rebased = |(asset, (last, new)): (usize, (&mut Option<f64>, &Option<f64>))| {
            let (last, new) = last.as_mut().zip(*new)?;
            Some((asset, new / std::mem::replace(last, new)))
                .filter(|(_, factor)| (factor - 1.0).abs() > 1e-9)
        };
        self.last_prices.iter_mut().flatten().zip(row).enumerate().filter_map(rebased).collect()
    }

    /// Whether this day is so long after all the others that it is probably mistyped.
    pub(super) fn is_far_ahead(&self, day: f64) -> bool {
        self.dated.is_some_and(|[(first, _), (last, periods)]| {
            periods >= 8 && day - last > (100.0 * (last - first) / periods as f64).max(DAYS_IN_A_YEAR - 5.0)
        })
    }

    /// Notes the day on which this many periods had ended.
    pub(super) fn date(&mut self, day: f64, periods: u64) {
        self.dated = Some([self.dated.map_or((day, periods), |[first, _]| first), (day, periods)]);
    }

    /// How many periods a year has had, if the rows have dates.
    pub(super) fn periods_per_year(&self) -> Option<f64> {
        let [(first_day, first), (last_day, last)] = self.dated?;
        (last > first && last_day > first_day)
            .then(|| DAYS_IN_A_YEAR * (last - first) as f64 / (last_day - first_day))
    }
}
