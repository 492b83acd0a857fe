//! Generated input, and the workloads that the benchmarks share.

use irdb::{Database, FileId, FunctionId, Position, Result, Retention, Severity, Snapshot};

/// A question to ask of each function.
#[derive(Clone, Copy)]
pub struct Question {
    pub name: &'static str,
    /// Asks it, and drops the answer.
    ask: fn(&Snapshot, FunctionId) -> Result<()>,
}

pub const CHECK: Question =
    Question { name: "check", ask: |snapshot, id| snapshot.findings(id, Severity::Note).map(drop) };

pub const QUESTIONS: &[Question] = &[
    CHECK,
    Question { name: "dom", ask: |snapshot, id| snapshot.dominators(id).map(drop) },
    Question { name: "freq", ask: |snapshot, id| snapshot.frequencies(id).map(drop) },
    Question { name: "liveness", ask: |snapshot, id| snapshot.liveness(id).map(drop) },
    Question { name: "mem-def-use", ask: |snapshot, id| snapshot.memory_def_use(id).map(drop) },
    Question { name: "escape", ask: |snapshot, id| snapshot.escapes(id).map(drop) },
    Question { name: "sroa", ask: |snapshot, id| snapshot.sroa_candidates(id).map(drop) },
];

/// Small functions in the style of unoptimized C, which call each other in a ring.
pub fn many_functions(count: usize) -> String {
    let function = |n: usize| {
        let next = (n + 1) % count;
        format!(
            "define i32 @f{n}(ptr %data, i32 %len) {{
entry:
  %limit = add i32 %len, 1
  %data.addr = alloca ptr
  %state = alloca {{ i32, i32 }}
  %sum = getelementptr {{ i32, i32 }}, ptr %state, i32 0, i32 1
  store ptr %data, ptr %data.addr
  store i64 0, ptr %state
  br label %test
test:
  %i = load i32, ptr %state
  %more = icmp slt i32 %i, %limit
  br i1 %more, label %body, label %done
body:
  %base = load ptr, ptr %data.addr
  %at = getelementptr i32, ptr %base, i32 %i
  %part = call i32 @f{next}(ptr %at, i32 %i)
  %old = load i32, ptr %sum
  %new = add i32 %old, %part
  store i32 %new, ptr %sum
  %step = add i32 %i, 1
  store i32 %step, ptr %state
  br label %test
done:
  %result = load i32, ptr %sum
  ret i32 %result
}}
"
        )
    };
    (0..count).map(function).collect()
}

/// One function that sets each field under a branch of its own: quadratic for a state per block and field.
pub fn wide_function(fields: usize) -> String {
    let mut text = format!(
        "define void @wide(i1 %c) {{
  %s = alloca [{fields} x i32]
  call void @llvm.memset.p0.i64(ptr %s, i8 0, i64 {}, i1 false)
",
        4 * fields
    );
    for n in 0..fields {
        text += &format!(
            "  %p{n} = getelementptr i32, ptr %s, i64 {n}
  br i1 %c, label %set{n}, label %next{n}
set{n}:
  store i32 1, ptr %p{n}
  br label %next{n}
next{n}:
"
        );
    }
    for n in 0..fields {
        text += &format!("  %v{n} = load i32, ptr %p{n}\n  call void @use(i32 %v{n})\n");
    }
    text + "  ret void\n}\ndeclare void @use(i32)\n"
}

/// An indexed file.
pub struct Workload {
    db: Database,
    file: FileId,
    functions: Vec<FunctionId>,
    edits: usize,
}

impl Workload {
    pub fn new(text: &str) -> Self {
        let mut db = Database::new();
        let file = db.add_text("generated.ll", text).unwrap();
        let functions = db.snapshot().functions(file).unwrap();
        Workload { db, file, functions, edits: 0 }
    }

    /// A benchmark of input with errors would measure an early exit.
    pub fn assert_sound(text: &str) {
        let Workload { db, file, functions, .. } = Workload::new(text);
        let snapshot = db.snapshot();
        assert_eq!(snapshot.file_findings(file).unwrap(), []);
        for function in functions {
            assert_eq!(snapshot.findings(function, Severity::Note).unwrap(), []);
        }
    }

    pub fn sweep(&mut self, retention: Retention, question: Question) {
        self.db.sweep(&self.functions, retention, question.ask, |_, ()| Ok(())).unwrap();
    }

    /// Changes a constant in the first of [`many_functions`], and checks that function again.
    pub fn edit_and_check(&mut self) {
        self.edits += 1;
        let line = Position::new(3, 1)..Position::new(3, u32::MAX);
        let text = format!("  %limit = add i32 %len, {}", 2 + self.edits % 2);
        self.db.edit(self.file, line, &text).unwrap();
        (CHECK.ask)(&self.db.snapshot(), self.functions[0]).unwrap();
    }
}
