//! A formula's text, against what R's `terms` and `model.matrix` make of it.

use logitron::{ErrorKind, Formula, Frame, Predictor, limits};
use proptest::prelude::*;

use super::{assert_refused, features, formula, read};
use crate::common::seeded;

fn table() -> Frame {
    read("y,x,z,a,b,Total Charges\n0,1,4,p,u,5\n1,2,5,q,v,6\n0,3,7,r,u,7\n1,4,9,p,v,9\n")
}

#[test]
fn terms_come_in_the_order_of_r() {
    for (right, terms) in [
        ("x * z * a", "x z a x:z x:a z:a x:z:a"),
        ("(x + z + a)^2 - z:a", "x z a x:z x:a"),
        ("a:x + x + x:a + z", "x z a:x"),
        ("a / (x + z)", "a a:x a:z"),
        ("(a + b) / x", "a b a:b:x"),
        ("x %in% a + b", "b x:a"),
        ("(x + z):(a + b)", "x:a x:b z:a z:b"),
        (". - `Total Charges` - b + log(x)", "x z a log(x)"),
        ("x + z - (z + a) + a - 1", "x a"),
        ("X + offset(Z) + I( x**2/ -z )", "x I(x^2/-z)"),
    ] {
        let names = formula(&format!("y ~ {right}"))
            .fit(&table())
            .unwrap()
            .term_names();
        assert_eq!(
            Vec::from_iter(names.iter().map(|name| name.replace(' ', ""))).join(" "),
            terms,
            "{right}"
        );
    }
}

#[test]
fn a_factor_keeps_all_its_levels_by_the_rule_of_r() {
    for (right, columns) in [
        ("a * b", "a=q a=r b=v a=q:b=v a=r:b=v"),
        ("0 + a + b", "a=p a=q a=r b=v"),
        ("x + b + a - 1", "x b=u b=v a=q a=r"),
        ("b:x", "b=u:x b=v:x"),
        ("x + b:x", "x x:b=v"),
        ("b + b:a", "b=v b=u:a=q b=v:a=q b=u:a=r b=v:a=r"),
        ("b:a", "b=u:a=p b=v:a=p b=u:a=q b=v:a=q b=u:a=r b=v:a=r"),
        (
            "I(x > 2):z + I(x > 3)",
            "I(x > 3)=true I(x > 2)=false:z I(x > 2)=true:z",
        ),
        ("x:z + x:b", "x:z x:b=v"),
        ("0 + factor(a, 'q') + 1", "a=p a=r"),
    ] {
        assert_eq!(
            formula(&format!("y ~ {right}"))
                .fit(&table())
                .unwrap()
                .feature_names()
                .join(" "),
            columns,
            "{right}"
        );
    }
    assert_eq!(
        features(&formula("y ~ b + b:a:x"), &table())[3],
        [1.0, 0.0, 4.0, 0.0, 0.0, 0.0, 0.0]
    );
}

#[test]
fn arithmetic_binds_as_in_r() {
    let terms = "I(-x^2) + I(2^-x) + I(z - x - 1) + I(z / x * 3) + I(2^x^2) + I(x + 1 > z - 3) + sqrt(abs(x - 11)) + log2(x)";
    assert_eq!(
        features(&formula(&format!("y ~ {terms}")), &table())[1],
        [-4.0, 0.25, 2.0, 7.5, 16.0, 1.0, 3.0, 1.0]
    );
    let data = formula("I(z > 6) ~ . - y - a - b")
        .fit(&table())
        .unwrap()
        .dataset(&table())
        .unwrap();
    assert!(
        data.labels()
            .eq(&[0, 0, 1, 1].map(logitron::io::Class::from))
            && data.features().columns() == 2
    );
    assert_refused(
        formula("y ~ I(1 / log(z - 5) > 0)")
            .fit(&table())
            .unwrap()
            .features(&table()),
        "row 0|`z` is 4",
    );
}

