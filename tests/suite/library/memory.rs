//! What memory an instruction touches, what may alias it, and who writes it.

use std::collections::BTreeSet;

use expect_test::expect;
use irdb::{Base, Function, Instruction, MemoryLocation, Query, StructField};
use proptest::collection::vec;
use proptest::prelude::*;

use super::handles::list;
use crate::properties::{filled, print, seeded};
use crate::support::Fixture;

fn base_name(base: Base<'_>) -> String {
    match base {
        Base::Local(value) => format!("local {value}"),
        Base::Global(global) => format!("global {global}"),
        Base::Parameter(value) => format!("parameter {value}"),
        Base::Other(value) => format!("other {value}"),
        _ => unreachable!(),
    }
}

fn describe(location: MemoryLocation<'_>) -> String {
    let offset = location.offset().map_or("?".into(), |offset| offset.to_string());
    let bytes = location.bytes().map_or("?".into(), |bytes| bytes.to_string());
    let mut text = format!("{bytes} at {} + {offset}", base_name(location.base()));
    if let Some(field) = location.field() {
        text += &format!(" in {field}");
    }
    if location.possible_bases() != [location.base()] {
        text += &format!(" of [{}]", list(location.possible_bases().into_iter().map(base_name)));
    }
    text
}

fn accesses(function: Function<'_>) -> String {
    let mut text = String::new();
    for instruction in function.instructions() {
        for (verb, locations) in [("reads", instruction.reads()), ("writes", instruction.writes())]
        {
            for location in locations {
                text += &format!("{} {verb} {}\n", instruction.opcode(), describe(location));
            }
        }
    }
    text
}

