//! A prefix in a container of Azurite.

use async_trait::async_trait;
use object_store::azure::{MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::{HttpConnector, ReqwestConnector};

use super::{Inspector, Objects, Place, client_options, new_prefix, trust};

/// What `scripts/with-azurite` says of its server.
pub fn variable(name: &str) -> String {
    std::env::var(format!("DOVETAIL_TEST_AZURE_{name}"))
        .expect("this test needs Azurite: run `make test-azure`")
}

/// Its settings hold no credentials.
pub fn anonymous() -> Place {
    let [endpoint, account, container] = ["ENDPOINT", "ACCOUNT", "CONTAINER"].map(variable);
    let prefix = new_prefix();
    let mut settings = vec![
        ("root".into(), format!("abfs://{container}@{account}.dfs.core.windows.net/{prefix}/")),
        ("azure.endpoint".into(), endpoint.clone()),
    ];
    settings.extend(trust(&endpoint));
    let store = MicrosoftAzureBuilder::new()
        .with_client_options(client_options(&endpoint))
        .with_endpoint(endpoint)
        .with_account(account)
        .with_container_name(container)
        .with_access_key(variable("ACCOUNT_KEY"))
        .build()
        .unwrap();
    Place { gets_for_a_tail: 2, ..Place::new(settings, Objects { store, prefix }) }
}

pub fn azurite() -> Place {
    let mut place = anonymous();
    place.settings.push(("azure.account-key".into(), variable("ACCOUNT_KEY")));
    place
}

#[async_trait(?Send)]
impl Inspector for Objects<MicrosoftAzure> {
    async fn keys(&self) -> Vec<String> {
        Objects::keys(self).await
    }

    /// The blobs that have only staged blocks.
    async fn open_uploads(&self) -> usize {
        let [endpoint, container, token] = ["ENDPOINT", "CONTAINER", "SAS_TOKEN"].map(variable);
        let query = format!("restype=container&comp=list&include=uncommittedblobs&{token}");
        let request = http::Request::get(format!("{endpoint}/{container}?{query}"));
        let client = ReqwestConnector::default().connect(&client_options(&endpoint)).unwrap();
        let reply = client.execute(request.body(Vec::new().into()).unwrap()).await.unwrap();
        assert_eq!(reply.status(), 200);
        let all = self.mentions_in(&reply.into_body().bytes().await.unwrap());
        all - Objects::keys(self).await.len()
    }

    async fn cut(&self, key: &str, length: usize) {
        Objects::cut(self, key, length).await;
    }

    async fn delete(&self, key: &str) {
        Objects::delete(self, key).await;
    }
}
