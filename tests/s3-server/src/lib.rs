//! An S3 server on loopback that checks signatures and part sizes, and misbehaves on request.

mod bucket;
mod checks;
mod cloud;
mod control;
mod faults;
mod serve;
pub mod wait;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use s3s::auth::SimpleAuth;
use s3s::service::{S3Service, S3ServiceBuilder};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use bucket::Bucket;
use cloud::Cloud;
use faults::{OPERATIONS, Rule};

pub const BUCKET: &str = "shuffle";
pub const ACCESS_KEY: &str = "dovetail-test";
pub const SECRET_KEY: &str = "dovetail-test-secret";

/// Counted beside the operations: all requests, those that a fault hit, those whose token had
/// expired, the bytes of bodies that came and went, and three gauges.
const TOTALS: [&str; 8] = [
    "requests",
    "faulted",
    "expired",
    "bytes-in",
    "bytes-out",
    "held",
    "in-flight",
    "peak-in-flight",
];

/// Runs on threads of its own, until it is dropped.
pub struct Server {
    endpoint: String,
    state: Arc<State>,
    runtime: Option<Runtime>,
}

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    pub operation: &'static str,
    pub key: String,
    pub range: Option<String>,
    pub signed_at: Option<String>,
    pub session_token: Option<String>,
}

struct State {
    service: S3Service,
    /// As Alluxio's proxy, which checks no signature.
    alluxio: S3Service,
    bucket: Bucket,
    cloud: Option<Cloud>,
    rules: Mutex<Vec<Rule>>,
    release: Mutex<CancellationToken>,
    counts: Mutex<BTreeMap<&'static str, i64>>,
    log: Mutex<Vec<Request>>,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(None)
    }

    /// As slow as a cloud's store. To spare the CPU, it neither checks bodies nor keeps a log.
    pub fn start_as_cloud() -> Self {
        Self::start_with(Some(Cloud::new()))
    }

    fn start_with(cloud: Option<Cloud>) -> Self {
        let bucket = Bucket::default();
        let mut service = S3ServiceBuilder::new(bucket.clone());
        service.set_auth(SimpleAuth::from_single(ACCESS_KEY, SECRET_KEY));
        let state = Arc::new(State {
            service: service.build(),
            alluxio: S3ServiceBuilder::new(bucket.clone()).build(),
            bucket,
            cloud,
            rules: Mutex::default(),
            release: Mutex::default(),
            counts: Mutex::new(
                OPERATIONS.into_iter().chain(TOTALS).map(|name| (name, 0)).collect(),
            ),
            log: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("s3-test-server")
            .enable_all()
            .build()
            .unwrap();
        let listener = {
            let _context = runtime.enter();
            let socket = tokio::net::TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            socket.listen(1024).unwrap()
        };
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(serve::accept(listener, state.clone()));
        Self { endpoint, state, runtime: Some(runtime) }
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// A client's settings for the root `s3://shuffle/root`, whose keys begin with `root/`.
    pub fn settings(&self) -> Vec<(String, String)> {
        let root = format!("s3://{BUCKET}/root");
        let settings = [
            ("root", root.as_str()),
            ("s3.endpoint", &self.endpoint),
            ("s3.access-key", ACCESS_KEY),
            ("s3.secret-key", SECRET_KEY),
            // Tests count requests, and on a busy machine any of them can look stalled.
            ("request.racing", "false"),
            // A lease would join the counts at a moment of its own.
            ("default.lease.timeout", "off"),
        ];
        settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    /// In ascending order.
    pub fn keys(&self) -> Vec<String> {
        self.state.keys()
    }

    pub fn get(&self, key: &str) -> Option<Bytes> {
        self.state.bucket.0.lock().objects.get(key).cloned()
    }

    pub fn put(&self, key: &str, content: impl Into<Bytes>) {
        self.state.bucket.0.lock().store(key.to_owned(), content.into());
    }

    pub fn delete(&self, key: &str) {
        self.state.bucket.0.lock().objects.remove(key).expect("no such key");
    }

    /// Makes all that the bucket holds this much older.
    pub fn age(&self, by: Duration) {
        let mut contents = self.state.bucket.0.lock();
        contents.times.values_mut().for_each(|time| *time -= by);
        contents.uploads.values_mut().for_each(|upload| upload.started -= by);
    }

    /// Sets the store's clock ahead of the machine's, or behind it.
    pub fn skew_clock(&self, seconds: i64) {
        self.state.bucket.0.lock().skew_seconds = seconds;
    }

    /// The keys of the multipart uploads that are neither completed nor aborted.
    pub fn open_uploads(&self) -> Vec<String> {
        self.state.open_uploads()
    }

    /// The count of one of [`OPERATIONS`] or [`TOTALS`].
    pub fn count(&self, name: &str) -> u64 {
        self.state.counts.lock()[name] as u64
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.log.lock().clone()
    }

    /// Adds a rule such as `slow-down on=part count=3`. See [`faults`].
    pub fn fault(&self, rule: &str) {
        self.state.fault(rule).unwrap();
    }

    /// Lets the held requests go, and keeps the rules.
    pub fn release(&self) {
        self.state.release();
    }

    /// Removes all rules, and releases.
    pub fn clear_faults(&self) {
        self.state.clear();
    }

    /// Blocks until the condition holds.
    #[track_caller]
    pub fn wait_until(&self, condition: impl Fn(&Self) -> bool) {
        crate::wait::wait_until(|| condition(self));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A plain drop would panic inside an async test.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl State {
    fn keys(&self) -> Vec<String> {
        self.bucket.0.lock().objects.keys().cloned().collect()
    }

    fn open_uploads(&self) -> Vec<String> {
        self.bucket.0.lock().uploads.values().map(|upload| upload.key.clone()).collect()
    }

    fn fault(&self, rule: &str) -> Result<(), String> {
        Rule::parse(rule).map(|rule| self.rules.lock().push(rule))
    }

    fn release(&self) {
        std::mem::take(&mut *self.release.lock()).cancel();
    }

    fn clear(&self) {
        self.rules.lock().clear();
        self.release();
    }

    fn add(&self, name: &'static str, amount: i64) {
        let mut counts = self.counts.lock();
        *counts.entry(name).or_default() += amount;
        let peak = counts["in-flight"].max(counts["peak-in-flight"]);
        counts.insert("peak-in-flight", peak);
    }

    fn record(&self, request: Request, is_faulted: bool) {
        let operation = request.operation;
        if self.cloud.is_none() {
            self.log.lock().push(request);
        }
        self.add("faulted", is_faulted.into());
        for name in [operation, "requests", "in-flight"] {
            self.add(name, 1);
        }
    }
}
