use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use nalgebra::DMatrix;

use crate::kernel::{Buffer, Dense, Design, Pattern, Real};
use crate::outcomes::{Result, ensure, fail, limits};

/// A matrix that can be viewed as [`Features`]: a row for each sample, a column for each feature.
///
/// Implement it for your own matrix type with one of the constructors of `Features`.
///
/// ```
/// use logitron::{AsFeatures, Features, LogisticRegression, Result};
///
/// struct Points(Vec<f32>);
///
/// impl AsFeatures for Points {
///     type Scalar = f32;
///     fn as_features(&self) -> Result<Features<'_, f32>> {
///         Features::row_major(&self.0, 2)
///     }
/// }
///
/// LogisticRegression::new().l2(0.1).fit(&Points(vec![0.0, 1.0, 1.0, 0.0]), &[false, true])?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a matrix of features",
    note = "pass a `DMatrix`, an array of arrays, a sparse matrix, or `Features::row_major(&values, columns)?`"
)]
pub trait AsFeatures {
    /// `f32` or `f64`.
    type Scalar: Real;

    /// The view.
    ///
    /// # Errors
    /// If the matrix is malformed, or past the [`limits`](crate::limits).
    fn as_features(&self) -> Result<Features<'_, Self::Scalar>>;
}

/// A borrowed or owned matrix with a row for each sample and a column for each feature, dense or sparse.
///
/// You need this type only for raw slices and for subsets of rows: nalgebra matrices and arrays of arrays can be
/// passed as they are. It is cheap to clone.
///
/// ```
/// use logitron::{Features, LogisticRegression};
///
/// let dense = Features::row_major(&[1.0, 0.0, 0.0, 2.0, 3.0, 0.0], 2)?;
/// let sparse = Features::csr(2, &[0_u32, 1, 2, 3], &[0_u32, 1, 0], &[1.0, 2.0, 3.0])?;
/// assert_eq!(dense.to_matrix(), sparse.to_matrix());
///
/// let model = LogisticRegression::new().l2(0.1).fit(&sparse, &["a", "b", "a"])?;
/// assert_eq!(model.predict(&dense.select_rows(&[1])?)?, ["b"]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Features<'a, T> {
    pub(crate) design: Design<'a>,
    /// The columns' names, where a model can check them against its own.
    pub(crate) names: Option<Arc<[String]>>,
    /// One for each row and score, score after score.
    pub(crate) offsets: Option<Arc<Vec<f64>>>,
    scalar: PhantomData<T>,
}

impl<'a, T: Real> Features<'a, T> {
    pub(crate) fn of(design: Design<'a>) -> Self {
        Self {
            design,
            names: None,
            offsets: None,
            scalar: PhantomData,
        }
    }

    pub(crate) fn checked(design: Design<'a>) -> Result<Self> {
        check_size(design.rows(), design.features())?;
        Ok(Self::of(design))
    }

    pub(crate) fn named(self, names: Option<Arc<[String]>>) -> Self {
        Self { names, ..self }
    }

    /// Views values that lie row after row.
    ///
    /// # Errors
    /// If the values do not fill whole rows.
    pub fn row_major(values: &'a [T], columns: usize) -> Result<Self> {
        Self::checked(Design::dense(lines(values, columns, "columns")?))
    }

    /// Views values that lie column after column.
    ///
    /// # Errors
    /// If the values do not fill whole columns.
    pub fn column_major(values: &'a [T], rows: usize) -> Result<Self> {
        Self::checked(Design::dense(lines(values, rows, "rows")?.transposed()))
    }

    /// Views compressed sparse rows: row `i` has the entries `offsets[i]..offsets[i + 1]`.
    ///
    /// Sorted `u32` indices are the fastest, because they need no copy.
    ///
    /// # Errors
    /// If the offsets are not running totals, or an index is out of range or repeated within a row.
    pub fn csr<O: SparseIndex, I: SparseIndex>(
        columns: usize,
        offsets: &'a [O],
        indices: &'a [I],
        values: &'a [T],
    ) -> Result<Self> {
        check_size(offsets.len().saturating_sub(1), columns)?;
        let (pattern, values) = compressed(
            columns,
            O::offsets(offsets)?,
            I::indices(indices)?,
            Buffer::Borrowed(values),
            ["row", "column"],
        )?;
        Ok(Self::of(Design::sparse(pattern, values)))
    }

    /// Reads compressed sparse columns: column `j` has the entries `offsets[j]..offsets[j + 1]`.
    ///
    /// The entries are copied into rows.
    ///
    /// # Errors
    /// If the offsets are not running totals, or an index is out of range or repeated within a column.
    pub fn csc<O: SparseIndex, I: SparseIndex>(
        rows: usize,
        offsets: &'a [O],
        indices: &'a [I],
        values: &'a [T],
    ) -> Result<Self> {
        check_size(rows, offsets.len().saturating_sub(1))?;
        let (pattern, values) = compressed(
            rows,
            O::offsets(offsets)?,
            I::indices(indices)?,
            Buffer::Borrowed(values),
            ["column", "row"],
        )?;
        let (pattern, values) = pattern.transpose(&values);
        Ok(Self::of(Design::sparse(pattern, values.into())))
    }

