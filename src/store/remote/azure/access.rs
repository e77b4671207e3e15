//! A container's address and credentials: from the settings first, then from `AZURE_*` variables.

use url::Url;

use super::identity::{Application, Identity};
use crate::base::error::{Error, Result};
use crate::settings::{
    AzureAccount, AzureContainer, AzureSecret, AzureSettings, Secret, is_azure_host,
    parse_endpoint, path_of_secret,
};
use crate::store::remote::variables::Variables;

const PUBLIC_AUTHORITY: &str = "https://login.microsoftonline.com";
const METADATA_SERVICE: &str = "http://169.254.169.254";

pub(super) struct Access {
    pub account: String,
    /// The container follows it after a slash.
    pub endpoint: Url,
    pub credentials: Credentials,
}

#[derive(Debug)]
pub(super) enum Credentials {
    Secret(AzureSecret),
    Identity(Identity),
}

impl Access {
    pub(super) fn resolve(
        container: &AzureContainer,
        settings: &AzureSettings,
        variables: &Variables<'_>,
    ) -> Result<Self> {
        let given = &settings.account;
        let named = (container.account().map(Into::into))
            .or_else(|| given.name.clone())
            .or_else(|| AzureAccount::name_in(given.endpoint.as_ref()?));
        let is_specific = given.secret.is_some() || given.endpoint.is_some();
        if let (Some(root), Some(set)) = (&named, &given.name)
            && root != set
            && is_specific
        {
            return Err(Error::invalid(format!(
                "the root is in the account {root}, but the `azure.*` settings are for {set}"
            )));
        }
        let mut found = account_in(variables, given.secret.is_none() && !names_identity(settings))?;
        // What the environment holds for one account is not sent to another.
        let is_tied = found.name.is_some() || found.endpoint.is_some();
        if named.is_some() && is_tied && named != found.name {
            found = AzureAccount::default();
        }
        let account = named.or(found.name).ok_or_else(|| {
            Error::invalid(
                "no account is named: set `azure.account`, or write the root as \
                 abfss://container@account.dfs.core.windows.net/prefix",
            )
        })?;
        let endpoint = given.endpoint.clone().or(found.endpoint);
        let is_azure =
            endpoint.as_ref().is_none_or(|url| url.host_str().is_some_and(is_azure_host));
        let endpoint = endpoint.map_or_else(|| container.endpoint(&account), Ok)?;
        let credentials = match given.secret.clone().or(found.secret) {
            Some(secret) => Credentials::Secret(secret),
            None => Credentials::Identity(identity(settings, variables, is_azure)?),
        };
        Ok(Self { account, endpoint, credentials })
    }
}

fn names_identity(settings: &AzureSettings) -> bool {
    settings.client_id.is_some()
        || settings.client_secret.is_some()
        || settings.token_file.is_some()
        || settings.identity_endpoint.is_some()
        || settings.is_machine_identity
}

/// The variables of the Azure CLI, and their other usual names.
fn account_in(variables: &Variables<'_>, with_secret: bool) -> Result<AzureAccount> {
    let names = ["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"];
    let name = variables.first(&names, AzureAccount::parse_name)?;
    if !with_secret {
        return Ok(AzureAccount { name, ..AzureAccount::default() });
    }
    let connection = variables.first(&["AZURE_STORAGE_CONNECTION_STRING"], AzureAccount::parse)?;
    if let Some(account) = connection {
        return Ok(account);
    }
    let keys = ["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"];
    let secret = match variables.first(&keys, AzureSecret::parse_key)? {
        None => variables.first(&["AZURE_STORAGE_SAS_TOKEN"], AzureSecret::parse_sas)?,
        key => key,
    };
    Ok(AzureAccount { name, endpoint: None, secret })
}

fn identity(
    settings: &AzureSettings,
    variables: &Variables<'_>,
    is_azure: bool,
) -> Result<Identity> {
    if settings.is_machine_identity {
        return managed(settings, variables, settings.client_id.clone(), is_azure);
    }
    let id = |name| variables.first(&[name], AzureSettings::parse_id);
    let found_client = id("AZURE_CLIENT_ID")?;
    let client_id = settings.client_id.clone().or(found_client.clone());
    let (mut secret, mut file) = (settings.client_secret.clone(), settings.token_file.clone());
    if secret.is_none() && file.is_none() && settings.identity_endpoint.is_none() {
        // A secret belongs to one client, but a pod's token may stand for several.
        if found_client.is_none() || found_client == client_id {
            secret = variables.first(&["AZURE_CLIENT_SECRET"], Secret::parse)?;
        }
        file = variables.first(&["AZURE_FEDERATED_TOKEN_FILE"], path_of_secret)?;
    }
    let application = || {
        let lacking = |what| Error::invalid(format!("signing in to Azure also needs {what}"));
        let tenant =
            settings.tenant_id.clone().map_or_else(|| id("AZURE_TENANT_ID"), |t| Ok(Some(t)));
        let tenant = tenant?.ok_or_else(|| lacking("`azure.tenant-id` or AZURE_TENANT_ID"))?;
        let client = client_id.clone();
        let client = client.ok_or_else(|| lacking("`azure.client-id` or AZURE_CLIENT_ID"))?;
        let authority = match &settings.authority {
            Some(authority) => Some(authority.clone()),
            None => variables.first(&["AZURE_AUTHORITY_HOST"], parse_endpoint)?,
        };
        let authority = authority.map_or(PUBLIC_AUTHORITY.into(), String::from);
        Ok::<_, Error>(Application { authority, tenant_id: tenant, client_id: client })
    };
    match (secret, file) {
        (Some(secret), _) => Ok(Identity::Principal(application()?, secret)),
        (_, Some(file)) => Ok(Identity::Workload(application()?, file)),
        _ => managed(settings, variables, client_id, is_azure),
    }
}

