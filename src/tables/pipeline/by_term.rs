//! Settings that go by term. They are laid out on the columns of each fit, whose levels may differ.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use nalgebra::DMatrix;

use super::{Pipeline, PipelineModel, Tunable};
use crate::learners::Settings;
use crate::models::Linear;
use crate::outcomes::{Result, ensure};
use crate::tables::formula::FittedFormula;

#[derive(Clone, Debug)]
pub(super) struct ByTerm<E> {
    settings: TermSettings,
    /// Gives a learner those. Only a tunable one has a place for them.
    set: fn(&E, &TermSettings, &FittedFormula) -> Result<E>,
}

#[derive(Clone, Debug, Default)]
struct TermSettings {
    are_groups: bool,
    lower_bounds: Vec<(String, f64)>,
    upper_bounds: Vec<(String, f64)>,
    penalty_factors: Vec<(String, f64)>,
    start: Option<Arc<PipelineModel>>,
}

impl<E> ByTerm<E> {
    pub fn apply(&self, learner: &E, formula: &FittedFormula) -> Result<E> {
        (self.set)(learner, &self.settings, formula)
    }
}

impl TermSettings {
    fn lay_out(&self, formula: &FittedFormula, settings: &mut Settings) -> Result<()> {
        let values = &mut settings.values;
        if self.are_groups {
            ensure!(
                values.groups.is_none(),
                Unsupported,
                "the terms are the groups here: leave out the learner's `groups`"
            );
            let terms = formula
                .term_columns()
                .into_iter()
                .filter(|columns| !columns.is_empty());
            values.groups = Some(terms.map(Vec::from_iter).collect());
        }
        let lists = [
            (
                "lower_bounds",
                &self.lower_bounds,
                f64::NEG_INFINITY,
                &mut values.lower_bounds,
            ),
            (
                "upper_bounds",
                &self.upper_bounds,
                f64::INFINITY,
                &mut values.upper_bounds,
            ),
            (
                "penalty_factors",
                &self.penalty_factors,
                1.0,
                &mut values.penalty_factors,
            ),
        ];
        for (name, by_term, default, by_column) in
            lists.into_iter().filter(|list| !list.1.is_empty())
        {
            ensure!(
                by_column.is_none(),
                Unsupported,
                "the pipeline sets these by term: leave out the learner's `{name}`"
            );
            let by_column = by_column.insert(vec![default; formula.feature_count()]);
            for (term, value) in by_term {
                by_column[formula.columns_of(term)?].fill(*value);
            }
        }
        if let Some(earlier) = &self.start {
            ensure!(
                settings.start.is_none(),
                Unsupported,
                "the pipeline has a start: leave out the learner's"
            );
            settings.start = Some(Arc::new(earlier.on_features_of(formula)?));
        }
        Ok(())
    }
}

impl PipelineModel {
    /// Its coefficients on another formula's features, with 0 for those that it lacks.
    fn on_features_of(&self, formula: &FittedFormula) -> Result<Linear<f64>> {
        let shared = formula.shared_features(&self.formula);
        ensure!(
            !shared.is_empty() || formula.feature_count() == 0,
            InvalidSetting,
            "the start has none of this formula's features: give a model with some of the same terms, or leave it out"
        );
        let own = self.model.coefficients();
        let mut coefficients = DMatrix::zeros(self.outputs(), formula.feature_count());
        for (column, earlier) in shared {
            coefficients.set_column(column, &own.column(earlier));
        }
        Linear::new(
            coefficients,
            self.model.intercepts() * f64::from(formula.has_intercept()),
        )
    }
}

impl<E: Tunable> Pipeline<E> {
    fn by_term(mut self, change: impl FnOnce(&mut TermSettings)) -> Self {
        let by_term = self.by_term.get_or_insert_with(|| ByTerm {
            settings: TermSettings::default(),
            set: |learner, settings, formula| {
                let mut learner = learner.clone();
                settings.lay_out(formula, learner.settings_mut())?;
                Ok(learner)
            },
        });
        change(&mut by_term.settings);
        self
    }

    /// Makes the learner's `l1` a group lasso, which keeps or drops each term as a whole.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("y", (0..60).map(|i| i % 3 == 1))?.with("a", (0..60).map(|i| i % 3))?.with("b", (0..60).map(|i| i % 4))?;
    /// let pipeline = Pipeline::new(Formula::new("y ~ factor(a) + factor(b)")?, LogisticRegression::new().l1(0.01)).group_terms();
    /// let model = pipeline.fit(&frame)?;
    /// assert!(model.model().coefficients().iter().map(|&w| w != 0.0).eq([true, true, true, false, false, false, false]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn group_terms(self) -> Self {
        self.by_term(|settings| settings.are_groups = true)
    }

    /// Keeps each of a term's coefficients within a range, such as `0.0..` or `-1.0..=1.0`. A coefficient may lie on either end.
    /// A later call replaces only the ends that it gives. A term that the formula lacks is an error when it is fitted.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let loans = Frame::new().with("late", [0, 0, 1, 0, 1, 1])?.with("debt", [1, 2, 3, 4, 5, 6])?.with("pay", [1, 3, 4, 2, 6, 5])?;
    /// let pipeline = Pipeline::new(Formula::new("late ~ debt + pay")?, LogisticRegression::new().l2(0.1));
    /// let model = pipeline.bounds("pay", ..=0.0).penalty_factor("debt", 0.0).fit(&loans)?;
    /// assert!(model.coefficient("pay")? == 0.0 && model.coefficient("debt")? > 1.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn bounds(self, term: impl Into<String>, range: impl RangeBounds<f64>) -> Self {
        let term = term.into();
        let limit = |bound: Bound<&f64>| match bound {
            Bound::Included(&limit) | Bound::Excluded(&limit) => Some((term.clone(), limit)),
            Bound::Unbounded => None,
        };
        self.by_term(|settings| {
            settings.lower_bounds.extend(limit(range.start_bound()));
            settings.upper_bounds.extend(limit(range.end_bound()));
        })
    }

    /// Multiplies both penalties on a term by a factor. At 0 the term is free, and at infinity it is left out. The example of
    /// [`bounds`](Self::bounds) shows it in use.
    pub fn penalty_factor(self, term: impl Into<String>, factor: f64) -> Self {
        self.by_term(|settings| settings.penalty_factors.push((term.into(), factor)))
    }

    /// Starts from an earlier model of the same classes. Its coefficients go to the features of the same names, and a new
    /// level or word starts at 0. The fit ends where it would without, in fewer steps.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let pipeline = Pipeline::new(Formula::new("sold ~ town")?, LogisticRegression::new().l2(0.1));
    /// let may = pipeline.fit(&Frame::new().with("sold", [0, 1, 1])?.with("town", ["Oslo", "Rome", "Rome"])?)?;
    /// let june = pipeline.start(&may).fit(&Frame::new().with("sold", [0, 0, 1])?.with("town", ["Lund", "Oslo", "Rome"])?)?;
    /// assert!(june.coefficient("town=Lund")? < 0.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn start(self, earlier: &PipelineModel) -> Self {
        self.by_term(|settings| settings.start = Some(Arc::new(earlier.clone())))
    }
}
