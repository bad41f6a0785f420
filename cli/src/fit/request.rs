//! What is asked of a learner, and the library's call for it on each kind of rows.

use std::time::Instant;

use logitron::io::Class;
use logitron::{
    Criterion, Dataset, Folds, Formula, Frame, Grid, Learner, LinearClassifier, Loss, OneVsAll,
    OneVsOne, Path, Picture, Pipeline, PipelineModel, Real, Result, Shards, Tunable, Tuned,
};

use super::by_column::ByColumn;
use super::trained::{Erasable, Penalty, Trained, Tuning};
use crate::advice::wrong_call;
use crate::args::{FitArgs, Measure, Strategy};

/// For a threshold or a calibration, unless `--cv` gives their number.
const DEFAULT_FOLDS: usize = 5;

pub enum Rows<'a, T> {
    /// The dataset is made anew for each fit, so that checking the matrix is timed too.
    InMemory(&'a dyn Fn() -> Result<Dataset<'a, T, Class>>),
    Streamed(&'a dyn Shards<Scalar = T, Label = Class>),
    Frame(&'a Frame, &'a Formula),
}

impl<'a, T: Real> Rows<'a, T> {
    pub fn dataset(&self) -> Result<Dataset<'a, T, Class>> {
        match self {
            Self::InMemory(dataset) => dataset(),
            _ => Err(wrong_call(
                "this model needs the rows in memory: leave out --stream",
            )),
        }
    }
}

#[derive(Clone)]
pub enum Verb {
    Fit,
    Path(Grid),
    Tune(Grid),
    /// These follow a fit, with its penalty.
    CrossEvaluate,
    Calibrate,
}

#[derive(Clone)]
pub struct Request<'a> {
    pub args: &'a FitArgs,
    pub verb: Verb,
    /// The learner's own, as far as no grid sets it.
    pub penalty: Penalty,
    /// For three or more classes, unless they are ordered.
    pub strategy: Option<Strategy>,
    pub has_intercept: bool,
    pub by_column: &'a ByColumn,
    /// Whether it is the one that the user waits for, and no fold of another.
    pub is_main: bool,
    /// Whether the terms find their own penalties, in fits whose number is not known.
    pub is_search: bool,
}

impl<'a> Request<'a> {
    pub fn new(args: &'a FitArgs, strategy: Option<Strategy>, by_column: &'a ByColumn) -> Self {
        let lasso = match args.alpha {
            Some(alpha) => Grid::elastic_net(alpha),
            None if args.lasso => Grid::lasso(),
            None => Grid::l1(&args.l1[..]),
        };
        let lasso = args
            .max_non_zero
            .into_iter()
            .fold(lasso, Grid::max_non_zero);
        let verb = match (args.has_lasso_path(), args.cv) {
            (true, Some(_)) => Verb::Tune(lasso),
            (true, None) => Verb::Path(lasso),
            (false, Some(_)) => Verb::Tune(Grid::ridge()),
            (false, None) => Verb::Fit,
        };
        let l1 = if args.has_lasso_path() {
            0.0
        } else {
            args.l1[0]
        };
        Self {
            args,
            verb,
            penalty: (l1, args.l2()),
            strategy,
            has_intercept: !args.no_intercept,
            by_column,
            is_main: true,
            is_search: false,
        }
    }

    /// Another, with the penalty that this one has ended at.
    pub fn then(&self, verb: Verb, trained: &Trained) -> Self {
        Self {
            verb,
            penalty: trained.last().0,
            is_main: false,
            ..self.clone()
        }
    }

    pub fn folds(&self) -> Folds {
        let count = self.args.cv.unwrap_or(DEFAULT_FOLDS);
        let folds = match (&self.args.cluster, &self.args.time) {
            (_, Some(column)) => return Folds::ordered_by(count, column),
            (Some(column), None) => Folds::grouped_by(count, column),
            (None, None) => Folds::stratified(count),
        };
        self.args.seed.into_iter().fold(folds, Folds::seed)
    }

    pub fn criterion(&self) -> Criterion {
        match self.args.criterion {
            None | Some(Measure::Loss) => Criterion::Loss,
            Some(Measure::Error) => Criterion::ErrorRate,
            Some(Measure::Auc) => Criterion::OneMinusAuc,
        }
    }

    /// The last result of `--repeat` calls, and the shortest of their times.
    pub fn timed<R>(&self, call: impl Fn() -> Result<R>) -> Result<(R, f64)> {
        let once = || {
            let clock = Instant::now();
            call().map(|result| (result, clock.elapsed().as_secs_f64()))
        };
        let mut shortest = f64::INFINITY;
        for _ in 1..if self.is_main {
            self.args.repeat.get()
        } else {
            1
        } {
            shortest = shortest.min(once()?.1);
        }
        once().map(|(result, seconds)| (result, seconds.min(shortest)))
    }

    pub fn fit<M: Erasable>(&self, call: impl Fn() -> Result<M>) -> Result<Trained> {
        let (model, seconds) = self.timed(call)?;
        Ok(Trained::of([(self.penalty, model)], seconds))
    }

    pub fn path<M: Erasable>(&self, call: impl Fn() -> Result<Path<M>>) -> Result<Trained> {
        let (path, seconds) = self.timed(call)?;
        Ok(Trained::of(path, seconds))
    }

