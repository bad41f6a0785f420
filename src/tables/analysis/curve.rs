use std::fmt;

use nalgebra::DMatrix;

use super::fit::Analysis;
use super::variable::{Study, Variable};
use crate::outcomes::{Result, ensure, fail};
use crate::statistics::{Figure, ProbabilityIntervals, Scale, Sheet, limit_names};
use crate::tables::formula::Reading;
use crate::tables::frame::Cell;

/// The values at which a number's curve is worked out, which are enough for a smooth picture.
const POINTS: usize = 50;

/// Predicted probabilities over the values of one variable. It prints as a table, and has a [`plot`](Self::plot).
///
/// The example of [`Analysis::curve`] shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    pub(crate) variable: String,
    values: Vec<Cell<'static>>,
    intervals: ProbabilityIntervals,
    /// The classes to show, each with its name.
    pub(crate) shown: Vec<(usize, String)>,
    pub(crate) has_levels: bool,
    level: f64,
}

impl Curve {
    /// The variable's values.
    pub fn values(&self) -> &[Cell<'static>] {
        &self.values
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

    /// A class's probability at one of the values, and its limits.
    pub(crate) fn at(&self, value: usize, class: usize) -> [f64; 3] {
        [
            self.intervals.probabilities(),
            self.intervals.lower(),
            self.intervals.upper(),
        ]
        .map(|all| all[(value, class)])
    }

    fn sheet(&self) -> Sheet {
        let row = |(class, name): &(usize, String), (n, value): (usize, &Cell<'_>)| {
            let (mut names, mut figures) = (vec![name.clone()], Vec::new());
            match value.as_number().filter(|_| !self.has_levels) {
                Some(number) => figures.push(Figure::Number(number)),
                None => names.push(value.to_string()),
            }
            figures.extend(self.at(n, *class).map(Figure::Number));
            (names, figures)
        };
        Sheet {
            header: ["class", &self.variable, "probability"]
                .map(str::to_owned)
                .into_iter()
                .chain(limit_names(self.level))
                .collect(),
            rows: self
                .shown
                .iter()
                .flat_map(|class| {
                    self.values
                        .iter()
                        .enumerate()
                        .map(move |value| row(class, value))
                })
                .collect(),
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
    /// log-odds. The values are a factor's levels, or 50 that span a number's range.
    ///
    /// For one chosen case instead, give its rows to [`probability_intervals`](Self::probability_intervals).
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
        let variable = self.study().named(variable)?;
        let values = match (&variable.reading, &variable.numbers[..]) {
            (Reading::Levels(levels), _) => levels.clone(),
            (_, &[first, .., last]) => {
                let at = |share: f64| ((1.0 - share) * first + share * last).clamp(first, last);
                (0..POINTS)
                    .map(|n| at(n as f64 / (POINTS - 1) as f64).into())
                    .collect()
            }
            _ => {
                return Err(fail!(
                    Unsupported,
                    "`{}` has no range and no levels: name its values in `curve_at`",
                    variable.name
                ));
            }
        };
        self.study().curve(variable, values)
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
        let values = values
            .into_iter()
            .map(|value| value.into().into_owned())
            .collect();
        self.study().curve(self.study().named(variable)?, values)
    }
}

impl Study<'_> {
    fn curve(self, mut variable: Variable<'_>, values: Vec<Cell<'static>>) -> Result<Curve> {
        ensure!(
            !values.is_empty(),
            InvalidSetting,
            "a curve needs one or more values"
        );
        variable.check_size(values.len())?;
        let names = self.fit.class_names();
        let mut all = [(); 3].map(|()| DMatrix::zeros(values.len(), names.len()));
        for (n, value) in values.iter().enumerate() {
            let average = variable.at(value, Scale::Probability)?;
            for class in 0..names.len() {
                ensure!(
                    average.is_estimable(class),
                    Unsupported,
                    "with `{}` at {value}, the rows break the relation that made a column aliased, so the data cannot predict them",
                    variable.name
                );
                all.iter_mut()
                    .zip(average.limits(class)?)
                    .for_each(|(all, own)| all[(n, class)] = own);
            }
        }
        let [probabilities, lower, upper] = all;
        Ok(Curve {
            variable: variable.name.to_owned(),
            has_levels: !matches!(variable.reading, Reading::Number { .. })
                || values.iter().any(|value| value.as_number().is_none()),
            values,
            intervals: ProbabilityIntervals {
                probabilities,
                lower,
                upper,
                classes: names.clone(),
            },
            shown: self
                .fit
                .listed_classes()
                .into_iter()
                .map(|class| (class, names[class].clone()))
                .collect(),
            level: self.fit.level,
        })
    }
}
