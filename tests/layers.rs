//! The source keeps to the layers in docs/architecture.md.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

const ARCHITECTURE: &str = include_str!("../docs/architecture.md");
const ENGINE: [&str; 6] = ["facility", "qmgr", "runtime", "client", "admin", "delivery"];

fn layers() -> BTreeMap<&'static str, u32> {
    let mut layers = BTreeMap::new();
    for line in ARCHITECTURE.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let Some(layer) = cells.get(1).and_then(|cell| cell.parse().ok()) else {
            continue;
        };
        for module in cells[2].split(',') {
            layers.insert(module.trim_matches([' ', '`', '/']), layer);
        }
    }
    layers
}

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file's code, without comments and tests.
fn code_in(directory: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().unwrap() == "tests" {
            continue;
        }
        if path.is_dir() {
            files.extend(code_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            files.push((path, code.join("\n")));
        }
    }
    files
}

fn first_word(text: &str) -> &str {
    text.trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap()
}

/// The first part of every path from the crate's root.
fn imported(code: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        names.insert(first_word(rest));
        let mut depth = 0;
        for (place, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                names.insert(first_word(&rest[place + 1..]));
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn imports_are_found_in_groups_and_in_paths() {
    let code = "use crate::{\n    log::{a, b},\n    model::c,\n};\nlet d = crate::qmgr::e(f, g);";
    assert_eq!(imported(code), BTreeSet::from(["log", "model", "qmgr"]));
}

#[test]
fn imports_point_down() {
    let layers = layers();
    let mut faults = Vec::new();
    for entry in fs::read_dir(source()).unwrap() {
        let directory = entry.unwrap().path();
        if !directory.is_dir() {
            continue;
        }
        let module = directory.file_name().unwrap().to_str().unwrap();
        let own = layers
            .get(module)
            .unwrap_or_else(|| panic!("{module} has no layer"));
        for (path, code) in code_in(&directory) {
            for other in imported(&code) {
                // A name from the crate's root could come from any layer.
                let is_below = layers
                    .get(other)
                    .map_or(module == "cli", |layer| layer < own);
                if other != module && !is_below {
                    faults.push(format!("{} imports {other}", path.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn an_engine_type_has_its_methods_in_the_file_that_declares_it() {
    let mut faults = Vec::new();
    for (path, code) in ENGINE
        .iter()
        .flat_map(|module| code_in(&source().join(module)))
    {
        for line in code
            .lines()
            .filter(|line| line.starts_with("impl") && line.ends_with('{'))
        {
            let after_generics = line.split_once("> ").filter(|_| line.starts_with("impl<"));
            let name = first_word(after_generics.map_or(&line[4..], |(_, rest)| rest));
            let is_declared = ["struct", "enum"]
                .iter()
                .any(|kind| code.contains(&format!("{kind} {name}")));
            if !line.contains(" for ") && !is_declared {
                faults.push(format!("{}: {line}", path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_facility_and_the_queue_managers_never_wait() {
    for (path, code) in ["facility", "qmgr"]
        .iter()
        .flat_map(|module| code_in(&source().join(module)))
    {
        for word in [".await", ".lock()", "platform::"] {
            assert!(!code.contains(word), "{} has {word}", path.display());
        }
    }
}

#[test]
fn the_files_that_the_architecture_names_exist() {
    let quoted = ARCHITECTURE
        .split('`')
        .filter(|text| text.ends_with(".rs") && !text.starts_with("tests/"));
    let missing: Vec<_> = quoted
        .filter(|name| !source().join(name).is_file())
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
