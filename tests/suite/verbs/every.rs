//! A path has the models of single fits, and a pipeline, a stream and a group of workers have those of a matrix.

use std::convert::identity;
use std::ops::ControlFlow;

use logitron::{
    AnyModel, Conditional, Criterion, Dataset, ErrorKind, Folds, Formula, Frame, Grid, LabelsModel,
    LinearSvm, LogisticRegression, Multilabel, MultilabelModel, OneVsAll, OneVsOne, Ordinal,
    OutputCodes, PathEnd, Pipeline, PipelineModel, ProbitRegression, SoftmaxRegression, Tuned,
};

use super::{ROWS, Sample};
use crate::common::assert_close;
use crate::threads::{WORKERS, on_all};

const L1: [f64; 3] = [0.08, 0.03, 0.005];
const L2: [f64; 3] = [1.0, 0.1, 0.01];
const CLOSE: f64 = 2e-4;

/// The coefficients of any model, one score after the other within each column.
trait Numbers {
    fn numbers(&self) -> Vec<f64>;
}

impl<S: Clone> Numbers for logitron::Model<usize, S>
where
    AnyModel<usize>: From<Self>,
{
    fn numbers(&self) -> Vec<f64> {
        AnyModel::from(self.clone())
            .coefficients()
            .as_slice()
            .to_vec()
    }
}

impl<F> Numbers for MultilabelModel<usize, logitron::Linear<f64, F>> {
    fn numbers(&self) -> Vec<f64> {
        let of_column = |j| {
            self.members()
                .iter()
                .map(move |member| member.coefficients()[j])
        };
        (0..super::COLUMNS).flat_map(of_column).collect()
    }
}

impl Numbers for PipelineModel {
    fn numbers(&self) -> Vec<f64> {
        self.model().coefficients().as_slice().to_vec()
    }
}

impl Numbers for LabelsModel {
    fn numbers(&self) -> Vec<f64> {
        let members = self.model().members();
        let of_column = |j| members.iter().map(move |member| member.coefficients()[j]);
        (0..super::COLUMNS).flat_map(of_column).collect()
    }
}

fn means<M>(tuned: &Tuned<M>) -> Vec<f64> {
    tuned.curve().iter().map(|point| point.mean()).collect()
}

fn non_zeros(model: &impl Numbers) -> usize {
    model.numbers().iter().filter(|&&w| w != 0.0).count()
}

fn in_threads<R: Send>(threads: usize, job: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.unwrap().install(job)
}

