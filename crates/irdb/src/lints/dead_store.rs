//! Stores, copies and fills of local memory that no path reads.

use irdb_analysis::memory::Effect;
use irdb_ir::{Table, cancellation};

use crate::{Code, Function, Lint, LocalAccess, Report};

pub(super) struct DeadStore;

impl Lint for DeadStore {
    fn code(&self) -> Code {
        Code::DeadStore
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        let memory = function.memory();
        if memory.accesses.is_empty() {
            return;
        }
        let mut is_read = Table::filled(memory.addresses.objects.len(), false);
        for access in memory.accesses.values() {
            is_read[access.object] |= access.effect == Effect::Read;
        }
        for (id, access) in memory.dead_writes(function.body()) {
            cancellation::poll();
            // A slot that is never read, and that a debug record describes, is there for the debugger.
            if is_read[access.object] || memory.object(access).record.is_none() {
                let write = LocalAccess::new(function, id);
                let message = format!("nothing reads this store to {}", write.describe());
                report.add(write, message).related(write.allocation(), "allocated here");
            }
        }
    }
}
