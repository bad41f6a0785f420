//! The job that the `cluster` and `mpi` examples run on each worker.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Args;
use logitron::io::{LibsvmReader, Spool, TableReader};
use logitron::{
    AllReduce, Criterion, CrossEntropy, Error, ErrorKind, Folds, Grid, Linear, LinearClassifier,
    Loss, Result, Softmax,
};

#[derive(Args)]
pub struct Job {
    /// Fit a softmax, for three classes or more
    #[arg(long)]
    softmax: bool,
    /// The ridge penalty
    #[arg(long, default_value_t = 0.0)]
    l2: f64,
    /// The lasso penalty. Several falling values make a path, which ends with the model
    #[arg(long, value_delimiter = ',')]
    l1: Vec<f64>,
    /// Choose the lasso penalty by K folds: among those of --l1, or else on an automatic grid
    #[arg(long, value_name = "K", conflicts_with = "checkpoint")]
    cv: Option<usize>,
    /// Penalise each coefficient in its column's standard deviations
    #[arg(long)]
    standardize: bool,
    /// The relative gap at which to stop
    #[arg(long)]
    tolerance: Option<f64>,
    /// Save the coefficients here after each iteration. One worker is enough
    #[arg(long)]
    pub checkpoint: Option<PathBuf>,
    /// Start from a checkpoint. All workers need the same one
    #[arg(long)]
    resume: Option<PathBuf>,
    /// Save the model here
    #[arg(long)]
    pub save: Option<PathBuf>,
}

impl Job {
    /// Returns the text to print. The spools are not unwrapped, so that every worker learns why a file could not be read.
    pub fn run(&self, spools: Result<Vec<Spool>>, workers: &dyn AllReduce) -> Result<String> {
        if self.softmax {
            self.fit::<Softmax>(spools, workers)
        } else {
            self.fit::<CrossEntropy>(spools, workers)
        }
    }

    fn fit<F: Loss + Default + Clone>(
        &self,
        spools: Result<Vec<Spool>>,
        workers: &dyn AllReduce,
    ) -> Result<String> {
        let mut learner = self.tolerance.into_iter().fold(
            LinearClassifier::<F>::new().l2(self.l2),
            LinearClassifier::tolerance,
        );
        if self.standardize {
            learner = learner.standardize();
        }
        let start = self
            .resume
            .as_ref()
            .map(logitron::load::<Linear<f64>>)
            .transpose();
        if let Ok(Some(start)) = &start {
            learner = learner.start(start);
        }
        if let Some(path) = self.checkpoint.clone() {
            learner = learner.checkpoint(move |scorer| logitron::save(&path, scorer));
        }
        let (spools, clock) = (start.and(spools), Instant::now());
        let grid = if self.l1.is_empty() {
            Grid::lasso()
        } else {
            Grid::l1(&self.l1[..])
        };
        let (table, model) = match self.cv {
            Some(k) => {
                let tuned = learner.tune_across(
                    &spools,
                    &grid,
                    &Folds::stratified(k),
                    Criterion::Loss,
                    workers,
                )?;
                (tuned.to_string(), tuned.best().clone())
            }
            None if self.l1.is_empty() => (String::new(), learner.fit_across(&spools, workers)?),
            None => (
                String::new(),
                learner
                    .path_across(&spools, &grid, workers)?
                    .into_models()
                    .remove(self.l1.len() - 1),
            ),
        };
        let (report, seconds) = (model.report(), clock.elapsed().as_secs_f64());
        self.save
            .iter()
            .try_for_each(|path| logitron::save(path, &model))?;
        Ok(format!(
            "{table}classes     {:?}\nobjective   {:.12} ({} in {} iterations)\nseconds     {seconds:.3}",
            model.classes(),
            report.objective(),
            report.termination(),
            report.iterations()
        ))
    }
}

/// Whether a file is named as a table, or a folder has one that is.
fn is_table(path: &Path) -> bool {
    let is_named = |path: &Path| {
        matches!(
            path.extension()
                .unwrap_or_default()
                .to_ascii_lowercase()
                .to_str(),
            Some("csv" | "tsv" | "dat")
        )
    };
    is_named(path)
        || path
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| is_named(&entry.path()))
}

/// This worker's share of a file or a folder that all can read, or without `workers`, a file of its own.
pub fn spools(path: &Path, workers: Option<&dyn AllReduce>) -> Result<Vec<Spool>> {
    let file = || {
        File::open(path)
            .map_err(|error| Error::new(ErrorKind::Io, format!("{}: {error}", path.display())))
    };
    match (workers, is_table(path)) {
        (Some(workers), true) => Spool::table_across(&TableReader::new(), path, workers),
        (Some(workers), false) => Spool::libsvm_across(&LibsvmReader::new(), path, workers),
        (None, true) => Ok(vec![Spool::table(&TableReader::new(), file()?)?]),
        (None, false) => Ok(vec![Spool::libsvm(&LibsvmReader::new(), file()?)?]),
    }
}

pub fn report(outcome: Result<String>) -> ExitCode {
    let printed = outcome.map(|text| println!("{text}"));
    printed
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
