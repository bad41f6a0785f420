//! The JSON object and the readable summary.

use std::fmt::Write as _;
use std::io::Write as _;

use logitron::{Estimate, Real, Term};
use serde_json::{Value, json};

use crate::learner::Trained;
use crate::options::Options;
use crate::{Input, Outcome};

/// Prints, and takes a closed pipe as the reader having seen enough.
pub fn print(text: &str) -> Outcome<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn names(input: &Input) -> Vec<String> {
    input
        .coding
        .feature_names()
        .unwrap_or_else(|| (0..input.coding.features()).map(|column| format!("x{column}")).collect())
}

pub fn json<T: Real>(options: &Options, input: &Input, trained: &Trained<T>, test_error: Option<f64>) -> String {
    let fits = trained.fits.iter().zip(&options.l1).map(|(fit, l1)| {
        let (coefficients, intercepts, report) = fit.parts();
        json!({
            "l1": l1,
            "l2": options.l2(),
            "intercept": intercepts.iter().map(|b| b.to_f64()).collect::<Value>(),
            "coefficients": coefficients.row_iter().map(|row| row.iter().map(|w| w.to_f64()).collect::<Value>()).collect::<Value>(),
            "objective": report.objective(),
            "termination": report.termination().to_string(),
            "passes": report.passes(),
        })
    });
    let classes: Vec<String> = trained.fits[0].classes().iter().map(ToString::to_string).collect();
    let mut object = json!({"rows": input.rows, "features": names(input), "classes": classes, "fit_seconds": trained.seconds, "fits": fits.collect::<Value>()});
    if options.drop_incomplete {
        object["dropped_rows"] = input.dropped.into();
    }
    if let Some(error) = test_error {
        object["test_error"] = error.into();
    }
    if let Some(inference) = &trained.inference {
        let terms = inference.terms();
        let column = |read: fn(Estimate) -> f64| terms.iter().map(|term| term.estimate().map(read)).collect::<Value>();
        object["inference"] = json!({
            "terms": terms.iter().map(Term::name).collect::<Value>(),
            "estimate": column(Estimate::value),
            "standard_error": column(Estimate::standard_error),
            "log_likelihood": inference.log_likelihood(),
        });
    }
    object.to_string()
}

pub fn summary<T: Real>(
    options: &Options,
    input: &Input,
    trained: &Trained<T>,
    test_error: Option<f64>,
) -> Outcome<String> {
    let (mut text, features) = (String::new(), input.coding.features());
    let classes: Vec<String> = trained.fits[0].classes().iter().map(|class| format!("{class:?}")).collect();
    writeln!(text, "{} rows, {features} features, classes {}", input.rows, classes.join(", "))?;
    if options.drop_incomplete {
        writeln!(text, "left out {} incomplete rows", input.dropped)?;
    }
    for (fit, l1) in trained.fits.iter().zip(&options.l1) {
        let (coefficients, _, report) = fit.parts();
        let used = coefficients.iter().filter(|w| w.to_f64() != 0.0).count();
        writeln!(text, "l1 = {l1}, l2 = {}, {used} non-zero coefficients: {report}", options.l2())?;
    }
    writeln!(text, "fitted in {:.3} ms", trained.seconds * 1e3)?;
    if let Some(error) = test_error {
        writeln!(text, "test error {error:.4}")?;
    }
    let (coefficients, intercepts, _) = trained.fits[trained.fits.len() - 1].parts();
    if let Some(inference) = &trained.inference {
        write!(text, "\n{inference}")?;
    } else if intercepts.len() <= 6 && features <= 60 {
        let cells = |values: &[T]| values.iter().map(|value| format!("{:>14.5e}", value.to_f64())).collect::<String>();
        writeln!(text, "\n{:28}{}", "intercept", cells(intercepts.as_slice()))?;
        for (name, column) in names(input).iter().zip(coefficients.as_slice().chunks(intercepts.len())) {
            writeln!(text, "{:28}{}", name.escape_debug().to_string(), cells(column))?;
        }
    } else {
        writeln!(text, "add --json for the coefficients")?;
    }
    Ok(text)
}
