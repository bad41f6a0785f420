//! Times inputs that were once slow out of all proportion: `cargo bench --bench spots`. The files are in the reference data.

#[allow(dead_code)]
mod common;

use std::path::PathBuf;
use std::time::Instant;

use common::Random;
use logitron::io::{LibsvmReader, TableReader};
use logitron::nalgebra::DMatrix;
use logitron::{
    Dataset, Folds, Formula, Frame, Grid, LogisticRegression, Online, OnlinePipeline, Pipeline,
    Result, SoftmaxRegression,
};

fn time<R>(name: &str, job: impl FnOnce() -> Result<R>) -> Result<R> {
    let clock = Instant::now();
    let result = job()?;
    println!("{name:60} {:7.3} s", clock.elapsed().as_secs_f64());
    Ok(result)
}

fn files(folder: PathBuf) -> Result<()> {
    let table = LibsvmReader::new().read_path(folder.join("group_softmax.libsvm"))?;
    let fives = (0..477).step_by(5).map(|first| first..477.min(first + 5));
    let learner = SoftmaxRegression::new()
        .l1(1e-3)
        .standardize()
        .groups(fives);
    time("a softmax's group lasso, with a class of one row", || {
        learner.fit_with(&table.dataset()?)
    })?;

    let texts = TableReader::new().read_frame(folder.join("text400.csv"))?;
    let pipeline = Pipeline::new(
        Formula::new("y ~ words(t)")?,
        SoftmaxRegression::new().l1(1e-4).group_classes(),
    );
    time("`group_classes` on 400 texts", || pipeline.fit(&texts))?;

    let shops = TableReader::new().read_frame(folder.join("shop300.csv"))?;
    let pipeline = Pipeline::new(
        Formula::new("y ~ x + hash(g, 20)")?,
        LogisticRegression::new(),
    );
    time("tuning a 20-bit hash on 300 rows", || {
        pipeline.tune(&shops, &Grid::ridge(), &Folds::stratified(5))
    })?;
    Ok(())
}

fn softmax_lasso(random: &mut Random) -> Result<()> {
    let scales = Vec::from_iter((0..488).map(|_| 10_f64.powf(3.0 * random.uniform() - 1.5)));
    let x = DMatrix::from_fn(663, 488, |_, j| scales[j] * random.normal());
    let y = Vec::from_iter(x.row_iter().map(|row| {
        DMatrix::from_fn(5, 1, |k, _| row[k] / scales[k] + random.normal())
            .column(0)
            .imax()
    }));
    let weights = Vec::from_iter((0..663).map(|_| random.normal().exp()));
    let data = Dataset::new(&x, &y)?.weights(&weights);
    time(
        "a softmax lasso on 663 × 488, with mixed scales and weights",
        || SoftmaxRegression::new().l1(1e-3).fit_with(&data),
    )?;
    Ok(())
}

fn factors(random: &mut Random, rows: usize, count: usize, levels: usize) -> Result<Frame> {
    let mut frame = Frame::new().with("y", (0..rows).map(|_| random.uniform() < 0.4))?;
    frame = frame.with("x", (0..rows).map(|_| random.normal()))?;
    for factor in 0..count {
        frame = frame.with(
            format!("f{factor}"),
            (0..rows).map(|_| format!("level{}", random.below(levels))),
        )?;
    }
    Ok(frame)
}

fn analyses(random: &mut Random) -> Result<()> {
    let pipeline = Pipeline::new(Formula::new("y ~ .")?, LogisticRegression::new());
    let tall = factors(random, 100_000, 1, 100)?;
    let fit = time("`infer` on 100,000 rows of 100 levels", || {
        pipeline.infer(&tall)
    })?;
    time("  its `effects`", || fit.effects())?;
    let wide = factors(random, 3000, 100, 4)?;
    let fit = time("`infer` on 3,000 rows of 100 factors", || {
        pipeline.infer(&wide)
    })?;
    time("  its `term_tests`", || fit.term_tests())?;
    Ok(())
}

fn report(random: &mut Random) -> Result<()> {
    let x = Vec::from_iter((0..1_000_000).map(|_| random.normal()));
    let y = Vec::from_iter(x.iter().map(|x| x + 1.5 * random.normal() > 1.0));
    let frame = factors(random, x.len(), 3, 5)?.with("x", x)?.with("y", y)?;
    let model = Pipeline::new(Formula::new("y ~ .")?, LogisticRegression::new()).fit(&frame)?;
    time("scoring a million rows, and printing their report", || {
        Ok(model.evaluate(&frame)?.to_string())
    })?;
    Ok(())
}

/// Clicks with seven hashed identifiers, whose frequencies fall off as real ones do.
fn online(random: &mut Random) -> Result<()> {
    const ROWS: usize = 100_000;
    let mut frame = Frame::new().with("y", (0..ROWS).map(|_| random.uniform() < 0.2))?;
    for column in 0..7 {
        let identifiers = (0..ROWS).map(|_| format!("id{:.0}", 5500_f64.powf(random.uniform())));
        frame = frame.with(format!("c{column}"), identifiers)?;
    }
    let terms = Vec::from_iter((0..7).map(|column| format!("hash(c{column})")));
    let formula = Formula::new(format!("y ~ {}", terms.join(" + ")))?;

    let mut bare = Online::logistic();
    bare.learn_with(&formula.fit(&frame)?.dataset(&frame)?)?;
    let mut pipeline = OnlinePipeline::new(formula, Online::logistic());
    time("an online pipeline on 100,000 rows of seven hashes", || {
        pipeline.learn(&frame)
    })?;

    let seen = bare
        .model()?
        .coefficients()
        .iter()
        .filter(|&&w| w != 0.0)
        .count();
    let saved = [serde_json::to_vec(&bare), serde_json::to_vec(&pipeline)];
    let [alone, whole] =
        saved.map(|bytes| bytes.map_or(f64::NAN, |bytes| bytes.len() as f64 / 1e6));
    println!(
        "  with {seen} non-zeros, its learner saves in {alone:.2} MB and all of it in {whole:.2} MB"
    );
    Ok(())
}

fn main() -> Result<()> {
    match std::env::var_os("LOGITRON_SHARED") {
        Some(shared) => files(PathBuf::from(shared).join("faults"))?,
        None => println!("three are skipped: set LOGITRON_SHARED"),
    }
    let mut random = Random::new(1);
    softmax_lasso(&mut random)?;
    analyses(&mut random)?;
    report(&mut random)?;
    online(&mut random)
}
