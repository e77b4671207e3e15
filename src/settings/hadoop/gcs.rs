//! Reads `fs.gs.*`, as versions 2 and 3 of Google's Hadoop connector do.

use super::{Found, Mapping};

const KEY_FILE: &str = "service.account.json.keyfile";

pub(super) fn add(hadoop: &Mapping<'_>) {
    let get = |name| hadoop.first([format!("fs.gs.{name}")]);
    let is_other =
        |url: &Found| url.value.trim_end_matches('/') != "https://storage.googleapis.com";
    hadoop.put("gcs.endpoint", get("storage.root.url").filter(is_other));
    let proxy = get("proxy.address").map(|address| {
        address.with_scheme(false).with_login(get("proxy.username"), get("proxy.password"))
    });
    hadoop.put("gcs.proxy", proxy);
    add_credentials(hadoop);
}

fn auth(hadoop: &Mapping<'_>, name: &str) -> Option<Found> {
    hadoop.first(["fs.gs.auth.", "google.cloud.auth."].map(|start| [start, name].concat()))
}

fn add_credentials(hadoop: &Mapping<'_>) {
    if let Some(other) = auth(hadoop, "impersonation.service.account") {
        return hadoop.put("gcs.credentials-file", other.unsupported("impersonation"));
    }
    let Some(kind) = auth(hadoop, "type") else { return add_without_type(hadoop) };
    let file = match kind.value.to_ascii_uppercase().as_str() {
        "SERVICE_ACCOUNT_JSON_KEYFILE" => auth(hadoop, KEY_FILE),
        "WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE" => {
            auth(hadoop, "workload.identity.federation.credential.config.file")
        }
        // The library looks in these places by itself.
        "APPLICATION_DEFAULT" => None,
        "COMPUTE_ENGINE" => return hadoop.put("gcs.identity", kind.with_value("machine")),
        _ => Some(kind.unsupported(&kind.value)),
    };
    hadoop.put("gcs.credentials-file", file);
}

fn add_without_type(hadoop: &Mapping<'_>) {
    let others = ["access.token.provider.impl", "service.account.email", "client.id"];
    let other = others.iter().find_map(|name| auth(hadoop, name));
    let refused = other.map(|other| other.unsupported("credentials that are not in a JSON file"));
    match refused.or_else(|| auth(hadoop, KEY_FILE)) {
        None if !hadoop.has_variable("GOOGLE_APPLICATION_CREDENTIALS") => {
            hadoop.put("gcs.identity", Found::new("the default of fs.gs.auth.type", "machine"));
        }
        file => hadoop.put("gcs.credentials-file", file),
    }
}
