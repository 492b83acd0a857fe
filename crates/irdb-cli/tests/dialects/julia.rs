//! Julia's typed IR, on text in the form that Julia 1.12 prints.

use expect_test::expect;
use irdb::Position;

use crate::Fixture;

fn julia(text: &str) -> Fixture {
    Fixture::new("test.jlir", text.trim_start_matches('\n'))
}

impl Fixture {
    fn splits(&self) -> String {
        self.per_function(|reader, function| {
            let describe = |it: irdb::facts::SroaCandidate| {
                let fields: Vec<_> =
                    it.fields.iter().filter_map(|field| field.name.as_deref()).collect();
                let verdict = it.why.unwrap_or(format!("splits into [{}]", fields.join(" ")));
                format!(
                    "{}: {verdict}{}",
                    it.value,
                    it.unknown.map_or(String::new(), |it| format!(" ({it})"))
                )
            };
            reader.sroa_candidates(function).unwrap().into_iter().map(describe).collect()
        })
    }

    fn costs(&self) -> String {
        self.per_function(|reader, function| {
            let describe = |it: irdb::facts::Cost| format!("{}: {}", it.span.start.line, it.why);
            reader.costs(function).unwrap().into_iter().map(describe).collect()
        })
    }
}

const HANDLER: &str = "
mutable struct P; x::Float64; y::Any; end

