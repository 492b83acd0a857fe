//! The flame graphs. Each page holds its graph folded, and its script unfolds the part in view.

use irdb::facts::StackFrame;
use irdb::ranking::{Branch, Flames, ProgramCosts};
use irdb::render::plain;
use irdb::{FunctionId, Snapshot};
use irdb_driver::failure::Failure;
use irdb_driver::words::counted;
use minijinja::context;
use serde::Serialize;

use super::links::Links;
use super::site::Site;

/// How many entry points have their deepest chain spelled out.
const MAX_CHAINS: usize = 25;
/// The name of a generic function can run to thousands.
const MAX_NAME_CHARACTERS: usize = 200;

/// `Graph` in flames.js.
#[derive(Serialize)]
struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    roots: Vec<(usize, f64)>,
}

#[derive(Serialize)]
struct Node<'a> {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<&'a str>,
    total: f64,
    own: f64,
    branches: Vec<(usize, f64)>,
}

#[derive(Serialize)]
struct Chain<'a> {
    page: Option<&'a str>,
    frame: StackFrame,
}

pub fn write(
    snapshot: &Snapshot,
    site: &mut Site,
    links: &Links<'_>,
    program: &ProgramCosts,
    roots: Option<&[FunctionId]>,
) -> Result<(), Failure> {
    let allocations = program.allocation_flames(snapshot, roots)?;
    let facts = context! {
        kind => "allocations", graph => Graph::new(&allocations, links), basis => program.basis()
    };
    site.add("allocations.html", site.templates().fill("flames.html", facts)?);

    let stack = program.stack_flames(snapshot, roots)?;
    let mut chains = Vec::new();
    for root in stack.roots.iter().take(MAX_CHAINS) {
        let Some(function) = stack.nodes[root.node].function else { continue };
        let mut frame = snapshot.frame(function)?;
        for step in &mut frame.chain {
            step.demangled = short_name(&step.demangled);
        }
        for cause in &mut frame.unbounded {
            cause.why = plain(&cause.why).into();
        }
        let page = links.functions.get(&function).map(String::as_str);
        chains.push(Chain { page, frame });
    }
    let facts = context! { kind => "stack", graph => Graph::new(&stack, links), chains };
    site.add("stack.html", site.templates().fill("flames.html", facts)?);

    for (flames, subject) in [(allocations, "allocations"), (stack, "stack depth")] {
        if flames.left_out > 0 {
            let functions = counted(flames.left_out, "function");
            site.leave_out(format!("{functions} far down the flame graph of {subject}."));
        }
    }
    Ok(())
}

impl<'a> Graph<'a> {
    fn new(flames: &Flames, links: &'a Links<'_>) -> Graph<'a> {
        let pairs = |branches: &[Branch]| branches.iter().map(|it| (it.node, it.weight)).collect();
        let mut nodes = Vec::new();
        for node in &flames.nodes {
            let page = node.function.and_then(|function| links.functions.get(&function));
            nodes.push(Node {
                name: short_name(&node.name),
                page: page.map(String::as_str),
                total: node.total,
                own: node.own,
                branches: pairs(&node.branches),
            });
        }
        Graph { nodes, roots: pairs(&flames.roots) }
    }
}

fn short_name(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_CHARACTERS) {
        Some((end, _)) => format!("{}…", plain(&name[..end])),
        None => plain(name).into(),
    }
}
