//! A formula from the label alone.

use logitron::{Formula, Frame, LogisticRegression, Pipeline, Result, SoftmaxRegression};

use super::{assert_refused, formula, patients, read, risks};
use crate::common::Random;

fn orders() -> Frame {
    let mut random = Random::new(1);
    let mut text = String::from(
        "row,order_id,store_id,Unit Price,stars,region,placed,review,currency,returned\n",
    );
    for row in 0..400 {
        let (price, is_late) = (100.0 * random.uniform(), random.uniform() < 0.4);
        let returned = random.uniform() < if is_late { 0.8 } else { price / 400.0 };
        let price = if row % 11 == 0 {
            String::new()
        } else {
            format!("{price:.2}")
        };
        let review = format!(
            "the {} came {} on day {}",
            ["lamp", "desk", "rug"][row % 3],
            ["early", "late"][usize::from(is_late)],
            row % 17
        );
        let (store, stars, region) = (
            random.below(9),
            random.below(5),
            ["north", "south", "west"][random.below(3)],
        );
        text += &format!(
            "{row},A{},{store},{price},{stars},{region},2025-{:02}-{:02},{review},EUR,{returned}\n",
            7 * row,
            1 + row % 12,
            1 + row % 28
        );
    }
    read(&text)
}

#[test]
fn each_kind_of_column_gets_its_term() -> Result<()> {
    let written = Formula::automatic(&orders(), "Returned")?.to_string();
    let (terms, left_out) = written.split_once(" - ").unwrap();
    for term in [
        "ridge(factor(store_id))",
        "s(`Unit Price`",
        "is.na(`Unit Price`)",
        "ridge(stars)",
        "ridge(region)",
        "month(placed)",
        "words(review",
    ] {
        assert!(terms.contains(term), "{written} lacks {term}");
    }
    assert_eq!(left_out, "row - order_id - currency");
    Ok(())
}

#[test]
fn the_printed_formula_gives_the_same_model_and_it_scores_anything_new() -> Result<()> {
    let frame = orders();
    let automatic = Formula::automatic(&frame, "returned")?;
    let typed = formula(&automatic.to_string()).impute().average_unseen();
    let [model, again] = [automatic, typed].map(|formula| {
        Pipeline::new(formula, LogisticRegression::new())
            .fit(&frame)
            .unwrap()
    });
    assert_eq!(risks(&model, &frame), risks(&again, &frame));

    let new = read(
        "store_id,Unit Price,stars,region,placed,review\n77,,3,east,2026-02-01,it came late\n1,20,,,,it came early\n",
    );
    let risks = risks(&model, &new);
    assert!(risks[0] > 0.5 && risks[1] < 0.3, "{risks:?}");
    Ok(())
}

#[test]
fn it_fits_more_than_two_classes() -> Result<()> {
    let frame = patients(300);
    let formula = Formula::automatic_without(&frame, "grade", &["cured"])?;
    let model = Pipeline::new(formula, SoftmaxRegression::new()).fit(&frame)?;
    assert!(model.evaluate(&frame)?.log_loss()? < 0.7, "{model}");
    Ok(())
}

#[test]
fn a_column_that_gives_the_label_away_is_refused() -> Result<()> {
    let labels = || (0..60).map(|row| row % 3 == 0);
    let frame = Frame::new()
        .with("x", (0..60).map(|row| row % 7))?
        .with("left", labels())?;
    let status = frame.clone().with(
        "status",
        labels().map(|left| if left { "gone" } else { "here" }),
    )?;
    assert_refused(
        Formula::automatic(&status, "left"),
        "`status`|gives the label away",
    );
    let refund = labels()
        .zip(1..)
        .map(|(left, row)| if left { f64::from(row) / 7.0 } else { 0.0 });
    assert_refused(
        Formula::automatic(&frame.clone().with("refund", refund)?, "left"),
        "`refund`",
    );
    let last_day = labels().zip(0..).map(|(left, row)| left.then_some(row));
    assert_refused(
        Formula::automatic(&frame.clone().with("last_day", last_day)?, "left"),
        "`last_day`",
    );
    assert_refused(
        Formula::automatic_without(&frame, "left", &["x"]),
        "only identifiers",
    );
    assert_refused(Formula::automatic(&frame, "lft"), "`left`");
    Ok(())
}

#[test]
fn a_dates_trend_stays_level_after_the_last_day() -> Result<()> {
    let days = (0..336).map(|day| format!("2025-{:02}-{:02}", 1 + day / 28, 1 + day % 28));
    let frame = Frame::new()
        .with("day", days)?
        .with("y", (0..336).map(|day| day + day * day % 331 > 330))?;
    let model =
        Pipeline::new(Formula::automatic(&frame, "y")?, LogisticRegression::new()).fit(&frame)?;
    // All three are Mondays in January.
    let risks = risks(&model, &read("day\n2025-01-06\n2026-01-05\n2031-01-06\n"));
    assert!(risks[0] < risks[1] && risks[1] == risks[2], "{risks:?}");
    Ok(())
}
