//! The JSON object and the readable summary.

use std::fmt::Write as _;
use std::io::Write as _;

use logitron::io::Class;
use logitron::{AnyModel, Gap, Validation};
use serde_json::{Value, json};

use crate::learner::Trained;
use crate::options::{Options, Strategy};
use crate::saved::columns;
use crate::{Errors, Input, Outcome};

/// Prints, and takes a closed pipe as the reader having seen enough.
pub fn print(text: &str) -> Outcome<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn report(
    options: &Options,
    input: &Input,
    trained: &Trained,
    errors: &Errors,
) -> Outcome<String> {
    if options.json {
        json(options, input, trained, errors.test)
    } else {
        summary(options, input, trained, errors)
    }
}

fn names(input: &Input) -> Vec<String> {
    (input.names)().unwrap_or_else(|| {
        (0..input.features)
            .map(|column| format!("x{column}"))
            .collect()
    })
}

fn json(
    options: &Options,
    input: &Input,
    trained: &Trained,
    test_error: Option<f64>,
) -> Outcome<String> {
    /// A JSON value takes 32 bytes until it is printed, so this many take 2 GB.
    const MANY: usize = 1 << 26;
    let numbers = input.features * (2 + trained.fits.len() * trained.fits[0].intercepts().len());
    let mut room = Vec::<Value>::new();
    if numbers > MANY && room.try_reserve_exact(2 * numbers).is_err() {
        return Err("the system refuses the memory to list every coefficient: leave out --json, and use --save".into());
    }
    drop(std::hint::black_box(room));
    let fits = trained.fits.iter().zip(&trained.penalties).map(|(fit, (l1, l2))| {
        let report = fit.report();
        let mut object = json!({
            "l1": l1,
            "l2": l2,
            "intercept": fit.intercepts().as_slice(),
            "coefficients": fit.coefficients().row_iter().map(|row| row.iter().copied().collect::<Value>()).collect::<Value>(),
            "objective": report.objective(),
            "termination": report.termination().to_string(),
            "passes": report.passes(),
            "methods": report.methods(),
            "gap": report.gap().map(Gap::value),
            "gap_proved": report.gap().is_some_and(Gap::is_proved),
        });
        fit.thresholds().inspect(|&thresholds| object["thresholds"] = thresholds.into());
        object
    });
    let classes: Vec<String> = columns(&trained.fits[0])
        .into_iter()
        .map(|(_, name)| name)
        .collect();
    let mut object = json!({"rows": input.rows, "features": names(input), "classes": classes, "fit_seconds": trained.seconds, "fits": fits.collect::<Value>()});
    object["event"] = trained.fits[0].event().map(ToString::to_string).into();
    if options.drop_incomplete {
        object["dropped_rows"] = input.dropped.into();
    }
    if let Some(error) = test_error {
        object["test_error"] = error.into();
    }
    if let Some(tuning) = &trained.tuning {
        let point = |((l1, l2), held_out): &((f64, f64), Validation)| json!({"l1": l1, "l2": l2, "loss": held_out.mean(), "standard_error": held_out.standard_error()});
        object["cv"] = tuning.curve.iter().map(point).collect();
    }
    if let Some(inference) = &trained.inference {
        object["inference"] = inference.json.clone();
    }
    Ok(format!("{object}\n"))
}

