//! What needs a client. Its roots are the golden files, which are only read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use futures::executor::block_on;

use super::messages::check_plan;
use super::sealed;
use dovetail::internals::format::location::Placement;
use dovetail::internals::format::snapshot::Snapshot;
use dovetail::internals::{InsideClient, InsideLocation, InsidePack, InsidePlan};
use dovetail::{Client, ErrorKind, Location, Plan, Result, Tracker};

/// A few bytes of plan can name many records, and the rest are like the first.
const MAX_BLOCKS_READ: usize = 32;

static ROOTS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden");
    let variants = children(&golden).into_iter().flat_map(|version| children(&version));
    variants.map(|variant| variant.join("root")).filter(|root| root.is_dir()).collect()
});

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let roots: Vec<_> = ROOTS.iter().map(|root| root.to_str().unwrap()).collect();
    let settings = [("threads", "1"), ("memory", "16m"), ("lease.timeout", "off")];
    Client::new(settings.into_iter().chain([("root", &*roots.join(","))])).unwrap()
});

pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// A root's id differs from machine to machine, so inputs cannot hold it.
fn root_with(key: &str) -> u32 {
    let position = ROOTS.iter().position(|root| root.join(key).exists());
    CLIENT.root_id(position.unwrap_or(0))
}

/// A snapshot.
pub fn snapshot(input: &[u8]) -> bool {
    let Ok(mut snapshot) = Snapshot::decode(&sealed(input)) else { return false };
    let root = CLIENT.root_id(0);
    snapshot.packs.iter_mut().for_each(|pack| pack.id_mut().root = root);
    let mut table: Vec<(_, BTreeMap<_, _>)> = Vec::new();
    for (shuffle, mut outputs) in snapshot.shuffles {
        for output in &mut outputs {
            output.location =
                Location::new(Placement { root, ..output.location.placement().clone() });
        }
        table.push((shuffle, (0..).zip(outputs).collect()));
    }
    let shuffles = table.iter().map(|(shuffle, outputs)| (shuffle, outputs.values()));
    let packs: Vec<_> = snapshot.packs.iter().collect();
    let bytes =
        Snapshot::encode(&snapshot.application, snapshot.label_checksum, shuffles, &packs).unwrap();
    let Ok(tracker) = Tracker::restore(&CLIENT, &bytes) else { return false };
    let saved = tracker.snapshot().unwrap();
    assert_eq!(Tracker::restore(&CLIENT, &saved).unwrap().snapshot().unwrap(), saved);
    for (shuffle, outputs) in &table {
        let maps = outputs.values().map(|output| output.location.map());
        _ = tracker.plan(shuffle.id(), maps, 0..shuffle.partitions()).inspect(check_plan);
    }
    true
}

/// A plan, which is then split and read. It may fail, but never as a fault of Dovetail's.
pub fn reader(input: &[u8]) -> bool {
    let Ok(mut plan) = Plan::from_bytes(&sealed(input)) else { return false };
    let (parts, packs) = plan.parts_mut();
    for part in parts {
        part.root = root_with(&part.object.id.key());
    }
    for pack in packs {
        pack.id.root = root_with(&pack.id.key());
    }
    let outcome = block_on(read(&plan));
    outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).is_ok()
}

async fn read(plan: &Plan) -> Result<()> {
    // The golden packs have none of their maps' objects, which a split needs.
    let mut stated = None;
    if plan.parts().1.is_empty() {
        let pieces = CLIENT.split(plan, 4096).await?;
        pieces.iter().take(2).for_each(check_plan);
        stated = Some(pieces.iter().map(|piece| piece.stored_bytes().unwrap()).sum::<u64>());
    }
    CLIENT.attachment(plan).await?;
    let mut reader = CLIENT.reader(std::slice::from_ref(plan))?;
    let attempts = plan.attempts();
    for _ in 0..MAX_BLOCKS_READ {
        let Some(records) = reader.next().await? else {
            let is_whole = stated.is_none_or(|stated| reader.stats().stored_bytes == stated);
            assert!(is_whole, "the read ended early");
            break;
        };
        assert!(attempts.contains(&records.source()));
        assert_eq!(records.iter().map(<[u8]>::len).sum::<usize>(), records.data().len());
    }
    Ok(())
}
