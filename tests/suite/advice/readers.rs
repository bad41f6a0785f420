//! The advice of the readers, and of saved files.

use logitron::io::{LibsvmReader, Spool, TableReader};
use logitron::{
    AnyModel, CrossEntropy, Dataset, Ensemble, Linear, LinearSvm, LogisticRegression, Model,
};

fn reader() -> TableReader {
    TableReader::new()
}

fn lines(header: &str, count: usize, line: fn(usize) -> String) -> Vec<u8> {
    (0..count)
        .fold(format!("{header}\n"), |text, row| text + &line(row) + "\n")
        .into_bytes()
}

#[test]
fn a_doubtful_layout() {
    let t = &b"1 1:5\n0 2:5\n"[..];
    follow!("this is LIBSVM text", reader().read(t) => LibsvmReader::new().read(t), reader().delimiter(b':').header(false).categorical(["x1"]).read(t));
    let t = &b"x:y\n1:a\n2:b\n"[..];
    follow!("only one column was found", reader().header(true).read(t) => reader().delimiter(b':').read(t));
    let t = &b"x,y\n1,a\n2,b\n"[..];
    follow!("no table was found", reader().skip_rows(3).read(t) => reader().skip_rows(0).read(t));
    follow!("rows: set `skip_last_rows` to fewer", reader().skip_last_rows(2).read(t) => reader().skip_last_rows(1).read(t));
    let t = &b"a,,,1\nb,2,3,0\na,4,5,1\nb,6,7,0\n"[..];
    follow!("a title or a row with missing values", reader().read(t) => reader().skip_rows(1).read(t), reader().skip_rows(0).drop_incomplete().read(t));
    let t = &b"0,1,2\n5,6,1\n7,8,0\n"[..];
    follow!("a header or a row of data", reader().read(t) => reader().header(true).read(t), reader().header(false).read(t));
    let t = &b"Report, May, draft\nx,z,y\n1,2,0\n3,4,1\n5,6,0\n"[..];
    follow!("looks like the header", reader().read(t) => reader().skip_rows(1).read(t));
    let t = &b"x,y\n'1',a\n'2',b\n"[..];
    follow!("is in single quotes", reader().read(t) => reader().quote(b'\'').read(t));
    let t = &b"x,,y\n1,5,a\n2,6,b\n"[..];
    follow!("has a value but no name", reader().read(t) => reader().columns(["x"]).label("y").read(t));
    let t = &b"x,y,note\n1,a,seen\n2,b,seen\n3,a\n"[..];
    let y = || reader().label("y").columns(["x"]);
    follow!("a note at the end, set", y().read(t) => y().skip_last_rows(1).read(t));
    follow!("if rows may end early", y().read(t) => y().fill_short_rows().read(t));
    let t = &b"x,y\nin mg\n1,a\n2,b\n3,a\n"[..];
    follow!("a title, set `skip_rows`", reader().read(t) => reader().skip_rows(2).read(t));
    let t = &b"x,y\n1,a\n2,b\nSource,registry\n"[..];
    follow!("If this last row holds totals or a note", reader().read(t) => reader().skip_last_rows(1).read(t));
    let t = &include_bytes!("../../data/total.csv")[..];
    let age = || reader().exclude(["id"]);
    follow!("holds the totals", age().read(t) => age().skip_last_rows(1).read(t), age().skip_last_rows(0).read(t));
}

#[test]
fn a_cell_that_is_no_plain_number() {
    let with = |cell: &str| std::io::Cursor::new(format!("x;y\n{cell};a\n2;b\n3;a\n"));
    let (levels, dropping) = (
        || reader().categorical(["x"]),
        || reader().drop_incomplete(),
    );
    follow!("the value is missing. Fill", reader().read(with("")) => dropping().read(with("")));
    follow!("if it is a proper value", levels().read(with("NA")) => dropping().read(with("NA")), levels().missing([""]).read(with("NA")));
    follow!("which is not a usable value: correct", reader().read(with("inf")) => dropping().missing(["inf"]).read(with("inf")));
    follow!("is not a number, unlike", reader().read(with("-")) => dropping().missing(["-"]).read(with("-")), levels().read(with("-")));
    follow!("is a date or a formatted", reader().read(with("$5")) => reader().amounts(["x"]).read(with("$5")), levels().read(with("$5")));
    follow!("groups its digits", reader().read(with("1 000")) => reader().thousands(' ').read(with("1 000")));
    let comma = |comma| reader().decimal_comma(comma);
    follow!("another decimal mark than the rest", comma(true).read(with("0.5")) => comma(false).read(with("0.5")));
    follow!("decimals or thousands", reader().read(with("1.250")) => comma(false).read(with("1.250")), reader().thousands('.').read(with("1.250")));
    let t = &b"x;z;y\n1.250;0,5;a\n2;3;b\n"[..];
    follow!("if it groups digits", reader().read(t) => reader().thousands('.').read(t));
    let t = &b"z;x;y\n0,5;1.2;a\n2;3;b\n"[..];
    follow!("correct one, or list its column", reader().read(t) => levels().read(t));
    let t = &lines("x,y", 40, |row| format!("{} kg,{}", row % 10, row % 2))[..];
    follow!("numbers with a unit", reader().read(t) => reader().amounts(["x"]).read(t), levels().read(t));
    let t = &b"x,y\na,0\nb,1\nc,0\n12345678901234567,1\n"[..];
    follow!("numbers of over 15 digits", reader().read(t) => levels().read(t));
}

