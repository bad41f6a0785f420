//! Fitting a formula to a raw table, and predicting from the result.

use std::collections::BTreeSet;
use std::path::Path;

use logitron::io::TableReader;
use logitron::{
    Cell, Conditional, ErrorKind, Formula, Frame, Learner, LogisticRegression, Pipeline,
    PipelineModel, Prediction, Predictor, Truth,
};

use crate::input::{with_columns, with_dialect};
use crate::learner::{Rows, train};
use crate::options::Options;
use crate::saved::{Predicted, columns, warn_of_guesses};
use crate::{Errors, Input, Outcome, output, warn_of_unseen};

pub fn pipeline<E: Learner>(options: &Options, formula: &Formula, learner: E) -> Pipeline<E> {
    let pipeline = options
        .weight
        .iter()
        .fold(Pipeline::new(formula.clone(), learner), Pipeline::weight);
    let pipeline = options
        .weights_are()
        .into_iter()
        .fold(pipeline, Pipeline::weights_are);
    if options.allow_imputed {
        pipeline.allow_imputed()
    } else {
        pipeline
    }
}

fn is_in_formula(options: &Options, column: &str) -> bool {
    let (text, column) = (
        options.formula.as_deref().unwrap_or("").to_lowercase(),
        column.to_lowercase(),
    );
    let is_part = |c: char| c.is_alphanumeric() || "_.".contains(c);
    text.match_indices(&column).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + column.len()..].starts_with(is_part)
    })
}

/// Strata and clusters are read as text, since as numbers `1.1` and `1.10` would be one.
fn read(options: &Options, file: &Path) -> logitron::Result<Frame> {
    let groups = options
        .strata
        .iter()
        .chain(&options.cluster)
        .filter(|name| !is_in_formula(options, name));
    let reader =
        with_columns(options, with_dialect(options, TableReader::new())).amounts(&options.amounts);
    reader
        .categorical(options.categorical.iter().chain(groups))
        .read_frame(file)
}

/// With `--drop-incomplete`, the rows that have a cluster.
fn clustered_rows(options: &Options, frame: Frame) -> logitron::Result<Frame> {
    let Some(name) = options.cluster.as_ref().filter(|_| options.drop_incomplete) else {
        return Ok(frame);
    };
    let rows = frame
        .column(name)?
        .enumerate()
        .filter(|(_, cell)| *cell != Cell::Missing)
        .map(|(row, _)| row);
    frame.select_rows(&rows.collect::<Vec<_>>())
}

/// Without `--formula`, it is the label against all other columns. In one, `.` leaves out the clusters too.
fn formula(options: &Options, frame: &Frame) -> Outcome<Formula> {
    let others = || {
        frame
            .names()
            .filter(|name| options.roles().all(|role| !role.eq_ignore_ascii_case(name)))
    };
    let label = options
        .label
        .as_deref()
        .or(others().find(|name| name.eq_ignore_ascii_case("label")))
        .or(others().last());
    let terms = options
        .cluster
        .iter()
        .fold(Predictor::all_columns(), |terms, name| {
            terms - Predictor::column(name)
        });
    let mut formula = match &options.formula {
        Some(text) => match options
            .cluster
            .as_ref()
            .filter(|name| text.contains('.') && !is_in_formula(options, name))
        {
            Some(name) => Formula::new(format!("{text} - `{name}`"))?,
            None => Formula::new(text)?,
        },
        None => Formula::of(label.ok_or("the table has no column for the label")?, terms)?,
    };
    formula = options
        .pool_rare
        .into_iter()
        .fold(formula, Formula::pool_rare);
    formula = options
        .event
        .as_deref()
        .into_iter()
        .fold(formula, Formula::event);
    formula = options.trials.iter().fold(formula, Formula::trials);
    formula = if options.impute {
        formula.impute()
    } else {
        formula
    };
    formula = if options.drop_incomplete {
        formula.drop_incomplete()
    } else {
        formula
    };
    Ok(if options.average_unseen {
        formula.average_unseen()
    } else {
        formula
    })
}

