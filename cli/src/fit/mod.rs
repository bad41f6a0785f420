//! `logitron fit`.

mod by_column;
mod family;
mod frames;
mod inference;
mod json;
mod layout;
mod learner;
mod request;
mod summary;
mod tables;
mod trained;

use std::path::Path;

use logitron::Result;

use crate::advice::within;
use crate::args::{Decision, FitArgs, TruthColumns};
use crate::input::Input;
use crate::later::{LaterFile, Rows};
use crate::saved::{Saved, has_saved_part};
use crate::scoring::Scoring;
use crate::truth::{self, Judged};
use crate::{console, files, pictures, predict};
use trained::Trained;

/// A fit, with what the output says of its rows.
struct Fitted {
    saved: Saved,
    trained: Trained,
    rows: usize,
    dropped: usize,
    /// The rows themselves, unless they were streamed.
    training: Option<Rows>,
}

/// How the model does on the file of `--test`.
struct Tested {
    error_rate: f64,
    judged: Judged,
}

pub fn run(args: &FitArgs) -> Result<()> {
    args.check()?;
    if let (Some(model), Some(file)) = (&args.load, &args.file) {
        return predict::labels(args, model, file);
    }
    let inputs = Vec::from_iter(
        args.file
            .iter()
            .chain(&args.test)
            .map(|path| path.as_path()),
    );
    if let Some(path) = &args.save {
        files::check_target(path, &inputs, has_saved_part)?;
    }
    args.plot
        .as_deref()
        .map_or(Ok(()), pictures::check_folder)?;

    if (args.standardize || args.raw_units) && !args.is_penalized() {
        console::note("--standardize and --raw-units change only a penalty, and this fit has none");
    }
    let input = match &args.file {
        Some(path) => Input::open(path, args.reading.format, None)?,
        None => {
            console::note(
                "no file is named, so this is the Wisconsin breast-cancer data (W. Wolberg, W. N. Street, O. Mangasarian)",
            );
            Input::built_in(args.reading.format)?
        }
    };
    args.reading.check(input.format, args.column_flag())?;
    let mut fitted = if args.formula_flag().is_some() {
        frames::fit(args, input)?
    } else {
        tables::fit(args, input)?
    };

    let threshold = match args.aim().zip(fitted.trained.held_out.as_ref()) {
        Some((aim, held_out)) => Some(held_out.threshold_for(aim)?),
        None => args.threshold,
    };
    fitted.saved = fitted.saved.decided_by(&Decision {
        event: None,
        threshold,
    })?;
    // Saving comes first, so that a fault in the test file does not cost the fit.
    if let Some(path) = &args.save {
        fitted.saved.save(path)?;
    }
    let tested = args
        .test
        .as_deref()
        .map(|path| test(args, &fitted.saved, path))
        .transpose()?;
    if let Some(folder) = &args.plot {
        draw(&mut fitted, tested.as_ref(), folder)?;
    }
    if args.json {
        json::print(args, &fitted, tested.as_ref())
    } else {
        console::print(|out| summary::write(out, args, &fitted, tested.as_ref()))
    }
}

fn test(args: &FitArgs, saved: &Saved, path: &Path) -> Result<Tested> {
    // A test file may lack the weights of the training file. Its rows then count alike.
    let truth = TruthColumns {
        label: args.label.clone(),
        weight: None,
    };
    let reading = args
        .reading
        .of_the_test_file(matches!(saved, Saved::Formula(_)));
    let file = LaterFile::open(path, saved, &reading, &truth)?;
    let name = file.name();
    let weights = args.weight.as_deref();
    let rows = match (file.read_whole()?, weights) {
        (Rows::Frame(frame), Some(name)) if frame.column(name).is_err() => {
            let ones = std::iter::repeat_n(1, frame.rows());
            Rows::Frame(frame.with(name, ones)?)
        }
        (rows, _) => rows,
    };
    let tested = || {
        let judged = truth::judge(
            Scoring::new(saved, args.reading.drop_incomplete),
            rows,
            weights,
        )?;
        judged.guesses.note();
        Ok(Tested {
            error_rate: judged.error_rate()?,
            judged,
        })
    };
    tested().map_err(|error: logitron::Error| within(name, error))
}

/// The model is judged on the test file, or else on held-out folds, or else on its training rows.
fn draw(fitted: &mut Fitted, tested: Option<&Tested>, folder: &Path) -> Result<()> {
    let mut pictures = std::mem::take(&mut fitted.trained.pictures);
    let judgement = match (tested, &fitted.trained.held_out, &fitted.training) {
        (Some(tested), ..) => Some(("", tested.judged.evaluation.clone())),
        (None, Some(held_out), _) => Some(("held-out-", Ok(held_out.clone()))),
        (None, None, Some(rows)) if !fitted.saved.model().is_conditional() => {
            Some(("training-", truth::evaluate(&fitted.saved, rows)))
        }
        _ => None,
    };
    match judgement {
        Some((prefix, Ok(evaluation))) => {
            pictures.add_judgement(prefix, &evaluation, fitted.saved.model().event())?
        }
        Some((prefix, Err(error))) => pictures.add(&format!("{prefix}roc"), Err(error)),
        None => {}
    }
    pictures.save(folder)
}
