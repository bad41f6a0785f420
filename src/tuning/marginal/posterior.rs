//! The covariance of the coefficients, with each penalty taken as their prior. Bands from it have about their stated coverage
//! across a curve (Nychka 1988; Marra and Wood 2012).

use nalgebra::DMatrix;

use super::columns::{Columns, Role};
use super::laplace::{Expansion, Factored};
use super::search::{FREE_LINE, Point, Search};
use super::terms::{Block, BlockKind};
use crate::inputs::{Observations, Targets};
use crate::kernel::{Cholesky, Precision, vector};
use crate::learners::Alias;
use crate::outcomes::{Result, ensure, fail};

/// A finite difference's step, in standard errors or in the logarithm of a variance.
const STEP: f64 = 1e-3;

/// It covers the leading columns, which are all but the random effects, and is for centred columns.
pub(crate) struct Posterior {
    pub centre: Vec<f64>,
    /// The coefficients, and then any intercepts.
    pub w: Vec<f64>,
    pub covariance: DMatrix<f64>,
    /// Whether each column has a penalty of its own.
    pub is_shrunk: Vec<bool>,
    pub aliases: Vec<Alias>,
    /// The coefficients of the later columns.
    pub group_effects: Vec<f64>,
    /// The marginal one.
    pub log_likelihood: f64,
    /// The fixed coefficients and the variances.
    pub parameters: f64,
}

impl Search<'_> {
    /// It is to cover so many `features`.
    pub fn posterior(
        &self,
        point: &Point,
        features: usize,
        data: &Observations<'_>,
    ) -> Result<Posterior> {
        let (columns, unknowns) = (self.columns, &self.criterion.unknowns);
        let expansion = self.expansion(&point.w)?;
        let at = expansion.factored(point.variances.clone());
        let expansion = if columns.is_mixed {
            expansion.tilted(&at)
        } else {
            expansion
        };
        self.check_pivots(&at, data)?;
        self.check_overlap(point)?;

        // A slope that has shrunk away is not known to be zero.
        let widened = |(block, variance): (&&Block, &f64)| {
            if block.kind == BlockKind::Line {
                variance.max(FREE_LINE)
            } else {
                *variance
            }
        };
        let wide = expansion.factored(
            columns
                .blocks
                .iter()
                .zip(&point.variances)
                .map(widened)
                .collect(),
        );
        let (head, size) = (wide.factor.head(), wide.inverse.tail.nrows());
        let held = unknowns.places.len() - unknowns.integrated;
        let mut directions = DMatrix::zeros(size, held);
        directions.rows_mut(size - held, held).fill_with_identity();
        wide.factor.tail.backward(directions.as_mut_slice());
        let of_tail = &wide.inverse.tail
            + &directions * self.held_covariance(point, &expansion, &at)? * directions.transpose();

        let (first_left_out, first_intercept) = (
            features * columns.layout.outputs,
            columns.layout.coefficients(),
        );
        let covered =
            Vec::from_iter((0..first_left_out).chain(first_intercept..columns.layout.unknowns()));
        let in_tail = unknowns.places[head..].iter().enumerate();
        let pairs = Vec::from_iter(
            in_tail.filter_map(|(own, place)| Some((own, covered.binary_search(place).ok()?))),
        );
        let mut covariance = DMatrix::zeros(covered.len(), covered.len());
        for &(a, row) in &pairs {
            for &(b, column) in &pairs {
                covariance[(row, column)] = of_tail[(a, b)];
            }
        }

        let fixed = columns.with_role(|role| role == Role::Fixed).len()
            + usize::from(columns.layout.intercept);
        let fixed = (fixed * (columns.layout.outputs - 1).max(1)) as f64;
        Ok(Posterior {
            centre: columns.centre[..features].to_vec(),
            w: covered.iter().map(|&place| point.w[place]).collect(),
            covariance,
            is_shrunk: columns.roles[..features]
                .iter()
                .map(|role| matches!(role, Role::Own(_)))
                .collect(),
            aliases: aliases(columns, data, features)?,
            group_effects: point.w[first_left_out..first_intercept].to_vec(),
            log_likelihood: expansion.log_likelihood(&at),
            parameters: fixed + columns.blocks.len() as f64,
        })
    }

    /// Where a fit gets every row right, only its penalty keeps it finite, so its estimates and errors would tell of that alone.
    fn check_overlap(&self, point: &Point) -> Result<()> {
        let data = &self.criterion.data;
        if self.columns.layout.is_multinomial() || !matches!(data.targets, Targets::Classes(_)) {
            return Ok(());
        }
        let (mut highest_other, mut lowest_event) = (f64::NEG_INFINITY, f64::INFINITY);
        for (row, score) in self
            .scores(&point.w)
            .into_iter()
            .enumerate()
            .filter(|&(row, _)| data.weight(row) > 0.0)
        {
            if data.targets.get(row) > 0.5 {
                lowest_event = lowest_event.min(score);
            } else {
                highest_other = highest_other.max(score);
            }
        }
        ensure!(
            lowest_event <= highest_other,
            Separation,
            "the terms separate the classes completely, so standard errors would tell only of their penalties: look for a column that gives the label away, and leave it out"
        );
        Ok(())
    }

    /// Of a softmax's classes the last is always weak, since only their differences count.
    fn check_pivots(&self, at: &Factored<'_>, data: &Observations<'_>) -> Result<()> {
        let layout = self.columns.layout;
        let mut places = at
            .factor
            .tail
            .weak()
            .iter()
            .map(|weak| self.criterion.unknowns.places[at.factor.head() + weak]);
        let is_expected = |place: usize| {
            layout.is_multinomial() && layout.output(place) == layout.outputs - 1
                || place >= layout.unknowns()
        };
        let Some(place) = places.find(|&place| !is_expected(place)) else {
            return Ok(());
        };
        let name = layout
            .feature(place)
            .map_or("the intercept".to_owned(), |column| {
                data.names.column(column)
            });
        Err(fail!(
            Numerical,
            "{name} is so nearly a combination of other columns that its variance has no reliable digits: drop or rescale it"
        ))
    }

    /// That of the whitened held coefficients. As in lme4, it is from finite differences of the criterion's slopes, and so allows for
    /// the random effects' variances being estimated. Where those give none, it is the identity, which takes them as known.
    fn held_covariance(
        &self,
        point: &Point,
        expansion: &Expansion<'_>,
        at: &Factored<'_>,
    ) -> Result<DMatrix<f64>> {
        let (unknowns, origin) = (&self.criterion.unknowns, &expansion.origin);
        let is_weak = |unknown: &usize| {
            at.factor
                .tail
                .weak()
                .contains(&(unknown - at.factor.head()))
        };
        let held =
            Vec::from_iter((unknowns.integrated..origin.len()).filter(|unknown| !is_weak(unknown)));
        let mut covariance = DMatrix::identity(
            origin.len() - unknowns.integrated,
            origin.len() - unknowns.integrated,
        );
        if held.is_empty() || !self.pinned(&point.w).is_empty() {
            return Ok(covariance);
        }
        let blocks = Vec::from_iter((0..unknowns.blocks.len()).filter(|&block| {
            self.columns.blocks[block].kind == BlockKind::Random && !self.is_zero(point, block)
        }));

        // To first order, each move keeps the integrated unknowns at their optimum.
        let direction = |mut whitened: Vec<f64>| {
            at.factor.backward(&mut whitened);
            whitened
        };
        let of_held = |&unknown: &usize| {
            direction(
                (0..origin.len())
                    .map(|other| f64::from(other == unknown))
                    .collect(),
            )
        };
        let mut moves = Vec::from_iter(held.iter().map(of_held));
        for &block in &blocks {
            let mut pull = expansion.whitened_pull(at, block, origin);
            pull[unknowns.integrated..].fill(0.0);
            moves.push(direction(pull));
        }
        let slopes = |expansion: &Expansion<'_>, at: &Factored<'_>| {
            let minimum = expansion.minimum(at);
            let (mut inner, mut outer) = (
                minimum.slopes.clone(),
                minimum.slopes[at.factor.head()..].to_vec(),
            );
            inner[unknowns.integrated..].fill(0.0);
            outer[..unknowns.integrated - at.factor.head()].fill(0.0);
            let by_tail = at.factor.tail.lower() * nalgebra::DVector::from_vec(outer);
            let balances = expansion.balances(at, &minimum, &expansion.step(at, &inner));
            let along = moves[..held.len()]
                .iter()
                .map(|own| vector::dot(&own[at.factor.head()..], by_tail.as_slice()));
            Vec::from_iter(along.chain(blocks.iter().map(|&block| balances[block].slope)))
        };

        let here = slopes(expansion, at);
        let mut hessian = DMatrix::zeros(moves.len(), moves.len());
        for (place, own) in moves.iter().enumerate() {
            let (mut moved, mut variances) = (origin.clone(), point.variances.clone());
            vector::axpy(STEP, own, &mut moved);
            if let Some(block) = place.checked_sub(held.len()) {
                variances[blocks[block]] *= STEP.exp();
            }
            let near = self.expansion(&self.with_unknowns(&point.w, &moved))?;
            let there = near.factored(variances);
            for (row, (slope, before)) in slopes(&near.tilted(&there), &there)
                .iter()
                .zip(&here)
                .enumerate()
            {
                hessian[(row, place)] += 0.5 * (slope - before) / STEP;
                hessian[(place, row)] += 0.5 * (slope - before) / STEP;
            }
        }
        let factor = Cholesky::new(hessian);
        if factor.weak().is_empty() {
            let inverse = factor.leading_inverse(moves.len());
            for (a, &row) in held.iter().enumerate() {
                for (b, &column) in held.iter().enumerate() {
                    covariance[(row - unknowns.integrated, column - unknowns.integrated)] =
                        inverse[(a, b)];
                }
            }
        }
        Ok(covariance)
    }
}

