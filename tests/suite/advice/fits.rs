//! The advice of learners, tuning and inference.

use std::ops::ControlFlow;

use logitron::nalgebra::{DMatrix, DVector};
use logitron::*;

const X: [[f64; 1]; 12] = [
    [1.0],
    [2.0],
    [3.0],
    [4.0],
    [5.0],
    [6.0],
    [1.5],
    [2.5],
    [3.5],
    [4.5],
    [5.5],
    [6.5],
];
const TWO: [u8; 12] = [0, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1];
const THREE: [u8; 12] = [0, 1, 2, 0, 1, 2, 1, 0, 2, 2, 0, 1];

fn two() -> Dataset<'static, f64, u8> {
    Dataset::new(&X, &TWO).unwrap()
}

fn three() -> Dataset<'static, f64, u8> {
    Dataset::new(&X, &THREE).unwrap()
}

fn lr() -> LogisticRegression {
    LogisticRegression::new()
}

fn softmax() -> SoftmaxRegression {
    SoftmaxRegression::new()
}

/// Four rows, with an entry in each of the first columns.
fn wide(columns: usize) -> Features<'static, f64> {
    Features::csr(columns, &[0_u32, 1, 2, 3, 4], &[0_u32, 1, 2, 3], &[1.0; 4]).unwrap()
}

#[test]
#[ignore = "takes many seconds"]
fn the_wrong_learner() {
    follow!("allowed: raise `memory_limit`", lr().memory_limit(10).fit(&X, &TWO) => lr().memory_limit(10_000).fit(&X, &TWO));
    follow!("takes two classes, but the labels", lr().fit_with(&three()) => softmax().fit_with(&three()), OneVsAll::new(lr()).fit_with(&three()), OneVsOne::new(lr()).fit_with(&three()));
    let soft = Dataset::soft(&X, &[0.3; 12]).unwrap();
    follow!("does not take soft targets", softmax().fit_with(&soft) => lr().fit_with(&soft), lr().fit_shards(&soft));
    follow!("a perceptron needs labels", Perceptron::new().fit_with(&soft) => lr().fit_with(&soft));
    let shifted = three().offsets(&[0.5; 36]);
    follow!("a multiclass strategy takes no offsets", OneVsAll::new(lr()).fit_with(&shifted) => softmax().fit_with(&shifted), lr().fit_with(&soft));
    follow!("each member must give one score", OneVsAll::new(softmax()).fit_with(&three()) => OneVsAll::new(lr()).fit_with(&three()));
    let (x, y) = (
        DMatrix::<f64>::zeros(900, 1),
        (0..900).map(|row| row % 450).collect::<Vec<_>>(),
    );
    follow!("the binary problems for", OneVsOne::new(lr()).fit(&x, &y) => OneVsAll::new(lr()).fit(&x, &y), softmax().fit(&x, &y));
    follow!("brings the classes to", Online::logistic().learn_with(&three()) => Online::softmax().learn_with(&three()));
    let online = |rule| Online::<f64, u8, _>::logistic().rule(rule);
    follow!("takes a penalty: use it", online(UpdateRule::sgd(0.1).l1(0.1)) => online(UpdateRule::ftrl(0.1).l1(0.1)), online(UpdateRule::sgd(0.1)));
    let firth = lr().firth().settings();
    follow!("have Firth's fit", ProbitRegression::new().with_settings(firth.clone()).fit_with(&two()) => lr().with_settings(firth.clone()).fit_with(&two()), softmax().with_settings(firth).fit_with(&three()));
}

