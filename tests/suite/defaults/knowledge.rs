//! A model knows what it needs, and what it has guessed.

use logitron::nalgebra::DMatrix;
use logitron::{
    AnyModel, Conditional, Dataset, ErrorKind, Features, Frame, Guess, LogisticRegression,
    Multilabel, OneVsAll, OneVsOne, Online, Ordinal, Pipeline, ProbitRegression, SoftmaxRegression,
};

use super::saving::reloaded;
use super::{assert_fails, draw, formula, logit, read};
use crate::common::{Random, assert_close};

/// Rows with a large offset.
fn exposed(classes: usize) -> (Vec<[f64; 1]>, Vec<usize>, Vec<f64>) {
    let mut random = Random::new(1);
    let x: Vec<[f64; 1]> = (0..200).map(|_| [random.normal()]).collect();
    let offsets: Vec<f64> = (0..200).map(|_| 8.0 + random.normal()).collect();
    let class = |row: usize| {
        (1..classes)
            .filter(|_| draw(&mut random, x[row][0] + offsets[row] - 9.0))
            .count()
    };
    let y = (0..200).map(class).collect();
    (x, y, offsets)
}

#[test]
fn a_model_that_was_fitted_with_offsets_needs_them() {
    let (x, y, offsets) = exposed(2);
    let data = Dataset::new(&x, &y).unwrap().offsets(&offsets);
    let share = y.iter().sum::<usize>() as f64 / 200.0;
    let (learner, rows) = (
        LogisticRegression::new(),
        Features::with_offsets(&x, &offsets).unwrap(),
    );
    let fit = learner.infer(&data).unwrap();
    for model in [
        learner.fit_with(&data).unwrap(),
        learner.fit_shards(&data).unwrap(),
        fit.model().unwrap(),
    ] {
        let model = reloaded(&model);
        assert!(model.needs_offsets());
        assert_fails(
            model.probabilities(&x),
            ErrorKind::Unsupported,
            "with_offsets",
        );
        assert!(model.predict(&data.features()).is_err() && model.predict_row(&x[0]).is_err());
        assert!(model.predict_at(&x, 0.5).is_err() && model.top_classes(&x, 1).is_err());
        assert!(
            model.write_liblinear(Vec::new()).is_err()
                && model.calibrated(&Dataset::new(&x, &y).unwrap()).is_err()
        );

        let added = model.scores(&x).unwrap() + DMatrix::from_column_slice(200, 1, &offsets);
        let any: AnyModel<usize> = model.clone().into();
        for all in [
            model.probabilities(&rows),
            any.probabilities(&data),
            model.probabilities_from_scores(&added),
        ] {
            // The likelihood's equation for the intercept.
            assert_close(&[all.unwrap().column(1).mean()], &[share], 1e-5);
        }
        let some = data.select_rows(&[7, 3]).unwrap();
        assert_eq!(
            model.probabilities(&some).unwrap(),
            model
                .probabilities(&rows.select_rows(&[7, 3]).unwrap())
                .unwrap()
        );
    }
    assert_fails(
        fit.probability_intervals(&x),
        ErrorKind::Unsupported,
        "with_offsets",
    );
    assert_close(
        &[fit
            .probability_intervals(&rows)
            .unwrap()
            .probabilities()
            .column(1)
            .mean()],
        &[share],
        1e-9,
    );
}

#[test]
fn so_do_softmax_ordinal_and_multilabel_models() {
    let (x, y, offsets) = exposed(3);
    let data = Dataset::new(&x, &y).unwrap();
    let shares =
        [0, 1, 2].map(|class| y.iter().filter(|&&own| own == class).count() as f64 / 200.0);
    let by_class = [vec![0.0; 200], offsets.clone(), offsets.clone()].concat();
    let softmax = SoftmaxRegression::new()
        .fit_with(&data.clone().offsets(&by_class))
        .unwrap();
    let all = softmax
        .probabilities(&Features::with_offsets(&x, &by_class).unwrap())
        .unwrap();
    assert_close(all.row_mean().as_slice(), &shares, 1e-5);
    assert!(
        softmax.predict(&x).is_err()
            && softmax
                .predict(&Features::with_offsets(&x, &offsets).unwrap())
                .is_err()
    );

    let data = data.offsets(&offsets);
    let ordinal = reloaded(
        &Ordinal::new(LogisticRegression::new())
            .fit_with(&data)
            .unwrap(),
    );
    assert_close(
        ordinal.probabilities(&data).unwrap().row_mean().as_slice(),
        &shares,
        0.02,
    );
    assert!(ordinal.probabilities(&x).is_err());

    let tags = Vec::from_iter(y.iter().map(|&class| Vec::from_iter(0..class)));
    let tagged = Dataset::new(&x, &tags).unwrap().offsets(&by_class[200..]);
    let multilabel = Multilabel::new(LogisticRegression::new())
        .fit_with(&tagged)
        .unwrap();
    assert_close(
        multilabel
            .probabilities(&tagged)
            .unwrap()
            .row_mean()
            .as_slice(),
        &[1.0 - shares[0], shares[2]],
        1e-5,
    );
    assert!(multilabel.predict(&x).is_err());
}

