//! A solved problem in the user's units, before it is given a scalar type and labels.

use nalgebra::{DMatrix, DVector};

use super::Fitting;
use crate::kernel::{Real, check_memory, vector};
use crate::models::{Cumulative, Cuts, Linear};
use crate::outcomes::{Report, Result, fail};
use crate::solver::{JointRisk, Penalty, ProblemInfo, Tie};

#[derive(Clone, Debug)]
pub(crate) struct Solution {
    pub linear: Linear<f64>,
    /// Of an ordinal model, whose intercept is then 0.
    pub cuts: Option<Cuts>,
}

impl Solution {
    pub fn into_linear<T: Real, F>(self) -> Result<Linear<T, F>> {
        self.linear.narrowed()
    }

    pub fn into_cumulative<T: Real>(self) -> Result<Cumulative<T>> {
        let cuts = self
            .cuts
            .ok_or_else(|| fail!(Unsupported, "this is no ordinal fit"))?;
        Cumulative::new(self.linear.narrowed()?, cuts)
    }
}

impl Fitting<'_> {
    /// The current point, with the report of how it was found.
    pub fn solution(&self, mut report: Report) -> Result<Solution> {
        let info = self.risk.info();
        let Penalty { l1, l2, .. } = self.problem.function.penalty;
        report.penalty = (l1 > 0.0 || l2 > 0.0).then_some((l1, l2));
        report.class_factors = info.names.class_factors.clone();

        let w = uncentred(info, self.w.as_slice());
        check_cancellation(info, &w).map_err(|error| error.with_report(report.clone()))?;
        let mut linear = in_given_columns(info, w, report)?;
        linear.link = info.properties.link_or_logit();

        let Some(JointRisk {
            tie: Tie::Thresholds(loss),
            ..
        }) = self.risk.joint()
        else {
            return Ok(Solution { linear, cuts: None });
        };
        let intercept = std::mem::replace(&mut linear.intercepts, DVector::zeros(1))[0];
        let thresholds = loss.thresholds(&self.w.as_slice()[info.threshold_unknowns()]);
        let cuts = Cuts {
            link: loss.link,
            thresholds: thresholds.iter().map(|own| own - intercept).collect(),
            order: loss.order.clone(),
        };
        Ok(Solution {
            // The link belongs to the cuts.
            linear: Linear::of(linear.coefficients, linear.intercepts, linear.report),
            cuts: Some(cuts),
        })
    }
}

/// The unknowns for the columns as they were given. A softmax's intercepts sum to 0.
fn uncentred(info: &ProblemInfo<'_>, w: &[f64]) -> Vec<f64> {
    let layout = info.layout();
    let mut w = w.to_vec();
    if info.single {
        // Rounding these first lets the intercept make up for it.
        for coefficient in &mut w[..layout.coefficients()] {
            *coefficient = f64::from(*coefficient as f32);
        }
    }
    info.shift_intercepts(&mut w, -1.0);
    if layout.is_multinomial() {
        let intercepts = &mut w[layout.coefficients()..];
        let mean = intercepts.iter().sum::<f64>() / layout.outputs as f64;
        for intercept in intercepts {
            *intercept -= mean;
        }
    }
    w
}

/// A score is the small difference of the intercept and far-off columns' terms, and has only their last digits.
fn check_cancellation(info: &ProblemInfo<'_>, w: &[f64]) -> Result<()> {
    let Some(centre) = &info.centre else {
        return Ok(());
    };
    let layout = info.layout();
    let coefficients = &w[..layout.coefficients()];
    let tolerated_error = if info.single { 2e-2 } else { 2e-4 };
    let largest = tolerated_error / info.epsilon();

    // By Cauchy and Schwarz, this bounds the square of each score's terms.
    let bound = vector::dot(coefficients, coefficients) * vector::dot(centre, centre);
    if bound <= largest * largest {
        return Ok(());
    }
    let term = |unknown: usize| (w[unknown] * centre[layout.column(unknown)]).abs();
    let terms_of = |output: usize| {
        (output..coefficients.len())
            .step_by(layout.outputs)
            .map(term)
    };
    if !(0..layout.outputs).any(|output| terms_of(output).sum::<f64>() > largest) {
        return Ok(());
    }

    let worst = (0..coefficients.len()).max_by(|&a, &b| term(a).total_cmp(&term(b)));
    let column = layout.column(worst.unwrap_or(0));
    let wider = if info.single { ", or use f64" } else { "" };
    let error = fail!(
        Numerical,
        "{}: its values lie so far from zero that the model's scores would be lost to rounding. Subtract about {:e} from it{wider}",
        info.names.column(column),
        centre[column]
    );
    Err(error.at(None, Some(column)))
}

/// A scorer of all the user's columns, with zeros for those that were left out as empty.
pub(super) fn in_given_columns(
    info: &ProblemInfo<'_>,
    mut w: Vec<f64>,
    mut report: Report,
) -> Result<Linear<f64>> {
    let outputs = info.layout().outputs;
    w.drain(info.threshold_unknowns());
    for column in &mut report.aliased {
        *column = info.names.given_column(*column);
    }
    let narrow = Linear::from_unknowns(w, info.columns(), outputs, report)?;
    let Some(kept) = &info.names.kept else {
        return Ok(narrow);
    };
    check_memory(kept.width * outputs, "the model")?;
    // The system gives these zeros without writing them.
    let mut all = DMatrix::from_vec(outputs, kept.width, vec![0.0; outputs * kept.width]);
    for (place, &column) in kept.columns.iter().enumerate() {
        all.set_column(column as usize, &narrow.coefficients.column(place));
    }
    Ok(Linear::of(all, narrow.intercepts, narrow.report))
}
