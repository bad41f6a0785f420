use std::sync::Arc;

use super::{BinaryClassifier, PerceptronSettings, Samples, Settings};
use crate::inputs::{AsFeatures, Dataset, Label, Observations, Targets};
use crate::kernel::{Order, Real, Stopwatch, Visits, check_memory};
use crate::losses::Squared;
use crate::models::{Linear, Model};
use crate::outcomes::{Method, Progress, Report, Result, Termination, ensure};
use crate::solver::{Gather, ProblemInfo, Shard, Tile};

/// The perceptron learning algorithm: on a misclassified row, `w ← w + y·x`, times the row's weight.
///
/// It stops when it separates the classes, or else after its epochs or updates. Neither is an error: the report's
/// termination says which, its iterations are the updates, and its objective is the training error rate.
///
/// ```
/// use logitron::{Perceptron, Termination};
///
/// let (x, and) = ([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [false, false, false, true]);
/// let model = Perceptron::new().fit(&x, &and)?;
/// assert_eq!(model.report().termination(), Termination::Separated);
///
/// let model = Perceptron::new().pocket().fit(&x, &[false, true, true, false])?;
/// assert_eq!(model.report().termination(), Termination::NotSeparated);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Perceptron {
    settings: PerceptronSettings,
    start: Option<Arc<Linear<f64>>>,
}

impl Perceptron {
    /// The plain perceptron, which visits the rows in their stored order for up to 1,000 epochs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the weights with the fewest training errors seen.
    ///
    /// Each update then costs a pass, so it makes at most 1,000 unless you set `epochs` or `updates`.
    pub fn pocket(mut self) -> Self {
        self.settings.pocket = true;
        self
    }

    /// Returns the mean of the weights after each visit (Freund and Schapire 1999), which generalises better.
    pub fn averaged(mut self) -> Self {
        self.settings.averaged = true;
        self
    }

    /// Sets the order of the rows.
    pub fn order(mut self, order: Order) -> Self {
        self.settings.order = order;
        self
    }

    /// Seeds the random order. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Stops after this many passes over the rows.
    pub fn epochs(mut self, epochs: usize) -> Self {
        self.settings.epochs = Some(epochs);
        self
    }

    /// Stops after this many updates.
    pub fn updates(mut self, updates: usize) -> Self {
        self.settings.updates = Some(updates);
        self
    }

    /// Sets whether to fit an intercept, as the weight of a constant feature of 1.
    pub fn intercept(mut self, intercept: bool) -> Self {
        self.settings.intercept = intercept;
        self
    }

    /// Gives both classes the same total weight.
    pub fn balanced(mut self) -> Self {
        self.settings.balanced = true;
        self
    }

    /// Starts from a fitted model or a [`Linear`], in place of zero.
    pub fn start<T: Real, G>(mut self, start: &impl AsRef<Linear<T, G>>) -> Self {
        self.start = Some(Arc::new(start.as_ref().widened()));
        self
    }

    /// Its settings. The example of [`PerceptronSettings`] shows it in use.
    pub fn settings(&self) -> PerceptronSettings {
        self.settings.clone()
    }

    /// Replaces all of those, and keeps the start.
    pub fn with_settings(self, settings: PerceptronSettings) -> Self {
        Self { settings, ..self }
    }

    /// Fits a model to rows and their labels.
    ///
    /// # Errors
    /// If the data is invalid or does not have two classes, or the weights overflow.
    pub fn fit<X: AsFeatures + ?Sized, L: Label>(
        &self,
        x: &X,
        y: &[L],
    ) -> Result<Model<L, Linear<X::Scalar>>> {
        BinaryClassifier::fit(self, x, y)
    }

