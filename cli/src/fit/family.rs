//! The models that have a likelihood, and so a table of coefficients: plain, softmax, ordinal and conditional.

use logitron::io::Class;
use logitron::{
    ChiSquaredTest, Conditional, LinearClassifier, Link, LogisticRegression, Ordinal, Real, Result,
    SoftmaxRegression,
};
use serde_json::json;

use super::inference::{Tables, of_features, of_formula};
use super::request::{Request, Rows, linear, on_dataset};
use super::trained::Trained;
use crate::advice::wrong_call;
use crate::args::Kind;

/// Adds the tables, if they are asked for.
fn with_inference(
    request: &Request<'_>,
    mut trained: Trained,
    infer: impl FnOnce() -> Result<Tables>,
) -> Result<Trained> {
    if request.args.inference && request.is_main {
        let mut tables = infer()?;
        trained.pipeline = tables.model.take().or(trained.pipeline);
        trained
            .pictures
            .append(std::mem::take(&mut tables.pictures));
        trained.inference = Some(tables);
    }
    Ok(trained)
}

/// `infer` is each learner's own call.
macro_rules! fit_and_infer {
    ($request:expr, $learner:expr, $rows:expr) => {
        with_inference(
            $request,
            linear($request, $learner.clone(), $rows)?,
            || match $rows {
                Rows::Streamed(spool) => of_features($request.args, $learner.infer_shards(*spool)?),
                Rows::Frame(frame, formula) => of_formula(
                    $request.args,
                    $request.pipeline_by_term(formula, $learner).infer(frame)?,
                ),
                Rows::InMemory(dataset) => of_features($request.args, $learner.infer(&dataset()?)?),
            },
        )
    };
}

pub fn fit<T: Real, F: Link>(
    request: &Request<'_>,
    learner: LinearClassifier<F>,
    rows: &Rows<'_, T>,
) -> Result<Trained> {
    if request.args.model == Kind::Ordinal {
        return fit_ordinal(request, Ordinal::new(learner), rows);
    }
    fit_and_infer!(request, learner, rows)
}

pub fn fit_softmax<T: Real>(
    request: &Request<'_>,
    learner: SoftmaxRegression,
    rows: &Rows<'_, T>,
) -> Result<Trained> {
    fit_and_infer!(request, learner, rows)
}

fn fit_ordinal<T: Real>(
    request: &Request<'_>,
    mut learner: Ordinal<Class>,
    rows: &Rows<'_, T>,
) -> Result<Trained> {
    let args = request.args;
    if !args.order.is_empty() {
        learner = learner.order(args.order.iter().map(|class| class.trim()));
    }
    // The test assumes that the model's own errors hold.
    let add_test = |test: Result<ChiSquaredTest>, mut tables: Tables| {
        if let Some(test) = test
            .ok()
            .filter(|_| args.robust.is_none() && args.cluster.is_none())
        {
            let json = json!({"df": test.degrees_of_freedom(), "chi_squared": test.statistic()});
            tables.add(
                "proportional_odds",
                json,
                &format_args!("The same effects at every threshold: {test}\n"),
            );
        }
        Ok(tables)
    };
    if let Rows::Frame(frame, formula) = rows {
        let pipeline = request.pipeline_by_term(formula, learner);
        return with_inference(request, request.on_frame(&pipeline, frame)?, || {
            let fit = pipeline.infer(frame)?;
            add_test(fit.proportional_odds_test(), of_formula(args, fit)?)
        });
    }
    with_inference(request, on_dataset!(request, &learner, rows)?, || {
        let fit = learner.infer(&rows.dataset()?)?;
        add_test(fit.proportional_odds_test(), of_features(args, fit)?)
    })
}

pub fn fit_conditional<T>(
    request: &Request<'_>,
    learner: LogisticRegression,
    strata: &str,
    rows: &Rows<'_, T>,
) -> Result<Trained> {
    let Rows::Frame(frame, formula) = rows else {
        return Err(wrong_call("--strata needs a table"));
    };
    let mut learner = Conditional::new(learner);
    if request.args.stratum_weights {
        learner = learner.stratum_weights();
    }
    if request.args.row_counts {
        learner = learner.row_counts();
    }
    let pipeline = request.pipeline_by_term(formula, learner).strata(strata);
    with_inference(request, request.on_frame(&pipeline, frame)?, || {
        of_formula(request.args, pipeline.infer(frame)?)
    })
}
