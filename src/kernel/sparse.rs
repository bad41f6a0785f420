//! Compressed rows whose indices are known to be in range.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::memory::zeros;
use super::parallel;
use super::simd::{Scalar, vectorized};
use crate::outcomes::{Result, ensure, fail};

/// A slice that is borrowed or shared, and so cheap to clone.
#[derive(Clone, Debug)]
pub enum Buffer<'a, T> {
    Borrowed(&'a [T]),
    Shared(Arc<Vec<T>>),
}

impl<T> Deref for Buffer<'_, T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Borrowed(items) => items,
            Self::Shared(items) => items,
        }
    }
}

impl<T> From<Vec<T>> for Buffer<'_, T> {
    fn from(items: Vec<T>) -> Self {
        Self::Shared(Arc::new(items))
    }
}

/// Where the entries of a sparse matrix are. Each line's indices rise strictly, and stay below `width`.
///
/// The kernels read and write without bounds checks on the strength of this, so the fields are private.
#[derive(Clone, Debug)]
pub(crate) struct Pattern<'a> {
    starts: Buffer<'a, usize>,
    indices: Buffer<'a, u32>,
    width: usize,
}

impl<'a> Pattern<'a> {
    /// Checks a pattern. If it had to be sorted, also returns where each entry came from.
    ///
    /// `words` names a line and an index in messages: row and column, or the reverse.
    pub fn new(
        starts: Buffer<'a, usize>,
        indices: Buffer<'a, u32>,
        width: usize,
        words: [&str; 2],
    ) -> Result<(Self, Option<Vec<usize>>)> {
        let [line_word, index_word] = words;
        let entries = indices.len();
        ensure!(
            starts.first() == Some(&0) && starts.last() == Some(&entries),
            Shape,
            "sparse offsets must run from 0 to the number of entries, {entries}, with one for each {line_word} and one more"
        );
        if let Some(line) = starts.windows(2).position(|pair| pair[0] > pair[1]) {
            return Err(fail!(
                Shape,
                "{line_word} {line}: its sparse offsets decrease, but they must be running totals"
            ));
        }
        let mut pattern = Self {
            starts,
            indices,
            width,
        };
        if pattern.is_canonical() {
            return Ok((pattern, None));
        }
        let mut origins: Vec<usize> = (0..entries).collect();
        for line in 0..pattern.lines() {
            let origins = &mut origins[pattern.span(line)];
            let index = |entry: usize| pattern.indices[entry] as usize;
            origins.sort_unstable_by_key(|&entry| index(entry));
            let place = |error: crate::outcomes::Error, index| match line_word {
                "row" => error.at(Some(line), Some(index)),
                _ => error.at(Some(index), Some(line)),
            };
            if let Some(index) = origins
                .last()
                .map(|&entry| index(entry))
                .filter(|&index| index >= width)
            {
                let error = fail!(
                    Shape,
                    "{line_word} {line}: {index_word} index {index} is out of range for {width} {index_word}s, counted from 0"
                );
                return Err(place(error, index));
            }
            if let Some(pair) = origins
                .windows(2)
                .find(|pair| index(pair[0]) == index(pair[1]))
            {
                let index = index(pair[0]);
                return Err(place(
                    fail!(
                        Shape,
                        "{line_word} {line}: {index_word} {index} is stored twice; sum the two or drop one"
                    ),
                    index,
                ));
            }
        }
        pattern.indices = origins
            .iter()
            .map(|&entry| pattern.indices[entry])
            .collect::<Vec<_>>()
            .into();
        Ok((pattern, Some(origins)))
    }

    /// # Safety
    /// The parts must be such that [`new`](Self::new) would accept them as they are.
    pub(super) unsafe fn trusted(starts: Vec<usize>, indices: Vec<u32>, width: usize) -> Self {
        let pattern = Self {
            starts: starts.into(),
            indices: indices.into(),
            width,
        };
        debug_assert!(pattern.is_canonical());
        pattern
    }

    /// Counts the places where the indices do not rise. In a sorted pattern, all of them are between two lines.
    fn is_canonical(&self) -> bool {
        let indices = &*self.indices;
        let count = |pairs: Range<usize>| {
            let blocks = indices[pairs.clone()]
                .chunks(1 << 16)
                .zip(indices[pairs.start + 1..].chunks(1 << 16));
            let falls = |(a, b): (&[u32], &[u32])| vectorized!(_ => a.iter().zip(b).map(|(a, b)| u32::from(a >= b)).sum::<u32>());
            blocks.map(|block| falls(block) as usize).sum()
        };
        let Some(pairs) = indices.len().checked_sub(1) else {
            return true;
        };
        let falls: usize =
            parallel::reduce(0..pairs, parallel::parts(pairs / 8, 1), &count, |a, b| {
                a + b
            });
        let mut between = 0;
        let mut top = 0;
        for span in self.starts.windows(2).filter(|span| span[0] < span[1]) {
            let last = indices[span[1] - 1];
            between += usize::from(indices.get(span[1]).is_some_and(|&next| last >= next));
            top = top.max(last);
        }
        falls == between && (top as usize) < self.width
    }

