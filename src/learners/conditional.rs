use super::{
    Family, InMemory, LogisticRegression, Matching, Posed, PosedInMemory, Settings, Strata,
};
use crate::inputs::{AsFeatures, Dataset, Label, Observations, Weights};
use crate::kernel::Real;
use crate::models::{Linear, Model};
use crate::outcomes::{Result, ensure, listing};

/// Conditional logistic regression, for matched sets, panels and other strata that each have a risk of their own.
///
/// It maximises the exact likelihood given each stratum's number of cases, which are the rows of the [event](Dataset::event). That
/// leaves no intercept, so the model's scores only compare rows within a stratum: their differences are log odds ratios. It
/// has no probabilities, and predicts no classes.
///
/// It takes its settings from a [`LogisticRegression`]. The objective is the mean over the rows of the [`Strata`] that are used.
///
/// A column that is constant within every stratum is named, and not estimated. A weight counts copies of its row within its
/// stratum. Weights that are equal within every stratum could also be those of whole strata, so the fit then asks. The strata
/// are the units of sandwich errors, and folds keep them whole.
///
/// ```
/// use logitron::{Conditional, LogisticRegression};
///
/// // Of three matched pairs, two have the case exposed, and one the control.
/// let (exposed, ill) = ([[1.0], [0.0], [1.0], [0.0], [0.0], [1.0]], [true, false, true, false, true, false]);
/// let model = Conditional::new(LogisticRegression::new()).fit(&exposed, &ill, &[1, 1, 2, 2, 3, 3])?;
/// assert!((model.coefficients()[0] - 2.0_f64.ln()).abs() < 1e-4);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Conditional {
    pub(crate) settings: Settings,
    /// What the weights are of, if the user has said.
    weighted: Option<Weighted>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Weighted {
    Rows,
    Strata,
}

impl Conditional {
    /// The conditional form of a learner, which then has no intercept.
    pub fn new(learner: LogisticRegression) -> Self {
        Self {
            settings: learner.settings,
            weighted: None,
        }
    }

