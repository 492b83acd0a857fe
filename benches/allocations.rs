//! Counts heap allocations, which unlike times do not depend on the machine's load.

use irdb::Retention;
use irdb_benches::{CHECK, QUESTIONS, Workload, many_functions, wide_function};

const FUNCTIONS: usize = 1000;

fn row(name: &str, units: usize, unit: &str, work: impl FnOnce()) {
    let counted = allocation_counter::measure(work);
    let each = counted.count_total as f64 / units as f64;
    println!(
        "{name:<20} {:>12} {:>12} {:>12} {each:>10.2} per {unit}",
        counted.count_total, counted.bytes_total, counted.bytes_max
    );
}

fn table() {
    println!("{:<20} {:>12} {:>12} {:>12}", "", "allocations", "bytes", "peak bytes");
    let text = many_functions(FUNCTIONS);
    Workload::assert_sound(&text);
    row("module/index", FUNCTIONS, "function", || drop(Workload::new(&text)));
    for &question in QUESTIONS {
        let mut workload = Workload::new(&text);
        row(&format!("module/{}", question.name), FUNCTIONS, "function", || {
            workload.sweep(Retention::Discard, question)
        });
    }
    for fields in [100, 1000, 10_000] {
        let text = wide_function(fields);
        Workload::assert_sound(&text);
        let mut workload = Workload::new(&text);
        row(&format!("wide/{fields}"), fields, "field", || {
            workload.sweep(Retention::Discard, CHECK)
        });
    }
    let mut workload = Workload::new(&text);
    workload.sweep(Retention::Keep, CHECK);
    row("edit", 1, "edit", || workload.edit_and_check());
}

fn main() {
    // The counter sees one thread, so all the work must happen on it.
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(table);
}
