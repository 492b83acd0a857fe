//! A function's statements and tokens. Everything that reads a function starts here, so all number its tokens alike.
//!
//! Only names, operands and the two ends of a statement are tokens.

use std::ops::Range;

use irdb_ir::{Id, Token, TokenClass, TokenId, Tokens, cancellation};

use crate::lines::{Drawn, Line, classify, lines};
use crate::signature::{Header, Target};
use crate::text::{
    TopLevel, annotated, between, called, decimal, is_closed, is_name, is_name_character, list,
    literal_end, range_in, unqualified,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `[block]`.
    Goto,
    /// `[block, condition]`.
    GotoIfNot,
    /// `[handler, scope..]`.
    Enter,
    Return,
    Unreachable,
    /// `[block, value, ..]`.
    Phi,
    /// `ϒ` and `φᶜ`, which carry a variable into a handler.
    Carry,
    /// `π`, or a value on its own.
    Copy,
    /// `[type, fields..]`.
    New,
    Intrinsic,
    Builtin,
    /// `[callee, arguments..]`.
    Invoke,
    /// `[callee, arguments..]`; for an operator, just the values that it mentions.
    Dynamic,
    Expr,
    /// The values that it mentions.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refers {
    Statement(u32),
    /// From 1, which is the function itself.
    Argument(u32),
    Block(u32),
    /// An argument by its name, or a constant that has one.
    Name,
    Constant,
}

#[derive(Clone, Copy)]
pub struct Arg<'t> {
    pub text: &'t str,
    pub refers: Refers,
    /// The type that an `invoke` passes it as.
    pub ty: Option<&'t str>,
    pub token: TokenId,
}

pub struct Statement<'t> {
    pub text: &'t str,
    pub label: Option<(u32, TokenId)>,
    pub number: u32,
    /// Its `%number`, which only a statement with uses has.
    pub result: Option<TokenId>,
    pub form: Form,
    /// The keyword, the head of an `Expr`, or the own name of what is called.
    pub name: &'t str,
    pub args: Range<usize>,
    pub ty: Option<&'t str>,
    pub tokens: Tokens,
    /// For an `invoke`, the token that leads to its callee's definition.
    pub link: TokenId,
}

#[derive(Default)]
pub struct Listing<'t> {
    text: &'t [u8],
    pub header: Option<Header<'t>>,
    pub header_tokens: Tokens,
    /// The names of the arguments in order, if the text lists them.
    pub argument_names: Option<&'t str>,
    /// Whether arguments go by their names, as in `@code_typed`, and not by their numbers.
    pub has_named_arguments: bool,
    pub result_type: Option<&'t str>,
    pub statements: Vec<Statement<'t>>,
    pub args: Vec<Arg<'t>>,
    pub tokens: Vec<Token>,
    /// The first line that could not be read.
    pub error: Option<(Tokens, &'static str)>,
}

impl<'t> Listing<'t> {
    /// The text must have no colours.
    pub fn new(text: &'t [u8]) -> Self {
        let mut listing = Listing::with_room(text, text.len() / 96);
        listing.read(usize::MAX);
        listing
    }

    /// Only as far as the end of the first statement.
    pub fn first(text: &'t [u8]) -> Self {
        let mut listing = Listing::with_room(text, 1);
        listing.read(1);
        listing
    }

    fn with_room(text: &'t [u8], statements: usize) -> Self {
        Listing {
            text,
            statements: Vec::with_capacity(statements),
            args: Vec::with_capacity(statements * 2),
            tokens: Vec::with_capacity(statements * 5),
            ..Listing::default()
        }
    }

    pub fn args_of(&self, statement: &Statement<'_>) -> &[Arg<'t>] {
        &self.args[statement.args.clone()]
    }

