//! A fit of a formula, which is given or implied, to a raw table.

use std::collections::BTreeSet;

use logitron::{Cell, Conditional, Formula, Frame, LogisticRegression, Predictor, Result};

use super::Fitted;
use super::by_column::ByColumn;
use super::learner::{strategy, train};
use super::request::{Request, Rows, Verb};
use super::tables::{as_text, column_reader};
use crate::advice::wrong_call;
use crate::args::{FitArgs, Format};
use crate::console::{self, printable};
use crate::input::Input;
use crate::progress::Bar;
use crate::saved::Saved;
use crate::{later, parquet};

pub fn fit(args: &FitArgs, input: Input) -> Result<Fitted> {
    let whole = read(args, input)?;
    let frame = rows_with_a_fold(args, &whole)?;
    let formula = formula(args, &frame)?;
    let by_term = ByColumn::default();
    let mut request = Request::new(args, None, &by_term);
    let (classes, has_intercept) = survey(&request, &formula, &frame)?;
    request.strategy = strategy(args, classes)?;
    request.has_intercept = has_intercept;
    request.is_search = formula.has_own_penalties();

    let rows = Rows::<f64>::Frame(&frame, &formula);
    let mut trained = train(&request, &rows)?;
    if args.calibrate {
        let _bar = Bar::of_waiting("calibrating");
        let calibrated = train(&request.then(Verb::Calibrate, &trained), &rows)?;
        (trained.fits, trained.pipeline) = (calibrated.fits, calibrated.pipeline);
    }
    if args.aim().is_some() {
        let _bar = Bar::of_waiting("choosing the threshold");
        trained.held_out = train(&request.then(Verb::CrossEvaluate, &trained), &rows)?.held_out;
    }
    let model = trained
        .pipeline
        .take()
        .ok_or_else(|| wrong_call("the formula gave no model"))?;
    let rows = frame.rows() - model.formula().dropped_rows();
    Ok(Fitted {
        saved: Saved::Formula(model),
        trained,
        rows,
        dropped: whole.rows() - rows,
        training: Some(later::Rows::Frame(frame)),
    })
}

fn read(args: &FitArgs, input: Input) -> Result<Frame> {
    let changes_columns = args.feature_flag().is_some() || !args.reading.amounts.is_empty();
    if input.format == Format::Parquet && !changes_columns {
        return parquet::read_frame(&input, &args.reading);
    }
    // As numbers, the strata or the clusters `1.1` and `1.10` would be one.
    let groups = args
        .strata
        .iter()
        .chain(&args.cluster)
        .filter(|name| !is_in_formula(args, name));
    let needed = Vec::from_iter(args.label.iter().chain(args.roles()));
    let reader = column_reader(args, input.format, &needed)
        .categorical(args.categorical.iter().chain(groups));
    as_text(args, input)?.read_frame(&reader)
}

fn is_in_formula(args: &FitArgs, column: &str) -> bool {
    let text = args.formula.as_deref().unwrap_or_default().to_lowercase();
    let is_part = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
    let column = column.to_lowercase();
    text.match_indices(&column).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + column.len()..].starts_with(is_part)
    })
}

/// The column of `--cluster` or of `--time`, which the formula knows nothing of.
fn fold_column(args: &FitArgs) -> Option<&String> {
    args.cluster.as_ref().or(args.time.as_ref())
}

/// With `--drop-incomplete`, only the rows that have a value there.
fn rows_with_a_fold(args: &FitArgs, frame: &Frame) -> Result<Frame> {
    let Some(name) = fold_column(args).filter(|_| args.reading.drop_incomplete) else {
        return Ok(frame.clone());
    };
    let present = frame
        .column(name)?
        .enumerate()
        .filter(|(_, cell)| *cell != Cell::Missing);
    frame.select_rows(&Vec::from_iter(present.map(|(row, _)| row)))
}

fn formula(args: &FitArgs, frame: &Frame) -> Result<Formula> {
    let mut text = match &args.formula {
        Some(text) => text.clone(),
        None if args.auto => {
            let others = Vec::from_iter(args.roles().map(String::as_str));
            Formula::automatic_without(frame, label(args, frame)?, &others)?.to_string()
        }
        None => Formula::of(label(args, frame)?, Predictor::all_columns())?.to_string(),
    };
    let has_all_columns = text
        .split(|letter: char| letter.is_whitespace() || "~+-*:()^".contains(letter))
        .any(|word| word == ".");
    if let Some(name) =
        fold_column(args).filter(|name| has_all_columns && !is_in_formula(args, name))
    {
        text += &format!(" - {}", Predictor::column(name));
    }
    if args.no_intercept {
        text += " - 1";
    }
    if args.auto {
        console::note(format_args!(
            "--auto stands for: --impute --average-unseen --formula '{}'",
            printable(&text).replace('\'', r"'\''")
        ));
    }
    Ok(with_options(args, Formula::new(text)?))
}

/// That of `--label`, or the column `label`, or else the last that has no other part.
fn label<'a>(args: &'a FitArgs, frame: &'a Frame) -> Result<&'a str> {
    let others = || {
        frame
            .names()
            .filter(|name| args.roles().all(|role| !role.eq_ignore_ascii_case(name)))
    };
    let label = args
        .label
        .as_deref()
        .or(others().find(|name| name.eq_ignore_ascii_case("label")));
    let last = || others().last().filter(|_| args.columns.is_empty());
    label
        .or_else(last)
        .ok_or_else(|| wrong_call("name the column of labels with --label"))
}

fn with_options(args: &FitArgs, mut formula: Formula) -> Formula {
    formula = args.pool_rare.into_iter().fold(formula, Formula::pool_rare);
    formula = args
        .event
        .as_deref()
        .into_iter()
        .fold(formula, Formula::event);
    formula = args.trials.iter().fold(formula, Formula::trials);
    if args.impute || args.auto {
        formula = formula.impute();
    }
    if args.reading.drop_incomplete {
        formula = formula.drop_incomplete();
    }
    if args.average_unseen || args.auto {
        formula = formula.average_unseen();
    }
    formula
}

/// What the choice of a learner rests on: the number of classes, and whether a strategy's members are to have an intercept.
fn survey(request: &Request<'_>, formula: &Formula, frame: &Frame) -> Result<(usize, bool)> {
    let encoded = |formula: &Formula| {
        let (fitted, data) = match &request.args.strata {
            Some(column) => request
                .pipeline(formula, Conditional::new(LogisticRegression::new()))
                .strata(column)
                .encode(frame)?,
            None => request
                .pipeline(formula, LogisticRegression::new())
                .encode(frame)?,
        };
        Ok((
            BTreeSet::from_iter(data.labels()).len(),
            fitted.has_intercept(),
        ))
    };
    // Two classes need no strategy, and the response alone shows them in a fraction of the time.
    let text = formula.to_string();
    let response = Formula::new(format!(
        "{} ~ 1",
        text.split('~').next().unwrap_or_default()
    ));
    match response.and_then(|response| encoded(&with_options(request.args, response))) {
        Ok((2, _)) => Ok((2, true)),
        _ => encoded(formula)
            .map(|(classes, has_intercept)| (classes, has_intercept || classes <= 2)),
    }
}
