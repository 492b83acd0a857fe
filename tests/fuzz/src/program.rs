//! Valid LLVM IR that allocates, frees, branches and calls as an input's bytes say.
//!
//! Mutated text nearly always has an error, and the path analysis skips a function that has one.

use std::ops::Range;

pub const FUNCTIONS: u8 = 4;
const BLOCKS: u8 = 8;

const PRELUDE: &str = "%struct.node = type { ptr, ptr, i32 }
declare ptr @malloc(i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare ptr @fopen(ptr, ptr)
declare i32 @fclose(ptr)
declare void @outside(ptr)
declare void @abort() noreturn
@hook = internal global ptr @free
@kept = internal global ptr null
";

const ENTRY: &str = "  %p0 = alloca ptr\n  %p1 = alloca ptr\n  %p2 = alloca ptr\n  %p3 = alloca ptr
  %n0 = alloca i32\n  %n1 = alloca i32\n  %local = alloca %struct.node
  store ptr %a, ptr %p0\n  store ptr %b, ptr %p1\n  store i32 %n, ptr %n0\n  br label %b0\n";

/// A module that defines some of the functions, and declares the others.
pub fn module(defined: Range<u8>, bytes: &[u8]) -> String {
    let mut writer = Writer { bytes: bytes.iter(), text: PRELUDE.into(), values: 0 };
    for function in 0..FUNCTIONS {
        if defined.contains(&function) {
            writer.function(function);
        } else {
            writer.text += &format!("declare ptr @f{function}(ptr, ptr, i32)\n");
        }
    }
    writer.text
}

struct Writer<'a> {
    bytes: std::slice::Iter<'a, u8>,
    text: String,
    values: usize,
}

impl Writer<'_> {
    fn choose(&mut self, count: u8) -> u8 {
        self.bytes.next().map_or(0, |byte| byte % count)
    }

    fn line(&mut self, instruction: String) {
        self.text += &format!("  {instruction}\n");
    }

    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        self.line(format!("%v{} = {instruction}", self.values));
        format!("%v{}", self.values)
    }

    fn function(&mut self, number: u8) {
        self.text += &format!("define ptr @f{number}(ptr %a, ptr %b, i32 %n) {{\n{ENTRY}");
        for block in 0..BLOCKS {
            self.text += &format!("b{block}:\n");
            for _ in 0..self.choose(6) {
                self.statement();
            }
            self.terminator();
        }
        self.text += "}\n";
    }

    /// The address of a variable or a field. Field 2 is the integer.
    fn place(&mut self, is_integer: bool) -> String {
        match (self.choose(7), is_integer) {
            (variable @ 0..4, true) => format!("%n{}", variable % 2),
            (variable @ 0..4, false) => format!("%p{variable}"),
            (4, false) => "@kept".into(),
            _ => {
                let variable = self.choose(4);
                let base = self.value(format!("load ptr, ptr %p{variable}"));
                let field = if is_integer { 2 } else { self.choose(2) };
                self.value(format!("getelementptr %struct.node, ptr {base}, i32 0, i32 {field}"))
            }
        }
    }

    fn integer(&mut self) -> String {
        if self.choose(2) == 0 {
            return ["0", "1", "-1", "7", "2147483647"][usize::from(self.choose(5))].into();
        }
        let place = self.place(true);
        self.value(format!("load i32, ptr {place}"))
    }

    fn pointer(&mut self) -> String {
        match self.choose(8) {
            0 => "null".into(),
            1 => "%local".into(),
            2 => format!("@f{}", self.choose(FUNCTIONS)),
            _ => {
                let place = self.place(false);
                self.value(format!("load ptr, ptr {place}"))
            }
        }
    }

    fn statement(&mut self) {
        let (kind, pointer) = (self.choose(12), self.pointer());
        let result = match kind {
            0 => pointer,
            1 => self.value("call ptr @malloc(i64 24)".into()),
            2 => self.value(format!("call ptr @realloc(ptr {pointer}, i64 48)")),
            3 => self.value("call ptr @fopen(ptr %a, ptr %b)".into()),
            4 => {
                let index = self.integer();
                self.value(format!("getelementptr ptr, ptr {pointer}, i32 {index}"))
            }
            5 | 6 => {
                let callee = if kind == 5 {
                    format!("@f{}", self.choose(FUNCTIONS))
                } else {
                    self.pointer()
                };
                let (second, third) = (self.pointer(), self.integer());
                self.value(format!("call ptr {callee}(ptr {pointer}, ptr {second}, i32 {third})"))
            }
            7 => return self.line(format!("call void @free(ptr {pointer})")),
            8 => return self.line(format!("call void @outside(ptr {pointer})")),
            9 => return drop(self.value(format!("call i32 @fclose(ptr {pointer})"))),
            10 => {
                let hook = self.value("load ptr, ptr @hook".into());
                return self.line(format!("call void {hook}(ptr {pointer})"));
            }
            _ => {
                let operator = ["add", "sub", "and", "or", "mul"][usize::from(self.choose(5))];
                let (left, right, place) = (self.integer(), self.integer(), self.place(true));
                let result = self.value(format!("{operator} i32 {left}, {right}"));
                return self.line(format!("store i32 {result}, ptr {place}"));
            }
        };
        let place = self.place(false);
        self.line(format!("store ptr {result}, ptr {place}"));
    }

    fn terminator(&mut self) {
        let (kind, yes, no) = (self.choose(6), self.choose(BLOCKS), self.choose(BLOCKS));
        let comparison = match kind {
            0 => {
                let result = self.pointer();
                return self.line(format!("ret ptr {result}"));
            }
            1 => return self.line(format!("br label %b{yes}")),
            2 => return self.line("call void @abort()\n  unreachable".into()),
            3 => format!("eq ptr {}, {}", self.pointer(), self.pointer()),
            _ => {
                let predicate = ["eq", "slt", "ugt", "sge"][usize::from(self.choose(4))];
                format!("{predicate} i32 {}, {}", self.integer(), self.integer())
            }
        };
        let condition = self.value(format!("icmp {comparison}"));
        self.line(format!("br i1 {condition}, label %b{yes}, label %b{no}"));
    }
}
