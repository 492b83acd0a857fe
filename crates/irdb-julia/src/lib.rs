//! Julia's typed IR as a dialect of irdb: what `@code_typed` and `Base.code_ircode` print in Julia 1.12.
//!
//! Give [`Julia`] to `irdb::Database::add_dialect`. This crate uses only the interface that any dialect has.

mod callees;
mod lines;
mod listing;
mod lower;
mod signature;
mod split;
mod syntax;
mod text;
mod types;

use std::hash::Hash;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use irdb_ir::{
    Body, DebugInfo, Description, Dialect, Emitter, Float, Framing, FunctionText, Library, Linked,
    Module, Namespace, Outline, Piece, Placed, Reader, SourceFrame, SourceMap, Spelling, SymbolKey,
    Syntax, Token, TokenClass, Type, noted_frames,
};
use xxhash_rust::xxh3::Xxh3Default;

use crate::lines::{Line, classify, without_colours};
use crate::listing::{Form, Listing};
use crate::signature::{Header, Target};
use crate::types::Types;

/// The Julia program that prints the IR of a call, and of all that it invokes.
const SCRIPT: &str = include_str!("../typed_ir.jl");

/// Stands for the folder of Julia's own library, whose files the IR names without one.
const BASE_FOLDER: &str = "/share/julia/base";

/// The dialect. Its files end in `.jlir`.
pub struct Julia;

impl Dialect for Julia {
    fn description(&self) -> Description {
        Description { name: "jlir", title: "Julia IR", extension: "jlir", comment_marker: "#" }
    }

    fn split(&self, text: &[u8], _: Framing) -> Vec<Piece> {
        split::split(text)
    }

    fn tokens(&self, text: &[u8]) -> Vec<Token> {
        Listing::new(&without_colours(text)).tokens
    }

    fn link(&self, definitions: &[(SymbolKey, Namespace, &[u8])]) -> Linked {
        let mut hasher = Xxh3Default::new();
        definitions.hash(&mut hasher);
        let types =
            Types::read(definitions.iter().filter_map(|(.., text)| str::from_utf8(text).ok()));
        Linked {
            reader: Box::new(Declarations { types, hash: hasher.digest() }),
            errors: Vec::new(),
        }
    }

    fn owns_line(&self, line: &[u8]) -> bool {
        match classify(&without_colours(line)) {
            Line::Header(_) | Line::Opening => true,
            Line::Statement(drawn) => drawn.label.is_some(),
            // `@code_llvm` is typed at a prompt too, and SIL declares structs with braces.
            Line::Prompt(text) | Line::Other(text) => {
                let is_declaration =
                    str::from_utf8(text).is_ok_and(|text| types::declared_name(text).is_some());
                is_declaration && text.ends_with(b"; end")
            }
            _ => false,
        }
    }

    fn starts_item(&self, line: &[u8]) -> bool {
        line.starts_with(lines::HEADER)
    }

    fn outline(&self, function: &[u8]) -> Outline {
        let text = without_colours(function);
        let listing = Listing::new(&text);
        let mut hasher = Xxh3Default::new();
        listing.header.as_ref().map(Header::key).hash(&mut hasher);
        (listing.argument_names, listing.has_named_arguments, listing.result_type)
            .hash(&mut hasher);
        listing.error.map(|(at, message)| (at.range(), message)).hash(&mut hasher);
        for statement in &listing.statements {
            (statement.label, statement.text).hash(&mut hasher);
        }
        Outline { tokens_hash: hasher.digest128(), names_hash: 0, mentions: listing.callees() }
    }

    fn called_names(&self, text: &[u8]) -> Vec<SymbolKey> {
        Listing::new(&without_colours(text)).callees()
    }

    fn key_of(&self, token: &[u8], class: TokenClass) -> Option<SymbolKey> {
        (class == TokenClass::Global)
            .then(|| signature::key_of_name(&String::from_utf8_lossy(token)))
    }

    fn key_at(&self, text: &[u8], token: Token) -> Option<SymbolKey> {
        if token.class == TokenClass::Global { callees::key_at(text, token) } else { None }
    }

    fn spelling(&self) -> &dyn Spelling {
        self
    }

    fn library(&self) -> &dyn Library {
        self
    }

    fn emitter(&self) -> Option<&dyn Emitter> {
        Some(self)
    }
}

