//! A folder.

use async_trait::async_trait;
use tempfile::TempDir;

use super::{AWKWARD, Inspector, Place};
use crate::stores::{folder_settings, leaves};

/// `make test-fuse` puts it on a mount of its own.
pub fn place() -> Place {
    let parent = std::env::var_os("DOVETAIL_TEST_FOLDER");
    let parent = parent.map_or_else(std::env::temp_dir, Into::into);
    let folder = TempDir::with_prefix_in(AWKWARD, parent).unwrap();
    Place::new(folder_settings(folder.path()), folder)
}

#[async_trait(?Send)]
impl Inspector for TempDir {
    async fn keys(&self) -> Vec<String> {
        leaves(self.path())
    }

    async fn open_uploads(&self) -> usize {
        0
    }

    async fn cut(&self, key: &str, length: usize) {
        let file = self.path().join(key);
        let content = std::fs::read(&file).unwrap();
        // A mounted bucket may go on serving the old length of a file that is rewritten in place.
        std::fs::remove_file(&file).unwrap();
        std::fs::write(&file, &content[..length]).unwrap();
    }

    async fn delete(&self, key: &str) {
        std::fs::remove_file(self.path().join(key)).unwrap();
    }
}
