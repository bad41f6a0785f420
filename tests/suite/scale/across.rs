//! `fit_across` on an all-reduce from outside the crate, whose workers are threads.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use logitron::ErrorKind::{InvalidSetting, InvalidValue, Io, Separation, Shape};
use logitron::{
    AllReduce, Block, CrossEntropy, Dataset, Error, Features, GradientDescent, Grid,
    LinearClassifier, LogisticRegression, Loss, SoftmaxRegression, Termination,
};

use super::sample::{Sample, assert_refused, datasets, unknowns};
use crate::common::{self, assert_close};
use crate::threads::{WORKERS, on_all};

#[test]
fn all_workers_get_the_same_bits_of_the_optimum_under_every_setting() {
    let (sample, new) = (
        Sample::new(3000, 12, 3).sorted_by_class(),
        SoftmaxRegression::new,
    );
    let parts = [0..0, 0..10, 10..2000, 2000..3000].map(|rows| sample.select(rows).cut(300));
    for learner in [
        new(),
        new().l1(0.01).l2(1e-3).standardize(),
        new().l2(1e-3).balanced().lower_bounds([-0.1; 12]),
    ] {
        let whole = learner.fit_with(&sample.data()).unwrap();
        let models =
            on_all(|worker, all| learner.fit_across(&datasets(&parts[worker]), all).unwrap());
        assert!(
            models
                .iter()
                .all(|model| unknowns(model) == unknowns(&models[0]))
        );
        assert_close(
            &[models[0].report().objective()],
            &[whole.report().objective()],
            1e-9,
        );
    }
}

#[test]
fn a_worker_without_rows_learns_the_names_and_the_classes() {
    let (sample, learner) = (Sample::new(100, 2, 2), LogisticRegression::new().firth());
    let labels: Vec<String> = sample
        .y
        .iter()
        .map(|&y| ["nej, tack", "självklart"][y].into())
        .collect();
    let data = [Dataset::new(&sample, &labels)
        .unwrap()
        .feature_names(["längd", "vikt"])];
    let whole = learner.fit_with(&data[0]).unwrap();
    for model in on_all(|worker, all| {
        learner
            .fit_across(&data[..usize::from(worker == 2)], all)
            .unwrap()
    }) {
        assert_eq!(
            (model.classes(), model.feature_names()),
            (whole.classes(), whole.feature_names())
        );
        assert_close(&unknowns(&model), &unknowns(&whole), 1e-7);
    }
}

#[test]
fn what_is_wrong_on_one_worker_fails_all() {
    let (good, learner) = (Sample::new(100, 3, 2), LogisticRegression::new());
    let check = |odd: &LogisticRegression, theirs: &Sample, kind, cause: &str| {
        let fit = |worker, all: &dyn AllReduce| match worker {
            2 => odd.fit_across(&theirs.data(), all),
            _ => learner.fit_across(&good.data(), all),
        };
        on_all(fit)
            .into_iter()
            .for_each(|outcome| assert_refused(outcome, kind, cause));
    };
    let mut bad = good.clone();
    bad.x[(7, 1)] = f64::NAN;
    check(
        &learner,
        &bad,
        InvalidValue,
        "worker 2: row 7, column 1: NaN",
    );
    check(
        &learner,
        &Sample::new(100, 4, 2),
        Shape,
        "worker 2|3 features|another 4",
    );
    check(
        &learner.clone().l2(0.1),
        &good,
        InvalidSetting,
        "other settings",
    );
    check(
        &learner
            .clone()
            .checkpoint(|_| Err(Error::new(Io, "no room"))),
        &good,
        Io,
        "worker 2: no room",
    );
}

#[test]
fn optimizers_that_differ_only_inside_are_caught() {
    let sample = Sample::new(100, 3, 2);
    let learner = |worker| {
        LogisticRegression::new()
            .optimizer(GradientDescent::new(0.1 + worker as f64 / 100.0).steps(3))
    };
    for outcome in on_all(|worker, all| learner(worker).fit_across(&sample.data(), all)) {
        assert_refused(outcome, InvalidSetting, "out of step");
    }
}

