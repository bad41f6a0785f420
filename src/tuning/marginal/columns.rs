//! The part that each column plays in the search.

use std::cmp::Reverse;

use super::pooling::Pooling;
use super::terms::{Block, BlockKind, OwnKind, OwnTerm};
use crate::inputs::{ColumnKind, Observations, Targets};
use crate::kernel::sort_by_key;
use crate::outcomes::{Result, ensure, limits};
use crate::solver::Layout;

/// A narrower factor costs less as dense columns.
const FEWEST_ELIMINATED: usize = 32;

/// Past so many dense unknowns or so many terms, cross-validating one ridge is quicker than finding each term's own.
const RIDGE_UNKNOWNS: usize = 1024;
const RIDGE_TERMS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// It has the variance of this block.
    Own(usize),
    /// It has the learner's ridge, if any.
    Fixed,
    /// The same within bounds, which the search does not see.
    Bounded,
    /// Only the ridge fit sees it. Its ridge is the cross-validated one, or else the learner's.
    Given { is_tuned: bool },
    /// Its coefficient is 0.
    LeftOut,
}

pub(super) struct Columns<'t> {
    pub layout: Layout,
    pub roles: Vec<Role>,
    pub blocks: Vec<&'t Block>,
    /// The columns that are eliminated one by one, from the finest factor's to the coarsest's.
    pub head: Vec<usize>,
    /// Whether there are random effects, so that the fixed coefficients are held.
    pub is_mixed: bool,
    /// The rows in which each is not zero.
    pub entries: Vec<usize>,
    /// The mean of a number if there is an intercept, and else 0. All coefficients in the search are for centred columns.
    pub centre: Vec<f64>,
    /// The mean square of each centred column.
    pub squares: Vec<f64>,
    /// Whether each is a number, and no indicator.
    has_unit: Vec<bool>,
}

impl<'t> Columns<'t> {
    /// A covariance is dense, so where one is needed, only random effects may be eliminated.
    pub fn new(
        data: &Observations<'_>,
        layout: Layout,
        terms: &'t [OwnTerm],
        needs_covariance: bool,
    ) -> Result<Self> {
        let is_binary = !layout.is_multinomial();
        let mut columns = Self {
            layout,
            roles: vec![Role::Fixed; layout.features],
            blocks: Vec::new(),
            head: Vec::new(),
            is_mixed: is_binary && terms.iter().any(OwnTerm::is_group),
            entries: vec![0; layout.features],
            centre: vec![0.0; layout.features],
            squares: vec![0.0; layout.features],
            has_unit: (0..layout.features)
                .map(|column| data.names.kind(column) != ColumnKind::Indicator)
                .collect(),
        };
        columns.measure(data);
        terms
            .iter()
            .filter(|term| term.is_group())
            .try_for_each(|term| columns.check_groups(term, data))?;

        let may_lead = |term: &&OwnTerm| {
            let is_allowed = term.is_group() || term.kind == OwnKind::Ridge && !needs_covariance;
            is_allowed && is_binary && term.has_one_entry && term.columns.len() >= FEWEST_ELIMINATED
        };
        let eliminated = columns.nested(data, terms.iter().filter(may_lead).collect());
        columns.head = eliminated
            .iter()
            .flat_map(|term| term.columns.clone())
            .collect();
        let is_dense_ridge = |term: &&OwnTerm| {
            term.kind == OwnKind::Ridge
                && eliminated.iter().all(|other| other.columns != term.columns)
        };
        let widest = widest_affordable(
            terms
                .iter()
                .filter(is_dense_ridge)
                .map(|term| term.columns.len())
                .collect(),
            layout.outputs,
        );

        for term in terms {
            if term.kind == OwnKind::Text || is_dense_ridge(&term) && term.columns.len() > widest {
                columns.roles[term.columns.clone()].fill(Role::Given { is_tuned: true });
            } else if term.kind != OwnKind::Unpenalized {
                term.blocks().for_each(|block| columns.add_block(block));
            }
        }
        ensure!(
            columns.blocks.len() <= limits::OWN_PENALTIES,
            TooLarge,
            "the terms have {} strengths to choose, past the limit of {}: keep fewer curves, or cross them with `ridge(..)` of a factor, whose levels share theirs",
            columns.blocks.len(),
            limits::OWN_PENALTIES
        );
        Ok(columns)
    }

    fn add_block(&mut self, block: &'t Block) {
        for &column in &block.columns {
            self.roles[column] = Role::Own(self.blocks.len());
        }
        self.blocks.push(block);
    }

    fn measure(&mut self, data: &Observations<'_>) {
        let rows = data.rows();
        let shares = Vec::from_iter((0..rows).map(|row| data.weight(row) / rows as f64));
        if self.layout.intercept && self.layout.features > 0 {
            for (column, mean) in data.design.correlations(&[&shares]).into_iter().enumerate() {
                if data.names.kind(column) == ColumnKind::Number {
                    self.centre[column] = mean;
                }
            }
        }
        // The share of the weight whose value is zero.
        let mut absent = vec![1.0; self.layout.features];
        for (row, share) in shares.iter().enumerate() {
            data.design.for_each(row, |column, value| {
                self.entries[column] += usize::from(value != 0.0);
                self.squares[column] += share * (value - self.centre[column]).powi(2);
                absent[column] -= share;
            });
        }
        for ((square, centre), absent) in self.squares.iter_mut().zip(&self.centre).zip(absent) {
            *square += absent.max(0.0) * centre * centre;
        }
    }

