//! The ways to get a token from Microsoft Entra ID.

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

use crate::settings::Secret;
use crate::store::remote::expiring::Issued;
use crate::store::remote::failure::Failure;
use crate::store::remote::oauth::{self, Call, Tokens};
use crate::store::remote::transport::Transport;

/// The same in all of Azure's clouds.
const RESOURCE: &str = "https://storage.azure.com/";
const SCOPE: &str = "https://storage.azure.com/.default";
const ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

#[derive(Debug)]
pub(super) enum Identity {
    Principal {
        url: Url,
        client_id: String,
        secret: Secret,
    },
    /// Kubernetes keeps a fresh token in the file.
    Workload {
        url: Url,
        client_id: String,
        file: PathBuf,
    },
    /// A virtual machine's, or with the header, that of an App Service or a Container App.
    Managed {
        url: Url,
        client_id: Option<String>,
        header: Option<Secret>,
    },
}

impl Identity {
    pub(super) fn into_tokens(self, transport: Arc<Transport>) -> Tokens {
        let source = Arc::new((self, transport));
        Tokens::new(move || {
            let source = source.clone();
            async move {
                let (identity, transport) = &*source;
                identity.fetch(transport).await.map_err(|failure| identity.explain(failure))
            }
        })
    }

    async fn fetch(&self, transport: &Transport) -> Result<Issued<Secret>, Failure> {
        let sign_in = |url: &Url, client_id: &str, proof: &[(&str, &str)]| {
            let fields =
                [("grant_type", "client_credentials"), ("scope", SCOPE), ("client_id", client_id)];
            Call::form(url.clone(), &[&fields[..], proof].concat())
        };
        let call = match self {
            Self::Principal { url, client_id, secret } => {
                let secret = secret.reveal();
                sign_in(url, client_id, &[("client_secret", secret)]).hiding(secret)
            }
            Self::Workload { url, client_id, file } => {
                let token = oauth::read_token_file(file).await?;
                let proof = [("client_assertion_type", ASSERTION), ("client_assertion", &token)];
                sign_in(url, client_id, &proof).hiding(&token)
            }
            Self::Managed { url, client_id, header } => {
                let mut url = url.clone();
                let version = if header.is_some() { "2019-08-01" } else { "2018-02-01" };
                url.query_pairs_mut()
                    .extend_pairs([("api-version", version), ("resource", RESOURCE)])
                    .extend_pairs(client_id.iter().map(|id| ("client_id", id)));
                match header.as_ref().map(Secret::reveal) {
                    Some(secret) => {
                        Call::get(url).header("x-identity-header", secret).hiding(secret)
                    }
                    // The metadata service gives these while it is being updated.
                    None => Call::get(url).header("metadata", "true").outlasting(&[404, 410]),
                }
            }
        };
        call.token(transport).await
    }

    fn explain(&self, Failure { cause, message, .. }: Failure) -> Failure {
        let name = match self {
            Self::Principal { .. } => "the service principal",
            Self::Workload { .. } => "the workload identity",
            Self::Managed { .. } => "the managed identity (used since no key or secret is set)",
        };
        Failure::new(cause, format!("cannot get an Azure token for {name}: {message}"))
    }
}
