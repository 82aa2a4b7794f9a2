//! Counting the puts and commits that are under way at once, most of which are then waiting for a log.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// With fewer, the second waking of each thread is lost in the time of a sync.
const MANY: usize = 8;

#[derive(Default)]
pub(in crate::server) struct Writers(AtomicUsize);

/// It counts until it is dropped.
pub(super) struct Writer<'a>(&'a Writers);

impl Writers {
    pub(super) fn join(&self) -> Writer<'_> {
        self.0.fetch_add(1, Relaxed);
        Writer(self)
    }
}

impl Writer<'_> {
    pub fn is_one_of_many(&self) -> bool {
        self.0.0.load(Relaxed) >= MANY
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
