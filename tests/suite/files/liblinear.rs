use std::fs::{self, File};
use std::process::Command;

use logitron::io::{Class, write_libsvm};
use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, Ensemble, Linear, LinearSvm, LogisticRegression, Model, OneVsAll, OneVsOne,
    SoftmaxRegression,
};

use super::{assert_refused, iris};
use crate::common;

type Plain = Model<i32, Linear<f64>>;
type Binary = Model<i32, Linear<f64, CrossEntropy>>;
type Joined = Model<i32, Ensemble<Linear<f64, CrossEntropy>>>;

/// The irises with the given label for each species, in a folder where LIBLINEAR runs.
struct Bench {
    folder: tempfile::TempDir,
    x: DMatrix<f64>,
    y: Vec<i32>,
}

impl Bench {
    fn new(labels: [i32; 3]) -> Self {
        let (folder, x) = (tempfile::tempdir().unwrap(), iris().features().to_matrix());
        let y: Vec<i32> = (0..150).map(|i| labels[i / 50]).collect();
        write_libsvm(File::create(folder.path().join("data")).unwrap(), &x, &y).unwrap();
        Self { folder, x, y }
    }

    /// `LOGITRON_LIBLINEAR` is what stands before `train` and `predict` in the programs' names, such as `liblinear-`.
    fn run(&self, tool: &str, arguments: &str) {
        let prefix =
            std::env::var("LOGITRON_LIBLINEAR").expect("set LOGITRON_LIBLINEAR to run this test");
        let out = Command::new(prefix + tool)
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(out.status.success(), "{out:?}");
    }

    fn model(&self) -> std::path::PathBuf {
        self.folder.path().join("model")
    }

    fn predict(&self, flags: &str) -> String {
        self.run("predict", &format!("{flags} data model out"));
        fs::read_to_string(self.folder.path().join("out")).unwrap()
    }

    fn assert_labels(&self, labels: logitron::Result<Vec<i32>>) {
        assert_eq!(
            self.predict("-q")
                .lines()
                .map(|line| line.parse().unwrap())
                .collect::<Vec<i32>>(),
            labels.unwrap()
        );
    }

    fn assert_probabilities(&self, classes: &[i32], p: logitron::Result<DMatrix<f64>>) {
        let (text, p) = (self.predict("-b 1"), p.unwrap());
        let mut lines = text.lines().map(|line| {
            line.split_whitespace()
                .skip(1)
                .map(|word| word.parse().unwrap())
        });
        let place = |label: f64| classes.binary_search(&(label as i32)).unwrap();
        let order: Vec<usize> = lines.next().unwrap().map(place).collect();
        let ours: Vec<f64> = p
            .row_iter()
            .flat_map(|row| order.iter().map(move |&k| row[k]))
            .collect();
        common::assert_close(&ours, &lines.flatten().collect::<Vec<f64>>(), 1e-6);
    }
}

const LABELS: [[i32; 3]; 4] = [[-1, -1, 1], [5, 5, 2], [2, 2, 5], [7, -3, 4]];

#[test]
#[ignore = "needs LOGITRON_LIBLINEAR"]
fn models_of_every_liblinear_solver_predict_the_same_here() {
    for bench in LABELS.map(Bench::new) {
        for (solver, bias) in (0..8).flat_map(|solver| [-1.0, 0.0, 2.5].map(|bias| (solver, bias)))
        {
            bench.run("train", &format!("-q -s {solver} -B {bias} data model"));
            let file = fs::read(bench.model()).unwrap();
            bench.assert_labels(Plain::read_liblinear(&file[..]).unwrap().predict(&bench.x));
            if ![0, 6, 7].contains(&solver) {
                assert_refused(Joined::read_liblinear(&file[..]), "no probabilities");
                continue;
            }
            let joined = Joined::read_liblinear(&file[..]).unwrap();
            bench.assert_probabilities(joined.classes(), joined.probabilities(&bench.x));
            match Binary::read_liblinear(&file[..]) {
                Ok(binary) => {
                    bench.assert_probabilities(binary.classes(), binary.probabilities(&bench.x))
                }
                Err(error) => {
                    assert!(joined.classes().len() == 3 && error.to_string().contains("`Ensemble`"))
                }
            }
        }
    }
}

#[test]
#[ignore = "needs LOGITRON_LIBLINEAR"]
fn models_from_here_predict_the_same_in_liblinear() {
    for bench in LABELS.map(Bench::new) {
        let (Bench { x, y, .. }, file) = (&bench, || File::create(bench.model()).unwrap());
        let logistic = LogisticRegression::new().l2(0.01);
        let softmax = SoftmaxRegression::new().l2(0.01).fit(x, y).unwrap();
        softmax.write_liblinear(file()).unwrap();
        bench.assert_labels(softmax.predict(x));
        if softmax.classes().len() == 2 {
            bench.assert_probabilities(softmax.classes(), softmax.probabilities(x));
            let binary = logistic.fit(x, y).unwrap();
            binary.write_liblinear(file()).unwrap();
            bench.assert_probabilities(binary.classes(), binary.probabilities(x));
        }
        let all = OneVsAll::new(logistic).fit(x, y).unwrap();
        all.write_liblinear(file()).unwrap();
        bench.assert_labels(all.predict(x));
        bench.assert_probabilities(all.classes(), all.probabilities(x));
        let svm = OneVsAll::new(LinearSvm::new().l2(0.01)).fit(x, y).unwrap();
        svm.write_liblinear(file()).unwrap();
        bench.assert_labels(svm.predict(x));
    }
}

