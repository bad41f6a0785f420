//! The `logitron` command, as a function. It turns flags into calls of the library, and their results into text.

mod advice;
mod args;
mod console;
mod export;
mod files;
mod fit;
mod input;
mod judge;
mod later;
mod parquet;
mod pictures;
mod predict;
mod progress;
mod saved;
mod scoring;
mod show;
mod truth;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use logitron::{Error, ErrorKind, Result};

use args::{Cli, Command};

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const WRONG_CALL: u8 = 2;

/// Runs the command on its arguments, of which the first is the program's name. It uses the process's standard streams.
///
/// It returns the exit status: 0, 1 if the data or the fit failed, or 2 for a wrong call. Once it has written a file, Ctrl-C
/// ends the process, whatever handler that had before.
///
/// ```
/// assert_eq!(logitron_cli::run(["logitron", "fit", "--l2", "0.01"]), 0);
/// assert_eq!(logitron_cli::run(["logitron", "fit", "--l2", "-1"]), 2);
/// ```
pub fn run(args: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(message) => {
            // There is nowhere left to report that this failed.
            _ = message.print();
            return if message.use_stderr() {
                WRONG_CALL
            } else {
                SUCCESS
            };
        }
    };
    match on_threads(&cli) {
        Ok(()) => SUCCESS,
        Err(error) if console::is_closed_pipe(&error) => SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {}", advice::with_flags(&error)));
            if error.kind() == ErrorKind::InvalidSetting {
                WRONG_CALL
            } else {
                FAILURE
            }
        }
    }
}

/// A pool of its own also works in a process that was forked.
fn on_threads(cli: &Cli) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(cli.threads.map_or(0, usize::from))
        .build();
    let refused = |error| {
        Error::new(
            ErrorKind::Other,
            format_args!("{error}: set fewer --threads"),
        )
    };
    pool.map_err(refused)?.install(|| dispatch(&cli.command))
}

fn dispatch(command: &Command) -> Result<()> {
    match command {
        Command::Fit(args) => fit::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Test(args) => judge::run(args),
        Command::Show(args) => show::run(args),
        Command::Export(args) => export::run(args),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "logitron", &mut script);
            console::print(|out| Ok(out.write_all(&script)?))
        }
    }
}
