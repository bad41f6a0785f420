//! How fits end: without a proof, at a step limit, and when an observer asks.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Auto, ErrorKind, Features, Folds, GradientDescent, Grid, Lbfgs, LogisticRegression, Objective, OneVsAll, OneVsOne,
    Optimizer, Problem, Progress, Result, SoftmaxRegression, Termination, limits,
};

use crate::common::{Random, assert_close};
use crate::sample::{Layout, Sample, assert_fails};

/// The row with the huge value has a tiny Newton decrement long before its loss has gone.
#[test]
fn one_huge_value_is_solved_at_every_tolerance() {
    let entries =
        [(0, 0, 2.5), (0, 1, -5.2), (0, 2, 1.5), (1, 3, 1.0), (1, 4, -3.0), (2, 5, 27.0), (3, 6, 1.234567890123456e10)];
    let mut sample = Sample::new(DMatrix::zeros(6, 7), vec![0, 1, 2, 3, 0, 1]);
    entries.into_iter().for_each(|(row, column, value)| sample.x[(row, column)] = value);
    for tolerance in [1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12] {
        for layout in [Layout::Rows, Layout::Csr] {
            let model = sample.fit::<f64, _>(&SoftmaxRegression::new().l2(0.1).tolerance(tolerance), layout).unwrap();
            assert_close(&[sample.objective(&model, 0.0, 0.1)], &[0.280_875_800], tolerance.max(1e-9));
            assert!(model.report().gap().unwrap().is_proved());
        }
    }
}

/// Each column has its own three rows, of which two are positive.
#[test]
fn too_many_unpenalised_columns_for_a_hessian_end_as_unproved() {
    let (columns, mut random) = (limits::HESSIAN + 1, Random::new(1));
    let (starts, indices): (Vec<usize>, Vec<usize>) =
        ((0..=3 * columns).collect(), (0..3 * columns).map(|row| row / 3).collect());
    let values: Vec<f64> = (0..columns).flat_map(|_| [1.0 + random.uniform(); 3]).collect();
    let y: Vec<bool> = (0..3 * columns).map(|row| row % 3 > 0).collect();
    let x = Features::csr(columns, &starts, &indices, &values).unwrap();
    let free = LogisticRegression::new().intercept(false).fit(&x, &y).unwrap();
    assert_eq!(free.report().termination(), Termination::Unproved);
    assert!(!free.report().gap().unwrap().is_proved());
    assert_close(&[free.report().objective()], &[3_f64.ln() - 2.0 / 3.0 * 2_f64.ln()], 1e-10);
    assert!(LogisticRegression::new().l2(1e-9).fit(&x, &y).unwrap().report().gap().unwrap().is_proved());
}

struct InTurn(Box<dyn Optimizer>, Box<dyn Optimizer>);

impl Optimizer for InTurn {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        self.0.minimize(problem, w)?;
        self.1.minimize(problem, w)
    }
}

#[test]
fn a_step_limit_lasts_for_one_call() {
    let (sample, five) = (Sample::draw(1, 200, 4, 2, 1.0), || Box::new(GradientDescent::new(0.01).steps(5)));
    let fit = |optimizer: Box<dyn Optimizer>| {
        LogisticRegression::new().optimizer(optimizer).fit_with(&sample.data()).unwrap()
    };
    let finished = fit(Box::new(InTurn(five(), Box::new(Auto::new()))));
    assert_eq!(finished.report().termination(), Termination::Converged);
    assert!(sample.gradient(sample.scores(&finished), 1).0.amax() < 1e-5);

    let (twice, ten) = (fit(Box::new(InTurn(five(), five()))), fit(Box::new(GradientDescent::new(0.01).steps(10))));
    assert_eq!((twice.coefficients(), twice.report().iterations()), (ten.coefficients(), 10));
}

