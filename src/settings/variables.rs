//! `${ENV:NAME}` in a value.

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Fills in each `${ENV:NAME}`, as Trino spells it, or `${env:NAME}`, as Spark does. Other text
/// stays. The error does not name the variable, since a secret may have been typed in its place.
pub(crate) fn fill_in(mut rest: &str, environment: Environment<'_>) -> Result<String, String> {
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        value += before;
        rest = after;
        match reference(after) {
            Some((name, after)) => {
                value += &environment(name).ok_or("has a ${ENV:...} whose variable is not set")?;
                rest = after;
            }
            None => value += "${",
        }
    }
    Ok(value + rest)
}

/// Whether a `${` would be left.
pub(super) fn has_other_placeholder(text: &str) -> bool {
    text.split("${").skip(1).any(|after| reference(after).is_none())
}

/// From what follows a `${`, the variable's name and the rest.
fn reference(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("ENV:").or(text.strip_prefix("env:"))?.split_once('}')
}
