//! `logitron predict`.

mod csv;
mod form;
mod job;
mod json;

use std::path::Path;

use logitron::Result;

use crate::advice::refuse_if;
use crate::args::{AnswerForm, FitArgs, PredictArgs, TruthColumns};
use crate::console;
use crate::files::Output;
use crate::input::has_ending;
use crate::later::LaterFile;
use crate::saved::Saved;
use crate::scoring::Scoring;
use form::{Columns, Form};
use job::Job;

pub fn run(args: &PredictArgs) -> Result<()> {
    let saved = Saved::load(&args.model)?.decided_by(&args.decision)?;
    let is_conditional = saved.model().is_conditional();
    refuse_if(
        is_conditional && (args.top.is_some() || args.reasons.is_some()),
        "a conditional model gives only scores, and so takes no --top or --reasons",
    )?;
    refuse_if(
        args.reasons.is_some() && !matches!(saved, Saved::Formula(_)),
        "--reasons compares a row with the training rows, which only a formula keeps: fit with --formula \"LABEL ~ .\"",
    )?;
    let is_balanced = saved.model().report().is_balanced() && saved.has_probabilities();
    refuse_if(
        args.unbalanced && !is_balanced,
        "--unbalanced needs a model with probabilities that was fitted with --balanced",
    )?;
    refuse_if(
        args.decision.event.is_some()
            && args.decision.threshold.is_none()
            && args.reasons.is_none()
            && !is_conditional,
        "--event needs --threshold or --reasons, since every class has its own column",
    )?;
    refuse_if(
        args.unbalanced && saved.model().threshold().is_some(),
        "a threshold is on the balanced probabilities, which --unbalanced does not show: leave one out",
    )?;
    if is_balanced && !args.unbalanced {
        console::note(
            "the probabilities are those of balanced classes. For the true shares, add --unbalanced",
        );
    }

    let named = |ending: &str| {
        args.output
            .as_ref()
            .is_some_and(|path| has_ending(path, ending))
    };
    let form = match args.to {
        Some(form) => form,
        None if args.json || named("json") => AnswerForm::Json,
        None if named("jsonl") || named("ndjson") => AnswerForm::Jsonl,
        None => AnswerForm::Csv,
    };
    let reasons = args.reasons.map(usize::from);
    let columns = Columns::new(&saved, &args.keep, args.top.map(usize::from), reasons);
    let job = Job {
        scoring: Scoring {
            reasons,
            is_unbalanced: args.unbalanced,
            ..Scoring::new(&saved, args.reading.drop_incomplete)
        },
        columns: &columns,
        bad_rows: Some(args.bad_rows),
        counts_mistakes: form == AnswerForm::Json && !is_conditional,
        weights: None,
    };
    let mut form = form_for(&job, form)?;
    let is_own = |head: &[u8]| form.has_written(&String::from_utf8_lossy(head));
    let output = Output::new(args.output.as_deref(), &[&args.file, &args.model], is_own)?;
    let file = LaterFile::open(&args.file, &saved, &args.reading, &TruthColumns::default())?;
    job.run(file, &mut *form, &output).map(drop)
}

/// `logitron fit --load`, which gives bare labels, and their error rate where the file has its own.
pub fn labels(args: &FitArgs, model: &Path, file: &Path) -> Result<()> {
    let saved = Saved::load(model)?;
    let is_conditional = saved.model().is_conditional();
    refuse_if(
        args.label.is_some() && matches!(saved, Saved::Formula(_)),
        "this model has a formula, which names its label: leave out --label",
    )?;
    refuse_if(
        args.weight.is_some() && is_conditional,
        "a conditional model has no error rate, and so takes no --weight",
    )?;
    let job = Job {
        scoring: Scoring::new(&saved, args.reading.drop_incomplete),
        columns: &Columns::new(&saved, &[], None, None),
        bad_rows: None,
        counts_mistakes: !is_conditional,
        weights: args.weight.as_deref(),
    };
    let output = Output::new(None, &[file, model], |_| false)?;
    let truth = TruthColumns {
        label: args.label.clone(),
        weight: args.weight.clone(),
    };
    let file = LaterFile::open(file, &saved, &args.reading, &truth)?;
    let totals = job.run(
        file,
        &mut *form_for(
            &job,
            if args.json {
                AnswerForm::Json
            } else {
                AnswerForm::Labels
            },
        )?,
        &output,
    )?;
    if let Some(rate) = totals.error_rate.filter(|_| !args.json) {
        console::note(format_args!("test error {:.2}%", 100.0 * rate));
    }
    Ok(())
}

fn form_for<'a>(job: &Job<'a>, form: AnswerForm) -> Result<Box<dyn Form + 'a>> {
    Ok(match form {
        AnswerForm::Csv => Box::new(csv::Csv::new(job.columns)?),
        AnswerForm::Labels => Box::new(csv::Labels(job.columns)),
        AnswerForm::Jsonl => Box::new(json::Lines::new(job.columns)?),
        AnswerForm::Json => Box::new(json::Lists::new(job.columns, job.scoring.drops_incomplete)),
    })
}
