//! Compares salsa's own fixpoint iteration with a worklist, on cycles and chains of calls.
//!
//! Both find the functions that can reach one that allocates. Salsa does so with a recursive query.
//! irdb solves recursion outside salsa because of what this shows.

use std::time::Instant;

use salsa::Setter;

/// How many functions each one calls in a dense component.
const DENSE_CALLS: usize = 8;
/// Salsa's queries recurse on the native stack, once for each function of a chain.
const STACK_BYTES: usize = 1 << 30;

struct Program {
    callees: Vec<Vec<usize>>,
    /// The one function that allocates by itself.
    allocator: usize,
}

fn chain(count: usize) -> Program {
    let callees = (0..count).map(|nth| Vec::from_iter((nth + 1..count).take(1))).collect();
    Program { callees, allocator: count - 1 }
}

/// The search starts at the allocator, so the others learn of it only in a second iteration.
fn ring(count: usize) -> Program {
    Program { callees: (0..count).map(|nth| vec![(nth + 1) % count]).collect(), allocator: 0 }
}

/// A ring whose functions also call others all over it.
fn dense(count: usize) -> Program {
    let mut program = ring(count);
    for (nth, callees) in program.callees.iter_mut().enumerate() {
        callees.extend((1..DENSE_CALLS).map(|call| (nth * (2 * call + 1) + 7919 * call) % count));
    }
    program
}

#[salsa::input]
struct Function {
    #[returns(copy)]
    is_allocator: bool,
    #[returns(deref)]
    callees: Vec<Function>,
}

/// Like any summary, it reads all its callees.
#[salsa::tracked(returns(copy), cycle_initial = initial, cycle_fn = join)]
fn may_allocate(db: &dyn salsa::Database, function: Function) -> bool {
    let mut found = function.is_allocator(db);
    for &callee in function.callees(db) {
        found |= may_allocate(db, callee);
    }
    found
}

fn initial(_: &dyn salsa::Database, _: salsa::Id, _: Option<&bool>, _: Function) -> bool {
    false
}

fn join(_: &dyn salsa::Database, _: &salsa::Cycle, last: &bool, next: bool, _: Function) -> bool {
    *last || next
}

fn by_salsa(program: &Program) -> Vec<bool> {
    let mut db = salsa::DatabaseImpl::new();
    let functions: Vec<_> = (0..program.callees.len())
        .map(|nth| Function::new(&db, nth == program.allocator, Vec::new()))
        .collect();
    for (function, callees) in functions.iter().zip(&program.callees) {
        function.set_callees(&mut db).to(callees.iter().map(|&nth| functions[nth]).collect());
    }
    functions.iter().map(|&function| may_allocate(&db, function)).collect()
}

fn by_worklist(program: &Program) -> Vec<bool> {
    let mut callers = vec![Vec::new(); program.callees.len()];
    for (caller, callees) in program.callees.iter().enumerate() {
        for &callee in callees {
            callers[callee].push(caller);
        }
    }
    let mut found = vec![false; callers.len()];
    let mut pending = vec![program.allocator];
    while let Some(function) = pending.pop() {
        if !std::mem::replace(&mut found[function], true) {
            pending.extend(&callers[function]);
        }
    }
    found
}

/// Prints the time and the peak of the heap, and gives the answers.
fn measure(solve: fn(&Program) -> Vec<bool>, program: &Program) -> Vec<bool> {
    let mut answers = Vec::new();
    let start = Instant::now();
    let counted = allocation_counter::measure(|| answers = solve(program));
    let milliseconds = start.elapsed().as_secs_f64() * 1e3;
    print!(" {milliseconds:>12.2} {:>12.2}", counted.bytes_max as f64 / 1e6);
    answers
}

fn row(shape: &str, program: &Program) {
    print!("{shape:<6} {:>9}", program.callees.len());
    assert_eq!(measure(by_salsa, program), measure(by_worklist, program));
    println!();
}

fn table() {
    println!(
        "{:<6} {:>9} {:>12} {:>12} {:>12} {:>12}",
        "", "functions", "salsa ms", "salsa MB", "worklist ms", "worklist MB"
    );
    for count in [1000, 5000] {
        row("chain", &chain(count));
    }
    for count in [1000, 5000] {
        row("ring", &ring(count));
    }
    // Salsa needs about ten times as long for each doubling of these.
    for count in [500, 1000] {
        row("dense", &dense(count));
    }
}

fn main() {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(table).unwrap().join().unwrap();
}
