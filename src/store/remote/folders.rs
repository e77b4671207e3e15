//! Removes the folders that deletes leave empty, in the stores that have real ones.

use std::collections::BTreeSet;

use super::failure::Failure;
use super::retry::Verb;
use super::{Remote, run_all};

impl Remote {
    /// Tries each folder between the keys and the root, deepest first.
    pub(super) async fn remove_empty_folders(&self, keys: &[String]) -> Result<(), Failure> {
        if !self.service.has_folders() {
            return Ok(());
        }
        let mut levels: Vec<BTreeSet<&str>> = Vec::new();
        for key in keys {
            for (depth, (end, _)) in key.match_indices('/').enumerate() {
                levels.resize_with(levels.len().max(depth + 1), BTreeSet::new);
                levels[depth].insert(&key[..end]);
            }
        }
        for level in levels.iter().rev() {
            let mut deletes = Vec::new();
            for folder in level {
                let path = self.path(folder)?;
                let attempts = self.requests.patient(Verb::Delete);
                deletes.push(async move { self.delete_one(&path, attempts).await });
            }
            // A refusal is no fault: the top folders are shared, and may be another user's.
            if let Err(failure) = run_all(deletes).await
                && failure.is_passing()
            {
                return Err(failure);
            }
        }
        Ok(())
    }
}
