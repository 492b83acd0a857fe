//! The whole `irdb` command with one more IR. Its files get control flow, def-use, escape and the server.
//!
//!     cargo run -p irdb-cli --example toy_dialect -- show cfg,def-use,escape tests/samples/cells.toy
//!
//! ```text
//! func @pick %c %x          # Words are separated by spaces, and each line is one statement.
//! entry:
//!   %cell = new
//!   store %x %cell
//!   branch %c yes no
//! yes:
//!   %r = call @keep %cell
//!   jump no
//! no:
//!   %v = load %cell
//!   return %v
//! ```

use std::collections::HashMap;
use std::process::ExitCode;

use irdb::dialect::{
    Access, Allocation, Block, BlockId, Body, Call, Code, Contents, Def, Description, Dialect,
    Edge, Framing, FunctionHead, Id, Inst, InstId, Linkage, Linked, Meaning, Module, Name,
    Namespace, Op, Operand, Param, Piece, Placed, Places, Problem, Reader, Region, Run, Signature,
    SourceMap, Strictness, Symbol, SymbolKey, Tiler, Token, TokenClass, TokenId, Tokens, Traits,
    Transfer, Value, ValueId,
};

pub struct Toy;

impl Dialect for Toy {
    fn description(&self) -> Description {
        Description { name: "toy", title: "Toy IR", extension: "toy", comment_marker: "#" }
    }

    /// Each function runs from its `func` to the next.
    fn split(&self, text: &[u8], _: Framing) -> Vec<Piece> {
        let mut tiler = Tiler::default();
        for pair in self.tokens(text).windows(2) {
            let (keyword, symbol) = (pair[0].range(), pair[1].range());
            if let (b"func", [b'@', name @ ..]) = (&text[keyword.clone()], &text[symbol.clone()]) {
                tiler.begin_item(keyword.start, true);
                let meaning = Meaning::Function {
                    name: String::from_utf8_lossy(name).into(),
                    readable: None,
                    signature: Signature::default(),
                    linkage: Linkage::External,
                };
                let key = SymbolKey::new(Namespace::Global, name);
                let name = tiler.relative(symbol);
                tiler.piece.symbols.push(Symbol { key, name, meaning });
                tiler.piece.function = Some(FunctionHead::default());
            }
        }
        tiler.finish(text.len())
    }

    /// The end of a line is a token too, since it ends a statement.
    fn tokens(&self, text: &[u8]) -> Vec<Token> {
        let mut tokens = Vec::new();
        let mut at = 0;
        while let Some(&first) = text.get(at) {
            let (start, rest) = (at, &text[at..]);
            let ends =
                |&byte: &u8| if first == b'#' { byte == b'\n' } else { byte.is_ascii_whitespace() };
            at += rest.iter().position(ends).unwrap_or(rest.len()).max(1);
            let class = match &text[start..at] {
                [b'#' | b' ' | b'\t' | b'\r', ..] => continue,
                [b'%', ..] => TokenClass::Local,
                [b'@', ..] => TokenClass::Global,
                [.., b':'] => TokenClass::Label,
                _ => TokenClass::Other,
            };
            tokens.push(Token { start: start as u32, end: at as u32, class });
        }
        tokens
    }

    fn link(&self, _: &[(SymbolKey, Namespace, &[u8])]) -> Linked {
        Linked { reader: Box::new(Toy), errors: Vec::new() }
    }
}

impl Reader for Toy {
    fn lower(&self, function: &[u8], _: &dyn Module) -> Body {
        let tokens = self.tokens(function).into_iter().enumerate();
        let words: Vec<Word<'_>> =
            tokens.map(|(nth, token)| (&function[token.range()], TokenId::at(nth))).collect();
        let lines: Vec<_> =
            words.split(|word| word.0 == b"\n").filter(|line| !line.is_empty()).collect();
        lower(&lines).unwrap_or_else(|problem| Body::unparsed(*problem))
    }

    fn lower_placed(&self, function: &[u8], module: &dyn Module) -> Placed {
        Placed::of_body(
            self.lower(function, module),
            &SourceMap { tokens: self.tokens(function).into() },
        )
    }
}

type Word<'t> = (&'t [u8], TokenId);
type Lowered<T> = Result<T, Box<Problem>>;

fn span(line: &[Word<'_>]) -> Tokens {
    Tokens::new(line[0].1.index()..line[0].1.index() + line.len())
}

fn problem(code: Code, at: Tokens, message: &str) -> Box<Problem> {
    Problem::new(code, at, message).into()
}

struct Lowerer<'t> {
    body: Body,
    values: HashMap<&'t [u8], ValueId>,
    blocks: HashMap<&'t [u8], BlockId>,
}

