//! What three real processes do together on any engine, and what they then have to have found.

#![allow(dead_code, reason = "each engine's tests use their own part")]

#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "mpi")]
mod mpi;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use logitron::io::{LibsvmReader, Spool, TableReader, write_libsvm};
use logitron::{
    AllReduce, Grid, Linear, LinearClassifier, LogisticRegression, Loss, Model, Result,
    SoftmaxRegression,
};
use serde_json::{Value, json};

use crate::common::{assert_close, numbers};
use crate::scale::sample::{Sample, datasets, unknowns};

pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Scenario {
    /// Writes files to the test's folder.
    pub prepare: fn(&Path),
    /// One worker's results, which have to be the same on all.
    pub work: fn(&dyn AllReduce, &Path) -> Vec<Value>,
    pub check: fn(&[Value]),
}

/// Ends a worker that hangs, which fails its test.
pub fn limit_time() {
    std::thread::spawn(|| {
        std::thread::sleep(3 * PATIENCE);
        std::process::exit(1)
    });
}

pub fn described<L: Clone, F>(outcome: Result<Model<L, Linear<f64, F>>>) -> Value {
    match outcome {
        Ok(model) => {
            let report = model.report();
            json!({"w": unknowns(&model), "objective": report.objective(), "iterations": report.iterations()})
        }
        Err(error) => json!({"error": format!("{error:?}")}),
    }
}

#[track_caller]
pub fn assert_optimum<F: Loss>(found: &Value, learner: &LinearClassifier<F>, sample: &Sample) {
    let whole = learner.fit_with(&sample.data()).unwrap();
    assert_eq!(found["error"], Value::Null);
    assert_close(
        &numbers(&found["objective"]),
        &[whole.report().objective()],
        1e-9,
    );
    assert_close(&numbers(&found["w"]), &unknowns(&whole), 1e-3);
}

#[track_caller]
pub fn assert_failed(found: &Value, parts: &str) {
    let error = found["error"].to_string();
    assert!(parts.split('|').all(|part| error.contains(part)), "{error}");
}

/// Rows that are sorted by class, for a binary fit, a softmax and a lasso path on working sets.
fn samples(sparse: bool) -> [Sample; 3] {
    let wide = if sparse {
        Sample::words(300, 300, 2)
    } else {
        Sample::new(300, 60, 2)
    };
    [Sample::new(300, 10, 2), Sample::new(300, 10, 4), wide]
        .map(|sample| sample.sorted_by_class().sparse(sparse))
}

fn softmax() -> SoftmaxRegression {
    SoftmaxRegression::new().l2(1e-3)
}

fn grid() -> Grid {
    Grid::l1(Vec::from_iter(
        (0..10).map(|point| 0.07 * 0.8_f64.powi(point)),
    ))
}

fn fit_all(workers: &dyn AllReduce, cuts: [usize; 4]) -> Vec<Value> {
    let mut found = Vec::new();
    for sparse in [false, true] {
        let [two, four, wide] = samples(sparse)
            .map(|sample| sample.select(cuts[workers.worker()]..cuts[workers.worker() + 1]));
        found.push(described(
            LogisticRegression::new().fit_across(&two.data(), workers),
        ));
        found.push(described(
            softmax().fit_across(&datasets(&four.cut(40)), workers),
        ));
        let path = LogisticRegression::new()
            .path_across(&datasets(&wide.cut(70)), &grid(), workers)
            .unwrap();
        assert!(path.models()[9].report().methods().contains(&"working-set"));
        found.push(
            path.into_models()
                .into_iter()
                .map(|model| described(Ok(model)))
                .collect(),
        );
    }
    found
}

fn check_all(found: &[Value]) {
    assert_eq!(found.len(), 6);
    for (found, sparse) in found.chunks(3).zip([false, true]) {
        let [two, four, wide] = samples(sparse);
        assert_optimum(&found[0], &LogisticRegression::new(), &two);
        assert_optimum(&found[1], &softmax(), &four);
        for (point, (_, model)) in LogisticRegression::new()
            .path(&wide.data(), &grid())
            .unwrap()
            .iter()
            .enumerate()
        {
            assert_close(
                &numbers(&found[2][point]["objective"]),
                &[model.report().objective()],
                1e-9,
            );
            assert_close(&numbers(&found[2][point]["w"]), &unknowns(model), 1e-3);
        }
    }
}

pub const MISSING_CLASSES: Scenario = Scenario {
    prepare: |_| (),
    work: |workers, _| fit_all(workers, [0, 100, 200, 300]),
    check: check_all,
};

pub const EMPTY_SHARD: Scenario = Scenario {
    prepare: |_| (),
    work: |workers, _| fit_all(workers, [0, 0, 299, 300]),
    check: check_all,
};

