//! Scores, odds ratios, thresholds and reasons speak of one class, and say which.

use logitron::io::{Spool, TableReader};
use logitron::{
    CloglogRegression, Conditional, Criterion, Dataset, ErrorKind, Folds, Frame, Grid, LinearSvm,
    LogisticModel, LogisticRegression, OneVsAll, Online, Ordinal, Perceptron, Pipeline,
    ProbitRegression, SoftmaxRegression, Truth,
};

use super::{assert_fails, draw, formula, logit, read, two_by_two};
use crate::common::{Random, assert_close};

/// Loans, of which about one in four is bad, the more so with more debt.
fn loans(rows: usize) -> (Vec<[f64; 1]>, Vec<bool>) {
    let mut random = Random::new(1);
    let debt: Vec<[f64; 1]> = (0..rows).map(|_| [random.normal()]).collect();
    let is_bad = debt
        .iter()
        .map(|[debt]| draw(&mut random, debt - 1.3))
        .collect();
    (debt, is_bad)
}

fn named(is_bad: &[bool]) -> Vec<&'static str> {
    is_bad
        .iter()
        .map(|&is_bad| if is_bad { "bad" } else { "good" })
        .collect()
}

#[test]
fn words_that_speak_for_themselves_name_the_event_in_any_letter_case() {
    let pairs = [
        ["case", "control"],
        ["CASE", "Control"],
        ["Yes", "no"],
        ["yes", "no"],
        ["TRUE", "false"],
    ];
    for pair in pairs
        .into_iter()
        .chain([["Positive", "negative"], ["+1", "-1"], ["10", "2"]])
    {
        let (x, y, counts) = two_by_two(pair);
        let data = Dataset::new(&x, &y).unwrap().weights(&counts);
        let fit = LogisticRegression::new().infer(&data).unwrap();
        assert_close(
            &[fit.terms().estimate("x0").unwrap().odds_ratio().unwrap()],
            &[4.0],
            1e-9,
        );
        assert!(
            fit.to_string()
                .contains(&format!("Log-odds of {:?} against {:?}", pair[0], pair[1])),
            "{fit}"
        );
        assert_eq!(fit.classes()[fit.terms()[1].class()], pair[0]);

        let model = LogisticRegression::new().fit_with(&data).unwrap();
        assert!(model.event() == Some(&pair[0]) && model.classes().is_sorted());
        assert_close(
            &model.probability_of(&x, pair[0]).unwrap(),
            &[0.2, 0.2, 0.5, 0.5],
            1e-5,
        );
        assert_eq!(
            model.predict_at(&[[0.0], [1.0]], 0.3).unwrap(),
            [pair[1], pair[0]]
        );
        assert_eq!(
            [
                model.predict(&[[2.0]]).unwrap()[0],
                model.predict_row(&[2.0]).unwrap()
            ],
            [pair[0]; 2]
        );
        assert_eq!(model.top_classes(&[[2.0]], 2).unwrap(), [pair]);
    }
}

#[test]
fn a_type_of_the_users_own_keeps_its_order() {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
    enum Status {
        Case,
        Control,
    }
    let (x, y, counts) = two_by_two([Status::Case, Status::Control]);
    let model = LogisticRegression::new()
        .fit_with(&Dataset::new(&x, &y).unwrap().weights(&counts))
        .unwrap();
    assert_eq!(model.event(), Some(&Status::Control));
    assert_close(model.coefficients().as_slice(), &[-4.0_f64.ln()], 1e-4);
}

