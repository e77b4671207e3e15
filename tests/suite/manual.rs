//! What the manual points to exists: pages, headings, files, `make` targets, tests and messages.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn top(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files below a folder that have this extension, but for what builds have made.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() && !path.ends_with("target") {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn pages() -> Vec<PathBuf> {
    let at_the_top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(top);
    [files(&top("docs"), "md"), at_the_top.to_vec()].concat()
}

/// What stands between pairs of `mark`, and what stands outside them.
fn inside_and_outside<'a>(text: &'a str, mark: &str) -> (Vec<&'a str>, String) {
    (text.split(mark).skip(1).step_by(2).collect(), text.split(mark).step_by(2).collect())
}

fn prose(page: &Path) -> String {
    inside_and_outside(&read(page), "```").1
}

fn code_spans(prose: &str) -> Vec<&str> {
    inside_and_outside(prose, "`").0
}

/// The rows of the tables in a section, less their heads, each as its cells.
fn table_rows(page: &str, heading: &str) -> Vec<Vec<String>> {
    let text = read(&top(page));
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let tables = section.split("\n\n").filter(|paragraph| paragraph.starts_with('|'));
    let rows = tables.flat_map(|table| table.lines().skip(2));
    rows.map(|row| row.split('|').skip(1).map(String::from).collect()).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    let anchor = |heading: &str| {
        let kept: String = heading.chars().filter(is_kept).collect();
        kept.trim().to_lowercase().replace(' ', "-")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

/// Each relative link's file, and its anchor if it has one.
fn links(page: &Path) -> Vec<(PathBuf, Option<String>)> {
    let text = inside_and_outside(&prose(page), "`").1;
    let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    let resolve = |link: &str| {
        let (file, anchor) = link.split_once('#').map_or((link, None), |(f, a)| (f, Some(a)));
        let file = if file.is_empty() { page.into() } else { page.with_file_name(file) };
        (file, anchor.map(String::from))
    };
    links.filter(|link| !link.contains("://")).map(resolve).collect()
}

#[track_caller]
fn assert_none_missing(missing: &[String]) {
    assert!(missing.is_empty(), "the manual names what does not exist:\n{}", missing.join("\n"));
}

#[test]
fn each_link_and_path_leads_somewhere() {
    let folders = ["src/", "tests/", "scripts/", "java/", "mk/", "examples/", "benches/"];
    let mut missing = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            if !file.exists() || anchor.as_ref().is_some_and(|one| !anchors(&file).contains(one)) {
                missing.push(format!("{page:?}: {file:?} {anchor:?}"));
            }
        }
        for path in code_spans(&prose(&page)).into_iter().filter_map(|s| s.split(' ').next()) {
            let is_source = folders.iter().any(|folder| path.starts_with(folder))
                && !path.contains("/target/")
                && !path.contains('*');
            if is_source && !top(path).exists() {
                missing.push(format!("{page:?}: {path}"));
            }
        }
    }
    assert_none_missing(&missing);
}

#[test]
fn the_readme_lists_each_page() {
    let readme = top("README.md");
    let listed: BTreeSet<_> = links(&readme).into_iter().map(|(file, _)| file).collect();
    for page in pages() {
        assert!(page == readme || listed.contains(&page), "{page:?}");
    }
}

/// The targets and patterns that have a rule. With no goal that it can make, `make` runs nothing.
fn make_rules() -> Vec<String> {
    let output = Command::new("make")
        .args(["--print-data-base", "--question", "--no-builtin-rules", "no-such-target"])
        .current_dir(top(""))
        .env_remove("MAKEFLAGS")
        .env("LC_ALL", "C")
        .output()
        .unwrap();
    let database = String::from_utf8_lossy(&output.stdout);
    let entries = database.split("\n\n").filter(|entry| !entry.contains("# Not a target:"));
    let rules = entries.flat_map(str::lines).filter_map(|line| Some(line.split_once(':')?.0));
    rules.filter(|name| !name.contains([' ', '\t'])).map(String::from).collect()
}

