//! A fit across the ranks of an MPI job, which share out a file or a folder of files:
//!
//! ```text
//! cargo build --release --features mpi --example mpi
//! mpirun -n 4 target/release/examples/mpi shards/ --l2 1e-6 --save model.json
//! ```

mod distributed;
#[path = "distributed/launcher.rs"]
mod launcher;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use distributed::{Job, report, spools};
use logitron::{AllReduce, Engine, Result};

/// A fit across the ranks of an MPI job. Rank 0 prints and saves.
#[derive(Parser)]
#[command(name = "mpi")]
struct Options {
    /// A file or a folder that every rank can read: tables (.csv, .tsv, .dat), else LIBSVM text
    path: PathBuf,
    #[command(flatten)]
    job: Job,
}

fn main() -> ExitCode {
    run(Options::parse()).unwrap_or_else(|error| report(Err(error)))
}

fn run(Options { path, mut job }: Options) -> Result<ExitCode> {
    let universe = launcher::start_mpi()?;
    let world = universe.world();
    let ranks = Engine::mpi(&world)?;
    if ranks.worker() > 0 {
        (job.checkpoint, job.save) = (None, None);
    }
    let outcome = spools(&path, Some(&ranks)).and_then(|spools| job.run(Ok(spools), &ranks));
    // All ranks have the same outcome, so one prints it. It does so before MPI ends, when a failed rank could stop it.
    Ok(match outcome {
        _ if ranks.worker() == 0 => report(outcome),
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    })
}