    fn check_groups(&self, term: &OwnTerm, data: &Observations<'_>) -> Result<()> {
        let (name, entries) = (&term.name, &self.entries[term.columns.clone()]);
        ensure!(
            entries.iter().filter(|&&rows| rows > 0).count() > 1,
            InvalidValue,
            "`{name}` has only one group, which shows no spread between groups: leave the term out"
        );
        ensure!(
            entries.iter().any(|&rows| rows > 1) || matches!(data.targets, Targets::Soft(_)),
            InvalidValue,
            "`{name}` has one row to each group, so a group's effect cannot be told from chance: leave the term out, or group by a coarser column"
        );
        Ok(())
    }

    /// The widest of some terms, and each further one within whose levels those of the last are nested. To eliminate them fills
    /// in no entry among their own columns.
    fn nested(&self, data: &Observations<'_>, mut terms: Vec<&'t OwnTerm>) -> Vec<&'t OwnTerm> {
        sort_by_key(&mut terms, |term| {
            Reverse(
                self.entries[term.columns.clone()]
                    .iter()
                    .filter(|&&rows| rows > 0)
                    .count(),
            )
        });
        let mut chain: Vec<&OwnTerm> = Vec::new();
        for term in terms {
            if chain.last().is_none_or(|last| is_nested(data, last, term)) {
                chain.push(term);
            }
        }
        chain
    }

    pub fn pooling(&self) -> Pooling {
        let unit = |block: &Block| {
            let numbers = block
                .columns
                .iter()
                .filter(|&&column| self.has_unit[column]);
            let total: f64 = numbers.clone().map(|&column| self.squares[column]).sum();
            if total.is_normal() {
                total / numbers.count() as f64
            } else {
                1.0
            }
        };
        let pooled = self
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.kind == BlockKind::Ridge);
        Pooling(pooled.map(|(place, block)| (place, unit(block))).collect())
    }

    pub fn with_role(&self, is_wanted: impl Fn(Role) -> bool) -> Vec<usize> {
        (0..self.roles.len())
            .filter(|&column| is_wanted(self.roles[column]))
            .collect()
    }

    /// The dense columns of the Hessian. The fixed ones come last, and the intercept follows them.
    pub fn tail(&self) -> Vec<usize> {
        let mut is_in_head = vec![false; self.roles.len()];
        self.head
            .iter()
            .for_each(|&column| is_in_head[column] = true);
        let mut tail = self.with_role(|role| matches!(role, Role::Own(_) | Role::Bounded));
        tail.retain(|&column| !is_in_head[column]);
        tail.extend(self.with_role(|role| role == Role::Fixed));
        tail
    }

    /// If the Hessian would be dear, the fixed columns that have a ridge are kept out of it. Fails if it is still too large.
    pub fn limit_tail(&mut self, has_ridge: impl Fn(usize) -> bool) -> Result<()> {
        let mut penalized = self.with_role(|role| role == Role::Fixed);
        penalized.retain(|&column| has_ridge(column));
        if penalized.len() * self.layout.outputs > RIDGE_UNKNOWNS {
            for column in penalized {
                self.roles[column] = Role::Given { is_tuned: false };
            }
        }
        let unknowns = (self.tail().len() + 1) * self.layout.outputs;
        ensure!(
            unknowns <= limits::HESSIAN || self.blocks.is_empty(),
            TooLarge,
            "beside any largest factor and those that it is nested in, the terms have {unknowns} coefficients, past the limit of {}: keep fewer, or write `ridge(..)` for a wide one",
            limits::HESSIAN
        );
        Ok(())
    }

    /// Without its bounds, a column might have no finite coefficient. A ridge too weak to matter otherwise gives it one.
    pub fn ridge_in_search(&self, column: usize, ridge: f64) -> f64 {
        const WEAK: f64 = 1e-2;
        if self.roles[column] == Role::Bounded {
            ridge.max(WEAK * self.squares[column])
        } else {
            ridge
        }
    }

    /// Moves the intercepts from the given columns' to the centred ones' if `sign` is 1, and back if it is −1.
    pub fn shift_intercepts(&self, w: &mut [f64], sign: f64) {
        let (coefficients, intercepts) = w.split_at_mut(self.layout.coefficients());
        for (own, centre) in coefficients
            .chunks_exact(intercepts.len())
            .zip(&self.centre)
        {
            for (intercept, coefficient) in intercepts.iter_mut().zip(own) {
                *intercept += sign * centre * coefficient;
            }
        }
    }
}

/// Whether each of the `inner` term's columns meets at most one of the `outer`'s.
fn is_nested(data: &Observations<'_>, inner: &OwnTerm, outer: &OwnTerm) -> bool {
    let mut partners = vec![None; inner.columns.len()];
    (0..data.rows()).all(|row| {
        let mut pair = [None; 2];
        data.design.for_each(row, |column, _| {
            for (found, term) in pair.iter_mut().zip([inner, outer]) {
                if term.columns.contains(&column) {
                    *found = Some(column - term.columns.start);
                }
            }
        });
        match pair {
            [Some(own), Some(other)] => *partners[own].get_or_insert(other) == other,
            _ => true,
        }
    })
}

/// The greatest width up to which all of some ridge terms can have their own strengths.
fn widest_affordable(mut widths: Vec<usize>, outputs: usize) -> usize {
    widths.sort_unstable();
    let (mut unknowns, mut terms, mut widest) = (0, 0, 0);
    for equal in widths.chunk_by(|a, b| a == b) {
        unknowns += equal.iter().sum::<usize>() * outputs;
        terms += equal.len();
        if unknowns > RIDGE_UNKNOWNS || terms > RIDGE_TERMS {
            break;
        }
        widest = equal[0];
    }
    widest
}