    pub fn lines(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn widen(&mut self, width: usize) {
        self.width = self.width.max(width);
    }

    pub fn entries(&self) -> usize {
        self.indices.len()
    }

    #[inline(always)]
    pub fn span(&self, line: usize) -> Range<usize> {
        self.starts[line]..self.starts[line + 1]
    }

    #[inline(always)]
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The indices that occur, in order, and the pattern with those alone; or `None` if more than `most` occur.
    pub fn without_gaps(&self, most: usize) -> Option<(Vec<u32>, Self)> {
        let mut seen = vec![0_u64; self.width.div_ceil(64)];
        let mut used = Vec::new();
        let place = |index: u32| (index as usize / 64, 1 << (index % 64));
        for &index in self.indices.iter() {
            let (word, bit) = place(index);
            if seen[word] & bit == 0 {
                seen[word] |= bit;
                used.push(index);
                (used.len() <= most).then_some(())?;
            }
        }
        used.sort_unstable();
        let running = |count: &mut u32, word: &u64| {
            Some(std::mem::replace(count, *count + word.count_ones()))
        };
        let before: Vec<u32> = seen.iter().scan(0, running).collect();
        let rank = |(word, bit): (usize, u64)| before[word] + (seen[word] & (bit - 1)).count_ones();
        let indices = self
            .indices
            .iter()
            .map(|&index| rank(place(index)))
            .collect::<Vec<_>>()
            .into();
        let width = used.len();
        Some((
            used,
            Self {
                starts: self.starts.clone(),
                indices,
                width,
            },
        ))
    }

    /// The transpose and its values. There must be fewer than 2³² lines.
    pub fn transpose<T: Copy>(&self, values: &[T]) -> (Pattern<'static>, Vec<T>) {
        let width = self.lines();
        assert!(u32::try_from(width).is_ok());
        let mut starts = vec![0; self.width + 2];
        for &index in self.indices.iter() {
            starts[index as usize + 2] += 1;
        }
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut indices = zeros(values.len());
        let mut moved = values.to_vec();
        for line in 0..width {
            let span = self.span(line);
            for (&index, &value) in self.indices[span.clone()].iter().zip(&values[span]) {
                let next = &mut starts[index as usize + 1];
                (indices[*next], moved[*next]) = (line as u32, value);
                *next += 1;
            }
        }
        starts.pop();
        (
            Pattern {
                starts: starts.into(),
                indices: indices.into(),
                width,
            },
            moved,
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sparse<'a, T> {
    pub(super) pattern: Pattern<'a>,
    pub(super) values: Buffer<'a, T>,
    /// Whether every value is 1, as in one-hot data. Products then read only the pattern.
    pub(super) is_ones: bool,
    /// The indices once more, in half the bytes, for passes to read.
    short_indices: Option<Arc<Vec<u16>>>,
}

impl<'a, T: Scalar> Sparse<'a, T> {
    pub(super) fn new(pattern: Pattern<'a>, values: Buffer<'a, T>) -> Self {
        assert_eq!(pattern.entries(), values.len());
        let ones = |values: &[T]| vectorized!(_ => values.iter().fold(true, |all, value| all & (value.wide() == 1.0)));
        Self {
            is_ones: values.chunks(1024).all(ones),
            pattern,
            values,
            short_indices: None,
        }
    }

    pub(super) fn with_short_indices(self, short_indices: Option<Arc<Vec<u16>>>) -> Self {
        let entries = self.pattern.entries();
        let width = self.pattern.width();
        let largest = |indices: &[u16]| vectorized!(_ => indices.iter().fold(0, |largest, &j| j.max(largest)));
        assert!(
            short_indices
                .iter()
                .all(|short| short.len() == entries && usize::from(largest(short)) < width.max(1))
        );
        Self {
            short_indices,
            ..self
        }
    }

    pub(super) fn short_rows(&self) -> Option<Rows<'_, T, u16>> {
        Some(Rows {
            starts: &self.pattern.starts,
            indices: self.short_indices.as_ref()?,
            values: &self.values,
        })
    }

    #[inline(always)]
    pub(super) fn rows(&self) -> Rows<'_, T> {
        Rows {
            starts: &self.pattern.starts,
            indices: &self.pattern.indices,
            values: &self.values,
        }
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> (&[u32], &[T]) {
        self.rows().get(row).parts()
    }
}

/// The plain slices of a [`Sparse`], for a loop over many rows.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, T, I = u32> {
    starts: &'a [usize],
    indices: &'a [I],
    values: &'a [T],
}

impl<'a, T, I> Rows<'a, T, I> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> SparseRow<'a, T, I> {
        let span = self.starts[row]..self.starts[row + 1];
        // SAFETY: a pattern's starts rise to its number of entries, and `Sparse::new` has a value for each.
        unsafe {
            SparseRow {
                indices: self.indices.get_unchecked(span.clone()),
                values: self.values.get_unchecked(span),
            }
        }
    }
}

/// A row of a checked pattern. Only [`Rows::get`] makes one.
#[derive(Clone, Copy)]
pub(super) struct SparseRow<'a, T, I = u32> {
    indices: &'a [I],
    values: &'a [T],
}

impl<'a, T, I> SparseRow<'a, T, I> {
    #[inline(always)]
    pub fn parts(self) -> (&'a [I], &'a [T]) {
        (self.indices, self.values)
    }
}

/// A row of a checked pattern, whose values are all 1.
#[derive(Clone, Copy)]
pub(super) struct Ones<'a, I>(&'a [I]);

impl<'a, I> Ones<'a, I> {
    #[inline(always)]
    pub fn of<T>(row: SparseRow<'a, T, I>) -> Self {
        Self(row.indices)
    }

    #[inline(always)]
    pub fn indices(self) -> &'a [I] {
        self.0
    }
}
