//! Profile weights and debug information, parsed one node at a time when asked for.

use irdb_ir::*;

use crate::lexer::{Kind, Lexer, decimal, unquote};

/// Bounds every walk over nodes, which may form cycles.
const MAX_CHAIN: usize = 256;

/// The weights of a `!{!"branch_weights", ..}` node.
pub fn branch_weights(node: &[u8]) -> Option<Vec<u32>> {
    let mut lexer = Lexer::new(node);
    while !matches!(lexer.kind, Kind::String | Kind::End) {
        lexer.bump();
    }
    (lexer.slice() == b"\"branch_weights\"").then_some(())?;
    let mut weights = Vec::new();
    while !lexer.is(b'}') && lexer.kind != Kind::End {
        if lexer.kind == Kind::Number {
            weights.push(std::str::from_utf8(lexer.slice()).ok()?.parse::<i64>().ok()? as u32);
        }
        lexer.bump();
    }
    Some(weights)
}

/// The text of one node, such as `!DILocation(line: 3, scope: !5)`.
pub struct Node(Vec<u8>);

impl Node {
    /// The node that the lexer names or spells out.
    pub fn at(lexer: &Lexer<'_>, module: &dyn Module) -> Option<Node> {
        if lexer.kind == Kind::Node {
            return module.node(NodeId(lexer.id_number()?)).map(Node);
        }
        let mut end = lexer.clone();
        end.skip_metadata().ok()?;
        Some(Node(lexer.text[lexer.start..end.previous_end].to_vec()))
    }

    fn head(&self) -> Lexer<'_> {
        let mut lexer = Lexer::new(&self.0);
        lexer.eat(b'=');
        lexer.eat_word(b"distinct");
        lexer
    }

    fn is(&self, kind: &[u8]) -> bool {
        self.head().slice() == kind
    }

    /// The lexer at each element of a tuple, or each argument of a specialized node.
    pub fn elements(&self) -> Vec<Lexer<'_>> {
        arguments(self.head().peek())
    }

    fn field(&self, label: &[u8]) -> Option<Lexer<'_>> {
        let mut lexer = self.head().peek().peek();
        loop {
            match lexer.kind {
                Kind::Label if lexer.slice() == label => return Some(lexer.peek()),
                Kind::Punct(b'(' | b'{') => lexer.skip_group().then_some(())?,
                Kind::Punct(b')') | Kind::End => return None,
                _ => lexer.bump(),
            }
        }
    }

    fn number(&self, label: &[u8]) -> Option<u64> {
        decimal(self.field(label)?.slice())
    }

    fn string(&self, label: &[u8]) -> Option<String> {
        Some(String::from_utf8_lossy(&unquote(self.field(label)?.slice())).into_owned())
    }

    fn child(&self, label: &[u8], module: &dyn Module) -> Option<Node> {
        Node::at(&self.field(label)?, module)
    }

    fn has_tag(&self, tag: &[u8]) -> bool {
        self.field(b"tag:").is_some_and(|lexer| lexer.slice() == tag)
    }

    /// The type under any typedefs and qualifiers.
    fn underlying(self, module: &dyn Module) -> Option<Node> {
        let is_alias = |node: &Node| node.is(b"!DIDerivedType") && node.number(b"size:").is_none();
        std::iter::successors(Some(self), |node| {
            is_alias(node).then(|| node.child(b"baseType:", module))?
        })
        .take(MAX_CHAIN)
        .find(|node| !is_alias(node))
    }

    /// The size of a variable, in bits.
    pub fn variable_bits(&self, module: &dyn Module) -> Option<u64> {
        self.child(b"type:", module)?.underlying(module)?.number(b"size:")
    }
}

/// The lexer at each comma-separated argument of the bracketed group that starts at `lexer`.
pub fn arguments(mut lexer: Lexer<'_>) -> Vec<Lexer<'_>> {
    let mut starts = Vec::new();
    loop {
        lexer.bump();
        if !matches!(lexer.kind, Kind::Punct(b')' | b'}')) {
            starts.push(lexer.clone());
        }
        while !lexer.is(b',') {
            if matches!(lexer.kind, Kind::Punct(b')' | b'}')) || !lexer.skip_group() {
                return starts;
            }
        }
    }
}

/// The arguments of a debug record or a call of a debug intrinsic, each past its `metadata` keyword.
pub fn record_arguments(text: &[u8]) -> Vec<Lexer<'_>> {
    let mut lexer = Lexer::new(text);
    while !matches!(lexer.kind, Kind::Record | Kind::Global | Kind::End) {
        lexer.bump();
    }
    let mut found = arguments(lexer.peek());
    for argument in &mut found {
        argument.eat_word(b"metadata");
    }
    found
}

