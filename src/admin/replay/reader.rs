//! Stores the blocks that a traced reader fetched, as they were encoded, and reads them again.

use std::collections::{BTreeMap, HashMap};

use futures::executor::block_on;

use super::library::Loaded;
use super::run::Changes;
use super::scratch::{Digests, Replayed, Scratch};
use crate::base::error::{MapAttempt, Result};
use crate::codec::{Cipher, Decoder};
use crate::encryption;
use crate::format::block::{self, Header};
use crate::format::index::Extent;
use crate::format::object::{Object, ObjectId};
use crate::format::plan::{Part, Plan, Selection};
use crate::format::shuffle::Shuffle;
use crate::trace::events::Event;
use crate::trace::outline::Outcome;
use crate::writer::{Batch, WriterOptions};

/// What the task read of one map's object, by partition and ordinal.
type Blocks = BTreeMap<(u32, u32), (Header, Vec<u8>)>;

pub fn replay(scratch: &mut Scratch, loaded: &Loaded<'_>, changes: &Changes) -> Result<Replayed> {
    // Maps are numbered afresh, since one reader can take from several shuffles.
    let (mut numbers, mut sources) = (HashMap::new(), Vec::new());
    let (mut maps, mut delivered, mut latest) = (Vec::new(), Digests::new(), (0, 0));
    loaded.events(|_, event| {
        match event {
            Event::Block { source, header, body } => {
                let map = *numbers.entry((source, header.writer_tag)).or_insert_with(|| {
                    sources.push(source);
                    maps.push(Blocks::new());
                    maps.len() - 1
                });
                maps[map].insert((header.partition, header.ordinal), (header, body.to_vec()));
                latest = (map as u32, header.partition);
            }
            Event::Delivery(digest) => delivered.entry(latest).or_default().append(digest),
            Event::Plan(_)
            | Event::Batch { .. }
            | Event::Columns(_)
            | Event::Attachment(_)
            | Event::Commit(_) => {}
        }
        Ok(())
    })?;

    let is_encoded_anew = changes.fixed_width.is_some()
        || changes.settings.iter().any(|(name, _)| name.starts_with("compression"));
    let (count, mut parts) = (maps.len() as u32, Vec::new());
    for (map, mut blocks) in (0..).zip(maps) {
        drop_unfinished_records(&mut blocks);
        let Some(&(last, _)) = blocks.keys().next_back() else { continue };
        let mut part = store(scratch, map, &blocks)?;
        if is_encoded_anew {
            let shuffle = Shuffle::new(scratch.shuffle.clone(), count, last + 1)?;
            let width = changes.fixed_width.unwrap_or_else(|| fixed_width(&blocks));
            part = encode_anew(scratch, &shuffle, part, width)?;
        }
        parts.push(part);
    }
    let has_ended = loaded.trace.end.as_ref().is_some_and(|end| end.outcome == Outcome::Finished);
    scratch.compare(parts, &delivered, has_ended && loaded.trace.is_whole(), |map, partition| {
        let map = sources.get(map as usize).map_or(map, |source| source.map);
        format!("partition {partition} of map {map}")
    })
}

/// A trace can stop in the middle of a large record.
fn drop_unfinished_records(blocks: &mut Blocks) {
    let (mut ended, mut unfinished) = (None, Vec::new());
    for (place, (header, _)) in blocks.iter().rev() {
        if !header.fragment {
            ended = Some(header.partition);
        } else if ended != Some(header.partition) {
            unfinished.push(*place);
        }
    }
    unfinished.iter().for_each(|place| drop(blocks.remove(place)));
}

/// The object has no index or footer, since the plan has all its extents.
fn store(scratch: &mut Scratch, map: u32, blocks: &Blocks) -> Result<Part> {
    let output = MapAttempt { map, attempt: 0 };
    let id = ObjectId { shuffle: scratch.shuffle.clone(), output, nonce: 0 };
    let key = id.key();
    let master = scratch.client.resources.settings.encryption_key.as_ref();
    let (encryption, cipher) = master.map(encryption::start).transpose()?.unzip();
    let (mut bytes, mut extents, writer_tag) = (Vec::new(), Vec::new(), ObjectId::writer_tag(&key));
    for (header, body) in blocks.values() {
        let body_bytes =
            header.body_bytes + cipher.as_ref().map_or(0, |_| Cipher::TAG_BYTES as u32);
        let header = Header { writer_tag, encrypted: cipher.is_some(), body_bytes, ..*header };
        let (mut head, mut body) = (Vec::new(), body.clone());
        header.write(&mut head);
        if let Some(cipher) = &cipher {
            let tag = cipher.seal(header.partition, header.ordinal.into(), &head, &mut body);
            body.extend_from_slice(&tag);
        }
        let offset = bytes.len();
        bytes.extend_from_slice(&block::checksum(&[&head, &body]));
        bytes.extend(head);
        bytes.extend(body);
        extents.push(Extent {
            partition: header.partition,
            offset: offset as u64,
            length: (bytes.len() - offset) as u32,
            first_ordinal: header.ordinal,
            blocks: 1,
            records: header.finished_records().into(),
            record_bytes: header.record_bytes.into(),
        });
    }
    scratch.keys.push(key.clone());
    scratch
        .client
        .resources
        .runtime
        .handle
        .block_on(scratch.root().overwrite(&key, bytes.into()))?;
    Ok(Part {
        object: Object { id, encryption, attachment: None },
        root: scratch.root().id(),
        selection: Selection::Extents(extents),
        blocks_end: 0,
        inlined: Default::default(),
    })
}

/// A reader is not told the width that the writer had, but its larger blocks show it.
fn fixed_width(blocks: &Blocks) -> u32 {
    let mut decoder = Decoder::new();
    let largest = blocks.values().max_by_key(|(header, _)| header.records);
    let width = largest.and_then(|(header, body)| {
        let (records, bytes) = (header.records as usize, header.record_bytes as usize);
        decoder.decode(header.encoding, body, records, bytes).ok()?;
        decoder.latest_width()
    });
    width.unwrap_or(0) as u32
}

fn encode_anew(scratch: &mut Scratch, shuffle: &Shuffle, part: Part, width: u32) -> Result<Part> {
    let options = WriterOptions::default().fixed_width(width);
    let mut writer = scratch.client.writer(shuffle, part.object.id.output.map, 1, options)?;
    let mut reader = scratch.client.reader(&[Plan::of(&scratch.shuffle, vec![part])])?;
    let commit = block_on(async {
        while let Some(records) = reader.next().await? {
            let partitions = vec![records.partition(); records.lengths().len()];
            writer.write_batch(Batch::new(records.data(), records.lengths(), &partitions)?).await?;
        }
        writer.commit().await
    })?;
    scratch.keep(&commit)
}
