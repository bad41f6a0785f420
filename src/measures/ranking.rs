use crate::outcomes::{Result, ensure};

/// How well scores put the positive rows, which have the event, above the others, at every threshold. Tied scores move together.
///
/// ```
/// let ranking = logitron::Truth::new(&[0, 0, 1, 1]).ranking(&[0.1, 0.4, 0.35, 0.8])?;
/// let roc: Vec<_> = ranking.thresholds().iter().map(|at| (at.false_positive_rate(), at.recall())).collect();
/// assert_eq!(roc, [(0.0, 0.0), (0.0, 0.5), (0.5, 0.5), (0.5, 1.0), (1.0, 1.0)]);
/// assert_eq!(ranking.auc(), 0.75);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    pub(super) thresholds: Vec<Threshold>,
    /// The positive class as text, for a picture.
    pub(crate) event: Option<String>,
}

/// What follows from calling every row positive whose score is at least some value. See [`Ranking`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    score: f64,
    false_positive_rate: f64,
    recall: f64,
    precision: f64,
}

impl Threshold {
    /// That value. It is infinite at the start of the curves.
    pub fn score(self) -> f64 {
        self.score
    }

    /// The share of the negative rows that is called positive.
    pub fn false_positive_rate(self) -> f64 {
        self.false_positive_rate
    }

    /// The share of the positive rows that is called positive: the true positive rate.
    pub fn recall(self) -> f64 {
        self.recall
    }

    /// The share of the rows called positive that are, or 1 if none is.
    pub fn precision(self) -> f64 {
        self.precision
    }
}

impl Ranking {
    /// Takes each row's score, target and weight.
    pub(crate) fn new(rows: impl IntoIterator<Item = (f64, f64, f64)>) -> Result<Self> {
        Self::of_weighted(rows.into_iter().filter(|row| row.2 > 0.0).collect())
    }

    fn of_weighted(mut rows: Vec<(f64, f64, f64)>) -> Result<Self> {
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut positive, mut negative) = (0.0, 0.0);
        let mut thresholds = vec![Threshold {
            score: f64::INFINITY,
            false_positive_rate: 0.0,
            recall: 0.0,
            precision: 1.0,
        }];
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            for (_, target, weight) in tied {
                (positive, negative) = (
                    positive + weight * target,
                    negative + weight * (1.0 - target),
                );
            }
            thresholds.push(Threshold {
                score: tied[0].0,
                false_positive_rate: negative,
                recall: positive,
                precision: positive / (positive + negative),
            });
        }
        ensure!(
            positive > 0.0 && negative > 0.0,
            Classes,
            "a ranking needs rows of both classes, but these have one: measure on more rows"
        );
        thresholds.iter_mut().for_each(|at| {
            (at.false_positive_rate, at.recall) =
                (at.false_positive_rate / negative, at.recall / positive)
        });
        Ok(Self {
            thresholds,
            event: None,
        })
    }

    /// The points of the ROC curve and of the precision-recall curve, from the highest score down.
    pub fn thresholds(&self) -> &[Threshold] {
        &self.thresholds
    }

    /// The area under the ROC curve: the chance that a positive row outscores a negative one, with a tie as a half.
    pub fn auc(&self) -> f64 {
        self.thresholds
            .windows(2)
            .map(|at| {
                (at[1].false_positive_rate - at[0].false_positive_rate)
                    * (at[0].recall + at[1].recall)
                    / 2.0
            })
            .sum()
    }

    /// The mean of the precision at each positive row's score.
    pub fn average_precision(&self) -> f64 {
        self.thresholds
            .windows(2)
            .map(|at| (at[1].recall - at[0].recall) * at[1].precision)
            .sum()
    }
}
