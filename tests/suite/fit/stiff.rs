//! Words, and two Unix times whose difference decides the label. Each fit is checked against the same problem with that
//! difference stored directly, where nothing is stiff. Then columns that are exact combinations of others.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Conditional, Dataset, ErrorKind, Features, Lbfgs, LeastSquares, LinearClassifier, LinearSvm,
    LogisticRegression, Loss, NewtonCg, Optimizer, Ordinal, Problem, Real, Report,
    SoftmaxRegression, Termination,
};

use super::sample::{LAYOUTS, Layout, Sample, assert_fails};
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

const WIDE: Tickets = Tickets {
    rows: 3000,
    words: 20_000,
    classes: 2,
    unit: 1.0,
    wait: 3.0,
    dense: false,
    streamed: false,
    free: false,
};

impl Tickets {
    /// The last column is the closing time, or the wait if it is `direct`.
    fn fit<F: Loss>(self, learner: LinearClassifier<F>, direct: bool) -> Report {
        let (mut random, columns) = (Random::new(1), self.words + 2);
        let truth: Vec<f64> = (0..self.words * self.classes)
            .map(|_| 0.5 * random.normal())
            .collect();
        let (mut starts, mut indices, mut values, mut y) =
            (vec![0], Vec::new(), Vec::new(), Vec::new());
        for _ in 0..self.rows {
            let mut words: Vec<usize> = (0..12)
                .map(|_| (self.words as f64).powf(random.uniform()) as usize - 1)
                .collect();
            words.sort_unstable();
            words.dedup();
            let (opened, slowness) = (
                (self.unit * (1.7e9 + 3e8 * random.uniform())).round(),
                -random.uniform().ln(),
            );
            let wait = (slowness * self.wait * self.unit).round();
            let mut score = |k: usize| {
                let of_words: f64 = words
                    .iter()
                    .map(|word| truth[word * self.classes + k])
                    .sum();
                of_words + 2.0 * k as f64 * (slowness - 1.0) - (-random.uniform().ln()).ln()
            };
            y.push(
                (0..self.classes)
                    .map(|k| (score(k), k))
                    .max_by(|a, b| a.0.total_cmp(&b.0))
                    .unwrap()
                    .1,
            );
            values.extend(
                words
                    .iter()
                    .map(|_| 1.0)
                    .chain([opened, if direct { wait } else { opened + wait }]),
            );
            indices.extend(words.into_iter().chain([self.words, self.words + 1]));
            starts.push(values.len());
        }
        let sparse = Features::csr(columns, &starts, &indices, &values).unwrap();
        let matrix = self.dense.then(|| sparse.to_matrix());
        let data = matrix
            .as_ref()
            .map_or_else(|| Dataset::new(&sparse, &y), |x| Dataset::new(x, &y))
            .unwrap();

        // The wait's coefficient stands for the two times', which are opposite.
        let mut factors = vec![1.0; columns];
        factors[columns - 1] = if direct { 2.0 } else { 1.0 };
        [0, columns - 2, columns - 1]
            .into_iter()
            .filter(|_| self.free)
            .for_each(|j| factors[j] = 0.0);
        let learner = if direct || self.free {
            learner.penalty_factors(factors)
        } else {
            learner
        };
        let shard = |first: usize| {
            data.select_rows(&Vec::from_iter(first..self.rows.min(first + 1000)))
                .unwrap()
        };
        let model = match self.streamed {
            true => {
                learner.fit_shards(&(0..self.rows).step_by(1000).map(shard).collect::<Vec<_>>())
            }
            false => learner.fit_with(&data),
        };
        model
            .unwrap_or_else(|error| panic!("{self:?}: {error}"))
            .report()
            .clone()
    }

    #[track_caller]
    fn assert_solved<F: Loss + Clone>(self, learner: LinearClassifier<F>) -> Report {
        let (stiff, direct) = (self.fit(learner.clone(), false), self.fit(learner, true));
        assert!(
            stiff.termination() == Termination::Converged && stiff.gap().unwrap().is_proved(),
            "{self:?}: {stiff}"
        );
        // Each score is the difference of two terms near 1e9.
        assert_close(&[stiff.objective()], &[direct.objective()], 3e-9);
        stiff
    }
}

fn ridge() -> LogisticRegression {
    LogisticRegression::new().l2(1e-3)
}

