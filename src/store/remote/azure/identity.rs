//! The ways to get a token from Microsoft Entra ID.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use reqsign_azure_storage::{
    ClientSecretCredentialProvider, Credential, ImdsCredentialProvider,
    WorkloadIdentityCredentialProvider,
};
use reqsign_core::{ProvideCredential, StaticEnv};
use url::Url;

use crate::settings::Secret;
use crate::store::remote::attempt::Attempt;
use crate::store::remote::bearer::{self, Tokens};
use crate::store::remote::expiring::Issued;
use crate::store::remote::failure::Failure;
use crate::store::remote::transport::Transport;

#[derive(Debug)]
pub(super) enum Identity {
    Principal(Application, Secret),
    /// Kubernetes keeps a fresh token in the file.
    Workload(Application, PathBuf),
    /// A virtual machine's, or with the header, that of an App Service or a Container App.
    Managed {
        url: Url,
        client_id: Option<String>,
        header: Option<Secret>,
    },
}

#[derive(Debug)]
pub(super) struct Application {
    pub authority: String,
    pub tenant_id: String,
    pub client_id: String,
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

    async fn fetch(&self, transport: &Arc<Transport>) -> Result<Issued<Secret>, Failure> {
        let attempt = Attempt::new(transport);
        let credential = match self {
            Self::Principal(application, secret) => {
                let provider = ClientSecretCredentialProvider::new()
                    .with_authority_host(&application.authority)
                    .with_tenant_id(&application.tenant_id)
                    .with_client_id(&application.client_id)
                    .with_client_secret(secret.reveal());
                attempt.ask(&provider).await?
            }
            Self::Workload(application, file) => {
                let provider = WorkloadIdentityCredentialProvider::new()
                    .with_authority_host(&application.authority)
                    .with_tenant_id(&application.tenant_id)
                    .with_client_id(&application.client_id)
                    .with_federated_token_file(file.to_string_lossy());
                attempt.ask(&provider).await?
            }
            Self::Managed { url, client_id, header } => {
                // The provider takes these two only as variables.
                let mut envs = HashMap::new();
                envs.extend(client_id.clone().map(|id| ("AZURE_CLIENT_ID".into(), id)));
                let attempt = if let Some(header) = header {
                    envs.insert("AZURE_MSI_SECRET".into(), header.reveal().to_owned());
                    // App Service has its own version of the protocol.
                    attempt.rerouting(|url| Some(url.replace("=2018-02-01", "=2019-08-01")))
                } else {
                    // The metadata service gives these while it is being updated.
                    attempt.outlasting(&[404, 410])
                };
                let context = attempt.context().with_env(StaticEnv { home_dir: None, envs });
                let provider = ImdsCredentialProvider::new().with_endpoint(url.as_str());
                attempt.explain(provider.provide_credential(&context).await)?
            }
        };
        bearer::issued(match credential {
            Credential::BearerToken { token, expires_in } => Some((token, expires_in)),
            _ => None,
        })
    }

    fn explain(&self, Failure { cause, message, .. }: Failure) -> Failure {
        let name = match self {
            Self::Principal(..) => "the service principal",
            Self::Workload(..) => "the workload identity",
            Self::Managed { .. } => "the managed identity (used since no key or secret is set)",
        };
        Failure::new(cause, format!("cannot get an Azure token for {name}: {message}"))
    }
}
