//! Text that would pass for one odd path or URL, but that nobody means as one.

const SCHEMES: [&str; 8] = ["s3", "s3a", "gs", "abfs", "abfss", "hdfs", "alluxio", "file"];
const QUOTES: [char; 4] = ['"', '\'', '“', '‘'];

/// What is wrong with one item of a list of roots or folders, to follow the item in a message.
pub(super) fn find(item: &str) -> Option<&'static str> {
    let first = item.split('/').next().unwrap_or_default();
    let after_first = &item[first.len()..];
    let is_scheme =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let is_separator = |c: char| c.is_whitespace() || matches!(c, ';' | '|');
    let starts_a_path = |word: &str| {
        let word = word.trim_start_matches(QUOTES);
        ["/", "./", "../", "~/"].iter().any(|start| word.starts_with(start))
    };
    let starts_a_comment = |word: &str| word == "//" || word.starts_with(';');

    if first.contains("\\:") {
        Some("has an escape of Java's properties files, which is not undone here: remove the \\")
    } else if item.split_whitespace().skip(1).any(starts_a_comment) {
        Some("seems to end in a comment, or to be a list: only a comma goes between its items")
    } else if after_first.contains(":/")
        || item.ends_with(';')
        || item.split(is_separator).skip(1).any(starts_a_path)
    {
        Some("seems to name several places: put a comma between them")
    } else if item.starts_with(QUOTES)
        || first.strip_suffix(':').is_some_and(|name| !is_scheme(name))
        || (after_first.starts_with("//") && SCHEMES.contains(&first))
    {
        Some("is neither a path nor a URL such as s3://bucket/shuffle")
    } else {
        None
    }
}
