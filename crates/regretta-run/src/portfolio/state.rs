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
    #[serde(default)]
    pub(super) has_chosen_assets: bool,
    /// `None` before the first prices, and for relatives.
    last_prices: Option<Vec<Option<f64>>>,
    /// For how many rows each halted asset has had no price. It is empty while none is halted.
    #[serde(default)]
    gaps: Vec<u64>,
    pub(super) last_instant: Option<Instant>,
    /// The first and the last row with a date: its day, and the periods that had ended by then.
    #[serde(default)]
    dated: Option<[(f64, u64); 2]>,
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

    /// Takes the prices that a period starts from. A halted asset waits for the period's end, so that its move
    /// since its last price is counted.
    pub(super) fn restart(&mut self, row: &Row) -> Result<(), regretta::Error> {
        let before = self.fund.listings();
        let mut listings = before.clone();
        for (asset, quote) in row.iter().enumerate() {
            if quote.is_some() && listings[asset] != Listing::Halted {
                listings[asset] = Listing::Open;
                self.last_prices.iter_mut().for_each(|prices| prices[asset] = *quote);
            }
        }
        if listings == before { Ok(()) } else { self.fund.relist(&listings) }
    }

    /// The relatives of the period that ends at this row: 1 for an asset that lacks a price at either end.
    pub(super) fn relatives(&self, row: &Row) -> Vec<f64> {
        let listings = self.fund.listings();
        let relative = |(asset, quote): (usize, &Option<f64>)| match &self.last_prices {
            Some(prices) => Some((*quote)? / prices[asset]?),
            None => quote.filter(|_| listings[asset] != Listing::Unlisted),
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
            if let Some(prices) = self.last_prices.as_mut().filter(|_| listings[asset] != Listing::Halted) {
                prices[asset] = *quote;
            }
        }
        if !listings.contains(&Listing::Halted) {
            self.gaps.clear();
        }
        if listings == before { Period::new(relatives) } else { Period::new(relatives).then(listings) }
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