/// Newton's method gives this optimum when the wait is stored directly.
#[test]
#[ignore = "takes many seconds"]
fn opened_and_closed_times_reach_the_known_optimum() {
    let table = logitron::io::LibsvmReader::new()
        .read_path(crate::common::local("tests/data/opened_closed.libsvm"))
        .unwrap();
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
#[ignore = "takes many seconds"]
fn tall_and_dense_data_are_solved() {
    Tickets {
        rows: 200_000,
        words: 300,
        ..WIDE
    }
    .assert_solved(ridge());
    Tickets {
        rows: 30_000,
        words: 30,
        wait: 36_000.0,
        dense: true,
        ..WIDE
    }
    .assert_solved(ridge());
    Tickets {
        rows: 300,
        words: 3000,
        dense: true,
        ..WIDE
    }
    .assert_solved(ridge());
}

#[test]
fn every_loss_is_solved() {
    Tickets {
        classes: 4,
        words: 5000,
        ..WIDE
    }
    .assert_solved(SoftmaxRegression::new().l2(1e-3));
    WIDE.assert_solved(LinearSvm::new().l2(1e-3));
    WIDE.assert_solved(LeastSquares::new().l2(1e-3));
}

#[test]
#[ignore = "takes many seconds"]
fn streamed_rows_and_unpenalised_columns_are_solved() {
    Tickets {
        streamed: true,
        ..WIDE
    }
    .assert_solved(ridge());
    Tickets {
        streamed: true,
        rows: 20_000,
        words: 30,
        ..WIDE
    }
    .assert_solved(LogisticRegression::new().l1(1e-3));
    Tickets { free: true, ..WIDE }.assert_solved(ridge());
    Tickets { free: true, ..WIDE }.assert_solved(LogisticRegression::new().l1(1e-3));
}

#[test]
fn a_chosen_optimizer_is_held_to_the_same_proof() {
    WIDE.assert_solved(ridge().optimizer(NewtonCg::new()));
    Tickets { wait: 3e5, ..WIDE }.assert_solved(ridge().optimizer(Lbfgs::new()));
}

#[test]
#[ignore = "takes many seconds"]
fn a_lasso_is_solved() {
    for (unit, wait) in [(1.0, 3.0), (1.0, 3600.0), (1e3, 3600.0)] {
        Tickets {
            rows: 5000,
            words: 10_000,
            unit,
            wait,
            ..WIDE
        }
        .assert_solved(LogisticRegression::new().l1(1e-3));
    }
    Tickets {
        rows: 20_000,
        words: 30,
        dense: true,
        ..WIDE
    }
    .assert_solved(LogisticRegression::new().l1(1e-3));
    Tickets { classes: 3, ..WIDE }.assert_solved(SoftmaxRegression::new().l1(2e-3));
    WIDE.assert_solved(LinearSvm::new().l1(2e-3).l2(1e-3));
}

#[track_caller]
fn assert_proved(report: &Report, optimum: f64, tolerance: f64) {
    assert!(
        report.termination() == Termination::Converged && report.gap().unwrap().is_proved(),
        "{report}"
    );
    assert_close(&[report.objective()], &[optimum], tolerance);
}

#[test]
fn a_start_an_end_and_their_difference_reach_the_known_optimum() {
    let sample = Sample::read(
        crate::common::local("tests/data/start_end_duration.csv"),
        Some("label"),
    );
    for layout in LAYOUTS {
        assert_proved(
            sample.fit::<f64, _>(&ridge(), layout).unwrap().report(),
            0.555_920_285_781,
            1e-10,
        );
    }
}

/// For any scores, the least ridge on the three is that on two columns which are not alike: `√2·start + wait/√2` and
/// `√1.5·wait`.
#[test]
fn a_start_an_end_and_their_difference_are_proved_in_any_order_under_any_ridge() {
    for seed in 0..200 {
        let mut random = Random::new(seed);
        let mut plain = Sample::draw(seed, 200, 4, 2 + seed as usize % 2, 1.0);
        let (unit, wait) = (
            [1.0, 1e3][random.below(2)],
            [3.0, 60.0, 3600.0][random.below(3)],
        );
        let start = plain
            .x
            .column(0)
            .map(|_| (unit * (1.7e9 + 3e7 * random.uniform())).round());
        let wait = plain.x.column(1).map(|x| (unit * wait * x.exp()).round());

        let mut columns = vec![
            start.clone(),
            &start + &wait,
            wait.clone(),
            plain.x.column(2).into(),
            plain.x.column(3).into(),
        ];
        columns.sort_by_cached_key(|_| random.below(1000));
        let aliased = Sample::new(DMatrix::from_columns(&columns), plain.y.clone());
        plain
            .x
            .set_column(0, &(2_f64.sqrt() * start + 0.5_f64.sqrt() * &wait));
        plain.x.set_column(1, &(1.5_f64.sqrt() * wait));

        let l2 = [1.0, 1e-3, 1e-6, 1e-12, 1e-20, 0.0][random.below(6)];
        let report = |sample: &Sample| {
            let model = SoftmaxRegression::new().l2(l2).fit_with(&sample.data());
            model
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
                .report()
                .clone()
        };
        // Each score is the difference of two terms of up to 1e7.
        assert_proved(&report(&aliased), report(&plain).objective(), 3e-9);
    }
}

/// Two factors and their interaction, with a column for every level. Each cell then gets its own share of events.
#[test]
fn every_level_of_crossed_factors_is_proved_under_a_faint_penalty() {
    let cell = |row: usize| row / 20;
    let is_on =
        |row: usize, j: usize| j == cell(row) % 3 || j == 3 + cell(row) / 3 || j == 7 + cell(row);
    let y = Vec::from_iter((0..240).map(|row| usize::from(row % 20 <= cell(row))));
    let sample = Sample::new(
        DMatrix::from_fn(240, 19, |row, j| f64::from(is_on(row, j))),
        y,
    );
    let entropy = |p: f64| -p * p.ln() - (1.0 - p) * (1.0 - p).ln();
    let optimum = (1..=12)
        .map(|events| entropy(f64::from(events) / 20.0))
        .sum::<f64>()
        / 12.0;
    let factors = Vec::from_iter((0..19).map(|j| [0.1, 1.0, 3.0][j % 3]));
    for (l1, l2) in [
        (0.0, 1e-12),
        (0.0, 1e-16),
        (0.0, 1e-30),
        (1e-12, 0.0),
        (1e-12, 1e-12),
    ] {
        let learner = LogisticRegression::new()
            .l1(l1)
            .l2(l2)
            .penalty_factors(factors.clone());
        for layout in LAYOUTS {
            assert_proved(
                sample.fit::<f64, _>(&learner, layout).unwrap().report(),
                optimum,
                2e-10,
            );
            assert_proved(
                sample.fit::<f32, _>(&learner, layout).unwrap().report(),
                optimum,
                2e-6,
            );
        }
    }
}

/// Of a plain, an ordinal and a conditional fit of `a`, `b`, `a + b`, `c`, `2·c − a` and `d`.
fn aliased_columns<T: Real>(seed: u64, layout: Layout) -> [Vec<usize>; 3] {
    let drawn = Sample::draw(seed, 200, 4, 4, 1.0);
    let [a, b, c, d] = [0, 1, 2, 3].map(|j| drawn.x.column(j).add_scalar(j as f64));
    let x = DMatrix::from_columns(&[a.clone(), b.clone(), &a + b, c.clone(), 2.0 * c - a, d]);
    let binary = Sample::new(x.clone(), drawn.y.iter().map(|y| y % 2).collect());
    let (graded, strata) = (
        Sample::new(x, drawn.y),
        Vec::from_iter((0..200).map(|row| row / 5)),
    );
    let learner = LogisticRegression::new;
    let plain = binary.fit::<T, _>(&learner(), layout).unwrap();
    let ordinal = graded
        .stored::<T, _>(layout, |data| Ordinal::new(learner()).fit_with(data))
        .unwrap();
    let conditional = binary
        .stored::<T, _>(layout, |data| {
            Conditional::new(learner()).fit_with(data, &strata)
        })
        .unwrap();
    [plain.report(), ordinal.report(), conditional.report()]
        .map(|report| report.aliased_columns().to_vec())
}

#[test]
fn the_last_column_of_each_dependence_is_listed_as_aliased() {
    for seed in 0..40 {
        let layout = LAYOUTS[seed as usize % 4];
        assert_eq!(
            aliased_columns::<f32>(seed, layout),
            [[2, 4]; 3],
            "seed {seed}"
        );
        assert_eq!(
            aliased_columns::<f64>(seed, layout),
            [[2, 4]; 3],
            "seed {seed}"
        );
    }
}

#[test]
fn an_unconverged_fit_is_not_advised_to_use_what_it_has() {
    /// Takes no step.
    struct Idle;
    impl Optimizer for Idle {
        fn minimize(
            &self,
            _: &mut Problem<'_>,
            _: &mut DVector<f64>,
        ) -> logitron::Result<Termination> {
            Ok(Termination::Stalled)
        }
    }
    let sample = Sample::draw(1, 100, 3, 2, 1.0);
    let message = |learner: LogisticRegression| {
        assert_fails(
            learner.fit_with(&sample.data()),
            ErrorKind::NotConverged,
            &[],
        )
        .to_string()
    };
    assert!(message(LogisticRegression::new().optimizer(Idle)).contains("`l2`"));
    assert!(!message(ridge().optimizer(Idle)).contains("`l2`"));
    assert!(!message(ridge().max_iterations(1)).contains("default optimizer"));
}
