//! The certificates in `tls.ca-file`.

use std::io::Read;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::root;
use crate::base::text;

/// Ten times a system's whole bundle.
const LONGEST_FILE: u64 = 4 << 20;

/// Reads a file of PEM certificates, or one in DER, as Windows exports it.
pub(super) fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let path = root::path(text)?;
    let mut content = Vec::new();
    std::fs::File::open(&path)
        .and_then(|file| file.take(LONGEST_FILE).read_to_end(&mut content))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let pem = text::decode(&content);
    let mut found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| format!("{} holds a damaged certificate", path.display()))?;
    if found.is_empty() {
        found.push(content.into());
    }
    match RootCertStore::empty().add_parsable_certificates(found.iter().cloned()) {
        (_, 0) => Ok(found),
        _ => Err(format!(
            "{} does not hold certificates in PEM or DER; a Java trust store must be exported first",
            path.display()
        )),
    }
}
