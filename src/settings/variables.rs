//! `${ENV:NAME}` in a value.

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Fills in each `${ENV:NAME}`, as Trino spells it, or `${env:NAME}`, as Spark does.
pub(super) fn substitute(mut rest: &str, environment: Environment<'_>) -> Result<String, String> {
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        let (variable, after) = (after.strip_prefix("ENV:").or(after.strip_prefix("env:")))
            .and_then(|after| after.split_once('}'))
            .ok_or("it has a ${ that was not filled in; only ${ENV:NAME} is understood")?;
        value += before;
        value += &environment(variable).ok_or("its ${ENV:...} names a variable that is not set")?;
        rest = after;
    }
    Ok(value + rest)
}
