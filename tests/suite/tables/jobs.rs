//! Whole jobs, from a raw file to a served prediction.

use logitron::io::TableReader;
use logitron::{
    Criterion, Estimate, Folds, Formula, Grid, LogisticRegression, Pipeline, PipelineModel, Result,
};
use serde_json::json;

use crate::common::{self, Random, assert_close, numbers, shared};

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_titanic_job() -> Result<()> {
    let path = tempfile::NamedTempFile::new()?.into_temp_path();

    let passengers = TableReader::new().read_frame(shared("data/files/titanic.csv"))?;
    let formula = Formula::new(
        "Survived ~ Sex * factor(Pclass) + ns(Age, 4) + log1p(Fare) + Embarked + words(Name)",
    )?;
    let pipeline = Pipeline::new(formula.impute(), LogisticRegression::new().standardize());
    let tuned = pipeline.tune_by(
        &passengers,
        &Grid::ridge(),
        &Folds::stratified(5),
        Criterion::OneMinusAuc,
    )?;
    logitron::save(&path, tuned.best())?;
    let model: PipelineModel = logitron::load(&path)?;
    let record = json!({"sex": "female", "pclass": 1, "age": null, "fare": 80, "embarked": "S", "name": "Miss. Rose"});
    let answer = model.score_record(&record)?;

    let auc = 1.0 - tuned.curve()[tuned.best_index()].mean();
    println!(
        "AUC {auc:.4}: {} {:.2} {}",
        answer.label(),
        answer.probability()?,
        answer.reasons(3)
    );
    assert!(auc >= 0.85 && answer.label() == 1);
    Ok(())
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_sentiment_job() -> Result<()> {
    let reviews = TableReader::new().read_frame(shared("data/files/yelp_labelled.txt"))?;
    let pipeline = Pipeline::new(
        Formula::new("x2 ~ words(x1, pairs = TRUE)")?,
        LogisticRegression::new(),
    );
    let tuned = pipeline.tune_by(
        &reviews,
        &Grid::ridge(),
        &Folds::stratified(5),
        Criterion::ErrorRate,
    )?;
    let answer = tuned
        .best()
        .score_record(&[("x1", "Great food, and friendly staff!")])?;

    println!(
        "{} {}",
        tuned.curve()[tuned.best_index()],
        answer.reasons(1)
    );
    assert!(reviews.rows() == 1000 && tuned.curve()[tuned.best_index()].mean() < 0.2);
    assert!(
        answer.label() == 1
            && answer.reasons(1)[0].feature() == Some("words(x1, pairs = TRUE)=great")
    );
    Ok(())
}

#[test]
fn the_click_job() -> Result<()> {
    let (mut random, mut log) = (Random::new(3), String::from("user,site,ad,clicked\n"));
    let site = |site: usize| format!("{:08x}", site * 0x0123_4567);
    for _ in 0..4000 {
        let (user, place, ad) = (random.below(900) as u64, random.below(20), random.below(4));
        let is_clicked = random.below(10) < if (place + ad) % 4 == 0 { 8 } else { 1 };
        log += &format!(
            "{},{},ad{ad},{}\n",
            u64::MAX - user,
            site(place),
            u8::from(is_clicked)
        );
    }

    let clicks = TableReader::new().read_frame_from(log.as_bytes())?;
    let formula = Formula::new("clicked ~ hash(user, 18) + hash(site, 16) + hash(site:ad, 18)")?;
    let pipeline = Pipeline::new(formula, LogisticRegression::new());
    let tuned = pipeline.tune(&clicks, &Grid::ridge().points(10), &Folds::hold_out(0.25))?;
    let answer = tuned
        .best()
        .score_record(&json!({"user": 7, "site": site(1), "ad": "ad3"}))?;

    assert!(
        (answer.probabilities()?[1] - 0.8).abs() < 0.2
            && answer.reasons(1)[0].term() == "hash(site:ad, 18)"
    );
    // In a file of one row, this site looks like a number.
    let one = TableReader::new()
        .read_frame_from(format!("user,site,ad\n7,{},ad3\n", site(1)).as_bytes())?;
    assert_eq!(tuned.best().scores(&one)?.as_slice(), answer.scores());
    Ok(())
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn formulas_give_the_estimates_errors_and_predictions_of_r() -> Result<()> {
    let (answers, mut checked) = (common::json(shared("analyses/answers.json")), 0);
    let read = |file: &serde_json::Value| {
        TableReader::new().read_frame(shared("analyses").join(file.as_str().unwrap()))
    };
    let sorted = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values
    };
    for case in answers
        .as_object()
        .unwrap()
        .values()
        .filter(|case| case["flags"].as_array().unwrap().len() == 2)
    {
        let pipeline = Pipeline::new(
            Formula::new(case["flags"][1].as_str().unwrap())?,
            LogisticRegression::new(),
        );
        let (frame, expected) = (read(&case["file"])?, &case["expect"]);
        let fit = pipeline.infer(&frame)?;
        assert_close(&[fit.deviance()], &numbers(&expected["deviance"]), 1e-9);
        let estimates = Vec::from_iter(fit.terms().iter().filter_map(|term| term.estimate()));
        for (name, read) in [
            ("estimate", Estimate::value as fn(_) -> _),
            ("standard_error", Estimate::standard_error),
        ] {
            let ours = sorted(estimates.iter().copied().map(read).collect());
            expected
                .get(name)
                .inspect(|theirs| assert_close(&ours, &sorted(numbers(theirs)), 1e-5));
        }
        assert_close(
            pipeline
                .fit(&frame)?
                .probabilities(&read(&case["new"])?)?
                .transpose()
                .as_slice(),
            &numbers(&case["probabilities"]),
            1e-5,
        );
        checked += 1;
    }
    assert_eq!(checked, 4);
    Ok(())
}
