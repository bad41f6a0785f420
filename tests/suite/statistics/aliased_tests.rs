//! Tests of some features beside aliased columns.

use logitron::nalgebra::DMatrix;
use logitron::{Dataset, Inference, LogisticRegression, SoftmaxRegression};

use super::generate;
use crate::common::{Random, assert_close};

fn infer_file(name: &str, columns: &[&str], check: impl Fn(&Inference<'_, logitron::io::Class>)) {
    let reader = logitron::io::TableReader::new().columns(columns.iter().copied());
    let table = reader
        .read_path(crate::common::local(&format!("tests/data/{name}")))
        .unwrap();
    check(
        &LogisticRegression::new()
            .infer(&table.dataset().unwrap())
            .unwrap(),
    );
}

/// R's `drop1` gives these figures.
#[test]
fn a_level_that_another_factor_repeats_is_not_tested() {
    for columns in [["plan", "addon"], ["addon", "plan"]] {
        infer_file("addon.csv", &columns, |fit| {
            let test = fit
                .likelihood_ratio_test(["plan=fast", "plan=offline"])
                .unwrap();
            assert!(
                test.degrees_of_freedom() == 1 && (test.statistic() - 1.0806).abs() < 5e-5,
                "{test}"
            );
        });
    }
    for columns in [["age", "region", "town"], ["town", "age", "region"]] {
        infer_file("nested.csv", &columns, |fit| {
            for test in [
                fit.likelihood_ratio_test(["region=south"]).unwrap(),
                fit.wald_test(["region=south"]).unwrap(),
            ] {
                assert_eq!(
                    (test.statistic(), test.degrees_of_freedom(), test.p_value()),
                    (0.0, 0, 1.0)
                );
                assert!(test.to_string().contains("not testable"));
            }
        });
    }
}

#[test]
fn the_order_of_aliased_columns_changes_no_test() {
    for seed in 0..24 {
        let (mut random, classes) = (Random::new(seed), 2 + seed as usize % 2);
        let (base, y) = generate(seed, 120, 4, classes);
        let mix = DMatrix::from_fn(4, 7, |i, j| {
            if j < 4 {
                f64::from(i == j)
            } else {
                [0.0, 0.0, 1.0, -300.0][random.below(4)]
            }
        });
        let x = (base * mix).add_scalar(3.0);
        let (dropped, kept): (Vec<usize>, Vec<usize>) =
            (0..7).partition(|&j| j == 0 || (j < 6 && random.below(2) == 0));
        let tests = |columns: &[usize], firth: bool| {
            let (x, smaller) = (x.select_columns(columns), x.select_columns(&kept));
            let data = Dataset::new(&x, &y)
                .unwrap()
                .feature_names(columns.iter().map(usize::to_string));
            let infer = |data| -> Inference<'_, usize> {
                match (classes, firth) {
                    (2, true) => LogisticRegression::new().firth().infer(data).unwrap(),
                    (2, false) => LogisticRegression::new().infer(data).unwrap(),
                    _ => SoftmaxRegression::new().infer(data).unwrap(),
                }
            };
            let (fit, names) = (infer(&data), || dropped.iter().map(usize::to_string));
            let (ratio, wald) = (
                fit.likelihood_ratio_test(names()).unwrap(),
                fit.wald_test(names()).unwrap(),
            );
            let smaller = Dataset::new(&smaller, &y).unwrap();
            let smaller = infer(&smaller);
            assert_eq!(
                ratio.degrees_of_freedom(),
                fit.parameters() - smaller.parameters(),
                "seed {seed}"
            );
            if !firth {
                assert_close(
                    &[ratio.statistic()],
                    &[smaller.deviance() - fit.deviance()],
                    1e-6,
                );
            }
            [ratio.statistic(), wald.statistic()]
        };
        let mut order: Vec<usize> = (0..7).collect();
        order.sort_by_cached_key(|_| random.below(1000));
        for firth in [false, true] {
            assert_close(
                &tests(&order, firth),
                &tests(&[0, 1, 2, 3, 4, 5, 6], firth),
                1e-4,
            );
        }
    }
}
