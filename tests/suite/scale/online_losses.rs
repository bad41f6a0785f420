//! Online learners of any loss.

use logitron::{Block, Cloglog, Dataset, ErrorKind, Loss, Online, Probit, Squared, UpdateRule};

use crate::common::assert_close;

/// The event has a chance of 0.2 at x = 0, and of 0.8 at x = 1. It comes first.
fn rows() -> (Vec<[f64; 1]>, Vec<bool>) {
    let row = |n: usize| ([(n % 2) as f64], n / 2 % 5 < 1 + 3 * (n % 2));
    (0..20_000).map(row).unzip()
}

#[test]
fn each_link_learns_the_true_chances() {
    let (x, y) = rows();
    let mut probit = Online::with_loss(Probit);
    probit.learn(&x, &y).unwrap();
    let chances = probit
        .model()
        .unwrap()
        .probabilities(&[[0.0], [1.0]])
        .unwrap();
    assert_close(chances.column(1).as_slice(), &[0.2, 0.8], 0.01);

    let mut cloglog = Online::with_loss(Cloglog);
    cloglog.learn(&x, &y).unwrap();
    let log_hazard = |chance: f64| (-(1.0 - chance).ln()).ln();
    let scores = cloglog.model().unwrap().scores(&[[0.0], [1.0]]).unwrap();
    assert_close(scores.as_slice(), &[0.2, 0.8].map(log_hazard), 0.03);
}

#[test]
fn a_lopsided_loss_asks_for_the_event_and_then_learns_the_same_row_by_row() {
    let (x, y) = rows();
    let mut whole = Online::with_loss(Cloglog);
    whole.learn(&x[..200], &y[..200]).unwrap();

    let mut single = Online::with_loss(Cloglog);
    assert_eq!(
        single.learn_row(&x[0], &y[0]).unwrap_err().kind(),
        ErrorKind::Ambiguous
    );
    single
        .learn_with(&Dataset::new(&x[..1], &y[..1]).unwrap().event(true))
        .unwrap();
    let mut single: Online<f64, bool, Cloglog> =
        serde_json::from_str(&serde_json::to_string(&single).unwrap()).unwrap();
    for row in 1..200 {
        single.learn_row(&x[row], &y[row]).unwrap();
    }
    assert_eq!(single.model().unwrap(), whole.model().unwrap());

    let other_event = Dataset::new(&x[..9], &y[..9]).unwrap().event(false);
    assert_eq!(
        whole.learn_with(&other_event).unwrap_err().kind(),
        ErrorKind::InvalidSetting
    );
}

#[test]
fn plain_steps_on_a_squared_loss_diverge_with_an_error() {
    let mut online = Online::with_loss(Squared)
        .rule(UpdateRule::sgd(1.0))
        .unwrap();
    let error = online
        .learn(&[[1e3_f64]; 50], &[0, 1].repeat(25))
        .unwrap_err();
    assert!(error.kind() == ErrorKind::Diverged && error.row() == Some(online.rows() as usize - 1));
    assert!(online.model().unwrap().coefficients()[0].is_finite());
}

/// Misses of the event cost this many times as much as false alarms.
struct Costly(f64);

impl Loss for Costly {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill(|score, y| {
            let cost = if y > 0.0 { self.0 } else { 1.0 };
            (
                cost * (score - y).powi(2),
                2.0 * cost * (score - y),
                2.0 * cost,
            )
        });
    }
}

#[test]
fn a_loss_with_settings_learns_but_is_not_saved_without_them() {
    let (x, y) = rows();
    let mut online = Online::with_loss(Costly(4.0));
    online.learn(&x, &y).unwrap();
    // The best score is the mean of ±1, weighted by the costs.
    let best = |chance: f64| (4.0 * chance - (1.0 - chance)) / (4.0 * chance + 1.0 - chance);
    assert_close(
        online
            .model()
            .unwrap()
            .scores(&[[0.0], [1.0]])
            .unwrap()
            .as_slice(),
        &[0.2, 0.8].map(best),
        0.02,
    );
    assert!(
        serde_json::to_string(&online)
            .unwrap_err()
            .to_string()
            .contains("its loss has fields")
    );
}

#[test]
fn a_mistyped_event_is_refused_and_can_be_corrected() {
    let batch = |labels: &'static [&'static str], event: &'static str| {
        Dataset::new(&[[1.0]], labels).unwrap().event(event)
    };
    let mut online = Online::logistic();
    online.learn_with(&batch(&["no"], "yse")).unwrap();
    assert!(
        online
            .learn_with(&batch(&["yes"], "yse"))
            .unwrap_err()
            .to_string()
            .contains("`event`")
    );
    online.learn_with(&batch(&["yes"], "yes")).unwrap();
    assert_eq!(online.model().unwrap().event(), Some(&"yes"));
}
