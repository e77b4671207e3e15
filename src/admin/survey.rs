//! One pass over the roots. It keeps totals and not keys, so its size does not grow with objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::stream::{self, Stream, StreamExt, TryStreamExt};

use super::denied::{Denied, has_private_folders};
use super::filter::Filter;
use super::key::{self, Key, Kind, MARKS_FOLDER};
use super::progress::Progress;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_MESSAGE_BYTES;
use crate::client::Client;
use crate::format::lease::{self, Description, Lease};
use crate::format::shuffle;
use crate::format::snapshot::{self, Snapshot};
use crate::store::{Entry, OpenUpload, Root};

const SIDE_BY_SIDE: usize = 16;
const NAMED_FOLDERS: [&str; 3] = [lease::FOLDER, snapshot::FOLDER, MARKS_FOLDER];

/// Roots go by their place in `roots`.
#[derive(Default)]
pub struct Survey {
    pub roots: Vec<Arc<Root>>,
    pub applications: BTreeMap<String, Application>,
    /// By application. They are no sign of life, and can outlast all else of it.
    pub marks: BTreeMap<String, Vec<Stored>>,
    /// Probes, and drafts of snapshots: no application's, and of use for seconds.
    pub scraps: Vec<Stored>,
    pub scrap_uploads: Vec<(usize, OpenUpload)>,
    pub damaged_snapshots: Vec<(Stored, Error)>,
    /// What is in Dovetail's folders and is not Dovetail's.
    pub foreign: u64,
    /// Nothing else of these applications is in the survey, even what could be read.
    pub denied: Denied,
    /// Why stores did not list their uploads.
    pub upload_errors: Vec<Error>,
}

#[derive(Clone)]
pub struct Stored {
    pub root: usize,
    pub entry: Entry,
}

#[derive(Default)]
pub struct Application {
    pub shuffles: BTreeMap<u32, Shuffle>,
    pub lease: LeaseTerms,
    pub description: Description,
    /// One of its leases does not say that it is disposable.
    pub may_be_resumed: bool,
    /// A snapshot that this user may not read could be its.
    pub may_be_saved: bool,
    pub lease_files: Vec<Stored>,
    pub snapshots: Vec<Stored>,
    pub uploads: Vec<(usize, OpenUpload)>,
    pub last_writes: BTreeMap<usize, SystemTime>,
}

#[derive(Default)]
pub enum LeaseTerms {
    #[default]
    None,
    Timeout(Duration),
    Unreadable(Box<(Stored, Error)>),
}

#[derive(Default)]
pub struct Shuffle {
    pub all: Tally,
    pub packs: Tally,
    /// Each root and spread that has some of it.
    places: BTreeSet<(usize, u8)>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub objects: u64,
    pub bytes: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, objects: u64, bytes: u64) {
        self.objects += objects;
        self.bytes += bytes;
    }
}

impl Application {
    /// The time on its lease in one root.
    pub(super) fn last_renewal(&self, root: usize) -> Option<SystemTime> {
        self.lease_files.iter().filter(|it| it.root == root).map(|it| it.entry.modified).max()
    }

    pub(crate) fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.shuffles
            .values()
            .for_each(|shuffle| total.add(shuffle.all.objects, shuffle.all.bytes));
        total
    }
}

impl Stored {
    pub(crate) fn kind(&self) -> Option<Kind> {
        match Key::of(&self.entry.key) {
            Key::Output { kind, .. } => Some(kind),
            _ => None,
        }
    }
}

impl Survey {
    /// It fails if any root cannot be listed, since that root may hold a sign of life.
    pub async fn take(client: &Client, filter: &Filter, progress: &Progress) -> Result<Self> {
        let mut survey = Self { roots: client.resources.stores.all().to_vec(), ..Self::default() };
        let mut prefixes = Vec::new();
        for root in 0..survey.roots.len() {
            let found = survey.find_prefixes(root, filter).await?;
            prefixes.extend(found.into_iter().map(|prefix| (root, prefix)));
        }
        survey.fill(prefixes, filter, progress).await?;
        Ok(survey)
    }

    /// A survey of only these prefixes, all of which must be readable.
    pub(super) async fn of(roots: &[Arc<Root>], prefixes: Vec<(usize, String)>) -> Result<Self> {
        let mut survey = Self { roots: roots.to_vec(), ..Self::default() };
        survey.fill(prefixes, &Filter::default(), &Progress::default()).await?;
        match survey.denied.is_empty() {
            true => Ok(survey),
            false => Err(Error::denied("it is another user's")),
        }
    }

