//! What `encryption.key` vouches for, beside blocks.
//!
//! A footer is signed, and lists the digests of its index's pages, which say exactly which blocks
//! there are. A snapshot is signed whole. So nothing that is read from a root is taken on trust.

use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::base::random;
use crate::codec::{Cipher, MasterKey, Signer};
use crate::format::digest;
use crate::format::footer::Footer;
use crate::format::object::{Encryption, Object};
use crate::format::shuffle::{Application, Shuffle};
use crate::format::snapshot::{self, Snapshot};

const OTHER_KEY: &str = "it was encrypted with a different `encryption.key`";

/// The keys of one new object or trace.
pub(crate) fn start(master: &MasterKey) -> Result<(Encryption, Cipher)> {
    let salt = random::bytes()?;
    let cipher = Cipher::new(master, &salt);
    Ok((Encryption { salt, key_check: cipher.key_check(), is_signed: true }, cipher))
}

/// `None` if `master` is not the key that was used.
pub(crate) fn resume(master: &MasterKey, encryption: &Encryption) -> Option<Cipher> {
    let derive = if encryption.is_signed { Cipher::new } else { Cipher::of_unsigned_form };
    Some(derive(master, &encryption.salt)).filter(|it| it.key_check() == encryption.key_check)
}

/// What opens an object's blocks. A client with a key reads only what that key encrypted.
pub(crate) fn cipher_for(master: Option<&MasterKey>, object: &Object) -> Result<Option<Cipher>> {
    let cipher = match (master, &object.encryption) {
        (None, None) => Ok(None),
        (None, Some(_)) => Err("it is encrypted, and `encryption.key` is not set"),
        // Else whoever can write to the store could feed records to an encrypted job.
        (Some(_), None) => Err("it is not encrypted, but `encryption.key` is set"),
        (Some(master), Some(encryption)) => resume(master, encryption).map(Some).ok_or(OTHER_KEY),
    };
    cipher.map_err(Error::denied)
}

/// Checks that an output of `shuffle` is as a holder of the key wrote it.
pub(crate) fn check_output(master: &MasterKey, shuffle: &Shuffle, footer: &Footer) -> Result<()> {
    cipher_for(Some(master), &footer.object)?;
    if footer.signature.is_none() && !shuffle.takes_unsigned_outputs {
        return Err(Error::corrupt("its footer is not signed, as all of this shuffle's must be"));
    }
    check_signature(master, footer)
}

/// Passes a footer of the form that has no signature.
pub(crate) fn check_signature(master: &MasterKey, footer: &Footer) -> Result<()> {
    if let (Some(signature), Some(encryption)) = (&footer.signature, &footer.object.encryption)
        && !Signer::new(master, &encryption.salt).accepts(&footer.signed_bytes(), signature)
    {
        return Err(Error::corrupt("its footer fails authentication"));
    }
    Ok(())
}

/// Signs an encoded snapshot of `application`, if there is a key.
pub(crate) fn sign_snapshot(
    master: Option<&MasterKey>,
    application: &Application,
    bytes: Vec<u8>,
) -> Result<Vec<u8>> {
    let Some(master) = master else { return Ok(bytes) };
    snapshot::with_signature(&bytes, |signed| snapshot_signer(master, application).sign(signed))
}

/// Checks a snapshot that is to be acted on. With a key, its `bytes` must be signed, unless all in
/// it is of the form that had no signature.
pub(crate) fn check_snapshot(
    master: Option<&MasterKey>,
    decoded: &Snapshot,
    bytes: &[u8],
) -> Result<()> {
    let Some(master) = master else { return Ok(()) };
    let signer = snapshot_signer(master, &decoded.application);
    let is_authentic = snapshot::split_signature(bytes)
        .is_some_and(|(signed, signature)| signer.accepts(signed, signature));
    if is_authentic || is_of_unsigned_form(decoded) {
        return Ok(());
    }
    Err(Error::denied("the snapshot was not made with this `encryption.key`, or has been changed"))
}

/// Whether a snapshot has a signature, by any key. Other bytes can look like one, but only a real
/// one is left out when the snapshot is encoded again.
pub(crate) fn is_signed(decoded: &Snapshot, bytes: &[u8]) -> bool {
    snapshot::split_signature(bytes).is_some()
        && decoded.to_bytes().is_ok_and(|unsigned| unsigned.len() < bytes.len())
}

/// The random end of a new application's name. With a key, it also says that every snapshot of
/// the application is signed, which a forger cannot take back without changing the name.
pub(crate) fn name_nonce(master: Option<&MasterKey>) -> Result<u64> {
    let nonce = random::nonce()?;
    Ok(if master.is_some() { with_signing_check(nonce) } else { nonce })
}

fn with_signing_check(nonce: u64) -> u64 {
    let high = (nonce >> 32) as u32;
    u64::from(high) << 32 | u64::from(crc::of(&high.to_le_bytes()))
}

fn always_signs(application: &Application) -> bool {
    let nonce = application.name().rsplit('-').next().unwrap_or_default();
    u64::from_str_radix(nonce, 16).is_ok_and(|nonce| nonce == with_signing_check(nonce))
}

fn snapshot_signer(master: &MasterKey, application: &Application) -> Signer {
    Signer::new(master, &digest::of(application.name().as_bytes()))
}

fn is_of_unsigned_form(snapshot: &Snapshot) -> bool {
    !always_signs(&snapshot.application)
        && snapshot.packs.iter().all(|pack| pack.digests.is_none())
        && snapshot.shuffles.iter().all(|(shuffle, outputs)| {
            shuffle.takes_unsigned_outputs
                && outputs.iter().all(|output| output.location.0.footer.signature.is_none())
        })
}
