//! Profile weights and debug information, parsed one node at a time when asked for.

use std::ops::Range;
use std::sync::Arc;

use irdb_ir::{Module, NodeId, ScopeNames, SourceFrame, SourceVariable};

use crate::lexer::{Kind, Lexer, decimal, is_name_byte, unquote};

/// Bounds every walk over nodes, which may form cycles.
pub const MAX_CHAIN: usize = 256;

/// The weights of a `!{!"branch_weights", ..}` node.
pub fn branch_weights(node: &[u8]) -> Option<Vec<u32>> {
    let mut lexer = Lexer::new(node);
    while !matches!(lexer.kind, Kind::String | Kind::End) {
        lexer.bump();
    }
    if lexer.slice() != b"\"branch_weights\"" {
        return None;
    }
    let mut weights = Vec::new();
    while !lexer.is(b'}') && lexer.kind != Kind::End {
        if lexer.kind == Kind::Number {
            // An `i32` is printed signed, so a large weight looks negative.
            let signed: i64 = std::str::from_utf8(lexer.slice()).ok()?.parse().ok()?;
            weights.push(signed as u32);
        }
        lexer.bump();
    }
    Some(weights)
}

/// How often a profile saw a function called, by the `!prof` in its header.
pub fn entry_count(header: &[u8], module: &dyn Module) -> Option<u64> {
    let at = memchr::memmem::rfind(header, b" !prof ")?;
    let node = Node::at(&Lexer::at(header, at).peek(), module)?;
    let elements = node.elements();
    let [kind, count, ..] = &elements[..] else { return None };
    if kind.peek().slice() != b"\"function_entry_count\"" {
        return None;
    }
    decimal(count.peek().slice())
}

/// The text of one node, such as `!DILocation(line: 3, scope: !5)`.
#[derive(Clone)]
pub struct Node(Vec<u8>);

impl Node {
    pub fn numbered(id: NodeId, module: &dyn Module) -> Option<Node> {
        module.node(id).map(Node)
    }

    /// The node that the lexer names or spells out.
    pub fn at(lexer: &Lexer<'_>, module: &dyn Module) -> Option<Node> {
        if lexer.kind == Kind::Node {
            return module.node(NodeId(lexer.id_number()?)).map(Node);
        }
        Node::spelled(lexer)
    }

    /// The node that the lexer spells out.
    pub fn spelled(lexer: &Lexer<'_>) -> Option<Node> {
        let mut end = lexer.clone();
        end.skip_metadata().ok()?;
        Some(Node(lexer.text[lexer.start..end.previous_end].to_vec()))
    }

