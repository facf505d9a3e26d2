//! The flag `--by`.

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use regretta_data::fold;

use super::stored;
use crate::Error;

const ID: &str = "keys";

/// The columns of `--by`, for a task that gives that flag no meaning of its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keys(pub(crate) Vec<String>);

impl Args for Keys {
    fn augment_args(command: clap::Command) -> clap::Command {
        if command.get_arguments().any(|argument| argument.get_long() == Some("by")) {
            return command;
        }
        let flag = Arg::new(ID)
            .long("by")
            .value_name("COL,..")
            .value_delimiter(',')
            .action(ArgAction::Append)
            .help_heading(None);
        command
            .arg(flag.help("Give each key in these columns its own model, baselines, intervals and limits"))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Keys {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.try_get_many(ID).ok().flatten().into_iter().flatten().cloned().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|keys| *self = keys)
    }
}

impl Keys {
    /// Whether there are keys, by the flag or by the state's name and bytes.
    pub(crate) fn are_used(&self, state: Option<(&str, &[u8])>) -> bool {
        !self.0.is_empty() || state.is_some_and(|(_, bytes)| stored::has_keys(bytes))
    }

    /// Refuses columns that differ from those of a state.
    pub(super) fn agree(&self, stored: &[String]) -> Result<(), Error> {
        let folded = |names: &[String]| names.iter().map(|name| fold(name)).collect::<Vec<_>>();
        if self.0.is_empty() || folded(&self.0) == folded(stored) {
            return Ok(());
        }
        let held =
            if stored.is_empty() { "no keys".to_owned() } else { format!("--by {}", stored.join(",")) };
        Err(Error::input(format!(
            "--by {} conflicts with the state, which has {held}; leave it out, or start a new state",
            self.0.join(",")
        )))
    }
}
