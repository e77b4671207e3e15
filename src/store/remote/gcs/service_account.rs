//! A service account's key, traded for a token. `reqsign` would leave out the key's id.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header::CONTENT_TYPE;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, Error, ProvideCredential, Result};
use reqsign_google::{Credential, Token};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

const GRANT: &str = "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer";

pub(super) struct ServiceAccount {
    pub url: String,
    pub email: String,
    pub key_id: Option<String>,
    pub key: RsaKeyPair,
    pub scope: &'static str,
}

pub(super) fn rsa_key(pem: &str) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        key => RsaKeyPair::from_pkcs8(key.secret_der()).ok(),
    }
}

impl ServiceAccount {
    /// A JSON web token.
    fn assertion(&self, now: i64) -> Result<String> {
        let mut header = json!({ "alg": "RS256", "typ": "JWT" });
        if let Some(id) = &self.key_id {
            header["kid"] = json!(id);
        }
        let claims = json!({
            "iss": self.email, "scope": self.scope, "aud": self.url, "iat": now, "exp": now + 3600,
        });
        let text = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature)
            .map_err(|_| Error::unexpected("cannot sign with the service account's key"))?;
        Ok(format!("{text}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

impl ProvideCredential for ServiceAccount {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        let now = Timestamp::now();
        let form = format!("grant_type={GRANT}&assertion={}", self.assertion(now.as_second())?);
        let request = http::Request::post(&self.url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.into())?;
        let reply = context.http_send(request).await?;
        let reply: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let token = reply["access_token"].as_str();
        let life = reply["expires_in"].as_u64().map(std::time::Duration::from_secs);
        Ok(Some(Credential::with_token(Token {
            access_token: token
                .ok_or_else(|| Error::unexpected("the reply holds no token"))?
                .into(),
            expires_at: life.map(|life| now.saturating_add(life)),
        })))
    }
}

impl fmt::Debug for ServiceAccount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<service account>")
    }
}