pub const BAD_SHARD: Scenario = Scenario {
    prepare: |_| (),
    work: |workers, _| {
        let (good, learner) = (
            Sample::new(300, 3, 2)
                .cut(100)
                .swap_remove(workers.worker()),
            LogisticRegression::new(),
        );
        let mut bad = good.clone();
        bad.x[(7, 2)] = if workers.worker() == 1 { f64::NAN } else { 0.0 };
        let of_text = |text: String| {
            described(
                learner.fit_across(&Spool::table(&TableReader::new(), text.as_bytes()), workers),
            )
        };
        let end = if workers.worker() == 2 {
            "1,oops,3,0\n"
        } else {
            ""
        };
        vec![
            described(learner.fit_across(&bad.data(), workers)),
            of_text(good.csv() + end),
            of_text(good.csv()),
        ]
    },
    check: |found| {
        assert_failed(&found[0], "InvalidValue: worker 1: row 7, column 2: NaN");
        assert_failed(&found[1], "worker 2: line 102|`x1`|oops");
        assert_optimum(
            &found[2],
            &LogisticRegression::new(),
            &Sample::new(300, 3, 2),
        );
    },
};

/// One large file, and a folder.
pub const SHARED_FILES: Scenario = Scenario {
    prepare: |folder| {
        let sample = Sample::new(10_000, 12, 3);
        std::fs::write(folder.join("large.csv"), sample.csv()).unwrap();
        std::fs::create_dir(folder.join("parts")).unwrap();
        for (n, part) in sample.cut(2100).iter().enumerate() {
            write_libsvm(
                std::fs::File::create(folder.join(format!("parts/{n}"))).unwrap(),
                part,
                &part.y,
            )
            .unwrap();
        }
    },
    work: |workers, folder| {
        let table =
            Spool::table_across(&TableReader::new(), folder.join("large.csv"), workers).unwrap();
        let parts =
            Spool::libsvm_across(&LibsvmReader::new(), folder.join("parts"), workers).unwrap();
        assert!(!table.is_empty() && !parts.is_empty());
        [table, parts]
            .iter()
            .map(|spools| described(softmax().fit_across(spools, workers)))
            .collect()
    },
    check: |found| {
        [0, 1]
            .into_iter()
            .for_each(|n| assert_optimum(&found[n], &softmax(), &Sample::new(10_000, 12, 3)))
    },
};

/// One worker stops after other steps than the rest.
pub const OUT_OF_STEP: Scenario = Scenario {
    prepare: |_| (),
    work: |workers, _| {
        let optimizer =
            logitron::GradientDescent::new(0.1).steps(if workers.worker() == 1 { 3 } else { 9 });
        vec![described(
            LogisticRegression::new()
                .optimizer(optimizer)
                .fit_across(&Sample::new(50, 3, 2).data(), workers),
        )]
    },
    check: |found| assert_failed(&found[0], "out of step"),
};

/// A fit that takes many iterations.
fn slow() -> (Sample, LogisticRegression) {
    (
        Sample::new(900, 10, 2),
        LogisticRegression::new().optimizer(logitron::Lbfgs::new()),
    )
}

/// The `victim` saves checkpoints, and after some iterations says that it is `ready` and waits to be killed.
pub fn fit_until_killed(
    workers: &dyn AllReduce,
    folder: &Path,
    victim: usize,
    ready: impl Fn() + Send + Sync + 'static,
) -> Value {
    let ((sample, mut learner), path) = (slow(), folder.join("checkpoint.json"));
    if workers.worker() == victim {
        learner = learner
            .checkpoint(move |scorer| logitron::save(&path, scorer))
            .observer(move |at| {
                if at.iterations() == 4 {
                    ready();
                    std::thread::sleep(PATIENCE);
                }
                ControlFlow::Continue(())
            });
    }
    described(learner.fit_across(&sample.cut(300)[workers.worker()].data(), workers))
}

/// From the checkpoint of [`fit_until_killed`].
pub const RESUMED: Scenario = Scenario {
    prepare: |_| (),
    work: |workers, folder| {
        let ((sample, learner), start) = (
            slow(),
            logitron::load::<Linear<f64>>(folder.join("checkpoint.json")).unwrap(),
        );
        vec![described(learner.start(&start).fit_across(
            &sample.cut(300)[workers.worker()].data(),
            workers,
        ))]
    },
    check: |found| {
        let (sample, learner) = slow();
        assert_optimum(&found[0], &learner, &sample);
        let cold = learner
            .fit_with(&sample.data())
            .unwrap()
            .report()
            .iterations();
        assert!(
            numbers(&found[0]["iterations"])[0] < cold as f64,
            "{} against {cold} iterations",
            found[0]
        );
    },
};
