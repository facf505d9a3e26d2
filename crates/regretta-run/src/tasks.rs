//! The list of tasks. One line here gives a task its command, its service and its Python function.

use clap::{FromArgMatches, Subcommand};

use crate::driver::{Caller, Job};
use crate::serve::Service;
use crate::{Error, Finished};

/// Each module has its `Flags`, and the functions `replay` and `serve`.
macro_rules! tasks {
    ($($(#[doc = $help:literal])* $name:ident: $module:ident,)*) => {
        /// A task on a table.
        #[derive(Debug, Subcommand)]
        pub enum Replay {
            $($(#[doc = $help])* $name(Box<Job<crate::$module::Flags>>),)*
        }

        /// A task on requests.
        #[derive(Debug, Subcommand)]
        pub enum Serve {
            $($(#[doc = $help])* $name(Box<Service<crate::$module::Flags>>),)*
        }

        impl Replay {
            /// Runs it to the end of its rows.
            pub fn run(&self, caller: &Caller<'_>) -> Result<Finished, Error> {
                match self {
                    $(Self::$name(job) => crate::$module::replay(job, caller),)*
                }
            }
        }

        impl Serve {
            /// Answers requests until standard input ends.
            pub fn run(&self, caller: &Caller<'_>) -> Result<(), Error> {
                match self {
                    $(Self::$name(service) => crate::$module::serve(service, caller),)*
                }
            }
        }
    };
}

tasks! {
    /// Learn a linear model from a stream of rows, and certify its regret
    Learn: learn,
    /// Mix several forecasts of one quantity, and certify the regret
    Combine: combine,
    /// Choose an action for each row from its reward alone, under a budget, and certify the regret
    Allocate: allocate,
    /// Certify a log of decisions from any system
    Audit: audit,
    /// Rebalance a portfolio under costs and limits, and certify its regret
    Portfolio: portfolio,
    /// Choose capacity under a limit on unserved demand, and certify its cost
    Provision: provision,
}

/// The first paragraph of clap's message; the rest is about the command line.
fn refusal(error: &clap::Error) -> Error {
    let text = error.to_string();
    let lines = text.lines().take_while(|line| !line.is_empty()).map(str::trim);
    Error::input(lines.collect::<Vec<_>>().join(" ").trim_start_matches("error: ").replace('\'', ""))
}

impl Replay {
    /// Reads a task's name, its file and its flags, as the command line does.
    pub fn parse(arguments: &[String]) -> Result<Self, Error> {
        let parser = Self::augment_subcommands(clap::Command::new("regretta").no_binary_name(true));
        let matches = parser.try_get_matches_from(arguments);
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| refusal(&error))
    }
}
