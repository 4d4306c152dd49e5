//! Imports point one way: up the table of modules in `src/lib.rs`.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.exists())),
    }
}

fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

#[test]
fn no_module_imports_one_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let layers = captures(r"(?m)^//! \| `(\w+)`", &lib);
    for module in captures(r"(?m)^mod (\w+);", &lib) {
        let place = layers.iter().position(|layer| *layer == module).expect("every module is in the table");
        let (sources, below) = (files(&root.join(module)), &layers[place + 1..]);
        assert!(!sources.is_empty(), "{module}");
        // Either `crate::name`, or a name that begins a path in `crate::{...}`.
        let import = Regex::new(&format!(r"crate::(\{{([^;]*,)?\s*)?({})\b", below.join("|"))).unwrap();
        for file in sources.iter().filter(|_| !below.is_empty()) {
            let source = fs::read_to_string(file).unwrap();
            assert_eq!(import.find(&source).map(|found| found.as_str()), None, "in {}", file.display());
        }
    }
}
