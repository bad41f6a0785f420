//! A formula with an online learner.

use logitron::io::Class;
use logitron::{CrossEntropy, Frame, Online, OnlinePipeline, Result, Softmax};
use serde_json::{Map, Value};

use super::{assert_refused, formula, patients, reloaded, risks, value};
use crate::common::{Random, assert_close, local};

fn record(frame: &Frame, row: usize) -> Map<String, Value> {
    let field = |name: &str| {
        (
            name.to_owned(),
            value(frame.column(name).unwrap().nth(row).unwrap()),
        )
    };
    frame.names().map(field).collect()
}

fn part(frame: &Frame, rows: std::ops::Range<usize>) -> Frame {
    frame.select_rows(&Vec::from_iter(rows)).unwrap()
}

#[test]
fn it_learns_what_a_bare_learner_does_that_knows_every_level() -> Result<()> {
    let frame = patients(200);
    let text = "cured ~ 0 + city + dose + hash(id, 8) + arm:factor(n)";
    let mut bare = Online::logistic();
    let fitted = formula(text).fit(&frame)?;
    bare.learn_with(&fitted.dataset(&frame)?)?;

    let mut pipeline = OnlinePipeline::new(formula(&text.replace("0 + ", "")), Online::logistic());
    (0..200).try_for_each(|row| pipeline.learn_record(&record(&frame, row)))?;
    let expected = bare
        .model()?
        .probability_of(&fitted.features(&frame)?, "yes")?;
    assert_close(&risks(&pipeline.model()?, &frame), &expected, 1e-9);
    Ok(())
}

#[test]
fn cuts_and_stops_change_nothing_and_records_score_as_in_its_model() -> Result<()> {
    let frame = patients(150);
    let text = formula("grade ~ city * arm + factor(ward) + age + words(note, bits = 10)").impute();
    let mut whole = OnlinePipeline::new(text, Online::softmax()).weight("n")?;
    whole.learn(&part(&frame, 0..2))?;
    let mut cut: OnlinePipeline<Softmax> = reloaded(&whole);
    whole.learn(&part(&frame, 2..150))?;
    for row in 2..150 {
        cut.learn_record(&record(&frame, row))?;
        if row % 50 == 0 {
            cut = reloaded(&cut);
        }
    }
    let model = whole.model()?;
    assert_eq!(cut.model()?.coefficients(), model.coefficients());

    let mut stranger = record(&frame, 4);
    stranger.insert("city".into(), "Lund".into());
    for record in [record(&frame, 5), stranger] {
        let (live, fixed) = (cut.score_record(&record)?, model.score_record(&record)?);
        assert_close(&live.probabilities()?, &fixed.probabilities()?, 1e-12);
        assert_eq!(
            (live.reasons(9).to_string(), live.guesses()),
            (fixed.reasons(9).to_string(), fixed.guesses())
        );
    }
    Ok(())
}

#[test]
fn a_saved_learner_grows_with_what_it_has_seen() -> Result<()> {
    let mut random = Random::new(1);
    let frame = Frame::new()
        .with("y", (0..500).map(|_| random.below(2) as i32))?
        .with("id", (0..500).map(|n| format!("u{n}")))?;
    let (mut bare, text) = (Online::logistic(), formula("y ~ hash(id, 20)"));
    let data = text.fit(&frame)?.dataset(&frame)?;
    bare.learn_with(&data)?;
    let mut pipeline = OnlinePipeline::new(text, Online::logistic());
    pipeline.learn(&frame)?;
    assert!(
        [serde_json::to_vec(&bare), serde_json::to_vec(&pipeline)]
            .into_iter()
            .all(|saved| saved.unwrap().len() < 40_000)
    );

    let mut resumed: Online<f64, Class, CrossEntropy> = reloaded(&bare);
    resumed.learn_with(&data)?;
    bare.learn_with(&data)?;
    assert_eq!(
        resumed.model()?.coefficients(),
        bare.model()?.coefficients()
    );

    let mut damaged = serde_json::to_value(&bare).unwrap();
    damaged["skipped"][3] = u64::MAX.into();
    assert!(serde_json::from_value::<Online<f64, Class, CrossEntropy>>(damaged).is_err());
    Ok(())
}

/// What the fixture gave when it was saved.
const ONLINE_RISK: f64 = 0.6224484469496612;

#[test]
fn what_was_saved_goes_on_learning() -> Result<()> {
    let mut pipeline: OnlinePipeline<CrossEntropy> =
        logitron::load(local("tests/fixtures/v3/online_pipeline.json"))?;
    let risk = |pipeline: &OnlinePipeline<_>| {
        pipeline
            .score_record(&[("town", "Oslo"), ("id", "a")])?
            .probability()
    };
    assert_close(&[risk(&pipeline)?], &[ONLINE_RISK], 1e-12);
    pipeline.learn_record(&[("sold", "yes"), ("town", "Oslo"), ("id", "c")])?;
    assert!(pipeline.rows() == 5 && risk(&pipeline)? > ONLINE_RISK);
    Ok(())
}

#[test]
fn a_refused_record_leaves_it_as_it_was() -> Result<()> {
    let frame = patients(20);
    for (text, words) in [
        ("cured ~ words(note)", "bits = 18"),
        ("cured ~ 0 + arm", "0 +"),
        ("cured ~ arm + offset(n)", "offsets"),
    ] {
        assert_refused(
            OnlinePipeline::new(formula(text), Online::logistic()).learn(&frame),
            words,
        );
    }
    let mut pipeline = OnlinePipeline::new(formula("cured ~ arm + dose"), Online::logistic());
    assert_refused(
        pipeline.score_record(&[("arm", "x"), ("dose", "1")]),
        "two classes",
    );
    pipeline.learn(&frame)?;
    let before = serde_json::to_string(&pipeline).unwrap();
    let faults = [
        ("maybe", "1", "Online::softmax"),
        ("yes", "", "dose|missing"),
        ("yes", "1e99", "`dose`|at most"),
        ("yes", "much", "dose"),
    ];
    for (cured, dose, words) in faults {
        assert_refused(
            pipeline.learn_record(&[("cured", cured), ("arm", "new"), ("dose", dose)]),
            words,
        );
        assert_eq!(serde_json::to_string(&pipeline).unwrap(), before);
    }
    pipeline.learn_record(&[("cured", "YES"), ("arm", "x"), ("dose", "3")])?;
    assert_eq!(pipeline.model()?.coefficients().len(), 5);
    assert_refused(pipeline.weight("n"), "cannot change");
    Ok(())
}

#[test]
fn spellings_that_a_batch_fit_asks_about_are_not_merged_unasked() -> Result<()> {
    for (first, later) in [("1.1", "1.10"), ("007", "7"), ("a", "A")] {
        let mut pipeline = OnlinePipeline::new(formula("y ~ factor(x)"), Online::logistic());
        pipeline.learn_record(&[("y", "no"), ("x", first)])?;
        assert_refused(
            pipeline.learn_record(&[("y", "yes"), ("x", later)]),
            &format!("{first}|{later}|merge_spellings"),
        );
        for (merge, levels) in [(true, 1), (false, 2)] {
            let mut told = pipeline.clone();
            told.learn(
                &Frame::new()
                    .merge_spellings(merge)?
                    .with("y", ["yes"])?
                    .with("x", [later])?,
            )?;
            assert_eq!(told.model()?.formula().feature_count(), levels, "{later}");
        }
    }
    Ok(())
}
