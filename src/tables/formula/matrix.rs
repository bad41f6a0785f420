//! The features of many rows: dense if all are numbers, and else sparse, so that no indicator is stored densely.

use super::basis::Basis;
use super::encoder::{Encoder, Scratch};
use super::layout::Space;
use super::rows::{Entry, Rows};
use crate::inputs::Features;
use crate::kernel::{Dense, Design, check_memory, parallel, zeros};
use crate::outcomes::{Result, ensure, limits};

/// Rows are encoded in blocks that stay in cache, some at a time, and then copied to their place.
const BLOCK_ENTRIES: usize = 1 << 15;
const BLOCKS: usize = 16;

/// The frame's row for each of the matrix's, or `None` for one that stays empty.
pub(crate) type Picks<'a> = (usize, &'a (dyn Fn(usize) -> Option<usize> + Sync));

#[derive(Default)]
struct Block {
    entries: Vec<Entry>,
    ends: Vec<usize>,
    offsets: Vec<f64>,
}

impl Encoder {
    /// The columns of lists and curves, which every row fills.
    fn full_columns(&self) -> usize {
        let full = self
            .bases
            .iter()
            .filter(|basis| matches!(basis, Basis::List(_) | Basis::Smooth(_)));
        full.map(Basis::width).sum()
    }

    /// Beside those a few indicators are stored too, as long as that takes less room than their indices would.
    fn is_dense(&self, space: Space) -> bool {
        let width = self.layout(space).width;
        let are_all_dense = !self.bases.iter().any(Basis::is_sparse);
        width > 0
            && (are_all_dense
                || size_of::<f64>() * width
                    <= (size_of::<f64>() + size_of::<u32>()) * self.full_columns())
    }

    /// Also the offsets, if the formula has any.
    pub fn matrix(
        &self,
        rows: &Rows<'_>,
        (count, pick): Picks<'_>,
        space: Space,
    ) -> Result<(Features<'static, f64>, Option<Vec<f64>>)> {
        let (width, shortcuts) = (self.layout(space).width, self.shortcuts(rows, count));
        let is_dense = self.is_dense(space);
        let height =
            (BLOCK_ENTRIES / (self.plan.terms.len() + self.full_columns()).max(1)).clamp(1, 2048);
        let block = |first: usize| -> Result<Block> {
            let (mut block, mut scratch) = (Block::default(), Scratch::default());
            block.entries.reserve(height * self.plan.terms.len());
            for row in (first..count.min(first + height)).map(pick) {
                let offset = row.map_or(Ok(0.0), |row| {
                    self.encode(
                        (rows, &shortcuts),
                        row,
                        space,
                        &mut scratch,
                        &mut block.entries,
                    )
                })?;
                block.ends.push(block.entries.len());
                block.offsets.push(offset);
            }
            Ok(block)
        };
        let (mut starts, mut indices, mut values, mut offsets) = (
            vec![0],
            Vec::new(),
            Vec::new(),
            self.has_offsets().then(Vec::new),
        );
        starts.reserve(if is_dense { 0 } else { count });
        if is_dense {
            grow(&mut values, count.saturating_mul(width))?;
        }
        for first in (0..count).step_by(height * BLOCKS) {
            let blocks = (count - first).div_ceil(height).min(BLOCKS);
            let blocks: Vec<Block> = parallel::try_map(blocks, &|n| block(first + n * height))?;
            offsets
                .iter_mut()
                .for_each(|all| all.extend(blocks.iter().flat_map(|block| &block.offsets)));
            if is_dense {
                scatter(&blocks, &mut values[first * width..], width);
                continue;
            }
            let used = starts[first];
            for block in &blocks {
                let start = starts[starts.len() - 1];
                starts.extend(block.ends.iter().map(|end| start + end));
            }
            // The rows so far predict the room for all. What is never written takes no memory.
            let (needed, done) = (starts[starts.len() - 1], starts.len() - 1);
            if needed > values.len() {
                let room =
                    needed + (1.2 * needed as f64 * (count - done) as f64 / done as f64) as usize;
                grow(&mut values, room).and_then(|()| grow(&mut indices, room))?;
            }
            append(&blocks, &mut indices[used..], &mut values[used..]);
        }
        if is_dense {
            return Ok((
                Features::checked(Design::dense(Dense::owned(values, count, width)))?,
                offsets,
            ));
        }
        indices.truncate(starts[count]);
        values.truncate(starts[count]);
        Ok((
            Features::owned_csr(width, starts, indices, values)?,
            offsets,
        ))
    }
}

fn grow<T: Copy + Default>(list: &mut Vec<T>, length: usize) -> Result<()> {
    ensure!(
        length <= limits::SCORES,
        TooLarge,
        "the formula's features have about {length} entries, past the limit of {}: keep fewer terms or rows",
        limits::SCORES
    );
    check_memory(length, "the formula's matrix")?;
    let old = std::mem::replace(list, zeros(length));
    list[..old.len()].copy_from_slice(&old);
    Ok(())
}

fn scatter(blocks: &[Block], mut values: &mut [f64], width: usize) {
    let mut tasks = Vec::from_iter(
        blocks
            .iter()
            .filter_map(|block| Some((block, values.split_off_mut(..block.ends.len() * width)?))),
    );
    parallel::fill(&mut tasks, 1, BLOCKS, &|_, tasks| {
        for (block, values) in tasks {
            let mut start = 0;
            for (&end, row) in block.ends.iter().zip(values.chunks_exact_mut(width)) {
                block.entries[std::mem::replace(&mut start, end)..end]
                    .iter()
                    .for_each(|&(j, value)| row[j as usize] = value);
            }
        }
    });
}

fn append(blocks: &[Block], mut indices: &mut [u32], mut values: &mut [f64]) {
    let mut tasks = Vec::from_iter(blocks.iter().filter_map(|Block { entries, .. }| {
        Some((
            entries,
            indices.split_off_mut(..entries.len())?,
            values.split_off_mut(..entries.len())?,
        ))
    }));
    parallel::fill(&mut tasks, 1, BLOCKS, &|_, tasks| {
        for (entries, indices, values) in tasks {
            entries
                .iter()
                .zip(indices.iter_mut().zip(values.iter_mut()))
                .for_each(|(entry, (index, value))| (*index, *value) = *entry);
        }
    });
}
