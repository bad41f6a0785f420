//! Fits on wasm32-unknown-unknown, which has no clock and no threads. `.ci/run` calls `check` from Node.js.

use logitron::{Dataset, Folds, Grid, LogisticRegression, Perceptron};

/// Traps unless the fits of a two-by-two table give its log odds ratio.
#[unsafe(no_mangle)]
pub extern "C" fn check() {
    let data = Dataset::new(&[[0.0], [0.0], [1.0], [1.0]], &[0, 1, 0, 1]).unwrap().weights(&[30.0, 10.0, 10.0, 30.0]);
    let learner = LogisticRegression::new();
    let tuned = learner.tune(&data, &Grid::l2([1e-9]), &Folds::counts(4)).unwrap();
    for model in [&learner.fit_with(&data).unwrap(), &learner.fit_shards(&data).unwrap(), tuned.best()] {
        assert!((model.coefficients()[0] - 9.0_f64.ln()).abs() < 1e-4);
    }
    let firth = learner.firth().fit_with(&data).unwrap();
    assert!((firth.coefficients()[0] - 2.0 * (30.5_f64 / 10.5).ln()).abs() < 1e-4);
    assert_eq!(Perceptron::new().fit(&[[0.0], [1.0]], &[0, 1]).unwrap().predict(&[[0.0], [1.0]]).unwrap(), [0, 1]);
}
