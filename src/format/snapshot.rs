//! A tracker's whole table, and its bytes.

use std::collections::BTreeMap;

use super::envelope::Envelope;
use super::location::Location;
use super::pack::Pack;
use super::shuffle::{Application, Shuffle};
use super::wire::{Input, Parsed, Put};
use crate::error::Result;
use crate::limits::{self, MAX_MESSAGE_BYTES};

/// The folder of a root that holds the saved ones.
pub(crate) const FOLDER: &str = "snapshots";
const ENVELOPE: Envelope = Envelope { magic: *b"DVSN", name: "snapshot" };
const PACKS_FIELD: u32 = 2;

/// A map's registered output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MapOutput {
    /// Where it is.
    pub location: Location,
    /// What the caller registered with it.
    pub metadata: Vec<u8>,
}

/// A parsed snapshot. Whether its outputs fit their shuffles is for the tracker to check.
pub(crate) struct Snapshot {
    pub application: Application,
    pub shuffles: Vec<(Shuffle, Vec<MapOutput>)>,
    pub packs: Vec<Pack>,
}

impl Snapshot {
    pub(crate) fn encode<'a>(
        application: &Application,
        shuffles: impl ExactSizeIterator<Item = (&'a Shuffle, &'a BTreeMap<u32, MapOutput>)>,
        packs: &[&Pack],
    ) -> Result<Vec<u8>> {
        let bytes = ENVELOPE.seal(|out| {
            application.write(out);
            out.count(shuffles.len());
            for (shuffle, outputs) in shuffles {
                shuffle.write(out);
                out.count(outputs.len());
                for MapOutput { location, metadata } in outputs.values() {
                    location.write(out);
                    out.string(metadata);
                }
            }
            if !packs.is_empty() {
                let mut value = Vec::new();
                value.count(packs.len());
                packs.iter().for_each(|pack| pack.write(&mut value));
                out.field(PACKS_FIELD, &value);
            }
            out.end_fields();
        });
        limits::check("bytes in a snapshot", bytes.len(), MAX_MESSAGE_BYTES)?;
        Ok(bytes)
    }

    /// As far as the bytes go, so that one that was cut short is still known.
    pub(crate) fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(&ENVELOPE.magic) || ENVELOPE.magic.starts_with(bytes)
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, |input| {
            let application = Application::read(input)?;
            let shuffles = input.list(|input| Ok((Shuffle::read(input)?, input.list(output)?)))?;
            let mut packs = Vec::new();
            input.fields(|tag, mut value| {
                if tag == PACKS_FIELD {
                    packs = value.list(Pack::read)?;
                }
                Ok(tag == PACKS_FIELD)
            })?;
            Ok(Self { application, shuffles, packs })
        })
    }
}

fn output(input: &mut Input<'_>) -> Parsed<MapOutput> {
    Ok(MapOutput { location: Location::read(input)?, metadata: input.string()?.to_vec() })
}
