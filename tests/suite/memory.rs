//! The most memory that a fit holds. The allocator counts for the whole process, so there is only one test.

#[path = "../common/allocator.rs"]
mod allocator;
#[path = "../common/mod.rs"]
mod common;

use common::Random;
use logitron::{
    CrossEntropy, Dataset, ErrorKind, Features, Grid, LinearClassifier, LogisticRegression, Loss,
    Softmax,
};

const THREADS: usize = 2;

/// What a limit does not count.
const FOR_A_THREAD: usize = 2_000_000;

/// Rows with an entry in each of some bands of the columns. If every column is a band, they are dense.
struct Problem {
    columns: usize,
    classes: usize,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    labels: Vec<usize>,
}

impl Problem {
    fn draw([rows, columns, length, classes]: [usize; 4]) -> Self {
        let (mut random, band) = (Random::new(1), columns / length);
        let indices = (0..rows * length)
            .map(|n| (n % length * band + random.below(band)) as u32)
            .collect();
        let values: Vec<f64> = (0..rows * length).map(|_| random.uniform()).collect();
        let labels = values
            .chunks(length)
            .map(|row| ((row[0] + random.uniform()) * classes as f64) as usize % classes)
            .collect();
        Self {
            columns,
            classes,
            offsets: (0..=rows).map(|row| row * length).collect(),
            indices,
            values,
            labels,
        }
    }

    /// With their bytes.
    fn features(&self) -> (Features<'_, f64>, usize) {
        match self.values.len() == self.labels.len() * self.columns {
            true => (
                Features::row_major(&self.values, self.columns).unwrap(),
                8 * self.values.len(),
            ),
            false => (
                Features::csr(self.columns, &self.offsets, &self.indices, &self.values).unwrap(),
                12 * self.values.len(),
            ),
        }
    }

    /// A path takes no more than the data's own size again, and its models.
    fn check_path(&self) {
        let ((x, data), grid) = (self.features(), Grid::lasso().points(20).span(0.3));
        let learner = LogisticRegression::new().tolerance(1e-6);
        let (path, peak) = allocator::peak(|| {
            learner
                .path(&Dataset::new(&x, &self.labels).unwrap(), &grid)
                .unwrap()
        });
        assert!(
            peak <= data + 8 * self.columns * path.models().len(),
            "{} columns: {peak} bytes",
            self.columns
        );
    }

    fn check<F: Loss + Copy>(&self, loss: F, l1: f64) {
        let (x, data) = self.features();
        let what = format!(
            "{} × {}, {} classes, l1 {l1}",
            self.labels.len(),
            self.columns,
            self.classes
        );
        let learner = LinearClassifier::with_loss(loss)
            .l1(l1)
            .l2(1e-2)
            .tolerance(1e-6);
        let fit = |learner: LinearClassifier<F>| {
            allocator::peak(|| {
                learner
                    .fit(&x, &self.labels)
                    .map(|model| model.report().clone())
            })
        };

        let vectors = 12 * 8 * (self.columns + 1) * if self.classes > 2 { self.classes } else { 1 };
        let (free, peak) = fit(learner.clone());
        assert!(peak <= data + vectors + 100_000_000, "{what}: {peak} bytes");
        assert_eq!(
            fit(learner.clone().memory_limit(vectors / 20))
                .0
                .unwrap_err()
                .kind(),
            ErrorKind::TooLarge,
            "{what}"
        );
        for limit in [2_000_000, data / 2 + 2_000_000].map(|more| vectors + more) {
            let (report, peak) = fit(learner.clone().memory_limit(limit));
            let report = report.unwrap_or_else(|error| panic!("{what}, within {limit}: {error}"));
            assert!(
                peak <= limit + THREADS * FOR_A_THREAD,
                "{what}: {peak} bytes are past {limit} for {report}"
            );
            assert!(
                report.gap().is_some_and(|gap| gap.is_proved()),
                "{what}: {report}"
            );
            common::assert_close(
                &[report.objective()],
                &[free.as_ref().unwrap().objective()],
                2e-6,
            );
        }
    }
}

#[test]
#[ignore = "takes many seconds"]
fn a_fit_stays_within_the_default_room_and_within_a_limit() {
    rayon::ThreadPoolBuilder::new()
        .num_threads(THREADS)
        .build()
        .unwrap()
        .install(|| {
            for shape in [
                [400_000, 4, 4, 2],
                [4000, 1000, 1000, 2],
                [600, 5000, 5000, 2],
                [20_000, 1_000_000, 100, 2],
            ] {
                Problem::draw(shape).check(CrossEntropy, 0.0);
            }
            for shape in [
                [60_000, 10, 10, 100],
                [3000, 600, 600, 10],
                [5000, 60_000, 60, 20],
            ] {
                Problem::draw(shape).check(Softmax, 0.0);
            }
            Problem::draw([40_000, 100, 100, 2]).check(CrossEntropy, 1e-2);
            for shape in [
                [40_000, 100, 100, 2],
                [4000, 1000, 1000, 2],
                [200, 20_000, 20_000, 2],
                [20_000, 50_000, 100, 2],
            ] {
                Problem::draw(shape).check_path();
            }
        });
}