    async fn fill(
        &mut self,
        prefixes: Vec<(usize, String)>,
        filter: &Filter,
        progress: &Progress,
    ) -> Result<()> {
        // Leases come last, so that they are no older than the rest of what is known.
        let (leases, others): (Vec<_>, Vec<_>) =
            prefixes.into_iter().partition(|(_, prefix)| prefix.starts_with(lease::FOLDER));
        for prefixes in [others, leases] {
            let roots = self.roots.clone();
            let listings = stream::iter(prefixes).map(|place: (usize, String)| {
                scan(roots.clone(), vec![place.clone()]).map(move |page| (place.clone(), page))
            });
            let mut pages = listings.flatten_unordered(SIDE_BY_SIDE);
            while let Some(((root, prefix), page)) = pages.next().await {
                let page = match page {
                    Err(error) if self.denied.excuses(&roots[root], &prefix, &error) => continue,
                    page => page?,
                };
                progress.add(page.len() as u64, page.iter().map(|found| found.entry.bytes).sum());
                for found in page {
                    self.note(found, filter).await?;
                }
            }
        }
        self.excuse_replaced_snapshots();
        self.leave_out_denied();
        self.read_leases().await
    }

    /// What cannot be seen may be the sign of life, or the snapshot, of what can.
    fn leave_out_denied(&mut self) {
        self.applications.retain(|name, _| !self.denied.applications.contains(name));
        self.marks.retain(|name, _| !self.denied.applications.contains(name));
        for (name, application) in &mut self.applications {
            application.may_be_saved =
                !self.denied.snapshots.is_empty() && !shuffle::Application::is_disposable(name);
        }
    }

    /// Only Dovetail's folders are entered, however much else the root holds.
    async fn find_prefixes(&mut self, root: usize, filter: &Filter) -> Result<Vec<String>> {
        let store = self.roots[root].clone();
        require_present(&store).await?;
        let (folders, beside) = top_of(&store).await?;
        let probes = beside.into_iter().filter(|entry| Key::of(&entry.key) == Key::Probe);
        self.scraps.extend(probes.filter(|it| it.is_object).map(|entry| Stored { root, entry }));

        let (mut prefixes, mut divided) = (Vec::new(), Vec::new());
        for top in folders {
            let (is_spread, is_named) =
                (key::spread(&top).is_some(), NAMED_FOLDERS.contains(&&*top));
            // Folder by folder where some are not wanted, or may be closed to this user.
            if is_spread && filter.application.is_some()
                || (is_spread || is_named) && has_private_folders(&store)
            {
                divided.push(top);
            } else if is_spread || is_named || key::is_probe(&top) {
                prefixes.push(top);
            }
        }
        let listings = divided.iter().map(|top| store.children(top));
        let listings: Vec<_> =
            stream::iter(listings).buffer_unordered(SIDE_BY_SIDE).try_collect().await?;
        for (folders, beside) in listings {
            for entry in beside {
                self.note(Stored { root, entry }, filter).await?;
            }
            for folder in folders {
                let (top, name) = folder.split_once('/').unwrap_or_default();
                if Key::of(&folder) != Key::Folder {
                    self.foreign += 1;
                } else if top == snapshot::FOLDER || filter.takes_application(name) {
                    prefixes.push(folder);
                }
            }
        }
        Ok(prefixes)
    }

    async fn note(&mut self, found: Stored, filter: &Filter) -> Result<()> {
        let Stored { root, entry: Entry { ref key, bytes, modified, is_object } } = found;
        let key = key.clone();
        match if is_object { Key::of(&key) } else { Key::Foreign } {
            Key::Output { spread, application, shuffle, kind } => {
                if filter.takes_output(&key, application, shuffle) {
                    let application = self.written_by(application, root, modified);
                    let shuffle = application.shuffles.entry(shuffle).or_default();
                    shuffle.places.insert((root, spread));
                    shuffle.all.add(1, bytes);
                    if kind == Kind::Pack {
                        shuffle.packs.add(1, bytes);
                    }
                }
            }
            Key::Lease { application, .. } if filter.takes_application(application) => {
                self.written_by(application, root, modified).lease_files.push(found);
            }
            Key::Mark { application, .. } if filter.takes_application(application) => {
                self.marks.entry(application.to_owned()).or_default().push(found);
            }
            Key::Snapshot { is_draft: false } | Key::SpareSnapshot => {
                self.read_snapshot(found, filter).await?
            }
            Key::Snapshot { is_draft: true } | Key::Probe => self.scraps.push(found),
            Key::Lease { .. } | Key::Mark { .. } => {}
            Key::Folder if bytes == 0 => {}
            Key::Folder | Key::Foreign => self.foreign += 1,
        }
        Ok(())
    }

