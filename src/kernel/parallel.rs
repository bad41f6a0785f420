//! Threads. Work is cut by its shape alone and joined in a fixed order, so every thread count gives the same bits.

use std::cell::Cell;
use std::ops::Range;

/// The multiply-adds that repay handing a task to another thread.
const GRAIN: usize = 100_000;

/// How many parts to cut `work` multiply-adds into, when each part fills and merges a result of `result` numbers.
pub(crate) fn parts(work: usize, result: usize) -> usize {
    // The bound by memory keeps all partial results under a gigabyte.
    let most = ((1 << 27) / result.max(1)).clamp(2, 128);
    1 << (work / GRAIN.max(12 * result)).clamp(1, most).ilog2()
}

/// Runs two jobs, each once, and side by side if a thread is free.
pub(crate) fn join<A: Send, B: Send>(
    mut a: impl FnMut() -> A + Send,
    mut b: impl FnMut() -> B + Send,
) -> (A, B) {
    // Rayon's part is not generic, so that it is compiled once.
    fn both(a: &mut (dyn FnMut() + Send), b: &mut (dyn FnMut() + Send)) {
        #[cfg(feature = "parallel")]
        if !ALONE.get() {
            rayon::join(a, b);
            return;
        }
        a();
        b();
    }
    let mut left = None;
    let mut right = None;
    both(&mut || left = Some(a()), &mut || right = Some(b()));
    left.zip(right).expect("both jobs have run")
}

/// The threads of the current pool.
pub(crate) fn threads() -> usize {
    #[cfg(feature = "parallel")]
    return rayon::current_num_threads();
    #[cfg(not(feature = "parallel"))]
    1
}

thread_local!(static ALONE: Cell<bool> = const { Cell::new(false) });

/// Runs a job on this thread alone. A thread that waits for another takes up any other task meanwhile, which could
/// enter a user's function a second time while the first call holds a lock.
pub(crate) fn alone<R>(job: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            ALONE.set(self.0);
        }
    }
    let _restore = Restore(ALONE.replace(true));
    job()
}

/// Runs a job of many passes from inside the pool if they are `threaded`, so that no thread has to be woken for each.
pub(crate) fn enter<R: Send>(threaded: bool, job: impl FnOnce() -> R + Send) -> R {
    fn run(threaded: bool, job: Box<dyn FnOnce() + Send + '_>) {
        #[cfg(feature = "parallel")]
        if threaded && !ALONE.get() {
            return rayon::scope(|_| job());
        }
        let _ = threaded;
        job()
    }
    let mut result = None;
    run(threaded, Box::new(|| result = Some(job())));
    result.expect("the job has run")
}

/// Maps `parts` pieces of `range`, and merges the results pairwise in order.
pub(crate) fn reduce<R: Send>(
    range: Range<usize>,
    parts: usize,
    map: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: fn(R, R) -> R,
) -> R {
    if parts < 2 || range.len() < 2 {
        return map(range);
    }
    let half = range.len() / 2;
    let middle = range.start + if half > 64 { half & !15 } else { half };
    let (left, right) = join(
        || reduce(range.start..middle, parts / 2, map, merge),
        || reduce(middle..range.end, parts - parts / 2, map, merge),
    );
    merge(left, right)
}

type Fill<'a, T, R = ()> = &'a (dyn Fn(Range<usize>, &mut [T]) -> R + Sync);

/// Lets `fill` write `parts` pieces of `out`, which has `width` items to an index. It is told each piece's indices.
pub(crate) fn fill<T: Send>(out: &mut [T], width: usize, parts: usize, fill: Fill<'_, T>) {
    fill_and_reduce(out, width, parts, fill, |(), ()| ());
}

