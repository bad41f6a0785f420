//! Memory that does not grow with the rows, as counted by the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Read;

use logitron::io::{LibsvmReader, Spool, TableReader, write_libsvm};
use logitron::{LogisticRegression, Online};

use super::sample::Sample;
use crate::common::assert_close;

thread_local!(static LIVE_AND_PEAK: Cell<(isize, isize)> = const { Cell::new((0, 0)) });

thread_local!(static CAP: Cell<usize> = const { Cell::new(usize::MAX) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (live, peak) = LIVE_AND_PEAK.get();
    LIVE_AND_PEAK.set((live + bytes, peak.max(live + bytes)));
}

// SAFETY: every call fails or goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > CAP.get() {
            return std::ptr::null_mut();
        }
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
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    pool.install(|| (job(), LIVE_AND_PEAK.get().1))
}

/// The first line once, and the others many times.
fn copies(text: &str, count: usize) -> Box<dyn Read + '_> {
    let rows = text.split_once('\n').unwrap().1.as_bytes();
    (1..count).fold(Box::new(text.as_bytes()), |source, _| {
        Box::new(source.chain(rows))
    })
}

#[test]
#[ignore = "takes many seconds"]
fn four_times_the_rows_take_no_more_memory() {
    let (mut sample, mut sparse) = (Sample::new(10_000, 16, 2), Vec::new());
    sample.x.apply(|x| *x = x.round());
    write_libsvm(&mut sparse, &sample, &sample.y).unwrap();
    let (dense, sparse) = (sample.csv(), String::from_utf8(sparse).unwrap());
    let fit = |spool: logitron::Result<Spool>| {
        drop(LogisticRegression::new().infer_shards(&spool).unwrap())
    };
    let jobs: [&(dyn Fn(usize) + Sync); 3] = [
        &|count| fit(Spool::table(&TableReader::new(), copies(&dense, 3 * count))),
        &|count| {
            fit(Spool::libsvm(
                &LibsvmReader::new(),
                copies(&sparse, 20 * count),
            ))
        },
        &|count| {
            let mut online = Online::softmax();
            (0..count).for_each(|_| online.learn_with(&sample.data()).unwrap());
        },
    ];
    for job in jobs {
        let [few, many] = [1, 4].map(|count| peak(|| job(count)).1);
        assert!(
            many < few + few / 20 && many < 40_000_000,
            "{few} bytes, then {many}"
        );
    }
}

#[test]
#[ignore = "needs the reference data"]
fn twenty_copies_of_weather_give_the_objective_of_one_in_little_memory() {
    let (text, reader, learner) = (
        crate::scale::weather(),
        TableReader::new(),
        LogisticRegression::new().l2(1e-5),
    );
    let one = learner
        .fit_with(&reader.read(text.as_bytes()).unwrap().dataset().unwrap())
        .unwrap();
    let (twenty, bytes) = peak(|| {
        learner
            .fit_shards(&Spool::table(&reader, copies(&text, 20)))
            .unwrap()
    });
    assert_close(
        &[twenty.report().objective() / one.report().objective()],
        &[1.0],
        1e-9,
    );
    assert!(bytes < 20_000_000, "{bytes} bytes");
}

#[test]
fn an_empty_column_costs_only_its_coefficient() {
    const LAST: usize = 10_000_000;
    let text = |last: usize| format!("1 1:1 {last}:2\n0 2:1\n1 2:0.5 {last}:1\n0 1:0.5\n");
    let [narrow, wide] =
        [3, LAST].map(|last| LibsvmReader::new().read(text(last).as_bytes()).unwrap());
    for learner in [
        LogisticRegression::new().l2(0.1),
        LogisticRegression::new().l1(0.01).standardize(),
    ] {
        let expected = learner.fit_with(&narrow.dataset().unwrap()).unwrap();
        let (model, bytes) = peak(|| learner.fit_with(&wide.dataset().unwrap()).unwrap());
        assert!((bytes as usize) < 9 * LAST, "{bytes}");
        assert_close(
            &[0, 1, LAST - 1].map(|j| model.coefficients()[j]),
            expected.coefficients().as_slice(),
            1e-4,
        );
        assert_close(
            model.scores(&wide).unwrap().as_slice(),
            expected.scores(&narrow).unwrap().as_slice(),
            1e-4,
        );
    }
    let (grid, folds) = (
        logitron::Grid::l2([1.0, 0.1]),
        logitron::Folds::stratified(2),
    );
    let [expected, found] = [&narrow, &wide].map(|table| {
        let tuned = LogisticRegression::new()
            .tune(&table.dataset().unwrap(), &grid, &folds)
            .unwrap();
        assert_eq!(tuned.best().feature_count(), table.features().columns());
        tuned.curve()[1].mean()
    });
    assert_close(&[found], &[expected], 1e-3);
}

#[test]
fn an_error_names_a_column_by_its_place_among_the_empty_ones() {
    let (offsets, indices) = ([0_u32, 1, 2, 3, 4], [5_u32, 5, 99_999, 99_999]);
    let fit = |values: &[f64], y: &[u8]| {
        LogisticRegression::new()
            .fit(
                &logitron::Features::csr(100_000, &offsets, &indices, values).unwrap(),
                y,
            )
            .unwrap_err()
    };
    for error in [
        fit(&[1.0, 1.0, f64::NAN, 1.0], &[0, 1, 0, 1]),
        fit(&[1.0, 1.0, -1.0, 1.0], &[0, 1, 0, 1]),
    ] {
        assert!(
            error.to_string().contains("column 99999") && error.column() == Some(99_999),
            "{error:?}"
        );
    }
}

