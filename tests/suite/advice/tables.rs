//! The advice of frames, formulas and pipelines.

use logitron::io::TableReader;
use logitron::{
    Folds, Formula, Frame, LinearSvm, LogisticRegression, OneVsAll, Pipeline, PipelineModel, Result,
};

fn read(text: &str) -> Frame {
    TableReader::new().read_frame_from(text.as_bytes()).unwrap()
}

fn formula(text: &str) -> Formula {
    Formula::new(text).unwrap()
}

fn fit(formula: Formula, frame: &Frame) -> Result<PipelineModel> {
    Pipeline::new(formula, LogisticRegression::new().l2(0.1)).fit(frame)
}

#[test]
fn the_reader_of_a_frame() {
    let (reader, t) = (TableReader::new, &b"x,y\n1,a\n2,b\n"[..]);
    follow!("a frame's columns have no roles", reader().label("y").read_frame_from(t) => reader().read_frame_from(t));
    follow!("a frame is not read into features", reader().coding(reader().read(t).unwrap().coding()).read_frame_from(t) => reader().read_frame_from(t));
}

#[test]
fn a_column_that_may_be_meant_otherwise() {
    let long = read("y,x\n0,10000000000000001\n1,90000000000000002\n");
    follow!("has numbers of over 15 digits", fit(formula("y ~ x"), &long) => fit(formula("y ~ I(x)"), &long), fit(formula("y ~ hash(x)"), &long));
    let typed = long.with("x", ["1", "2"]).unwrap();
    follow!("is text with numbers in it", fit(formula("y ~ x"), &typed) => fit(formula("y ~ I(x)"), &typed), fit(formula("y ~ factor(x)"), &typed));
    let names = Frame::new()
        .with("y", (0..20).map(|row| row % 2))
        .unwrap()
        .with("x", ('a'..).take(20))
        .unwrap();
    let with = |term: &str| fit(formula(&format!("y ~ {term}")), &names);
    follow!("distinct words in", with(".") => with("words(x)"), with("hash(x)"), with("factor(x)"), with(". - x"));
}

#[test]
fn gaps_and_unseen_levels() {
    let (t, plain) = (
        read("y,x,a,n\n0,1,p,1\n1,,q,2\n1,3,q,\n0,4,r,1\n1,5,r,1\n"),
        || formula("y ~ x + a"),
    );
    follow!("or set `impute` or `drop_incomplete`", fit(plain(), &t) => fit(plain().impute(), &t), fit(plain().drop_incomplete(), &t));
    follow!("or for training set `impute`", fit(plain().drop_incomplete(), &t).unwrap().predict(&t) => fit(plain().impute(), &t).unwrap().predict(&t));
    follow!("the response is missing", fit(formula("n ~ a").impute(), &t) => fit(formula("n ~ a").drop_incomplete(), &t));
    let weighted = |formula| {
        Pipeline::new(formula, LogisticRegression::new().l2(0.1))
            .weight("n")
            .fit(&t)
    };
    follow!("the weight is missing", weighted(plain().impute()) => weighted(plain().drop_incomplete()));
    let score = |formula| {
        fit(formula, &t)
            .unwrap()
            .score_record(&[("a", "new")])
            .map(drop)
    };
    follow!("was not in the training rows", score(formula("y ~ a")) => score(formula("y ~ a").pool_rare(2)), score(formula("y ~ a").average_unseen()));
}

#[test]
fn a_learner_that_does_not_suit_its_formula() {
    let t = Frame::new()
        .with("y", (0..20).map(|row| row % 2))
        .unwrap()
        .with("x", 0..20)
        .unwrap();
    let (with, without) = (
        LogisticRegression::new().l1(0.01),
        LogisticRegression::new().l1(0.01).intercept(false),
    );
    let run = |text: &str| Pipeline::new(formula(text), without.clone()).fit(&t);
    follow!("and the learner has none", run("y ~ x") => run("y ~ 0 + x"));
    let run = |learner: &LogisticRegression| {
        Pipeline::new(formula("y ~ 0 + x"), OneVsAll::new(learner.clone())).fit(&t)
    };
    follow!("and the learner has fitted one", run(&with) => run(&without));
    let run = |learner: LogisticRegression| {
        Pipeline::new(formula("y ~ x"), learner)
            .group_terms()
            .fit(&t)
    };
    follow!("the terms are the groups here", run(with.clone().groups([[0]])) => run(with.clone()));
    let svm = Pipeline::new(formula("y ~ x"), LinearSvm::new().l2(0.1));
    let (plain, calibrated) = (
        svm.fit(&t).unwrap(),
        svm.calibrate(&t, &Folds::stratified(2)).unwrap(),
    );
    follow!("this model's scores are not log-odds", plain.probabilities(&t) => plain.scores(&t), calibrated.probabilities(&t));
}
