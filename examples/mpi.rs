//! A fit across the ranks of an MPI job, which share out a file or a folder of files:
//!
//! ```text
//! cargo build --release --features mpi --example mpi
//! mpirun -n 4 target/release/examples/mpi shards/ --l2 1e-6 --save model.json
//! ```

mod distributed;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use distributed::{Job, report, spools};
use logitron::{AllReduce, Engine, mpi};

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
    let Options { path, mut job } = Options::parse();
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI is started only here");
    let world = universe.world();
    let ranks = Engine::mpi(&world).expect("the world is one group");
    if ranks.worker() > 0 {
        (job.checkpoint, job.save) = (None, None);
    }
    let outcome = spools(&path, Some(&ranks)).and_then(|spools| job.run(Ok(spools), &ranks));
    // All ranks have the same outcome, and one failure is enough to fail the job.
    if ranks.worker() == 0 { report(outcome) } else { ExitCode::SUCCESS }
}
