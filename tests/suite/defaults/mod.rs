//! A user who sets nothing gets the right answer, or a question.

mod event;
mod invariance;
mod knowledge;
mod reading;
mod saving;
mod units;
mod weights;

use crate::common::Random;
use logitron::{ErrorKind, Formula, Frame, LogisticRegression, Pipeline, Result, logistic};

fn formula(text: &str) -> Formula {
    Formula::new(text).unwrap()
}

fn logit(text: &str) -> Pipeline<LogisticRegression> {
    Pipeline::new(formula(text), LogisticRegression::new())
}

fn read(text: &str) -> Frame {
    logitron::io::TableReader::new()
        .read_frame_from(text.as_bytes())
        .unwrap()
}

fn draw(random: &mut Random, score: f64) -> bool {
    random.uniform() < logistic(score)
}

/// Asserts that there is an error of a kind, whose message has each of the parts between the bars.
#[track_caller]
fn assert_fails<V>(result: Result<V>, kind: ErrorKind, parts: &str) {
    let error = result.map(drop).expect_err(parts);
    assert!(
        error.kind() == kind
            && parts
                .split('|')
                .all(|part| error.to_string().contains(part)),
        "{error:?}"
    );
}

/// A table of 2 × 2 counts, as rows of `exposed` and of an outcome that is named. The odds ratio of the first name is 4.
fn two_by_two<L: Clone>([event, other]: [L; 2]) -> ([[f64; 1]; 4], [L; 4], [f64; 4]) {
    (
        [[0.0], [0.0], [1.0], [1.0]],
        [event.clone(), other.clone(), event, other],
        [10.0, 40.0, 20.0, 20.0],
    )
}