/// Takes a plain learner, what wraps it, the labels with their column, and what else the calls and the pipeline need.
macro_rules! in_memory {
    ($plain:expr, $wrap:expr, $labels:ident = $column:literal $(, $strata:ident)?) => {{
        let sample = Sample::new();
        let data = sample.with(&sample.$labels);
        let learner = $wrap($plain);
        let at = |l1: f64, l2: f64| $wrap($plain.l1(l1).l2(l2)).fit_with(&data $(, &sample.$strata)?).unwrap();
        let path = |grid: Grid| learner.path(&data, $(&sample.$strata,)? &grid).unwrap();

        for grid in [Grid::l1(L1), Grid::l2(L2), Grid::elastic_net(0.5).points(4).span(0.01)] {
            for ((l1, l2), model) in path(grid) {
                assert_close(&model.numbers(), &at(l1, l2).numbers(), CLOSE);
            }
        }
        // An automatic lasso starts at the least penalty that leaves nothing.
        let lasso = path(Grid::lasso().points(12));
        assert_eq!(non_zeros(&lasso.models()[0]), 0);
        assert!(non_zeros(&at(0.99 * lasso.penalties()[0].0, 0.0)) > 0);

        let capped = path(Grid::lasso().points(12).max_non_zero(1));
        let within = lasso.models().iter().take_while(|model| non_zeros(*model) <= 1).count();
        assert_eq!((capped.end(), capped.models().len()), (PathEnd::MaxNonZero, within));

        // The refit of all columns has no penalty left.
        let relaxed = path(Grid::l1([1e-5]).relax(0.0));
        assert_close(&relaxed.models()[0].numbers(), &at(0.0, 0.0).numbers(), 10.0 * CLOSE);
        let relaxed = path(Grid::l1([0.9 * lasso.penalties()[0].0]).relax(0.0));
        let shrunk = at(0.9 * lasso.penalties()[0].0, 0.0).numbers();
        for (refit, shrunk) in relaxed.models()[0].numbers().into_iter().zip(shrunk) {
            assert!(if shrunk == 0.0 { refit == 0.0 } else { refit.abs() > 2.0 * shrunk.abs() });
        }

        let folds = Folds::given(Sample::splits());
        let tune = || learner.tune(&data, $(&sample.$strata,)? &Grid::l2(L2), &folds).unwrap();
        let tuned = in_threads(1, tune);
        assert_close(&tuned.best().numbers(), &at(0.0, tuned.best_penalty().1).numbers(), CLOSE);
        assert_eq!(means(&in_threads(3, tune)), means(&tuned));
        assert!(tuned.to_string().contains("best") && tuned.plot().to_string().contains(">x0"));

        // A column's unit does not decide the model that one call gives.
        let good = learner.fit_tuned(&sample.x, &sample.$labels $(, &sample.$strata)?).unwrap().numbers();
        let in_grams = 1e3 * &sample.x;
        let scaled = learner.fit_tuned(&in_grams, &sample.$labels $(, &sample.$strata)?).unwrap().numbers();
        assert_close(&Vec::from_iter(scaled.iter().map(|w| 1e3 * w)), &good, 10.0 * CLOSE);
        assert!(good.iter().any(|w| w.abs() > 0.3));
        let single = sample.x.map(|x| x as f32);
        learner.fit_tuned(&single, &sample.$labels $(, &sample.$strata)?).unwrap();

        let stopped = $wrap($plain.observer(|_| ControlFlow::Break(())));
        let error = stopped.tune(&data, $(&sample.$strata,)? &Grid::l2(L2), &folds).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Stopped);

        let frame = sample.frame();
        let pipeline = |plain| {
            let formula = Formula::new(concat!($column, " ~ a + b + c")).unwrap();
            Pipeline::new(formula, $wrap(plain)) $(.$strata("stratum"))?
        };
        let raw = pipeline($plain.raw_units());
        let fitted = pipeline($plain.raw_units().l2(0.1)).fit(&frame).unwrap();
        assert_close(&fitted.numbers(), &at(0.0, 0.1).numbers(), CLOSE);
        for ((l1, l2), model) in raw.path(&frame, &Grid::l1(L1)).unwrap() {
            assert_close(&model.numbers(), &at(l1, l2).numbers(), CLOSE);
        }
        let by_formula = raw.tune(&frame, &Grid::l2(L2), &folds).unwrap();
        assert_close(&means(&by_formula), &means(&tuned), 10.0 * CLOSE);
        assert!(by_formula.to_string().contains("best") && by_formula.plot().to_string().contains(">a"));
        assert_close(&pipeline($plain).fit_tuned(&frame).unwrap().numbers(), &good, 0.1);
        let grouped = raw.group_terms().path(&frame, &Grid::l1(L1)).unwrap();
        // Each term is one column here, so its group is the plain lasso.
        assert_close(&grouped.models()[1].numbers(), &at(L1[1], 0.0).numbers(), CLOSE);
    }};
}

