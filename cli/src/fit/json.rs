//! The object that `fit --json` prints. Its lists are written as they are made, since they may have millions of entries.

use logitron::io::Class;
use logitron::{AnyModel, Gap, Result, Validation};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::trained::Penalty;
use super::{Fitted, Tested};
use crate::args::FitArgs;
use crate::saved::Saved;
use crate::show::add_own_penalties;
use crate::{console, judge};

/// The items of the iterator that a function makes.
struct List<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<F> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct Object<F, M> {
    #[serde(flatten)]
    facts: Value,
    features: F,
    fits: M,
}

#[derive(Serialize)]
struct Fit<'a> {
    #[serde(flatten)]
    facts: Value,
    #[serde(serialize_with = "by_rows")]
    coefficients: &'a AnyModel<Class>,
}

fn by_rows<S: Serializer>(model: &&AnyModel<Class>, out: S) -> Result<S::Ok, S::Error> {
    let matrix = &*model.coefficients();
    out.collect_seq(
        (0..matrix.nrows())
            .map(|row| List(move || (0..matrix.ncols()).map(move |column| matrix[(row, column)]))),
    )
}

fn fit(((l1, l2), model): &(Penalty, AnyModel<Class>)) -> Fit<'_> {
    let report = model.report();
    let mut facts = json!({
        "l1": l1,
        "l2": l2,
        "intercept": model.intercepts().as_slice(),
        "objective": report.objective(),
        "termination": report.termination().to_string(),
        "passes": report.passes(),
        "methods": report.methods(),
        "gap": report.gap().map(Gap::value),
        "gap_proved": report.gap().is_some_and(Gap::is_proved),
    });
    add_own_penalties(&mut facts, report.own_penalties());
    if let Some(thresholds) = model.thresholds() {
        facts["thresholds"] = thresholds.into();
    }
    Fit {
        facts,
        coefficients: model,
    }
}

pub fn print(args: &FitArgs, fitted: &Fitted, tested: Option<&Tested>) -> Result<()> {
    let Fitted { saved, trained, .. } = fitted;
    let event = saved.model().event();
    let mut facts = json!({
        "rows": fitted.rows,
        "classes": saved.listed_names(),
        "event": event.map(Class::to_string),
        "fit_seconds": trained.seconds,
    });
    if let Saved::Formula(model) = saved {
        facts["formula"] = model.formula().text().into();
    }
    if let Some(threshold) = saved.model().threshold() {
        facts["threshold"] = threshold.into();
    }
    if args.reading.drop_incomplete {
        facts["dropped_rows"] = fitted.dropped.into();
    }
    if let Some(tested) = tested {
        facts["test_error"] = tested.error_rate.into();
        facts["test"] = tested
            .judged
            .evaluation
            .as_ref()
            .ok()
            .map(|evaluation| judge::json(evaluation, event))
            .transpose()?
            .into();
    }
    if let Some(tuning) = &trained.tuning {
        let point = |((l1, l2), held_out): &(Penalty, Validation)| json!({"l1": l1, "l2": l2, "loss": held_out.mean(), "standard_error": held_out.standard_error()});
        facts["cv"] = tuning.curve.iter().map(point).collect();
    }
    if let Some(inference) = &trained.inference {
        facts["inference"] = inference.json.clone();
    }
    let name = saved.feature_namer();
    console::print_json(&Object {
        facts,
        features: List(|| (0..saved.model().feature_count()).map(&name)),
        fits: List(|| trained.fits.iter().map(fit)),
    })
}
