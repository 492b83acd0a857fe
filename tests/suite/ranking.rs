//! The costs of a whole program.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use expect_test::expect;
use irdb::facts::CostKind;
use irdb::ranking::{CostOptions, CostRow, Measure, Profile, RunsBasis, Scope, Selection};
use irdb::{Database, Error, FileId};
use proptest::collection::vec;
use proptest::prelude::{ProptestConfig, proptest};
use proptest::test_runner::RngSeed;

use crate::support::position;

const DECLARATIONS: &str = "
declare ptr @malloc(i64)
declare ptr @realloc(ptr, i64)
declare ptr @strdup(ptr)
declare void @abort() noreturn
declare void @exit(i32) noreturn
";

/// Turns each `AT file:line:function ..` at the end of a line into debug information, innermost first.
fn with_places(text: &str) -> String {
    let mut code = String::new();
    let mut nodes = String::new();
    let mut next = 100;
    for line in text.lines() {
        let Some((statement, frames)) = line.split_once(" AT ") else {
            code += &format!("{line}\n");
            continue;
        };
        let mut inlined_at = String::new();
        for frame in frames.split(' ').rev() {
            let parts: Vec<_> = frame.split(':').chain(["f"]).collect();
            let (file, number, name) = (parts[0], parts[1], parts[2]);
            let (of_file, of_scope, own) = (next, next + 1, next + 2);
            next += 3;
            nodes += &format!("!{of_file} = !DIFile(filename: \"{file}\", directory: \"/app\")\n");
            nodes += &format!("!{of_scope} = !DISubprogram(name: \"{name}\", file: !{of_file})\n");
            nodes +=
                &format!("!{own} = !DILocation(line: {number}, scope: !{of_scope}{inlined_at})\n");
            inlined_at = format!(", inlinedAt: !{own}");
        }
        code += &format!("{statement}, !dbg !{}\n", next - 1);
    }
    code + DECLARATIONS + &nodes
}

struct Program {
    db: Database,
    files: Vec<FileId>,
    options: CostOptions,
}

impl Program {
    fn new(text: &str) -> Program {
        Program::of(&[("a.ll", with_places(text))])
    }

    fn of(files: &[(&str, String)]) -> Program {
        let mut db = Database::new();
        let files: Vec<_> =
            files.iter().map(|(name, text)| db.add_text(name, text).unwrap()).collect();
        db.link(&files).unwrap();
        Program { db, files, options: CostOptions::default() }
    }

    fn within(mut self, scope: Scope) -> Program {
        self.options.scope = scope;
        self
    }

    fn top(&self, kind: CostKind) -> irdb::Result<Vec<CostRow>> {
        let reader = self.db.read();
        let mut selection = Selection::default();
        selection.kind = Some(kind);
        selection.by = Measure::Runs;
        Ok(reader.program_costs(&self.files, &self.options)?.top(&reader, &selection)?.rows)
    }

    /// Each heap cost as its function, line, size, runs and chain.
    fn heap(&self) -> String {
        let mut text = String::new();
        for row in self.top(CostKind::Heap).unwrap() {
            let frame = row.cost.source.and_then(|source| source.frame);
            let place = frame.map_or(String::new(), |frame| format!(" {frame}"));
            let bytes = row.cost.estimate.bytes.map_or("?".into(), |bytes| bytes.to_string());
            text += &format!(
                "{}{place}: {bytes} B x{} {}\n",
                row.function,
                row.runs,
                row.via.join(" > ")
            );
        }
        text
    }

    /// The targets of a function's indirect calls.
    fn targets(&self, name: &str) -> Vec<String> {
        let reader = self.db.read();
        let function = reader.function_named(self.files[0], name).unwrap().unwrap();
        let calls = reader.calls(function).unwrap().into_iter();
        calls.filter(|call| call.callee.is_none()).map(|call| call.targets.join(" ")).collect()
    }
}

fn under_app() -> Scope {
    Scope::Under("/app/src/../src".into())
}

