//! The loss of conditional logistic regression: in each stratum, a softmax over all the ways to choose its number of cases.

use std::ops::Range;

use super::distribution::LinkFunction;
use super::flips::{Flips, Jet, even_score};
use super::joint::{Expansion, JointLoss};
use crate::kernel::parallel;

/// A row's loss takes as long as this many multiply-adds.
const ROW_WORK: usize = 200;

/// The place in a row's entry of its chance of flipping, given the number of cases.
const GIVEN: usize = 2;

/// Some cases, and then some controls. There is one or more of each.
#[derive(Clone)]
pub(crate) struct Stratum {
    pub rows: Range<usize>,
    pub cases: usize,
    /// What its loss counts for in the mean.
    pub share: f64,
}

impl Stratum {
    /// The row that is alone on its side, if there is one.
    fn lone_row(&self) -> Option<usize> {
        match (self.cases, self.rows.len() - self.cases) {
            (1, _) => Some(0),
            (cases, 1) => Some(cases),
            _ => None,
        }
    }

    /// Whether a higher score makes its `n`th row more likely to flip, or less.
    fn sign(&self, n: usize) -> f64 {
        if n < self.cases { -1.0 } else { 1.0 }
    }

    /// The places of its lowest case and its highest control.
    fn closest(&self, scores: &[f64]) -> [usize; 2] {
        let first = self.rows.start + self.cases;
        let by_score = |a: &usize, b: &usize| scores[*a].total_cmp(&scores[*b]);
        [
            (self.rows.start..first).min_by(by_score),
            (first..self.rows.end).max_by(by_score),
        ]
        .map(|row| row.unwrap_or(first))
    }
}

/// A row's entry in an [`Expansion`] starts with its chances of flipping and of staying, and that of flipping given the
/// number of cases. `flips.rs` explains them.
pub(crate) struct ConditionalLoss {
    /// They cover the rows in order.
    pub strata: Vec<Stratum>,
}

impl ConditionalLoss {
    /// The loss of some strata, each of which stands for `inflation` strata.
    pub fn on_strata(&self, places: &[usize], inflation: &[f64]) -> Self {
        let mut end = 0;
        let moved = |(&place, inflation): (&usize, &f64)| {
            let start = end;
            let Stratum { rows, cases, share } = &self.strata[place];
            end += rows.len();
            Stratum {
                rows: start..end,
                cases: *cases,
                share: share * inflation,
            }
        };
        Self {
            strata: places.iter().zip(inflation).map(moved).collect(),
        }
    }
}

/// The mean loss of some strata, and their rows' entries.
fn expand_strata(strata: &[Stratum], scores: &[f64]) -> (f64, Vec<[f64; 5]>) {
    let mut flips = Flips::<0>::default();
    let mut scratch = Vec::new();
    let mut value = 0.0;
    let mut rows = Vec::with_capacity(strata.iter().map(|stratum| stratum.rows.len()).sum());
    for stratum in strata {
        let own = &scores[stratum.rows.clone()];
        own.clone_into(&mut scratch);
        let even = even_score(&mut scratch, stratum.cases);
        // Minus the logarithm of the chance that no row flips.
        let mut surprise = 0.0;
        flips.chances.clear();
        for (n, score) in own.iter().enumerate() {
            let log_odds = stratum.sign(n) * (score - even);
            let e = (-log_odds.abs()).exp();
            let likelier = (1.0 + e).recip();
            surprise += log_odds.max(0.0) + e.ln_1p();
            let rarer = e * likelier;
            let chances = if log_odds > 0.0 {
                [likelier, rarer]
            } else {
                [rarer, likelier]
            };
            flips.chances.push(chances.map(Jet::constant));
        }
        let log_odds_of_others = flips.condition(stratum.cases).ln() + surprise;
        value += stratum.share * LinkFunction::Logit.above(log_odds_of_others).value;
        let entry = |([flips, stays], given): (&[Jet<0>; 2], &Jet<0>)| {
            [flips.value, stays.value, given.value.min(1.0), 0.0, 0.0]
        };
        rows.extend(flips.chances.iter().zip(&flips.conditional).map(entry));
    }
    (value, rows)
}

impl JointLoss for ConditionalLoss {
    fn expand(&self, scores: Vec<f64>) -> Expansion {
        let part = |strata: Range<usize>| expand_strata(&self.strata[strata], &scores);
        let (value, rows) = parallel::reduce(
            0..self.strata.len(),
            parallel::parts(ROW_WORK * scores.len(), scores.len() / 2),
            &part,
            |mut a, b| {
                a.1.extend(b.1);
                (a.0 + b.0, a.1)
            },
        );
        let mut slopes = Vec::with_capacity(rows.len());
        let mut diagonal = Vec::with_capacity(rows.len());
        for stratum in &self.strata {
            for (n, &[_, _, flips, ..]) in rows[stratum.rows.clone()].iter().enumerate() {
                slopes.push(stratum.share * stratum.sign(n) * flips);
                diagonal.push(stratum.share * flips * (1.0 - flips));
            }
        }
        Expansion {
            scores,
            value,
            slopes,
            diagonal,
            rows,
            is_near: false,
        }
    }

