//! Environment variables, read as tidily as settings.

use crate::base::error::{Error, Result};

/// Looks up an environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Variables<'a>(pub Environment<'a>);

impl Variables<'_> {
    pub(super) fn get(&self, name: &str) -> Option<String> {
        (self.0)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub(super) fn first<T>(
        &self,
        names: &[&str],
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let found = names.iter().find_map(|name| Some((name, self.get(name)?)));
        let Some((name, value)) = found else { return Ok(None) };
        parse(&value).map(Some).map_err(|reason| {
            Error::invalid(format!("the environment variable {name} is wrong: {reason}"))
        })
    }
}