fn lower(lines: &[&[Word<'_>]]) -> Lowered<Body> {
    let (header, lines) = (lines[0], &lines[1..]);
    let body = Body { header: span(header), places: Places::Paths, ..Body::for_text(0) };
    let mut lowerer = Lowerer { body, values: HashMap::new(), blocks: HashMap::new() };
    for &word in header.iter().skip(2) {
        let value = lowerer.define(word, Def::Param);
        lowerer.body.params.push(Param {
            value,
            access: Access::WORST,
            is_pointer: true,
            contract: None,
        });
    }
    let blocks: Vec<_> = lines.chunk_by(|_, next| !next[0].0.ends_with(b":")).collect();
    if blocks.is_empty() {
        return Err(problem(Code::Syntax, span(header), "expected a block after this"));
    }
    for (nth, block) in blocks.iter().enumerate() {
        let Some(name) = block[0][0].0.strip_suffix(b":").filter(|_| block.len() > 1) else {
            return Err(problem(
                Code::Syntax,
                span(block[0]),
                "expected a label, and then statements",
            ));
        };
        lowerer.blocks.insert(name, BlockId::at(nth));
    }
    for block in blocks {
        let (label, token) = block[0][0];
        let body = &mut lowerer.body;
        let name = body.add_name(&label[..label.len() - 1]);
        let (first_inst, first_edge) = (body.insts.len(), body.edges.len());
        for (nth, line) in block.iter().enumerate().skip(1) {
            if matches!(line[0].0, b"jump" | b"branch" | b"return") != (nth + 1 == block.len()) {
                return Err(problem(
                    Code::Syntax,
                    span(line),
                    "a block has one terminator, at its end",
                ));
            }
            lowerer.statement(line)?;
        }
        let body = &mut lowerer.body;
        let (insts, edges) =
            (Run::new(first_inst..body.insts.len()), Run::new(first_edge..body.edges.len()));
        body.blocks.alloc(Block { name, label: Some(token), insts, edges, is_handler: false });
    }
    Ok(lowerer.body)
}

impl<'t> Lowerer<'t> {
    fn define(&mut self, (text, token): Word<'t>, def: Def) -> ValueId {
        let name = self.body.add_name(&text[1..]);
        let value =
            self.body.values.alloc(Value::new(def, name, Body::UNKNOWN_TYPE, Tokens::one(token)));
        self.values.insert(text, value);
        value
    }

    /// The accesses are all that the analyses learn of what a statement does with its operands.
    fn statement(&mut self, line: &[Word<'t>]) -> Lowered<()> {
        let (result, code) = match line {
            [result, (b"=", _), code @ ..] => (Some(*result), code),
            _ => (None, line),
        };
        let transfer = Transfer { ty: Body::UNKNOWN_TYPE, strictness: Strictness::Plain };
        let object = Allocation::new(Region::Collected, Contents::Zeroed, None, Body::UNKNOWN_TYPE);
        let (op, operands, targets): (_, Vec<_>, &[Word<'_>]) = match code {
            [(b"new", _)] => (Op::Alloc(object), vec![], &[]),
            [(b"load", _), from] => (Op::Load(transfer), vec![(*from, Access::READ)], &[]),
            [(b"store", _), value, to] => {
                (Op::Store(transfer), vec![(*value, Access::CAPTURE), (*to, Access::WRITE)], &[])
            }
            [(b"call", _), callee @ ([b'@', name @ ..], _), arguments @ ..] => {
                let key = Some(SymbolKey::new(Namespace::Global, name));
                let call = Call {
                    callee: key,
                    traits: Traits::empty(),
                    arguments: arguments.len() as u16,
                };
                let operands = arguments.iter().chain([callee]).map(|&word| (word, Access::WORST));
                (Op::Call(call), operands.collect(), &[])
            }
            [(b"jump", _), _] => (Op::Other, vec![], &code[1..]),
            [(b"branch", _), condition, _, _] => {
                (Op::Branch, vec![(*condition, Access::empty())], &code[2..])
            }
            [(b"return", _), value] => (Op::Return, vec![(*value, Access::CAPTURE)], &[]),
            _ => return Err(problem(Code::Syntax, span(line), "expected a statement")),
        };
        let first_operand = self.body.operands.len();
        for ((text, token), access) in operands {
            let at = Tokens::one(token);
            let value = match self.values.get(text) {
                Some(&value) => value,
                None if text[0] == b'%' => {
                    return Err(problem(Code::UndefinedValue, at, "no such value above"));
                }
                None => self.body.values.alloc(Value::new(
                    Def::Other,
                    Name::None,
                    Body::UNKNOWN_TYPE,
                    at,
                )),
            };
            self.body.operands.push(Operand::new(value, token, access));
        }
        for &(text, token) in targets {
            let missing = || problem(Code::UndefinedBlock, Tokens::one(token), "no such block");
            let target = *self.blocks.get(text).ok_or_else(missing)?;
            self.body.edges.push(Edge { target, token, weight: None });
        }
        let def = Def::Inst(InstId::at(self.body.insts.len()));
        let results = result.map_or(Run::default(), |word| Run::one(self.define(word, def)));
        let operands = Run::new(first_operand..self.body.operands.len());
        let block = BlockId::at(self.body.blocks.len());
        self.body.insts.alloc(Inst { op, block, operands, results, tokens: span(line) });
        Ok(())
    }
}

fn main() -> ExitCode {
    irdb_cli::main(|db| _ = db.add_dialect(&Toy))
}
