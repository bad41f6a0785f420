//! The questions about events, weights and offsets, and each of their answers.

use logitron::*;

const X: [[f64; 1]; 8] = [[1.0], [2.0], [3.0], [4.0], [2.5], [1.5], [3.5], [5.0]];
const WORDS: [&str; 8] = ["bad", "good", "good", "bad", "bad", "good", "bad", "good"];
const CASES: [u8; 8] = [1, 0, 0, 1, 1, 0, 1, 0];
const PAIRS: [u8; 8] = [1, 1, 2, 2, 3, 3, 4, 4];

fn lr() -> LogisticRegression {
    LogisticRegression::new()
}

fn cases() -> Dataset<'static, f64, u8> {
    Dataset::new(&X, &CASES).unwrap()
}

fn frame() -> Frame {
    Frame::new()
        .with("y", WORDS)
        .unwrap()
        .with("x", X.map(|[x]| x))
        .unwrap()
        .with("id", PAIRS)
        .unwrap()
}

fn formula(text: &str) -> Formula {
    Formula::new(text).unwrap()
}

#[test]
fn the_event() {
    let data = Dataset::new(&X, &WORDS).unwrap();
    let (unnamed, named) = (lr().fit_with(&data).unwrap(), data.clone().event("bad"));
    follow!("Set `event` on the dataset", unnamed.predict_at(&X, 0.2) => lr().fit_with(&named).unwrap().predict_at(&X, 0.2), unnamed.clone().with_event("bad").unwrap().predict_at(&X, 0.2));
    let cloglog = CloglogRegression::new();
    follow!("cannot be turned to the other class", cloglog.fit_with(&data).unwrap().with_event("bad") => cloglog.fit_with(&named));

    let (truth, scores) = (|| Truth::new(&WORDS), X.as_flattened());
    follow!("Set `event` on the `Truth`", truth().ranking(scores) => truth().event("bad").ranking(scores));
    follow!("must be distinct and in rising order", truth().classes(&["good", "bad"]).ranking(scores) => truth().event("bad").ranking(scores));

    let (ill, risks) = (["case", "control"].repeat(20), [0.1, 0.9].repeat(20));
    follow!("These values rise with the second", Truth::new(&ill).ranking(&risks) => Truth::new(&ill).event("control").ranking(&risks));

    let fit = |formula| Pipeline::new(formula, lr()).fit(&frame()).unwrap();
    let (unnamed, named) = (fit(formula("y ~ x")), fit(formula("y ~ x").event("bad")));
    let [unnamed, named] =
        [&unnamed, &named].map(|model| model.score_record(&[("x", 1.0)]).unwrap());
    follow!("Set `event` on the formula", unnamed.probability() => named.probability(), unnamed.probability_of("bad"), unnamed.confidence());

    let tags = CASES.map(|case| vec![case]);
    let (lists, tagger) = (Dataset::new(&X, &tags).unwrap(), Multilabel::new(lr()));
    follow!("an event of its own", tagger.fit_with(&lists.clone().event(vec![1])) => tagger.fit_with(&lists));
}

#[test]
fn what_a_model_needs() {
    let plain = lr().fit_with(&cases()).unwrap();
    follow!("no record that its classes were balanced", plain.unbalanced_probabilities(&X) => plain.probabilities(&X));
    let conditional = Conditional::new(lr()).fit(&X, &CASES, &PAIRS).unwrap();
    follow!("only compares rows within a stratum", conditional.predict(&X) => conditional.scores(&X));
    let shifted = cases().offsets(&[0.5; 8]);
    let model = lr().fit_with(&shifted).unwrap();
    follow!("was fitted with offsets", model.predict(&X) => model.predict(&shifted), model.predict(&Features::with_offsets(&X, &[0.5; 8]).unwrap()));
}

#[test]
fn what_the_weights_are() {
    let tune = |data: Dataset<'_, f64, u8>, folds| lr().tune(&data, &Grid::l2([1.0, 0.1]), &folds);
    let (heavy, two) = (|| cases().weights(&[30.0; 8]), || Folds::stratified(2));
    follow!("Are the weights or the trials counts of cases", tune(heavy(), two()) => tune(heavy().weights_are(Weights::Counts), two()), tune(heavy().weights_are(Weights::Sampling), two()));
    let trials = Dataset::trials(&X, &[3; 8], &[9; 8])
        .unwrap()
        .weights_are(Weights::Counts);
    follow!("cannot part a row of trials", lr().tune_leave_one_out(&trials, &Grid::ridge()) => lr().tune(&trials, &Grid::ridge(), &two()));
    let fractions = || cases().weights(&[0.7; 8]);
    follow!("shares out counts", tune(fractions(), Folds::counts(2)) => tune(fractions(), two()));

    let (matched, tripled) = (|| Conditional::new(lr()), cases().weights(&[3.0; 8]));
    follow!("equal within every stratum", matched().fit_with(&tripled, &PAIRS) => matched().stratum_weights().fit_with(&tripled, &PAIRS), matched().row_counts().fit_with(&tripled, &PAIRS));
    let sampled = tripled.weights_are(Weights::Sampling);
    follow!("no copies of rows", matched().row_counts().fit_with(&sampled, &PAIRS) => matched().fit_with(&sampled, &PAIRS));
}

#[test]
#[ignore = "takes many seconds"]
fn folds() {
    follow!("each class has a single row", lr().fit_tuned(&X[..2], &CASES[..2]) => lr().fit_tuned(&X, &CASES), lr().l2(0.1).fit(&X[..2], &CASES[..2]));
    let tune = |folds| lr().tune(&cases(), &Grid::l2([1.0, 0.1]), &folds);
    follow!("to group by", tune(Folds::grouped_by(2, "id")) => tune(Folds::grouped(2, &PAIRS)));
    let (once, twice) = (
        tune(Folds::hold_out(0.5)).unwrap(),
        tune(Folds::stratified(2)).unwrap(),
    );
    follow!("a single split has no standard error", once.one_standard_error() => Ok::<_, Error>(once.best()), twice.one_standard_error());
}

#[test]
fn inference() {
    let probit = ProbitRegression::new()
        .infer(&cases())
        .unwrap()
        .terms()
        .estimate("x0")
        .unwrap();
    follow!("has an odds ratio", probit.odds_ratio() => Ok::<_, Error>(probit.value()));

    let (frame, curved) = (frame(), formula("y ~ x + I(x^2)"));
    let analysis = Pipeline::new(curved.clone(), lr()).infer(&frame).unwrap();
    let derived = curved.fit(&frame).unwrap().dataset(&frame).unwrap();
    follow!("none moves alone", lr().infer(&derived).unwrap().marginal_effects() => analysis.effects());
    follow!("also acts through", analysis.wald_test(["x"]) => analysis.wald_test(["x", "I(x^2)"]), analysis.terms().estimate("x"));

    let gaps = frame
        .with(
            "z",
            [1, 2, 0, 0, 5, 3, 4, 1].map(|z| Some(z).filter(|&z| z > 0)),
        )
        .unwrap();
    let pipeline = |formula| Pipeline::new(formula, lr());
    let filled = || pipeline(formula("y ~ z").impute());
    follow!("a value that is filled in", filled().infer(&gaps) => pipeline(formula("y ~ z").drop_incomplete()).infer(&gaps), filled().allow_imputed().infer(&gaps));
}
