//! The proofs of smooth fits, and the tests for separation.

use nalgebra::{DMatrix, DVector};

use super::*;
use crate::outcomes::ErrorKind;
use crate::solver::fixtures::{Logistic, assert_close, random_vector, with_ridge};
use crate::solver::step::Composite;

struct Patient;

impl Watcher for Patient {
    fn interrupts(&self, _: &Composite<'_>, _: f64) -> bool {
        false
    }
}

#[test]
fn a_proved_gap_lies_between_the_true_one_and_a_few_times_that() {
    let problem = Logistic::new(60, 3);
    let shard = problem.shard();
    for l2 in [0.0, 1e-3, 1.0] {
        let function = with_ridge(&shard, l2);
        let goal = Goal {
            tolerance: 0.01,
            floor: 0.0,
            takes_estimates: false,
            watcher: &Patient,
            whole: &function,
        };
        let optimum = problem.optimum(l2);
        for distance in [1e-2, 1e-4] {
            let w = &optimum + distance * random_vector(5, 4);
            let true_gap = problem.at(&w, l2).value - problem.at(&optimum, l2).value;
            let mut here = function.point(w).unwrap();

            let exact = ExactNewton::default()
                .step(&function, &mut here, goal)
                .unwrap();
            let truncated = truncated_newton(&function, &mut here, goal).unwrap();
            let [exact, truncated] = [exact, truncated].map(|step| step.findings.excess.unwrap());
            for excess in [exact, truncated] {
                assert_eq!(excess.evidence, Evidence::Proof);
                assert!(excess.value >= true_gap, "{excess:?} against {true_gap}");
            }
            // The squared decrement is twice the gap of a quadratic.
            assert!(
                exact.value <= 2.1 * true_gap,
                "{exact:?} against {true_gap}"
            );
        }
    }
}

#[test]
fn the_ridge_gap_leaves_out_the_exact_columns() {
    let shard = Logistic::new(5, 3).shard();
    let penalty = with_ridge(&shard, 0.25).penalty;
    let v = DVector::from_vec(vec![1.0, 2.0, 3.0, 4.0]);
    assert_eq!(ridge_gap(&penalty, &[3], &v), 28.0);
    assert_eq!(ridge_gap(&penalty, &[1, 3], &v), 20.0);
    assert_eq!(ridge_gap(&penalty, &[], &v), f64::INFINITY);
}

#[test]
fn a_step_is_dual_feasible_until_it_halves_a_probability() {
    // At even odds, a change `δ` in the score takes a share `δ/2` of one probability, and the curvature is 1/4.
    let shard = Logistic::new(10, 1).shard();
    let predict = |change: f64| Prediction::new(&shard, &[0.0, 0.0], &[0.0, change]).unwrap();
    for sign in [1.0, -1.0] {
        assert_close(
            &[predict(0.99 * sign).unwrap().loss_gap],
            &[0.99 * 0.99 / 4.0],
            1e-14,
        );
        assert!(predict(1.01 * sign).is_none());
    }
}

#[test]
fn facial_reduction_finds_a_combination_that_separates_and_no_other() {
    // No single column separates these, but the sign of their sum does.
    let rows = [
        [2.0, -1.0],
        [-1.0, 2.0],
        [1.0, 1.0],
        [-2.0, 1.0],
        [1.0, -2.0],
        [-1.0, -1.0],
    ];
    let x = DMatrix::from_fn(6, 2, |row, j| rows[row][j]);
    let decide = |y: [u16; 6]| {
        let shard = Logistic {
            x: x.clone(),
            y: y.to_vec(),
        }
        .shard();
        let penalty = &with_ridge(&shard, 0.0).penalty;
        let separation = Separation {
            risk: &shard,
            penalty,
        };
        separation.check_columns().unwrap();
        separation.decide(&|| false).map_err(|error| error.kind())
    };
    assert_eq!(decide([1, 1, 1, 0, 0, 0]), Err(ErrorKind::Separation));
    assert_eq!(decide([1, 1, 0, 0, 0, 1]), Ok(Existence::Finite));
}
