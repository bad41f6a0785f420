//! The subsampled start: on very tall data, the optimum of a sample is nearly that of all rows, and far cheaper.

use nalgebra::DVector;

use crate::outcomes::{ErrorKind, Result, Termination};
use crate::solver::monitor::{Monitor, Stopping};
use crate::solver::risk::{Risk, RowSum};
use crate::solver::step::Composite;

/// A sample that repays its own fit, if there is one. Rows in memory give the `share` that a preconditioner will use too.
pub(super) fn draw(rows: &dyn RowSum, share: f64) -> Result<Option<Box<dyn Risk + '_>>> {
    if let Some(shard) = rows.as_shard() {
        return draw_rows(shard, share);
    }
    match shard_stride(rows) {
        Some(stride) => rows.skim(stride),
        None => Ok(None),
    }
}

fn draw_rows(risk: &dyn Risk, share: f64) -> Result<Option<Box<dyn Risk + '_>>> {
    /// A larger sample's steps cost more than the passes that they save.
    const LARGEST_SHARE: f64 = 0.26;
    /// A smaller one is overfitted.
    const FEWEST_ROWS_TO_AN_UNKNOWN: f64 = 20.0;
    let rows = share * risk.shape().rows as f64;
    if share > LARGEST_SHARE || rows < FEWEST_ROWS_TO_AN_UNKNOWN * risk.layout().unknowns() as f64 {
        return Ok(None);
    }
    risk.sample(share, None).map(Some)
}

/// The same for a joint loss.
pub(super) fn draw_tied_rows(risk: &dyn Risk) -> Result<Option<Box<dyn Risk + '_>>> {
    /// From the optimum of so many rows, two of Newton's steps reach the default tolerance.
    const ROWS_TO_AN_UNKNOWN: f64 = 200.0;
    /// The sample's own steps must cost less than the two or three that they save.
    const LARGEST_SHARE: f64 = 0.2;
    let share = ROWS_TO_AN_UNKNOWN * risk.layout().unknowns() as f64 / risk.shape().rows as f64;
    if share > LARGEST_SHARE {
        return Ok(None);
    }
    // Of a few large strata, none may be drawn.
    let sample = risk.sample(share, None)?;
    Ok(Some(sample).filter(|sample| sample.shape().rows > 0))
}

/// Streamed rows have to be loaded, so their sample is whole shards: one in so many.
fn shard_stride(risk: &dyn Risk) -> Option<usize> {
    /// Neighbouring rows may be alike, so it takes more than of rows that are drawn one by one.
    const ROWS_TO_AN_UNKNOWN: usize = 400;
    /// A denser sample costs more than it saves, and a thinner one saves no more.
    const LEAST: usize = 4;
    const MOST: usize = 16;
    let stride = risk.shape().rows / (ROWS_TO_AN_UNKNOWN * risk.layout().unknowns());
    (stride >= LEAST).then_some(stride.min(MOST))
}

/// The optimum of a sample, if a `method` that starts at zero reaches it within some `iterations`. One that needs more is
/// nearly separable, and no good start.
pub(super) fn optimum(
    function: &Composite<'_>,
    sample: &dyn Risk,
    iterations: usize,
    method: impl FnOnce(
        &Composite<'_>,
        &mut Monitor<'_>,
        &mut DVector<f64>,
    ) -> Result<Option<Termination>>,
) -> Result<Option<DVector<f64>>> {
    /// From a rougher point, the fit of all rows takes another step.
    const ROUGHEST: f64 = 0.01;
    let mut w = DVector::zeros(sample.layout().unknowns());
    // A sample's optimum misses that of all rows by about this gap, so solving it more closely would be wasted.
    let sampling_error = 0.5 * w.len() as f64 / sample.shape().rows as f64;
    let mut monitor = Monitor::new(Stopping {
        tolerance: Some(sampling_error.min(ROUGHEST)),
        max_iterations: Some(iterations),
        allow_unconverged: true,
        ..Stopping::default()
    });
    match method(&function.on_sample(sample), &mut monitor, &mut w) {
        Ok(Some(Termination::Converged)) => Ok(Some(w)),
        // A shard that cannot be read ends the fit.
        Err(error) if sample.shape().is_streamed() && error.kind() != ErrorKind::Numerical => {
            Err(error)
        }
        // A sample may be separable, or hold a bad value. The fit of all rows finds out what that means.
        _ => Ok(None),
    }
}
