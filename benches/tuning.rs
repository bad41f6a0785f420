//! Times ten-fold tuning along a lasso path: `cargo bench --bench tuning -- FILE L1,L1,…`. `tuning.py` runs it beside glmnet.

use std::time::Instant;

use logitron::io::{LibsvmReader, TableReader};
use logitron::{Folds, Grid, LogisticRegression};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let [path, values] = &arguments[..] else {
        println!("skipped: give a file, and values of l1");
        return Ok(());
    };
    let file = std::fs::File::open(path)?;
    let table = if path.ends_with(".csv") {
        TableReader::new().read(file)?
    } else {
        LibsvmReader::new().read(file)?
    };
    let grid = Grid::l1(
        values
            .split(',')
            .map(str::parse)
            .collect::<Result<Vec<f64>, _>>()?,
    );
    let (data, folds, learner) = (
        table.dataset()?,
        Folds::stratified(10),
        LogisticRegression::new().tolerance(1e-6),
    );
    let (mut seconds, mut best) = (f64::INFINITY, 0);
    for _ in 0..3 {
        let clock = Instant::now();
        best = learner.tune(&data, &grid, &folds)?.best_index();
        seconds = seconds.min(clock.elapsed().as_secs_f64());
    }
    let tested: Vec<_> = folds
        .row_numbers(&data)?
        .into_iter()
        .map(|[_, test]| test)
        .collect();
    println!(
        "{}",
        serde_json::json!({"seconds": seconds, "best": best, "tested": tested})
    );
    Ok(())
}
