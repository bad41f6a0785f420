//! Tunes a sparse text classifier, measures it on held-out rows, and draws its path and its cross-validation curve.
//!
//! `cargo run --release --example tune_text [FILE]`

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use logitron::io::LibsvmReader;
use logitron::{
    Dataset, Features, Folds, Grid, Label, Linear, LinearClassifier, LogOdds, LogisticRegression,
    Loss, Model, SoftmaxRegression, Truth, Tuned,
};
use plotters::coord::Shift;
use plotters::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

type Outcome = Result<(), Box<dyn Error>>;

/// Tunes the lasso penalty of a text classifier.
#[derive(Parser)]
struct Options {
    /// LIBSVM text, with any number of classes. Without it, messages on two topics are generated.
    file: Option<PathBuf>,
    /// The lasso's share of an elastic net.
    #[arg(long, default_value_t = 1.0)]
    alpha: f64,
    /// The folder to draw in.
    #[arg(long, default_value = "target/pictures")]
    out: PathBuf,
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Outcome {
    let Some(file) = &options.file else {
        let corpus = Corpus::generate();
        let x = Features::csr(
            corpus.words.len(),
            &corpus.starts,
            &corpus.indices,
            &corpus.values,
        )?;
        return tune(
            LogisticRegression::new(),
            &Dataset::new(&x, &corpus.topics)?.feature_names(&corpus.words),
            options,
        );
    };
    let table = LibsvmReader::new().read_path(file)?;
    match table
        .labels()
        .iter()
        .collect::<std::collections::BTreeSet<_>>()
        .len()
    {
        ..=2 => tune(LogisticRegression::new(), &table.dataset()?, options),
        _ => tune(SoftmaxRegression::new(), &table.dataset()?, options),
    }
}

fn tune<F: Loss + LogOdds, L: Label + std::fmt::Display>(
    learner: LinearClassifier<F>,
    data: &Dataset<'_, f64, L>,
    options: &Options,
) -> Outcome {
    let [train, test] = Folds::hold_out(0.25).split_once(data)?;
    let tuned = learner.tune(
        &train,
        &Grid::elastic_net(options.alpha).points(30),
        &Folds::stratified(5),
    )?;
    println!(
        "{} rows to train on, with {} features\n\n{tuned}",
        train.rows(),
        train.features().columns()
    );
    if tuned.best_index() + 1 == tuned.curve().len() {
        println!("The weakest penalty is the best, so a grid with a smaller span may do better.\n");
    }

    let model = tuned.one_standard_error()?;
    let (truth, x) = (Truth::of(&test)?.classes(model.classes()), test.features());
    let (confusion, probabilities) = (
        truth.confusion(&model.predict(&x)?)?,
        model.probabilities(&x)?,
    );
    println!(
        "The one-standard-error model, on {} rows that tuning never saw:\n\n{confusion}",
        test.rows()
    );
    println!(
        "accuracy  {:.4}\nmacro F1  {:.4}",
        confusion.accuracy(),
        confusion.macro_f1()
    );
    println!("log-loss  {:.4}", truth.log_loss(&probabilities)?);
    if model.classes().len() == 2 {
        println!(
            "AUC       {:.4}",
            truth.ranking(probabilities.column(1).as_slice())?.auc()
        );
    }

    std::fs::create_dir_all(&options.out)?;
    let picture = options.out.join("tuning.svg");
    draw(&tuned, &picture)?;
    println!("\nDrew {}", picture.display());
    Ok(())
}

const FONT: (&str, u32) = ("sans-serif", 16);
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

/// A line of a panel: a value for each penalty. Those with a name stand out.
struct Line {
    name: Option<String>,
    values: Vec<f64>,
}

fn draw<L: Label, F>(tuned: &Tuned<Model<L, Linear<f64, F>>>, picture: &Path) -> Outcome {
    let (models, chosen) = (tuned.path().models(), tuned.one_standard_error()?);
    let size = |model: &Model<L, Linear<f64, F>>, place: usize| model.coefficients()[place].abs();
    let mut used: Vec<usize> = (0..chosen.coefficients().len())
        .filter(|&at| size(tuned.best(), at) > 0.0)
        .collect();
    used.sort_by(|&a, &b| size(chosen, b).total_cmp(&size(chosen, a)));
    let name = |place: usize| {
        let column = place / chosen.coefficients().nrows();
        chosen
            .feature_names()
            .map_or_else(|| format!("column {column}"), |names| names[column].clone())
    };
    let path = used.iter().take(60).enumerate().map(|(rank, &place)| Line {
        name: (rank < COLOURS.len()).then(|| name(place)),
        values: models
            .iter()
            .map(|model| model.coefficients()[place])
            .collect(),
    });
    let curve = [0.0, -1.0, 1.0].map(|side| Line {
        name: (side == 0.0).then(|| "mean of 5 folds, ± 1 s.e.".to_owned()),
        values: tuned
            .curve()
            .iter()
            .map(|point| point.mean() + side * point.standard_error().unwrap_or(0.0))
            .collect(),
    });

    let canvas = SVGBackend::new(picture, (760, 720)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let (upper, lower) = canvas.split_vertically(400);
    panel(&upper, tuned, "coefficient", &path.collect::<Vec<_>>())?;
    panel(&lower, tuned, "held-out log-loss", &curve)?;
    Ok(canvas.present()?)
}

/// Draws lines against the penalty, and marks the two choices.
fn panel<M>(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    tuned: &Tuned<M>,
    title: &str,
    lines: &[Line],
) -> Outcome {
    let strengths: Vec<f64> = tuned
        .path()
        .penalties()
        .iter()
        .map(|(l1, l2)| l1 + l2)
        .collect();
    let values = || lines.iter().flat_map(|line| &line.values).copied();
    let (least, most) = (
        values().reduce(f64::min).unwrap_or(-1.0),
        values().reduce(f64::max).unwrap_or(1.0),
    );
    let (low, high) = (least - 0.05 * (most - least), most + 0.12 * (most - least));
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(
            (strengths[strengths.len() - 1]..strengths[0]).log_scale(),
            low..high,
        )?;
    let mut axes = chart.configure_mesh();
    axes.max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(FONT)
        .x_desc("penalty")
        .y_desc(title);
    axes.x_labels(5)
        .x_label_formatter(&|strength| format!("{strength:.0e}"))
        .draw()?;

    let points = |line: &Line| {
        strengths
            .iter()
            .copied()
            .zip(line.values.clone())
            .collect::<Vec<_>>()
    };
    for line in lines.iter().filter(|line| line.name.is_none()) {
        chart.draw_series(LineSeries::new(points(line), BLACK.mix(0.25)))?;
    }
    for ((line, name), colour) in lines
        .iter()
        .filter_map(|line| Some((line, line.name.as_ref()?)))
        .zip(COLOURS)
    {
        chart
            .draw_series(LineSeries::new(points(line), colour.stroke_width(2)))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
    }
    for (point, mark, side) in [
        (tuned.best_index(), "best", -36),
        (tuned.one_standard_error_index()?, "1 s.e.", 5),
    ] {
        let at = strengths[point];
        chart.draw_series(DashedLineSeries::new(
            [(at, low), (at, high)],
            4,
            4,
            BLACK.into(),
        ))?;
        chart.draw_series([EmptyElement::at((at, high)) + Text::new(mark, (side, 2), FONT)])?;
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend
        .position(SeriesLabelPosition::LowerRight)
        .background_style(WHITE.mix(0.85))
        .label_font(FONT)
        .draw()?)
}

/// Generated messages as rows of word counts, damped by a logarithm and scaled to length 1.
#[derive(Default)]
struct Corpus {
    words: Vec<String>,
    topics: Vec<&'static str>,
    starts: Vec<usize>,
    indices: Vec<usize>,
    values: Vec<f64>,
}

impl Corpus {
    /// A few words of a message lean to its topic. The rest are drawn from 5,000 that mean nothing.
    fn generate() -> Self {
        const TOPICS: [(&str, [&str; 10]); 2] = [
            (
                "baking",
                [
                    "oven", "flour", "dough", "yeast", "butter", "crust", "knead", "sugar",
                    "whisk", "loaf",
                ],
            ),
            (
                "sailing",
                [
                    "boat", "wind", "mast", "keel", "harbour", "tide", "anchor", "deck", "rudder",
                    "knot",
                ],
            ),
        ];
        let telling = TOPICS
            .iter()
            .flat_map(|(_, words)| words)
            .map(|&word| word.to_owned());
        let words = telling
            .chain((0..5000).map(|n| format!("filler{n}")))
            .collect();
        let (mut corpus, mut random) = (
            Self {
                words,
                starts: vec![0],
                ..Self::default()
            },
            Xoshiro256PlusPlus::seed_from_u64(1),
        );
        let mut uniform = || f64::from(random.next_u32()) / 2_f64.powi(32);
        for topic in (0..2000).map(|message| message % 2) {
            let mut counts = BTreeMap::new();
            for _ in 0..60 {
                // A power of a uniform number makes the first words of a list the commonest, as in a language.
                let (first, count): (usize, f64) = match uniform() {
                    ..0.06 => (10 * topic, 10.0),
                    ..0.075 => (10 * (1 - topic), 10.0),
                    _ => (20, 5000.0),
                };
                *counts
                    .entry(first + (count + 1.0).powf(uniform()) as usize - 1)
                    .or_insert(0.0_f64) += 1.0;
            }
            let length = counts
                .values()
                .map(|count| count.ln_1p().powi(2))
                .sum::<f64>()
                .sqrt();
            corpus.indices.extend(counts.keys());
            corpus
                .values
                .extend(counts.values().map(|count| count.ln_1p() / length));
            corpus.starts.push(corpus.values.len());
            corpus.topics.push(TOPICS[topic].0);
        }
        corpus
    }
}
