//! The flags' help, from which Python explains its arguments.

use clap::CommandFactory;

use crate::Cli;

/// The long name and the help of each flag of a command such as `["serve", "learn"]`.
pub fn flags_of(path: &[String]) -> Vec<(String, String)> {
    let root = Cli::command();
    let command = path.iter().try_fold(&root, |command, name| command.find_subcommand(name));
    let mut command = command.cloned().unwrap_or_default().disable_help_flag(true);
    command.build();
    let flags = [&command, &root].into_iter().flat_map(clap::Command::get_arguments);
    flags.filter_map(|flag| Some((flag.get_long()?.to_owned(), flag.get_help()?.to_string()))).collect()
}
