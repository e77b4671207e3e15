//! A mock of one container in Azure, for the faults and tokens that Azurite cannot give.
//!
//! It wants a bearer token, and refuses batches and suffix ranges.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::oauth::TokenService;
use super::web::{self, Call, Reply, SOME_DATE, Web, elements, escape, ranged, reply, with_header};

pub const ROOT: &str = "abfss://shuffle@account.dfs.core.windows.net/root";

pub struct AzureServer {
    pub web: Web,
    pub container: Arc<Mutex<Container>>,
}

#[derive(Default)]
pub struct Container {
    pub blobs: BTreeMap<String, Bytes>,
    /// By blob, then by block id.
    pub staged: BTreeMap<String, BTreeMap<String, Bytes>>,
}

impl AzureServer {
    pub fn start(tokens: &TokenService) -> Self {
        let container = Arc::new(Mutex::new(Container::default()));
        let (shared, accepts) = (container.clone(), tokens.verifier());
        let web = Web::start(move |call| match accepts(call) {
            true => shared.lock().answer(call),
            false => refusal(401, "InvalidAuthenticationInfo"),
        });
        Self { web, container }
    }
}

pub fn refusal(status: u16, code: &str) -> Reply {
    with_header(web::refusal(status, code), "x-ms-error-code", code)
}

impl Container {
    fn answer(&mut self, call: &Call) -> Reply {
        let Some(name) = call.path.strip_prefix("/shuffle") else {
            return refusal(404, "ContainerNotFound");
        };
        let name = name.trim_start_matches('/');
        match (call.method.as_str(), call.parameter("comp")) {
            ("GET", "list") => self.list(call.parameter("prefix")),
            ("PUT", "") => self.store(name, call.body.clone()),
            ("PUT", "block") => {
                let blocks = self.staged.entry(name.into()).or_default();
                blocks.insert(call.parameter("blockid").into(), call.body.clone());
                reply(201, "")
            }
            ("PUT", "blocklist") => {
                let block = |id: &String| Some(&self.staged.get(name)?.get(id)?[..]);
                let blocks: Option<Vec<_>> =
                    elements(&call.body, "Uncommitted").iter().map(block).collect();
                match blocks.map(|blocks| blocks.concat()) {
                    Some(content) => self.store(name, content.into()),
                    None => refusal(400, "InvalidBlockList"),
                }
            }
            ("DELETE", "") => match (self.blobs.remove(name), self.staged.remove(name)) {
                (None, None) => refusal(404, "BlobNotFound"),
                _ => reply(202, ""),
            },
            ("GET" | "HEAD", "") if !call.header("range").starts_with("bytes=-") => {
                let blob = self.blobs.get(name);
                blob.map_or_else(|| refusal(404, "BlobNotFound"), |blob| ranged(call, blob))
            }
            _ => refusal(400, "InvalidInput"),
        }
    }

    fn store(&mut self, name: &str, content: Bytes) -> Reply {
        self.staged.remove(name);
        self.blobs.insert(name.into(), content);
        reply(201, "")
    }

    fn list(&self, prefix: &str) -> Reply {
        let mut page = String::new();
        for (name, content) in self.blobs.iter().filter(|(name, _)| name.starts_with(prefix)) {
            page += &format!(
                "<Blob><Name>{}</Name><Properties><Last-Modified>{SOME_DATE}</Last-Modified>\
                 <Content-Length>{}</Content-Length><Content-Type>a/b</Content-Type>\
                 </Properties></Blob>",
                escape(name),
                content.len()
            );
        }
        reply(200, format!("<EnumerationResults><Blobs>{page}</Blobs></EnumerationResults>"))
    }
}
