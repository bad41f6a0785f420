//! Splits and cross-validation.

use logitron::ErrorKind::*;
use logitron::nalgebra::DMatrix;
use logitron::{Dataset, Folds, OneVsOne, Perceptron, Truth};
use proptest::prelude::*;

use super::{SAMPLE, assert_refused};
use crate::common::{assert_close, seeded};

/// A column that holds each row's number.
fn numbered(rows: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, 1, |row, _| row as f64)
}

/// The numbers of each split's rows.
fn splits<L: logitron::Label>(folds: &Folds, data: &Dataset<'_, f64, L>) -> Vec<[Vec<usize>; 2]> {
    let numbers = |part: Dataset<'_, f64, L>| {
        part.features()
            .to_matrix()
            .iter()
            .map(|&row| row as usize)
            .collect()
    };
    folds
        .split(data)
        .unwrap()
        .into_iter()
        .map(|parts| parts.map(numbers))
        .collect()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn folds_divide_the_weighted_rows_and_each_class_evenly(
        sizes in prop::collection::vec(3..25_usize, 2..5), k in 2..6_usize, share in 0.2..0.6, seed: u64,
    ) {
        // Each class's first row has no weight.
        let rows = || sizes.iter().enumerate().flat_map(|(class, &size)| (0..=size).map(move |n| (class, f64::from(n > 0))));
        let (y, weights): (Vec<usize>, Vec<f64>) = rows().unzip();
        let (x, kept): (_, Vec<usize>) = (numbered(y.len()), (0..y.len()).filter(|&row| weights[row] > 0.0).collect());
        let data = Dataset::new(&x, &y).unwrap().weights(&weights);
        for (folds, count, share) in [(Folds::stratified(k), k, 1.0 / k as f64), (Folds::hold_out(share), 1, share)] {
            let (splits, mut tested) = (splits(&folds.seed(seed), &data), vec![0; y.len()]);
            prop_assert_eq!(splits.len(), count);
            for [train, test] in splits {
                prop_assert!(train.len() + test.len() == kept.len());
                prop_assert!(kept.iter().all(|row| train.contains(row) != test.contains(row)));
                for (class, &size) in sizes.iter().enumerate() {
                    let own = test.iter().filter(|&&row| y[row] == class).count();
                    prop_assert!((own as f64 - share * size as f64).abs() < 1.0);
                }
                test.iter().for_each(|&row| tested[row] += 1);
            }
            prop_assert!(count == 1 || kept.iter().all(|&row| tested[row] == 1));
        }
    }
}

#[test]
fn grouped_folds_keep_groups_whole_in_a_view_with_zero_weights() {
    let (x, view) = (numbered(90), (5..90).rev().collect::<Vec<_>>());
    let data = Dataset::new(&x, &SAMPLE.y)
        .unwrap()
        .weights(&SAMPLE.weights)
        .select_rows(&view)
        .unwrap();
    let groups: Vec<usize> = view.iter().map(|&row| SAMPLE.groups[row]).collect();
    let splits = splits(&Folds::grouped(4, &groups), &data);
    for [train, test] in &splits {
        assert!(
            train
                .iter()
                .all(|&a| test.iter().all(|&b| SAMPLE.groups[a] != SAMPLE.groups[b]))
        );
        assert!(test.len().abs_diff(splits[0][1].len()) <= 1);
    }
    let tested: usize = splits.iter().map(|[_, test]| test.len()).sum();
    assert_eq!(
        tested,
        SAMPLE.weights[5..]
            .iter()
            .filter(|&&weight| weight > 0.0)
            .count()
    );
}

