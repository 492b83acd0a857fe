//! Functions in which very many cases meet in one block.

use irdb::{Pass, Position, RewriteOptions};

use crate::support::Fixture;

/// Each case reads a slot of its own, and then writes its number there. No path reaches `dead`.
fn interpreter(cases: usize) -> String {
    let each =
        |text: &str| String::from_iter((0..cases).map(|n| text.replace('#', &n.to_string())));
    let slots = each("  %s# = alloca i32\n  store i32 -1, ptr %s#\n");
    let table = each(" i32 #, label %c#");
    let code = each(
        "c#:\n  %v# = load i32, ptr %s#\n  store i32 #, ptr %s#\n  call void @use(i32 %v#)\n  br label %next\n",
    );
    format!(
        "define void @f(i32 %op) {{\nentry:\n{slots}  br label %next\n\
         next:\n  switch i32 %op, label %done [{table} ]\n\
         {code}dead:\n  br label %next\ndone:\n  ret void\n}}\ndeclare void @use(i32)\n"
    )
}

#[test]
fn each_case_sees_its_own_writes() {
    let fixture = Fixture::sound(&interpreter(40));
    let mut reads = fixture.db.read().memory_def_use(fixture.function("f")).unwrap();
    reads.retain(|access| access.written.is_some());
    assert_eq!(reads.len(), 40);
    for (read, nth) in reads.iter().zip(0..) {
        assert_eq!(read.chained, [4 + 2 * nth, read.span.start.line + 1]);
    }
}

#[test]
fn each_predecessor_gives_a_phi_its_own_value() {
    let fixture = Fixture::sound(&interpreter(40));
    let options = RewriteOptions::new([Pass::Sroa]);
    assert!(fixture.db.read().would_rewrite(fixture.function("f"), &options).unwrap());
    let edits = fixture.db.read().rewrite(fixture.function("f"), &options).unwrap().edits;
    let lines = edits.iter().flat_map(|edit| edit.text.lines());
    let phis: Vec<_> = lines.filter_map(|line| line.trim().split_once(" = phi i32 ")).collect();
    assert_eq!(phis.len(), 40);
    for (name, inputs) in phis {
        let own: usize = name["%s".len()..].split('.').next().unwrap().parse().unwrap();
        assert!(inputs.contains("[ -1, %entry ]"), "{inputs}");
        for case in 0..40 {
            let value = if case == own { own.to_string() } else { name.into() };
            assert!(inputs.contains(&format!("[ {value}, %c{case} ]")), "{inputs}");
        }
    }
}

#[test]
fn explaining_a_slot_takes_memory_in_proportion_to_the_function() {
    let peak = |cases| {
        let fixture = Fixture::new(&interpreter(cases));
        let function = fixture.function("f");
        let facts = fixture.db.read().explain(function, Position::new(4, 22)).unwrap();
        assert!(facts.escape.is_some() && facts.accesses.len() == 1);
        fixture.db.statistics().peak_cache_bytes
    };
    let (small, large) = (peak(100), peak(1000));
    assert!(large < 15 * small, "{small} and {large} bytes");
}
