//! What `fit` prints for a reader.

use std::io::Write;

use logitron::Result;

use super::{Fitted, Tested};
use crate::args::FitArgs;
use crate::console::write_columns;
use crate::show::{write_coefficients, write_facts};
use crate::truth::evaluate;

pub fn write(
    out: &mut dyn Write,
    args: &FitArgs,
    fitted: &Fitted,
    tested: Option<&Tested>,
) -> Result<()> {
    let Fitted {
        saved,
        trained,
        rows,
        dropped,
        ..
    } = fitted;
    let left_out = if args.reading.drop_incomplete {
        format!(", without {dropped} incomplete ones")
    } else {
        String::new()
    };
    let mut facts = vec![
        ("rows", format!("{rows}{left_out}")),
        ("time", format!("{:.3} ms", 1e3 * trained.seconds)),
    ];
    let on_training = fitted
        .training
        .as_ref()
        .and_then(|rows| evaluate(saved, rows).and_then(|all| all.confusion()).ok());
    let rates = [
        (
            "training",
            on_training.map(|confusion| 1.0 - confusion.accuracy()),
        ),
        ("test", tested.map(|tested| tested.error_rate)),
    ];
    let errors = Vec::from_iter(
        rates
            .iter()
            .filter_map(|(rows, rate)| rate.map(|rate| format!("{:.2}% in {rows}", 100.0 * rate))),
    );
    facts.extend((!errors.is_empty()).then(|| ("error", errors.join(", "))));
    write_facts(out, saved, &facts)?;

    if let Some(tuning) = &trained.tuning {
        writeln!(out, "\n{}", tuning.table.trim_end())?;
    }
    if trained.fits.len() > 1 {
        write_path(out, fitted)?;
    }
    match &trained.inference {
        Some(inference) => writeln!(out, "\n{}", inference.text.trim_end())?,
        None => write_coefficients(out, saved, None)?,
    }
    if let Some(Ok(evaluation)) = tested.map(|tested| &tested.judged.evaluation) {
        writeln!(
            out,
            "\nOn the test file: {}",
            evaluation.to_string().trim_end()
        )?;
    }
    Ok(())
}

fn write_path(out: &mut dyn Write, fitted: &Fitted) -> Result<()> {
    let mut lines = vec![
        ["l1", "l2", "non-zero", "objective", "fit"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for ((l1, l2), model) in &fitted.trained.fits {
        let non_zeros = model
            .coefficients()
            .iter()
            .filter(|&&value| value != 0.0)
            .count();
        let report = model.report();
        lines.push(vec![
            format!("{l1:.3e}"),
            format!("{l2:.3e}"),
            non_zeros.to_string(),
            format!("{:.6}", report.objective()),
            report.termination().to_string(),
        ]);
    }
    writeln!(out, "\nThe path, whose last fit is the model:")?;
    write_columns(out, &lines)
}
