//! The rules of the source's layout. Tests may import what they like, so their files are left out.
#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// The source of each module, by its path from the crate's root, such as `api::kind`.
type Modules = BTreeMap<String, String>;

fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}::{name}") }
}

fn parent(path: &str) -> &str {
    path.rsplit_once("::").map_or("", |(parent, _)| parent)
}

/// Each pattern is compiled once.
macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
        &*REGEX
    }};
}

fn captures<'a>(pattern: &Regex, text: &'a str) -> Vec<&'a str> {
    pattern.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn read(folder: &Path, module: &str, modules: &mut Modules) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "tests" | "main" => continue,
            "mod" | "lib" => module.to_owned(),
            name => join(module, name),
        };
        if path.is_dir() {
            read(&path, &name, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            modules.insert(name, source.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned());
        }
    }
}

fn modules() -> Modules {
    let mut modules = Modules::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut modules);
    modules
}

/// Each path of a `use` tree, from the crate's root. Those of other crates lead to no module.
fn paths(tree: &str, module: &str) -> Vec<String> {
    let (mut open, mut path, mut found) = (vec![module.to_owned()], module.to_owned(), Vec::new());
    for token in captures(regex!(r"(\w+|[{},])"), &format!("{tree},")) {
        match token {
            "{" => open.push(path.clone()),
            "," | "}" => {
                found.push(path);
                if token == "}" {
                    open.pop();
                }
                path = open.last().unwrap().clone();
            }
            "crate" => path.clear(),
            "super" => path = parent(&path).to_owned(),
            "self" => {}
            name => path = join(&path, name),
        }
    }
    // After a closing brace there is only the prefix, which is not imported itself.
    let is_prefix =
        |path: &String| tree.contains('{') && !tree.contains("self") && found.iter().any(|it| parent(it) == path);
    found.iter().filter(|path| *path != module && !is_prefix(path)).cloned().collect()
}

/// The modules whose items each module uses. A re-export counts as the module that it comes from.
fn imports(modules: &Modules) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut exports = BTreeMap::new();
    for (module, source) in modules {
        for path in captures(regex!(r"(?m)^pub\S* use ([^;]+);"), source).iter().flat_map(|tree| paths(tree, module)) {
            exports.insert(join(module, path.rsplit("::").next().unwrap()), path);
        }
    }
    let module_of = |path: &str| {
        let mut path = path;
        loop {
            if let Some((module, _)) = modules.get_key_value(path) {
                return module.as_str();
            }
            path = exports.get(path).map_or_else(|| parent(path), String::as_str);
        }
    };
    let (not_code, mut imports) = (Regex::new(r"(?m)^\s*(pub\S* )?use [^;]+;|//.*").unwrap(), BTreeMap::new());
    for (module, source) in modules {
        let code = not_code.replace_all(source, "");
        let trees =
            [captures(regex!(r"(?m)^\s*use ([^;]+);"), source), captures(regex!(r"\b(\w+(?:::\w+)+)"), &code)].concat();
        let all: Vec<_> = trees.iter().flat_map(|tree| paths(tree, module)).collect();
        let used = all.iter().map(|path| module_of(path)).filter(|used| used != module && !used.is_empty());
        imports.insert(module.as_str(), used.collect());
    }
    imports
}

#[test]
fn no_module_imports_from_a_row_below_its_own() {
    let modules = modules();
    let rows: Vec<_> = captures(regex!(r"(?m)^//! \| (`.*?) \|"), &modules[""])
        .iter()
        .map(|row| captures(regex!(r"`(\w+)`"), row))
        .collect();
    let row = |module: &str| {
        let top = module.split("::").next().unwrap();
        rows.iter().position(|row| row.contains(&top)).unwrap_or_else(|| panic!("src/lib.rs has no row for {top}"))
    };
    let imports = imports(&modules);
    assert!(imports["cli::plan"].contains("routing::target"), "imports are not being found");
    for (module, used) in imports.iter().filter(|(module, _)| !module.is_empty()) {
        assert_eq!(used.iter().find(|used| row(used) > row(module)), None, "in {module}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let modules = modules();
    let mut left = imports(&modules);
    // What imports nothing that is left, or is imported by nothing that is left, is in no circle.
    loop {
        let before = left.clone();
        left.retain(|module, used| {
            used.iter().any(|used| before.contains_key(used)) && before.values().any(|used| used.contains(module))
        });
        if left.len() == before.len() {
            break;
        }
    }
    assert_eq!(Vec::from_iter(left.keys()), [&""; 0]);
}

#[test]
fn the_router_does_not_know_who_moves_the_pods() {
    let modules = modules();
    let imports = imports(&modules);
    let router: Vec<_> = imports.iter().filter(|(module, _)| module.starts_with("controller::router")).collect();
    assert!(!router.is_empty());
    for (module, used) in router {
        let moves_pods =
            |used: &&&str| used.starts_with("controller::workload") || used.starts_with("controller::reconcile");
        assert_eq!(used.iter().find(moves_pods), None, "in {module}");
    }
}

#[test]
fn one_name_means_one_type() {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    let modules = modules();
    for (module, source) in &modules {
        for name in captures(regex!(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)"), source) {
            owners.entry(name).or_default().push(module);
        }
    }
    assert!(owners.contains_key("Rollout"));
    owners.retain(|_, modules| modules.len() > 1);
    assert_eq!(owners, BTreeMap::new());
}
