//! Runs each of Dovetail's cases for Callgrind to count, and prints its name and bytes.
//! `instructions.py` starts it.

use std::hint::black_box;

/// Callgrind is slow, and counts no cache misses.
const ARENA_BYTES: usize = 4 << 20;

fn main() {
    for mut case in kernel_bench::cases(ARENA_BYTES).into_iter().filter(|case| !case.is_peer) {
        // The first run grows the buffers.
        (case.run)();
        counted_by_callgrind(&mut case.run);
        println!("{}/{}\t{}", case.group, case.name, case.bytes);
    }
}

#[inline(never)]
fn counted_by_callgrind(run: &mut dyn FnMut()) {
    run();
    // Keeps the call from becoming a jump, after which Callgrind would not see this return.
    black_box(());
}
