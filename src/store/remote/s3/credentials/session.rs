//! The sessions of a directory bucket, which takes the client's own credentials only to make one.

use std::time::Duration;

use http::{Request, Uri};
use object_store::client::HttpRequestBody;

use super::{Credentials, Fetched, issued};
use crate::base::error::Error;
use crate::store::remote::expiring::Cache;
use crate::store::remote::replies::text;
use crate::store::remote::s3::signing::{Addition, Signing};
use crate::store::remote::xml::Xml;

/// A session only seems to last longer if this machine's clock is behind.
const LONGEST_LIFE: Duration = Duration::from_secs(5 * 60);

impl Credentials {
    /// `http` signs as the client itself.
    pub(in crate::store::remote::s3) fn of_sessions(http: Signing, bucket_url: &Uri) -> Self {
        let url = format!("{bucket_url}?session=");
        let cache = Cache::new(move || {
            let (http, url) = (http.clone(), url.clone());
            async move {
                create(&http, &url).await.map_err(|mut failure| {
                    failure.message = format!("cannot create a session: {}", failure.message);
                    failure
                })
            }
        });
        Self { cache, are_fixed: false }
    }
}

async fn create(http: &Signing, url: &str) -> Fetched {
    let request = Request::get(url).body(HttpRequestBody::empty());
    let request = request.map_err(|error| Error::invalid(error.to_string()))?;
    let reply = text(http.send(request, Addition::SignedBody).await?.into_body()).await?;
    let reply = Xml::parse(&reply);
    let (session, life) = issued(|name| reply.text(name))?;
    Ok((session, Some(life.unwrap_or(LONGEST_LIFE).min(LONGEST_LIFE))))
}
