//! How fits end: without a proof, at a step limit, and when an observer asks.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Auto, ErrorKind, Features, Folds, GradientDescent, Grid, Lbfgs, LogisticRegression, NewtonCg,
    Objective, OneVsAll, OneVsOne, Optimizer, Problem, Progress, Result, SoftmaxRegression,
    Termination, limits,
};

use super::sample::{Layout, Sample, assert_fails};
use crate::common::{Random, assert_close};

/// The row with the huge value has a tiny Newton decrement long before its loss has gone.
#[test]
fn one_huge_value_is_solved_at_every_tolerance() {
    let entries = [
        (0, 0, 2.5),
        (0, 1, -5.2),
        (0, 2, 1.5),
        (1, 3, 1.0),
        (1, 4, -3.0),
        (2, 5, 27.0),
        (3, 6, 1.234567890123456e10),
    ];
    let mut sample = Sample::new(DMatrix::zeros(6, 7), vec![0, 1, 2, 3, 0, 1]);
    entries
        .into_iter()
        .for_each(|(row, column, value)| sample.x[(row, column)] = value);
    for tolerance in [1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12] {
        for layout in [Layout::Rows, Layout::Csr] {
            let model = sample
                .fit::<f64, _>(
                    &SoftmaxRegression::new().l2(0.1).tolerance(tolerance),
                    layout,
                )
                .unwrap();
            assert_close(
                &[sample.objective(&model, 0.0, 0.1)],
                &[0.280_875_800],
                tolerance.max(1e-9),
            );
            assert!(model.report().gap().unwrap().is_proved());
        }
    }
}

/// Each column has its own three rows, of which two are positive.
#[test]
fn too_many_unpenalised_columns_for_a_hessian_end_as_unproved() {
    let (columns, mut random) = (limits::HESSIAN + 1, Random::new(1));
    let (starts, indices): (Vec<usize>, Vec<usize>) = (
        (0..=3 * columns).collect(),
        (0..3 * columns).map(|row| row / 3).collect(),
    );
    let values: Vec<f64> = (0..columns)
        .flat_map(|_| [1.0 + random.uniform(); 3])
        .collect();
    let y: Vec<bool> = (0..3 * columns).map(|row| row % 3 > 0).collect();
    let x = Features::csr(columns, &starts, &indices, &values).unwrap();
    let free = LogisticRegression::new()
        .intercept(false)
        .fit(&x, &y)
        .unwrap();
    assert_eq!(free.report().termination(), Termination::Unproved);
    assert!(!free.report().gap().unwrap().is_proved());
    assert_close(
        &[free.report().objective()],
        &[3_f64.ln() - 2.0 / 3.0 * 2_f64.ln()],
        1e-10,
    );
    assert!(
        LogisticRegression::new()
            .l2(1e-9)
            .fit(&x, &y)
            .unwrap()
            .report()
            .gap()
            .unwrap()
            .is_proved()
    );
}

#[test]
fn huge_values_of_any_size_are_solved() {
    let mut sample = Sample::draw(6, 12, 3, 3, 1.0);
    (sample.y[11], sample.x) = (3, sample.x.insert_column(3, 0.0));
    let rest = SoftmaxRegression::new()
        .l2(0.1 * 12.0 / 11.0)
        .fit_with(&sample.select(&Vec::from_iter(0..11)).data());
    for power in 12..32 {
        sample.x[(11, 3)] = 3_f64.powi(power);
        let model = SoftmaxRegression::new()
            .l2(0.1)
            .tolerance(1e-5)
            .fit_with(&sample.data())
            .unwrap();
        assert_close(
            &[model.report().objective()],
            &[rest.as_ref().unwrap().report().objective() * 11.0 / 12.0],
            1e-5,
        );
    }
}

#[test]
fn underflow_and_overflow_prove_nothing() {
    let tiny_ridge = LogisticRegression::new()
        .intercept(false)
        .l2(1e-200)
        .optimizer(NewtonCg::new());
    let fit = tiny_ridge
        .allow_unconverged()
        .fit(&[[-1.0], [1.0]], &[0, 1])
        .unwrap();
    // The optimum solves `e^(−w) = l2·w`.
    assert!(
        fit.report().termination() != Termination::Converged
            || (fit.coefficients()[0] - 454.398_f64).abs() < 1e-3
    );

    let mut sample = Sample::draw(7, 3000, 3000, 2, 0.03);
    sample.x *= 2000.0;
    let lasso = LogisticRegression::new().l1(2.0).tolerance(1e-6);
    let boxed = lasso
        .clone()
        .lower_bounds([f64::MIN; 3000])
        .upper_bounds([f64::MAX; 3000]);
    let [free, boxed] =
        [lasso, boxed].map(|learner| sample.fit::<f64, _>(&learner, Layout::Csr).unwrap());
    assert_close(
        &[boxed.report().objective()],
        &[free.report().objective()],
        2e-6,
    );
}

