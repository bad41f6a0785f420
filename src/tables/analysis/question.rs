//! A question about one variable: at which of its values, within which rows, and with what held fixed.

use std::collections::BTreeMap;
use std::fmt;

use super::effects::MOST_CONTRASTED;
use super::fit::Analysis;
use super::term_tests::TermTest;
use super::variable::{Study, Subgroup};
use crate::inputs::Class;
use crate::outcomes::{Result, ensure};
use crate::statistics::{Heading, Terms};
use crate::tables::frame::{Cell, Directory, Frame};

/// One variable of an [`Analysis`], which is changed in every term that reads it: its splines, its interactions and all.
///
/// Each answer is a mean over the fitted rows, which keep their other values. Errors come from the fit's covariance by the delta
/// method, and take those rows as fixed, as R's marginaleffects does.
///
/// Where an interaction makes an odds ratio differ between rows, it is their geometric mean. A ratio's `Estimate` is its
/// logarithm.
///
/// ```
/// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
///
/// let trial = Frame::new()
///     .with("died", (0..400).map(|i| (i * i + i / 7) % 100 < 10 + i % 50 + 20 * (i % 2)))?
///     .with("age", (0..400).map(|i| 30 + i % 50))?
///     .with("arm", (0..400).map(|i| ["drug", "placebo"][i % 2]))?;
/// let fit = Pipeline::new(Formula::new("died ~ ns(age, 3) * arm")?, LogisticRegression::new()).infer(&trial)?;
///
/// let ages = fit.variable("age")?.at([70]).against(50).by("arm").odds_ratios()?;
/// assert!(ages.estimate("age=70 vs 50 | arm=drug")?.ratio()? > 1.0 && ages[1].subgroup() == Some("arm=placebo"));
///
/// let arm = fit.variable("arm")?.against("placebo");
/// assert!(arm.risk_ratios()?.estimate("arm=drug vs placebo")?.ratio_interval()?[1] < 1.0);
/// println!("{}{}", arm.risk_differences()?, arm.given("age", 60).odds_ratios()?);
///
/// let age = fit.variable("age")?;
/// println!("{}{}", age.test()?, age.clone().by("arm").effects()?);
/// assert_eq!(age.by("arm").curve()?.subgroups().len(), 100);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Variable<'a> {
    study: Study<'a>,
    /// Among the formula's variables.
    pub(super) place: usize,
    pub(super) values: Option<Vec<Cell<'static>>>,
    pub(super) reference: Option<Cell<'static>>,
    subgroups: Option<String>,
    fixed: Vec<(String, Cell<'static>)>,
}

impl<S> Analysis<'_, S> {
    /// Starts a question about one variable: its odds ratios, risk ratios, curves or joint test. See [`Variable`].
    ///
    /// # Errors
    /// If the formula has no such variable, or it makes the groups of a random effect.
    pub fn variable(&self, name: &str) -> Result<Variable<'_>> {
        let study = self.study();
        let place = study.place_of(name)?;
        study.require_no_grouping(place)?;
        Ok(Variable {
            place,
            study,
            values: None,
            reference: None,
            subgroups: None,
            fixed: Vec::new(),
        })
    }
}

