//! A random function as LLVM IR.

use super::program::{
    Allocator, BIT, BYTE, Base, Impostor, Layout, Object, Offset, Place, Program, SIZE, Step,
    TYPES, Type, WHOLE, WORD,
};

/// The interpreter knows what each of these does. `@keep` reads, writes and keeps its argument.
const LIBRARY: &str = r#"
declare void @keep(ptr)
declare void @peek()
declare ptr @kept_memory(i64)
declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare ptr @aligned_alloc(i64, i64)
declare void @_ZdlPv(ptr) nobuiltin
declare void @free(ptr, i64)
declare void @pure(ptr nocapture) memory(none) nounwind
declare i32 @setjmp(ptr) returns_twice
declare void @may_jump_back()
define ptr @swift_retain(ptr %p) {
  call void @keep(ptr %p)
  ret ptr %p
}
define void @own_release(ptr %p) {
  call void @keep(ptr %p)
  ret void
}
define ptr @own_valloc(i64 %size) {
  %p = call ptr @kept_memory(i64 %size)
  ret ptr %p
}
@swift_release = alias void (ptr), ptr @own_release
@valloc = alias ptr (i64), ptr @own_valloc
@text = constant [21 x i8] c"blockaddress(@f, %12)" ; blockaddress(@f, %9)
"#;

struct Writer<'a> {
    program: &'a Program,
    text: String,
    /// How many unnamed values there are.
    values: usize,
    /// The block being written. The entry is 0, so this is one more than its place in the program.
    block: usize,
}

pub fn write(program: &Program) -> String {
    let mut out = Writer { program, text: String::new(), values: 0, block: 0 };
    out.text += match program.layout {
        Layout::Little => "target datalayout = \"e-i64:64-G1\"",
        Layout::Big => "target datalayout = \"E-i64:64-G1\"",
        Layout::LittleTriple => "target triple = \"x86_64-unknown-linux-gnu\"",
        Layout::BigTriple => "target triple = \"powerpc64-unknown-linux-gnu\"",
    };
    out.text += LIBRARY;
    out.text += "define void @f(ptr %outside";
    // Names like those that the pass makes.
    for number in 0..12 {
        out.text += &format!(", i1 %sroa.{number}.at, i1 %c.sroa.{number}.at");
    }
    out.text += ") {\n";
    out.entry();
    for number in 1..=program.blocks.len() {
        out.block(number);
    }
    out.text += &format!("b{}:\n  call void @peek()\n  ret void\n}}\n", program.blocks.len() + 1);
    for (nth, Type { text, .. }) in TYPES.iter().enumerate() {
        out.text += &format!("declare {text} @any.{nth}()\ndeclare void @see.{nth}({text})\n");
    }
    out.text
}

fn number_of(ty: Type) -> usize {
    TYPES.iter().position(|known| known.text == ty.text).unwrap()
}

fn start_of(object: Object) -> Place {
    Place { base: Base::Direct(object), offset: Offset::Bytes(0) }
}