#[test]
fn separation_is_reported_by_all() {
    let mut sample = Sample::new(200, 3, 2);
    (0..200).for_each(|row| sample.x[(row, 1)] = f64::from(sample.y[row] == 1 && row < 20));
    let parts = sample.cut(50);
    for outcome in
        on_all(|worker, all| LogisticRegression::new().fit_across(&parts[worker].data(), all))
    {
        assert_refused(outcome, Separation, "column 1");
    }
}

#[test]
fn one_observer_stops_all() {
    let sample = Sample::new(100, 3, 2);
    let learner = LogisticRegression::new().optimizer(GradientDescent::new(0.1).steps(100));
    let stopper = learner.clone().observer(|at| match at.iterations() {
        5 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    for model in on_all(|worker, all| {
        [&stopper, &learner][worker.min(1)]
            .fit_across(&sample.data(), all)
            .unwrap()
    }) {
        assert_eq!(
            (model.report().termination(), model.report().iterations()),
            (Termination::Stopped, 6)
        );
    }
}

#[test]
fn a_loss_that_fails_on_one_worker_fails_all_with_its_cause() {
    struct Fragile(bool);
    impl Loss for Fragile {
        fn evaluate(&self, block: &mut Block<'_>) {
            CrossEntropy.evaluate(block);
            if self.0 {
                block.fail(Error::new(Io, "its table is gone"));
            }
        }
    }
    let (sample, grid) = (Sample::new(100, 3, 2), Grid::l2([1.0, 0.1]));
    let path = |worker, all: &dyn AllReduce| {
        LinearClassifier::with_loss(Fragile(worker == 1)).path_across(&sample.data(), &grid, all)
    };
    on_all(path)
        .into_iter()
        .for_each(|outcome| assert_refused(outcome, Io, "its table is gone"));
}

/// Counts a worker's sums.
struct Counted<'a>(&'a dyn AllReduce, AtomicUsize);

impl AllReduce for Counted<'_> {
    fn worker(&self) -> usize {
        self.0.worker()
    }

    fn workers(&self) -> usize {
        self.0.workers()
    }

    fn sum(&self, values: &mut [f64]) -> logitron::Result<()> {
        self.1.fetch_add(1, Relaxed);
        self.0.sum(values)
    }
}

#[test]
#[ignore = "needs the reference data and Python"]
fn tall_takes_at_most_12_rounds() {
    let script = "import sys, workloads
x, y = workloads.tall()
workers = int(sys.argv[2])
for n in range(workers):
    x[n::workers].copy().tofile(f'{sys.argv[1]}/x{n}')
    y[n::workers].astype('u1').tofile(f'{sys.argv[1]}/y{n}')";
    let (folder, race, mut python) = (
        tempfile::tempdir().unwrap(),
        common::shared("race"),
        common::python(),
    );
    python
        .args(["-B", "-c", script])
        .arg(folder.path())
        .arg(WORKERS.to_string())
        .env("PYTHONPATH", &race);
    assert!(python.status().unwrap().success());
    let optimum = common::numbers(&common::json(race.join("tuned.json"))["tall"]["optimum"]);
    let fit = |worker, all: &dyn AllReduce| {
        let read =
            |name: &str| std::fs::read(folder.path().join(format!("{name}{worker}"))).unwrap();
        let (x, y) = (
            Vec::from_iter(
                read("x")
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(f64::from_ne_bytes),
            ),
            read("y"),
        );
        let (x, counted) = (
            Features::row_major(&x, 64).unwrap(),
            Counted(all, AtomicUsize::new(0)),
        );
        let model = LogisticRegression::new()
            .l2(1.0 / 500_000.0)
            .fit_across(&Dataset::new(&x, &y), &counted)
            .unwrap();
        (model.report().objective(), counted.1.into_inner())
    };
    for (objective, rounds) in on_all(fit) {
        assert_close(&[objective], &optimum, 1e-10);
        assert!(rounds <= 12, "{rounds}");
    }
}
