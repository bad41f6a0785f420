//! One worker of a fit across processes. Start it once for each, with a file of that worker's own:
//!
//! ```text
//! cargo run --release --features cluster --example cluster -- 0 part-0.csv --workers 2 --l2 1e-3
//! cargo run --release --features cluster --example cluster -- 1 part-1.csv --workers 2 --l2 1e-3
//! ```

use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use logitron::io::{LibsvmReader, Spool, TableReader};
use logitron::{Cluster, CrossEntropy, Error, ErrorKind, Linear, LinearClassifier, Loss, Result, Softmax};

/// One worker of a fit across processes. The transport is unauthenticated: use it on a trusted network only.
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
    /// Fit a softmax, for three classes or more
    #[arg(long)]
    softmax: bool,
    /// The ridge penalty
    #[arg(long, default_value_t = 0.0)]
    l2: f64,
    /// Save the coefficients here after each iteration. One worker is enough
    #[arg(long)]
    checkpoint: Option<PathBuf>,
    /// Start from a checkpoint. All workers need the same one
    #[arg(long)]
    resume: Option<PathBuf>,
    /// Save the model here
    #[arg(long)]
    save: Option<PathBuf>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = if options.softmax { work::<Softmax>(&options) } else { work::<CrossEntropy>(&options) };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn work<F: Loss + Default>(options: &Options) -> Result<()> {
    let mut learner = LinearClassifier::<F>::new().l2(options.l2);
    if let Some(path) = &options.resume {
        learner = learner.start(&logitron::load::<Linear<f64>>(path)?);
    }
    if let Some(path) = options.checkpoint.clone() {
        learner = learner.checkpoint(move |scorer| logitron::save(&path, scorer));
    }
    let cluster = match options.workers {
        Some(workers) => Cluster::local(options.worker, workers, options.port)?,
        None => Cluster::join(options.worker, &options.addresses, Duration::from_secs(60))?,
    };
    // The spool is not unwrapped, so that every worker learns why a file could not be read.
    let model = learner.fit_across(&spool(options), &cluster)?;

    let report = model.report();
    println!("classes     {:?}", model.classes());
    println!("objective   {:.12} ({} in {} iterations)", report.objective(), report.termination(), report.iterations());
    println!("network     {} rounds, {} bytes", cluster.rounds(), cluster.bytes());
    options.save.iter().try_for_each(|path| logitron::save(path, &model))
}

fn spool(options: &Options) -> Result<Spool> {
    let path = &options.file;
    let file = File::open(path).map_err(|error| Error::new(ErrorKind::Io, format!("{}: {error}", path.display())))?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv" | "dat") => Spool::table(&TableReader::new(), file),
        _ => Spool::libsvm(&LibsvmReader::new(), file),
    }
}
