//! Makes the C header in the build folder, and sets how the shared library is linked.
//!
//! The source tree is never written: `make header` copies the header, and a test compares the two.

use std::env;
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/ffi/c");
    #[cfg(feature = "ffi")]
    write_header()?;

    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        // Dependencies have C exports of their own, which must not leak.
        println!("cargo::rustc-cdylib-link-arg=-Wl,--exclude-libs,ALL");
        // Background threads may still be running when a host unloads the library.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libdovetail.so");
    }
    Ok(())
}

#[cfg(feature = "ffi")]
fn write_header() -> Result<(), Box<dyn Error>> {
    use std::fs;
    use std::path::Path;

    use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

    let config = Config {
        language: Language::C,
        cpp_compat: true,
        usize_is_size_t: true,
        style: Style::Both,
        documentation_style: DocumentationStyle::C99,
        header: Some(fs::read_to_string("src/ffi/c/preamble.h")?.trim_end().into()),
        include_guard: Some("DOVETAIL_H".into()),
        no_includes: true,
        sys_includes: ["stdbool.h", "stddef.h", "stdint.h"].map(String::from).into(),
        ..Config::default()
    };
    let header = Builder::new().with_config(config).with_src("src/ffi/c/mod.rs").generate()?;
    header.write_to_file(Path::new(&env::var("OUT_DIR")?).join("dovetail.h"));
    Ok(())
}