#[test]
fn the_seed_alone_decides_the_split() {
    let x = numbered(90);
    let data = Dataset::new(&x, &SAMPLE.y).unwrap();
    for folds in [
        Folds::stratified(3),
        Folds::hold_out(0.3),
        Folds::grouped(3, &SAMPLE.groups),
    ] {
        let [first, again, other] = [1, 1, 2].map(|seed| splits(&folds.clone().seed(seed), &data));
        assert!(first == again && first != other);
        let once = folds.seed(1).split_once(&data).unwrap();
        assert_eq!(
            once.map(|part| part
                .features()
                .to_matrix()
                .iter()
                .map(|&x| x as usize)
                .collect::<Vec<_>>()),
            first[0]
        );
    }
}

#[test]
fn the_mean_over_unequal_folds_is_that_of_the_pooled_rows() {
    let data = SAMPLE.binary().weights(&SAMPLE.weights);
    let positive =
        |part: &Dataset<'_, f64, usize>| Truth::of(part)?.accuracy(&vec![1; part.rows()]);
    let share = Folds::grouped(7, &SAMPLE.groups)
        .cross_validate(&data, |_, test| positive(test))
        .unwrap();
    let pooled = SAMPLE
        .weights
        .iter()
        .zip(&SAMPLE.y)
        .map(|(v, &y)| v * y as f64)
        .sum::<f64>();
    assert_close(
        &[share.mean()],
        &[pooled / SAMPLE.weights.iter().sum::<f64>()],
        1e-12,
    );

    let (x, folds) = (numbered(4), Folds::stratified(4));
    let data = Dataset::new(&x, &[0, 0, 1, 1]).unwrap();
    let row = folds
        .cross_validate(&data, |_, test| Ok(test.features().to_matrix()[0]))
        .unwrap();
    assert_close(
        &[row.mean(), row.standard_error().unwrap()],
        &[1.5, (5.0_f64 / 3.0 / 4.0).sqrt()],
        1e-12,
    );
    assert_eq!(format!("{row:.2}"), "1.50 ± 0.65");
}

#[test]
fn any_learner_is_cross_validated_as_by_a_plain_loop() {
    let accuracy = |train: &Dataset<'_, f64, usize>, test: &Dataset<'_, f64, usize>| {
        Truth::of(test)?.accuracy(
            &OneVsOne::new(Perceptron::new())
                .fit_with(train)?
                .predict(&test.features())?,
        )
    };
    let (folds, data) = (Folds::stratified(3), SAMPLE.multinomial());
    let expected: Vec<f64> = folds
        .split(&data)
        .unwrap()
        .iter()
        .map(|[a, b]| accuracy(a, b).unwrap())
        .collect();
    assert_eq!(
        folds.cross_validate(&data, accuracy).unwrap().folds(),
        expected
    );
}

#[test]
fn impossible_splits_are_refused_with_the_cause() {
    let x = numbered(6);
    let data = Dataset::new(&x, &["a", "a", "a", "b", "b", "rare"]).unwrap();
    assert_refused(
        Folds::stratified(2).split(&data),
        Classes,
        "class \"rare\" has no rows to train on",
    );
    assert_refused(
        Folds::grouped(3, &[0, 1, 2, 1, 1, 0]).split(&data),
        Classes,
        "class \"b\"",
    );
    assert_refused(
        Folds::grouped(3, &[0, 1, 0, 1, 0, 1]).split(&data),
        InvalidSetting,
        "2 groups",
    );
    assert_refused(
        Folds::grouped(2, &[0, 1]).split(&data),
        Shape,
        "one group for each row",
    );
    for k in [0, 1, 7, usize::MAX] {
        assert_refused(Folds::stratified(k).split(&data), InvalidSetting, "6 rows");
    }
    for share in [0.0, 0.01, 0.99, 1.0, 25.0, -0.5, f64::NAN, f64::INFINITY] {
        assert_refused(Folds::hold_out(share).split(&data), InvalidSetting, "share");
    }
    assert_refused(
        Folds::stratified(2).split(&data.select_rows(&[]).unwrap()),
        Shape,
        "no rows",
    );
    assert_refused(
        Folds::stratified(2).cross_validate(&SAMPLE.binary(), |_, _| Ok(f64::NAN)),
        InvalidValue,
        "fold 0",
    );

    let (x, y) = (
        numbered(20_000),
        (0..20_000).map(|row| row % 2).collect::<Vec<_>>(),
    );
    assert_refused(
        Folds::stratified(20_000).split(&Dataset::new(&x, &y).unwrap()),
        TooLarge,
        "cross_validate",
    );
}