/// Those after `make`, and those that stand alone, as in `test-c`.
fn targets_in(code: &str) -> Vec<&str> {
    let mut words = code.split_whitespace().peekable();
    if words.peek().is_some_and(|word| word.starts_with("test-") || word.starts_with("bench-")) {
        return words.take(1).collect();
    }
    let is_target =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.contains('=');
    words.skip_while(|word| *word != "make").skip(1).take_while(is_target).collect()
}

#[test]
fn each_make_target_exists() {
    let rules = make_rules();
    let has_rule = |target: &str| {
        rules.iter().any(|rule| match rule.split_once('%') {
            Some((start, end)) => target.starts_with(start) && target.ends_with(end),
            None => rule == target,
        })
    };
    assert!(has_rule("dist") && has_rule("test-spark-smoke-4") && !has_rule("no-such-target"));
    let (mut named, mut missing) = (0, Vec::new());
    for page in pages() {
        let text = read(&page);
        let (blocks, prose) = inside_and_outside(&text, "```");
        let commands = blocks.iter().filter(|block| block.starts_with("sh\n"));
        let commands = commands.flat_map(|block| block.lines()).filter_map(|l| l.split('#').next());
        for target in commands.chain(code_spans(&prose)).flat_map(targets_in) {
            named += 1;
            missing.extend((!has_rule(target)).then(|| format!("{page:?}: make {target}")));
        }
    }
    assert!(named > 30, "only {named} targets were found");
    assert_none_missing(&missing);
}

/// `module::function` in this suite, `Class.method` in Java, a file, or a `make` target.
fn is_test(name: &str, java: &[PathBuf]) -> bool {
    let declares = |file: &Path, start: String, mark: &str| {
        let text = fs::read_to_string(file).unwrap_or_default();
        let before = text.split_once(&start).map(|(before, _)| before);
        before.and_then(|before| before.rsplit("\n\n").next()).is_some_and(|it| it.contains(mark))
    };
    if let Some((module, function)) = name.rsplit_once("::") {
        let module = format!("tests/suite/{}", module.replace("::", "/"));
        let homes = [format!("{module}.rs"), format!("{module}/mod.rs")];
        homes.iter().any(|home| declares(&top(home), format!("fn {function}("), "test"))
    } else if name.contains('/') {
        top(name).is_file()
    } else if let Some((class, method)) = name.split_once('.') {
        let mut homes = java.iter().filter(|file| file.ends_with(format!("{class}.java")));
        homes.any(|home| declares(home, format!("void {method}("), "Test"))
    } else {
        make_rules().iter().any(|rule| rule == name)
    }
}

#[test]
fn each_kind_of_fault_names_tests_that_exist() {
    let (rows, java) = (table_rows("docs/testing.md", "Faults"), files(&top("java"), "java"));
    assert!(rows.len() >= 21, "{} kinds", rows.len());
    assert!(!is_test("manual::is_test", &java) && !is_test("RaceTest.absent", &java));
    let mut missing = Vec::new();
    for row in &rows {
        let names = code_spans(&row[2]);
        assert!(!names.is_empty(), "{} has no test", row[0]);
        missing.extend(names.into_iter().filter(|name| !is_test(name, &java)).map(String::from));
    }
    assert_none_missing(&missing);
}

#[test]
fn each_message_in_the_troubleshooting_tables_is_in_the_code() {
    let java = ["core", "spark", "trino"].map(|module| top(&format!("java/{module}/src/main")));
    let sources = java.iter().flat_map(|folder| files(folder, "java"));
    let code: String = sources.chain(files(&top("src"), "rs")).map(|file| read(&file)).collect();
    let rows = table_rows("docs/operating.md", "Troubleshooting");
    let quoted: Vec<_> = rows.iter().flat_map(|row| code_spans(&row[0])).collect();
    assert!(quoted.len() > 30, "only {} messages were found", quoted.len());
    let missing = quoted.into_iter().filter(|words| !code.contains(words));
    assert_none_missing(&missing.map(String::from).collect::<Vec<_>>());
}