#[test]
fn the_wrong_optimizer() {
    let lasso = || lr().l1(0.01);
    follow!("cannot handle", lasso().optimizer(Newton::new()).fit_with(&two()) => lasso().fit_with(&two()), lasso().optimizer(ProximalNewton::new()).fit_with(&two()));
    let (x, ridge) = (wide(limits::HESSIAN), || lr().l2(0.1));
    let data = Dataset::new(&x, &TWO[..4]).unwrap();
    follow!("which need none", ridge().optimizer(Newton::new()).fit_with(&data) => ridge().fit_with(&data), ridge().optimizer(NewtonCg::new()).fit_with(&data), ridge().optimizer(Lbfgs::new()).fit_with(&data));
    follow!("the minimum-norm solution", LeastSquares::new().fit_with(&data) => LeastSquares::new().l2(1e-6).fit_with(&data));
    let tune = |folds: Folds, criterion| {
        lr().tune_shards(&two(), &Grid::ridge().points(2), &folds, criterion)
    };
    follow!("the rows have to be in memory", tune(Folds::counts(2), Criterion::Loss) => lr().tune(&two(), &Grid::ridge().points(2), &Folds::counts(2)));
    follow!("these folds list every row", tune(Folds::grouped(2, &THREE), Criterion::Loss) => tune(Folds::stratified(2), Criterion::Loss), tune(Folds::hold_out(0.3), Criterion::Loss));
    follow!("an AUC ranks all", tune(Folds::stratified(2), Criterion::OneMinusAuc) => tune(Folds::stratified(2), Criterion::ErrorRate));
    follow!("other steps on a batch", lr().optimizer(Sgd::new(0.1).epochs(1)).fit_shards(&two()) => lr().fit_shards(&two()), Online::logistic().learn_with(&two()));
    let descent = |rate| {
        LeastSquares::new()
            .optimizer(GradientDescent::new(rate))
            .fit_with(&two())
    };
    follow!("instead of falling", descent(10.0) => descent(0.02), LeastSquares::new().fit_with(&two()));

    let slow = || {
        lr().optimizer(GradientDescent::new(0.1))
            .max_iterations(600)
    };
    follow!("Raise `max_iterations`, loosen", slow().fit_with(&two()) => slow().max_iterations(100_000).fit_with(&two()), slow().tolerance(1e-2).fit_with(&two()), lr().max_iterations(600).fit_with(&two()));
    let brief = |iterations| lr().max_iterations(iterations);
    follow!("Raise `max_iterations`, or loosen", brief(1).fit_with(&two()) => brief(100).fit_with(&two()), brief(1).tolerance(0.5).fit_with(&two()));
    follow!("returns the model as it is", slow().fit_with(&two()) => slow().allow_unconverged().fit_with(&two()));

    /// A parabola whose gradient is off by this much.
    struct Parabola(f64);
    impl Objective for Parabola {
        fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
            gradient[0] = 2.0 * w[0] + self.0;
            Ok(w[0] * w[0] + 1.0)
        }
    }
    let solve = |slip, tolerance| {
        Problem::new(&Parabola(slip))
            .tolerance(tolerance)
            .solve(&Lbfgs::new(), &mut DVector::from_element(1, 3.0))
    };
    follow!("run `check_objective`", solve(0.5, 1e-10) => solve(0.5, 0.5), solve(0.0, 1e-10));
    check_objective(&Parabola(0.5), &DVector::from_element(1, 3.0)).unwrap_err();
}

#[test]
#[ignore = "takes many seconds"]
fn separation() {
    let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 0, 1, 1]).unwrap();
    follow!("choose a penalty", lr().fit_with(&data) => lr().fit_tuned_with(&data));
    follow!("Let `tune_shards`", lr().fit_shards(&data) => lr().tune_shards(&data, &Grid::ridge(), &Folds::stratified(2), Criterion::Loss));
    follow!("Let `fit_tuned`", Ordinal::new(lr()).fit_with(&data) => Ordinal::new(lr()).fit_tuned_with(&data));
    follow!(", use `.firth()`", lr().fit_with(&data) => lr().firth().fit_with(&data));
    let factor = |factor| lr().l2(0.1).penalty_factors([factor]).fit_with(&data);
    follow!("A factor of 0", factor(0.0) => factor(0.1));
    follow!("penalised or bounded fit", lr().l2(0.1).infer(&data) => lr().firth().infer(&data));
}

#[test]
fn firths_fit() {
    let (firth, scorer) = (|| lr().firth(), lr().fit_with(&two()).unwrap());
    follow!("has no certificate", firth().certify(&two(), &scorer) => lr().certify(&two(), &scorer));
    follow!("takes no penalty, bounds", firth().l2(0.1).fit_with(&two()) => firth().fit_with(&two()), lr().l2(0.1).fit_with(&two()));
    follow!("did not converge in", firth().max_iterations(1).fit_with(&two()) => firth().max_iterations(100).fit_with(&two()));
    follow!("so it has no path", firth().path(&two(), &Grid::ridge()) => lr().path(&two(), &Grid::ridge()));
    let fit = || firth().infer(&two()).unwrap();
    follow!("need a maximum-likelihood fit", fit().robust(Robust::Hc0) => fit().profile_interval(1));
    let none = DMatrix::<f64>::zeros(12, 0);
    let smaller = firth().infer(&Dataset::new(&none, &TWO).unwrap()).unwrap();
    follow!("have different priors", fit().test_against(&smaller) => fit().likelihood_ratio_test(["x0"]));
}

#[test]
fn inference() {
    follow!("with balanced classes", lr().balanced().infer(&two()) => lr().infer(&two()));
    let robust = lr().infer(&two()).unwrap().robust(Robust::Hc0).unwrap();
    follow!("trusts the likelihood", robust.likelihood_ratio_test(["x0"]) => robust.wald_test(["x0"]));
    let faint = Dataset::new(&[[0.0], [0.0], [1.0], [1.0]], &[0, 1, 0, 1])
        .unwrap()
        .weights(&[1.0, 1.0, 1e-4, 1.0]);
    follow!("errors and limits take counts", lr().firth().infer(&faint) => lr().infer(&faint));
    let faint = faint.weights_are(Weights::Counts);
    let interval = |learner: LogisticRegression| learner.infer(&faint).unwrap().profile_interval(1);
    follow!("close to separated", interval(lr()) => interval(lr().firth()));
    let data = two();
    follow!("use `infer` on a `Dataset`", lr().infer_shards(&data).unwrap().influence() => lr().infer(&data).unwrap().influence());
}

