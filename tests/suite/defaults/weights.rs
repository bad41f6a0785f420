//! Weights say what they are wherever that changes the answer.

use logitron::{
    Conditional, Criterion, Dataset, ErrorKind, Folds, Frame, Grid, Inference, LogisticRegression,
    Ordinal, Pipeline, Platt, Robust, Truth, Weights,
};

use super::{assert_fails, draw, formula, logit, read, two_by_two};
use crate::common::{Random, assert_close};

fn error_of<L, S>(fit: &Inference<'_, L, S>) -> f64 {
    fit.terms().estimate("x0").unwrap().standard_error()
}

/// Rows of an exposure, with weights that oversample the cases.
fn survey(scale: f64) -> (Vec<[f64; 1]>, Vec<bool>, Vec<f64>) {
    let mut random = Random::new(1);
    let x: Vec<[f64; 1]> = (0..150).map(|row| [f64::from(row % 2)]).collect();
    let y: Vec<bool> = x
        .iter()
        .map(|row| draw(&mut random, row[0] - 0.5))
        .collect();
    let weights = y
        .iter()
        .map(|&is_case| scale * if is_case { 1.0 } else { 5.9297 })
        .collect();
    (x, y, weights)
}

#[test]
fn fractions_are_sampling_weights_and_the_table_says_so() {
    for scale in [1.0, 1e-3, 1e4] {
        let (x, y, weights) = survey(scale);
        // Weights that go by the outcome alone leave Woolf's error of the unweighted table, but for n/(n − 1).
        let cell = |exposed: f64, is_case: bool| {
            (0..150)
                .filter(|&row| x[row][0] == exposed && y[row] == is_case)
                .count()
        };
        let woolf: f64 = [(0.0, false), (0.0, true), (1.0, false), (1.0, true)]
            .map(|(a, b)| 1.0 / cell(a, b) as f64)
            .iter()
            .sum();
        let data = Dataset::new(&x, &y).unwrap().weights(&weights);
        // Whole numbers have to be told.
        let data = if scale > 1.0 {
            data.weights_are(Weights::Sampling)
        } else {
            data
        };
        let learner = LogisticRegression::new();
        for fit in [
            learner.infer(&data).unwrap(),
            learner.infer_shards(&data).unwrap(),
        ] {
            assert_close(
                &[error_of(&fit), fit.observations()],
                &[(woolf * 150.0 / 149.0).sqrt(), 150.0],
                1e-9,
            );
            assert!(
                fit.to_string().contains("read as sampling weights") && fit.null_test().is_err()
            );
            assert_close(
                &[error_of(&fit.robust(Robust::Hc0).unwrap())],
                &[woolf.sqrt()],
                1e-9,
            );
        }
        let ordinal = Ordinal::new(LogisticRegression::new())
            .infer(&data)
            .unwrap();
        assert_close(
            &[error_of(&ordinal)],
            &[(woolf * 150.0 / 149.0).sqrt()],
            1e-8,
        );
        // With a row to each group, only the factor differs.
        let clustered = learner
            .infer(&data)
            .unwrap()
            .clustered(&Vec::from_iter(0..150))
            .unwrap();
        assert_close(
            &[error_of(&clustered)],
            &[(woolf * 150.0 / 148.0).sqrt()],
            1e-9,
        );
    }
}

#[test]
fn whole_numbers_are_counts_and_the_table_says_so() {
    let (x, y, counts) = two_by_two([1, 0]);
    let data = Dataset::new(&x, &y).unwrap().weights(&counts);
    let fit = LogisticRegression::new().infer(&data).unwrap();
    assert_close(
        &[error_of(&fit)],
        &[counts.iter().map(|count| 1.0 / count).sum::<f64>().sqrt()],
        1e-9,
    );
    assert!(fit.to_string().contains("read as counts"));
    let reweighted = data.class_weights([(1, 3.0)]);
    assert_fails(
        LogisticRegression::new().infer(&reweighted),
        ErrorKind::Unsupported,
        "`class_weights`",
    );
    assert_fails(
        LogisticRegression::new().infer_shards(&reweighted),
        ErrorKind::Unsupported,
        "`class_weights`",
    );
}

