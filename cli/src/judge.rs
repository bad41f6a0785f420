//! `logitron test`.

use std::path::Path;

use logitron::io::Class;
use logitron::{Error, ErrorKind, Estimate, Evaluation, Result, Term, Terms};
use serde_json::{Value, json};

use crate::advice::{refuse_if, within};
use crate::args::{Decision, TestArgs};
use crate::console;
use crate::later::LaterFile;
use crate::pictures::{self, Pictures};
use crate::saved::Saved;
use crate::scoring::Scoring;
use crate::truth::{Judged, judge};

pub fn run(args: &TestArgs) -> Result<()> {
    refuse_if(
        args.against.is_some() && !args.file.is_file() && !args.file.is_dir(),
        "--against reads the rows once for each model: give the name of a file",
    )?;
    refuse_if(
        args.level
            .is_some_and(|level| !(level > 0.0 && level < 1.0)),
        "--level is a share: give a number between 0 and 1, such as 0.9",
    )?;
    args.plot
        .as_deref()
        .map_or(Ok(()), pictures::check_folder)?;
    let (saved, judged) = measure(args, &args.model, &args.decision)?;
    judged.guesses.note();
    let evaluation = judged.evaluation?;

    let mut differences = None;
    if let Some(other) = &args.against {
        let decision = Decision {
            event: saved.model().event().map(Class::to_string),
            threshold: None,
        };
        let (_, theirs) = measure(args, other, &decision)?;
        if theirs.dropped != judged.dropped {
            let message =
                "the two models leave out different rows: remove the incomplete ones from the file";
            return Err(Error::new(ErrorKind::Shape, message));
        }
        differences = Some(evaluation.compare(&theirs.evaluation?)?);
    }
    if let Some(folder) = &args.plot {
        let mut pictures = Pictures::default();
        pictures.add_judgement("", &evaluation, saved.model().event())?;
        pictures.save(folder)?;
    }

    if args.json {
        let mut object = json(&evaluation, saved.model().event())?;
        object["threshold"] = saved.model().threshold().into();
        if args.reading.drop_incomplete {
            object["dropped_rows"] = judged.dropped.into();
        }
        if let Some(differences) = &differences {
            object["against"] = differences_as_json(differences);
        }
        return console::print_json(&object);
    }
    console::print(|out| {
        if args.reading.drop_incomplete {
            writeln!(out, "left out {} incomplete rows", judged.dropped)?;
        }
        writeln!(out, "{}", evaluation.to_string().trim_end())?;
        if let Some((differences, other)) = differences.as_ref().zip(args.against.as_ref()) {
            writeln!(
                out,
                "\nAgainst {}\n{}",
                other.display(),
                differences.to_string().trim_end()
            )?;
        }
        Ok(())
    })
}

fn measure(args: &TestArgs, model: &Path, decision: &Decision) -> Result<(Saved, Judged)> {
    let saved = Saved::load(model)?.decided_by(decision)?;
    refuse_if(
        matches!(saved, Saved::Formula(_))
            && (args.truth.label.is_some() || args.truth.weight.is_some()),
        "this model has a formula, and goes by the columns that it was fitted with: leave out --label and --weight",
    )?;
    let file = LaterFile::open(&args.file, &saved, &args.reading, &args.truth)?;
    let name = file.name();
    let judged = judge(
        Scoring::new(&saved, args.reading.drop_incomplete),
        file.read_whole()?,
        None,
    );
    let mut judged = judged.map_err(|error| within(&name, error))?;
    let at_level = |evaluation| {
        args.level
            .into_iter()
            .try_fold(evaluation, Evaluation::level)
    };
    judged.evaluation = judged
        .evaluation
        .map_err(|error| within(&name, error))
        .and_then(at_level);
    Ok((saved, judged))
}

/// A measure that the model or the rows do not allow is null.
pub fn json(evaluation: &Evaluation<Class>, event: Option<&Class>) -> Result<Value> {
    let confusion = evaluation.confusion()?;
    let counts = confusion
        .counts()
        .row_iter()
        .map(|row| Value::from_iter(row.iter().copied()));
    let of_class = |class: &Class| json!({"class": class.to_string(), "precision": confusion.precision(class), "recall": confusion.recall(class), "f1": confusion.f1(class)});
    let mut rows = evaluation.rows();
    rows.dedup();
    Ok(json!({
        "rows": rows.len(),
        "classes": Value::from_iter(confusion.classes().iter().map(Class::to_string)),
        "event": event.map(Class::to_string),
        "accuracy": confusion.accuracy(),
        "balanced_accuracy": confusion.balanced_accuracy(),
        "log_loss": evaluation.log_loss().ok(),
        "brier_score": evaluation.brier_score().ok(),
        "auc": evaluation.auc().ok(),
        "auc_interval": evaluation.auc_interval().ok(),
        "average_precision": evaluation.average_precision().ok(),
        "calibration_slope": evaluation.calibration_slope().ok().map(Estimate::value),
        "calibration_intercept": evaluation.calibration_intercept().ok().map(Estimate::value),
        "confusion": Value::from_iter(counts),
        "by_class": Value::from_iter(confusion.classes().iter().map(of_class)),
    }))
}

fn differences_as_json(differences: &Terms) -> Value {
    let line = |term: &Term| {
        let estimate = term.estimate();
        json!({
            "measure": term.name(),
            "difference": estimate.map(Estimate::value),
            "interval": estimate.map(Estimate::interval),
            "p_value": estimate.map(Estimate::p_value),
        })
    };
    differences.iter().map(line).collect()
}
