use nalgebra::DMatrix;

use super::sample::Draw;
use super::triangle::{pack, unpack};
use super::*;
use crate::kernel::Precision;
use crate::solver::fixtures::{Logistic, assert_close, random_matrix, random_vector};

#[test]
fn a_shard_has_the_textbooks_derivatives() {
    let problem = Logistic::new(300, 4);
    let risk: &dyn Risk = &problem.shard();
    let w = random_vector(5, 5);
    let expected = problem.at(&w, 0.0);
    let w = w.as_slice();

    let (value, gradient) = risk.evaluate(w).unwrap();
    assert_close(&[value], &[expected.value], 1e-13);
    assert_close(&gradient, expected.gradient.as_slice(), 1e-13);
    let hessian = risk.hessian(w, Precision::Full).unwrap();
    assert_close(hessian.as_slice(), expected.hessian.as_slice(), 1e-13);
    let diagonal = risk.hessian_diagonal(w).unwrap();
    assert_close(&diagonal, expected.hessian.diagonal().as_slice(), 1e-13);

    let v = random_vector(6, 5);
    let product = risk.hessian_product(w, v.as_slice()).unwrap();
    assert_close(&product, (&expected.hessian * v).as_slice(), 1e-13);

    let part = risk.hessian_on(w, &[3, 0, 4], 2).unwrap();
    let entries = expected
        .hessian
        .select_rows(&[3, 0, 4])
        .select_columns(&[3, 0]);
    assert_close(part.as_slice(), entries.as_slice(), 1e-13);
}

#[test]
fn a_direction_along_which_columns_cancel_has_no_reach() {
    let x = DMatrix::from_fn(20, 3, |row, j| [0.1, 0.2, 0.3][j] * row as f64);
    let risk: &dyn Risk = &Logistic::of(x).shard();
    assert_eq!(risk.reach(&[1.0, 1.0, -1.0, 0.0]).unwrap(), None);
    // The mean of 0, 1, …, 19 is 9.5.
    let reach = risk.reach(&[1.0, 0.0, 0.0, 0.0]).unwrap().unwrap();
    assert_close(&[reach], &[0.95], 1e-14);
}

#[test]
fn a_stratified_draw_takes_one_row_from_each_stretch() {
    let draw = Draw::stratified(400, |_| 0.125);
    assert_eq!(
        Vec::from_iter(draw.rows.iter().map(|row| row / 8)),
        Vec::from_iter(0..50)
    );
    assert_eq!(draw.inflation, [8.0; 50]);
}

#[test]
fn a_certain_row_is_drawn_and_stands_for_itself() {
    let draw = Draw::stratified(100, |row| if row == 37 { 5.0 } else { 0.0 });
    assert_eq!(draw.rows, [37]);
    assert_eq!(draw.inflation, [1.0]);
}

#[test]
fn rows_in_other_units_have_high_leverage_and_join_every_sample() {
    let mut x = random_matrix(9, 1000, 5);
    assert!(
        Logistic::of(x.clone())
            .shard()
            .high_leverage_rows()
            .is_empty()
    );
    for row in [17, 900] {
        x.row_mut(row).scale_mut(1e4);
    }
    let shard = Logistic::of(x).shard();
    assert_eq!(shard.high_leverage_rows(), [17, 900]);

    let sample = shard.draw(0.05, None);
    let is_large = |&row: &usize| sample.design.dense_row(row).iter().any(|x| x.abs() > 1.0);
    assert_eq!((0..sample.rows()).filter(is_large).count(), 2);
}

#[test]
fn the_centre_is_not_moved_by_an_outlier() {
    let x = DMatrix::from_fn(27, 1, |row, _| if row == 0 { -1e12 } else { row as f64 });
    assert_eq!(
        *choose_centre(&Logistic::of(x).shard().data.design).unwrap(),
        [13.0]
    );
}

#[test]
fn a_symmetric_matrix_travels_as_its_lower_triangle() {
    let entries = [1.0, 2.0, 3.0, 2.0, 4.0, 5.0, 3.0, 5.0, 6.0];
    let triangle = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    assert_eq!(pack(&entries), triangle);
    assert_eq!(unpack(3, &triangle).as_slice(), entries);
}