fn managed(
    settings: &AzureSettings,
    variables: &Variables<'_>,
    client_id: Option<String>,
    is_azure: bool,
) -> Result<Identity> {
    let on_machine = |host: &str| below(host, "metadata/identity/oauth2/token");
    let address = |name| variables.first(&[name], parse_endpoint);
    let (url, header) = if let Some(url) = &settings.identity_endpoint {
        (if url.path() == "/" { on_machine(url.as_str())? } else { url.clone() }, None)
    } else if let Some(url) = address("IDENTITY_ENDPOINT")?
        && let Some(header) = variables.first(&["IDENTITY_HEADER"], Secret::parse)?
    {
        (url, Some(header))
    } else if let Some(host) = address("AZURE_POD_IDENTITY_AUTHORITY_HOST")? {
        (on_machine(host.as_str())?, None)
    } else if is_azure {
        (on_machine(METADATA_SERVICE)?, None)
    } else {
        // A machine's identity means nothing to another store, unless its service is named.
        return Err(Error::invalid(
            "no credentials were found: set `azure.account-key`, `azure.sas-token` or \
             `azure.client-secret`",
        ));
    };
    Ok(Identity::Managed { url, client_id, header })
}

fn below(base: &str, path: &str) -> Result<Url> {
    let url = Url::parse(&format!("{}/{path}", base.trim_end_matches('/')));
    url.map_err(|_| Error::invalid("the address of the token service is malformed"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{RootUrl, Settings};

    const ROOT: &str = "abfss://box@acct.dfs.core.windows.net/x";

    /// Only works out the address and the source of credentials. Nothing is sent.
    fn resolve(root: &str, pairs: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Access> {
        let settings = Settings::parse(pairs.iter().copied().chain([("root", root)]))?;
        let RootUrl::Azure { container, .. } = &settings.roots[0] else { panic!("{root}") };
        let find =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        Access::resolve(container, &settings.azure, &Variables(&find))
    }

    fn source(pairs: &[(&str, &str)], variables: &[(&str, &str)]) -> String {
        format!("{:?}", resolve(ROOT, pairs, variables).unwrap().credentials)
    }

    #[test]
    fn the_address_comes_from_the_root_the_settings_or_a_connection_string() {
        let address = |root, pairs: &[_], variables: &[_]| {
            let access = resolve(root, pairs, variables).unwrap();
            format!("{} {}", access.account, access.endpoint)
        };
        let usual = "acct https://acct.blob.core.windows.net/";
        assert_eq!(address(ROOT, &[], &[]), usual);
        assert_eq!(address("az://box", &[("azure.account", "ACCT")], &[]), usual);
        assert_eq!(address("az://box", &[], &[("AZURE_STORAGE_ACCOUNT", "acct")]), usual);
        let china = "acct https://acct.blob.core.chinacloudapi.cn/";
        assert_eq!(address("abfs://box@acct.dfs.core.chinacloudapi.cn", &[], &[]), china);
        let string = |text| address("az://box", &[("azure.connection-string", text)], &[]);
        let by_key = "AccountName=acct; AccountKey=a2V5;EndpointSuffix=core.chinacloudapi.cn;";
        assert_eq!(string(by_key), china);
        let by_sas = "BlobEndpoint=https://acct.blob.core.windows.net/;SharedAccessSignature=sig=s";
        assert_eq!(string(by_sas), usual);
        assert!(string("UseDevelopmentStorage=true").ends_with(":10000/devstoreaccount1"));
    }

    #[test]
    fn settings_win_over_variables_and_identities_are_never_mixed() {
        let key = [("AZURE_STORAGE_KEY", "a2V5")];
        assert!(source(&[], &key).contains("Key"));
        assert!(source(&[("azure.sas-token", "?sig=s")], &key).contains("Sas"));
        assert!(source(&[("azure.client-id", "mine")], &key).contains("Managed"));
        assert!(source(&[], &[key[0], ("AZURE_STORAGE_ACCOUNT", "other")]).contains("Managed"));

        let elsewhere = "BlobEndpoint=https://files.example;SharedAccessSignature=sig=s";
        assert!(source(&[], &[("AZURE_STORAGE_CONNECTION_STRING", elsewhere)]).contains("Managed"));

        let ids = [("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "theirs")];
        let principal = [ids[0], ids[1], ("AZURE_CLIENT_SECRET", "s")];
        assert!(source(&[], &principal).contains("Principal"));
        assert!(source(&[("azure.client-id", "mine")], &principal).contains("Managed"));
        let pod = [ids[0], ids[1], ("AZURE_FEDERATED_TOKEN_FILE", "/token")];
        let chosen = source(&[("azure.client-id", "mine")], &pod);
        assert!(chosen.contains("Workload") && chosen.contains("mine"), "{chosen}");
    }

    #[test]
    fn what_is_missing_or_at_odds_is_named() {
        let refusal = |root, pairs: &[_]| resolve(root, pairs, &[]).err().unwrap().to_string();
        let key = ("azure.account-key", "a2V5");
        for (root, pairs, words) in [
            ("az://box", &[key][..], "`azure.account`"),
            (ROOT, &[key, ("azure.account", "other")], "are for other"),
            (ROOT, &[key, ("azure.sas-token", "sig=s")], "two ways"),
            (ROOT, &[("azure.client-secret", "s")], "`azure.tenant-id`"),
            (ROOT, &[("azure.endpoint", "http://127.0.0.1:1/acct")], "no credentials"),
        ] {
            assert!(refusal(root, pairs).contains(words), "{}", refusal(root, pairs));
        }
    }
}
