//! Rounds of a ridge fit and an expansion around it, until the criterion stops falling.

use super::columns::{Columns, Role};
use super::laplace::{Criterion, Expansion};
use super::ridge::{NO_BOUNDS, RidgeFit};
use super::scoring::minimize;
use super::terms::BlockKind;
use crate::outcomes::{Report, Result, ensure};

const MOST_ROUNDS: usize = 200;

/// A step's length, as a multiple of the proposed one.
const SHORTEST: f64 = 1.0 / 32.0;
const LONGEST: f64 = 4.0;

/// The gains in log-likelihood at which to stop. A curve hardly shows a small change in its strength, while a mixed model's
/// coefficients are to be within a thousandth of their errors.
const ENOUGH: f64 = 3e-3;
const ENOUGH_IF_MIXED: f64 = 1e-7;

/// A gain below this is no evidence for anything, so it need not be had if no step finds it.
const NEGLIGIBLE: f64 = 0.1;

/// At its floor, a variance gives a block's best-known column so many degrees of freedom. It then counts as zero.
const LEAST_FREEDOM: f64 = 1e-7;

/// A variance of zero is fitted as this share of its floor, which leaves coefficients far below the tolerance.
const ZERO: f64 = 1e-6;

/// A curve's line has a variance of 1 over the rows, so this variance leaves it all but free.
pub(super) const FREE_LINE: f64 = 1.0;

pub(super) struct Search<'a> {
    pub columns: &'a Columns<'a>,
    pub criterion: Criterion<'a>,
    pub inner: RidgeFit<'a>,
    /// On the total loss, for each column without a variance.
    pub ridges: &'a [f64],
    pub bounds: &'a [[f64; 2]],
    /// Each variance counts as zero there.
    pub floors: Vec<f64>,
}

#[derive(Clone)]
pub(super) struct Point {
    pub variances: Vec<f64>,
    /// All coefficients, and then the intercepts.
    pub w: Vec<f64>,
    /// Each block's effective degrees of freedom, as the latest expansion had them.
    pub freedoms: Vec<f64>,
}

/// A ridge fit with the criterion there, and the point that its expansion proposes.
struct Visit {
    point: Point,
    value: f64,
    next: Point,
    gain: f64,
}

impl Visit {
    /// The proposed change in each variance, by how much its block counts.
    fn moves(&self) -> impl Iterator<Item = f64> {
        let variances = self.point.variances.iter().zip(&self.next.variances);
        variances
            .zip(&self.next.freedoms)
            .map(|((now, next), freedom)| (next - now) / (next + now) * freedom.max(0.1).sqrt())
    }
}

impl Point {
    /// A `length` above 1 goes past the other.
    fn toward(&self, other: &Self, length: f64, floors: &[f64]) -> Self {
        if length == 1.0 {
            return other.clone();
        }
        let between = |a: f64, b: f64| a + length * (b - a);
        let variance = |((a, b), floor): ((&f64, &f64), &f64)| {
            between(a.sqrt(), b.sqrt())
                .max(0.5 * a.min(*b).sqrt())
                .powi(2)
                .max(*floor)
        };
        Self {
            variances: self
                .variances
                .iter()
                .zip(&other.variances)
                .zip(floors)
                .map(variance)
                .collect(),
            w: self
                .w
                .iter()
                .zip(&other.w)
                .map(|(&a, &b)| between(a, b))
                .collect(),
            freedoms: other.freedoms.clone(),
        }
    }
}

