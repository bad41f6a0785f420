//! Fits a linear classifier to a file from the command line. Run it with `--help` for the flags.

#[path = "fit/family.rs"]
mod family;
#[path = "fit/frames.rs"]
mod frames;
mod input;
#[path = "fit/learner.rs"]
mod learner;
#[path = "args/fit.rs"]
mod options;
#[path = "fit/summary.rs"]
mod output;
#[path = "fit/request.rs"]
mod request;
mod saved;
#[path = "fit/inference.rs"]
mod tables;
#[cfg(test)]
#[path = "../tests/command/fits.rs"]
mod tests;

use std::collections::BTreeSet;

use std::process::ExitCode;

use clap::Parser;
use logitron::io::{Class, Coding, Spool, Table};
use logitron::{Dataset, Real, Truth};

use input::{Reader, Stored};
use learner::Rows;
use options::Options;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A file that is read into features.
struct Source<'a> {
    /// Unless it is streamed.
    table: Option<&'a Table>,
    rows: usize,
    dropped: usize,
    coding: &'a Coding,
}

/// What the output says of the data.
struct Input<'a> {
    rows: usize,
    dropped: usize,
    features: usize,
    /// Their names, if they have any.
    names: &'a dyn Fn() -> Option<Vec<String>>,
    label: Option<&'a str>,
}

/// The weighted shares of rows that are predicted wrongly.
struct Errors {
    training: Option<f64>,
    test: Option<f64>,
}

fn main() -> ExitCode {
    let outcome = match Options::try_parse() {
        Ok(options) => run(&options).and_then(|text| output::print(&text)),
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => Err(error.into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{}", error.to_string().trim_end());
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Does what the flags ask, and returns the text to print.
fn run(options: &Options) -> Outcome<String> {
    options.check()?;
    match (&options.file, &options.load) {
        (Some(file), Some(path)) => return saved::predict(options, path, file),
        (Some(file), _) if options.reads_a_frame() => return frames::fit(options, file),
        _ => {}
    }
    let reader = Reader::new(options, None)?;
    if let Some(path) = options.file.as_ref().filter(|_| options.stream) {
        let file = logitron::io::open(path)?;
        let spool = match &reader {
            Reader::Table(reader) => Spool::table(reader, file),
            Reader::Libsvm(reader) => Spool::libsvm(reader, file),
        };
        let spool = spool.map_err(|error| format!("{}: {error}", path.display()))?;
        let spool = options
            .event
            .as_deref()
            .into_iter()
            .fold(spool, Spool::event);
        let spool = options
            .weights_are()
            .into_iter()
            .fold(spool, Spool::weights_are);
        let source = Source {
            table: None,
            rows: spool.rows(),
            dropped: spool.dropped_rows(),
            coding: spool.coding(),
        };
        return fit(
            options,
            &source,
            spool.classes().len(),
            &Rows::Streamed(&spool),
        );
    }
    let table = reader.read(options.file.as_deref())?;
    if options.f32 {
        in_memory::<f32>(options, &table)
    } else {
        in_memory::<f64>(options, &table)
    }
}

fn in_memory<T: Real>(options: &Options, table: &Table) -> Outcome<String> {
    let x = Stored::<T>::new(table, options.layout)?;
    let weights: Option<Vec<T>> = table
        .weights()
        .map(|weights| weights.iter().map(|&weight| T::of(weight)).collect());
    let names = table.feature_names().map(std::sync::Arc::<[String]>::from);
    let indicators = table.coding().indicators();
    // The dataset is made anew for each fit, so that checking the matrix is timed too.
    let dataset = || {
        let data = Dataset::new(&x, table.labels())?.indicators(indicators.iter().copied());
        let data = weights
            .iter()
            .fold(data, |data, weights| data.weights(weights));
        let data = options
            .weights_are()
            .into_iter()
            .fold(data, Dataset::weights_are);
        let data = options
            .event
            .as_deref()
            .into_iter()
            .fold(data, Dataset::event);
        Ok(names
            .iter()
            .cloned()
            .fold(data, Dataset::shared_feature_names))
    };
    let weighted = table
        .labels()
        .iter()
        .enumerate()
        .filter(|(row, _)| table.weights().is_none_or(|weights| weights[*row] != 0.0));
    let classes = weighted
        .map(|(_, label)| label)
        .collect::<BTreeSet<_>>()
        .len();
    let source = Source {
        table: Some(table),
        rows: table.labels().len(),
        dropped: table.dropped_rows(),
        coding: table.coding(),
    };
    fit(options, &source, classes, &Rows::InMemory(&dataset))
}

fn fit<T: Real>(
    options: &Options,
    source: &Source,
    classes: usize,
    rows: &Rows<'_, T>,
) -> Outcome<String> {
    let (grouped, features) = (
        options
            .groups
            .iter()
            .map(|&size| size as u128)
            .sum::<u128>(),
        source.coding.feature_count(),
    );
    if !options.groups.is_empty() && grouped != features as u128 {
        return Err(format!(
            "the sizes of --groups add up to {grouped}, but there are {features} features"
        )
        .into());
    }
    let trained =
        &learner::train(options, classes, rows).map_err(|error| match source.coding.label() {
            Some(label) if classes == 1 => {
                format!("{error}. The labels are the column `{label}`: see --label").into()
            }
            _ => error,
        })?;
    let last = &trained.fits[trained.fits.len() - 1];
    // Saving comes first, so that a fault in the test file does not cost the fit.
    if let Some(path) = &options.save {
        logitron::save(path, &(source.coding, last))?;
    }
    let mut errors = Errors {
        training: None,
        test: None,
    };
    if let Some(table) = source.table.filter(|_| !options.json) {
        errors.training =
            Some(1.0 - Truth::of(&table.dataset()?)?.accuracy(&last.predict(table)?)?);
    }
    if let Some(path) = &options.test {
        let test = Reader::new(options, Some(source.coding))?.read(Some(path))?;
        let error = || match test
            .labels()
            .first()
            .filter(|_| !shares_a_class(&test, last.classes()))
        {
            Some(label) => Err(format!(
                "none of its labels, such as {label:?}, is a class of the model: recode them"
            )
            .into()),
            None => error_rate(&test, last.classes(), &last.predict(&test)?),
        };
        errors.test = Some(error().map_err(|error| format!("{}: {error}", path.display()))?);
    }
    let Source {
        rows,
        dropped,
        coding,
        ..
    } = *source;
    let input = Input {
        rows,
        dropped,
        features,
        names: &|| coding.feature_names(),
        label: coding.label(),
    };
    output::report(options, &input, trained, &errors)
}

/// Whether any of a file's labels is a class of the model. If none is, they are written in another way.
fn shares_a_class(table: &Table, classes: &[Class]) -> bool {
    table
        .labels()
        .iter()
        .any(|label| classes.binary_search(label).is_ok())
}

/// The weighted share of a file's rows that are predicted wrongly.
fn error_rate(table: &Table, classes: &[Class], predicted: &[Class]) -> Outcome<f64> {
    warn_of_unseen(table.labels(), classes);
    Ok(1.0 - Truth::of(&table.dataset()?)?.accuracy(predicted)?)
}

fn warn_of_unseen(labels: &[Class], classes: &[Class]) {
    if let Some(unseen) = labels
        .iter()
        .find(|label| classes.binary_search(label).is_err())
    {
        eprintln!(
            "some labels, such as {unseen:?}, are no class of the model: their rows count as errors"
        );
    }
}
