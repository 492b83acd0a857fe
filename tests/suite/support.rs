//! Inline fixtures, and facts as short lines of text.

use std::sync::{Arc, Mutex};

use expect_test::Expect;
use irdb::facts::{Field, PerBlock};
use irdb::{
    Change, Database, FileId, Finding, Function, FunctionId, Position, Severity, Snapshot, Source,
};

pub const SAMPLE: &str = include_str!("../samples/packet.ll");

/// Renders something about one function.
pub type Render = fn(&Snapshot, FunctionId) -> Vec<String>;

/// A database with one file.
pub struct Fixture {
    pub db: Database,
    pub file: FileId,
}

impl Fixture {
    /// The line after the literal's opening quote is line 1.
    pub fn new(text: &str) -> Self {
        Fixture::named("test.ll", text)
    }

    pub fn named(name: &str, text: &str) -> Self {
        let mut db = Database::new();
        let file = db.add_text(name, &dedent(text)).unwrap();
        Fixture { db, file }
    }

    /// For a fixture that must have no errors.
    pub fn sound(text: &str) -> Self {
        let fixture = Fixture::new(text);
        assert_eq!(fixture.findings(Severity::Error), "", "in:\n{text}");
        fixture
    }

    pub fn functions(&self) -> Vec<FunctionId> {
        self.db.read().functions(self.file).unwrap()
    }

    pub fn function(&self, name: &str) -> FunctionId {
        let found = self.db.read().find_functions(self.file, name).unwrap();
        assert_eq!(found.len(), 1, "functions named {name}");
        found[0]
    }

    pub fn inspect<T>(&self, name: &str, walk: impl FnOnce(Function<'_>) -> T) -> T {
        self.db.read().inspect(self.function(name), walk).unwrap()
    }

    pub fn text(&self) -> String {
        self.db
            .read()
            .text(self.file, Position::new(1, 1)..Position::new(u32::MAX, u32::MAX))
            .unwrap()
    }

    /// Edits the one place that reads `old`.
    pub fn replace(&mut self, old: &str, new: &str) -> Change {
        let text = self.text();
        assert_eq!(text.matches(old).count(), 1, "places that read {old:?}");
        let start = text.find(old).unwrap();
        self.db
            .edit(self.file, position(&text, start)..position(&text, start + old.len()), new)
            .unwrap()
    }

    /// The file's own findings, then each function's.
    pub fn findings(&self, least: Severity) -> String {
        let snapshot = self.db.read();
        let inside = self
            .functions()
            .into_iter()
            .flat_map(|function| snapshot.findings(function, least).unwrap());
        snapshot
            .file_findings(self.file)
            .unwrap()
            .into_iter()
            .chain(inside)
            .map(|found| finding(&found))
            .collect()
    }

    /// Each function that has something to show, under its name.
    pub fn show(&self, renders: &[Render]) -> String {
        let (snapshot, mut text) = (self.db.read(), String::new());
        for function in self.functions() {
            let lines: Vec<_> =
                renders.iter().flat_map(|render| render(&snapshot, function)).collect();
            if !lines.is_empty() {
                text += &format!("{}\n", snapshot.function_info(function).unwrap().name);
                text.extend(lines.iter().map(|line| format!("  {}\n", line.trim_end())));
            }
        }
        text
    }

    pub fn log_queries(&mut self) -> QueryLog {
        QueryLog::of(&mut self.db)
    }
}

#[derive(Default)]
pub struct QueryLog(Arc<Mutex<Vec<(String, &'static str)>>>);

impl QueryLog {
    pub fn of(db: &mut Database) -> QueryLog {
        let log = QueryLog::default();
        let entries = Arc::clone(&log.0);
        db.observe_queries(move |query, function| {
            entries.lock().unwrap().push((function.into(), query))
        });
        log
    }

    /// The queries that ran since the last call. They are sorted, because their order is salsa's business.
    pub fn take(&self) -> String {
        let mut entries = std::mem::take(&mut *self.0.lock().unwrap());
        entries.sort();
        let line = |run: &[(String, &str)]| {
            format!(
                "{}: {}\n",
                run[0].0,
                run.iter().map(|entry| entry.1).collect::<Vec<_>>().join(" ")
            )
        };
        entries.chunk_by(|a, b| a.0 == b.0).map(line).collect()
    }
}

pub fn check(renders: &[Render], text: &str, expected: Expect) {
    expected.assert_eq(&Fixture::sound(text).show(renders));
}

pub fn check_findings(text: &str, expected: Expect) {
    expected.assert_eq(&Fixture::new(text).findings(Severity::Note));
}

pub fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return text.into() };
    let indent = text.len() - text.trim_start_matches(' ').len();
    text.trim_end().lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or(""))).collect()
}

pub fn position(text: &str, offset: usize) -> Position {
    let before = &text[..offset];
    let column = before.chars().rev().take_while(|&character| character != '\n').count();
    Position::new(before.matches('\n').count() as u32 + 1, column as u32 + 1)
}

fn finding(found: &Finding) -> String {
    let Position { line, column, .. } = found.span.start;
    let mut text =
        format!("{line}:{column} {:?} {}: {}", found.severity, found.code, found.message);
    text += &source(&found.source);
    text.extend(
        found
            .related
            .iter()
            .map(|related| format!("\n  {}: {}", related.span.start.line, related.message)),
    );
    text + "\n"
}

