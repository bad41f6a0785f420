//! A borrowed dense matrix with any strides.

use std::marker::PhantomData;
use std::sync::Arc;

use super::simd::Scalar;

#[derive(Clone, Debug)]
pub(crate) struct Dense<'a, T> {
    start: *const T,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_stride: isize,
    pub(super) column_stride: isize,
    owner: Option<Arc<Vec<T>>>,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: a `Dense` only reads, like the `&[T]` or `Arc<Vec<T>>` that it stands for.
unsafe impl<T: Send + Sync> Send for Dense<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Dense<'_, T> {}

impl<'a, T> Dense<'a, T> {
    /// A slice would also cover the gaps of a strided view, which someone else may be writing to.
    ///
    /// # Safety
    /// Every element that the shape and the strides address must be readable, and stay unchanged, for `'a`.
    pub unsafe fn from_raw(
        start: *const T,
        (rows, columns): (usize, usize),
        strides: (isize, isize),
    ) -> Self {
        Self {
            start,
            rows,
            columns,
            row_stride: strides.0,
            column_stride: strides.1,
            owner: None,
            borrow: PhantomData,
        }
    }

    pub fn row_major(values: &'a [T], rows: usize, columns: usize) -> Self {
        assert_eq!(Some(values.len()), rows.checked_mul(columns));
        // SAFETY: the slice holds exactly these elements.
        unsafe { Self::from_raw(values.as_ptr(), (rows, columns), (columns as isize, 1)) }
    }

    /// Takes over row-major values.
    pub fn owned(values: Vec<T>, rows: usize, columns: usize) -> Self {
        Self::shared(Arc::new(values), rows, columns)
    }

    pub(super) fn shared(values: Arc<Vec<T>>, rows: usize, columns: usize) -> Self {
        let start = Dense::row_major(&values, rows, columns).start;
        // SAFETY: the length was just checked, and `owner` keeps the elements where they are.
        let view = unsafe { Self::from_raw(start, (rows, columns), (columns as isize, 1)) };
        Self {
            owner: Some(values),
            ..view
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    /// The same matrix under another name for its scalar type, if that type is `U`.
    pub fn cast<U>(&self) -> Option<Dense<'a, U>>
    where
        T: Send + Sync + 'static,
        U: Send + Sync + 'static,
    {
        (std::any::TypeId::of::<T>() == std::any::TypeId::of::<U>()).then(|| Dense {
            start: self.start.cast(),
            rows: self.rows,
            columns: self.columns,
            row_stride: self.row_stride,
            column_stride: self.column_stride,
            owner: self.owner.clone().and_then(|owner| {
                (owner as Arc<dyn std::any::Any + Send + Sync>)
                    .downcast()
                    .ok()
            }),
            borrow: PhantomData,
        })
    }

    /// Where an element is, or would be.
    #[inline(always)]
    pub(super) fn address(&self, row: usize, column: usize) -> *const T {
        self.start
            .wrapping_offset(row as isize * self.row_stride + column as isize * self.column_stride)
    }
}

impl<T: Scalar> Dense<'_, T> {
    #[inline(always)]
    pub(super) fn get(&self, row: usize, column: usize) -> T {
        assert!(row < self.rows && column < self.columns);
        // SAFETY: the element is inside the shape.
        unsafe { *self.address(row, column) }
    }

    /// A column, if its elements are adjacent.
    #[inline(always)]
    pub(super) fn column(&self, column: usize) -> Option<&[T]> {
        assert!(column < self.columns);
        // SAFETY: with a stride of 1, the slice covers the column and nothing else.
        (self.row_stride == 1 && self.rows > 0)
            .then(|| unsafe { std::slice::from_raw_parts(self.address(0, column), self.rows) })
    }

    /// A row, if its elements are adjacent.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Option<&[T]> {
        assert!(row < self.rows);
        // SAFETY: with a stride of 1, the slice covers the row and nothing else.
        (self.column_stride == 1 && self.columns > 0)
            .then(|| unsafe { std::slice::from_raw_parts(self.address(row, 0), self.columns) })
    }
}
