//! Each family's held-out curve, against folds that are fitted one by one and measured by the textbook's formula.

use logitron::{
    Conditional, Criterion, Dataset, Folds, Grid, Label, LinearSvm, LogisticRegression, Multilabel,
    OneVsAll, OneVsOne, Ordinal, OutputCodes, Truth, Tuned,
};

use super::Sample;
use crate::common::assert_close;

const L2: [f64; 2] = [0.5, 0.02];

fn folds() -> Folds {
    Folds::given(Sample::splits())
}

/// `naive` takes a penalty, the rows to train on and the rows to test.
#[track_caller]
fn assert_curve<M>(
    tuned: logitron::Result<Tuned<M>>,
    naive: impl Fn(f64, &[usize], &[usize]) -> f64,
) {
    for (point, l2) in tuned.unwrap().curve().iter().zip(L2) {
        let expected = Vec::from_iter(
            Sample::splits()
                .iter()
                .map(|[train, test]| naive(l2, train, test)),
        );
        assert_close(point.folds(), &expected, 1e-3);
    }
}

fn part<'a, L: Label>(data: &Dataset<'a, f64, L>, rows: &[usize]) -> Dataset<'a, f64, L> {
    data.select_rows(rows).unwrap()
}

/// The weighted mean of some values.
fn mean(terms: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (sum, total) = terms.fold((0.0, 0.0), |(sum, total), (value, weight)| {
        (sum + weight * value, total + weight)
    });
    sum / total
}

fn log_loss(score: f64, is_event: bool) -> f64 {
    (if is_event { -score } else { score }).exp().ln_1p()
}

#[test]
fn one_vs_all_has_the_mean_loss_of_its_members() {
    let sample = Sample::new();
    let data = sample.with(&sample.classes).weights(&sample.weights);
    let tuned = OneVsAll::new(LinearSvm::new()).tune(&data, &Grid::l2(L2), &folds());
    assert_curve(tuned, |l2, train, test| {
        let model = OneVsAll::new(LinearSvm::new().l2(l2))
            .fit_with(&part(&data, train))
            .unwrap();
        let scores = model.scores(&sample.x).unwrap();
        let hinge = |row: usize, class: usize| {
            let sign = if sample.classes[row] == class {
                1.0
            } else {
                -1.0
            };
            (
                (1.0 - sign * scores[(row, class)]).max(0.0).powi(2),
                sample.weights[row],
            )
        };
        mean(
            test.iter()
                .flat_map(|&row| (0..3).map(move |class| (row, class)))
                .map(|(row, class)| hinge(row, class)),
        )
    });
}

#[test]
fn one_vs_one_tests_each_member_on_the_rows_of_its_pair() {
    let sample = Sample::new();
    let data = sample.with(&sample.classes).weights(&sample.weights);
    let tuned = OneVsOne::new(LogisticRegression::new()).tune(&data, &Grid::l2(L2), &folds());
    assert_curve(tuned, |l2, train, test| {
        let model = OneVsOne::new(LogisticRegression::new().l2(l2))
            .fit_with(&part(&data, train))
            .unwrap();
        let mut terms = Vec::new();
        for (member, pair) in model
            .scorer()
            .members()
            .iter()
            .zip([[0, 1], [0, 2], [1, 2]])
        {
            for &row in test
                .iter()
                .filter(|&&row| pair.contains(&sample.classes[row]))
            {
                let score = sample.x.row(row).dot(member.coefficients()) + member.intercepts()[0];
                terms.push((
                    log_loss(score, sample.classes[row] == pair[1]),
                    sample.weights[row],
                ));
            }
        }
        mean(terms.into_iter())
    });
}

#[test]
fn a_balanced_member_is_tested_with_its_weights_in_the_fit_of_all_rows() {
    let sample = Sample::new();
    let data = sample.with(&sample.classes);
    let strategy = |l2| OneVsAll::new(LogisticRegression::new().balanced().l2(l2));
    assert_curve(
        strategy(0.0).tune(&data, &Grid::l2(L2), &folds()),
        |l2, train, test| {
            let scores = strategy(l2)
                .fit_with(&part(&data, train))
                .unwrap()
                .scores(&sample.x)
                .unwrap();
            let of_member = |class: usize| {
                let is_own = |row: usize| sample.classes[row] == class;
                let side = |row: usize| {
                    (0..super::ROWS)
                        .filter(|&other| is_own(other) == is_own(row))
                        .count()
                };
                mean(test.iter().map(|&row| {
                    (
                        log_loss(scores[(row, class)], is_own(row)),
                        1.0 / side(row) as f64,
                    )
                }))
            };
            (0..3).map(of_member).sum::<f64>() / 3.0
        },
    );
}

#[test]
fn a_strategys_error_rate_is_that_of_its_predictions() {
    let sample = Sample::new();
    let data = sample.with(&sample.classes).weights(&sample.weights);
    macro_rules! check {
        ($($strategy:ident),+) => {$(
            let strategy = |l2| $strategy::new(logitron::CloglogRegression::new().l2(l2));
            let tuned = strategy(0.0).tune_by(&data, &Grid::l2(L2), &folds(), Criterion::ErrorRate);
            assert_curve(tuned, |l2, train, test| {
                let predicted = strategy(l2).fit_with(&part(&data, train)).unwrap().predict(&sample.x).unwrap();
                mean(test.iter().map(|&row| (f64::from(predicted[row] != sample.classes[row]), sample.weights[row])))
            });
        )+};
    }
    check!(OneVsAll, OneVsOne, OutputCodes);
}

