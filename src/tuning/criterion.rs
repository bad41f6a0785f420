use crate::learners::Family;
use crate::learners::multiclass::Members;
use crate::losses::Derivatives;
use crate::measures::Ranking;
use crate::outcomes::{Result, ensure};
use crate::solver::Shard;

/// What cross-validation minimises on the held-out rows, with their weights and offsets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Criterion {
    /// The learner's own loss: for logistic, softmax and ordinal regression, the log-loss. For a strategy or a
    /// [`Multilabel`](crate::Multilabel) it is the mean over the binary problems, each by the weight of its rows.
    #[default]
    Loss,
    /// The share of rows that are misclassified. For a `Multilabel` it is the mean over the labels, or the Hamming loss.
    ErrorRate,
    /// 1 minus the area under the ROC curve, for two classes. For a `Multilabel` it is the mean over the labels.
    OneMinusAuc,
}

impl Criterion {
    pub(super) fn check(self, family: &Family<'_>, classes: usize) -> Result<()> {
        match family {
            Family::Members(_, Members::Labels(_)) => {}
            Family::Conditional(_) => ensure!(
                self == Self::Loss,
                Unsupported,
                "a conditional model only compares rows within a stratum, and so has no error rate or AUC: use `Criterion::Loss`"
            ),
            _ => ensure!(
                self != Self::OneMinusAuc || classes == 2,
                Classes,
                "`OneMinusAuc` needs two classes, but the labels have {classes}"
            ),
        }
        Ok(())
    }

    /// Takes the tested rows' scores with their offsets, one output after the other. All but the AUC add up over shards.
    pub(crate) fn measure(self, test: &Shard<'_>, scores: &[f64]) -> Result<f64> {
        let rows = 0..test.rows();
        match self {
            Self::Loss => {
                let mut at = Derivatives::default();
                test.loss_at(rows.clone(), scores, &mut at);
                Ok(test.mean(rows, &at.values))
            }
            Self::ErrorRate => {
                let errors = Vec::from_iter(rows.clone().map(|row| error(test, scores, row)));
                Ok(test.mean(rows, &errors))
            }
            Self::OneMinusAuc => {
                let odds = |row: usize| {
                    if test.layout().is_multinomial() {
                        scores[test.rows() + row] - scores[row]
                    } else {
                        scores[row]
                    }
                };
                let ranked =
                    rows.map(|row| (odds(row), test.data.targets.get(row), test.data.weight(row)));
                Ok(1.0 - Ranking::new(ranked)?.auc())
            }
        }
    }
}

/// The share of a row that is misclassified, which is 0 or 1 unless its target is soft.
fn error(test: &Shard<'_>, scores: &[f64], row: usize) -> f64 {
    let target = test.data.targets.get(row);
    if !test.layout().is_multinomial() {
        let is_event = scores[row] > test.info.properties.link_or_logit().median();
        return (target - f64::from(is_event)).abs();
    }
    let score = |class: usize| scores[class * test.rows() + row];
    let mut winner = 0;
    for class in 1..test.layout().outputs {
        if score(class) > score(winner) {
            winner = class;
        }
    }
    f64::from(winner as f64 != target)
}
