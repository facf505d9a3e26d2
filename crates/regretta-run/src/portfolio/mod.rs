//! `portfolio`: online rebalancing under costs and limits, with a certificate.

mod command;
mod history;
mod long;
mod market;
mod movement;
mod outcome;
mod page;
mod performance;
mod settings;
mod state;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use command::Rebalancing;
use outcome::Outcome;
use settings::Settings;
use state::Portfolio;

use crate::session::{self, Caller, Job};
use crate::{Error, Finished, Service};

/// The most relatives that are kept for the best mix, at 8 bytes each and as much again for the weights.
const MAX_KEPT: usize = 200_000_000;

/// The flags of `portfolio`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    /// The only assets to hold [default: every column of numbers]
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    assets: Vec<String>,
    /// Write the weights held in each period
    #[arg(long, value_name = "FILE.csv")]
    decisions: Option<PathBuf>,
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    let Some((frame, reshaped)) = long::widened(job, caller)? else {
        return session::replay::<Rebalancing>(job, caller);
    };
    session::replay_reshaped::<Rebalancing>(job, &Caller { frame: Some(&frame), ..*caller }, &reshaped)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::LiveSession, Error> {
    crate::serve::serve::<Rebalancing>(service, caller)
}