MethodInstance for f(::Float64)
7 1 ─ %1 = %new(Main.P, _2, 1.0)::P
  │   %2 = ϒ (%1)::P
  └── %3 = enter #4
  2 ─        invoke Main.keep(\"%1 ) \\\" φ\"::String, ')'::Char)::Any
  └──      $(Expr(:leave, :(%3)))
  3 ─      goto #5
8 4 ┄ %7 = φᶜ (%2)::P
  │          invoke Main.keep(%7::P)::Any
  └──      $(Expr(:pop_exception, :(%3)))::Nothing
  5 ┄ %10 = φ (#3 => %1, #4 => %7)::P
  │   %11 = π (%10, P)
  │   %12 =   builtin Base.getfield(%11, :x)::Float64
  └──      return %12

MethodInstance for keep(::P)
1 ─        builtin Base.setglobal!(Main, :KEPT, _2)::P
└──      return nothing
";

#[test]
fn a_handler_is_a_successor_and_sees_what_is_carried_to_it() {
    let fixture = julia(HANDLER);
    expect![[r#"
        f(::Float64)
          1 -> [2 4]
          2 -> [3]
          3 -> [5]
          4 -> [5]
          5 -> []
        keep(::P)
          1 -> []
    "#]]
    .assert_eq(&fixture.successors());
    expect![[r#"
        f(::Float64)
          heap 1: the call on line 11 of the IR passes it to `keep`, which puts it where other code can see it
        keep(::P)
          param _2: the write on line 19 of the IR puts it where other code can see it
    "#]].assert_eq(&fixture.escapes());
}

#[test]
fn names_lead_to_their_definitions() {
    let fixture = julia(HANDLER);
    assert_eq!(fixture.definition_line("%11, :x"), Some(14));
    assert_eq!(fixture.definition_line("#5"), Some(13));
    assert_eq!(fixture.definition_line("keep(%7"), Some(18));
    assert_eq!(fixture.definition_line("keep(\""), None);
}

#[test]
fn a_paste_may_have_prompts_colours_and_no_header() {
    let fixture = Fixture::new(
        "<stdin>",
        "julia> mutable struct Cell
           value::Int
       end

julia> make(n) = Cell(n)
make (generic function with 1 method)

julia> @code_typed debuginfo=:source make(1)
CodeInfo(
   \x1b[33m @ REPL[2]:1 within `make`\x1b[39m
\x1b[90m1 ─\x1b[39m %1 = %new(Main.Cell, n)\x1b[36m::Cell\x1b[39m
\x1b[90m└──\x1b[39m      return %1
) => Cell

julia> Base.code_ircode(other, (Int,))
1-element Vector{Any}:
\x1b[90m\x1b[72G│╻ Other\x1b[1G\x1b[39m1 1 ─ %1 = %new(Main.Other, _2)::Other
  │   %2 =   builtin Base.getfield(%1, :n)::Int64      │╻ getproperty
  └──      return %2                                   │
   => Int64

julia> ",
    );
    expect![[r#"
        make
          1: it escapes: returned at REPL[2]:1 (IR line 12)
        other
          1: splits into [n] (it is unknown whether `Other` is mutable)
    "#]]
    .assert_eq(&fixture.splits());
    expect![[r#"
        make
          param n: the return at REPL[2]:1 (IR line 12) lets other code read an object that holds it
          heap 1: returned at REPL[2]:1 (IR line 12)
        other
          param _1: stays
          param _2: returned on line 19 of the IR
          unknown 1: stays
    "#]]
    .assert_eq(&fixture.escapes());
}

#[test]
fn a_store_reaches_only_the_loads_of_its_field() {
    let fixture = julia(
        "
mutable struct P; x::Float64; y::Float64; end
1 ─ %1 = %new(Main.P, _2, 0.0)::P
└──      goto #3 if not _3
2 ─        builtin Base.setfield!(%1, 2, _2)::Float64
3 ┄ %4 =   builtin Base.getfield(%1, :x)::Float64
│   %5 =   builtin Base.getfield(%1, :y)::Float64
└──      return %5",
    );
    let chains = fixture.per_function(|reader, function| {
        let reads =
            reader.memory_def_use(function).unwrap().into_iter().filter(|it| it.written.is_some());
        reads
            .map(|it| format!("{} from {:?}", it.field.unwrap().name.unwrap(), it.chained))
            .collect()
    });
    expect![[r#"
        unnamed
          x from [2]
          y from [2, 4]
    "#]]
    .assert_eq(&chains);
}

#[test]
fn objects_that_meet_in_a_phi_split_unless_an_old_one_may_be_written() {
    let chosen = "
MethodInstance for chosen(::Bool, ::Cell)
1 ─      goto #3 if not _2
2 ─ %2 = %new(Main.Cell, 1)::Cell
└──      goto #4
3 ─ %4 = %new(Main.Cell, 2)::Cell
4 ┄ %5 = φ (#2 => %2, #3 => %4)::Cell
│          builtin Base.setfield!(%5, :n, 3)::Int64
│   %7 =   builtin Base.getfield(%5, :n)::Int64
└──      return %7
";
    let looped = "
MethodInstance for looped(::Bool)
1 ─ %1 = %new(Main.Cell, 0)::Cell
2 ┄ %2 = φ (#1 => %1, #3 => %4)::Cell
│   %3 =   builtin Base.getfield(%2, :n)::Int64
│   %4 = %new(Main.Cell, %3)::Cell
└──      goto #4 if not _2
3 ─      nothing::Nothing
└──      goto #2
4 ─      return %3
";
    let variants = [
        chosen.into(),
        chosen.replace("chosen", "given").replace("#3 => %4", "#3 => _3"),
        chosen.replace("chosen", "returned").replace("return %7", "return %5"),
        looped.into(),
        looped
            .replace("looped", "written")
            .replace("nothing::Nothing", "builtin Base.setfield!(%2, :n, 1)::Int64"),
    ];
    let fixture = julia(&format!("mutable struct Cell; n::Int64; end\n{}", variants.concat()));
    expect![[r#"
        chosen(::Bool, ::Cell)
          2: splits into [n]
          4: splits into [n]
        given(::Bool, ::Cell)
          2: the choice on line 18 of the IR mixes its address with other pointers
          4: splits into [n]
        returned(::Bool, ::Cell)
          2: it escapes: returned on line 31 of the IR
          4: it escapes: returned on line 31 of the IR
        looped(::Bool)
          1: splits into [n]
          4: splits into [n]
        written(::Bool)
          1: the choice on line 45 of the IR mixes its address with other pointers
          4: the choice on line 45 of the IR mixes its address with other pointers
    "#]]
    .assert_eq(&fixture.splits());
}

#[test]
fn an_object_is_followed_through_tuples_and_arguments_whose_order_is_not_shown() {
    let fixture = julia(
        "
MethodInstance for caller()
1 ─ %1 = %new(Base.RefValue{Int64}, 1)::Base.RefValue{Int64}
│   %2 = %new(Base.RefValue{Int64}, 2)::Base.RefValue{Int64}
│   %3 = %new(Base.RefValue{Int64}, 3)::Base.RefValue{Int64}
│   %4 = %new(Base.RefValue{Int64}, 4)::Base.RefValue{Int64}
│   %5 = %new(Base.RefValue{Int64}, 5)::Base.RefValue{Int64}
│          invoke Main.gathers(0::Int64, %1::Base.RefValue{Int64})::Any
│          invoke Main.named(0::Int64, %2::Base.RefValue{Int64})::Any
│          invoke Main.listed(%3::Base.RefValue{Int64}, %4::Base.RefValue{Int64})::Any
│        $(Expr(:from_the_future, [:(%5)]))::Any
└──      return nothing

MethodInstance for gathers(::Int64, ::Base.RefValue{Int64})
1 ─ %1 =   builtin Base.getfield(_2, 2, true)::Base.RefValue{Int64}
│          builtin Base.setglobal!(Main, :KEPT, %1)::Any
└──      return nothing

MethodInstance for named(::Int64, ::Base.RefValue{Int64})
CodeInfo(
1 ─        builtin Base.setglobal!(Main, :KEPT, cell)::Any
└──      return nothing
) => Nothing

MethodInstance for listed(::Base.RefValue{Int64}, ::Base.RefValue{Int64})
# arguments: _1, first, second
CodeInfo(
1 ─        builtin Base.setglobal!(Main, :KEPT, second)::Any
└──      return nothing
) => Nothing",
    );
    expect![[r#"
        caller()
          heap 1: the call on line 7 of the IR passes it to `gathers`, which puts it where other code can see it
          heap 2: the call on line 8 of the IR passes it to `named`, which puts it where other code can see it
          heap 3: stays
          heap 4: the call on line 9 of the IR passes it to `listed`, which puts it where other code can see it
          heap 5: the `from_the_future` on line 10 of the IR may keep it
        gathers(::Int64, ::Base.RefValue{Int64})
          param _3: the write on line 15 of the IR puts it where other code can see it
        named(::Int64, ::Base.RefValue{Int64})
          param _3: the write on line 20 of the IR puts it where other code can see it
        listed(::Base.RefValue{Int64}, ::Base.RefValue{Int64})
          param first: stays
          param second: the write on line 27 of the IR puts it where other code can see it
    "#]].assert_eq(&fixture.escapes());
}

#[test]
fn allocations_have_reasons_in_julias_terms() {
    let fixture = julia(
        r##"
struct Circle; radius::Float64; end
struct var"#f##0#f##1"; seen::Core.Box; end
MethodInstance for f(::Vector{Any}, ::Float64)
# arguments: _1, shapes, r
CodeInfo(
1 ─ %1 = %new(Core.Box)::Core.Box
│          builtin Core.setfield!(%1, :contents, r)::Float64
│   %3 = %new(Main.:(var"#f##0#f##1"), %1)::var"#f##0#f##1"
│   %4 =   dynamic Main.each(%3, r)::Any
│   %5 = %new(Main.Circle, r)::Circle
│   %6 =   builtin Base.getfield(shapes, :ref)::MemoryRef{Any}
│          builtin Base.memoryrefset!(%6, %5, :not_atomic, false)::Circle
│          builtin Base.memoryrefset!(%6, 1.5, :not_atomic, false)::Float64
│   %9 = %new(Base.var"#_growend!##0#_growend!##1"{Vector{Any}}, shapes)::Base.var"#_growend!##0#_growend!##1"{Vector{Any}}
│          invoke %9()::MemoryRef{Any}
│          builtin Core.memorynew(Memory{Any}, 0)::Memory{Any}
│          builtin Core.memorynew(Memory{Any}, 8)::Memory{Any}
│          invoke Main.show(r::Any)::String
│          dynamic (%4 + %4)::Any
└──      return r
) => Any"##,
    );
    expect![[r##"
        f(::Vector{Any}, ::Float64)
          6: a closure captures `seen`, which may be assigned again, so it lives in a `Core.Box`; it escapes: the indirect call on line 9 of the IR may keep it
          7: the `Float64` is boxed, to be stored in a field of type `Any` of a `Core.Box`
          9: a dynamic call of `each` boxes the `var"#f##0#f##1"` that it is given, and its result
          12: the `Circle` is boxed, to be stored in an array of `Any`
          15: the array grows, and moves to new memory when it is full
          17: new memory for the elements of an array
          18: `show` returns a `String`; its code is not in this file, so it is unknown whether that is new
          18: the `Float64` is boxed, because `show` takes it as `Any`
          19: a dynamic call of `+` boxes its result, unless that has a box already
          20: the `Float64` is boxed, because the result is inferred as `Any`
    "##]].assert_eq(&fixture.costs());
}

#[test]
fn a_statement_above_the_first_note_does_not_hide_the_source_lines() {
    let fixture = julia(
        "
MethodInstance for pair(::Float64)
CodeInfo(
1 ─ %1 =   builtin Core.tuple(x, x)::Tuple{Float64, Float64}
│   @ /src/app.jl:24 within `pair`
│   %2 = %new(Base.RefValue{Float64}, x)::Base.RefValue{Float64}
└──      return %2
) => Base.RefValue{Float64}",
    );
    expect![[r#"
        pair(::Float64)
          2: it escapes: returned at /src/app.jl:24 (IR line 6)
    "#]]
    .assert_eq(&fixture.splits());
}

#[test]
fn an_invoke_of_another_method_is_not_taken_for_recursion() {
    let fixture = julia(
        "
MethodInstance for keep(::Core.Box)
1 ─ %1 =    invoke Main.keep(_2::Core.Box)::Nothing
└──      return %1",
    );
    expect![[r#"
        keep(::Core.Box)
          param _2: the indirect call on line 2 of the IR may keep it
    "#]]
    .assert_eq(&fixture.escapes());
}

#[test]
fn mistakes_are_reported_at_their_places() {
    let fixture = julia(
        "
what is this?
MethodInstance for missing()
1 ─      goto #7 if not %9
2 ─      return 0
MethodInstance for late(::Bool)
1 ─      goto #3 if not _2
2 ─ %2 = intrinsic Base.add_int(1, 2)::Int64
3 ┄      return %2
MethodInstance for unoptimized()
1 ─      (x = 1)::Int64
└──      return x
MethodInstance for warned()
  from warned() @ Main REPL[1]:1
MethodInstance for short()
1 ─ %1 = intrinsic Base.add_int(1, 2)::Int64",
    );
    expect![[r#"
        1:1: error[syntax]: expected `MethodInstance for`, `CodeInfo(`, a block or a declaration of a type
        3:16: error[undefined-block]: no block named `#7` in this function
        3:25: error[undefined-value]: no value named `%9` in this function
        8:17: error[not-dominated]: `%2` is used where its definition may not have run
        10:10: error[syntax]: this code has not been optimized, and so is not in SSA form; leave out `optimize=false`
        13:3: error[syntax]: `@code_warntype` shows code that is not in SSA form; use `@code_typed`
        15:5: error[syntax]: the function is cut off: it goes on after this statement
    "#]].assert_eq(&fixture.findings());
}

/// Each prefix is also a text that someone is typing.
#[test]
fn an_edited_text_gives_what_a_fresh_one_does() {
    let text = HANDLER.trim_start();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    for (nth, line) in lines.iter().enumerate() {
        for (kept, (end, _)) in line.char_indices().enumerate() {
            let mut edited = julia(text);
            edited.findings();
            let number = nth as u32 + 1;
            let range = Position::new(number, kept as u32 + 1)..Position::new(number, u32::MAX);
            edited.db.edit(edited.file, range, "").unwrap();
            let shortened =
                format!("{}{}\n{}", lines[..nth].concat(), &line[..end], lines[nth + 1..].concat());
            let fresh = Fixture::new("test.jlir", &shortened);
            assert_eq!(edited.findings(), fresh.findings(), "in:\n{shortened}");
            if fresh.findings().is_empty() {
                assert_eq!(edited.escapes() + &edited.costs(), fresh.escapes() + &fresh.costs());
            }
        }
    }
}
