//! Compares the multiclass methods on a table, for accuracy on other rows, time and size.
//!
//! `cargo run --release --example compare [TRAIN.csv TEST.csv]`. Without files, it holds out a third of the irises.

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use logitron::io::{Class, TableReader};
use logitron::{
    Dataset, Folds, LogisticRegression, OneVsAll, OneVsOne, OutputCodes, Result, SoftmaxRegression,
    Truth,
};

/// Compares the multiclass methods.
#[derive(Parser)]
struct Options {
    /// The table to learn from
    #[arg(requires = "test")]
    train: Option<PathBuf>,
    /// The table to measure on
    test: Option<PathBuf>,
}

fn main() -> Result<()> {
    let Options {
        train: Some(train),
        test: Some(test),
    } = Options::parse()
    else {
        let irises = TableReader::new().read(&include_bytes!("data/iris.csv")[..])?;
        let [train, test] = Folds::hold_out(1.0 / 3.0).split_once(&irises.dataset()?)?;
        return compare(&train, &test);
    };
    let train = TableReader::new().read_path(train)?;
    compare(
        &train.dataset()?,
        &TableReader::new()
            .coding(train.coding())
            .read_path(test)?
            .dataset()?,
    )
}

fn compare(train: &Dataset<'_, f64, Class>, test: &Dataset<'_, f64, Class>) -> Result<()> {
    let (l2, truth) = (1.0 / train.rows() as f64, Truth::of(test)?);
    let binary = || LogisticRegression::new().l2(l2);
    println!(
        "| method | test accuracy | fit time | coefficients and intercepts |\n|---|---|---|---|"
    );
    // The methods give models of different types.
    macro_rules! row {
        ($name:literal, $learner:expr) => {
            let (model, mut times) = ($learner.fit_with(train)?, Vec::new());
            for _ in 0..5 {
                let clock = Instant::now();
                $learner.fit_with(train)?;
                times.push(clock.elapsed());
            }
            times.sort();
            let accuracy = 100.0 * truth.accuracy(&model.predict(&test.features())?)?;
            let size = model.coefficients().len() + model.intercepts().len();
            println!("| {} | {accuracy:.1}% | {:.0?} | {size} |", $name, times[2]);
        };
    }
    row!("softmax", SoftmaxRegression::new().l2(l2));
    row!("one-vs-all", OneVsAll::new(binary()));
    row!("one-vs-one", OneVsOne::new(binary()));
    row!("output codes", OutputCodes::new(binary()));
    Ok(())
}
