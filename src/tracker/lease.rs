//! Keeps the application's lease in each root, for as long as it has a shuffle or a snapshot.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Role;
use crate::base::error::Result;
use crate::base::logging::warning;
use crate::client::Client;
use crate::format::lease::{Description, Lease, RENEWALS_PER_TIMEOUT};
use crate::format::shuffle::Application;
use crate::store::Root;

const RETRY_PAUSE: Duration = Duration::from_secs(10);

/// Dropping it stops the renewals, and leaves the lease to run out.
#[derive(Default)]
pub(super) struct Keeper {
    /// One for each root, so that each can be swept alone. Empty if no lease is kept.
    copies: Vec<Arc<LeaseCopy>>,
    renewing: Mutex<Option<DropGuard>>,
}

struct LeaseCopy {
    lease: Lease,
    delay: Duration,
    root: Arc<Root>,
    runtime: Handle,
    /// A root that should hold data already is not made: its absence tells of a missing mount.
    may_make_root: bool,
    /// Locked while the store is asked, so that no renewal lands after the removal.
    may_exist: tokio::sync::Mutex<bool>,
}

impl Keeper {
    /// Sends nothing.
    pub(super) fn new(client: &Client, application: &Application, role: Role) -> Self {
        let resources = &client.resources;
        let (is_inherited, is_disposable) =
            (matches!(role, Role::LaterDriver { .. }), role == Role::OnlyDriver);
        let Some(timeout) = resources.settings.lease_timeout else { return Self::default() };
        let user = match client.labels.get("user") {
            "" => process_user(),
            user => user,
        };
        let description = Description { name: client.labels.get("name").into(), user: user.into() };
        let copy = |root: &Arc<Root>| LeaseCopy {
            lease: Lease {
                application: application.clone(),
                timeout,
                is_disposable,
                description: description.clone(),
            },
            // Inherited data may be old enough for a sweep already.
            delay: if is_inherited { Duration::ZERO } else { resources.settings.lease_delay },
            root: root.clone(),
            runtime: resources.runtime.handle.clone(),
            may_make_root: !is_inherited && !root.is_draining(),
            may_exist: is_inherited.into(),
        };
        let copies = resources.stores.all().iter().map(copy).map(Arc::new).collect();
        Self { copies, renewing: Mutex::default() }
    }

    /// Starts to write the lease in the background, unless that has begun.
    pub(super) fn hold(&self) {
        self.renewing.lock().get_or_insert_with(|| {
            let stop = CancellationToken::new();
            for copy in &self.copies {
                copy.runtime.spawn(copy.clone().renew_until(stop.clone()));
            }
            stop.drop_guard()
        });
    }

    /// Writes a lease that is held wherever its delay is not over yet. The renewals report failures.
    pub(super) async fn write_early(&self) {
        join_all(self.copies.iter().map(|copy| self.write_if_new(copy))).await;
    }

    async fn write_if_new(&self, copy: &LeaseCopy) {
        let mut may_exist = copy.may_exist.lock().await;
        if !*may_exist && self.is_held() {
            let _ = copy.write(&mut may_exist).await;
        }
    }

    fn is_held(&self) -> bool {
        self.renewing.lock().is_some()
    }

    pub(super) fn stop_renewing(&self) {
        *self.renewing.lock() = None;
    }

    /// Deletes the lease from one root, unless it is held.
    pub(super) async fn remove_from(&self, root: &Root) -> Result<()> {
        let Some(copy) = self.copies.iter().find(|copy| copy.root.id() == root.id()) else {
            return Ok(());
        };
        if self.is_held() {
            return Ok(());
        }
        let mut may_exist = copy.may_exist.lock().await;
        if *may_exist && !self.is_held() {
            root.delete(vec![copy.lease.key()]).await?;
            *may_exist = false;
        }
        Ok(())
    }
}

/// Looked up once, since that can ask a directory service. A container's user may have no name.
fn process_user() -> &'static str {
    static USER: LazyLock<String> = LazyLock::new(|| whoami::username().unwrap_or_default());
    &USER
}

impl LeaseCopy {
    async fn renew_until(self: Arc<Self>, stop: CancellationToken) {
        let interval = self.lease.timeout / RENEWALS_PER_TIMEOUT;
        let mut last_renewal = Moment::now();
        let mut pause = self.delay.min(interval);
        while stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
            pause = match self.renew(&stop).await {
                Ok(()) => {
                    self.warn_if_lapsed(last_renewal.elapsed());
                    last_renewal = Moment::now();
                    interval
                }
                Err(error) => {
                    warning!(
                        "cannot renew the lease, without which a sweep or a reaper will take this \
                         application for dead: {error}"
                    );
                    RETRY_PAUSE.min(interval)
                }
            };
        }
    }

    async fn renew(&self, stop: &CancellationToken) -> Result<()> {
        let mut may_exist = self.may_exist.lock().await;
        if stop.is_cancelled() { Ok(()) } else { self.write(&mut may_exist).await }
    }

    async fn write(&self, may_exist: &mut bool) -> Result<()> {
        if !self.may_make_root && self.root.is_missing_folder().await? {
            return Ok(());
        }
        *may_exist = true;
        self.root.overwrite_briefly(&self.lease.key(), self.lease.to_bytes().into()).await
    }

    /// Nothing more is needed: an output that was swept reads as lost, and its map runs again.
    fn warn_if_lapsed(&self, silence: Duration) {
        if silence > self.lease.timeout {
            warning!(
                "the lease {} was not renewed for {silence:.0?}, which is over `lease.timeout`: \
                 if it was swept or reaped meanwhile, outputs are lost",
                self.root.url(&self.lease.key())
            );
        }
    }
}

/// The steady clock stops while a machine is suspended, and the wall clock can be set back.
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(&self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}
