//! The flame graphs. Each page holds its graph folded, and its script unfolds the part in view.

use irdb::facts::StackFrame;
use irdb::ranking::{Branch, Flames, ProgramCosts};
use irdb::render::plain;
use irdb::{FunctionId, Snapshot};
use irdb_driver::failure::Failure;
use minijinja::context;
use serde::Serialize;

use super::links::Links;
use super::numbers::counted;
use super::site::{Site, Templates};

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
    /// Whether the program defines it. The script says why a box has no page.
    #[serde(rename = "hasIr", skip_serializing_if = "std::ops::Not::not")]
    has_ir: bool,
    total: f64,
    own: f64,
    branches: Vec<(usize, f64)>,
}

#[derive(Serialize)]
struct Chain<'a> {
    page: Option<&'a str>,
    frame: StackFrame,
}

/// What both graphs are drawn from.
#[derive(Clone, Copy)]
struct Subject<'a> {
    templates: &'a Templates,
    links: &'a Links<'a>,
    program: &'a ProgramCosts,
    roots: Option<&'a [FunctionId]>,
}

struct Page {
    text: String,
    left_out: usize,
}

pub fn write(
    snapshot: Snapshot,
    site: &mut Site,
    links: &Links<'_>,
    program: &ProgramCosts,
    roots: Option<&[FunctionId]>,
) -> Result<(), Failure> {
    let subject = Subject { templates: &site.templates(), links, program, roots };
    let other = snapshot.clone();
    let (stack, allocations) =
        rayon::join(move || subject.stack(&snapshot), move || subject.allocations(&other));
    let pages =
        [("allocations.html", "allocations", allocations?), ("stack.html", "stack depth", stack?)];
    for (name, what, page) in pages {
        site.add(name, page.text);
        if page.left_out > 0 {
            let functions = counted(page.left_out, "function");
            site.leave_out(format!("{functions} far down the flame graph of {what}."));
        }
    }
    Ok(())
}

impl Subject<'_> {
    fn allocations(self, snapshot: &Snapshot) -> Result<Page, Failure> {
        self.page("allocations", &self.program.allocation_flames(snapshot, self.roots)?, &[])
    }

    fn stack(self, snapshot: &Snapshot) -> Result<Page, Failure> {
        let stack = self.program.stack_flames(snapshot, self.roots)?;
        let mut chains = Vec::new();
        for root in stack.roots.iter().take(MAX_CHAINS) {
            let Some(function) = stack.nodes[root.node].function else { continue };
            let mut frame = snapshot.brief_frame(function)?;
            for step in &mut frame.chain {
                step.demangled = short_name(&step.demangled);
            }
            for cause in &mut frame.unbounded {
                cause.why = plain(&cause.why).into();
            }
            let page = self.links.functions.get(&function).map(String::as_str);
            chains.push(Chain { page, frame });
        }
        self.page("stack", &stack, &chains)
    }

    fn page(self, kind: &str, flames: &Flames, chains: &[Chain<'_>]) -> Result<Page, Failure> {
        let facts = context! {
            kind,
            chains,
            graph => Graph::new(flames, self.links),
            basis => self.program.basis(),
            is_narrowed => self.roots.is_some(),
            is_inlined => self.roots.is_some_and(<[_]>::is_empty),
        };
        Ok(Page { text: self.templates.fill("flames.html", facts)?, left_out: flames.left_out })
    }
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
                has_ir: node.function.is_some(),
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
