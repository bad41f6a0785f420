//! Odds ratios along a number, against one of its values.

use std::fmt;
use std::ops::Deref;

use super::comparisons::Comparison;
use super::curve::{POINTS, Series};
use super::question::Variable;
use super::variable::Study;
use crate::outcomes::{Result, ensure};
use crate::statistics::{Term, Terms};
use crate::tables::formula::Reading;
use crate::tables::frame::Cell;

/// The odds ratio at many values of a number. It has all that [`Terms`] has, and a `plot`.
///
/// The example of [`Variable::dose_response`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct DoseResponse {
    terms: Terms,
    pub(super) variable: String,
    pub(super) reference: Cell<'static>,
    /// Of the ratios' logarithms.
    pub(super) series: Vec<Series>,
    pub(super) rug: Vec<f64>,
}

impl Variable<'_> {
    /// The [`odds_ratios`](Self::odds_ratios) along a number, by default against its median. They need no probabilities, so this
    /// is the curve for a matched study.
    ///
    /// ```
    /// use logitron::{Conditional, Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let study = Frame::new()
    ///     .with("case", (0..300).map(|i| i % 3 == 0))?
    ///     .with("set", (0..300).map(|i| i / 3))?
    ///     .with("dose", (0..300).map(|i| i * i % 37 + 9 * i32::from(i % 3 == 0)))?;
    /// let pipeline = Pipeline::new(Formula::new("case ~ ns(dose, 3)")?, Conditional::new(LogisticRegression::new()));
    /// let fit = pipeline.strata("set").infer(&study)?;
    ///
    /// let curve = fit.variable("dose")?.against(10).dose_response()?;
    /// assert!(curve[0].estimate().is_some_and(|lowest| lowest.value() < 0.0));
    /// # #[cfg(feature = "plot")]
    /// println!("{}", curve.plot());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for that, or if the formula does not read it as a number.
    pub fn dose_response(&self) -> Result<DoseResponse> {
        let (whole, heading) = (self.whole(), self.whole().ratio_heading()?);
        let variable = whole.variable(self.place)?;
        ensure!(
            matches!(variable.reading, Reading::Number { .. }),
            Unsupported,
            "`{}` is no number with a range: use its `odds_ratios`",
            self.name()
        );
        let reference = match &self.reference {
            Some(reference) => reference.clone(),
            None => variable.quantile(0.5)?.into(),
        };
        let subgroups = self.in_each_subgroup(|study| self.doses(study, &reference))?;
        let (lines, series): (Vec<_>, Vec<_>) = subgroups.into_iter().unzip();
        let mut terms = whole.table(lines.concat(), heading);
        terms.prints_ratios = true;
        Ok(DoseResponse {
            terms,
            variable: self.name().to_owned(),
            reference,
            series: series.concat(),
            rug: variable.rug(),
        })
    }

    fn doses(
        &self,
        study: Study<'_>,
        reference: &Cell<'static>,
    ) -> Result<(Vec<Term>, Vec<Series>)> {
        let values = match &self.values {
            Some(values) => values.clone(),
            None => {
                let mut points = study.variable(self.place)?.points(POINTS);
                // The band closes there.
                points.extend(
                    reference
                        .as_number()
                        .filter(|number| !points.contains(number)),
                );
                points.sort_unstable_by(f64::total_cmp);
                points.into_iter().map(Cell::from).collect()
            }
        };
        ensure!(
            !values.is_empty(),
            InvalidSetting,
            "a curve needs one or more values"
        );
        let lines = study.compare(self.place, &values, reference, Comparison::Score)?;
        let of_class = |class: usize| {
            let own = values
                .iter()
                .zip(lines.iter().filter(|line| line.class() == class));
            let point = |(value, line): (&Cell<'static>, &Term)| {
                let (estimate, [lower, upper]) =
                    line.estimate().map(|at| (at.value(), at.interval()))?;
                Some((value.clone(), [estimate, lower, upper]))
            };
            Series {
                class,
                subgroup: study.subgroup_name().map(str::to_owned),
                points: own.filter_map(point).collect(),
            }
        };
        let series = study
            .fit
            .scored_classes()
            .into_iter()
            .map(of_class)
            .collect();
        Ok((lines, series))
    }
}

impl Deref for DoseResponse {
    type Target = Terms;

    fn deref(&self) -> &Terms {
        &self.terms
    }
}

impl fmt::Display for DoseResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.terms.fmt(f)
    }
}
