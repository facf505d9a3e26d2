//! A subcommand's flags, declared only if it is used. To declare those of all would be much of a short run.

use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

/// The flags `T`.
#[derive(Debug)]
pub struct Lazy<T>(pub Box<T>);

fn declare(command: Command, augment: fn(Command) -> Command) -> Command {
    let about = command.get_about().cloned().unwrap_or_default();
    let common: Vec<_> = command.get_arguments().map(|flag| flag.get_id().clone()).collect();
    // The comment on a struct of flags is no help text. A negative number is to get the message of its own flag.
    let command = augment(command).about(about).long_about(None).allow_negative_numbers(true);
    // This moves the common flags to the end of the help.
    common.iter().fold(command, |command, id| command.mut_arg(id, |flag| flag))
}

impl<T: Args> Args for Lazy<T> {
    fn augment_args(command: Command) -> Command {
        command.defer(|command| declare(command, T::augment_args))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: FromArgMatches> FromArgMatches for Lazy<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        T::from_arg_matches(matches).map(|flags| Self(Box::new(flags)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
