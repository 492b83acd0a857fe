//! New text that a user's edits need: whole statements, and declarations.

use crate::keywords::{self, Opcode};
use crate::lexer::{Kind, Lexer};
use crate::metadata::{arguments, location_of};
use crate::types::Types;
use irdb_ir::Type;

/// Names a result that would otherwise take a number, and gives a call its neighbour's location,
/// which LLVM demands of a call in a function with debug information.
///
/// The neighbour may be the function's header, which has only a scope to give.
pub fn complete_statement(statement: &str, neighbour: &[u8], fresh_name: &str) -> String {
    let code = without_comment(statement);
    let mut lexer = Lexer::new(code.as_bytes());
    let is_named = lexer.kind == Kind::Local;
    if is_named {
        lexer = lexer.peek().peek();
    }
    let call = CallText::parse(code.as_bytes());
    let has_result = match keywords::opcode(lexer.word()) {
        _ if let Some(call) = &call => call.returns_value,
        Some(opcode) => makes_value(opcode),
        None => false,
    };
    let mut completed = code.to_owned();
    if has_result && !is_named {
        completed = format!("{fresh_name} = {completed}");
    }
    if call.is_some()
        && location_of(code.as_bytes()).is_none()
        && let Some(location) = location_of(neighbour).filter(|lexer| lexer.kind == Kind::Node)
    {
        let node = String::from_utf8_lossy(location.slice());
        if Lexer::new(neighbour).word() == b"define" {
            completed += &format!(", !dbg !DILocation(line: 0, scope: {node})");
        } else {
            completed += &format!(", !dbg {node}");
        }
    }
    completed
}

/// From the first token through the last. A comment would swallow whatever is put after it.
fn without_comment(statement: &str) -> &str {
    let mut lexer = Lexer::new(statement.as_bytes());
    let start = lexer.start;
    while lexer.kind != Kind::End {
        lexer.bump();
    }
    statement.get(start..lexer.previous_end).unwrap_or(statement)
}

fn makes_value(opcode: Opcode) -> bool {
    !matches!(
        opcode,
        Opcode::Store
            | Opcode::Fence
            | Opcode::Br
            | Opcode::Ret
            | Opcode::Switch
            | Opcode::IndirectBr
            | Opcode::Resume
            | Opcode::Unreachable
            | Opcode::CatchRet
            | Opcode::CleanupRet
    )
}

/// Only what decides how arguments are passed is kept. What one call promises of its arguments,
/// such as `nonnull`, need not hold at the next.
pub fn declaration_for(call: &[u8], symbol: &str) -> Option<String> {
    let call = CallText::parse(call)?;
    let mut params = Vec::new();
    for mut argument in arguments(call.arguments.clone()) {
        if argument.word() == b"..." {
            continue;
        }
        let mut words = vec![take_type(&mut argument)?];
        words.extend(take_convention(&mut argument));
        params.push(words.join(" "));
    }
    if let Some(prototype) = call.prototype {
        let mut spelled = arguments(prototype);
        let is_variadic = spelled.pop_if(|last| last.word() == b"...").is_some();
        params.truncate(spelled.len());
        if is_variadic {
            params.push("...".into());
        }
    }
    let mut words = vec!["declare".to_owned()];
    words.extend(call.convention);
    words.push(call.result);
    Some(format!("{} {symbol}({})", words.join(" "), params.join(", ")))
}

/// The parts of a `call`, `invoke` or `callbr`.
struct CallText<'t> {
    /// The calling convention, and how the result is passed.
    convention: Vec<String>,
    result: String,
    returns_value: bool,
    /// At the `(` of the function type, if the call spells one.
    prototype: Option<Lexer<'t>>,
    /// At the `(` of the arguments.
    arguments: Lexer<'t>,
}

impl<'t> CallText<'t> {
    fn parse(text: &'t [u8]) -> Option<Self> {
        let mut lexer = Lexer::new(text);
        if lexer.kind == Kind::Local {
            lexer = lexer.peek().peek();
        }
        match keywords::opcode(lexer.word())? {
            Opcode::TailCall => lexer = lexer.peek().peek(),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => lexer.bump(),
            _ => return None,
        }
        let convention = take_convention(&mut lexer);
        let first = lexer.clone();
        let (ty, prototype) = Types::default().parse_call_type(&mut lexer).ok()?;
        let prototype = prototype.map(|_| last_group(first.clone(), lexer.start));
        let result_end = prototype.as_ref().unwrap_or(&lexer).previous_end;
        if lexer.kind == Kind::Local {
            lexer.bump();
        } else {
            lexer.skip_constant().ok()?;
        }
        Some(CallText {
            convention,
            result: String::from_utf8_lossy(&text[first.start..result_end]).into_owned(),
            returns_value: ty != Type::Void,
            prototype,
            arguments: lexer,
        })
    }
}

/// The lexer at the last token, or bracketed group, that starts before `end`.
fn last_group(mut lexer: Lexer<'_>, end: usize) -> Lexer<'_> {
    loop {
        let last = lexer.clone();
        if !lexer.skip_group() || lexer.start >= end {
            return last;
        }
    }
}

fn take_type(lexer: &mut Lexer<'_>) -> Option<String> {
    let start = lexer.start;
    Types::default().parse(lexer).ok()?;
    Some(text_since(lexer, start))
}

/// Steps over attributes, and returns those that are part of the calling convention.
fn take_convention(lexer: &mut Lexer<'_>) -> Vec<String> {
    const PASSING: &str = "zeroext signext noext inreg byval byref preallocated inalloca sret nest \
        swiftself swiftasync swifterror alignstack";
    let mut kept = Vec::new();
    let mut is_copied = false;
    while let word = lexer.word()
        && !word.is_empty()
        && !keywords::starts_type(word)
        && !keywords::starts_constant(word)
    {
        let start = lexer.start;
        lexer.bump();
        if lexer.is(b'(') || matches!(word, b"align" | b"cc") {
            lexer.skip_group();
        }
        is_copied |= word == b"byval";
        let is_convention =
            word.ends_with(b"cc") || word.starts_with(b"cc") || is_target_convention(word);
        if is_convention
            || PASSING.split(' ').any(|known| known.as_bytes() == word)
            || is_copied && word == b"align"
        {
            kept.push(text_since(lexer, start));
        }
    }
    kept
}

/// The conventions whose names do not end with `cc`.
fn is_target_convention(word: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 5] = [b"aarch64_", b"amdgpu_", b"ptx_", b"spir_", b"riscv_"];
    PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

fn text_since(lexer: &Lexer<'_>, start: usize) -> String {
    String::from_utf8_lossy(&lexer.text[start..lexer.previous_end]).into_owned()
}