pub fn fit(options: &Options, file: &Path) -> Outcome<String> {
    let frame = read(options, file)?;
    let (given, frame) = (frame.rows(), clustered_rows(options, frame)?);
    let formula = formula(options, &frame)?;
    let (_, data) = match &options.strata {
        Some(column) => pipeline(
            options,
            &formula,
            Conditional::new(LogisticRegression::new()),
        )
        .strata(column)
        .encode(&frame)?,
        None => pipeline(options, &formula, LogisticRegression::new()).encode(&frame)?,
    };
    let classes = data.labels().collect::<BTreeSet<_>>().len();
    drop(data);

    let trained = &train::<f64>(options, classes, &Rows::Frame(&frame, &formula))?;
    let last = trained
        .pipeline
        .as_ref()
        .ok_or("the formula gave no model")?;
    let fitted = last.formula();
    options
        .save
        .iter()
        .try_for_each(|path| logitron::save(path, last))?;
    let error = |frame: &Frame| {
        predict(options, last, frame)?
            .error
            .ok_or_else(|| "none of its labels is a class of the model".into())
    };
    let test = |path: &Path| -> Outcome<f64> {
        let frame = read_later(options, last, path)?;
        warn_of_guesses(&last.count_guesses(&frame)?);
        last.labels(&frame)
            .map_err(Into::into)
            .and_then(|_| error(&frame))
    };
    let errors = Errors {
        training: (!options.json && options.strata.is_none())
            .then(|| error(&frame).ok())
            .flatten(),
        test: options
            .test
            .as_deref()
            .map(|path| test(path).map_err(|error| format!("{}: {error}", path.display())))
            .transpose()?,
    };
    let input = Input {
        rows: frame.rows() - fitted.dropped_rows(),
        dropped: given - frame.rows() + fitted.dropped_rows(),
        features: fitted.feature_count(),
        names: &|| Some(fitted.feature_names()),
        label: None,
    };
    output::report(options, &input, trained, &errors)
}

pub fn read_later(
    options: &Options,
    model: &PipelineModel,
    path: &Path,
) -> logitron::Result<Frame> {
    with_dialect(options, model.formula().reader())
        .amounts(&options.amounts)
        .read_frame(path)
}

/// With `--drop-incomplete`, a row that fails and has a gap is left out.
pub fn predict(options: &Options, model: &PipelineModel, frame: &Frame) -> Outcome<Predicted> {
    let (answers, mut has_gap) = (model.score_frame(frame)?, vec![false; frame.rows()]);
    for name in model
        .formula()
        .variables()
        .iter()
        .filter(|_| options.drop_incomplete)
    {
        has_gap
            .iter_mut()
            .zip(frame.column(name)?)
            .for_each(|(has_gap, cell)| *has_gap |= cell == Cell::Missing);
    }
    let keep = |(answer, has_gap): (logitron::Result<_>, bool)| {
        answer
            .map(Some)
            .or_else(|error| if has_gap { Ok(None) } else { Err(error) })
    };
    let answers: Vec<Option<Prediction>> = answers
        .into_iter()
        .zip(has_gap)
        .map(keep)
        .collect::<logitron::Result<_>>()?;
    let row = |answer: &Prediction| (answer.label().clone(), answer.probabilities().ok());
    Ok(Predicted {
        columns: columns(model.model()),
        error: error_rate(options, model, frame, &answers)?,
        rows: answers
            .iter()
            .map(|answer| answer.as_ref().map(row))
            .collect(),
        guesses: model.count_guesses(frame)?,
    })
}

/// The weighted share of the scored rows that are wrong, among those that have labels, if any is a class of the model.
fn error_rate(
    options: &Options,
    model: &PipelineModel,
    frame: &Frame,
    answers: &[Option<Prediction>],
) -> Outcome<Option<f64>> {
    let known = match model.labels(frame) {
        Err(absent) if absent.kind() == ErrorKind::Shape => return Ok(None),
        known => known?,
    };
    if known.iter().all(Option::is_none) {
        return Ok(None);
    }
    // A test file may lack the weights of the training file.
    let weights = options
        .weight
        .as_ref()
        .map(|name| frame.column(name))
        .filter(|weights| weights.is_ok() || options.load.is_some());
    let weights = weights
        .transpose()?
        .map_or_else(|| vec![1.into(); frame.rows()], Vec::from_iter);
    if let Some(row) = weights.iter().position(|cell| {
        cell.as_text()
            .is_some_and(|text| text.parse::<f64>().is_err())
    }) {
        return Err(format!(
            "row {row}: the weight {:?} is not a number",
            weights[row].to_string()
        )
        .into());
    }
    let (mut predicted, mut labels, mut counted) = (Vec::new(), Vec::new(), Vec::new());
    for (row, ((answer, label), weight)) in answers.iter().zip(known).zip(weights).enumerate() {
        match (answer, label, weight.as_number()) {
            (Some(answer), Some(label), Some(weight)) => {
                predicted.push(answer.label().clone());
                labels.push(label);
                counted.push(weight);
            }
            (_, _, Some(0.0)) => {}
            // A file that is scored may have some of its labels.
            (_, None, _) if options.load.is_some() => {}
            _ if options.drop_incomplete => {}
            _ => {
                return Err(format!(
                    "row {row}: its label or its weight is missing. Fill it in, or add --drop-incomplete"
                )
                .into());
            }
        }
    }
    if !labels.iter().any(|label| model.classes().contains(label)) {
        return Ok(None);
    }
    warn_of_unseen(&labels, model.classes());
    Ok(Some(
        1.0 - Truth::new(&labels).weights(&counted).accuracy(&predicted)?,
    ))
}
