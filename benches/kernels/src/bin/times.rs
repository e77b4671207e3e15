//! Times each kernel with Criterion, beside `memcpy` and plain LZ4. It takes Criterion's arguments.

use std::time::Duration;

use criterion::{Criterion, Throughput};

/// Far more than a core's caches hold, as in a real writer.
const ARENA_BYTES: usize = 32 << 20;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for mut case in kernel_bench::cases(ARENA_BYTES) {
        let mut group = criterion.benchmark_group(case.group);
        group.throughput(Throughput::BytesDecimal(case.bytes as u64));
        group.bench_function(case.name, |bencher| bencher.iter(&mut case.run));
    }
    criterion.final_summary();
}
