//! linfa and smartcore behind a C interface, so that `peers.py` times them as it does the others.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use linfa::prelude::*;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use smartcore::linalg::basic::arrays::Array;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::logistic_regression::{LogisticRegression, LogisticRegressionParameters};

/// A row of coefficients for each score, with the intercept last.
type Fitted = Result<Array2<f64>, Box<dyn std::error::Error>>;

/// So many that only the tolerance ends a fit.
const ITERATIONS: u64 = 1_000_000;

/// Dense rows with an L2 penalty.
#[repr(C)]
pub struct Problem {
    x: *const f64,
    y: *const usize,
    rows: usize,
    columns: usize,
    classes: usize,
    l2: f64,
}

/// Fits by smartcore, or else by linfa to a tolerance on the mean loss's gradient. Returns whether it gave a model.
///
/// # Safety
/// `x` must hold the rows one after the other, `y` their classes, and `out` room for the coefficients and intercepts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fit(
    problem: &Problem,
    is_smartcore: bool,
    tolerance: f64,
    out: *mut f64,
) -> bool {
    let &Problem {
        x,
        y,
        rows,
        columns,
        classes,
        l2,
    } = problem;
    // SAFETY: the caller's promise.
    let (x, y) = unsafe {
        (
            ArrayView2::from_shape_ptr((rows, columns), x),
            from_raw_parts(y, rows),
        )
    };
    // Both libraries sum the loss.
    let (alpha, tolerance) = (l2 * rows as f64, tolerance * rows as f64);
    let fit = match (is_smartcore, classes) {
        (true, _) => smartcore(x, y, alpha),
        (false, 2) => linfa_binary(x, y, alpha, tolerance),
        (false, _) => linfa_softmax(x, y, alpha, tolerance),
    };
    let Ok(fit) = fit else { return false };
    // SAFETY: likewise.
    unsafe { from_raw_parts_mut(out, fit.len()) }
        .iter_mut()
        .zip(&fit)
        .for_each(|(out, value)| *out = *value);
    true
}

fn linfa_binary(x: ArrayView2<'_, f64>, y: &[usize], alpha: f64, tolerance: f64) -> Fitted {
    let learner = linfa_logistic::LogisticRegression::new()
        .alpha(alpha)
        .gradient_tolerance(tolerance);
    let model = learner
        .max_iterations(ITERATIONS)
        .fit(&DatasetBase::new(x, Array1::from(y.to_vec())))?;
    let sign = if model.labels().pos.class == 1 {
        1.0
    } else {
        -1.0
    };
    Ok(
        Array1::from_iter(model.params().iter().copied().chain([model.intercept()]))
            .insert_axis(Axis(0))
            * sign,
    )
}

fn linfa_softmax(x: ArrayView2<'_, f64>, y: &[usize], alpha: f64, tolerance: f64) -> Fitted {
    let learner = linfa_logistic::MultiLogisticRegression::new()
        .alpha(alpha)
        .gradient_tolerance(tolerance);
    let model = learner
        .max_iterations(ITERATIONS)
        .fit(&DatasetBase::new(x, Array1::from(y.to_vec())))?;
    Ok(concatenate(
        Axis(1),
        &[
            model.params().t(),
            model.intercept().view().insert_axis(Axis(1)),
        ],
    )?)
}

/// It has no tolerance to set. The copy of the rows takes less than one of its iterations.
fn smartcore(x: ArrayView2<'_, f64>, y: &[usize], alpha: f64) -> Fitted {
    let rows = DenseMatrix::new(x.nrows(), x.ncols(), x.iter().copied().collect(), false)?;
    let model = LogisticRegression::fit(
        &rows,
        &y.to_vec(),
        LogisticRegressionParameters::default().with_alpha(alpha),
    )?;
    let (w, b) = (model.coefficients(), model.intercept());
    let entry = |(k, j): (usize, usize)| {
        if j < x.ncols() {
            *w.get((k, j))
        } else {
            *b.get((k, 0))
        }
    };
    Ok(Array2::from_shape_fn((w.shape().0, x.ncols() + 1), entry))
}
