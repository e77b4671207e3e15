//! Bearer tokens, as Azure and Google issue them: using one, and replacing one that has died.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::client::{HttpError, HttpRequest, HttpResponse, HttpService};
use reqsign_core::time::Timestamp;

use super::attempt::life_until;
use super::expiring::{Cache, Issued};
use super::failure::{Cause, Failure};
use super::replies::{self, Interpreter};
use crate::settings::Secret;

pub(super) type Tokens = Cache<Secret>;

/// A token with no end is given the life of one that has expired on arrival.
pub(super) fn issued(
    token: Option<(String, Option<Timestamp>)>,
) -> Result<Issued<Secret>, Failure> {
    let usable = token.filter(|(token, _)| !token.is_empty()).and_then(|(token, end)| {
        Some((Secret::parse(&token).ok()?, Some(end.map(life_until).unwrap_or_default())))
    });
    usable.ok_or_else(|| Failure::new(Cause::Broken, "the reply holds no token"))
}

/// Gives `object_store` the current token, in the type that one of its stores wants.
#[derive(Debug)]
pub(super) struct Provider<C>(pub Tokens, pub fn(String) -> C);

#[async_trait]
impl<C: Debug + Send + Sync> CredentialProvider for Provider<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        Ok(Arc::new(self.1(self.0.get().await?.reveal().to_owned())))
    }
}

/// Watches the store's replies, so that a token which dies early is replaced and the request retried.
#[derive(Clone, Debug)]
pub(super) struct Renewing {
    http: Interpreter,
    tokens: Tokens,
    /// Stores answer alike to a dead token and a wrong one. If none has worked yet, it is wrong.
    has_worked: Arc<AtomicBool>,
}

impl Renewing {
    pub(super) fn new(http: Interpreter, tokens: Tokens) -> Self {
        Self { http, tokens, has_worked: Arc::default() }
    }
}

#[async_trait]
impl HttpService for Renewing {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sent = replies::bearer_token(request.headers()).unwrap_or_default().to_owned();
        let mut outcome = self.http.exchange(request).await;
        match &mut outcome {
            Ok(_) => self.has_worked.store(true, Ordering::Relaxed),
            Err(failure) => {
                if failure.cause == Cause::Expired && self.has_worked.load(Ordering::Relaxed) {
                    self.tokens.expire_if(|token| token.reveal() == sent);
                    failure.cause = Cause::Broken;
                }
            }
        }
        Ok(outcome?)
    }
}