    fn written_by(&mut self, name: &str, root: usize, time: SystemTime) -> &mut Application {
        let application = self.applications.entry(name.to_owned()).or_default();
        let last = application.last_writes.entry(root).or_insert(time);
        *last = time.max(*last);
        application
    }

    async fn read_snapshot(&mut self, found: Stored, filter: &Filter) -> Result<()> {
        let (root, Entry { key, modified, .. }) = (found.root, &found.entry);
        let decoded = match self.roots[root].get(key, MAX_MESSAGE_BYTES).await {
            Ok(None) => return Ok(()),
            Ok(Some(bytes)) if !Snapshot::has_magic(&bytes) => {
                self.foreign += 1;
                return Ok(());
            }
            Ok(Some(bytes)) => Snapshot::decode(&bytes),
            Err(error) if error.kind() == ErrorKind::LimitExceeded => Err(error),
            Err(error) if self.denied.excuses(&self.roots[root], key, &error) => return Ok(()),
            Err(error) => return Err(error),
        };
        match decoded {
            Ok(Snapshot { application, .. }) if filter.takes_application(application.name()) => {
                self.written_by(application.name(), root, *modified).snapshots.push(found);
            }
            Ok(_) => {}
            // Its save went no further, so the snapshot before it is whole.
            Err(_) if Key::of(key) == Key::SpareSnapshot => self.scraps.push(found),
            Err(error) => self.damaged_snapshots.push((found, error)),
        }
        Ok(())
    }

    /// A snapshot that was being replaced is no loss while its spare is whole.
    fn excuse_replaced_snapshots(&mut self) {
        let place = |it: &Stored| {
            (it.root, it.entry.key.rsplit_once('/').map(|(folder, _)| folder.to_owned()))
        };
        for application in self.applications.values_mut() {
            let whole: BTreeSet<_> = application.snapshots.iter().map(place).collect();
            let replaced =
                self.damaged_snapshots.extract_if(.., |(it, _)| whole.contains(&place(it)));
            application.snapshots.extend(replaced.map(|(stored, _)| stored));
        }
    }

    async fn read_leases(&mut self) -> Result<()> {
        let roots = &self.roots;
        let reads = self.applications.values_mut().map(|application| async move {
            for file in &application.lease_files {
                let Lease { timeout, is_disposable, description, .. } =
                    match read_lease(&roots[file.root], &file.entry.key).await {
                        Ok(None) => continue,
                        Ok(Some(lease)) => lease,
                        Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                        Err(error) => {
                            application.lease =
                                LeaseTerms::Unreadable(Box::new((file.clone(), error)));
                            break;
                        }
                    };
                application.description = description;
                application.may_be_resumed |= !is_disposable;
                application.lease = LeaseTerms::Timeout(match application.lease {
                    LeaseTerms::Timeout(other) => timeout.max(other),
                    _ => timeout,
                });
            }
            Ok(())
        });
        stream::iter(reads).buffer_unordered(SIDE_BY_SIDE).try_collect().await
    }

    /// Adds the open uploads. A store that does not list them is noted in `upload_errors`.
    pub async fn add_uploads(&mut self, filter: &Filter) {
        for root in 0..self.roots.len() {
            let uploads = self.roots[root].open_uploads("").await.unwrap_or_else(|error| {
                self.upload_errors.push(error);
                Vec::new()
            });
            for upload in uploads {
                self.note_upload(root, upload, filter);
            }
        }
    }

    pub(super) fn note_upload(&mut self, root: usize, upload: OpenUpload, filter: &Filter) {
        match Key::of(&upload.key) {
            Key::Output { application, shuffle, .. }
                if filter.takes_output(&upload.key, application, shuffle)
                    && !self.denied.applications.contains(application) =>
            {
                let owner = match upload.started {
                    Some(time) => self.written_by(application, root, time),
                    None => self.applications.entry(application.to_owned()).or_default(),
                };
                owner.uploads.push((root, upload));
            }
            Key::Probe => self.scrap_uploads.push((root, upload)),
            _ => {}
        }
    }

