//! Frames are split as datasets are.

use logitron::{Criterion, Dataset, Folds, Frame, Result};

use super::{assert_refused, exactly, formula, patients, read};

#[test]
fn a_frame_has_the_splits_of_its_dataset() -> Result<()> {
    let frame = patients(90);
    let text =
        |column: &str| Vec::from_iter(frame.column(column).unwrap().map(|cell| cell.to_string()));
    let (x, y) = ([[0.0]; 90], text("cured"));
    let doses = Vec::from_iter(text("dose").iter().map(|dose| dose.parse::<u32>().unwrap()));
    let pairs = [
        (
            Folds::hold_out(0.3).seed(4).stratify_by("cured"),
            Folds::hold_out(0.3).seed(4),
        ),
        (
            Folds::stratified(4).stratify_by("Cured"),
            Folds::stratified(4),
        ),
        (
            Folds::grouped_by(3, "dose").stratify_by("cured"),
            Folds::grouped(3, &doses),
        ),
    ];
    for (by_name, by_values) in pairs {
        assert_eq!(
            by_name.row_numbers(&frame)?,
            by_values.row_numbers(&Dataset::new(&x, &y)?)?
        );
    }
    let [train, test] = Folds::hold_out(0.2).split_once(&frame)?;
    assert_eq!([train.rows(), test.rows()], [72, 18]);
    Ok(())
}

#[test]
fn folds_by_a_column_of_times_train_on_the_past() -> Result<()> {
    let day = |n: usize| format!("2024-{:02}-{:02}", 1 + n * 7 % 12, 1 + n % 28);
    let frame = patients(120).with("day", (0..120).map(day))?;
    let splits = Folds::ordered_by(3, "day").row_numbers(&frame)?;
    for [train, test] in &splits {
        assert!(train.iter().map(|&n| day(n)).max() < test.iter().map(|&n| day(n)).min());
    }
    let measure = |folds: &Folds| {
        exactly(formula("cured ~ dose")).cross_validate(&frame, folds, Criterion::Loss)
    };
    assert_eq!(
        measure(&Folds::ordered_by(3, "day"))?.mean(),
        measure(&Folds::given(splits))?.mean()
    );
    Ok(())
}

#[test]
fn columns_that_cannot_split_a_frame_are_refused() -> Result<()> {
    let frame = patients(40);
    assert_refused(Folds::stratified(3).split(&frame), "stratify_by");
    assert_refused(
        Folds::hold_out(0.2).stratify_by("curd").split(&frame),
        "curd|`cured`",
    );
    assert_refused(Folds::grouped_by(2, "ward").split(&frame), "ward|missing");
    assert_refused(Folds::ordered_by(2, "age").split(&frame), "row 4|missing");
    assert_refused(
        Folds::ordered_by(2, "day").split(&read("day,x\n1/2/2024,1\n2/1/2024,2\n3/1/2024,3\n")),
        "1/2/2024|2024-12-31",
    );
    assert_refused(Folds::hold_out(0.2).split(&Frame::new()), "no rows");
    assert_refused(
        Folds::hold_out(0.5)
            .stratify_by("y")
            .split(&Dataset::new(&[[0.0]; 4], &[0, 0, 1, 1])?),
        "leave out `stratify_by`",
    );
    Ok(())
}
