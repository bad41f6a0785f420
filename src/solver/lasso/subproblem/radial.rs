//! The exact minimum over each group's size, with its direction held, and over the unknowns that are in no group.
//!
//! That is a plain lasso with one unknown for each group. It is all that a proof needs to be exact: the norm's conjugate
//! only bounds the length of a group's slopes, which an error in its direction changes by no more than its square.

use nalgebra::DMatrix;

use super::active_set::solve_active_set;
use super::matrix_model::{MatrixModel, ModelPoint};
use crate::kernel::{combination, parallel, vector};
use crate::solver::penalty::{PenaltyTerm, group_norm};

/// Some unknowns that move together, and by how much each does for a step of 1.
struct Ray {
    places: Vec<usize>,
    shares: Vec<f64>,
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
        self.places
            .iter()
            .zip(&self.shares)
            .for_each(|(&j, share)| all[j] += length * share);
    }
}

/// `groups` are the places of those that are not zero.
pub(super) fn solve_radial(point: &mut ModelPoint<'_>, groups: &[&[usize]]) {
    let (model, singles) = (point.model, Vec::from_iter(point.model.singles()));
    let mut rays: Vec<Ray> = singles
        .iter()
        .map(|&j| Ray {
            places: vec![j],
            shares: vec![1.0],
        })
        .collect();
    let (mut terms, mut w): (Vec<_>, Vec<_>) = singles
        .iter()
        .map(|&j| (model.terms[j], point.x[j]))
        .unzip();
    for places in groups {
        let members = places.iter().map(|&j| (model.terms[j], point.x[j]));
        let l1 = group_norm(members.clone())
            + members
                .clone()
                .map(|(term, x)| term.l1 * x.abs())
                .sum::<f64>();
        terms.push(PenaltyTerm {
            l1,
            l2: members.map(|(term, x)| term.l2 * x * x).sum(),
            lower: 0.0,
            ..PenaltyTerm::FREE
        });
        rays.push(Ray {
            places: places.to_vec(),
            shares: places.iter().map(|&j| point.x[j]).collect(),
        });
        w.push(1.0);
    }
    let (hessian, work) = (model.hessian, model.w.len().pow(2) / rays.len().max(1));
    let images = parallel::map(rays.len(), work, &|n| {
        combination(hessian, &rays[n].places, &rays[n].shares)
    });
    let along_rays = |all: &[f64]| Vec::from_iter(rays.iter().map(|ray| ray.dot(all)));
    let product = |z: &[f64]| {
        let mut all = vec![0.0; model.w.len()];
        rays.iter()
            .zip(z)
            .for_each(|(ray, &z)| ray.add(z, &mut all));
        (model.product)(&all).map(|product| along_rays(&product))
    };
    let among_singles = |j: usize| singles.partition_point(|&single| single < j);
    let radial = MatrixModel {
        hessian: &DMatrix::from_vec(
            rays.len(),
            rays.len(),
            images.iter().flat_map(|image| along_rays(image)).collect(),
        ),
        product: &product,
        gradient: &along_rays(&point.slopes),
        w: &w,
        terms: &terms,
        whole_columns: &Vec::from_iter(
            model
                .whole_columns
                .iter()
                .filter(|own| !model.terms[own.start].is_grouped())
                .map(|own| among_singles(own.start)..among_singles(own.end)),
        ),
        value: model.value,
    };
    let mut solved = radial.start();
    solve_active_set(&mut solved, &mut None);
    for (((ray, image), &to), &step) in rays.iter().zip(&images).zip(&solved.x).zip(&solved.step) {
        ray.places
            .iter()
            .zip(&ray.shares)
            .for_each(|(&j, share)| point.x[j] = to * share);
        ray.add(step, &mut point.step);
        vector::axpy(step, image, &mut point.slopes);
    }
}
