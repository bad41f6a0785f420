use std::fmt;

use nalgebra::DMatrix;

use super::fit::Analysis;
use super::question::Variable;
use super::variable::{Study, Varying};
use crate::outcomes::{Result, ensure, fail};
use crate::statistics::{Figure, ProbabilityIntervals, Scale, Sheet, limit_names};
use crate::tables::formula::Reading;
use crate::tables::frame::Cell;

/// The values at which a number's curve is worked out, which are enough for a smooth picture.
pub(super) const POINTS: usize = 50;

/// Predicted probabilities over the values of one variable. It prints as a table, and has a [`plot`](Self::plot).
///
/// The example of [`Analysis::curve`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    pub(crate) variable: String,
    values: Vec<Cell<'static>>,
    intervals: ProbabilityIntervals,
    subgroups: Vec<String>,
    /// Those of the classes that are shown.
    pub(super) series: Vec<Series>,
    pub(super) has_levels: bool,
    /// What it is for a row to have each class.
    pub(super) outcomes: Vec<String>,
    pub(super) rug: Vec<f64>,
    pub(super) level: f64,
}

/// One class's curve within one subgroup.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Series {
    pub class: usize,
    pub subgroup: Option<String>,
    /// Each value, with its estimate and the limits of that.
    pub points: Vec<(Cell<'static>, [f64; 3])>,
}

impl Curve {
    /// The variable's values, subgroup after subgroup if there are such.
    pub fn values(&self) -> &[Cell<'static>] {
        &self.values
    }

    /// The subgroup of each of the values, such as `sex=female`. It is empty without [`Variable::by`].
    pub fn subgroups(&self) -> &[String] {
        &self.subgroups
    }

    /// A row for each value, and a column for each of the fit's sorted classes, which it names.
    pub fn intervals(&self) -> &ProbabilityIntervals {
        &self.intervals
    }

    /// As [`Terms::to_markdown`](crate::Terms::to_markdown).
    pub fn to_markdown(&self) -> String {
        self.sheet().markdown()
    }

    /// As [`Terms::to_csv`](crate::Terms::to_csv).
    pub fn to_csv(&self) -> String {
        self.sheet().csv()
    }

    /// As [`Terms::to_columns`](crate::Terms::to_columns).
    pub fn to_columns(&self) -> Vec<(String, Vec<crate::Cell<'static>>)> {
        self.sheet().columns()
    }

    fn sheet(&self) -> Sheet {
        let mut rows = Vec::new();
        for Series {
            class,
            subgroup,
            points,
        } in &self.series
        {
            for (value, estimates) in points {
                let (mut names, mut figures) =
                    (vec![self.intervals.classes[*class].clone()], Vec::new());
                names.extend(subgroup.clone());
                match value.as_number().filter(|_| !self.has_levels) {
                    Some(number) => figures.push(Figure::Number(number)),
                    None => names.push(value.to_string()),
                }
                figures.extend(estimates.map(Figure::Number));
                rows.push((names, figures));
            }
        }
        let subgroup = (!self.subgroups.is_empty()).then_some("subgroup");
        let names = ["class"]
            .into_iter()
            .chain(subgroup)
            .chain([self.variable.as_str(), "probability"]);
        Sheet {
            header: names
                .map(str::to_owned)
                .chain(limit_names(self.level))
                .collect(),
            rows,
        }
    }
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sheet().fmt(f)
    }
}

impl<S> Analysis<'_, S> {
    /// The mean probability if every row had the same value of one variable and kept its others, with Wald's interval for its
    /// log-odds. The values are a factor's levels, or 50 that span a number's range and follow its rows.
    ///
    /// By subgroup, see [`variable`](Self::variable). For one chosen case, give its rows to [`probability_intervals`](Self::probability_intervals).
    ///
    /// ```
    /// use logitron::{Formula, Frame, Pipeline, ProbitRegression};
    ///
    /// let assay = Frame::new().with("dead", [2, 9, 16, 19])?.with("of", [20; 4])?.with("dose", [1, 2, 4, 8])?;
    /// let fit = Pipeline::new(Formula::new("dead ~ log(dose)")?.trials("of"), ProbitRegression::new()).infer(&assay)?;
    /// assert_eq!(fit.curve("dose")?.values()[49], 8.into());
    ///
    /// let curve = fit.curve_at("dose", [2.0, 3.0])?;
    /// assert!(curve.intervals().probabilities()[(0, 1)] < 0.5 && curve.intervals().lower()[(1, 1)] > 0.5);
    /// println!("{curve}\n{}\n{}", curve.to_markdown(), curve.to_csv());
    /// # #[cfg(feature = "plot")]
    /// println!("{}", curve.plot());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the formula reads no such variable as a number or a factor; if a value's probability rests on an aliased column; or
    /// for a conditional fit.
    pub fn curve(&self, variable: &str) -> Result<Curve> {
        self.variable(variable)?.curve()
    }

    /// The same at values of your own.
    ///
    /// # Errors
    /// Also if there are none, or a term cannot take one.
    pub fn curve_at<'c>(
        &self,
        variable: &str,
        values: impl IntoIterator<Item: Into<Cell<'c>>>,
    ) -> Result<Curve> {
        self.variable(variable)?.at(values).curve()
    }
}