macro_rules! streamed {
    ($plain:expr, $wrap:expr, $labels:ident = $column:literal) => {{
        let sample = Sample::new();
        let data = sample
            .with(&sample.$labels)
            .weights(&sample.weights)
            .class_weights([(1, 2.0)]);
        // Sorted by class, so that most shards lack some.
        let mut rows = Vec::from_iter(0..ROWS);
        rows.sort_by_key(|&row| sample.$labels[row]);
        let shards: Vec<Dataset<'_, f64, usize>> = rows
            .chunks(ROWS / WORKERS)
            .map(|rows| data.select_rows(rows).unwrap())
            .collect();

        for plain in [$plain, $plain.balanced()] {
            let learner = $wrap(plain.clone());
            let ridge = $wrap(plain.l2(0.1));
            let fitted = ridge.fit_with(&data).unwrap();
            let streamed = ridge.fit_shards(&shards).unwrap();
            assert_close(&streamed.numbers(), &fitted.numbers(), CLOSE);
            assert_close(
                streamed.scores(&sample.x).unwrap().as_slice(),
                fitted.scores(&sample.x).unwrap().as_slice(),
                10.0 * CLOSE,
            );
            for grid in [Grid::l2(L2), Grid::lasso().points(3).span(0.1)] {
                let path = learner.path(&data, &grid).unwrap();
                for (own, (_, model)) in learner
                    .path_shards(&shards, &grid)
                    .unwrap()
                    .models()
                    .iter()
                    .zip(path)
                {
                    assert_close(&own.numbers(), &model.numbers(), CLOSE);
                }
            }
        }

        let learner = $wrap($plain);
        let (grid, folds) = (Grid::l2(L2), Folds::stratified(4));
        let tuned = learner
            .tune_shards(&shards, &grid, &folds, Criterion::Loss)
            .unwrap();
        // The folds are other ones.
        assert_close(
            &means(&tuned),
            &means(&learner.tune(&data, &grid, &folds).unwrap()),
            0.05,
        );
        for (fitted, last, across) in on_all(|worker, all| {
            let own = &shards[worker];
            let fitted = $wrap($plain.l2(L2[1]))
                .fit_across(own, all)
                .unwrap()
                .numbers();
            let last = learner.path_across(own, &grid, all).unwrap().models()[2].numbers();
            (
                fitted,
                last,
                means(
                    &learner
                        .tune_across(own, &grid, &folds, Criterion::Loss, all)
                        .unwrap(),
                ),
            )
        }) {
            assert_close(&fitted, &tuned.path().models()[1].numbers(), CLOSE);
            assert_close(&last, &tuned.path().models()[2].numbers(), CLOSE);
            assert_close(&across, &means(&tuned), 10.0 * CLOSE);
        }
        let stopped = $wrap($plain.observer(|_| ControlFlow::Break(())));
        let error = stopped
            .tune_shards(&shards, &grid, &folds, Criterion::Loss)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Stopped);

        let frame = sample.frame();
        let parts = Vec::from_iter(rows.chunks(ROWS / WORKERS));
        let load = |rows: &&[usize]| -> logitron::Result<Frame> { frame.select_rows(rows) };
        let pipeline = |plain| {
            Pipeline::new(
                Formula::new(concat!($column, " ~ a + b + c")).unwrap(),
                $wrap(plain),
            )
        };
        let whole = pipeline($plain.l2(L2[2])).fit(&frame).unwrap().numbers();
        assert_close(
            &pipeline($plain.l2(L2[2]))
                .fit_shards(&parts, load)
                .unwrap()
                .numbers(),
            &whole,
            CLOSE,
        );
        assert_close(
            &pipeline($plain)
                .path_shards(&parts, load, &grid)
                .unwrap()
                .models()[2]
                .numbers(),
            &whole,
            CLOSE,
        );
        for (fitted, last) in on_all(|worker, all| {
            let own = &parts[worker..=worker];
            let fitted = pipeline($plain.l2(L2[2]))
                .fit_across(own, load, all)
                .unwrap()
                .numbers();
            (
                fitted,
                pipeline($plain)
                    .path_across(own, load, &grid, all)
                    .unwrap()
                    .models()[2]
                    .numbers(),
            )
        }) {
            assert_close(&fitted, &whole, CLOSE);
            assert_close(&last, &whole, CLOSE);
        }
    }};
}

#[test]
fn a_binary_classifier_takes_every_verb() {
    in_memory!(
        LogisticRegression::new(),
        identity::<LogisticRegression>,
        flags = "flag"
    );
    streamed!(
        LogisticRegression::new(),
        identity::<LogisticRegression>,
        flags = "flag"
    );
}

