use std::cell::Cell;
use std::cmp::Ordering;

use logitron::ErrorKind::{Classes, InvalidSetting, InvalidValue, Shape, Unsupported};
use logitron::nalgebra::DMatrix;
use logitron::{Dataset, LogisticRegression, Online, SoftmaxRegression, UpdateRule};
use proptest::prelude::*;

use super::sample::{Sample, assert_refused, unknowns};
use crate::common::{Random, assert_close, seeded};

pub fn rules() -> [UpdateRule; 3] {
    [
        UpdateRule::sgd(0.05),
        UpdateRule::adaptive(0.2),
        UpdateRule::ftrl(0.3).l1(1e-3).l2(1e-3),
    ]
}

fn log_loss(p: &DMatrix<f64>, y: &[usize]) -> f64 {
    y.iter()
        .enumerate()
        .map(|(row, &class)| -p[(row, class)].ln())
        .sum::<f64>()
        / y.len() as f64
}

/// Each row with a 1 for the intercept, and its label.
fn padded(sample: &Sample) -> impl Iterator<Item = (Vec<f64>, f64)> {
    let row = |row| sample.x.row(row).iter().copied().chain([1.0]).collect();
    sample
        .y
        .iter()
        .enumerate()
        .map(move |(i, &y)| (row(i), y as f64))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn plain_sgd_and_the_perceptron_take_the_textbook_steps() {
    let (sample, mut soft, mut hard) = (Sample::new(300, 4, 2), [0.0; 5], [0.0; 5]);
    for (x, y) in padded(&sample).map(|(x, y)| (x, 2.0 * y - 1.0)) {
        let (pull, wrong) = (
            0.1 / (1.0 + (y * dot(&soft, &x)).exp()),
            f64::from(y * dot(&hard, &x) <= 0.0),
        );
        (0..5).for_each(|j| {
            (soft[j], hard[j]) = (soft[j] + pull * y * x[j], hard[j] + wrong * y * x[j])
        });
    }
    let (mut logistic, mut perceptron) = (
        Online::logistic().rule(UpdateRule::sgd(0.1)).unwrap(),
        Online::perceptron(),
    );
    logistic
        .learn(&sample, &sample.y)
        .and(perceptron.learn(&sample, &sample.y))
        .unwrap();
    assert_close(&unknowns(&logistic.model().unwrap()), &soft, 1e-12);
    assert_close(&unknowns(&perceptron.model().unwrap()), &hard, 1e-12);
}

#[test]
fn ftrl_follows_the_published_update_and_zeroes_noise() {
    let mut sample = Sample::new(5000, 4, 2);
    sample.x.column_mut(3).as_mut_slice().reverse();
    let (rate, l1, l2, mut z, mut n) = (0.3, 0.02, 0.01, [0.0_f64; 5], [0.0_f64; 5]);
    let solve = |z: [f64; 5], n: [f64; 5], rows: f64| {
        [0, 1, 2, 3, 4].map(|j| {
            let rows = if j < 4 { rows } else { 0.0 };
            -z[j].signum() * (z[j].abs() - l1 * rows).max(0.0)
                / ((1.0 + n[j].sqrt()) / rate + l2 * rows)
        })
    };
    for (row, (x, y)) in padded(&sample).enumerate() {
        let w = solve(z, n, row as f64);
        for (j, g) in x
            .iter()
            .map(|xj| xj * (1.0 / (1.0 + (-dot(&w, &x)).exp()) - y))
            .enumerate()
        {
            z[j] += g - ((n[j] + g * g).sqrt() - n[j].sqrt()) / rate * w[j];
            n[j] += g * g;
        }
    }
    let mut online = Online::logistic()
        .rule(UpdateRule::ftrl(rate).l1(l1).l2(l2))
        .unwrap();
    online.learn(&sample, &sample.y).unwrap();
    let (found, batch) = (
        online.model().unwrap(),
        LogisticRegression::new()
            .l1(l1)
            .l2(l2)
            .fit(&sample, &sample.y),
    );
    assert_close(&unknowns(&found), &solve(z, n, 5000.0), 1e-10);
    assert_close(&unknowns(&found), &unknowns(&batch.unwrap()), 0.15);
    assert_eq!(found.coefficients()[3], 0.0);
}

#[test]
fn one_pass_over_unscaled_columns_comes_within_3_percent_of_the_optimum() {
    let mut sample = Sample::new(20_000, 6, 4);
    for (j, (unit, origin)) in [(1e-60, 0.0), (1e40, 0.0), (1e5, 1.7e9), (7.0, 1013.0)]
        .into_iter()
        .enumerate()
    {
        sample.x.column_mut(j).apply(|x| *x = *x * unit + origin);
    }
    let mut online = Online::softmax();
    online.learn(&sample, &sample.y).unwrap();
    let (model, best) = (
        online.model().unwrap(),
        SoftmaxRegression::new().fit_with(&Sample::new(20_000, 6, 4).data()),
    );
    let best = best.unwrap().report().objective();
    for loss in [
        log_loss(&model.probabilities(&sample).unwrap(), &sample.y),
        model.report().objective(),
    ] {
        assert!(
            (1.0..1.03).contains(&(loss / best)),
            "{loss} against {best}"
        );
    }
}

#[test]
#[ignore = "needs the reference data"]
fn one_pass_over_shuffled_weather_comes_within_3_percent_of_the_optimum() {
    let table = logitron::io::TableReader::new()
        .read(crate::scale::weather().as_bytes())
        .unwrap();
    let y: Vec<usize> = table
        .labels()
        .iter()
        .map(|label| label.as_number().unwrap() as usize)
        .collect();
    let data = Dataset::new(table.features(), &y).unwrap();
    let best = LogisticRegression::new()
        .fit_with(&data)
        .unwrap()
        .report()
        .objective();
    for seed in 0..10 {
        let (mut random, mut rows, mut online) = (
            Random::new(seed),
            Vec::from_iter(0..y.len()),
            Online::logistic(),
        );
        (1..y.len()).for_each(|last| rows.swap(last, random.below(last + 1)));
        online
            .learn_with(&data.select_rows(&rows).unwrap())
            .unwrap();
        let excess = log_loss(
            &online
                .model()
                .unwrap()
                .probabilities(table.features())
                .unwrap(),
            &y,
        ) / best
            - 1.0;
        println!("shuffle {seed}: {:.2}% above {best:.6}", 100.0 * excess);
        assert!((0.0..0.03).contains(&excess));
    }
}

#[test]
fn batches_and_storage_do_not_change_a_bit() {
    let (sample, mut random) = (Sample::new(200, 5, 3), Random::new(1));
    let weights: Vec<f64> = (0..200).map(|_| 0.3 * random.below(4) as f64).collect();
    for rule in rules() {
        let learn = |sample: &Sample, height: usize| {
            let mut online = Online::softmax().rule(rule).unwrap();
            for (batch, weights) in sample.cut(height).iter().zip(weights.chunks(height)) {
                online
                    .learn_with(&batch.data().weights(weights).class_weights([(2, 1.5)]))
                    .unwrap();
            }
            assert_eq!(
                online.rows() as usize,
                weights.iter().filter(|&&weight| weight > 0.0).count()
            );
            unknowns(&online.model().unwrap())
        };
        assert_eq!(learn(&sample, 200), learn(&sample, 1));
        assert_eq!(learn(&sample, 200), learn(&sample.clone().sparse(true), 7));
    }
}

#[test]
fn a_class_that_first_appears_mid_stream_is_learnt_and_sorted_in() {
    let mut online = Online::<f32, _, _>::softmax();
    online.learn_row(&[1.0, 0.0], &"c").unwrap();
    assert_refused(online.model(), Classes, "two classes");
    (0..300).for_each(|_| {
        online
            .learn(&[[1.0, 0.0], [0.0, 1.0]], &["c", "b"])
            .unwrap()
    });
    assert_eq!(online.model().unwrap().classes(), ["b", "c"]);
    let (x, y) = ([[1.0, 0.0], [0.0, 1.0], [-1.0, -1.0]], ["c", "b", "a"]);
    (0..300).for_each(|_| online.learn(&x, &y).unwrap());
    let model = online.model().unwrap();
    assert_eq!(
        (model.classes(), model.predict(&x).unwrap()),
        (&["a", "b", "c"][..], y.to_vec())
    );
}

#[test]
fn soft_targets_are_learnt_as_probabilities() {
    let (x, mut online) = ([[0.0], [1.0]], Online::logistic());
    online.learn_row(&[1.0], &true).unwrap();
    (0..3000).for_each(|_| {
        online
            .learn_with(&Dataset::soft(&x, &[0.2, 0.7]).unwrap())
            .unwrap()
    });
    assert_close(
        online
            .model()
            .unwrap()
            .probabilities(&x)
            .unwrap()
            .column(1)
            .as_slice(),
        &[0.2, 0.7],
        0.01,
    );
}

#[test]
fn a_bad_batch_is_refused_whole() {
    let (x, y) = ([[1.0, 2.0], [3.0, 5.0]], [0, 1]);
    let (good, mut online) = (
        Dataset::new(&x, &y).unwrap().feature_names(["a", "b"]),
        Online::logistic(),
    );
    online.learn_with(&good).unwrap();
    let mut untouched = online.clone();
    assert_refused(
        online.learn(&[[1.0, 2.0], [3.0, f64::NAN]], &y),
        InvalidValue,
        "row 1|column 1|NaN",
    );
    assert_refused(
        online.learn(&[[1.0, 2.0], [1e60, 0.0]], &y),
        InvalidValue,
        "row 1|1e60",
    );
    assert_refused(online.learn(&[[1.0], [2.0]], &y), Shape, "2");
    assert_refused(online.learn(&x, &[0]), Shape, "labels");
    assert_refused(online.learn(&x, &[0, 2]), Classes, "Online::softmax");
    assert_refused(
        online.learn_with(&good.clone().weights(&[1.0, -1.0])),
        InvalidValue,
        "negative",
    );
    assert_refused(
        online.learn_with(&good.clone().weights(&[1.0, 1e60])),
        InvalidValue,
        "row 1|weight",
    );
    assert_refused(
        online.learn_with(&good.clone().offsets(&[1.0, 1.0])),
        Unsupported,
        "offsets",
    );
    assert_refused(
        online.learn_with(&good.clone().feature_names(["b", "a"])),
        Shape,
        "`b`|`a`",
    );
    online
        .learn_with(&good)
        .and(untouched.learn_with(&good))
        .unwrap();
    assert_eq!(
        (online.rows(), unknowns(&online.model().unwrap())),
        (4, unknowns(&untouched.model().unwrap()))
    );
    assert_refused(
        online.rule(UpdateRule::sgd(0.1)),
        Unsupported,
        "cannot change",
    );
}

#[test]
fn a_rule_that_cannot_be_honoured_is_refused() {
    let with = |rule| Online::<f64, bool, _>::logistic().rule(rule);
    assert_refused(with(UpdateRule::sgd(f64::NAN)), InvalidSetting, "`rate`");
    assert_refused(with(UpdateRule::ftrl(0.1).l1(-1.0)), InvalidSetting, "`l1`");
    assert_refused(with(UpdateRule::adaptive(0.1).l2(1.0)), Unsupported, "ftrl");
}

thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

#[derive(Clone, PartialEq, Eq)]
struct Counted(usize);

impl Ord for Counted {
    fn cmp(&self, other: &Self) -> Ordering {
        COMPARISONS.set(COMPARISONS.get() + 1);
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Counted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[test]
#[ignore = "takes many seconds"]
fn finding_a_class_takes_logarithmic_work_up_to_the_limit() {
    let (classes, mut online) = (logitron::limits::CLASSES, Online::softmax());
    online
        .learn(&vec![[0.0; 1]; 2], &[Counted(0), Counted(1)])
        .unwrap();
    (2..classes).for_each(|class| online.learn_row(&[0.0], &Counted(class)).unwrap());
    assert_eq!(online.model().unwrap().classes().len(), classes);
    assert!(COMPARISONS.get() < 150 * classes, "{}", COMPARISONS.get());
    assert_refused(
        online.learn_row(&[0.0], &Counted(classes)),
        logitron::ErrorKind::TooLarge,
        "limits",
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_accepted_value_makes_a_nan(
        rows in prop::collection::vec((prop::array::uniform3((-1..2, -320..51)), 0..3), 2..30),
        rate in -50..7,
    ) {
        let rate = format!("1e{rate}").parse().unwrap();
        for rule in [UpdateRule::sgd(rate), UpdateRule::adaptive(rate), UpdateRule::ftrl(rate).l1(0.1)] {
            let mut online = Online::softmax().rule(rule).unwrap();
            online.learn(&[[0.0, 1.0]; 2], &[0, 1]).unwrap();
            for (numbers, label) in &rows {
                let [a, b, weight] = numbers.map(|(sign, power)| format!("{sign}e{power}").parse::<f64>().unwrap());
                online.learn_with(&Dataset::new(&[[a, b]], &[*label]).unwrap().weights(&[weight.abs()])).unwrap();
            }
            let model = online.model().unwrap();
            prop_assert!(unknowns(&model).iter().all(|w| w.is_finite()) && model.report().objective().is_finite());
            prop_assert_eq!(unknowns(&crate::scale::saved::reloaded(&online).model().unwrap()), unknowns(&model));
        }
    }
}

#[test]
fn a_weight_acts_as_that_many_copies() {
    let (sample, mut random) = (Sample::new(400, 3, 3), Random::new(4));
    let weights: Vec<f64> = (0..400)
        .map(|_| [0.0, 1.0, 2.0, 3.0, 40.0][random.below(5)])
        .collect();
    let rows: Vec<usize> = (0..400)
        .flat_map(|row| vec![row; weights[row] as usize])
        .collect();
    let binary: Vec<usize> = sample.y.iter().map(|class| class % 2).collect();
    fn check<F>(
        online: Online<f64, usize, F>,
        data: Dataset<'_, f64, usize>,
        weights: &[f64],
        rows: &[usize],
    ) {
        let [weighted, copied] = [
            data.clone().weights(weights),
            data.select_rows(rows).unwrap(),
        ]
        .map(|data| {
            let mut online = online.clone();
            online.learn_with(&data).unwrap();
            unknowns(&online.model().unwrap())
        });
        assert_close(&weighted, &copied, 0.02);
    }
    let two = Dataset::new(&sample, &binary).unwrap();
    for rule in rules() {
        check(
            Online::softmax().rule(rule).unwrap(),
            sample.data(),
            &weights,
            &rows,
        );
        check(
            Online::logistic().rule(rule).unwrap(),
            two.clone(),
            &weights,
            &rows,
        );
    }
    check(Online::perceptron(), two, &weights, &rows);
}

#[test]
fn weights_undo_the_sampling_of_negatives() {
    let (mut random, mut online) = (Random::new(1), Online::logistic());
    for _ in 0..3_000_000 {
        let x = [[random.normal(), random.normal()]];
        let y = [random.uniform() < logitron::logistic(-7.0 + x[0][0] - x[0][1] / 2.0)];
        if y[0] || random.below(100) == 0 {
            online
                .learn_with(&Dataset::new(&x, &y).unwrap().weights(&[if y[0] {
                    1.0
                } else {
                    100.0
                }]))
                .unwrap();
        }
    }
    assert_close(
        online.model().unwrap().coefficients().as_slice(),
        &[1.0, -0.5],
        0.08,
    );
}

#[test]
fn a_heavy_row_that_starts_far_on_the_wrong_side_is_learnt_as_its_copies_are() {
    let data = Dataset::new(&[[1e4], [1.0]], &[false, true]).unwrap();
    let copies = data
        .select_rows(&(0..=10_000).map(|row| row.min(1)).collect::<Vec<_>>())
        .unwrap();
    let [weighted, copied] = [data.weights(&[1.0, 1e4]), copies].map(|data| {
        let mut online = Online::logistic().rule(UpdateRule::sgd(0.1)).unwrap();
        online.learn_with(&data).unwrap();
        online.model().unwrap().scores(&[[1.0]]).unwrap()[0]
    });
    assert_close(&[weighted], &[copied], 0.02);
}
