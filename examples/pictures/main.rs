//! Draws the pictures of the manual.
//!
//! `cargo run --release --example pictures -- --out docs/pictures`

mod curves;
mod race;
mod regions;

use std::path::PathBuf;

use clap::Parser;
use plotters::coord::Shift;
use plotters::prelude::*;

type Outcome = Result<(), Box<dyn std::error::Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: (&str, u32) = ("sans-serif", 16);

/// Colours that stay distinct for colour-blind readers.
const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
];

/// Draws the losses, the optimizers' progress and the multiclass decision regions.
#[derive(Parser)]
struct Options {
    /// The folder to draw in
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
    /// Also draws the race, from the table in this page, such as docs/performance.md
    #[arg(long)]
    race: Option<PathBuf>,
}

fn main() -> Outcome {
    let options = Options::parse();
    std::fs::create_dir_all(&options.out)?;
    let draw = |name: &str, size: (u32, u32), paint: &dyn Fn(&Area<'_>) -> Outcome| -> Outcome {
        let path = options.out.join(name).with_extension("svg");
        let area = SVGBackend::new(&path, size).into_drawing_area();
        area.fill(&WHITE)?;
        paint(&area)?;
        area.present()?;
        println!("{}", path.display());
        Ok(())
    };
    draw("losses", (680, 400), &curves::losses)?;
    draw("convergence", (680, 400), &curves::convergence)?;
    draw("regions", (900, 330), &regions::draw)?;
    options.race.iter().try_for_each(|page| {
        draw("race", (720, 720), &|area| {
            race::draw(area, &std::fs::read_to_string(page)?)
        })
    })
}
