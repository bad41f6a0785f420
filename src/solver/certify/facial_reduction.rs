//! Whether a direction of separation exists, by facial reduction (Borwein and Wolkowicz 1981), with no matrix.
//!
//! Let `m = A·z` be the changes in the margins along `z`. A margin is *pinned* once it is known that no direction of
//! separation raises it, and is *open* until then. Each round minimises
//!
//! ```text
//! ½·Σ pinned m²  +  ½·Σ open max(1 − m, 0)²
//! ```
//!
//! If the minimum is 0, `z` separates. If not, the shortfalls `λ = max(1 − m, 0)` are multipliers that balance the pinned
//! margins' slopes. So any direction of separation has `Σ open λ·m = 0`, and each margin with a shortfall is pinned too.
//!
//! Neither the fit's point nor the rows' weights enter this, and no curvature fades in it. So it finds what a fit's own
//! conjugate gradients pass over, such as four rows of one class in the base level of a large factor.

use std::cell::Cell;

use nalgebra::DVector;

use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Layout, Margins, Objective, Risk};
use crate::solver::step::{Composite, LOOSE, Preconditioner, SecantPairs, Smooth, dot, wolfe};

/// A round pins most of the open margins, and takes tens of steps unless its columns are nearly equal. These end the rest.
const ROUNDS: usize = 30;
const STEPS: usize = 5000;

/// The steps without a smaller gradient after which rounding has stopped a round.
const STUCK: usize = 200;

/// The secant pairs, if there is room. Each factor's base level is a flat direction, which a few pairs keep forgetting.
const PAIRS: usize = 20;

/// A round ends once its gradient can explain no more than this share of a typical shortfall.
const DOUBT: f64 = 0.01;

/// A margin's gain may be this many times smaller than its terms, and the gradient's bound on its shortfall still holds.
const CANCELLATION: f64 = 1e4;

/// Below this value, all margins are within ten digits of their aims. The point is tried, and again after each further fall.
const VANISHED: f64 = 1e-20;
const FALL: f64 = 1e-3;

/// What is left of an entry that should be zero lies under one of these, against a gain of 1.
const RESIDUES: [f64; 2] = [1e-9, 1e-6];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Existence {
    /// No direction separates the classes.
    Finite,
    /// Rounding, the limits above or the observer ended the search.
    Undecided,
}

/// A round's minimum. It has pinned the margins whose shortfall there is above `doubt`.
struct Round {
    z: DVector<f64>,
    doubt: f64,
}

/// Of the point that was evaluated last.
#[derive(Clone, Copy, Default)]
struct Shortfalls {
    open: f64,
    /// `Σ λ²/Σ λ`, which some margin reaches.
    typical: f64,
}

pub(super) struct FacialReduction<'a> {
    risk: &'a dyn Risk,
    penalty: &'a Penalty,
    /// The geometric mean of each unknown's entries, which outliers cannot move. 0 if it may not move at all.
    units: Vec<f64>,
    /// Of the Hessian, if every margin counted.
    diagonal: Vec<f64>,
    rounds: Vec<Round>,
    last: Cell<Shortfalls>,
}

impl<'a> FacialReduction<'a> {
    pub fn new(risk: &'a dyn Risk, penalty: &'a Penalty) -> Result<Self> {
        let units = units(risk, penalty)?;
        let diagonal = risk.sum_margins(2, &|margins| {
            let sizes = sizes(margins, &units);
            let mut weights = vec![0.0; margins.places()];
            margins.for_each(|high, low| {
                let scale = scale(&sizes, high, low);
                weights[high] += scale * scale;
                weights[low] += scale * scale;
            });
            let mut diagonal = vec![0.0; units.len()];
            margins.for_each_entry(|place, unknown, x| diagonal[unknown] += weights[place] * x * x);
            diagonal
        })?;
        Ok(Self {
            risk,
            penalty,
            units,
            diagonal,
            rounds: Vec::new(),
            last: Cell::default(),
        })
    }

