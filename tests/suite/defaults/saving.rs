//! Whatever `save` writes, `load` reads; and it destroys nothing else.

use std::fmt::Debug;
use std::fs;

use logitron::io::Class;
use logitron::nalgebra::DMatrix;
use logitron::{
    AnyModel, CloglogRegression, Conditional, CrossEntropy, Dataset, ErrorKind, Features, Frame,
    Learner, LeastSquares, LinearSvm, LogisticModel, LogisticRegression, Model, Multilabel,
    OneVsAll, OneVsOne, Online, Ordinal, OutputCodes, Perceptron, Pipeline, PipelineModel,
    ProbitRegression, Real, Result, Scorer, SoftmaxRegression,
};
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{assert_fails, formula, read};
use crate::common::{Random, assert_close, local, seeded};

pub fn reloaded<V: Serialize + DeserializeOwned>(value: &V) -> V {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.json");
    logitron::save(&path, value).unwrap();
    logitron::load(&path).unwrap()
}

/// The share of the fits that gave a model, each of which has to come back whole.
#[derive(Default)]
struct Saved {
    fits: usize,
    models: usize,
}

impl Saved {
    fn check<S>(&mut self, fit: Result<Model<String, S>>)
    where
        S: Scorer + Serialize + DeserializeOwned + PartialEq + Debug,
    {
        self.fits += 1;
        let Ok(model) = fit else { return };
        self.models += 1;
        assert_eq!(reloaded(&model), model);
        assert_eq!(
            postcard::from_bytes::<Model<String, S>>(&postcard::to_stdvec(&model).unwrap())
                .unwrap(),
            model
        );
        let any: AnyModel<Class> =
            serde_json::from_value(serde_json::to_value(&model).unwrap()).unwrap();
        assert_eq!(any.event().map(Class::to_string).as_ref(), model.event());
        assert_eq!(
            any.report().is_balanced(),
            model.scorer().report().unwrap().is_balanced()
        );
    }
}

/// Fits every learner to awkward columns: a sum of two others, a constant, an empty one, and perhaps many more of those.
fn save_every_learner<T: Real>(seed: u64) -> Saved {
    let mut random = Random::new(seed);
    let (rows, width) = (48, [5, 5, 120][random.below(3)]);
    let mut x = DMatrix::<f64>::zeros(rows, width);
    for row in 0..rows {
        let [a, b] = [0; 2].map(|_| random.below(64) as f64 / 8.0);
        x.view_mut((row, 0), (1, 4))
            .copy_from_slice(&[a, b, a + b, 1.0]);
    }
    let x = x.map(T::of);
    let words = [
        ["case", "control", "other"],
        ["bad", "good", "ugly"],
        ["0", "1", "2"],
    ][random.below(3)];
    let [two, three] = [2, 3].map(|classes| {
        Vec::from_iter((0..rows).map(|row| words[(row + random.below(2)) % classes].to_owned()))
    });
    let offsets = Vec::from_iter((0..rows).map(|_| T::of(random.normal())));
    let [mut two, mut three] = [&two, &three].map(|labels| Dataset::new(&x, labels).unwrap());
    if random.below(2) == 0 {
        (two, three) = (two.event(words[0]), three.event(words[2]));
    }
    if random.below(3) == 0 {
        three = three.class_weights([(words[1].to_owned(), 2.5)]);
    }
    let shifted = if random.below(2) == 0 {
        two.clone().offsets(&offsets)
    } else {
        two.clone()
    };
    let mut settings = LogisticRegression::new().settings();
    (settings.l1, settings.l2) = [(0.0, 0.0), (0.0, 0.1), (0.02, 0.0)][random.below(3)];
    let plain = LogisticRegression::new().with_settings(settings.clone());
    settings.balanced = random.below(2) == 0;
    let logistic = LogisticRegression::new().with_settings(settings.clone());

    let mut saved = Saved::default();
    saved.check(logistic.fit_with(&shifted));
    saved.check(logistic.fit_shards(&shifted));
    saved.check(LogisticRegression::new().firth().fit_with(&shifted));
    saved.check(
        ProbitRegression::new()
            .with_settings(settings.clone())
            .fit_with(&shifted),
    );
    saved.check(
        CloglogRegression::new()
            .with_settings(settings.clone())
            .fit_with(&shifted),
    );
    saved.check(
        LeastSquares::new()
            .with_settings(settings.clone())
            .fit_with(&shifted),
    );
    saved.check(
        LinearSvm::new()
            .with_settings(settings.clone())
            .fit_with(&two)
            .and_then(|model| model.calibrated(&two)),
    );
    saved.check(Perceptron::new().epochs(3).fit_with(&shifted));
    saved.check(
        SoftmaxRegression::new()
            .with_settings(settings.clone())
            .fit_with(&three),
    );
    saved.check(OneVsAll::new(logistic.clone()).fit_with(&three));
    saved.check(OneVsOne::new(logistic.clone()).fit_with(&three));
    saved.check(OutputCodes::new(logistic.clone()).fit_with(&three));
    saved.check(Ordinal::new(logistic.clone()).order(words).fit_with(&three));
    saved.check(
        Ordinal::new(ProbitRegression::new().with_settings(settings))
            .order(words)
            .fit_with(&three),
    );
    saved.check(
        Conditional::new(plain).fit_with(&shifted, &Vec::from_iter((0..rows).map(|row| row / 6))),
    );

    let tags =
        Vec::from_iter((0..rows).map(|_| Vec::from_iter((0..3).filter(|_| random.below(2) == 0))));
    let multilabel = Multilabel::new(logistic).fit(&x, &tags).unwrap();
    assert_eq!(reloaded(&multilabel), multilabel);
    let mut online = Online::logistic();
    online.learn_with(&two).unwrap();
    let unnamed: Online<T, String, CrossEntropy> =
        postcard::from_bytes(&postcard::to_stdvec(&online).unwrap()).unwrap();
    assert_eq!(
        [reloaded(&online).model().unwrap(), unnamed.model().unwrap()],
        [0; 2].map(|_| online.model().unwrap())
    );
    saved
}