    /// Takes over values that lie row after row, so that [`AsFeatures`](crate::AsFeatures) can convert on the fly.
    ///
    /// ```
    /// use logitron::{AsFeatures, Features, Result};
    ///
    /// struct Pixels(Vec<u8>);
    ///
    /// impl AsFeatures for Pixels {
    ///     type Scalar = f32;
    ///     fn as_features(&self) -> Result<Features<'_, f32>> {
    ///         Features::owned_row_major(self.0.iter().map(|&pixel| f32::from(pixel) / 255.0).collect(), 2)
    ///     }
    /// }
    ///
    /// assert_eq!(Pixels(vec![0, 255, 51, 0]).as_features()?.to_matrix().as_slice(), [0.0, 0.2, 1.0, 0.0]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the values do not fill whole rows.
    pub fn owned_row_major(values: Vec<T>, columns: usize) -> Result<Self> {
        lines(&values, columns, "columns")?;
        let rows = values.len() / columns;
        Self::checked(Design::dense(Dense::owned(values, rows, columns)))
    }

    /// Takes over compressed sparse rows.
    ///
    /// ```
    /// let x = logitron::Features::owned_csr(3, vec![0, 2], vec![2, 0], vec![5.0, 1.0])?;
    /// assert_eq!(x.to_matrix().as_slice(), [1.0, 0.0, 5.0]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`csr`](Self::csr).
    pub fn owned_csr(
        columns: usize,
        offsets: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        check_size(offsets.len().saturating_sub(1), columns)?;
        let (pattern, values) = compressed(
            columns,
            offsets.into(),
            indices.into(),
            values.into(),
            ["row", "column"],
        )?;
        Ok(Self::of(Design::sparse(pattern, values)))
    }

    /// A copy that borrows nothing, in either scalar type. It stays dense or sparse.
    ///
    /// ```
    /// let single = logitron::Features::row_major(&[0.5_f64, 2.0], 2)?.cast::<f32>();
    /// assert_eq!(single.to_matrix().as_slice(), [0.5_f32, 2.0]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn cast<U: Real>(&self) -> Features<'static, U> {
        Features {
            offsets: self.offsets.clone(),
            ..Features::of(self.design.copied::<U>()).named(self.names.clone())
        }
    }

    /// The number of samples.
    pub fn rows(&self) -> usize {
        self.design.rows()
    }

    /// The number of features.
    pub fn columns(&self) -> usize {
        self.design.features()
    }

    /// A view of some rows, in the given order and with any repeats. No values are copied.
    ///
    /// An error about a value in the view gives its row in the whole matrix.
    ///
    /// # Errors
    /// If a row does not exist.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        check_rows(rows, self.rows())?;
        let offsets = self.offsets.as_ref().map(|all| {
            let scores = all.chunks_exact(self.rows().max(1));
            Arc::new(
                scores
                    .flat_map(|own| rows.iter().map(|&row| own[row]))
                    .collect(),
            )
        });
        Ok(Self {
            offsets,
            ..Self::checked(self.design.select(rows))?.named(self.names.clone())
        })
    }

    /// Rows to predict with a known term in each score, laid out as [`Dataset::offsets`](crate::Dataset::offsets) has them.
    ///
    /// ```
    /// use logitron::{CloglogRegression, Dataset, Features};
    ///
    /// // Half fail within a year.
    /// let (x, failed, log_years) = ([[0.0_f64], [0.0], [1.0], [1.0]], [false, true, false, true], [0.0; 4]);
    /// let model = CloglogRegression::new().fit_with(&Dataset::new(&x, &failed)?.offsets(&log_years))?;
    /// assert!(model.probabilities(&[[1.0]]).is_err());
    ///
    /// let two_years = Features::with_offsets(&[[1.0]], &[2.0_f64.ln()])?;
    /// assert!((model.probability_of(&two_years, true)?[0] - 0.75).abs() < 1e-5);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the matrix is malformed, or there is not the same number of finite offsets for each row.
    pub fn with_offsets<X: AsFeatures<Scalar = T> + ?Sized>(
        x: &'a X,
        offsets: &[T],
    ) -> Result<Self> {
        let x = x.as_features()?;
        check_offsets(offsets, x.rows(), 0..x.rows())?;
        Ok(Self {
            offsets: Some(Arc::new(T::erase(offsets).widen().into_owned())),
            ..x
        })
    }

    /// The column and value of each stored entry of a row, in order. A row that does not exist has none.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> + '_ {
        let exists = row < self.rows();
        (0..)
            .map_while(move |n| {
                if exists {
                    self.design.entry(row, n)
                } else {
                    None
                }
            })
            .map(|(j, value)| (j, T::of(value)))
    }

    /// A dense copy.
    pub fn to_matrix(&self) -> DMatrix<T> {
        let mut matrix = DMatrix::zeros(self.rows(), self.columns());
        (0..self.rows()).for_each(|i| {
            self.design
                .for_each(i, |j, value| matrix[(i, j)] = T::of(value))
        });
        matrix
    }
}

