use crate::losses::Derivatives;
use crate::measures::Ranking;
use crate::outcomes::Result;
use crate::solver::Shard;

/// What cross-validation minimises on the held-out rows, with their weights and offsets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Criterion {
    /// The learner's own loss: for logistic and softmax regression, the log-loss.
    #[default]
    Loss,
    /// The share of rows that are misclassified.
    ErrorRate,
    /// 1 minus the area under the ROC curve, for two classes.
    OneMinusAuc,
}

impl Criterion {
    /// Takes the tested rows' scores with their offsets. All but the AUC add up over shards.
    pub(crate) fn measure(self, test: &Shard<'_>, scores: &[f64]) -> Result<f64> {
        let rows = 0..test.rows();
        let (outputs, target) = (test.layout().outputs, |row| test.data.targets.get(row));
        let binary = !test.layout().is_multinomial();
        let score = |row: usize, k: usize| scores[k * rows.len() + row];
        Ok(match self {
            Criterion::Loss => {
                let mut at = Derivatives::default();
                test.loss_at(rows.clone(), scores, &mut at);
                test.mean(rows.clone(), &at.values)
            }
            Criterion::ErrorRate => {
                let winner = |row| {
                    (1..outputs).fold(0, |best, k| {
                        if score(row, k) > score(row, best) {
                            k
                        } else {
                            best
                        }
                    })
                };
                let wrong = |row| {
                    if binary {
                        (target(row)
                            - f64::from(
                                score(row, 0) > test.info.properties.link_or_logit().median(),
                            ))
                        .abs()
                    } else {
                        f64::from(winner(row) as f64 != target(row))
                    }
                };
                test.mean(rows.clone(), &rows.clone().map(wrong).collect::<Vec<_>>())
            }
            Criterion::OneMinusAuc => {
                let odds = |row| {
                    if binary {
                        score(row, 0)
                    } else {
                        score(row, 1) - score(row, 0)
                    }
                };
                1.0 - Ranking::new(
                    rows.clone()
                        .map(|row| (odds(row), target(row), test.data.weight(row))),
                )?
                .auc()
            }
        })
    }
}
