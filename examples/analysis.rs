//! An analysis of the breast-cancer data: a table, odds ratios, tests and diagnostics, then separation and Firth's fit.
//!
//! `cargo run --release --example analysis`

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::Parser;
use logitron::io::{Class, TableReader};
use logitron::nalgebra::DMatrix;
use logitron::{Dataset, Inference, LogisticRegression, Robust};
use plotters::prelude::*;

const FEATURES: [&str; 2] = ["mean_radius", "mean_texture"];

/// Analyses the breast-cancer data.
#[derive(Parser)]
struct Options {
    /// The folder to draw in.
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let table = TableReader::new().columns(FEATURES).read(include_bytes!("data/wdbc.csv").as_slice())?;
    let (x, y) = (table.features().to_matrix(), table.labels());

    println!("# Do the size and the texture of cell nuclei tell a malignant tumour?\n");
    let fit = LogisticRegression::new().infer(&table.dataset()?)?;
    println!("{fit}\n{}\n{}", fit.odds_ratios(), fit.marginal_effects()?);

    println!("# Does texture add anything to size?\n");
    println!("Likelihood ratio:      {}", fit.likelihood_ratio_test(["mean_texture"])?);
    println!("Wald, with HC1 errors: {}", fit.clone().robust(Robust::Hc1)?.wald_test(["mean_texture"])?);

    println!("\n# Which rows sway the fit most?\n");
    let mut rows: Vec<_> = fit.influence()?.into_iter().enumerate().collect();
    rows.sort_by(|a, b| b.1.cooks_distance().total_cmp(&a.1.cooks_distance()));
    for (row, sway) in &rows[..3] {
        let (cook, residual) = (sway.cooks_distance(), sway.deviance_residual());
        println!("row {row:3}: Cook's distance {cook:.3}, deviance residual {residual:5.2}, {}", y[*row]);
    }

    println!("\n# What if size is only known as large (a radius above 18) or not?\n");
    let coarse = x.map_with_location(|_, column, value| if column == 0 { f64::from(value > 18.0) } else { value });
    let data = Dataset::new(&coarse, y)?.feature_names(["large", "mean_texture"]).display_labels();
    if let Err(error) = LogisticRegression::new().infer(&data) {
        println!("Maximum likelihood: {error}\n");
    }
    let firth = LogisticRegression::new().firth().infer(&data)?;
    println!("{firth}\nThe likelihood is lopsided in `large`, so its profile gives the better interval and test.");
    let large = firth.terms().estimate("large")?;
    for (kind, [low, high]) in [("Wald's", large.interval()), ("Profile", firth.profile_interval(1)?)] {
        println!("{kind:7} interval for the odds ratio: {:.0} to {:.0}", low.exp(), high.exp());
    }
    println!("Penalised likelihood ratio: {}", firth.likelihood_ratio_test(["large"])?);

    std::fs::create_dir_all(&options.out)?;
    let picture = options.out.join("probability.svg");
    draw(&fit, &picture)?;
    println!("\nDrew {}", picture.display());
    Ok(())
}

/// The chance of malignancy by radius with its confidence band, at a low and a high texture.
fn draw(fit: &Inference<'_, Class>, picture: &Path) -> Result<(), Box<dyn Error>> {
    let canvas = SVGBackend::new(picture, (720, 420)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Fitted probabilities with pointwise 95% intervals", ("sans-serif", 22))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(56)
        .build_cartesian_2d(9.0..21.0, 0.0..1.0)?;
    let (mut axes, font) = (chart.configure_mesh(), ("sans-serif", 16));
    axes.max_light_lines(0).bold_line_style(BLACK.mix(0.08)).label_style(font);
    axes.x_desc("mean radius").y_desc("probability of a malignant tumour").draw()?;
    for (texture, colour) in [(25.0, RGBColor(213, 94, 0)), (15.0, RGBColor(0, 114, 178))] {
        let x = DMatrix::from_fn(61, 2, |row, column| if column == 0 { 9.0 + 0.2 * row as f64 } else { texture });
        let at = fit.probability_intervals(&x)?;
        let curve = |p: &DMatrix<f64>| (0..x.nrows()).map(|row| (x[(row, 0)], p[(row, 1)])).collect::<Vec<_>>();
        let band: Vec<_> = curve(at.lower()).into_iter().chain(curve(at.upper()).into_iter().rev()).collect();
        chart.draw_series([Polygon::new(band, colour.mix(0.2))])?;
        chart
            .draw_series(LineSeries::new(curve(at.probabilities()), colour.stroke_width(2)))?
            .label(format!("mean texture {texture}"))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).label_font(font).draw()?;
    Ok(canvas.present()?)
}
