//! Each error that advises a call or an option, and that advice taken.

/// Asserts that a call fails with a phrase in its message, and that each way out succeeds.
macro_rules! follow {
    ($phrase:literal, $refused:expr => $($way_out:expr),+ $(,)?) => {{
        let message = $refused.map(drop).expect_err($phrase).to_string();
        assert!(message.contains($phrase), "{message:?} lacks {:?}", $phrase);
        $($way_out.map(drop).unwrap_or_else(|error| panic!("after {message:?}, `{}`: {error}", stringify!($way_out)));)+
    }};
}

#[path = "../common/threads.rs"]
mod threads;

mod family;
mod fits;
mod questions;
mod readers;
mod tables;

/// The advice that is not taken here, and why.
const UNTRIED: [(&str, &str); 9] = [
    ("No step makes progress, as happens", "which rare inputs stall the default optimizer depends on rounding"),
    ("a left-out row's loss overflows", "no known input gets this far: the fit is refused first"),
    ("leave-one-out needs a Hessian", "its way out would tune 8,193 rows of as many columns"),
    ("has another version, scalar type", "it takes two builds"),
    ("the lasso's columns do not fit", "src/stream/store.rs follows it, in a build without `io`"),
    ("has other settings", "tests/scale/across.rs fits with equal settings, and is refused with others"),
    ("does not parse back", "tests/scale/across.rs sends labels that do, and is refused one that does not"),
    ("end of the grid", "it is a remark on a result, and no error"),
    ("for the terms that matter", "so is this"),
];

/// The string literals in some code that has no comments.
fn literals(code: &str) -> Vec<String> {
    let plain = code.replace("\\\\", "").replace("\\\"", "'").replace("'\"'", "");
    plain.split('"').skip(1).step_by(2).map(str::to_owned).collect()
}

#[test]
fn every_piece_of_advice_is_taken() {
    const VERBS: [&str; 11] =
        ["use", "set", "add", "raise", "list", "leave", "loosen", "check", "give", "wrap", "read"];
    let tests = [
        include_str!("family.rs"),
        include_str!("fits.rs"),
        include_str!("questions.rs"),
        include_str!("readers.rs"),
        include_str!("tables.rs"),
    ]
    .concat();
    let mut phrases: Vec<String> = tests.split("follow!(").skip(1).map(|rest| literals(rest).remove(0)).collect();
    phrases.extend(UNTRIED.map(|(phrase, _)| phrase.to_owned()));

    let entries = |folder: &std::path::Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders = entries(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).filter(|path| path.is_dir());
    let (mut found, mut untaken) = (0, Vec::new());
    for file in folders.flat_map(|folder| entries(&folder)).filter(|file| !file.ends_with("tests.rs")) {
        let text = std::fs::read_to_string(file).unwrap();
        let is_message = |line: &&str| !line.trim_start().starts_with("//") && !line.trim_start().starts_with("note =");
        for message in text.lines().filter(is_message).flat_map(literals) {
            let before_name = message.rsplit_once('`').map_or(String::new(), |(before, _)| before.to_lowercase());
            if before_name.split(' ').any(|word| VERBS.contains(&word)) {
                found += 1;
                untaken.extend((!phrases.iter().any(|phrase| message.contains(phrase))).then_some(message));
            }
        }
    }
    assert!(found > 50 && untaken.is_empty(), "of {found} messages, no test follows {untaken:#?}");
}