    /// `verify` fails on a direction that separates the classes, and that error is returned.
    pub fn decide(
        mut self,
        verify: &dyn Fn(&[f64]) -> Result<()>,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<Existence> {
        while self.rounds.len() < ROUNDS {
            let Some(round) = self.minimize(verify, is_interrupted)? else {
                break;
            };
            if self.last.get().open == 0.0 {
                return Ok(Existence::Finite);
            }
            self.rounds.push(round);
        }
        Ok(Existence::Undecided)
    }

    /// One round, by L-BFGS. `None` if it can pin nothing.
    fn minimize(
        &self,
        verify: &dyn Fn(&[f64]) -> Result<()>,
        is_interrupted: &dyn Fn() -> bool,
    ) -> Result<Option<Round>> {
        let unknowns = self.units.len();
        let function = Composite::new(Smooth::Own(self), Penalty::none(Layout::plain(unknowns)));
        let mut here = function.point(DVector::zeros(unknowns))?;
        // Short of the minimum, `Σ λ·m` is the gradient times `z`, and this bounds the length of a `z` that gains 1.
        let length =
            CANCELLATION * ((self.risk.shape().rows * self.penalty.layout.outputs) as f64).sqrt();
        let capacity = (self.risk.shape().budget.for_method() / (2 * unknowns * size_of::<f64>()))
            .clamp(1, PAIRS);
        let mut pairs = SecantPairs::default();
        let mut least_doubt = f64::INFINITY;
        let mut since_least = 0;
        let mut next_trial = VANISHED;
        for _ in 0..STEPS {
            let doubt = length * dot(&here.gradient, &self.solve(here.gradient.clone())).sqrt();
            let Shortfalls { open, typical } = self.last.get();
            if open == 0.0 || (here.value > VANISHED && doubt <= DOUBT * typical) {
                return Ok(Some(Round {
                    z: here.w,
                    doubt: DOUBT * typical,
                }));
            }
            if here.value <= next_trial {
                next_trial = FALL * here.value;
                self.try_point(&here.w, verify)?;
            }
            if doubt < least_doubt {
                least_doubt = doubt;
                since_least = 0;
            } else {
                since_least += 1;
            }
            if since_least == STUCK || is_interrupted() {
                break;
            }
            let direction = pairs.direction(&here.gradient, self);
            let Some(next) = wolfe(&function, &here, &direction, LOOSE)? else {
                break;
            };
            let last = std::mem::replace(&mut here, next);
            pairs.remember(last, &here, capacity);
        }
        self.try_point(&here.w, verify)?;
        Ok(None)
    }

    fn is_allowed(&self, unknown: usize, z: f64) -> bool {
        self.penalty.freedom(self.penalty.layout.column(unknown))[usize::from(z > 0.0)]
    }

    /// A row's check allows only for the rounding of its own terms, so what should be zero has to be exactly that.
    fn try_point(&self, z: &DVector<f64>, verify: &dyn Fn(&[f64]) -> Result<()>) -> Result<()> {
        let layout = self.penalty.layout;
        let mut z = z.as_slice().to_vec();
        for (column, own) in z.chunks_exact_mut(layout.outputs).enumerate() {
            if layout.is_multinomial() && self.penalty.freedom(column) == [true; 2] {
                let median = median(own);
                for z in own {
                    *z -= median;
                }
            }
        }
        for residue in RESIDUES {
            for (unknown, z) in z.iter_mut().enumerate() {
                if z.abs() * self.units[unknown] < residue || !self.is_allowed(unknown, *z) {
                    *z = 0.0;
                }
            }
            verify(&z)?;
        }
        Ok(())
    }
}

impl Objective for FacialReduction<'_> {
    fn evaluate(&self, z: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        let units = &self.units;
        let rounds = &self.rounds;
        let sums = self.risk.sum_margins(rounds.len() + 3, &|margins| {
            sums(margins, units, rounds, z.as_slice())
        })?;
        let totals = Totals::from_sums(&sums[z.len()..]);
        let mut value = totals.value;
        let typical = if totals.squares > 0.0 {
            totals.squares / totals.shortfalls
        } else {
            0.0
        };
        self.last.set(Shortfalls {
            open: totals.open,
            typical,
        });
        gradient.copy_from_slice(&sums[..z.len()]);
        // A bound on one side is one more margin, which may not fall and need not rise.
        for (unknown, &z) in z.iter().enumerate() {
            if !self.is_allowed(unknown, z) {
                value += 0.5 * self.diagonal[unknown] * z * z;
                gradient[unknown] += self.diagonal[unknown] * z;
            }
        }
        Ok(value)
    }
}

