//! A token service that gives anyone a new token. Tests then look at how it was asked.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use serde_json::json;

use super::web::{Call, Web, reply};

pub struct TokenService {
    pub web: Web,
    valid: Arc<Mutex<Vec<String>>>,
}

impl TokenService {
    pub fn start() -> Self {
        let valid = Arc::new(Mutex::new(Vec::new()));
        let shared = valid.clone();
        let web = Web::start(move |call| {
            let token = new_token();
            shared.lock().push(token.clone());
            let body = if call.path.ends_with(":generateAccessToken") {
                json!({ "accessToken": token, "expireTime": "2999-01-01T00:00:00Z" })
            } else if call.query.contains_key("api-version") {
                json!({ "access_token": token, "expires_on": "32472144000" })
            } else {
                json!({ "access_token": token, "expires_in": 3599 })
            };
            reply(200, body.to_string())
        });
        Self { web, valid }
    }

    /// The tokens that stores accept, oldest first.
    pub fn valid(&self) -> Vec<String> {
        self.valid.lock().clone()
    }

    pub fn revoke_all(&self) {
        self.valid.lock().clear();
    }

    /// Tells a store whether a request bears a valid token.
    pub fn verifier(&self) -> impl Fn(&Call) -> bool + Send + use<> {
        let valid = self.valid.clone();
        move |call| {
            let token = call.header("authorization").strip_prefix("Bearer ");
            valid.lock().iter().any(|valid| Some(valid.as_str()) == token)
        }
    }
}

/// With the claims that Azurite checks. It does not check the signature.
fn new_token() -> String {
    let claims = json!({
        "aud": "https://storage.azure.com", "iss": "https://sts.windows.net/tenant/",
        "iat": 0, "nbf": 0, "exp": 32_472_144_000_u64,
    });
    let parts = [json!({ "alg": "RS256" }), claims, json!(fastrand::u64(..))];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}
