//! Fits a linear classifier to a file from the command line. Run it with `--help` for the flags.

mod input;
mod learner;
mod options;
mod output;
mod saved;

use std::collections::BTreeSet;
use std::fs::File;
use std::process::ExitCode;

use clap::Parser;
use logitron::io::{Coding, Spool, Table};
use logitron::{AsFeatures, Dataset, Real};

use input::{Reader, Stored};
use learner::{Rows, Trained};
use options::{Layout, Options};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// What was read.
struct Input {
    rows: usize,
    dropped: usize,
    coding: Coding,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Outcome<()> {
    options.check()?;
    if let Some(path) = &options.load {
        return saved::predict(options, path);
    }
    let reader = Reader::new(options, None)?;
    if let Some(path) = options.file.as_ref().filter(|_| options.stream) {
        let file = File::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let spool = match &reader {
            Reader::Table(reader) => Spool::table(reader, file)?,
            Reader::Libsvm(reader) => Spool::libsvm(reader, file)?,
        };
        let input = Input { rows: spool.rows(), dropped: spool.dropped_rows(), coding: spool.coding().clone() };
        return finish(
            options,
            &input,
            &learner::train(options, spool.classes().len(), &Rows::<f64>::Streamed(&spool))?,
        );
    }
    let table = reader.read(options.file.as_deref())?;
    let layout = options.layout.unwrap_or(if matches!(reader, Reader::Table(_)) { Layout::Rows } else { Layout::Csr });
    if options.f32 { in_memory::<f32>(options, &table, layout) } else { in_memory::<f64>(options, &table, layout) }
}

fn in_memory<T: Real>(options: &Options, table: &Table, layout: Layout) -> Outcome<()> {
    let x = Stored::<T>::new(table.features(), layout)?;
    let weights: Option<Vec<T>> = table.weights().map(|weights| weights.iter().map(|&weight| T::of(weight)).collect());
    let names = table.feature_names().map(std::sync::Arc::<[String]>::from);
    // The dataset is made anew for each fit, so that checking the matrix is timed too.
    let dataset = || {
        let data = weights
            .iter()
            .fold(Dataset::new(&x, table.labels())?.display_labels(), |data, weights| data.weights(weights));
        Ok(names.iter().cloned().fold(data, Dataset::shared_feature_names))
    };
    let weighted =
        table.labels().iter().enumerate().filter(|(row, _)| table.weights().is_none_or(|weights| weights[*row] != 0.0));
    let classes = weighted.map(|(_, label)| label).collect::<BTreeSet<_>>().len();
    let input = Input { rows: table.labels().len(), dropped: table.dropped_rows(), coding: table.coding().clone() };
    finish(options, &input, &learner::train(options, classes, &Rows::InMemory(&dataset))?)
}

fn finish<T: Real>(options: &Options, input: &Input, trained: &Trained<'_, T>) -> Outcome<()> {
    let last = &trained.fits[trained.fits.len() - 1];
    let mut test_error = None;
    if let Some(path) = &options.test {
        let test = Reader::new(options, Some(&input.coding))?.read(Some(path))?;
        let layout = if test.feature_names().is_some() { Layout::Rows } else { Layout::Csr };
        let predicted = last.predict(&Stored::<T>::new(test.features(), layout)?.as_features()?)?;
        test_error = Some(1.0 - logitron::Truth::of(&test.dataset()?)?.accuracy(&predicted)?);
    }
    if let Some(path) = &options.save {
        last.save(path, &input.coding)?;
    }
    let text = if options.json {
        output::json(options, input, trained, test_error)
    } else {
        output::summary(options, input, trained, test_error)?
    };
    output::print(&text)
}
