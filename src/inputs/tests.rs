//! Small fits through every way of lending a matrix. They reach the pointer code, and so are run under a sanitizer too.

use nalgebra::DMatrix;

use super::{AsFeatures, Dataset, Features};
use crate::kernel::{Random, Real};
use crate::{Grid, LogisticRegression, NewtonCg, Order, Perceptron, Sgd, SoftmaxRegression};

/// The scores of fits that between them use every kernel.
fn scores<T: Real>(x: &Features<'_, T>) -> Vec<DMatrix<f64>> {
    let [two, many] =
        [2, 9].map(|classes| (0..x.rows()).map(|row| row % classes).collect::<Vec<_>>());
    let (data, lr) = (Dataset::new(x, &two).unwrap(), || {
        LogisticRegression::new().l2(0.1)
    });
    let scores = [
        lr().standardize().fit_with(&data).unwrap().scores(x),
        lr().optimizer(NewtonCg::new())
            .fit_with(&data)
            .unwrap()
            .scores(x),
        lr().optimizer(Sgd::new(0.01).epochs(2).order(Order::Cyclic))
            .fit_with(&data)
            .unwrap()
            .scores(x),
        lr().path(&data, &Grid::l1([0.05, 0.02])).unwrap().models()[1].scores(x),
        SoftmaxRegression::new()
            .l2(1.0)
            .fit(x, &many)
            .unwrap()
            .scores(x),
        Perceptron::new()
            .updates(1)
            .fit_with(&data)
            .unwrap()
            .scores(x),
    ];
    scores.map(|scores| scores.unwrap().map(T::to_f64)).into()
}

fn check<T: Real>(rows: usize, columns: usize, density: f64) {
    let mut random = Random::new(1);

    let x = DMatrix::from_fn(rows, columns, |_, _| {
        T::of(if random.unit() < density {
            random.unit()
        } else {
            0.0
        })
    });
    let by_rows = x.transpose();
    // Every other row and every third column of a larger matrix, whose gaps must not be read.
    let padded = DMatrix::from_fn(2 * rows - 1, 3 * columns - 2, |i, j| {
        if i % 2 == 0 && j % 3 == 0 {
            x[(i / 2, j / 3)]
        } else {
            T::of(f64::NAN)
        }
    });
    let strided = padded.view_with_steps((0, 0), (rows, columns), (1, 2));
    let compress = |lines: &DMatrix<T>| {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in lines.column_iter() {
            let entries = line
                .iter()
                .zip(0_u32..)
                .filter(|(value, _)| **value != T::zero());
            entries.for_each(|(&value, index)| (indices.push(index), values.push(value)).0);
            offsets.push(indices.len());
        }
        (offsets, indices, values)
    };
    let (csr, csc) = (compress(&by_rows), compress(&x));
    let sparse = Features::csr(columns, &csr.0, &csr.1, &csr.2).unwrap();
    let backwards: Vec<usize> = (0..rows).rev().collect();
    let reversed = |x: &Features<'_, T>| x.select_rows(&backwards).unwrap().cast::<T>();

    let expected = scores(&Features::row_major(by_rows.as_slice(), columns).unwrap());
    for features in [
        x.as_features().unwrap(),
        strided.as_features().unwrap(),
        reversed(&x.as_features().unwrap())
            .select_rows(&backwards)
            .unwrap(),
        reversed(&sparse).select_rows(&backwards).unwrap(),
        Features::csc(rows, &csc.0, &csc.1, &csc.2).unwrap(),
        sparse.clone(),
    ] {
        let errors = scores(&features)
            .iter()
            .zip(&expected)
            .map(|(a, b)| (a - b).amax())
            .collect::<Vec<_>>();
        assert!(
            errors.iter().all(|&error| error < 0.02),
            "{rows} by {columns}: {errors:?}"
        );
    }
}

#[test]
fn every_storage_gives_the_same_fits_in_double_precision() {
    [(19, 1, 1.0), (67, 13, 0.7), (27, 301, 0.05)]
        .into_iter()
        .for_each(|(rows, columns, density)| check::<f64>(rows, columns, density));
}

#[test]
fn every_storage_gives_the_same_fits_in_single_precision() {
    [(35, 17, 0.7), (18, 131, 0.1)]
        .into_iter()
        .for_each(|(rows, columns, density)| check::<f32>(rows, columns, density));
}

#[test]
fn labels_that_borrow_are_spelled() {
    let word = String::from("yes");
    assert_eq!(
        [
            super::spell(&word.as_str()),
            super::spell(&&word),
            super::spell(&word)
        ],
        [(); 3].map(|()| Some(word.clone()))
    );
    assert_eq!(
        (super::spell(&7_u8), super::spell(&[7_u8])),
        (Some("7".into()), None)
    );
}
