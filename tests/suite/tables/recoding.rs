//! The recoding that R's users type.

use logitron::{FittedFormula, Frame, LogisticRegression, Ordinal, Pipeline};

use super::{assert_refused, features, formula, read};
use crate::common::assert_close;

fn people() -> Frame {
    read("y,age,sex,town,bmi\n0,10,f,Oslo,20\n1,18,m,Rome,\n0,40,m,Bern,31\n1,70,f,Oslo,26\n")
}

/// The one column of a term, which is the same once its formula has been saved and loaded.
fn column(term: &str) -> Vec<f64> {
    let fitted = formula(&format!("y ~ {term}")).fit(&people()).unwrap();
    let loaded: FittedFormula =
        serde_json::from_str(&serde_json::to_string(&fitted).unwrap()).unwrap();
    assert_eq!(loaded, fitted, "{term}");
    loaded
        .features(&people())
        .unwrap()
        .to_matrix()
        .as_slice()
        .to_vec()
}

#[test]
fn conditions_and_choices_are_those_of_r() {
    for (term, expected) in [
        ("I(sex == 'm')", [0, 1, 1, 0]),
        ("I(\"M\" != sex)", [1, 0, 0, 1]),
        ("I(town %in% c('Oslo', 'Bern', 'Lima'))", [1, 0, 1, 1]),
        ("I(!town %in% c('Oslo'))", [0, 1, 1, 0]),
        ("I(age %in% c(-1, 18, 70))", [0, 1, 0, 1]),
        ("I(age %in% 10:18)", [1, 1, 0, 0]),
        ("I(age > 15 & sex == 'f' | age < 15)", [1, 0, 0, 1]),
        ("I(age < 15 | age > 15 & sex == 'm')", [1, 1, 1, 0]),
        ("I(!age > 15 & sex == 'f')", [1, 0, 0, 0]),
        ("I(2 * !(age > 15))", [2, 0, 0, 0]),
        ("ifelse(sex == 'f', age, -1)", [10, -1, -1, 70]),
        ("ifelse(age > 18, sqrt(age - 40)^0, 5)", [5, 5, 1, 1]),
        ("ifelse(is.na(bmi), 0, bmi)", [20, 0, 31, 26]),
        ("I(!is.na(bmi) & bmi > 25)", [0, 0, 1, 1]),
        (
            "ifelse(age >= 65, 'old', ifelse(age < 15, 'child', 'child'))",
            [0, 0, 0, 1],
        ),
        ("pmin(age, 30)", [10, 18, 30, 30]),
        ("pmax(age - 20, 0, -age + 12)", [2, 0, 20, 50]),
        ("factor(pmin(age, 18))", [0, 1, 1, 1]),
    ] {
        assert_eq!(column(term), expected.map(f64::from), "{term}");
    }
}

#[test]
fn scale_gives_standard_deviations_from_the_mean() {
    let deviation = (2163.0_f64 / 3.0).sqrt();
    assert_close(
        &column("scale(age)"),
        &[-24.5, -16.5, 5.5, 35.5].map(|x| x / deviation),
        1e-14,
    );
    assert_eq!(
        formula("y ~ scale(age)")
            .fit(&people())
            .unwrap()
            .feature_names(),
        ["scale(age)"]
    );
}

#[test]
fn cut_has_the_intervals_of_r_in_their_order() {
    let levels = |arguments: &str| {
        let fitted =
            logitron::Formula::new(format!("y ~ 0 + cut(age, {arguments})"))?.fit(&people())?;
        let names = fitted.feature_names();
        let x = fitted.features(&people())?.to_matrix();
        let level = |row: usize| {
            names[x.row(row).iter().position(|&value| value == 1.0).unwrap()]
                .rsplit('=')
                .next()
                .unwrap()
                .to_owned()
        };
        Ok(Vec::from_iter((0..4).map(level)).join(" "))
    };
    assert_eq!(
        levels("c(0, 18, 65, Inf)").unwrap(),
        "(0, 18] (0, 18] (18, 65] (65, inf]"
    );
    assert_eq!(
        levels("c(-Inf, 18, 70, 99), right = F").unwrap(),
        "[-inf, 18) [18, 70) [18, 70) [70, 99)"
    );
    assert_eq!(
        levels("breaks = c(10, 40, 70), include.lowest = TRUE").unwrap(),
        "[10, 40] [10, 40] [10, 40] (40, 70]"
    );
    assert_eq!(
        levels("c(10, 40, 70), include.lowest = TRUE, right = FALSE").unwrap(),
        "[10, 40) [10, 40) [40, 70] [40, 70]"
    );
    assert_refused(levels("c(10, 40, 70)"), "row 0|`age` is 10");
    assert_refused(levels("3"), "`bins`");

    let ages = "cut(age, c(0, 17, 65, 200), c('young', 'adult', 'old'))";
    let names = formula(&format!("y ~ {ages}"))
        .fit(&people())
        .unwrap()
        .feature_names();
    assert!(
        names[0].ends_with("=adult") && names[1].ends_with("=old"),
        "{names:?}"
    );
    let ordinal = Pipeline::new(
        formula(&format!("{ages} ~ y")),
        Ordinal::new(LogisticRegression::new().l2(0.1)),
    );
    let model = ordinal.fit(&people()).unwrap();
    assert_eq!(model.model().order().unwrap(), ["young", "adult", "old"]);
}

