//! Coordinate descent on the loss's quadratic model, straight from the columns of a working set.

use nalgebra::DMatrix;

use super::active_set;
use super::active_set::floored;
use super::restricted::Member;
use crate::certify::{Coordinate, duality};
use crate::kernel::{Cholesky, gram_of, vector};
use crate::loss::Derivatives;
use crate::risk::Shard;

/// The most members for which the Hessian is formed.
pub(crate) const MATRIX: usize = 3000;

/// The sweeps between two extrapolations.
const WINDOW: usize = 5;

/// `gᵀd + ½·dᵀXᵀ(D − uuᵀ)Xd`. Vectors over the scores hold one class after the other; with one class there is no `u`.
pub(crate) struct Quadratic<'a> {
    shard: &'a Shard<'a>,
    members: &'a [Member<'a>],
    slopes: Vec<f64>,
    /// `D`
    weights: Vec<f64>,
    /// `D − u²`, which would cancel where a class is nearly certain. Empty with one class.
    curvatures: Vec<f64>,
    /// `u`
    couplings: Vec<f64>,
    pub gradient: Vec<f64>,
    pub diagonal: Vec<f64>,
    /// Each member's entry of the Hessian with a lone intercept, which then follows every move at no cost. Empty if
    /// there is none.
    ties: Vec<f64>,
    value: f64,
}

/// A step, and what is needed of it to find any member's slope from its own column.
#[derive(Clone)]
struct State {
    x: Vec<f64>,
    /// `D·X·d`, and then `uᵀ·X·d` for each row. A following intercept is left out.
    images: Vec<f64>,
}

