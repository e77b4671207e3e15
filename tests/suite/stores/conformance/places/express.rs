//! A prefix in the mock of a directory bucket.

use async_trait::async_trait;

use super::{Inspector, Place, new_prefix};
use crate::support::express::ExpressServer;

struct Mock {
    server: ExpressServer,
    /// Ends in a slash.
    prefix: String,
}

pub fn mock() -> Place {
    let (server, prefix) = (ExpressServer::start(), new_prefix() + "/");
    Place::new(server.settings(&prefix), Mock { server, prefix })
}

#[async_trait(?Send)]
impl Inspector for Mock {
    async fn keys(&self) -> Vec<String> {
        let bucket = self.server.bucket.lock();
        bucket.objects.keys().map(|key| key.strip_prefix(&self.prefix).unwrap().into()).collect()
    }

    async fn open_uploads(&self) -> usize {
        self.server.bucket.lock().uploads.len()
    }

    async fn cut(&self, key: &str, length: usize) {
        let key = format!("{}{key}", self.prefix);
        self.server.bucket.lock().objects.get_mut(&key).unwrap().truncate(length);
    }

    async fn delete(&self, key: &str) {
        self.server.bucket.lock().objects.remove(&format!("{}{key}", self.prefix)).unwrap();
    }
}