const FILE: &str =
    "solver_type L2R_LR\nnr_class 2\nlabel 0 1\nnr_feature 2\nbias 2\nw\n0.5 \n-1 \n0.25\n";

#[test]
fn the_score_is_for_the_label_listed_first() {
    let model =
        Model::<Class, Linear<f64>>::read_liblinear(FILE.replace('\n', "\r\n").as_bytes()).unwrap();
    assert_eq!(
        (model.coefficients().as_slice(), model.intercepts()[0]),
        (&[-0.5, 1.0][..], -0.5)
    );
    assert_eq!(model.classes(), ["0", "1"].map(Class::from));
}

#[test]
fn a_damaged_liblinear_file_is_refused() {
    for (from, to, parts) in [
        ("L2R_LR", "L2R_L2LOSS_SVR", "not a known classifier"),
        ("solver_type", "svm_type", "\"svm_type\""),
        ("label 0 1", "label 1 1", "twice"),
        ("nr_class 2", "nr_class 3", "a label"),
        (
            "nr_feature 2",
            "nr_feature 18446744073709551615",
            "3 weights",
        ),
        ("bias 2\n", "", "`bias`"),
        ("-1", "nan", "NaN"),
        ("-1", "-1,5", "a weight"),
    ] {
        assert_refused(
            Plain::read_liblinear(FILE.replace(from, to).as_bytes()),
            parts,
        );
    }
    for end in 0..FILE.len() {
        assert_eq!(
            Plain::read_liblinear(&FILE.as_bytes()[..end])
                .unwrap_err()
                .kind(),
            logitron::ErrorKind::Format
        );
    }
}

#[test]
fn what_liblinear_cannot_hold_is_refused() {
    let (x, logistic) = ([[0.0], [1.0], [2.0]], LogisticRegression::new().l2(0.1));
    assert_refused(
        logistic
            .fit(&x, &["a", "b", "b"])
            .unwrap()
            .write_liblinear(Vec::new()),
        "integers",
    );
    assert_refused(
        logistic
            .fit(&x, &["1", "+1", "1"])
            .unwrap()
            .write_liblinear(Vec::new()),
        "the same integer",
    );
    assert_refused(
        OneVsOne::new(logistic)
            .fit(&x, &[1, 2, 3])
            .unwrap()
            .write_liblinear(Vec::new()),
        "one-vs-one",
    );
}

/// Three classes, whose labels are not in order. On a row of zeros all tie, and on a 1 the last two.
pub const TIED: &str =
    "solver_type L1R_LR\nnr_class 3\nlabel 5 9 2\nnr_feature 1\nbias -1\nw\n0 1 1\n";

#[test]
fn a_tie_goes_where_liblinear_sends_it() {
    let rows = logitron::io::LibsvmReader::new()
        .read_path(crate::files::data("tie.txt"))
        .unwrap()
        .features()
        .to_matrix();
    let binary = fs::read(crate::files::data("tie.model")).unwrap();
    let column = DMatrix::from_column_slice(3, 1, &[0.0, 1.0, -1.0]);
    for (file, x, expected) in [
        (&binary[..], &rows, [1, 1, 0]),
        (TIED.as_bytes(), &column, [5, 9, 5]),
    ] {
        let (model, mut written) = (Plain::read_liblinear(file).unwrap(), Vec::new());
        model.write_liblinear(&mut written).unwrap();
        let json: Plain = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
        let bytes: Plain = postcard::from_bytes(&postcard::to_stdvec(&model).unwrap()).unwrap();
        for model in [
            Plain::read_liblinear(&written[..]).unwrap(),
            json,
            bytes,
            model,
        ] {
            assert_eq!(model.predict(x).unwrap(), expected);
            assert_eq!(
                model.predict_row(x.row(0).transpose().as_slice()).unwrap(),
                &expected[0]
            );
        }
        assert_eq!(
            Joined::read_liblinear(file).unwrap().predict(x).unwrap(),
            expected
        );
    }
    let saved: Binary = logitron::load(common::local("tests/fixtures/v2/tie_order.json")).unwrap();
    assert_eq!(saved.predict(&rows).unwrap(), [1, 1, 0]);
}

#[test]
#[ignore = "needs LOGITRON_LIBLINEAR"]
fn liblinear_breaks_those_ties_alike() {
    let bench = Bench::new(LABELS[0]);
    let binary = [
        crate::files::data("tie.model"),
        crate::files::data("tie.txt"),
    ]
    .map(|path| fs::read_to_string(path).unwrap());
    for ([model, data], expected) in [
        (binary, [1, 1, 0]),
        ([TIED.into(), "0\n0 1:1\n0 1:-1\n".into()], [5, 9, 5]),
    ] {
        fs::write(bench.model(), model)
            .and(fs::write(bench.folder.path().join("data"), data))
            .unwrap();
        bench.assert_labels(Ok(expected.into()));
    }
}