/// How each column that was left out is made of the fixed ones. The intercept's column is number `features`.
fn aliases(columns: &Columns<'_>, data: &Observations<'_>, features: usize) -> Result<Vec<Alias>> {
    let left_out = columns.with_role(|role| role == Role::LeftOut);
    if left_out.is_empty() {
        return Ok(Vec::new());
    }
    let fixed = columns.with_role(|role| role == Role::Fixed);
    let x = columns.copy(
        &data.design,
        &[&fixed[..], &left_out].concat(),
        Some(f64::from(columns.layout.intercept)),
    )?;
    let gram = x.gram(
        &vec![(data.rows() as f64).sqrt().recip(); data.rows()],
        1,
        Precision::Full,
    );
    let basis = Vec::from_iter((0..fixed.len()).chain([gram.nrows() - 1]));
    let factor = Cholesky::new(gram.select_rows(&basis).select_columns(&basis));
    let alias = |(place, &column): (usize, &usize)| {
        let mut factors = Vec::from_iter(
            basis
                .iter()
                .map(|&other| -gram[(other, fixed.len() + place)]),
        );
        factor.solve(&mut factors);
        factor.tidy(&mut factors);
        let others = fixed
            .iter()
            .copied()
            .chain([features])
            .zip(factors)
            .filter(|&(_, factor)| factor != 0.0);
        Alias {
            column,
            relation: others.chain([(column, 1.0)]).collect(),
            scale: columns.squares[column].sqrt(),
        }
    };
    Ok(left_out.iter().enumerate().map(alias).collect())
}