fn save_pipeline(seed: u64, learner: impl Learner, classes: usize) {
    let mut random = Random::new(seed);
    let mut text = String::from("y,x,town,note\n");
    for row in 0..60 {
        let x = if row % 7 == 0 {
            String::new()
        } else {
            random.below(50).to_string()
        };
        let [town, note] = [
            ["Oslo", "1", "", "é \"x\""],
            ["so slow", "fine", "", "fine, thanks"],
        ]
        .map(|all| all[random.below(4)]);
        text += &format!(
            "{},{x},\"{}\",\"{note}\"\n",
            ["case", "control", "other"][(row + row / 5) % classes],
            town.replace('"', "\"\"")
        );
    }
    let terms = [
        "x * town",
        "ns(x, 3) + hash(town, 4)",
        "bins(x, 3) + words(note)",
        "poly(x, 2) + words(note, bits = 7)",
    ];
    let formula = formula(&format!("y ~ {}", terms[random.below(4)])).impute();
    let formula = if random.below(2) == 0 {
        formula.event("CONTROL").pool_rare(15)
    } else {
        formula
    };
    let frame = read(&text);
    let model = Pipeline::new(formula, learner).fit(&frame).unwrap();
    assert_eq!(reloaded(&model), model);
    assert_eq!(
        reloaded(&model).scores(&frame).unwrap(),
        model.scores(&frame).unwrap()
    );
    let unnamed: logitron::FittedFormula =
        postcard::from_bytes(&postcard::to_stdvec(model.formula()).unwrap()).unwrap();
    assert_eq!(&unnamed, model.formula());
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_learners_model_loads_in_both_scalar_types(seed: u64) {
        for Saved { fits, models } in [save_every_learner::<f32>(seed), save_every_learner::<f64>(seed)] {
            prop_assert_eq!(models, fits);
        }
    }

    #[test]
    fn every_pipeline_loads(seed: u64) {
        let logistic = LogisticRegression::new().l2(0.1);
        save_pipeline(seed, logistic.clone().balanced(), 2);
        save_pipeline(seed, Perceptron::new().epochs(2), 2);
        save_pipeline(seed, SoftmaxRegression::new().l1(0.01), 3);
        save_pipeline(seed, OneVsOne::new(logistic.clone()), 3);
        save_pipeline(seed, Ordinal::new(logistic).order(["other", "case", "control"]), 3);
    }
}

#[test]
fn only_a_saved_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let model = LogisticRegression::new()
        .l2(0.1)
        .fit(&[[0.0], [1.0]], &[0, 1])
        .unwrap();
    for data in ["x,y\n1,0\n", "[{\"x\": 1}]", "{\"x\": [1]}", "1 1:0.5\n"] {
        fs::write(&path, data).unwrap();
        assert_fails(
            logitron::save(&path, &model),
            ErrorKind::Io,
            "would be lost",
        );
        assert_fails(
            logitron::save(&path, &LogisticRegression::new().settings()),
            ErrorKind::Io,
            "would be lost",
        );
        assert!(
            logitron::Truth::new(&[0, 1])
                .ranking(&[0.0, 1.0])
                .unwrap()
                .roc_plot()
                .save(&path)
                .is_err()
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), data);
    }
    for replaceable in ["", "{\"logitron_model\": 1, \"clas"] {
        fs::write(&path, replaceable).unwrap();
        logitron::save(&path, &model).unwrap();
        logitron::save(&path, &("a note", &model)).unwrap();
    }
    fs::remove_file(&path).unwrap();
    for l2 in [1.0, 2.0] {
        logitron::save(&path, &LogisticRegression::new().l2(l2).settings()).unwrap();
    }
}

