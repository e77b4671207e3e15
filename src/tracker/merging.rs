//! The tracker's calls for merging.

use super::Tracker;
use super::cost::Model;
use super::proposals::Facts;
use super::table::ShuffleEntry;
use crate::base::error::{Error, Result};
use crate::format::pack::Pack;
use crate::merge::Merge;

impl Tracker {
    /// Whether [`propose_merge`](Self::propose_merge) could ever propose anything for a shuffle
    /// of this shape, with these settings. If not, an engine need not ask.
    pub fn may_merge(&self, shuffle: u32) -> Result<bool> {
        self.resources().check_process()?;
        let shuffle = self.shuffle(shuffle)?;
        Ok(Model::new(&self.0.client, &shuffle, shuffle.partitions()).may_merge())
    }

    /// The next merge that is worth doing, if there is one now. `readers` is how many tasks are
    /// expected to read the shuffle: its partitions, or fewer if tasks will read several each.
    ///
    /// Ask after each commit is registered, or ask until there is none. Run the merge anywhere,
    /// with [`Client::merge`](crate::Client::merge), and [register](Self::register_pack) its pack.
    /// Each merge is proposed once, and one that fails or is never run needs no report.
    pub fn propose_merge(&self, shuffle: u32, readers: u32) -> Result<Option<Merge>> {
        self.propose(shuffle, readers, false)
    }

    /// Like [`propose_merge`](Self::propose_merge), for an engine that merges when its readers
    /// have started. It waits for no more outputs, so register just those that must be read from
    /// a store, in a [mirror](Self::mirror), and then ask until there is none.
    pub fn propose_merge_now(&self, shuffle: u32, readers: u32) -> Result<Option<Merge>> {
        self.propose(shuffle, readers, true)
    }

    fn propose(&self, shuffle: u32, readers: u32, is_now: bool) -> Result<Option<Merge>> {
        self.resources().check_process()?;
        let mut table = self.0.table.write();
        let ShuffleEntry { shuffle, outputs, packs, proposals } = table.get_mut(shuffle)?;
        let maps = if is_now { outputs.len() } else { shuffle.maps() as usize };
        let model = Model::new(&self.0.client, shuffle, readers).of_only(maps);
        if !model.may_merge() {
            return Ok(None);
        }
        Ok(proposals.next(&Facts {
            model,
            outputs,
            packs,
            commits_to_come: (maps - outputs.len()) as u32,
            are_readers_waiting: is_now,
            partitions: shuffle.partitions(),
        }))
    }

    /// Records a pack. Plans made afterwards use it where that saves requests, and only for the
    /// attempts that are registered then. Registering it again changes nothing.
    pub fn register_pack(&self, pack: &Pack) -> Result<()> {
        self.resources().check_process()?;
        let mut table = self.0.table.write();
        let ShuffleEntry { shuffle, packs, .. } = table.get_mut(pack.id.shuffle.id)?;
        let refuse = |reason: &str| Err(Error::invalid(format!("{pack:?} {reason}")));
        if pack.id.shuffle != shuffle.key {
            return refuse("belongs to another application");
        } else if pack.partitions.end > shuffle.partitions() {
            return refuse("has partitions that its shuffle has not");
        } else if self.resources().stores.by_id(pack.id.root).is_none() {
            return refuse("is outside the configured roots");
        }
        pack.members.iter().try_for_each(|member| shuffle.check_map(member.output.map))?;
        packs.add(pack);
        Ok(())
    }

    /// A shuffle's registered packs, as a mirror would need them.
    pub fn packs(&self, shuffle: u32) -> Result<Vec<Pack>> {
        self.resources().check_process()?;
        Ok(self.0.table.read().get(shuffle)?.packs.all().cloned().collect())
    }
}