/// The word after the opcode, and what follows the address.
fn atomicity(ty: Type, is_atomic: bool) -> (&'static str, &'static str) {
    let can_be_atomic = matches!(ty.text, "i8" | "i16" | "i32" | "i64" | "ptr");
    if is_atomic && can_be_atomic { ("atomic ", " seq_cst") } else { ("", "") }
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        self.text += &format!("  {line}\n");
    }

    fn value(&mut self, instruction: &str) -> String {
        let name = format!("%{}", self.values);
        self.values += 1;
        self.line(&format!("{name} = {instruction}"));
        name
    }

    fn any(&mut self, ty: Type) -> String {
        self.value(&format!("call {} @any.{}()", ty.text, number_of(ty)))
    }

    fn see(&mut self, ty: Type, value: &str) {
        self.line(&format!("call void @see.{}({} {value})", number_of(ty), ty.text));
    }

    fn name(&self, object: Object) -> String {
        let name = format!("{object:?}").to_lowercase();
        if self.program.has_odd_names && object != Object::Outside {
            format!("%\"{name}#\"")
        } else {
            format!("%{name}")
        }
    }

    fn entry(&mut self) {
        let [a, b, c, heap] =
            [Object::A, Object::B, Object::C, Object::Heap].map(|object| self.name(object));
        self.text += "b0:\n";
        self.line(&format!("{a} = alloca [16 x i8]"));
        self.line(&format!("{b} = alloca {{ i8, i32, double }}"));
        self.line(&format!("{c} = alloca <4 x i32>"));
        self.line("%holder = alloca ptr");
        self.line(&format!("store ptr {c}, ptr %holder"));
        let allocation = match self.program.allocator {
            Allocator::Malloc | Allocator::Misaligned => "@malloc(i64 16)",
            Allocator::Calloc => "@calloc(i64 2, i64 8)",
            Allocator::Aligned => "@aligned_alloc(i64 16, i64 16)",
            Allocator::NoBuiltin => "@malloc(i64 16) nobuiltin",
            Allocator::Alias => "@valloc(i64 16)",
        };
        self.line(&format!("{heap} = call ptr {allocation}"));
        if matches!(self.program.allocator, Allocator::Misaligned) {
            let refused = self.value("call ptr @aligned_alloc(i64 3, i64 15)");
            let is_null = self.value(&format!("icmp eq ptr {refused}, null"));
            self.see(BIT, &is_null);
        }
        // Undefined bytes match anything, so most objects start with defined ones.
        for object in [Object::A, Object::C, Object::Heap] {
            if object != Object::Heap || self.program.setjmp.is_some() {
                self.step(&Step::Store { ty: WHOLE, to: start_of(object), is_atomic: false });
            }
        }
        self.line("br label %b1");
    }

    fn jump_target(&self, from: usize) -> Option<usize> {
        let blocks = &self.program.blocks;
        Some(blocks[from - 1].jump? % (blocks.len() + 1) + 1)
    }

    fn block(&mut self, number: usize) {
        let block = &self.program.blocks[number - 1];
        self.block = number;
        self.text += &format!("b{number}:\n");
        let start = self.text.len();
        if self.program.setjmp == Some(number - 1) {
            self.value("call i32 @setjmp(ptr null)");
        }
        for step in &block.steps {
            self.step(step);
        }
        if self.text[start..].contains("%picked") {
            self.text.insert_str(start, &self.phi(block.arms));
        }
        match self.jump_target(number) {
            Some(to) => {
                let condition = self.any(BIT);
                self.line(&format!("br i1 {condition}, label %b{to}, label %b{}", number + 1));
            }
            None => self.line(&format!("br label %b{}", number + 1)),
        }
    }

    fn phi(&self, arms: [Object; 2]) -> String {
        let jumps = (1..=self.program.blocks.len())
            .filter(|&from| self.jump_target(from) == Some(self.block));
        let inputs: Vec<_> = jumps
            .chain([self.block - 1])
            .map(|from| format!("[ {}, %b{from} ]", self.name(arms[from % 2])))
            .collect();
        format!("  %picked{} = phi ptr {}\n", self.block, inputs.join(", "))
    }

    /// An address with room for `len` bytes.
    fn address(&mut self, place: Place, len: usize) -> String {
        let base = match place.base {
            Base::Direct(object) => self.name(object),
            Base::Select(first, second) => {
                let (first, second, condition) =
                    (self.name(first), self.name(second), self.any(BIT));
                self.value(&format!("select i1 {condition}, ptr {first}, ptr {second}"))
            }
            Base::Phi => format!("%picked{}", self.block),
            Base::Held => self.value("load ptr, ptr %holder"),
        };
        let (last, is_direct) = (SIZE - len, matches!(place.base, Base::Direct(_)));
        let (ty, indexes) = match place.offset {
            Offset::Bytes(offset) if offset.min(last) > 0 => {
                ("i8", format!("i64 {}", offset.min(last)))
            }
            Offset::Lane if last >= 4 => ("<4 x i24>", "i64 0, i64 1".into()),
            Offset::Member if last >= 8 => ("{ i32, i64 }", "i64 0, i32 1".into()),
            Offset::Either(first, second) if is_direct => {
                let (first, second, condition) = (first.min(last), second.min(last), self.any(BIT));
                let index =
                    self.value(&format!("select i1 {condition}, i64 {first}, i64 {second}"));
                ("i8", format!("i64 {index}"))
            }
            Offset::Bit if is_direct && last >= 4 => {
                let bit = self.any(BIT);
                ("i32", format!("i64 {}", self.value(&format!("zext i1 {bit} to i64"))))
            }
            _ => return base,
        };
        self.value(&format!("getelementptr {ty}, ptr {base}, {indexes}"))
    }

    /// A copy or fill through a choice would keep its slots in memory, and so test little.
    fn fixed_address(&mut self, place: Place, len: usize) -> String {
        let base = match place.base {
            Base::Select(object, _) => Base::Direct(object),
            Base::Phi => Base::Direct(Object::Outside),
            base => base,
        };
        let offset = match place.offset {
            Offset::Either(..) | Offset::Bit => Offset::Bytes(0),
            offset => offset,
        };
        self.address(Place { base, offset }, len)
    }

    fn load(&mut self, ty: Type, from: Place, is_atomic: bool) -> String {
        let (address, (atomic, order)) = (self.address(from, ty.size), atomicity(ty, is_atomic));
        self.value(&format!("load {atomic}{}, ptr {address}{order}, align 1", ty.text))
    }

    fn store(&mut self, ty: Type, to: Place, value: &str, is_atomic: bool) {
        let (address, (atomic, order)) = (self.address(to, ty.size), atomicity(ty, is_atomic));
        self.line(&format!("store {atomic}{} {value}, ptr {address}{order}, align 1", ty.text));
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::See { ty, from, is_atomic } => {
                let value = self.load(ty, from, is_atomic);
                self.see(ty, &value);
            }
            Step::Store { ty, to, is_atomic } => {
                let value = self.any(ty);
                self.store(ty, to, &value, is_atomic);
            }
            Step::Constant { ty, to, number } => self.store(ty, to, &constant(ty, number), false),
            Step::Move { ty, to, from } => {
                let value = self.load(ty, from, false);
                self.store(ty, to, &value, false);
            }
            Step::Copy { len, to, from } => {
                let are_apart =
                    matches!((to.base, from.base), (Base::Direct(a), Base::Direct(b)) if a != b);
                let name = if are_apart { "memcpy" } else { "memmove" };
                let (to, from) = (self.fixed_address(to, len), self.fixed_address(from, len));
                self.line(&format!(
                    "call void @llvm.{name}.p0.p0.i64(ptr {to}, ptr {from}, i64 {len}, i1 false)"
                ));
            }
            Step::Fill { len, to, byte } => {
                let to = self.fixed_address(to, len);
                let byte = byte.map_or_else(|| self.any(BYTE), |byte| byte.to_string());
                self.line(&format!(
                    "call void @llvm.memset.p0.i64(ptr {to}, i8 {byte}, i64 {len}, i1 false)"
                ));
            }
            Step::Renew(slot) => {
                let slot = self.name(slot);
                self.line(&format!("call void @llvm.lifetime.start.p0(i64 16, ptr {slot})"));
            }
            Step::Point(slot) => self.line(&format!("store ptr {}, ptr %holder", self.name(slot))),
            Step::Lend(impostor, object) => self.lend(impostor, &self.name(object)),
            Step::Peek => self.line("call void @peek()"),
            Step::MayJumpBack => self.line("call void @may_jump_back()"),
            Step::Retry => {
                let either =
                    Place { base: Base::Select(Object::A, Object::C), ..start_of(Object::A) };
                self.step(&Step::See { ty: WORD, from: start_of(Object::A), is_atomic: false });
                self.step(&Step::Store { ty: WORD, to: either, is_atomic: false });
                self.step(&Step::MayJumpBack);
            }
            Step::Temporary => {
                let (object, value) = (self.value("call ptr @malloc(i64 4)"), self.any(WORD));
                self.line(&format!("store i32 {value}, ptr {object}"));
                self.step(&Step::MayJumpBack);
                let value = self.value(&format!("load i32, ptr {object}"));
                self.see(WORD, &value);
            }
        }
    }

    fn lend(&mut self, impostor: Impostor, object: &str) {
        match impostor {
            Impostor::NoBuiltinDelete => self.line(&format!("call void @_ZdlPv(ptr {object})")),
            Impostor::DefinedRetain => {
                self.value(&format!("call ptr @swift_retain(ptr {object})"));
            }
            Impostor::AliasedRelease => {
                self.line(&format!("call void @swift_release(ptr {object})"));
            }
            Impostor::MistypedFree => self.line(&format!("call void @free(ptr {object}, i64 0)")),
            Impostor::UnknownBundle => {
                self.line(&format!("call void @pure(ptr {object}) [ \"watch\"() ]"));
            }
        }
    }
}

fn constant(ty: Type, number: i64) -> String {
    match ty.text.strip_prefix('i').map(|bits| bits.parse::<u32>().unwrap()) {
        Some(1) => (number != 0).to_string(),
        Some(bits) => (number >> 64u32.saturating_sub(bits)).to_string(),
        None if number < 0 => "undef".into(),
        None => "zeroinitializer".into(),
    }
}
