use super::Truth;
use crate::inputs::{Dataset, Features, Label, Weights};
use crate::kernel::Real;
use crate::learners::LogisticRegression;
use crate::losses::{CrossEntropy, logistic};
use crate::models::{Ensemble, Linear, Model, Scorer};
use crate::outcomes::{Report, Result, ensure, fail};

/// Platt scaling: the probability of the event is `θ(slope·score + intercept)`, fitted on held-out scores.
///
/// [`Model::calibrated`] applies it to a linear model for you.
///
/// ```
/// use logitron::{Platt, Truth};
///
/// let platt = Platt::fit(&Truth::new(&[0, 0, 1, 1]), &[-30.0, -10.0, 10.0, 30.0])?;
/// assert!((platt.probability(0.0) - 0.5).abs() < 1e-6 && platt.probability(30.0) < 0.9);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Platt {
    slope: f64,
    intercept: f64,
}

impl Platt {
    /// Fits the curve. Targets are drawn in from 0 and 1 as by Platt (1999), so separated scores give a finite slope.
    ///
    /// They are `(N₊ + 1)/(N₊ + 2)` and `1/(N₋ + 2)` for the classes' numbers of cases. Sampling [`Weights`] are scaled to a mean of 1 for that.
    ///
    /// # Errors
    /// If the lengths differ, a score is not finite, or the labels lack a class or a known event.
    pub fn fit<T: Real, L: Label>(truth: &Truth<'_, L>, scores: &[T]) -> Result<Self> {
        Self::of_rows(truth.binary(scores)?, truth.weight_kind)
    }

    /// From each row's score, class and weight.
    pub(crate) fn of_rows(mut rows: Vec<(f64, f64, f64)>, kind: Option<Weights>) -> Result<Self> {
        rows.retain(|row| row.2 > 0.0);
        if kind.unwrap_or_else(|| Weights::guess(rows.iter().map(|row| row.2))) == Weights::Sampling
        {
            let mean = rows.iter().map(|row| row.2).sum::<f64>() / rows.len() as f64;
            rows.iter_mut().for_each(|row| row.2 /= mean);
        }
        let total = |class: f64| {
            rows.iter()
                .filter(|row| row.1 == class)
                .map(|row| row.2)
                .sum::<f64>()
        };
        let (negative, positive) = (total(0.0), total(1.0));
        ensure!(
            negative > 0.0 && positive > 0.0,
            Classes,
            "calibration needs held-out rows of both classes, but these have one"
        );
        let targets: Vec<f64> = rows
            .iter()
            .map(|row| {
                if row.1 > 0.0 {
                    (positive + 1.0) / (positive + 2.0)
                } else {
                    1.0 / (negative + 2.0)
                }
            })
            .collect();
        let (scores, weights): (Vec<f64>, Vec<f64>) = rows.iter().map(|row| (row.0, row.2)).unzip();
        let model = LogisticRegression::new().tolerance(1e-13).fit_with(
            &Dataset::soft(&Features::row_major(&scores, 1)?, &targets)?.weights(&weights),
        )?;
        Ok(Self {
            slope: model.coefficients()[0],
            intercept: model.intercepts()[0],
        })
    }

    /// The factor on the score.
    pub fn slope(&self) -> f64 {
        self.slope
    }

    /// The log-odds at a score of 0.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// The probability of the event.
    pub fn probability(&self, score: f64) -> f64 {
        logistic(self.slope * score + self.intercept)
    }
}

