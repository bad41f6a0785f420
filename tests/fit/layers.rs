//! The folders of `src` are layers, and each imports only from those before it.

use crate::common::local;

const SOLVER: [&str; 6] = ["penalty", "step", "certify", "lasso", "problem", "auto"];

const LAYERS: [&str; 18] = [
    "base",
    "kernel",
    "data",
    "loss",
    "risk",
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
];

/// Each source file's layer, name and code, without comments.
fn sources() -> Vec<(usize, String, String)> {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut sources = Vec::new();
    for folder in entries(local("src")).filter(|path| path.is_dir()) {
        let home = if SOLVER.iter().any(|name| folder.ends_with(name)) { "optimize".into() } else { folder.clone() };
        let layer = LAYERS.iter().position(|layer| home.ends_with(layer)).expect("every folder is a layer");
        for file in entries(folder) {
            let text = std::fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            sources.push((layer, format!("{}/{}", LAYERS[layer], file.file_name().unwrap().display()), code));
        }
    }
    sources
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    for (layer, name, code) in sources() {
        assert!(!code.contains("super::super"), "{name} leaves its folder by `super`");
        for path in code.split("crate::").skip(1) {
            let target = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            let target = if SOLVER.contains(&target) { "optimize" } else { target };
            assert!(LAYERS[..=layer].contains(&target), "{name} uses `crate::{target}`");
        }
    }
}

#[test]
fn unsafe_code_is_confined() {
    for (_, name, code) in sources() {
        let allowed = name.starts_with("kernel/") || ["data/adapters.rs", "data/labels.rs"].contains(&name.as_str());
        assert!(allowed || !code.contains("unsafe"), "{name} has unsafe code");
    }
}
