//! No flag is ignored: each one changes the outcome of a call, or is refused.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::folder::Folder;

/// They change how a job is done, and not its result. Each has a test of its own below.
const OF_RUNNING: [&str; 3] = ["--help", "--threads", "--repeat"];

/// With values that disagree with how the files are written.
const READING: &[&str] = &[
    "--format parquet",
    "--missing 1",
    "--delimiter ;",
    "--decimal-comma true",
    "--thousands .",
    "--quote p",
    "--without-quotes",
    "--header false",
    "--skip-rows 1",
    "--skip-last-rows 9",
    "--encoding utf-16le",
];

/// A table whose rows have levels, numbers, weights, sets and times. Quotes stand around its header.
fn visits(label: impl Fn(usize) -> &'static str) -> String {
    let row = |row: usize| {
        let (plan, x, z) = (
            ["p", "q", "r"][row % 3],
            (row * 7 % 11) as f64 / 3.0,
            row * 5 % 13,
        );
        let class = (row * 7 % 11 + row % 3 + row * 3 % 7 + z / 4) / 5;
        format!(
            "{plan},{x},{z},{},{},{}\n",
            1 + row % 2,
            row / 6,
            label(class)
        )
    };
    format!(
        "\"plan\",\"x\",\"z\",\"n\",\"set\",\"y\"\n{}",
        String::from_iter((0..120).map(row))
    )
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write(
        "two.csv",
        visits(|class| ["0", "1"][usize::from(class >= 2)]),
    );
    folder.write("three.csv", visits(|class| ["1", "2", "3"][class.min(2)]));
    let row = |row: usize| {
        format!(
            "{} 1:{} 2:{} 3:1.5\n",
            usize::from(row % 5 + row % 7 + row % 3 > 6),
            row % 5,
            row % 7
        )
    };
    folder.write("two.libsvm", String::from_iter((0..120).map(row)));
    folder.write(
        "gaps.csv",
        folder.read("two.csv") + "p,,1,1,0,1\nq,,1,1,0,0\n",
    );
    folder.write(
        "short.csv",
        folder.read("two.csv").replacen("\"y\"", "y,note", 1),
    );
    folder.write(
        "prices.csv",
        folder
            .read("two.csv")
            .replace("p,", "p,$")
            .replace("q,", "q,$")
            .replace("r,", "r,$"),
    );
    folder.write("spelt.csv", folder.read("two.csv") + "P,1,1,1,0,1\n");
    folder.write(
        "pairs.csv",
        "set,x,n,y\n1,1,3,1\n1,0,3,0\n2,0,2,1\n2,1,2,0\n",
    );
    folder.write("unseen.csv", "plan,y\ns,1\np,0\n");
    folder.write("wider.libsvm", "1 1:1 9:1\n0 2:1\n");
    for (name, flags) in [
        ("table", "two.csv --columns plan,x,z --label y"),
        ("formula", "two.csv --formula y~plan+x+z"),
        ("balanced", "two.csv --formula y~plan+x+z --balanced"),
        ("three", "three.csv --formula y~plan+x+z --l2 0.1"),
        (
            "cased",
            "spelt.csv --formula y~plan --l2 0.1 --merge-spellings false",
        ),
        ("libsvm", "two.libsvm --l2 0.1"),
    ] {
        folder.printed(&format!("fit {flags} --save {name}.json"));
    }
    folder
}

/// All that a call prints or writes, but for its times. `None` if it fails.
fn outcome(folder: &Folder, line: &str) -> Option<String> {
    let ending = folder.run(line);
    let mut text = match serde_json::from_str::<Value>(&ending.out) {
        Ok(Value::Object(mut object)) => {
            object.remove("fit_seconds");
            Value::Object(object).to_string()
        }
        _ => ending
            .out
            .lines()
            .filter(|line| !line.starts_with("time "))
            .collect(),
    };
    text += &format!("{}{}", folder.path("out").exists(), ending.notes);
    _ = std::fs::remove_file(folder.path("out"))
        .or_else(|_| std::fs::remove_dir_all(folder.path("out")));
    (ending.status == 0).then_some(text)
}

fn name(flag: &str) -> &str {
    flag.split(' ').next().unwrap()
}