#[test]
#[ignore = "takes many seconds"]
fn tuning() {
    let (grid, folds) = (Grid::l2([1.0, 0.1]), Folds::stratified(3));
    let stopped = lr().observer(|_| ControlFlow::Break(()));
    follow!("the observer stopped the job", stopped.tune(&two(), &grid, &folds) => lr().max_iterations(1).allow_unconverged().tune(&two(), &grid, &folds));
    let flat = Dataset::new(&[[1.0]; 12], &TWO).unwrap();
    follow!("has no scale", lr().path(&flat, &Grid::lasso()) => lr().path(&flat, &Grid::l1([0.1])), lr().path(&flat, &grid));
    follow!("takes an L2 penalty only", lr().l1(0.01).tune_leave_one_out(&two(), &grid) => lr().l1(0.01).tune(&two(), &grid, &folds));
    let by_time = Folds::by_time(1, &(0..12).collect::<Vec<_>>());
    follow!("have no shuffle", by_time.clone().seed(1).split(&two()) => by_time.split(&two()));
    let (x, y) = (
        DMatrix::<f64>::zeros(12_000, 1),
        (0..12_000).map(|row| row % 2).collect::<Vec<_>>(),
    );
    let (data, each) = (Dataset::new(&x, &y).unwrap(), Folds::stratified(12_000));
    follow!("use fewer, or `cross_validate`", each.split(&data) => folds.split(&data), each.cross_validate(&data, |_, _| Ok(0.0)));
}

#[test]
fn a_fitted_model() {
    let model = softmax().fit_with(&three()).unwrap();
    follow!("a threshold needs two classes", model.predict_at(&X, 0.5) => model.probabilities(&X));
    let (p, first) = (model.probabilities(&[[1.0]]).unwrap(), || {
        Truth::new(&THREE[..1])
    });
    follow!("pass the model's with", first().log_loss(&p) => first().classes(model.classes()).log_loss(&p));
    follow!("this format cannot hold", OneVsOne::new(lr()).fit_with(&three()).unwrap().write_liblinear(Vec::new()) => OneVsAll::new(lr()).fit_with(&three()).unwrap().write_liblinear(Vec::new()), model.write_liblinear(Vec::new()));
    let svm = LinearSvm::new().fit_with(&two()).unwrap();
    let scores = svm.scores(&X).unwrap().add_scalar(0.5);
    follow!("calibration takes no offsets", svm.calibrated(&two().offsets(&[0.5; 12])) => Platt::fit(&Truth::new(&TWO), scores.as_slice()));
}

#[test]
fn groups_and_the_options_of_a_path() {
    let (lasso, one) = (lr().l1(0.01), || [[0]]);
    follow!("is a share of the groups' penalty", lasso.clone().lasso_share(0.5).fit(&X, &TWO) => lasso.clone().lasso_share(0.5).groups(one()).fit(&X, &TWO));
    follow!("has several classes in one fit", lasso.clone().group_classes().fit(&X, &TWO) => lasso.fit(&X, &TWO), softmax().l1(0.01).group_classes().fit(&X, &THREE));
    follow!("refits the columns that a lasso", lr().path(&two(), &Grid::ridge().relax(0.0)) => lr().path(&two(), &Grid::lasso().relax(0.0)));
    follow!("groups shape an L1 penalty", lr().groups(one()).fit(&X, &TWO) => lr().groups(one()).l1(0.01).fit(&X, &TWO), lr().groups(one()).path(&two(), &Grid::lasso()));
    let capped = |l1: f64, most: usize| lr().path(&two(), &Grid::l1([l1]).max_non_zero(most));
    follow!("non-zero coefficients, and `max_non_zero`", capped(0.01, 0) => capped(0.01, 1), capped(10.0, 0));
    let apart = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 0, 1, 1]).unwrap();
    let relaxed =
        |learner: LogisticRegression, l1: f64| learner.path(&apart, &Grid::l1([l1]).relax(0.5));
    follow!("finds no refit", relaxed(lr(), 0.01) => relaxed(lr().l2(0.1), 0.01), relaxed(lr(), 10.0));
    let path = lr().path(&two(), &Grid::l1([0.1, 0.01])).unwrap();
    follow!("ask within that", path.at(0.001) => path.at(0.05));
}
