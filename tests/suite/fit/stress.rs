//! Small problems that mix troubles at random, judged by the slow solver and linear program of `reference.py`.

use std::io::Write;

use logitron::nalgebra::DMatrix;
use logitron::{LinearClassifier, LogisticRegression, Loss, SoftmaxRegression};
use serde_json::{Value, json};

use super::sample::{LAYOUTS, Sample};
use crate::common::{Random, local, python};

/// Adds one trouble, and returns its name.
fn disturb(sample: &mut Sample, random: &mut Random) -> &'static str {
    let ((rows, columns), last) = (sample.x.shape(), sample.classes() - 1);
    let (i, j, other) = (
        random.below(rows),
        random.below(columns),
        random.below(columns),
    );
    let (power, Sample { x, y, weights }) = (random.uniform(), sample);
    match random.below(13) {
        0 => {
            x.column_iter_mut()
                .for_each(|mut column| column *= 2_f64.powi(random.below(54) as i32 - 27));
            "scales"
        }
        1 => {
            let size = x.column(j).amax();
            x.column_mut(j)
                .add_scalar_mut(size * 2_f64.powi((30.0 * power) as i32));
            "offset"
        }
        2 => {
            x[(i, j)] *= 10_f64.powf(2.0 + 7.0 * power);
            "outlier"
        }
        3 => {
            x.set_column(j, &(x.column(other) * 2.0));
            "duplicate"
        }
        4 => {
            x.column_mut(j).fill([0.0, 1.0, 2024.0][i % 3]);
            "constant"
        }
        5 => {
            x.set_column(
                j,
                &(x.column(other) + x.column(j) * 10_f64.powf(-3.0 - 3.0 * power)),
            );
            "collinear"
        }
        6 => {
            weights
                .iter_mut()
                .zip(y)
                .filter(|(_, y)| **y == 0)
                .for_each(|(weight, _)| *weight *= 10_f64.powf(8.0 * power));
            "imbalance"
        }
        7 => {
            for row in (last + 1..rows).filter(|_| random.uniform() < 0.2) {
                weights[row] = 0.0;
                x[(row, j)] = 1e30;
            }
            "zero weights"
        }
        8 => {
            x.column_mut(j)
                .iter_mut()
                .for_each(|x| *x = f64::from(random.uniform() < 3.0 / rows as f64));
            "rare marker"
        }
        9 => {
            x.column_mut(j)
                .iter_mut()
                .zip(y)
                .for_each(|(x, &mut y)| *x = random.normal() + 6.0 * power * f64::from(y == last));
            "strong signal"
        }
        10 => {
            x.row_mut(i).scale_mut(10_f64.powf(1.0 + 3.0 * power));
            "distant row"
        }
        11 => {
            x.column_mut(j)
                .iter_mut()
                .for_each(|x| *x = (3.0 * random.normal()).exp());
            "heavy tail"
        }
        _ => {
            weights
                .iter_mut()
                .for_each(|weight| *weight *= (3.0 * random.normal()).exp());
            "uneven weights"
        }
    }
}

fn problem(seed: u64) -> Value {
    let mut random = Random::new(seed);
    let (rows, columns) = if seed % 10 == 9 {
        (8 + random.below(12), 24)
    } else {
        (20 + random.below(130), 1 + random.below(7))
    };
    let mut sample = Sample::draw(seed, rows, columns, [2, 2, 3, 4][random.below(4)], 0.9);
    let troubles: Vec<_> = (0..1 + random.below(4))
        .map(|_| disturb(&mut sample, &mut random))
        .collect();
    let strength = 10_f64.powf(-1.0 - 7.0 * random.uniform());
    let (l1, l2) = [
        (0.0, 0.0),
        (0.0, 0.0),
        (0.0, strength),
        (strength, 0.0),
        (strength, strength),
    ][random.below(5)];

    fn answer<F: Loss>(learner: LinearClassifier<F>, sample: &Sample, seed: u64) -> Value {
        match sample.fit::<f64, F>(&learner, LAYOUTS[seed as usize % 4]) {
            Ok(model) => {
                json!({ "coefficients": by_rows(model.coefficients()), "intercepts": model.intercepts().as_slice() })
            }
            Err(error) => {
                json!({ "kind": format!("{:?}", error.kind()), "message": error.to_string() })
            }
        }
    }
    let answer = match sample.classes() {
        2 => answer(LogisticRegression::new().l1(l1).l2(l2), &sample, seed),
        _ => answer(SoftmaxRegression::new().l1(l1).l2(l2), &sample, seed),
    };
    json!({ "seed": seed, "troubles": troubles, "x": by_rows(&sample.x), "y": sample.y, "weights": sample.weights, "l1": l1, "l2": l2, "answer": answer })
}

fn by_rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn mixed_troubles_cause_no_silent_miss() {
    let seeds = std::env::var("LOGITRON_STRESS").unwrap_or("0..300".into());
    let (first, end) = seeds
        .split_once("..")
        .expect("LOGITRON_STRESS is a range of seeds, such as 0..2000");
    let mut judge = python()
        .arg(local("tests/suite/fit/reference.py"))
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = judge.stdin.take().unwrap();
    (first.parse().unwrap()..end.parse().unwrap())
        .for_each(|seed| writeln!(input, "{}", problem(seed)).unwrap());
    drop(input);
    assert!(judge.wait().unwrap().success());
}

/// `reference.py` gave these verdicts.
#[test]
fn the_hardest_mixes_get_the_verdict_of_the_reference() {
    let verdicts: [(Value, &[u64]); 3] = [
        // A softmax lasso on wide, unscaled data; and directions that separate only to within rounding.
        (Value::Null, &[289, 569, 2929, 6539, 1015, 3782, 3895]),
        (json!("Separation"), &[61, 85, 2244, 4258, 4843, 9012]),
        // Two far-off columns whose terms cancel.
        (json!("Numerical"), &[1320]),
    ];
    for (kind, seeds) in verdicts {
        seeds
            .iter()
            .for_each(|&seed| assert_eq!(problem(seed)["answer"]["kind"], kind, "seed {seed}"));
    }
}
