//! `logitron export`.

use std::io::Write;

use logitron::io::csv_cell;
use logitron::{Error, ErrorKind, Result};

use crate::advice::{refuse_if, wrong_call};
use crate::args::{ExportArgs, ExportForm};
use crate::console::{self, printable, write_json};
use crate::files::Output;
use crate::input::has_ending;
use crate::saved::Saved;

const CSV_HEADER: &str = "feature,toward,coefficient\n";

pub fn run(args: &ExportArgs) -> Result<()> {
    let named = |ending: &str| {
        args.output
            .as_ref()
            .is_some_and(|path| has_ending(path, ending))
    };
    let form = match args.to {
        Some(form) => form,
        None if named("onnx") => ExportForm::Onnx,
        None if named("csv") => ExportForm::Csv,
        None => {
            return Err(wrong_call(
                "say what to write: --to onnx, --to liblinear or --to csv",
            ));
        }
    };
    let output = Output::new(args.output.as_deref(), &[&args.model], |head| {
        has_form(head, form)
    })?;
    refuse_if(
        form == ExportForm::Onnx && output.is_terminal(),
        "ONNX is no text for a terminal: name a file with --output",
    )?;
    let saved = Saved::load(&args.model)?;
    output.write(|out| match (form, &saved) {
        (ExportForm::Csv, _) => write_coefficients(out, &saved),
        (ExportForm::Onnx, Saved::Formula(model)) => Ok(out.write_all(&model.to_onnx()?)?),
        (ExportForm::Onnx, Saved::Coded(_, model)) => Ok(out.write_all(&model.to_onnx()?)?),
        (ExportForm::Liblinear, Saved::Coded(_, model)) => model.write_liblinear(out),
        (ExportForm::Liblinear, Saved::Formula(_)) => Err(Error::new(
            ErrorKind::Unsupported,
            "LIBLINEAR cannot make the features of a formula: export --to onnx, which takes the raw columns",
        )),
    })?;
    if let Saved::Coded(Some(coding), _) = &saved
        && form != ExportForm::Csv
        && coding.label().is_some()
    {
        let first = printable(&saved.feature_namer()(0));
        console::note(format_args!(
            "it takes features by position, from `{first}` on, in the order of export --to csv"
        ));
    }
    Ok(())
}

fn has_form(head: &[u8], form: ExportForm) -> bool {
    match form {
        // The producer's name follows the version, in the first few bytes.
        ExportForm::Onnx => head.get(2..12) == Some(b"\x12\x08logitron"),
        ExportForm::Liblinear => head.starts_with(b"solver_type "),
        ExportForm::Csv => head.starts_with(CSV_HEADER.as_bytes()),
    }
}

fn write_coefficients(out: &mut dyn Write, saved: &Saved) -> Result<()> {
    let (coefficients, name) = (saved.model().coefficients(), saved.feature_namer());
    let scores = Vec::from_iter(
        saved
            .model()
            .score_names()
            .iter()
            .map(|score| csv_cell(score).into_owned()),
    );
    out.write_all(CSV_HEADER.as_bytes())?;
    let mut write = |name: &str, values: &[f64]| -> Result<()> {
        for (score, value) in scores.iter().zip(values) {
            write!(out, "{},{score},", csv_cell(name))?;
            write_json(out, value)?;
            writeln!(out)?;
        }
        Ok(())
    };
    saved
        .constants()
        .iter()
        .try_for_each(|(name, values)| write(name, values))?;
    coefficients
        .column_iter()
        .enumerate()
        .try_for_each(|(column, values)| write(&name(column), values.as_slice()))
}
