//! Pictures and exported tables show their figures, and keep every name as text.

use logitron::{Folds, Frame, Grid, LogisticRegression, Picture, Pipeline, Truth};

use super::{assert_refused, exactly, file, formula, read};
use crate::common::assert_close;

const NAMES: [&str; 4] = [
    "(base)",
    "<b>&\"bold\"",
    "a|b *c* [d](e)",
    "line\nbreak\u{1}",
];

fn frame() -> Frame {
    let (cured, of) = ([10, 20, 32, 4], [40; 4]);
    Frame::new()
        .with("cured", cured)
        .unwrap()
        .with("of", of)
        .unwrap()
        .with("=arm", NAMES)
        .unwrap()
}

fn pipeline() -> Pipeline<LogisticRegression> {
    Pipeline::new(formula("cured ~ .").trials("of"), LogisticRegression::new())
}

/// The numbers of one attribute.
fn attributes(picture: &Picture, name: &str) -> Vec<f64> {
    let start = format!(" {name}=\"");
    picture
        .to_string()
        .split(&start)
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn a_forest_plot_spaces_its_points_by_their_log_odds_ratios() {
    let frame = frame();
    let picture = pipeline().infer(&frame).unwrap().table().forest_plot();
    let x = &attributes(&picture, "cx")[1..];
    // After the reference, the odds ratios are 3, 12 and 1/3.
    assert_close(
        &[(x[1] - x[0]) / (x[0] - x[2])],
        &[4_f64.ln() / 9_f64.ln()],
        2e-3,
    );
    assert!(x.len() == 3 && picture.to_string().contains(">12.0 ("));
}

#[test]
fn every_picture_is_plain_svg_whatever_the_names() {
    let frame = frame();
    let (fit, truth) = (pipeline().infer(&frame).unwrap(), Truth::new(&[0, 1]));
    let rows = Frame::new()
        .with("y", (0..40).map(|n| n % 4 + n % 3 > 2))
        .unwrap()
        .with("x", (0..40).map(|n| NAMES[n % 4]))
        .unwrap();
    let tuned = Pipeline::new(formula("y ~ x"), LogisticRegression::new()).tune(
        &rows,
        &Grid::lasso(),
        &Folds::stratified(2),
    );
    let named = [
        fit.table().forest_plot(),
        fit.effects().unwrap().forest_plot(),
        fit.curve("=arm").unwrap().plot(),
        tuned.unwrap().plot(),
    ];
    assert!(
        named
            .iter()
            .all(|picture| picture.to_string().contains("&lt;b&gt;&amp;"))
    );
    let empty = Pipeline::new(formula("cured ~ 1").trials("of"), LogisticRegression::new())
        .infer(&frame)
        .unwrap();
    let flat = [
        empty.table().forest_plot(),
        truth.ranking(&[0.5; 2]).unwrap().roc_plot(),
        truth.calibration_plot(&[0.5; 2], 1).unwrap(),
    ];
    for text in named.iter().chain(&flat).map(Picture::to_string) {
        let tags = text.split('<').skip(1).map(|rest| {
            rest.trim_start_matches('/')
                .split([' ', '>'])
                .next()
                .unwrap()
        });
        tags.for_each(|tag| {
            assert!(
                "svg title rect text polyline polygon circle"
                    .split(' ')
                    .any(|own| own == tag),
                "{tag}"
            )
        });
        assert!(
            !["NaN", "inf", "\u{1}"]
                .iter()
                .any(|wrong| text.contains(wrong)),
            "{text}"
        );
    }
}

#[test]
fn markdown_and_csv_keep_their_cells_whatever_the_names() {
    let frame = frame();
    let table = pipeline().infer(&frame).unwrap().table();
    let markdown = table.to_markdown();
    assert!(
        markdown.lines().count() == 6 && markdown.contains(r"a\|b \*c\* \[d\](e)"),
        "{markdown}"
    );
    assert!(
        markdown
            .lines()
            .all(|line| line.replace(r"\|", "").matches('|').count() == 13),
        "{markdown}"
    );

    let csv = read(&table.to_csv().replace('\u{1}', ""));
    let name = csv.column("term").unwrap().nth(1).unwrap().to_string();
    assert!(name.ends_with(NAMES[1]) && !name.starts_with('='), "{name}");
    let estimates = csv
        .column("estimate")
        .unwrap()
        .map(|cell| cell.as_number().unwrap());
    assert!(estimates.eq(table.iter().map(|line| line.estimate().unwrap().value())));
}

#[test]
fn a_forest_plot_has_references_and_no_basis() {
    let frame = file("judged.csv");
    let fit = exactly(formula("died ~ ns(age, 3) + arm + sex"))
        .infer(&frame)
        .unwrap();
    for (table, title) in [
        (fit.table(), "Odds of died = 1<"),
        (fit.effects().unwrap(), "probability of died = 1<"),
    ] {
        let svg = table.forest_plot().to_string();
        assert!(
            svg.contains(title)
                && svg.contains(">arm=control<")
                && svg.contains(">sex=f<")
                && !svg.contains("ns(")
        );
        assert_eq!(svg.matches(">reference<").count(), 2);
    }
    // Its coefficient would be the effect at the youngest age alone.
    let crossed = exactly(formula("died ~ ns(age, 3) * sex + arm"))
        .infer(&frame)
        .unwrap();
    assert!(!crossed.table().forest_plot().to_string().contains("sex="));
}

#[test]
fn titles_labels_and_the_size_can_be_set() {
    let frame = file("judged.csv");
    let fit = exactly(formula("died ~ age * sex")).infer(&frame).unwrap();
    let picture = fit
        .variable("age")
        .unwrap()
        .by("sex")
        .curve()
        .unwrap()
        .plot();
    let svg = picture.to_string();
    assert!(
        [">Probability of died = 1<", ">sex=m<", r#"dasharray="8 4""#]
            .iter()
            .all(|part| svg.contains(part))
    );

    let set = picture
        .title("A <title>")
        .x_label("Age, years")
        .y_label("Risk")
        .size(900, 500)
        .unwrap();
    let svg = set.to_string();
    assert!(
        [
            ">A &lt;title&gt;<",
            ">Age, years<",
            ">Risk<",
            r#"width="900" height="500" viewBox="0 0 900 500""#
        ]
        .iter()
        .all(|part| svg.contains(part))
    );
    assert!(
        attributes(&set, "x")
            .iter()
            .all(|x| (0.0..900.0).contains(x))
            && !svg.contains("Probability")
    );
    assert_refused(set.save("figure.PNG"), ".svg");
    assert_refused(set.size(3, 2), "pixels");
}

#[test]
fn a_rare_events_calibration_has_ten_bins_across_the_picture() {
    let risks = Vec::from_iter((0..20_000).map(|n| 1e-3 * (f64::from(n) / 5000.0).exp()));
    let mut random = crate::common::Random::new(2);
    let events = Vec::from_iter(risks.iter().map(|&risk| random.uniform() < risk));
    let x = attributes(
        &Truth::new(&events).calibration_plot(&risks, 10).unwrap(),
        "cx",
    );
    assert!(
        x.len() == 10 && x[9] - x[0] > 150.0 && x.windows(2).all(|pair| pair[1] - pair[0] > 2.0),
        "{x:?}"
    );
}

#[test]
fn a_path_names_the_columns_that_weigh_most_in_any_units() {
    let frame = file("judged.csv");
    let noise = Vec::from_iter((1..9).map(|k| format!("I(set ^ 0.{k} / 1e6)"))).join(" + ");
    let pipeline = Pipeline::new(
        formula(&format!("died ~ I(1e6 * marker) + {noise}")),
        LogisticRegression::new(),
    );
    let tuned = pipeline
        .tune(&frame, &Grid::l2([1.0, 0.1]), &Folds::stratified(3))
        .unwrap();
    let svg = tuned.plot().to_string();
    assert!(
        svg.contains("* marker)<")
            && svg.contains("per standard deviation")
            && svg.contains("for died = 1")
    );
}
