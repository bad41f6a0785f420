//! What a direction does to each row's margins, beyond rounding. It separates the classes if some rise and none falls.

use crate::kernel::Precision;
use crate::solver::risk::{JointRisk, Shard, Tie};

/// A margin has risen once it is this many times its rounding.
const CLEAR_GAIN: f64 = 16.0;

/// Counts of one class's rows.
#[derive(Clone, Copy, Default)]
pub(super) struct ClassGains {
    pub rows: f64,
    /// Those whose margin over some other class rises.
    pub on_some_rival: f64,
    pub on_all_rivals: f64,
}

pub(super) struct Gains {
    pub classes: Vec<ClassGains>,
    /// Whether some row loses. The counts have then stopped short.
    has_loser: bool,
}

impl Gains {
    pub fn separate(&self) -> bool {
        !self.has_loser && self.classes.iter().any(|class| class.on_some_rival > 0.0)
    }

    /// The form in which shards add them up.
    pub fn into_sums(self) -> Vec<f64> {
        let mut sums = Vec::new();
        for class in self.classes {
            sums.extend([class.rows, class.on_some_rival, class.on_all_rivals]);
        }
        sums.push(f64::from(self.has_loser));
        sums
    }

    pub fn from_sums(sums: &[f64]) -> Self {
        let (classes, losers) = sums.as_chunks();
        let class = |&[rows, on_some_rival, on_all_rivals]: &[f64; 3]| ClassGains {
            rows,
            on_some_rival,
            on_all_rivals,
        };
        Self {
            classes: classes.iter().map(class).collect(),
            has_loser: losers[0] > 0.0,
        }
    }
}

/// What a direction separates, if some of a joint loss's margins rise along it and none falls.
pub(super) fn separated_by_margins(
    joint: &JointRisk<'_>,
    direction: &[f64],
) -> Option<&'static str> {
    let mut some_rise = false;
    let mut all_rise = true;
    let mut none_falls = true;
    joint.margins(direction, f64::EPSILON, &mut |margin, noise| {
        some_rise |= margin > CLEAR_GAIN * noise;
        all_rise &= margin > CLEAR_GAIN * noise;
        none_falls &= margin >= -noise;
    });
    if !(some_rise && none_falls) {
        return None;
    }
    Some(match (&joint.tie, all_rise) {
        (Tie::Thresholds(_), true) => "each class from the next completely",
        (Tie::Thresholds(_), false) => "some rows from the classes below or above them",
        (Tie::Strata(_), true) => "the cases from the controls in every stratum",
        (Tie::Strata(_), false) => "some cases from the controls of their strata",
    })
}

impl Shard<'_> {
    /// A row's class, or `None` if its soft target counts for both.
    fn class(&self, row: usize) -> Option<usize> {
        let target = self.data.targets.get(row);
        (target.fract() == 0.0).then_some(target as usize)
    }

    /// It stops at the first row that loses.
    pub(super) fn count_gains(&self, direction: &[f64]) -> Gains {
        let count = self.data.classes();
        let mut classes = vec![ClassGains::default(); count];
        let mut changes = vec![0.0; count];
        let mut noise = vec![0.0; count];
        // A single score is the second class's, against 0 for the first.
        let first_scored = count - self.layout().outputs;
        for row in 0..self.rows() {
            changes.fill(0.0);
            noise.fill(0.0);
            self.add_score_changes(
                row,
                direction,
                f64::EPSILON,
                &mut changes[first_scored..],
                &mut noise[first_scored..],
            );
            let class = self.class(row);
            let own = class.unwrap_or(0);
            let mut risen = 0;
            let mut none_falls = true;
            for rival in (0..count).filter(|&rival| rival != own) {
                let margin = changes[own] - changes[rival];
                let rounding = noise[own] + noise[rival];
                risen += usize::from(margin > CLEAR_GAIN * rounding);
                none_falls &= margin >= -rounding;
            }
            // What a soft target gains as one class, it loses as the other.
            if !none_falls || (risen > 0 && class.is_none()) {
                return Gains {
                    classes,
                    has_loser: true,
                };
            }
            classes[own].rows += 1.0;
            classes[own].on_some_rival += f64::from(risen > 0);
            classes[own].on_all_rivals += f64::from(risen == count - 1);
        }
        Gains {
            classes,
            has_loser: false,
        }
    }

    /// A Gram matrix that sees each margin which is below `limit` at `w`, for some columns and the intercept.
    pub(super) fn near_gram(&self, w: &[f64], limit: f64, columns: &[usize]) -> Vec<f64> {
        let outputs = self.layout().outputs;
        let hessians = self.collect_hessians(w, None, None, |rows, scores, out| {
            let count = rows.len();
            out.hessians.resize(count, outputs);
            for (i, class) in rows.map(|row| self.class(row)).enumerate() {
                match class {
                    Some(own) if outputs > 1 => {
                        // This is the Hessian of a softmax that gives the near classes equal probabilities.
                        let near =
                            |k: usize| scores[own * count + i] - scores[k * count + i] < limit;
                        let share = 1.0 / (0..outputs).filter(|&k| near(k)).count() as f64;
                        for k in 0..outputs {
                            let p = if near(k) { share } else { 0.0 };
                            out.hessians.diagonal[k * count + i] = p * (1.0 - p);
                            out.hessians.couplings[k * count + i] = p;
                        }
                    }
                    Some(own) => {
                        let log_odds = self.info.properties.link_or_logit().log_odds(scores[i]);
                        out.hessians.diagonal[i] =
                            f64::from(log_odds * (2.0 * own as f64 - 1.0) < limit);
                    }
                    None => out.hessians.diagonal[i] = 1.0,
                }
            }
        });
        let design = if columns.len() == self.layout().features {
            self.design.clone()
        } else {
            self.design.select_columns(columns)
        };
        self.hessian(&hessians, &design, Precision::Full)
            .data
            .into()
    }
}
