//! Words, and two Unix times whose difference decides the label. Each fit is checked against the same problem with that
//! difference stored directly, where nothing is stiff.

use logitron::{
    Dataset, Features, Lbfgs, LeastSquares, LinearClassifier, LinearSvm, LogisticRegression, Loss, NewtonCg, Report,
    SoftmaxRegression, Termination,
};

use crate::common::{Random, assert_close};

#[derive(Clone, Copy, Debug)]
struct Tickets {
    rows: usize,
    words: usize,
    classes: usize,
    /// The ticks to a second.
    unit: f64,
    /// The mean, in seconds.
    wait: f64,
    dense: bool,
    streamed: bool,
    /// Whether the penalty spares the two times and the commonest word.
    free: bool,
}

const WIDE: Tickets =
    Tickets { rows: 3000, words: 20_000, classes: 2, unit: 1.0, wait: 3.0, dense: false, streamed: false, free: false };

impl Tickets {
    /// The last column is the closing time, or the wait if it is `direct`.
    fn fit<F: Loss>(self, learner: LinearClassifier<F>, direct: bool) -> Report {
        let (mut random, columns) = (Random::new(1), self.words + 2);
        let truth: Vec<f64> = (0..self.words * self.classes).map(|_| 0.5 * random.normal()).collect();
        let (mut starts, mut indices, mut values, mut y) = (vec![0], Vec::new(), Vec::new(), Vec::new());
        for _ in 0..self.rows {
            let mut words: Vec<usize> =
                (0..12).map(|_| (self.words as f64).powf(random.uniform()) as usize - 1).collect();
            words.sort_unstable();
            words.dedup();
            let (opened, slowness) = ((self.unit * (1.7e9 + 3e8 * random.uniform())).round(), -random.uniform().ln());
            let wait = (slowness * self.wait * self.unit).round();
            let mut score = |k: usize| {
                let of_words: f64 = words.iter().map(|word| truth[word * self.classes + k]).sum();
                of_words + 2.0 * k as f64 * (slowness - 1.0) - (-random.uniform().ln()).ln()
            };
            y.push((0..self.classes).map(|k| (score(k), k)).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1);
            values.extend(words.iter().map(|_| 1.0).chain([opened, if direct { wait } else { opened + wait }]));
            indices.extend(words.into_iter().chain([self.words, self.words + 1]));
            starts.push(values.len());
        }
        let sparse = Features::csr(columns, &starts, &indices, &values).unwrap();
        let matrix = self.dense.then(|| sparse.to_matrix());
        let data = matrix.as_ref().map_or_else(|| Dataset::new(&sparse, &y), |x| Dataset::new(x, &y)).unwrap();

        // The wait's coefficient stands for the two times', which are opposite.
        let mut factors = vec![1.0; columns];
        factors[columns - 1] = if direct { 2.0 } else { 1.0 };
        [0, columns - 2, columns - 1].into_iter().filter(|_| self.free).for_each(|j| factors[j] = 0.0);
        let learner = if direct || self.free { learner.penalty_factors(factors) } else { learner };
        let shard = |first: usize| data.select_rows(&Vec::from_iter(first..self.rows.min(first + 1000))).unwrap();
        let model = match self.streamed {
            true => learner.fit_shards(&(0..self.rows).step_by(1000).map(shard).collect::<Vec<_>>()),
            false => learner.fit_with(&data),
        };
        model.unwrap_or_else(|error| panic!("{self:?}: {error}")).report().clone()
    }

    #[track_caller]
    fn assert_solved<F: Loss + Clone>(self, learner: LinearClassifier<F>) -> Report {
        let (stiff, direct) = (self.fit(learner.clone(), false), self.fit(learner, true));
        assert!(stiff.termination() == Termination::Converged && stiff.gap().unwrap().is_proved(), "{self:?}: {stiff}");
        // Each score is the difference of two terms near 1e9.
        assert_close(&[stiff.objective()], &[direct.objective()], 3e-9);
        stiff
    }
}

fn ridge() -> LogisticRegression {
    LogisticRegression::new().l2(1e-3)
}

/// Newton's method gives this optimum when the wait is stored directly.
#[cfg(feature = "io")]
#[test]
fn opened_and_closed_times_reach_the_known_optimum() {
    let table =
        logitron::io::LibsvmReader::new().read_path(crate::common::local("tests/data/opened_closed.libsvm")).unwrap();
    let model = ridge().fit_with(&table.dataset().unwrap()).unwrap();
    // Each score is the difference of two terms near 1e8, which leaves the objective nine digits.
    assert_close(&[model.report().objective()], &[0.384_582_320_41], 5e-10);
    assert!(model.report().gap().unwrap().is_proved());
}

#[test]
fn wide_data_is_solved_with_an_exact_block_in_seconds_and_milliseconds() {
    for (unit, wait) in [(1.0, 3.0), (1.0, 3600.0), (1e3, 3.0), (1e3, 3600.0)] {
        let report = Tickets { unit, wait, ..WIDE }.assert_solved(ridge());
        assert_eq!(report.methods()[..2], ["jacobi-lbfgs", "stiff-block"]);
    }
}

#[test]
fn tall_and_dense_data_are_solved() {
    Tickets { rows: 200_000, words: 300, ..WIDE }.assert_solved(ridge());
    Tickets { rows: 30_000, words: 30, wait: 36_000.0, dense: true, ..WIDE }.assert_solved(ridge());
    Tickets { rows: 300, words: 3000, dense: true, ..WIDE }.assert_solved(ridge());
}

#[test]
fn every_loss_is_solved() {
    Tickets { classes: 4, words: 5000, ..WIDE }.assert_solved(SoftmaxRegression::new().l2(1e-3));
    WIDE.assert_solved(LinearSvm::new().l2(1e-3));
    WIDE.assert_solved(LeastSquares::new().l2(1e-3));
}

#[test]
fn streamed_rows_and_unpenalised_columns_are_solved() {
    Tickets { streamed: true, ..WIDE }.assert_solved(ridge());
    Tickets { streamed: true, rows: 20_000, words: 30, ..WIDE }.assert_solved(LogisticRegression::new().l1(1e-3));
    Tickets { free: true, ..WIDE }.assert_solved(ridge());
    Tickets { free: true, ..WIDE }.assert_solved(LogisticRegression::new().l1(1e-3));
}

#[test]
fn a_chosen_optimizer_is_held_to_the_same_proof() {
    WIDE.assert_solved(ridge().optimizer(NewtonCg::new()));
    Tickets { wait: 3e5, ..WIDE }.assert_solved(ridge().optimizer(Lbfgs::new()));
}

#[test]
fn a_lasso_is_solved() {
    for (unit, wait) in [(1.0, 3.0), (1.0, 3600.0), (1e3, 3600.0)] {
        Tickets { rows: 5000, words: 10_000, unit, wait, ..WIDE }.assert_solved(LogisticRegression::new().l1(1e-3));
    }
    Tickets { rows: 20_000, words: 30, dense: true, ..WIDE }.assert_solved(LogisticRegression::new().l1(1e-3));
    Tickets { classes: 3, ..WIDE }.assert_solved(SoftmaxRegression::new().l1(2e-3));
    WIDE.assert_solved(LinearSvm::new().l1(2e-3).l2(1e-3));
}