    pub fn spelling(&self, token: Token) -> &'t str {
        str::from_utf8(&self.text[token.range()]).unwrap_or_default()
    }

    fn read(&mut self, limit: usize) {
        let mut has_opening = false;
        let mut is_numbered = false;
        let mut lines = lines(self.text).map(classify).peekable();
        while self.statements.len() < limit
            && let Some(line) = lines.next()
        {
            match line {
                Line::Blank | Line::Note | Line::Prompt(_) => {}
                Line::Header(signature) => self.read_header(signature),
                Line::Arguments(names) => self.argument_names = str::from_utf8(names).ok(),
                Line::Opening => has_opening = true,
                Line::Closing(ty) => {
                    self.result_type = str::from_utf8(ty).ok().filter(|ty| !ty.is_empty())
                }
                Line::Other(text) if text.starts_with(b"from ") => self.fail(
                    text,
                    "`@code_warntype` shows code that is not in SSA form; use `@code_typed`",
                ),
                Line::Other(text) => {
                    self.fail(text, "expected a statement, after the rail of its block")
                }
                Line::Statement(mut drawn) => {
                    cancellation::poll();
                    is_numbered |= drawn.is_numbered;
                    // A constant may be shown on several lines.
                    if matches!(lines.peek(), Some(Line::Other(_) | Line::Blank))
                        && !is_whole(drawn.code)
                    {
                        let start = range_in(self.text, drawn.code).start;
                        while let Some(line) =
                            lines.next_if(|line| matches!(line, Line::Other(_) | Line::Blank))
                        {
                            if let Line::Other(more) = line {
                                drawn.code = &self.text[start..range_in(self.text, more).end];
                            }
                        }
                    }
                    self.read_statement(drawn);
                }
            }
        }
        let is_number =
            |arg: &Arg<'_>| matches!(arg.refers, Refers::Argument(_)) && arg.text.starts_with('_');
        self.has_named_arguments = has_opening || !is_numbered && !self.args.iter().any(is_number);
    }

    fn token(&mut self, text: &[u8], class: TokenClass) -> TokenId {
        let Range { start, end } = range_in(self.text, text);
        self.tokens.push(Token { start: start as u32, end: end as u32, class });
        TokenId::at(self.tokens.len() - 1)
    }

    fn fail(&mut self, text: &[u8], message: &'static str) {
        let token = self.token(text, TokenClass::Other);
        self.error.get_or_insert((Tokens::one(token), message));
    }

    fn read_header(&mut self, signature: &'t [u8]) {
        let Some(header) = str::from_utf8(signature).ok().and_then(Header::parse) else {
            return self.fail(
                signature,
                "expected a function with the types of its arguments, as in `f(::Int64)`",
            );
        };
        let first = self.tokens.len();
        self.token(&signature[..0], TokenClass::Other);
        self.token(header.target.text().as_bytes(), TokenClass::Global);
        self.token(&signature[signature.len() - 1..], TokenClass::Other);
        self.header_tokens = Tokens::new(first..self.tokens.len());
        self.header = Some(header);
    }

    fn read_statement(&mut self, drawn: Drawn<'t>) {
        let label = drawn.label.map(|digits| {
            let number = str::from_utf8(digits).ok().and_then(decimal).unwrap_or(0);
            (number, self.token(digits, TokenClass::Label))
        });
        let Ok(text) = str::from_utf8(drawn.code) else {
            return self.fail(drawn.code, "this statement is not UTF-8");
        };
        let text = without_margin(text);
        let first = self.tokens.len();
        let mut statement = Statement {
            text,
            label,
            number: self.statements.last().map_or(1, |last| last.number.saturating_add(1)),
            result: None,
            form: Form::Unknown,
            name: "",
            args: self.args.len()..self.args.len(),
            ty: None,
            tokens: Tokens::default(),
            link: TokenId::at(first),
        };
        let mut rest = text;
        if let Some((name, number, after)) = assignment(text) {
            statement.number = number;
            statement.result = Some(self.token(name.as_bytes(), TokenClass::Local));
            rest = after;
        }
        let (code, ty) = annotated(rest);
        statement.ty = ty;
        let first_of_code = self.tokens.len();
        if let Err(message) = self.read_code(code, &mut statement) {
            self.tokens.truncate(first_of_code);
            self.args.truncate(statement.args.start);
            return self.fail(rest.as_bytes(), message);
        }
        // The last token must end where the statement does.
        let end = range_in(self.text, text.as_bytes()).end;
        let last_end =
            self.tokens[first..].last().map_or(end - text.len(), |last| last.end as usize);
        if last_end < end {
            self.token(&self.text[last_end..end], TokenClass::Other);
        }
        statement.args.end = self.args.len();
        statement.tokens = Tokens::new(first..self.tokens.len());
        self.statements.push(statement);
    }

    fn read_code(
        &mut self,
        code: &'t str,
        statement: &mut Statement<'t>,
    ) -> Result<(), &'static str> {
        const UNCLOSED: &str = "expected operands in parentheses";
        let (word, rest) = code.split_at(
            code.bytes().position(|byte| byte == b' ' || byte == b'(').unwrap_or(code.len()),
        );
        let rest = rest.trim_ascii_start();
        statement.name = word;
        statement.form = match word {
            "goto" => Form::Goto,
            "enter" => Form::Enter,
            "return" => Form::Return,
            "unreachable" => Form::Unreachable,
            "φ" => Form::Phi,
            "φᶜ" | "ϒ" => Form::Carry,
            "π" if !rest.is_empty() => Form::Copy,
            "%new" => Form::New,
            "intrinsic" => Form::Intrinsic,
            "builtin" => Form::Builtin,
            "invoke" => Form::Invoke,
            "dynamic" => Form::Dynamic,
            "$" if rest.starts_with("(Expr(:") => Form::Expr,
            _ => return self.read_bare(code, statement),
        };
        statement.link = self.token(word.as_bytes(), TokenClass::Other);
        match statement.form {
            Form::Goto | Form::Enter => {
                let (block, more) = rest.split_once(' ').unwrap_or((rest, ""));
                self.block(block)?;
                let more = more.trim_ascii_start();
                if let Some(condition) = more.strip_prefix("if not ").filter(|_| word == "goto") {
                    statement.form = Form::GotoIfNot;
                    self.arg(condition.trim_ascii(), None);
                } else if let Some(scope) = more.strip_prefix("with scope ") {
                    self.arg(scope.trim_ascii(), None);
                } else if !more.is_empty() {
                    return Err("expected `if not` and a condition, or nothing more");
                }
            }
            Form::Return if rest.is_empty() => return Err("expected a value to return"),
            Form::Return => self.arg(rest, None),
            Form::Phi => {
                for input in list(between(rest, "(", ")").ok_or(UNCLOSED)?) {
                    let (block, value) =
                        input.split_once("=>").ok_or("expected `#block => value`")?;
                    self.block(block.trim_ascii())?;
                    self.arg(value.trim_ascii(), None);
                }
            }
            Form::Copy => {
                let mut operands = list(between(rest, "(", ")").ok_or(UNCLOSED)?);
                self.arg(operands.next().ok_or(UNCLOSED)?, None);
                statement.ty = operands.next();
            }
            Form::Carry | Form::New => self.arguments(between(rest, "(", ")").ok_or(UNCLOSED)?),
            Form::Intrinsic | Form::Builtin => {
                self.read_built_in(rest, statement).ok_or(UNCLOSED)?
            }
            Form::Invoke => self.read_invoke(rest, statement).ok_or(UNCLOSED)?,
            Form::Dynamic => self.read_dynamic(rest, statement).ok_or(UNCLOSED)?,
            Form::Expr => {
                let inside = between(rest, "(Expr(:", "))").ok_or(UNCLOSED)?;
                let (head, operands) = inside.split_once(',').unwrap_or((inside, ""));
                statement.name = head;
                for operand in list(operands) {
                    let operand = between(operand, ":(", ")").unwrap_or(operand);
                    // Only in a foreign call does each operand's place matter.
                    if head == "foreigncall" || refers(operand) != Refers::Constant {
                        self.arg(operand, None);
                    } else {
                        self.mentions(operand);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A statement without a keyword.
    fn read_bare(
        &mut self,
        code: &'t str,
        statement: &mut Statement<'t>,
    ) -> Result<(), &'static str> {
        let assigned = code.strip_prefix('(').and_then(|rest| rest.split_once(" = "));
        if code.is_empty() {
            return Err("expected a statement");
        }
        if assigned.is_some_and(|(variable, _)| refers(variable) != Refers::Constant)
            && statement.result.is_none()
        {
            return Err(
                "this code has not been optimized, and so is not in SSA form; leave out `optimize=false`",
            );
        }
        let is_global = code.split('.').all(is_name);
        if is_global || refers(code) != Refers::Constant || code.starts_with("$(QuoteNode(") {
            statement.form = Form::Copy;
            statement.name = "value";
            self.arg(code, None);
        } else {
            self.token(&code.as_bytes()[..0], TokenClass::Other);
            self.mentions(code);
        }
        Ok(())
    }

    fn read_built_in(&mut self, call: &'t str, statement: &mut Statement<'t>) -> Option<()> {
        let (callee, arguments) = called(call)?;
        if !callee.is_empty() {
            statement.name = unqualified(callee);
            self.arguments(arguments);
            return Some(());
        }
        // An operator stands between its operands.
        let mut spaces =
            TopLevel::new(arguments).filter(|&(_, byte)| byte == b' ').map(|(at, _)| at);
        if let (Some(before), Some(after), None) = (spaces.next(), spaces.next(), spaces.next()) {
            statement.name = &arguments[before + 1..after];
            self.arg(&arguments[..before], None);
            self.arg(&arguments[after + 1..], None);
        } else {
            self.mentions(arguments);
        }
        Some(())
    }

    fn read_invoke(&mut self, call: &'t str, statement: &mut Statement<'t>) -> Option<()> {
        let (callee, arguments) = called(call).filter(|(callee, _)| !callee.is_empty())?;
        statement.form = Form::Invoke;
        statement.name = "invoke";
        let refers = refers(callee);
        if matches!(refers, Refers::Constant | Refers::Name) {
            statement.link =
                self.token(Target::of_constant(callee).text().as_bytes(), TokenClass::Global);
            self.args.push(Arg { text: callee, refers, ty: None, token: statement.link });
        } else {
            // The callee's own token leads to the value, so the keyword leads to the function.
            self.tokens[statement.link.index()].class = TokenClass::Global;
            self.arg(callee, None);
        }
        for argument in list(arguments) {
            let (value, ty) = annotated(argument);
            self.arg(value, ty);
        }
        Some(())
    }

    fn read_dynamic(&mut self, call: &'t str, statement: &mut Statement<'t>) -> Option<()> {
        if let Some(rest) = call.strip_prefix("invoke ") {
            return self.read_invoke(rest.trim_ascii_start(), statement);
        }
        let call = call.strip_prefix("builtin ").unwrap_or(call).trim_ascii_start();
        match called(call) {
            Some((callee, arguments)) if !callee.is_empty() => {
                statement.name = unqualified(callee);
                self.arg(between(callee, "(", ")").unwrap_or(callee), None);
                self.arguments(arguments);
            }
            operation => {
                let operator = operation.and_then(|(_, inside)| inside.split(' ').nth(1));
                statement.name = operator.unwrap_or_default();
                // The operator stands in for the callee.
                let token = statement.link;
                self.args.push(Arg { text: "", refers: Refers::Constant, ty: None, token });
                self.mentions(call);
            }
        }
        Some(())
    }

    fn arguments(&mut self, text: &'t str) {
        for argument in list(text) {
            self.arg(argument, None);
        }
    }

    fn arg(&mut self, text: &'t str, ty: Option<&'t str>) {
        let refers = refers(text);
        let class = if refers == Refers::Constant { TokenClass::Other } else { TokenClass::Local };
        let token = self.token(text.as_bytes(), class);
        self.args.push(Arg { text, refers, ty, token });
    }

    fn block(&mut self, text: &'t str) -> Result<(), &'static str> {
        let digits = text.strip_prefix('#').unwrap_or_default();
        let number = decimal(digits).ok_or("expected a block, such as `#2`")?;
        let token = self.token(digits.as_bytes(), TokenClass::Local);
        self.args.push(Arg { text, refers: Refers::Block(number), ty: None, token });
        Ok(())
    }

    /// Adds each word that may be a value, in text of any form.
    fn mentions(&mut self, text: &'t str) {
        let mut at = 0;
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let mut len = first.len_utf8();
            if matches!(first, '"' | '\'') {
                len = literal_end(rest.as_bytes(), 0).unwrap_or(1);
            } else if rest.starts_with("Core.Argument(") {
                len = rest.find(')').map_or(rest.len(), |close| close + 1);
                self.arg(&rest[..len], None);
            } else if matches!(first, '%' | '@') || is_name_character(first) && first != '!' {
                len += rest[len..]
                    .find(|next| !is_name_character(next) && next != '@')
                    .unwrap_or(rest.len() - len);
                let is_part = text[..at].ends_with('.') || rest[len..].starts_with(['.', '{', '"']);
                let is_operator = !first.is_ascii() && !first.is_alphabetic();
                if !is_part && !is_operator && refers(&rest[..len]) != Refers::Constant {
                    self.arg(&rest[..len], None);
                }
            }
            at += len;
        }
    }
}

fn is_whole(code: &[u8]) -> bool {
    str::from_utf8(code).is_ok_and(is_closed)
}

/// Without the inlined functions that a terminal shows on the right of `code_ircode`'s statements.
fn without_margin(text: &str) -> &str {
    if text.is_ascii() {
        return text;
    }
    let is_margin = |&(at, byte): &(usize, u8)| {
        byte == "│".as_bytes()[0] && text[at..].starts_with(['│', '╻', '╷', '┃'])
    };
    TopLevel::new(text).find(is_margin).map_or(text, |(at, _)| text[..at].trim_ascii_end())
}

/// The parts of `%12 = rest`.
fn assignment(text: &str) -> Option<(&str, u32, &str)> {
    let digits = text.strip_prefix('%')?.bytes().take_while(u8::is_ascii_digit).count();
    let (name, rest) = text.split_at(1 + digits);
    let rest = rest.trim_ascii_start().strip_prefix('=')?;
    Some((name, decimal(&name[1..])?, rest.trim_ascii_start()))
}

fn refers(text: &str) -> Refers {
    if let Some(number) = text.strip_prefix('%').and_then(decimal) {
        return Refers::Statement(number);
    }
    let position = match text.as_bytes().first() {
        Some(b'_') => Some(&text[1..]),
        Some(b'0'..=b'9' | b':' | b'"' | b'$' | b'(') | None => return Refers::Constant,
        // Arguments that share a name, or have none, are `name@_2`.
        _ => match text.split_once('@') {
            Some((name, suffix)) if name.is_empty() || is_name(name) => suffix.strip_prefix('_'),
            _ => between(text, "Core.Argument(", ")"),
        },
    };
    match position.and_then(decimal) {
        // Julia itself allows far more arguments than any real method has.
        Some(position @ 1..=0x4000) => Refers::Argument(position),
        _ if matches!(
            text,
            "true" | "false" | "nothing" | "missing" | "Inf" | "NaN" | "#undef"
        ) =>
        {
            Refers::Constant
        }
        _ if is_name(text) => Refers::Name,
        _ => Refers::Constant,
    }
}
