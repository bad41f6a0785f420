//! Fits on wasm32-unknown-unknown, which has no clock and no threads. `run.mjs` calls these, and a failure traps.

#[path = "../suite/platforms/exchange.rs"]
mod exchange;

use std::ffi::{CStr, CString, c_char};

use exchange::Saved;
use logitron::{Dataset, Folds, Grid, LogisticRegression, Perceptron};

/// The fits of a two-by-two table give its log odds ratio.
#[unsafe(no_mangle)]
pub extern "C" fn check_fits() {
    let data = Dataset::new(&[[0.0], [0.0], [1.0], [1.0]], &[0, 1, 0, 1])
        .unwrap()
        .weights(&[30.0, 10.0, 10.0, 30.0]);
    let learner = LogisticRegression::new();
    let tuned = learner
        .tune(&data, &Grid::l2([1e-9]), &Folds::counts(4))
        .unwrap();
    for model in [
        &learner.fit_with(&data).unwrap(),
        &learner.fit_shards(&data).unwrap(),
        tuned.best(),
    ] {
        assert!((model.coefficients()[0] - 9.0_f64.ln()).abs() < 1e-4);
    }
    let firth = learner.firth().fit_with(&data).unwrap();
    assert!((firth.coefficients()[0] - 2.0 * (30.5_f64 / 10.5).ln()).abs() < 1e-4);
    assert_eq!(
        Perceptron::new()
            .fit(&[[0.0], [1.0]], &[0, 1])
            .unwrap()
            .predict(&[[0.0], [1.0]])
            .unwrap(),
        [0, 1]
    );
}

/// Room for a text of some bytes, and for the zero that ends it.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(bytes: usize) -> *mut u8 {
    vec![0; bytes + 1].leak().as_mut_ptr()
}

/// Checks another platform's saved models, and returns this one's.
///
/// # Safety
/// `theirs` must come from [`reserve`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn exchange(theirs: *const c_char) -> *mut c_char {
    let own = Saved::fit();
    // SAFETY: the caller's promise.
    own.check(unsafe { CStr::from_ptr(theirs) }.to_str().unwrap());
    CString::new(serde_json::to_string(&own).unwrap())
        .unwrap()
        .into_raw()
}