impl Emitter for Julia {
    fn source_extension(&self) -> &'static str {
        "jl"
    }

    /// Runs the `julia` on the path, in the nearest project above the file unless the environment names one.
    fn command(&self, source: &Path, call: &str) -> Command {
        let mut command = Command::new("julia");
        command.args(["--startup-file=no", "--color=no"]);
        let has_project = |folder: &&Path| {
            ["Project.toml", "JuliaProject.toml"].iter().any(|name| folder.join(name).is_file())
        };
        if std::env::var_os("JULIA_PROJECT").is_none()
            && let Some(project) = source.ancestors().skip(1).find(has_project)
        {
            command.env("JULIA_PROJECT", project);
        }
        command.args(["--eval", SCRIPT, "--"]).arg(source).arg(call);
        command
    }
}

impl Spelling for Julia {
    fn sigil(&self, class: TokenClass) -> &'static str {
        if class == TokenClass::Local { "%" } else { "" }
    }

    fn spell(&self, name: &str, _: TokenClass) -> Option<String> {
        Some(name.into())
    }

    fn spell_type(&self, ty: &Type) -> String {
        match ty {
            Type::Int(1) => "Bool".into(),
            Type::Int(bits) => format!("Int{bits}"),
            Type::Float(Float::Single) => "Float32".into(),
            Type::Float(_) => "Float64".into(),
            Type::Opaque(spelling) => spelling.to_string(),
            _ => String::new(),
        }
    }
}

impl Library for Julia {
    fn brief_name(&self, symbol: &str) -> Option<String> {
        Some(Header::parse(symbol)?.target.brief().into())
    }

    fn short_name(&self, readable: &str) -> String {
        let target = Header::parse(readable).map_or(Target::Named(readable), |it| it.target);
        target.brief().into()
    }

    fn is_standard(&self, symbol: &str) -> bool {
        let name = symbol.trim_start_matches("(::");
        name.starts_with("Base.") || name.starts_with("Core.")
    }

    /// Modules are no part of a function's key, and a paste may show one function twice.
    fn is_demangled(&self, _: &str) -> bool {
        true
    }

    /// `@code_typed` shows the end of the pipeline, and `code_ircode` any point in it.
    fn is_past_optimizer(&self, function: &[u8]) -> bool {
        memchr::memmem::find(function, b"CodeInfo(").is_some()
    }
}

struct Declarations {
    types: Types,
    hash: u64,
}

impl Reader for Declarations {
    fn lower(&self, function: &[u8], module: &dyn Module) -> Body {
        lower::lower(&Listing::new(&without_colours(function)), &self.types, module).body
    }

    fn lower_placed(&self, function: &[u8], module: &dyn Module) -> Placed {
        let text = without_colours(function);
        let listing = Listing::new(&text);
        let lowered = lower::lower(&listing, &self.types, module);
        let is_call = |inst| {
            let nth = lowered.insts.binary_search(&inst);
            nth.is_ok_and(|nth| {
                matches!(listing.statements[nth].form, Form::Invoke | Form::Dynamic)
            })
        };
        let mut placed =
            Placed::of_body(lowered.body, &SourceMap { tokens: listing.tokens.into() });
        placed.calls.retain(|call| is_call(call.inst));
        placed
    }

    fn syntax(&self, function: FunctionText<'_>, module: &dyn Module) -> Syntax {
        let text = without_colours(function.text);
        let listing = Listing::new(&text);
        syntax::syntax(&listing, &lower::lower(&listing, &self.types, module))
    }

    fn settings_hash(&self) -> u64 {
        self.hash
    }

    fn debug_info(&self) -> &dyn DebugInfo {
        self
    }
}

impl DebugInfo for Declarations {
    fn source_frames(&self, function: &[u8], at: Range<usize>, _: &dyn Module) -> Vec<SourceFrame> {
        let Some(first_note) = first_note(function) else { return Vec::new() };
        // The header is taken to be where the code starts.
        let above = &function[..at.start.max(first_note)];
        let mut end = above.len();
        let lines = memchr::memrchr_iter(b'\n', above).map(|at| at + 1).chain([0]).map(|start| {
            let line = &above[start..end];
            end = start;
            lines::note_text(line)
        });
        let mut frames = noted_frames(lines);
        for frame in &mut frames {
            let is_typed_in = frame.file.starts_with("REPL[") || frame.file == "none";
            if Path::new(&frame.file).is_relative() && !is_typed_in {
                frame.directory = Some(BASE_FOLDER.into());
            }
        }
        frames
    }
}

/// Where the first note on a source line ends. A few statements may come before it, such as those that
/// make boxes. Without the limit, each search in a function that has no notes would read all of it.
fn first_note(function: &[u8]) -> Option<usize> {
    const MAX_LINES: usize = 128;
    let is_note = |line: &&[u8]| matches!(classify(&without_colours(line)), Line::Note);
    let note = lines::lines(function).take(MAX_LINES).find(is_note)?;
    Some(text::range_in(function, note).end)
}
