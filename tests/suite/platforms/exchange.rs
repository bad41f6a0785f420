//! Models that one platform fits and saves, and another loads. It needs no files, threads or clock.

use logitron::{
    Formula, Frame, LogisticRegression, Pipeline, PipelineModel, SoftmaxModel, SoftmaxRegression,
};
use serde::{Deserialize, Serialize};

const ROWS: usize = 120;

/// Each model, with the probabilities that it gave where it was fitted.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pipeline: (PipelineModel, Vec<f64>),
    single: (SoftmaxModel<usize, f32>, Vec<f32>),
}

/// Whole numbers below `bound` with no plain pattern, which every platform works out alike.
fn numbers(seed: usize, bound: usize) -> impl Iterator<Item = usize> + Clone {
    (0..ROWS).map(move |row| (row + seed).pow(2) % 211 * (seed + row % 7) % bound)
}

fn frame() -> Frame {
    let words = |seed: usize, words: [&'static str; 3]| numbers(seed, 3).map(move |n| words[n]);
    let cured = numbers(1, 20)
        .zip(numbers(5, 20))
        .map(|(dose, luck)| if dose + luck > 19 { "yes" } else { "no" });
    let frame = Frame::new().with("cured", cured).unwrap();
    let frame = frame
        .with("dose", numbers(1, 20).map(|n| 1.0 + n as f64))
        .unwrap();
    let frame = frame
        .with(
            "age",
            numbers(2, 60).map(|n| (n > 3).then_some(20.0 + n as f64)),
        )
        .unwrap();
    let frame = frame
        .with("town", words(3, ["Oslo", "Lund", "Århus"]))
        .unwrap();
    frame
        .with(
            "note",
            words(4, ["calm and pale", "Pale, pale", "très calme"]),
        )
        .unwrap()
}

fn rows() -> Vec<Vec<f32>> {
    let columns = Vec::from_iter((1..20).map(|seed| Vec::from_iter(numbers(seed, 17))));
    (0..ROWS)
        .map(|row| {
            columns
                .iter()
                .map(|column| column[row] as f32 / 8.0)
                .collect()
        })
        .collect()
}

/// Asserts that two lists of probabilities agree.
#[track_caller]
fn assert_alike<T: Copy + Into<f64>>(own: &[T], theirs: &[T], tolerance: f64) {
    assert!(own.len() == theirs.len() && own.len() >= 2 * ROWS);
    for (own, theirs) in own
        .iter()
        .zip(theirs)
        .map(|(&own, &theirs)| (own.into(), theirs.into()))
    {
        assert!((own - theirs).abs() <= tolerance, "{own} is not {theirs}");
    }
}

impl Saved {
    pub fn fit() -> Self {
        let formula = Formula::new(
            "cured ~ log(dose) + ns(age, 3) + town + hash(town:note, 5) + words(note)",
        )
        .unwrap();
        let pipeline = Pipeline::new(formula.impute(), LogisticRegression::new().l2(1e-2))
            .fit(&frame())
            .unwrap();
        let learner = SoftmaxRegression::new().l1(1e-3).l2(1e-2);
        let single = learner
            .fit(&rows(), &Vec::from_iter(numbers(20, 3)))
            .unwrap();
        let probabilities = (
            pipeline.probabilities(&frame()).unwrap(),
            single.probabilities(&rows()).unwrap(),
        );
        Self {
            pipeline: (pipeline, probabilities.0.data.into()),
            single: (single, probabilities.1.data.into()),
        }
    }

    /// Asserts that another platform's models predict here as they did there, and that it found the optimum that this did.
    pub fn check(&self, json: &str) {
        let theirs: Self = serde_json::from_str(json).unwrap();
        // Sums may be taken in another order, and with or without fused multiply-adds.
        assert_alike(
            theirs
                .pipeline
                .0
                .probabilities(&frame())
                .unwrap()
                .as_slice(),
            &theirs.pipeline.1,
            1e-14,
        );
        assert_alike(
            theirs.single.0.probabilities(&rows()).unwrap().as_slice(),
            &theirs.single.1,
            1e-6,
        );
        // Coefficients converge like the root of the tolerance.
        assert_alike(&self.pipeline.1, &theirs.pipeline.1, 1e-4);
        assert_alike(&self.single.1, &theirs.single.1, 1e-2);
    }
}