#[test]
fn failing_does_not_count_but_running_on_does() {
    let program = Program::new(
        "define void @raise() { call void @abort() unreachable }
        define i32 @error(ptr %s) { call ptr @strdup(ptr %s) call void @raise() ret i32 0 }
        define void @check(i1 %bad, ptr %s) {
            br i1 %bad, label %fail, label %fine
        fail:
            call ptr @strdup(ptr %s)
            call i32 @error(ptr %s)
            br label %fine
        fine:
            ret void
        }
        define void @usage(ptr %s) { call ptr @strdup(ptr %s) call void @exit(i32 2) unreachable }
        define void @done(ptr %s) { call ptr @strdup(ptr %s) call void @exit(i32 0) unreachable }
        define void @start(ptr %s) { call ptr @malloc(i64 8) call void @done(ptr %s) unreachable }",
    );
    expect![[r#"
        done: ? B x1 strdup
        start: 8 B x1 malloc
        start: ? B x1 done > strdup
    "#]]
    .assert_eq(&program.heap());
}

const LAYERS: &str = "
    define ptr @xmalloc(i64 %n) {
        %p = call ptr @malloc(i64 %n) AT src/util.c:2:xmalloc
        ret ptr %p
    }
    define ptr @node() {
        %p = call ptr @xmalloc(i64 24) AT src/main.c:5
        ret ptr %p
    }
    define void @library_grows(ptr %p, i64 %n) {
        call ptr @realloc(ptr %p, i64 %n) AT /usr/include/list.h:7
        ret void
    }
    define void @library_calls_back() {
        call ptr @node() AT /usr/include/list.h:9
        ret void
    }
    define void @main(ptr %p, i64 %n) {
        call ptr @node() AT src/main.c:10
        call void @library_calls_back() AT src/main.c:11
        call void @library_grows(ptr %p, i64 %n) AT /usr/include/list.h:3:push src/main.c:12
        call void @library_grows(ptr %p, i64 %n) AT src/main.c:12
        call ptr @malloc(i64 16) AT src/util.c:2:xmalloc src/main.c:13
        call ptr @strdup(ptr %p) AT src-other/main.c:14
        ret void
    }";

#[test]
fn the_innermost_line_pays_and_so_do_the_callers_of_an_allocator() {
    let program = Program::new(LAYERS).within(under_app());
    expect![[r#"
        xmalloc src/util.c:2: ? B x3 malloc
        node src/main.c:5: 24 B x2 xmalloc > malloc
        main src/main.c:12: ? B x2 library_grows > realloc
        main src/main.c:13: 16 B x1 malloc
    "#]]
    .assert_eq(&program.heap());
    let rows = program.top(CostKind::Heap).unwrap();
    assert_eq!(rows[1].cost.why, "it calls `xmalloc`, which leads to `malloc` at util.c:2");
    assert_eq!(
        rows[2].cost.why,
        "`push` is inlined here, and calls `library_grows`, which leads to `realloc`"
    );
    assert_eq!((rows[2].sites, rows[2].total), (2, 512.0));

    let own = program.within(Scope::OwnSources).heap();
    assert!(own.contains("src-other/main.c:14") && !own.contains("list.h"), "{own}");
}

#[test]
fn a_named_allocator_allocates() {
    let mut program = Program::new(
        "declare ptr @_ZN4Pool4takeEm(i64)
        define ptr @make() { %p = call ptr @_ZN4Pool4takeEm(i64 8) ret ptr %p }",
    );
    assert_eq!(program.heap(), "");
    program.options.allocators = vec!["Pool::take".into()];
    assert_eq!(program.heap(), "make: ? B x1 Pool::take(unsigned long)\n");
    program.options.allocators = vec!["Pool::tak".into()];
    assert!(matches!(program.top(CostKind::Heap), Err(Error::Unsupported(_))));
}

#[test]
fn a_field_that_one_function_is_stored_in_leads_to_it() {
    let program = Program::new(
        "%struct.State = type { i64, ptr }
        define ptr @resize(ptr %p, i64 %n) { %q = call ptr @realloc(ptr %p, i64 %n) ret ptr %q }
        define void @init(ptr %s, ptr %f) {
            %slot = alloca ptr
            store ptr %f, ptr %slot
            %again = load ptr, ptr %slot
            %field = getelementptr %struct.State, ptr %s, i32 0, i32 1
            store ptr %again, ptr %field
            ret void
        }
        define void @open(ptr %s) { call void @init(ptr %s, ptr @resize) ret void }
        define void @optimized(ptr %s, ptr %old) {
            %field = getelementptr i8, ptr %s, i64 8
            %f = load ptr, ptr %field, !tbaa !0
            call ptr %f(ptr null, i64 40)
            call ptr %f(ptr %old, i64 0)
            ret void
        }
        !0 = !{!1, !2, i64 8}
        !1 = !{!\"State\", !3, i64 0, !2, i64 8}
        !2 = !{!\"any pointer\"}
        !3 = !{!\"long\"}",
    );
    assert_eq!(program.targets("optimized"), ["resize", "resize"]);
    expect![[r#"
        resize: ? B x2 realloc
        optimized: 40 B x1 resize > realloc
    "#]]
    .assert_eq(&program.heap());

    let reader = program.db.read();
    let may_allocate = |&id| reader.inspect(id, |function| function.may_allocate()).unwrap();
    let functions = reader.functions(program.files[0]).unwrap();
    assert_eq!(Vec::from_iter(functions.iter().map(may_allocate)), [true, false, false, true]);
    let calls = reader.calls(functions[3]).unwrap();
    assert_eq!([calls[0].allocates, calls[1].allocates], [true, false]);
    assert!(reader.effects(functions[3]).unwrap().unwrap()[0].may_allocate);
}

#[test]
fn constant_tables_and_vtables_give_their_entries() {
    let program = Program::new(
        "@table = constant [2 x ptr] [ptr @one, ptr @two]
        @vtable.0 = private constant <{ [24 x i8], ptr }> <{ [24 x i8] zeroinitializer, ptr @two }>
        @_ZTV1A = constant { [3 x ptr] } { [3 x ptr] [ptr null, ptr null, ptr @_ZN1A4makeEv] }
        define void @one() { ret void }
        define void @two() { ret void }
        define ptr @_ZN1A4makeEv(ptr %this) { ret ptr null }
        define void @build(ptr %a) {
            store ptr getelementptr inbounds inrange(-16, 8) (i8, ptr @_ZTV1A, i64 16), ptr %a
            call void @calls(i64 0, ptr @vtable.0, ptr %a, ptr %a)
            ret void
        }
        define void @calls(i64 %n, ptr %vtable, ptr %object, ptr %unknown) {
            %entry = getelementptr [2 x ptr], ptr @table, i64 0, i64 %n
            %any = load ptr, ptr %entry
            call void %any()
            %slot = getelementptr i8, ptr %vtable, i64 24
            %method = load ptr, ptr %slot
            call void %method()
            %vptr = load ptr, ptr %object
            %virtual = load ptr, ptr %vptr
            call ptr %virtual(ptr %object)
            call i32 %virtual(ptr %object)
            call void %unknown()
            ret void
        }",
    );
    assert_eq!(program.targets("calls"), ["one two", "two", "_ZN1A4makeEv", "", "one two"]);
}

/// `number` makes a `Formatter` for a `String`, as `to_string` does. The others are given one.
const FORMATTING: &str = r#"
    @vtable.0 = private constant <{ [24 x i8], ptr }> <{ [24 x i8] zeroinitializer, ptr @WRITE }>
    declare i1 @WRITE(ptr, ptr, i64)
    declare i1 @_RNvXs7_NtNtCsgEmfK2I1SDS_4core3fmt5floatdNtB7_7Display3fmt(ptr, ptr)
    declare i1 @_ZN4core3fmt9Formatter3pad17h0123456789abcdefE(ptr, ptr, i64)
    define void @number(ptr %x) {
        %f = alloca ptr
        store ptr @vtable.0, ptr %f
        call i1 @_RNvXs7_NtNtCsgEmfK2I1SDS_4core3fmt5floatdNtB7_7Display3fmt(ptr %x, ptr %f) AT src/a.rs:2
        ret void
    }
    define void @display(ptr %x, ptr %f) {
        call i1 @_ZN4core3fmt9Formatter3pad17h0123456789abcdefE(ptr %f, ptr %x, i64 1) AT src/a.rs:5
        ret void
    }
    define void @"_ZN41_$LT$a..T$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE"(ptr %x, ptr %f) {
        call i1 @_ZN4core3fmt9Formatter3pad17h0123456789abcdefE(ptr %f, ptr %x, i64 1) AT src/a.rs:8
        ret void
    }"#;

fn formatting() -> Program {
    let write = "@_RNvXsZ_NtCslNYArtu3iFV_5alloc6stringNtB5_6StringNtNtCsgEmfK2I1SDS_4core3fmt5Write9write_str";
    Program::new(&FORMATTING.replace("@WRITE", write)).within(under_app())
}

#[test]
fn formatting_into_a_string_allocates() {
    expect![[r#"
        number src/a.rs:2: ? B x1 <alloc::string::String as core::fmt::Write>::write_str
        display src/a.rs:5: ? B x1 <alloc::string::String as core::fmt::Write>::write_str
    "#]]
    .assert_eq(&formatting().heap());
}

#[test]
fn a_callback_runs_no_more_than_the_profile_counted() {
    let profile = "fl=a.rs
        fn=display
        cfn=core::fmt::Formatter::pad
        calls=1000 0
        5 1
        fn=core::fmt::Formatter::pad
        cfn=<alloc::string::String as core::fmt::Write>::write_str
        calls=3 0
        1 1";
    let mut program = formatting();
    program.options.profile = Some(Profile::read("run.out", profile.as_bytes()).unwrap());
    let rows = program.top(CostKind::Heap).unwrap();
    assert_eq!((&*rows[0].function, rows[0].runs), ("display", 3.0));
}

#[test]
fn a_slot_whose_record_has_no_line_is_charged_to_its_variable() {
    let program = Program::new(
        r#"define void @f() !dbg !1 {
            %buffer = alloca [64 x i8]
            #dbg_assign(i1 poison, !2, !DIExpression(), !4, ptr %buffer, !DIExpression(), !3)
            call ptr @strdup(ptr %buffer)
            ret void
        }
        !0 = !DIFile(filename: "src/a.c", directory: "/app")
        !1 = distinct !DISubprogram(name: "f", file: !0, line: 9)
        !2 = !DILocalVariable(name: "buffer", scope: !1, file: !0, line: 11)
        !3 = !DILocation(line: 0, scope: !1)
        !4 = distinct !DIAssignID()"#,
    );
    let mut rows = program.within(under_app()).top(CostKind::Stack).unwrap();
    assert_eq!(rows.remove(0).cost.source.unwrap().frame.unwrap().line, 11);
}

#[test]
fn a_slot_that_only_a_failure_uses_never_runs() {
    let program = Program::new(
        "define void @check(i1 %bad) {
            %message = alloca [64 x i8]
            %both = alloca [8 x i8]
            call ptr @strdup(ptr %both)
            br i1 %bad, label %fail, label %fine
        fail:
            call ptr @strdup(ptr %message)
            call ptr @strdup(ptr %both)
            call void @abort()
            unreachable
        fine:
            ret void
        }",
    );
    let rows = program.top(CostKind::Stack).unwrap();
    let figures = Vec::from_iter(rows.iter().map(|row| (row.cost.estimate.bytes, row.runs)));
    assert_eq!(figures, [(Some(8), 1.0), (Some(64), 0.0)]);
}

#[test]
fn entry_counts_come_before_estimates() {
    let text = "define void @hot(ptr %s) PROFILE { call void @cycle(ptr %s) ret void }
        define void @cycle(ptr %s) { call ptr @strdup(ptr %s) call void @cycle(ptr %s) ret void }
        !0 = !{!\"function_entry_count\", i64 500}";
    for (attachment, basis, runs) in
        [("", RunsBasis::Estimate, 4.0), ("!prof !0", RunsBasis::EntryCounts, 2000.0)]
    {
        let rows = Program::new(&text.replace("PROFILE", attachment)).top(CostKind::Heap).unwrap();
        assert_eq!((rows[0].runs_from, rows[0].runs, &*rows[0].via[0]), (basis, runs, "strdup"));
    }
}

#[test]
fn a_profile_tells_apart_calls_that_were_inlined_from_one_line() {
    let mut program = Program::new(
        "define void @work(ptr %p) {
            store i8 0, ptr %p AT src/a.c:10
            call ptr @malloc(i64 8) AT /usr/include/new.h:5 src/a.c:11
            store i8 1, ptr %p AT src/a.c:12
            store i8 2, ptr %p AT src/a.c:20
            call ptr @malloc(i64 16) AT /usr/include/new.h:5 src/a.c:21
            store i8 3, ptr %p AT src/a.c:22
            call ptr @strdup(ptr %p) AT src/a.c:30
            ret void
        }",
    )
    .within(under_app());
    let profile = "\u{feff}# callgrind format\npositions: instr line\nevents: Ir\n
        fl=(1) /elsewhere/src/a.c\nfn=(1) work'2\n0x40 20 700\nfi=(2) /usr/include/new.h
        cfn=(2) malloc\ncalls=700 0x90 0\n+4 -15 9000\nfe=(1)\n+4 +17 700
        +4 10 3\nfi=(2)\ncfn=(2)\ncalls=3 * 0\n+4 5 90\nfe=(1)\n* +7 3\n"
        .replace('\n', "\r\n");
    program.options.profile = Some(Profile::read("run", profile.as_bytes()).unwrap());
    expect![[r#"
        work src/a.c:21: 16 B x700 malloc
        work src/a.c:11: 8 B x3 malloc
        work src/a.c:30: ? B x0 strdup
    "#]]
    .assert_eq(&program.heap());

    let error = Profile::read("run", "fn=main\ncfn=(7)\n".as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "run:2: this is no line of a callgrind profile");
    let other = "fn=main\ncfn=malloc\ncalls=1 0\n1 1\n";
    program.options.profile = Some(Profile::read("run", other.as_bytes()).unwrap());
    assert!(matches!(program.top(CostKind::Heap), Err(Error::Unsupported(_))));
}

fn profiled(text: &str, profile: &str) -> Program {
    let mut program = Program::new(text).within(under_app());
    program.options.profile = Some(Profile::read("run", profile.as_bytes()).unwrap());
    program
}

/// One function of a profile. Each call is its callee, its count, and its file and line.
fn counted(function: &str, calls: &[(&str, u64, &str)]) -> String {
    let mut text = format!("fn={function}\n");
    for (callee, count, place) in calls {
        let (file, line) = place.split_once(':').unwrap();
        text += &format!("fi={file}\ncfn={callee}\ncalls={count} 0\n{line} 1\n");
    }
    text
}

#[test]
fn a_profile_may_know_a_callee_by_an_alias_or_a_stub() {
    let text = "declare ptr @aligned_alloc(i64, i64)
        declare ptr @fopen64(ptr, ptr)
        define void @work(ptr %p) {
            call ptr @aligned_alloc(i64 16, i64 32) AT src/a.c:2
            call ptr @fopen64(ptr %p, ptr %p) AT src/a.c:3
            call ptr @malloc(i64 8) AT src/a.c:4
            call ptr @strdup(ptr %p) AT src/a.c:5
            ret void
        }";
    let calls = [
        ("memalign", 10, "a.c:2"),
        ("fopen@@GLIBC_2.2.5", 20, "a.c:3"),
        ("0x0000000000109070 [PLT]", 30, "a.c:4"),
        ("__strlen_avx2", 99, "a.c:5"),
    ];
    let stub = [("malloc", 30, "???:0"), ("_dl_runtime_resolve_xsave", 1, "???:0")];
    let profile = counted("work", &calls)
        + &counted("fopen@@GLIBC_2.2.5", &[("malloc", 40, "iofopen.c:65")])
        + &counted("0x0000000000109070 [PLT]", &stub);
    expect![[r#"
        work src/a.c:3: ? B x40 fopen64
        work src/a.c:4: 8 B x30 malloc
        work src/a.c:2: 32 B x10 aligned_alloc
        work src/a.c:5: ? B x0 strdup
    "#]]
    .assert_eq(&profiled(text, &profile).heap());
}

#[test]
fn a_profile_that_was_inlined_otherwise_is_matched_or_refused() {
    let text = "define void @work(ptr %p) {
            store i8 0, ptr %p AT src/a.c:7 src/a.c:20
            call ptr @malloc(i64 8) AT WHERE src/a.c:20
            ret void
        }";
    let profile = |place| {
        counted("work", &[("inner", 500, "a.c:20")])
            + "fl=a.c\nfn=inner\n7 500\n"
            + &counted("inner", &[("malloc", 500, place)])
    };
    let own = profiled(&text.replace("WHERE", "src/a.c:8"), &profile("a.c:8"));
    assert_eq!(own.heap(), "work src/a.c:8: 8 B x500 malloc\n");

    let in_library = text.replace("WHERE", "/usr/include/new.h:5 src/a.c:8");
    for place in ["/usr/include/new.h:5", "???:0"] {
        let error = profiled(&in_library, &profile(place)).top(CostKind::Heap).unwrap_err();
        assert!(error.to_string().contains("500 of its allocations have no place"), "{error}");
    }
}

#[test]
fn a_profile_may_spell_the_instances_of_a_template_otherwise() {
    let text = "define void @_Z4growIiEvT_() { call ptr @malloc(i64 4) AT /usr/include/v.h:2
            ret void }
        define void @_Z4growIcEvT_() { call ptr @malloc(i64 1) AT /usr/include/v.h:2
            ret void }
        define void @_Z4growIlEvT_() { call ptr @malloc(i64 8) AT /usr/include/v.h:2
            ret void }
        define void @main() {
            call void @_Z4growIiEvT_() AT src/a.cc:2
            call void @_Z4growIcEvT_() AT src/a.cc:3
            ret void
        }";
    let (one, other) = ("void grow<int>(int&&)", "void grow<char>(char&&)");
    let profile = counted("main", &[(one, 9, "a.cc:2"), (other, 4, "a.cc:3")])
        + &counted(one, &[("malloc", 9, "/usr/include/v.h:2")])
        + &counted(other, &[("malloc", 4, "/usr/include/v.h:2")]);
    let rows = profiled(text, &profile).top(CostKind::Heap).unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.runs)), [9.0, 4.0]);
}

#[test]
fn a_profile_that_is_cut_short_is_refused() {
    let whole = "creator: callgrind-3.19.0\nevents: Ir\nsummary: 9\n".to_owned()
        + &counted("work", &[("malloc", 3, "a.c:2"), ("malloc", 4, "a.c:3")])
        + "totals: 9\n";
    assert!(Profile::read("run", whole.as_bytes()).is_ok());
    for end in 0..whole.find("totals:").unwrap() {
        assert!(Profile::read("run", &whole.as_bytes()[..end]).is_err(), "{end}");
    }
}

#[test]
fn a_recursion_loses_no_allocation() {
    let text = "define void @even() {
            call ptr @malloc(i64 8) AT /usr/include/tree.h:2
            call void @odd() AT /usr/include/tree.h:3
            ret void
        }
        define void @odd() {
            call ptr @strdup(ptr null) AT /usr/include/tree.h:6
            call void @even() AT /usr/include/tree.h:7
            ret void
        }
        define void @main() {
            call void @even() AT src/a.c:2
            call ptr @malloc(i64 8) AT src/a.c:3
            call void @odd() AT src/a.c:4
            ret void
        }";
    let cycle = counted("even", &[("malloc", 65_535, "tree.h:2"), ("odd", 60_000, "tree.h:3")])
        + &counted("odd", &[("strdup", 7, "tree.h:6"), ("even", 65_534, "tree.h:7")]);
    let flames = |odd_calls| {
        let calls = [("even", 1, "a.c:2"), ("malloc", 100, "a.c:3"), ("odd", odd_calls, "a.c:4")];
        let program = profiled(text, &(counted("main", &calls) + &cycle));
        let in_top: f64 = program.top(CostKind::Heap).unwrap().iter().map(|row| row.runs).sum();
        assert_eq!(in_top.round(), 65_642.0);

        let program = program.within(Scope::Everywhere);
        let reader = program.db.read();
        let costs = reader.program_costs(&program.files, &program.options).unwrap();
        let flames = costs.allocation_flames(&reader, None).unwrap();
        let callers = flames.nodes.iter().map(|node| (&*node.name, &node.branches));
        let mut text = String::new();
        for (caller, branches) in [("", &flames.roots)].into_iter().chain(callers) {
            for branch in branches {
                text +=
                    &format!("{caller}> {} {:.0}\n", flames.nodes[branch.node].name, branch.weight);
            }
        }
        text
    };
    expect![[r#"
        > main 65642
        main> even 65542
        main> malloc 100
        even> malloc 65535
        even> odd 7
        odd> strdup 7
    "#]]
    .assert_eq(&flames(0));
    expect![[r#"
        > main 65642
        main> recursion through even 65542
        main> malloc 100
        recursion through even> even 65535
        recursion through even> odd 7
        even> malloc 65535
        odd> strdup 7
    "#]]
    .assert_eq(&flames(1));
}

#[test]
fn derived_code_is_charged_to_its_callers() {
    let program = Program::new(
        "define void @clone(ptr %p) {
            call ptr @strdup(ptr %p) AT src/a.rs:2:clone
            ret void
        }
        define void @outer(ptr %p) {
            call void @clone(ptr %p) AT src/a.rs:5:clone<T>
            ret void
        }
        define void @work(ptr %p) {
            call void @outer(ptr %p) AT src/a.rs:10
            call ptr @strdup(ptr %p) AT src/a.rs:2:clone src/a.rs:11
            ret void
        }
        define void @main(ptr %p) {
            call void @work(ptr %p) AT src/a.rs:20
            ret void
        }",
    );
    expect![[r#"
        work src/a.rs:10: ? B x1 outer > clone > strdup
        work src/a.rs:11: ? B x1 strdup
        clone src/a.rs:2: ? B x0 strdup
        outer src/a.rs:5: ? B x0 clone > strdup
    "#]]
    .assert_eq(&program.within(under_app()).heap());
}

#[test]
fn julia_gives_its_lines_in_comments() {
    let text = ";  @ /app/src/cell.jl:17 within `tally`
define void @julia_tally_1(ptr %ptls) {
top:
;  @ /app/src/cell.jl:18 within `tally`
; ┌ @ boot.jl:499 within `Box`
; │┌ @ int.jl:3 within `+`
    %sum = add i64 1, 2
; │└
   call ptr @ijl_gc_small_alloc(ptr %ptls, i32 360, i32 16, i64 1)
; └
;  @ /app/src/cell.jl:20 within `tally`
  call ptr @ijl_box_int64(i64 %sum)
;  @ /app/src/cell.jl:21 within `tally`
  call ptr @ijl_get_nth_field_checked(ptr %ptls, i64 %sum)
  ret void
}";
    let program = Program::of(&[("cell.ll", text.into())]).within(Scope::OwnSources);
    expect![[r#"
        julia_tally_1 /app/src/cell.jl:18: 16 B x1 ijl_gc_small_alloc
        julia_tally_1 /app/src/cell.jl:20: ? B x1 ijl_box_int64
        julia_tally_1 /app/src/cell.jl:21: ? B x1 ijl_get_nth_field_checked
    "#]]
    .assert_eq(&program.heap());
    let inner = &program.top(CostKind::Heap).unwrap()[0].cost.inlined_from;
    assert_eq!(Vec::from_iter(inner.iter().map(ToString::to_string)), ["boot.jl:499"]);
}

#[test]
fn swift_allocates_in_its_library() {
    let text = "sil_stage canonical
// Array.append(_:)
sil @$sSa6appendyyxnF : $@convention(thin) () -> ()

sil @grow : $@convention(thin) () -> () {
bb0:
  %0 = function_ref @$sSa6appendyyxnF : $@convention(thin) () -> ()
  %1 = apply %0() : $@convention(thin) () -> (), loc \"/app/src/a.swift\":4:3
  return %1 : $()
}
";
    let program = Program::of(&[("a.sil", text.into())]).within(under_app());
    assert_eq!(program.heap(), "grow /app/src/a.swift:4:3: ? B x1 Array.append(_:)\n");
}

#[test]
fn a_frame_is_one_row() {
    let program = Program::new(
        "define void @f() { %small = alloca i64 %buffer = alloca [64 x i8] ret void }
        define void @none() { ret void }",
    );
    let rows = program.top(CostKind::Frame).unwrap();
    assert_eq!((rows.len(), rows[0].cost.estimate.bytes), (1, Some(72)));
    assert_eq!(rows[0].cost.why, "it has 2 stack slots, and the largest is `%buffer`, of 64 bytes");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let mut text = "define void @f0(ptr %s) { call ptr @strdup(ptr %s) ret void }\n".to_owned();
    for nth in 1..=10_000 {
        text += &format!(
            "define void @f{nth}(ptr %s) {{ call void @f{}(ptr %s) ret void }}\n",
            nth - 1
        );
    }
    let program = Program::new(&text);
    let reader = program.db.read();
    let costs = reader.program_costs(&program.files, &program.options).unwrap();
    let via = &costs.charges(&reader, costs.functions()[10_000]).unwrap()[0].via;
    assert_eq!((via.len(), &*via[0], &*via[32], &*via[33]), (34, "f9999", "…", "strdup"));
}

#[test]
fn an_edit_lowers_only_its_function_again() {
    let text = with_places(LAYERS);
    let mut program = Program::of(&[("a.ll", text.clone())]);
    let old = program.db.read().program_costs(&program.files, &program.options).unwrap();
    let digested = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&digested);
    program.db.observe_queries(move |query, function| {
        if query == "local" {
            log.lock().unwrap().push(function.to_owned());
        }
    });
    let at = text.find("i64 24").unwrap();
    let range = position(&text, at)..position(&text, at + 6);
    let change = program.db.edit(program.files[0], range, "i64 48").unwrap();
    assert!(program.heap().contains("main src/main.c:10: 48 B"));
    assert_eq!(*digested.lock().unwrap(), ["node"]);
    assert!(matches!(old.charges(&program.db.read(), change.changed[0]), Err(Error::Stale)));
}

const FUNCTIONS: usize = 6;

/// Each function's callees by number. Any higher number is `strdup`.
fn print(model: &[Vec<usize>], file: usize) -> String {
    let mut text = DECLARATIONS.to_owned();
    for (nth, callees) in model.iter().enumerate() {
        if nth % 2 != file {
            text += &format!("declare ptr @f{nth}(ptr)\n");
            continue;
        }
        text += &format!("define ptr @f{nth}(ptr %s) {{\n");
        for callee in callees {
            let name = if *callee < FUNCTIONS { format!("f{callee}") } else { "strdup".into() };
            text += &format!("  call ptr @{name}(ptr %s)\n");
        }
        text += "  ret ptr null\n}\n";
    }
    text
}

fn allocating(model: &[Vec<usize>]) -> BTreeSet<String> {
    let mut found = BTreeSet::from([FUNCTIONS]);
    for _ in 0..FUNCTIONS {
        for (nth, callees) in model.iter().enumerate() {
            if callees.iter().any(|callee| found.contains(callee)) {
                found.insert(nth);
            }
        }
    }
    found.range(..FUNCTIONS).map(|nth| format!("f{nth}")).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_edited_program_ranks_as_a_new_one(
        mut model in vec(vec(0..=FUNCTIONS, 0..3), FUNCTIONS),
        edits in vec((0..FUNCTIONS, vec(0..=FUNCTIONS, 0..3)), 1..5),
    ) {
        let mut program = Program::of(&[("a.ll", print(&model, 0)), ("b.ll", print(&model, 1))]);
        program.heap();
        for (function, callees) in edits {
            model[function] = callees;
            program.db.set_text(program.files[function % 2], &print(&model, function % 2)).unwrap();
            let rows = program.top(CostKind::Heap).unwrap();
            let fresh = Program::of(&[("b.ll", print(&model, 1)), ("a.ll", print(&model, 0))]);
            assert_eq!(rows, fresh.top(CostKind::Heap).unwrap());
            let functions: BTreeSet<_> = rows.into_iter().map(|row| row.function).collect();
            assert_eq!(functions, allocating(&model));
        }
    }
}
