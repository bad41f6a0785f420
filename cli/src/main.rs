//! The `logitron` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    logitron_cli::run(std::env::args_os()).into()
}