/// The same, where each piece also gives a result. They are merged pairwise in order.
pub(crate) fn fill_and_reduce<T: Send, R: Send>(
    out: &mut [T],
    width: usize,
    parts: usize,
    fill: Fill<'_, T, R>,
    merge: fn(R, R) -> R,
) -> R {
    fn split<T: Send, R: Send>(
        first: usize,
        out: &mut [T],
        [width, parts]: [usize; 2],
        fill: Fill<'_, T, R>,
        merge: fn(R, R) -> R,
    ) -> R {
        let count = out.len() / width;
        if parts < 2 || count < 2 {
            return fill(first..first + count, out);
        }
        let (left, right) = out.split_at_mut(count / 2 * width);
        let (left, right) = join(
            || split(first, left, [width, parts / 2], fill, merge),
            || {
                split(
                    first + count / 2,
                    right,
                    [width, parts - parts / 2],
                    fill,
                    merge,
                )
            },
        );
        merge(left, right)
    }
    split(0, out, [width.max(1), parts], fill, merge)
}

/// The same as [`fill`] in pieces that are whole register blocks of a matrix's rows.
pub(crate) fn fill_bands<T: Send>(
    out: &mut [T],
    width: usize,
    parts: usize,
    fill_band: Fill<'_, T>,
) {
    let height = (out.len() / width)
        .div_ceil(parts)
        .next_multiple_of(24)
        .max(1);
    fill(
        &mut out.chunks_mut(height * width).collect::<Vec<_>>(),
        1,
        2 * parts,
        &|indices, bands| {
            for (index, band) in indices.zip(bands) {
                fill_band(index * height..index * height + band.len() / width, band);
            }
        },
    );
}

type PlaneFiller<'a> = &'a (dyn Fn(Range<usize>, &mut [&mut [f64]]) + Sync);

/// The same for column-major matrices: `fill` gets some rows, and those rows of each column.
pub(crate) fn fill_planes<const N: usize>(
    out: [&mut [f64]; N],
    rows: usize,
    parts: usize,
    fill_rows: PlaneFiller<'_>,
) {
    let height = rows.div_ceil(parts).next_multiple_of(16).max(1);
    let mut pieces: Vec<Vec<&mut [f64]>> = (0..rows.div_ceil(height)).map(|_| Vec::new()).collect();
    for column in out
        .into_iter()
        .flat_map(|matrix| matrix.chunks_exact_mut(rows.max(1)))
    {
        for (piece, rows) in pieces.iter_mut().zip(column.chunks_mut(height)) {
            piece.push(rows);
        }
    }
    fill(&mut pieces, 1, parts, &|indices, pieces| {
        for (index, piece) in indices.zip(pieces) {
            fill_rows(index * height..rows.min((index + 1) * height), piece);
        }
    });
}

/// Runs `count` independent jobs of about `work` multiply-adds each, and returns their results in order.
pub(crate) fn map<R: Send>(count: usize, work: usize, job: &(dyn Fn(usize) -> R + Sync)) -> Vec<R> {
    concatenated(0..count, parts(count.saturating_mul(work), 0), &|jobs| {
        jobs.map(job).collect()
    })
}

/// The lists that `parts` pieces of `range` give, one after the other.
pub(crate) fn concatenated<R: Send>(
    range: Range<usize>,
    parts: usize,
    list: &(dyn Fn(Range<usize>) -> Vec<R> + Sync),
) -> Vec<R> {
    reduce(range, parts, list, |mut left, right| {
        left.extend(right);
        left
    })
}

/// Runs `count` independent jobs, and returns their results in order or the first error in that order.
pub(crate) fn try_map<R: Send, E: Send>(
    count: usize,
    job: &(dyn Fn(usize) -> Result<R, E> + Sync),
) -> Result<Vec<R>, E> {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    // Jobs after a failed one are skipped. Those before it still run, so the error reported is always the same.
    let failed = AtomicUsize::new(usize::MAX);
    let run = |jobs: Range<usize>| {
        let wanted = jobs.filter(|&index| index < failed.load(Relaxed));
        wanted
            .map(|index| job(index).inspect_err(|_| _ = failed.fetch_min(index, Relaxed)))
            .collect()
    };
    reduce(
        0..count,
        2 * count,
        &run,
        |left: Result<Vec<R>, E>, right| {
            let mut left = left?;
            left.extend(right?);
            Ok(left)
        },
    )
}
