//! Which applications, shuffles or objects are meant.

use super::key;
use crate::base::error::Error;
use crate::format::shuffle::Application;

#[derive(Default)]
pub struct Filter {
    pub application: Option<String>,
    pub shuffle: Option<u32>,
    pub key: Option<String>,
}

impl Filter {
    pub fn takes_all(&self) -> bool {
        self.application.is_none() && self.shuffle.is_none()
    }

    /// Names match whole, so `app-1` never stands for `app-10`.
    pub(crate) fn takes_application(&self, name: &str) -> bool {
        let Some(wanted) = &self.application else { return true };
        // Shortening a long run's own name would leave the id, and so take the other runs too.
        let stem = Application::stem(wanted);
        let is_one_run = stem.len() < wanted.len() && key::stem(wanted).is_some();
        name == wanted || (!is_one_run && key::stem(name) == Some(&stem))
    }

    pub(crate) fn takes_output(&self, key: &str, application: &str, shuffle: u32) -> bool {
        self.takes_application(application)
            && self.shuffle.is_none_or(|wanted| wanted == shuffle)
            && self.key.as_ref().is_none_or(|wanted| wanted == key)
    }

    pub(crate) fn nothing_found(&self) -> Error {
        Error::lost(match (&self.key, &self.application, self.shuffle) {
            (Some(key), ..) => format!("there is no object {key}"),
            (_, Some(name), Some(id)) => format!("no application {name:?} has a shuffle {id}"),
            (_, None, Some(id)) => format!("no application has a shuffle {id}"),
            (_, name, None) => {
                format!("there is no application {:?}", name.as_deref().unwrap_or(""))
            }
        })
    }
}
