//! Every loss that can be separated falls as its *margins* rise. Each margin is one score less another.

use super::definition::{Risk, Structure};
use super::joint::{JointRisk, Tie};
use super::shard::Shard;
use crate::kernel::Precision;
use crate::outcomes::Result;

/// The margins of some rows. Their vectors hold the scores, one output after the other, then any thresholds, then a zero.
pub(crate) struct Margins<'a> {
    shard: &'a Shard<'a>,
    joint: Option<&'a JointRisk<'a>>,
}

impl dyn Risk + '_ {
    /// Adds a term over all margins. It may keep some `vectors` of scores.
    pub fn sum_margins(
        &self,
        vectors: usize,
        term: &(dyn Fn(&Margins<'_>) -> Vec<f64> + Sync),
    ) -> Result<Vec<f64>> {
        match self.structure() {
            Structure::Sum(rows) => {
                let bytes = vectors * self.layout().outputs * size_of::<f64>();
                rows.sum_curvature(bytes, &|shard| term(&Margins { shard, joint: None }))
            }
            Structure::Joint(joint) => Ok(term(&Margins {
                shard: &joint.own,
                joint: Some(joint),
            })),
        }
    }
}

impl Margins<'_> {
    fn scores(&self) -> usize {
        self.shard.rows() * self.shard.layout().outputs
    }

    /// The length of a vector.
    pub fn places(&self) -> usize {
        self.scores() + self.joint.map_or(0, |joint| joint.info.thresholds) + 1
    }

    /// The vector of the changes along `z`.
    pub fn changes(&self, z: &[f64]) -> Vec<f64> {
        let mut changes = match self.joint {
            Some(joint) => joint.changes(z),
            None => self
                .shard
                .design
                .scores(z, self.shard.layout().outputs, Precision::Full),
        };
        changes.push(0.0);
        changes
    }

    /// The transpose of that.
    pub fn correlate(&self, factors: &[f64]) -> Vec<f64> {
        let factors = &factors[..self.places() - 1];
        match self.joint {
            Some(joint) => joint.correlate(factors),
            None => self.shard.correlate(factors),
        }
    }

    /// Visits each stored entry of the matrix behind [`changes`](Self::changes): its place, its unknown and its value.
    pub fn for_each_entry(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let rows = self.shard.rows();
        let own = self.shard.layout();
        let layout = self.joint.map_or(own, |joint| joint.info.layout());
        for row in 0..rows {
            self.shard.design.for_each_with_intercept(row, |column, x| {
                let column = if column == own.features {
                    layout.features
                } else {
                    column
                };
                for output in 0..layout.outputs {
                    visit(output * rows + row, layout.unknown(column, output), x);
                }
            });
        }
        for (n, unknown) in (own.coefficients()..layout.coefficients()).enumerate() {
            visit(self.scores() + n, unknown, 1.0);
        }
    }

    /// Visits each margin, as the place whose rise lowers the loss and the one whose rise raises it.
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        let rows = self.shard.rows();
        let outputs = self.shard.layout().outputs;
        let zero = self.places() - 1;
        match self.joint.map(|joint| &joint.tie) {
            Some(Tie::Thresholds(loss)) => {
                for (row, rank) in loss.ranks.iter().map(|&rank| usize::from(rank)).enumerate() {
                    let [lower, upper] = loss.ends(rank).map(|end| end.map_or(zero, |n| rows + n));
                    if rank > 0 {
                        visit(row, lower);
                    }
                    if rank + 1 < loss.order.len() {
                        visit(upper, row);
                    }
                }
            }
            Some(Tie::Strata(loss)) => {
                for stratum in &loss.strata {
                    let first_control = stratum.rows.start + stratum.cases;
                    for case in stratum.rows.start..first_control {
                        for control in first_control..stratum.rows.end {
                            visit(case, control);
                        }
                    }
                }
            }
            None if outputs > 1 => {
                for row in 0..rows {
                    let own = self.shard.data.targets.get(row) as usize;
                    for rival in (0..outputs).filter(|&class| class != own) {
                        visit(own * rows + row, rival * rows + row);
                    }
                }
            }
            None => {
                // A soft target is a row of each class.
                for row in 0..rows {
                    let target = self.shard.data.targets.get(row);
                    if target > 0.0 {
                        visit(row, zero);
                    }
                    if target < 1.0 {
                        visit(zero, row);
                    }
                }
            }
        }
    }
}