/// The lexer at the debug location of an instruction, debug record or function header.
pub fn location_of(text: &[u8]) -> Option<Lexer<'_>> {
    let mut lexer = Lexer::new(text);
    if lexer.kind == Kind::Record {
        return record_arguments(text).pop();
    }
    while lexer.slice() != b"!dbg" {
        (lexer.kind != Kind::End).then_some(())?;
        lexer.bump();
    }
    Some(lexer.peek())
}

pub fn source_frames(text: &[u8], module: &dyn Module) -> Vec<SourceFrame> {
    let first = location_of(text).and_then(|lexer| Node::at(&lexer, module));
    let locations = std::iter::successors(first, |location| location.child(b"inlinedAt:", module));
    locations.take(MAX_CHAIN).map_while(|location| frame(location, module)).collect()
}

fn frame(location: Node, module: &dyn Module) -> Option<SourceFrame> {
    let number = |label| location.number(label).unwrap_or(0) as u32;
    let (line, column) = (number(b"line:"), number(b"column:"));
    let scope =
        if location.is(b"!DISubprogram") { location } else { location.child(b"scope:", module)? };
    let file = scope.child(b"file:", module)?;
    let mut scopes = std::iter::successors(Some(scope), |scope| {
        if scope.is(b"!DISubprogram") { None } else { scope.child(b"scope:", module) }
    });
    let function =
        scopes.by_ref().take(MAX_CHAIN).last().and_then(|subprogram| subprogram.string(b"name:"));
    let directory = file.string(b"directory:").filter(|directory| !directory.is_empty());
    Some(SourceFrame { file: file.string(b"filename:")?, line, column, function, directory })
}

pub fn source_variable(
    record: &[u8],
    bytes: Option<(u64, u64)>,
    module: &dyn Module,
) -> Option<SourceVariable> {
    let arguments = record_arguments(record);
    let variable = Node::at(arguments.get(1)?, module)?;
    let is_plain = Node::at(arguments.get(2)?, module)?.elements().is_empty();
    let field = bytes.filter(|_| is_plain).and_then(|(offset, len)| {
        field_path(
            variable.child(b"type:", module)?,
            offset.checked_mul(8)?,
            len.checked_mul(8)?,
            module,
        )
    });
    Some(SourceVariable { name: variable.string(b"name:")?, field })
}

/// The innermost member of `ty` that holds the given bits.
fn field_path(mut ty: Node, mut offset: u64, bits: u64, module: &dyn Module) -> Option<String> {
    let mut path = String::new();
    for _ in 0..MAX_CHAIN {
        let Some((step, inner, start)) =
            ty.underlying(module).and_then(|ty| member_at(&ty, offset, bits, module))
        else {
            break;
        };
        path += &step;
        (ty, offset) = (inner, offset - start);
    }
    Some(path.trim_start_matches('.').to_owned()).filter(|path| !path.is_empty())
}

/// A step of a field path, with the type that it leads to and the bit at which that starts.
fn member_at(
    ty: &Node,
    offset: u64,
    bits: u64,
    module: &dyn Module,
) -> Option<(String, Node, u64)> {
    let elements = ty.child(b"elements:", module)?;
    let elements = elements.elements();
    let end = offset.checked_add(bits)?;
    if ty.has_tag(b"DW_TAG_array_type") {
        let element = ty.child(b"baseType:", module)?.underlying(module)?;
        let size = element.number(b"size:").filter(|&size| size > 0 && elements.len() == 1)?;
        let start = offset - offset % size;
        return (end - start <= size).then(|| (format!("[{}]", offset / size), element, start));
    }
    if !ty.has_tag(b"DW_TAG_structure_type") && !ty.has_tag(b"DW_TAG_class_type") {
        return None;
    }
    elements.iter().filter_map(|element| Node::at(element, module)).find_map(|member| {
        let start = member.number(b"offset:").unwrap_or(0);
        let holds = member.has_tag(b"DW_TAG_member")
            && start <= offset
            && end - start <= member.number(b"size:")?;
        let step = member.string(b"name:").map_or(String::new(), |name| format!(".{name}"));
        holds.then(|| Some((step, member.child(b"baseType:", module)?, start)))?
    })
}