    pub(super) fn marks_of(&self, name: &str) -> &[Stored] {
        self.marks.get(name).map_or(&[], Vec::as_slice)
    }

    /// Fails if something was asked for by name, and is not there.
    pub fn require_match(&self, filter: &Filter) -> Result<()> {
        let is_found = match filter.shuffle {
            Some(_) => self.shuffles().next().is_some(),
            None => filter.takes_all() || !self.applications.is_empty(),
        };
        match (is_found, self.denied.applications.first()) {
            (true, _) => Ok(()),
            (false, Some(name)) if filter.application.is_some() => {
                Err(Error::denied(format!("this user may not read the folders of {name}")))
            }
            (false, _) => Err(filter.nothing_found()),
        }
    }

    pub fn shuffles(&self) -> impl Iterator<Item = (&str, u32, &Shuffle)> {
        self.applications.iter().flat_map(|(name, application)| {
            application.shuffles.iter().map(|(id, shuffle)| (name.as_str(), *id, shuffle))
        })
    }

    /// Lists an application's maps, packs and drafts again, or one shuffle's.
    pub(crate) fn outputs<'a>(
        &self,
        name: &str,
        shuffle: Option<u32>,
        filter: &'a Filter,
    ) -> impl Stream<Item = Result<Stored>> + Unpin + use<'a> {
        let only = shuffle.or(filter.shuffle);
        let below = only.map(|id| format!("/{id}")).unwrap_or_default();
        let shuffles = self.applications[name].shuffles.iter();
        let shuffles = shuffles.filter(|(id, _)| only.is_none_or(|only| only == **id));
        let places: BTreeSet<_> = shuffles.flat_map(|(_, shuffle)| &shuffle.places).collect();
        let prefix = |(root, spread): &(usize, u8)| (*root, format!("{spread:02x}/{name}{below}"));
        let is_wanted = |found: &Stored| match Key::of(&found.entry.key) {
            Key::Output { application, shuffle, .. } => {
                found.entry.is_object && filter.takes_output(&found.entry.key, application, shuffle)
            }
            _ => false,
        };
        scan(self.roots.clone(), places.into_iter().map(prefix).collect())
            .map_ok(move |page| stream::iter(page.into_iter().filter(is_wanted).map(Ok)))
            .try_flatten()
    }

    pub(crate) fn url(&self, stored: &Stored) -> String {
        self.roots[stored.root].url(&stored.entry.key)
    }
}

/// The folders at the top of a root, and what lies beside them.
pub(super) async fn top_of(root: &Root) -> Result<(BTreeSet<String>, Vec<Entry>)> {
    match root.children("").await {
        // Someone else's key, such as `a//b`, can spoil the listing.
        Err(error) if error.kind() == ErrorKind::InvalidArgument => {
            let spreads = (0..=u8::MAX).map(|spread| format!("{spread:02x}"));
            Ok((spreads.chain(NAMED_FOLDERS.map(Into::into)).collect(), Vec::new()))
        }
        children => children,
    }
}

pub(crate) async fn require_present(root: &Root) -> Result<()> {
    if root.is_missing_folder().await? {
        return Err(Error::lost(format!("the root {} does not exist", root.url(""))));
    }
    Ok(())
}

/// Pages of several listings, which run side by side.
pub(crate) fn scan(
    roots: Vec<Arc<Root>>,
    prefixes: Vec<(usize, String)>,
) -> impl Stream<Item = Result<Vec<Stored>>> + Unpin + use<> {
    let listings = stream::iter(prefixes).map(move |(root, prefix)| {
        let placed = move |entry| Stored { root, entry };
        roots[root]
            .scan(prefix, |folder| Key::of(folder) == Key::Folder)
            .map_ok(move |page| page.into_iter().map(placed).collect())
    });
    listings.flatten_unordered(SIDE_BY_SIDE)
}

/// `None` for a draft, and for a lease that has just gone.
async fn read_lease(root: &Root, key: &str) -> Result<Option<Lease>> {
    if matches!(Key::of(key), Key::Lease { is_draft: true, .. }) {
        return Ok(None);
    }
    let Some(bytes) = root.get(key, lease::MAX_BYTES).await? else { return Ok(None) };
    let lease = Lease::from_bytes(&bytes)?;
    if lease.key() != key {
        return Err(Error::corrupt("it is another application's lease"));
    }
    Ok(Some(lease))
}
