//! Writes the sets of golden files that the current format version lacks. It replaces none.

fn main() {
    dovetail_testing::golden::write_missing();
}
