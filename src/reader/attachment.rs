//! Reads the record that describes all the others, such as an Arrow schema.

use bytes::Bytes;

use super::ReadContext;
use super::Reader;
use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::format::plan::{Part, Plan, Selection};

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
    let part = Part { selection: Selection::Extents(attachment.extents.clone()), ..first.clone() };
    let plan = Plan::of(&plan.shuffle, vec![part]);
    match Reader::new(context, &[plan], &Default::default())?.next().await? {
        Some(records) => Ok(Some(Bytes::copy_from_slice(records.data()))),
        None => Err(first.object.id.blame(Error::corrupt("its schema is missing"))),
    }
}
