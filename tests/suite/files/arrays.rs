use logitron::nalgebra::DMatrix;
use logitron::{AsFeatures, LogisticRegression};
use ndarray::{Array2, ShapeBuilder, s};

use crate::common;

#[test]
fn every_ndarray_view_fits_as_its_copy_does() {
    let mut random = common::Random::new(1);
    let by_rows = Array2::from_shape_fn((90, 12), |_| random.normal());
    let by_columns = Array2::from_shape_fn((90, 12).f(), |_| random.normal());
    let first = by_rows.slice(s![..1, ..]);
    let views = [
        by_rows.view(),
        by_columns.view(),
        by_rows.t(),
        by_rows.slice(s![3..70, 2..9]),
        by_rows.slice(s![..;2, ..;3]),
        by_rows.slice(s![..;-1, ..]),
        by_rows.slice(s![.., ..;-1]),
        by_columns.slice(s![..;-1, ..;-2]),
        by_columns.slice(s![.., 4..5]),
        first.broadcast((20, 12)).unwrap(),
    ];
    for view in views {
        let copy = DMatrix::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)]);
        assert_eq!(view.as_features().unwrap().to_matrix(), copy);
        let y: Vec<bool> = (0..view.nrows()).map(|i| i % 3 == 0).collect();
        let learner = LogisticRegression::new().l2(0.1).tolerance(1e-14);
        let (model, expected) = (
            learner.fit(&view, &y).unwrap(),
            learner.fit(&copy, &y).unwrap(),
        );
        common::assert_close(
            model.coefficients().as_slice(),
            expected.coefficients().as_slice(),
            1e-6,
        );
        common::assert_close(
            model.scores(&view).unwrap().as_slice(),
            model.scores(&copy).unwrap().as_slice(),
            1e-12,
        );
    }
}

#[test]
fn an_array_too_large_to_copy_is_viewed_in_place() {
    let row = Array2::from_shape_fn((1, 1 << 16), |(_, j)| j as f32);
    let huge = row.broadcast((1 << 30, 1 << 16)).unwrap();
    assert_eq!(
        huge.as_features().unwrap().row(1 << 29).nth(7),
        Some((7, 7.0))
    );
}

#[test]
fn an_empty_array_is_refused() {
    crate::files::assert_refused(
        LogisticRegression::new().fit(&Array2::<f64>::zeros((0, 3)), &[0; 0]),
        "no rows",
    );
}
