//! Fitting and inferring with each link: plain, ordinal and conditional.

use logitron::io::Class;
use logitron::{
    Conditional, LinearClassifier, Link, LogisticRegression, Ordinal, Pipeline, Real,
    SoftmaxRegression,
};
use serde_json::json;

use crate::Outcome;
use crate::frames::pipeline;
use crate::learner::{Rows, Trained};
use crate::options::{Kind, Options, Strategy};
use crate::request::{Request, linear, on_dataset};
use crate::tables::{Tables, of_features, of_formula};

fn ordinal<F: Link>(options: &Options, learner: LinearClassifier<F>) -> Ordinal<Class> {
    let learner = Ordinal::new(learner);
    if options.order.is_empty() {
        learner
    } else {
        learner.order(options.order.iter().map(|class| class.trim()))
    }
}

pub fn fit<T: Real, F: Link>(
    options: &Options,
    learner: &LinearClassifier<F>,
    strategy: Option<Strategy>,
    rows: &Rows<'_, T>,
) -> Outcome<Trained> {
    if options.model != Kind::Ordinal {
        return linear(options, learner, strategy, rows);
    }
    let (request, learner) = Request::of(options, learner);
    let learner = ordinal(options, learner);
    match rows {
        Rows::Frame(frame, formula) => {
            request.on_frame(options, pipeline(options, formula, learner), frame)
        }
        _ => Ok(on_dataset!(&request, learner, &rows.dataset()?)),
    }
}

pub fn infer<T: Real, F: Link>(
    options: &Options,
    learner: LinearClassifier<F>,
    rows: &Rows<'_, T>,
) -> Outcome<Tables> {
    if options.model != Kind::Ordinal {
        return match rows {
            Rows::Streamed(spool) => of_features(options, learner.infer_shards(*spool)?),
            Rows::Frame(frame, formula) => {
                of_formula(options, pipeline(options, formula, learner).infer(frame)?)
            }
            Rows::InMemory(dataset) => of_features(options, learner.infer(&dataset()?)?),
        };
    }
    let (test, mut tables) = if let Rows::Frame(frame, formula) = rows {
        let fit = pipeline(options, formula, ordinal(options, learner)).infer(frame)?;
        (fit.proportional_odds_test(), of_formula(options, fit)?)
    } else {
        let fit = ordinal(options, learner).infer(&rows.dataset()?)?;
        (fit.proportional_odds_test(), of_features(options, fit)?)
    };
    if let Some(test) = test
        .ok()
        .filter(|_| options.robust.is_none() && options.cluster.is_none())
    {
        let json = json!({"df": test.degrees_of_freedom(), "chi_squared": test.statistic()});
        tables.add(
            "proportional_odds",
            json,
            &format_args!("The same effects at every threshold: {test}\n"),
        );
    }
    Ok(tables)
}

pub fn infer_softmax<T: Real>(
    options: &Options,
    learner: SoftmaxRegression,
    rows: &Rows<'_, T>,
) -> Outcome<Tables> {
    match rows {
        Rows::Streamed(spool) => of_features(options, learner.infer_shards(*spool)?),
        Rows::Frame(frame, formula) => {
            of_formula(options, pipeline(options, formula, learner).infer(frame)?)
        }
        Rows::InMemory(dataset) => of_features(options, learner.infer(&dataset()?)?),
    }
}

fn conditional<'a, T>(
    options: &Options,
    learner: LogisticRegression,
    rows: &Rows<'a, T>,
) -> Outcome<(Pipeline<Conditional>, &'a logitron::Frame)> {
    let (Rows::Frame(frame, formula), Some(column)) = (rows, &options.strata) else {
        return Err("--strata needs a table".into());
    };
    let learner = Conditional::new(learner);
    let learner = if options.stratum_weights {
        learner.stratum_weights()
    } else {
        learner
    };
    let learner = if options.row_counts {
        learner.row_counts()
    } else {
        learner
    };
    Ok((pipeline(options, formula, learner).strata(column), frame))
}

pub fn fit_conditional<T>(
    options: &Options,
    learner: &LogisticRegression,
    rows: &Rows<'_, T>,
) -> Outcome<Trained> {
    let (request, learner) = Request::of(options, learner);
    let (pipeline, frame) = conditional(options, learner, rows)?;
    request.on_frame(options, pipeline, frame)
}

pub fn infer_conditional<T>(
    options: &Options,
    learner: LogisticRegression,
    rows: &Rows<'_, T>,
) -> Outcome<Tables> {
    let (pipeline, frame) = conditional(options, learner, rows)?;
    of_formula(options, pipeline.infer(frame)?)
}
