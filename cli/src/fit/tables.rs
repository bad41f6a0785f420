//! A fit without a formula, on the features of a table or of LIBSVM text.

use std::collections::BTreeSet;
use std::sync::Arc;

use logitron::io::{Class, Coding, LibsvmReader, Spool, Table, TableReader};
use logitron::{Dataset, ErrorKind, Real, Result};

use super::Fitted;
use super::by_column::ByColumn;
use super::layout::Stored;
use super::learner::{strategy, train};
use super::request::{Request, Rows, Verb};
use super::trained::Trained;
use crate::advice::followed_by;
use crate::args::{FitArgs, Format};
use crate::input::Input;
use crate::later;
use crate::parquet::{self, Use};
use crate::progress::Bar;
use crate::saved::Saved;

pub fn fit(args: &FitArgs, input: Input) -> Result<Fitted> {
    if input.format == Format::Libsvm {
        let reader = args.reading.libsvm_reader(LibsvmReader::new());
        return match args.stream {
            true => fit_spool(args, input.read(|bytes| Spool::libsvm(&reader, bytes))?),
            false => fit_table(args, input.read(|bytes| reader.read(bytes))?),
        };
    }
    let mut reader = column_reader(args, input.format, &[]);
    reader = args.label.iter().fold(reader, TableReader::label);
    reader = args.weight.iter().fold(reader, TableReader::weight);
    if args.reading.drop_incomplete {
        reader = reader.drop_incomplete();
    }
    let input = as_text(args, input)?;
    match args.stream {
        true => fit_spool(args, input.read(|bytes| Spool::table(&reader, bytes))?),
        false => fit_table(args, input.read(|bytes| reader.read(bytes))?),
    }
}

/// Reads the columns that the flags choose, and `also` some others.
pub fn column_reader(args: &FitArgs, format: Format, also: &[&String]) -> TableReader {
    let reader = args
        .reading
        .table_reader(TableReader::new(), format)
        .categorical(&args.categorical)
        .exclude(&args.exclude);
    let others = also
        .iter()
        .copied()
        .filter(|name| !args.columns.contains(name));
    if args.columns.is_empty() {
        reader
    } else {
        reader.columns(args.columns.iter().chain(others))
    }
}

/// Writes a Parquet file out as a table.
pub fn as_text(args: &FitArgs, input: Input) -> Result<Input> {
    if input.format != Format::Parquet {
        return Ok(input);
    }
    let lists =
        |names: &[String], column: &str| names.iter().any(|name| name.eq_ignore_ascii_case(column));
    let declared = Vec::from_iter(
        args.label
            .iter()
            .chain(args.roles())
            .chain(&args.categorical)
            .chain(&args.reading.amounts)
            .cloned(),
    );
    parquet::as_table(&input, false, |column| match column {
        _ if lists(&args.exclude, column) => Use::Excluded,
        _ if lists(&declared, column)
            || args.label.is_none() && column.eq_ignore_ascii_case("label") =>
        {
            Use::Declared
        }
        _ if args.columns.is_empty() || lists(&args.columns, column) => Use::Undeclared,
        _ => Use::Possible,
    })
}

fn fit_spool(args: &FitArgs, mut spool: Spool) -> Result<Fitted> {
    spool = args.event.as_deref().into_iter().fold(spool, Spool::event);
    spool = args
        .weights_are()
        .into_iter()
        .fold(spool, Spool::weights_are);
    let classes = spool.classes().len();
    let by_column = ByColumn::new(args, spool.coding())?;
    let request = Request::new(args, strategy(args, classes)?, &by_column);
    let trained = train(&request, &Rows::Streamed(&spool))
        .map_err(|error| explain(error, classes, spool.coding()))?;
    Ok(Fitted {
        saved: Saved::Coded(Some(spool.coding().clone()), trained.last().1.clone()),
        trained,
        rows: spool.rows(),
        dropped: spool.dropped_rows(),
        training: None,
    })
}

fn fit_table(args: &FitArgs, table: Table) -> Result<Fitted> {
    let counts = |row: &usize| table.weights().is_none_or(|weights| weights[*row] != 0.0);
    let classes = BTreeSet::from_iter(
        (0..table.labels().len())
            .filter(counts)
            .map(|row| &table.labels()[row]),
    )
    .len();
    let by_column = ByColumn::new(args, table.coding())?;
    let request = Request::new(args, strategy(args, classes)?, &by_column);
    let trained = if args.f32 {
        train_as::<f32>(&request, &table)
    } else {
        train_as::<f64>(&request, &table)
    };
    let mut trained = trained.map_err(|error| explain(error, classes, table.coding()))?;
    if args.aim().is_some() {
        let _bar = Bar::of_waiting("choosing the threshold");
        let again = request.then(Verb::Fit, &trained);
        let fit = |rows: &Dataset<'_, f64, Class>| {
            Ok(train(&again, &Rows::InMemory(&|| Ok(rows.clone())))?
                .fits
                .swap_remove(0)
                .1)
        };
        trained.held_out = Some(
            request
                .folds()
                .cross_evaluate(&described(args, table.dataset()?), fit)?,
        );
    }
    Ok(Fitted {
        saved: Saved::Coded(Some(table.coding().clone()), trained.last().1.clone()),
        trained,
        rows: table.labels().len(),
        dropped: table.dropped_rows(),
        training: Some(later::Rows::Table(table)),
    })
}

fn train_as<T: Real>(request: &Request<'_>, table: &Table) -> Result<Trained> {
    let x = Stored::<T>::new(table, request.args.layout)?;
    let weights = table
        .weights()
        .map(|weights| Vec::from_iter(weights.iter().map(|&weight| T::of(weight))));
    let names = table.feature_names().map(Arc::<[String]>::from);
    let indicators = table.coding().indicators();
    let dataset = || {
        let mut data = Dataset::new(&x, table.labels())?.indicators(indicators.iter().copied());
        data = weights
            .iter()
            .fold(data, |data, weights| data.weights(weights));
        data = names
            .iter()
            .cloned()
            .fold(data, Dataset::shared_feature_names);
        Ok(described(request.args, data))
    };
    train(request, &Rows::InMemory(&dataset))
}

fn described<'a, T: Real>(args: &FitArgs, data: Dataset<'a, T, Class>) -> Dataset<'a, T, Class> {
    let data = args
        .weights_are()
        .into_iter()
        .fold(data, Dataset::weights_are);
    args.event.as_deref().into_iter().fold(data, Dataset::event)
}

/// A single class most often comes of taking the wrong column for the labels.
fn explain(error: logitron::Error, classes: usize, coding: &Coding) -> logitron::Error {
    match coding.label() {
        Some(label) if classes == 1 && error.kind() == ErrorKind::Classes => followed_by(
            &error,
            format_args!("The labels are the column `{label}`: see --label"),
        ),
        _ => error,
    }
}
