//! Times indexing, each fact, growth with a function's size, and an edit.

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use irdb::Retention;
use irdb_benches::{CHECK, QUESTIONS, Workload, many_functions, wide_function};

fn module(criterion: &mut Criterion) {
    let text = many_functions(2000);
    Workload::assert_sound(&text);
    let mut group = criterion.benchmark_group("module");
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("index", |bencher| bencher.iter_with_large_drop(|| Workload::new(&text)));
    let mut time_sweep = |name: &str, retention, question| {
        group.bench_function(name, |bencher| {
            let sweep = |workload: &mut Workload| workload.sweep(retention, question);
            bencher.iter_batched_ref(|| Workload::new(&text), sweep, BatchSize::PerIteration);
        });
    };
    for &question in QUESTIONS {
        time_sweep(question.name, Retention::Discard, question);
    }
    time_sweep("check-and-keep", Retention::Keep, CHECK);
    group.finish();
}

fn wide(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("wide");
    group.sample_size(10);
    for fields in [100, 1000, 10_000] {
        group.throughput(Throughput::Elements(fields as u64));
        group.bench_function(BenchmarkId::from_parameter(fields), |bencher| {
            let text = wide_function(fields);
            Workload::assert_sound(&text);
            let mut workload = Workload::new(&text);
            bencher.iter(|| workload.sweep(Retention::Discard, CHECK));
        });
    }
    group.finish();
}

/// One edit and its function's findings, in a module and in one ten times as large.
fn edit(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("edit");
    for functions in [1000, 10_000] {
        // Criterion calls the closure for every sample, and not at all if the benchmark is filtered out.
        let mut warm = None;
        group.bench_function(BenchmarkId::from_parameter(functions), |bencher| {
            let workload = warm.get_or_insert_with(|| {
                let mut workload = Workload::new(&many_functions(functions));
                workload.sweep(Retention::Keep, CHECK);
                workload
            });
            bencher.iter(|| workload.edit_and_check());
        });
    }
    group.finish();
}

criterion_group!(benches, module, wide, edit);
criterion_main!(benches);
