//! Has the service refuse an upload that was damaged on its way, so that it is sent again.
//!
//! Only for plain HTTP: TLS catches such damage too, and MD5 costs more than compression does.

use async_trait::async_trait;
use http::Method;
use http::header::AUTHORIZATION;
use object_store::azure::{AzureAuthorizer, AzureCredential, AzureCredentialProvider};
use object_store::client::{HttpClient, HttpError, HttpRequest, HttpResponse, HttpService};

use crate::store::remote::checksum::md5_header;
use crate::store::remote::failure::Failure;

#[derive(Debug)]
pub(super) struct WithDigest {
    pub http: HttpClient,
    pub credentials: AzureCredentialProvider,
    pub account: String,
}

impl WithDigest {
    async fn add_digest(&self, request: &mut HttpRequest) -> Result<(), Failure> {
        let value = md5_header(request.body().clone()).await?;
        request.headers_mut().insert("content-md5", value);
        // An account key's signature covers this header.
        let credential = self.credentials.get_credential().await?;
        if matches!(*credential, AzureCredential::AccessKey(_)) {
            request.headers_mut().remove(AUTHORIZATION);
            AzureAuthorizer::new(&credential, &self.account).try_authorize(request)?;
        }
        Ok(())
    }
}

#[async_trait]
impl HttpService for WithDigest {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if request.method() == Method::PUT && request.uri().scheme_str() == Some("http") {
            self.add_digest(&mut request).await?;
        }
        self.http.execute(request).await
    }
}