/// Tries each of `flags` on each of `calls`, and each of `pairs`' flags on its own call, which it has to change without failing.
/// Between them they must have every flag that the help lists.
fn check(subcommand: &str, calls: &[&str], flags: &[&str], pairs: &[(&str, &str)]) {
    let folder = folder();
    let outcome = |call: &str, flag: &str| outcome(&folder, &format!("{subcommand} {call} {flag}"));
    let mut ignored = Vec::new();
    for call in calls {
        let plain = outcome(call, "");
        assert!(
            plain.is_some(),
            "{call}: {}",
            folder.refusal(&format!("{subcommand} {call}"))
        );
        ignored.extend(
            flags
                .iter()
                .filter(|flag| outcome(call, flag) == plain)
                .map(|flag| format!("{call} {flag}")),
        );
    }
    for (call, flag) in pairs {
        let with_it = outcome(call, flag);
        assert!(
            with_it.is_some(),
            "{call} {flag}: {}",
            folder.refusal(&format!("{subcommand} {call} {flag}"))
        );
        ignored.extend((with_it == outcome(call, "")).then(|| format!("{call} {flag}")));
    }
    assert!(
        ignored.is_empty(),
        "the last flag is ignored in:\n{}",
        ignored.join("\n")
    );

    let help = folder.printed(&format!("{subcommand} --help"));
    let listed = help
        .lines()
        .filter_map(|line| line.get(6..).filter(|rest| rest.starts_with("--")))
        .map(name);
    let tried = flags
        .iter()
        .chain(pairs.iter().map(|(_, flag)| flag))
        .map(|flag| name(flag));
    assert_eq!(
        BTreeSet::from_iter(listed),
        BTreeSet::from_iter(
            tried.chain(
                OF_RUNNING
                    .into_iter()
                    .take(2 + usize::from(subcommand == "fit"))
            )
        )
    );
}

#[test]
fn no_flag_of_fit_is_ignored() {
    let calls = [
        "two.csv --json --l2 0.01",
        "two.csv --json --l2 0.01 --stream",
        "two.csv --json --l2 0.01 --formula y~plan+x+z",
        "two.csv --json --formula y~plan+x+z --inference",
        "two.csv --json --formula y~plan+x+z --strata set --l2 0.01",
        "two.csv --json --model perceptron --steps 41",
        "two.libsvm --json --l1 0.1,0.011,0.01,0.001 --cv 3",
        "three.csv --json --l2 0.01 --model ordinal",
        "three.csv --json --l2 0.01 --model svm --formula y~plan+x+z",
        "two.csv --json --load formula.json",
        "two.csv --json --formula y~plan+x+s(z)+(1|set)",
    ];
    let flags = [
        "--label plan",
        "--event 0",
        "--columns x",
        "--exclude x",
        "--categorical x",
        "--weight n",
        "--weights-are sampling",
        "--formula y~x",
        "--auto",
        "--pool-rare 50",
        "--group-terms",
        "--trials n",
        "--strata set",
        "--cluster set",
        "--time set",
        "--calibrate",
        "--model least-squares",
        "--link probit",
        "--strategy ovo",
        "--order 3,2,1",
        "--balanced",
        "--bounds x=..0",
        "--no-intercept",
        "--firth",
        "--stratum-weights",
        "--row-counts",
        "--l2 0.3",
        "--l1 0.02",
        "--lasso",
        "--alpha 0.5",
        "--max-non-zero 1",
        "--groups 2,1",
        "--penalty-factor x=0",
        "--cv 3",
        "--criterion auc",
        "--one-standard-error",
        "--seed 4",
        "--threshold 0.2",
        "--recall 0.9",
        "--precision 0.9",
        "--costs 1,9",
        "--inference",
        "--robust hc3",
        "--allow-imputed",
        "--save out",
        "--test two.csv",
        "--plot out",
        "--load table.json",
        "--optimizer lbfgs",
        "--rate 0.01",
        "--steps 2",
        "--max-iterations 1",
        "--f32",
        "--stream",
        "--memory-limit 1",
        "--zero-based true",
        "--drop-unseen-features",
    ];
    let formula = "two.csv --json --formula y~plan+x+z";
    let tuned = "two.csv --json --formula y~plan+x+z --cv 3";
    let strata = "pairs.csv --json --formula y~x --strata set --weight n";
    let pairs = [
        ("two.csv", "--json"),
        ("gaps.csv --json", "--impute"),
        ("gaps.csv --json", "--drop-incomplete"),
        ("gaps.csv --json --impute --inference", "--allow-imputed"),
        ("short.csv --json --exclude note", "--fill-short-rows"),
        ("prices.csv --json", "--amounts x"),
        ("spelt.csv --json", "--merge-spellings true"),
        (
            "two.csv --json --formula y~plan --test unseen.csv",
            "--average-unseen",
        ),
        (
            "two.libsvm --json --l2 0.1 --test wider.libsvm",
            "--drop-unseen-features",
        ),
        ("two.csv --json --l2 0.1", "--standardize"),
        ("two.csv --json --l2 0.1 --formula y~x", "--raw-units"),
        (
            "two.csv --json --l1 0.01 --formula y~plan+x",
            "--group-terms",
        ),
        ("two.csv --json --lasso", "--alpha 0.5"),
        ("two.csv --json --lasso", "--max-non-zero 1"),
        (
            "two.csv --json --optimizer sgd --rate 0.001 --steps 50",
            "--cyclic",
        ),
        (
            "two.csv --json --optimizer lbfgs --max-iterations 1",
            "--allow-unconverged",
        ),
        ("two.csv --json", "--tolerance 0.1"),
        ("two.csv --json", "--layout csc"),
        (formula, "--calibrate"),
        (formula, "--costs 1,9"),
        (formula, "--precision 0.9"),
        (tuned, "--time set"),
        (tuned, "--cluster set"),
        (tuned, "--criterion error"),
        (tuned, "--one-standard-error"),
        (strata, "--stratum-weights"),
        (strata, "--row-counts"),
    ];
    check("fit", &calls, &[&flags, READING].concat(), &pairs);
}

