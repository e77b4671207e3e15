//! Reads the record that describes all the others, such as an Arrow schema.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::ReadContext;
use super::Reader;
use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::base::limits::KIB;
use crate::format::plan::{Part, Plan, Selection};
use crate::format::shuffle::ShuffleKey;

const MOST_KEPT: usize = 16;
const MOST_KEPT_BYTES: usize = 64 * KIB;

/// Those read last, by shuffle and hash. Without them, each reducer would wait for one more request.
#[derive(Clone, Default)]
pub(super) struct Attachments(Arc<Mutex<VecDeque<(ShuffleKey, u64, Bytes)>>>);

impl Attachments {
    fn get(&self, shuffle: &ShuffleKey, hash: u64) -> Option<Bytes> {
        let kept = self.0.lock();
        kept.iter().find(|it| (&it.0, it.1) == (shuffle, hash)).map(|it| it.2.clone())
    }

    fn keep(&self, shuffle: &ShuffleKey, hash: u64, bytes: &Bytes) {
        if bytes.len() <= MOST_KEPT_BYTES && self.get(shuffle, hash).is_none() {
            let mut kept = self.0.lock();
            kept.truncate(MOST_KEPT - 1);
            kept.push_front((shuffle.clone(), hash, bytes.clone()));
        }
    }
}

pub(crate) async fn attachment(
    context: &Shared<ReadContext>,
    plan: &Plan,
) -> Result<Option<Bytes>> {
    let Some(first) = plan.parts.first() else { return Ok(None) };
    let hash = |part: &Part| part.object.attachment.as_ref().map(|attachment| attachment.hash);
    if let Some(other) = plan.parts.iter().find(|part| hash(part) != hash(first)) {
        let (first, other) = (&first.object.id, &other.object.id);
        return Err(Error::invalid(format!("{first} and {other} have different schemas")));
    }
    let Some(attachment) = &first.object.attachment else { return Ok(None) };
    if let Some(bytes) = context.attachments.get(&plan.shuffle, attachment.hash) {
        return Ok(Some(bytes));
    }
    let part = Part { selection: Selection::Extents(attachment.extents.clone()), ..first.clone() };
    let plans = [Plan::of(&plan.shuffle, vec![part])];
    let mut reader = Reader::new(context, &plans, &Default::default())?;
    let missing = || first.object.id.blame(Error::corrupt("its schema is missing"));
    let bytes = Bytes::copy_from_slice(reader.next().await?.ok_or_else(missing)?.data());
    context.attachments.keep(&plan.shuffle, attachment.hash, &bytes);
    Ok(Some(bytes))
}
