//! The units, the scale and the rank of sandwich errors.

use logitron::nalgebra::DMatrix;
use logitron::{Dataset, ErrorKind, Estimate, LogisticRegression, Robust};

use super::{SAMPLE, assert_refused, assert_relative, column};

#[test]
fn rows_of_trials_are_the_units() {
    let (x, shares) = (
        [[0.0], [0.0], [0.0], [1.0], [1.0], [1.0]],
        [0.1, 0.3, 0.8, 0.2, 0.6, 0.9],
    );
    let fit = LogisticRegression::new()
        .infer(&Dataset::soft(&x, &shares).unwrap().weights(&[100.0; 6]))
        .unwrap();
    // Each arm's log-odds has the variance `Σ (y − p)²/(3·p·(1 − p))²`. R's `vcovHC` gives 0.978.
    let variance = |shares: &[f64]| {
        let p = shares.iter().sum::<f64>() / 3.0;
        shares
            .iter()
            .map(|share| ((share - p) / (3.0 * p * (1.0 - p))).powi(2))
            .sum::<f64>()
    };
    let expected = (variance(&shares[..3]) + variance(&shares[3..])).sqrt();
    let [by_row, corrected, plain] = [Robust::Hc0ByRow, Robust::Hc1ByRow, Robust::Hc0]
        .map(|kind| fit.clone().robust(kind).unwrap());
    let errors = [&by_row, &corrected].map(|fit| column(&fit.terms(), Estimate::standard_error)[1]);
    assert_relative(&errors, &[expected, expected * 1.5_f64.sqrt()], 1e-8);
    assert_relative(&errors[..1], &[0.978], 1e-3);
    assert!(by_row.to_string().contains("by row"));
    assert_eq!(plain.to_string(), by_row.to_string());
}

#[test]
fn the_scale_of_sampling_weights_changes_no_figure() {
    let [small, large] = [0.01, 1000.0].map(|scale| {
        let weights: Vec<f64> = SAMPLE
            .weights
            .iter()
            .map(|weight| scale * (weight + 1.0))
            .collect();
        let fit = LogisticRegression::new()
            .infer(&SAMPLE.binary().weights(&weights))
            .unwrap();
        let fit = fit.robust(Robust::SamplingWeights).unwrap();
        let row = fit.influence().unwrap()[3];
        let of_row = [
            row.cooks_distance(),
            row.leverage(),
            row.deviance_residual(),
            row.pearson_residual(),
        ];
        let of_fit = [
            fit.aic(),
            fit.bic(),
            fit.deviance(),
            fit.null_deviance(),
            fit.mcfadden_r2(),
            fit.observations(),
        ];
        [
            &of_row[..],
            &of_fit,
            &column(&fit.terms(), Estimate::standard_error),
        ]
        .concat()
    });
    assert_relative(&small, &large, 1e-7);
    assert_relative(&small[9..10], &[90.0], 1e-12);
}

#[test]
fn a_coefficient_that_rests_on_one_group_is_refused() {
    for (groups, covariates) in [(2, 0), (2, 2), (9, 0), (9, 2)] {
        let group: Vec<usize> = (0..90).map(|row| row % groups).collect();
        let x = DMatrix::from_fn(90, 1 + covariates, |i, j| {
            if j == 0 {
                f64::from(group[i] == 1)
            } else {
                SAMPLE.x[(i, j - 1)]
            }
        });
        let fit = LogisticRegression::new()
            .infer(&Dataset::new(&x, &SAMPLE.y).unwrap())
            .unwrap();
        assert_refused(
            fit.clone().clustered(&group),
            ErrorKind::Numerical,
            "lost rank",
        );
        // The advice is to use more groups.
        fit.clustered(&Vec::from_iter((0..90).map(|row| row % 30)))
            .unwrap();
    }
}

#[test]
fn two_arms_cannot_be_their_own_clusters() {
    let table = logitron::io::TableReader::new()
        .read_path(crate::common::local("tests/data/arms.csv"))
        .unwrap();
    let arms: Vec<bool> = table
        .features()
        .to_matrix()
        .iter()
        .map(|&arm| arm == 1.0)
        .collect();
    let fit = LogisticRegression::new()
        .infer(&table.dataset().unwrap())
        .unwrap();
    assert_refused(fit.clustered(&arms), ErrorKind::Numerical, "lost rank");
}