#[test]
fn other_words_keep_their_sign_and_a_bare_answer_asks() {
    let (x, is_bad) = loans(400);
    let y = named(&is_bad);
    let model = LogisticRegression::new().fit(&x, &y).unwrap();
    assert!(model.event().is_none() && model.coefficients()[0] < 0.0 && model.predict(&x).is_ok());
    let risks = model.probability_of(&x, "Bad").unwrap();
    assert_fails(
        model.predict_at(&x, 1.0 / 6.0),
        ErrorKind::Ambiguous,
        "\"bad\", \"good\"|`event`",
    );
    assert_fails(
        Truth::new(&y).ranking(&risks),
        ErrorKind::Ambiguous,
        "`event`",
    );
    assert_fails(
        Truth::new(&y).calibration(&risks, 5),
        ErrorKind::Ambiguous,
        "`event`",
    );
    assert_fails(
        logitron::Platt::fit(&Truth::new(&y), &risks),
        ErrorKind::Ambiguous,
        "`event`",
    );

    let data = Dataset::new(&x, &y).unwrap().event("bad");
    let expected: Vec<&str> = risks
        .iter()
        .map(|&risk| if risk > 1.0 / 6.0 { "bad" } else { "good" })
        .collect();
    for model in [
        LogisticRegression::new().fit_with(&data).unwrap(),
        model.with_event("bad").unwrap(),
    ] {
        assert_eq!(model.predict_at(&x, 1.0 / 6.0).unwrap(), expected);
        let ranking = Truth::of(&data)
            .unwrap()
            .ranking(model.scores(&x).unwrap().as_slice())
            .unwrap();
        assert_eq!(
            ranking.average_precision(),
            Truth::new(&is_bad)
                .ranking(&risks)
                .unwrap()
                .average_precision()
        );
    }
    assert_fails(
        LogisticRegression::new().fit_with(&data.event("worse")),
        ErrorKind::Classes,
        "\"worse\"|\"bad\"",
    );
}

#[test]
fn naming_the_first_class_equals_coding_it_as_true_for_every_learner() {
    let (x, is_bad) = loans(120);
    let (y, strata) = (named(&is_bad), Vec::from_iter((0..120).map(|row| row / 4)));
    let offsets = Vec::from_iter((0..120).map(|row| f64::from(row % 3) / 4.0));
    let (words, truths) = (
        Dataset::new(&x, &y).unwrap().event("bad"),
        Dataset::new(&x, &is_bad).unwrap(),
    );
    macro_rules! same {
        ($data:ident => $fit:expr) => {{
            let [a, b] = [
                {
                    let $data = words.clone().offsets(&offsets);
                    $fit.coefficients().clone_owned()
                },
                {
                    let $data = truths.clone().offsets(&offsets);
                    $fit.coefficients().clone_owned()
                },
            ];
            assert_close(a.as_slice(), b.as_slice(), 1e-9);
        }};
    }
    let (grid, folds) = (Grid::ridge().points(8), Folds::stratified(4));
    same!(data => CloglogRegression::new().fit_with(&data).unwrap());
    same!(data => CloglogRegression::new().balanced().fit_shards(&data).unwrap());
    same!(data => CloglogRegression::new().infer(&data).unwrap().model().unwrap());
    same!(data => CloglogRegression::new().tune(&data, &grid, &folds).unwrap().best());
    same!(data => CloglogRegression::new().tune_leave_one_out(&data, &grid).unwrap().best());
    same!(data => ProbitRegression::new().tune_by(&data, &grid, &folds, Criterion::ErrorRate).unwrap().best());
    same!(data => LinearSvm::new().l2(0.1).lower_bounds([0.0]).fit_with(&data).unwrap());
    same!(data => LogisticRegression::new().firth().fit_with(&data).unwrap());
    same!(data => Perceptron::new().epochs(3).fit_with(&data).unwrap());
    same!(data => Conditional::new(LogisticRegression::new()).fit_with(&data, &strata).unwrap());

    let (mut by_word, mut by_truth) = (Online::logistic(), Online::logistic());
    by_word
        .learn_with(&words)
        .and(by_truth.learn_with(&truths))
        .unwrap();
    assert_eq!(
        by_word.model().unwrap().coefficients(),
        by_truth.model().unwrap().coefficients()
    );
}

#[test]
fn intervals_and_effects_are_in_the_sorted_classes_under_a_lopsided_link() {
    let table = read("status,exposed,n\ncase,0,10\ncontrol,0,40\ncase,1,20\ncontrol,1,20\n");
    let fit = Pipeline::new(formula("status ~ exposed"), CloglogRegression::new())
        .weight("n")
        .infer(&table)
        .unwrap();
    let intervals = fit.probability_intervals(&table).unwrap();
    assert_eq!(intervals.classes(), ["case", "control"]);
    assert_close(
        intervals.probabilities().as_slice(),
        &[0.2, 0.2, 0.5, 0.5, 0.8, 0.8, 0.5, 0.5],
        1e-9,
    );
    assert_close(
        fit.model()
            .unwrap()
            .probabilities(&table)
            .unwrap()
            .as_slice(),
        intervals.probabilities().as_slice(),
        1e-9,
    );
    assert_close(
        fit.curve("exposed")
            .unwrap()
            .intervals()
            .probabilities()
            .as_slice(),
        &[0.2, 0.5, 0.8, 0.5],
        1e-9,
    );
    let effects = fit.effects().unwrap();
    assert_close(
        &[effects.estimate("exposed=1").unwrap().value()],
        &[0.3],
        1e-9,
    );
    assert!(effects.to_string().contains("probability of \"case\""));
}

