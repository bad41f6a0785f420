//! Each kernel against plain scalar code, at every instruction set that the machine has.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};

use super::simd::{FORCED, levels, vectorized};
use super::*;
use super::{Random, Real};

fn at_every_level(test: impl Fn() + Sync) {
    for level in levels() {
        // The level is forced for one thread, so all the work has to stay on it.
        rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap()
            .install(|| {
                FORCED.set(Some(level));
                test();
            });
    }
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &DMatrix<f64>, tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    let bound = tolerance * expected.amax().max(1.0);
    assert!(
        actual
            .iter()
            .zip(expected)
            .all(|(a, e)| (a - e).abs() <= bound),
        "{actual:?} is not {expected}"
    );
}

/// Eighths, which are exact in `f32`. A third of them are zero.
fn draw(random: &mut Random, rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| {
        if random.below(3) == 0 {
            0.0
        } else {
            (random.below(33) as f64 - 16.0) / 8.0
        }
    })
}

#[test]
fn exp_and_ln_1p_are_within_four_units_in_the_last_place() {
    #[inline(always)]
    fn both<S: Simd>(simd: S, x: f64, y: f64) -> [f64; 2] {
        [
            math::exp(simd, S::f64s::splat(simd, x))[0],
            math::ln_1p(simd, S::f64s::splat(simd, y))[0],
        ]
    }
    at_every_level(|| {
        let mut random = Random::new(1);
        for _ in 0..100_000 {
            let (x, y) = (
                -500.0 * random.unit().powi(6),
                (36.0 - 400.0 * random.unit().powi(3)).exp(),
            );
            let [exp, ln] = vectorized!(simd => both(simd, x, y));
            assert!(exp.to_bits().abs_diff(x.exp().to_bits()) <= 4, "exp({x})");
            assert!(
                ln.to_bits().abs_diff(y.ln_1p().to_bits()) <= 4,
                "ln_1p({y})"
            );
        }
        assert_eq!(
            vectorized!(simd => [both(simd, 0.0, 0.0), both(simd, f64::MIN, 0.0)]),
            [[1.0, 0.0], [0.0, 0.0]]
        );
    });
}

