//! The `regretta` command: arguments in, result out. A library, so that the Python package ships it too.

mod commands;
mod explain;
mod output;
mod signals;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;
use regretta_run::Error;

use commands::Command;
use output::Common;
use terminal::Terminal;

/// Its large pages spare a run most of its page faults, and a wide model most of its misses in the page table.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BAD_INPUT: u8 = 2;
const LIMIT_MISSED: u8 = 3;
const INTERRUPTED: u8 = 130;

pub use explain::flags_of;

/// Online learning, bandits and A/B tests, with bounds that hold however often you look.
#[derive(Parser)]
#[command(name = "regretta", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

/// Runs the command line and returns its exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    signals::listen();
    let terminal = Terminal::new();
    regretta::listening(signals::goes_on, || cli.command.run(&cli.common, &terminal)).unwrap_or_else(
        |error| {
            terminal.clear();
            let _ = writeln!(std::io::stderr(), "error: {error}");
            if matches!(error, Error::Interrupted) { INTERRUPTED } else { BAD_INPUT }
        },
    )
}