#[test]
fn a_score_for_each_class_keeps_their_order_and_still_has_an_event() {
    let (x, y, counts) = two_by_two(["case", "control"]);
    let data = Dataset::new(&x, &y).unwrap().weights(&counts);
    let softmax = SoftmaxRegression::new().fit_with(&data).unwrap();
    assert!(softmax.coefficients()[(0, 0)] > 0.0);
    assert_eq!(
        softmax.predict_at(&[[0.0], [1.0]], 0.3).unwrap(),
        ["control", "case"]
    );
    let against_rest = OneVsAll::new(LogisticRegression::new())
        .fit_with(&data)
        .unwrap();
    assert_close(
        &against_rest.probability_of(&x, "case").unwrap(),
        &[0.2, 0.2, 0.5, 0.5],
        1e-5,
    );
    let ratio = SoftmaxRegression::new()
        .infer(&data)
        .unwrap()
        .terms()
        .estimate("x0")
        .unwrap()
        .odds_ratio()
        .unwrap();
    assert_close(&[ratio], &[4.0], 1e-9);
}

#[test]
fn a_spool_and_a_liblinear_file_keep_the_event() {
    let text = "x,n,label\n0,10,1\n0,40,2\n1,20,1\n1,20,2\n";
    let spool = Spool::table(&TableReader::new().weight("n"), text.as_bytes())
        .unwrap()
        .event(1);
    let model = LogisticRegression::new().fit_shards(&spool).unwrap();
    assert_close(model.coefficients().as_slice(), &[4.0_f64.ln()], 1e-4);
    let mut file = Vec::new();
    model.write_liblinear(&mut file).unwrap();
    assert!(String::from_utf8_lossy(&file).contains("label 1 2"));
    let read_back = LogisticModel::<i32>::read_liblinear(&file[..]).unwrap();
    assert_close(
        &read_back.probability_of(&[[0.0], [1.0]], 1).unwrap(),
        &[0.2, 0.5],
        1e-5,
    );
}

