//! Reads everything in some roots, and finds what is damaged, unfinished or missing.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::damage::{Damage, Findings, examine};
use super::denied::Denied;
use super::expected::Expected;
use super::filter::Filter;
use super::key::Kind;
use super::object::{NO_FOOTER, Object};
use super::progress::Progress;
use super::survey::{LeaseTerms, Stored, Survey, Tally};
use crate::base::error::{Error, ErrorKind, Result};
use crate::client::Client;

const SIDE_BY_SIDE: usize = 16;

/// What is wrong with one object. Each text is its URL.
pub enum Fault {
    Damaged(String, Vec<Damage>),
    /// Its writer may still be at it.
    Unfinished(String),
    /// A snapshot names it.
    Missing(String),
    Denied(Error),
}

#[derive(Default)]
pub struct Report {
    pub read: Tally,
    pub blocks: u64,
    /// Those whose checksums hold, and that were not decrypted.
    pub sealed_blocks: u64,
    /// Objects that were listed, and deleted before they were read.
    pub vanished: u64,
    pub foreign_files: u64,
    pub denied: Denied,
    /// In the order in which they were found.
    pub faults: Vec<Fault>,
}

/// Roots that have been listed, and whose outputs are yet to be read.
pub struct Verification {
    client: Client,
    filter: Filter,
    survey: Survey,
    expected: Expected,
    /// So far it covers only leases and snapshots.
    pub report: Report,
}

impl Verification {
    pub async fn look(client: &Client, filter: Filter, listed: &Progress) -> Result<Self> {
        let survey = Survey::take(client, &filter, listed).await?;
        survey.require_match(&filter)?;
        let expected = Expected::of(&survey, &filter).await?;
        let mut report = Report {
            foreign_files: survey.foreign,
            denied: survey.denied.clone(),
            ..Report::default()
        };
        if filter.shuffle.is_none() {
            report.faults = in_leases_and_snapshots(&survey, filter.takes_all());
        }
        Ok(Self { client: client.clone(), filter, survey, expected, report })
    }

    /// Reads the outputs. That can take hours, so `found` is told of each fault at once.
    pub async fn finish(self, read: &Progress, found: impl Fn(&Fault)) -> Result<Report> {
        let Self { client, filter, survey, expected, mut report } = self;
        let mut unseen: BTreeSet<_> = expected.committed(&survey).collect();
        read.expect(survey.shuffles().map(|(.., shuffle)| shuffle.all.objects).sum());
        let objects = stream::iter(survey.applications.keys())
            .flat_map(|name| survey.outputs(name, None, &filter))
            .try_filter(|stored| std::future::ready(stored.kind() != Some(Kind::Draft)));
        let examinations = objects.map_ok(|stored| {
            let (root, key) = (survey.roots[stored.root].clone(), stored.entry.key.clone());
            let object = Object { client: client.clone(), root, key };
            let is_pack = stored.kind() == Some(Kind::Pack);
            let task = client.resources.runtime.spawn(examine_twice(object, is_pack));
            async move { Ok::<_, Error>((stored, task.await?)) }
        });
        let mut examinations = examinations.try_buffer_unordered(SIDE_BY_SIDE);
        while let Some((stored, outcome)) = examinations.try_next().await? {
            read.add(1, stored.entry.bytes);
            let may_grow = expected.may_be_growing(&survey, &stored);
            let fault = report.count(survey.url(&stored), stored.entry.bytes, may_grow, outcome)?;
            report.faults.extend(fault.inspect(&found));
            unseen.remove(&(stored.root, stored.entry.key));
        }
        let probes = stream::iter(unseen).map(|(root, key)| look_for(&survey, root, key));
        let mut probes = probes.buffered(SIDE_BY_SIDE);
        while let Some(fault) = probes.try_next().await? {
            report.faults.extend(fault.inspect(&found));
        }
        Ok(report)
    }
}

/// Damage counts only if it shows again, since it may have happened on the way.
async fn examine_twice(object: Object, is_pack: bool) -> Result<Findings> {
    let findings = examine(&object, is_pack).await?;
    let is_sound = findings.damage.is_empty() && !findings.lacks_footer;
    if is_sound { Ok(findings) } else { examine(&object, is_pack).await }
}

/// An output that was not listed may still be there, if its snapshot is newer than the listing.
async fn look_for(survey: &Survey, root: usize, key: String) -> Result<Option<Fault>> {
    let root = &survey.roots[root];
    match root.read_tail(&key, 1).await {
        Ok(_) => Ok(None),
        Err(error) if error.kind() == ErrorKind::OutputLost => {
            Ok(Some(Fault::Missing(root.url(&key))))
        }
        Err(error) => Err(error),
    }
}

/// A damaged snapshot names no application, so it counts only when all are meant.
fn in_leases_and_snapshots(survey: &Survey, is_all: bool) -> Vec<Fault> {
    let leases = survey.applications.values().filter_map(|found| match &found.lease {
        LeaseTerms::Unreadable(lease) => Some(&**lease),
        _ => None,
    });
    let fault = |(stored, error): &(Stored, Error)| match error.kind() {
        ErrorKind::AccessDenied => Fault::Denied(error.clone()),
        _ => Fault::Damaged(survey.url(stored), vec![Damage::of_whole(error)]),
    };
    leases.chain(survey.damaged_snapshots.iter().filter(|_| is_all)).map(fault).collect()
}

impl Report {
    /// Adds an object to the totals, and returns its fault if it has one.
    fn count(
        &mut self,
        url: String,
        bytes: u64,
        may_grow: bool,
        outcome: Result<Findings>,
    ) -> Result<Option<Fault>> {
        Ok(match outcome {
            Ok(Findings { lacks_footer: true, .. }) if may_grow => Some(Fault::Unfinished(url)),
            Ok(Findings { mut damage, blocks, sealed_blocks, lacks_footer }) => {
                self.read.add(1, bytes);
                self.blocks += blocks;
                self.sealed_blocks += sealed_blocks;
                damage.extend(lacks_footer.then(|| Damage::of_whole(NO_FOOTER)));
                (!damage.is_empty()).then_some(Fault::Damaged(url, damage))
            }
            Err(error) if error.kind() == ErrorKind::OutputLost => {
                self.vanished += 1;
                None
            }
            Err(error) if error.kind() == ErrorKind::AccessDenied => Some(Fault::Denied(error)),
            Err(error) => return Err(error),
        })
    }
}
