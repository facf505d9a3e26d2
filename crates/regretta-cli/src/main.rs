//! The `regretta` binary.

fn main() -> std::process::ExitCode {
    regretta_cli::main(std::env::args_os()).into()
}
