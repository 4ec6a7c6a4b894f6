//! No module imports one that imports it, directly or through others.

use crate::util::repository;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path within its crate.
type Module = Vec<String>;

fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = if name == "mod" || name == "lib" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests").next().unwrap().split("#[test]").next().unwrap();
            let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
            modules.insert(module, lines.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// Every path in some code, such as `crate::grid::Axis`. One pair of braces is expanded.
fn paths(code: &str) -> Vec<Vec<&str>> {
    let (mut paths, mut prefix) = (Vec::new(), Vec::new());
    let is_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    for token in code.split_inclusive(|c| !is_path(c)) {
        let path = token.trim_end_matches(|c| !is_path(c));
        let parts: Vec<&str> = path.split("::").filter(|part| !part.is_empty()).collect();
        if token.ends_with("::{") {
            prefix = parts;
        } else if !parts.is_empty() && (path.contains("::") || !prefix.is_empty()) {
            paths.push([prefix.as_slice(), &parts].concat());
        }
        if token.ends_with('}') {
            prefix.clear();
        }
    }
    paths
}

/// The module that a path leads into, if it is of this crate.
fn resolve(from: &Module, path: &[&str], modules: &BTreeMap<Module, String>) -> Module {
    let mut module = from.clone();
    for part in path {
        match *part {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            name if modules.contains_key(&[module.as_slice(), &[name.to_owned()]].concat()) => module.push(name.into()),
            _ => break,
        }
    }
    module
}

/// The modules that are on a cycle of imports, or import one that is. Those more than `depth` folders down count as
/// part of their folder.
fn entangled(modules: &BTreeMap<Module, String>, depth: usize) -> Vec<Module> {
    let folder = |module: &Module| module[..module.len().min(depth)].to_vec();
    let mut imports: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, code) in modules {
        let targets = paths(code).into_iter().map(|path| folder(&resolve(module, &path, modules)));
        imports.entry(folder(module)).or_default().extend(targets.filter(|target| *target != folder(module)));
    }
    loop {
        let is_leaf = |targets: &BTreeSet<Module>| targets.iter().all(|target| !imports.contains_key(target));
        let Some((leaf, _)) = imports.iter().find(|(_, targets)| is_leaf(targets)) else { break };
        imports.remove(&leaf.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn imports_run_one_way() {
    for member in fs::read_dir(repository("crates")).unwrap().map(|entry| entry.unwrap().path()) {
        let mut modules = BTreeMap::new();
        read_modules(&member.join("src"), &[], &mut modules);
        for depth in [1, usize::MAX] {
            assert_eq!(entangled(&modules, depth), Vec::<Module>::new(), "in {}", member.display());
        }
    }
}

#[test]
fn a_cycle_is_found() {
    let files = [("a", "use crate::{b::B, c};"), ("b", "fn f() { super::a::g() }"), ("c", "use std::fmt;")];
    let modules = files.into_iter().map(|(name, code)| (vec![name.to_owned()], code.to_owned())).collect();
    assert_eq!(entangled(&modules, 1), [["a"], ["b"]]);
}
