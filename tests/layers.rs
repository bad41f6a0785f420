//! The folders of `src` are layers, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const LAYERS: [&str; 30] = [
    "base",
    "kernel",
    "data",
    "loss",
    "risk",
    "penalty",
    "step",
    "certify",
    "lasso",
    "monitor",
    "auto",
    "problem",
    "optimize",
    "model",
    "learn",
    "multiclass",
    "metrics",
    "select",
    "inference",
    "online",
    "stream",
    "cluster",
    "io",
    "export",
    "persist",
    "frame",
    "formula",
    "pipeline",
    "analysis",
    "plot",
];

/// A folder, and a file in it without its extension.
type Name = (String, String);

/// The code of each file, without comments and without unit tests.
fn sources() -> BTreeMap<Name, String> {
    let entries = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let stem = |path: &Path| path.file_stem().unwrap().display().to_string();
    let mut sources = BTreeMap::new();
    for folder in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).filter(|path| path.is_dir()) {
        for file in entries(&folder).filter(|file| stem(file) != "tests") {
            let text = std::fs::read_to_string(&file).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.insert((stem(&folder), stem(&file)), code.join("\n"));
        }
    }
    sources
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names at the start of a path: one, or each of those in braces.
fn heads(path: &str) -> Vec<&str> {
    match path.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').filter_map(|item| words(item).next()).collect(),
        None => words(path).take(1).collect(),
    }
}

/// The file that `folder::item` is, or is defined in.
fn home(sources: &BTreeMap<Name, String>, folder: &str, item: &str) -> Name {
    let name = |file: &str| (folder.to_owned(), file.to_owned());
    if sources.contains_key(&name(item)) {
        return name(item);
    }
    let mut exports = sources[&name("mod")].split(';').filter_map(|statement| Some(statement.split_once("use ")?.1));
    let export = exports.find(|export| words(export).any(|word| word == item));
    name(heads(export.unwrap_or_else(|| panic!("`{folder}::{item}` is not exported by a file")))[0])
}

/// The other files that each one names, directly or through a re-export.
fn imports(sources: &BTreeMap<Name, String>) -> BTreeMap<Name, BTreeSet<Name>> {
    let of_file = |name: &Name, code: &str| {
        let siblings = code.split("super::").skip(1).map(|path| (name.0.as_str(), path));
        let others = code.split("crate::").skip(1).map(|path| path.split_once("::").unwrap());
        let items =
            siblings.chain(others).flat_map(|(folder, path)| heads(path).into_iter().map(move |item| (folder, item)));
        items.map(|(folder, item)| home(sources, folder, item)).filter(|import| import != name).collect()
    };
    sources.iter().map(|(name, code)| (name.clone(), of_file(name, code))).collect()
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    let layer = |name: &Name| LAYERS.iter().position(|layer| *layer == name.0).expect("every folder is a layer");
    for (name, imports) in imports(&sources()) {
        for import in imports {
            assert!(layer(&import) <= layer(&name), "{name:?} imports {import:?}");
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports(&sources());
    // A file can be in a circle only while it imports one that is left, and is imported by one.
    loop {
        let before = left.clone();
        left.retain(|name, imports| {
            imports.iter().any(|import| before.contains_key(import))
                && before.values().any(|imports| imports.contains(name))
        });
        if left.len() == before.len() {
            break;
        }
    }
    assert!(left.is_empty(), "there is a circle among {:?}", left.keys());
}

#[test]
fn a_mod_file_only_lists_and_exports() {
    for (name, code) in sources().iter().filter(|(name, _)| name.1 == "mod") {
        assert!(
            !words(code).any(|word| ["fn", "struct", "enum", "trait", "impl"].contains(&word)),
            "{name:?} defines an item"
        );
    }
}

#[test]
fn each_file_of_optimize_is_one_public_optimizer() {
    for (name, code) in sources().iter().filter(|(name, _)| name.0 == "optimize" && name.1 != "mod") {
        assert_eq!(
            [code.matches("pub struct").count(), code.matches("impl Optimizer for").count()],
            [1, 1],
            "{name:?}"
        );
    }
}

#[test]
fn unsafe_code_is_confined() {
    for ((folder, file), code) in sources() {
        let allowed = folder == "kernel" || (folder == "data" && ["adapters", "labels"].contains(&file.as_str()));
        assert!(allowed || !code.contains("unsafe"), "{folder}/{file}.rs has unsafe code");
    }
}
