//! The list of tasks. One line here gives a task its command, its service and its Python function.

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use serde_json::{Map, Value};

use crate::serve::Service;
use crate::session::{Caller, Job};
use crate::{Error, Finished, Lazy, LiveSession};

/// Each module has its `Flags`, and the functions `replay` and `serve`.
macro_rules! tasks {
    ($($(#[doc = $help:literal])* $name:ident: $module:ident,)*) => {
        /// A task on a table.
        #[derive(Debug, Subcommand)]
        pub enum Replay {
            $($(#[doc = $help])* $name(Lazy<Job<crate::$module::Flags>>),)*
        }

        /// A task on requests.
        #[derive(Debug, Subcommand)]
        pub enum Serve {
            $($(#[doc = $help])* $name(Lazy<Service<crate::$module::Flags>>),)*
        }

        impl Replay {
            /// A task on a file, or on the caller's frame, with settings as for [`Serve::new`].
            pub fn new(task: &str, settings: &Map<String, Value>, file: Option<&str>) -> Result<Self, Error> {
                match task {
                    $(stringify!($module) => from_settings(settings, file.or(Some("-"))).map(Self::$name),)*
                    _ => Err(unknown(task)),
                }
            }

            /// Runs it to the end of its rows.
            pub fn run(&self, caller: &Caller<'_>) -> Result<Finished, Error> {
                match self {
                    $(Self::$name(job) => crate::$module::replay(&job.0, caller),)*
                }
            }
        }

        impl Serve {
            /// A task with settings that are named as its flags are, with `_` for `-`.
            pub fn new(task: &str, settings: &Map<String, Value>) -> Result<Self, Error> {
                match task {
                    $(stringify!($module) => from_settings(settings, None).map(Self::$name),)*
                    _ => Err(unknown(task)),
                }
            }

            /// Answers requests until standard input ends.
            pub fn run(&mut self, caller: &Caller<'_>) -> Result<(), Error> {
                match self {
                    $(Self::$name(service) => service.0.run(crate::$module::serve, caller),)*
                }
            }

            /// Its session. It goes on from `stored`, the name and the bytes of a state, or else from its state file.
            pub fn open(&mut self, stored: Option<(String, Vec<u8>)>, caller: &Caller<'_>) -> Result<LiveSession, Error> {
                match self {
                    $(Self::$name(service) => service.0.open(crate::$module::serve, stored, caller),)*
                }
            }
        }
    };
}

tasks! {
    /// Predict a stream row by row, with a linear model or trees, or score a model that you serve
    Learn: learn,
    /// Mix several forecasts of one quantity
    Combine: combine,
    /// Run a contextual bandit under a budget and limits, or learn one from a log
    Allocate: allocate,
    /// Read an A/B test at any time, evaluate policies from a log, or certify any log of gradients
    Audit: audit,
    /// Rebalance a portfolio under costs and limits
    Portfolio: portfolio,
    /// Choose capacity ahead of demand, under a service level
    Provision: provision,
}

fn unknown(task: &str) -> Error {
    Error::input(format!("there is no task {task:?}"))
}

/// The first paragraph of clap's message; the rest is about the command line.
fn refusal(error: &clap::Error) -> Error {
    let text = error.to_string();
    let lines = text.lines().take_while(|line| !line.is_empty()).map(str::trim);
    Error::input(lines.collect::<Vec<_>>().join(" ").trim_start_matches("error: ").replace('\'', ""))
}

/// One value of a setting, as a flag has it.
fn word(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // So that 1e6 serves as a count.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// Reads settings by the command line's own parser, so that one set of rules holds for both. Each entry of a list or
/// of a map is one value, whatever characters it has. A lone text for a list is split at its commas, as a flag is.
fn matches(
    mut parser: Command,
    settings: &Map<String, Value>,
    file: Option<&str>,
) -> Result<ArgMatches, clap::Error> {
    let mut words = Vec::new();
    for (name, value) in settings {
        let flag = name.replace('_', "-");
        let entries: Vec<String> = match value {
            Value::Null | Value::Bool(false) => continue,
            Value::Bool(true) => {
                words.push(format!("--{flag}"));
                continue;
            }
            Value::Array(list) => list.iter().map(word).collect(),
            Value::Object(map) => map.iter().map(|(key, value)| format!("{key}={}", word(value))).collect(),
            one => {
                words.push(format!("--{flag}={}", word(one)));
                continue;
            }
        };
        let is_list = |argument: &&clap::Arg| {
            argument.get_long() == Some(&flag) && argument.get_value_delimiter().is_some()
        };
        let list = parser.get_arguments().find(is_list).map(|argument| argument.get_id().clone());
        match list {
            Some(id) => {
                parser = parser.mut_arg(id, |list| list.value_delimiter(None));
                words.extend(entries.iter().map(|entry| format!("--{flag}={entry}")));
            }
            None => words.extend((!entries.is_empty()).then(|| format!("--{flag}={}", entries.join(",")))),
        }
    }
    words.extend(file.into_iter().flat_map(|file| ["--", file]).map(str::to_owned));
    parser.try_get_matches_from(words)
}

fn from_settings<T: Args>(settings: &Map<String, Value>, file: Option<&str>) -> Result<Lazy<T>, Error> {
    let matches = matches(T::augment_args(Command::new("regretta").no_binary_name(true)), settings, file);
    matches.and_then(|matches| Lazy::from_arg_matches(&matches)).map_err(|error| refusal(&error))
}
