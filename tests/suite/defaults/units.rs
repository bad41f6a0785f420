//! Neither a column's unit nor a level's name decides a model, and tuning needs no advice.

use logitron::io::{Spool, TableReader};
use logitron::{
    Criterion, Dataset, ErrorKind, Features, Folds, Frame, Grid, LogisticRegression, OneVsAll,
    PathEnd, Pipeline, SoftmaxRegression, Truth, Tuned,
};

use super::{assert_fails, draw, formula, logit, read};
use crate::common::{Random, assert_close};

/// A loan in cents that says nothing, and a ratio that says much.
fn credit(rows: usize, seed: u64) -> (Vec<[f64; 2]>, Vec<bool>) {
    let mut random = Random::new(seed);
    let x: Vec<[f64; 2]> = (0..rows)
        .map(|_| [1e7 * random.normal(), 1e-3 * random.normal()])
        .collect();
    let y = x
        .iter()
        .map(|row| draw(&mut random, 2e3 * row[1]))
        .collect();
    (x, y)
}

fn credit_frame(x: &[[f64; 2]], y: &[bool]) -> Frame {
    let frame = Frame::new().with("y", y.iter().copied()).unwrap();
    frame
        .with("cents", x.iter().map(|row| row[0]))
        .unwrap()
        .with("ratio", x.iter().map(|row| row[1]))
        .unwrap()
}

fn least<M>(tuned: &Tuned<M>) -> f64 {
    tuned.curve()[tuned.best_index()].mean()
}

#[test]
fn every_kind_of_tuning_finds_a_small_column_beside_a_large_one() {
    let (x, y) = credit(400, 1);
    let (data, folds, learner) = (
        Dataset::new(&x, &y).unwrap(),
        Folds::stratified(4),
        LogisticRegression::new(),
    );
    // The base rate has a loss of 0.69, and the true model about 0.46.
    let bar = learner.fit(&x, &y).unwrap().report().objective() + 0.02;
    for grid in [
        Grid::ridge(),
        Grid::lasso(),
        Grid::elastic_net(0.5),
        Grid::ridge().points(12),
    ] {
        assert!(
            least(&learner.tune(&data, &grid, &folds).unwrap()) < bar,
            "{grid:?}"
        );
        assert!(
            least(
                &logit("y ~ .")
                    .tune(&credit_frame(&x, &y), &grid, &folds)
                    .unwrap()
            ) < bar,
            "{grid:?}"
        );
        assert!(
            learner
                .path(&data, &grid)
                .unwrap()
                .models()
                .last()
                .unwrap()
                .coefficients()[1]
                > 1500.0,
            "{grid:?}"
        );
    }
    assert!(least(&learner.tune_leave_one_out(&data, &Grid::ridge()).unwrap()) < bar);
    assert!(
        least(
            &learner
                .tune_shards(&data, &Grid::lasso(), &folds, Criterion::Loss)
                .unwrap()
        ) < bar
    );
    assert!(learner.fit_tuned(&x, &y).unwrap().coefficients()[1] > 1500.0);
}

#[test]
fn an_automatic_grid_goes_on_until_its_curve_has_turned_or_is_flat() {
    let (x, y) = credit(300, 2);
    let (data, folds) = (Dataset::new(&x, &y).unwrap(), Folds::stratified(4));
    let learner = LogisticRegression::new().standardize();
    for grid in [Grid::ridge(), Grid::lasso()] {
        let (full, short) = (
            learner.tune(&data, &grid, &folds).unwrap(),
            grid.points(3).span(0.5),
        );
        let tuned = learner.tune(&data, &short, &folds).unwrap();
        assert!(
            tuned.curve().len() > 3
                && !tuned.is_best_at_end()
                && least(&tuned) < least(&full) + 1e-3
        );
        assert_eq!(learner.path(&data, &short).unwrap().models().len(), 3);
        assert!(
            least(
                &learner
                    .tune_by(&data, &short, &folds, Criterion::ErrorRate)
                    .unwrap()
            ) < 0.3
        );
    }
    let given = learner
        .tune(&data, &Grid::l2([100.0, 10.0]), &folds)
        .unwrap();
    assert!(given.curve().len() == 2 && given.is_best_at_end());

    // With a wide margin, the held-out loss falls for ever.
    let x: Vec<[f64; 1]> = (0..40)
        .map(|row| [f64::from(row + row / 20 * 30)])
        .collect();
    let y: Vec<bool> = (0..40).map(|row| row >= 20).collect();
    let apart = learner
        .tune(&Dataset::new(&x, &y).unwrap(), &Grid::lasso(), &folds)
        .unwrap();
    assert!(apart.path().end() == PathEnd::Flat && !apart.is_best_at_end() && least(&apart) < 1e-4);
}

