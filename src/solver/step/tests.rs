use nalgebra::{DMatrix, DVector};

use super::*;
use crate::outcomes::Result;
use crate::solver::fixtures::{
    Logistic, Quadratic, assert_close, random_matrix, random_vector, solve, unpenalised, with_ridge,
};
use crate::solver::risk::{Objective, Ray};

struct Identity;

impl Preconditioner for Identity {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        v
    }
}

/// `cosh(w − 1)`, which overflows beyond 711.
struct Cosh;

impl Objective for Cosh {
    fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        gradient[0] = (w[0] - 1.0).sinh();
        Ok((w[0] - 1.0).cosh())
    }
}

#[test]
fn wolfe_takes_newtons_step_on_a_quadratic_in_one_evaluation() {
    let bowl = Quadratic::new(4);
    let function = unpenalised(&bowl, 4);
    let here = function.point(DVector::zeros(4)).unwrap();
    let next = wolfe(&function, &here, &bowl.minimum, STRICT)
        .unwrap()
        .unwrap();
    assert_eq!(next.w, bowl.minimum);
    assert_eq!(function.passes(), 2.0);
}

#[test]
fn wolfe_meets_both_conditions_however_wrong_the_first_length_is() {
    let function = unpenalised(&Cosh, 1);
    let here = function.point(DVector::zeros(1)).unwrap();
    let first_slope = (-1.0_f64).sinh();
    for length in [1e-9, 1e-3, 0.5, 3.0, 100.0, 1e4, 1e12] {
        for flatness in [STRICT, LOOSE] {
            let direction = DVector::from_element(1, length);
            let w = wolfe(&function, &here, &direction, flatness)
                .unwrap()
                .unwrap()
                .w[0];
            assert!(
                (w - 1.0).cosh() <= 1.0_f64.cosh() + 1e-4 * w * first_slope,
                "{w} from {length}"
            );
            assert!(
                (w - 1.0).sinh() >= flatness * first_slope,
                "{w} from {length}"
            );
        }
    }
}

#[test]
fn wolfe_refuses_a_direction_that_does_not_fall() {
    let function = unpenalised(&Cosh, 1);
    let here = function.point(DVector::zeros(1)).unwrap();
    for length in [-1.0, 0.0, f64::NAN, f64::INFINITY] {
        let direction = DVector::from_element(1, length);
        assert!(
            wolfe(&function, &here, &direction, LOOSE)
                .unwrap()
                .is_none()
        );
    }
    assert_eq!(function.passes(), 1.0);
}

#[test]
fn an_exact_step_leaves_almost_no_slope_and_takes_one_pass() {
    let problem = Logistic::new(50, 3);
    let shard = problem.shard();
    let function = with_ridge(&shard, 0.1);
    let here = function.point(random_vector(5, 4)).unwrap();
    for length in [1e-3, 1.0, 1e3] {
        let direction = -length * &here.gradient;
        let mut ray = Ray::new(&shard, here.w.as_slice());
        let passes = function.passes();
        let next = exact_step(&function, &mut ray, &here, direction.clone())
            .unwrap()
            .unwrap();
        let expected = problem.at(&next.w, 0.1);
        assert_close(&[next.value], &[expected.value], 1e-13);
        assert_close(
            next.gradient.as_slice(),
            expected.gradient.as_slice(),
            1e-12,
        );
        assert!(expected.gradient.dot(&direction).abs() <= 0.03 * here.decrement(&direction));
        assert_eq!(function.passes() - passes, 1.0);
    }
}

#[test]
fn backtracking_takes_the_first_half_that_lowers_a_parabola() {
    // It is below its start for lengths under 0.2.
    let parabola = |length: f64| Ok((1.0 + (length - 0.1).powi(2), length));
    assert_eq!(
        backtrack(1.01, 0.2, 0.0, HALVE, parabola).unwrap(),
        Some(0.125)
    );
}

