//! What other users keep private in a root that several share.

use std::collections::BTreeSet;

use super::key::{self, Key};
use crate::base::error::{Error, ErrorKind};
use crate::format::{lease, snapshot};
use crate::store::Root;

/// What a survey passed over, by name.
#[derive(Clone, Default)]
pub struct Denied {
    pub applications: BTreeSet<String>,
    pub snapshots: BTreeSet<String>,
}

impl Denied {
    /// Notes whose `key` is, and returns true, if the error only says that it is another user's.
    pub(super) fn excuses(&mut self, root: &Root, key: &str, error: &Error) -> bool {
        if error.kind() != ErrorKind::AccessDenied || !has_private_folders(root) {
            return false;
        }
        match *key.split('/').collect::<Vec<_>>() {
            [snapshot::FOLDER, name, ..] => _ = self.snapshots.insert(name.to_owned()),
            [top, name, ..] if top == lease::FOLDER || key::spread(top).is_some() => {
                self.applications.insert(name.to_owned());
            }
            // Another user's mark or probe says nothing of an application.
            [key::MARKS_FOLDER, _, ..] => {}
            _ => return Key::of(key) == Key::Probe,
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.applications.is_empty() && self.snapshots.is_empty()
    }
}

/// In any other store, a refusal comes from a policy that does not fit, and must be reported.
pub(super) fn has_private_folders(root: &Root) -> bool {
    root.is_file_system() || root.url("").starts_with("hdfs:")
}