#[test]
fn a_pipeline_penalises_numbers_in_deviations_and_indicators_as_they_are() {
    let mut random = Random::new(3);
    let row = |row: usize| {
        (
            50.0 + 10.0 * random.normal(),
            row.is_multiple_of(20),
            row.is_multiple_of(7),
            random.below(3) == 0,
        )
    };
    let rows: Vec<(f64, bool, bool, bool)> = (0..200).map(row).collect();
    let y: Vec<bool> = rows.iter().map(|row| row.3).collect();
    let frame = Frame::new()
        .with("y", y.iter().copied())
        .unwrap()
        .with("age", rows.iter().map(|row| row.0))
        .unwrap();
    let frame = frame
        .with(
            "shop",
            rows.iter().map(|row| if row.1 { "rare" } else { "usual" }),
        )
        .unwrap();
    let frame = frame
        .with("flag", rows.iter().map(|row| if row.2 { 5 } else { 2 }))
        .unwrap();

    let mean = rows.iter().map(|row| row.0).sum::<f64>() / 200.0;
    let deviation = (rows.iter().map(|row| (row.0 - mean).powi(2)).sum::<f64>() / 200.0).sqrt();
    let by_hand = |age_unit: f64, flag_unit: f64| {
        let row = |&(age, is_rare, flag, _): &(f64, bool, bool, bool)| {
            [
                age / age_unit,
                f64::from(is_rare),
                f64::from(!is_rare),
                (2.0 + 3.0 * f64::from(flag)) / flag_unit,
            ]
        };
        let x: Vec<[f64; 4]> = rows.iter().map(row).collect();
        LogisticRegression::new()
            .l2(0.05)
            .fit(&x, &y)
            .unwrap()
            .probability_of(&x, true)
            .unwrap()
    };
    let learner = LogisticRegression::new().l2(0.05);
    let cases = [
        (learner.clone(), by_hand(deviation, 3.0)),
        (learner.clone().standardize(), by_hand(deviation, 3.0)),
    ];
    for (learner, expected) in cases
        .into_iter()
        .chain([(learner.raw_units(), by_hand(1.0, 1.0))])
    {
        let model = Pipeline::new(formula("y ~ age + shop + flag"), learner)
            .fit(&frame)
            .unwrap();
        assert_close(
            &model.probability_of(&frame, true).unwrap(),
            &expected,
            1e-5,
        );
    }
}

#[test]
fn a_table_keeps_the_scale_of_its_indicators_in_memory_and_streamed() {
    let rows: String = (0..90)
        .map(|row| {
            format!(
                "{},{}\n",
                ["a", "b", "c"][(row % 30 / 14).min(2)],
                row % 4 / 3
            )
        })
        .collect();
    let text = format!("shop,label\n{rows}");
    let table = TableReader::new().read(text.as_bytes()).unwrap();
    let learner = LogisticRegression::new().l2(0.05);
    let raw = learner.fit_with(&table.dataset().unwrap()).unwrap();
    let spool = Spool::table(&TableReader::new(), text.as_bytes()).unwrap();
    let learner = learner.standardize();
    for model in [
        learner.fit_with(&table.dataset().unwrap()).unwrap(),
        learner.fit_shards(&spool).unwrap(),
    ] {
        assert_close(
            model.coefficients().as_slice(),
            raw.coefficients().as_slice(),
            1e-5,
        );
    }
}

#[test]
fn under_a_penalty_every_level_has_a_column() {
    let shops = |big: &str| {
        let small: String = (0..20)
            .map(|shop| format!("0,m{shop},5\n1,m{shop},5\n"))
            .collect();
        read(&format!("y,shop,n\n0,{big},1900\n1,{big},100\n{small}"))
    };
    let learner = LogisticRegression::new().l2(1e-3);
    for big in ["a", "z"] {
        let plain = Pipeline::new(formula("y ~ shop"), learner.clone())
            .weight("n")
            .fit(&shops(big))
            .unwrap();
        assert_close(
            &[plain
                .score_record(&[("shop", "m3")])
                .unwrap()
                .probability()
                .unwrap()],
            &[0.471],
            1e-3,
        );
        let wrapped = Pipeline::new(formula("y ~ shop"), OneVsAll::new(learner.clone()))
            .weight("n")
            .fit(&shops(big));
        assert_close(
            &[wrapped
                .unwrap()
                .score_record(&[("shop", "m3")])
                .unwrap()
                .probability()
                .unwrap()],
            &[0.471],
            1e-3,
        );
    }
    let width = |pipeline: Pipeline<LogisticRegression>| {
        pipeline
            .weight("n")
            .fit(&shops("a"))
            .unwrap()
            .formula()
            .feature_count()
    };
    assert_eq!(width(logit("y ~ shop")), 20);
    assert_eq!(
        width(Pipeline::new(formula("y ~ factor(shop, \"a\")"), learner)),
        20
    );
}