#[test]
fn softmax_takes_every_verb() {
    // Only a ridge picks one of the softmaxes that give the same probabilities, so its lasso is checked elsewhere.
    let sample = Sample::new();
    let data = sample.with(&sample.classes);
    let tuned = SoftmaxRegression::new()
        .tune(&data, &Grid::l2(L2), &Folds::stratified(3))
        .unwrap();
    let refit = SoftmaxRegression::new()
        .l2(tuned.best_penalty().1)
        .fit_with(&data)
        .unwrap();
    assert_close(&tuned.best().numbers(), &refit.numbers(), CLOSE);
    streamed!(
        SoftmaxRegression::new(),
        identity::<SoftmaxRegression>,
        classes = "class"
    );
}

#[test]
fn one_vs_all_takes_every_verb() {
    in_memory!(LinearSvm::new(), OneVsAll::new, classes = "class");
    streamed!(LinearSvm::new(), OneVsAll::new, classes = "class");
}

#[test]
fn one_vs_one_takes_every_verb() {
    // The lowest class is separable from the highest, so a likelihood would have no refit.
    in_memory!(
        logitron::LeastSquares::new(),
        OneVsOne::new,
        classes = "class"
    );
    streamed!(LogisticRegression::new(), OneVsOne::new, classes = "class");
}

#[test]
fn output_codes_take_every_verb() {
    in_memory!(ProbitRegression::new(), OutputCodes::new, classes = "class");
    streamed!(ProbitRegression::new(), OutputCodes::new, classes = "class");
}

#[test]
fn multilabel_takes_every_verb_in_memory() {
    in_memory!(LogisticRegression::new(), Multilabel::new, tags = "tags");
}

#[test]
fn ordinal_takes_every_verb_in_memory() {
    in_memory!(ProbitRegression::new(), Ordinal::new, classes = "class");
}

#[test]
fn conditional_takes_every_verb_in_memory() {
    in_memory!(
        LogisticRegression::new(),
        Conditional::new,
        flags = "flag",
        strata
    );
}

#[test]
fn what_a_learner_cannot_do_is_refused_by_name() {
    let sample = Sample::new();
    let classes = sample.with(&sample.classes);
    let strategy = OneVsAll::new(LogisticRegression::new());
    let (grid, folds) = (Grid::l2(L2), Folds::stratified(3));
    let offsets = [classes.clone().offsets(&sample.weights)];
    let shares = Vec::from_iter(sample.weights.iter().map(|weight| weight - 0.5));
    let soft = [Dataset::soft(&sample.x, &shares).unwrap()];
    let conditional = Conditional::new(LogisticRegression::new());
    let flags = sample.with(&sample.flags);
    for (result, cause) in [
        (
            strategy
                .path(&classes, &Grid::lasso().until_flat(1e-5))
                .map(drop),
            "leave out `until_flat`",
        ),
        (
            strategy
                .tune_by(&classes, &grid, &folds, Criterion::OneMinusAuc)
                .map(drop),
            "needs two classes",
        ),
        (
            strategy
                .tune_shards(&classes, &grid, &folds, Criterion::ErrorRate)
                .map(drop),
            "use `Criterion::Loss`",
        ),
        (strategy.fit_shards(&offsets).map(drop), "takes no offsets"),
        (strategy.fit_shards(&soft).map(drop), "or soft targets"),
        (
            OneVsAll::new(SoftmaxRegression::new())
                .fit_shards(&classes)
                .map(drop),
            "one score",
        ),
        (
            conditional
                .tune_by(&flags, &sample.strata, &grid, &folds, Criterion::ErrorRate)
                .map(drop),
            "within a stratum",
        ),
    ] {
        let error = result.expect_err(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn workers_with_different_strategies_are_told_so() {
    let sample = Sample::new();
    let data = sample.with(&sample.classes);
    let learner = || LogisticRegression::new().l2(0.1);
    for result in on_all(|worker, all| match worker {
        0 => OneVsAll::new(learner()).fit_across(&data, all),
        _ => OneVsOne::new(learner()).fit_across(&data, all),
    }) {
        assert!(result.unwrap_err().to_string().contains("other settings"));
    }
}
