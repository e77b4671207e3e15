//! The places where a cluster can have its root.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::cluster::{Recipe, files_in, scratch};
use crate::{http, until};

pub enum Store {
    Folder(TempDir),
    /// A prefix in the bucket of `scripts/with-minio`.
    Minio(&'static str),
    /// The S3 test server with a cloud's latencies. It ends when its input closes.
    Cloud {
        _server: Child,
        address: String,
    },
}

pub fn variable(name: &str) -> String {
    env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: use the targets in mk/ballista.mk"))
}

impl Store {
    pub fn folder() -> Self {
        Self::Folder(scratch())
    }

    pub fn cloud() -> Self {
        let mut command = Command::new(variable("DOVETAIL_TEST_CLOUD_STORE"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let endpoint =
            BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self::Cloud { _server: server, address: endpoint.replace("http://", "") }
    }

    pub fn recipe(&self) -> Recipe {
        let on_s3 = |prefix: &str, endpoint: String| {
            vec![
                format!("root=s3://shuffle/{prefix}"),
                format!("s3.endpoint={endpoint}"),
                "s3.access-key=dovetail-test".into(),
                "s3.secret-key=dovetail-test-secret".into(),
            ]
        };
        let dovetail = match self {
            Self::Folder(folder) => vec![format!("root={}", folder.path().display())],
            Self::Minio(prefix) => on_s3(prefix, variable("DOVETAIL_TEST_S3_ENDPOINT")),
            Self::Cloud { address, .. } => on_s3("root", format!("http://{address}")),
        };
        Recipe { dovetail, ..Recipe::default() }
    }

    pub fn objects(&self) -> Vec<PathBuf> {
        match self {
            Self::Folder(folder) => files_in(folder.path()),
            Self::Minio(prefix) => files_in(
                &PathBuf::from(variable("DOVETAIL_TEST_S3_DATA_DIR")).join("shuffle").join(prefix),
            ),
            Self::Cloud { .. } => self.control("keys").lines().map(PathBuf::from).collect(),
        }
    }

    pub async fn becomes_empty(&self) {
        until("the root is empty", async || self.objects().is_empty()).await;
    }

    /// Empty for all but the test server.
    pub fn control(&self, command: &str) -> String {
        let Self::Cloud { address, .. } = self else { return String::new() };
        http::request("GET", address, &format!("/_control/{command}")).unwrap()
    }
}