#[test]
fn the_losses_keep_their_relative_precision_at_any_score() {
    let scores = [
        -1e300, -450.0, -37.0, -1.5, 0.0, 1e-9, 2.0, 36.0, 450.0, 1e300, 0.3,
    ];
    at_every_level(|| {
        for rows in 1..=scores.len() {
            let (binary, ones) = (&scores[..rows], vec![1.0; rows]);
            let pair = [&vec![0.0; rows], binary].concat();
            for (kernel, scores) in [
                (
                    cross_entropy as fn(&[f64], &[f64], &mut Outputs<'_>),
                    binary,
                ),
                (softmax, &pair),
            ] {
                let [mut values, mut slopes, mut curvatures, mut couplings] =
                    [rows, scores.len(), scores.len(), scores.len()].map(|n| vec![0.0; n]);
                kernel(
                    scores,
                    &ones,
                    &mut Outputs {
                        values: &mut values,
                        slopes: &mut slopes,
                        curvatures: &mut curvatures,
                        couplings: &mut couplings,
                    },
                );
                if scores.len() > rows {
                    let (mut own_values, mut own_slopes) =
                        (vec![0.0; rows], vec![0.0; scores.len()]);
                    let mut out = Outputs {
                        values: &mut own_values,
                        slopes: &mut own_slopes,
                        curvatures: &mut [],
                        couplings: &mut [],
                    };
                    softmax_slopes(scores, &ones, &mut out);
                    assert_eq!((&own_values, &own_slopes), (&values, &slopes));
                }
                for (i, &s) in binary.iter().enumerate() {
                    let (at, miss) = (scores.len() - rows + i, 1.0 / (1.0 + s.exp()));
                    let expected = [
                        (-s).max(0.0) + (-s.abs()).exp().ln_1p(),
                        -miss,
                        miss / (1.0 + (-s).exp()),
                    ];
                    let actual = [values[i], slopes[at], curvatures[at]];
                    approx::assert_relative_eq!(
                        actual[..],
                        expected[..],
                        epsilon = 0.0,
                        max_relative = 1e-14
                    );
                }
            }
        }
    });
}

/// Calls `test` with a matrix in every storage, whole and through a view, and with the plain matrix that each stands for.
fn in_every_storage<T: Real>(x: &DMatrix<f64>, test: impl Fn(&Design<'_>, &DMatrix<f64>)) {
    let (rows, columns) = x.shape();
    let (by_columns, by_rows) = (x.map(T::of), x.transpose().map(T::of));
    let entries = |row: usize| {
        (0..columns)
            .filter(move |&j| x[(row, j)] != 0.0)
            .map(move |j| (j as u32, T::of(x[(row, j)])))
    };
    let (indices, values): (Vec<_>, Vec<_>) = (0..rows).flat_map(entries).unzip();
    let starts: Vec<usize> = (0..=rows)
        .map(|end| (0..end).flat_map(entries).count())
        .collect();
    let (pattern, _) =
        Pattern::new(starts.into(), indices.into(), columns, ["row", "column"]).unwrap();
    let (view, centre): (Vec<usize>, Vec<f64>) = (
        (0..rows).map(|i| i * i % rows).collect(),
        x.row(0).iter().copied().collect(),
    );
    for design in [
        Design::dense(Dense::row_major(by_rows.as_slice(), rows, columns)),
        Design::dense(Dense::row_major(by_columns.as_slice(), columns, rows).transposed()),
        Design::sparse(pattern, values.into()),
    ] {
        test(&design, x);
        let centred = design
            .centred(Arc::new(centre.clone()))
            .with_intercept(true);
        let plain = DMatrix::from_fn(rows, columns, |i, j| x[(i, j)] - centre[j])
            .insert_column(columns, 1.0);
        test(&centred, &plain);
        test(&centred.select(&view), &plain.select_rows(&view));
        test(
            &centred.select(&view).compacted(),
            &plain.select_rows(&view),
        );
        test(&centred.rounded(centred.round()), &plain);
    }
}

fn check_products(design: &Design<'_>, x: &DMatrix<f64>, outputs: usize) {
    let mut random = Random::new(2);
    let (w, factors) = (
        draw(&mut random, outputs, x.ncols()),
        draw(&mut random, x.nrows(), outputs),
    );
    for precision in [Precision::Fast, Precision::Full] {
        assert_near(
            &design.scores(w.as_slice(), outputs, precision),
            &(x * w.transpose()),
            1e-6,
        );
        for squares in [false, true] {
            let (mut sum, weights) = (
                vec![0.0; w.len()],
                if squares { &[][..] } else { &[w.as_slice()] },
            );
            let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                scores.copy_from_slice(factors.rows_range(rows).clone_owned().as_slice());
            };
            design.sweep(
                0..x.nrows(),
                Sweep {
                    outputs,
                    weights,
                    sum: &mut sum,
                    squares,
                    precision,
                    visit,
                },
            );
            assert_near(
                &sum,
                &(factors.transpose() * x.map(|x| if squares { x * x } else { x })),
                1e-6,
            );
        }
    }
    if w.len() < 250 {
        let z = DMatrix::from_fn(x.nrows(), w.len(), |i, n| {
            x[(i, n / outputs)] * factors[(i, n % outputs)]
        });
        let (gram, factors) = (z.transpose() * &z, factors.transpose());
        for precision in [Precision::Fast, Precision::Full] {
            assert_near(
                design
                    .gram(factors.as_slice(), outputs, precision)
                    .as_slice(),
                &gram,
                1e-5,
            );
        }
        let (rising, mixed) = (
            Vec::from_iter((0..w.len()).step_by(2)),
            Vec::from_iter((0..w.len()).rev()),
        );
        for (unknowns, leading) in [(&rising, rising.len()), (&mixed, mixed.len().div_ceil(3))] {
            let part = design.gram_on(unknowns, leading, factors.as_slice(), outputs);
            assert_near(
                part.as_slice(),
                &gram
                    .select_rows(unknowns)
                    .select_columns(&unknowns[..leading]),
                1e-13,
            );
        }
    }
    let features = x.columns(0, design.features());
    let roots = DMatrix::from_fn(design.features(), 1, |j, _| (j % 3) as f64);
    let scaled = features * DMatrix::from_diagonal(&roots.column(0));
    assert_near(
        design.inner_products(roots.as_slice()).as_slice(),
        &(&scaled * scaled.transpose()),
        1e-14,
    );
    let mut columns = Columns::new(design);
    columns.fetch(design, &(0..x.ncols()).collect::<Vec<_>>());
    let dots: Vec<f64> = (0..x.ncols())
        .map(|j| columns.get(j).dot(factors.as_slice()))
        .collect();
    assert_near(&dots, &(x.transpose() * factors.columns(0, 1)), 1e-14);
    let planes: Vec<&[f64]> = factors.as_slice().chunks(x.nrows()).collect();
    assert_near(&design.correlations(&planes), &factors.tr_mul(x), 1e-14);
    let dots: Vec<f64> = (0..design.features())
        .map(|j| design.column_dot(j, planes[0]))
        .collect();
    assert_near(&dots, &features.tr_mul(&factors.columns(0, 1)), 1e-14);
    if design.centre.is_none() && !design.intercept {
        let (mut scores, mut sum) = (vec![0.0; outputs], vec![0.0; w.len()]);
        design.row_dot(0, w.as_slice(), &mut scores);
        design.row_add(0, &scores, &mut sum);
        assert_near(&sum, &(&w * x.rows(0, 1).transpose() * x.rows(0, 1)), 1e-14);
    }
}

#[test]
fn products_match_the_naive_ones_at_ragged_sizes() {
    at_every_level(|| {
        let shapes = [
            (1, 1, 1),
            (7, 3, 2),
            (33, 13, 1),
            (300, 17, 5),
            (45, 67, 1),
            (50, 70, 3),
            (19, 9, 27),
            (130, 211, 1),
            (29, 65, 10),
            (11, 14, 35),
        ];
        for (rows, columns, outputs) in shapes {
            let x = draw(&mut Random::new(3), rows, columns);
            in_every_storage::<f32>(&x, |design, x| check_products(design, x, outputs));
            in_every_storage::<f64>(&x, |design, x| check_products(design, x, outputs));
            in_every_storage::<f64>(&x.map(|x| f64::from(x > 0.0)), |design, x| {
                check_products(design, x, outputs)
            });
        }
    });
}

#[test]
fn cholesky_solves_and_finds_the_dependent_unknown() {
    at_every_level(|| {
        for size in [3, 47, 49, 130] {
            let mut x = draw(&mut Random::new(4), 3 * size + 9, size);
            let solution = DMatrix::from_fn(size, 1, |i, _| i as f64);
            let mut b = x.tr_mul(&x) * &solution;
            Cholesky::new(x.tr_mul(&x)).solve(b.as_mut_slice());
            assert_near(b.as_slice(), &solution, 1e-11);

            x.set_column(size - 1, &(x.column(0) - x.column(1)));
            let factor = Cholesky::new(x.tr_mul(&x));
            assert_eq!(factor.weak(), [size - 1]);
            assert!((x * DVector::from_vec(factor.null_vector(size - 1))).amax() < 1e-11);
        }
    });
}

#[test]
fn an_updated_factor_solves_like_a_new_one() {
    at_every_level(|| {
        for size in [4, 50, 130] {
            let mut x = draw(&mut Random::new(5), 3 * size + 9, size);
            x.set_column(size - 1, &(x.column(0) - x.column(size - 2)));
            let gram = x.tr_mul(&x);
            let mut factor = Cholesky::new(gram.view((0, 0), (1, 1)).clone_owned());
            factor.extend(&gram.view((0, 1), (size / 2, size / 2 - 1)).clone_owned());
            factor.extend(&gram.columns(size / 2, size - size / 2).clone_owned());
            assert_eq!(factor.weak(), [size - 1]);

            [size - 1, size / 2, 0]
                .into_iter()
                .for_each(|unknown| factor.remove(unknown));
            let left = x.remove_columns_at(&[size - 1, size / 2, 0]);
            let solution = DMatrix::from_fn(size - 3, 1, |i, _| i as f64 + 1.0);
            let mut b = left.tr_mul(&left) * &solution;
            factor.solve(b.as_mut_slice());
            assert_near(b.as_slice(), &solution, 1e-11);
        }
    });
}

#[test]
fn split_columns_give_exact_products_and_rough_ones_within_their_bounds() {
    at_every_level(|| {
        let mut random = Random::new(3);
        for rows in [1, 7, 45, 2100] {
            let units = [1.0, 1e-200, 1e150, 0.0, 3e9];
            let x = DMatrix::from_fn(rows, 5, |_, j| units[j] * (2.0 + random.unit()));
            let v = DVector::from_fn(rows, |_, _| random.unit() - 0.4);
            let by_rows = x.transpose();
            let design =
                Design::dense(Dense::row_major(by_rows.as_slice(), rows, 5)).with_intercept(true);
            let mut columns = SplitColumns::new(&design);
            columns.fetch(&design, &[1, 4]);
            columns.fetch(&design, &[0, 1, 2, 3]);
            assert!(columns.holds_all());

            for (j, [rough, error]) in columns
                .bounded_dots(&[0, 1, 2, 3, 4], v.as_slice())
                .into_iter()
                .enumerate()
            {
                let column = columns.get(j);
                let product = x.column(j).dot(&v);
                let rounding = 1e-13 * units[j] * rows as f64;
                assert!(
                    (column.centred_dot(v.as_slice()) + column.mean * v.sum() - product).abs()
                        <= rounding
                );
                assert!(
                    (rough - product).abs() <= error + rounding
                        && error <= 1e-4 * units[j] * rows as f64
                );
                let mut copy = vec![column.mean; rows];
                column.add_centred(1.0, 0, &mut copy);
                assert!(
                    copy.iter()
                        .zip(x.column(j))
                        .all(|(copy, x)| (copy - x).abs() <= 4e-15 * units[j])
                );
            }
        }
    });
}
