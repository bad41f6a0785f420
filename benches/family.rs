//! An ordinal and a conditional fit, each with its printed table.
//!
//! If `LOGITRON_RSCRIPT` names an `Rscript` that has the packages ordinal and survival, it times those on the same rows, and
//! checks that the standard errors agree. Reading the rows is not timed.

mod common;

use std::error::Error;
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::Instant;

use common::Random;
use logitron::{
    CloglogRegression, Conditional, Dataset, Features, Inference, LogisticRegression, Ordinal,
    ProbitRegression,
};

type Outcome<R = ()> = Result<R, Box<dyn Error>>;

const ROWS: usize = 100_000;
const STRATUM: usize = 5;

/// Row-major values, and each row's score with logistic noise.
fn latent(columns: usize) -> (Vec<f64>, Vec<f64>) {
    let (values, mut random) = (common::tall(ROWS, columns).0, Random::new(2));
    let truth = Vec::from_iter((0..columns).map(|_| 0.2 * random.normal()));
    let score = |row: &[f64]| row.iter().zip(&truth).map(|(x, w)| x * w).sum::<f64>();
    let scores = values
        .chunks(columns)
        .map(|row| score(row) + (random.uniform().recip() - 1.0).ln())
        .collect();
    (values, scores)
}

/// The least time of five fits in seconds, and the standard errors.
fn own<'a, S>(
    infer: impl Fn() -> logitron::Result<Inference<'a, usize, S>>,
) -> Outcome<(f64, Vec<f64>)> {
    let (mut best, mut errors) = (f64::INFINITY, Vec::new());
    for _ in 0..5 {
        let clock = Instant::now();
        let fit = infer()?;
        std::hint::black_box(fit.to_string());
        best = best.min(clock.elapsed().as_secs_f64());
        errors = fit
            .terms()
            .iter()
            .filter_map(|term| term.estimate())
            .map(|own| own.standard_error())
            .collect();
    }
    Ok((best, errors))
}

/// Prints our time, and beside it the least of two for R's `call`, which finds `x`, `y` and the strata `s`.
fn compare(
    name: &str,
    (seconds, errors): (f64, Vec<f64>),
    values: &[f64],
    y: &[usize],
    call: &str,
) -> Outcome {
    print!("{name:36} {:6.1} ms", 1e3 * seconds);
    let Some(rscript) = std::env::var_os("LOGITRON_RSCRIPT") else {
        return Ok(writeln!(std::io::stdout())?);
    };
    let file = tempfile::NamedTempFile::new()?;
    let mut out = BufWriter::new(&file);
    y.iter()
        .map(|&y| y as f64)
        .chain(values.iter().copied())
        .try_for_each(|x| out.write_all(&x.to_ne_bytes()))?;
    out.flush()?;
    let script = format!(
        "library(ordinal); library(survival); all <- readBin(commandArgs(TRUE), 'double', {});
         y <- all[1:{ROWS}]; x <- matrix(all[-(1:{ROWS})], {ROWS}, byrow = TRUE); s <- (seq_along(y) - 1) %/% {STRATUM};
         times <- replicate(2, system.time(summary(fit <<- {call}))[['elapsed']]);
         cat(min(times), sqrt(diag(vcov(fit))))",
        ROWS + values.len()
    );
    let output = Command::new(rscript)
        .args(["-e", &script.replace('\n', " ")])
        .arg(file.path())
        .output()?;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let theirs: Vec<f64> = str::from_utf8(&output.stdout)?
        .split(' ')
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let agree = errors
        .iter()
        .zip(&theirs[1..])
        .all(|(own, other)| (own / other - 1.0).abs() < 1e-5);
    assert!(
        agree && theirs.len() == 1 + errors.len(),
        "the standard errors differ: {errors:?} and {theirs:?}"
    );
    println!(
        ", in R {:5.0} ms: {:.1} times as long",
        1e3 * theirs[0],
        theirs[0] / seconds
    );
    Ok(())
}

fn main() -> Outcome {
    let (values, scores) = latent(30);
    let y = Vec::from_iter(
        scores
            .iter()
            .map(|&score| [-2.0, -0.6, 0.6, 2.0].partition_point(|&cut| cut < score)),
    );
    let x = Features::row_major(&values, 30)?;
    let data = Dataset::new(&x, &y)?;
    for (link, learner) in [
        ("logit", Ordinal::new(LogisticRegression::new())),
        ("probit", Ordinal::new(ProbitRegression::new())),
        ("cloglog", Ordinal::new(CloglogRegression::new())),
    ] {
        let call = format!("clm(ordered(y) ~ x, link = '{link}')");
        compare(
            &format!("ordinal {link}, 30 columns"),
            own(|| learner.infer(&data))?,
            &values,
            &y,
            &call,
        )?;
    }

    let (strata, learner) = (
        Vec::from_iter((0..ROWS).map(|row| row / STRATUM)),
        Conditional::new(LogisticRegression::new()),
    );
    for (columns, cases) in [(5, 1), (10, 1), (10, 2), (30, 1)] {
        let (values, scores) = latent(columns);
        let rank = |row: usize| {
            scores[strata[row] * STRATUM..][..STRATUM]
                .iter()
                .filter(|&&s| s > scores[row])
                .count()
        };
        let (x, y) = (
            Features::row_major(&values, columns)?,
            Vec::from_iter((0..ROWS).map(|row| usize::from(rank(row) < cases))),
        );
        let (data, name) = (
            Dataset::new(&x, &y)?,
            format!("conditional, {cases} of {STRATUM}, {columns} columns"),
        );
        compare(
            &name,
            own(|| learner.infer(&data, &strata))?,
            &values,
            &y,
            "clogit(y ~ x + strata(s))",
        )?;
    }
    Ok(())
}
