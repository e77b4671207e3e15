//! A tracker's whole table, and its bytes.

use std::collections::BTreeSet;

use super::envelope::Envelope;
use super::location::Location;
use super::pack::Pack;
use super::shuffle::{Application, Shuffle};
use super::wire::{Input, Parsed, Put};
use crate::base::crc;
use crate::base::error::Result;
use crate::base::limits::{self, MAX_MESSAGE_BYTES};

/// The folder of a root that holds the saved ones.
pub const FOLDER: &str = "snapshots";
/// How the names start that can lie beside a saved one while it is replaced.
pub const SPARE: &str = "spare-";
pub const CLAIM: &str = "claim-";
/// The end of its fields, and the envelope's checksum.
const END_BYTES: usize = 1 + 4;
const ENVELOPE: Envelope = Envelope { magic: *b"DVSN", name: "snapshot" };
const SIGNATURE_FIELD: u32 = 6;
const PACKS_FIELD: u32 = 2;
const LABEL_FIELD: u32 = 4;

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
pub struct Snapshot {
    pub application: Application,
    /// See [`label_checksum`]. The first release wrote none.
    pub label_checksum: Option<u32>,
    pub shuffles: Vec<(Shuffle, Vec<MapOutput>)>,
    pub packs: Vec<Pack>,
}

/// Tells apart labels that give the same start of a name, such as `Job` and `job`.
pub fn label_checksum(label: &str) -> u32 {
    crc::of(label.as_bytes())
}

impl Snapshot {
    /// Whether this is the application's name, or the label that it was started with.
    pub fn is_of(&self, wanted: &str) -> bool {
        let name = self.application.name();
        name == wanted
            || name.rsplit_once('-').is_some_and(|(stem, _)| stem == Application::stem(wanted))
                && self.label_checksum.is_none_or(|own| own == label_checksum(wanted))
    }

    /// The ids of the roots in which it has outputs.
    pub fn roots(&self) -> BTreeSet<u32> {
        let outputs = self.shuffles.iter().flat_map(|(_, outputs)| outputs);
        outputs.map(|output| output.location.0.root).collect()
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let shuffles = self.shuffles.iter().map(|(shuffle, outputs)| (shuffle, outputs.iter()));
        Self::encode(&self.application, self.label_checksum, shuffles, &Vec::from_iter(&self.packs))
    }

    pub fn encode<'a, O: ExactSizeIterator<Item = &'a MapOutput>>(
        application: &Application,
        label_checksum: Option<u32>,
        shuffles: impl ExactSizeIterator<Item = (&'a Shuffle, O)>,
        packs: &[&Pack],
    ) -> Result<Vec<u8>> {
        let bytes = ENVELOPE.seal(|out| {
            application.write(out);
            out.count(shuffles.len());
            for (shuffle, outputs) in shuffles {
                shuffle.write(out);
                out.count(outputs.len());
                for MapOutput { location, metadata } in outputs {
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
            if let Some(checksum) = label_checksum {
                out.field(LABEL_FIELD, &checksum.to_le_bytes());
            }
            out.end_fields();
        });
        limits::check("bytes in a snapshot", bytes.len(), MAX_MESSAGE_BYTES)?;
        Ok(bytes)
    }

    /// As far as the bytes go, so that one that was cut short is still known.
    pub fn has_magic(bytes: &[u8]) -> bool {
        bytes.starts_with(&ENVELOPE.magic) || ENVELOPE.magic.starts_with(bytes)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, |input| {
            let application = Application::read(input)?;
            let shuffles = input.list(|input| Ok((Shuffle::read(input)?, input.list(output)?)))?;
            let (mut packs, mut label_checksum) = (Vec::new(), None);
            input.fields(|tag, mut value| {
                match tag {
                    PACKS_FIELD => packs = value.list(Pack::read)?,
                    LABEL_FIELD => label_checksum = Some(value.fixed32()?),
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
            Ok(Self { application, label_checksum, shuffles, packs })
        })
    }
}

/// Adds a last field to an encoded snapshot: the signature of all the bytes before it.
pub fn with_signature(bytes: &[u8], sign: impl FnOnce(&[u8]) -> [u8; 32]) -> Result<Vec<u8>> {
    let signed = &bytes[..bytes.len() - END_BYTES];
    let bytes = ENVELOPE.seal(|out| {
        out.extend_from_slice(&signed[out.len()..]);
        out.field(SIGNATURE_FIELD, &sign(signed));
        out.end_fields();
    });
    limits::check("bytes in a snapshot", bytes.len(), MAX_MESSAGE_BYTES)?;
    Ok(bytes)
}

/// What is signed of an encoded snapshot, and its signature, if it seems to end in one.
pub fn split_signature(bytes: &[u8]) -> Option<(&[u8], &[u8; 32])> {
    let (rest, signature) = bytes.split_last_chunk::<END_BYTES>()?.0.split_last_chunk()?;
    Some((rest.strip_suffix(&[SIGNATURE_FIELD as u8, 32])?, signature))
}

fn output(input: &mut Input<'_>) -> Parsed<MapOutput> {
    Ok(MapOutput { location: Location::read(input)?, metadata: input.string()?.to_vec() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_golden_snapshots_say_whose_they_are() {
        let golden = include_bytes!("../../tests/golden/v1/labelled/snapshot");
        let snapshot = Snapshot::decode(golden).unwrap();
        assert_eq!(snapshot.to_bytes().unwrap(), golden);
        assert!(snapshot.is_of("Golden") && snapshot.is_of("golden-0123456789abcdef"));
        assert!(!snapshot.is_of("golden") && !snapshot.is_of("golden-0123456789abcdee"));

        let first =
            Snapshot::decode(include_bytes!("../../tests/golden/v1/packs/snapshot")).unwrap();
        assert!(first.is_of("test") && first.is_of("Test") && !first.is_of("tes"));
    }
}
