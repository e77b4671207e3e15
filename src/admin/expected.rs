//! What should be whole in a root, and what may still be growing.

use std::collections::BTreeMap;

use super::filter::Filter;
use super::key::Key;
use super::life::{Rules, State};
use super::survey::{Stored, Survey};
use crate::base::error::Result;
use crate::base::limits::MAX_MESSAGE_BYTES;
use crate::format::snapshot::Snapshot;

pub(super) struct Expected {
    rules: Rules,
    /// The keys of the outputs that snapshots name, each with the id of its root.
    committed: BTreeMap<String, u32>,
}

impl Expected {
    pub(super) async fn of(survey: &Survey, filter: &Filter) -> Result<Self> {
        let mut committed = BTreeMap::new();
        for (name, application) in &survey.applications {
            for saved in &application.snapshots {
                let bytes = survey.roots[saved.root].get(&saved.entry.key, MAX_MESSAGE_BYTES);
                let Some(bytes) = bytes.await? else { continue };
                // A save that broke off leaves a torn copy beside the whole one.
                let Ok(Snapshot { shuffles, .. }) = Snapshot::decode(&bytes) else { continue };
                for output in shuffles.into_iter().flat_map(|(_, outputs)| outputs) {
                    let (location, key) = (&output.location, output.location.id().key());
                    if !location.is_inline() && filter.takes_output(&key, name, location.shuffle())
                    {
                        committed.insert(key, location.0.root);
                    }
                }
            }
        }
        Ok(Self { rules: Rules::by_this_clock(survey.roots.len()), committed })
    }

    /// Each committed output of the surveyed roots: its root's place among them, and its key.
    pub(super) fn committed(&self, survey: &Survey) -> impl Iterator<Item = (usize, String)> {
        self.committed.iter().filter_map(|(key, id)| {
            Some((survey.roots.iter().position(|root| root.id() == *id)?, key.clone()))
        })
    }

    /// Whether a writer may still be adding to this object.
    pub(super) fn may_be_growing(&self, survey: &Survey, stored: &Stored) -> bool {
        let (root, key) = (&survey.roots[stored.root], &stored.entry.key);
        let Key::Output { application, .. } = Key::of(key) else { return false };
        let state = self.rules.state(&survey.applications[application]);
        root.shows_unfinished()
            && self.committed.get(key) != Some(&root.id())
            && !matches!(state, State::Dead | State::Saved)
    }
}