#[test]
fn minimize_can_be_called_without_solve() {
    struct Bowl;
    impl Objective for Bowl {
        fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
            *gradient = w.map(|w| (w - 3.0).sinh());
            Ok(w.map(|w| (w - 3.0).cosh()).sum())
        }
    }
    let optimizers: [&dyn Optimizer; 3] = [&Lbfgs::new(), &Auto::new(), &GradientDescent::new(0.2)];
    for optimizer in optimizers {
        let mut w = DVector::zeros(2);
        assert_eq!(optimizer.minimize(&mut Problem::new(&Bowl), &mut w).unwrap(), Termination::Converged);
        assert_close(w.as_slice(), &[3.0; 2], 1e-4);
    }
    let with_l1 = Lbfgs::new().minimize(&mut Problem::new(&Bowl).l1(0.1), &mut DVector::zeros(2));
    assert_fails(with_l1, ErrorKind::Unsupported, &["L1"]);
}

/// A learner whose observer breaks at one call only, and all that it was told.
fn breaking_at(call: usize) -> (LogisticRegression, Arc<Mutex<Vec<Progress>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let observer = move |progress: &Progress| {
        let mut seen = record.lock().unwrap();
        seen.push(*progress);
        if seen.len() == call { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    (LogisticRegression::new().observer(observer), seen)
}

#[test]
fn a_break_ends_the_whole_job_and_nothing_unfitted_is_chosen() {
    let (two, six) = (Sample::draw(2, 200, 5, 2, 1.0), Sample::draw(3, 300, 5, 6, 1.0));
    let jobs: [&dyn Fn(LogisticRegression) -> Result<()>; 4] = [
        &|learner| learner.tune(&two.data(), &Grid::lasso(), &Folds::stratified(5)).map(drop),
        &|learner| learner.tune_leave_one_out(&two.data(), &Grid::ridge()).map(drop),
        &|learner| OneVsAll::new(learner).fit_with(&six.data()).map(drop),
        &|learner| OneVsOne::new(learner.firth()).fit_with(&six.data()).map(drop),
    ];
    for job in jobs {
        let (learner, seen) = breaking_at(7);
        assert_fails(job(learner.clone()), ErrorKind::Stopped, &["observer"]);
        // Each other thread may have been about to call it.
        assert!(seen.lock().unwrap().len() < 7 + rayon::current_num_threads());
        job(learner).expect("the learner is as good as new");
    }
}

#[test]
fn a_break_ends_a_path_with_the_models_so_far() {
    let (learner, seen) = breaking_at(12);
    let path = learner.path(&Sample::draw(4, 200, 5, 2, 1.0).data(), &Grid::lasso()).unwrap();
    assert_eq!(seen.lock().unwrap().len(), 12);
    assert!((2..=12).contains(&path.models().len()) && path.penalties().len() == path.models().len());
    assert!(path.models().iter().rev().skip(1).all(|model| model.report().termination() == Termination::Converged));
}

#[test]
fn the_observer_is_called_every_few_passes_and_changes_no_bit() {
    let sample = Sample::draw(5, 3000, 2500, 2, 0.01);
    for (l1, l2) in [(0.0, 1e-7), (1e-4, 0.0)] {
        let fit = |learner: LogisticRegression| sample.fit::<f64, _>(&learner.l1(l1).l2(l2), Layout::Csr).unwrap();
        let (learner, seen) = breaking_at(usize::MAX);
        let (watched, seen) = (fit(learner), seen.lock().unwrap().clone());
        assert_eq!(watched.coefficients(), fit(LogisticRegression::new()).coefficients());
        assert!(seen.len() > watched.report().history().len());
        assert!(seen.windows(2).all(|pair| pair[1].passes() - pair[0].passes() < 20.0), "{seen:?}");

        let call = seen.len() * 2 / 3;
        let stopped = fit(breaking_at(call).0);
        assert_eq!(stopped.report().termination(), Termination::Stopped);
        assert!(stopped.report().passes() < seen[call - 1].passes() + 5.0);
    }
}