    /// Reads the weights as counts of whole strata, as in a table of matched pairs. All rows of a stratum must then have the
    /// same one.
    ///
    /// ```
    /// use logitron::{Conditional, Dataset, LogisticRegression};
    ///
    /// // 30 pairs have only the case exposed, and 10 only the control.
    /// let data = Dataset::new(&[[1.0], [0.0], [0.0], [1.0]], &[1, 0, 1, 0])?.weights(&[30.0, 30.0, 10.0, 10.0]);
    /// let model = Conditional::new(LogisticRegression::new()).stratum_weights().fit_with(&data, &['a', 'a', 'b', 'b'])?;
    /// assert!((model.coefficients()[0] - 3.0_f64.ln()).abs() < 1e-4);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn stratum_weights(self) -> Self {
        Self {
            weighted: Some(Weighted::Strata),
            ..self
        }
    }

    /// Reads each weight as a whole number of copies of its row, within its stratum. Weights that differ within some stratum
    /// are read so anyway. Those that are equal within every stratum could be either, and a fit asks.
    ///
    /// ```
    /// use logitron::{Conditional, Dataset, LogisticRegression};
    ///
    /// // One stratum of 60 people, and one of 20.
    /// let data = Dataset::new(&[[1.0], [0.0], [0.0], [1.0]], &[1, 0, 1, 0])?.weights(&[30.0, 30.0, 10.0, 10.0]);
    /// let learner = Conditional::new(LogisticRegression::new());
    /// assert!(learner.fit_with(&data, &[1, 1, 2, 2]).is_err());
    /// assert!(learner.row_counts().fit_with(&data, &[1, 1, 2, 2])?.coefficients()[0] > 2.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn row_counts(self) -> Self {
        Self {
            weighted: Some(Weighted::Rows),
            ..self
        }
    }

    /// Fits a model to rows, their labels and their strata. A column that is constant within every stratum gets a
    /// coefficient of 0, and the report lists it as aliased.
    ///
    /// # Errors
    /// As for [`LogisticRegression::fit`]; if no stratum has both classes, or no column varies within one; or past
    /// [`limits::STRATUM`](crate::limits::STRATUM).
    pub fn fit<X: AsFeatures + ?Sized, L: Label, G: Ord>(
        &self,
        x: &X,
        y: &[L],
        strata: &[G],
    ) -> Result<Model<L, Linear<X::Scalar>>> {
        self.fit_with(&Dataset::new(x, y)?, strata)
    }

    /// The same for a [`Dataset`], which can carry weights, trials, offsets and names.
    ///
    /// # Errors
    /// Also if a weight is no whole number, unless it is one of the [`stratum_weights`](Self::stratum_weights); or if the
    /// weights could be those or [`row_counts`](Self::row_counts).
    pub fn fit_with<T: Real, L: Label, G: Ord>(
        &self,
        data: &Dataset<'_, T, L>,
        strata: &[G],
    ) -> Result<Model<L, Linear<T>>> {
        self.pose(data, strata)?.fit()
    }

    /// What a fit would use of some data, and what it would drop. The example of [`Strata`] shows it in use.
    ///
    /// # Errors
    /// As for [`fit_with`](Self::fit_with), before it fits.
    pub fn strata<T: Real, L: Label, G: Ord>(
        &self,
        data: &Dataset<'_, T, L>,
        strata: &[G],
    ) -> Result<Strata> {
        let (_, data, matching) = self.observe(data, strata)?;
        Ok(matching.pose(&self.settings, data)?.strata)
    }

    pub(crate) fn pose<'a, T: Real, L: Label, G: Ord>(
        &self,
        data: &Dataset<'a, T, L>,
        strata: &[G],
    ) -> Result<PosedInMemory<'a, Model<L, Linear<T>>>> {
        let (classes, data, matching) = self.observe(data, strata)?;
        let mut blank = Model::of(classes, (), &data);
        blank.is_conditional = true;
        let source = InMemory::new(&self.settings, Family::Conditional(matching), data)?;
        Ok(Posed::new(
            self.settings.clone(),
            source,
            move |_, mut solutions| Ok(blank.with_scorer(solutions.remove(0).into_linear()?)),
        ))
    }

    /// The sorted classes, the checked rows, and the strata of those rows.
    pub(crate) fn observe<'a, T: Real, L: Label, G: Ord>(
        &self,
        data: &Dataset<'a, T, L>,
        strata: &[G],
    ) -> Result<(Vec<L>, Observations<'a>, Matching)> {
        let rows = data.rows();
        ensure!(
            strata.len() == rows,
            Shape,
            "there are {rows} rows but {} strata: give one stratum for each row",
            strata.len()
        );
        let (classes, observed) = data.observe()?;
        let kept = data.weighted_rows()?;
        let mut matching = Matching::new(&Vec::from_iter(kept.iter().map(|&row| &strata[row])));
        if self.what_is_weighted(data, &kept, &matching.sets())? == Weighted::Strata {
            matching.trials = Some(kept.iter().map(|&row| data.trials_of(row)).collect());
        }
        self.check(&observed)?;
        Ok((classes, observed, matching))
    }

    /// `sets` has each stratum's places among the rows that are `kept`.
    fn what_is_weighted<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        kept: &[usize],
        sets: &[Vec<usize>],
    ) -> Result<Weighted> {
        let weight = |place: &usize| data.count(kept[*place]);
        if data.declared_weights == Some(Weights::Sampling) {
            ensure!(
                self.weighted != Some(Weighted::Rows),
                InvalidSetting,
                "sampling weights are no copies of rows: leave out `row_counts`"
            );
            return Ok(Weighted::Strata);
        }
        if let Some(weighted) = self.weighted {
            return Ok(weighted);
        }
        // A stratum of one plain row tells nothing, whatever its weight.
        let telling = || sets.iter().filter(|set| set.len() > 1);
        let are_even =
            telling().all(|set| set.iter().all(|place| weight(place) == weight(&set[0])));
        let are_ones = telling().all(|set| weight(&set[0]) == 1.0);
        if are_even && data.weight_kind() == Some(Weights::Sampling) {
            return Ok(Weighted::Strata);
        }
        ensure!(
            !are_even || are_ones,
            Ambiguous,
            "the weights are equal within every stratum. Do they count whole strata, as in a table of matched pairs? If so, set `stratum_weights`. If they count copies of each row within one stratum, set `row_counts`"
        );
        Ok(Weighted::Rows)
    }

    fn check(&self, data: &Observations<'_>) -> Result<()> {
        ensure!(
            !self.settings.values.firth
                && !self.settings.values.balanced
                && data.names.class_factors.is_none(),
            Unsupported,
            "conditional regression has no Firth's fit, and fixes each class's count: leave out `.firth()`, `.balanced()` and `class_weights`"
        );
        ensure!(
            data.classes() == 2,
            Classes,
            "conditional regression takes cases and controls, but the labels have {}",
            listing(data.names.classes.iter())
        );
        data.require_finite()
    }
}
