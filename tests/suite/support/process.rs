//! Runs parts of a test in processes of their own, by starting this binary again.

use std::process::Command;
use std::{env, fs, thread};

const ROLE: &str = "DOVETAIL_TEST_ROLE";

/// What the test that started this process asked it to do.
pub fn role() -> Option<String> {
    env::var(ROLE).ok()
}

/// A command that runs the current test again, with `role` set. Call it on the test's thread.
pub fn again(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    let test = thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--nocapture", "--quiet"]).env(ROLE, role);
    command
}

/// Runs `test` where no other test disturbs the process's memory.
pub fn alone(test: impl FnOnce()) {
    if role().is_some() {
        return test();
    }
    assert_passes(&mut again("alone"));
}

/// Runs the current test again in this role, with only these variables in its environment.
pub fn again_with_only(role: &str, variables: &[(&str, &str)]) {
    assert_passes(again(role).env_clear().env(ROLE, role).envs(variables.iter().copied()));
}

pub fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

/// A figure such as `VmRSS` or `VmHWM`, in MiB.
pub fn memory_mib(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(name)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}