impl<'a> Variable<'a> {
    /// Sets the values to compare or to draw. The default is a factor's levels. A number is compared between its quartiles,
    /// and drawn at 50 values that follow the data.
    pub fn at<'c>(self, values: impl IntoIterator<Item: Into<Cell<'c>>>) -> Self {
        let values = values.into_iter().map(|value| value.into().into_owned());
        Self {
            values: Some(values.collect()),
            ..self
        }
    }

    /// Sets the value that the others are compared with. The default is the first of several values. For a single one, it is the
    /// base level or the lower quartile. In a dose-response curve it is always the median.
    pub fn against<'c>(self, reference: impl Into<Cell<'c>>) -> Self {
        Self {
            reference: Some(reference.into().into_owned()),
            ..self
        }
    }

    /// Answers within each level of one of the frame's columns, of which there may be 100. The formula need not read it.
    pub fn by(self, column: impl Into<String>) -> Self {
        Self {
            subgroups: Some(column.into()),
            ..self
        }
    }

    /// Gives all rows one value of another of the formula's variables. For a random effect's groups that has to be a new one, which
    /// stands for a group whose effect is 0.
    pub fn given<'c>(mut self, variable: impl Into<String>, value: impl Into<Cell<'c>>) -> Self {
        self.fixed
            .push((variable.into(), value.into().into_owned()));
        self
    }

    /// Its average effects on the probabilities, as [`Analysis::effects`] has them.
    ///
    /// # Errors
    /// If it has no slope and no levels, if values were chosen, or for a conditional fit.
    pub fn effects(&self) -> Result<Terms> {
        ensure!(
            self.values.is_none() && self.reference.is_none(),
            InvalidSetting,
            "effects are over the rows' own values: leave out `at` and `against`, or use `risk_differences`"
        );
        let lines = self
            .in_each_subgroup(|study| study.effect(study.variable(self.place)?, false))?
            .concat();
        ensure!(
            !lines.is_empty(),
            Unsupported,
            "`{}` has no slope, and no levels to compare",
            self.name()
        );
        Ok(self.study.table(lines, Heading::EFFECTS))
    }

    /// The joint test that it has no effect through any term, interactions included.
    ///
    /// # Errors
    /// If a refit fails; or if values or subgroups were chosen, since the test is of all.
    pub fn test(&self) -> Result<TermTest> {
        ensure!(
            self.values.is_none()
                && self.reference.is_none()
                && self.subgroups.is_none()
                && self.fixed.is_empty(),
            InvalidSetting,
            "the test is of all values and all rows: leave out `at`, `against`, `by` and `given`. For an interaction alone, use `term_tests`"
        );
        let Study { fit, formula, .. } = self.study;
        let mut chosen = fit.within(0..0);
        let terms = formula
            .term_columns()
            .into_iter()
            .zip(formula.term_variables());
        for (parts, (columns, variables)) in formula.encoder.plan.terms.iter().zip(terms) {
            if variables.contains(&self.name()) && !formula.encoder.plan.is_random(parts) {
                chosen[columns].fill(true);
            }
        }
        ensure!(
            chosen.contains(&true),
            Unsupported,
            "no term has a coefficient for `{}`, so there is nothing to test",
            self.name()
        );
        fit.require_testable(&chosen)?;
        TermTest::of(fit, self.name().to_owned(), &chosen)
    }

    pub(super) fn name(&self) -> &'a str {
        &self.study.formula.variables()[self.place]
    }

    /// All rows as they were fitted.
    pub(super) fn whole(&self) -> Study<'a> {
        self.study
    }

    /// What a job makes of each subgroup or else of all rows, with the values that are given.
    pub(super) fn in_each_subgroup<R>(
        &self,
        job: impl Fn(Study<'_>) -> Result<R>,
    ) -> Result<Vec<R>> {
        let frame = self.frame_as_given()?;
        let study = Study {
            frame: &frame,
            ..self.study
        };
        let Some(column) = &self.subgroups else {
            return Ok(vec![job(study)?]);
        };
        if let Ok(place) = study.place_of(column) {
            study.require_no_grouping(place)?;
        }
        let within = |subgroup: &Subgroup| {
            job(Study {
                subgroup: Some(subgroup),
                ..study
            })
            .map_err(|error| error.within(&subgroup.name))
        };
        self.subgroups_of(column)?.iter().map(within).collect()
    }

    fn frame_as_given(&self) -> Result<Frame> {
        let mut frame = self.study.frame.clone();
        for (name, value) in &self.fixed {
            let place = self.study.place_of(name)?;
            ensure!(
                place != self.place,
                InvalidSetting,
                "`{name}` is the variable that changes: choose its values with `at`"
            );
            let by = self
                .subgroups
                .as_deref()
                .and_then(|column| self.study.place_of(column).ok());
            ensure!(
                by != Some(place),
                InvalidSetting,
                "`{name}` cannot both part the rows and be the same in all: leave out `by` or `given`"
            );
            let variable = self.study.variable(place)?;
            let level = |cell: &Cell<'_>| Class::from(cell.to_string().trim().to_lowercase());
            if self.study.is_grouping(place)
                && variable.cells().any(|cell| level(&cell) == level(value))
            {
                self.study.require_no_grouping(place)?;
            }
            variable.check_value(value)?;
            let cells = std::iter::repeat_n(value.clone(), frame.rows());
            frame = frame.with(&self.study.formula.variables()[place], cells)?;
        }
        Ok(frame)
    }

    /// In the order of their levels, with the rows that have none last.
    fn subgroups_of(&self, column: &str) -> Result<Vec<Subgroup>> {
        let frame = self.study.frame;
        let names = Vec::from_iter(frame.names());
        let place = Directory::new(names.iter().copied()).find(column)?;
        frame
            .usable(place)?
            .check_as_levels(frame.merge_spellings)?;
        let (column, cells) = (names[place], Vec::from_iter(frame.column(column)?));
        let mut levels = BTreeMap::<_, Vec<usize>>::new();
        for row in self.study.data.weighted_rows()? {
            let level = cells[row].to_string();
            levels
                .entry((
                    cells[row] == Cell::Missing,
                    Class::from(level.as_str()),
                    level,
                ))
                .or_default()
                .push(row);
            ensure!(
                levels.len() <= MOST_CONTRASTED,
                TooLarge,
                "`{column}` has over {MOST_CONTRASTED} values, which is the limit for subgroups: add a column of its bands"
            );
        }
        let subgroup =
            |((is_missing, _, level), rows): ((bool, Class, String), Vec<usize>)| Subgroup {
                name: format!("{column}={}", if is_missing { "(missing)" } else { &level }),
                rows,
            };
        Ok(levels.into_iter().map(subgroup).collect())
    }
}

impl fmt::Debug for Variable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variable")
            .field("name", &self.name())
            .field("at", &self.values)
            .field("against", &self.reference)
            .field("by", &self.subgroups)
            .field("given", &self.fixed)
            .finish()
    }
}
