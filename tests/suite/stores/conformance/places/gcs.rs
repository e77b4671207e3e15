//! A prefix in the mock of Google Cloud Storage.

use async_trait::async_trait;
use serde_json::json;
use tempfile::NamedTempFile;

use super::{Inspector, Place, new_prefix};
use crate::support::gcs::{BUCKET, GcsServer};
use crate::support::oauth::TokenService;

struct Mock {
    server: GcsServer,
    /// Ends in a slash.
    prefix: String,
    _credentials: (TokenService, NamedTempFile),
}

pub fn mock() -> Place {
    let (tokens, file) = (TokenService::start(), NamedTempFile::new().unwrap());
    let user = json!({
        "type": "authorized_user", "token_uri": tokens.web.url,
        "client_id": "id", "client_secret": "secret", "refresh_token": "refresh",
    });
    std::fs::write(&file, user.to_string()).unwrap();
    let (server, prefix) = (GcsServer::start(&tokens), new_prefix() + "/");
    let settings = vec![
        ("root".into(), format!("gs://{BUCKET}/{prefix}")),
        ("gcs.endpoint".into(), server.web.url.clone()),
        ("gcs.credentials-file".into(), file.path().to_str().unwrap().into()),
    ];
    Place::new(settings, Mock { server, prefix, _credentials: (tokens, file) })
}

#[async_trait(?Send)]
impl Inspector for Mock {
    async fn keys(&self) -> Vec<String> {
        let bucket = self.server.bucket.lock();
        bucket.objects.keys().map(|name| name.strip_prefix(&self.prefix).unwrap().into()).collect()
    }

    async fn open_uploads(&self) -> usize {
        self.server.bucket.lock().uploads.len()
    }

    async fn cut(&self, key: &str, length: usize) {
        let name = format!("{}{key}", self.prefix);
        self.server.bucket.lock().objects.get_mut(&name).unwrap().truncate(length);
    }

    async fn delete(&self, key: &str) {
        self.server.bucket.lock().objects.remove(&format!("{}{key}", self.prefix)).unwrap();
    }
}
