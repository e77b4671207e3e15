//! What a client's readers share.

use std::sync::Arc;
use std::time::Duration;

use super::attachment::Attachments;
use super::page_cache::PageCache;
use super::shared::SharedReads;
use crate::base::fork::Shared;
use crate::resources::Resources;

/// How often cached pages, and then the buffers that nobody uses, are given back.
const IDLE_CHECK: Duration = Duration::from_secs(2);

pub(crate) struct ReadContext {
    pub(super) pages: PageCache,
    pub(super) attachments: Attachments,
    pub(super) shared_reads: Arc<SharedReads>,
    pub resources: Shared<Resources>,
}

impl ReadContext {
    pub(crate) fn new(resources: Shared<Resources>) -> Self {
        let pages = PageCache::new(&resources.memory);
        let (idle_pages, memory) = (pages.clone(), resources.memory.clone());
        resources.runtime.repeat(IDLE_CHECK, move || {
            idle_pages.clear_if_idle();
            memory.release_idle();
        });
        let shared_reads = SharedReads::new(&resources.memory).into();
        Self { pages, attachments: Attachments::default(), shared_reads, resources }
    }

    /// The same caches, for resources that differ in their settings.
    pub(crate) fn with(&self, resources: Shared<Resources>) -> Self {
        let (pages, attachments) = (self.pages.clone(), self.attachments.clone());
        Self { pages, attachments, shared_reads: self.shared_reads.clone(), resources }
    }
}
