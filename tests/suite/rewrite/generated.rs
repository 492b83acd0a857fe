//! Random functions, run before and after the passes.

use std::cell::Cell;

use irdb::Pass;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{interpreter, rewritten};

/// Each with the bytes that a store of it covers.
const TYPES: &[(&str, usize)] = &[
    ("i1", 1),
    ("i8", 1),
    ("i16", 2),
    ("i24", 3),
    ("i32", 4),
    ("i64", 8),
    ("i128", 16),
    ("float", 4),
    ("double", 8),
    ("ptr", 8),
    ("<4 x i8>", 4),
    ("<4 x i16>", 8),
    ("<2 x float>", 8),
    ("<2 x ptr>", 16),
    ("[3 x i16]", 6),
    ("[2 x i24]", 8),
    ("{ i8, i32 }", 8),
    ("{ <2 x i16>, ptr }", 16),
    ("{ i16, [2 x { i8, i16 }], float }", 16),
];
const SIZE: usize = 16;
const OBJECTS: [&str; 5] = ["%a", "%b", "%c", "%heap", "%outside"];

#[derive(Clone, Copy, Debug)]
struct Place {
    /// Past the objects: a select of two slots, then the slot whose address `%holder` has.
    base: usize,
    offset: usize,
}

#[derive(Clone, Debug)]
enum Step {
    See(usize, Place),
    Store(usize, Place),
    Constant(usize, Place, i64),
    Move(usize, Place, Place),
    Copy(usize, Place, Place),
    Fill(usize, Place, Option<i8>),
    Renew(usize),
    Point(usize),
}

/// Its steps, and where it may jump besides the next block.
type Block = (Vec<Step>, Option<usize>);

fn steps() -> impl Strategy<Value = Step> {
    let offset = prop_oneof![(0..4usize).prop_map(|word| word * 4), 0..SIZE];
    let place =
        || (0..OBJECTS.len() + 2, offset.clone()).prop_map(|(base, offset)| Place { base, offset });
    let (ty, byte) = (|| 0..TYPES.len(), prop::option::of(prop_oneof![-1..2i8, any::<i8>()]));
    prop_oneof![
        5 => (ty(), place()).prop_map(|(ty, from)| Step::See(ty, from)),
        5 => (ty(), place()).prop_map(|(ty, to)| Step::Store(ty, to)),
        3 => (ty(), place(), prop_oneof![-1..2i64, any::<i64>()]).prop_map(|(ty, to, n)| Step::Constant(ty, to, n)),
        2 => (ty(), place(), place()).prop_map(|(ty, to, from)| Step::Move(ty, to, from)),
        4 => (0..=SIZE, place(), place()).prop_map(|(len, to, from)| Step::Copy(len, to, from)),
        2 => (0..=SIZE, place(), byte).prop_map(|(len, to, byte)| Step::Fill(len, to, byte)),
        1 => (0..3usize).prop_map(Step::Renew),
        1 => (0..3usize).prop_map(Step::Point),
    ]
}

#[derive(Default)]
struct Writer {
    text: String,
    values: usize,
}

impl Writer {
    fn line(&mut self, line: String) {
        self.text += &format!("  {line}\n");
    }

    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        let name = format!("%{}", self.values - 1);
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn any(&mut self, ty: usize) -> String {
        self.value(format!("call {} @any.{ty}()", TYPES[ty].0))
    }

    fn address(&mut self, place: Place, len: usize) -> String {
        let base = match OBJECTS.get(place.base) {
            Some(object) => object.to_string(),
            None if place.base == OBJECTS.len() => {
                let condition = self.any(0);
                self.value(format!("select i1 {condition}, ptr %a, ptr %b"))
            }
            None => self.value("load ptr, ptr %holder".into()),
        };
        match place.offset.min(SIZE - len) {
            0 => base,
            offset => self.value(format!("getelementptr i8, ptr {base}, i64 {offset}")),
        }
    }

    /// A copy or fill through a select would keep its slots in memory, and so test little.
    fn direct_address(&mut self, place: Place, len: usize) -> String {
        self.address(Place { base: place.base % OBJECTS.len(), ..place }, len)
    }

    fn load(&mut self, ty: usize, from: Place) -> String {
        let address = self.address(from, TYPES[ty].1);
        self.value(format!("load {}, ptr {address}, align 1", TYPES[ty].0))
    }

