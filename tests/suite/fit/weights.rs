//! A weight of k equals k copies, in the fits that `invariance.rs` does not draw.

use logitron::nalgebra::DMatrix;
use logitron::*;
use proptest::prelude::*;

use super::sample::Sample;
use crate::common::{Random, assert_close, seeded};

type Data<'a> = Dataset<'a, f64, usize>;
type Fit<'a> = &'a dyn Fn(&Data<'_>) -> Result<DMatrix<f64>>;

fn assert_alike(seed: u64, sample: &Sample, fits: &[Fit<'_>], tolerance: f64) {
    let mut random = Random::new(seed);
    let weights: Vec<f64> = sample.y.iter().map(|_| random.below(5) as f64).collect();
    let rows: Vec<usize> = (0..weights.len())
        .flat_map(|row| vec![row; weights[row] as usize])
        .collect();
    let data = Dataset::new(&sample.x, &sample.y).unwrap();
    let (copied, weighted) = (data.select_rows(&rows).unwrap(), data.weights(&weights));
    for fit in fits {
        assert_close(
            fit(&weighted).unwrap().as_slice(),
            fit(&copied).unwrap().as_slice(),
            tolerance,
        );
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn in_binary_fits(seed: u64) {
        let (sample, lr) = (Sample::draw(seed, 200, 3, 2, 1.0), LogisticRegression::new);
        let x = &sample.x;
        let exact: [Fit<'_>; 7] = [
            &|data| lr().firth().fit_with(data)?.scores(x),
            &|data| lr().l1(0.02).standardize().balanced().fit_with(data)?.scores(x),
            &|data| lr().fit_shards(data)?.scores(x),
            &|data| lr().path(data, &Grid::lasso())?.models()[20].scores(x),
            &|data| Ok(100.0 * lr().infer(data)?.covariance()),
            &|data| LeastSquares::new().fit_with(data)?.scores(x),
            &|data| LinearSvm::new().l2(0.1).fit_with(data)?.calibrated(data)?.scores(x),
        ];
        assert_alike(seed, &sample, &exact, 1e-3);
        let sgd = Sgd::new(0.01).epochs(200).averaged();
        assert_alike(seed, &sample, &[&|data| lr().optimizer(sgd.clone()).fit_with(data)?.probabilities(x)], 0.05);
        // A perceptron's steps differ, so only its errors can be alike.
        let pocket = |data: &Data<'_>| Ok(DMatrix::from_element(1, 1, Perceptron::new().pocket().fit_with(data)?.report().objective()));
        assert_alike(seed, &sample, &[&pocket], 0.06);
    }

    #[test]
    fn in_multiclass_strategies(seed: u64) {
        let (sample, lr) = (Sample::draw(seed, 200, 3, 4, 1.0), || LogisticRegression::new().l2(0.01));
        let x = &sample.x;
        let exact: [Fit<'_>; 4] = [
            &|data| OneVsAll::new(lr()).fit_with(data)?.probabilities(x),
            &|data| OneVsOne::new(lr()).fit_with(data)?.probabilities(x),
            &|data| OutputCodes::new(lr()).fit_with(data)?.probabilities(x),
            &|data| SoftmaxRegression::new().l2(0.01).fit_shards(data)?.probabilities(x),
        ];
        assert_alike(seed, &sample, &exact, 1e-3);
    }
}