    /// Its diagonal marks the rows that are near one of the other side.
    fn expand_near(&self, scores: Vec<f64>, limit: f64) -> Expansion {
        let mut diagonal = Vec::with_capacity(scores.len());
        for stratum in &self.strata {
            let [case, control] = stratum.closest(&scores).map(|row| scores[row]);
            let margin = |(n, score): (usize, &f64)| {
                if n < stratum.cases {
                    score - control
                } else {
                    case - score
                }
            };
            diagonal.extend(
                scores[stratum.rows.clone()]
                    .iter()
                    .enumerate()
                    .map(|row| f64::from(margin(row) < limit)),
            );
        }
        Expansion {
            scores,
            diagonal,
            is_near: true,
            ..Expansion::default()
        }
    }

    fn multiply(&self, at: &Expansion, changes: &mut [f64]) {
        let mut flips = Flips::<1>::default();
        for stratum in &self.strata {
            let own = &mut changes[stratum.rows.clone()];
            if at.is_near {
                centre_marked(own, &at.diagonal[stratum.rows.clone()]);
                continue;
            }
            let rows = &at.rows[stratum.rows.clone()];
            if let Some(lone) = stratum.lone_row() {
                multiply_softmax(own, rows, lone, stratum.share);
                continue;
            }
            flips.chances.clear();
            for (n, (&[flip, stay, ..], change)) in rows.iter().zip(&*own).enumerate() {
                let slope = stratum.sign(n) * flip * stay * change;
                flips.chances.push([
                    Jet {
                        value: flip,
                        slopes: [slope],
                    },
                    Jet {
                        value: stay,
                        slopes: [-slope],
                    },
                ]);
            }
            flips.condition(stratum.cases);
            for (n, (change, given)) in own.iter_mut().zip(&flips.conditional).enumerate() {
                *change = stratum.share * stratum.sign(n) * given.slopes[0];
            }
        }
    }

    /// The rule for a softmax: no choice of cases loses over half of its probability. The one with the least changes loses most.
    fn is_dual_feasible(&self, at: &Expansion, changes: &[f64]) -> bool {
        let mut open = Vec::new();
        self.strata.iter().all(|stratum| {
            let mut mean = 0.0;
            let mut cases = 0;
            open.clear();
            // A row that cannot flip is on its own side in every choice.
            for (n, row) in stratum.rows.clone().enumerate() {
                let flips = at.rows[row][GIVEN];
                let can_flip = flips > 0.0;
                if !can_flip {
                    continue;
                }
                let chance_of_a_case = if n < stratum.cases {
                    1.0 - flips
                } else {
                    flips
                };
                mean += changes[row] * chance_of_a_case;
                cases += usize::from(n < stratum.cases);
                open.push(changes[row]);
            }
            open.sort_unstable_by(f64::total_cmp);
            mean - open[..cases].iter().sum::<f64>() <= 0.5
        })
    }

    fn margins(&self, changes: &[f64], noise: &[f64], visit: &mut dyn FnMut(f64, f64)) {
        for stratum in &self.strata {
            let [case, control] = stratum.closest(changes);
            for (n, row) in stratum.rows.clone().enumerate() {
                let other = if n < stratum.cases { control } else { case };
                visit(
                    stratum.sign(n) * (changes[other] - changes[row]),
                    noise[other] + noise[row],
                );
            }
        }
    }
}

/// The product for a stratum in which one row changes places with a `lone` one, or none does.
fn multiply_softmax(changes: &mut [f64], rows: &[[f64; 5]], lone: usize, share: f64) {
    let base = changes[lone];
    let mut mean = 0.0;
    let mut total = 0.0;
    for (change, row) in changes.iter().zip(rows) {
        mean += row[GIVEN] * (change - base);
    }
    for (n, (change, row)) in changes.iter_mut().zip(rows).enumerate() {
        *change = if n == lone {
            0.0
        } else {
            share * row[GIVEN] * (*change - base - mean)
        };
        total += *change;
    }
    changes[lone] = -total;
}

/// Takes their mean from the changes that are marked with a 1, and clears the others.
fn centre_marked(changes: &mut [f64], marks: &[f64]) {
    // Taking out one of them first leaves exact zeros where all are the same.
    let base = marks
        .iter()
        .position(|&mark| mark > 0.0)
        .map_or(0.0, |first| changes[first]);
    for (change, mark) in changes.iter_mut().zip(marks) {
        *change = mark * (*change - base);
    }
    let mean = changes.iter().sum::<f64>() / marks.iter().sum::<f64>().max(1.0);
    for (change, mark) in changes.iter_mut().zip(marks) {
        *change -= mark * mean;
    }
}