#[test]
fn probability_is_the_events_and_confidence_the_labels() {
    let table = read("ill,exposed,n\nyes,0,3\nno,0,97\nyes,1,80\nno,1,20\n");
    let model = logit("ill ~ exposed").weight("n").fit(&table).unwrap();
    let [low, high] = [0, 1].map(|exposed| model.score_record(&[("exposed", exposed)]).unwrap());
    let found = [
        low.probability(),
        low.confidence(),
        low.probability_of("NO"),
        high.probability(),
        high.confidence(),
    ];
    assert_close(
        &found.map(Result::unwrap),
        &[0.03, 0.97, 0.97, 0.8, 0.8],
        1e-5,
    );
    assert_eq!(low.to_string(), r#""no" ("no" 0.97, "yes" 0.03)"#);

    let three = read("kind,x\na,1\nb,2\nc,3\na,2\nb,3\nc,1\n");
    let softmax = |formula| {
        Pipeline::new(formula, SoftmaxRegression::new().l2(0.1))
            .fit(&three)
            .unwrap()
    };
    assert_fails(
        softmax(formula("kind ~ x"))
            .score_record(&[("x", 1)])
            .unwrap()
            .probability(),
        ErrorKind::Ambiguous,
        "`confidence`",
    );
    let of_c = softmax(formula("kind ~ x").event("c"));
    let answer = of_c.score_record(&[("x", 1)]).unwrap();
    assert_eq!(
        answer.probability().unwrap(),
        answer.probabilities().unwrap()[2]
    );
}

#[test]
fn reasons_point_toward_the_event_on_both_sides_of_one_half() {
    let (x, is_bad) = loans(200);
    let homes = (0..200).map(|row| ["own", "rent"][usize::from(is_bad[row] == (row % 4 > 0))]);
    let frame = Frame::new()
        .with("debt", x.iter().map(|row| row[0]))
        .unwrap();
    let frame = frame
        .with("loan", named(&is_bad))
        .unwrap()
        .with("home", homes)
        .unwrap();
    let model = Pipeline::new(
        formula("loan ~ debt + home").event("bad"),
        LogisticRegression::new(),
    )
    .fit(&frame)
    .unwrap();
    let mut labels = Vec::new();
    for debt in ["1", "5"] {
        let answer = model
            .score_record(&[("debt", debt), ("home", "own")])
            .unwrap();
        let (reasons, against) = (answer.reasons(2), answer.reasons_for("good", 2).unwrap());
        let of = |term: &str| reasons.iter().find(|reason| reason.term() == term).unwrap();
        assert!(
            of("debt").weight() > 0.0
                && of("home").weight() < 0.0
                && of("home").feature() == Some("home=own")
        );
        assert!(
            reasons.to_string().starts_with("toward bad: ")
                && against[0].weight() == -reasons[0].weight()
        );
        labels.push(answer.label().to_string());
    }
    assert_eq!(labels, ["good", "bad"]);
}

#[test]
fn each_word_is_a_reason_and_all_add_up_to_the_score() {
    let reviews = read(
        "liked,text\nyes,great food\nyes,great staff\nno,cold food\nno,rude staff\nno,cold and rude\n",
    );
    for term in ["words(text)", "words(text, bits = 12)"] {
        let learner = LogisticRegression::new().l2(0.01);
        let model = Pipeline::new(formula(&format!("liked ~ {term}")), learner)
            .fit(&reviews)
            .unwrap();
        let answer = model.score_record(&[("text", "Great, but cold")]).unwrap();
        let reasons = answer.reasons(9);
        let of = |word: &str| {
            reasons
                .iter()
                .find(|reason| reason.feature() == Some(&format!("{term}={word}")))
                .unwrap()
        };
        assert!(of("great").weight() > 0.0 && of("cold").weight() < 0.0);
        let beyond_average = answer.scores()[0] - model.scores(&reviews).unwrap().mean();
        assert_close(
            &[reasons.iter().map(|reason| reason.weight()).sum()],
            &[beyond_average],
            1e-12,
        );
    }
}

#[test]
fn every_export_and_picture_says_which_class_it_speaks_of() {
    let (x, y, counts) = two_by_two(["case", "control"]);
    let data = Dataset::new(&x, &y)
        .unwrap()
        .weights(&counts)
        .weights_are(logitron::Weights::Counts);
    let table = LogisticRegression::new().infer(&data).unwrap().table();
    assert!(
        table
            .to_markdown()
            .starts_with("| class | against | term |")
    );
    assert!(
        table.to_markdown().contains("| case | control | x0 |")
            && table.to_csv().contains(r#""case","control","x0","#)
    );
    {
        let (truth, risks) = (Truth::new(&y), [0.2, 0.2, 0.5, 0.5]);
        let tuned = LogisticRegression::new()
            .tune(&data, &Grid::lasso().points(5), &Folds::stratified(3))
            .unwrap();
        let pictures = [
            truth.ranking(&risks).unwrap().roc_plot(),
            truth.calibration_plot(&risks, 2).unwrap(),
            tuned.plot(),
        ];
        assert!(
            pictures
                .iter()
                .all(|picture| picture.to_string().contains(" for case"))
        );
        assert!(
            table
                .forest_plot()
                .to_string()
                .contains("Odds of case against control")
        );
    }
}

#[test]
fn an_ordinal_models_outputs_name_their_classes() {
    let table =
        read("pain,drug,n\nnone,0,5\nmild,0,15\nsevere,0,30\nnone,1,30\nmild,1,15\nsevere,1,5\n");
    let learner = Ordinal::new(LogisticRegression::new()).order(["none", "mild", "severe"]);
    let fit = Pipeline::new(formula("pain ~ drug"), learner)
        .weight("n")
        .infer(&table)
        .unwrap();
    let (model, curve) = (fit.model().unwrap(), fit.curve("drug").unwrap());
    let answer = model.score_record(&[("drug", 0)]).unwrap();
    assert_eq!(
        answer.to_string(),
        r#""severe" ("none" 0.10, "mild" 0.30, "severe" 0.60)"#
    );
    for (column, class) in curve.intervals().classes().iter().enumerate() {
        let by_name = answer.probability_of(class.as_str()).unwrap();
        assert_close(
            &[
                curve.intervals().probabilities()[(0, column)],
                answer.probabilities().unwrap()[column],
            ],
            &[by_name; 2],
            1e-9,
        );
    }
    let reasons = answer.reasons(1);
    assert!(reasons.class() == "severe" && reasons[0].weight() > 0.0);
}
