use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use logitron::ErrorKind::{
    Classes, InvalidSetting, InvalidValue, Io, Other, Separation, Shape, Unsupported,
};
use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Dataset, Error, Features, GradientDescent, Inference, Lbfgs, LeastSquares, Linear,
    LinearClassifier, LinearSvm, LogisticRegression, Loss, Newton, NewtonCg, Result, Robust, Sgd,
    Shards, SoftmaxRegression, Term,
};
use proptest::prelude::*;

use super::sample::{Sample, assert_refused, cuts, datasets, unknowns};
use crate::common::{Random, assert_close, seeded};

pub fn split<'a, T: logitron::Real, L: Ord + Clone>(
    data: &Dataset<'a, T, L>,
    height: usize,
) -> Vec<Dataset<'a, T, L>> {
    cuts(data.rows(), height)
        .map(|rows| data.select_rows(&Vec::from_iter(rows)).unwrap())
        .collect()
}

#[track_caller]
fn assert_streams<F: Loss, L>(
    learner: LinearClassifier<F>,
    data: &Dataset<'_, f64, L>,
    height: usize,
) where
    L: Ord + Clone + Send + Sync + std::fmt::Debug,
{
    let (whole, streamed) = (
        learner.fit_with(data).unwrap(),
        learner.fit_shards(&split(data, height)).unwrap(),
    );
    assert_eq!(streamed.classes(), whole.classes());
    assert_close(
        &[streamed.report().objective()],
        &[whole.report().objective()],
        1e-9,
    );
    assert_close(&unknowns(&streamed), &unknowns(&whole), 1e-3);
}

#[test]
fn every_setting_reaches_the_in_memory_optimum() {
    for sparse in [false, true] {
        let sample = Sample::new(900, 4, 2).sorted_by_class().sparse(sparse);
        let (data, new) = (sample.data(), LogisticRegression::new);
        let learners = [
            new(),
            new()
                .l2(0.01)
                .standardize()
                .penalty_factors([0.0, 1.0, 2.0, 3.0]),
            new().l1(0.02).l2(0.01),
            new().lower_bounds([0.0; 4]).upper_bounds([0.5; 4]),
            new().balanced().intercept(false),
            new().firth(),
            new().optimizer(Newton::new()),
            new().optimizer(NewtonCg::new()),
            new().optimizer(Lbfgs::new()),
            new().optimizer(GradientDescent::new(0.5).steps(20)),
        ];
        learners
            .into_iter()
            .for_each(|learner| assert_streams(learner, &data, 130));
        assert_streams(LeastSquares::new(), &data, 130);
        assert_streams(LinearSvm::new().l2(0.01), &data, 130);
        let sample = Sample::new(900, 4, 5).sorted_by_class().sparse(sparse);
        assert_streams(SoftmaxRegression::new(), &sample.data(), 130);
        assert_streams(
            SoftmaxRegression::new().l1(0.01).l2(0.01).balanced(),
            &sample.data(),
            130,
        );
    }
}