    /// Fits a model to a [`Dataset`], which can carry weights, offsets and names.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), or if the targets are soft.
    pub fn fit_with<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
    ) -> Result<Model<L, Linear<T>>> {
        BinaryClassifier::fit_with(self, data)
    }

    fn learn(&self, data: Observations<'_>) -> Result<(Vec<f64>, Report)> {
        let settings = &self.settings;
        ensure!(
            !(settings.pocket && settings.averaged),
            Unsupported,
            "a perceptron cannot be both `pocket` and `averaged`: choose one"
        );
        ensure!(
            matches!(data.targets, Targets::Classes(_)),
            Unsupported,
            "a perceptron needs labels, not soft targets: use `LogisticRegression`"
        );
        let (clock, data) = (
            Stopwatch::start(),
            if settings.balanced {
                data.balanced()
            } else {
                data
            },
        );
        let shard = Shard::new(ProblemInfo::new(&data, &Squared, settings.intercept)?, data);
        let (rows, features) = (shard.rows(), shard.layout().features);
        let most_updates =
            settings
                .updates
                .unwrap_or(if settings.pocket && settings.epochs.is_none() {
                    1000
                } else {
                    usize::MAX
                });
        let epochs = settings
            .epochs
            .unwrap_or(settings.updates.map_or(1000, |updates| updates.max(1000)));

        check_memory(
            features * (1 + 2 * usize::from(settings.pocket || settings.averaged)),
            "the perceptron",
        )?;
        let mut w = Settings {
            start: self.start.clone(),
            ..Settings::default()
        }
        .first_point(&shard.info)?;
        let mut pocket = settings.pocket.then(|| (error_rate(&shard, &w), w.clone()));
        // The mean over t visits is w − Σ (visits before an update)·update / t.
        let mut lag = vec![0.0; if settings.averaged { w.len() } else { 0 }];
        let (mut order, mut updates, mut visits) =
            (Visits::new(settings.order, rows, settings.seed), 0, 0_usize);
        let add = |row: usize, factor: f64, w: &mut [f64]| {
            shard.design.row_add(row, &[factor], w);
            w[features..].iter_mut().for_each(|b| *b += factor);
        };
        'epochs: for _ in 0..epochs {
            let before = updates;
            for row in (0..rows).map(|_| order.next()) {
                if updates == most_updates {
                    break 'epochs;
                }
                let mut score = [0.0];
                shard.design.row_dot(row, &w, &mut score);
                score[0] += w.get(features).unwrap_or(&0.0);
                shard.add_offsets(row..row + 1, &mut score);
                ensure!(
                    score[0].is_finite(),
                    Numerical,
                    "row {}: its score overflows. Rescale the columns",
                    shard.design.stored_row(row)
                );
                let step = (shard.data.targets.get(row) - f64::from(score[0] > 0.0))
                    * shard.data.weight(row);
                if step != 0.0 {
                    add(row, step, &mut w);
                    updates += 1;
                    if settings.averaged {
                        add(row, visits as f64 * step, &mut lag);
                    }
                    if let Some(best) = &mut pocket {
                        let rate = error_rate(&shard, &w);
                        if rate < best.0 {
                            *best = (rate, w.clone());
                        }
                    }
                }
                visits += 1;
            }
            // Random draws can miss the rows that are still wrong.
            if updates == before
                && (settings.order != Order::Random || error_rate(&shard, &w) == 0.0)
            {
                break;
            }
        }
        w.iter_mut()
            .zip(&lag)
            .for_each(|(w, lag)| *w -= lag / visits.max(1) as f64);
        let (objective, w) = pocket.unwrap_or_else(|| (error_rate(&shard, &w), w));

        let mut report = Report::new(if objective == 0.0 {
            Termination::Separated
        } else {
            Termination::NotSeparated
        });
        report.list_method(Method::Perceptron.name());
        report.last = Progress {
            iterations: updates,
            passes: shard.info.passes() + visits as f64 / rows as f64,
            objective,
            gap: None,
        };
        report.class_factors = shard.info.names.class_factors.clone();
        (report.history, report.elapsed) = (vec![report.last], clock.elapsed());
        Ok((w, report))
    }
}

fn error_rate(shard: &Shard<'_>, w: &[f64]) -> f64 {
    let errors = shard.pass(
        &[w],
        Gather::Nothing,
        1,
        &|Tile {
              rows,
              scores,
              extras,
              ..
          }| {
            shard.add_offsets(rows.clone(), scores);
            extras[0] += rows
                .zip(scores)
                .map(|(row, score)| {
                    (shard.data.targets.get(row) - f64::from(*score > 0.0)).abs()
                        * shard.data.weight(row)
                })
                .sum::<f64>();
        },
    );
    errors[0] / shard.rows() as f64
}

impl<T: Real> BinaryClassifier<T> for Perceptron {
    type Scorer = Linear<T>;

    fn train(&self, samples: &Samples<'_, T>) -> Result<Linear<T>> {
        let (w, report) = self.learn(samples.data.clone())?;
        Linear::from_unknowns(w, samples.data.design.features(), 1, report)
    }
}