#[test]
fn given_knots_are_those_that_quantiles_would_have_been() {
    let frame = Frame::new()
        .with("y", (0..10).map(|row| row % 2))
        .unwrap()
        .with("x", 0..10)
        .unwrap();
    let expected = features(&formula("y ~ ns(x, 3)"), &frame);
    assert_eq!(
        features(&formula("y ~ ns(x, knots = c(6, 3))"), &frame),
        expected
    );
    let middle = frame.select_rows(&[2, 4, 5, 7]).unwrap();
    let bounded = formula("y ~ ns(x, knots = c(3, 6), Boundary.knots = c(0, 9))");
    assert_eq!(
        features(&bounded, &middle),
        [2, 4, 5, 7].map(|row| expected[row].clone())
    );
    assert_refused(
        formula("y ~ ns(x, knots = c(3, 30))").fit(&frame),
        "between 0 and 9",
    );
}

#[test]
fn a_comparison_that_cannot_be_what_was_meant_is_refused() {
    assert_refused(
        formula("y ~ I(sex == 'mael')").fit(&people()),
        "no row has \"mael\"|\"f\", \"m\"",
    );
    assert_refused(
        formula("I(town == 'Olso') ~ age").fit(&people()),
        "no row has \"Olso\"",
    );
    assert_refused(
        formula("y ~ I(g == 'Aa')").fit(&read("y,g\n0,Aa\n1,aa\n")),
        "cannot tell|factor",
    );
    assert_refused(
        formula("y ~ I(town %in% c('Oslo', 'Roem'))").fit(&people()),
        "Did you mean \"Rome\"",
    );
    assert_refused(
        formula("y ~ I(code == '250.1')").fit(&read("y,code\n0,250.1\n1,250.10\n")),
        "two codes",
    );
    for (terms, parts) in [
        ("y ~ age + (age | town)", "correlated"),
        ("y ~ !age", "I(...)"),
        ("y ~ I(sex > 'f')", "no date"),
        ("y ~ ifelse(age > 1, 'a', 2)", "each of its branches"),
        ("y ~ I(scale(age)^2)", "term of its own"),
        ("y ~ I(age %in% c(bmi))", "only numbers or texts"),
    ] {
        let message = logitron::Formula::new(terms).unwrap_err().to_string();
        assert!(message.contains(parts), "{message}");
    }
}

#[test]
fn a_missing_text_equals_none_and_is_flagged() {
    let frame = read("y,sex\n0,f\n1,\n0,m\n");
    assert_refused(formula("y ~ I(sex == 'm')").fit(&frame), "row 1|missing");
    assert_eq!(
        features(&formula("y ~ I(sex == 'm')").impute(), &frame),
        [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]
    );
}

#[test]
fn words_keep_emoji_and_can_count_characters() {
    let frame = Frame::new()
        .with("y", [0, 1])
        .unwrap()
        .with("t", ["Cat cat cat 👍🏽❤️!", "at ❤"])
        .unwrap();
    let tokens = |arguments: &str| {
        let names = formula(&format!("y ~ words(t{arguments})"))
            .fit(&frame)
            .unwrap()
            .feature_names();
        Vec::from_iter(
            names
                .iter()
                .map(|name| name.rsplit_once(")=").unwrap().1.to_owned()),
        )
    };
    assert_eq!(tokens(""), ["at", "cat", "❤", "👍🏽"]);
    assert_eq!(tokens(", chars = 3:4, min_count = 2"), ["[at ]", "❤"]);

    let rare = 1.5_f64.ln() + 1.0;
    let weights = [0.0, (1.0 + 3.0_f64.ln()) * rare, 1.0, rare];
    let length = weights
        .iter()
        .map(|weight| weight * weight)
        .sum::<f64>()
        .sqrt();
    assert_close(
        &features(&formula("y ~ words(t, sublinear = TRUE)"), &frame)[0],
        &weights.map(|weight| weight / length),
        1e-14,
    );
}
