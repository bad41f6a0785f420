//! Times the ten-fold tuning of a lasso: `cargo bench --bench tuning -- FILE`. `race/tuning.py` runs it beside glmnet.

use std::time::Instant;

use logitron::io::{LibsvmReader, TableReader};
use logitron::{Folds, Grid, LogisticRegression};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Some(path) = std::env::args()
        .skip(1)
        .find(|argument| argument != "--bench")
    else {
        println!("skipped: give a file");
        return Ok(());
    };
    let file = std::fs::File::open(&path)?;
    let table = if path.ends_with(".csv") {
        TableReader::new().read(file)?
    } else {
        LibsvmReader::new().read(file)?
    };
    let data = table.dataset()?;
    let folds = Folds::stratified(10);

    let mut seconds = f64::INFINITY;
    let mut loss = 0.0;
    for _ in 0..3 {
        let clock = Instant::now();
        let tuned = LogisticRegression::new().tune(&data, &Grid::lasso(), &folds)?;
        seconds = seconds.min(clock.elapsed().as_secs_f64());
        loss = tuned.curve()[tuned.best_index()].mean();
    }

    let mut homes = vec![0; table.features().rows()];
    for (fold, [_, tested]) in folds.row_numbers(&data)?.into_iter().enumerate() {
        for row in tested {
            homes[row] = fold + 1;
        }
    }
    println!(
        "{}",
        serde_json::json!({"seconds": seconds, "loss": loss, "folds": homes})
    );
    Ok(())
}
