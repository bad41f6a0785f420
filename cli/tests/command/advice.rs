//! Errors: their status, their cause, and the flags that they name.

use crate::folder::{Folder, assert_has};

#[test]
fn a_flag_that_cannot_be_honoured_is_refused() {
    let folder = Folder::new();
    folder.write("noted.csv", "dose,cured,note\n0,no,seen\n1,yes,seen\n");
    folder.write("numbered.csv", "dose,cured\n0,0\n1,1\n");
    for (flags, cause) in [
        (
            "trial.csv --weight n --test numbered.csv",
            "none of its labels",
        ),
        ("--rate 0.1", "--rate needs"),
        ("--steps 5", "--steps needs"),
        ("--seed 1", "--seed need"),
        ("--model pocket --l2 1", "takes no"),
        ("--model svm --inference", "need --model logistic"),
        ("--l1 0.1,0.2", "falling"),
        ("iris.csv --firth --strategy ova", "two classes"),
        ("trial.csv --link probit --firth", "with the logit link"),
        ("trial.csv --model svm --link probit", "--link and"),
        ("trial.csv --order no,yes", "--order needs"),
        ("iris.csv --model ordinal", "is unclear"),
        ("iris.csv --model ordinal --strategy ova", "take no"),
        ("trial.csv --robust hc0", "needs --inference"),
        (
            "trial.csv --formula cured~dose --cv 2 --robust hc0",
            "needs --inference",
        ),
        ("trial.csv --cluster n", "needs --inference or --cv"),
        (
            "trial.csv --load model.json --average-unseen",
            "cannot be used",
        ),
        ("trial.csv --weight n --event cured", "\"cured\""),
        ("trial.csv --strata n --f32", "takes no --f32"),
        ("iris.csv --stream --model ordinal", "in memory"),
        ("iris.csv --zero-based true", "read as a table"),
        ("small.txt --label y", "read as LIBSVM"),
        ("small.txt --drop-unseen-features", "needs --test"),
        ("small.txt --load model.json --l2 1", "cannot be used"),
        (
            "iris.csv --columns petal_width --label sepal_length",
            "continuous",
        ),
        ("noted.csv", "the column `note`"),
        ("absent.csv", "absent.csv"),
    ] {
        let error = folder.fit(flags).expect_err(flags);
        assert!(error.contains(cause), "{flags}: {error}");
    }
}

#[test]
fn a_wrong_call_ends_with_2_and_bad_data_with_1() {
    let folder = Folder::new();
    for (line, status) in [
        ("fit trial.csv --colour red", 2),
        ("fit trial.csv --rate 1", 2),
        ("fit trial.csv --l2 -1", 2),
        ("fit iris.csv", 1),
        ("fit absent.csv", 1),
        ("predict trial.csv trial.csv", 1),
        ("fit --help", 0),
    ] {
        let ending = folder.run(line);
        assert_eq!(
            (ending.status, ending.out.is_empty()),
            (status, status != 0),
            "{line}"
        );
    }
}

#[test]
fn the_librarys_advice_names_flags() {
    let folder = Folder::new();
    let spelt = "x,y\n1,yes\n2,Yes\n3,no\n0,no\n";
    for (table, flags, advice) in [
        ("x,y\n1,a\n2,b\n", "", "--cv 5"),
        ("x,y\n1,a\n,b\n", "", "--drop-incomplete"),
        ("x,y\n1,a\n,b\n3,a\n", "--formula y~x", "--impute"),
        (spelt, "", "--merge-spellings"),
        ("x,y\n$1,a\n$2,b\n", "", "--amounts"),
        ("x,y\n1,a\n2\n", "", "--fill-short-rows"),
        ("x,y\n1,bad\n2,good\n3,bad\n", "--threshold 0.3", "--event"),
        (
            "x,y\n1,low\n2,mid\n3,top\n0,mid\n",
            "--model ordinal",
            "--order",
        ),
        ("x,y\n1,a\n2,b\n3,a\n", "--tolerance -1", "--tolerance"),
        (
            "x,y\n1,a\n2,b\n3,a\n4,a\n",
            "--optimizer lbfgs --max-iterations 1",
            "--allow-unconverged",
        ),
        (
            "x,w,y\n1,40,a\n2,30,b\n3,9,a\n4,2,b\n",
            "--weight w --cv 2",
            "--weights-are",
        ),
    ] {
        folder.write("table.csv", table);
        let message = folder.refusal(&format!("fit table.csv {flags}"));
        assert_has(&message, advice);
        let is_of_the_library = |name: &str| name.contains(['_', '(', ':']);
        assert!(
            !message.split('`').skip(1).step_by(2).any(is_of_the_library),
            "{message}"
        );
    }
}

#[test]
fn a_column_that_has_an_options_name_keeps_it() {
    let folder = Folder::new();
    for name in ["weight", "label", "order", "skip_rows"] {
        folder.write("table.csv", format!("{name},y\n1,a\n,b\n"));
        assert_has(
            &folder.refusal("fit table.csv --label y"),
            &format!("column `{name}`"),
        );
    }
}

#[test]
fn each_subcommands_help_starts_with_an_example() {
    let folder = Folder::new();
    for name in ["fit", "predict", "test", "show", "export", "completions"] {
        let help = folder.printed(&format!("{name} --help"));
        assert!(
            help.starts_with(&format!("Example:\n  logitron {name} ")),
            "{help}"
        );
    }
}

#[test]
fn each_shell_completes_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(
            &Folder::new().printed(&format!("completions {shell}")),
            "bad-rows",
        );
    }
}
