use super::{Derivatives, Loss};
use crate::base::{Result, ensure};

/// Tests a loss's slope and curvature against finite differences, for both classes and scores from −8 to 8.
///
/// The example of [`Loss`] shows it in use.
///
/// # Errors
/// Names the first score at which a derivative is wrong.
pub fn check_loss(loss: &dyn Loss) -> Result<()> {
    const STEP: f64 = 1e-5;
    // An odd spacing steps over the round numbers where losses have their kinks.
    for (score, target) in (-21..=21).flat_map(|n| [0.0, 1.0].map(|target| (f64::from(n) * 0.3791 + 0.0137, target))) {
        let mut at = Derivatives { targets: vec![target; 3], ..Derivatives::default() };
        at.evaluate(loss, &[score - STEP, score, score + STEP]);
        let place = format!("at score {score:.4} and y = {}", 2.0 * target - 1.0);
        compare_derivative(&format!("{place}, the slope"), at.slopes[1], [at.values[0], at.values[2]], STEP)?;
        compare_derivative(
            &format!("{place}, the curvature"),
            at.hessians.diagonal[1],
            [at.slopes[0], at.slopes[2]],
            STEP,
        )?;
    }
    Ok(())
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
