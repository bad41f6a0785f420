//! One worker of a fit across processes. Start it once for each, with a file of that worker's own:
//!
//! ```text
//! export LOGITRON_CLUSTER_KEY=$(openssl rand -hex 32)
//! cargo run --release --features cluster --example cluster -- 0 part-0.csv --workers 2 --l2 1e-3
//! cargo run --release --features cluster --example cluster -- 1 part-1.csv --workers 2 --l2 1e-3
//! ```

mod distributed;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use distributed::{Job, report, spools};
use logitron::{AllReduce, Cluster, Error, ErrorKind, Result};

/// One worker of a fit across processes.
///
/// All workers need the same secret in LOGITRON_CLUSTER_KEY. Make one for each job with `openssl rand -hex 32`.
/// The sums are authenticated, but not encrypted.
#[derive(Parser)]
#[command(name = "cluster")]
struct Options {
    /// This worker's number, from 0
    worker: usize,
    /// This worker's rows: a table (.csv, .tsv, .dat), else LIBSVM text
    file: PathBuf,
    /// The number of workers, all on this machine
    #[arg(long, required_unless_present = "addresses")]
    workers: Option<usize>,
    /// The loopback port of worker 0. The others take the ports after it
    #[arg(long, default_value_t = 2101)]
    port: u16,
    /// Every worker's IP:PORT, in order, for workers on several machines
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["workers", "port"])]
    addresses: Vec<SocketAddr>,
    /// All workers are given the same file or folder, and share it out
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    job: Job,
}

fn main() -> ExitCode {
    report(work(&Options::parse()))
}

/// The key is no flag, because `ps` shows a command's flags to every user.
fn key() -> Result<Vec<u8>> {
    let unset = "LOGITRON_CLUSTER_KEY is not set: make a key with `openssl rand -hex 32`, and export it for every worker";
    let key = std::env::var_os("LOGITRON_CLUSTER_KEY")
        .ok_or_else(|| Error::new(ErrorKind::InvalidSetting, unset))?;
    Ok(key.into_encoded_bytes())
}

fn work(options: &Options) -> Result<String> {
    let cluster = match options.workers {
        Some(workers) => Cluster::local(options.worker, workers, options.port, key()?)?,
        None => Cluster::join(
            options.worker,
            &options.addresses,
            Duration::from_secs(60),
            key()?,
        )?,
    };
    let spools = spools(
        &options.file,
        options.shared.then_some(&cluster as &dyn AllReduce),
    );
    // A fault in shared files is known to all workers already.
    let spools = if options.shared { Ok(spools?) } else { spools };
    let text = options.job.run(spools, &cluster)?;
    Ok(format!(
        "{text}\nnetwork     {} rounds, {} bytes",
        cluster.rounds(),
        cluster.bytes()
    ))
}
