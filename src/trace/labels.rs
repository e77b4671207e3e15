//! What an engine calls a task.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::limits;

const MAX_LABELS: usize = 32;
const MAX_NAME_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 1024;

/// Names and values. Clones share them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Arc<BTreeMap<String, String>>);

impl Labels {
    /// These labels and more, which replace those of the same name.
    pub(crate) fn with(
        &self,
        more: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let mut all = BTreeMap::clone(&self.0);
        for (name, value) in more {
            let (name, value) = (name.as_ref(), value.as_ref());
            let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_plain) {
                let start: String = name.chars().take(MAX_NAME_BYTES).collect();
                return Err(Error::invalid(format!(
                    "{start:?} is not a label's name, which is 1 to {MAX_NAME_BYTES} lower-case \
                     letters, digits, dots, dashes and underscores"
                )));
            }
            limits::check("bytes in a label", value.len(), MAX_VALUE_BYTES)?;
            all.insert(name.to_owned(), value.to_owned());
            limits::check("labels", all.len(), MAX_LABELS)?;
        }
        Ok(Self(Arc::new(all)))
    }

    /// A missing label is the same as an empty one.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&String, &String)> {
        self.0.iter()
    }
}
