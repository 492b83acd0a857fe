//! The targets of indirect calls and callbacks.

use std::collections::BTreeSet;
use std::fmt::Write;

use expect_test::expect;
use irdb::Database;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// It shows a file to be a whole module, and no excerpt.
const HEADER: &str = "source_filename = \"test\"\n";

/// A line for each call that is indirect or has targets. One that is not complete ends in `..`.
fn targets_in(files: &[(&str, &str)]) -> String {
    let mut db = Database::new();
    let mut ids = Vec::new();
    for &(name, text) in files {
        let header = if name.ends_with(".ll") { HEADER } else { "" };
        ids.push((name, db.add_text(name, &format!("{header}{text}\n")).unwrap()));
    }
    ids.sort();
    db.link(&Vec::from_iter(ids.iter().map(|&(_, id)| id))).unwrap();
    let (reader, mut lines) = (db.read(), String::new());
    for function in ids.iter().flat_map(|&(_, id)| reader.functions(id).unwrap()) {
        let name = reader.inspect(function, |function| function.name().to_owned()).unwrap();
        for call in reader.calls(function).unwrap() {
            if call.callee.is_none() || !call.targets.is_empty() {
                let rest = (!call.complete).then(|| "..".to_owned());
                let words = Vec::from_iter(call.targets.into_iter().chain(rest));
                writeln!(lines, "{}", format!("{name}: {}", words.join(" ")).trim_end()).unwrap();
            }
        }
    }
    lines
}

fn targets(text: &str) -> String {
    targets_in(&[("test.ll", text)])
}

/// The same, with three functions to call.
fn targets_among_three(text: &str) -> String {
    let three =
        ["a", "b", "c"].map(|name| format!("define internal void @{name}() {{ ret void }}\n"));
    targets(&(three.concat() + text))
}

