use super::{Derivatives, Loss};
use crate::outcomes::{Result, ensure};

/// Tests a loss's slope and curvature against finite differences, and its conjugate if it has one, for both
/// classes and scores from −8 to 8.
///
/// The example of [`Loss`] shows it in use.
///
/// # Errors
/// Names the first score at which one of them is wrong.
pub fn check_loss(loss: &dyn Loss) -> Result<()> {
    const STEP: f64 = 1e-5;
    for (score, target) in probes() {
        let mut at = Derivatives { targets: vec![target; 3], ..Derivatives::default() };
        at.evaluate(loss, &[score - STEP, score, score + STEP]);
        at.failure.take().map_or(Ok(()), Err)?;
        let place = format!("at score {score:.4} and y = {}", 2.0 * target - 1.0);
        compare_derivative(&format!("{place}, the slope"), at.slopes[1], [at.values[0], at.values[2]], STEP)?;
        compare_derivative(
            &format!("{place}, the curvature"),
            at.hessians.diagonal[1],
            [at.slopes[0], at.slopes[2]],
            STEP,
        )?;
    }
    has_conjugate(loss).map(drop)
}

/// Scores and targets. An odd spacing steps over the round numbers where losses have their kinks.
fn probes() -> impl Iterator<Item = (f64, f64)> {
    (-21..=21).flat_map(|n| [0.0, 1.0].map(|target| (f64::from(n) * 0.3791 + 0.0137, target)))
}

/// Whether a loss has a conjugate. It fails if that is not `a·s − ℓ(s)` at the loss's own slopes `a = ℓ′(s)`.
pub(crate) fn has_conjugate(loss: &dyn Loss) -> Result<bool> {
    if loss.conjugate(0.0, 1.0).is_none() {
        return Ok(false);
    }
    let (scores, targets): (Vec<f64>, _) = probes().unzip();
    let mut at = Derivatives { targets, ..Derivatives::default() };
    at.evaluate(loss, &scores);
    at.failure.take().map_or(Ok(()), Err)?;
    for (n, &score) in scores.iter().enumerate() {
        let (slope, y) = (at.slopes[n], 2.0 * at.targets[n] - 1.0);
        let (claimed, right) = (loss.conjugate(slope, y).unwrap_or(f64::NAN), slope * score - at.values[n]);
        ensure!(
            (claimed - right).abs() <= 1e-9 * (1.0 + (slope * score).abs() + at.values[n].abs()),
            InvalidValue,
            "at slope {slope:.6e} and y = {y}, the loss's conjugate is given as {claimed:.6e}, but its values give {right:.6e}: check its formula"
        );
    }
    Ok(true)
}

/// Compares a derivative with the central difference of the values one `step` to each side.
pub(crate) fn compare_derivative(what: &str, claimed: f64, [before, after]: [f64; 2], step: f64) -> Result<()> {
    let measured = (after - before) / (2.0 * step);
    let rounding = 1e-14 * (after.abs() + before.abs()) / step;
    ensure!(
        (claimed - measured).abs() <= 1e-5 * measured.abs() + rounding + 1e-9,
        InvalidValue,
        "{what} is given as {claimed:.6e}, but finite differences give {measured:.6e}: check its formula"
    );
    Ok(())
}
