//! No crate's top-level modules import each other in a circle, going by their `use` items.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use syn::{Item, UseTree};
use walkdir::WalkDir;

/// One name that a `use` item brings in.
struct Import {
    /// From the crate's root. For another crate's item, it starts with that crate's name.
    path: Vec<String>,
    name: String,
}

/// `module` is the path of the module whose text this is.
fn imports(text: &str, module: &[String]) -> Vec<Import> {
    let mut found = Vec::new();
    for item in syn::parse_file(text).unwrap().items {
        let Item::Use(item) = item else { continue };
        let is_relative = matches!(&item.tree, UseTree::Path(first) if first.ident == "self" || first.ident == "super");
        flatten(&item.tree, if is_relative { module.to_vec() } else { Vec::new() }, &mut found);
    }
    found
}

fn flatten(tree: &UseTree, mut path: Vec<String>, found: &mut Vec<Import>) {
    let (last, name) = match tree {
        UseTree::Path(step) => {
            if step.ident == "super" {
                path.pop();
            } else if step.ident != "crate" && step.ident != "self" {
                path.push(step.ident.to_string());
            }
            return flatten(&step.tree, path, found);
        }
        UseTree::Group(group) => {
            return group.items.iter().for_each(|item| flatten(item, path.clone(), found));
        }
        UseTree::Name(leaf) => (leaf.ident.to_string(), leaf.ident.to_string()),
        UseTree::Rename(leaf) => (leaf.ident.to_string(), leaf.rename.to_string()),
        UseTree::Glob(_) => ("*".into(), "*".into()),
    };
    path.push(last);
    found.push(Import { path, name });
}

/// The imports that lie on a circle. `files` has each file's text, by its path under `src/`.
fn circular_imports(files: &BTreeMap<String, String>) -> Vec<String> {
    let reexports = imports(&files["lib.rs"], &[]);
    let module_of = |file: &str| -> Vec<String> {
        file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(Into::into).collect()
    };
    let mut graph = DiGraph::<(), String>::new();
    let mut nodes = BTreeMap::new();
    for file in files.keys() {
        nodes.entry(module_of(file).remove(0)).or_insert_with(|| graph.add_node(()));
    }
    for (file, text) in files {
        let module = module_of(file);
        for Import { path, name } in imports(text, &module) {
            let reexported = || reexports.iter().find(|export| export.name == path[0]);
            let to = nodes.get(&path[0]).or_else(|| nodes.get(&reexported()?.path[0]));
            if let Some(&to) = to {
                graph.add_edge(nodes[&module[0]], to, format!("{file} uses {name}"));
            }
        }
    }
    let components = tarjan_scc(&graph);
    let mut circular = Vec::new();
    for edge in graph.raw_edges().iter().filter(|edge| edge.source() != edge.target()) {
        if components.iter().any(|it| it.contains(&edge.source()) && it.contains(&edge.target())) {
            circular.push(edge.weight.clone());
        }
    }
    circular
}

#[test]
fn a_circle_is_found_through_a_reexport() {
    let files = [
        ("lib.rs", "pub use high::High;"),
        ("high/mod.rs", "use super::low::{self, Low}; use crate::base::Base;"),
        ("low/inner.rs", "use super::Low; use crate::High;"),
        ("base.rs", "use std::fmt;"),
    ];
    let files = files.map(|(name, text)| (name.to_owned(), text.to_owned())).into();
    let expected = ["high/mod.rs uses self", "high/mod.rs uses Low", "low/inner.rs uses High"];
    assert_eq!(circular_imports(&files), expected);
}

#[test]
fn no_crate_has_a_circle_of_modules() {
    let mut circles = BTreeMap::new();
    for member in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates")).unwrap() {
        let member = member.unwrap();
        let root = member.path().join("src");
        let mut files = BTreeMap::new();
        for file in WalkDir::new(&root) {
            let path = file.unwrap().into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
                files.insert(name, fs::read_to_string(&path).unwrap());
            }
        }
        circles.insert(member.file_name(), circular_imports(&files));
    }
    circles.retain(|_, imports| !imports.is_empty());
    assert!(circles.is_empty(), "design/crates.md says how to fix these: {circles:#?}");
}