/// The first row's loss is a straight line for a thousand units, and falls a little faster than the penalty rises.
#[test]
fn a_row_without_curvature_hides_no_gap() {
    let (mut sample, mut offsets) = (
        Sample::new(DMatrix::zeros(100, 1), (1..=100).map(|i| i % 2).collect()),
        [0.0; 100],
    );
    (sample.x[0], offsets[0]) = (1.0, -1000.0);
    let learner = LogisticRegression::new()
        .intercept(false)
        .l1(0.01 * (1.0 - 5e-8))
        .allow_unconverged();
    let model = learner.fit_with(&sample.data().offsets(&offsets)).unwrap();
    assert!(
        model.report().termination() != Termination::Converged || model.coefficients()[0] > 970.0
    );
}

/// The two columns agree to twelve digits, and their difference decides the label.
#[test]
fn columns_that_only_look_aliased_are_not_accepted_as_such() {
    let (mut sample, mut random) = (Sample::draw(8, 500, 2, 2, 1.0), Random::new(1));
    for (row, &class) in sample.y.iter().enumerate() {
        let start = (3e12 * random.uniform()).round();
        sample.x.row_mut(row).copy_from_slice(&[
            start,
            start + (4.0 * random.uniform()).round() + 2.0 * class as f64,
        ]);
    }
    match LogisticRegression::new().l2(1e-3).fit_with(&sample.data()) {
        Ok(model) => assert!(model.report().objective() < 0.5, "{}", model.report()),
        Err(error) => assert!(
            error.to_string().contains("nearly equal columns"),
            "{error}"
        ),
    }
}

#[test]
#[ignore = "takes many seconds"]
fn a_softmax_with_a_wild_row_or_a_faint_ridge_is_proved() {
    for seed in 0..20 {
        let mut sample = Sample::draw(seed, 60, 40, 4, 1.0);
        sample.x[(5, 0)] *= 1e6;
        for l2 in [1e-3, 1e-9] {
            let model = SoftmaxRegression::new()
                .l2(l2)
                .fit_shards(&sample.data())
                .unwrap();
            assert!(
                model.report().gap().unwrap().is_proved(),
                "seed {seed}: {}",
                model.report()
            );
        }
    }
}

#[test]
fn a_wrong_gradient_given_to_check_proves_nothing() {
    struct Idle;
    impl Optimizer for Idle {
        fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
            loop {
                if let Some(end) = problem.check(w, 2_f64.ln(), &DVector::zeros(w.len()))? {
                    return Ok(end);
                }
            }
        }
    }
    let learner = LogisticRegression::new()
        .l2(0.1)
        .optimizer(Idle)
        .max_iterations(9);
    assert_fails(
        learner.fit_with(&Sample::draw(9, 50, 2, 2, 1.0).data()),
        ErrorKind::NotConverged,
        &["Idle"],
    );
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
    let (sample, five) = (Sample::draw(1, 200, 4, 2, 1.0), || {
        Box::new(GradientDescent::new(0.01).steps(5))
    });
    let fit = |optimizer: Box<dyn Optimizer>| {
        LogisticRegression::new()
            .optimizer(optimizer)
            .fit_with(&sample.data())
            .unwrap()
    };
    let finished = fit(Box::new(InTurn(five(), Box::new(Auto::new()))));
    assert_eq!(finished.report().termination(), Termination::Converged);
    assert!(sample.gradient(sample.scores(&finished), 1).0.amax() < 1e-5);

    let (twice, ten) = (
        fit(Box::new(InTurn(five(), five()))),
        fit(Box::new(GradientDescent::new(0.01).steps(10))),
    );
    assert_eq!(
        (twice.coefficients(), twice.report().iterations()),
        (ten.coefficients(), 10)
    );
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
        assert_eq!(
            optimizer
                .minimize(&mut Problem::new(&Bowl), &mut w)
                .unwrap(),
            Termination::Converged
        );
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
        if seen.len() == call {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    (LogisticRegression::new().observer(observer), seen)
}

