//! The hard cases in `tests/data/cases`, whose optima were solved in 100-digit arithmetic.

use logitron::{
    Auto, ErrorKind, Lbfgs, LinearClassifier, Loss, Newton, NewtonCg, Optimizer, ProximalNewton,
    Real,
};
use logitron::{Capability, LogisticRegression, SoftmaxRegression};
use serde_json::Value;

use super::sample::{LAYOUTS, Sample};
use crate::common::{json, local, numbers};

/// Rounding these to `f32` moves their answers.
const LOST_IN_F32: [&str; 2] = ["unix_timestamps", "nearly_collinear"];

fn check<T: Real, F: Loss>(
    name: &str,
    sample: &Sample,
    learner: LinearClassifier<F>,
    expected: &Value,
) {
    let learner = learner
        .l1(numbers(&expected["l1"])[0])
        .l2(numbers(&expected["l2"])[0]);
    let (off, gap) = if size_of::<T>() == 4 {
        (1e-2, 1e-4)
    } else {
        (1e-4, 1e-8)
    };
    for layout in LAYOUTS {
        let (kind, word) = match expected
            .get("cause")
            .unwrap_or(&expected["outcome"])
            .as_str()
            .unwrap()
        {
            "optimum" => {
                let model = sample
                    .fit::<T, F>(&learner, layout)
                    .unwrap_or_else(|error| panic!("{name}, {layout:?}: {error}"));
                let p = sample.probabilities(&model);
                let p = if p.ncols() == 2 {
                    p.columns(1, 1).transpose()
                } else {
                    p.transpose()
                };
                let worst = p
                    .iter()
                    .zip(numbers(&expected["probabilities"]))
                    .fold(0.0, |worst, (p, q)| (p - q).abs().max(worst));
                let excess = model.report().objective() / numbers(&expected["objective"])[0] - 1.0;
                assert!(
                    worst <= off && excess.abs() <= gap,
                    "{name}, {layout:?}: off by {worst:e}, gap {excess:e}"
                );
                continue;
            }
            "separable" => (ErrorKind::Separation, "separates"),
            "nan_cell" => (ErrorKind::InvalidValue, "NaN"),
            "inf_cell" => (ErrorKind::InvalidValue, "inf"),
            "negative_weight" => (ErrorKind::InvalidValue, "negative"),
            "all_weights_zero" => (ErrorKind::InvalidValue, "every weight is zero"),
            "one_class" => (ErrorKind::Classes, "class"),
            "no_rows" => (ErrorKind::Shape, "no rows"),
            other => panic!("{name}: unknown outcome {other}"),
        };
        let error = sample.fit::<T, F>(&learner, layout).err();
        assert!(
            error
                .as_ref()
                .is_some_and(|e| e.kind() == kind && e.to_string().contains(word)),
            "{name}, {layout:?}: {error:?}"
        );
    }
}

/// Returns how many cases were checked.
fn check_all<T: Real>(optimizer: impl Optimizer + Clone + 'static) -> usize {
    let mut checked = 0;
    for case in std::fs::read_dir(local("tests/data/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let (name, expected) = (
            case.file_name().unwrap().to_str().unwrap(),
            json(case.join("expected.json")),
        );
        if (size_of::<T>() == 4 && LOST_IN_F32.contains(&name))
            || (expected["l1"] != 0.0 && !optimizer.supports(Capability::L1))
        {
            continue;
        }
        let sample = Sample::read(case.join("data.csv"), Some("label"));
        match sample.classes() {
            ..=2 => check::<T, _>(
                name,
                &sample,
                LogisticRegression::new().optimizer(optimizer.clone()),
                &expected,
            ),
            _ => check::<T, _>(
                name,
                &sample,
                SoftmaxRegression::new().optimizer(optimizer.clone()),
                &expected,
            ),
        }
        checked += 1;
    }
    checked
}

#[test]
fn the_default_optimizer_gets_every_case_right() {
    assert_eq!(
        (check_all::<f64>(Auto::new()), check_all::<f32>(Auto::new())),
        (28, 26)
    );
}

#[test]
fn each_second_order_optimizer_gets_every_case_that_it_supports_right() {
    assert_eq!(
        [
            check_all::<f64>(Newton::new()),
            check_all::<f64>(NewtonCg::new()),
            check_all::<f64>(Lbfgs::new())
        ],
        [25; 3]
    );
    assert_eq!(check_all::<f64>(ProximalNewton::new()), 28);
}

#[test]
fn the_report_names_the_aliased_columns() {
    let sample = Sample::read(
        local("tests/data/cases/duplicate_columns/data.csv"),
        Some("label"),
    );
    let model = LogisticRegression::new().fit(&sample.x, &sample.y).unwrap();
    let (aliased, rank) = (
        model.report().aliased_columns(),
        |x: logitron::nalgebra::DMatrix<f64>| x.rank(1e-9),
    );
    assert_eq!(aliased.len(), sample.x.ncols() - rank(sample.x.clone()));
    assert_eq!(
        rank(sample.x.clone().remove_columns_at(aliased)),
        rank(sample.x.clone())
    );
    assert!(model.report().to_string().contains("rank-deficient"));
}
