//! Reads of unwritten memory, and writes that nothing reads.

use irdb_ir::{Body, Code, Op, Problem, Table, Type};

use crate::control::Cfg;
use crate::def_use::{DefUse, Use};
use crate::memory::{Effect, Memory, MemoryAccess, ObjectId, Written};

/// `uses` is called only if some load is in doubt.
pub fn lints<'a>(
    body: &Body,
    cfg: &Cfg,
    memory: &Memory,
    uses: impl FnOnce() -> &'a DefUse,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    if memory.accesses.is_empty() {
        return problems;
    }
    let (uses, writtenness) = (std::cell::LazyCell::new(uses), memory.writtenness());
    let mut is_read = Table::<ObjectId, _>::filled(memory.addresses.objects.len(), false);
    for read in memory.accesses.values().iter().filter(|access| access.effect == Effect::Read) {
        is_read[read.object] = true;
        let written = writtenness.of(memory, read);
        if written == Written::Always
            || !matches!(body[read.inst].op, Op::Load(load) if body[load.ty] != Type::Void)
            || !is_inspected(body, memory, &uses, read)
        {
            continue;
        }
        let name = place_name(body, memory, read);
        problems.push(if written == Written::Never {
            problem(
                body,
                memory,
                read,
                Code::UninitRead,
                format!("this reads {name} before anything is written there"),
            )
        } else {
            let message =
                format!("on some paths this reads {name} before anything is written there");
            let mut problem = problem(body, memory, read, Code::MaybeUninitRead, message);
            problem.related.extend(writtenness.unwritten_edge(memory, cfg, read).map(
                |(from, to)| {
                    (
                        body[body.terminator(from)].tokens,
                        format!("this branch reaches {} without a store", body.quote_block(to)),
                    )
                },
            ));
            problem
        });
    }
    for write in memory.dead_writes(body) {
        let object = memory.object(write);
        if is_read[write.object] || object.record.is_none() {
            let message =
                format!("nothing reads this store to {}", place_name(body, memory, write));
            problems.push(problem(body, memory, write, Code::DeadStore, message));
        }
    }
    problems
}

/// The object, or the part of it that an access touches.
fn place_name(body: &Body, memory: &Memory, access: &MemoryAccess) -> String {
    let (object, bytes) = (memory.object(access), &access.bytes);
    let name = body.quote(object.value);
    match &memory.addresses.paths {
        Some(paths) => paths
            .name(body, access.object, bytes)
            .map_or(name.clone(), |path| format!("`{path}` of {name}")),
        None if *bytes == (0..object.extent()) => name,
        None => format!("bytes {}..{} of {name}", bytes.start, bytes.end),
    }
}

fn problem(
    body: &Body,
    memory: &Memory,
    access: &MemoryAccess,
    code: Code,
    message: String,
) -> Problem {
    let object = memory.object(access);
    let problem =
        Problem::new(code, body[access.inst].tokens, message).in_instruction(body, access.inst);
    Problem { variable: memory.variable_part(body, access), ..problem }
        .with_related(body[object.inst].tokens, "allocated here")
}

/// Whether anything depends on a loaded value, other than to move it or to set some of its bits in place.
fn is_inspected(body: &Body, memory: &Memory, uses: &DefUse, read: &MemoryAccess) -> bool {
    /// Setting a bit-field takes an `and` and an `or`; a few in a row may share one load.
    const MAX_MASKS: usize = 16;
    let place = memory.addresses.of(body.operand(read.inst, 0));
    let is_stored =
        |usage: &Use| matches!(body[usage.inst].op, Op::Store(_)) && usage.position(body) == 0;
    let (mut masked, mut next) = (Vec::from_iter(body.result(read.inst)), 0);
    while let Some(&value) = masked.get(next) {
        let is_original = next == 0;
        next += 1;
        for usage in &uses[value] {
            match body[usage.inst].op {
                Op::Debug(_) => {}
                Op::Pack if is_original => {}
                Op::Store(_)
                    if is_stored(usage)
                        && (is_original
                            || memory.addresses.of(body.operand(usage.inst, 1)) == place) => {}
                Op::And | Op::Or if masked.len() <= MAX_MASKS => {
                    masked.extend(body.result(usage.inst))
                }
                _ => return true,
            }
        }
    }
    false
}