#[test]
fn a_column_in_the_wrong_role() {
    let t = &b"x,y\n1,Yes\n2,yes\n"[..];
    follow!("differ only in letter case", reader().read(t) => reader().merge_spellings(true).read(t), reader().merge_spellings(false).read(t));
    follow!("is the label, so it cannot", reader().columns(["y"]).read(&b"x,y\n1,0\n"[..]) => reader().columns(["y"]).label("x").read(&b"x,y\n1,0\n"[..]));
    let t = &b"x,note,y\n1,,a\n2,,b\n"[..];
    let dropping = || reader().drop_incomplete();
    follow!("rows have a missing cell", dropping().read(t) => dropping().exclude(["note"]).read(t), dropping().columns(["x"]).read(t));
    follow!("twice: list it once", reader().columns(["x", "x"]).read(t) => reader().columns(["x"]).read(t));
    let [few, many] = [50, 10_001].map(|rows| {
        lines("y,id,n", rows, |row| {
            format!("{},guest{row},{row}.5", row % 2)
        })
    });
    let (y, few, many) = (|| reader().label("y"), &few[..], &many[..]);
    follow!("looks like an identifier: leave it out with `exclude` or `columns`, or", y().read(few) => y().exclude(["id"]).read(few), y().categorical(["id"]).read(few));
    follow!("distinct words, and looks", y().read(many) => y().exclude(["id"]).read(many), y().columns(["n"]).read(many));
    follow!("classes, the limit, and look continuous", reader().exclude(["id"]).read(many) => y().exclude(["id"]).read(many));
    let t = &lines("y,age", 50, |row| format!("{},{row}", row % 2))[..];
    follow!("does not look like classes", reader().read(t) => y().read(t));
}

#[test]
fn a_later_file() {
    let train = reader().read(&b"a,b,y\n1,2,0\n2,1,1\n"[..]).unwrap();
    let (t, coded) = (&b"b,a,won\n1,2,0\n2,1,1\n"[..], || {
        reader().coding(train.coding())
    });
    follow!("already fixes the columns", coded().exclude(["won"]).read(t) => coded().read(t));
    follow!("has no column of labels, so it cannot be fitted", Spool::table(&coded(), t) => Spool::table(&coded().label("won"), t));
    let (model, swapped) = (
        LogisticRegression::new()
            .l2(1.0)
            .fit_with(&train.dataset().unwrap())
            .unwrap(),
        reader().read(t).unwrap(),
    );
    follow!("but the model was fitted with", model.predict(&swapped) => model.predict(&coded().read(t).unwrap()), model.predict(swapped.features()));

    let (libsvm, ones, zeros) = (
        LibsvmReader::new,
        &b"1 1:1\n0 2:1\n"[..],
        &b"1 0:1\n0 3:1\n"[..],
    );
    let after = |first: LibsvmReader| libsvm().coding(first.read(ones).unwrap().coding());
    follow!("index 0 occurs", after(libsvm()).read(&zeros[..6]) => after(libsvm().zero_based(true)).read(&zeros[..6]));
    let later = || after(libsvm().zero_based(true));
    follow!("is past the last index", later().read(zeros) => later().drop_unseen_features().read(zeros));
    let fit = |reader: LibsvmReader| {
        LogisticRegression::new()
            .l2(1.0)
            .fit_shards(&[ones, zeros].map(|text| Spool::libsvm(&reader, text).unwrap()))
    };
    follow!("one shard's columns were read with", fit(libsvm()) => fit(libsvm().zero_based(true)));
    let plain = libsvm().read(ones).unwrap();
    follow!("is XGBoost's", libsvm().read(&b"1:2 1:1\n0:3 2:1\n"[..]) => LogisticRegression::new().l2(1.0).fit_with(&plain.dataset().unwrap().weights(&[2.0, 3.0])));
}

#[test]
fn files_that_workers_share_out() {
    let folder = tempfile::tempdir().unwrap();
    let share = |reader: TableReader| {
        let [first, ..] =
            crate::threads::on_all(|_, all| Spool::table_across(&reader, folder.path(), all));
        first
    };
    std::fs::write(folder.path().join("a.csv"), "ward,label\nA,0\nB,1\n").unwrap();
    std::fs::write(folder.path().join("b.csv"), "ward,label\n1,0\n2,1\n").unwrap();
    follow!("has words in some parts", share(reader()) => share(reader().categorical(["ward"])));
    std::fs::write(
        folder.path().join("b.csv"),
        "ward,label\n".to_owned() + &"A,0\nB,1\n".repeat(50_000) + "A,2\n",
    )
    .unwrap();
    follow!("only its first or last row has", share(reader()) => share(reader().skip_last_rows(0)), share(reader().skip_last_rows(1)));
}

#[test]
fn a_model_of_another_type() {
    let file =
        &b"solver_type L2R_LR\nnr_class 3\nlabel 1 2 3\nnr_feature 1\nbias -1\nw\n1 2 3\n"[..];
    type Binary = Model<i32, Linear<f64, CrossEntropy>>;
    follow!("are one-vs-all: read", Binary::read_liblinear(file) => Model::<i32, Ensemble<Linear<f64, CrossEntropy>>>::read_liblinear(file));
    let file =
        &b"solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 2\nnr_feature 1\nbias -1\nw\n1\n"[..];
    follow!("gives no probabilities: read", Binary::read_liblinear(file) => Model::<i32, Linear<f64>>::read_liblinear(file));

    let (x, y) = ([[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1]);
    let svm = LinearSvm::new().l2(0.1).fit(&x, &y).unwrap();
    let (calibrated, any) = (
        AnyModel::from(svm.calibrated(&Dataset::new(&x, &y).unwrap()).unwrap()),
        AnyModel::from(svm),
    );
    follow!("not known to be log-odds", any.probabilities(&x) => any.scores(&x), calibrated.probabilities(&x));
}