#[test]
fn locates_accesses() {
    let fixture = Fixture::sound(
        r#"
        %struct.pair = type { i32, i32 }
        %struct.outer = type { i64, %struct.pair, [4 x i8] }
        @outer = global %struct.outer zeroinitializer
        @own = thread_local global i32 0
        declare i64 @strlen(ptr)
        declare void @unknown(ptr, i32)
        define void @f(ptr %p, i64 %i, i1 %c) {
        entry:
          %slot = alloca ptr
          store i32 1, ptr getelementptr inbounds (%struct.outer, ptr @outer, i32 0, i32 1, i32 1)
          %old = atomicrmw add ptr getelementptr (i8, ptr @outer, i64 8), i32 1 seq_cst
          %swap = cmpxchg ptr @outer, i64 0, i64 1 seq_cst seq_cst
          store ptr %p, ptr %slot
          %q = load ptr, ptr %slot
          %array = getelementptr %struct.outer, ptr %q, i32 0, i32 2
          %element = getelementptr [4 x i8], ptr %array, i64 0, i64 %i
          store i8 0, ptr %element
          %past = getelementptr i8, ptr %array, i64 4
          store i8 0, ptr %past
          %flat = getelementptr i8, ptr %p, i64 4
          store i32 0, ptr %flat, !tbaa !0
          %mine = call ptr @llvm.threadlocal.address.p0(ptr @own)
          %either = select i1 %c, ptr %mine, ptr %p
          call void @llvm.memcpy.p0.p0.i64(ptr %either, ptr @outer, i64 24, i1 false)
          %length = call i64 @strlen(ptr %p)
          call void @unknown(ptr %mine, i32 1)
          %number = ptrtoint ptr %p to i64
          br label %loop
        loop:
          %cursor = phi ptr [ @outer, %entry ], [ %next, %loop ]
          store i8 0, ptr %cursor
          %next = getelementptr i8, ptr %cursor, i64 1
          br label %loop
        }
        declare ptr @llvm.threadlocal.address.p0(ptr) memory(none)
        !0 = !{!1, !2, i64 4}
        !1 = !{!"pair", !2, i64 0, !2, i64 4}
        !2 = !{!"int"}
        "#,
    );
    expect![[r#"
        store writes 4 at global outer + 12 in struct.pair+4
        atomicrmw reads 4 at global outer + 8 in struct.pair+0
        atomicrmw writes 4 at global outer + 8 in struct.pair+0
        cmpxchg reads 8 at global outer + 0 in struct.outer+0
        cmpxchg writes 8 at global outer + 0 in struct.outer+0
        store writes 8 at local %slot + 0
        load reads 8 at local %slot + 0
        store writes 1 at parameter %p + ? in struct.outer+16
        store writes 1 at parameter %p + 20
        store writes 4 at parameter %p + 4 in struct.pair+4
        call reads 24 at global outer + 0
        call writes 24 at other %either + 0 of [parameter %p, global own]
        call reads ? at parameter %p + 0
        call reads ? at global own + 0
        call writes ? at global own + 0
        store writes 1 at global outer + ?
    "#]]
    .assert_eq(&fixture.inspect("f", accesses));
}

#[test]
fn locates_accesses_in_sil() {
    let fixture = Fixture::named(
        "a.sil",
        r#"
        sil_stage canonical
        sil_global @origin : $Point
        sil @f : $@convention(thin) (@inout Int) -> () {
        bb0(%0 : $*Int):
          %1 = global_addr @origin : $*Point
          %2 = struct_element_addr %1 : $*Point, #Point.x
          %3 = load %0 : $*Int
          store %3 to %2 : $*Int
          %5 = tuple ()
          return %5 : $()
        }
        "#,
    );
    expect![[r#"
        load reads ? at parameter %0 + 0
        store writes ? at global origin + ? in x
    "#]]
    .assert_eq(&fixture.inspect("f", accesses));
    assert_eq!(writers(&fixture, "origin"), "f");
}

#[test]
fn tells_places_apart() {
    let fixture = Fixture::sound(
        r#"
        @a = global [2 x i32] zeroinitializer
        @also_a = alias i32, ptr @a
        @x = external global i32
        @y = external global i32
        declare void @keep(ptr)
        define void @f(ptr %p, ptr %handle) {
          %private = alloca i32
          %shared = alloca i32
          call void @keep(ptr %shared)
          %loaded = load ptr, ptr %handle
          %a1 = getelementptr i32, ptr @a, i64 1
          %p1 = getelementptr i32, ptr %p, i64 1
          store i32 0, ptr %private
          store i32 0, ptr %shared
          store i32 0, ptr %loaded
          store i32 0, ptr %p
          store i32 0, ptr %p1
          store i32 0, ptr @a
          store i32 0, ptr %a1
          store i32 0, ptr @also_a
          store i32 0, ptr @x
          store i32 0, ptr @y
          ret void
        }
        "#,
    );
    let table = fixture.inspect("f", |function| {
        let stores = function.instructions().filter(|it| it.opcode() == "store");
        let locations: Vec<_> = stores.flat_map(Instruction::writes).collect();
        let mut text = String::new();
        for &location in &locations {
            let apart = locations.iter().filter(|other| !other.may_alias(location));
            text +=
                &format!("{} is not {}\n", location.pointer(), list(apart.map(|it| it.pointer())));
        }
        text
    });
    expect![[r#"
        %private is not %shared, %loaded, %p, %p1, @a, %a1, @also_a, @x, @y
        %shared is not %private, %p, %p1, @a, %a1, @also_a, @x, @y
        %loaded is not %private
        %p is not %private, %shared, %p1
        %p1 is not %private, %shared, %p
        @a is not %private, %shared, %a1, @x, @y
        %a1 is not %private, %shared, @a, @x, @y
        @also_a is not %private, %shared
        @x is not %private, %shared, @a, %a1
        @y is not %private, %shared, @a, %a1
    "#]]
    .assert_eq(&table);
}

const WRITERS: &str = r#"
    %struct.s = type { i32, i32 }
    @counter = global i32 0
    @other = global i32 0
    @synonym = alias i32, ptr @counter
    @settings = global %struct.s zeroinitializer
    declare i64 @strlen(ptr)
    declare void @unknown(ptr)
    define void @set(ptr %p) { store i32 1, ptr %p ret void }
    define void @look(ptr %p) { %v = load i32, ptr %p ret void }
    define void @ping(ptr %a, ptr %b) { call void @pong(ptr %b, ptr %a) ret void }
    define void @pong(ptr %a, ptr %b) { store i32 1, ptr %a call void @ping(ptr %b, ptr %a) ret void }
    define ptr @address() { ret ptr @counter }
    define void @direct() { store i32 1, ptr @counter ret void }
    define void @by_alias() { store i32 1, ptr @synonym ret void }
    define void @by_callee() { call void @set(ptr @counter) ret void }
    define void @by_cycle() { call void @ping(ptr @other, ptr @counter) ret void }
    define void @by_result() { %p = call ptr @address() store i32 1, ptr %p ret void }
    define void @by_unknown() { call void @unknown(ptr @counter) ret void }
    define void @only_calls() { call void @direct() ret void }
    define void @only_reads() { call void @look(ptr @counter) %n = call i64 @strlen(ptr @counter) ret void }
    define void @moves_on() {
      %slot = alloca ptr
      store ptr @counter, ptr %slot
      store ptr @other, ptr %slot
      %p = load ptr, ptr %slot
      store i32 1, ptr %p
      ret void
    }
    define void @first() { store i32 1, ptr @settings ret void }
    define void @second(ptr %s) {
      %field = getelementptr %struct.s, ptr %s, i32 0, i32 1
      call void @set(ptr %field)
      ret void
    }
    define void @whole() { store %struct.s zeroinitializer, ptr @settings ret void }
"#;

fn writers(fixture: &Fixture, name: &str) -> String {
    let found = |module: irdb::Module<'_>| list(module.global(name).unwrap().writers());
    fixture.db.read().inspect_module(fixture.file, found).unwrap()
}

#[test]
fn finds_writers() {
    let fixture = Fixture::sound(WRITERS);
    assert_eq!(
        writers(&fixture, "counter"),
        "direct, by_alias, by_callee, by_cycle, by_result, by_unknown"
    );
    assert_eq!(writers(&fixture, "other"), "moves_on");
    let of_field = |offset| {
        let field = StructField::Offset { structure: "struct.s".into(), offset };
        fixture.inspect("set", |function| list(function.module().field_writers(&field)))
    };
    assert_eq!([of_field(0), of_field(4)], ["first, whole", "second, whole"]);
}

#[test]
fn writers_follow_edits() {
    struct OfOther;
    impl Query for OfOther {
        type Output = String;

        fn compute(function: Function<'_>) -> String {
            list(function.module().global("other").unwrap().writers())
        }
    }

    let mut fixture = Fixture::sound(WRITERS);
    let log = fixture.log_queries();
    let ask =
        |fixture: &Fixture| fixture.db.read().get::<OfOther>(fixture.function("set")).unwrap();
    assert_eq!(ask(&fixture), "moves_on");
    log.take();

    fixture.replace("%v = load i32, ptr %p", "store i32 2, ptr %p");
    assert!(writers(&fixture, "counter").ends_with("only_reads"));
    assert_eq!(ask(&fixture), "moves_on");
    let ran = log.take();
    assert!(!ran.contains("OfOther") && !ran.contains("by_cycle"), "{ran}");

    fixture.replace("@direct() { store i32 1, ptr @counter", "@direct() { store i32 1, ptr @other");
    assert_eq!(ask(&fixture), "direct, moves_on");
}

#[test]
fn an_internal_global_is_its_own_files() {
    let mut fixture = Fixture::sound(
        "@shared = global i32 0
         @own = internal global i32 0
         define void @here() { store i32 1, ptr @own ret void }",
    );
    let text = "@shared = external global i32
                @own = internal global i32 0
                define void @there() { store i32 1, ptr @own store i32 1, ptr @shared ret void }";
    let other = fixture.db.add_text("other.ll", text).unwrap();
    assert_eq!(writers(&fixture, "shared"), "");
    fixture.db.link(&[fixture.file, other]).unwrap();
    assert_eq!([writers(&fixture, "shared"), writers(&fixture, "own")], ["there", "here"]);
}

const OBJECTS: [&str; 5] = ["@g", "@h", "%a", "%b", "%p"];
const VARIABLES: usize = 3;

/// A statement on pointer variables, which live in stack slots as they do without optimization.
#[derive(Clone, Copy, Debug)]
enum Statement {
    Point {
        to: usize,
        object: usize,
    },
    Advance {
        to: usize,
        from: usize,
        bytes: i64,
    },
    Choose {
        to: usize,
        left: usize,
        right: usize,
    },
    /// Stores a variable in a global, and `Fetch` loads that.
    Publish(usize),
    Fetch(usize),
    /// A callee sets the variable to what that global holds.
    Receive(usize),
    Write {
        through: usize,
        bytes: i64,
    },
}

fn statements() -> impl Strategy<Value = Statement> + Clone {
    let variable = || 0..VARIABLES;
    prop_oneof![
        3 => (variable(), 0..OBJECTS.len()).prop_map(|(to, object)| Statement::Point { to, object }),
        4 => (variable(), variable(), 0..6i64)
            .prop_map(|(to, from, bytes)| Statement::Advance { to, from, bytes }),
        2 => (variable(), variable(), variable())
            .prop_map(|(to, left, right)| Statement::Choose { to, left, right }),
        1 => variable().prop_map(Statement::Publish),
        2 => variable().prop_map(Statement::Fetch),
        1 => variable().prop_map(Statement::Receive),
        6 => (variable(), 1..5i64).prop_map(|(through, bytes)| Statement::Write { through, bytes }),
    ]
}

impl Statement {
    fn text(self, id: &str) -> String {
        let load = |name, variable| format!("%{name}{id} = load ptr, ptr %v{variable} ");
        let store = |variable| format!(" store ptr %r{id}, ptr %v{variable}");
        match self {
            Statement::Point { to, object } => format!("store ptr {}, ptr %v{to}", OBJECTS[object]),
            Statement::Advance { to, from, bytes } => {
                let step = format!("%r{id} = getelementptr i8, ptr %x{id}, i64 {bytes}");
                load("x", from) + &step + &store(to)
            }
            Statement::Choose { to, left, right } => {
                let choice = format!("%r{id} = select i1 %c, ptr %x{id}, ptr %y{id}");
                load("x", left) + &load("y", right) + &choice + &store(to)
            }
            Statement::Publish(from) => load("x", from) + &format!("store ptr %x{id}, ptr @cell"),
            Statement::Fetch(to) => format!("%r{id} = load ptr, ptr @cell") + &store(to),
            Statement::Receive(to) => format!("call void @receive(ptr %v{to})"),
            Statement::Write { through, bytes } => {
                load("w", through) + &format!("store i{} 0, ptr %w{id}", 8 * bytes)
            }
        }
    }
}

/// Some bytes that one run wrote.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Written {
    pointer: String,
    object: usize,
    start: i64,
    end: i64,
}

/// Runs along one path. The parameter points to the start of `@g`.
fn run(graph: &[Vec<usize>], blocks: &[Vec<Statement>], choices: &[usize]) -> BTreeSet<Written> {
    let start_of = |object| (if OBJECTS[object] == "%p" { 0 } else { object }, 0);
    let mut variables = [start_of(0), start_of(2), start_of(4)];
    let (mut cell, mut block, mut written) = (start_of(1), 0, BTreeSet::new());
    for &choice in choices {
        for (nth, &statement) in blocks[block].iter().enumerate() {
            match statement {
                Statement::Point { to, object } => variables[to] = start_of(object),
                Statement::Advance { to, from, bytes } => {
                    variables[to] = (variables[from].0, variables[from].1 + bytes);
                }
                Statement::Choose { to, left, right } => {
                    variables[to] =
                        variables[if choices[0].is_multiple_of(2) { left } else { right }];
                }
                Statement::Publish(from) => cell = variables[from],
                Statement::Fetch(to) | Statement::Receive(to) => variables[to] = cell,
                Statement::Write { through, bytes } => {
                    let (object, start) = variables[through];
                    let pointer = format!("w{block}.{nth}");
                    written.insert(Written { pointer, object, start, end: start + bytes });
                }
            }
        }
        let Some(&next) = graph[block].get(choice % graph[block].len().max(1)) else { break };
        block = next;
    }
    written
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn locations_hold_on_every_run(
        (graph, blocks) in filled(statements()),
        paths in vec(vec(0..6usize, 12), 6),
    ) {
        let prologue = [
            "%a = alloca [256 x i8] %b = alloca [256 x i8]",
            "%v0 = alloca ptr %v1 = alloca ptr %v2 = alloca ptr",
            "store ptr @g, ptr %v0 store ptr %a, ptr %v1 store ptr %p, ptr %v2",
        ];
        let (text, _) = print(&graph, &prologue.map(String::from), |block| {
            let lines = blocks[block].iter().enumerate();
            lines.map(|(nth, statement)| statement.text(&format!("{block}.{nth}"))).collect()
        });
        let text = text.replace("i32 %n)", "i32 %n, i1 %c, ptr %p)")
            + "@g = global [256 x i8] zeroinitializer\n@h = global [256 x i8] zeroinitializer\n"
            + "@cell = global ptr @h\ndeclare void @receive(ptr)\n";
        Fixture::sound(&text).inspect("f", |function| {
            let locations: Vec<_> = function.instructions().flat_map(Instruction::writes).collect();
            let location = |written: &Written| {
                let is_it = |it: &&MemoryLocation<'_>| it.pointer().name().as_ref() == Some(&written.pointer);
                *locations.iter().find(is_it).unwrap()
            };
            for path in &paths {
                let all: Vec<_> = run(&graph, &blocks, path).into_iter().map(|it| (location(&it), it)).collect();
                for (ours, one) in &all {
                    let is_named = |base| base_name(base).ends_with(&OBJECTS[one.object][1..]);
                    let may_be = |base| match base {
                        Base::Other(_) => true,
                        Base::Parameter(_) => one.object == 0,
                        _ => is_named(base),
                    };
                    assert!(may_be(ours.base()), "{}\n{text}", one.pointer);
                    assert!(ours.possible_bases().into_iter().any(may_be), "{}\n{text}", one.pointer);
                    if !matches!(ours.base(), Base::Other(_)) && let Some(offset) = ours.offset() {
                        assert_eq!(offset, one.start, "{}\n{text}", one.pointer);
                    }
                    for (theirs, other) in &all {
                        if one.object == other.object && one.start < other.end && other.start < one.end {
                            assert!(ours.may_alias(*theirs), "{} {}\n{text}", one.pointer, other.pointer);
                        }
                    }
                }
            }
        });
    }
}
