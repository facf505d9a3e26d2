//! From a row of quotes to a period, with what the user should hear of it.

use regretta::portfolio::{Limit, Listing};
use regretta::tasks::Task;
use regretta::tasks::portfolio::{Fund, Period};
use regretta_data::Table;

use super::Rebalancing;
use crate::attention::Concern;
use crate::portfolio::Flags;
use crate::portfolio::market::Market;
use crate::portfolio::movement::Mismatch;
use crate::portfolio::outcome::{cash, first_few};
use crate::portfolio::state::Row;
use crate::session::{Recap, Setup};
use crate::text::number;
use crate::{Error, Monitor};

/// A price that moves by this factor in one period is more often a bad tick or a split than news.
const SUSPECT_MOVE: f64 = 4.0;
/// Puts the place of a quote before a message. It takes the asset's column, if it has one, and its name.
type Locate<'a> = &'a dyn Fn(Option<usize>, &str, String) -> regretta_data::Error;

impl Rebalancing {
    pub(super) fn fault(&self, asset: usize, message: String, locate: Locate<'_>) -> regretta_data::Error {
        locate(self.market.columns[asset], &self.portfolio.assets[asset], message)
    }

    pub(super) fn remark(
        &mut self,
        asset: usize,
        remark: &'static str,
        locate: Locate<'_>,
        monitor: &dyn Monitor,
    ) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
            monitor.note(&self.fault(asset, remark.to_owned(), locate).to_string());
        }
    }

    /// Matches the table's columns with the assets of a stored fund, which gains the new ones.
    pub(super) fn match_columns(
        &mut self,
        flags: &Flags,
        table: &Table<'_>,
        setup: &Setup<'_>,
    ) -> Result<(), Error> {
        let Self { portfolio, market, source, is_long, .. } = self;
        let monitor = setup.caller.monitor;
        *market = Market::of_assets(table, &portfolio.assets, &portfolio.settings, *is_long);
        if !setup.has_row {
            return Ok(());
        } else if !*is_long && market.columns.iter().all(Option::is_none) {
            table.find(&portfolio.assets[0])?;
        }
        for (asset, listing) in portfolio.fund.listings().into_iter().enumerate() {
            let name = &portfolio.assets[asset];
            market.was_quoted[asset] = listing != Listing::Unlisted;
            if market.columns[asset].is_none() && listing != Listing::Unlisted && !*is_long {
                monitor.warn(&format!("{source}: there is no column {name:?}, so that asset has no price"));
            }
        }
        let is_new = |name: &String| regretta_data::find_name(&portfolio.assets, name).is_none();
        let chosen: Vec<String> = flags.assets.iter().filter(|name| is_new(name)).cloned().collect();
        let mut added = market.choose(table, &chosen)?;
        let others = market.others(table, &portfolio.settings, *is_long);
        if setup.is_live || (flags.assets.is_empty() && !portfolio.has_chosen_assets) {
            added.extend(market.extend(table, others));
        } else if flags.assets.is_empty() {
            for name in others.into_iter().map(|column| &table.names()[column]) {
                monitor
                    .note(&format!("{source}: column {name:?} is left out; name it with --assets to add it"));
            }
        }
        if !added.is_empty() {
            portfolio.add(&added)?;
            let news = |name| format!("{name:?} is a new asset");
            let news = first_few(added.iter().map(news).collect());
            monitor.warn(&format!("{source}: {news}, and can be held once it has a price"));
        }
        Ok(())
    }

    /// Takes the quotes that end a period; `None` if they end none. An error changes nothing.
    pub(super) fn advance(
        &mut self,
        row: &Row,
        locate: Locate<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Period>, regretta_data::Error> {
        if row.iter().all(Option::is_none) {
            let details =
                "no asset has a price here; such rows are passed over, as days when the market was closed";
            self.remark(0, details, locate, monitor);
            return Ok(None);
        }
        let is_first = self.portfolio.awaits_prices();
        let is_first_of_relatives = !self.portfolio.settings.has_prices()
            && self.history.is_some()
            && self.portfolio.fund.rounds() == 0;
        let relatives = if is_first { Vec::new() } else { self.portfolio.relatives(row) };
        self.check_moves(&relatives, locate, monitor)?;
        if let Some((_, movement)) = &mut self.movement {
            movement.record(row);
        }
        if is_first || is_first_of_relatives {
            self.portfolio.open(row).map_err(|error| self.fault(0, error.to_string(), locate))?;
        }
        let period = (!is_first).then(|| self.portfolio.close(row, relatives));
        if let Some(period) = &period {
            self.tell_of_listings(period, locate, monitor);
        }
        Ok(period)
    }

    pub(super) fn check_moves(
        &mut self,
        relatives: &[f64],
        locate: Locate<'_>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let moves = || relatives.iter().copied().enumerate();
        if let Some((asset, relative)) = moves().find(|(_, relative)| !(1e-6..=1e6).contains(relative)) {
            let problem = format!("a period's relative must be between 1e-6 and 1e6, got {relative}");
            return Err(self.fault(asset, problem, locate));
        }
        for (asset, relative) in
            moves().filter(|(_, moved)| !(1.0 / SUSPECT_MOVE..=SUSPECT_MOVE).contains(moved))
        {
            // Prices that were passed as relatives get a message of their own.
            if self.mismatch().is_some()
                || (self.portfolio.fund.rounds() == 0 && moves().all(|(_, moved)| moved > SUSPECT_MOVE))
            {
                break;
            }
            let details = format!(
                "the price is {} times the one before, like a bad tick or a split; it is taken as it is",
                number(relative)
            );
            let matter = format!("a price of {:?} jumped", self.portfolio.assets[asset]);
            monitor.unusual(&matter, &|| self.fault(asset, details.clone(), locate).to_string());
        }
        Ok(())
    }

    pub(super) fn tell_of_listings(&mut self, period: &Period, locate: Locate<'_>, monitor: &dyn Monitor) {
        let Some(listings) = &period.listings else { return };
        for (asset, change) in self.portfolio.fund.listings().into_iter().zip(listings).enumerate() {
            match change {
                (Listing::Open, Listing::Halted) => {
                    self.remark(
                        asset,
                        "the price is missing; an asset is not traded while it has none",
                        locate,
                        monitor,
                    );
                }
                (Listing::Open | Listing::Halted, Listing::Unlisted) => {
                    let problem = format!("no price for {} row(s)", self.portfolio.settings.delist_after());
                    self.sold.push((asset, self.fault(asset, problem, locate).to_string()));
                }
                (Listing::Unlisted, Listing::Open) => {
                    self.sold.retain(|&(sold, _)| sold != asset);
                    if self.portfolio.fund.has_sold(asset) {
                        let details = format!(
                            "the price has returned, at {} times the last one; its sale is undone, and that move counts",
                            number(period.relatives[asset])
                        );
                        let matter = format!("the price of {:?} returned", self.portfolio.assets[asset]);
                        monitor.unusual(&matter, &|| self.fault(asset, details.clone(), locate).to_string());
                    }
                }
                _ => {}
            }
        }
    }

    /// Adds what this run did to the prices.
    pub(super) fn review_prices(&self, recap: &mut Recap<Fund>) {
        let name = |asset: usize| format!("{:?}", self.portfolio.assets[asset]);
        if let Some((_, place)) = self.sold.first() {
            let names = first_few(self.sold.iter().map(|&(asset, _)| name(asset)).collect());
            let finding = format!(
                "{place}; {names} counted as delisted and sold at the last price, which flatters a bankruptcy"
            );
            recap.attention.add(Concern::LeftOut, finding);
        }
        if !self.rebased.is_empty() {
            let factor = |&(asset, factor): &(usize, f64)| {
                format!("{} by a factor of {}", name(asset), number(factor))
            };
            let factors = first_few(self.rebased.iter().map(factor).collect());
            let finding = format!(
                "{}: past prices are restated, as after a split: {factors}; later moves count from the new ones",
                self.source
            );
            recap.attention.add(Concern::Input, finding);
        }
    }

    pub(super) fn mismatch(&self) -> Option<Mismatch> {
        self.movement
            .as_ref()
            .and_then(|(stated, movement)| movement.mismatch(*stated, &self.portfolio.assets))
    }

    /// The cash beside these weights, if a limit can call for any.
    pub(super) fn cash(&self, weights: &[f64]) -> Option<f64> {
        self.portfolio.fund.rules().limits().any(|(limit, _)| limit != Limit::Weight).then(|| cash(weights))
    }

    /// The current row's day, if it is known whichever way its date is read.
    pub(super) fn day(&self, table: &Table<'_>) -> Option<f64> {
        let stamp = table.stamp(self.timeline.column?).ok()??;
        (stamp.is_calendar && stamp.days[0] == stamp.days[1]).then_some(stamp.days[0])
    }
}