#[test]
fn soft_targets_single_precision_and_far_columns_stream() {
    let (mut sample, mut random) = (Sample::new(600, 3, 2), Random::new(1));
    let targets: Vec<f64> = sample
        .y
        .iter()
        .map(|&y| (y as f64 + random.uniform()) / 2.0)
        .collect();
    assert_streams(
        LogisticRegression::new().balanced(),
        &Dataset::soft(&sample, &targets).unwrap(),
        70,
    );

    let (best, single) = (
        LogisticRegression::new().fit_with(&sample.data()).unwrap(),
        sample.x.clone().cast::<f32>(),
    );
    let rough = LogisticRegression::new()
        .fit_shards(&split(&Dataset::new(&single, &sample.y).unwrap(), 70))
        .unwrap();
    assert_close(
        &[rough.report().objective()],
        &[best.report().objective()],
        1e-5,
    );

    sample.x.column_mut(0).apply(|x| *x = 1.7e9 + 100.0 * *x);
    for sparse in [false, true] {
        let far = LogisticRegression::new()
            .fit_shards(&datasets(&sample.clone().sparse(sparse).cut(1)))
            .unwrap();
        assert_close(
            &[far.report().objective()],
            &[best.report().objective()],
            1e-9,
        );
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn weights_and_offsets_do_not_depend_on_the_cuts(seed: u64, height in 1..200_usize, classes in 2..5_usize) {
        let (sample, mut random) = (Sample::new(200, 3, classes).sorted_by_class(), Random::new(seed));
        let weights: Vec<f64> = (0..200).map(|row| (random.below(3) * (1 + row / 40)) as f64 * 1e-7).collect();
        let offsets: Vec<f64> = (0..200 * classes).map(|_| random.normal()).collect();
        let data = sample.data().weights(&weights).offsets(&offsets).class_weights([(1, 3.0)]);
        assert_streams(SoftmaxRegression::new().l2(1e-3), &data, height);
    }
}

#[test]
fn a_shard_may_be_empty_or_narrower_or_lack_a_weighted_class() {
    let narrow = Features::csr(1, &[0_u32, 1, 1], &[0_u32], &[1.0]).unwrap();
    let wide = Features::csr(2, &[0_u32, 1, 3], &[1_u32, 0, 1], &[2.0, -1.0, 1.0]).unwrap();
    let empty = Features::csr::<u32, u32>(0, &[0], &[], &[]).unwrap();
    let shards = [(&empty, &[][..]), (&narrow, &[0, 0]), (&wide, &[1, 0])]
        .map(|(x, y)| Dataset::new(x, y).unwrap().class_weights([(1, 2.0)]));
    let (x, learner) = (
        [[1.0, 0.0], [0.0, 0.0], [0.0, 2.0], [0.0, 2.0], [-1.0, 1.0]],
        LogisticRegression::new().l2(0.1),
    );
    let whole = learner.fit(&x, &[0, 0, 1, 1, 0]).unwrap();
    assert_close(
        &unknowns(&learner.fit_shards(&shards).unwrap()),
        &unknowns(&whole),
        1e-4,
    );
    let misspelt = shards.map(|shard| shard.class_weights([(7, 2.0)]));
    assert_refused(
        learner.fit_shards(&misspelt),
        InvalidSetting,
        "\"7\"|no row",
    );
}

#[track_caller]
fn assert_same_table(streamed: &Inference<'_, usize>, whole: &Inference<'_, usize>) {
    let numbers = |terms: logitron::Terms| {
        terms
            .iter()
            .filter_map(Term::estimate)
            .flat_map(|at| [at.value(), at.standard_error()])
            .collect::<Vec<_>>()
    };
    let summary =
        |fit: &Inference<'_, usize>| [fit.log_likelihood(), fit.null_deviance(), fit.bic()];
    assert_close(&numbers(streamed.terms()), &numbers(whole.terms()), 1e-9);
    assert_close(&summary(streamed), &summary(whole), 1e-11);
    assert_close(
        &streamed.profile_interval(1).unwrap(),
        &whole.profile_interval(1).unwrap(),
        1e-6,
    );
    assert_close(
        &numbers(streamed.marginal_effects().unwrap()),
        &numbers(whole.marginal_effects().unwrap()),
        1e-9,
    );
    for kind in [Robust::Hc1, Robust::SamplingWeights] {
        let [streamed, whole] =
            [streamed, whole].map(|fit| numbers(fit.clone().robust(kind).unwrap().terms()));
        assert_close(&streamed, &whole, 1e-9);
    }
}

#[test]
fn the_coefficient_table_is_the_in_memory_one() {
    let (two, three) = (
        Sample::new(400, 3, 2).sorted_by_class(),
        Sample::new(400, 3, 3).sorted_by_class(),
    );
    let weights: Vec<f64> = (0..400)
        .map(|row| f64::from(1 + row % 3 + row / 100))
        .collect();
    let (two, three) = (two.data().weights(&weights), three.data().weights(&weights));
    let (shards, learner) = (split(&two, 90), LogisticRegression::new());
    let streamed = learner.infer_shards(&shards).unwrap();
    assert_same_table(&streamed, &learner.infer(&two).unwrap());
    assert_refused(streamed.influence(), Unsupported, "in memory");
    assert_refused(streamed.clustered(&[0, 1]), Unsupported, "in memory");
    let (shards, learner) = (split(&three, 90), SoftmaxRegression::new());
    assert_same_table(
        &learner.infer_shards(&shards).unwrap(),
        &learner.infer(&three).unwrap(),
    );
}

#[test]
fn steps_on_a_batch_are_refused() {
    let (sample, learner) = (Sample::new(20, 3, 2), LogisticRegression::new());
    assert_refused(
        learner.optimizer(Sgd::new(0.1)).fit_shards(&sample.data()),
        Unsupported,
        "in memory",
    );
}

#[test]
fn separation_is_found_across_shards() {
    let mut sample = Sample::new(300, 3, 2);
    let fit = |sample: &Sample| LogisticRegression::new().fit_shards(&datasets(&sample.cut(40)));
    (0..300).for_each(|row| sample.x[(row, 1)] = f64::from(sample.y[row] == 1 && row % 20 == 0));
    assert_refused(fit(&sample), Separation, "column 1");
    (0..300).for_each(|row| sample.x[(row, 1)] = sample.y[row] as f64 + sample.x[(row, 0)]);
    assert_refused(fit(&sample), Separation, "completely");
}

#[test]
fn bad_shards_are_refused_with_their_place() {
    let (learner, sample) = (LogisticRegression::new().l2(0.1), Sample::new(60, 3, 2));
    let mut parts = sample.cut(20);
    parts[2].x[(5, 1)] = f64::INFINITY;
    assert_refused(
        learner.fit_shards(&datasets(&parts)),
        InvalidValue,
        "shard 2: row 5, column 1: inf",
    );
    assert_refused(
        learner.fit_shards(&[sample.data(), Sample::new(9, 2, 2).data()]),
        Shape,
        "3 features|another 2",
    );
    assert_refused(
        learner.fit_shards(&[sample.data(), sample.data().feature_names(["a", "b", "c"])]),
        Shape,
        "names",
    );
    assert_refused(
        learner.fit_shards(&[sample.data(), sample.data().offsets(&[0.0; 60])]),
        Shape,
        "offsets",
    );
    assert_refused(learner.fit_shards(&datasets(&[])), Shape, "no rows");
    assert_refused(
        learner.fit_shards(&sample.sorted_by_class().select(0..5).data()),
        Classes,
        "every row",
    );
    assert_refused(
        learner.fit_shards(&Sample::new(60, 3, 3).data()),
        Classes,
        "SoftmaxRegression",
    );
    let identifiers = Vec::from_iter(0..60);
    let shards = split(&Dataset::new(&sample, &identifiers).unwrap(), 20);
    assert_refused(
        SoftmaxRegression::new().l2(0.1).fit_shards(&shards),
        Classes,
        "identifier",
    );
}

type Visit<'a> = &'a mut dyn FnMut(&Dataset<'_, f64, usize>) -> Result<()>;

/// A number of shards, and a function that is told how many loads have come before.
pub struct Scripted<F>(usize, pub AtomicUsize, F);

pub fn scripted<F: Fn(usize, usize, Visit<'_>) -> Result<()> + Sync>(
    count: usize,
    load: F,
) -> Scripted<F> {
    Scripted(count, AtomicUsize::new(0), load)
}

impl<F: Fn(usize, usize, Visit<'_>) -> Result<()> + Sync> Shards for Scripted<F> {
    type Scalar = f64;
    type Label = usize;

    fn count(&self) -> usize {
        self.0
    }

    fn load(&self, index: usize, visit: Visit<'_>) -> Result<()> {
        self.2(self.1.fetch_add(1, Relaxed), index, visit)
    }
}

#[test]
fn a_read_error_at_any_load_ends_the_fit() {
    let sample = Sample::new(100, 3, 2);
    for learner in [
        LogisticRegression::new(),
        LogisticRegression::new().l1(0.01),
        LogisticRegression::new().firth(),
    ] {
        let failing_at = |bad: usize| {
            let shards = scripted(1, |loads, _, visit| match loads == bad {
                true => Err(Error::new(Io, "the disk is gone")),
                false => visit(&sample.data()),
            });
            (learner.fit_shards(&shards), shards.1.into_inner())
        };
        (0..failing_at(usize::MAX).1)
            .for_each(|bad| assert_refused(failing_at(bad).0, Io, "the disk is gone"));
    }
}

#[test]
fn shards_that_change_or_are_not_lent_are_refused() {
    let (learner, samples) = (
        LogisticRegression::new(),
        [Sample::new(100, 3, 2), Sample::new(99, 3, 2)],
    );
    let changing = scripted(1, |loads, _, visit| {
        visit(&samples[usize::from(loads > 3)].data())
    });
    assert_refused(learner.fit_shards(&changing), Shape, "changed");
    assert_refused(
        learner.fit_shards(&scripted(1, |_, _, _| Ok(()))),
        Other,
        "exactly once",
    );
}

#[test]
#[ignore = "takes many seconds"]
fn many_small_shards_take_about_as_few_passes_as_one_large() {
    let sample = Sample::new(200_000, 4, 2);
    let passes = |height: usize| {
        let parts = sample.cut(height);
        let shards = scripted(parts.len(), |_, index, visit| visit(&parts[index].data()));
        LogisticRegression::new().fit_shards(&shards).unwrap();
        shards.1.into_inner() / parts.len()
    };
    let (small, large) = (passes(25), passes(200_000));
    assert!(small <= large + 2, "{small} against {large}");
}

#[test]
fn every_thread_count_gives_the_same_bits() {
    let parts = Sample::new(6000, 10, 3).cut(100);
    let fit = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            unknowns(
                &SoftmaxRegression::new()
                    .fit_shards(&datasets(&parts))
                    .unwrap(),
            )
        })
    };
    assert_eq!(fit(1), fit(3));
}

