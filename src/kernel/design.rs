//! The design matrix: any storage, seen through a choice of rows, a centre and an intercept.

use std::sync::Arc;

use super::dense::Dense;
use super::memory::zeros;
use super::simd::{Scalar, prefetch};
use super::sparse::{Buffer, Pattern, Sparse};
use super::{Real, Slice};

#[derive(Clone, Debug)]
pub(super) enum Storage<'a> {
    Dense32(Dense<'a, f32>),
    Dense64(Dense<'a, f64>),
    Sparse32(Sparse<'a, f32>),
    Sparse64(Sparse<'a, f64>),
}

/// Runs one of two expressions, each compiled for both scalar types.
macro_rules! by_storage {
    ($design:expr, $dense:pat => $on_dense:expr, $sparse:pat => $on_sparse:expr $(,)?) => {
        match &$design.storage {
            $crate::kernel::design::Storage::Dense32($dense) => $on_dense,
            $crate::kernel::design::Storage::Dense64($dense) => $on_dense,
            $crate::kernel::design::Storage::Sparse32($sparse) => $on_sparse,
            $crate::kernel::design::Storage::Sparse64($sparse) => $on_sparse,
        }
    };
}
pub(super) use by_storage;

/// Coefficients for a design with `K` outputs lie column after column: `w[j·K + k]`. The intercept is the last column.
#[derive(Clone, Debug)]
pub(crate) struct Design<'a> {
    pub(super) storage: Storage<'a>,
    /// The stored rows that are in view, if not all.
    pub(super) view: Option<Arc<Vec<usize>>>,
    /// Subtracted from dense rows as they are read. Each value is exact in the stored type.
    pub(super) centre: Option<Arc<Vec<f64>>>,
    pub(super) intercept: bool,
    /// The bytes that the partial results of a product may take.
    pub(super) scratch: usize,
}

impl<'a> Design<'a> {
    fn new(storage: Storage<'a>) -> Self {
        Self {
            storage,
            view: None,
            centre: None,
            intercept: false,
            scratch: usize::MAX,
        }
    }

    pub fn dense<T: Real>(dense: Dense<'a, T>) -> Self {
        let storage = dense
            .cast()
            .map(Storage::Dense32)
            .or_else(|| dense.cast().map(Storage::Dense64));
        Self::new(storage.expect("`Real` is sealed to f32 and f64"))
    }

    pub fn sparse<T: Real>(pattern: Pattern<'a>, values: Buffer<'a, T>) -> Self {
        Self::new(match values {
            Buffer::Borrowed(values) => match T::erase(values) {
                Slice::Single(values) => {
                    Storage::Sparse32(Sparse::new(pattern, Buffer::Borrowed(values)))
                }
                Slice::Double(values) => {
                    Storage::Sparse64(Sparse::new(pattern, Buffer::Borrowed(values)))
                }
            },
            Buffer::Shared(values) => match (values as Arc<dyn std::any::Any + Send + Sync>)
                .downcast()
            {
                Ok(values) => Storage::Sparse32(Sparse::new(pattern, Buffer::Shared(values))),
                Err(values) => {
                    let values =
                        Buffer::Shared(values.downcast().expect("`Real` is sealed to f32 and f64"));
                    Storage::Sparse64(Sparse::new(pattern, values))
                }
            },
        })
    }

    pub fn rows(&self) -> usize {
        self.view.as_ref().map_or_else(
            || by_storage!(self, x => x.rows, x => x.pattern.lines()),
            |view| view.len(),
        )
    }

    pub fn features(&self) -> usize {
        by_storage!(self, x => x.columns, x => x.pattern.width())
    }

    /// The features and the intercept.
    pub fn columns(&self) -> usize {
        self.features() + usize::from(self.intercept)
    }

    /// The mean number of stored entries in a row, rounded up.
    pub fn row_length(&self) -> usize {
        by_storage!(self, x => x.columns, x => x.pattern.entries().div_ceil(x.pattern.lines().max(1)))
    }

    /// The root mean square, in some rows, of the sum over their stored entries of a `count` for each column.
    pub fn probed_row_length(&self, count: impl Fn(usize) -> usize) -> usize {
        const PROBES: usize = 128;
        let step = if self.is_sparse() {
            self.rows().div_ceil(PROBES)
        } else {
            self.rows()
        }
        .max(1);
        let square = |row| {
            let mut length = 0;
            self.for_each(row, |j, _| length += count(j));
            (length as f64).powi(2)
        };
        let squares: f64 = (0..self.rows()).step_by(step).map(square).sum();
        (squares / self.rows().div_ceil(step).max(1) as f64)
            .sqrt()
            .ceil() as usize
    }

    /// Of the rows in view.
    pub fn bytes(&self) -> usize {
        let entry = if self.is_single() { 4 } else { 8 } + if self.is_sparse() { 4 } else { 0 };
        self.rows().saturating_mul(self.row_length() * entry)
    }

    pub fn is_sparse(&self) -> bool {
        by_storage!(self, _ => false, _ => true)
    }

    pub fn is_single(&self) -> bool {
        matches!(self.storage, Storage::Dense32(_) | Storage::Sparse32(_))
    }

    /// Whether a row's elements lie together, so that scattered rows are cheap to read.
    pub fn is_by_rows(&self) -> bool {
        by_storage!(self, x => x.column_stride == 1, _ => true)
    }

    /// Whether the rows in view are few enough to stay in a core's own caches.
    pub fn is_cached(&self) -> bool {
        self.rows().saturating_mul(self.row_length()) <= 1 << 16
    }

    /// The position in storage of a row of the view.
    #[inline(always)]
    pub fn stored_row(&self, row: usize) -> usize {
        self.view.as_ref().map_or(row, |view| view[row])
    }

    pub fn with_intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    pub fn with_scratch(self, scratch: usize) -> Self {
        Self { scratch, ..self }
    }

    /// As many of some `parts` as can each keep a result of some numbers. The first is the sum itself.
    pub(super) fn within_scratch(&self, parts: usize, result: usize) -> usize {
        parts.min(1 << (1 + self.scratch / size_of::<f64>() / result.max(1)).ilog2())
    }

    /// The same matrix with `features` columns, if it has them or is sparse and has fewer.
    pub fn widened(&self, features: usize) -> Option<Self> {
        let mut design = self.clone();
        match &mut design.storage {
            Storage::Sparse32(Sparse { pattern, .. })
            | Storage::Sparse64(Sparse { pattern, .. }) => pattern.widen(features),
            _ => {}
        }
        Some(design).filter(|design| design.features() == features)
    }

    /// A view of all columns but the last, if they are dense.
    #[cfg(feature = "frames")]
    pub fn without_last_column(&self) -> Option<Self> {
        let mut design = self.clone();
        let Storage::Dense64(x) = &mut design.storage else {
            return None;
        };
        x.columns = x.columns.checked_sub(1)?;
        Some(design)
    }

    /// The columns that have entries, and the matrix of those alone, if it is wide and sparse and most have none.
    pub fn occupied(&self) -> Option<(Vec<u32>, Self)> {
        /// Fewer columns cost a fit little, however empty.
        const WIDE: usize = 1 << 16;
        let mut design = self.clone();
        let (Storage::Sparse32(Sparse { pattern, .. }) | Storage::Sparse64(Sparse { pattern, .. })) =
            &mut design.storage
        else {
            return None;
        };
        // With many entries to a column, looking would cost more than the empty ones do.
        (pattern.width() >= WIDE && pattern.entries() < 2 * pattern.width()).then_some(())?;
        let (columns, narrow) = pattern
            .without_gaps(pattern.width() / 2)
            .filter(|(columns, _)| !columns.is_empty())?;
        *pattern = narrow;
        Some((columns, design))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let count = self.rows();
        assert!(rows.iter().all(|&row| row < count));
        Self {
            view: Some(Arc::new(
                rows.iter().map(|&row| self.stored_row(row)).collect(),
            )),
            ..self.clone()
        }
    }

    /// Calls `visit` with the column and the centred value of each stored entry of a row, in order.
    #[inline]
    pub fn for_each(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let row = self.stored_row(row);
        by_storage!(
            self,
            x => for j in 0..x.columns {
                let centre = self.centre.as_ref().map_or(0.0, |centre| centre[j]);
                visit(j, x.get(row, j).wide() - centre);
            },
            x => {
                let (indices, values) = x.row(row);
                for (&j, value) in indices.iter().zip(values) {
                    visit(j as usize, value.wide());
                }
            }
        )
    }

    /// The same, and then with the intercept's column and a 1.
    pub fn for_each_with_intercept(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        self.for_each(row, &mut visit);
        if self.intercept {
            visit(self.features(), 1.0);
        }
    }

    /// A row before centring, with its zeros.
    pub fn dense_row(&self, row: usize) -> Vec<f64> {
        let stored = self.stored_row(row);
        by_storage!(
            self,
            x => match x.row(stored) {
                Some(row) => row.iter().map(|value| value.wide()).collect(),
                None => (0..x.columns).map(|j| x.get(stored, j).wide()).collect(),
            },
            _ => {
                let mut values = vec![0.0; self.features()];
                self.for_each(row, |j, value| values[j] = value);
                values
            }
        )
    }

    /// The `n`th stored entry of a row, before centring.
    pub fn entry(&self, row: usize, n: usize) -> Option<(usize, f64)> {
        let row = self.stored_row(row);
        by_storage!(self, x => (n < x.columns).then(|| (n, x.get(row, n).wide())), x => {
            let (indices, values) = x.row(row);
            indices.get(n).map(|&j| (j as usize, values[n].wide()))
        })
    }

    /// The row, column and value of the first entry that is NaN or infinite.
    pub fn first_non_finite(&self) -> Option<(usize, usize, f64)> {
        let raw = Self {
            centre: None,
            ..self.clone()
        };
        (0..self.rows()).find_map(|row| {
            let mut found = None;
            raw.for_each(row, |column, value| {
                if !value.is_finite() && found.is_none() {
                    found = Some((row, column, value));
                }
            });
            found
        })
    }

    /// Subtracts `centre`, whose values must be exact in the stored type. A sparse matrix is copied to do it.
    pub fn centred(&self, centre: Arc<Vec<f64>>) -> Self {
        if !self.is_sparse() {
            return Self {
                centre: Some(centre),
                ..self.clone()
            };
        }
        let filled: Vec<usize> = (0..centre.len()).filter(|&j| centre[j] != 0.0).collect();
        self.rebuilt::<f64>(filled.len(), |row, put| {
            let mut filled = filled.iter().copied().peekable();
            self.for_each(row, |j, value| {
                while let Some(next) = filled.next_if(|&next| next <= j) {
                    if next < j {
                        put(next, -centre[next]);
                    }
                }
                put(j, value - centre[j]);
            });
            for j in filled {
                put(j, -centre[j]);
            }
        })
    }

    /// The rows in view, in storage of their own.
    pub fn copied<T: Real>(&self) -> Design<'static> {
        if self.is_sparse() {
            return self.rebuilt::<T>(0, |row, put| self.for_each(row, put));
        }
        let mut values = Vec::with_capacity(self.rows() * self.features());
        for row in 0..self.rows() {
            self.for_each(row, |_, value| values.push(T::of(value)));
        }
        Design::dense(Dense::owned(values, self.rows(), self.features()))
            .with_intercept(self.intercept)
    }

    /// A sparse matrix of the same shape, with up to `added` more entries in each row.
    fn rebuilt<T: Real>(
        &self,
        added: usize,
        row: impl Fn(usize, &mut dyn FnMut(usize, f64)),
    ) -> Design<'static> {
        let width = self.features();
        let entries = self.rows() * (self.row_length() + added);
        let mut starts = vec![0];
        let mut indices = Vec::with_capacity(entries);
        let mut values = Vec::with_capacity(entries);
        for index in 0..self.rows() {
            row(index, &mut |j, value| {
                if value != 0.0 {
                    indices.push(j as u32);
                    values.push(T::of(value));
                }
            });
            starts.push(indices.len());
        }
        let (pattern, _) = Pattern::new(starts.into(), indices.into(), width, ["row", "column"])
            .expect("rows are built in order");
        Design::sparse(pattern, values.into()).with_intercept(self.intercept)
    }

    /// The same rows, copied together if they are scattered, for reading them many times.
    pub fn compacted(self) -> Self {
        fn gather<T: Scalar>(x: &Sparse<'_, T>, view: &[usize]) -> Sparse<'static, T> {
            let (indices, values): (Vec<_>, Vec<_>) = view.iter().map(|&row| x.row(row)).unzip();
            let mut starts = vec![0];
            for row in &indices {
                starts.push(starts[starts.len() - 1] + row.len());
            }
            let (pattern, _) = Pattern::new(
                starts.into(),
                indices.concat().into(),
                x.pattern.width(),
                ["row", "column"],
            )
            .expect("the rows come from a checked pattern");
            Sparse::new(pattern, values.concat().into())
        }
        fn copy<T: Scalar + Default>(x: &Dense<'_, T>, view: &[usize]) -> Dense<'static, T> {
            let mut values = zeros(view.len() * x.columns);
            let parts = super::parallel::parts(8 * values.len(), 0);
            super::parallel::fill(&mut values, x.columns, parts, &|rows, values: &mut [T]| {
                for (rows, values) in view[rows].chunks(64).zip(values.chunks_mut(64 * x.columns)) {
                    if x.column_stride == 1 {
                        let lines = (x.columns * size_of::<T>()).div_ceil(64).min(16);
                        for &row in rows {
                            for line in 0..=lines {
                                prefetch(x.address(row, 0).wrapping_byte_add(64 * line));
                            }
                        }
                        let pairs = rows.iter().zip(values.chunks_exact_mut(x.columns));
                        for (&row, copy) in pairs {
                            copy.copy_from_slice(x.row(row).unwrap_or_default());
                        }
                        continue;
                    }
                    for j in 0..x.columns {
                        for (i, &row) in rows.iter().enumerate() {
                            values[i * x.columns + j] = x.get(row, j);
                        }
                    }
                }
            });
            Dense::owned(values, view.len(), x.columns)
        }
        let storage = match (&self.storage, &self.view) {
            _ if self.features() == 0 => return self,
            (Storage::Dense32(x), Some(view)) => Storage::Dense32(copy(x, view)),
            (Storage::Dense64(x), Some(view)) => Storage::Dense64(copy(x, view)),
            (Storage::Sparse32(x), Some(view)) => Storage::Sparse32(gather(x, view)),
            (Storage::Sparse64(x), Some(view)) => Storage::Sparse64(gather(x, view)),
            _ => return self,
        };
        Self {
            storage,
            view: None,
            ..self
        }
    }
}
