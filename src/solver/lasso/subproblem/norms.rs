//! The groups' norms near a point, where they are smooth unless a group is zero.

use crate::solver::penalty::{PenaltyTerm, group_norm};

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
    pub fn at(terms: &'a [PenaltyTerm], all: impl Iterator<Item = &'a [usize]>, x: &[f64]) -> Self {
        let [mut sizes, mut slopes, mut ridges] =
            [f64::INFINITY, 0.0, 0.0].map(|value| vec![value; x.len()]);
        let mut groups = Vec::new();
        for places in all {
            let size = group_norm(places.iter().map(|&j| (terms[j], x[j])));
            places.iter().for_each(|&j| sizes[j] = size);
            if size > 0.0 {
                groups.push(places);
                for &j in places {
                    slopes[j] = terms[j].weight * x[j] / size * terms[j].weight;
                    ridges[j] = PenaltyTerm {
                        l2: 0.0,
                        ..terms[j]
                    }
                    .at_norm(size)
                    .l2;
                }
            }
        }
        Self {
            terms,
            groups,
            sizes,
            slopes,
            ridges,
        }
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
            places
                .iter()
                .for_each(|&j| to[j] += factor * (self.ridges[j] * z[j] - along * self.slopes[j]));
        }
    }

    /// The slope of one group's norm along `z`.
    #[inline]
    pub fn growth(&self, places: &[usize], z: &[f64]) -> f64 {
        places.iter().map(|&j| self.slopes[j] * z[j]).sum()
    }

    /// Goes from `D⁻¹·v` to `(D + Hessian)⁻¹·v`, by Sherman and Morrison's formula. `inverse` gives the entries of `D⁻¹`.
    pub fn bend(&self, inverse: impl Fn(usize) -> f64, r: &mut [f64]) {
        let kept = |j: usize| (1.0 + self.ridges[j] * inverse(j)).recip();
        for places in &self.groups {
            places.iter().for_each(|&j| r[j] *= kept(j));
            // This is `t − gradientᵀ(D + ridges)⁻¹gradient`, without its cancellation.
            let rest: f64 = places
                .iter()
                .map(|&j| self.slopes[j] / self.ridges[j] * self.slopes[j] * kept(j))
                .sum();
            let along = self.growth(places, r) / rest.max(1e-300);
            places
                .iter()
                .for_each(|&j| r[j] += along * self.slopes[j] * inverse(j) * kept(j));
        }
    }
}
