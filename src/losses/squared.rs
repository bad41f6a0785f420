use super::{Block, Derivatives, Loss};

/// `(y·s − 1)²`, the loss of [`LeastSquares`](crate::LeastSquares).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Squared;

impl Loss for Squared {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill(|score, y| ((score - y).powi(2), 2.0 * (score - y), 2.0));
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        Some(slope * (y + slope / 4.0))
    }

    fn is_quadratic(&self) -> bool {
        true
    }
}

/// `max(0, 1 − y·s)²`, the loss of [`LinearSvm`](crate::LinearSvm).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SquaredHinge;

impl Loss for SquaredHinge {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill(|score, y| {
            // Which side a row is on is a coin toss, so this has no branch. A NaN stays one.
            let shortfall = (1.0 - y * score).clamp(0.0, f64::INFINITY);
            (
                shortfall.powi(2),
                -2.0 * y * shortfall,
                2.0 * f64::from(shortfall > 0.0),
            )
        });
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        if y * slope <= 0.0 {
            Squared.conjugate(slope, y)
        } else {
            Some(f64::INFINITY)
        }
    }

    fn is_quadratic(&self) -> bool {
        true
    }
}

/// Whether a loss is a whole parabola, which is still curved far on either side.
pub(crate) fn is_least_squares(loss: &dyn Loss) -> bool {
    const FAR: f64 = 1e6;
    if !loss.is_quadratic() || loss.is_multinomial() {
        return false;
    }
    let mut far = Derivatives {
        targets: vec![1.0; 2],
        ..Derivatives::default()
    };
    far.evaluate(loss, &[-FAR, FAR]);
    far.hessians
        .diagonal
        .iter()
        .all(|&curvature| curvature > 0.0)
}