#[test]
#[ignore = "takes many seconds"]
fn one_call_suits_a_matrix_of_word_counts() {
    const WORDS: usize = 300;
    let mut random = Random::new(5);
    let mut texts = |rows: usize| {
        let (mut x, y) = (
            vec![0.0; rows * WORDS],
            Vec::from_iter((0..rows).map(|row| row % 5)),
        );
        for (row, topic) in y.iter().enumerate() {
            for place in 0..8 {
                let word = if place < 3 {
                    20 * topic + random.below(20)
                } else {
                    random.below(WORDS)
                };
                x[row * WORDS + word] += 0.05;
            }
        }
        (x, y)
    };
    let ((x, y), (new, truth)) = (texts(150), texts(300));
    let model = SoftmaxRegression::new()
        .fit_tuned(&Features::row_major(&x, WORDS).unwrap(), &y)
        .unwrap();
    let predicted = model
        .predict(&Features::row_major(&new, WORDS).unwrap())
        .unwrap();
    assert!(Truth::new(&truth).accuracy(&predicted).unwrap() > 0.9);
}

#[test]
fn one_call_takes_few_rows_and_a_class_of_one() {
    let x = [[0.0], [0.2], [0.4], [5.0], [5.2], [5.4], [20.0]];
    let model = SoftmaxRegression::new()
        .fit_tuned(&x, &['a', 'a', 'a', 'b', 'b', 'b', 'c'])
        .unwrap();
    assert_eq!(
        model.predict(&[[0.1], [5.1], [21.0]]).unwrap(),
        ['a', 'b', 'c']
    );
    assert_fails(
        LogisticRegression::new().fit_tuned(&[[0.0], [1.0]], &[0, 1]),
        ErrorKind::Classes,
        "single row",
    );
}

#[test]
fn a_single_split_has_no_standard_error() {
    let (x, y) = credit(100, 6);
    let tuned = LogisticRegression::new()
        .tune(
            &Dataset::new(&x, &y).unwrap(),
            &Grid::ridge(),
            &Folds::hold_out(0.3),
        )
        .unwrap();
    assert_fails(
        tuned.one_standard_error(),
        ErrorKind::Unsupported,
        "single split",
    );
    assert!(
        tuned.one_standard_error_penalty().is_err() && tuned.curve()[0].standard_error().is_none()
    );
    assert!(!tuned.to_string().contains('±') && !tuned.to_string().contains("s.e."));
}

#[test]
fn folds_keep_the_groups_of_a_named_column_whole() {
    // Each patient has one outcome at all visits, which nothing but the patient's name predicts.
    let frame = Frame::new()
        .with("id", (0..120).map(|row| format!("p{}", row / 6)))
        .unwrap();
    let frame = frame.with("y", (0..120).map(|row| row / 6 % 2)).unwrap();
    let tune = |folds: Folds| {
        least(
            &logit("y ~ id")
                .tune(&frame, &Grid::ridge(), &folds)
                .unwrap(),
        )
    };
    assert!(tune(Folds::stratified(5)) < 0.1);
    assert_close(&[tune(Folds::grouped_by(5, "ID"))], &[2.0_f64.ln()], 1e-6);
    assert_fails(
        logit("y ~ id").tune(&frame, &Grid::ridge(), &Folds::grouped_by(5, "idd")),
        ErrorKind::Shape,
        "`id`",
    );
}

#[test]
fn one_call_gives_the_base_rate_where_no_column_helps() {
    let model = LogisticRegression::new()
        .fit_tuned(&[[7.0]; 8], &[0, 0, 0, 1, 0, 0, 0, 1])
        .unwrap();
    assert_close(&model.probability_of(&[[7.0]], 1).unwrap(), &[0.25], 1e-5);
    let frame = Frame::new().with("y", [0, 0, 0, 1, 0, 0, 0, 1]).unwrap();
    assert_close(
        &logit("y ~ 1")
            .fit_tuned(&frame)
            .unwrap()
            .probability_of(&frame, 1)
            .unwrap(),
        &[0.25; 8],
        1e-5,
    );
}
