//! From a CSV to a fitted model, and one record's score. `pipeline.py` runs it beside pandas, scikit-learn and Polars.
//!
//! With a file as its argument, it fits `y ~ .` to that. Without one, it first writes a table of 100,000 rows.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::hint::black_box;
use std::time::Instant;

use logitron::io::TableReader;
use logitron::{Cell, Formula, LogisticRegression, Pipeline, Result};
use serde_json::{Value, json};

fn table(rows: usize) -> String {
    let mut text = (0..20).fold(String::new(), |text, j| text + &format!("x{j},")) + "y\n";
    for row in 0..rows {
        let draw = |j: usize| (row as f64 * (2.0 + j as f64).sqrt()).fract();
        (0..10).for_each(|j| _ = write!(text, "{:.4},", draw(j)));
        (10..20).for_each(|j| _ = write!(text, "level{},", (draw(j) * j as f64) as usize));
        _ = writeln!(text, "{}", u8::from(draw(0) + draw(10) > 2.0 * draw(20)));
    }
    text
}

/// The shortest of some runs, and the last result.
fn timed<R>(runs: usize, job: impl Fn() -> Result<R>) -> Result<(f64, R)> {
    let (mut best, mut last) = (f64::INFINITY, None);
    for _ in 0..runs {
        drop(last.take());
        let clock = Instant::now();
        last = Some(job()?);
        best = best.min(clock.elapsed().as_secs_f64());
    }
    Ok((best, last.expect("there is a run")))
}

fn main() -> Result<()> {
    let own = tempfile::NamedTempFile::new()?;
    let path = match std::env::args()
        .skip(1)
        .find(|word| !word.starts_with("--"))
    {
        Some(path) => path.into(),
        None => std::fs::write(&own, table(100_000)).map(|()| own.path().to_owned())?,
    };
    let (reading, frame) = timed(3, || TableReader::new().read_frame(&path))?;
    let learner = LogisticRegression::new()
        .l2(1.0 / frame.rows() as f64)
        .tolerance(1e-6);
    let pipeline = Pipeline::new(Formula::new("y ~ .")?, learner);
    let encoding = timed(3, || pipeline.encode(&frame))?.0;
    let (fitting, model) = timed(3, || pipeline.fit(&frame))?;

    let mut record = BTreeMap::new();
    for name in model.formula().variables() {
        let cell = frame.column(name)?.next().unwrap_or(Cell::Missing);
        record.insert(
            name,
            cell.as_text()
                .map_or_else(|| cell.as_number().into(), Value::from),
        );
    }
    const RECORDS: usize = 100_000;
    let scoring = timed(3, || {
        (0..RECORDS)
            .map(|_| model.score_record(black_box(&record))?.probability())
            .sum::<Result<f64>>()
    })?
    .0;
    let report = model.model().report();
    let seconds = json!({"reading": reading, "encoding": encoding, "fitting": fitting, "record": scoring / RECORDS as f64});
    println!(
        "{}",
        json!({"seconds": seconds, "objective": report.objective(), "methods": report.methods(), "passes": report.passes()})
    );
    Ok(())
}