#[test]
fn a_mistake_is_marked_in_the_text() {
    let error = formula("y ~ x + log(`Totl Charges`)")
        .fit(&table())
        .unwrap_err()
        .to_string();
    let expected =
        "formula, character 13: there is no column `Totl Charges`. Did you mean `Total Charges`?";
    assert_eq!(
        error,
        format!("{expected}\n  y ~ x + log(`Totl Charges`)\n              ^^^^^^^^^^^^^^")
    );
    for (text, parts) in [
        ("x + z", "character 1|response"),
        ("y ~ x +", "character 8|missing"),
        ("y ~ (x + z", "character 5|never closed"),
        ("y ~ x)", "character 6|closes none"),
        ("y ~ Total Charges", "character 11|backticks"),
        ("y ~ `é + z", "character 5|never closed"),
        ("y ~ lg(x)", "character 5|Did you mean `log`"),
        ("y ~ C(a)", "Did you mean `factor`"),
        ("y ~ ns(x)", "`df` is missing"),
        ("y ~ poly(x, 2.5)", "character 13|whole number"),
        ("y ~ poly(x, 2, raw = TRUE)", "character 22|poly(x, degree)"),
        ("y ~ log(ns(x, 2))", "a term of its own"),
        ("y ~ x^2", "character 7|I(...)"),
        ("y ~ 2 * x", "I(...)"),
        ("y ~ x > 3", "I(...)"),
        ("y ~ x:(0) + z", "I(...)"),
        ("y ~ I(0 < x < 1)", "do not chain"),
        ("y ~ a * offset(x)", "no interaction"),
        ("y ~ x ~ z", "only one `~`"),
        ("y ~ x + log(y)", "reads the response"),
        ("y + x ~ z", "one column"),
        ("y ~ 'x'", "backticks"),
        ("y ~ 1st", "backticks"),
    ] {
        assert_refused(Formula::new(text), parts);
    }
    assert_refused(
        formula("y ~ factor(a, 's')").fit(&table()),
        "no level \"s\"|\"p\", \"q\", \"r\"",
    );
}

#[test]
fn a_formula_past_a_limit_is_refused() {
    let names =
        |count: usize, sign: &str| Vec::from_iter((0..count).map(|j| format!("x{j}"))).join(sign);
    for text in [
        format!("y ~ {}x{}", "(".repeat(100_000), ")".repeat(100_000)),
        format!("y ~ I({}x)", "-".repeat(100_000)),
        format!("y ~ {}", names(40, "*")),
        format!("y ~ ({})^1000000000000", names(500, "+")),
        format!("y ~ {}", names(limits::TERMS + 1, "+")),
    ] {
        assert_eq!(Formula::new(text).unwrap_err().kind(), ErrorKind::TooLarge);
    }
    Formula::new(format!(
        "y ~ {}x{}",
        "(".repeat(limits::NESTING),
        ")".repeat(limits::NESTING)
    ))
    .map(drop)
    .unwrap();
    assert_refused(
        formula("y ~ hash(a, 20):hash(b, 20):hash(x, 26):hash(z, 26)").fit(&table()),
        "past the limit",
    );
}

#[test]
fn a_built_formula_takes_any_name() {
    let odd = "a`b \\ \"c\" ~ 1";
    let frame = table().with(odd, ["k\"", "l", "l", "k\""]).unwrap();
    let terms = (Predictor::column("x") + Predictor::function("log", "z"))
        .by(Predictor::factor_against(odd, "k\""))
        + Predictor::column("x");
    let fitted = Formula::of("y", terms - Predictor::written("1"))
        .unwrap()
        .fit(&frame)
        .unwrap();
    assert_eq!(
        fitted.term_variables(),
        [vec!["x"], vec!["x", odd], vec!["z", odd]]
    );
    assert!(!fitted.has_intercept());
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_is_a_formula_or_an_error(text in r#"y ~ ([xzab.012é]|[-+*:/^(),"`= ]|log\(|ns\(|I\(|factor\(|hash\(|bins\(|words\(|%in%){0,14}"#) {
        if let Ok(fitted) = Formula::new(text).and_then(|formula| formula.fit(&table())) {
            let loaded: logitron::FittedFormula = serde_json::from_str(&serde_json::to_string(&fitted).unwrap()).unwrap();
            prop_assert_eq!(loaded, fitted);
        }
    }
}
