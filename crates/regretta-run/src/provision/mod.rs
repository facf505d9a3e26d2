//! `provision`: capacity under limits on unserved demand, with a certificate.

mod clock;
mod columns;
mod command;
mod history;
mod meter;
mod outcome;
mod page;
mod periods;
mod service;
mod settings;
mod state;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use command::Planning;
use outcome::Outcome;
use settings::Settings;
use state::Provision;

use crate::session::{self, Caller, Job};
use crate::{Error, Finished, Service};

/// The flags of `provision`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    /// Before this run's rows, start each limit that the state misses anew, as after a glitch
    #[arg(long, hide_short_help = true)]
    write_off: bool,
    /// Write the capacity of each scored round
    #[arg(long, value_name = "FILE.csv")]
    decisions: Option<PathBuf>,
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    session::replay::<Planning>(job, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::LiveSession, Error> {
    if service.flags.write_off {
        return Err(Error::input(
            "--write-off is for one run on a file, which needs only its header; start the service after that",
        ));
    }
    crate::serve::serve::<Planning>(service, caller)
}
