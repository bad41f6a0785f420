//! Fitting, tuning and calibrating a formula with a learner.

use logitron::nalgebra::DMatrix;
use logitron::{
    Criterion, Folds, Formula, Frame, Grid, LinearSvm, LogisticRegression, OneVsAll, OneVsOne,
    OutputCodes, Perceptron, Pipeline, Platt, SoftmaxRegression, Truth,
};

use super::{assert_refused, formula, patients};
use crate::common::assert_close;

/// Each term has something to learn from the rows.
fn learning() -> Formula {
    formula("cured ~ ns(dose, 3) + poly(age, 2) * arm + bins(dose, 3) + factor(ward) + city * dose + words(note) + offset(age / 100)").impute()
}

fn halves(frame: &Frame) -> Vec<[Vec<usize>; 2]> {
    let (odd, even): (Vec<usize>, Vec<usize>) = (0..frame.rows()).partition(|row| row % 2 == 1);
    vec![
        [odd.clone(), even.iter().rev().copied().collect()],
        [even, odd],
    ]
}

fn labels(frame: &Frame) -> Vec<bool> {
    frame
        .column("cured")
        .unwrap()
        .map(|cell| cell.as_text() == Some("yes"))
        .collect()
}

#[test]
fn a_fold_learns_from_its_own_rows_alone() {
    let (frame, learner, penalties) = (
        patients(240),
        LogisticRegression::new().tolerance(1e-13),
        [0.1, 0.01],
    );
    let folds = Folds::given(halves(&frame));
    let tuned = Pipeline::new(learning(), learner.clone())
        .weight("n")
        .tune(&frame, &Grid::l2(penalties), &folds)
        .unwrap();
    for (l2, curve) in penalties.into_iter().zip(tuned.curve()) {
        // These frames have no other rows to leak.
        let apart = |rows: &[Vec<usize>; 2]| {
            let [train, test] = rows.each_ref().map(|rows| frame.select_rows(rows).unwrap());
            let model = Pipeline::new(learning().average_unseen(), learner.clone().l2(l2))
                .weight("n")
                .fit(&train)
                .unwrap();
            let weights = Vec::from_iter(
                test.column("n")
                    .unwrap()
                    .filter_map(|cell| cell.as_number()),
            );
            Truth::new(&labels(&test))
                .weights(&weights)
                .log_loss(&model.probabilities(&test).unwrap())
                .unwrap()
        };
        let expected = Vec::from_iter(halves(&frame).iter().map(apart));
        assert_close(curve.folds(), &expected, 1e-6);
        let pipeline = Pipeline::new(learning(), learner.clone().l2(l2)).weight("n");
        assert_close(
            pipeline
                .cross_validate(&frame, &folds, Criterion::Loss)
                .unwrap()
                .folds(),
            &expected,
            1e-6,
        );

        let (_, whole) = pipeline.encode(&frame).unwrap();
        let leaked = learner.tune(&whole, &Grid::l2([l2]), &folds).unwrap();
        assert!(
            (leaked.curve()[0].mean() - curve.mean()).abs() > 1e-4,
            "this test could not see a leak"
        );
    }
}

#[test]
fn every_learner_gives_what_it_would_on_the_features() {
    let (frame, terms) = (
        patients(150),
        formula("grade ~ dose + arm * age + hash(id, 4)").impute(),
    );
    let logistic = LogisticRegression::new().l2(0.1).standardize();
    macro_rules! check {
        ($($learner:expr),+) => {$(
            let model = Pipeline::new(terms.clone(), $learner).fit(&frame).unwrap();
            let (data, x) = (model.formula().dataset(&frame).unwrap(), model.formula().features(&frame).unwrap());
            let plain = $learner.fit_with(&data).unwrap();
            assert_close(model.scores(&frame).unwrap().as_slice(), plain.scores(&x).unwrap().as_slice(), 1e-10);
            assert_eq!(model.predict(&frame).unwrap(), plain.predict(&x).unwrap());
            let entries = |all: logitron::Result<DMatrix<f64>>| all.map_or(Vec::new(), |all| all.data.into());
            assert_close(&entries(model.probabilities(&frame)), &entries(logitron::AnyModel::from(plain).probabilities(&x)), 1e-10);
        )+};
    }
    check!(
        SoftmaxRegression::new().l2(0.1).standardize(),
        OneVsAll::new(logistic.clone()),
        OneVsOne::new(logistic.clone())
    );
    check!(
        OutputCodes::new(logistic.clone()),
        OneVsOne::new(LinearSvm::new().l2(0.1).raw_units()),
        OneVsAll::new(Perceptron::new().pocket().epochs(3))
    );
}

