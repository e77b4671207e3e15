//! The settings file. Any line may hold a secret, so the errors here quote none.

mod escapes;
mod lines;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_SETTINGS_FILE_BYTES;
pub(super) use escapes::unescape;
pub(super) use lines::is_continued;
pub use lines::{Line, parse};

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = MAX_SETTINGS_FILE_BYTES as u64 + 1;
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map_err(|error| {
        Error::in_settings(&["settings-file"], format!(
            "the setting `settings-file` names {}, which cannot be read on this machine: {error}",
            path.display()
        ))
    })?;
    if bytes.len() > MAX_SETTINGS_FILE_BYTES {
        return Err(Error::in_settings(
            &["settings-file"],
            format!(
                "the setting `settings-file` names {}, which is over the limit of \
             {MAX_SETTINGS_FILE_BYTES} bytes",
                path.display()
            ),
        ));
    }
    Ok(bytes)
}
