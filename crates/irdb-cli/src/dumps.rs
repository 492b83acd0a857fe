//! Pass logs, which print each function many times: which dumps matter, and which faults are new.

use std::collections::{HashMap, HashSet};

use irdb::render::{Rendered, Subject};
use irdb::{Code, Dump, FileId, FunctionId, Snapshot};

/// Each function's last dump, or its last after the given pass.
pub fn last_dumps(
    snapshot: &Snapshot,
    dumps: &[Dump],
    after: Option<&str>,
) -> irdb::Result<HashSet<FunctionId>> {
    let mut last_by_name = HashMap::new();
    for dump in dumps {
        if after.is_none_or(|pass| dump.is_after(pass)) {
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
}

impl Changes {
    pub fn of(snapshot: &Snapshot, file: FileId) -> irdb::Result<Changes> {
        let dumps = snapshot.dumps(file)?;
        let mut changes = HashMap::new();
        for dump in dumps.iter().flatten() {
            if dump.is_change {
                let symbol = snapshot.function_info(dump.function)?.name;
                changes.insert(dump.function, Change { symbol, pass: dump.pass() });
            }
        }
        Ok(Changes { is_log: dumps.is_some(), changes })
    }

    pub fn is_log(&self) -> bool {
        self.is_log
    }

    /// Drops the dumps that changed nothing. A module's functions all stay.
    pub fn drop_unchanged(&self, functions: &mut Vec<FunctionId>) {
        if self.is_log {
            functions.retain(|function| self.changes.contains_key(function));
        }
    }

    /// The pass that made a dump what it is.
    pub fn pass(&self, dump: FunctionId) -> Option<String> {
        self.changes.get(&dump)?.pass.clone()
    }

    /// What findings in a function are to name.
    pub fn subject(&self, function: FunctionId) -> Subject {
        let mut subject = Subject::from(function);
        subject.pass = self.pass(function);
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
    pub fn drop_repeats(&mut self, dump: FunctionId, findings: &mut Vec<Rendered>) {
        let Some(change) = self.changes.changes.get(&dump) else { return };
        let codes = findings.iter().map(|finding| finding.code).collect();
        if let Some(earlier) = self.latest.insert(&change.symbol, codes) {
            findings.retain(|finding| !earlier.contains(&finding.code));
        }
    }
}
