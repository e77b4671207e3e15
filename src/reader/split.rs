//! Cuts a plan into pieces of bounded size.

use std::collections::VecDeque;

use super::ReadContext;
use super::gather::{Gathered, Holders};
use super::lookup::{Found, Lookup};
use super::source::{Source, Stored};
use crate::base::error::{Error, Result};
use crate::format::index::Extent;
use crate::format::inlined::Inlined;
use crate::format::plan::{Part, Plan, Selection};
use crate::store::Shortcut;

pub(crate) async fn split(context: &ReadContext, plan: &Plan, max_bytes: u64) -> Result<Vec<Plan>> {
    if max_bytes == 0 {
        return Err(Error::invalid("a plan cannot be split into pieces of 0 bytes"));
    }
    let mut wanted = VecDeque::from(
        Gathered::new(&context.resources, std::slice::from_ref(plan), &Holders::new())?.wanted,
    );
    let mut pieces: Vec<Vec<Part>> = Vec::new();
    let mut piece_bytes = 0;
    while !wanted.is_empty() {
        for Found { source, extents } in
            Lookup::start(context, &mut wanted)?.finish(context).await?
        {
            for whole_records in extents.split_inclusive(|extent| !extent.is_fragment()) {
                let bytes: u64 = whole_records.iter().map(|extent| u64::from(extent.length)).sum();
                match pieces.last_mut() {
                    Some(parts) if piece_bytes + bytes <= max_bytes => {
                        extend(parts, &source, whole_records);
                        piece_bytes += bytes;
                    }
                    _ => {
                        pieces.push(vec![part(&source, whole_records)]);
                        piece_bytes = bytes;
                    }
                }
            }
        }
    }
    Ok(pieces.into_iter().map(|parts| Plan::of(&plan.shuffle, parts)).collect())
}

fn part(source: &Source, extents: &[Extent]) -> Part {
    let selection = Selection::Extents(extents.to_vec());
    let Stored { root, blocks_end, .. } = &source.stored;
    let attached = source.object.attachment.iter().flat_map(|it| &it.extents);
    let inlined = inlined(source, extents.iter().chain(attached));
    let (object, root) = (source.object.clone(), root.id());
    Part { object, root, selection, blocks_end: *blocks_end, inlined }
}

fn inlined<'a>(source: &Source, extents: impl IntoIterator<Item = &'a Extent>) -> Inlined {
    match &source.stored.shortcut {
        Some(Shortcut::Inlined(all)) => all.only(extents),
        _ => Inlined::default(),
    }
}

fn extend(parts: &mut Vec<Part>, source: &Source, more: &[Extent]) {
    match parts.last_mut() {
        Some(Part { object, selection: Selection::Extents(extents), inlined: own, .. })
            if object.id == source.object.id =>
        {
            extents.extend_from_slice(more);
            own.add(&inlined(source, more));
        }
        _ => parts.push(part(source, more)),
    }
}
