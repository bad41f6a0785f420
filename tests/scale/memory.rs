//! Memory that does not grow with the rows, as counted by the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Read;

use logitron::io::{LibsvmReader, Spool, TableReader, write_libsvm};
use logitron::{LogisticRegression, Online};

use crate::common::assert_close;
use crate::sample::Sample;

thread_local!(static LIVE_AND_PEAK: Cell<(isize, isize)> = const { Cell::new((0, 0)) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (live, peak) = LIVE_AND_PEAK.get();
    LIVE_AND_PEAK.set((live + bytes, peak.max(live + bytes)));
}

// SAFETY: every call goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// A job's result, and the most bytes that it held. It runs on one thread, which no other test shares.
fn peak<R: Send>(job: impl FnOnce() -> R + Send) -> (R, isize) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| (job(), LIVE_AND_PEAK.get().1))
}

/// The first line once, and the others many times.
fn copies(text: &str, count: usize) -> Box<dyn Read + '_> {
    let rows = text.split_once('\n').unwrap().1.as_bytes();
    (1..count).fold(Box::new(text.as_bytes()), |source, _| Box::new(source.chain(rows)))
}

#[test]
fn four_times_the_rows_take_no_more_memory() {
    let (mut sample, mut sparse) = (Sample::new(10_000, 16, 2), Vec::new());
    sample.x.apply(|x| *x = x.round());
    write_libsvm(&mut sparse, &sample, &sample.y).unwrap();
    let (dense, sparse) = (sample.csv(), String::from_utf8(sparse).unwrap());
    let fit = |spool: logitron::Result<Spool>| drop(LogisticRegression::new().infer_shards(&spool).unwrap());
    let jobs: [&(dyn Fn(usize) + Sync); 3] = [
        &|count| fit(Spool::table(&TableReader::new(), copies(&dense, 3 * count))),
        &|count| fit(Spool::libsvm(&LibsvmReader::new(), copies(&sparse, 20 * count))),
        &|count| {
            let mut online = Online::softmax();
            (0..count).for_each(|_| online.learn_with(&sample.data()).unwrap());
        },
    ];
    for job in jobs {
        let [few, many] = [1, 4].map(|count| peak(|| job(count)).1);
        assert!(many < few + few / 20 && many < 40_000_000, "{few} bytes, then {many}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn twenty_copies_of_weather_give_the_objective_of_one_in_little_memory() {
    let (text, reader, learner) = (crate::weather(), TableReader::new(), LogisticRegression::new().l2(1e-5));
    let one = learner.fit_with(&reader.read(text.as_bytes()).unwrap().dataset().unwrap()).unwrap();
    let (twenty, bytes) = peak(|| learner.fit_shards(&Spool::table(&reader, copies(&text, 20))).unwrap());
    assert_close(&[twenty.report().objective() / one.report().objective()], &[1.0], 1e-9);
    assert!(bytes < 20_000_000, "{bytes} bytes");
}