#[test]
fn a_balanced_model_says_so_and_gives_the_true_shares() {
    // With one column of two values, each of these models can match both groups' shares.
    let (x, y) = (
        [[0.0], [0.0], [0.0], [1.0], [1.0], [1.0]],
        ["case", "control", "other"].repeat(2),
    );
    let three = Dataset::new(&x, &y)
        .unwrap()
        .weights(&[2.0, 90.0, 8.0, 10.0, 60.0, 30.0]);
    let two = three.select_rows(&[0, 1, 3, 4]).unwrap();
    let learner = LogisticRegression::new().balanced();
    let of_two: [AnyModel<&str>; 5] = [
        learner.fit_with(&two).unwrap().into(),
        learner.fit_shards(&two).unwrap().into(),
        ProbitRegression::new()
            .balanced()
            .fit_with(&two)
            .unwrap()
            .into(),
        LogisticRegression::new()
            .fit_with(&two.clone().class_weights([("case", 9.0)]))
            .unwrap()
            .into(),
        Ordinal::new(learner.clone())
            .order(["control", "case"])
            .fit_with(&two)
            .unwrap()
            .into(),
    ];
    let of_three: [AnyModel<&str>; 3] = [
        SoftmaxRegression::new()
            .balanced()
            .fit_with(&three)
            .unwrap()
            .into(),
        OneVsAll::new(learner.clone())
            .fit_with(&three)
            .unwrap()
            .into(),
        OneVsOne::new(learner).fit_with(&three).unwrap().into(),
    ];
    for (models, expected) in [
        (&of_two[..], [2.0 / 92.0, 10.0 / 70.0]),
        (&of_three[..], [0.02, 0.1]),
    ] {
        for model in models {
            let model: AnyModel<String> =
                serde_json::from_value(serde_json::to_value(model).unwrap()).unwrap();
            assert!(
                model.report().is_balanced() && model.report().to_string().contains("balanced")
            );
            assert!(model.probabilities(&[[1.0]]).unwrap()[(0, 0)] > 0.3);
            assert_close(
                &model
                    .unbalanced_probabilities(&[[0.0], [1.0]])
                    .unwrap()
                    .as_slice()[..2],
                &expected,
                1e-4,
            );
        }
    }
    let plain = LogisticRegression::new().fit_with(&two).unwrap();
    assert_fails(
        plain.unbalanced_probabilities(&x),
        ErrorKind::Unsupported,
        "no record",
    );

    let table = read("y,x,n\ncase,0,2\ncontrol,0,90\ncase,1,10\ncontrol,1,60\n");
    let model = Pipeline::new(formula("y ~ x"), LogisticRegression::new().balanced())
        .weight("n")
        .fit(&table)
        .unwrap();
    let answer = reloaded(&model)
        .score_record(&[("x", 1)])
        .unwrap()
        .unbalanced_probabilities()
        .unwrap();
    assert_close(&answer, &[10.0 / 70.0, 60.0 / 70.0], 1e-5);
}

#[test]
fn a_prediction_lists_what_was_unseen_or_filled_in_and_a_batch_counts_them() {
    let sales = read("sold,town,price,note\n0,Oslo,4,a\n1,Oslo,1,b\n1,Lund,3,a\n0,Lund,,b\n");
    let formula = formula("sold ~ town * log(price) + words(note)")
        .impute()
        .average_unseen();
    let model = Pipeline::new(formula, LogisticRegression::new().l2(0.1))
        .fit(&sales)
        .unwrap();
    let later = read("town,price,note\nRome,2,a\noslo,2,new\nRome,,a\n,2,\n");
    let unseen = Guess::Unseen {
        variable: "town".into(),
        level: "Rome".into(),
    };
    let filled = |variable: &str| Guess::Filled {
        variable: variable.into(),
    };
    let lists = model
        .score_frame(&later)
        .unwrap()
        .into_iter()
        .map(|answer| answer.unwrap().guesses().to_vec());
    let expected = [
        vec![unseen.clone()],
        vec![],
        vec![filled("price"), unseen.clone()],
        vec![filled("town"), filled("note")],
    ];
    assert_eq!(Vec::from_iter(lists), expected);
    let counts = [
        (unseen, 2),
        (filled("town"), 1),
        (filled("price"), 1),
        (filled("note"), 1),
    ];
    assert_eq!(model.count_guesses(&later).unwrap(), counts.into());
}