#[test]
#[ignore = "takes many seconds"]
fn load_is_never_entered_twice_on_one_thread() {
    thread_local!(static BUFFER: std::cell::RefCell<Option<Sample>> = const { std::cell::RefCell::new(None) });
    struct Buffered(Vec<Sample>);
    impl logitron::Shards for Buffered {
        type Scalar = f64;
        type Label = usize;
        fn count(&self) -> usize {
            self.0.len()
        }
        fn load(
            &self,
            index: usize,
            visit: &mut dyn FnMut(&Dataset<'_, f64, usize>) -> Result<()>,
        ) -> Result<()> {
            BUFFER.with_borrow_mut(|buffer| visit(&buffer.insert(self.0[index].clone()).data()))
        }
    }
    // Each shard is large enough to be split between threads.
    let (shards, learner) = (
        Buffered(Sample::new(160_000, 40, 2).cut(10_000)),
        LogisticRegression::new().l2(1e-3),
    );
    let expected = unknowns(&learner.fit_shards(&datasets(&shards.0)).unwrap());
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(8)
        .build()
        .unwrap();
    (0..3).for_each(|_| {
        assert_eq!(
            unknowns(&pool.install(|| learner.fit_shards(&shards)).unwrap()),
            expected
        )
    });
}

#[test]
fn a_tall_fit_reads_its_shards_about_once_for_each_newton_step() {
    let parts = Sample::new(60_000, 20, 2).cut(1000);
    let shards = scripted(parts.len(), |_, index, visit| visit(&parts[index].data()));
    let model = LogisticRegression::new()
        .l2(1e-5)
        .fit_shards(&shards)
        .unwrap();
    assert_eq!(model.report().methods(), ["subsampled-newton"]);
    assert!(model.report().gap().unwrap().is_proved() && shards.1.into_inner() <= 10 * parts.len());
}

#[test]
#[ignore = "takes many seconds"]
fn long_passes_start_from_some_shards_even_where_those_mislead() {
    let (usual, learner) = (Sample::new(10_000, 20, 2), LogisticRegression::new());
    let mut opposite = usual.clone();
    opposite.y.iter_mut().for_each(|y| *y = 1 - *y);
    for is_misleading in [false, true] {
        let is_opposite = |index: usize| is_misleading && index % 16 == 8;
        let shards = scripted(96, |_, index, visit| {
            visit(
                &if is_opposite(index) {
                    &opposite
                } else {
                    &usual
                }
                .data(),
            )
        });
        let model = learner.fit_shards(&shards).unwrap();
        assert_eq!(model.report().methods()[0], "subsampled-start");
        // A start that is given is kept, however near to zero.
        let near_zero =
            Linear::<f64>::new(DMatrix::from_element(1, 20, 1e-9), DVector::zeros(1)).unwrap();
        let loads = shards.1.swap(0, Relaxed);
        learner
            .clone()
            .start(&near_zero)
            .fit_shards(&shards)
            .unwrap();
        assert!(
            is_misleading || loads < shards.1.load(Relaxed),
            "{loads} loads against {:?}",
            shards.1
        );
        let targets = Vec::from_iter(usual.y.iter().map(|&y| {
            if is_misleading {
                (1.0 + 14.0 * y as f64) / 16.0
            } else {
                y as f64
            }
        }));
        let expected = learner
            .fit_with(&Dataset::soft(&usual, &targets).unwrap())
            .unwrap();
        assert_close(
            &[model.report().objective()],
            &[expected.report().objective()],
            1e-9,
        );
    }
}