#[test]
fn an_ordinal_model_has_the_log_loss_and_the_errors_of_its_classes() {
    let sample = Sample::new();
    // The names sort in another order than the classes have.
    let names = Vec::from_iter(
        sample
            .classes
            .iter()
            .map(|&class| ["low", "middle", "high"][class]),
    );
    let data = sample.with(&names).offsets(&sample.weights);
    let learner =
        |l2| Ordinal::new(LogisticRegression::new().l2(l2)).order(["low", "middle", "high"]);
    for criterion in [Criterion::Loss, Criterion::ErrorRate] {
        let tuned = learner(0.0).tune_by(&data, &Grid::l2(L2), &folds(), criterion);
        assert_curve(tuned, |l2, train, test| {
            let model = learner(l2).fit_with(&part(&data, train)).unwrap();
            let cuts = [
                f64::NEG_INFINITY,
                model.thresholds()[0],
                model.thresholds()[1],
                f64::INFINITY,
            ];
            let of_row = |&row: &usize| {
                let score = sample.x.row(row).dot(model.coefficients()) + sample.weights[row];
                let below = |cut: usize| 1.0 / (1.0 + (score - cuts[cut]).exp());
                let chance = |class: usize| below(class + 1) - below(class);
                let own = chance(sample.classes[row]);
                match criterion {
                    Criterion::Loss => (-own.ln(), 1.0),
                    _ => (f64::from((0..3).any(|class| chance(class) > own)), 1.0),
                }
            };
            mean(test.iter().map(of_row))
        });
    }
}

#[test]
fn multilabel_has_the_mean_of_its_labels_by_each_criterion() {
    let sample = Sample::new();
    let data = sample.with(&sample.tags);
    let learner = |l2| Multilabel::new(LogisticRegression::new().l2(l2));
    for criterion in [
        Criterion::Loss,
        Criterion::ErrorRate,
        Criterion::OneMinusAuc,
    ] {
        let tuned = learner(0.0).tune_by(&data, &Grid::l2(L2), &folds(), criterion);
        assert_curve(tuned, |l2, train, test| {
            let scores = learner(l2)
                .fit_with(&part(&data, train))
                .unwrap()
                .scores(&sample.x)
                .unwrap();
            let of_label = |tag: usize| {
                let has = Vec::from_iter(test.iter().map(|&row| sample.tags[row].contains(&tag)));
                let own = Vec::from_iter(test.iter().map(|&row| scores[(row, tag)]));
                let rows = own.iter().zip(&has);
                match criterion {
                    Criterion::Loss => mean(rows.map(|(&score, &has)| (log_loss(score, has), 1.0))),
                    Criterion::ErrorRate => {
                        mean(rows.map(|(&score, &has)| (f64::from((score > 0.0) != has), 1.0)))
                    }
                    _ => 1.0 - Truth::new(&has).ranking(&own).unwrap().auc(),
                }
            };
            (of_label(0) + of_label(1)) / 2.0
        });
    }
}

#[test]
fn a_conditional_model_has_the_likelihood_of_its_tested_strata() {
    let sample = Sample::new();
    // The event sorts first.
    let names = Vec::from_iter(sample.flags.iter().map(|&flag| ["control", "case"][flag]));
    let data = sample.with(&names);
    let learner = |l2| Conditional::new(LogisticRegression::new().l2(l2));
    assert_curve(
        learner(0.0).tune(&data, &sample.strata, &Grid::l2(L2), &folds()),
        |l2, train, test| {
            let strata = Vec::from_iter(train.iter().map(|&row| sample.strata[row]));
            let scores = learner(l2)
                .fit_with(&part(&data, train), &strata)
                .unwrap()
                .scores(&sample.x)
                .unwrap();
            let mut terms = Vec::new();
            for rows in test.chunks(4) {
                // A choice of cases has a bit for each row.
                let odds = |choice: u32| {
                    (0..4)
                        .map(|n| f64::from(choice >> n & 1) * scores[rows[n]])
                        .sum::<f64>()
                        .exp()
                };
                let seen: u32 = (0..4).map(|n| (sample.flags[rows[n]] as u32) << n).sum();
                let alike = (0..16_u32).filter(|choice| choice.count_ones() == seen.count_ones());
                if (1..4).contains(&seen.count_ones()) {
                    terms.push(((alike.map(odds).sum::<f64>() / odds(seen)).ln() / 4.0, 1.0));
                }
            }
            mean(terms.into_iter())
        },
    );
}

#[test]
fn a_fold_learns_nothing_of_a_column_that_only_its_tested_rows_have() {
    let mut sample = Sample::new();
    // The column would mend the row that the others predict worst.
    let worst = (0..super::ROWS)
        .filter(|&row| sample.flags[row] == 1)
        .min_by(|&a, &b| sample.x[(a, 0)].total_cmp(&sample.x[(b, 0)]));
    sample.x.column_mut(2).fill(0.0);
    sample.x[(worst.unwrap(), 2)] = 1.0;
    let data = sample.with(&sample.flags);
    let tuned = LogisticRegression::new()
        .tune(&data, &Grid::l2([1e-9]), &folds())
        .unwrap();
    for ([train, test], &value) in Sample::splits().iter().zip(tuned.curve()[0].folds()) {
        let scores = LogisticRegression::new()
            .l2(1e-9)
            .fit_with(&part(&data, train))
            .unwrap()
            .scores(&sample.x)
            .unwrap();
        let expected = mean(
            test.iter()
                .map(|&row| (log_loss(scores[row], sample.flags[row] == 1), 1.0)),
        );
        assert_close(&[value], &[expected], 1e-3);
    }
}