#[test]
fn the_scale_of_sampling_weights_changes_neither_firths_fit_nor_a_calibration() {
    let [small, large] = [1e-3, 7.0].map(|scale| {
        let (x, y, weights) = survey(scale);
        let firth = LogisticRegression::new()
            .firth()
            .fit_with(&Dataset::new(&x, &y).unwrap().weights(&weights))
            .unwrap();
        [
            firth.coefficients()[0],
            Platt::fit(&Truth::new(&y).weights(&weights), x.as_flattened())
                .unwrap()
                .slope(),
        ]
    });
    assert_close(&small, &large, 1e-6);
}

#[test]
fn a_row_of_trials_is_one_unit_of_a_sandwich() {
    let (x, successes, trials) = (
        [[0.0], [0.0], [0.0], [1.0], [1.0], [1.0]],
        [5, 20, 35, 20, 30, 40],
        [50; 6],
    );
    // In a group of three equal rows each has a leverage of 1/3, and the logit's variance is Σ residual²/(n·p·q)².
    let variance = |residuals: f64, p: f64| residuals / (150.0 * p * (1.0 - p)).powi(2);
    let hc0 = (variance(450.0, 0.4) + variance(200.0, 0.6)).sqrt();
    let data = Dataset::trials(&x, &successes, &trials).unwrap();
    let fit = LogisticRegression::new().infer(&data).unwrap();
    let errors = [Robust::Hc0, Robust::Hc1, Robust::Hc3]
        .map(|kind| error_of(&fit.clone().robust(kind).unwrap()));
    assert_close(&errors, &[hc0, hc0 * 1.5_f64.sqrt(), hc0 * 1.5], 1e-9);

    let twice = LogisticRegression::new()
        .infer(&data.weights(&[2.0; 6]))
        .unwrap()
        .robust(Robust::Hc3)
        .unwrap();
    assert_close(&[error_of(&twice)], &[hc0 / 2.0_f64.sqrt() * 1.2], 1e-9);
}

#[test]
fn quasi_binomial_tests_use_students_t() {
    let data = Dataset::trials(&[[0.0], [0.0], [1.0], [1.0]], &[5, 25, 25, 45], &[50; 4]).unwrap();
    let fit = LogisticRegression::new()
        .infer(&data)
        .unwrap()
        .robust(Robust::QuasiBinomial)
        .unwrap();
    let slope = fit.terms().estimate("x0").unwrap();
    // With two degrees of freedom, P(|T| > t) is 1 − t/√(2 + t²).
    let (t, critical) = (
        slope.z(),
        (slope.interval()[1] - slope.value()) / slope.standard_error(),
    );
    assert_close(
        &[slope.p_value(), critical],
        &[1.0 - t / (2.0 + t * t).sqrt(), 4.302_652_729_749],
        1e-9,
    );
    assert!(fit.to_string().contains("P>|t|"));
}

#[test]
fn weights_that_are_equal_within_every_stratum_are_a_question() {
    let data = Dataset::new(
        &[[1.0], [0.0], [0.0], [1.0]],
        &["case", "control", "case", "control"],
    )
    .unwrap();
    let (pairs, learner) = ([1, 1, 2, 2], Conditional::new(LogisticRegression::new()));
    let counted = data.clone().weights(&[30.0, 30.0, 10.0, 10.0]);
    assert_fails(
        learner.infer(&counted, &pairs),
        ErrorKind::Ambiguous,
        "`stratum_weights`|`row_counts`",
    );
    let ratio = |learner: Conditional| {
        learner
            .infer(&counted, &pairs)
            .unwrap()
            .terms()
            .estimate("x0")
            .unwrap()
            .odds_ratio()
            .unwrap()
    };
    assert_close(
        &[
            ratio(learner.clone().stratum_weights()),
            ratio(learner.clone().row_counts()),
        ],
        &[3.0, 8.41],
        1e-3,
    );
    learner
        .fit_with(&data.clone().weights(&[1.0; 4]), &pairs)
        .unwrap();
    learner
        .fit_with(&data.weights(&[1.0, 2.0, 1.0, 3.0]), &pairs)
        .unwrap();
}

