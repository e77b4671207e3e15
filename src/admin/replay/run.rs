//! Runs a traced task again, as it was and with changes.

use super::library::Loaded;
use super::scratch::{Replayed, Scratch};
use super::{reader, writer};
use crate::admin::panics::catching_panics;
use crate::admin::progress::Progress;
use crate::base::error::Result;
use crate::base::random;
use crate::settings::is_tuning;
use crate::trace::outline::Role;

pub struct Options {
    /// The root for the task's data, in place of a temporary folder.
    pub scratch: Option<String>,
    /// Another width of records to run with.
    pub fixed_width: Option<u32>,
}

/// How a run differs from the task's.
#[derive(Default)]
pub struct Changes {
    pub settings: Vec<(&'static str, String)>,
    pub fixed_width: Option<u32>,
}

impl Changes {
    pub fn named(&self) -> Vec<(&'static str, String)> {
        let width = self.fixed_width.map(|width| ("fixed-width", width.to_string()));
        self.settings.iter().cloned().chain(width).collect()
    }
}

impl Loaded<'_> {
    /// Once as it was, and once more if anything is changed.
    pub fn replay(
        &self,
        options: &Options,
        progress: &Progress,
    ) -> Result<Vec<(Changes, Replayed)>> {
        let (library, trace) = (self.library, self.trace);
        let is_change = |(name, value): &&(&str, String)| {
            let mut recorded = trace.start.settings.iter();
            is_tuning(name) && !recorded.any(|setting| setting.0 == *name && setting.1 == *value)
        };
        let mut settings: Vec<_> = library.given.iter().filter(is_change).cloned().collect();
        // A level belongs to its codec, so the two are given together.
        if settings.iter().any(|(name, _)| name.starts_with("compression")) {
            settings.retain(|(name, _)| !name.starts_with("compression"));
            let given = library.given.iter().filter(|(name, _)| name.starts_with("compression"));
            settings.extend(given.cloned());
        }
        let changed = Changes { settings, fixed_width: options.fixed_width };
        let changed = (!changed.named().is_empty()).then_some(changed);
        progress.expect(1 + u64::from(changed.is_some()));
        let mut runs = Vec::new();
        for changes in [Changes::default()].into_iter().chain(changed) {
            let run = self.once(options, &changes)?;
            runs.push((changes, run));
            progress.add(1, 0);
        }
        Ok(runs)
    }

    fn once(&self, options: &Options, changes: &Changes) -> Result<Replayed> {
        let (library, start) = (self.library, &self.trace.start);
        let is_kept =
            |name: &str| !is_tuning(name) && !["encryption.key", "trace.key"].contains(&name);
        let given = library.given.iter().filter(|(name, _)| is_kept(name)).chain(&changes.settings);
        let mut settings: Vec<_> =
            given.map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
        // Whoever can write a trace must not pick the servers or files of whoever replays it.
        let recorded = start.settings.iter().filter(|(name, _)| is_tuning(name));
        settings.extend(recorded.map(|(name, value)| (format!("default.{name}"), value.clone())));
        if start.is_shuffle_encrypted {
            settings.push(("encryption.key".to_owned(), hex::encode(random::bytes::<32>()?)));
        }
        let mut scratch =
            Scratch::open(settings, options.scratch.as_deref(), library.interrupt.clone())?;
        // A task is often traced because it panicked.
        let replayed = catching_panics(|| match &start.role {
            Role::Writer(role) => writer::replay(&mut scratch, self, role, changes),
            Role::Reader(_) => reader::replay(&mut scratch, self, changes),
        });
        let cleaned = scratch.clean();
        replayed.and_then(|replayed| cleaned.map(|()| replayed))
    }
}