/// Five rows to a patient, of whom the first 6 of 40 are ill.
#[test]
fn grouped_folds_share_out_a_rare_class() {
    let (x, patients) = ([[1.0]; 200], Vec::from_iter((0..200).map(|row| row / 5)));
    let ill: Vec<bool> = patients.iter().map(|&patient| patient < 6).collect();
    for seed in 0..100 {
        for [_, test] in Folds::grouped(5, &patients)
            .seed(seed)
            .split(&Dataset::new(&x, &ill).unwrap())
            .unwrap()
        {
            let cases = test.labels().filter(|&&ill| ill).count();
            assert!(
                [5, 10].contains(&cases) && (35..=45).contains(&test.rows()),
                "seed {seed}"
            );
        }
    }
}

#[test]
#[ignore = "takes many seconds"]
fn counts_are_split_as_copies_of_their_rows_are() {
    // Admissions by sex and department: 24 rows for 4,526 applicants (Bickel, Hammel and O'Connell 1975).
    let counts = [
        512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391, 138, 279, 131, 244, 53, 138, 94,
        299, 22, 351, 24, 317,
    ];
    let x = DMatrix::from_fn(24, 6, |row, j| {
        f64::from(if j == 0 {
            row / 2 % 2 == 1
        } else {
            row / 4 == j
        })
    });
    let (y, weights): (Vec<bool>, Vec<f64>) = (0..24)
        .map(|row| (row % 2 == 0, counts[row] as f64))
        .unzip();
    let rows = Dataset::new(&x, &y).unwrap();
    let copies = rows
        .select_rows(
            &(0..24)
                .flat_map(|row| vec![row; counts[row]])
                .collect::<Vec<_>>(),
        )
        .unwrap();
    let (table, learner) = (rows.weights(&weights), logitron::LogisticRegression::new());
    let [split, copied] =
        [(&table, Folds::counts(5)), (&copies, Folds::stratified(5))].map(|(data, folds)| {
            learner
                .tune(data, &logitron::Grid::lasso(), &folds.seed(3))
                .unwrap()
        });
    for (split, copied) in split.curve().iter().zip(copied.curve()) {
        assert_close(split.folds(), copied.folds(), 1e-3);
    }
    assert!(split.best().coefficients()[5] < -3.0);

    // The views carry their shares, also into folds of their own.
    let accuracy = |train: &Dataset<'_, f64, bool>, test: &Dataset<'_, f64, bool>| {
        Truth::of(test)?.accuracy(&learner.fit_with(train)?.predict(&test.features())?)
    };
    let [split, copied] =
        [(&table, Folds::counts(5)), (&copies, Folds::stratified(5))].map(|(data, folds)| {
            folds
                .cross_validate(&folds.split_once(data).unwrap()[0], accuracy)
                .unwrap()
        });
    assert_close(split.folds(), copied.folds(), 1e-12);
    let rare = Dataset::new(&[[0.0]; 3], &[0, 0, 1])
        .unwrap()
        .weights(&[1e9, 1e9, 500.0]);
    assert!(
        Folds::counts(5)
            .row_numbers(&rare)
            .unwrap()
            .iter()
            .flatten()
            .all(|rows| *rows == [0, 1, 2])
    );
    assert_eq!(
        Folds::counts(3)
            .split(&table.weights(&[1e300; 24]))
            .unwrap()
            .len(),
        3
    );
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn folds_by_time_train_on_all_of_the_past_and_nothing_else(times in prop::collection::vec(0..9_u8, 1..30), k in 1..6_usize) {
        // Each time has both classes.
        let (times, y): (Vec<u8>, Vec<bool>) = times.iter().flat_map(|&time| [(time, false), (time, true)]).unzip();
        let x = numbered(y.len());
        let (data, folds) = (Dataset::new(&x, &y).unwrap(), Folds::by_time(k, &times));
        if times.iter().collect::<std::collections::BTreeSet<_>>().len() <= k {
            assert_refused(folds.split(&data), InvalidSetting, "distinct times");
            return Ok(());
        }
        let numbers = folds.row_numbers(&data).unwrap();
        prop_assert_eq!((numbers.len(), &splits(&folds, &data)), (k, &numbers));
        for [train, test] in &numbers {
            let start = test.iter().map(|&row| times[row]).min().unwrap();
            prop_assert!((0..y.len()).filter(|&row| times[row] < start).eq(train.iter().copied()));
        }
        prop_assert_eq!(numbers[0][0].len() + numbers.iter().map(|[_, test]| test.len()).sum::<usize>(), y.len());
    }
}

