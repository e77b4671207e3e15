//! A shuffle's registered packs, and which of them a plan should use. No I/O.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::format::pack::{Member, Pack, PackPart, Seat};
use crate::format::plan::Part;

/// Packs with the same members. Most differ only in their partitions.
struct Group {
    members: Arc<[Member]>,
    packs: Vec<Pack>,
}

/// Says that a group has a member.
struct Membership {
    group: u32,
    number: u32,
    member: Member,
}

#[derive(Default)]
pub(super) struct Packs {
    groups: Vec<Group>,
    by_map: BTreeMap<u32, Vec<Membership>>,
}

impl Packs {
    pub(super) fn all(&self) -> impl Iterator<Item = &Pack> {
        self.groups.iter().flat_map(|group| &group.packs)
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&Pack) -> bool) {
        self.groups.iter_mut().for_each(|group| group.packs.retain(&keep));
    }

    /// Whether some pack has blocks of this very object.
    pub(super) fn have(&self, member: Member) -> bool {
        self.memberships(member).any(|one| !self.groups[one.group as usize].packs.is_empty())
    }

    /// Adding a pack again changes nothing.
    pub(super) fn add(&mut self, pack: &Pack) {
        let is_same = |&group: &usize| self.groups[group].members == pack.members;
        let known = self.memberships(pack.members[0]).map(|one| one.group as usize).find(is_same);
        let group = known.unwrap_or_else(|| self.add_group(&pack.members));
        let Group { members, packs } = &mut self.groups[group];
        if packs.iter().all(|other| other.id != pack.id) {
            packs.push(Pack { members: members.clone(), ..pack.clone() });
        }
    }

    fn add_group(&mut self, members: &Arc<[Member]>) -> usize {
        let group = self.groups.len() as u32;
        for (number, &member) in (0..).zip(&**members) {
            let memberships = self.by_map.entry(member.output.map).or_default();
            memberships.reserve_exact(1);
            memberships.push(Membership { group, number, member });
        }
        self.groups.push(Group { members: members.clone(), packs: Vec::new() });
        group as usize
    }

    fn memberships(&self, member: Member) -> impl Iterator<Item = &Membership> {
        let of_map = self.by_map.get(&member.output.map).into_iter().flatten();
        of_map.filter(move |one| one.member == member)
    }

    /// The packs that make `parts` cheaper to read. A request is worth `request_bytes` of blocks
    /// that are not wanted.
    pub(super) fn serving(
        &self,
        parts: &[Part],
        partitions: &Range<u32>,
        request_bytes: f64,
    ) -> Vec<PackPart> {
        let mut seats: BTreeMap<u32, Vec<Seat>> = BTreeMap::new();
        for id in parts.iter().map(|part| &part.object.id) {
            for &Membership { group, number, .. } in self.memberships(Member::of(id)) {
                seats.entry(group).or_default().push(Seat { member: number, map: id.output.map });
            }
        }
        let mut serving = Vec::new();
        for (group, mut seats) in seats {
            seats.sort_unstable_by_key(|seat| seat.member);
            let Group { members, packs } = &self.groups[group as usize];
            let unwanted_share = 1.0 - seats.len() as f64 / members.len() as f64;
            for pack in packs {
                let part = pack.select(partitions);
                let bytes: f64 = part.sections.iter().map(|one| f64::from(one.length)).sum();
                let saved_bytes = (seats.len() - 1) as f64 * request_bytes;
                if !part.partitions.is_empty() && bytes * unwanted_share <= saved_bytes {
                    serving.push(PackPart { seats: seats.clone(), ..part });
                }
            }
        }
        serving
    }
}
