//! Reads `fs.azure.*` for one container, as Hadoop's ABFS and WASB connectors do.

use super::{CREDENTIAL_STORES, Found, Mapping, simple_name};

const ALL: &str = "fs.azure.";
const USUAL_TOKEN_FILE: &str = "/var/run/secrets/azure/tokens/azure-identity-token";

struct Azure<'a> {
    hadoop: &'a Mapping<'a>,
    is_wasb: bool,
    container: &'a str,
    /// The account's host as the root gives it, then its twin: a key opens both.
    hosts: [String; 2],
}

pub(super) fn add(hadoop: &Mapping<'_>, scheme: &str, authority: &str) {
    let given = hadoop.given.get("azure.account").map_or("", String::as_str);
    let (container, named) = authority.split_once('@').unwrap_or((authority, given));
    let (account, domain) = named.split_once('.').unwrap_or((named, "dfs.core.windows.net"));
    let host = format!("{account}.{domain}");
    let twin = match host.contains(".dfs.") {
        true => host.replace(".dfs.", ".blob."),
        false => host.replace(".blob.", ".dfs."),
    };
    let azure =
        Azure { hadoop, is_wasb: scheme.starts_with("wasb"), container, hosts: [host, twin] };
    if let Some(endpoint) = azure.get("abfs.endpoint") {
        let is_plain = hadoop.first(["fs.azure.always.use.https"]).is_some_and(|it| it.is("false"));
        let url = endpoint.with_value(format!("{}/{account}", endpoint.value));
        hadoop.put("azure.endpoint", url.with_scheme(scheme == "abfss" || !is_plain));
    }
    match azure.get("account.auth.type").filter(|kind| !azure.is_wasb && !kind.is("SharedKey")) {
        None => azure.add_key(),
        Some(kind) if kind.is("SAS") => hadoop.put("azure.sas-token", azure.signature(&kind)),
        Some(kind) if kind.is("OAuth") => azure.add_oauth(&kind),
        Some(kind) => hadoop.put("azure.account-key", kind.unsupported(&kind.value)),
    }
}

impl Azure<'_> {
    fn get(&self, name: &str) -> Option<Found> {
        self.of_account(name).or_else(|| self.hadoop.first([[ALL, name].concat()]))
    }

    fn of_account(&self, name: &str) -> Option<Found> {
        self.hadoop.first(self.hosts.iter().map(|host| format!("{ALL}{name}.{host}")))
    }

    fn secret(&self, name: &str) -> Option<Found> {
        self.get(name).or_else(|| Some(self.hadoop.first([CREDENTIAL_STORES])?.hiding_keys()))
    }

    fn required(&self, name: &str, by: &Found) -> Found {
        self.secret(name).unwrap_or_else(|| by.with_problem(format!("needs {ALL}{name}")))
    }

    /// The refusal of a provider that is not the usual one.
    fn other_provider(&self, name: &str, usual: &str) -> Option<Found> {
        let provider = self.get(name).filter(|provider| simple_name(&provider.value) != usual)?;
        Some(provider.unsupported(&provider.value))
    }

    fn add_key(&self) {
        let signature = self.of_account(&format!("sas.{}", self.container));
        if signature.is_some() && (self.is_wasb || self.get("account.key").is_none()) {
            return self.hadoop.put("azure.sas-token", signature);
        }
        let other = self.other_provider("account.keyprovider", "SimpleKeyProvider");
        self.hadoop.put("azure.account-key", other.or_else(|| self.secret("account.key")));
    }

    fn signature(&self, kind: &Found) -> Found {
        let of_container = format!("{ALL}sas.fixed.token.{}.{}", self.container, self.hosts[0]);
        self.other_provider("sas.token.provider.type", "FixedSASTokenProvider")
            .or_else(|| self.hadoop.first([of_container]))
            .unwrap_or_else(|| self.required("sas.fixed.token", kind))
    }

    fn add_oauth(&self, kind: &Found) {
        let hadoop = self.hadoop;
        let Some(provider) = self.get("account.oauth.provider.type") else {
            let problem = format!("needs {ALL}account.oauth.provider.type");
            return hadoop.put("azure.client-id", kind.with_problem(problem));
        };
        let optional = |name| self.get(&format!("account.oauth2.{name}"));
        let required = |name| self.required(&format!("account.oauth2.{name}"), &provider);
        match simple_name(&provider.value) {
            "ClientCredsTokenProvider" => {
                hadoop.put("azure.client-id", required("client.id"));
                hadoop.put("azure.client-secret", required("client.secret"));
                self.add_token_service(required("client.endpoint"));
            }
            "WorkloadIdentityTokenProvider" => {
                let usual = provider.with_value(USUAL_TOKEN_FILE);
                hadoop.put("azure.token-file", optional("token.file").unwrap_or(usual));
                hadoop.put("azure.client-id", required("client.id"));
                hadoop.put("azure.tenant-id", required("msi.tenant"));
                hadoop.put("azure.authority", optional("msi.authority"));
            }
            "MsiTokenProvider" => {
                hadoop.put("azure.identity", provider.with_value("machine"));
                hadoop.put("azure.client-id", optional("client.id"));
                hadoop.put("azure.identity-endpoint", optional("msi.endpoint"));
            }
            _ => hadoop.put("azure.client-id", provider.unsupported(&provider.value)),
        }
    }

    fn add_token_service(&self, url: Found) {
        let tenant = match url.value.splitn(6, '/').collect::<Vec<_>>()[..] {
            [scheme, "", host, tenant, "oauth2", _] => {
                self.hadoop.put("azure.authority", url.with_value(format!("{scheme}//{host}")));
                url.with_value(tenant)
            }
            _ if url.problem.is_some() => url.clone(),
            _ => url.with_problem("is not https://HOST/TENANT/oauth2/token"),
        };
        self.hadoop.put("azure.tenant-id", tenant);
    }
}
