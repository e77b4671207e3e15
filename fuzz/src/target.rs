//! What the fuzz targets share.

/// Feeds the fuzzer's inputs to the check of this name. In an ordinary build it is a program that
/// says how to fuzz, so that the workspace builds and lints without libFuzzer.
#[macro_export]
macro_rules! target {
    ($check:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            $crate::$check(input);
        });

        #[cfg(not(fuzzing))]
        fn main() -> Result<(), &'static str> {
            Err("this is a fuzz target: run `make fuzz`")
        }
    };
}
