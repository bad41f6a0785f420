//! The exact minimum over each group's size, with its direction held, and over the unknowns that are in no group.
//!
//! That is a plain lasso with one unknown for each group. It is all that a proof needs to be exact: the norm's conjugate
//! only bounds the length of a group's slopes, which an error in its direction changes by no more than its square.

use nalgebra::DMatrix;

use super::active_set::solve_active_set;
use super::matrix_model::{MatrixModel, ModelPoint};
use crate::kernel::{combination, parallel, vector};
use crate::solver::penalty::{PenaltyTerm, group_norm};

/// One unknown of the radial problem.
struct Ray {
    /// The model's unknowns that move with it, and by how much each does for a step of 1.
    places: Vec<usize>,
    shares: Vec<f64>,
    /// The penalty on it, and its value.
    term: PenaltyTerm,
    start: f64,
}

impl Ray {
    fn dot(&self, all: &[f64]) -> f64 {
        self.places
            .iter()
            .zip(&self.shares)
            .map(|(&j, share)| share * all[j])
            .sum()
    }

    fn add(&self, length: f64, all: &mut [f64]) {
        for (&j, share) in self.places.iter().zip(&self.shares) {
            all[j] += length * share;
        }
    }

    /// An unknown that is in no group, as it is.
    fn of_single(point: &ModelPoint<'_>, j: usize) -> Self {
        Self {
            places: vec![j],
            shares: vec![1.0],
            term: point.model.terms[j],
            start: point.x[j],
        }
    }

    /// A factor on all of a group's values. Its norm and its members' L1 terms are linear in that, and their ridges quadratic.
    fn of_group(point: &ModelPoint<'_>, places: &[usize]) -> Self {
        let members = places.iter().map(|&j| (point.model.terms[j], point.x[j]));
        let own_l1: f64 = members.clone().map(|(term, x)| term.l1 * x.abs()).sum();
        Self {
            places: places.to_vec(),
            shares: places.iter().map(|&j| point.x[j]).collect(),
            term: PenaltyTerm {
                l1: group_norm(members.clone()) + own_l1,
                l2: members.map(|(term, x)| term.l2 * x * x).sum(),
                lower: 0.0,
                ..PenaltyTerm::FREE
            },
            start: 1.0,
        }
    }
}

/// `groups` are the places of those that are not zero.
pub(super) fn solve_radial(point: &mut ModelPoint<'_>, groups: &[&[usize]]) {
    let model = point.model;
    let singles: Vec<usize> = model.singles().collect();
    let mut rays: Vec<Ray> = singles.iter().map(|&j| Ray::of_single(point, j)).collect();
    rays.extend(groups.iter().map(|places| Ray::of_group(point, places)));
    let along_rays = |all: &[f64]| Vec::from_iter(rays.iter().map(|ray| ray.dot(all)));

    let hessian = model.hessian;
    let work = hessian.len() / rays.len().max(1);
    let images = parallel::map(rays.len(), work, &|n| {
        combination(hessian, &rays[n].places, &rays[n].shares)
    });
    let entries = images.iter().flat_map(|image| along_rays(image)).collect();
    let product = |z: &[f64]| {
        let mut all = vec![0.0; model.w.len()];
        for (ray, &z) in rays.iter().zip(z) {
            ray.add(z, &mut all);
        }
        (model.product)(&all).map(|product| along_rays(&product))
    };
    let among_singles = |j: usize| singles.partition_point(|&single| single < j);
    let whole_columns: Vec<_> = model
        .whole_columns
        .iter()
        .filter(|column| !model.terms[column.start].is_grouped())
        .map(|column| among_singles(column.start)..among_singles(column.end))
        .collect();
    let radial = MatrixModel {
        hessian: &DMatrix::from_vec(rays.len(), rays.len(), entries),
        product: &product,
        gradient: &along_rays(&point.slopes),
        w: &Vec::from_iter(rays.iter().map(|ray| ray.start)),
        terms: &Vec::from_iter(rays.iter().map(|ray| ray.term)),
        whole_columns: &whole_columns,
        value: model.value,
    };
    let mut solved = radial.start();
    solve_active_set(&mut solved, &mut None);

    for (n, ray) in rays.iter().enumerate() {
        for (&j, share) in ray.places.iter().zip(&ray.shares) {
            point.x[j] = solved.x[n] * share;
        }
        ray.add(solved.step[n], &mut point.step);
        vector::axpy(solved.step[n], &images[n], &mut point.slopes);
    }
}