pub(crate) fn check_rows(rows: &[usize], count: usize) -> Result<()> {
    match rows.iter().find(|&&row| row >= count) {
        Some(&row) => Err(fail!(
            Shape,
            "row {row} was selected, but there are {count} rows, counted from 0"
        )
        .at(Some(row), None)),
        None => Ok(()),
    }
}

fn check_size(rows: usize, columns: usize) -> Result<()> {
    ensure!(
        columns <= limits::FEATURES,
        TooLarge,
        "{columns} features are past the limit of {}: hash or drop some",
        limits::FEATURES
    );
    ensure!(
        rows <= limits::SCORES,
        TooLarge,
        "{rows} rows are past the limit of {} in one matrix: fit them in shards",
        limits::SCORES
    );
    Ok(())
}

fn lines<'a, T>(values: &'a [T], length: usize, unit: &str) -> Result<Dense<'a, T>> {
    ensure!(
        length > 0 && values.len().is_multiple_of(length),
        Shape,
        "{} values do not make a matrix of {length} {unit}: give a positive number that divides them",
        values.len()
    );
    Ok(Dense::row_major(values, values.len() / length, length))
}

fn compressed<'a, T: Real>(
    width: usize,
    offsets: Buffer<'a, usize>,
    indices: Buffer<'a, u32>,
    values: Buffer<'a, T>,
    words: [&str; 2],
) -> Result<(Pattern<'a>, Buffer<'a, T>)> {
    ensure!(
        indices.len() == values.len(),
        Shape,
        "there are {} sparse indices but {} values: give one of each for every entry",
        indices.len(),
        values.len()
    );
    let (pattern, origins) = Pattern::new(offsets, indices, width, words)?;
    let sorted = origins.map(|origins| {
        origins
            .iter()
            .map(|&n| values[n])
            .collect::<Vec<_>>()
            .into()
    });
    Ok((pattern, sorted.unwrap_or(values)))
}

/// The integer type of a sparse matrix's indices or offsets: `u32` or `usize`, or as SciPy and Arrow have them, `i32` or
/// `i64`.
pub trait SparseIndex: Sealed {}

impl SparseIndex for u32 {}
impl SparseIndex for usize {}
impl SparseIndex for i32 {}
impl SparseIndex for i64 {}

pub trait Sealed: Copy + Display + TryInto<usize> + TryInto<u32> {
    fn offsets(offsets: &[Self]) -> Result<Buffer<'_, usize>> {
        converted(offsets, "offset")
    }

    fn indices(indices: &[Self]) -> Result<Buffer<'_, u32>> {
        converted(indices, "index")
    }
}

fn converted<I: Copy + Display + TryInto<J>, J: Default>(
    items: &[I],
    what: &str,
) -> Result<Buffer<'static, J>> {
    match items.iter().position(|&item| item.try_into().is_err()) {
        Some(entry) => Err(fail!(
            Shape,
            "sparse entry {entry}: {what} {} is out of range for the matrix",
            items[entry]
        )),
        None => Ok(items
            .iter()
            .map(|&item| item.try_into().unwrap_or_default())
            .collect::<Vec<_>>()
            .into()),
    }
}

impl Sealed for u32 {
    fn indices(indices: &[Self]) -> Result<Buffer<'_, u32>> {
        Ok(Buffer::Borrowed(indices))
    }
}

impl Sealed for usize {
    fn offsets(offsets: &[Self]) -> Result<Buffer<'_, usize>> {
        Ok(Buffer::Borrowed(offsets))
    }
}

impl Sealed for i32 {}
impl Sealed for i64 {}

/// Checks the number of offsets of `total` rows, and the values of some `rows`.
pub(super) fn check_offsets<T: Real>(
    offsets: &[T],
    total: usize,
    rows: impl Iterator<Item = usize>,
) -> Result<()> {
    let count = offsets.len();
    ensure!(
        count >= total && count.is_multiple_of(total),
        Shape,
        "there are {total} rows but {count} offsets: give one for each score"
    );
    for row in rows {
        if let Some(offset) = offsets[row..]
            .iter()
            .step_by(total)
            .find(|offset| !offset.is_finite())
        {
            let error = fail!(
                InvalidValue,
                "row {row}: {offset} is not a usable offset. Offsets must be finite"
            );
            return Err(error.at(Some(row), None));
        }
    }
    Ok(())
}