    /// The lexer at the node's kind, such as `!DILocation`.
    fn head(&self) -> Lexer<'_> {
        let mut lexer = Lexer::new(&self.0);
        lexer.eat(b'=');
        lexer.eat_word(b"distinct");
        lexer
    }

    pub fn is(&self, kind: &[u8]) -> bool {
        self.head().slice() == kind
    }

    /// The lexer at each element of a tuple, or each argument of a specialized node.
    pub fn elements(&self) -> Vec<Lexer<'_>> {
        arguments(self.head().peek())
    }

    /// The lexer at the value after a label such as `line:`.
    pub fn field(&self, label: &[u8]) -> Option<Lexer<'_>> {
        let [found] = self.fields([label]);
        found
    }

    /// The same for several labels, in one pass.
    pub fn fields<const N: usize>(&self, labels: [&[u8]; N]) -> [Option<Lexer<'_>>; N] {
        // Making a token of everything on the way would take most of the time of a look-up.
        let text = &self.0[..];
        let mut found = [const { None }; N];
        let mut missing = N;
        let mut depth = 0;
        let mut at = 0;
        while let Some(&byte) = text.get(at)
            && missing > 0
        {
            at += 1;
            match byte {
                b':' if depth == 1 => {
                    for (label, value) in labels.iter().zip(&mut found) {
                        let before = text[..at].strip_suffix(*label).and_then(<[u8]>::last);
                        if before.is_some_and(|&byte| !is_name_byte(byte)) && value.is_none() {
                            *value = Some(Lexer::at(text, at));
                            missing -= 1;
                        }
                    }
                }
                b'(' | b'{' => depth += 1,
                b')' | b'}' if depth <= 1 => break,
                b')' | b'}' => depth -= 1,
                b'"' => at += memchr::memchr(b'"', &text[at..]).unwrap_or(text.len()) + 1,
                // The lexer passes over a comment.
                b';' | b'/' => at = Lexer::at(text, at - 1).start.max(at),
                _ => {}
            }
        }
        found
    }

    pub fn number(&self, label: &[u8]) -> Option<u64> {
        decimal(self.field(label)?.slice())
    }

    pub fn string(&self, label: &[u8]) -> Option<String> {
        let text = String::from_utf8(unquote(self.field(label)?.slice()).into_owned());
        // The strict check is several times as fast.
        Some(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    pub fn child(&self, label: &[u8], module: &dyn Module) -> Option<Node> {
        Node::at(&self.field(label)?, module)
    }

    pub fn has_tag(&self, tag: &[u8]) -> bool {
        self.field(b"tag:").is_some_and(|lexer| lexer.slice() == tag)
    }

    /// The type under any typedefs and qualifiers.
    pub fn underlying(self, module: &dyn Module) -> Option<Node> {
        let mut ty = self;
        for _ in 0..MAX_CHAIN {
            // A pointer is a derived type too, but has a size of its own.
            let is_alias = ty.is(b"!DIDerivedType") && ty.number(b"size:").is_none();
            if !is_alias {
                return Some(ty);
            }
            ty = ty.child(b"baseType:", module)?;
        }
        None
    }

    /// The size of a variable, in bits.
    pub fn variable_bits(&self, module: &dyn Module) -> Option<u64> {
        self.child(b"type:", module)?.underlying(module)?.number(b"size:")
    }
}

/// The lexer at each comma-separated argument of the bracketed group that starts at `lexer`.
pub fn arguments(mut lexer: Lexer<'_>) -> Vec<Lexer<'_>> {
    let mut starts = Vec::with_capacity(4);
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

/// Whether a function was compiled with full debug information, and not with line tables alone.
pub fn describes_variables(header: &[u8], module: &dyn Module) -> bool {
    let subprogram = location_of(header).and_then(|lexer| Node::at(&lexer, module));
    let Some(unit) = subprogram.and_then(|node| node.child(b"unit:", module)) else { return false };
    unit.field(b"emissionKind:").is_some_and(|kind| kind.slice() == b"FullDebug")
}

/// The lexer at the debug location of an instruction, debug record or function header.
pub fn location_of(text: &[u8]) -> Option<Lexer<'_>> {
    // It is nearly always last, which spares lexing the operands.
    let code = text.strip_suffix(b")").filter(|_| text.starts_with(b"#dbg_"));
    if let Some(at) = memchr::memrchr(b'!', text)
        && decimal(&code.unwrap_or(text)[at + 1..]).is_some()
        && text[..at].ends_with(if code.is_some() { b", " } else { b" !dbg " })
    {
        return Some(Lexer::at(text, at));
    }
    let mut lexer = Lexer::new(text);
    if lexer.kind == Kind::Record {
        return record_arguments(text).pop();
    }
    while lexer.slice() != b"!dbg" {
        if lexer.kind == Kind::End {
            return None;
        }
        lexer.bump();
    }
    Some(lexer.peek())
}

/// Where an instruction or header comes from, followed by the calls that it was inlined at.
pub fn source_frames(text: &[u8], module: &dyn Module) -> Vec<SourceFrame> {
    let mut frames = Vec::new();
    let mut next = location_of(text).and_then(|lexer| Node::at(&lexer, module));
    while let Some(location) = next
        && frames.len() < MAX_CHAIN
    {
        let [line, column, scope, inlined_at] =
            location.fields([b"line:", b"column:", b"scope:", b"inlinedAt:"]);
        // A function's header names its subprogram in place of a location.
        let names = if location.is(b"!DISubprogram") {
            Some(Arc::new(scope_names(&location, module, MAX_CHAIN)))
        } else {
            remembered(scope, module, &|scope| scope_names(scope, module, MAX_CHAIN))
        };
        let Some(ScopeNames { function, file: Some(file), directory }) =
            names.map(Arc::unwrap_or_clone)
        else {
            break;
        };
        let [line, column] =
            [line, column].map(|it| it.and_then(|it| decimal(it.slice())).unwrap_or(0) as u32);
        frames.push(SourceFrame { file, line, column, function, directory });
        next = inlined_at.and_then(|lexer| Node::at(&lexer, module));
    }
    frames
}

/// `depth` bounds the walk up to the subprogram.
fn scope_names(scope: &Node, module: &dyn Module, depth: usize) -> ScopeNames {
    let file = remembered(scope.field(b"file:"), module, &|file| ScopeNames {
        file: file.string(b"filename:"),
        directory: file.string(b"directory:").filter(|directory| !directory.is_empty()),
        function: None,
    });
    let mut outer = None;
    if depth > 1 && !scope.is(b"!DISubprogram") {
        outer = remembered(scope.field(b"scope:"), module, &|outer| {
            scope_names(outer, module, depth - 1)
        });
    }
    let function = outer.map_or_else(|| scope.string(b"name:"), |outer| outer.function.clone());
    ScopeNames { function, ..file.map(Arc::unwrap_or_clone).unwrap_or_default() }
}

/// The names of the node in a field.
fn remembered(
    field: Option<Lexer<'_>>,
    module: &dyn Module,
    read: &dyn Fn(&Node) -> ScopeNames,
) -> Option<Arc<ScopeNames>> {
    let child = field?;
    let read = || Node::at(&child, module).map(|child| read(&child)).unwrap_or_default();
    if child.kind == Kind::Node {
        return Some(module.scope_names(NodeId(child.id_number()?), &read));
    }
    Some(Arc::new(read()))
}

/// The subprogram that holds a lexical block, or else the outermost scope that can be found.
pub fn subprogram_around(mut scope: Node, module: &dyn Module) -> Node {
    for _ in 1..MAX_CHAIN {
        if scope.is(b"!DISubprogram") {
            break;
        }
        let Some(outer) = scope.child(b"scope:", module) else { break };
        scope = outer;
    }
    scope
}

/// The variable of a debug record, and the field that holds `bytes`: an offset and a length.
pub fn source_variable(
    record: &[u8],
    bytes: Option<(u64, u64)>,
    module: &dyn Module,
) -> Option<SourceVariable> {
    // The arguments are the value, the variable and an expression.
    let arguments = record_arguments(record);
    let variable = Node::at(arguments.get(1)?, module)?;
    let field = match bytes {
        // Under an expression, an offset in the object is not one in the variable.
        Some((offset, len)) if Node::at(arguments.get(2)?, module)?.elements().is_empty() => {
            field_path(&variable, offset, len, module)
        }
        _ => None,
    };
    Some(SourceVariable { name: variable.string(b"name:")?, field })
}

pub fn source_expression(
    record: &[u8],
    loads: &[(u64, u64)],
    module: &dyn Module,
) -> Option<String> {
    let variable = Node::at(record_arguments(record).get(1)?, module)?;
    let mut text = variable.string(b"name:")?;
    let mut ty = variable.child(b"type:", module)?;
    for (nth, &(offset, len)) in loads.iter().enumerate() {
        if nth > 0 {
            ty = ty.underlying(module)?.child(b"baseType:", module)?;
        }
        let path;
        (path, ty) = members_holding(ty, offset, len, module)?;
        text = match (nth, path.strip_prefix('.')) {
            (0, _) => text + &path,
            (_, Some(field)) => format!("{text}->{field}"),
            (_, None) if offset == 0 && path.is_empty() => format!("*{text}"),
            _ => return None,
        };
    }
    Some(text)
}

/// The innermost member of a variable that holds the given bytes, such as `header.flags[2]`.
fn field_path(variable: &Node, offset: u64, len: u64, module: &dyn Module) -> Option<String> {
    let (path, _) = members_holding(variable.child(b"type:", module)?, offset, len, module)?;
    let path = path.trim_start_matches('.');
    if path.is_empty() { None } else { Some(path.to_owned()) }
}

/// The steps to the innermost member of a type that holds the given bytes, and that member's type.
fn members_holding(
    mut ty: Node,
    offset: u64,
    len: u64,
    module: &dyn Module,
) -> Option<(String, Node)> {
    let start = offset.checked_mul(8)?;
    let mut bits = start..start.checked_add(len.checked_mul(8)?)?;
    let mut path = String::new();
    for _ in 0..MAX_CHAIN {
        let Some(member) = member_holding(ty.clone(), &bits, module) else { break };
        path += &member.step;
        ty = member.ty;
        bits = bits.start - member.start..bits.end - member.start;
    }
    Some((path, ty))
}

/// A field of a struct, or an element of an array.
pub struct Member {
    /// What it adds to a path: `.name`, `[2]`, or nothing if it is anonymous.
    step: String,
    pub ty: Node,
    /// The bit at which it starts.
    pub start: u64,
}

/// Unions have none, since any of their members may be meant.
pub fn member_holding(ty: Node, bits: &Range<u64>, module: &dyn Module) -> Option<Member> {
    let ty = ty.underlying(module)?;
    if ty.has_tag(b"DW_TAG_array_type") {
        return element_holding(&ty, bits, module);
    }
    if !ty.has_tag(b"DW_TAG_structure_type") && !ty.has_tag(b"DW_TAG_class_type") {
        return None;
    }
    let members = ty.child(b"elements:", module)?;
    if members.0.len() > MAX_SCANNED_BYTES {
        return field_if_holding(&last_field_from(&members, bits.start, module)?, bits, module);
    }
    for element in members.elements() {
        if let Some(field) = Node::at(&element, module)
            && let Some(member) = field_if_holding(&field, bits, module)
        {
            return Some(member);
        }
    }
    None
}

/// A longer list of members is bisected, which finds them only if they are in the order of their
/// offsets, as C's and C++'s are. This is some 200 members.
const MAX_SCANNED_BYTES: usize = 1500;

/// The last field in a list of members that starts at or before a bit. The search is over the list's
/// bytes, so that it need not be lexed.
fn last_field_from(members: &Node, bit: u64, module: &dyn Module) -> Option<Node> {
    let text = &members.0[..];
    let mut unsearched = memchr::memchr(b'{', text)?..text.len();
    let mut found = None;
    while !unsearched.is_empty() {
        let middle = unsearched.start.midpoint(unsearched.end);
        // Methods and base classes are in the list too.
        let next_field =
            memchr::memchr_iter(b'!', &text[middle..unsearched.end]).find_map(|distance| {
                let field = Node::at(&Lexer::at(text, middle + distance), module)?;
                let is_laid_out =
                    field.has_tag(b"DW_TAG_member") && field.field(b"size:").is_some();
                if is_laid_out { Some((middle + distance, field)) } else { None }
            });
        match next_field {
            Some((at, field)) if field.number(b"offset:").unwrap_or(0) <= bit => {
                unsearched.start = at + 1;
                found = Some(field);
            }
            _ => unsearched.end = middle,
        }
    }
    found
}

fn element_holding(array: &Node, bits: &Range<u64>, module: &dyn Module) -> Option<Member> {
    let dimensions = array.child(b"elements:", module)?.elements().len();
    let ty = array.child(b"baseType:", module)?.underlying(module)?;
    let size = ty.number(b"size:")?;
    if size == 0 || dimensions != 1 {
        return None;
    }
    let index = bits.start / size;
    let start = index * size;
    if bits.end - start > size {
        return None;
    }
    Some(Member { step: format!("[{index}]"), ty, start })
}

fn field_if_holding(field: &Node, bits: &Range<u64>, module: &dyn Module) -> Option<Member> {
    if !field.has_tag(b"DW_TAG_member") {
        return None;
    }
    let start = field.number(b"offset:").unwrap_or(0);
    if bits.start < start || bits.end - start > field.number(b"size:")? {
        return None;
    }
    let step = field.string(b"name:").map_or(String::new(), |name| format!(".{name}"));
    Some(Member { step, ty: field.child(b"baseType:", module)?, start })
}