#[test]
fn an_unseen_bucket_has_the_weight_of_a_word_in_no_text() {
    let first = read("y,t\n0,old\n1,old word\n");
    let fitted = reloaded(&formula("y ~ words(t, bits = 18)").fit(&first).unwrap());
    let x = fitted.features(&read("t,y\nold novel,0\n")).unwrap();
    let mut values = Vec::from_iter(x.row(0).map(|(_, value)| value));
    values.sort_by(f64::total_cmp);
    // `old` is in both texts, and so has a weight of 1.
    assert_close(&[values[1] / values[0]], &[3.0_f64.ln() + 1.0], 1e-12);

    let later = read(&format!("y,t\n{}", "1,splendid\n0,awful\n".repeat(250)));
    let mut online = Online::logistic();
    online.learn_with(&fitted.dataset(&later).unwrap()).unwrap();
    assert!(
        online
            .model()
            .unwrap()
            .probabilities(&fitted.features(&later).unwrap())
            .unwrap()[(0, 1)]
            > 0.9
    );
}

#[test]
fn a_conditional_model_has_scores_and_no_classes() {
    let pairs = read("y,x,pair\n1,1,1\n0,0,1\n1,1,2\n0,0,2\n1,0,3\n0,1,3\n");
    let pipeline = Pipeline::new(
        formula("y ~ x"),
        Conditional::new(LogisticRegression::new()),
    )
    .strata("pair");
    for model in [
        pipeline.fit(&pairs).unwrap(),
        pipeline.infer(&pairs).unwrap().model().unwrap(),
    ] {
        let model = reloaded(&model);
        assert_close(
            &model.scores(&pairs).unwrap().as_slice()[..2],
            &[2.0_f64.ln(), 0.0],
            1e-4,
        );
        assert_fails(model.predict(&pairs), ErrorKind::Unsupported, "`scores`");
        assert!(
            model.score_record(&[("x", 1)]).is_err() && model.model().predict(&[[1.0]]).is_err()
        );
    }
}

#[test]
fn a_spline_over_shards_ends_at_the_least_and_the_greatest_value() {
    let mut random = Random::new(2);
    let shards: Vec<Vec<f64>> = (0..3)
        .map(|_| (0..50_000).map(|_| random.normal().exp()).collect())
        .collect();
    let load = |x: &Vec<f64>| {
        Frame::new()
            .with("x", x.iter().copied())?
            .with("y", (0..x.len()).map(|row| row % 3 == 0))
    };
    let model =
        serde_json::to_value(logit("y ~ ns(x, 2)").fit_shards(&shards, load).unwrap()).unwrap();
    let knots = crate::common::numbers(&model["formula"]["atoms"][0][1]["spline"]["knots"]);
    let extremes =
        [f64::min, f64::max].map(|pick| shards.concat().into_iter().reduce(pick).unwrap());
    assert_eq!([knots[0], knots[2]], extremes);
}

#[test]
fn class_weights_stay_on_record_online_and_do_not_reach_a_calibration() {
    let mut random = Random::new(3);
    let x = Vec::from_iter((0..4000).map(|_| [random.normal()]));
    let y = Vec::from_iter(x.iter().map(|[x]| {
        if draw(&mut random, x - 1.5) {
            "case"
        } else {
            "control"
        }
    }));
    let share = y.iter().filter(|&&label| label == "case").count() as f64 / 4000.0;
    let data = Dataset::new(&x, &y).unwrap().class_weights([("case", 4.0)]);

    let svm = logitron::LinearSvm::new().l2(0.01).fit_with(&data).unwrap();
    assert_close(
        &[svm
            .calibrated(&data)
            .unwrap()
            .probabilities(&x)
            .unwrap()
            .column(0)
            .mean()],
        &[share],
        0.01,
    );
    let mut online = logitron::Online::logistic();
    online.learn_with(&data).unwrap();
    let online: logitron::Online<f64, String, logitron::CrossEntropy> =
        serde_json::from_value(serde_json::to_value(&online).unwrap()).unwrap();
    assert_close(
        &[online
            .model()
            .unwrap()
            .unbalanced_probabilities(&x)
            .unwrap()
            .column(0)
            .mean()],
        &[share],
        0.03,
    );
}
