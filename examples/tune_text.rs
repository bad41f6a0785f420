//! Tunes a sparse text classifier, measures it on held-out rows, and draws its path and its cross-validation curve.
//!
//! `cargo run --release --example tune_text [FILE]`

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use logitron::io::LibsvmReader;
use logitron::{
    Dataset, Features, Folds, Grid, Label, LinearClassifier, LogisticRegression, Loss,
    SoftmaxRegression,
};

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

fn tune<F: Loss, L: Label>(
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
    if tuned.is_best_at_end() {
        println!("The weakest penalty is the best, so a grid with a smaller span may do better.\n");
    }

    let report = tuned.one_standard_error()?.evaluate(&test)?;
    println!("The one-standard-error model, on rows that tuning never saw:\n\n{report}");

    std::fs::create_dir_all(&options.out)?;
    let picture = options.out.join("tuning.svg");
    tuned.plot().save(&picture)?;
    println!("Drew {}", picture.display());
    Ok(())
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