impl Variable<'_> {
    /// The mean probability at each value, as [`Analysis::curve`] has it. A subgroup's curve spans its own rows.
    ///
    /// # Errors
    /// As for that, or if a reference was chosen.
    pub fn curve(&self) -> Result<Curve> {
        ensure!(
            self.reference.is_none(),
            InvalidSetting,
            "a curve of probabilities has no reference: leave out `against`, or use `dose_response`"
        );
        let whole = self.whole();
        let (variable, classes) = (whole.variable(self.place)?, whole.fit.class_names());
        self.values
            .iter()
            .flatten()
            .try_for_each(|value| variable.check_value(value))?;
        let subgroups = self.in_each_subgroup(|study| {
            study.series(study.variable(self.place)?, self.values.as_deref())
        })?;
        let of_class = |class: usize| subgroups.iter().map(move |all| &all[class]);
        let points = |class: usize| of_class(class).flat_map(|series| &series.points);

        let values = Vec::from_iter(points(0).map(|(value, _)| value.clone()));
        let [probabilities, lower, upper] = [0, 1, 2].map(|which| {
            let all = (0..classes.len())
                .flat_map(points)
                .map(|(_, estimates)| estimates[which]);
            DMatrix::from_vec(values.len(), classes.len(), all.collect())
        });
        let subgroup_of_each = |series: &Series| {
            Vec::from_iter(series.points.iter().filter_map(|_| series.subgroup.clone()))
        };
        Ok(Curve {
            variable: variable.name.to_owned(),
            has_levels: !matches!(variable.reading, Reading::Number { .. })
                || values.iter().any(|value| value.as_number().is_none()),
            values,
            subgroups: of_class(0).flat_map(subgroup_of_each).collect(),
            series: whole
                .fit
                .listed_classes()
                .into_iter()
                .flat_map(of_class)
                .cloned()
                .collect(),
            intervals: ProbabilityIntervals {
                probabilities,
                lower,
                upper,
                classes,
            },
            outcomes: whole.outcomes(),
            rug: variable.rug(),
            level: whole.fit.level,
        })
    }
}

impl Study<'_> {
    /// One for each class.
    fn series(
        self,
        mut variable: Varying<'_>,
        chosen: Option<&[Cell<'static>]>,
    ) -> Result<Vec<Series>> {
        let values = match (chosen, &variable.reading) {
            (Some(values), _) => values.to_vec(),
            (None, Reading::Levels(levels)) => levels.clone(),
            _ if variable.numbers.is_empty() => {
                return Err(fail!(
                    Unsupported,
                    "`{}` has no range and no levels: name its values in `curve_at`",
                    variable.name
                ));
            }
            _ => variable
                .points(POINTS)
                .into_iter()
                .map(Cell::from)
                .collect(),
        };
        ensure!(
            !values.is_empty(),
            InvalidSetting,
            "a curve needs one or more values"
        );
        variable.check_size(values.len())?;
        let empty = |class: usize| Series {
            class,
            subgroup: self.subgroup_name().map(str::to_owned),
            points: Vec::new(),
        };
        let mut all = Vec::from_iter((0..self.fit.class_names().len()).map(empty));
        for value in values {
            let average = variable.at(&value, Scale::Probability)?;
            for Series { class, points, .. } in &mut all {
                ensure!(
                    average.is_estimable(*class),
                    Unsupported,
                    "with `{}` at {value}, the rows break the relation that made a column aliased, so the data cannot predict them",
                    variable.name
                );
                points.push((value.clone(), average.limits(*class)?));
            }
        }
        Ok(all)
    }
}
