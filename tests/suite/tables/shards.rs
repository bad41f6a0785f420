//! Pipelines on frames in shards.

use logitron::{
    Frame, Grid, LogisticRegression, Pipeline, PipelineModel, Result, SoftmaxRegression,
};

use super::{assert_refused, formula, patients, read};
use crate::common::assert_close;
use crate::threads::on_all;

fn cut(frame: &Frame, ends: &[usize]) -> Vec<Frame> {
    ends.windows(2)
        .map(|ends| {
            frame
                .select_rows(&Vec::from_iter(ends[0]..ends[1]))
                .unwrap()
        })
        .collect()
}

fn load(frame: &Frame) -> Result<Frame> {
    Ok(frame.clone())
}

#[track_caller]
fn assert_same(found: &PipelineModel, expected: &PipelineModel, frame: &Frame) {
    assert_eq!(
        found.formula().feature_names(),
        expected.formula().feature_names()
    );
    assert_eq!(
        found.formula().dropped_rows(),
        expected.formula().dropped_rows()
    );
    let numbers = |model: &PipelineModel| {
        let reasons = model.score_frame(frame).unwrap()[0]
            .as_ref()
            .unwrap()
            .reasons(2)
            .iter()
            .map(|reason| reason.weight())
            .collect();
        [model.scores(frame).unwrap().as_slice().to_vec(), reasons].concat()
    };
    assert_close(&numbers(found), &numbers(expected), 1e-4);
}

#[test]
fn every_kind_of_term_is_that_of_all_rows() {
    let frame = patients(400);
    let (parts, learner) = (
        cut(&frame, &[0, 4, 4, 5, 250, 400]),
        LogisticRegression::new().l2(0.01).standardize(),
    );
    let formulas = [
        formula("cured ~ ns(age, 3) + poly(dose, 2) + arm * factor(ward) + city + offset(log(dose))").impute(),
        formula("cured ~ bins(dose, 4) + words(note, pairs = TRUE, min_count = 40) + city + hash(id, 4)").pool_rare(2),
        formula("cured ~ age + words(note, bits = 5)").drop_incomplete(),
    ];
    let complete = frame.select_rows(&[0, 1, 2, 3, 5, 6]).unwrap();
    for pipeline in formulas.map(|formula| Pipeline::new(formula, learner.clone()).weight("n")) {
        let expected = pipeline.fit(&frame).unwrap();
        assert_same(
            &pipeline.fit_shards(&parts, load).unwrap(),
            &expected,
            &complete,
        );
        let own = [0..0, 0..2, 2..4, 4..5];
        let models = on_all(|worker, all| {
            pipeline
                .fit_across(&parts[own[worker].clone()], load, all)
                .unwrap()
        });
        assert!(models.iter().all(|model| *model == models[0]));
        assert_same(&models[0], &expected, &complete);
    }
}

#[test]
fn trials_classes_and_paths_are_those_of_all_rows() {
    let frame = patients(400)
        .with("wins", (0..400).map(|row| row % 7 % (2 + row % 3)))
        .unwrap();
    let parts = cut(&frame, &[0, 2, 150, 300, 400]);
    let trials = Pipeline::new(
        formula("wins ~ dose + arm").trials("n"),
        LogisticRegression::new(),
    );
    assert_same(
        &trials.fit_shards(&parts, load).unwrap(),
        &trials.fit(&frame).unwrap(),
        &frame,
    );

    let pipeline = Pipeline::new(
        formula("grade ~ dose + arm + words(note)"),
        SoftmaxRegression::new().l2(1e-3),
    )
    .group_terms();
    let grid = Grid::l1([0.05, 0.01]);
    let [across, ..] = on_all(|worker, all| {
        pipeline
            .path_across(&parts[worker..=worker], load, &grid, all)
            .unwrap()
    });
    for path in [across, pipeline.path_shards(&parts, load, &grid).unwrap()] {
        assert_same(
            &path.models()[1],
            &pipeline.path(&frame, &grid).unwrap().models()[1],
            &frame,
        );
    }
}

#[test]
fn quantiles_of_many_rows_are_near_those_of_all() {
    let x = || {
        (0..300_000_u32).map(|row| {
            if row < 200_000 {
                row
            } else {
                row * 7919 % 100_000 + 200_000
            }
        })
    };
    let frame = Frame::new()
        .with("x", x())
        .unwrap()
        .with("y", x().map(|x| x % 3 == 0))
        .unwrap();
    let parts = cut(&frame, &Vec::from_iter((0..=100).map(|n| n * n * 30)));
    let model = Pipeline::new(formula("y ~ bins(x, 4)"), LogisticRegression::new())
        .fit_shards(&parts, load)
        .unwrap();
    let shares = model
        .formula()
        .features(&frame)
        .unwrap()
        .to_matrix()
        .row_mean();
    assert_close(shares.as_slice(), &[0.25; 3], 1e-4);
}

#[test]
fn shards_that_disagree_or_are_bad_fail_all_workers() {
    let check = |text: &str, odd: &str, cause: &str| {
        let (pipeline, good) = (
            Pipeline::new(formula(text), LogisticRegression::new().l2(0.1)),
            "y,town,x\n0,Oslo,1\n1,Lund,2\n",
        );
        let parts = [good, good, odd, good].map(read);
        assert_refused(pipeline.fit_shards(&parts, load), cause);
        on_all(|worker, all| pipeline.fit_across(&parts[worker..=worker], load, all))
            .into_iter()
            .for_each(|outcome| assert_refused(outcome, cause));
    };
    check(
        "y ~ town",
        "y,town,x\n0,OSLO,1\n1,Lund,2\n",
        "`town`|\"OSLO\"|spell them alike",
    );
    check("y ~ town", "y,town,x\n0,1,1\n1,2,2\n", "factor(town)");
    check(
        "town ~ x",
        "y,town,x\n0,oslo,1\n1,lund,2\n",
        "the response|spell them alike",
    );
    check(
        "y ~ .",
        "y,town,z\n0,Oslo,1\n1,Lund,2\n",
        "different columns",
    );
    check(
        "y ~ log(x)",
        "y,town,x\n0,Oslo,1\n1,Lund,-2\n",
        "shard|row 1|log(x)",
    );
    assert_refused(
        Pipeline::new(formula("y ~ x"), LogisticRegression::new()).fit_shards(&[], load),
        "no rows",
    );
}

#[test]
fn one_number_is_not_two_levels() {
    let parts = ["y,grade\n0,1\n1,A\n0,B\n", "y,grade\n0,01\n1,A\n1,B\n"].map(read);
    assert_refused(
        Pipeline::new(formula("y ~ grade"), LogisticRegression::new()).fit_shards(&parts, load),
        "spell them alike",
    );
}

#[test]
fn a_worker_with_another_pipeline_fails_all() {
    let (parts, learner) = ([patients(50)], LogisticRegression::new().l2(0.1));
    let usual = Pipeline::new(formula("cured ~ dose + arm"), learner.clone());
    let others = [
        (
            Pipeline::new(formula("cured ~ dose * arm"), learner.clone()),
            "another formula",
        ),
        (usual.clone().weight("n"), "another formula"),
        (
            Pipeline::new(formula("cured ~ dose + arm"), learner.intercept(false)),
            "worker 2|has an intercept",
        ),
    ];
    for (other, cause) in others {
        for outcome in on_all(|worker, all| {
            if worker == 2 { &other } else { &usual }.fit_across(&parts, load, all)
        }) {
            assert_refused(outcome, cause);
        }
    }
}