#[test]
fn backtracking_cuts_a_step_that_overflows_by_ten() {
    let cliff = |length: f64| Ok((if length > 0.2 { f64::INFINITY } else { 0.0 }, length));
    assert_eq!(backtrack(1.0, 1.0, 0.0, HALVE, cliff).unwrap(), Some(0.1));
}

#[test]
fn backtracking_accepts_a_rise_only_within_the_noise() {
    let plateau = |length: f64| Ok((1.0 + 1e-9, length));
    assert_eq!(
        backtrack(1.0, 0.0, 1e-8, HALVE, plateau).unwrap(),
        Some(1.0)
    );
    assert_eq!(backtrack(1.0, 0.0, 1e-10, HALVE, plateau).unwrap(), None);
}

#[test]
fn conjugate_gradients_solve_n_unknowns_in_n_steps() {
    let bowl = Quadratic::new(5);
    let function = unpenalised(&bowl, 5);
    let here = function.point(DVector::zeros(5)).unwrap();
    let mut cg = ConjugateGradients::new(&function, &here, &Identity);
    for _ in 0..5 {
        assert!(cg.advance().unwrap());
        let rest = -&here.gradient - &bowl.hessian * &cg.direction;
        assert!((rest - &cg.residual).amax() < 1e-12);
    }
    assert_close(cg.direction.as_slice(), bowl.minimum.as_slice(), 1e-9);
    assert_close(&[cg.decrement], &[2.0 * (here.value - 1.0)], 1e-12);
}

#[test]
fn conjugate_gradients_take_one_step_with_the_hessian_as_preconditioner() {
    let bowl = Quadratic::new(5);
    let function = unpenalised(&bowl, 5);
    let here = function.point(DVector::zeros(5)).unwrap();
    let factor = HessianFactor::new(bowl.hessian.clone(), &function.penalty);
    let mut cg = ConjugateGradients::new(&function, &here, &factor);
    assert!(cg.advance().unwrap() && cg.meets_forcing_term(0.0));
    assert_close(cg.direction.as_slice(), bowl.minimum.as_slice(), 1e-12);
}

#[test]
fn conjugate_gradients_fall_back_on_the_gradient_where_the_function_bends_down() {
    let mut dome = Quadratic::new(3);
    dome.hessian.neg_mut();
    let function = unpenalised(&dome, 3);
    let here = function.point(DVector::zeros(3)).unwrap();
    let mut cg = ConjugateGradients::new(&function, &here, &Identity);
    assert!(!cg.advance().unwrap());
    assert_eq!(cg.direction, -&here.gradient);
}

/// The last three of five pairs, and the dense inverse that the BFGS update makes of them.
fn pairs_and_inverse(size: usize) -> (SecantPairs, DMatrix<f64>) {
    let hessian = Quadratic::new(size).hessian;
    let steps = Vec::from_iter((10..15).map(|seed| random_vector(seed, size)));
    let mut pairs = SecantPairs::default();
    for s in &steps {
        pairs.push(s.clone(), &hessian * s, 3);
    }
    let latest = &hessian * &steps[4];
    let mut inverse = DMatrix::identity(size, size) * (steps[4].dot(&latest) / latest.dot(&latest));
    for s in &steps[2..] {
        let y = &hessian * s;
        let left = DMatrix::from_fn(size, size, |i, j| {
            f64::from(i == j) - s[i] * y[j] / s.dot(&y)
        });
        let outer = DMatrix::from_fn(size, size, |i, j| s[i] * s[j] / s.dot(&y));
        inverse = &left * inverse * left.transpose() + outer;
    }
    (pairs, inverse)
}

#[test]
fn the_two_loops_equal_the_dense_bfgs_update() {
    let (pairs, inverse) = pairs_and_inverse(6);
    let gradient = random_vector(6, 6);
    let expected = -(inverse * &gradient);
    assert_close(
        pairs.direction(&gradient, &Identity).as_slice(),
        expected.as_slice(),
        1e-12,
    );
}