fn later_rows() -> Frame {
    read("dose,town,note,years\n2,a,pain and novelty,1\n8,b,calm,3\n,z,unheard of words,2\n")
}

#[test]
fn pipelines_of_version_2_give_the_probabilities_that_they_gave() {
    // What 0.2.0 printed for `case`.
    let released = [
        (
            "pipeline_hashed_words",
            [0.3822992616913437, 0.9205520088706677, 0.6140646964474195],
        ),
        (
            "pipeline_cloglog_offset",
            [0.4464421812877044, 0.8816504834117267, 0.6220116631522207],
        ),
    ];
    for (name, expected) in released {
        let model: PipelineModel =
            logitron::load(local(&format!("tests/fixtures/v2/{name}.json"))).unwrap();
        for model in [reloaded(&model), model] {
            assert_close(
                &model.probability_of(&later_rows(), "case").unwrap(),
                &expected,
                1e-14,
            );
            // Its score still speaks of `control`, so the words do not settle the event.
            let answer = model.score_frame(&later_rows()).unwrap().remove(1).unwrap();
            assert!(answer.scores()[0] < 0.0);
            assert_fails(
                answer.probability(),
                ErrorKind::Ambiguous,
                "`probability_of`",
            );
        }
    }
    let model: PipelineModel =
        logitron::load(local("tests/fixtures/v2/pipeline_hashed_words.json")).unwrap();
    let model = model.with_event("case").unwrap();
    let answer = model.score_frame(&later_rows()).unwrap().remove(1).unwrap();
    assert_close(
        &[answer.probability().unwrap()],
        &released[0].1[1..2],
        1e-14,
    );
    assert!(answer.reasons(1)[0].term() == "dose" && answer.reasons(1)[0].weight() > 0.0);
}

#[test]
fn version_3_holds_the_event_the_offsets_and_the_balancing() {
    let model: LogisticModel<String> =
        logitron::load(local("tests/fixtures/v3/logistic.json")).unwrap();
    assert!(model.event().is_some_and(|event| event == "bad") && model.needs_offsets());
    // The score is 2·x − 1 + offset, and the event's weights were tripled.
    let rows = Features::with_offsets(&[[0.25]], &[0.5]).unwrap();
    assert_close(
        model.probabilities(&rows).unwrap().as_slice(),
        &[0.5, 0.5],
        1e-15,
    );
    assert_close(
        model.unbalanced_probabilities(&rows).unwrap().as_slice(),
        &[0.25, 0.75],
        1e-15,
    );
}

#[test]
fn version_3_holds_a_formulas_event_and_its_unseen_buckets() {
    let model: PipelineModel = logitron::load(local("tests/fixtures/v3/pipeline.json")).unwrap();
    // A text of one word is 1 in one of the two buckets, of which training has seen one.
    for word in ["late", "calm", "new", "pale", "owing", "paid"] {
        let answer = model.score_record(&[("note", word)]).unwrap();
        assert_close(
            &[answer.probability().unwrap()],
            &[1.0 / (1.0 + (-1.5_f64).exp())],
            1e-15,
        );
        assert_eq!(answer.label().to_string(), "bad");
    }
}

#[test]
fn version_3_holds_an_online_learners_event() {
    let [unnamed, named] = ["v1", "v3"].map(|version| {
        let path = local(&format!("tests/fixtures/{version}/online.json"));
        logitron::load::<Online<f64, String, CrossEntropy>>(path)
            .unwrap()
            .model()
            .unwrap()
    });
    assert_eq!(
        (unnamed.event(), named.event()),
        (None, Some(&"dry".to_owned()))
    );
    assert_eq!(named.coefficients(), &-unnamed.coefficients());
}

#[test]
fn an_ordinal_model_of_version_2_opens_though_it_lists_a_column_that_it_lacks() {
    let model: logitron::OrdinalModel<usize, f32> =
        logitron::load(local("tests/fixtures/v2/ordinal_f32_aliased.json")).unwrap();
    let probabilities = model
        .probabilities(&[[0.7, 0.5, 1.2]])
        .unwrap()
        .cast::<f64>();
    // What 0.2.0 gave before it saved the model.
    assert_close(
        probabilities.as_slice(),
        &[0.145_989_69, 0.689_862_7, 0.155_455_17, 0.008_692_406],
        1e-6,
    );
}
