//! Makes files and the folders above them, with the modes that their root calls for.
//!
//! The NameNode could make the folders itself, but would give each its parent's mode.

use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter;
use parking_lot::Mutex;

use super::cluster::Cluster;
use crate::store::remote::failure::{Cause, Failure};
use crate::store::sharing::{Modes, is_for_group};

/// How often a folder is made again when other clients keep removing it as empty.
const CREATE_TRIES: u32 = 100;

pub(super) struct Folders {
    /// Absolute.
    root: String,
    /// As of the last time that a folder was made.
    modes: Mutex<Option<Modes>>,
}

impl Folders {
    pub(super) fn new(root: String) -> Self {
        Self { root, modes: Mutex::default() }
    }

    pub(super) async fn create(
        &self,
        cluster: &Cluster,
        name: &str,
    ) -> Result<FileWriter, Failure> {
        let known = *self.modes.lock();
        let mut modes = match known {
            Some(modes) => modes,
            None => self.look_at_root(cluster).await?,
        };
        for _ in 0..CREATE_TRIES {
            let options = cluster.access.new_files.clone();
            let options = &WriteOptions { permission: modes.file, create_parent: false, ..options };
            let created = cluster.ask(|client| async move { client.create(name, options).await });
            if let Some(writer) = unless_missing(created.await)? {
                return Ok(writer);
            }
            modes = self.look_at_root(cluster).await?;
            self.make_above(cluster, name, modes).await?;
        }
        Err(Failure::new(Cause::Broken, "the file's folder keeps being removed"))
    }

    /// Makes the root if it is missing. HDFS gives all that is made the group of its folder.
    async fn look_at_root(&self, cluster: &Cluster) -> Result<Modes, Failure> {
        let root = self.root.as_str();
        let status = cluster.ask(|client| async move { client.get_file_info(root).await });
        let modes = match unless_missing(status.await)? {
            Some(status) => {
                let mode = u32::from(status.permission) & 0o1777;
                // There, anyone could have made the root and chosen its group.
                let is_temporary = root.starts_with("/tmp/");
                Modes::below(mode, is_for_group(mode) && !is_temporary)
            }
            None => {
                let mode = Modes::PRIVATE.folder;
                cluster.ask(|client| async move { client.mkdirs(root, mode, true).await }).await?;
                Modes::PRIVATE
            }
        };
        Ok(*self.modes.lock().insert(modes))
    }

    /// One at a time, so that each has its own mode. It stops if one is removed meanwhile.
    async fn make_above(&self, cluster: &Cluster, name: &str, modes: Modes) -> Result<(), Failure> {
        let ends = name.match_indices('/').map(|(end, _)| end);
        for (depth, end) in ends.filter(|&end| end > self.root.len()).enumerate() {
            let (folder, mode) = (&name[..end], if depth == 0 { modes.top } else { modes.folder });
            let made =
                cluster.ask(|client| async move { client.mkdirs(folder, mode, false).await });
            if unless_missing(made.await)?.is_none() {
                break;
            }
        }
        Ok(())
    }
}

fn unless_missing<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(failure) if failure.cause == Cause::NoObject => Ok(None),
        outcome => outcome.map(Some),
    }
}