impl Search<'_> {
    /// The sum of the weights.
    fn cases(&self) -> f64 {
        self.criterion.weight_unit * self.criterion.data.rows() as f64
    }

    pub fn enough(&self) -> f64 {
        /// The criterion is a sum over the rows, and has about so many digits.
        const ROUNDING: f64 = 1e-12;
        (if self.columns.is_mixed {
            ENOUGH_IF_MIXED
        } else {
            ENOUGH
        })
        .max(ROUNDING * self.cases())
    }

    pub fn unknowns_in(&self, w: &[f64]) -> Vec<f64> {
        self.criterion
            .unknowns
            .places
            .iter()
            .map(|&place| w[place])
            .collect()
    }

    pub fn with_unknowns(&self, w: &[f64], unknowns: &[f64]) -> Vec<f64> {
        let mut w = w.to_vec();
        self.criterion
            .unknowns
            .places
            .iter()
            .zip(unknowns)
            .for_each(|(&place, &value)| w[place] = value);
        w
    }

    fn held_scores(&self, w: &[f64]) -> Option<Vec<f64>> {
        let Criterion { rows, unknowns, .. } = &self.criterion;
        let held = &unknowns.places[unknowns.integrated..];
        (!held.is_empty())
            .then(|| rows.last_scores(&Vec::from_iter(held.iter().map(|&place| w[place]))))
    }

    pub fn scores(&self, w: &[f64]) -> Vec<f64> {
        self.inner.scores(w, self.held_scores(w))
    }

    pub fn expansion(&self, w: &[f64]) -> Result<Expansion<'_>> {
        let layout = self.columns.layout;
        let given = self
            .columns
            .with_role(|role| matches!(role, Role::Given { .. }));
        let penalty = |column: usize| {
            0.5 * self.ridges[column] * w[layout.span(column)].iter().map(|w| w * w).sum::<f64>()
        };
        self.criterion.expansion(
            self.unknowns_in(w),
            &self.scores(w),
            given.into_iter().map(penalty).sum(),
        )
    }

    /// The variances at a local minimum of the criterion, with coefficients near theirs. Bounds are left aside.
    pub fn run(&mut self, w: &[f64]) -> Result<Point> {
        let (floors, first) = self.start(w)?;
        self.floors = floors;
        let mut here = self.visit(first, f64::INFINITY, &self.floors)?;
        let least = self.with_free_lines(&here.next.freedoms);
        if least != self.floors {
            here.next
                .variances
                .iter_mut()
                .zip(&least)
                .for_each(|(variance, least)| *variance = variance.max(*least));
            here = self.visit(here.next, here.gain, &least)?;
        }
        if self.columns.is_mixed {
            self.descend(here, &least)
        } else {
            self.iterate(here, &least)
        }
    }

    /// Follows the proposals to their fixed point. The steps shorten where they swing to and fro.
    fn iterate(&self, mut here: Visit, least: &[f64]) -> Result<Point> {
        let mut length = 1.0;
        for _ in 0..MOST_ROUNDS {
            if here.gain <= self.enough() {
                return Ok(here.next);
            }
            // Two optima that each propose the other have a border between them, and the steps have closed in on that.
            if length < SHORTEST {
                return Ok(here.point);
            }
            let next = self.visit(
                here.point.toward(&here.next, length, least),
                here.gain,
                least,
            )?;
            let agreement: f64 = here.moves().zip(next.moves()).map(|(a, b)| a * b).sum();
            length = if agreement < 0.0 && next.gain > 0.5 * here.gain {
                0.5 * length
            } else {
                (1.25 * length).min(1.0)
            };
            here = next;
        }
        self.unsettled(here)
    }

    /// Follows the proposals as far as they lower the criterion.
    fn descend(&self, mut here: Visit, least: &[f64]) -> Result<Point> {
        let mut length = 1.0;
        for _ in 0..MOST_ROUNDS {
            if here.gain <= self.enough() {
                return Ok(here.next);
            }
            let trial = self.visit(
                here.point.toward(&here.next, length, least),
                here.gain,
                least,
            )?;
            if trial.value < here.value {
                // The expansion leaves out how the log-determinant curves, which in small groups is much. The gain that this step
                // has had shows the length that would have been best, and the next takes that (Barzilai and Borwein 1988).
                let curvature =
                    (2.0 * length - (here.value - trial.value) / here.gain) / (length * length);
                length = curvature.clamp(LONGEST.recip(), LONGEST).recip();
                here = trial;
            } else if length > SHORTEST {
                length = (0.5 * length).min(1.0);
            } else {
                break;
            }
        }
        self.unsettled(here)
    }

    fn unsettled(&self, last: Visit) -> Result<Point> {
        // An expansion takes such columns' coefficients as fixed, and so can promise what they undo.
        let has_given = self
            .columns
            .roles
            .iter()
            .any(|role| matches!(role, Role::Given { .. }));
        ensure!(
            last.gain < NEGLIGIBLE || has_given,
            NotConverged,
            "the terms' own penalties did not settle: look for a term that all but separates the classes, and leave it out. For groups, `ridge(..)` is steadier than `(1 | ..)`"
        );
        Ok(last.point)
    }

    /// The least that each variance may be. A curve shrinks to a line before it shrinks to nothing, so one that clearly bends keeps
    /// its slope, as it does in mgcv. The block of its bends follows that of its line.
    fn with_free_lines(&self, freedoms: &[f64]) -> Vec<f64> {
        let is_free = |block: usize| {
            self.columns.blocks[block].kind == BlockKind::Line
                && freedoms.get(block + 1).is_some_and(|&bends| bends > 1.0)
        };
        (0..freedoms.len())
            .map(|block| {
                if is_free(block) {
                    FREE_LINE
                } else {
                    self.floors[block]
                }
            })
            .collect()
    }

    /// The floors, and the first point. It is sought from variances at which half of each block's columns count, since a wiggly
    /// curve can have a second optimum at a straight line.
    fn start(&self, w: &[f64]) -> Result<(Vec<f64>, Point)> {
        let expansion = self.expansion(w)?;
        let of_block = |block: &Vec<usize>| {
            let mut known = Vec::from_iter(
                block
                    .iter()
                    .map(|&unknown| expansion.curvature.at(unknown))
                    .filter(|own| own.is_normal()),
            );
            known.sort_unstable_by(f64::total_cmp);
            known.last().map_or((1.0, 1.0), |most| {
                (LEAST_FREEDOM / most, known[known.len() / 2].recip())
            })
        };
        let (floors, variances): (Vec<_>, Vec<_>) =
            self.criterion.unknowns.blocks.iter().map(of_block).unzip();
        let proposal = minimize(
            &expansion,
            expansion.factored(variances),
            &floors,
            NEGLIGIBLE,
        );
        Ok((
            floors,
            Point {
                variances: proposal.variances,
                w: self.with_unknowns(w, &proposal.unknowns),
                freedoms: proposal.freedoms,
            },
        ))
    }

    /// The fit has to be closer than the `gain` that is at stake: far closer where the criterion's values are compared.
    fn visit(&self, mut point: Point, gain: f64, least: &[f64]) -> Result<Visit> {
        let share = if self.columns.is_mixed { 1e-3 } else { 3e-2 };
        let tolerance = (share * gain / self.cases()).clamp(1e-12, 1e-2 * share);
        let penalty_of = |column: usize| match self.columns.roles[column] {
            Role::Own(block) => (point.variances[block].recip() / self.cases(), NO_BOUNDS),
            Role::Given { .. } => (self.ridges[column] / self.cases(), self.bounds[column]),
            _ => (
                self.columns.ridge_in_search(column, self.ridges[column]) / self.cases(),
                NO_BOUNDS,
            ),
        };
        let held = self.held_scores(&point.w);
        self.inner
            .solve(&mut point.w, held, &penalty_of, Some(tolerance))?;

        let expansion = self.expansion(&point.w)?;
        let at = expansion.factored(point.variances.clone());
        let expansion = if self.columns.is_mixed {
            expansion.tilted(&at)
        } else {
            expansion
        };
        let value = expansion.minimum(&at).value_here;
        let proposal = minimize(&expansion, at, least, self.enough());
        let next = Point {
            w: self.with_unknowns(&point.w, &proposal.unknowns),
            variances: proposal.variances,
            freedoms: proposal.freedoms,
        };
        Ok(Visit {
            point,
            value,
            next,
            gain: value - proposal.value,
        })
    }

    pub fn is_zero(&self, point: &Point, block: usize) -> bool {
        point.variances[block] <= 2.0 * self.floors[block]
    }

    /// The ridge fit within its bounds, to the learner's tolerance.
    fn solve(&self, point: &mut Point) -> Result<Report> {
        let variance = |block: usize| {
            if self.is_zero(point, block) {
                ZERO * self.floors[block]
            } else {
                point.variances[block]
            }
        };
        let variances = Vec::from_iter((0..self.floors.len()).map(variance));
        let penalty_of = |column: usize| match self.columns.roles[column] {
            Role::Own(block) => (variances[block].recip() / self.cases(), self.bounds[column]),
            _ => (self.ridges[column] / self.cases(), self.bounds[column]),
        };
        let held = self.held_scores(&point.w);
        let report = self.inner.solve(&mut point.w, held, &penalty_of, None)?;
        for block in (0..variances.len()).filter(|&block| variances[block] < self.floors[block]) {
            point.freedoms[block] = 0.0;
            for &column in &self.columns.blocks[block].columns {
                let [lower, upper] = self.bounds[column];
                point.w[self.columns.layout.span(column)].fill(0.0_f64.clamp(lower, upper));
            }
        }
        Ok(report)
    }

    /// The unknowns that lie on a bound.
    pub fn pinned(&self, w: &[f64]) -> Vec<usize> {
        let places = &self.criterion.unknowns.places;
        let is_pinned = |&unknown: &usize| {
            let column = self.columns.layout.feature(places[unknown]);
            column.is_some_and(|column| self.bounds[column].contains(&w[places[unknown]]))
        };
        (0..places.len()).filter(is_pinned).collect()
    }

    /// The final fit. Where bounds have moved it, the degrees of freedom and the held coefficients follow.
    pub fn settle(&self, point: &mut Point) -> Result<Report> {
        const MOST_ROUNDS: usize = 30;
        for _ in 0..MOST_ROUNDS {
            let report = self.solve(point)?;
            let pinned = self.pinned(&point.w);
            if pinned.is_empty() || self.columns.blocks.is_empty() {
                return Ok(report);
            }
            let mut expansion = self.expansion(&point.w)?;
            for &unknown in &pinned {
                expansion.pin(unknown);
            }
            let at = expansion.factored(point.variances.clone());
            for (block, unknowns) in self.criterion.unknowns.blocks.iter().enumerate() {
                if !self.is_zero(point, block) {
                    let free = unknowns
                        .iter()
                        .filter(|unknown| pinned.binary_search(unknown).is_err());
                    point.freedoms[block] = free
                        .map(|&unknown| expansion.freedom(&at, unknown))
                        .fold(0.0, |sum, own| sum + own.max(0.0));
                }
            }
            if !self.columns.is_mixed {
                return Ok(report);
            }
            let expansion = expansion.tilted(&at);
            let minimum = expansion.minimum(&at);
            if minimum.value_here - minimum.value <= self.enough() {
                return Ok(report);
            }
            point.w = self.with_unknowns(&point.w, &expansion.step(&at, &minimum.slopes));
        }
        self.solve(point)
    }
}