#[test]
fn folds_rebuilt_from_their_row_numbers_tune_alike() {
    let (data, folds) = (
        SAMPLE.binary().weights(&SAMPLE.weights),
        Folds::stratified(4).seed(2),
    );
    let given = Folds::given(folds.row_numbers(&data).unwrap());
    let tune = |folds| {
        logitron::LogisticRegression::new()
            .tune(&data, &logitron::Grid::l2([1.0, 0.1]), folds)
            .unwrap()
    };
    assert_eq!(tune(&given).curve(), tune(&folds).curve());

    let data = Dataset::new(&[[1.0]; 4], &[0, 1, 0, 1]).unwrap();
    for (splits, kind, words) in [
        (vec![], InvalidSetting, "no folds"),
        (vec![[vec![0, 1], vec![1]]], InvalidSetting, "tests row 1"),
        (vec![[vec![0, 1], vec![]]], InvalidSetting, "tests no row"),
        (vec![[vec![0, 1], vec![4]]], Shape, "row 4"),
        (vec![[vec![0, 2], vec![1]]], Classes, "fold 0: class"),
    ] {
        assert_refused(Folds::given(splits).split(&data), kind, words);
    }
    assert_refused(
        Folds::by_time(1, &[0, 0, 1, 1]).seed(1).split(&data),
        Unsupported,
        "`seed`",
    );
}

#[test]
fn six_ill_patients_of_forty_give_every_fold_an_auc() {
    use logitron::io::TableReader;
    let read = |reader: TableReader| {
        reader
            .read_path(crate::common::local("tests/data/groups.csv"))
            .unwrap()
    };
    let (table, patients) = (
        read(TableReader::new().exclude(["g"])),
        read(TableReader::new().label("g")),
    );
    for seed in 0..100 {
        let (folds, grid) = (
            Folds::grouped(5, patients.labels()).seed(seed),
            logitron::Grid::l2([0.1]),
        );
        let tuned = logitron::LogisticRegression::new().tune_by(
            &table.dataset().unwrap(),
            &grid,
            &folds,
            logitron::Criterion::OneMinusAuc,
        );
        assert_eq!(tuned.unwrap().curve()[0].folds().len(), 5);
    }
}

#[test]
fn a_free_column_that_separates_a_fold_is_blamed_on_its_factor() {
    let reader = logitron::io::TableReader::new().columns(["x0", "x1", "x2", "rare"]);
    let table = reader
        .read_path(crate::common::local("tests/data/cv.csv"))
        .unwrap();
    let tune = |factor: f64| {
        let learner = logitron::LogisticRegression::new().penalty_factors([1.0, 1.0, 1.0, factor]);
        learner.tune(
            &table.dataset().unwrap(),
            &logitron::Grid::lasso(),
            &Folds::stratified(5),
        )
    };
    assert_refused(tune(0.0), Separation, "factor");
    tune(0.1).unwrap();
}