fn source(source: &Option<Source>) -> String {
    let Some(source) = source else { return String::new() };
    let names = source.variable.iter().chain(&source.field).cloned();
    let frames = source
        .frame
        .iter()
        .chain(&source.inlined_at)
        .map(|frame| format!("{}:{}", frame.file, frame.line));
    format!(" <{}>", names.chain(frames).collect::<Vec<_>>().join(" "))
}

fn field(field: &Field) -> String {
    let bytes = field
        .offset
        .zip(field.bytes)
        .map(|(offset, bytes)| format!("{offset}..{}", offset + bytes));
    field.name.iter().cloned().chain(bytes).collect::<Vec<_>>().join("@")
}

fn per_block<T>(blocks: PerBlock<T>, describe: impl Fn(&T) -> String) -> Vec<String> {
    blocks.iter().map(|(block, entry)| format!("{block} {}", describe(entry))).collect()
}

pub const EVERY_FACT: &[Render] = &[
    cfg,
    dom,
    postdom,
    loops,
    branch_prob,
    freq,
    def_use,
    liveness,
    mem_def_use,
    escape,
    sroa,
    ownership,
];

pub fn cfg(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    per_block(snapshot.cfg(function).unwrap(), |to| format!("-> {}", to.join(" ")))
}

pub fn dom(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    per_block(snapshot.dominators(function).unwrap(), |up| {
        format!("idom {}", up.as_deref().unwrap_or("-"))
    })
}

pub fn postdom(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    per_block(snapshot.post_dominators(function).unwrap(), |up| {
        format!("ipdom {}", up.as_deref().unwrap_or("-"))
    })
}

pub fn loops(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let loops = snapshot.loops(function).unwrap();
    loops
        .iter()
        .map(|found| {
            format!("loop {} depth {}: {}", found.header, found.depth, found.blocks.join(" "))
        })
        .collect()
}

pub fn branch_prob(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    per_block(snapshot.branch_probabilities(function).unwrap(), |branch| {
        let edges: String = branch
            .edges
            .iter()
            .map(|edge| format!(" {}={:.4}", edge.to, edge.probability))
            .collect();
        format!("{:?}{edges}", branch.basis)
    })
}

pub fn freq(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    per_block(snapshot.frequencies(function).unwrap(), |runs| format!("runs {runs:.3}"))
}

pub fn def_use(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let values = snapshot.def_use(function).unwrap().into_iter();
    values
        .map(|value| {
            let uses: Vec<_> = value.uses.iter().map(|span| span.start.line).collect();
            format!("{}: %{} used {uses:?}", value.span.start.line, value.value)
        })
        .collect()
}

pub fn liveness(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    per_block(snapshot.liveness(function).unwrap(), |live| {
        format!("in [{}] out [{}]", live.live_in.join(" "), live.live_out.join(" "))
    })
}

pub fn mem_def_use(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let accesses = snapshot.memory_def_use(function).unwrap().into_iter();
    accesses
        .map(|access| {
            format!(
                "{}: {:?} %{}[{}] {:?}{}{}{}",
                access.span.start.line,
                access.kind,
                access.object,
                access.field.as_ref().map_or("?".into(), field),
                access.chained,
                access.written.map_or(String::new(), |written| format!(" {written:?}")),
                if access.shared { " shared" } else { "" },
                source(&access.source),
            )
        })
        .collect()
}

pub fn escape(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let pointers = snapshot.escapes(function).unwrap().into_iter();
    pointers
        .map(|row| {
            assert_eq!(row.escapes, row.why.is_some());
            let verdict = row.why.map_or("stays".into(), |why| format!("escapes: {why}"));
            format!("{:?} %{}{} {verdict}", row.kind, row.value, source(&row.source))
        })
        .collect()
}

pub fn sroa(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let objects = snapshot.sroa_candidates(function).unwrap().into_iter();
    objects
        .map(|row| {
            assert_eq!(row.candidate, row.why.is_none());
            let fields: Vec<_> = row.fields.iter().map(field).collect();
            let verdict = row
                .why
                .map_or(format!("splits [{}]", fields.join(" ")), |why| format!("whole: {why}"));
            format!("%{}{} {verdict}", row.value, source(&row.source))
        })
        .collect()
}

pub fn ownership(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let Some(facts) = snapshot.ownership(function).unwrap() else { return Vec::new() };
    let values = facts.values.into_iter().map(|row| {
        let uses: Vec<_> =
            row.uses.iter().map(|usage| format!("{:?}@{}", usage.effect, usage.line)).collect();
        let copy = row.why.or(row.removable.map(|_| "removable".into())).unwrap_or_default();
        let (uses, within) = (uses.join(" "), row.within.join(" "));
        format!(
            "%{} {:?} [{uses}] ends {:?} within [{within}] {copy}",
            row.value, row.kind, row.ends
        )
    });
    let memory = facts
        .memory
        .iter()
        .map(|row| format!("{}: %{} full {:?}", row.line, row.object, row.initialized));
    values.chain(memory).collect()
}
