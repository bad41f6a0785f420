//! Lists of labels in folds and in a pipeline.

use logitron::io::{Class, TableReader};
use logitron::{
    Folds, Formula, Grid, LabelsModel, LinearSvm, LogisticRegression, Multilabel, Perceptron,
    Pipeline, PipelineModel, ProbitRegression,
};

use super::Sample;
use crate::common::{assert_close, local};

#[test]
fn a_label_of_one_row_is_fitted_and_does_not_stop_the_folds() {
    let mut sample = Sample::new();
    sample.tags[5].push(9);
    let learner = Multilabel::new(LogisticRegression::new());
    let tuned = learner
        .tune(
            &sample.with(&sample.tags),
            &Grid::ridge(),
            &Folds::stratified(4),
        )
        .unwrap();
    assert_eq!(tuned.best().labels(), [0, 1, 9]);
    assert!(tuned.best().members()[0].coefficients()[0] > 0.5);
    assert_eq!(
        learner.fit_tuned(&sample.x, &sample.tags).unwrap().labels(),
        [0, 1, 9]
    );
}

#[test]
fn a_pipeline_scores_as_the_matrix_does_and_is_saved_whole() {
    let sample = Sample::new();
    let frame = sample.frame();
    let learner = Multilabel::new(ProbitRegression::new().l2(0.1).raw_units());
    let plain = learner.fit(&sample.x, &sample.tags).unwrap();
    let model = Pipeline::new(Formula::new("tags ~ a + b + c").unwrap(), learner)
        .fit(&frame)
        .unwrap();
    let chances = model.probabilities(&frame).unwrap();
    assert_close(
        chances.as_slice(),
        plain.probabilities(&sample.x).unwrap().as_slice(),
        1e-6,
    );
    assert_eq!(
        Vec::from_iter(model.predict(&frame).unwrap().iter().map(Vec::len)),
        Vec::from_iter(plain.predict(&sample.x).unwrap().iter().map(Vec::len))
    );

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tags.json");
    let model = model.with_thresholds([0.5, -0.5]).unwrap();
    logitron::save(&path, &model).unwrap();
    let loaded: LabelsModel = logitron::load(&path).unwrap();
    assert!(loaded == model && loaded.probabilities(&frame).unwrap() == chances);
    assert!(
        logitron::load::<PipelineModel>(&path)
            .unwrap_err()
            .to_string()
            .contains("`LabelsModel`")
    );
}

#[test]
fn lists_are_read_as_people_type_them() {
    let text = "town,tags\nOslo,sport\nOslo,\"Sport, news\"\nLund,news;  jobs\nLund,jobs|NEWS|\nBern,\nBern,\n";
    let frame = TableReader::new().read_frame_from(text.as_bytes()).unwrap();
    let formula = Formula::new("tags ~ town").unwrap().average_unseen();
    let model = Pipeline::new(formula.clone(), Multilabel::new(LinearSvm::new().l2(1e-3)))
        .fit(&frame)
        .unwrap();
    assert_eq!(model.labels(), ["jobs", "news", "sport"].map(Class::from));
    assert_eq!(
        model.predict_record(&[("town", "Lund")]).unwrap(),
        ["jobs", "news"].map(Class::from)
    );
    assert!(
        model
            .predict_record(&[("town", "Bern")])
            .unwrap()
            .is_empty()
    );
    assert!(
        model.predict_record(&[("town", "Graz")]).is_ok() && model.probabilities(&frame).is_err()
    );

    let pocket = Pipeline::new(formula, Multilabel::new(Perceptron::new().pocket()))
        .fit(&frame)
        .unwrap();
    assert!(pocket.predict(&frame).unwrap()[0].contains(&"sport".into()));
}

#[test]
fn the_fixture_predicts_its_closed_form() {
    let model: LabelsModel =
        logitron::load(local("tests/fixtures/v3/labels_pipeline.json")).unwrap();
    let posts = logitron::Frame::new().with("goals", [1, 2]).unwrap();
    assert_eq!(
        model.scores(&posts).unwrap().as_slice(),
        [0.5, -0.5, 2.0, 4.0]
    );
    assert_eq!(
        model.predict(&posts).unwrap(),
        [[Class::from("news")], [Class::from("sport")]]
    );
}

#[test]
fn a_softmax_for_each_label_scores_as_it_does_on_the_matrix() {
    let sample = Sample::new();
    let learner = Multilabel::new(logitron::SoftmaxRegression::new().l2(0.1).raw_units());
    let expected = learner
        .fit(&sample.x, &sample.tags)
        .unwrap()
        .scores(&sample.x)
        .unwrap();
    let model = Pipeline::new(Formula::new("tags ~ a + b + c").unwrap(), learner)
        .fit(&sample.frame())
        .unwrap();
    let model: LabelsModel = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
    assert_close(
        model.scores(&sample.frame()).unwrap().as_slice(),
        expected.as_slice(),
        1e-6,
    );
}

#[test]
fn a_label_whose_weights_underflow_does_not_vanish_from_the_model() {
    let sample = Sample::new();
    let weights = Vec::from_iter(
        sample
            .tags
            .iter()
            .map(|tags| if tags.contains(&0) { 1e-200 } else { 1e200 }),
    );
    let data = sample.with(&sample.tags).weights(&weights);
    let error = Multilabel::new(LogisticRegression::new())
        .path(&data, &Grid::l2([1.0]))
        .unwrap_err();
    assert!(error.to_string().contains("rescale"), "{error}");
}