/// The counts of 1,600 people, by three traits that all matter.
fn table_of_counts() -> Frame {
    let mut text = String::from("a,b,c,y,n\n");
    for cell in 0..8 {
        let [a, b, c] = [cell & 1, cell >> 1 & 1, cell >> 2];
        let events = (200.0 * logitron::logistic(f64::from(2 * a + b - c) - 1.5)).round();
        text += &format!("{a},{b},{c},1,{events}\n{a},{b},{c},0,{}\n", 200.0 - events);
    }
    read(&text)
}

#[test]
fn folds_ask_whether_heavy_rows_are_counts() {
    let (table, pipeline) = (table_of_counts(), logit("y ~ a + b + c").weight("n"));
    let (data, learner) = (
        pipeline.encode(&table).unwrap().1,
        LogisticRegression::new(),
    );
    let question = "Weights::Counts|Weights::Sampling";
    for folds in [Folds::stratified(5), Folds::hold_out(0.3)] {
        assert_fails(
            pipeline.tune(&table, &Grid::lasso(), &folds),
            ErrorKind::Ambiguous,
            question,
        );
        assert_fails(
            pipeline.cross_validate(&table, &folds, Criterion::Loss),
            ErrorKind::Ambiguous,
            question,
        );
        assert_fails(folds.split(&data), ErrorKind::Ambiguous, question);
        assert_fails(
            learner.tune_shards(&data, &Grid::lasso(), &folds, Criterion::Loss),
            ErrorKind::Ambiguous,
            question,
        );

        let tuned = pipeline
            .clone()
            .weights_are(Weights::Counts)
            .tune(&table, &Grid::lasso(), &folds)
            .unwrap();
        assert_close(
            tuned.best().model().coefficients().as_slice(),
            &[2.0, 1.0, -1.0],
            0.3,
        );
        for [train, test] in folds
            .row_numbers(&data.clone().weights_are(Weights::Sampling))
            .unwrap()
        {
            assert!(test.iter().all(|row| !train.contains(row)));
        }
    }
    assert_fails(
        learner.tune_leave_one_out(&data, &Grid::ridge()),
        ErrorKind::Ambiguous,
        question,
    );
}

#[test]
fn leaving_one_out_of_counts_equals_that_of_their_copies() {
    let (x, y, counts) = two_by_two([1, 0]);
    let copies =
        Vec::from_iter((0..4).flat_map(|row| std::iter::repeat_n(row, counts[row] as usize)));
    let data = Dataset::new(&x, &y).unwrap();
    let [counted, copied] = [
        data.clone().weights(&counts).weights_are(Weights::Counts),
        data.select_rows(&copies).unwrap(),
    ]
    .map(|data| {
        LogisticRegression::new()
            .tune_leave_one_out(&data, &Grid::l2([0.01]))
            .unwrap()
            .curve()[0]
            .clone()
    });
    assert_close(
        &[counted.mean(), counted.standard_error().unwrap()],
        &[copied.mean(), copied.standard_error().unwrap()],
        1e-7,
    );
}

