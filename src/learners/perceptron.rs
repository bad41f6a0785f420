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
        let clock = Stopwatch::start();
        let data = if settings.balanced {
            data.balanced()
        } else {
            data
        };
        let shard = Shard::new(ProblemInfo::new(&data, &Squared, settings.intercept)?, data);
        let copies = if settings.pocket || settings.averaged {
            3
        } else {
            1
        };
        check_memory(copies * shard.layout().features, "the perceptron")?;
        let start = Settings {
            start: self.start.clone(),
            ..Settings::default()
        };

        let mut run = Run::new(settings, &shard, start.first_point(&shard.info)?);
        run.train(settings)?;
        let passes = run.visits as f64 / shard.rows() as f64;
        let updates = run.updates;
        let Weights { w, error_rate } = run.finish();

        let mut report = Report::new(if error_rate == 0.0 {
            Termination::Separated
        } else {
            Termination::NotSeparated
        });
        report.list_method(Method::Perceptron.name());
        report.last = Progress {
            iterations: updates,
            passes: shard.info.passes() + passes,
            objective: error_rate,
            gap: None,
        };
        report.class_factors = shard.info.names.class_factors.clone();
        report.history = vec![report.last];
        report.elapsed = clock.elapsed();
        Ok((w, report))
    }
}

/// The epochs, or a pocket's updates, where the user has set no limit.
const DEFAULT_LIMIT: usize = 1000;

struct Weights {
    w: Vec<f64>,
    error_rate: f64,
}

/// Which weights a run returns.
enum Variant {
    Last,
    /// The best so far.
    Pocket(Weights),
    /// The mean over `t` visits is `w − lag/t`, where `lag` sums each update times the visits before it.
    Averaged {
        lag: Vec<f64>,
    },
}

struct Run<'a> {
    rows: &'a Shard<'a>,
    w: Vec<f64>,
    variant: Variant,
    visits: usize,
    updates: usize,
}

impl<'a> Run<'a> {
    fn new(settings: &PerceptronSettings, rows: &'a Shard<'a>, w: Vec<f64>) -> Self {
        let variant = if settings.pocket {
            Variant::Pocket(measured(rows, w.clone()))
        } else if settings.averaged {
            Variant::Averaged {
                lag: vec![0.0; w.len()],
            }
        } else {
            Variant::Last
        };
        Self {
            rows,
            w,
            variant,
            visits: 0,
            updates: 0,
        }
    }

    fn train(&mut self, settings: &PerceptronSettings) -> Result<()> {
        let (epochs, most_updates) = match (settings.epochs, settings.updates) {
            (Some(epochs), updates) => (epochs, updates.unwrap_or(usize::MAX)),
            (None, Some(updates)) => (updates.max(DEFAULT_LIMIT), updates),
            (None, None) if settings.pocket => (DEFAULT_LIMIT, DEFAULT_LIMIT),
            (None, None) => (DEFAULT_LIMIT, usize::MAX),
        };
        let mut order = Visits::new(settings.order, self.rows.rows(), settings.seed);
        for _ in 0..epochs {
            let earlier_updates = self.updates;
            for _ in 0..self.rows.rows() {
                if self.updates == most_updates {
                    return Ok(());
                }
                self.visit(order.next())?;
            }
            // Random draws can miss the rows that are still wrong.
            let has_seen_all = settings.order != Order::Random;
            if self.updates == earlier_updates
                && (has_seen_all || error_rate(self.rows, &self.w) == 0.0)
            {
                break;
            }
        }
        Ok(())
    }

    fn visit(&mut self, row: usize) -> Result<()> {
        let data = &self.rows.data;
        let predicted = f64::from(self.score(row)? > 0.0);
        let step = (data.targets.get(row) - predicted) * data.weight(row);
        if step != 0.0 {
            add_row(self.rows, row, step, &mut self.w);
            self.updates += 1;
            match &mut self.variant {
                Variant::Last => {}
                Variant::Averaged { lag } => {
                    add_row(self.rows, row, self.visits as f64 * step, lag)
                }
                Variant::Pocket(best) => {
                    let error_rate = error_rate(self.rows, &self.w);
                    if error_rate < best.error_rate {
                        best.w.clone_from(&self.w);
                        best.error_rate = error_rate;
                    }
                }
            }
        }
        self.visits += 1;
        Ok(())
    }

    fn score(&self, row: usize) -> Result<f64> {
        let mut score = [0.0];
        self.rows.design.row_dot(row, &self.w, &mut score);
        if let Some(intercept) = self.w.get(self.rows.layout().features) {
            score[0] += intercept;
        }
        self.rows.add_offsets(row..row + 1, &mut score);
        ensure!(
            score[0].is_finite(),
            Numerical,
            "row {}: its score overflows. Rescale the columns",
            self.rows.design.stored_row(row)
        );
        Ok(score[0])
    }

    fn finish(mut self) -> Weights {
        match self.variant {
            Variant::Pocket(best) => return best,
            Variant::Averaged { lag } => {
                for (w, lag) in self.w.iter_mut().zip(lag) {
                    *w -= lag / self.visits.max(1) as f64;
                }
            }
            Variant::Last => {}
        }
        measured(self.rows, self.w)
    }
}

/// `w ← w + factor·x`, where the intercept's feature is 1.
fn add_row(rows: &Shard<'_>, row: usize, factor: f64, w: &mut [f64]) {
    rows.design.row_add(row, &[factor], w);
    if let Some(intercept) = w.get_mut(rows.layout().features) {
        *intercept += factor;
    }
}

fn measured(rows: &Shard<'_>, w: Vec<f64>) -> Weights {
    let error_rate = error_rate(rows, &w);
    Weights { w, error_rate }
}

fn error_rate(shard: &Shard<'_>, w: &[f64]) -> f64 {
    let count_errors = |tile: Tile<'_>| {
        shard.add_offsets(tile.rows.clone(), tile.scores);
        let error = |(row, score): (usize, &f64)| {
            let predicted = f64::from(*score > 0.0);
            (shard.data.targets.get(row) - predicted).abs() * shard.data.weight(row)
        };
        tile.extras[0] += tile.rows.zip(&*tile.scores).map(error).sum::<f64>();
    };
    shard.pass(&[w], Gather::Nothing, 1, &count_errors)[0] / shard.rows() as f64
}

impl<T: Real> BinaryClassifier<T> for Perceptron {
    type Scorer = Linear<T>;

    fn train(&self, samples: &Samples<'_, T>) -> Result<Linear<T>> {
        let (w, report) = self.learn(samples.data.clone())?;
        Linear::from_unknowns(w, samples.data.design.features(), 1, report)
    }

    fn always_positive(&self, features: usize) -> Option<Linear<T>> {
        Some(Linear::certain(features, 1))
    }
}