#[test]
fn the_compact_form_equals_the_dense_bfgs_update() {
    let (pairs, inverse) = pairs_and_inverse(6);
    let x = random_matrix(7, 2, 6);
    let form = pairs.quadratic_form(&Identity, &(&x * x.transpose()), |v| &x * v);
    assert_close(
        form.as_slice(),
        (&x * inverse * x.transpose()).as_slice(),
        1e-12,
    );
}

#[test]
fn the_centred_diagonal_inverts_the_hessian_of_a_factorial_design() {
    // Its columns are far from orthogonal, but only through their means.
    let problem = Logistic::of(DMatrix::from_fn(8, 3, |row, j| {
        (((row >> j) & 1) * (j + 1)) as f64
    }));
    let shard = problem.shard();
    let w = DVector::zeros(4);
    let jacobi = Jacobi::new(&with_ridge(&shard, 0.0), &w).unwrap();
    let v = random_vector(8, 4);
    let expected = solve(&problem.at(&w, 0.0).hessian, &v);
    assert_close(jacobi.solve(v).as_slice(), expected.as_slice(), 1e-12);
}

#[test]
fn a_frequent_block_of_all_columns_inverts_the_hessian() {
    let problem = Logistic::new(100, 20);
    let shard = problem.shard();
    let function = with_ridge(&shard, 0.0);
    let w = DVector::zeros(21);
    let with_passes = |passes| {
        BlockJacobi::with_frequent_block(&function, &shard, &w, passes)
            .unwrap()
            .unwrap()
    };
    assert!(!with_passes(0.0).has_block());
    let v = random_vector(8, 21);
    let expected = solve(&problem.at(&w, 0.0).hessian, &v);
    assert_close(
        with_passes(100.0).solve(v).as_slice(),
        expected.as_slice(),
        1e-11,
    );
}

#[test]
fn stiff_columns_are_solved_together_with_the_intercept() {
    let mut x = random_matrix(9, 40, 6);
    for row in 0..40 {
        x[(row, 1)] *= 1e5;
        x[(row, 4)] = x[(row, 1)] + 1e4 * x[(row, 4)];
    }
    let problem = Logistic::of(x);
    let shard = problem.shard();
    let function = with_ridge(&shard, 0.1);
    let mut here = function.point(DVector::zeros(7)).unwrap();
    let preconditioner = BlockJacobi::with_stiff_block(&function, &mut here).unwrap();
    assert_eq!(preconditioner.stiff, [1, 4]);

    let block = [1, 4, 6];
    let hessian = problem
        .at(&here.w, 0.1)
        .hessian
        .select_rows(&block)
        .select_columns(&block);
    let v = random_vector(8, 7);
    let expected = solve(&hessian, &v.select_rows(&block));
    let found = preconditioner.solve(v);
    assert_close(&[found[1], found[4]], &expected.as_slice()[..2], 1e-9);
}

#[test]
fn a_stiff_column_dwarfs_both_its_ridge_and_the_median() {
    let curvatures = [1.0, 1e9, 2.0, 1e7, 3.0, 1e8, 1.0];
    assert_eq!(stiffest(&curvatures, |_| 1.0, 7), [1, 3, 5]);
    assert_eq!(stiffest(&curvatures, |_| 1.0, 2), [1, 5]);
    assert_eq!(stiffest(&curvatures, |_| 500.0, 7), [1]);
    assert!(stiffest(&[1e9; 5], |_| 1.0, 5).is_empty());
}

#[test]
fn an_exact_block_names_the_column_that_is_a_sum_of_earlier_ones() {
    let mut x = random_matrix(9, 30, 4);
    for row in 0..30 {
        x[(row, 2)] = x[(row, 0)] + x[(row, 1)];
    }
    let shard = Logistic::of(x).shard();
    let function = with_ridge(&shard, 0.0);
    let block = ColumnBlock::whole(&shard, &function.penalty, &DVector::zeros(5));
    let exact = ExactBlock::examined(block, 2.0_f64.ln()).unwrap();
    assert_eq!(exact.null_space.unidentified, [2]);
    assert!(!exact.null_space.has_vanished);
}