impl Preconditioner for FacialReduction<'_> {
    fn solve(&self, mut v: DVector<f64>) -> DVector<f64> {
        for ((v, unit), diagonal) in v.iter_mut().zip(&self.units).zip(&self.diagonal) {
            *v = if *unit > 0.0 && *diagonal > 0.0 {
                *v / diagonal
            } else {
                0.0
            };
        }
        v
    }
}

/// Sums over the margins.
#[derive(Default)]
struct Totals {
    value: f64,
    /// The number of open margins.
    open: f64,
    /// `Σ λ`
    shortfalls: f64,
    /// `Σ λ²`
    squares: f64,
}

impl Totals {
    /// The form in which shards add them up.
    fn into_sums(self) -> [f64; 4] {
        [self.value, self.open, self.shortfalls, self.squares]
    }

    fn from_sums(sums: &[f64]) -> Self {
        Self {
            value: sums[0],
            open: sums[1],
            shortfalls: sums[2],
            squares: sums[3],
        }
    }
}

/// The upper one, of an even number of values.
pub(super) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    let (_, &mut median, _) = sorted.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    median
}

/// The gradient, and then the [`Totals`].
fn sums(margins: &Margins<'_>, units: &[f64], rounds: &[Round], z: &[f64]) -> Vec<f64> {
    let sizes = sizes(margins, units);
    let changes = margins.changes(z);
    let earlier = Vec::from_iter(
        rounds
            .iter()
            .map(|round| margins.changes(round.z.as_slice())),
    );
    let mut slopes = vec![0.0; margins.places()];
    let mut totals = Totals::default();
    margins.for_each(|high, low| {
        let scale = scale(&sizes, high, low);
        let margin = |changes: &[f64]| scale * (changes[high] - changes[low]);
        let is_pinned = rounds
            .iter()
            .zip(&earlier)
            .any(|(round, then)| 1.0 - margin(then) > round.doubt);
        let miss = if is_pinned {
            margin(&changes)
        } else {
            (margin(&changes) - 1.0).min(0.0)
        };
        totals.value += 0.5 * miss * miss;
        slopes[high] += scale * miss;
        slopes[low] -= scale * miss;
        if !is_pinned {
            totals.open += 1.0;
            totals.shortfalls -= miss;
            totals.squares += miss * miss;
        }
    });
    let mut sums = margins.correlate(&slopes);
    sums.extend(totals.into_sums());
    sums
}

/// See [`FacialReduction::units`].
fn units(risk: &dyn Risk, penalty: &Penalty) -> Result<Vec<f64>> {
    let sums = risk.sum_margins(0, &|margins| {
        let mut sums = vec![[0.0; 2]; penalty.layout.unknowns()];
        margins.for_each_entry(|_, unknown, x| {
            if x != 0.0 {
                let [count, logarithms] = &mut sums[unknown];
                *count += 1.0;
                *logarithms += x.abs().ln();
            }
        });
        sums.into_flattened()
    })?;
    let unit = |(unknown, &[count, logarithms]): (usize, &[f64; 2])| {
        let may_move = penalty.freedom(penalty.layout.column(unknown)) != [false; 2];
        if may_move && count > 0.0 {
            (logarithms / count).exp()
        } else {
            0.0
        }
    };
    Ok(sums.as_chunks().0.iter().enumerate().map(unit).collect())
}

/// The largest term of each score, in its columns' units.
fn sizes(margins: &Margins<'_>, units: &[f64]) -> Vec<f64> {
    let mut sizes = vec![0.0_f64; margins.places()];
    margins.for_each_entry(|place, unknown, x| {
        if units[unknown] > 0.0 {
            sizes[place] = sizes[place].max(x.abs() / units[unknown]);
        }
    });
    sizes
}

/// A factor on a margin changes no direction of separation. This one keeps a row with a huge value from outweighing the rest.
fn scale(sizes: &[f64], high: usize, low: usize) -> f64 {
    sizes[high].max(sizes[low]).max(1.0).recip()
}
