//! The measures that an evaluation gives.

use std::fmt;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::calibration::Coefficient;
use super::judged::Judged;
use super::tested::Tested;
use crate::inputs::{Label, place_of, spell, which_event};
use crate::measures::{Confusion, Ranking};
use crate::outcomes::{Result, ensure, in_quotes};
use crate::statistics::{Estimate, Fit, Terms};

/// A model's predictions for rows whose classes are known. It prints as a report, gives each measure in it, compares two
/// models, and chooses a threshold.
///
/// Counts weigh as copies of their rows, and [sampling weights](crate::Weights) leave each row one case. Intervals take the
/// model as given. After folds by groups they are clustered in those, and else they take the rows as independent.
///
/// Rows count with their weights or trials, but not with class weights. The AUC's interval and test are DeLong's.
///
/// ```
/// use logitron::{Dataset, Folds, LogisticRegression};
///
/// let x: Vec<[f64; 1]> = (0..400).map(|i| [f64::from(i)]).collect();
/// let y: Vec<bool> = (0..400).map(|i| i + i * i % 211 > 350).collect();
/// let [train, test] = Folds::hold_out(0.25).split_once(&Dataset::new(&x, &y)?)?;
///
/// let report = LogisticRegression::new().fit_with(&train)?.evaluate(&test)?;
/// println!("{report}");
/// assert!(report.log_loss()? < 0.5 && report.brier_score()? < 0.2 && report.average_precision()? > 0.8);
/// assert!(report.auc_interval()?[0] < report.auc()? && report.auc()? == report.ranking()?.auc());
/// assert!(report.calibration_slope()?.interval()[1] > 1.0 && report.calibration_intercept()?.p_value() > 0.01);
/// assert!(report.confusion()?.accuracy() > 0.7 && report.classes() == [false, true]);
/// assert_eq!(report.probabilities()?.nrows(), report.rows().len());
/// assert!(report.clone().level(0.5)?.auc_interval()?[0] > report.auc_interval()?[0]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone)]
pub struct Evaluation<L> {
    classes: Vec<L>,
    pub(crate) judged: Judged,
}

impl<L> Evaluation<L> {
    /// `outcome` says what it is for a row to have the class of some name.
    pub(crate) fn new(
        classes: Vec<L>,
        tested: Tested,
        outcome: &dyn Fn(&str) -> String,
    ) -> Result<Self> {
        let name =
            |(place, class): (usize, &L)| spell(class).unwrap_or_else(|| format!("class {place}"));
        let names = Vec::from_iter(classes.iter().enumerate().map(name));
        let totals = tested.totals();
        let present = Vec::from_iter((0..totals.len()).filter(|&class| totals[class] > 0.0));
        ensure!(!present.is_empty(), Shape, "there are no rows to measure");
        ensure!(
            present.len() > 1,
            Classes,
            "every tested row has the class {}, so nothing shows how well the model tells classes apart: test on more rows, or stratify the split",
            in_quotes(&names[present[0]])
        );
        let total: f64 = totals.iter().sum();
        ensure!(
            total.is_normal(),
            InvalidValue,
            "the weights add up to {total:e}: give some of an ordinary size"
        );
        let way_out = "Use the evaluation's `with_event`";
        let judged = Judged {
            event: tested
                .event
                .ok_or_else(|| which_event(&classes, "this measure", way_out)),
            tested: Arc::new(tested),
            outcomes: names.iter().map(|name| outcome(name)).collect(),
            names,
            level: 0.95,
        };
        Ok(Self { classes, judged })
    }

    /// Names the class that is measured against the rest, in place of the model's event.
    ///
    /// ```
    /// use logitron::{Dataset, SoftmaxRegression};
    ///
    /// let (x, y) = ([[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], ["S", "M", "S", "L", "M", "L"]);
    /// let report = SoftmaxRegression::new().fit(&x, &y)?.evaluate(&Dataset::new(&x, &y)?)?;
    /// assert!(report.auc().is_err() && report.with_event("L")?.auc()? == 0.875);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model has no such class.
    pub fn with_event(mut self, class: impl Into<L>) -> Result<Self>
    where
        L: Label,
    {
        self.judged.event = Ok(place_of(&self.classes, &class.into())?);
        Ok(self)
    }

    /// Sets the confidence level of all intervals. The default is 0.95.
    ///
    /// # Errors
    /// If it is not between 0 and 1.
    pub fn level(mut self, level: f64) -> Result<Self> {
        Fit::check_level(level)?;
        self.judged.level = level;
        Ok(self)
    }

    /// The model's sorted classes.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The number of each row that was tested, in order. One of weight 0 is left out, and one whose trials or counts fell
    /// several ways stands once for each.
    pub fn rows(&self) -> Vec<usize> {
        self.judged
            .tested
            .outcomes
            .iter()
            .map(|outcome| outcome.row)
            .collect()
    }

