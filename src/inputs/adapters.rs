//! The matrix types that can be passed as features.

use nalgebra::{Dim, Matrix, RawStorage};

use super::{AsFeatures, Features};
use crate::kernel::{Dense, Design, Real};
use crate::outcomes::{Result, fail};

impl<T: Real> AsFeatures for Features<'_, T> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        Ok(self.clone())
    }
}

impl<X: AsFeatures + ?Sized> AsFeatures for &X {
    type Scalar = X::Scalar;
    fn as_features(&self) -> Result<Features<'_, X::Scalar>> {
        (**self).as_features()
    }
}

impl<T: Real, R: Dim, C: Dim, S: RawStorage<T, R, C>> AsFeatures for Matrix<T, R, C, S> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        let (down, across) = self.strides();
        // SAFETY: nalgebra's storage addresses its elements by these strides, and stays borrowed.
        let dense = unsafe {
            Dense::from_raw(
                self.as_ptr(),
                self.shape(),
                (down as isize, across as isize),
            )
        };
        Features::checked(Design::dense(dense))
    }
}

impl<T: Real, const COLUMNS: usize> AsFeatures for [[T; COLUMNS]] {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        Features::checked(Design::dense(Dense::row_major(
            self.as_flattened(),
            self.len(),
            COLUMNS,
        )))
    }
}

impl<T: Real, const COLUMNS: usize, const ROWS: usize> AsFeatures for [[T; COLUMNS]; ROWS] {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        self.as_slice().as_features()
    }
}

impl<T: Real, const COLUMNS: usize> AsFeatures for Vec<[T; COLUMNS]> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        self.as_slice().as_features()
    }
}

/// Rows that each have their own allocation are copied into one.
impl<T: Real> AsFeatures for Vec<Vec<T>> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        let columns = self.first().map_or(0, Vec::len);
        if let Some(row) = self.iter().position(|row| row.len() != columns) {
            let error = fail!(
                Shape,
                "row {row} has {} values, but row 0 has {columns}: make them equal",
                self[row].len()
            );
            return Err(error.at(Some(row), None));
        }
        Features::checked(Design::dense(Dense::owned(
            self.concat(),
            self.len(),
            columns,
        )))
    }
}

#[cfg(feature = "sparse")]
impl<T: Real> AsFeatures for nalgebra_sparse::CsrMatrix<T> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        Features::csr(
            self.ncols(),
            self.row_offsets(),
            self.col_indices(),
            self.values(),
        )
    }
}

#[cfg(feature = "sparse")]
impl<T: Real> AsFeatures for nalgebra_sparse::CscMatrix<T> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        Features::csc(
            self.nrows(),
            self.col_offsets(),
            self.row_indices(),
            self.values(),
        )
    }
}

#[cfg(feature = "ndarray")]
impl<T: Real> AsFeatures for ndarray::ArrayRef2<T> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        // SAFETY: ndarray addresses its elements by these strides from this pointer, and stays borrowed.
        let dense = unsafe {
            Dense::from_raw(
                self.as_ptr(),
                self.dim(),
                (self.strides()[0], self.strides()[1]),
            )
        };
        Features::checked(Design::dense(dense))
    }
}

#[cfg(feature = "ndarray")]
impl<T: Real, S: ndarray::Data<Elem = T>> AsFeatures for ndarray::ArrayBase<S, ndarray::Ix2, T> {
    type Scalar = T;
    fn as_features(&self) -> Result<Features<'_, T>> {
        (**self).as_features()
    }
}
