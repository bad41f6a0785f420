//! Dates and times in a formula.

use super::{assert_refused, features, formula, read};

#[test]
fn each_spelling_of_a_moment_has_the_same_parts() {
    for (cell, format) in [
        ("2024-02-29T14:30:00", ""),
        ("2024-02-29 14:30", ""),
        ("2024-02-29 14:30:00.250-05:00", ""),
        ("2024-02-29T14:30:00Z", ""),
        ("29/02/2024 14:30", ", '%d/%m/%Y %H:%M'"),
        ("2/29/24 2:30 PM", ", '%m/%d/%y %I:%M %p'"),
        ("29 Feb 2024 14h", ", format = '%d %b %Y %Hh'"),
        ("1709217000", ", '%s'"),
        ("2024-02-29T14:30:00", ", '%d.%m.%Y'"),
    ] {
        let terms = formula(&format!(
            "y ~ year(t{format}) + month(t{format}) + weekday(t{format}) + hour(t{format})"
        ));
        assert_eq!(
            features(&terms, &read(&format!("y,t\n0,{cell}\n"))),
            [[2024.0, 2.0, 4.0, 14.0]],
            "{cell}"
        );
    }
    assert_eq!(
        features(
            &formula("y ~ hour(t) + month(d) + month(m, '%Y-%m')"),
            &read("y,t,d,m\n0,09:15,20241231,2024-03\n")
        ),
        [[9.0, 12.0, 3.0]]
    );
}

#[test]
fn days_count_leap_years_hours_and_offsets() {
    let frame = read(
        "y,a,b\n0,2024-02-28,2024-03-01\n1,2024-03-01 18:00,2024-03-01\n0,2024-03-31T00:00+01:00,2024-03-31T07:00+02:00\n",
    );
    assert_eq!(
        features(&formula("y ~ days(a, b)"), &frame),
        [[2.0], [-0.75], [0.25]]
    );
    assert_eq!(
        features(&formula("y ~ days('2024-01-01', a)"), &frame).concat(),
        [58.0, 60.75, 90.0]
    );
    assert_eq!(
        features(&formula("y ~ I(a >= '2024-03-01')"), &frame).concat(),
        [0.0, 1.0, 1.0]
    );
    assert_eq!(
        formula("y ~ factor(weekday(a))")
            .fit(&frame)
            .unwrap()
            .feature_count(),
        2
    );
}

#[test]
fn a_date_is_never_guessed() {
    for (term, cell, parts) in [
        (
            "month(t)",
            "01/02/2024",
            "line 2, row 0, column `t`|give its format",
        ),
        ("month(t)", "45000", "give its format"),
        ("month(t)", "2023-02-29", "no date"),
        (
            "month(t, '%m/%d/%Y')",
            "31/01/2024",
            "no date in the format",
        ),
        ("year(t, '%d/%m/%Y')", "31/01/24", "`%y`"),
        ("weekday(t, '%Y-%m')", "2024-03", "does not say"),
        ("year(t)", "09:15", "does not say"),
        ("hour(t, '%H%M')", "130", "4 digits|leading zeros"),
    ] {
        let frame = read(&format!("y,t\n0,{cell}\n"));
        assert_refused(
            formula(&format!("y ~ {term}"))
                .fit(&frame)
                .and_then(|fitted| fitted.features(&frame)),
            parts,
        );
    }
}

#[test]
fn a_missing_date_gets_the_median_and_a_flag() {
    let frame = read("y,t\n0,2020-05-01\n1,\n0,2022-07-01\n1,2030-01-01\n");
    assert_eq!(
        features(&formula("y ~ year(t) + month(t)").impute(), &frame)[1],
        [2022.0, 7.0, 1.0]
    );
    assert_eq!(
        formula("y ~ year(t)")
            .drop_incomplete()
            .fit(&frame)
            .unwrap()
            .dropped_rows(),
        1
    );
}

#[test]
fn a_date_in_digits_keeps_its_zeros() {
    let frame = read("y,a,b,c\n0,2024.10,0130,030224\n");
    assert_eq!(
        features(
            &formula("y ~ month(a, '%Y.%m') + hour(b, '%H%M') + month(c, '%m%d%y')"),
            &frame
        ),
        [[10.0, 1.0, 3.0]]
    );
}

#[test]
fn equal_dates_are_equal_however_they_are_written() {
    let frame =
        read("y,t\n0,2024-01-01\n1,2024-01-01 00:00:00\n0,2024-01-01T00:00:00\n1,2024-01-02\n");
    assert_eq!(
        features(&formula("y ~ I(t == '2024-01-01')"), &frame).concat(),
        [1.0, 1.0, 1.0, 0.0]
    );
}
