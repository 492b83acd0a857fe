//! The attributes and metadata of a global, a function's header or an instruction.

use irdb_ir::Signature;
use irdb_ir::data::{Annotations, Attribute, AttributeTarget};

use super::{global_head, is_global_kind, nodes, plain, spelled_since};
use crate::header::{parse_header_rest, parse_header_start};
use crate::keywords::{starts_constant, starts_type};
use crate::lexer::{Kind, Lexer};
use crate::types::Types;

pub(super) fn read(text: &[u8], types: &Types) -> Annotations {
    let mut reader = Reader { lexer: Lexer::new(text), types, found: Annotations::default() };
    // What was read before a mistake still holds.
    _ = match reader.lexer.word() {
        b"define" | b"declare" => reader.header(),
        b"attributes" => reader.group(),
        _ if reader.lexer.kind == Kind::Global => reader.global(),
        _ => reader.instruction(),
    };
    reader.found
}

struct Reader<'t> {
    lexer: Lexer<'t>,
    types: &'t Types,
    found: Annotations,
}

impl Reader<'_> {
    fn header(&mut self) -> Option<()> {
        // Only the grammar says where a declaration ends and the next item starts.
        let (mut end, mut signature) = (self.lexer.clone(), Signature::default());
        parse_header_start(&mut end, self.types, &mut signature).ok()?;
        parse_header_rest(&mut end, self.types, &mut signature, drop).ok()?;
        self.lexer = Lexer::new(&end.text[..end.previous_end]).peek();
        while self.lexer.kind == Kind::NamedNode {
            self.attachment();
        }
        self.signature()?;
        self.rest()
    }

    fn group(&mut self) -> Option<()> {
        while !self.lexer.eat(b'{') && self.lexer.skip_group() {}
        self.function_attributes();
        Some(())
    }

    fn global(&mut self) -> Option<()> {
        let (head, value) = global_head(self.lexer.text, self.types)?;
        self.lexer = self.lexer.peek().peek();
        while self.lexer.kind == Kind::Word && !is_global_kind(self.lexer.word()) {
            self.attribute(AttributeTarget::Whole);
        }
        self.lexer = value;
        if head.is_defined {
            self.lexer.skip_constant().ok()?;
        }
        while self.lexer.eat(b',') {
            match self.lexer.kind {
                Kind::NamedNode => self.attachment(),
                _ => self.attribute(AttributeTarget::Whole),
            }
        }
        while matches!(self.lexer.kind, Kind::Group | Kind::String) {
            self.attribute(AttributeTarget::Whole);
        }
        Some(())
    }

    fn instruction(&mut self) -> Option<()> {
        if self.lexer.kind == Kind::Local {
            self.lexer = self.lexer.peek().peek();
        }
        if matches!(self.lexer.word(), b"tail" | b"musttail" | b"notail") {
            self.attribute(AttributeTarget::Whole);
        }
        let is_call = matches!(self.lexer.word(), b"call" | b"invoke" | b"callbr");
        self.lexer.bump();
        if is_call {
            self.signature()?;
        } else {
            while self.is_at_attribute() {
                self.attribute(AttributeTarget::Whole);
            }
        }
        self.rest()
    }

    /// What a header and a call share: `ATTRIBUTES TYPE CALLEE(PARAMETERS) ATTRIBUTES`.
    fn signature(&mut self) -> Option<()> {
        while self.is_at_attribute() {
            let is_result = self.lexer.kind == Kind::String || describes_result(self.lexer.word());
            self.attribute(if is_result {
                AttributeTarget::Result
            } else {
                AttributeTarget::Whole
            });
        }
        self.types.parse_call_type(&mut self.lexer).ok()?;
        if self.lexer.kind == Kind::Local {
            self.lexer.bump();
        } else {
            self.lexer.skip_constant().ok()?;
        }
        self.lexer.expect(b'(').ok()?;
        let mut nth = 0;
        while !self.lexer.eat(b')') {
            if !self.lexer.eat_word(b"...") && !self.lexer.eat_word(b"metadata") {
                self.types.parse(&mut self.lexer).ok()?;
                while self.is_at_attribute() && !starts_constant(self.lexer.word()) {
                    self.attribute(AttributeTarget::Parameter(nth));
                }
            }
            while !self.lexer.eat(b',') && !self.lexer.is(b')') {
                self.lexer.skip_group().then_some(())?;
            }
            nth += 1;
        }
        self.function_attributes();
        Some(())
    }

    fn function_attributes(&mut self) {
        while (self.is_at_attribute() || self.lexer.kind == Kind::Group)
            && !matches!(self.lexer.word(), b"to" | b"personality" | b"prefix" | b"prologue")
        {
            self.attribute(AttributeTarget::Whole);
        }
    }

    /// Picks orderings, the alignment and attachments from the rest of the text.
    fn rest(&mut self) -> Option<()> {
        loop {
            match self.lexer.word() {
                b"align" | b"syncscope" | b"unordered" | b"monotonic" | b"acquire" | b"release"
                | b"acq_rel" | b"seq_cst" => self.attribute(AttributeTarget::Whole),
                _ if self.lexer.kind == Kind::NamedNode => self.attachment(),
                _ => self.lexer.skip_group().then_some(())?,
            }
        }
    }

    fn is_at_attribute(&self) -> bool {
        matches!(self.lexer.kind, Kind::Word | Kind::String) && !starts_type(self.lexer.word())
    }

    fn attribute(&mut self, target: AttributeTarget) {
        let name = self.lexer.clone();
        self.lexer.bump();
        if name.kind == Kind::Group {
            return self.found.groups.extend(name.id_number());
        }
        let takes_value = matches!(
            name.word(),
            b"align" | b"cc" | b"section" | b"partition" | b"gc" | b"code_model"
        );
        let mut value = None;
        if self.lexer.is(b'(') {
            let open = self.lexer.clone();
            self.lexer.skip_group();
            let group = spelled_since(&open, &self.lexer);
            let inside = group.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            value = inside.map(|inside| plain(inside.trim().as_bytes()));
        } else if self.lexer.eat(b'=') || takes_value {
            value = Some(plain(self.lexer.slice()));
            self.lexer.bump();
        }
        self.found.attributes.push(Attribute { target, name: plain(name.slice()), value });
    }

    fn attachment(&mut self) {
        let kind = plain(&self.lexer.slice()[1..]);
        self.lexer.bump();
        self.found.metadata.push((kind, nodes::read(&mut self.lexer, 0)));
    }
}

/// The other words before the result's type are linkage, conventions and flags.
fn describes_result(word: &[u8]) -> bool {
    matches!(
        word,
        b"noundef"
            | b"nonnull"
            | b"noalias"
            | b"zeroext"
            | b"signext"
            | b"noext"
            | b"inreg"
            | b"align"
            | b"dereferenceable"
            | b"dereferenceable_or_null"
            | b"range"
            | b"nofpclass"
    )
}
