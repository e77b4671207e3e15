//! Gives a new writer the batches that a traced one took, and reads back what it stored.

use std::future::poll_fn;

use bytes::Bytes;
use futures::executor::block_on;

use super::library::Loaded;
use super::run::Changes;
use super::scratch::{Digests, Replayed, Scratch, timed};
use crate::base::error::Result;
use crate::format::shuffle::Shuffle;
use crate::trace::events::Event;
use crate::trace::outline::{Figures, WriterRole};
use crate::writer::{Batch, WriterOptions};

pub fn replay(
    scratch: &mut Scratch,
    loaded: &Loaded<'_>,
    role: &WriterRole,
    changes: &Changes,
) -> Result<Replayed> {
    let shuffle = Shuffle::new(scratch.shuffle.clone(), role.maps, role.partitions)?;
    let options = WriterOptions::default()
        .fixed_width(changes.fixed_width.unwrap_or(role.fixed_width))
        .content_hash(role.content_hash);
    let (map, attempt) = (role.output.map, role.output.attempt);
    let mut writer = scratch.client.writer(&shuffle, map, attempt, options)?;
    let (mut given, mut original, mut nanos) = (Digests::new(), None, 0);
    loaded.events(|_, event| {
        match event {
            Event::Batch { partitions, lengths, data } => {
                let batch = Batch::new(data, &lengths, &partitions)?;
                timed(&mut nanos, || block_on(writer.write_batch(batch)))?;
                let mut rest = data;
                for (&partition, &length) in partitions.iter().zip(&lengths) {
                    let record;
                    (record, rest) = rest.split_at(length as usize);
                    given.entry((map, partition)).or_default().add(record);
                }
            }
            Event::Columns(columns) => {
                let mut taken = 0;
                let write = poll_fn(|cx| writer.poll_columns(cx, columns, &mut taken));
                timed(&mut nanos, || block_on(write))?;
                given.entry((map, columns.partition)).or_default().add(columns.record);
            }
            Event::Attachment(bytes) => writer.attach(Bytes::copy_from_slice(bytes))?,
            Event::Commit(sizes) => original = Some(sizes),
            Event::Plan(_) | Event::Block { .. } | Event::Delivery(_) => {}
        }
        Ok(())
    })?;
    let commit = timed(&mut nanos, || block_on(writer.commit()))?;
    let waited = scratch.client.resources.counters.wait_nanos.get();

    let part = scratch.keep(&commit)?;
    let read =
        scratch.compare(vec![part], &given, true, |_, number| format!("partition {number}"))?;
    let held: Vec<_> =
        commit.sizes.iter().map(|size| (size.partition, size.records, size.record_bytes)).collect();
    let other = original.filter(|original| *original != held).map(|original| {
        let first = original.iter().zip(&held).take_while(|(a, b)| a == b).count();
        let differing = original.get(first).into_iter().chain(held.get(first));
        let partition = differing.map(|size| size.0).min().unwrap_or_default();
        format!("partition {partition} does not have the size that the task committed")
    });
    let figures = Figures {
        spilled_bytes: commit.spilled_bytes,
        peak_memory: commit.peak_memory,
        busy_nanos: nanos.saturating_sub(waited),
        wait_nanos: waited,
        ..read.figures
    };
    Ok(Replayed { figures, compared: read.compared, difference: read.difference.or(other) })
}