#[test]
fn the_formula_decides_on_the_intercept() {
    let frame = patients(90);
    let fit = |text: &str| {
        Pipeline::new(formula(text), LogisticRegression::new().tolerance(1e-14))
            .fit(&frame)
            .unwrap()
    };
    let (with, without) = (fit("cured ~ arm"), fit("cured ~ 0 + arm"));
    assert_eq!(without.model().intercepts()[0], 0.0);
    assert_close(
        without.probabilities(&frame).unwrap().as_slice(),
        with.probabilities(&frame).unwrap().as_slice(),
        1e-6,
    );
    let share = labels(&frame).iter().filter(|&&cured| cured).count() as f64 / 90.0;
    assert_close(
        &[fit("cured ~ 1").probabilities(&frame).unwrap()[(0, 1)]],
        &[share],
        1e-6,
    );
}

#[test]
fn dropped_rows_keep_their_numbers() {
    let (frame, learner) = (patients(120), LogisticRegression::new().tolerance(1e-13));
    let complete = Vec::from_iter((0..120).filter(|row| row % 9 != 4));
    let (terms, short) = (
        formula("cured ~ ns(age, 2) + arm"),
        frame.select_rows(&complete).unwrap(),
    );
    assert_refused(
        Pipeline::new(terms.clone(), learner.clone()).fit(&frame),
        "row 4, column `age`|missing",
    );
    let (dropping, plain) = (
        Pipeline::new(terms.clone().drop_incomplete(), learner.clone()),
        Pipeline::new(terms, learner),
    );
    let model = dropping.fit(&frame).unwrap();
    assert_eq!(model.formula().dropped_rows(), 13);
    assert_close(
        model.model().coefficients().as_slice(),
        plain.fit(&short).unwrap().model().coefficients().as_slice(),
        1e-6,
    );

    let groups =
        |rows: &[usize]| Folds::grouped(3, &Vec::from_iter(rows.iter().map(|row| row / 40)));
    let all = dropping
        .cross_validate(&frame, &groups(&Vec::from_iter(0..120)), Criterion::Loss)
        .unwrap();
    assert_close(
        &[all.mean()],
        &[plain
            .cross_validate(&short, &groups(&complete), Criterion::Loss)
            .unwrap()
            .mean()],
        1e-6,
    );
}

#[test]
fn a_group_lasso_keeps_or_drops_whole_terms_along_a_tuned_path() {
    let pipeline = Pipeline::new(
        formula("cured ~ ns(dose, 3) + factor(ward) + arm + city").impute(),
        LogisticRegression::new().standardize(),
    );
    let tuned = pipeline
        .group_terms()
        .tune(
            &patients(200),
            &Grid::lasso().points(12).span(0.02),
            &Folds::stratified(4),
        )
        .unwrap();
    let mut kept = Vec::new();
    for model in tuned.path().models() {
        let used = |columns: std::ops::Range<usize>| {
            columns
                .map(|j| model.model().coefficients()[j] != 0.0)
                .collect::<Vec<_>>()
        };
        let terms = Vec::from_iter(model.formula().term_columns().into_iter().map(used));
        assert!(
            terms
                .iter()
                .all(|term| term.iter().all(|&used| used == term[0]))
        );
        kept.push(terms.iter().filter(|term| term[0]).count());
    }
    assert!(
        kept[0] == 0 && kept[1] == 1 && tuned.to_string().contains("best"),
        "{kept:?}"
    );
}

