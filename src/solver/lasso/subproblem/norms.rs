//! The groups' norms near a point, where they are smooth unless a group is zero.

use crate::solver::penalty::{PenaltyTerm, TINY, group_norm};

/// With `t` for a group's norm, its gradient is `weight²·x/t`, and its Hessian `(diag(weight²) − gradient·gradientᵀ)/t`.
pub(crate) struct Norms<'a> {
    terms: &'a [PenaltyTerm],
    /// The places of the groups that are not zero.
    pub groups: Vec<&'a [usize]>,
    /// For each unknown, the `t` of its group, or infinity.
    pub sizes: Vec<f64>,
    pub slopes: Vec<f64>,
    /// `weight²/t`
    pub ridges: Vec<f64>,
}

impl<'a> Norms<'a> {
    /// Of `all` the groups, each given by its members' places, at `x`.
    pub fn at(terms: &'a [PenaltyTerm], all: impl Iterator<Item = &'a [usize]>, x: &[f64]) -> Self {
        let mut norms = Self {
            terms,
            groups: Vec::new(),
            sizes: vec![f64::INFINITY; x.len()],
            slopes: vec![0.0; x.len()],
            ridges: vec![0.0; x.len()],
        };
        for places in all {
            let size = group_norm(places.iter().map(|&j| (terms[j], x[j])));
            for &j in places {
                norms.sizes[j] = size;
            }
            if size > 0.0 {
                norms.groups.push(places);
                for &j in places {
                    let term = PenaltyTerm {
                        l2: 0.0,
                        ..terms[j]
                    };
                    norms.slopes[j] = term.weight * x[j] / size * term.weight;
                    norms.ridges[j] = term.at_norm(size).l2;
                }
            }
        }
        norms
    }

    /// An entry of the Hessian, for unknowns whose groups are not zero.
    pub fn hessian(&self, i: usize, j: usize) -> f64 {
        let is_shared = self.terms[i].group == self.terms[j].group;
        let across = if is_shared {
            self.slopes[i] * self.slopes[j] / self.sizes[i]
        } else {
            0.0
        };
        if i == j {
            self.ridges[i] - across
        } else {
            -across
        }
    }

    /// Adds a multiple of the Hessian times `z`.
    pub fn add_product(&self, factor: f64, z: &[f64], to: &mut [f64]) {
        for places in &self.groups {
            let along = self.growth(places, z) / self.sizes[places[0]];
            for &j in *places {
                to[j] += factor * (self.ridges[j] * z[j] - along * self.slopes[j]);
            }
        }
    }

    /// The slope of one group's norm along `z`.
    #[inline]
    pub fn growth(&self, places: &[usize], z: &[f64]) -> f64 {
        places.iter().map(|&j| self.slopes[j] * z[j]).sum()
    }

    /// Goes from `D⁻¹·v` to `(D + Hessian)⁻¹·v`, by Sherman and Morrison's formula. `inverse` gives the entries of `D⁻¹`.
    pub fn update_solution(&self, inverse: impl Fn(usize) -> f64, r: &mut [f64]) {
        let kept = |j: usize| (1.0 + self.ridges[j] * inverse(j)).recip();
        for places in &self.groups {
            for &j in *places {
                r[j] *= kept(j);
            }
            // This is `t − gradientᵀ(D + ridges)⁻¹gradient`, without its cancellation.
            let rest: f64 = places
                .iter()
                .map(|&j| self.slopes[j] / self.ridges[j] * self.slopes[j] * kept(j))
                .sum();
            let along = self.growth(places, r) / rest.max(TINY);
            for &j in *places {
                r[j] += along * self.slopes[j] * inverse(j) * kept(j);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::{assert_near, member};

    #[test]
    fn the_hessian_is_the_change_in_the_slopes_and_its_solve_undoes_it() {
        let terms = [member(0, 1.0), member(0, 2.0), member(0, 0.5)];
        let at = |x: &[f64]| Norms::at(&terms, [&[0, 1, 2][..]].into_iter(), x);
        let x = [1.0, -0.5, 2.0];
        let z = [0.3, 1.0, -0.7];
        let slopes = |length: f64| at(&[0, 1, 2].map(|j| x[j] + length * z[j])).slopes;
        let difference = [0, 1, 2].map(|j| (slopes(1e-5)[j] - slopes(-1e-5)[j]) / 2e-5);
        let norms = at(&x);
        let by_entries = [0, 1, 2].map(|i| (0..3).map(|j| norms.hessian(i, j) * z[j]).sum());
        assert_near(&by_entries, &difference, 1e-8);

        // With `D = 2·I`, this is `(D + Hessian)·z`.
        let mut product = z.map(|z| 2.0 * z);
        norms.add_product(1.0, &z, &mut product);
        let mut solution = product.map(|v| v / 2.0);
        norms.update_solution(|_| 0.5, &mut solution);
        assert_near(&solution, &z, 1e-14);
    }
}
