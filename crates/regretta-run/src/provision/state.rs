//! All that `provision` knows, and how a service's stamps and readings become its rounds.

use regretta::numerics::vector::check_length;
use regretta::tasks::provision::Planner;
use regretta_data::Stamp;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::clock::Clock;
use super::meter::Meter;
use crate::Error;
use crate::keys::Roster;
use crate::state::State;

/// What is known of one service's rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Feed {
    /// `None` without `--by`, and before the first row.
    pub(super) name: Option<String>,
    /// The parts of a name from several columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cells: Vec<String>,
    pub(super) clock: Clock,
    pub(super) meter: Meter,
    /// The rounds that had no row, or no demand in theirs.
    pub(super) missing_rounds: u64,
    /// Where a demand first exceeded the stated bound.
    pub(super) breach: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provision {
    pub(super) settings: Settings,
    /// One for each of the planner's services.
    pub(super) feeds: Vec<Feed>,
    pub(super) planner: Planner,
}

impl State for Provision {
    const KIND: &'static str = "provision";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.planner.validate()?;
        if self
            .feeds
            .iter()
            .any(|feed| feed.cells.len() != self.feeds[0].cells.len() || feed.cells.len() == 1)
            || (self.feeds.len() > 1 && self.feeds.iter().any(|feed| feed.name.is_none()))
        {
            return Err(regretta::Error::invalid(
                "the services",
                "must each have a name, of as many columns",
            ));
        }
        check_length("the services' feeds", self.feeds.len(), self.planner.services().len())
    }
}

/// What a time stamp showed.
#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    pub(super) missing: u64,
    /// Whether the rows come at another pace than the cycles were measured in.
    pub(super) is_out_of_step: bool,
}

impl Provision {
    pub(super) fn new(mut settings: Settings) -> Result<Self, Error> {
        Ok(Self { planner: settings.planner()?, settings, feeds: vec![Feed::default()] })
    }

    /// The columns of `--by`. A comma parts them, unless it is in the name of one.
    pub(super) fn by(&self, is_column: impl Fn(&str) -> bool) -> Vec<String> {
        let first = &self.feeds[0];
        let Some(by) = &self.settings.by else { return Vec::new() };
        let is_one = if first.name.is_some() { first.cells.is_empty() } else { is_column(by) };
        if is_one { vec![by.clone()] } else { by.split(',').map(str::to_owned).collect() }
    }

    /// The services' names.
    pub(super) fn roster(&self, by: Vec<String>) -> Roster {
        let mut roster = Roster::new(by, 0.0);
        for Feed { name, cells, .. } in self.feeds.iter().filter(|feed| feed.name.is_some()) {
            roster.join(if cells.is_empty() { name.iter().cloned().collect() } else { cells.clone() });
        }
        roster
    }

    pub(super) fn add_service(&mut self, cells: &[String]) -> Result<(), regretta::Error> {
        if self.feeds[0].name.is_some() {
            self.planner.add_service()?;
        } else {
            self.feeds.clear();
        }
        let name = Some(cells.join(", "));
        self.feeds.push(Feed {
            name,
            cells: if cells.len() > 1 { cells.to_vec() } else { Vec::new() },
            ..Feed::default()
        });
        Ok(())
    }

    /// Passes rounds whose demand is not known.
    pub(super) fn miss(&mut self, service: usize, rounds: u64) -> Result<(), regretta::Error> {
        let missing = &mut self.feeds[service].missing_rounds;
        *missing = missing.saturating_add(rounds);
        self.planner.skip(service, rounds)
    }

    /// Moves a service to the round of this stamp. An error changes nothing.
    pub(super) fn keep_time(&mut self, service: usize, stamp: &Stamp) -> Result<Timing, regretta::Error> {
        let mut clock = self.feeds[service].clock;
        let mut timing = Timing::default();
        if let Some(step) = clock.new_step(stamp) {
            let periods = self.settings.timed_periods().map(|periods| periods.in_rounds(step));
            match periods.map(|periods| self.planner.set_periods(service, &periods)) {
                Some(Err(error)) if clock.step.is_none() => return Err(error),
                Some(Err(_)) => timing.is_out_of_step = true,
                _ => clock.step = Some(step),
            }
        }
        let cycle = self.planner.services()[service].provisioner().terms().period;
        let passage = clock.advance(stamp, (self.planner.terms().period == cycle).then_some(cycle));
        self.feeds[service].clock = clock;
        if passage.missing > 0 {
            self.miss(service, passage.missing)?;
        }
        self.planner.set_step(service, clock.step.filter(|_| stamp.is_calendar))?;
        self.planner.shift(service, passage.shift)?;
        Ok(Timing { missing: passage.missing, ..timing })
    }

    /// The demand in a service's reading for this round; `None` for a counter's first.
    pub(super) fn demand(&mut self, service: usize, round: u64, reading: f64) -> Option<f64> {
        let increase = self.feeds[service].meter.read(round, reading);
        if self.settings.counter { increase } else { Some(reading) }
    }
}
