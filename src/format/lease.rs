//! The small object that a live application keeps writing. The store's time on it is the heartbeat.

use std::time::Duration;

use super::envelope::Envelope;
use super::shuffle::Application;
use super::wire::Put;
use crate::base::error::Result;
use crate::base::limits::KIB;

const ENVELOPE: Envelope = Envelope { magic: *b"DVLS", name: "lease" };
const DISPOSABLE_FIELD: u32 = 2;
const NAME_FIELD: u32 = 4;
const USER_FIELD: u32 = 6;

pub const FOLDER: &str = "leases";
/// So many renewals in a row may fail before an application counts as dead.
pub const RENEWALS_PER_TIMEOUT: u32 = 12;
/// The longest that a driver may wait before it first writes its lease.
pub const MAX_DELAY: Duration = Duration::from_secs(60);
pub const MAX_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
pub const MAX_BYTES: usize = 64 * KIB;

/// A lease has a prefix to itself, so that what a crashed write left there has an owner.
pub fn prefix(application: &str) -> String {
    format!("{FOLDER}/{application}")
}

pub fn key(application: &str) -> String {
    format!("{}/latest", prefix(application))
}

#[derive(Debug, PartialEq, Eq)]
pub struct Lease {
    pub application: Application,
    /// How long the application may be silent. The holder states it, so no sweep can shorten it.
    pub timeout: Duration,
    /// Nobody can resume the application, so any driver may delete it once it is dead.
    pub is_disposable: bool,
    pub description: Description,
}

/// What people know an application by, in its driver's own words. Either may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// The job's own name, which need not be unique.
    pub name: String,
    /// Whom the job runs for.
    pub user: String,
}

impl Lease {
    pub fn key(&self) -> String {
        key(self.application.name())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(|out| {
            self.application.write(out);
            out.varint(self.timeout.as_millis() as u64);
            if self.is_disposable {
                out.field(DISPOSABLE_FIELD, &[]);
            }
            let Description { name, user } = &self.description;
            for (tag, text) in [(NAME_FIELD, name), (USER_FIELD, user)] {
                if !text.is_empty() {
                    out.field(tag, text.as_bytes());
                }
            }
            out.end_fields();
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, |input| {
            let application = Application::read(input)?;
            let timeout = Duration::from_millis(input.varint()?);
            let (mut is_disposable, mut description) = (false, Description::default());
            input.fields(|tag, value| {
                match tag {
                    DISPOSABLE_FIELD => is_disposable = true,
                    NAME_FIELD => description.name = String::from_utf8_lossy(value.0).into(),
                    USER_FIELD => description.user = String::from_utf8_lossy(value.0).into(),
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
            Ok(Self { application, timeout, is_disposable, description })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(application: Application) -> Lease {
        let (timeout, description) = (Duration::from_secs(3600), Description::default());
        Lease { application, timeout, is_disposable: false, description }
    }

    #[test]
    fn the_golden_described_lease_opens_and_is_what_is_written() {
        let golden = include_bytes!("../../tests/golden/v1/described/lease");
        let description = Description { name: "Données du jour".into(), user: "ann".into() };
        let application = Application::new("golden", 0x0123_4567_89ab_cdef, 16);
        let lease = Lease { description, ..plain(application) };
        assert_eq!(lease.to_bytes(), golden);
        assert_eq!(Lease::from_bytes(golden).unwrap(), lease);
    }

    #[test]
    fn the_golden_disposable_lease_opens_and_is_what_is_written() {
        let golden = include_bytes!("../../tests/golden/v1/disposable/lease");
        let application = Application::disposable("golden", 0x0123_4567, 16);
        assert!(Application::is_disposable(application.name()));
        assert!(!Application::is_disposable("golden-0123456789abcdef"));
        let lease = Lease { is_disposable: true, ..plain(application) };
        assert_eq!(lease.to_bytes(), golden);
        assert_eq!(Lease::from_bytes(golden).unwrap(), lease);
    }

    #[test]
    fn the_golden_lease_opens_and_is_what_is_written() {
        let golden = include_bytes!("../../tests/golden/v1/lease/lease");
        let application = Application::new("golden", 0x0123_4567_89ab_cdef, 16);
        let lease = plain(application);
        assert_eq!(lease.key(), "leases/golden-0123456789abcdef/latest");
        assert_eq!(lease.to_bytes(), golden);
        assert_eq!(Lease::from_bytes(golden).unwrap(), lease);
        for place in 0..golden.len() {
            let mut damaged = *golden;
            damaged[place] ^= 1;
            assert!(Lease::from_bytes(&damaged).is_err());
            assert!(Lease::from_bytes(&golden[..place]).is_err());
        }
    }
}
