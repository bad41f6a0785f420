//! Each method runs on a problem that calls for it, so that none can be deleted or silently skipped.

use logitron::nalgebra::DVector;
use logitron::{
    GradientDescent, Lbfgs, LogisticRegression, Newton, NewtonCg, OneVsAll, Optimizer, Perceptron,
    Problem, ProximalNewton, Report, Result, Sgd, SoftmaxRegression, Termination,
};

use super::sample::{Layout, Sample};

fn default_fit(sample: &Sample, layout: Layout, l1: f64, l2: f64) -> Report {
    match sample.classes() {
        2 => sample
            .fit::<f64, _>(&LogisticRegression::new().l1(l1).l2(l2), layout)
            .unwrap()
            .report()
            .clone(),
        _ => sample
            .fit::<f64, _>(&SoftmaxRegression::new().l1(l1).l2(l2), layout)
            .unwrap()
            .report()
            .clone(),
    }
}

#[track_caller]
fn assert_ridge_runs(sample: Sample, layout: Layout, methods: &[&str]) {
    assert_eq!(default_fit(&sample, layout, 0.0, 1e-3).methods(), methods);
}

#[track_caller]
fn assert_lasso_runs(sample: Sample, layout: Layout, l1: f64, methods: &[&str]) {
    assert_eq!(default_fit(&sample, layout, l1, 0.0).methods(), methods);
}

#[test]
fn a_small_problem_ends_with_newtons_method() {
    assert_ridge_runs(
        Sample::draw(1, 200, 5, 2, 1.0),
        Layout::Rows,
        &["subsampled-lbfgs", "newton"],
    );
}

#[test]
fn tall_data_starts_from_a_sample_and_is_preconditioned_by_it() {
    assert_ridge_runs(
        Sample::draw(2, 60_000, 24, 2, 1.0),
        Layout::Rows,
        &["subsampled-start", "subsampled-lbfgs"],
    );
}

#[test]
fn a_large_softmax_gets_one_matrix_for_all_classes() {
    assert_ridge_runs(
        Sample::draw(3, 2000, 250, 10, 1.0),
        Layout::Rows,
        &["kronecker-lbfgs"],
    );
}

#[test]
fn wide_and_square_data_gets_the_diagonal() {
    assert_ridge_runs(
        Sample::draw(4, 1500, 6000, 2, 0.005),
        Layout::Csr,
        &["jacobi-lbfgs"],
    );
    assert_ridge_runs(
        Sample::draw(5, 1000, 4000, 5, 0.005),
        Layout::Csr,
        &["jacobi-lbfgs"],
    );
    assert_ridge_runs(
        Sample::draw(15, 900, 1000, 2, 1.0),
        Layout::Rows,
        &["jacobi-lbfgs"],
    );
}

#[test]
fn few_dense_rows_are_solved_in_their_own_space() {
    assert_ridge_runs(
        Sample::draw(6, 100, 3000, 2, 1.0),
        Layout::Rows,
        &["row-space"],
    );
    assert_ridge_runs(
        Sample::draw(16, 100, 3000, 4, 1.0),
        Layout::Columns,
        &["row-space"],
    );
}

#[test]
fn a_lasso_on_few_columns_gets_proximal_newton() {
    assert_lasso_runs(
        Sample::draw(7, 300, 10, 2, 1.0),
        Layout::Rows,
        1e-2,
        &["proximal-newton"],
    );
}

#[test]
fn a_lasso_on_many_columns_gets_working_sets() {
    assert_lasso_runs(
        Sample::draw(8, 60, 3000, 2, 1.0),
        Layout::Rows,
        0.1,
        &["working-set", "active-set"],
    );
    assert_lasso_runs(
        Sample::draw(14, 500, 1000, 2, 1.0),
        Layout::Rows,
        0.02,
        &["working-set", "active-set", "block-descent"],
    );
    assert_lasso_runs(
        Sample::draw(9, 3000, 3000, 2, 0.03),
        Layout::Csr,
        5e-4,
        &["working-set", "owlqn"],
    );
}

#[test]
fn a_sparse_softmax_group_lasso_takes_few_more_passes_than_its_ridge() {
    let sample = Sample::draw(15, 3000, 100, 30, 0.1);
    let learner = SoftmaxRegression::new().tolerance(1e-6);
    let fives = (0..20).map(|group| Vec::from_iter(5 * group..5 * group + 5));
    let [ridge, groups] =
        [learner.clone().l2(3e-6), learner.l1(3e-4).groups(fives)].map(|learner| {
            sample
                .fit::<f64, _>(&learner, Layout::Csr)
                .unwrap()
                .report()
                .clone()
        });
    assert_eq!(groups.methods().last(), Some(&"owlqn"));
    assert!(
        groups.passes() < 4.0 * ridge.passes(),
        "{} against {}",
        groups.passes(),
        ridge.passes()
    );
}

#[test]
fn a_weak_lasso_on_rare_words_does_not_crawl() {
    let sample = Sample::draw(16, 300, 4000, 30, 0.002);
    let learner = SoftmaxRegression::new()
        .standardize()
        .l1(2e-4)
        .tolerance(1e-6);
    let model = sample.fit::<f64, _>(&learner, Layout::Csr).unwrap();
    assert!(
        model.report().passes() < 1500.0,
        "{}",
        model.report().passes()
    );
}

#[test]
fn a_chosen_optimizer_comes_first_in_its_report() {
    let optimizers: [(Box<dyn Optimizer>, _); 6] = [
        (Box::new(GradientDescent::new(1.0)), "gradient-descent"),
        (Box::new(Sgd::new(0.1).epochs(2)), "sgd"),
        (Box::new(Lbfgs::new()), "lbfgs"),
        (Box::new(Newton::new()), "newton"),
        (Box::new(NewtonCg::new()), "newton-cg"),
        (Box::new(ProximalNewton::new()), "proximal-newton"),
    ];
    let sample = Sample::draw(10, 100, 3, 2, 1.0);
    for (optimizer, name) in optimizers {
        let model = LogisticRegression::new()
            .l2(0.1)
            .optimizer(optimizer)
            .fit_with(&sample.data())
            .unwrap();
        assert_eq!(model.report().methods()[0], name);
    }
}

#[test]
fn an_outside_optimizer_is_listed_by_its_own_name() {
    struct Idle;
    impl Optimizer for Idle {
        fn minimize(&self, _: &mut Problem<'_>, _: &mut DVector<f64>) -> Result<Termination> {
            Ok(Termination::StepsSpent)
        }
    }
    let model = LogisticRegression::new()
        .optimizer(Idle)
        .fit_with(&Sample::draw(11, 20, 2, 2, 1.0).data())
        .unwrap();
    assert_eq!(model.report().methods(), ["Idle"]);
}

#[test]
fn other_learners_and_strategies_list_their_methods_once() {
    let (two, three) = (
        Sample::draw(12, 50, 2, 2, 1.0),
        Sample::draw(13, 50, 2, 3, 1.0),
    );
    assert_eq!(
        LogisticRegression::new()
            .firth()
            .fit_with(&two.data())
            .unwrap()
            .report()
            .methods(),
        ["firth"]
    );
    assert_eq!(
        Perceptron::new()
            .epochs(1)
            .fit_with(&two.data())
            .unwrap()
            .report()
            .methods(),
        ["perceptron"]
    );
    let members = LogisticRegression::new().optimizer(Newton::new());
    assert_eq!(
        OneVsAll::new(members)
            .fit_with(&three.data())
            .unwrap()
            .report()
            .methods(),
        ["newton"]
    );
}
