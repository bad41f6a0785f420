//! `logitron show`, and the description of a model that `fit` prints too.

use std::io::Write;

use logitron::io::Class;
use logitron::{Gap, OwnPenalty, Report, Result};
use serde_json::{Value, json};

use crate::args::ShowArgs;
use crate::console::{self, printable, write_columns};
use crate::saved::Saved;

/// Up to so many features, and scores, every coefficient is listed unasked. Beyond that, only the largest are.
const FEW_FEATURES: usize = 40;
const FEW_SCORES: usize = 6;
const LARGEST: usize = 20;

const OWN_PENALTIES: &str =
    "as listed by term. Those strengths are a local optimum, and the proof is for the fit at them";

const MOST_CLASSES: usize = 12;

pub fn run(args: &ShowArgs) -> Result<()> {
    let saved = Saved::load(&args.model)?;
    if args.json {
        return console::print_json(&json(&saved, args.largest.unwrap_or(LARGEST)));
    }
    console::print(|out| {
        write_facts(out, &saved, &[])?;
        write_coefficients(out, &saved, args.largest)
    })
}

/// A line for each fact, and then for `more`.
pub fn write_facts(out: &mut dyn Write, saved: &Saved, more: &[(&str, String)]) -> Result<()> {
    let model = saved.model();
    let mut facts = vec![("model", model.description())];
    match saved {
        Saved::Formula(pipeline) => facts.push((
            "formula",
            Vec::from_iter(pipeline.formula().text().split_whitespace()).join(" "),
        )),
        Saved::Coded(coding, _) => facts.extend(
            coding
                .as_ref()
                .and_then(|coding| coding.label())
                .map(|label| ("label", label.to_owned())),
        ),
    }
    facts.push(("classes", classes(saved)));
    match model.event() {
        Some(event) => facts.push(("event", format!("{event:?}"))),
        None if model.classes().len() == 2 => facts.push(("event", "not named".to_owned())),
        None => {}
    }
    facts.extend(
        model
            .threshold()
            .map(|threshold| ("threshold", decimal(threshold))),
    );
    facts.push((
        "features",
        format!(
            "{}, with {} non-zero coefficients",
            model.feature_count(),
            non_zeros(saved)
        ),
    ));
    facts.push(("penalty", penalty(model.report())));
    facts.extend(
        model
            .report()
            .is_balanced()
            .then(|| ("balanced", "yes, and so are its probabilities".to_owned())),
    );
    facts.push(("fit", outcome(model.report())));
    let aliased = model.report().aliased_columns();
    if !aliased.is_empty() {
        let names = Vec::from_iter(
            aliased
                .iter()
                .copied()
                .take(LARGEST)
                .map(saved.feature_namer()),
        );
        facts.push((
            "aliased",
            format!("{}{}", names.join(", "), and_more(aliased.len(), LARGEST)),
        ));
    }
    for (name, fact) in facts.iter().chain(more) {
        writeln!(out, "{name:<10} {}", printable(fact))?;
    }
    Ok(())
}

fn classes(saved: &Saved) -> String {
    let all = saved.listed_classes();
    let shown = Vec::from_iter(
        all.iter()
            .take(MOST_CLASSES)
            .map(|&place| format!("{:?}", saved.model().classes()[place])),
    );
    shown.join(if saved.model().order().is_some() {
        " < "
    } else {
        ", "
    }) + &and_more(all.len(), MOST_CLASSES)
}

fn and_more(count: usize, shown: usize) -> String {
    if count > shown {
        format!(" and {} more", count - shown)
    } else {
        String::new()
    }
}

fn non_zeros(saved: &Saved) -> usize {
    saved
        .model()
        .coefficients()
        .iter()
        .filter(|&&value| value != 0.0)
        .count()
}

fn penalty(report: &Report) -> String {
    let (l1, l2) = report.penalty().unwrap_or_default();
    let given = [("l1", l1), ("l2", l2)]
        .into_iter()
        .filter(|&(_, strength)| strength > 0.0);
    let parts = Vec::from_iter(given.map(|(name, strength)| format!("{name} = {strength:.3e}")));
    match (parts.join(", "), report.own_penalties()) {
        (given, []) if given.is_empty() => "none recorded".to_owned(),
        (given, []) => given,
        (given, _) if given.is_empty() => OWN_PENALTIES.to_owned(),
        (given, _) => format!("{OWN_PENALTIES}; on the others, {given}"),
    }
}

fn outcome(report: &Report) -> String {
    let ending = report.termination();
    match report.gap() {
        Some(gap) if gap.is_proved() => format!(
            "{ending}, proved to be within {:.1e} of the optimum",
            gap.value()
        ),
        Some(gap) => format!(
            "{ending}, an estimated {:.1e} from the optimum, with no proof",
            gap.value()
        ),
        None => format!("{ending}, with no proof of an optimum"),
    }
}