    /// The predictions: a row for each of the [`rows`](Self::rows), and a column for each class.
    ///
    /// # Errors
    /// If the model has no probabilities.
    pub fn probabilities(&self) -> Result<DMatrix<f64>> {
        let tested = &self.judged.tested;
        tested.require_log_odds()?;
        Ok(DMatrix::from_fn(
            tested.outcomes.len(),
            tested.classes,
            |n, class| tested.probability(n, class),
        ))
    }

    /// The mean of `−ln p` for the true class.
    ///
    /// # Errors
    /// If the model has no probabilities.
    pub fn log_loss(&self) -> Result<f64> {
        let tested = &self.judged.tested;
        tested.require_log_odds()?;
        Ok(tested.mean(&tested.log_losses()).value)
    }

    /// The mean of `Σₖ (pₖ − [y = k])²`, halved for two classes as is the custom.
    ///
    /// # Errors
    /// If the model has no probabilities.
    pub fn brier_score(&self) -> Result<f64> {
        let tested = &self.judged.tested;
        tested.require_log_odds()?;
        Ok(tested.mean(&tested.squared_errors()).value)
    }

    /// The ROC and precision-recall curves of the event. Their scores are its log-odds, if the model has those.
    ///
    /// # Errors
    /// If the event is not known, or no row has it.
    pub fn ranking(&self) -> Result<Ranking> {
        self.judged.ranking(self.judged.event()?)
    }

    /// The chance that a row with the event outscores one without, with a tie as a half.
    ///
    /// # Errors
    /// With more than two classes, as for [`ranking`](Self::ranking).
    pub fn auc(&self) -> Result<f64> {
        Ok(self.judged.ranking(self.judged.either()?)?.auc())
    }

    /// DeLong's interval for the [`auc`](Self::auc), within 0 and 1, as R's pROC gives it.
    ///
    /// # Errors
    /// As for that, or if a side has only one row.
    pub fn auc_interval(&self) -> Result<[f64; 2]> {
        self.judged
            .area_limits(self.judged.area(self.judged.either()?))
    }

    /// The mean of the precision at each event's score.
    ///
    /// # Errors
    /// As for [`ranking`](Self::ranking).
    pub fn average_precision(&self) -> Result<f64> {
        Ok(self.ranking()?.average_precision())
    }

    /// The slope of a logistic regression of the event on its predicted log-odds. It should be 1. Below that, the predictions
    /// are too extreme.
    ///
    /// # Errors
    /// As for [`auc`](Self::auc); or if the predictions are no probabilities, are all the same, or separate the classes.
    pub fn calibration_slope(&self) -> Result<Estimate> {
        let Judged { tested, level, .. } = &self.judged;
        tested.calibration(self.judged.either()?, Coefficient::Slope, *level)
    }

    /// The intercept of that regression with its slope held at 1. It should be 0. Above that, the event is commoner than predicted.
    ///
    /// # Errors
    /// As for [`ranking`](Self::ranking), or if the model has no probabilities.
    pub fn calibration_intercept(&self) -> Result<Estimate> {
        let Judged { tested, level, .. } = &self.judged;
        tested.calibration(self.judged.event()?, Coefficient::Intercept, *level)
    }

    /// The classes that the model predicted, at any threshold of its own, against the true ones.
    ///
    /// # Errors
    /// Past [`limits::CLASSES`](crate::limits::CLASSES).
    pub fn confusion(&self) -> Result<Confusion<L>>
    where
        L: Clone,
    {
        Ok(Confusion::of_counts(
            self.classes.clone(),
            self.judged.counts()?,
        ))
    }

    /// This model's `AUC`, `log-loss` and `Brier score` less those of another on the same rows, each with a paired test. That of
    /// the AUC is DeLong's. A measure that either model lacks is left out.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Truth, nalgebra::DMatrix};
    ///
    /// let x: Vec<[f64; 1]> = (0..200).map(|i| [f64::from(i)]).collect();
    /// let y: Vec<bool> = (0..200).map(|i| i + i * i % 97 > 150).collect();
    /// let ours = LogisticRegression::new().fit(&x, &y)?.evaluate(&Dataset::new(&x, &y)?)?;
    /// let coin = Truth::new(&y).evaluate(&DMatrix::from_element(200, 2, 0.5))?;
    /// let gain = ours.compare(&coin)?.estimate("AUC")?;
    /// assert!(gain.value() > 0.4 && gain.p_value() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the rows, their classes or their weights differ, there is no measure that both have, or among many classes their events differ.
    pub fn compare(&self, other: &Self) -> Result<Terms> {
        self.judged.compare(&other.judged)
    }
}

impl<L> fmt::Display for Evaluation<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.judged.fmt(f)
    }
}

impl<L> fmt::Debug for Evaluation<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluation")
            .field("classes", &self.judged.names)
            .field("rows", &self.judged.tested.outcomes.len())
            .finish_non_exhaustive()
    }
}