#[test]
fn only_a_closed_program_knows_all_that_its_exports_are_given() {
    let library = "@hook = global ptr @a
        define void @apply(ptr %f) { call void %f() ret void }
        define internal void @inner(ptr %f) { call void %f() ret void }
        define void @fire() { %f = load ptr, ptr @hook call void %f() ret void }
        define void @start() { call void @apply(ptr @b) call void @inner(ptr @c) ret void }\n";
    let open = expect![[r#"
        apply: b ..
        inner: c
        fire: a ..
    "#]];
    open.assert_eq(&targets_among_three(library));

    let program = format!("{library} declare i32 @puts(ptr) define void @main() {{ ret void }}\n");
    assert_eq!(targets_among_three(&program), "apply: b\ninner: c\nfire: a\n");
    open.assert_eq(&targets_among_three(&format!("{program} declare void @in_a_missing_file()")));
}

#[test]
fn a_global_that_is_written_in_disguise_is_not_complete() {
    let with = |write: &str| {
        targets_among_three(&format!(
            "@hook = internal global ptr @a
            declare void @fill(ptr)
            define void @write(i64 %n) {{ {write} ret void }}
            define void @fire() {{ %f = load ptr, ptr @hook call void %f() ret void }}"
        ))
    };
    assert_eq!(with("store ptr @b, ptr @hook"), "fire: a b\n");
    assert_eq!(with("store i64 %n, ptr @hook"), "fire: a ..\n");
    assert_eq!(with("call void @fill(ptr @hook)"), "fire: a ..\n");
    assert_eq!(with("store <1 x ptr> <ptr @b>, ptr @hook"), "fire: a b ..\n");
}

#[test]
fn tables_give_the_entries_that_a_load_can_read() {
    let text = "%struct.Row = type { ptr, ptr }
        @rows = internal constant [2 x %struct.Row] [%struct.Row { ptr @a, ptr @b }, %struct.Row { ptr @a, ptr @c }]
        define void @any_row(i64 %n) {
            %at = getelementptr [2 x %struct.Row], ptr @rows, i64 0, i64 %n, i32 1
            %f = load ptr, ptr %at
            call void %f()
            ret void
        }
        define void @last_row() {
            %f = load ptr, ptr getelementptr (%struct.Row, ptr getelementptr ([2 x %struct.Row], ptr @rows, i64 0, i64 1), i32 0, i32 1)
            call void %f()
            ret void
        }";
    assert_eq!(targets_among_three(text), "any_row: b c\nlast_row: c\n");
}

#[test]
fn memory_without_a_type_is_told_apart_by_what_points_to_it() {
    let text = "%struct.Ops = type { i32, ptr }
        @padded = internal constant { i32, [4 x i8], ptr } { i32 1, [4 x i8] zeroinitializer, ptr @b }
        @other = internal constant { i32, [4 x i8], ptr } { i32 1, [4 x i8] zeroinitializer, ptr @c }
        define internal void @get(ptr %out) { store ptr @a, ptr %out ret void }
        define void @out_parameter() {
            %slot = alloca ptr
            call void @get(ptr %slot)
            %f = load ptr, ptr %slot
            call void %f()
            ret void
        }
        define void @copy() {
            %own = alloca %struct.Ops
            call void @llvm.memcpy.p0.p0.i64(ptr %own, ptr @padded, i64 16, i1 false)
            %at = getelementptr %struct.Ops, ptr %own, i32 0, i32 1
            %f = load ptr, ptr %at
            call void %f()
            ret void
        }
        define ptr @unrelated() { ret ptr @other }";
    assert_eq!(targets_among_three(text), "out_parameter: a ..\ncopy: b ..\n");
}

#[test]
fn tags_split_the_types_that_the_linker_merged() {
    let text = "%struct.Pair = type { ptr }
        define void @both(ptr %p, ptr %q) {
            %one = getelementptr %struct.Pair, ptr %p, i32 0, i32 0
            %other = getelementptr %struct.Pair, ptr %q, i32 0, i32 0
            store ptr @a, ptr %one, !tbaa !1
            store ptr @b, ptr %other, !tbaa !2
            %f = load ptr, ptr %one, !tbaa !1
            call void %f()
            %g = load ptr, ptr %one
            call void %g()
            ret void
        }
        !0 = !{!\"any pointer\"}
        !1 = !{!3, !0, i64 0}
        !2 = !{!4, !0, i64 0}
        !3 = !{!\"Stream\", !0, i64 0}
        !4 = !{!\"Entry\", !0, i64 0}";
    assert_eq!(targets_among_three(text), "both: a ..\nboth: a b ..\n");
}

#[test]
fn a_pointer_that_was_lost_falls_back_to_its_type_and_an_unset_hook_does_not() {
    let text = "@all = internal constant [2 x ptr] [ptr @a, ptr @takes_one]
        declare ptr @look_up()
        define internal void @takes_one(i32 %n) { ret void }
        define void @unset(ptr %f) { call void %f() ret void }
        define void @main() { %f = call ptr @look_up() call void %f() ret void }";
    assert_eq!(targets_among_three(text), "unset: ..\nmain: a ..\n");
}

#[test]
fn a_library_calls_back() {
    let text = "declare i32 @atexit(ptr)
        declare i32 @pthread_create(ptr, ptr, ptr, ptr)
        define void @start(ptr %given) {
            call i32 @atexit(ptr @a)
            call i32 @pthread_create(ptr %given, ptr null, ptr @b, ptr null)
            ret void
        }";
    assert_eq!(targets_among_three(text), "start: a\nstart: b\n");
}

#[test]
fn copies_of_a_function_are_one_target_whichever_file_is_opened_first() {
    let shared = "define linkonce_odr void @same() { ret void }\n";
    let one = format!("{shared} @hook = global ptr @same");
    let two = format!(
        "{shared} @hook = external global ptr
        define void @main() {{
            %f = load ptr, ptr @hook
            store ptr @same, ptr @hook
            call void %f()
            ret void
        }}"
    );
    assert_eq!(targets_in(&[("1.ll", &one), ("2.ll", &two)]), "main: same\n");
    assert_eq!(targets_in(&[("2.ll", &two), ("1.ll", &one)]), "main: same\n");
}

/// `D` derives from `A` and, at offset 16, from `B`. All have a method in the first slot.
const CLASSES: &str = r#"
    @_ZTI1A = constant { ptr, ptr } zeroinitializer
    @_ZTI1B = constant { ptr, ptr } zeroinitializer
    @_ZTI1D = constant { i32, ptr, i64, ptr, i64 } { i32 2, ptr @_ZTI1A, i64 2, ptr @_ZTI1B, i64 4098 }
    @_ZTV1A = constant { [3 x ptr] } { [3 x ptr] [ptr null, ptr @_ZTI1A, ptr @__cxa_pure_virtual] }
    @_ZTV1B = constant { [3 x ptr] } { [3 x ptr] [ptr null, ptr @_ZTI1B, ptr @B.g] }
    @_ZTV1D = constant { [3 x ptr], [3 x ptr] } { [3 x ptr] [ptr null, ptr @_ZTI1D, ptr @D.f],
        [3 x ptr] [ptr inttoptr (i64 -16 to ptr), ptr @_ZTI1D, ptr @thunk] }
    declare void @__cxa_pure_virtual()
    define void @B.g(ptr %this) { ret void }
    define void @D.f(ptr %this) { ret void }
    define void @thunk(ptr %this) { ret void }
    define void @main(ptr %p) {
        OBJECT
        %vtable = load ptr, ptr %object
        %method = load ptr, ptr %vtable
        call void %method(ptr %object)
        ret void
    }
    !0 = !{!1, !1, i64 0}
    !1 = !{!"p1 _ZTS1B"}
    !2 = !DILocalVariable(name: "p", type: !3)
    !3 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !4, size: 64)
    !4 = !DICompositeType(tag: DW_TAG_structure_type, name: "Owner", size: 64, elements: !{!5})
    !5 = !DIDerivedType(tag: DW_TAG_member, name: "a", baseType: !6, size: 64)
    !6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !7, size: 64)
    !7 = !DICompositeType(tag: DW_TAG_structure_type, name: "A", size: 128)"#;

#[test]
fn a_virtual_call_goes_to_the_subclasses_of_its_object() {
    let on = |object: &str| targets(&CLASSES.replace("OBJECT", object));
    let load = "%object = load ptr, ptr %p";
    assert_eq!(on(&format!("{load}, !tbaa !0")), "main: B.g thunk\n");
    assert_eq!(on(&format!("#dbg_value(ptr %p, !2, !DIExpression(), !2)\n{load}")), "main: D.f\n");
    assert_eq!(on(load), "main: B.g D.f thunk ..\n");
}

#[test]
fn a_trait_object_has_the_vtables_that_reach_it() {
    let text = "
        @vtable.0 = private constant <{ [24 x i8], ptr, ptr }> <{ [24 x i8] zeroinitializer, ptr @a, ptr @b }>
        @vtable.1 = private constant <{ [24 x i8], ptr }> <{ [24 x i8] zeroinitializer, ptr @c }>
        define internal { ptr, ptr } @make() {
            %object = insertvalue { ptr, ptr } poison, ptr @vtable.0, 1
            ret { ptr, ptr } %object
        }
        define ptr @other() { ret ptr @vtable.1 }
        define void @calls(ptr %unknown) {
            %object = call { ptr, ptr } @make()
            %vtable = extractvalue { ptr, ptr } %object, 1
            %slot = getelementptr i8, ptr %vtable, i64 24
            %method = load ptr, ptr %slot, !invariant.load !{}
            call void %method()
            %any_slot = getelementptr i8, ptr %unknown, i64 24
            %any = load ptr, ptr %any_slot, !invariant.load !{}
            call void %any()
            ret void
        }";
    assert_eq!(targets_among_three(text), "calls: a\ncalls: a c ..\n");
}

#[test]
fn swift_calls_methods_by_its_tables_and_closures_by_their_flow() {
    let text = "sil_stage canonical
sil @base : $@convention(method) (@guaranteed Base) -> ()
sil @derived : $@convention(method) (@guaranteed Derived) -> ()
sil @of_one : $@convention(witness_method: P) (@in_guaranteed One) -> ()
sil @of_two : $@convention(witness_method: P) (@in_guaranteed Two) -> ()
sil @methods : $@convention(thin) <T where T : P> (@guaranteed Base, @in_guaranteed T, @in_guaranteed One, @in_guaranteed Int) -> () {
bb0(%0 : $Base, %1 : $*T, %2 : $*One, %3 : $*Int):
  %4 = class_method %0, #Base.run : (Base) -> () -> (), $@convention(method) (@guaranteed Base) -> ()
  %5 = apply %4(%0) : $@convention(method) (@guaranteed Base) -> ()
  %6 = witness_method $T, #P.go : <Self where Self : P> (Self) -> () -> () : $@convention(witness_method: P) <U where U : P> (@in_guaranteed U) -> ()
  %7 = apply %6<T>(%1) : $@convention(witness_method: P) <U where U : P> (@in_guaranteed U) -> ()
  %8 = witness_method $One, #P.go : <Self where Self : P> (Self) -> () -> () : $@convention(witness_method: P) <U where U : P> (@in_guaranteed U) -> ()
  %9 = apply %8<One>(%2) : $@convention(witness_method: P) <U where U : P> (@in_guaranteed U) -> ()
  %10 = witness_method $Int, #P.go : <Self where Self : P> (Self) -> () -> () : $@convention(witness_method: P) <U where U : P> (@in_guaranteed U) -> ()
  %11 = apply %10<Int>(%3) : $@convention(witness_method: P) <U where U : P> (@in_guaranteed U) -> ()
  return %11
}
sil @thunk : $@convention(thin) (@guaranteed @callee_guaranteed () -> ()) -> () {
bb0(%0 : $@callee_guaranteed () -> ()):
  %1 = apply %0() : $@callee_guaranteed () -> ()
  return %1
}
sil @wraps : $@convention(thin) (@owned Base) -> () {
bb0(%0 : $Base):
  %1 = function_ref @base : $@convention(method) (@guaranteed Base) -> ()
  %2 = partial_apply [callee_guaranteed] %1(%0) : $@convention(method) (@guaranteed Base) -> ()
  %3 = function_ref @thunk : $@convention(thin) (@guaranteed @callee_guaranteed () -> ()) -> ()
  %4 = partial_apply [callee_guaranteed] %3(%2) : $@convention(thin) (@guaranteed @callee_guaranteed () -> ()) -> ()
  %5 = apply %4() : $@callee_guaranteed () -> ()
  return %5
}
sil_vtable Base {
  #Base.run: (Base) -> () -> () : @base
}
sil_vtable Derived {
  #Base.run: (Base) -> () -> () : @derived [override]	// Derived.run()
}
sil_witness_table hidden One: P module M {
  method #P.go: <Self where Self : P> (Self) -> () -> () : @of_one
}
sil_witness_table [serialized] Two: P module M {
  method #P.go: <Self where Self : P> (Self) -> () -> () : @of_two
}";
    expect![[r#"
        methods: base derived ..
        methods: of_one of_two ..
        methods: of_one ..
        methods: ..
        thunk: base ..
        wraps: thunk
    "#]]
    .assert_eq(&targets_in(&[("test.sil", text)]));
}

#[test]
fn a_long_chain_of_loads_needs_no_deep_stack() {
    let mut text = "define void @f(ptr %v0) {\n".to_owned();
    for nth in 0..20_000 {
        writeln!(text, "%v{} = load ptr, ptr %v{nth}", nth + 1).unwrap();
    }
    assert_eq!(targets(&(text + "call void %v20000() ret void }")), "f: ..\n");
}

const FUNCTIONS: usize = 5;
const CELLS: usize = 2;

/// Each gives a value. The numbers pick a function, a cell or an earlier value, as far as there are any.
#[derive(Clone, Copy, Debug)]
enum Step {
    Address(usize),
    Outside,
    Select(usize, usize),
    /// Loads a cell and then stores a value in it.
    SwapGlobal(usize, usize),
    SwapField(usize, usize),
    Call(usize, usize),
    CallPointer(usize, usize),
}

fn steps() -> impl Strategy<Value = Step> {
    let value = || 0..60usize;
    prop_oneof![
        4 => (0..FUNCTIONS).prop_map(Step::Address),
        1 => Just(Step::Outside),
        2 => (value(), value()).prop_map(|(one, other)| Step::Select(one, other)),
        2 => (0..CELLS, value()).prop_map(|(cell, value)| Step::SwapGlobal(cell, value)),
        2 => (0..CELLS, value()).prop_map(|(cell, value)| Step::SwapField(cell, value)),
        3 => (0..FUNCTIONS, value()).prop_map(|(callee, value)| Step::Call(callee, value)),
        4 => (value(), value()).prop_map(|(callee, value)| Step::CallPointer(callee, value)),
    ]
}

/// Each function takes its first value, and returns its last.
fn print(program: &[Vec<Step>]) -> String {
    let mut text = "%struct.S = type { ptr, ptr }
        @g0 = internal global ptr null
        @g1 = internal global ptr null
        declare ptr @outside()
        define void @main() { ret void }\n"
        .to_owned();
    for (function, steps) in program.iter().enumerate() {
        writeln!(text, "define internal ptr @f{function}(ptr %v0) {{").unwrap();
        for (&step, new) in steps.iter().zip(1..) {
            let v = |value: usize| format!("%v{}", value % new);
            let swap = |at: &str, value| {
                format!("%v{new} = load ptr, ptr {at} store ptr {}, ptr {at}", v(value))
            };
            let code = match step {
                Step::Address(f) => {
                    format!(
                        "%s{new} = alloca ptr store ptr @f{f}, ptr %s{new} %v{new} = load ptr, ptr %s{new}"
                    )
                }
                Step::Outside => format!("%v{new} = call ptr @outside()"),
                Step::Select(one, other) => {
                    format!("%v{new} = select i1 undef, ptr {}, ptr {}", v(one), v(other))
                }
                Step::SwapGlobal(cell, value) => swap(&format!("@g{cell}"), value),
                Step::SwapField(cell, value) => format!(
                    "%o{new} = call ptr @outside() %s{new} = getelementptr %struct.S, ptr %o{new}, i32 0, i32 {cell} {}",
                    swap(&format!("%s{new}"), value)
                ),
                Step::Call(f, value) => format!("%v{new} = call ptr @f{f}(ptr {})", v(value)),
                Step::CallPointer(f, value) => {
                    format!("%v{new} = call ptr {}(ptr {})", v(f), v(value))
                }
            };
            writeln!(text, "{code}").unwrap();
        }
        writeln!(text, "ret ptr %v{} }}", steps.len()).unwrap();
    }
    text
}

/// It stands among the functions for any other value.
const UNKNOWN: usize = FUNCTIONS;

/// What each indirect call may call, by applying every rule until nothing changes.
fn by_the_rules(program: &[Vec<Step>]) -> Vec<BTreeSet<usize>> {
    let mut values = Vec::from_iter(program.iter().map(|it| vec![BTreeSet::new(); it.len() + 1]));
    let mut globals = vec![BTreeSet::new(); CELLS];
    let mut fields = vec![BTreeSet::from([UNKNOWN]); CELLS];
    loop {
        let before = (values.clone(), globals.clone(), fields.clone());
        let mut callees = Vec::new();
        for (function, steps) in program.iter().enumerate() {
            for (&step, new) in steps.iter().zip(1..) {
                let v = |value: usize| before.0[function][value % new].clone();
                let mut call = |callee: usize, argument: usize| {
                    values[callee][0].extend(v(argument));
                    before.0[callee][program[callee].len()].clone()
                };
                let result = match step {
                    Step::Address(f) => {
                        values[f][0].insert(UNKNOWN);
                        [f].into()
                    }
                    Step::Outside => [UNKNOWN].into(),
                    Step::Select(one, other) => &v(one) | &v(other),
                    Step::SwapGlobal(cell, value) => {
                        globals[cell].extend(v(value));
                        globals[cell].clone()
                    }
                    Step::SwapField(cell, value) => {
                        fields[cell].extend(v(value));
                        fields[cell].clone()
                    }
                    Step::Call(f, value) => call(f, value),
                    Step::CallPointer(f, value) => {
                        callees.push(v(f));
                        let known = v(f).into_iter().filter(|&callee| callee != UNKNOWN);
                        known.flat_map(|callee| call(callee, value)).chain([UNKNOWN]).collect()
                    }
                };
                values[function][new].extend(result);
            }
        }
        if (&values, &globals, &fields) == (&before.0, &before.1, &before.2) {
            return callees;
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128, rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn targets_are_what_the_rules_give(program in vec(vec(steps(), 1..7), FUNCTIONS)) {
        let text = print(&program);
        let (found, expected) = (targets(&text), by_the_rules(&program));
        prop_assert_eq!(found.lines().count(), expected.len(), "{}", text);
        for (line, expected) in found.lines().zip(expected) {
            let words = Vec::from_iter(line.split(' ').skip(1));
            let name = |&f: &usize| if f == UNKNOWN { "..".into() } else { format!("f{f}") };
            // Where nothing is known, it may fall back to the functions of the call's type.
            if expected == [UNKNOWN].into() {
                prop_assert_eq!(words.last(), Some(&".."), "{}", text);
            } else {
                prop_assert_eq!(words, Vec::from_iter(expected.iter().map(name)), "{}", text);
            }
        }
    }
}

#[test]
fn a_call_with_thousands_of_targets_is_unresolved() {
    let through_table = |size: usize| {
        let entries = Vec::from_iter((0..size).map(|nth| format!("ptr @f{nth}"))).join(", ");
        let mut text = format!(
            "@table = internal constant [{size} x ptr] [{entries}]
             define void @dispatch(i64 %nth) {{
               %entry = getelementptr [{size} x ptr], ptr @table, i64 0, i64 %nth
               %f = load ptr, ptr %entry
               call void %f()
               ret void
             }}\n"
        );
        for nth in 0..size {
            writeln!(text, "define internal void @f{nth}() {{ ret void }}").unwrap();
        }
        targets(&text)
    };
    assert_eq!(through_table(2048).split(' ').count(), 1 + 2048);
    assert_eq!(through_table(2049), "dispatch: ..\n");
}

#[test]
fn thread_local_globals_and_atomic_exchanges_hold_targets() {
    expect![[r#"
        own_hook: first stored
        shared_hook: first exchanged ..
        compared_hook: first swapped ..
    "#]]
    .assert_eq(&targets(
        "@own = internal thread_local global ptr @first
         @shared = internal global ptr @first
         @compared = internal global ptr @first
         declare ptr @llvm.threadlocal.address.p0(ptr)
         define internal void @first() { ret void }
         define internal void @stored() { ret void }
         define internal void @exchanged() { ret void }
         define internal void @swapped() { ret void }
         define void @set() {
           %own = call ptr @llvm.threadlocal.address.p0(ptr @own)
           store ptr @stored, ptr %own
           %slot = alloca ptr
           store ptr @exchanged, ptr %slot
           %bits = load i64, ptr %slot
           %old = atomicrmw xchg ptr @shared, i64 %bits seq_cst
           %pair = cmpxchg ptr @compared, i64 0, i64 ptrtoint (ptr @swapped to i64) seq_cst seq_cst
           ret void
         }
         define void @own_hook() {
           %own = call ptr @llvm.threadlocal.address.p0(ptr @own)
           %f = load ptr, ptr %own
           call void %f()
           ret void
         }
         define void @shared_hook() { %f = load ptr, ptr @shared call void %f() ret void }
         define void @compared_hook() { %f = load ptr, ptr @compared call void %f() ret void }",
    ));
}
