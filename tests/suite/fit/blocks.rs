//! Block coordinate descent on dense columns, against the same rows stored sparsely, which other methods solve.

use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, Dataset, Features, Grid, Linear, LinearClassifier, Loss, Model, Softmax,
    SquaredHinge,
};

use crate::common::Random;

const ROWS: usize = 400;
const COLUMNS: usize = 600;

#[track_caller]
fn assert_same_path<F: Loss + Clone>(learner: LinearClassifier<F>, classes: usize, grid: Grid) {
    let mut random = Random::new(11);
    let mut x = DMatrix::from_fn(COLUMNS, ROWS, |_, _| random.normal());
    let class = |row: usize| {
        let scores =
            (0..classes).map(|k| (x[(k, row)] + x[(10 * k + 7, row)] + random.normal(), k));
        scores.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
    };
    let y = Vec::from_iter((0..ROWS).map(class));
    for (j, mut column) in x.row_iter_mut().enumerate() {
        column.apply(|x| *x = (*x + (j % 3) as f64) * 10_f64.powi(j as i32 % 5 - 2));
    }
    let weights = Vec::from_iter((0..ROWS).map(|_| 0.2 + random.uniform()));
    let starts = Vec::from_iter((0..=ROWS).map(|row| row * COLUMNS));
    let indices = Vec::from_iter((0..x.len()).map(|at| (at % COLUMNS) as u32));
    let dense = Features::row_major(x.as_slice(), COLUMNS).unwrap();
    let sparse = Features::csr(COLUMNS, &starts, &indices, x.as_slice()).unwrap();
    let data = |x| Dataset::new(x, &y).unwrap().weights(&weights);
    let learner = learner.standardize();
    let path = learner
        .path(&data(&dense), &grid.points(24).span(0.04))
        .unwrap();
    assert!(
        path.models()
            .iter()
            .all(|model| model.report().gap().unwrap().is_proved())
    );

    let is_by_blocks = |(_, model): &(_, &Model<_, Linear<_, F>>)| {
        model.report().methods().last() == Some(&"block-descent")
    };
    let ((l1, l2), own) = path.iter().rfind(is_by_blocks).unwrap();
    let other = learner
        .l1(l1)
        .l2(l2)
        .start(own)
        .tolerance(1e-11)
        .fit_with(&data(&sparse))
        .unwrap();
    assert!((own.report().objective() / other.report().objective() - 1.0).abs() < 2e-10);
    assert!((own.scores(&dense).unwrap() - other.scores(&dense).unwrap()).amax() < 1e-3);
}

fn runs(size: usize) -> Vec<Vec<usize>> {
    (0..COLUMNS / size)
        .map(|group| (size * group..size * (group + 1)).collect())
        .collect()
}

#[test]
fn lassos_reach_the_optimum_of_other_methods() {
    let logistic = LinearClassifier::with_loss(CrossEntropy);
    assert_same_path(logistic.clone(), 2, Grid::lasso());
    assert_same_path(
        logistic.clone().lower_bounds(vec![0.0; COLUMNS]),
        2,
        Grid::elastic_net(0.5),
    );
    assert_same_path(LinearClassifier::with_loss(SquaredHinge), 2, Grid::lasso());
    assert_same_path(LinearClassifier::with_loss(Softmax), 3, Grid::lasso());
}

#[test]
fn group_lassos_reach_the_optimum_of_other_methods() {
    let logistic = LinearClassifier::with_loss(CrossEntropy).groups(runs(5));
    assert_same_path(logistic.clone(), 2, Grid::lasso());
    assert_same_path(logistic.clone(), 2, Grid::elastic_net(0.7));
    assert_same_path(logistic.groups(runs(40)), 2, Grid::lasso());
}

#[test]
fn one_huge_cell_costs_a_path_few_more_passes() {
    let mut random = Random::new(12);
    let mut x = DMatrix::from_fn(ROWS, COLUMNS, |_, _| random.normal());
    let mut y = Vec::from_iter(x.column(0).iter().map(|x| x + random.normal() > 0.0));
    y[0] = true;
    let grid = Grid::l1(Vec::from_iter((0..14).map(|n| 0.1 * 0.8_f64.powi(n))));
    let [large, huge] = [1e4, 1e20].map(|cell| {
        x[(0, 0)] = cell;
        let learner = LinearClassifier::with_loss(CrossEntropy).max_iterations(200);
        learner
            .path(&Dataset::new(&x, &y).unwrap(), &grid)
            .unwrap()
            .into_models()
    });
    let passes = |path: &[Model<_, Linear<_, _>>]| {
        path.iter()
            .map(|model| model.report().passes())
            .sum::<f64>()
    };
    assert!(passes(&huge) < 10.0 * passes(&large));
    assert!((huge[13].coefficients() - large[13].coefficients()).amax() < 1e-4);
}