#[test]
fn a_break_ends_the_whole_job_and_nothing_unfitted_is_chosen() {
    let (two, six) = (
        Sample::draw(2, 200, 5, 2, 1.0),
        Sample::draw(3, 300, 5, 6, 1.0),
    );
    let jobs: [&dyn Fn(LogisticRegression) -> Result<()>; 4] = [
        &|learner| {
            learner
                .tune(&two.data(), &Grid::lasso(), &Folds::stratified(5))
                .map(drop)
        },
        &|learner| {
            learner
                .tune_leave_one_out(&two.data(), &Grid::ridge())
                .map(drop)
        },
        &|learner| OneVsAll::new(learner).fit_with(&six.data()).map(drop),
        &|learner| {
            OneVsOne::new(learner.firth())
                .fit_with(&six.data())
                .map(drop)
        },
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
    let path = learner
        .path(&Sample::draw(4, 200, 5, 2, 1.0).data(), &Grid::lasso())
        .unwrap();
    assert_eq!(seen.lock().unwrap().len(), 12);
    assert!(
        (2..=12).contains(&path.models().len()) && path.penalties().len() == path.models().len()
    );
    assert!(
        path.models()
            .iter()
            .rev()
            .skip(1)
            .all(|model| model.report().termination() == Termination::Converged)
    );
}

#[test]
#[ignore = "takes many seconds"]
fn the_observer_is_called_every_few_passes_and_changes_no_bit() {
    let sample = Sample::draw(5, 3000, 2500, 2, 0.01);
    for (l1, l2, by_newton) in [(0.0, 1e-7, true), (0.0, 1e-7, false), (1e-4, 0.0, false)] {
        let fit = |learner: LogisticRegression| {
            let learner = if by_newton {
                learner.optimizer(logitron::NewtonCg::new())
            } else {
                learner
            };
            sample
                .fit::<f64, _>(&learner.l1(l1).l2(l2), Layout::Csr)
                .unwrap()
        };
        let (learner, seen) = breaking_at(usize::MAX);
        let (watched, seen) = (fit(learner), seen.lock().unwrap().clone());
        assert_eq!(
            watched.coefficients(),
            fit(LogisticRegression::new()).coefficients()
        );
        // An iteration of the default ridge is one pass. Those of the others are long.
        assert!(
            seen.len() >= watched.report().history().len() + usize::from(by_newton || l1 > 0.0)
        );
        assert!(
            seen.windows(2)
                .all(|pair| pair[1].passes() - pair[0].passes() < 20.0),
            "{seen:?}"
        );

        let call = seen.len() * 2 / 3;
        let stopped = fit(breaking_at(call).0);
        assert_eq!(stopped.report().termination(), Termination::Stopped);
        assert!(stopped.report().passes() < seen[call - 1].passes() + 5.0);
    }
}

#[test]
fn a_borrowed_observer_hears_every_member_and_is_not_called_after_its_job() {
    let (x, y) = ([[0.0], [1.0], [2.0], [3.0]], [0, 1, 2, 0]);
    let mut starts = 0;
    let escaped = LogisticRegression::new().l2(0.1).observing(
        |at| {
            starts += usize::from(at.iterations() == 0);
            std::ops::ControlFlow::Continue(())
        },
        |learner| {
            let strategy = logitron::OneVsAll::new(learner);
            strategy.fit(&x, &y).map(|_| strategy).unwrap()
        },
    );
    escaped.fit(&x, &y).unwrap();
    assert_eq!(starts, 3);
}

#[test]
fn a_borrowed_observer_may_use_the_thread_pool() {
    use rayon::prelude::*;
    let x: Vec<[f64; 1]> = (0..200).map(|i| [f64::from(i)]).collect();
    let y: Vec<bool> = (0..200).map(|i| i + i * i % 97 > 140).collect();
    let (data, mut starts) = (logitron::Dataset::new(&x, &y).unwrap(), 0);
    let mut observer = |at: &logitron::Progress| {
        starts += (0..64)
            .into_par_iter()
            .inspect(|_| std::thread::yield_now())
            .filter(|&n| n == 0 && at.iterations() == 0)
            .count();
        std::ops::ControlFlow::Continue(())
    };
    let tune = |learner: LogisticRegression| {
        learner.tune(
            &data,
            &logitron::Grid::l2([0.1]),
            &logitron::Folds::stratified(20),
        )
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(4)
        .build()
        .unwrap();
    pool.install(|| {
        (0..20).for_each(|_| {
            drop(
                LogisticRegression::new()
                    .observing(&mut observer, tune)
                    .unwrap(),
            )
        })
    });
    assert_eq!(starts, 20 * 21);
    let escaped = LogisticRegression::new().checkpointing(|_| Ok(()), |learner| learner);
    assert!(
        escaped
            .fit_with(&data)
            .unwrap_err()
            .to_string()
            .contains("has ended")
    );
}