/// Calibrates each of some linear scorers on the held-out rows that `side` gives a side in its problem.
fn calibrate<T: Real, L: Label, F>(
    members: &[Linear<T, F>],
    classes: &[L],
    data: &Dataset<'_, T, L>,
    side: impl Fn(usize, usize) -> Option<bool>,
) -> Result<Vec<Linear<T, CrossEntropy>>> {
    ensure!(
        !data.has_offsets(),
        Unsupported,
        "calibration takes no offsets: add them to the scores, and use `Platt::fit`"
    );
    // Probabilities are to be those of the classes' true shares.
    let data = &data.without_class_weights();
    let truth = Truth::of(data)?.classes(classes);
    let (weights, x) = (truth.checked_weights(data.rows())?, data.features());
    let places = truth.places(classes.len(), &weights)?;
    let mut present = vec![false; classes.len()];
    places
        .iter()
        .zip(&weights)
        .for_each(|(&class, &weight)| present[class] |= weight > 0.0);
    if let Some(class) = present.iter().position(|present| !present) {
        let name = data.class_name(&classes[class]);
        return Err(fail!(
            Classes,
            "the held-out rows lack class {name}: calibrate on rows of every class"
        ));
    }
    let member =
        |(m, member): (usize, &Linear<T, F>)| {
            ensure!(
                member.intercepts().len() == 1,
                Unsupported,
                "Platt scaling needs one score to a row, but this model has one for each class"
            );
            let scores = member.scores(&x)?;
            let rows = scores.iter().zip(&places).zip(&weights).filter_map(
                |((score, &class), &weight)| {
                    Some((score.to_f64(), f64::from(side(m, class)?), weight))
                },
            );
            let Platt { slope, intercept } = Platt::of_rows(rows.collect(), truth.weight_kind)?;
            let mut w: Vec<f64> = member.unknowns().iter().map(|w| slope * w).collect();
            w[x.columns()] += intercept;
            // The held-out rows have set the classes' shares anew.
            Linear::from_unknowns(
                w,
                x.columns(),
                1,
                Report {
                    class_factors: None,
                    ..member.report.clone()
                },
            )
        };
    members.iter().enumerate().map(member).collect()
}

impl<T: Real, L: Label, F> Model<L, Linear<T, F>> {
    /// The model with its scores turned into log-odds by [`Platt`] scaling, so that it gives probabilities.
    ///
    /// ```
    /// use logitron::{Dataset, Perceptron};
    ///
    /// let model = Perceptron::new().fit(&[[-1.0], [1.0]], &[0, 1])?;
    /// let model = model.calibrated(&Dataset::new(&[[-2.0], [-0.5], [0.5], [2.0]], &[0, 1, 0, 1])?)?;
    /// assert!(model.probabilities(&[[3.0]])?[(0, 1)] > 0.6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the held-out rows are invalid, lack a class or have an unknown one, or the model is a softmax, is conditional or has offsets.
    pub fn calibrated(
        &self,
        held_out: &Dataset<'_, T, L>,
    ) -> Result<Model<L, Linear<T, CrossEntropy>>> {
        self.require_classes()?;
        self.check_no_threshold("calibration")?;
        ensure!(
            !self.needs_offsets,
            Unsupported,
            "calibration would scale the model's offsets too, which are known"
        );
        let side = |_, class| Some(class == self.scored_class());
        let mut members = calibrate(
            std::slice::from_ref(&self.scorer),
            &self.classes,
            held_out,
            side,
        )?;
        Ok(self.with_scorer(members.remove(0)))
    }
}

impl<T: Real, L: Label, F> Model<L, Ensemble<Linear<T, F>>> {
    /// The model with each member's scores turned into log-odds by [`Platt`] scaling, so that it gives probabilities.
    ///
    /// # Errors
    /// If the held-out rows are invalid, lack a class or have an unknown one.
    pub fn calibrated(
        &self,
        held_out: &Dataset<'_, T, L>,
    ) -> Result<Model<L, Ensemble<Linear<T, CrossEntropy>>>> {
        let decoder = &self.scorer.decoder;
        let members = calibrate(
            self.scorer.members(),
            &self.classes,
            held_out,
            decoder.sides(self.classes.len()),
        )?;
        Ok(self.with_scorer(Ensemble::new(members, decoder.clone(), self.classes.len())?))
    }
}