/// The flags of `predict` and `test` that matter only for a file that is written in some way.
const LATER_FILES: &[(&str, &str)] = &[
    ("table.json gaps.csv", "--drop-incomplete"),
    ("formula.json gaps.csv", "--drop-incomplete"),
    ("formula.json short.csv", "--fill-short-rows"),
    ("formula.json prices.csv", "--amounts x"),
    ("cased.json spelt.csv", "--merge-spellings true"),
    ("libsvm.json wider.libsvm", "--drop-unseen-features"),
];

const MODELS: [&str; 4] = [
    "table.json two.csv",
    "formula.json two.csv",
    "three.json three.csv",
    "libsvm.json two.libsvm",
];

#[test]
fn no_flag_of_predict_is_ignored() {
    let flags = [
        "--event 1",
        "--threshold 0.1",
        "--keep x",
        "--top 1",
        "--reasons 1",
        "--unbalanced",
        "--to jsonl",
        "--json",
        "--output out",
        "--zero-based true",
    ];
    let pairs = [
        ("formula.json two.csv --reasons 1", "--event 0"),
        ("balanced.json two.csv", "--unbalanced"),
        ("formula.json gaps.csv", "--bad-rows blank"),
    ];
    check(
        "predict",
        &MODELS,
        &[&flags, READING].concat(),
        &[&pairs, LATER_FILES].concat(),
    );
}

#[test]
fn no_flag_of_test_is_ignored() {
    let flags = [
        "--event 0",
        "--threshold 0.1",
        "--label n",
        "--weight n",
        "--against balanced.json",
        "--level 0.5",
        "--json",
        "--plot out",
        "--zero-based true",
    ];
    check("test", &MODELS, &[&flags, READING].concat(), LATER_FILES);
}

#[test]
fn no_flag_of_show_or_export_is_ignored() {
    check(
        "show",
        &["table.json", "three.json"],
        &["--largest 1", "--json"],
        &[],
    );
    check(
        "export",
        &["table.json --to csv"],
        &["--output out"],
        &[("libsvm.json", "--to liblinear")],
    );
}

#[test]
fn repeat_goes_on_fitting() {
    let folder = Folder::new();
    let mut endless = folder
        .command(&format!("fit trial.csv --repeat {}", u32::MAX))
        .spawn()
        .unwrap();
    for _ in 0..5 {
        folder.printed("fit trial.csv --repeat 2");
    }
    assert_eq!(endless.try_wait().unwrap(), None);
    endless.kill().unwrap();
    endless.wait().unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn threads_sets_the_size_of_the_pool() {
    use std::io::Write;

    let folder = Folder::new();
    let tasks = |threads: usize| {
        let mut child = folder
            .command(&format!("fit - --threads {threads}"))
            .spawn()
            .unwrap();
        // It is more than a pipe holds, so the pool is at work when this returns.
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all("1,2\n".repeat(100_000).as_bytes())
            .unwrap();
        let tasks = std::fs::read_dir(format!("/proc/{}/task", child.id()))
            .unwrap()
            .count();
        child.kill().unwrap();
        child.wait().unwrap();
        tasks
    };
    assert_eq!(tasks(7) - tasks(1), 6);
}
