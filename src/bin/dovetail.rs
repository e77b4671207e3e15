//! The `dovetail` command. Its logic is in the library, where it can read what Dovetail stores.

fn main() -> std::process::ExitCode {
    dovetail::run_command()
}
