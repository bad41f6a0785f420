//! An analysis of the breast-cancer data, from the file to the forest plot; then separation and Firth's fit.
//!
//! `cargo run --release --example analysis`

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use logitron::io::TableReader;
use logitron::{Formula, LogisticRegression, Pipeline, Robust};

const MODEL: &str =
    "label ~ mean_radius + mean_texture + I(100 * mean_smoothness) + I(mean_symmetry > 0.2)";

/// Analyses the breast-cancer data.
#[derive(Parser)]
struct Options {
    /// The folder to draw in.
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let masses = TableReader::new().read_frame_from(include_bytes!("data/wdbc.csv").as_slice())?;
    let infer = |formula: &str, learner: LogisticRegression| {
        Pipeline::new(Formula::new(formula)?, learner).infer(&masses)
    };

    println!("# What tells a malignant tumour?\n");
    let fit = infer(MODEL, LogisticRegression::new())?;
    println!("{fit}\n{}\n{}", fit.odds_ratios(), fit.effects()?);

    println!("# Which terms does the model need?\n");
    println!(
        "{}\nWith HC3 errors:\n\n{}",
        fit.term_tests()?,
        fit.clone().robust(Robust::Hc3)?.term_tests()?
    );

    println!("# Is the effect of texture a straight line?\n");
    let bent = infer(
        &MODEL.replace("mean_texture", "ns(mean_texture, 3)"),
        LogisticRegression::new(),
    )?;
    println!(
        "{}\nThe spline against the line: {}",
        bent.term_tests()?,
        bent.test_against(&fit)?
    );

    println!("\n# Which rows sway the fit most?\n");
    let mut rows: Vec<_> = fit.influence()?.into_iter().enumerate().collect();
    rows.sort_by(|a, b| b.1.cooks_distance().total_cmp(&a.1.cooks_distance()));
    for (row, sway) in &rows[..3] {
        let (cook, residual) = (sway.cooks_distance(), sway.deviance_residual());
        println!("row {row:3}: Cook's distance {cook:.3}, deviance residual {residual:5.2}");
    }

    println!("\n# What if size is only known as large (a radius above 18) or not?\n");
    let coarse = "label ~ I(mean_radius > 18) + mean_texture";
    if let Err(error) = infer(coarse, LogisticRegression::new()) {
        println!("Maximum likelihood: {error}\n");
    }
    println!("{}", infer(coarse, LogisticRegression::new().firth())?);

    std::fs::create_dir_all(&options.out)?;
    fit.table()
        .forest_plot()
        .save(options.out.join("forest.svg"))?;
    bent.curve("mean_texture")?
        .plot()
        .save(options.out.join("probability.svg"))?;
    let curves = "label ~ mean_radius + s(mean_texture) + s(mean_smoothness) + s(texture_error)";
    let smooth = Pipeline::new(
        Formula::new(curves)?.event("malignant"),
        LogisticRegression::new(),
    )
    .infer(&masses)?;
    println!("# What if each curve finds its own smoothness?\n\n{smooth}");
    smooth
        .curve("mean_texture")?
        .plot()
        .save(options.out.join("smooth.svg"))?;
    println!(
        "Drew forest.svg, probability.svg and smooth.svg in {}",
        options.out.display()
    );
    Ok(())
}