    fn store(&mut self, ty: usize, to: Place, value: String) {
        let address = self.address(to, TYPES[ty].1);
        self.line(format!("store {} {value}, ptr {address}, align 1", TYPES[ty].0));
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::See(ty, from) => {
                let value = self.load(ty, from);
                self.line(format!("call void @see.{ty}({} {value})", TYPES[ty].0));
            }
            Step::Store(ty, to) => {
                let value = self.any(ty);
                self.store(ty, to, value);
            }
            Step::Constant(ty, to, number) => {
                let value =
                    match TYPES[ty].0.strip_prefix('i').map(|bits| bits.parse::<u32>().unwrap()) {
                        Some(1) => (number != 0).to_string(),
                        Some(bits) => (number >> 64u32.saturating_sub(bits)).to_string(),
                        None => if number < 0 { "undef" } else { "zeroinitializer" }.into(),
                    };
                self.store(ty, to, value);
            }
            Step::Move(ty, to, from) => {
                let value = self.load(ty, from);
                self.store(ty, to, value);
            }
            Step::Copy(len, to, from) => {
                let name = if to.base % OBJECTS.len() == from.base % OBJECTS.len() {
                    "memmove"
                } else {
                    "memcpy"
                };
                let (to, from) = (self.direct_address(to, len), self.direct_address(from, len));
                self.line(format!(
                    "call void @llvm.{name}.p0.p0.i64(ptr {to}, ptr {from}, i64 {len}, i1 false)"
                ));
            }
            Step::Fill(len, to, byte) => {
                let (to, byte) = (
                    self.direct_address(to, len),
                    byte.map_or_else(|| self.any(1), |n| n.to_string()),
                );
                self.line(format!(
                    "call void @llvm.memset.p0.i64(ptr {to}, i8 {byte}, i64 {len}, i1 false)"
                ));
            }
            Step::Renew(slot) => self
                .line(format!("call void @llvm.lifetime.start.p0(i64 16, ptr {})", OBJECTS[slot])),
            Step::Point(slot) => self.line(format!("store ptr {}, ptr %holder", OBJECTS[slot])),
        }
    }
}

fn print(blocks: &[Block], big_endian: bool, zeroed: bool) -> String {
    let mut out = Writer::default();
    out.text += &format!("target datalayout = \"{}-i64:64\"\n", if big_endian { 'E' } else { 'e' });
    out.text += "define void @f(ptr %outside) {\nb0:\n  %a = alloca [16 x i8]\n  %b = alloca { i8, i32, double }\n";
    out.text += "  %c = alloca <4 x i32>\n  %holder = alloca ptr\n  store ptr %c, ptr %holder\n";
    out.line(format!(
        "%heap = call ptr {}",
        if zeroed { "@calloc(i64 2, i64 8)" } else { "@malloc(i64 16)" }
    ));
    // Undefined bytes match anything, so most objects start with defined ones.
    [0, 2]
        .map(|base| Step::Store(6, Place { base, offset: 0 }))
        .iter()
        .for_each(|step| out.step(step));
    out.line("br label %b1".into());
    for ((steps, jump), number) in blocks.iter().zip(1..) {
        out.text += &format!("b{number}:\n");
        steps.iter().for_each(|step| out.step(step));
        let branch = match jump.map(|to| (out.any(0), to % (blocks.len() + 1) + 1)) {
            Some((condition, to)) => {
                format!("br i1 {condition}, label %b{to}, label %b{}", number + 1)
            }
            None => format!("br label %b{}", number + 1),
        };
        out.line(branch);
    }
    out.text += &format!("b{}:\n  ret void\n}}\n", blocks.len() + 1);
    out.text += "declare ptr @malloc(i64)\ndeclare ptr @calloc(i64, i64)\n";
    for (nth, (ty, _)) in TYPES.iter().enumerate() {
        out.text += &format!("declare {ty} @any.{nth}()\ndeclare void @see.{nth}({ty})\n");
    }
    out.text
}

#[test]
fn rewritten_functions_compute_the_same() {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    };
    let blocks = vec((vec(steps(), 0..8), prop::option::of(0..60usize)), 1..6);
    let (cases, promoted) = (Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(config).run(
        &(blocks, any::<[bool; 2]>()),
        |(blocks, [big_endian, zeroed])| {
            let before = print(&blocks, big_endian, zeroed);
            let runs =
                |text: &str| [1, 2].map(|seed| interpreter::run(text, SIZE, 16, seed)).concat();
            let expected = runs(&before);
            for passes in [&[Pass::Sroa][..], &[Pass::Dse], &[Pass::Dse, Pass::Sroa, Pass::Dse]] {
                let after = rewritten(passes, &before);
                let found = runs(&after);
                let same = found.len() == expected.len()
                    && found.iter().zip(&expected).all(|(new, &old)| new.refines(old));
                prop_assert!(same, "{passes:?} turn\n{before}\ninto\n{after}");
                promoted.set(
                    promoted.get()
                        + usize::from(passes == [Pass::Sroa] && !after.contains("alloca")),
                );
            }
            cases.set(cases.get() + 1);
            Ok(())
        },
    );
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(
        promoted.get() * 2 > cases.get(),
        "only {} of {} lost every slot",
        promoted.get(),
        cases.get()
    );
}
