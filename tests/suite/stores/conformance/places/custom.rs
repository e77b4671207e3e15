//! A store that the caller plugs in.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Inspector, Objects, Place, new_prefix};
use crate::support::plugged::Plugged;

pub fn place() -> Place {
    let (store, prefix) = (Arc::new(Plugged::default()), new_prefix());
    let settings = vec![("root".into(), format!("custom://plugged/{prefix}"))];
    let place = Place::new(settings, Objects { store: store.clone(), prefix });
    Place { plugged: Some(store), gets_for_a_tail: 2, ..place }
}

#[async_trait(?Send)]
impl Inspector for Objects<Arc<Plugged>> {
    async fn keys(&self) -> Vec<String> {
        Objects::keys(self).await
    }

    async fn open_uploads(&self) -> usize {
        self.store.open_uploads()
    }

    async fn cut(&self, key: &str, length: usize) {
        Objects::cut(self, key, length).await;
    }

    async fn delete(&self, key: &str) {
        Objects::delete(self, key).await;
    }
}