#[test]
fn memory_that_the_system_refuses_is_an_error() {
    let table = LibsvmReader::new()
        .read(&b"1 1:1 100000000:2\n0 2:1\n"[..])
        .unwrap();
    let (data, learner) = (table.dataset().unwrap(), LogisticRegression::new().l2(0.1));
    peak(|| {
        CAP.set(1 << 28);
        let results = [
            learner.fit_with(&data).map(drop),
            learner
                .clone()
                .optimizer(logitron::Lbfgs::new())
                .fit_with(&data)
                .map(drop),
            learner.fit_shards(&data).map(drop),
            logitron::Perceptron::new().fit_with(&data).map(drop),
            Online::logistic().learn_with(&data),
        ];
        results.into_iter().for_each(|result| {
            crate::scale::sample::assert_refused(result, logitron::ErrorKind::TooLarge, "GB")
        });
    });
}

#[test]
#[ignore = "takes many seconds"]
fn a_system_that_refuses_the_secant_pairs_changes_no_digit_of_a_fit() {
    const COLUMNS: usize = 1_600_000;
    let x = logitron::Features::csr(
        COLUMNS,
        &[0_u32, 1, 2, 3, 4],
        &[0_u32, 1, 0, 2],
        &[1.0, 2.0, 3.0, 4.0],
    )
    .unwrap();
    // Factors keep the empty columns in the fit.
    let learner = LogisticRegression::new()
        .l2(0.1)
        .tolerance(1e-2)
        .penalty_factors(vec![1.0; COLUMNS]);
    let limited = learner.clone().memory_limit(200_000_000);
    let fit = |learner: &LogisticRegression| learner.fit(&x, &[0, 1, 0, 1]);
    let expected = fit(&limited).unwrap();
    peak(|| {
        CAP.set(1 << 27);
        let refused = fit(&learner).map(drop);
        crate::scale::sample::assert_refused(
            refused,
            logitron::ErrorKind::TooLarge,
            "memory_limit",
        );
        assert!(fit(&limited).unwrap().coefficients() == expected.coefficients());
    });
}

#[test]
fn scoring_a_sparse_row_converts_no_more_coefficients_than_it_has_entries() {
    use logitron::nalgebra::{DMatrix, DVector};
    let scorer =
        logitron::Linear::<f32>::new(DMatrix::from_element(1, 1 << 22, 0.5), DVector::zeros(1))
            .unwrap();
    let model = logitron::Model::from_linear(vec![0, 1], scorer).unwrap();
    let row = logitron::Features::owned_csr(
        1 << 22,
        vec![0, 12],
        (0..12).map(|n| n << 18).collect(),
        vec![1.0; 12],
    );
    let (scores, bytes) = peak(|| model.scores(&row.unwrap()).unwrap());
    assert!(
        scores[0] == 6.0 && bytes < 100_000,
        "{scores} in {bytes} bytes"
    );
}

#[test]
fn leaving_empty_columns_out_does_not_change_an_automatic_grid() {
    let [kept, narrowed] = [65_535, 65_536].map(|width| {
        let x = logitron::Features::csr(
            width,
            &[0_u32, 1, 2, 3, 4],
            &[0_u32; 4],
            &[1.0, 2.0, 3.0, 4.0],
        )
        .unwrap();
        let path = LogisticRegression::new().path(
            &logitron::Dataset::new(&x, &[0, 1, 0, 1]).unwrap(),
            &logitron::Grid::lasso(),
        );
        path.unwrap()
            .penalties()
            .iter()
            .map(|(l1, _)| l1.ln())
            .collect::<Vec<_>>()
    });
    assert_close(&narrowed, &kept, 1e-9);
}

#[test]
#[ignore = "needs the reference data"]
fn twenty_copies_of_news_give_the_in_memory_path_in_little_more_memory_than_one() {
    let file =
        std::fs::File::open(crate::common::shared("data/bench/news20.train.libsvm.gz")).unwrap();
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    let halves = text
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(label, rest)| format!("{} {rest}\n", u8::from(label.len() > 1)));
    let text = String::from_iter(["#\n".to_owned()].into_iter().chain(halves));
    let (reader, learner) = (
        LibsvmReader::new(),
        LogisticRegression::new().tolerance(1e-6),
    );
    // The last penalties have the largest sets, and so decide the memory.
    let whole = learner
        .path(
            &reader.read(text.as_bytes()).unwrap().dataset().unwrap(),
            &logitron::Grid::lasso().span(0.01),
        )
        .unwrap();
    let (penalties, expected): (Vec<_>, Vec<_>) = whole
        .iter()
        .skip(47)
        .map(|((l1, _), model)| (l1, model.report().objective()))
        .unzip();
    let [one, twenty] = [1, 20].map(|count| {
        let spool = Spool::libsvm(&reader, copies(&text, count)).unwrap();
        let (path, bytes) = peak(|| {
            learner
                .path_shards(&spool, &logitron::Grid::l1(penalties.clone()))
                .unwrap()
        });
        assert_close(
            &Vec::from_iter(path.models().iter().map(|model| model.report().objective())),
            &expected,
            1e-6,
        );
        bytes
    });
    assert!(2 * twenty < 3 * one, "{one} bytes, then {twenty}");
}
