//! HDFS and Alluxio, as their own Java clients see them.

use async_trait::async_trait;

use super::{AWKWARD, Inspector, Place};
use crate::support::java_server::ServerFolder;

pub fn hdfs() -> Place {
    let folder = ServerFolder::in_hdfs(AWKWARD);
    Place::new(folder.settings(), folder)
}

/// A root with an accent is refused there.
pub fn alluxio() -> Place {
    let folder = ServerFolder::in_alluxio(&AWKWARD.replace('é', "e"));
    Place::new(folder.settings(), folder)
}

#[async_trait(?Send)]
impl Inspector for ServerFolder {
    async fn keys(&self) -> Vec<String> {
        self.leaves()
    }

    /// An open upload is a file in HDFS and a folder in Alluxio, so it shows among the keys.
    async fn open_uploads(&self) -> usize {
        0
    }

    async fn cut(&self, key: &str, length: usize) {
        self.command("cut", &[&self.file(key), &length.to_string()]);
    }

    async fn delete(&self, key: &str) {
        self.command("delete", &[&self.file(key)]);
    }
}