#[test]
fn calibration_is_platt_scaling_of_the_held_out_scores() {
    let (frame, pipeline) = (
        patients(160),
        Pipeline::new(formula("cured ~ dose + arm"), LinearSvm::new().l2(0.1)),
    );
    let (mut truths, mut scores) = (Vec::new(), Vec::new());
    for rows in halves(&frame) {
        let [train, test] = rows.map(|rows| frame.select_rows(&rows).unwrap());
        truths.extend(labels(&test));
        scores.extend(pipeline.fit(&train).unwrap().scores(&test).unwrap().iter());
    }
    let platt = Platt::fit::<f64, _>(&Truth::new(&truths), &scores).unwrap();
    let expected = pipeline
        .fit(&frame)
        .unwrap()
        .scores(&frame)
        .unwrap()
        .map(|score| platt.probability(score));
    let calibrated = pipeline
        .calibrate(&frame, &Folds::given(halves(&frame)))
        .unwrap();
    assert_close(
        calibrated
            .probabilities(&frame)
            .unwrap()
            .column(1)
            .as_slice(),
        expected.as_slice(),
        1e-4,
    );

    let duels = Pipeline::new(
        formula("grade ~ dose + arm"),
        OneVsOne::new(LinearSvm::new().l2(0.1)),
    );
    let probabilities = duels
        .calibrate(&frame, &Folds::stratified(3))
        .unwrap()
        .probabilities(&frame)
        .unwrap();
    let grades = Vec::from_iter(frame.column("grade").unwrap().map(|cell| cell.to_string()));
    assert!(Truth::new(&grades).log_loss(&probabilities).unwrap() < 0.9 * 3_f64.ln());
}

#[test]
fn many_rows_give_the_features_of_their_definition() {
    let rows = 70_000;
    let (x, level) = (
        |row: usize| (row % 97) as f64 - 3.0,
        |row: usize| if row < 40_000 { 0 } else { row % 5 },
    );
    let frame = Frame::new()
        .with("y", (0..rows).map(|row| row % 2))
        .unwrap()
        .with("x", (0..rows).map(x))
        .unwrap();
    let frame = frame.with("a", (0..rows).map(level)).unwrap();
    let matrix = |text: &str| formula(text).fit(&frame).unwrap().features(&frame).unwrap();
    assert!(
        matrix("y ~ x * a").to_matrix()
            == DMatrix::from_fn(rows, 3, |i, j| [
                x(i),
                level(i) as f64,
                x(i) * level(i) as f64
            ][j])
    );
    let sparse = matrix("y ~ x * factor(a)");
    let entry = |i: usize, j: usize| {
        if j == 0 {
            x(i)
        } else {
            f64::from(level(i) == (j - 1) % 4 + 1) * if j > 4 { x(i) } else { 1.0 }
        }
    };
    assert!(sparse.to_matrix() == DMatrix::from_fn(rows, 9, entry));
    assert_eq!(
        sparse.row(rows - 1).count(),
        3,
        "only the indicators that are 1 are stored"
    );
}

#[test]
fn standardize_leaves_words_and_hashes_their_scale() {
    let (frame, terms) = (
        patients(100),
        formula("cured ~ words(note) + dose + hash(id, 17)"),
    );
    let fit = |learner: LogisticRegression, frame: &Frame| {
        Pipeline::new(terms.clone(), learner.l2(0.01))
            .fit(frame)
            .unwrap()
            .scores(frame)
            .unwrap()
    };
    let doses = logitron::nalgebra::DVector::from_iterator(
        100,
        frame
            .column("dose")
            .unwrap()
            .filter_map(|cell| cell.as_number()),
    );
    let scaled = frame
        .clone()
        .with("dose", (&doses / doses.variance().sqrt()).iter())
        .unwrap();
    assert_close(
        fit(LogisticRegression::new().standardize(), &frame).as_slice(),
        fit(LogisticRegression::new(), &scaled).as_slice(),
        1e-3,
    );
}

#[test]
fn a_fold_with_too_few_values_goes_without_the_curve() {
    let frame = patients(60)
        .with("rare", (0..60).map(|row| u8::from(row == 0)))
        .unwrap();
    let loss = |terms: &str| {
        let pipeline = Pipeline::new(
            formula(&format!("cured ~ {terms}")),
            LogisticRegression::new().l2(0.1),
        );
        pipeline
            .cross_validate(&frame, &Folds::given(halves(&frame)), Criterion::Loss)
            .unwrap()
            .folds()[0]
    };
    assert_close(&[loss("dose * ns(rare, 1)")], &[loss("dose")], 1e-6);
}
