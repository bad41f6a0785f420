//! Where an automatic grid has to start for one problem, and how far it has to reach.

use nalgebra::DVector;

use super::resume::Resume;
use crate::learners::{Fitting, Settings, Units};
use crate::optimizers::Auto;
use crate::optimizers::problem::Problem;
use crate::outcomes::{Gap, Report, Result};
use crate::solver::{Penalty, PenaltyTerm, Risk, Stopping, dual_norm, groups};

pub(super) struct Extent {
    /// The strength at which the grid starts.
    pub first: f64,
    /// The fit that this is read off.
    pub null_fit: Resume,
    /// Whether there are more columns than rows.
    pub is_wide: bool,
    /// How much further a penalty on raw units has to fall for the smallest column than for the largest.
    pub scale_ratio: f64,
}

impl Extent {
    /// `alpha` is the share of the penalty that is L1.
    pub fn of(alpha: f64, settings: &Settings, risk: &dyn Risk) -> Result<Self> {
        /// Keeps the first model's zeros clear of rounding.
        const MARGIN: f64 = 1.0 + 1e-6;
        let (first, null_fit) = Fitting::with(settings, risk, |fitting| {
            let penalty = &fitting.problem.function.penalty;
            let null_fit = fit_null(penalty, risk)?;
            let unit = penalty.with_strengths(1.0, 1.0);
            let first = if alpha > 0.0 {
                least_null_lasso(&unit, alpha, &risk.evaluate(null_fit.as_slice())?.1)
            } else {
                overwhelming_ridge(&unit, &risk.hessian_diagonal(null_fit.as_slice())?)
            };
            Ok((
                first * MARGIN,
                Resume {
                    penalty: Some(penalty.clone()),
                    ..Resume::at(null_fit)
                },
            ))
        })?;
        let info = risk.info();
        let width = info
            .names
            .kept
            .as_ref()
            .map_or(info.columns(), |kept| kept.width);
        Ok(Self {
            first,
            null_fit,
            is_wide: width > info.shape.rows,
            scale_ratio: scale_ratio(settings, risk)?,
        })
    }
}

/// Takes a term of a penalty whose strengths are both 1, so that its L1 part shows a ridge's factor too.
fn is_penalized(term: PenaltyTerm) -> bool {
    term.l1 > 0.0 || term.is_grouped()
}

/// The fit with every penalised coefficient held at zero.
pub(super) fn fit_null(penalty: &Penalty, risk: &dyn Risk) -> Result<DVector<f64>> {
    let unit = penalty.with_strengths(1.0, 1.0);
    let bounds = |column: usize| {
        let term = unit.column(column);
        if is_penalized(term) {
            [0.0_f64.max(term.lower).min(term.upper); 2]
        } else {
            [term.lower, term.upper]
        }
    };
    let held = Penalty {
        l1: 0.0,
        l2: 0.0,
        bounds: Some(Vec::from_iter((0..unit.layout.features).map(bounds)).into()),
        ..penalty.clone()
    };
    let stopping = Stopping {
        tolerance: Some(1e-13),
        ..Stopping::default()
    };
    let mut w = DVector::zeros(risk.layout().unknowns());
    let report = Problem::of_risk(risk, held.clone(), stopping).solve(&Auto::new(), &mut w)?;
    Ok(polished(&w, &report, held, risk).unwrap_or(w))
}

/// The grid is read off the null fit's slopes, whose error is the root of its gap. So a step or two more are taken, if they gain.
fn polished(
    w: &DVector<f64>,
    report: &Report,
    held: Penalty,
    risk: &dyn Risk,
) -> Option<DVector<f64>> {
    const NINE_DIGITS: f64 = 1e-18;
    let gap = report
        .gap()
        .map(Gap::value)
        .filter(|&gap| gap > NINE_DIGITS)?;
    let stopping = Stopping {
        tolerance: Some(NINE_DIGITS),
        max_iterations: Some(2),
        allow_unconverged: true,
        ..Stopping::default()
    };
    let mut w = w.clone();
    let report = Problem::of_risk(risk, held, stopping)
        .solve(&Auto::new(), &mut w)
        .ok()?;
    (report.gap()?.value() < gap).then_some(w)
}

/// λ_max: the least strength at which the null fit, which has this `gradient`, is optimal.
fn least_null_lasso(unit: &Penalty, alpha: f64, gradient: &[f64]) -> f64 {
    let mut strength = 0.0_f64;
    for (unknown, &slope) in gradient.iter().enumerate() {
        let term = unit.term(unknown);
        let is_blocked = if slope < 0.0 {
            term.upper <= 0.0
        } else {
            term.lower >= 0.0
        };
        if term.l1 > 0.0 && !term.is_grouped() && !is_blocked {
            strength = strength.max(slope.abs() / (alpha * term.l1));
        }
    }
    for group in groups((0..gradient.len()).map(|unknown| unit.term(unknown))) {
        let slopes = Vec::from_iter(group.iter().map(|&j| (unit.term(j), gradient[j])));
        strength = strength.max(dual_norm(&slopes) / alpha);
    }
    strength
}

/// A ridge that leaves the scores nearly constant, since it far outweighs each coefficient's own curvature.
fn overwhelming_ridge(unit: &Penalty, curvatures: &[f64]) -> f64 {
    const FAR: f64 = 100.0;
    let mut strength = 0.0_f64;
    for (unknown, curvature) in curvatures.iter().enumerate() {
        let term = unit.term(unknown);
        if is_penalized(term) {
            strength = strength.max(FAR * curvature / term.l2);
        }
    }
    strength
}

fn scale_ratio(settings: &Settings, risk: &dyn Risk) -> Result<f64> {
    /// The default span has room for columns that are this many times smaller than the largest.
    const ROOM: f64 = 10.0;
    let rows: &dyn Risk = match risk.joint() {
        Some(joint) => &joint.given,
        None => risk,
    };
    if !settings.units().are_raw(rows) {
        return Ok(1.0);
    }
    let Some(scales) = Units::Typical.scales(rows)? else {
        return Ok(1.0);
    };
    let mut least = f64::INFINITY;
    let mut most = 0.0_f64;
    for (scale, deviation) in scales.into_iter().zip(rows.deviations()?) {
        // A constant column has no scale to reach.
        if deviation.is_some() {
            least = least.min(scale);
            most = most.max(scale);
        }
    }
    Ok((ROOM * least / most).min(1.0))
}