/// All of them if they are few, and else the largest.
pub fn write_coefficients(
    out: &mut dyn Write,
    saved: &Saved,
    largest: Option<usize>,
) -> Result<()> {
    let model = saved.model();
    let (scores, name) = (model.score_names(), saved.feature_namer());
    writeln!(out)?;
    write_own_penalties(out, model.report().own_penalties())?;
    let plain = plain_columns(saved);
    if largest.is_none() && plain.clone().nth(FEW_FEATURES).is_none() && scores.len() <= FEW_SCORES
    {
        let coefficients = model.coefficients();
        let of_features = plain.map(|column| {
            (
                name(column),
                coefficients.column(column).as_slice().to_vec(),
            )
        });
        let line = |(name, values): (String, Vec<f64>)| {
            [name]
                .into_iter()
                .chain(values.into_iter().map(decimal))
                .collect()
        };
        let header = ["toward".to_owned()].into_iter().chain(scores).collect();
        let lines = saved.constants().into_iter().chain(of_features).map(line);
        return write_columns(out, &Vec::from_iter([header].into_iter().chain(lines)));
    }
    let listed = largest_coefficients(saved, largest.unwrap_or(LARGEST));
    writeln!(
        out,
        "The {} largest coefficients, each in its feature's own unit:",
        listed.len()
    )?;
    let header = ["", "toward", "coefficient"].map(str::to_owned).to_vec();
    let line = |own: &Coefficient| {
        vec![
            name(own.column),
            scores[own.score].clone(),
            decimal(own.value),
        ]
    };
    write_columns(
        out,
        &Vec::from_iter([header].into_iter().chain(listed.iter().map(line))),
    )
}

/// Those whose coefficients can be read one by one, as a curve's and the groups' cannot.
fn plain_columns(saved: &Saved) -> impl Iterator<Item = usize> + Clone {
    let own = saved.model().report().own_penalties().iter();
    let others = Vec::from_iter(
        own.filter(|own| own.is_curve() || own.group().is_some())
            .map(OwnPenalty::columns),
    );
    (0..saved.model().feature_count())
        .filter(move |column| !others.iter().any(|columns| columns.contains(column)))
}

fn write_own_penalties(out: &mut dyn Write, penalties: &[OwnPenalty]) -> Result<()> {
    if penalties.is_empty() {
        return Ok(());
    }
    let line = |own: &OwnPenalty| {
        let tuned = own.cross_validated_l2().map(|l2| format!("l2 = {l2:.3e}"));
        let edf = own.edf().map(|edf| format!("{edf:.2}"));
        vec![
            own.term().to_owned(),
            edf.unwrap_or_default(),
            own.deviation().map(decimal).or(tuned).unwrap_or_default(),
        ]
    };
    let header = ["term", "edf", "deviation"].map(str::to_owned).to_vec();
    write_columns(
        out,
        &Vec::from_iter([header].into_iter().chain(penalties.iter().map(line))),
    )?;
    Ok(writeln!(out)?)
}

/// Gives an object the lists `random_effects`, `smooths` and `ridges`, if any term has its own penalty.
pub fn add_own_penalties(object: &mut Value, penalties: &[OwnPenalty]) {
    if penalties.is_empty() {
        return;
    }
    let list = |is_wanted: fn(&OwnPenalty) -> bool, entry: fn(&OwnPenalty) -> Value| {
        penalties
            .iter()
            .filter(|own| is_wanted(own))
            .map(entry)
            .collect()
    };
    object["random_effects"] = list(
        |own| own.group().is_some(),
        |own| json!({"term": own.term(), "group": own.group(), "deviation": own.deviation(), "edf": own.edf()}),
    );
    object["smooths"] = list(
        OwnPenalty::is_curve,
        |own| json!({"term": own.term(), "edf": own.edf()}),
    );
    object["ridges"] = list(
        |own| own.group().is_none() && !own.is_curve(),
        |own| json!({"term": own.term(), "deviation": own.deviation(), "edf": own.edf(), "l2": own.cross_validated_l2()}),
    );
}

struct Coefficient {
    column: usize,
    score: usize,
    value: f64,
}

fn largest_coefficients(saved: &Saved, count: usize) -> Vec<Coefficient> {
    let matrix = saved.model().coefficients();
    let values = matrix.as_slice();
    let all = plain_columns(saved)
        .flat_map(|column| column * matrix.nrows()..(column + 1) * matrix.nrows());
    let mut places = Vec::from_iter(all.filter(|&place| values[place] != 0.0));
    places.sort_by(|&a, &b| values[b].abs().total_cmp(&values[a].abs()));
    let coefficient = |place: usize| Coefficient {
        column: place / matrix.nrows(),
        score: place % matrix.nrows(),
        value: values[place],
    };
    places.into_iter().take(count).map(coefficient).collect()
}

pub fn decimal(value: f64) -> String {
    if value == 0.0 || (1e-3..1e6).contains(&value.abs()) {
        format!("{:.6}", value + 0.0)
    } else {
        format!("{value:.3e}")
    }
}

fn json(saved: &Saved, largest: usize) -> Value {
    let (model, name) = (saved.model(), saved.feature_namer());
    let (report, scores) = (model.report(), model.score_names());
    let entry = |own: &Coefficient| json!({"feature": name(own.column), "toward": scores[own.score], "coefficient": own.value});
    let mut object = json!({
        "model": model.description(),
        "classes": saved.listed_names(),
        "event": model.event().map(Class::to_string),
        "threshold": model.threshold(),
        "features": model.feature_count(),
        "non_zero": non_zeros(saved),
        "l1": report.penalty().map(|(l1, _)| l1),
        "l2": report.penalty().map(|(_, l2)| l2),
        "balanced": report.is_balanced(),
        "termination": report.termination().to_string(),
        "gap": report.gap().map(Gap::value),
        "gap_proved": report.gap().is_some_and(Gap::is_proved),
        "largest": Value::from_iter(largest_coefficients(saved, largest).iter().map(entry)),
    });
    add_own_penalties(&mut object, report.own_penalties());
    match saved {
        Saved::Formula(pipeline) => {
            object["formula"] = pipeline.formula().text().into();
            object["columns"] = pipeline.formula().variables().into();
        }
        Saved::Coded(coding, _) => {
            object["label"] = coding.as_ref().and_then(|coding| coding.label()).into()
        }
    }
    object
}