#[test]
fn pooling_counts_cases() {
    let table =
        read("y,town,n,share\n0,a,30,30.5\n1,a,20,20\n0,b,9,9\n1,b,9,9\n0,c,1,1\n1,c,2,2\n");
    let names = |pipeline: Pipeline<LogisticRegression>| {
        pipeline.fit(&table).unwrap().formula().feature_names()
    };
    let pooled = |cases: usize| {
        Pipeline::new(
            formula("y ~ town").pool_rare(cases),
            LogisticRegression::new().l2(0.1),
        )
    };
    assert_eq!(
        names(pooled(10).weight("n")),
        ["town=a", "town=b", "town=(rare)"]
    );
    assert_eq!(
        names(pooled(10).weight("n").weights_are(Weights::Sampling)),
        ["town=(rare)"]
    );
    assert_eq!(
        names(pooled(2).weight("share")),
        ["town=a", "town=b", "town=c"]
    );
    let trials = Pipeline::new(
        formula("y ~ town").trials("n").pool_rare(10),
        LogisticRegression::new().l2(0.1),
    );
    assert_eq!(names(trials), ["town=a", "town=b", "town=(rare)"]);
}

/// Shops of 200 customers each, of whom a tenth, a third or two thirds buy.
fn shops(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).map(|shop| (shop, [20, 66, 132][shop % 3]))
}

#[test]
#[ignore = "takes many seconds"]
fn folds_ask_about_many_small_cells_and_about_trials_and_then_share_them_out() {
    let cells =
        shops(99).map(|(shop, sold)| format!("s{shop},1,{sold}\ns{shop},0,{}\n", 200 - sold));
    let cells = read(&format!("shop,y,n\n{}", cells.collect::<String>()));
    let trials = |count| {
        let rows = shops(count).map(|(shop, sold)| format!("s{shop},{sold},200\n"));
        read(&format!("shop,y,n\n{}", rows.collect::<String>()))
    };
    let by_trials = |event: i32| {
        Pipeline::new(
            formula("y ~ factor(shop)").trials("n").event(event),
            LogisticRegression::new(),
        )
    };
    let by_cells = logit("y ~ factor(shop)").weight("n");
    for (pipeline, table) in [
        (by_cells, cells),
        (by_trials(1), trials(99)),
        (by_trials(0), trials(3)),
    ] {
        assert_fails(
            pipeline.fit_tuned(&table),
            ErrorKind::Ambiguous,
            "Weights::Counts|Weights::Sampling",
        );
        let pipeline = pipeline.weights_are(Weights::Counts);
        let model = pipeline.fit_tuned(&table).unwrap();
        assert_close(
            &model
                .probability_of(&read("shop\ns0\ns1\ns2\n"), 1)
                .unwrap(),
            &[0.1, 0.33, 0.66],
            0.02,
        );

        // Cases that are tested have not been trained on, so the held-out loss is above that of the true shares.
        let entropy = |p: f64| -p * p.ln() - (1.0 - p) * (1.0 - p).ln();
        let least = (entropy(0.1) + entropy(0.33) + entropy(0.66)) / 3.0;
        let folds = Folds::stratified(5);
        let tuned = pipeline
            .tune(&table, &Grid::l2([1e-9]), &folds)
            .unwrap()
            .curve()[0]
            .mean();
        assert!(
            tuned > least + 5e-4 && tuned < least + 0.02,
            "{tuned} beside {least}"
        );
        assert_close(
            &[pipeline
                .cross_validate(&table, &folds, Criterion::Loss)
                .unwrap()
                .mean()],
            &[tuned],
            1e-4,
        );
    }
}

#[test]
fn folds_share_out_the_successes_and_the_failures_of_a_matrix() {
    let data = Dataset::trials(&[[0.0], [1.0]], &[100, 300], &[400, 400])
        .unwrap()
        .weights_are(Weights::Counts);
    let learner = LogisticRegression::new();
    assert_close(
        &learner
            .fit_tuned_with(&data)
            .unwrap()
            .probability_of(&data, true)
            .unwrap(),
        &[0.25, 0.75],
        0.02,
    );
    let [train, test] = Folds::hold_out(0.25).split_once(&data).unwrap();
    let [train, test] = [train, test].map(|part| {
        let model = learner.fit_with(&part).unwrap();
        model.probability_of(&part, true).unwrap()[0]
    });
    assert!(
        train != test && (train - 0.25) * (test - 0.25) < 0.0,
        "{train} and {test}"
    );
}