fn summary(
    options: &Options,
    input: &Input,
    trained: &Trained,
    errors: &Errors,
) -> Outcome<String> {
    let (mut text, features) = (String::new(), input.features);
    let classes: Vec<String> = columns(&trained.fits[0])
        .iter()
        .map(|&(place, _)| format!("{:?}", trained.fits[0].classes()[place]))
        .collect();
    if options.file.is_none() {
        writeln!(
            text,
            "Wisconsin breast-cancer data (W. Wolberg, W. N. Street, O. Mangasarian)"
        )?;
    }
    let column = input
        .label
        .map(|label| format!(" in the column `{label}`"))
        .unwrap_or_default();
    writeln!(
        text,
        "{} rows, {features} features, classes {}{column}",
        input.rows,
        classes.join(", ")
    )?;
    if options.drop_incomplete {
        writeln!(text, "left out {} incomplete rows", input.dropped)?;
    }
    text.extend(trained.tuning.iter().map(|tuning| tuning.table.as_str()));
    for (fit, (l1, l2)) in trained.fits.iter().zip(&trained.penalties) {
        let (used, report) = (
            fit.coefficients().iter().filter(|&&w| w != 0.0).count(),
            fit.report(),
        );
        writeln!(
            text,
            "l1 = {l1}, l2 = {l2}: {used} non-zero coefficients\n  {report}"
        )?;
    }
    writeln!(text, "fitted in {:.3} ms", trained.seconds * 1e3)?;
    for (name, error) in [("training", errors.training), ("test", errors.test)] {
        error.map_or(Ok(()), |error| {
            writeln!(text, "{name} error {:.2}%", 100.0 * error)
        })?;
    }
    let last = &trained.fits[trained.fits.len() - 1];
    let (coefficients, intercepts) = (last.coefficients(), last.intercepts());
    if let Some(inference) = &trained.inference {
        writeln!(text, "\n{}", inference.text.trim_end())?;
    } else if let Some(thresholds) = last.thresholds().filter(|_| features <= 60) {
        let names = classes
            .windows(2)
            .map(|pair| pair.join("|"))
            .chain(names(input));
        let rows = names
            .zip(thresholds.iter().chain(coefficients.iter()))
            .map(|(name, value)| (name, vec![decimal(value)]));
        write!(
            text,
            "\n{}",
            grid(&["estimate".to_owned()], &rows.collect::<Vec<_>>())
        )?;
    } else if intercepts.len() <= 6 && features <= 60 {
        let names = ["intercept".to_owned()].into_iter().chain(names(input));
        let values = [intercepts.as_slice()]
            .into_iter()
            .chain(coefficients.as_slice().chunks(intercepts.len()));
        let rows = names
            .zip(values)
            .map(|(name, values)| (name, values.iter().map(decimal).collect()));
        write!(
            text,
            "\n{}",
            grid(
                &headings(options, &classes, last),
                &rows.collect::<Vec<_>>()
            )
        )?;
    } else {
        writeln!(text, "add --json for the coefficients")?;
    }
    Ok(text)
}

/// The class that each row of coefficients speaks for.
fn headings(options: &Options, classes: &[String], model: &AnyModel<Class>) -> Vec<String> {
    if let [first, second] = classes
        && model.event() == model.classes().first()
    {
        return vec![format!("{first} vs {second}")];
    }
    if classes.len() > 2 && options.strategy != Some(Strategy::Ovo) {
        return classes.to_vec();
    }
    let later = |(a, first): (usize, _)| {
        classes[a + 1..]
            .iter()
            .map(move |second| format!("{second} vs {first}"))
    };
    (0..).zip(classes).flat_map(later).collect()
}

fn decimal(&value: &f64) -> String {
    if value == 0.0 || (1e-3..1e6).contains(&value.abs()) {
        format!("{value:.6}")
    } else {
        format!("{value:.3e}")
    }
}

/// Named rows of cells, lined up under their headings.
fn grid(headings: &[String], rows: &[(String, Vec<String>)]) -> String {
    let left = rows
        .iter()
        .map(|(name, _)| name.chars().count())
        .max()
        .unwrap_or(0)
        .min(60);
    let width = headings
        .iter()
        .map(|heading| heading.chars().count())
        .fold(14, usize::max)
        .min(60);
    let line = |name: &str, cells: &[String]| {
        let cells: String = cells
            .iter()
            .map(|cell| format!("  {cell:>width$}"))
            .collect();
        format!("{:left$}{cells}\n", name.replace(char::is_control, " "))
    };
    rows.iter().fold(line("", headings), |text, (name, cells)| {
        text + &line(name, cells)
    })
}