impl<'a> Quadratic<'a> {
    pub fn new(shard: &'a Shard<'a>, members: &'a [Member<'a>], loss: &mut Derivatives, value: f64) -> Self {
        let rows = 0..shard.rows();
        let [mut slopes, mut weights, mut couplings] =
            [&mut loss.slopes, &mut loss.hessians.diagonal, &mut loss.hessians.couplings].map(std::mem::take);
        shard.weigh(rows.clone(), &mut slopes);
        shard.weigh(rows.clone(), &mut weights);
        weights.iter_mut().for_each(|h| *h = h.max(0.0));
        let (mut gradient, mut diagonal, mut ties) =
            (Vec::with_capacity(members.len()), Vec::with_capacity(members.len()), Vec::with_capacity(members.len()));
        for &Member { column, plane, .. } in members {
            let [slope, tie, curvature] = column.moments(&slopes[plane..], &weights[plane..]);
            gradient.push(slope);
            ties.push(tie);
            diagonal.push(floored(curvature, slope, value));
        }
        if !(shard.layout().intercept && couplings.is_empty() && ties.last().is_some_and(|&own| own > 1e-200)) {
            ties.clear();
        }
        let curvatures = if couplings.is_empty() { Vec::new() } else { weights.clone() };
        for (n, (u, h)) in couplings.iter_mut().zip(&mut weights).enumerate() {
            *u *= (shard.data.weight(n % rows.len()) * shard.outline.scale).sqrt();
            *h += *u * *u;
        }
        Self { shard, members, slopes, weights, curvatures, couplings, gradient, diagonal, ties, value }
    }

    /// The slopes that the model predicts after the scores have changed.
    pub fn predicted_slopes(&self, changes: &[f64]) -> Vec<f64> {
        let rows = self.shard.rows();
        let mut slopes: Vec<f64> =
            self.slopes.iter().zip(&self.weights).zip(changes).map(|((slope, h), change)| slope + h * change).collect();
        if !self.couplings.is_empty() {
            let mut means = vec![0.0; rows];
            self.couplings.iter().zip(changes).enumerate().for_each(|(n, (u, change))| means[n % rows] += u * change);
            slopes
                .iter_mut()
                .zip(&self.couplings)
                .zip(means.iter().cycle())
                .for_each(|((slope, u), mean)| *slope -= u * mean);
        }
        slopes
    }

    /// Minimises the model plus the penalty, as closely as is useful for reaching a gap of `target`.
    pub fn minimize(&self, w: &[f64], target: f64, stubborn: &mut bool) -> (Vec<Coordinate>, f64) {
        let size = self.members.len();
        if size > 64 && !(*stubborn && size <= MATRIX) {
            // About as many sweeps as a few steps with the matrix would cost.
            let sweeps = match self.shard.shape().sparse {
                _ if size > MATRIX => 5000,
                true => 100 + size / 4,
                false => 10 + size / 30 + size * size / (20 * self.shard.rows()),
            };
            match self.descend(w, target, sweeps) {
                Ok(step) => return step,
                Err(step) if size > MATRIX => return step,
                Err(_) => *stubborn = true,
            }
        }
        let terms: Vec<_> = self.members.iter().map(|member| member.term).collect();
        self.count(self.members.iter().map(|member| member.column.entries()).sum::<usize>() * size.min(8) / 4);
        let matrix = if self.shard.shape().sparse || size <= 32 { self.matrix() } else { self.dense_matrix() };
        active_set::solve(matrix, &self.gradient, w, &terms, self.value)
    }

    fn images(&self) -> Vec<f64> {
        vec![0.0; self.weights.len() + self.couplings.len().min(self.shard.rows())]
    }

    /// Adds a move of one member to the images.
    #[inline]
    fn push(&self, member: &Member<'_>, change: f64, images: &mut [f64]) {
        member.column.add_weighted(change, &self.weights[member.plane..], &mut images[member.plane..]);
        if !self.couplings.is_empty() {
            member.column.add_weighted(change, &self.couplings[member.plane..], &mut images[self.weights.len()..]);
        }
    }

    /// A member's entry of `H·d`.
    #[inline]
    fn bent(&self, member: &Member<'_>, images: &[f64]) -> f64 {
        let own = member.column.dot(&images[member.plane..]);
        if self.couplings.is_empty() {
            return own;
        }
        let (couplings, means) = (&self.couplings[member.plane..], &images[self.weights.len()..]);
        own - member.column.sum(|row, x| x * couplings[row] * means[row])
    }

    fn matrix(&self) -> DMatrix<f64> {
        let mut images = self.images();
        let mut matrix = DMatrix::from_diagonal(&self.diagonal.clone().into());
        for (j, member) in self.members.iter().enumerate().skip(1) {
            images.fill(0.0);
            let (own, plane) = (if self.couplings.is_empty() { &self.weights } else { &self.curvatures }, member.plane);
            member.column.add_weighted(1.0, &own[plane..], &mut images[plane..]);
            if !self.couplings.is_empty() {
                member.column.add_weighted(1.0, &self.couplings[plane..], &mut images[own.len()..]);
            }
            for (i, other) in self.members[..j].iter().enumerate() {
                let entry =
                    if other.plane == plane { other.column.dot(&images[plane..]) } else { self.bent(other, &images) };
                (matrix[(i, j)], matrix[(j, i)]) = (entry, entry);
            }
        }
        matrix
    }

    /// The same from the blocked and threaded kernel.
    fn dense_matrix(&self) -> DMatrix<f64> {
        let gram = |members: &[usize], factors: &[f64]| {
            let members = members.iter().map(|&j| &self.members[j]);
            gram_of(&members.map(|member| (member.column, &factors[member.plane..])).collect::<Vec<_>>())
        };
        let (mut order, size): (Vec<usize>, _) = ((0..self.members.len()).collect(), self.members.len());
        let (mut matrix, own) = match self.couplings.is_empty() {
            true => (DMatrix::zeros(size, size), &self.weights),
            false => (-gram(&order, &self.couplings), &self.curvatures),
        };
        let roots: Vec<f64> = own.iter().map(|h| h.sqrt()).collect();
        order.sort_by_key(|&j| self.members[j].plane);
        for class in order.chunk_by(|&a, &b| self.members[a].plane == self.members[b].plane) {
            for (column, &j) in gram(class, &roots).column_iter().zip(class) {
                column.iter().zip(class).for_each(|(&entry, &i)| matrix[(i, j)] = entry);
            }
        }
        matrix.set_diagonal(&self.diagonal.clone().into());
        matrix
    }

    fn count(&self, entries: usize) {
        self.shard.outline.rows_read.add(entries / ((self.shard.shape().row_length + 1) * self.shard.layout().outputs));
    }

    /// Where a following intercept goes when the other members are at `x`.
    fn intercept_step(&self, w: &[f64], x: &[f64]) -> f64 {
        let Some((own, ties)) = self.ties.split_last() else { return 0.0 };
        -(self.gradient[ties.len()] + ties.iter().zip(x.iter().zip(w)).map(|(tie, (x, w))| tie * (x - w)).sum::<f64>())
            / own
    }

    /// Cyclic descent with Anderson's extrapolation (Bertrand and Massias 2021). `Err` means that the sweeps ran out.
    fn descend(&self, w: &[f64], target: f64, sweeps: usize) -> Result<(Vec<Coordinate>, f64), (Vec<Coordinate>, f64)> {
        let mut state = State { x: w.to_vec(), images: self.images() };
        let (mut past, mut first, mut demand) = (vec![state.clone()], None, 1.0);
        for _ in 0..sweeps {
            let (strain, gain) = self.sweep(w, &mut state);
            // The gap that is left after this step is of the order of the strain left now.
            let (first_strain, first_gain) = *first.get_or_insert((strain, gain));
            let close = first_gain <= target;
            let enough = (0.5 * target / self.value).max(if close {
                0.0
            } else {
                first_strain * first_strain.clamp(0.003, 0.1)
            });
            if strain <= demand * enough {
                let (coordinates, bend) = self.finish(w, &state);
                if !close || duality::gap(self.value, bend, f64::INFINITY, &coordinates).value <= target || demand < 0.1
                {
                    return Ok((coordinates, bend));
                }
                demand *= 0.3;
            }
            past.push(state.clone());
            if past.len() > WINDOW {
                state =
                    self.extrapolate(&past).filter(|jump| self.model(w, jump) < self.model(w, &state)).unwrap_or(state);
                past = vec![state.clone()];
            }
        }
        Err(self.finish(w, &state))
    }

    /// Returns the largest imbalance met, relative to what the member's slope is measured against, and the gain.
    fn sweep(&self, w: &[f64], state: &mut State) -> (f64, f64) {
        let (own, ties) = self.ties.split_last().unwrap_or((&1.0, &[]));
        let (mut intercept, mut strain, mut gain, mut entries) = (self.intercept_step(w, &state.x), 0.0_f64, 0.0, 0);
        for (j, member) in self.members[..self.members.len() - self.ties.len().min(1)].iter().enumerate() {
            let (tie, term, x) = (ties.get(j).copied().unwrap_or(0.0), member.term, state.x[j]);
            let slope = self.gradient[j] + self.bent(member, &state.images) + tie * intercept;
            let curvature = (self.diagonal[j] - tie * tie / own).max(1e-12 * self.diagonal[j]);
            let imbalance = (slope + term.nearest_subgradient(x, -slope)).abs();
            entries += member.column.entries();
            if imbalance * imbalance > 1e-28 * self.diagonal[j] * self.value {
                strain = strain.max(
                    imbalance
                        / if term.l1 > 0.0 { term.l1 } else { ((self.diagonal[j] + term.l2) * self.value).sqrt() },
                );
                state.x[j] = term.minimizer(x, slope, curvature);
                let change = state.x[j] - x;
                self.push(member, change, &mut state.images);
                (intercept, gain) = (intercept - tie * change / own, gain + (curvature + term.l2) * change * change);
            }
        }
        self.count(entries);
        (strain, gain)
    }

    /// The model and the penalty, with a following intercept at its best.
    fn model(&self, w: &[f64], state: &State) -> f64 {
        let (own, means) = state.images.split_at(self.weights.len());
        let bend = own.iter().zip(&self.weights).map(|(image, h)| image * image / h.max(1e-300)).sum::<f64>()
            - vector::dot(means, means);
        let each =
            self.members.iter().zip(&self.gradient).zip(state.x.iter().zip(w)).map(|((member, slope), (&x, w))| {
                if (member.term.lower..=member.term.upper).contains(&x) {
                    slope * (x - w) + member.term.value(x)
                } else {
                    f64::INFINITY
                }
            });
        each.sum::<f64>()
            + 0.5 * (bend - self.ties.last().map_or(0.0, |own| own * self.intercept_step(w, &state.x).powi(2)))
    }

    /// The mix of the last states whose mix of moves is shortest.
    fn extrapolate(&self, past: &[State]) -> Option<State> {
        let scaled = |pair: &[State]| {
            (0..self.members.len()).map(|j| (pair[1].x[j] - pair[0].x[j]) * self.diagonal[j].sqrt()).collect()
        };
        let moves: Vec<Vec<f64>> = past.windows(2).map(scaled).collect();
        let mut shares = vec![1.0; moves.len()];
        Cholesky::new(DMatrix::from_fn(moves.len(), moves.len(), |a, b| vector::dot(&moves[a], &moves[b])))
            .solve(&mut shares);
        let (total, mut mix) = (shares.iter().sum::<f64>(), past.last()?.clone());
        let last = mix.clone();
        // Mixing differences from the last state leaves exactly where it is an unknown that has not moved.
        for (state, share) in past[1..].iter().zip(shares) {
            let add = |mix: &mut [f64], state: &[f64], last: &[f64]| {
                mix.iter_mut().zip(state).zip(last).for_each(|((mix, a), b)| *mix += share / total * (a - b))
            };
            add(&mut mix.x, &state.x, &last.x);
            add(&mut mix.images, &state.images, &last.images);
        }
        Some(mix)
    }

    fn finish(&self, w: &[f64], state: &State) -> (Vec<Coordinate>, f64) {
        let (intercept, mut bend) = (self.intercept_step(w, &state.x), 0.0);
        let coordinates = self.members.iter().enumerate().map(|(j, member)| {
            let to = state.x[j] + if j + 1 == self.ties.len() { intercept } else { 0.0 };
            let bent = self.bent(member, &state.images) + self.ties.get(j).map_or(0.0, |tie| tie * intercept);
            bend += (to - w[j]) * bent;
            Coordinate {
                term: member.term,
                from: w[j],
                to,
                pull: -(self.gradient[j] + bent),
                curvature: self.diagonal[j],
            }
        });
        (coordinates.collect(), bend)
    }
}