    pub fn tune<M: Erasable + Clone>(
        &self,
        call: impl Fn() -> Result<Tuned<M>>,
        plot: fn(&Tuned<M>) -> Picture,
    ) -> Result<Trained>
    where
        Tuned<M>: ToString,
    {
        let (tuned, seconds) = self.timed(call)?;
        let place = if self.args.one_standard_error {
            tuned.one_standard_error_index()?
        } else {
            tuned.best_index()
        };
        let penalties = tuned.path().penalties();
        let mut trained = Trained::of(
            [(penalties[place], tuned.path().models()[place].clone())],
            seconds,
        );
        let curve = penalties
            .iter()
            .copied()
            .zip(tuned.curve().iter().cloned())
            .collect();
        trained.tuning = Some(Tuning {
            curve,
            table: tuned.to_string(),
        });
        if self.args.plot.is_some() {
            trained.pictures.add("tuning", Ok(plot(&tuned)));
        }
        Ok(trained)
    }

    /// With the flags that any learner's pipeline takes.
    pub fn pipeline<E>(&self, formula: &Formula, learner: E) -> Pipeline<E> {
        let mut pipeline = self
            .args
            .weight
            .iter()
            .fold(Pipeline::new(formula.clone(), learner), Pipeline::weight);
        pipeline = self
            .args
            .weights_are()
            .into_iter()
            .fold(pipeline, Pipeline::weights_are);
        if self.args.allow_imputed {
            pipeline.allow_imputed()
        } else {
            pipeline
        }
    }

    /// Also with those that go by term.
    pub fn pipeline_by_term<E: Tunable>(&self, formula: &Formula, learner: E) -> Pipeline<E> {
        let mut pipeline = self.pipeline(formula, learner);
        for bounds in &self.args.bounds {
            pipeline = pipeline.bounds(&bounds.term, bounds.low..=bounds.high);
        }
        for (term, factor) in &self.args.penalty_factor {
            pipeline = pipeline.penalty_factor(term, *factor);
        }
        if self.args.group_terms {
            pipeline.group_terms()
        } else {
            pipeline
        }
    }

    /// The verbs that need no penalty.
    pub fn on_frame_once<E: Learner>(
        &self,
        pipeline: &Pipeline<E>,
        frame: &Frame,
    ) -> Result<Trained> {
        match self.verb {
            Verb::Calibrate => self.fit(|| pipeline.calibrate(frame, &self.folds())),
            Verb::CrossEvaluate => Ok(Trained {
                held_out: Some(pipeline.cross_evaluate(frame, &self.folds())?),
                ..Trained::default()
            }),
            _ => self.fit(|| pipeline.fit(frame)),
        }
    }

    pub fn on_frame<E: Learner + Tunable<Model = PipelineModel>>(
        &self,
        pipeline: &Pipeline<E>,
        frame: &Frame,
    ) -> Result<Trained> {
        match &self.verb {
            Verb::Path(grid) => self.path(|| pipeline.path(frame, grid)),
            Verb::Tune(grid) => self.tune(
                || pipeline.tune_by(frame, grid, &self.folds(), self.criterion()),
                Tuned::plot,
            ),
            _ => self.on_frame_once(pipeline, frame),
        }
    }
}

/// Each learner has these calls as its own, and no trait joins them.
macro_rules! on_dataset {
    ($request:expr, $learner:expr, $rows:expr) => {{
        use $crate::fit::request::Verb;
        let (request, learner, rows) = ($request, $learner, $rows);
        match &request.verb {
            Verb::Path(grid) => request.path(|| learner.path(&rows.dataset()?, grid)),
            Verb::Tune(grid) => {
                let tune = || {
                    learner.tune_by(
                        &rows.dataset()?,
                        grid,
                        &request.folds(),
                        request.criterion(),
                    )
                };
                request.tune(tune, logitron::Tuned::plot)
            }
            _ => request.fit(|| learner.fit_with(&rows.dataset()?)),
        }
    }};
}
pub(super) use on_dataset;

/// A linear classifier, alone or within the request's strategy.
pub fn linear<T: Real, F: Loss + Clone>(
    request: &Request<'_>,
    learner: LinearClassifier<F>,
    rows: &Rows<'_, T>,
) -> Result<Trained> {
    macro_rules! on_any_rows {
        ($learner:expr) => {{
            let learner = $learner;
            match (rows, &request.verb) {
                (Rows::Frame(frame, formula), _) => {
                    request.on_frame(&request.pipeline_by_term(formula, learner), frame)
                }
                (Rows::InMemory(_), _) => on_dataset!(request, learner, rows),
                (Rows::Streamed(spool), Verb::Path(grid)) => {
                    request.path(|| learner.path_shards(*spool, grid))
                }
                (Rows::Streamed(spool), Verb::Tune(grid)) => request.tune(
                    || learner.tune_shards(*spool, grid, &request.folds(), request.criterion()),
                    Tuned::plot,
                ),
                (Rows::Streamed(spool), _) => request.fit(|| learner.fit_shards(*spool)),
            }
        }};
    }
    match request.strategy {
        None | Some(Strategy::Softmax) => on_any_rows!(learner),
        Some(Strategy::Ovo) => on_any_rows!(OneVsOne::new(learner)),
        Some(Strategy::Ova) => on_any_rows!(OneVsAll::new(learner)),
    }
}
