//! The coefficient table and its tests, as text or as JSON.

use logitron::io::Class;
use logitron::{
    Analysis, AnyModel, Estimate, Inference, Model, OwnPenalty, PipelineModel, Result, Robust,
    Term, TermTest,
};
use serde_json::{Value, json};

use crate::advice::with_flags;
use crate::args::{FitArgs, Sandwich, WeightKind};
use crate::console;
use crate::pictures::{MOST_OF_A_KIND, Pictures};
use crate::show::add_own_penalties;

/// What `--inference` adds to the output. Only the form that will be printed is made.
#[derive(Default)]
pub struct Tables {
    pub json: Value,
    pub text: String,
    /// With a formula, the model of the table's own estimates, which have all their digits.
    pub model: Option<PipelineModel>,
    pub pictures: Pictures,
}

/// Each row is a unit, as in R's `vcovHC`, unless the weights are said to be counts.
fn robust(args: &FitArgs) -> Option<Robust> {
    let by_row = args.weights_are != Some(WeightKind::Counts);
    args.robust.map(|kind| match (kind, by_row) {
        (Sandwich::Hc0, true) => Robust::Hc0ByRow,
        (Sandwich::Hc1, true) => Robust::Hc1ByRow,
        (Sandwich::Hc2, true) => Robust::Hc2ByRow,
        (Sandwich::Hc3, true) => Robust::Hc3ByRow,
        (Sandwich::Hc0, false) => Robust::Hc0,
        (Sandwich::Hc1, false) => Robust::Hc1,
        (Sandwich::Hc2, false) => Robust::Hc2,
        (Sandwich::Hc3, false) => Robust::Hc3,
        (Sandwich::Quasi, _) => Robust::QuasiBinomial,
    })
}

pub fn of_features<S>(args: &FitArgs, fit: Inference<'_, Class, S>) -> Result<Tables> {
    let fit = robust(args).into_iter().try_fold(fit, Inference::robust)?;
    let mut tables = coefficients(args, &fit);
    if args.plot.is_some() {
        tables
            .pictures
            .add("coefficients", Ok(fit.table().forest_plot()));
    }
    Ok(tables)
}

fn coefficients<S>(args: &FitArgs, fit: &Inference<'_, Class, S>) -> Tables {
    if !args.json {
        return Tables {
            text: fit.to_string(),
            ..Tables::default()
        };
    }
    let terms = fit.terms();
    let column = |read: fn(Estimate) -> f64| {
        terms
            .iter()
            .map(|term| term.estimate().map(read))
            .collect::<Value>()
    };
    let mut json = json!({
        "terms": terms.iter().map(Term::name).collect::<Value>(),
        "class": terms.iter().map(|term| fit.classes()[term.class()].to_string()).collect::<Value>(),
        "estimate": column(Estimate::value),
        "standard_error": column(Estimate::standard_error),
        "log_likelihood": fit.log_likelihood(),
        "deviance": fit.deviance(),
    });
    add_own_penalties(&mut json, fit.own_penalties());
    if let Some(strata) = fit.strata() {
        let constant: Value = strata
            .constant_columns()
            .iter()
            .map(|&column| terms[column].name())
            .collect();
        json["strata"] =
            json!({"used": strata.used(), "dropped": strata.dropped(), "constant": constant});
    }
    if let Some(spread) = args.trials.as_ref().and_then(|_| fit.overdispersion().ok()) {
        json["dispersion"] = spread.ratio().into();
    }
    Tables {
        json,
        ..Tables::default()
    }
}

/// What a fit cannot give is left out, with a note.
pub fn of_formula<S: Send>(args: &FitArgs, fit: Analysis<'_, S>) -> Result<Tables>
where
    Model<Class, S>: Into<AnyModel<Class>>,
{
    let fit = robust(args).into_iter().try_fold(fit, Analysis::robust)?;
    let fit = args
        .cluster
        .iter()
        .try_fold(fit, |fit, column| fit.clustered(column))?;
    let mut tables = Tables {
        model: Some(fit.model()?),
        ..coefficients(args, &fit)
    };
    if args.plot.is_some() {
        tables
            .pictures
            .add("coefficients", Ok(fit.table().forest_plot()));
        let variables = fit
            .formula()
            .variables()
            .iter()
            .filter(|_| fit.strata().is_none());
        let groups = Vec::from_iter(
            fit.own_penalties()
                .iter()
                .filter_map(OwnPenalty::group)
                .flat_map(|group| group.split(':')),
        );
        for variable in variables
            .filter(|variable| !groups.contains(&variable.as_str()))
            .take(MOST_OF_A_KIND)
        {
            tables.pictures.add(
                &format!("effect-{variable}"),
                fit.curve(variable).map(|curve| curve.plot()),
            );
        }
    }
    if let Ok(tests) = fit
        .term_tests()
        .inspect_err(|error| console::note(format_args!("no tests by term: {}", with_flags(error))))
    {
        let line = |test: &TermTest| {
            let (ratio, wald) = (test.likelihood_ratio(), test.wald());
            let mut line = json!({"term": test.term(), "df": ratio.or(wald).map(|test| test.degrees_of_freedom())});
            ratio.inspect(|test| line["chi_squared"] = test.statistic().into());
            wald.inspect(|test| line["wald_chi_squared"] = test.statistic().into());
            line
        };
        tables.add(
            "term_tests",
            tests.iter().map(line).collect(),
            if tests.is_empty() { &"" } else { &tests },
        );
    }
    let effects = || {
        fit.effects()
            .inspect_err(|error| console::note(format_args!("no effects: {}", with_flags(error))))
    };
    if let Some(Ok(effects)) = (fit.classes().len() == 2 && fit.strata().is_none()).then(effects) {
        let line = |line: &Term| {
            let [estimate, error] =
                [Estimate::value, Estimate::standard_error].map(|read| line.estimate().map(read));
            json!({"variable": line.variable(), "level": line.level(), "estimate": estimate, "standard_error": error})
        };
        // A fit with a score for each class lists both.
        let scored = fit.terms().last().map(Term::class);
        tables.add(
            "effects",
            effects
                .iter()
                .filter(|line| Some(line.class()) == scored)
                .map(line)
                .collect(),
            &effects,
        );
    }
    Ok(tables)
}

impl Tables {
    pub fn add(&mut self, key: &str, json: Value, text: &dyn std::fmt::Display) {
        self.json[key] = json;
        self.text += &format!("\n{text}");
    }
}
