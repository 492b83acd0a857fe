//! Pass logs, which print each function many times: which dumps matter, and which faults are new.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use irdb::render::Subject;
use irdb::{Code, Dump, FileId, FunctionId, Snapshot};

/// How to make a log in which loop passes print the whole function.
pub const SHOW_LOOP_PASSES: &str = "to see what each loop pass did, add -print-loop-func-scope \
    (after -mllvm for clang, in -C llvm-args= for rustc)";

/// A pass as `--at` names it: `sroa` for all its runs, or `sroa#2` for the second.
#[derive(Clone)]
pub struct PassChoice {
    name: String,
    run: Option<u32>,
}

impl PassChoice {
    pub fn matches(&self, dump: &Dump) -> bool {
        dump.is_after(&self.name) && self.run.is_none_or(|run| run == dump.run)
    }

    /// Why it matches none of these dumps.
    pub fn explain_absence(&self, dumps: &[Dump]) -> String {
        let of_pass = dumps.iter().filter(|dump| dump.is_after(&self.name));
        let last_run = of_pass.map(|dump| dump.runs).max();
        let reason = if let Some(last_run) = last_run {
            format!("the last is `{}#{last_run}`", self.name)
        } else if dumps.iter().any(|dump| dump.hides(&self.name)) {
            format!("it printed no whole function; {SHOW_LOOP_PASSES}")
        } else {
            "`irdb history` lists the passes".to_owned()
        };
        format!("no dump after `{self}`; {reason}")
    }
}

impl FromStr for PassChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Some((name, run)) = text.rsplit_once('#') else {
            return Ok(PassChoice { name: text.into(), run: None });
        };
        match run.parse() {
            Ok(run @ 1..) => Ok(PassChoice { name: name.into(), run: Some(run) }),
            _ => Err("expected a pass and the number of its run, from 1, such as sroa#2"),
        }
    }
}

impl fmt::Display for PassChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.run {
            Some(run) => write!(out, "{}#{run}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// Each function's last dump, or its last after the given pass.
pub fn last_dumps(
    snapshot: &Snapshot,
    dumps: &[Dump],
    after: Option<&PassChoice>,
) -> irdb::Result<HashSet<FunctionId>> {
    let mut last_by_name = HashMap::new();
    for dump in dumps {
        if after.is_none_or(|pass| pass.matches(dump)) {
            last_by_name.insert(snapshot.function_info(dump.function)?.name, dump.function);
        }
    }
    Ok(last_by_name.into_values().collect())
}

/// The dumps of a file that differ from their function's dump before. A module has no dumps.
pub struct Changes {
    is_log: bool,
    changes: HashMap<FunctionId, Change>,
}

struct Change {
    /// What the dumps of one function share.
    symbol: String,
    pass: Option<String>,
    unseen: Vec<String>,
}

impl Changes {
    pub fn of(snapshot: &Snapshot, file: FileId) -> irdb::Result<Changes> {
        let dumps = snapshot.dumps(file)?;
        let mut changes = HashMap::new();
        for dump in dumps.iter().flatten() {
            if dump.is_change {
                let symbol = snapshot.function_info(dump.function)?.name;
                let change = Change { symbol, pass: dump.pass(), unseen: dump.unseen.clone() };
                changes.insert(dump.function, change);
            }
        }
        Ok(Changes { is_log: dumps.is_some(), changes })
    }

    pub fn is_log(&self) -> bool {
        self.is_log
    }

    /// How many dumps changed anything. `None` for a module.
    pub fn count(&self) -> Option<usize> {
        self.is_log.then_some(self.changes.len())
    }

    /// Drops the dumps that changed nothing. A module's functions all stay.
    pub fn drop_unchanged(&self, functions: &mut Vec<FunctionId>) {
        if self.is_log {
            functions.retain(|function| self.changes.contains_key(function));
        }
    }

    /// What findings in a function are to name.
    pub fn subject(&self, function: FunctionId) -> Subject {
        let mut subject = Subject::from(function);
        if let Some(change) = self.changes.get(&function) {
            subject.pass = change.pass.clone();
            subject.unseen = change.unseen.clone();
        }
        subject
    }
}

/// Reports a kind of fault at the dump that brings it, and not at each later one that still has it.
pub struct NewFaults<'a> {
    changes: &'a Changes,
    /// By symbol, the kinds of fault in the latest dump.
    latest: HashMap<&'a str, Vec<Code>>,
}

impl<'a> NewFaults<'a> {
    pub fn new(changes: &'a Changes) -> Self {
        NewFaults { changes, latest: HashMap::new() }
    }

    /// Drops the kinds of finding that the dump before had too. Dumps must come in order.
    pub fn drop_repeats<T>(
        &mut self,
        dump: FunctionId,
        findings: &mut Vec<T>,
        code: fn(&T) -> Code,
    ) {
        let Some(change) = self.changes.changes.get(&dump) else { return };
        let codes = findings.iter().map(code).collect();
        if let Some(earlier) = self.latest.insert(&change.symbol, codes) {
            findings.retain(|finding| !earlier.contains(&code(finding)));
        }
    }
}
