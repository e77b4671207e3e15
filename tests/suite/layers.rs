//! The library's layers import only those before them, and nothing includes its sources.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::job::files;

/// Those of one row do not know each other. `docs/architecture.md` says what each does.
const ROWS: [&[&str]; 16] = [
    &["base"],
    &["format"],
    &["codec"],
    &["encryption"],
    &["memory"],
    &["settings"],
    &["store"],
    &["resources"],
    &["trace"],
    &["writer", "reader"],
    &["merge"],
    &["client"],
    &["tracker"],
    &["arrow"],
    &["admin"],
    &["ffi", "internals"],
];

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn row_of(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&module))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The module that `name` is, or from which `lib.rs` exports it.
fn home_of(name: &str) -> String {
    let root = code(&top().join("src/lib.rs"));
    let mut exports = root.split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
    match exports.find(|export| words(export).any(|word| word == name)) {
        _ if row_of(name).is_some() => name.to_owned(),
        Some(export) => words(export).next().unwrap().to_owned(),
        None => panic!("`{name}` is in no layer"),
    }
}

/// The names that a file takes from the crate's root, by `crate::` or by enough `super::`.
fn names_from_root(code: &str, depth: usize) -> Vec<String> {
    let climbs = "super::".repeat(depth);
    let own_code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let paths = code.split("crate::").skip(1).chain(own_code.split(&climbs).skip(1));
    let mut names = Vec::new();
    for path in paths {
        let entries = match path.strip_prefix('{') {
            Some(list) => list.split(';').next().unwrap().split(',').collect(),
            None => vec![path],
        };
        names
            .extend(entries.into_iter().filter_map(|entry| words(entry).next().map(str::to_owned)));
    }
    names
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let (source, mut imports, mut wrong) = (top().join("src"), 0, Vec::new());
    for path in files(&source).iter().filter(|path| path.extension().is_some_and(|e| e == "rs")) {
        let inside = path.strip_prefix(&source).unwrap().with_extension("");
        let mut modules: Vec<_> = inside.iter().map(|name| name.to_str().unwrap()).collect();
        modules.pop_if(|name| *name == "mod");
        // The command is a crate of its own, so the compiler keeps it to what is public.
        if matches!(modules[0], "lib" | "bin") {
            continue;
        }
        let own_row = row_of(modules[0]).unwrap_or_else(|| panic!("{path:?} is in no layer"));
        for name in names_from_root(&code(path), modules.len()) {
            let home = home_of(&name);
            imports += 1;
            if home != modules[0] && row_of(&home).unwrap() >= own_row {
                wrong.push(format!("{} imports {name} from {home}", inside.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(imports > 500, "only {imports} imports were found");
}

#[test]
fn each_way_to_name_another_layer_is_seen() {
    let code =
        "use crate::{Client,\n ffi::c};\nuse super::super::admin; crate::base::x(); super::own()";
    assert_eq!(names_from_root(code, 2), ["Client", "ffi", "base", "admin"]);
    assert_eq!(["Client", "Error", "reader"].map(home_of), ["client", "base", "reader"]);
}

#[test]
fn no_file_is_compiled_into_another_crate_by_its_path() {
    let folders = ["src", "tests", "benches", "fuzz", "examples"];
    let all: Vec<PathBuf> = folders.iter().flat_map(|folder| files(&top().join(folder))).collect();
    for path in all.iter().filter(|path| path.extension().is_some_and(|e| e == "rs")) {
        let includes = code(path).lines().any(|line| line.trim_start().starts_with("#[path"));
        assert!(!includes, "{path:?} has a path attribute");
    }
}
